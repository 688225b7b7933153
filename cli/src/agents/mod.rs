//! Setting up Claude Code and Codex to work through evoledger, by editing their settings files.

mod claude;
mod codex;
mod settings;

use std::path::Path;

use evoledger_engine::types::Agent;
use evoledger_formats::hook::EVENTS;
use evoledger_formats::plugin::PLUGIN_MARKS;
use serde_json::{Value, json};

pub(crate) use self::settings::Edit;
use self::settings::Edits;
use crate::failure::Outcome;
use crate::output::words::quoted;

/// The environment variable that names the agent that a shell belongs to. While it is set, only an
/// agent's key signs.
pub(crate) const VARIABLE: &str = "EVOLEDGER_AGENT";
/// The name of our skill, and of our MCP server.
pub(crate) const SKILL: &str = "evoledger";
const SKILL_TEXT: &str = include_str!("SKILL.md");

/// The commands that an agent's client should not even start. The engine refuses them to an agent
/// anyway.
const DECIDING: [&str; 23] = [
    "approve",
    "reject",
    "rollback",
    "record",
    "restore",
    "archive",
    "prune",
    "exclude",
    "void",
    "erase",
    "write-off",
    "import",
    "share",
    "copy",
    "correct-time",
    "serve",
    "agent",
    "episode confirm",
    "episode close",
    "policy set",
    "policy unset",
    "member add",
    "member roles",
];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Client {
    Claude,
    Codex,
}

impl From<Client> for Agent {
    fn from(client: Client) -> Self {
        match client {
            Client::Claude => Self::Claude,
            Client::Codex => Self::Codex,
        }
    }
}

/// Returns the edits that the settings files in `dir` need for the agent `name`. Nothing is
/// written.
pub(crate) fn plan(
    dir: &Path,
    name: &str,
    clients: &[Client],
    warnings: &mut Vec<String>,
) -> Outcome<Vec<Edit>> {
    let mut edits = Edits::in_dir(dir);
    if clients.contains(&Client::Claude) {
        if PLUGIN_MARKS.iter().chain(&["SKILL.md"]).any(|mark| dir.join(mark).is_file()) {
            warnings.push(format!(
                "this project ships its .mcp.json to its users, so add the server for yourself with `claude mcp add {SKILL} -- evoledger mcp --as {}`",
                quoted(name)
            ));
        } else {
            claude::add_server(&mut edits, name)?;
        }
        claude::set_up(&mut edits, name)?;
    }
    if clients.contains(&Client::Codex) {
        codex::set_up(&mut edits, name)?;
    }
    Ok(edits.changed)
}

/// Adds evoledger's hook to each event in `settings`, or changes the agent's name where it is there
/// already. Both clients lay out `hooks` in the same way.
fn add_hooks(settings: &mut Value, name: &str) -> Option<()> {
    const START: &str = "evoledger capture --hook";
    for (event, tools) in EVENTS {
        let groups = settings::list(settings, &["hooks", event])?;
        let own = groups
            .iter_mut()
            .filter_map(|group| group.get_mut("hooks")?.as_array_mut())
            .flatten()
            .filter_map(|hook| hook.get_mut("command"))
            .find(|command| command.as_str().is_some_and(|text| text.contains(START)));
        if let Some(command) = own {
            *command = signed_as(command.as_str()?, name).into();
            continue;
        }
        let command = format!("{START} --as {}", quoted(name));
        let group =
            groups.push_mut(json!({ "hooks": [{ "type": "command", "command": command }] }));
        if let Some(tools) = tools {
            group["matcher"] = tools.into();
        }
    }
    Some(())
}

/// Returns `command` with the name after its `--as` replaced by `name`.
fn signed_as(command: &str, name: &str) -> String {
    let flag = ["--as ", "--as="]
        .into_iter()
        .filter_map(|flag| Some(command.find(flag)? + flag.len()))
        .min();
    let Some((before, rest)) = flag.map(|end| command.split_at(end)) else { return command.into() };
    let after =
        rest.trim_start().trim_start_matches(|c: char| !c.is_whitespace() && !";&|<>)".contains(c));
    format!("{before}{}{after}", quoted(name))
}

/// Returns the MCP server's arguments: any that it already had, with `name` after `--as`.
fn server_arguments<'a>(had: impl Iterator<Item = &'a str>, name: &str) -> Vec<String> {
    let mut words: Vec<String> =
        had.filter(|word| !word.starts_with("--as=")).map(Into::into).collect();
    if words.is_empty() {
        words.push("mcp".into());
    }
    match words.iter().position(|word| word == "--as").and_then(|at| words.get_mut(at + 1)) {
        Some(old) => *old = name.into(),
        None => words.extend(["--as".into(), name.into()]),
    }
    words
}

/// Returns a warning if evoledger is not on the PATH. The settings name the program without a path,
/// so that they can be shared.
pub(crate) fn path_warning() -> Option<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_found = std::env::split_paths(&path).any(|dir| dir.join("evoledger").is_file());
    (!is_found).then(|| "evoledger is not on your PATH, where the agent will look for it".into())
}
