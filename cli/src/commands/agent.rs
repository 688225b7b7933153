use clap::builder::BoolishValueParser;
use evoledger_engine::project::HookSettings;
use evoledger_engine::team::NewMember;
use evoledger_engine::types::{Agent, Role};
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{ErrorCode, ErrorKind, Project};
use serde_json::json;

use crate::agents::{self, Client, Edit, SKILL};
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::Tone;

/// Set an agent up: its key, its MCP settings, its shell and its hooks
#[derive(clap::Args)]
#[command(after_help = "\
It adds to the project's settings and keeps what is there. It is safe to run again, and a
choice that is not given again stays as it was.

Examples:
  evoledger agent coder
  evoledger agent coder --for codex --dry-run
  evoledger agent coder --machine build-1 --sync on")]
pub(crate) struct Args {
    /// The name that it signs as
    name: String,
    /// Whose settings to write
    #[arg(
        long = "for",
        value_name = "CLIENT",
        value_delimiter = ',',
        default_value = "claude,codex"
    )]
    clients: Vec<Client>,
    /// What the ledger calls this machine [default: its host name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Record each session's id, and the versions that it had and loaded [default: on]
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    sessions: Option<bool>,
    /// Start each session with a sync, and wait a few seconds for it [default: off]
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    sync: Option<bool>,
    /// Turn the agent's direct edits of live skills towards propose [default: on]
    #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    guard: Option<bool>,
    /// Show what would be written, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let hooks = hook_settings(&project, &args)?;
    let name = args.name;
    let mut warnings = Vec::new();
    // Every file is read first, so that a malformed one leaves all as it was.
    let edits = agents::plan(project.dir(), &name, &args.clients, &mut warnings)?;
    let member = project.members()?.into_iter().find(|member| member.name == name);
    if member.as_ref().is_some_and(|member| !member.roles.contains(&Role::Agent)) {
        return Err(Failure::input(
            ErrorCode::AlreadyExists,
            format!("{name} is a member, and not an agent"),
            "choose another name",
        ));
    }
    let mut seq = None;
    if !args.dry_run {
        if member.is_none() {
            let mut new = NewMember::new(&name, Role::Agent);
            // Never reuse a key of this name: it may be a person's, on another ledger.
            new.fresh_key = true;
            let receipt = project.add_member(&new)?;
            if receipt.motion.is_some() {
                app.ui.warn(&["run this again once the motion is carried".into()]);
                return app.ui.receipt(&receipt, "");
            }
            seq = Some(receipt.seq);
        }
        require_key(app, &name)?;
        project.save_hook_settings(&hooks)?;
        edits.iter().try_for_each(|edit| edit.write(project.dir()))?;
        seq = record_skill(app, &edits, &mut warnings)?.or(seq);
    }
    warnings.extend(agents::path_warning());
    app.ui.warn(&warnings);
    let files: Vec<_> =
        edits.iter().map(|edit| json!({ "path": edit.path, "text": edit.text })).collect();
    app.ui.report(
        &json!({ "name": name, "seq": seq, "files": files, "hooks": hooks, "warnings": warnings }),
        |page| {
            if member.is_none() {
                page.line([
                    Tone::Good.of(if args.dry_run { "Would add" } else { "Added" }),
                    format!(" {name} as an agent").into(),
                ]);
            }
            for Edit { path, text } in &edits {
                if args.dry_run {
                    page.heading(path);
                    text.lines().for_each(|line| page.line([line]));
                } else {
                    page.line([Tone::Good.of("Wrote"), format!(" {path}").into()]);
                }
            }
            if edits.is_empty() {
                page.note("The settings were in place already.");
            }
            page.line([if hooks.sessions {
                format!(
                    "Sessions go on record under the machine name {}; no prompt or answer does.",
                    hooks.machine
                )
            } else {
                "Sessions are not recorded.".into()
            }]);
            for agent in args.clients.iter().map(|client| Agent::from(*client)) {
                page.note(format!("{agent}: {}.", agent.hook_advice()));
            }
        },
    )
}

/// Returns the settings that this machine has, changed as the arguments say.
fn hook_settings(project: &Project, args: &Args) -> Outcome<HookSettings> {
    let mut hooks = project.hook_settings()?.unwrap_or_else(|| HookSettings::for_agent(&args.name));
    hooks.agent.clone_from(&args.name);
    hooks.clients.extend(args.clients.iter().map(|client| Agent::from(*client)));
    if let Some(name) = &args.machine {
        hooks.rename_machine(name)?;
    }
    hooks.sessions = args.sessions.unwrap_or(hooks.sessions);
    hooks.sync = args.sync.unwrap_or(hooks.sync);
    hooks.guard = args.guard.unwrap_or(hooks.guard);
    Ok(hooks)
}

fn require_key(app: &App, name: &str) -> Outcome {
    let mut env = app.env.clone();
    env.actor = Some(name.into());
    env.agent_only = true;
    let hint = "another machine has an agent of that name; give this one its own, such as with your name in it";
    Project::open(env)?
        .signer()
        .map(drop)
        .map_err(|error| Failure::refused(error.error_code(), error, hint))
}

/// Puts evoledger's own skill on record, like any other, if it was just written into a tracked
/// root. Returns the seq of that record.
fn record_skill(
    app: &App,
    edits: &[Edit],
    warnings: &mut Vec<String>,
) -> Outcome<Option<evoledger_engine::Seq>> {
    let project = Project::open(app.env.clone())?;
    let folders = edits.iter().filter_map(|edit| edit.path.strip_suffix("/SKILL.md"));
    let is_untracked = |path: &String| {
        project.status(std::slice::from_ref(path)).is_ok_and(|survey| {
            survey.skills.iter().any(|skill| skill.state == DiskState::Untracked)
        })
    };
    let paths: Vec<_> = folders
        .map(|folder| project.dir().join(folder).display().to_string())
        .filter(is_untracked)
        .collect();
    if paths.is_empty() {
        return Ok(None);
    }
    match project.record(&paths, "Installed by `evoledger agent`.") {
        Ok(receipt) => Ok(Some(receipt.seq)),
        Err(error) if error.kind() == ErrorKind::Refused => {
            warnings.push(format!(
                "the {SKILL} skill is on disk but not on record: {error}; propose it like any \
                 other"
            ));
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}
