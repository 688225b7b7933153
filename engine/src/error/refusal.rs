//! Every reason for which an operation refuses a well-formed command, with its message and code.
//! The hints are in `hints.rs`.

use std::fmt;

use evoledger_formats::message::listed;
use evoledger_formats::skill::describe_defect;
use evoledger_projections::{Premise, Status, Violation};
use evoledger_schemas::evidence::{Finding, Traits, Verdict};
use evoledger_schemas::payload::Defect;
use evoledger_schemas::{CandidateId, EpisodeId, Name, Place, Seq, Timestamp};

use super::code::ErrorCode;
use super::violations::explain_violation;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{id} is stale: {skill} has changed since it was drafted")]
    StaleOnRecord { id: CandidateId, skill: String },
    #[error("{id} is stale: {skill} {conflict}")]
    StaleOnDisk { id: CandidateId, skill: String, conflict: DiskConflict },
    #[error("{first} and {second} both change {skill}, so one would make the other stale")]
    Rivals { first: CandidateId, second: CandidateId, skill: String },
    #[error("{skill} {conflict}")]
    LiveEdited { skill: String, conflict: DiskConflict },
    #[error("{id} {}", describe_missing_accept(*finding))]
    OverrideRequired {
        id: CandidateId,
        ids: Vec<CandidateId>,
        pattern: String,
        finding: Option<Finding>,
    },
    #[error("{id} has high findings: {findings}")]
    RiskNotAccepted { id: CandidateId, findings: String },
    #[error("{id} passes a limit as this release measures it: {limit}")]
    PastLimit { id: CandidateId, limit: String },
    #[error("the case {case} is on record as {}, critical: {}, deterministic: {}", traits.slice, traits.critical, traits.deterministic)]
    CaseFixed { skill: String, case: String, traits: Traits },
    #[error("the case {0} is not the task that it was")]
    CaseAltered(String),
    #[error("only an agent may sign here, and {}", .0.as_ref().map_or("you hold no agent's key".into(), |name| format!("{name} is not one whose key you hold")))]
    NoAgent(Option<String>),
    #[error("{0} has changed since you looked at it")]
    ChangedSinceViewed(String),
    #[error("the version of {skill} before this one was never approved")]
    PreviousVersionUnapproved { skill: String, approved: Seq },
    #[error(
        "the critical case {case} has a label that was erased or lost, so it may be one of these"
    )]
    LabelErased { skill: String, case: evoledger_schemas::CaseId },
    #[error("the case {0} would be both in a locked set and outside it")]
    Locked(String),
    #[error("this comparison began with the scorer {was}, and this one is {now}")]
    ScorerAltered { was: String, now: String, recorded: Option<Seq> },
    #[error("{0} has every trial that was asked for")]
    NothingToReplay(CandidateId),
    #[error("this would {actions}, and you have not trusted that")]
    Untrusted { actions: String, fingerprint: String },
    #[error("{id} is under the review rule, which wants the reviewer's reason")]
    ReviewRequired { id: CandidateId, ids: Vec<CandidateId> },
    #[error("{id} is invalid: {}", describe_defect(*defect))]
    Invalid { id: CandidateId, defect: Defect },
    #[error("{id} is {status} already")]
    Decided { id: CandidateId, status: Status },
    #[error("{id} is {status}, so there is nothing to undo")]
    NotPromoted { id: CandidateId, status: Status },
    #[error("{id} is {status}, not stale")]
    NotStale { id: CandidateId, status: Status },
    #[error("{id} is no longer live: {skill} was changed again at seq {seq}")]
    Superseded { id: CandidateId, skill: String, seq: Seq, by: Option<CandidateId> },
    #[error("{0} has no change to roll back")]
    NothingToRollBack(String),
    #[error("that would not change {0}")]
    NoChange(String),
    #[error("{0} is not live")]
    NotLive(String),
    #[error("the live version of {0} did not come from a promoted candidate")]
    NeverPromoted(String),
    #[error("{0} was not live then")]
    WasNotLive(String),
    #[error("that version of {0} is live already")]
    AlreadyLive(String),
    #[error("making that version of {0} live again needs a reason")]
    RestoreNeedsReason(String),
    #[error("{what} and the live version both changed {}", listed(paths))]
    Conflict { what: String, command: String, paths: Vec<String> },
    #[error("all that {0} would change is live already")]
    LiveAlready(CandidateId),
    #[error("nothing of {0} is left in the live version")]
    UndoneAlready(String),
    #[error("the root {0} is no longer tracked")]
    RootRemoved(Name),
    #[error("this machine's clock says {now}, but the last record is from {last}")]
    ClockBehind { now: Timestamp, last: Timestamp },
    #[error("{dir} holds no key {}", actor.as_ref().map_or("of a member".into(), |a| format!("of a member called {a}")))]
    NoKey { actor: Option<String>, dir: String, members: String },
    #[error("the contract of {id} has been drafted again, at seq {seq}")]
    Redrafted { id: EpisodeId, seq: Seq },
    #[error("a contract can only tighten policy, and its {name} is looser than {limit}")]
    Looser { name: String, limit: String },
    #[error("nothing says what these changes are for: {}", listed(changes))]
    Unmapped { changes: Vec<String>, choices: Vec<String> },
    #[error("{id} {}", describe_missing_premise(*premise))]
    NoPremise { id: CandidateId, premise: Premise },
    #[error("these scores were given at seq {0}, under another contract or none")]
    OldEvidence(Seq),
    #[error("{file} was given at seq {seq} as the results of {other}, whose files differ")]
    GivenForAnother { file: String, other: CandidateId, seq: Seq },
    #[error("{id} is accepted only on {agent}'s own report, which nobody else has checked")]
    OnlyReported { id: CandidateId, ids: Vec<CandidateId>, agent: Name },
    #[error("seq {seq} says that {id} breaks an invariant")]
    AttestedToFail { id: CandidateId, seq: Seq },
    #[error("policy requires a contract for {0}")]
    ContractRequired(String),
    #[error("{id} {}, and policy forbids an override", describe_missing_accept(*finding))]
    NotAccepted { id: CandidateId, finding: Option<Finding> },
    #[error("the key of {name} has not been valid since seq {seq}")]
    KeyEnded { name: Name, seq: Seq },
    #[error("that content was erased at seq {0}")]
    Erased(Seq),
    #[error("it was written off as lost at seq {0}")]
    Lost(Seq),
    #[error("that is still live: {}", listed(.0))]
    StillLive(Vec<String>),
    /// The record would break a rule that every reader checks.
    #[error(transparent)]
    Forbidden(#[from] Violation),
}

