use std::path::PathBuf;

use evoledger_engine::evidence::{Drafted, Drafting};
use evoledger_engine::types::{CaseSettings, NewCase, Slice, Suite};
use evoledger_engine::{Project, Receipt};

use crate::app::App;
use crate::args::RequiredReason;
use crate::evidence_args::{SLICES, one_of};
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{count, optional};
use crate::runner_args::ModelArgs;

/// Show, draft, freeze or change a skill's test cases
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger cases list pdf
  evoledger cases freeze pdf                     The skill's own, such as evals/evals.json
  evoledger cases draft pdf --agent claude
  evoledger cases freeze pdf cases.yaml
  evoledger cases freeze pdf final.yaml --lock q1
  evoledger cases add pdf scan-07 --input \"Fill in scan-07.pdf\" --contains OCR --slice trigger
  evoledger cases set pdf 'smoke-*' --slice regression --reason \"These must keep working\"")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List a skill's cases
    List {
        /// The skill
        skill: String,
    },
    /// Write a file of past tasks and model-written cases, for you to read and freeze
    Draft {
        /// The skill
        skill: String,
        /// The most past tasks to take, and how many cases the model writes
        #[arg(long, value_name = "N", default_value_t = Drafting::default().count)]
        count: usize,
        /// The file to write [default: SKILL-cases.yaml]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Take past tasks from your other projects too
        #[arg(long)]
        all_projects: bool,
        #[command(flatten)]
        model: Box<ModelArgs>,
    },
    /// Freeze the cases in a file or folder, so that `replay` can run them
    Freeze {
        /// The skill
        skill: String,
        /// The file or folder [default: the live skill's own cases]
        file: Option<PathBuf>,
        /// Keep them apart under this name, for one final audit
        #[arg(long, value_name = "NAME")]
        lock: Option<String>,
    },
    /// Freeze one past task
    Add {
        /// The skill
        skill: String,
        /// A name for the case
        case: String,
        #[command(flatten)]
        task: TaskArgs,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change cases' slice or flags, or retire them
    Set {
        /// The skill
        skill: String,
        /// The cases; * and ? are wildcards
        #[arg(value_name = "CASE", required = true)]
        cases: Vec<String>,
        #[command(flatten)]
        settings: Settings,
        /// Whether replays leave them out
        #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        retired: Option<bool>,
        #[command(flatten)]
        why: RequiredReason,
    },
}

#[derive(clap::Args)]
struct TaskArgs {
    /// What the agent is asked
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input: String,
    /// The answer must be this
    #[arg(long, value_name = "TEXT")]
    equals: Option<String>,
    /// It must hold this; may be repeated
    #[arg(long, value_name = "TEXT")]
    contains: Vec<String>,
    /// It must match this; may be repeated
    #[arg(long, value_name = "PATTERN")]
    regex: Vec<String>,
    /// It must be valid JSON
    #[arg(long)]
    valid_json: bool,
    /// A reference answer, for a scorer or a person
    #[arg(long, value_name = "TEXT")]
    expected: Option<String>,
}

#[derive(clap::Args)]
struct Settings {
    /// What it is for; a task that prompted a change is a trigger
    #[arg(long, value_parser = one_of::<Slice>(SLICES))]
    slice: Option<Slice>,
    /// Whether it must not drop
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    critical: Option<bool>,
    /// Whether one drop is proof
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    deterministic: Option<bool>,
}

impl Settings {
    fn with(self, retired: Option<bool>) -> CaseSettings {
        let mut settings = CaseSettings::default();
        settings.slice = self.slice;
        settings.critical = self.critical;
        settings.deterministic = self.deterministic;
        settings.retired = retired;
        settings
    }
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    match args.action {
        Action::List { skill } => list(app, &skill),
        Action::Draft { skill, count, output, all_projects, model } => {
            let mut how = Drafting::default();
            how.count = count;
            how.file = output;
            how.all_projects = all_projects;
            how.model = model.settings();
            draft(app, &project, &skill, how)
        }
        Action::Freeze { skill, file, lock } => {
            let suite =
                file.map_or_else(|| project.own_cases(&skill), |file| project.read_cases(&file));
            let Suite { cases, notes } = suite?;
            notes.iter().try_for_each(|note| app.ui.caption(note))?;
            frozen(app, &project.freeze_cases(&skill, &cases, lock.as_deref())?, &cases)
        }
        Action::Add { skill, case: id, task, settings } => {
            let mut case = NewCase::default();
            case.id = id;
            case.settings = settings.with(None);
            case.task.input = task.input;
            case.task.equals = task.equals;
            case.task.expected = task.expected;
            case.task.contains = task.contains;
            case.task.regex = task.regex;
            case.task.json = task.valid_json;
            let cases = [case];
            frozen(app, &project.freeze_cases(&skill, &cases, None)?, &cases)
        }
        Action::Set { skill, cases, settings, retired, why } => {
            let receipt =
                project.change_cases(&skill, &cases, settings.with(retired), &why.reason)?;
            app.ui.receipt(&receipt, "They are so already.")
        }
    }
}

