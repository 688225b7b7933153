//! Reading eval results from promptfoo, Inspect, skill-creator, `claude plugin eval`, Harbor, JUnit
//! XML and plain tables, and pairing the two arms case by case.
//!
//! A file's format is recognised by its content. Only the scores of single trials are used, never
//! the tool's own summaries.

mod arms;
mod claude_plugin;
mod columns;
mod harbor;
mod inspect;
mod job_folder;
mod junit;
mod nested;
mod pair;
mod promptfoo;
mod skill_creator;
mod table;

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_schemas::BlobHash;
use evoledger_schemas::evidence::{Slice, Traits};
use serde_json::Value;

pub use self::arms::{CandidateKind, File};
pub use self::columns::only;
pub use self::job_folder::read_job_folder;
use self::junit::read_junit;
pub use self::pair::{Paired, PairedCase, cases_matching};
use self::skill_creator::read_skill_creator;
use self::table::read_table;
use crate::document::json_values;
use crate::error::{Error, Problem, Result};
use crate::table::{Grid, Reading};
use crate::text::{bare_name, decode};

/// Eval files, and how to read them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EvalFiles {
    /// A file with both arms. The gate without a ledger takes several, as successive runs.
    pub files: Vec<PathBuf>,
    /// The incumbent's file, if each arm has a file of its own.
    pub incumbent: Option<PathBuf>,
    /// The candidate's file, if each arm has a file of its own.
    pub candidate: Option<PathBuf>,
    /// What the file calls the incumbent. A usual name such as `baseline` need not be given.
    pub incumbent_arm: Option<String>,
    /// What the file calls the candidate. A usual name such as `treatment` need not be given.
    pub candidate_arm: Option<String>,
    /// Which scorer to use, if the file has several.
    pub scorer: Option<String>,
    /// The model that was measured, if the file does not say. Evidence is pooled by model.
    pub model: Option<String>,
    /// A role such as `case`, and the heading of its column or its dotted path in JSON. For
    /// promptfoo, the role `arm` takes the variable that tells the arms apart.
    pub columns: Vec<(String, String)>,
    /// The lowest and highest possible score. By default, 0 and 1.
    pub range: Option<(f64, f64)>,
    /// Whether a lower number is the better one.
    pub lower_is_better: bool,
    /// Whether cases named alike but for a suffix such as `-trial2` are trials of one case.
    pub fold_trials: bool,
    /// Puts the cases that a pattern matches in a slice; `*` and `?` are wildcards.
    pub slices: Vec<(Slice, String)>,
    /// Patterns of cases that must not drop.
    pub critical: Vec<String>,
    /// Patterns of cases for which one run is enough to believe a drop.
    pub deterministic: Vec<String>,
    /// Warnings to show beside the numbers, such as "tools stubbed".
    pub caveats: Vec<String>,
    /// Whether to count this as a new run even though its scores equal those of an earlier one.
    pub separate_run: bool,
}

impl EvalFiles {
    /// Returns the default options for one file that has both arms.
    pub fn of(file: impl Into<PathBuf>) -> Self {
        Self { files: vec![file.into()], ..Self::default() }
    }

    /// Returns the default options for a pair of files, one for each arm.
    pub fn each(incumbent: impl Into<PathBuf>, candidate: impl Into<PathBuf>) -> Self {
        Self {
            incumbent: Some(incumbent.into()),
            candidate: Some(candidate.into()),
            ..Self::default()
        }
    }

    /// Returns the heading or path that the user gave for a role.
    fn column(&self, role: &str) -> Option<&str> {
        let found = self.columns.iter().find(|(named, _)| bare_name(named) == role);
        found.map(|(_, heading)| heading.as_str())
    }

    /// Splits these into one request for each file of both arms, and one for the pair of single-arm
    /// files. Each comes with the file that holds the candidate's results.
    pub fn one_by_one(&self) -> impl Iterator<Item = (PathBuf, Self)> {
        let alone = |file: &PathBuf| {
            let files = vec![file.clone()];
            (file.clone(), Self { files, incumbent: None, candidate: None, ..self.clone() })
        };
        let pair = |file: PathBuf| (file, Self { files: Vec::new(), ..self.clone() });
        self.files.iter().map(alone).chain(self.candidate.clone().map(pair))
    }
}

