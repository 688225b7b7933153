//! From files to runs: both arms' trials side by side for each case.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use evoledger_schemas::evidence::{Arm, Cost, Row, Run, sum};
use evoledger_schemas::{BlobHash, CaseId, limits};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;
use wildmatch::WildMatch;

use super::arms::{CandidateKind, File, check_sides};
use super::columns::{CANDIDATE, INCUMBENT};
use super::{Declared, EvalFiles, Trial};
use crate::error::{Error, Problem, Result};
use crate::message::listed;
use crate::table::Reading;
use crate::text::bare_name;

const LABEL_CHARS: usize = 200;

/// The results of both arms on one case in one run.
#[derive(Debug, Clone, Default)]
pub struct PairedCase {
    /// The incumbent's scores, then the candidate's, from 0 to 1 with higher being better. `None`
    /// is a trial that did not finish.
    pub trials: [Vec<Option<f64>>; 2],
    /// Whether trials that were called for are missing, so that the case must be run again.
    pub owed: bool,
    /// The slice and flags that the file or the options give the case.
    pub declared: Declared,
    /// A fingerprint of the task, if the file gives enough to make one. It reveals a case whose
    /// task has changed under the same label.
    pub print: Option<String>,
}

/// One run of both arms, paired case by case.
#[derive(Debug, Default)]
pub struct Paired {
    /// The results of each case, by its label.
    pub cases: BTreeMap<String, PairedCase>,
    /// The model that the arms ran on, if it is known.
    pub model: Option<String>,
    /// The scorer's name, with its range and direction if they are not the default.
    pub scorer: String,
    /// What the run cost, as far as that was reported.
    pub cost: Cost,
    /// Each file's name and bytes.
    pub files: Vec<(String, Vec<u8>)>,
    /// Where each arm came from, in words.
    pub sources: Vec<String>,
    /// Warnings to show beside the numbers.
    pub caveats: Vec<String>,
    /// Whether evoledger ran the cases itself, instead of reading another tool's file.
    pub replayed: bool,
    /// The ids that the runner reported for its agents.
    pub agents: Vec<String>,
}

impl Paired {
    /// Returns the run in the form in which it is stored. `ids` has the id of each of `cases`, in
    /// order.
    pub fn under(&self, ids: &[CaseId]) -> Run {
        let rows = ids.iter().zip(self.cases.values()).map(|(case, paired)| {
            let [incumbent, candidate] = paired.trials.clone();
            Row { case: *case, incumbent, candidate, owed: paired.owed }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row.case);
        Run { rows, reused: None, cost: self.cost, replayed: self.replayed }
    }
}

fn join(
    sides: [(&File, &String); 2],
    how: &EvalFiles,
    kind: Option<CandidateKind>,
) -> Result<Paired> {
    check_sides(sides, how, kind)?;
    let [(old, old_arm), (new, new_arm)] = sides;
    let model = how
        .model
        .as_ref()
        .or(new.results.models.get(new_arm))
        .or(old.results.models.get(old_arm))
        .cloned();
    let range = how
        .range
        .filter(|range| *range != (0.0, 1.0))
        .map_or(String::new(), |(low, high)| format!(", {low} to {high}"));
    let scorer = format!(
        "{}{range}{}",
        new.results.scorer,
        if how.lower_is_better { ", lower is better" } else { "" }
    );
    let mut run = Paired { model, scorer, caveats: how.caveats.clone(), ..Paired::default() };

    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)[-_ ](?:trial|repeat|rep|run|epoch|seed)[-_ ]?\d+(\]?)$")
            .expect("it is valid")
    });
    let suffix = &*SUFFIX;
    let mut costs = [None; 2];
    for (side, (file, arm)) in sides.into_iter().enumerate() {
        let trials = || file.results.trials.iter().filter(|trial| trial.arm == *arm);
        for trial in trials() {
            let label = if how.fold_trials {
                suffix.replace(&trial.case, "$1")
            } else {
                trial.case.as_str().into()
            };
            run.cases
                .entry(canonical_label(&label))
                .or_default()
                .add(side, trial, file, how)
                .map_err(|error| error.within(&file.name))?;
        }
        // The gate divides an arm's cost by its usable trials, so a sum that lacks some of them would
        // make the arm look cheap. Such a sum still counts as money spent.
        let spent = sum(trials().map(|trial| trial.cost));
        let is_usable =
            |trial: &&Trial| matches!(trial.score, Reading::Number(_) | Reading::Share(_));
        let unpriced = trials().filter(is_usable).filter(|trial| trial.cost.is_none()).count();
        if unpriced == 0 {
            costs[side] = spent;
        } else if spent.is_some() {
            run.cost.other = sum([run.cost.other, spent]);
            run.caveats.push(format!(
                "the {}'s cost is unknown, since {} has none for {unpriced} of its trials",
                [INCUMBENT, CANDIDATE][side][0],
                file.name
            ));
        }
        let arm = if arm.is_empty() { String::new() } else { format!("{arm} in ") };
        run.sources.push(format!("{arm}{} ({})", file.name, file.results.format));
        if run.files.iter().all(|(_, bytes)| *bytes != file.bytes) {
            run.files.push((
                file.name.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned(),
                file.bytes.clone(),
            ));
            run.cost.other = sum([run.cost.other, file.results.other_cost]);
            let caveats = file.results.caveats.iter();
            run.caveats.extend(caveats.map(|caveat| format!("{}: {caveat}", file.name)));
        }
    }
    [run.cost.incumbent, run.cost.candidate] = costs;
    run.cases.retain(|_, case| case.trials.iter().any(|trials| !trials.is_empty()));
    if run.cases.len() > limits::RUN_CASES {
        let message =
            format!("it has {} cases, and the limit is {}", run.cases.len(), limits::RUN_CASES);
        return Err(Error::new(Problem::TooLarge, message, "score a sample of them"));
    }

    require_one_spelling(&run.cases)?;
    let folded: BTreeSet<_> = run.cases.keys().map(|label| suffix.replace(label, "$1")).collect();
    if folded.len() < run.cases.len() {
        run.caveats.push(
            "some cases look like repeated trials of one, which overstates the evidence; see \
             --fold-trials"
                .into(),
        );
    }
    if CANDIDATE.contains(&bare_name(old_arm).as_str())
        && INCUMBENT.contains(&bare_name(new_arm).as_str())
        && kind != Some(CandidateKind::Removal)
    {
        run.caveats.push(format!(
            "the arm called {old_arm} was given as the incumbent, and {new_arm} as the candidate"
        ));
    }
    declare(&mut run.cases, how)?;
    Ok(run)
}

