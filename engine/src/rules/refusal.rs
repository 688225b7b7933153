//! Every reason that a rule gives for saying no, with its code.

use evoledger_projections::{Misstep, Premise, Status, Unmet, Violation};
use evoledger_schemas::evidence::{Finding, Traits, Verdict};
use evoledger_schemas::payload::Defect;
use evoledger_schemas::{CandidateId, EpisodeId, Name, Place, Seq, Timestamp};

use super::guard::Edit;
use crate::error::listed;
use crate::skill::describe_defect;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{id} is stale: {skill} has changed since it was drafted")]
    StaleOnRecord { id: CandidateId, skill: String },
    #[error("{id} is stale: {skill} {edit}")]
    StaleOnDisk { id: CandidateId, skill: String, edit: Edit },
    #[error("{first} and {second} both change {skill}, so one would make the other stale")]
    Rivals { first: CandidateId, second: CandidateId, skill: String },
    #[error("{skill} {edit}")]
    LiveEdited { skill: String, edit: Edit },
    #[error("{id} {}", short_of_accept(*finding))]
    OverrideRequired {
        id: CandidateId,
        ids: Vec<CandidateId>,
        pattern: String,
        finding: Option<Finding>,
    },
    #[error("seq {scorecard} was withdrawn already, at seq {by}")]
    AlreadyVoid { scorecard: Seq, by: Seq },
    #[error("the case {case} is on record as {}, critical: {}, deterministic: {}", traits.slice, traits.critical, traits.deterministic)]
    CaseFixed { skill: String, case: String, traits: Traits },
    #[error("the case {0} is not the task that it was")]
    CaseAltered(String),
    #[error("only an agent may sign here, and {}", .0.as_ref().map_or("you hold no agent's key".into(), |name| format!("{name} is not one whose key you hold")))]
    NoAgent(Option<String>),
    #[error("{0} has changed since you looked at it")]
    Unseen(String),
    #[error("the version of {skill} before this one was never approved")]
    UnapprovedBelow { skill: String, approved: Seq },
    #[error(
        "the critical case {case} has a label that was erased or lost, so it may be one of these"
    )]
    LabelErased { skill: String, case: evoledger_schemas::CaseId },
    #[error("the case {0} would be both in a locked set and outside it")]
    Locked(String),
    #[error("the locked set {set} was used at seq {seq}, so it is no longer an independent audit")]
    AuditUsed { set: Name, seq: Seq },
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
    #[error("{id} is {} already", in_words(*status))]
    Decided { id: CandidateId, status: Status },
    #[error("{id} is {}, so there is nothing to undo", in_words(*status))]
    NotPromoted { id: CandidateId, status: Status },
    #[error("{id} is {}, not stale", in_words(*status))]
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
    #[error("{id} and the live version both changed {}", listed(paths))]
    Conflict { id: CandidateId, paths: Vec<String> },
    #[error("{wanted} would overlap the skill at {holder}")]
    PlaceTaken { wanted: Place, holder: Place },
    #[error("the root {0} is no longer tracked")]
    RootRemoved(Name),
    #[error("this machine's clock says {now}, but the last record is from {last}")]
    ClockBehind { now: Timestamp, last: Timestamp },
    #[error("{dir} holds no key {}", actor.as_ref().map_or("of a member".into(), |a| format!("of a member called {a}")))]
    NoKey { actor: Option<String>, dir: String, members: String },
    #[error("{0}: {1}")]
    Episode(EpisodeId, Misstep),
    #[error("the contract of {id} has been drafted again, at seq {seq}")]
    Redrafted { id: EpisodeId, seq: Seq },
    #[error("a contract can only tighten policy, and its {name} is looser than {limit}")]
    Looser { name: String, limit: String },
    #[error("nothing says what these changes are for: {}", listed(changes))]
    Unmapped { changes: Vec<String>, choices: Vec<String> },
    #[error("{id} {}", without(*premise))]
    NoPremise { id: CandidateId, premise: Premise },
    #[error("these scores were given at seq {0}, under another contract or none")]
    OldEvidence(Seq),
    #[error("seq {seq} says that {id} breaks an invariant")]
    AttestedToFail { id: CandidateId, seq: Seq },
    #[error("policy requires a contract for {0}")]
    ContractRequired(String),
    #[error(transparent)]
    Unmet(Unmet),
    #[error("{id} {}, and policy forbids an override", short_of_accept(*finding))]
    NotAccepted { id: CandidateId, finding: Option<Finding> },
    #[error("the key of {name} has not been valid since seq {seq}")]
    KeyEnded { name: Name, seq: Seq },
    #[error("that content was erased at seq {0}")]
    Erased(Seq),
    #[error("it was written off as lost at seq {0}")]
    Lost(Seq),
    #[error("that is still live: {}", listed(.0))]
    StillLive(Vec<String>),
    #[error("{0} has been decided already")]
    MotionClosed(evoledger_schemas::MotionId),
    #[error("the record would not be allowed: {0}")]
    Forbidden(Violation),
}