/// As much of a case's slice and flags as someone has stated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Declared {
    /// The slice that the case belongs to.
    pub slice: Option<Slice>,
    /// Whether the case's score must not drop.
    pub critical: Option<bool>,
    /// Whether one run is enough to believe a drop.
    pub deterministic: Option<bool>,
}

impl From<Traits> for Declared {
    fn from(Traits { slice, critical, deterministic }: Traits) -> Self {
        Self { slice: Some(slice), critical: Some(critical), deterministic: Some(deterministic) }
    }
}

impl Declared {
    /// Returns `traits`, with each value that is stated here replacing its own.
    pub fn over(self, traits: Traits) -> Traits {
        Traits {
            slice: self.slice.unwrap_or(traits.slice),
            critical: self.critical.unwrap_or(traits.critical),
            deterministic: self.deterministic.unwrap_or(traits.deterministic),
        }
    }

    /// Merges two declarations. Returns `None` if they disagree.
    fn and(self, other: Self) -> Option<Self> {
        fn both<T: PartialEq + Copy>(a: Option<T>, b: Option<T>) -> Option<Option<T>> {
            (a.is_none() || b.is_none() || a == b).then_some(a.or(b))
        }
        let slice = both(self.slice, other.slice)?;
        let critical = both(self.critical, other.critical)?;
        Some(Self {
            slice,
            critical,
            deterministic: both(self.deterministic, other.deterministic)?,
        })
    }
}

/// One attempt at one case.
struct Trial {
    /// Where the trial is in the file, such as "row 7".
    at: String,
    case: String,
    /// The arm's name, which is empty if the file gives none.
    arm: String,
    score: Reading,
    cost: Option<f64>,
    declared: Declared,
    /// A fingerprint of the task, as `kind:hash`, so that a changed task is noticed. Only
    /// fingerprints of the same kind can be compared.
    print: Option<String>,
    /// Whether the file leaves it unclear which arm failed, so that the case must be run again.
    owed: bool,
}

impl Trial {
    fn new(at: impl ToString, case: impl ToString, arm: impl ToString, score: Reading) -> Self {
        let (at, case, arm) = (at.to_string(), case.to_string(), arm.to_string());
        Self {
            at,
            case,
            arm,
            score,
            cost: None,
            declared: Declared::default(),
            print: None,
            owed: false,
        }
    }
}

/// All the trials in one file.
#[derive(Default)]
struct Results {
    format: &'static str,
    scorer: String,
    trials: Vec<Trial>,
    /// The model that each arm ran on, by the arm's name.
    models: BTreeMap<String, String>,
    other_cost: Option<f64>,
    /// The incumbent and the candidate, if the layout itself says which they are.
    sides: Option<[String; 2]>,
    /// The arm to take when the file is given for one side, if its other arm is only a control.
    own_arm: Option<String>,
    /// What was found in this file that a reader of its numbers should know.
    caveats: Vec<String>,
}

impl Results {
    /// Adds a caveat such as "3 tests had no name", unless the count is 0.
    fn caveat(&mut self, count: usize, noun: &str, what_happened: &str) {
        if count > 0 {
            let plural = if count == 1 { "" } else { "s" };
            self.caveats.push(format!("{count} {noun}{plural} {what_happened}"));
        }
    }
}

fn no_results(cause: impl ToString, hint: &str) -> Error {
    Error::new(Problem::NoResults, cause, hint)
}

/// Refuses a run that was cut short. The cases that it reached are not a fair sample of the rest.
fn unfinished(sign: &str, hint: &str) -> Error {
    no_results(format!("the run did not finish ({sign}), so it is not evidence"), hint)
}

