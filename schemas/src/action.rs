//! The actions of the audit view.

use serde::{Deserialize, Serialize};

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
    /// The repair that a diagnosis called for was made.
    Repaired,
    /// A person froze a contract.
    Contract,
    /// A person froze a contract in place of an earlier one.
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
    /// A person approved a candidate despite its high findings.
    AcceptRisk,
    /// A second person reviewed an exception.
    SignOff,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
