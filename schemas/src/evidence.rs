//! Cases, scores and verdicts: all that is needed to work a verdict out again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::payload::strict;
use crate::{BlobHash, CandidateId, CaseId, Name, Policy, ProseHash, Seq, SkillId, VersionHash};

/// What a case is for.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Slice {
    /// A task that the change was not made for. It counts towards the gain.
    #[default]
    HeldOut,
    /// A hard task. It counts towards the gain.
    Challenge,
    /// Behaviour to preserve. It is critical, and does not count towards the gain.
    Regression,
    /// A case that prompted the change, and that its author therefore saw. It does not count
    /// towards the gain.
    Trigger,
}

impl Slice {
    /// Whether cases in this slice count towards the gain.
    pub fn counts_towards_gain(self) -> bool {
        matches!(self, Self::HeldOut | Self::Challenge)
    }
}

impl std::fmt::Display for Slice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A case's slice and flags.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traits {
    /// What the case is for.
    pub slice: Slice,
    /// Whether the case must not drop, whatever its slice.
    pub critical: bool,
    /// Whether one run of the case is enough to believe a drop.
    pub deterministic: bool,
}

impl Traits {
    /// Whether the case must not drop.
    pub fn is_critical(self) -> bool {
        self.critical || self.slice == Slice::Regression
    }
}

/// One side of a comparison.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Arm {
    /// The base version, or no skill if the candidate is a new one.
    Incumbent,
    /// The candidate.
    Candidate,
}

/// What the evidence says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The rule is met.
    Accept,
    /// The evidence does not settle whether the rule is met.
    Retest,
    /// The rule is not met.
    Reject,
}

/// Why the verdict is what it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// An invariant of the contract fails, or the candidate is outside a limit of its policy or the
    /// scope of its contract. This one stored reason covers all of those.
    Invariant,
    /// Too many critical cases have a confirmed drop.
    CriticalRegression,
    /// Too many critical cases dropped, though some of the drops may be noise.
    CriticalUnconfirmed,
    /// A case, an invariant or a limit has no result.
    IncompleteCases,
    /// There are too few cases for the rule to accept.
    TooFewCases,
    /// The whole interval is above the smallest gain that counts.
    GainShown,
    /// None of the interval is above the smallest gain that counts.
    GainRuledOut,
    /// The last look settled nothing. Only gate 1 gives this.
    LooksExhausted,
    /// The interval holds both a gain and none.
    Inconclusive,
    /// The mean gain and the worst drop both meet their thresholds.
    ThresholdMet,
    /// The mean gain or the worst drop misses its threshold.
    ThresholdMissed,
    /// The no-harm rule is met.
    NoHarm,
    /// The mean fell, or more than one case got worse.
    HarmShown,
    /// No harm was done, but the trigger cases did not improve.
    TriggerNotImproved,
    /// Nothing speaks against the candidate, and its rule leaves the rest to a person.
    NeedsReview,
    /// Every trial scored 0 in both arms, which is what a broken scorer gives. Since gate 2.
    NothingMeasured,
    /// The rule is met only because the candidate's errors are left out. Since gate 2.
    UnequalErrors,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Finding {
    /// Whether a person may still approve under the review rule.
    pub fn leaves_review_open(self) -> bool {
        self.verdict() == Verdict::Accept
            || matches!(
                self,
                Self::NeedsReview | Self::TooFewCases | Self::Inconclusive | Self::NothingMeasured
            )
    }

    /// The verdict that follows from this reason.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::GainShown | Self::ThresholdMet | Self::NoHarm => Verdict::Accept,
            Self::CriticalUnconfirmed
            | Self::IncompleteCases
            | Self::TooFewCases
            | Self::Inconclusive
            | Self::NeedsReview
            | Self::NothingMeasured
            | Self::UnequalErrors => Verdict::Retest,
            Self::Invariant
            | Self::CriticalRegression
            | Self::GainRuledOut
            | Self::LooksExhausted
            | Self::ThresholdMissed
            | Self::HarmShown
            | Self::TriggerNotImproved => Verdict::Reject,
        }
    }
}

/// What a scorecard adds to its pool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Addition {
    /// The scores of one run.
    Run(Box<Run>),
    /// A person's decision to go on without these incomplete cases.
    Exclusion(Vec<CaseId>),
    /// Whether each of these invariants of the contract holds. They count from 0.
    Attestation(Vec<(u32, bool)>),
}