fn short_of_accept(finding: Option<Finding>) -> String {
    match finding.map(|finding| (finding.verdict(), finding)) {
        None => "has no evidence, and its rule wants a verdict of accept".into(),
        Some((Verdict::Accept, _)) => "has a verdict of accept that does not count: it would move \
                                       the skill to another policy, or not all of its evidence is \
                                       from a named evaluator"
            .into(),
        Some((verdict, finding)) => format!("has the verdict {verdict} ({finding}), not accept"),
    }
}

fn without(premise: Premise) -> String {
    match premise {
        Premise::NoContract => "has no episode, and policy requires a contract".into(),
        Premise::Withdrawn(episode) => {
            format!("belongs to {episode}, which no longer calls for a change to the skill")
        }
    }
}

fn in_words(status: Status) -> &'static str {
    match status {
        Status::Promoted => "promoted",
        Status::Rejected => "rejected",
        Status::RolledBack => "rolled back",
        Status::Stale => "stale",
        Status::Invalid => "invalid",
        _ => "pending",
    }
}

impl From<Violation> for Refusal {
    fn from(violation: Violation) -> Self {
        match violation {
            Violation::PlaceTaken { wanted, holder } => Self::PlaceTaken { wanted, holder },
            Violation::NoSuchRoot(root) => Self::RootRemoved(root),
            Violation::Episode(id, misstep) => Self::Episode(id, misstep),
            Violation::Unmet(unmet) => Self::Unmet(unmet),
            other => Self::Forbidden(other),
        }
    }
}

impl Refusal {
    pub(crate) fn behind(skill: String) -> Self {
        Self::LiveEdited { skill, edit: Edit::Behind }
    }

    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::StaleOnRecord { .. } | Self::StaleOnDisk { .. } | Self::Rivals { .. } => "stale",
            Self::LiveEdited { edit: Edit::Behind, .. } => "behind",
            Self::LiveEdited { .. } => "live_edited",
            Self::OverrideRequired { .. } => "override_required",
            Self::ReviewRequired { .. } | Self::RestoreNeedsReason(_) => "reason_required",
            Self::Invalid { .. } => "invalid",
            Self::AlreadyVoid { .. } | Self::NothingToReplay(_) => "no_change",
            Self::CaseFixed { .. } => "case_fixed",
            Self::CaseAltered(_) => "case_altered",
            Self::Locked(_) => "locked",
            Self::AuditUsed { .. } => "audit_used",
            Self::ScorerAltered { .. } => "scorer_altered",
            Self::Untrusted { .. } => "untrusted",
            Self::Decided { .. } => "already_decided",
            Self::NotPromoted { .. } | Self::NeverPromoted(_) => "not_promoted",
            Self::NotStale { .. } => "not_stale",
            Self::Superseded { .. } => "superseded",
            Self::NothingToRollBack(_) => "nothing_to_roll_back",
            Self::NoChange(_) | Self::AlreadyLive(_) => "no_change",
            Self::NotLive(_) | Self::WasNotLive(_) | Self::RootRemoved(_) => "not_live",
            Self::Conflict { .. } => "conflict",
            Self::PlaceTaken { .. } => "place_taken",
            Self::ClockBehind { .. } => "clock_behind",
            Self::UnapprovedBelow { .. } | Self::Unmet(Unmet::Quorum { .. }) => "quorum_required",
            Self::Unmet(Unmet::Twice(_)) => "already_approved",
            Self::Unmet(Unmet::Override) | Self::NotAccepted { .. } => "override_forbidden",
            Self::Forbidden(Violation::LastAdmin | Violation::TooFewPeople { .. }) => {
                "would_lock_out"
            }
            Self::Unseen(_) | Self::Forbidden(Violation::Overtaken(..)) => "stale",
            Self::Erased(_) | Self::LabelErased { .. } => "erased",
            Self::Lost(_) => "lost",
            Self::StillLive(_) => "still_live",
            Self::MotionClosed(_) | Self::AttestedToFail { .. } => "already_decided",
            Self::Unmet(_)
            | Self::KeyEnded { .. }
            | Self::NoAgent(_)
            | Self::NoKey { .. }
            | Self::Forbidden(_)
            | Self::Episode(_, Misstep::ForAPerson(_)) => "not_permitted",
            Self::Episode(_, Misstep::Cycle(_)) => "cycle",
            Self::Episode(_, Misstep::BlamesAnother(_) | Misstep::OtherSkill) => "wrong_component",
            Self::Episode(_, Misstep::Unsound(_) | Misstep::NoSuchQuestion(_)) => "invalid",
            Self::Episode(..) => "out_of_order",
            Self::Redrafted { .. } => "stale",
            Self::Looser { .. } => "looser_than_policy",
            Self::Unmapped { .. } => "unmapped",
            Self::NoPremise { .. } | Self::ContractRequired(_) => "contract_required",
            Self::OldEvidence(_) => "old_evidence",
        }
    }
}