/// Returns the fingerprint of a task, for `Trial::print`.
pub(crate) fn print(kind: &str, task: &[&Value]) -> String {
    format!("{kind}:{}", BlobHash::of(&serde_json::to_vec(task).unwrap_or_default()).short())
}

fn read_results(bytes: &[u8], how: &EvalFiles) -> Result<Results> {
    if bytes.starts_with(b"PK") && bytes.get(2).is_some_and(|byte| *byte < 8) {
        return inspect::read_zip(bytes, how);
    }
    let text = decode(bytes)?;
    let results = match text.trim_start().chars().next() {
        None => Some(Results::default()),
        Some('<') => Some(read_junit(&text)?),
        Some('{' | '[') => match json_values(&text) {
            Ok(values) => Some(read_json(&values, how)?),
            // A table may begin with a title in brackets.
            Err(error) => Some(read_grid(&text, how)?.ok_or_else(|| {
                let hint = "if the run was cut short, run it again; a part of one is never scored";
                Error::new(Problem::Invalid, format!("it is not whole JSON: {error}"), hint)
            })?),
        },
        Some(_) => read_grid(&text, how)?,
    };
    let results = results.ok_or_else(table::unknown_layout)?;
    let hint = "run the eval again, and give the file that it writes";
    if results.trials.is_empty() {
        return Err(no_results("it has no results", hint));
    } else if results
        .trials
        .iter()
        .all(|trial| trial.arm.is_empty() && trial.score == Reading::Blank)
    {
        return Err(no_results("every score in it is empty or skipped", hint));
    }
    Ok(results)
}

fn read_json(values: &[Value], how: &EvalFiles) -> Result<Results> {
    let rows = match values {
        [log] if log["eval"].is_object() && log["status"].is_string() => {
            return inspect::read_json(log, how);
        }
        [benchmark] if skill_creator::is_benchmark(benchmark) => {
            return read_skill_creator(benchmark);
        }
        [report] if claude_plugin::is_report(report) => {
            return claude_plugin::read_report(report, how);
        }
        [Value::Array(rows)] => rows,
        [one] => {
            let mut lists =
                [&one["results"]["results"]].into_iter().chain(nested::LISTS.map(|key| &one[key]));
            lists.find_map(Value::as_array).map_or(values, Vec::as_slice)
        }
        _ => values,
    };
    match rows.first() {
        None => Ok(Results::default()),
        Some(row) if promptfoo::is_row(row) => promptfoo::read_rows(rows, how),
        Some(row) if harbor::is_result(row) => harbor::read_results(rows, how),
        Some(_) => nested::read_nested(values, how),
    }
}

fn read_grid(text: &str, how: &EvalFiles) -> Result<Option<Results>> {
    let grid =
        Grid::find(text, |header| promptfoo::is_header(header) || columns::is_header(header, how))?;
    let read_rows = |grid: Grid| {
        if promptfoo::is_header(&grid.header) {
            promptfoo::read_csv(&grid, how)
        } else {
            read_table(&grid, how)
        }
    };
    grid.map(read_rows).transpose()
}

/// Returns the scorer that the user asked for, or else `default`, or else the only choice.
fn choose_scorer(choices: &[String], default: Option<&str>, how: &EvalFiles) -> Result<String> {
    let only = choices.first().filter(|_| choices.len() == 1).map(String::as_str);
    let wanted = how.scorer.as_deref().or(default).or(only);
    choices.iter().find(|choice| Some(choice.as_str()) == wanted).cloned().ok_or_else(|| {
        let problem = wanted.map_or("it has several scorers".into(), |name| {
            format!("it has no scorer called {name}")
        });
        Error::new(
            Problem::Ambiguous,
            format!("{problem}; the choices are {}", choices.join(", ")),
            "pick one with --scorer NAME",
        )
    })
}

/// The kind of a fingerprint that leaves the task's input out.
const WITHOUT_INPUT: &str = "target";

/// Whether two cases with this fingerprint have the same task, and do not just expect the same answer.
pub fn is_of_whole_task(print: &str) -> bool {
    print.split(':').next() != Some(WITHOUT_INPUT)
}