/// One case's trials in one run, stored as the list `[case, incumbent, candidate, owed]`. A score is from 0 to 1,
/// higher is better, and null is an error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "StoredRow", into = "StoredRow")]
pub struct Row {
    /// The case.
    pub case: CaseId,
    /// The incumbent's trials.
    pub incumbent: Vec<Option<f64>>,
    /// The candidate's trials.
    pub candidate: Vec<Option<f64>>,
    /// Whether trials that were called for are missing, so that the case is incomplete.
    pub owed: bool,
}

/// Rows are much of a log, so they do not repeat the names of their fields.
#[derive(Serialize, Deserialize, JsonSchema)]
struct StoredRow(CaseId, Vec<Option<f64>>, Vec<Option<f64>>, bool);

impl From<StoredRow> for Row {
    fn from(StoredRow(case, incumbent, candidate, owed): StoredRow) -> Self {
        Self { case, incumbent, candidate, owed }
    }
}

impl From<Row> for StoredRow {
    fn from(Row { case, incumbent, candidate, owed }: Row) -> Self {
        Self(case, incumbent, candidate, owed)
    }
}

strict! {
    /// What one run cost, in the unit that its source reports.
    #[derive(Copy, Default)]
    pub struct Cost {
        /// The incumbent's trials together.
        pub incumbent: Option<f64>,
        /// The candidate's trials together.
        pub candidate: Option<f64>,
        /// The cost that is not known to be either arm's.
        pub other: Option<f64>,
    }

    /// The scores of both arms on some cases.
    pub struct Run {
        /// The scores, sorted by case.
        pub rows: Vec<Row>,
        /// An arm that an earlier run has brought already, so that its trials are not pooled again.
        pub reused: Option<Arm>,
        /// What the run cost.
        pub cost: Cost,
        /// Whether evoledger ran the cases itself, instead of reading another tool's file.
        pub replayed: bool,
    }

    /// Within one skill, base and version, evidence is pooled if these are the same.
    #[derive(Default)]
    pub struct PoolKey {
        /// The model, if it is known.
        pub model: Option<String>,
        /// The scorer.
        pub scorer: String,
        /// The locked case set, if this is a final audit.
        pub audit: Option<Name>,
        /// The agent whose own report this is. Evidence from a person, a job or an evaluator has none.
        pub reporter: Option<Name>,
    }

    /// The slice and flags that a run gives a case which has none yet.
    #[derive(Copy)]
    pub struct CaseLabel {
        /// The case.
        pub case: CaseId,
        /// The case's slice and flags.
        pub traits: Traits,
    }

    /// Two cases with one task, which count as one towards the gain.
    #[derive(Copy)]
    pub struct SameTask {
        /// The case with the higher id.
        pub case: CaseId,
        /// The case with the lower id.
        pub first: CaseId,
    }

    /// The gate's result.
    #[derive(Copy)]
    pub struct Judgement {
        /// What the evidence says.
        pub verdict: Verdict,
        /// Why the verdict is what it is.
        pub reason: Finding,
        /// From 1. Under gate 1, which look at the pool this is. Under gate 2, which attempt on the same
        /// incumbent the pool is.
        pub look: u32,
        /// How many cases count towards the gain.
        pub n: u32,
        /// The mean gain of those cases, if there are any.
        pub mean: Option<f64>,
        /// The interval's lower end.
        pub lower: f64,
        /// The interval's upper end.
        pub upper: f64,
    }

    /// Cases that a skill has not had before. They take the next ids, in order.
    pub struct NewCases {
        /// The cases' labels, as a JSON list of strings.
        pub labels: ProseHash,
        /// The cases' slices and flags.
        pub traits: Vec<Traits>,
    }

    /// The task and checks of one case.
    pub struct FrozenCase {
        /// The case.
        pub case: CaseId,
        /// The case's definition, as JSON.
        pub content: ProseHash,
    }

    /// Cases were defined for good, so that evoledger can run them.
    pub struct CasesFrozen {
        /// The skill.
        pub skill: SkillId,
        /// The cases that the skill has not had before.
        pub new_cases: Option<NewCases>,
        /// The cases' definitions, sorted by case.
        pub cases: Vec<FrozenCase>,
        /// The locked set that the cases join, which is kept for a final audit.
        pub audit: Option<Name>,
    }

    /// What a case is from now on.
    pub struct CaseChange {
        /// The case.
        pub case: CaseId,
        /// The case's slice and flags.
        pub traits: Traits,
        /// Whether replays leave the case out.
        pub retired: bool,
    }

    /// A person changed some cases' slices or flags.
    pub struct CasesChanged {
        /// The skill.
        pub skill: SkillId,
        /// The changes.
        pub changes: Vec<CaseChange>,
        /// Why the cases were changed.
        pub reason: ProseHash,
    }

    /// Evidence joined a pool, and the gate judged the whole pool.
    pub struct ScorecardRecorded {
        /// The candidate that the evidence was given for. It counts for any candidate with the same
        /// `skill`, `base`, `version` and `contract`.
        pub candidate: CandidateId,
        /// The skill.
        pub skill: SkillId,
        /// The incumbent's version.
        pub base: Option<VersionHash>,
        /// The candidate's version.
        pub version: Option<VersionHash>,
        /// The record that confirmed the contract that the evidence is judged under.
        pub contract: Option<Seq>,
        /// The pool that the evidence joins.
        pub pool: Box<PoolKey>,
        /// Cases that the skill has not had before.
        pub new_cases: Option<NewCases>,
        /// What is added to the pool.
        pub addition: Addition,
        /// The labels that the run gives its cases, sorted by case. The default label is not listed.
        pub labels: Vec<CaseLabel>,
        /// The cases of the pool that repeat another's task, sorted by case.
        pub same_tasks: Vec<SameTask>,
        /// The raw evidence.
        pub files: Vec<BlobHash>,
        /// The files' names, caveats and each case's fingerprint, as JSON.
        pub notes: Option<ProseHash>,
        /// Why cases are excluded, or how an attestation is known.
        pub reason: Option<ProseHash>,
        /// The version of the gate, which is that of the record's format.
        pub gate: u32,
        /// The rule and parameters, as they stood at the first evidence. Defaults are left out.
        #[serde(serialize_with = "Policy::serialize_without_defaults")]
        pub policy: Box<Policy>,
        /// The hash of the pool's case ids, sorted, each followed by a line feed.
        pub case_set: BlobHash,
        /// The pool's result. Under gate 1, an accept or a reject is final, and is repeated unchanged.
        pub result: Judgement,
    }

    /// A person withdrew a scorecard. Its pool is judged again without it.
    pub struct EvidenceVoided {
        /// The record that holds the scorecard.
        pub scorecard: Seq,
        /// Why the scorecard was withdrawn.
        pub reason: ProseHash,
    }
}

