//! Options about evidence that several commands share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use evoledger_engine::EvalFiles;
use evoledger_engine::types::{Policy, Rule, Slice, Verdict};
use evoledger_engine::views::Scorecard;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Outcome};

/// Parses one of a closed set by the words that JSON uses for it.
pub(crate) fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value::<T>(word.into()))
}

pub(crate) const SLICES: &[&str] = &["held_out", "challenge", "regression", "trigger"];

#[derive(Args, Default, PartialEq)]
pub(crate) struct Files {
    /// The incumbent's results, if each arm has a file
    #[arg(long, value_name = "FILE", requires = "candidate")]
    incumbent: Option<PathBuf>,
    /// The candidate's results
    #[arg(long, value_name = "FILE", requires = "incumbent")]
    candidate: Option<PathBuf>,
    /// What the file calls the incumbent, unless that is plain
    #[arg(long, value_name = "NAME")]
    incumbent_arm: Option<String>,
    /// What it calls the candidate
    #[arg(long, value_name = "NAME")]
    candidate_arm: Option<String>,
    /// Which scorer or metric to use
    #[arg(long, value_name = "NAME")]
    scorer: Option<String>,
    /// The model, if the file does not say
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A heading, JSON path or promptfoo variable, as in case=Question
    #[arg(long, value_name = "ROLE=HEADING", value_parser = column)]
    column: Vec<(String, String)>,
    /// The scores' scale [default: 0..1]
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true, value_parser = range)]
    range: Option<(f64, f64)>,
    /// A lower number is the better one
    #[arg(long)]
    lower_is_better: bool,
    /// Take cases named like x-trial1 and x-trial2 as trials of x
    #[arg(long)]
    fold_trials: bool,
    /// Cases that prompted the change; shown, but not counted
    #[arg(long, value_name = "PATTERN")]
    trigger: Vec<String>,
    /// Cases of behaviour to preserve; critical, and not counted
    #[arg(long, value_name = "PATTERN")]
    regression: Vec<String>,
    /// Hard cases; counted, and shown apart
    #[arg(long, value_name = "PATTERN")]
    challenge: Vec<String>,
    /// Cases that must not drop
    #[arg(long, value_name = "PATTERN")]
    critical: Vec<String>,
    /// Cases for which one drop is proof
    #[arg(long, value_name = "PATTERN")]
    deterministic: Vec<String>,
    /// Words to stand beside the numbers, such as "tools stubbed"
    #[arg(long, value_name = "TEXT")]
    caveat: Vec<String>,
    /// Count this run even if its scores are just those of an earlier one
    #[arg(long)]
    separate_run: bool,
}

fn column(text: &str) -> Result<(String, String), &'static str> {
    let (role, heading) =
        text.split_once('=').ok_or("expected ROLE=HEADING, such as case=Question")?;
    Ok((role.trim().to_owned(), heading.trim().to_owned()))
}

fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends =
        text.split_once("..").and_then(|(low, high)| Some((low.parse().ok()?, high.parse().ok()?)));
    ends.filter(|(low, high): &(f64, f64)| (high - low).is_finite() && low < high)
        .ok_or("expected LOW..HIGH, such as 1..5")
}

impl Files {
    pub(crate) fn with(self, files: Vec<PathBuf>) -> EvalFiles {
        let mut how = EvalFiles::default();
        how.files = files;
        how.incumbent = self.incumbent;
        how.candidate = self.candidate;
        how.incumbent_arm = self.incumbent_arm;
        how.candidate_arm = self.candidate_arm;
        how.scorer = self.scorer;
        how.model = self.model;
        how.columns = self.column;
        how.range = self.range;
        how.lower_is_better = self.lower_is_better;
        how.fold_trials = self.fold_trials;
        for (slice, patterns) in [
            (Slice::Trigger, self.trigger),
            (Slice::Regression, self.regression),
            (Slice::Challenge, self.challenge),
        ] {
            how.slices.extend(patterns.into_iter().map(|pattern| (slice, pattern)));
        }
        how.critical = self.critical;
        how.deterministic = self.deterministic;
        how.caveats = self.caveat;
        how.separate_run = self.separate_run;
        how
    }
}

#[derive(Args)]
pub(crate) struct RuleArgs {
    /// What the evidence must show
    #[arg(long, default_value = "paired", value_parser = one_of::<Rule>(&["paired", "threshold", "no_harm", "review"]))]
    rule: Rule,
    /// Paired: the chance of a false promotion, for all candidates on one incumbent [default: 0.05]
    #[arg(long, value_name = "P")]
    alpha: Option<f64>,
    /// Paired: the smallest gain worth having; if negative, the largest bearable loss [default: 0]
    #[arg(long, value_name = "GAIN", allow_negative_numbers = true)]
    delta: Option<f64>,
    /// The share of critical cases that may drop [default: 0]
    #[arg(long, value_name = "SHARE")]
    rho: Option<f64>,
    /// How far a critical case may fall without counting [default: 0]
    #[arg(long, value_name = "LOSS")]
    critical_drop: Option<f64>,
    /// Threshold: the least mean gain [default: 0]
    #[arg(long, value_name = "GAIN")]
    min_gain: Option<f64>,
    /// Threshold: the most that any case may lose [default: 0]
    #[arg(long, value_name = "LOSS")]
    max_drop: Option<f64>,
    /// Reject if a trial's cost grows by more than this share, such as 0.2
    #[arg(long, value_name = "SHARE")]
    max_cost_growth: Option<f64>,
}

impl RuleArgs {
    pub(crate) fn policy(self) -> Policy {
        let mut policy = Policy::from(self.rule);
        for (setting, given) in [
            (&mut policy.alpha, self.alpha),
            (&mut policy.delta, self.delta),
            (&mut policy.rho, self.rho),
            (&mut policy.critical_drop, self.critical_drop),
            (&mut policy.min_gain, self.min_gain),
            (&mut policy.max_drop, self.max_drop),
        ] {
            *setting = given.unwrap_or(*setting);
        }
        policy.max_cost_growth = self.max_cost_growth;
        policy
    }
}

#[derive(Args)]
pub(crate) struct Check {
    /// Exit 3 unless the verdict is accept; for a scan, if there is a high finding
    #[arg(long)]
    check: bool,
}

impl Check {
    pub(crate) fn of(&self, scorecard: &Scorecard) -> Outcome {
        let verdict = format!("the verdict is {} ({})", scorecard.verdict, scorecard.reason);
        self.unless(scorecard.verdict == Verdict::Accept, &verdict)
    }

    pub(crate) fn unless(&self, accepted: bool, why_not: &str) -> Outcome {
        if self.check && !accepted {
            return Err(Failure::check(why_not, "--check passes only on a verdict of accept"));
        }
        Ok(())
    }
}