impl Refusal {
    pub(crate) fn behind(skill: String) -> Self {
        Self::LiveEdited { skill, conflict: DiskConflict::Behind }
    }

    pub(crate) fn code(&self) -> ErrorCode {
        match self {
            Self::StaleOnRecord { .. } | Self::StaleOnDisk { .. } | Self::Rivals { .. } => {
                ErrorCode::Stale
            }
            Self::LiveEdited { conflict: DiskConflict::Behind, .. } => ErrorCode::Behind,
            Self::LiveEdited { .. } => ErrorCode::LiveEdited,
            Self::OverrideRequired { .. } | Self::PastLimit { .. } => ErrorCode::OverrideRequired,
            Self::ReviewRequired { .. }
            | Self::OnlyReported { .. }
            | Self::RestoreNeedsReason(_) => ErrorCode::ReasonRequired,
            Self::RiskNotAccepted { .. } => ErrorCode::RiskNotAccepted,
            Self::Invalid { .. } => ErrorCode::Invalid,
            Self::NothingToReplay(_) => ErrorCode::NoChange,
            Self::CaseFixed { .. } => ErrorCode::CaseFixed,
            Self::CaseAltered(_) => ErrorCode::CaseAltered,
            Self::Locked(_) => ErrorCode::Locked,
            Self::ScorerAltered { .. } => ErrorCode::ScorerAltered,
            Self::Untrusted { .. } => ErrorCode::Untrusted,
            Self::Decided { .. } => ErrorCode::AlreadyDecided,
            Self::NotPromoted { .. } | Self::NeverPromoted(_) => ErrorCode::NotPromoted,
            Self::NotStale { .. } => ErrorCode::NotStale,
            Self::Superseded { .. } => ErrorCode::Superseded,
            Self::NothingToRollBack(_) => ErrorCode::NothingToRollBack,
            Self::NoChange(_)
            | Self::AlreadyLive(_)
            | Self::LiveAlready(_)
            | Self::UndoneAlready(_) => ErrorCode::NoChange,
            Self::NotLive(_) | Self::WasNotLive(_) | Self::RootRemoved(_) => ErrorCode::NotLive,
            Self::Conflict { .. } => ErrorCode::Conflict,
            Self::ClockBehind { .. } => ErrorCode::ClockBehind,
            Self::PreviousVersionUnapproved { .. } => ErrorCode::QuorumRequired,
            Self::NotAccepted { .. } => ErrorCode::OverrideForbidden,
            Self::ChangedSinceViewed(_) => ErrorCode::Stale,
            Self::Erased(_) | Self::LabelErased { .. } => ErrorCode::Erased,
            Self::Lost(_) => ErrorCode::Lost,
            Self::StillLive(_) => ErrorCode::StillLive,
            Self::AttestedToFail { .. } => ErrorCode::AlreadyDecided,
            Self::KeyEnded { .. } | Self::NoAgent(_) | Self::NoKey { .. } => {
                ErrorCode::NotPermitted
            }
            Self::Forbidden(violation) => explain_violation(violation).0,
            Self::Redrafted { .. } => ErrorCode::Stale,
            Self::Looser { .. } => ErrorCode::LooserThanPolicy,
            Self::Unmapped { .. } => ErrorCode::Unmapped,
            Self::NoPremise { .. } | Self::ContractRequired(_) => ErrorCode::ContractRequired,
            Self::OldEvidence(_) | Self::GivenForAnother { .. } => ErrorCode::OldEvidence,
        }
    }
}