/// Fails if two labels look alike and either lacks an arm. A case that is spelled differently for
/// each arm would otherwise go unpaired.
fn require_one_spelling(cases: &BTreeMap<String, PairedCase>) -> Result<()> {
    let mut by_look: BTreeMap<String, (&String, bool)> = BTreeMap::new();
    for (label, case) in cases {
        let look = label
            .nfkc()
            .flat_map(char::to_lowercase)
            .collect::<String>()
            .trim_end_matches('.')
            .to_owned();
        let one_armed = case.trials.iter().any(Vec::is_empty);
        if let Some((other, _)) =
            by_look.insert(look, (label, one_armed)).filter(|(_, too)| one_armed || *too)
        {
            let message = format!("{other:?} and {label:?} look like one case, spelled two ways");
            return Err(Error::new(Problem::Invalid, message, "spell it the same for both arms"));
        }
    }
    Ok(())
}

/// Returns `label` with its accents composed, so that equal text gives an equal label. A long label
/// is cut short, and ends in a hash that keeps it distinct.
fn canonical_label(label: &str) -> String {
    let label: &str = &label.nfc().collect::<String>();
    match label.char_indices().nth(LABEL_CHARS) {
        Some((end, _)) => {
            format!("{}... {}", &label[..end], BlobHash::of(label.as_bytes()).short())
        }
        None => label.to_owned(),
    }
}

