//! The audit view: every decision, and every change to the rules of deciding.

use evoledger_schemas::payload::Change;
use evoledger_schemas::{CandidateId, EpisodeId, MotionId, ProseHash, Seq};
use serde::{Deserialize, Serialize};

use crate::{Standing, State};

/// What a row of the audit view reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// The ledger began.
    Init,
    /// A member was added.
    MemberAdd,
    /// A member's roles were changed.
    MemberRoles,
    /// A member's key was replaced.
    KeyRotate,
    /// A member was removed.
    MemberRevoke,
    /// A key was reported as compromised.
    KeyCompromise,
    /// Content was erased.
    Erase,
    /// Content that cannot be found was given up.
    WriteOff,
    /// A command was put to the other people.
    Motion,
    /// A person agreed to a candidate or a motion, which may still need others.
    Second,
    /// A root was added.
    RootAdd,
    /// A root was removed.
    RootRemove,
    /// The ignore list was set.
    Ignore,
    /// A policy was set or withdrawn.
    Policy,
    /// The time of earlier records was corrected.
    CorrectTime,
    /// A skill was found in a new root.
    Adopt,
    /// A skill's root was removed.
    Release,
    /// Other content was seen on disk. Nothing was authorised.
    Drift,
    /// A change made outside the ledger was put on record, not gated.
    Record,
    /// A candidate was promoted as its rule allows.
    Approve,
    /// A candidate was promoted by its evidence alone, as policy allows.
    AutoPromote,
    /// A candidate was promoted as its rule allows, on a job's word that a pull request was approved.
    Merge,
    /// A candidate was promoted against its rule.
    Override,
    /// A candidate or a motion was turned down.
    Reject,
    /// A scorecard was withdrawn, or a forbidden record acknowledged.
    Void,
    /// Incomplete cases were set aside.
    Exclude,
    /// Cases' slices or flags were changed.
    Cases,
    /// A change was undone.
    Rollback,
    /// A skill was taken out of its root.
    Archive,
    /// A past version was put back.
    Restore,
    /// A diagnosis asked for more answers first.
    Clarify,
    /// A diagnosis called for a change to the skill.
    Revise,
    /// A diagnosis called for the repair of another component.
    Repair,
    /// A diagnosis called for no change.
    Retain,
    /// That repair was made.
    Repaired,
    /// A person froze a contract.
    Contract,
    /// A person froze another in its place.
    Amend,
    /// A person ended an episode short of its outcome.
    Close,
    /// Someone said whether a contract's invariants hold.
    Attest,
    /// An episode or a candidate was labelled for the statistics.
    Label,
    /// A fact was brought in from another tool. Nothing was authorised.
    Import,
    /// One side of a fork was given up.
    Fork,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One event of the audit view. Its actor and time are those of its record's [`crate::Mark`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuditRow {
    /// The record.
    pub seq: Seq,
    /// What was done.
    pub action: Action,
    /// To which skill.
    pub change: Option<Change>,
    /// With which candidate.
    pub candidate: Option<CandidateId>,
    /// In which episode.
    pub episode: Option<EpisodeId>,
    /// The reason given.
    pub reason: Option<ProseHash>,
    /// What the other fields do not say, in words made from the event's structure.
    pub detail: Option<String>,
    /// For a promotion or a rejection, the verdict at that moment.
    pub standing: Option<Standing>,
    /// The motion involved.
    pub motion: Option<MotionId>,
    /// For a promotion or a motion that was carried, the records of all who agreed to it.
    pub approvals: Vec<Seq>,
    /// Whether any of them is behind the candidate.
    pub self_approved: bool,
    /// For an import, the index of its fact.
    pub fact: Option<usize>,
}

impl State {
    /// The rows from a record on, oldest first.
    pub fn audit_from(&self, seq: Seq) -> impl Iterator<Item = &AuditRow> {
        self.audit.iter_from(self.audit.partition_point(|row| row.seq < seq))
    }
}