fn draft(app: &App, project: &Project, skill: &str, mut how: Drafting) -> Outcome {
    crate::signals::tidy_up_on_signal()?;
    let trust = project.drafting_trust(&how.model)?;
    if !trust.actions.is_empty() {
        how.model.trust = how.model.trust.or_else(|| app.agreed(&trust));
    }
    let drafted = project.draft_cases(skill, &how)?;
    app.ui.warn(&drafted.warnings);
    app.ui.report(&drafted, |page| {
        let Drafted { file, past, written, merged, command, .. } = &drafted;
        let what = format!(
            " {file}: {} and {} by a model",
            count(*past, "past task"),
            count(*written, "case")
        );
        page.line([Tone::Good.of("Wrote"), what.into()]);
        if *merged > 0 {
            page.note(format!("Near copies that were dropped: {merged}."));
        }
        page.note(format!("They count once you have read and frozen them. Next: {command}"));
    })
}

/// Freezes cases on the way to another command's work. `source` says where they are from.
pub(super) fn freeze_first(
    app: &App,
    project: &Project,
    skill: &str,
    suite: Suite,
    source: &str,
) -> Outcome {
    suite.notes.iter().try_for_each(|note| app.ui.caption(note))?;
    let freezer = app
        .request_id
        .as_ref()
        .map_or(project.clone(), |id| project.with_request_id(format!("{id}\ncases")));
    let receipt = freezer.freeze_cases(skill, &suite.cases, None)?;
    if receipt.recorded {
        app.ui.caption(format!("The cases {source} are frozen, as seq {}.", receipt.seq))?;
    }
    Ok(())
}

/// Freezes a skill's own cases if it has no others, unless the person declines at a terminal.
pub(super) fn offer_own_cases(
    app: &App,
    project: &Project,
    skill: &str,
    prepare: fn(&mut [NewCase]),
) -> Outcome {
    let Some(mut suite) = project.cases_to_offer(skill)? else { return Ok(()) };
    let question = format!(
        "No cases are frozen. Freeze the {} in the live skill?",
        count(suite.cases.len(), "case")
    );
    if app.ui.confirm(&question) == Some(false) {
        return Ok(());
    }
    prepare(&mut suite.cases);
    freeze_first(app, project, skill, suite, "in the live skill")
}

fn frozen(app: &App, receipt: &Receipt, cases: &[NewCase]) -> Outcome {
    if receipt.recorded {
        app.ui.text(|page| {
            page.line([Tone::Good.of("Frozen:"), format!(" {}", count(cases.len(), "case")).into()])
        })?;
    }
    app.ui.receipt(receipt, "Those cases are frozen already.")
}

fn list(app: &App, skill: &str) -> Outcome {
    let cases = app.project()?.cases(skill)?;
    app.ui.report(&cases, |page| {
        if cases.is_empty() {
            return page.line([
                "It has no cases yet. Freeze some with `evoledger cases freeze SKILL [FILE]`.",
            ]);
        }
        let rows = cases.iter().map(|case| {
            let flags = [
                (case.critical, "critical"),
                (case.deterministic, "deterministic"),
                (case.retired, "retired"),
                (case.task.as_ref().is_some_and(|task| task.loads.is_some()), "routing"),
                (case.task.as_ref().is_some_and(|task| task.written_by.is_some()), "model-written"),
            ];
            let flags: Vec<_> =
                flags.iter().filter(|(set, _)| *set).map(|(_, flag)| *flag).collect();
            let used = case.used.map_or(String::new(), |seq| format!(", used at seq {seq}"));
            [
                case.id.into(),
                Tone::Strong.of(&case.case),
                case.slice.into(),
                flags.join(", ").into(),
                optional(case.frozen.map(|hash| hash.short())),
                optional(case.audit.as_ref().map(|set| format!("{set}{used}"))),
                case.tried.into(),
            ]
        });
        page.table(["ID", "CASE", "SLICE", "FLAGS", "FROZEN", "LOCKED", "TRIED"], rows);
    })
}