impl PairedCase {
    fn add(&mut self, side: usize, trial: &Trial, file: &File, how: &EvalFiles) -> Result<()> {
        let (low, high) = how.range.unwrap_or((0.0, 1.0));
        let (shown, score) = match trial.score {
            Reading::Blank => return Ok(()),
            Reading::Error => (0.0, None),
            Reading::Share(share) => (share, Some(share)),
            Reading::Number(number) => (number, Some((number - low) / (high - low))),
        };
        let at = &trial.at;
        let case = &trial.case;
        let kind = |print: &Option<String>| {
            print.as_ref().and_then(|p| Some(p.split_once(':')?.0.to_owned()))
        };
        // A sum of weights can pass 1 in its last digit.
        if score.is_some_and(|score| !(-1e-12..=1.0 + 1e-12).contains(&score)) {
            let problem = format!("{at}: the score {shown} of {case} is not from {low} to {high}");
            return Err(Error::new(
                Problem::ScoreOutOfRange,
                problem,
                "give the scale with --range, as in --range 0..100",
            ));
        } else if case.is_empty() || self.trials[side].len() >= limits::CASE_TRIALS {
            let problem =
                format!("a case needs a name, and at most {} trials", limits::CASE_TRIALS);
            return Err(Error::at(at, problem, "give each case a description or an id of its own"));
        } else if self.print.is_some()
            && kind(&self.print) == kind(&trial.print)
            && self.print != trial.print
        {
            return Err(Error::at(
                at,
                format!("{case} is not the same task everywhere"),
                file.hint("run both arms on the same cases, each with a name of its own"),
            ));
        }
        let declared = self.declared.and(trial.declared);
        self.declared = declared.ok_or_else(|| {
            Error::at(
                at,
                format!("{case} has another slice or flag above"),
                "give a case the same on every row",
            )
        })?;
        self.trials[side].push(
            score
                .map(|score| score.clamp(0.0, 1.0))
                .map(|s| if how.lower_is_better { 1.0 - s } else { s }),
        );
        self.print = self.print.take().or_else(|| trial.print.clone());
        self.owed |= trial.owed;
        Ok(())
    }
}

/// Returns the labels that `pattern` selects: the label equal to it, else those that it matches
/// with `*` and `?` as wildcards, else those that its comma-separated parts select. Fails if the
/// pattern, or one of those parts, selects nothing.
pub fn cases_matching<'a>(
    labels: impl Iterator<Item = &'a String> + Clone,
    pattern: &str,
) -> Result<Vec<String>> {
    let find = |pattern: &str| -> Vec<String> {
        let exact: Vec<_> = labels.clone().filter(|label| *label == pattern).cloned().collect();
        let wild = WildMatch::new(pattern);
        if exact.is_empty() {
            labels.clone().filter(|label| wild.matches(label)).cloned().collect()
        } else {
            exact
        }
    };
    let parts: Vec<_> = pattern.split(',').map(|part| find(part.trim())).collect();
    match find(pattern) {
        whole if !whole.is_empty() => Ok(whole),
        _ if parts.iter().all(|part| !part.is_empty()) => Ok(parts.concat()),
        _ => Err(Error::new(
            Problem::NotFound,
            format!("no case matches {pattern}"),
            format!("the cases are {}", listed(labels.clone())),
        )),
    }
}

/// Gives the cases the slices and flags that the options ask for.
fn declare(cases: &mut BTreeMap<String, PairedCase>, how: &EvalFiles) -> Result<()> {
    let none = Declared::default();
    let slices = how
        .slices
        .iter()
        .map(|(slice, pattern)| (Declared { slice: Some(*slice), ..none }, pattern));
    let critical =
        how.critical.iter().map(|pattern| (Declared { critical: Some(true), ..none }, pattern));
    let fixed = how
        .deterministic
        .iter()
        .map(|pattern| (Declared { deterministic: Some(true), ..none }, pattern));
    for (declared, pattern) in slices.chain(critical).chain(fixed) {
        for label in cases_matching(cases.keys(), pattern)? {
            let case = cases.entry(label.clone()).or_default();
            let both = case.declared.and(declared);
            case.declared = both.ok_or_else(|| {
                Error::at(
                    &label,
                    "it is given two different slices or flags",
                    "narrow the patterns",
                )
            })?;
        }
    }
    Ok(())
}

impl Paired {
    /// Reads one run from a file that has both arms.
    pub fn from_file(
        file: (&Path, Vec<u8>),
        how: &EvalFiles,
        kind: Option<CandidateKind>,
    ) -> Result<Self> {
        join(File::parse(file, how)?.both_arms(how, kind)?, how, kind)
    }

    /// Reads one run from the incumbent's file and the candidate's.
    pub fn from_arms(
        incumbent: (&Path, Vec<u8>),
        candidate: (&Path, Vec<u8>),
        how: &EvalFiles,
        kind: Option<CandidateKind>,
    ) -> Result<Self> {
        let incumbent = File::parse(incumbent, how)?;
        let candidate = File::parse(candidate, how)?;
        let arms = [
            incumbent.one_arm(Arm::Incumbent, how, kind)?,
            candidate.one_arm(Arm::Candidate, how, kind)?,
        ];
        join(arms, how, kind)
    }
}
