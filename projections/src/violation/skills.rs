//! What can be wrong with an event about a skill, a candidate or an imported fact.

use evoledger_schemas::outside::ClaimKind;
use evoledger_schemas::{CandidateId, Name, Place, Seq, limits};

use super::Obstacle;
use crate::Status;

/// What is wrong with an event about a skill. Each message follows the skill's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SkillFault {
    #[error("is a flat skill, so it must be a .md file directly in its root")]
    NotFlat,
    #[error("is a plugin or the top of its root, which format 1 cannot hold")]
    FormTooNew,
    #[error("has another live version than the one that the change starts from")]
    BaseNotLive,
    #[error("is changed twice in one record")]
    ChangedTwice,
    #[error("is not live before the change or after it")]
    NeverLive,
    #[error("is not at the place that it would be removed from")]
    RemovedElsewhere,
    #[error("cannot be rolled back that way: a rollback undoes exactly the change in force")]
    NotTheRollback,
    #[error("did not have that version and place at seq {0}")]
    NotLiveThen(Seq),
    #[error("needs a reason to have that version restored")]
    RestoreNeedsReason,
    #[error("would still be live after it is archived")]
    ArchivedButLive,
    #[error("can be adopted only if it is not live, and in the record that adds its root")]
    NotAdoptable,
    #[error("can be released only by its removal, in the record that removes its root")]
    NotReleasable,
    #[error("cannot have a loop of {0} rounds; a loop has 1 to {max}", max = limits::ROUNDS)]
    LoopRounds(u32),
    #[error("has no loop in which that step of round {0} is due")]
    LoopStepNotDue(u32),
    #[error("has a proposer's answer that does not name the candidate in the same record")]
    LoopCandidate,
    #[error("does not have the capsule's version live by a promotion")]
    CapsuleNotPromoted,
    #[error("cannot have a capsule unless its score is above 0 and at most 1")]
    CapsuleScore,
}

/// What is wrong with proposing or deciding a candidate. Each message follows the candidate's id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CandidateFault {
    #[error("would change nothing")]
    ChangesNothing,
    #[error("is rebased from {0}, which is for another skill")]
    RebasedFromOtherSkill(CandidateId),
    #[error("is {0}, and only a stale candidate can be replaced")]
    NotStale(Status),
    #[error("cannot be replaced by {0}, which is not a pending candidate for the same skill")]
    NoSuccessor(CandidateId),
    #[error("is {0}, not pending")]
    NotPending(Status),
    #[error("is {0} already")]
    DecidedAlready(Status),
    #[error("is decided twice in one record")]
    DecidedTwice,
    #[error("proposes another change than the one in the decision")]
    NotAsProposed,
    #[error("needs a reason for an override")]
    OverrideNeedsReason,
    #[error("is under the review rule, which wants the reviewer's reason")]
    ReviewNeedsReason,
    #[error("cannot go live by review: its rule is not review, or its evidence objects or is owed")]
    NotReviewable,
    #[error("has no verdict of accept that counts")]
    NotAccepted,
    #[error("is accepted only on an agent's own report, which wants the reviewer's reason")]
    ReportNeedsReason,
    #[error("cannot have a person's approval on the basis auto")]
    ApprovedAutomatically,
    #[error("has no scorecard in the same record to set off an automatic promotion")]
    NoScorecardInRecord,
    #[error("cannot be promoted automatically: {0}")]
    NotAutomatic(Obstacle),
    #[error("has a high finding, and no person accepts the risk")]
    RiskNotAccepted,
    #[error("must have its findings once, after a decision on it in the same record")]
    FindingsAstray,
}

/// What is wrong with an imported fact. Each message follows "the imported fact".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FactFault {
    #[error("is a merge, which only a ci job may record")]
    IsAMerge,
    #[error("is of the kind {0}; a commit must have a lineage, and no other kind may")]
    Lineage(ClaimKind),
    #[error("names {0}, which is not proposed earlier in the same record")]
    OtherCandidate(CandidateId),
    #[error("is a commit with no date")]
    Undated,
    #[error("is a commit of the root {root}, and names {place}")]
    OutsideRoot { root: Name, place: Place },
}