/// How the disk differs from what a change expects.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum DiskConflict {
    /// The disk has an earlier version, and the latest decision has not been installed.
    Behind,
    /// The skill is missing from the disk.
    Deleted,
    /// The skill was edited at these paths.
    Changed(Vec<String>),
    /// The place that the skill would arrive at has other files, at these paths.
    Occupied(Place, Vec<String>),
    /// No skill can be at the place, for this reason.
    Blocked(String),
}

impl fmt::Display for DiskConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Behind => write!(f, "is behind the record on this machine"),
            Self::Deleted => write!(f, "is missing from the disk"),
            Self::Changed(paths) => write!(f, "was edited on disk ({})", listed(paths)),
            Self::Occupied(place, paths) => {
                write!(f, "would replace other files at {place} ({})", listed(paths))
            }
            Self::Blocked(why) => write!(f, "cannot be put in its place: {why}"),
        }
    }
}

/// Says why a candidate's evidence does not let it be approved. The text follows the candidate's
/// id.
fn describe_missing_accept(finding: Option<Finding>) -> String {
    match finding.map(|finding| (finding.verdict(), finding)) {
        None => "has no evidence, and its rule wants a verdict of accept".into(),
        Some((Verdict::Accept, _)) => "has a verdict of accept that does not count: it would move \
                                       the skill to another policy, or not all of its evidence is \
                                       from a named evaluator"
            .into(),
        Some((verdict, finding)) => format!("has the verdict {verdict} ({finding}), not accept"),
    }
}

/// Says why a candidate has no contract to stand on. The text follows the candidate's id.
fn describe_missing_premise(premise: Premise) -> String {
    match premise {
        Premise::NoContract => "has no episode, and policy requires a contract".into(),
        Premise::Withdrawn(episode) => {
            format!("belongs to {episode}, which no longer calls for a change to the skill")
        }
    }
}