impl ScorecardRecorded {
    /// The slice and flags that this scorecard's run gives a case, unless they are the default.
    pub fn label_of(&self, case: CaseId) -> Option<Traits> {
        label_in(&self.labels, case)
    }
}

/// The slice and flags of a case, if it is among these sorted labels.
pub fn label_in(labels: &[CaseLabel], case: CaseId) -> Option<Traits> {
    labels.binary_search_by_key(&case, |label| label.case).ok().map(|index| labels[index].traits)
}

impl Row {
    /// One arm's trials.
    pub fn arm(&self, arm: Arm) -> &[Option<f64>] {
        match arm {
            Arm::Incumbent => &self.incumbent,
            Arm::Candidate => &self.candidate,
        }
    }
}

impl Run {
    /// What the run cost, less an arm that an earlier run has brought already.
    pub fn fresh_cost(&self) -> Option<f64> {
        let unless_reused = |arm, cost: Option<f64>| cost.filter(|_| self.reused != Some(arm));
        let Cost { incumbent, candidate, other } = self.cost;
        sum([
            unless_reused(Arm::Incumbent, incumbent),
            unless_reused(Arm::Candidate, candidate),
            other,
        ])
    }
}

impl Cost {
    /// The whole cost, if any part of it is known.
    pub fn total(self) -> Option<f64> {
        sum([self.incumbent, self.candidate, self.other])
    }
}

/// The sum of the amounts that are known, if any is.
pub fn sum(amounts: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    amounts.into_iter().flatten().reduce(|a, b| a + b)
}
