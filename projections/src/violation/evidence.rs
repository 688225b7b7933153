//! What can be wrong with cases, scorecards and labels, and what keeps a promotion from being
//! automatic.

use evoledger_schemas::EpisodeId;
use evoledger_schemas::evidence::Finding;

/// What is wrong with the use of a case. Each message follows "the case" and its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CaseFault {
    #[error("is frozen already")]
    FrozenAlready,
    #[error("has been seen, so it cannot join a locked set")]
    SeenBeforeLocking,
    #[error("is in a locked set, which is kept for a final audit")]
    Locked,
    #[error("is not in the locked set that the run is of")]
    OutsideLockedSet,
    #[error("has a score that is not from 0 to 1")]
    ScoreOutOfRange,
    #[error("is not incomplete, so it cannot be excluded")]
    NotIncomplete,
}

/// What is wrong with a scorecard. Each message follows "the scorecard for" and a candidate's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ScorecardFault {
    #[error("cannot count, because the candidate is invalid")]
    InvalidCandidate,
    #[error("names another skill or other versions than the candidate's")]
    OtherVersions,
    #[error("names another contract than the candidate's")]
    OtherContract,
    #[error("names gate {named}, and its format is judged by gate {due}")]
    OtherGate { named: u32, due: u32 },
    #[error(
        "is for a pool that its signer may not add to; an agent's own report has a pool of its own"
    )]
    OtherReporter,
    #[error("gives labels or matches tasks, which only a run may do")]
    LabelsWithoutRun,
    #[error("has a negative cost")]
    NegativeCost,
    /// The index counts from 0, and the message from 1.
    #[error("attests invariant-{}, which no contract wants attested", u64::from(*.0) + 1)]
    NoSuchInvariant(u32),
    #[error("is an exclusion or an attestation, which needs a reason")]
    NeedsReason,
    #[error("adds cases, which only a run may do")]
    NewCasesWithoutRun,
    #[error("names other parameters than those in force for its comparison")]
    OtherPolicy,
    #[error("names another set of cases than its pool's")]
    OtherCaseSet,
    /// The finding is the one that the gate works out.
    #[error("has a result that its scores do not support; they give {} ({})", .0.verdict(), .0)]
    UnsupportedResult(Finding),
}

/// What is wrong with a label. Each message follows "the label of" and the label's subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum LabelFault {
    #[error("is out of range: a gain is from -1 to 1, and a regression from 0 to 1")]
    OutOfRange,
    #[error("has a locked result, which only a candidate can have")]
    LockedResultOfEpisode,
    #[error("has an oracle or a condition, which belongs on its episode, {0}")]
    BelongsOnEpisode(EpisodeId),
}

/// Why a scorecard does not promote its candidate with no person deciding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("policy does not allow it")]
    NotAllowed,
    #[error("a safeguard calls for a person")]
    Safeguard,
    #[error("some evidence is from a key that is not trusted")]
    UntrustedKey,
    #[error("policy has changed since its first evidence")]
    PolicyChanged,
    #[error("it is not pending")]
    NotPending,
    #[error("no contract in force calls for it")]
    NoContract,
    #[error("a shared skill always waits for a person")]
    SharedSkill,
    #[error("a rename or a removal waits for a person")]
    RenameOrRemoval,
    #[error("the paired rule has not accepted it")]
    NotAccepted,
    #[error("its pool was settled before")]
    SettledBefore,
    #[error("other evidence speaks against it")]
    OtherEvidence,
    #[error("a case was not compared")]
    CaseNotCompared,
    #[error("its cases are not exactly the skill's frozen ones")]
    NotTheFrozenCases,
    #[error("cases were excluded")]
    CasesExcluded,
    #[error("some evidence is not from an evaluator that policy names")]
    UnnamedEvaluator,
    #[error("some evidence is from its own author")]
    OwnEvidence,
    #[error("it had more errors than the incumbent")]
    MoreErrors,
    #[error("too many candidates have been tried on these cases")]
    TooManyTried,
}
