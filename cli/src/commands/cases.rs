use std::path::{Path, PathBuf};

use evoledger_engine::types::{CaseSettings, NewCase, Slice};
use evoledger_engine::{Project, Receipt};

use crate::app::App;
use crate::args::RequiredReason;
use crate::evidence_args::{SLICES, one_of};
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{count, optional};

/// Show, freeze or change a skill's test cases
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger cases list pdf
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
    /// Freeze the cases in a YAML, JSON or CSV file, so that `replay` can run them
    Freeze {
        /// The skill
        skill: String,
        /// The file
        file: PathBuf,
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
        Action::Freeze { skill, file, lock } => {
            let cases = read_cases(app, &project, &file)?;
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

/// Reads a cases file, and says which of its columns were left out.
pub(crate) fn read_cases(app: &App, project: &Project, file: &Path) -> Outcome<Vec<NewCase>> {
    let cases = project.read_cases(file)?;
    if let Some(note) = NewCase::ignored_note(&cases) {
        app.ui.caption(note)?;
    }
    Ok(cases)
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
                "It has no cases yet. Freeze some with `evoledger cases freeze SKILL FILE`.",
            ]);
        }
        let rows = cases.iter().map(|case| {
            let flags = [
                (case.critical, "critical"),
                (case.deterministic, "deterministic"),
                (case.retired, "retired"),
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
