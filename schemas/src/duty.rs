//! What each role may sign. The table of events gives each event a duty, and a role has a list of
//! duties.

use crate::payload::Role;

/// A kind of work that a role allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// Proposing, diagnosing, keeping the wiki and reporting drift.
    Draft,
    /// Giving evidence.
    Measure,
    /// Giving evidence that whoever drafts must neither see nor choose.
    Examine,
    /// Deciding what goes live, and which cases and evidence count.
    Decide,
    /// Changing members and settings, and mending the ledger itself.
    Administer,
    /// Saying who approved a pull request. No person may, or one could stand in for a quorum.
    Merge,
}

impl Role {
    /// The kinds of work that the role allows.
    pub fn duties(self) -> &'static [Duty] {
        use Duty::{Administer, Decide, Draft, Examine, Measure, Merge};
        match self {
            Self::Admin => &[Draft, Measure, Examine, Decide, Administer],
            Self::Reviewer => &[Draft, Measure, Examine, Decide],
            Self::Evaluator => &[Measure, Examine],
            Self::Ci => &[Draft, Measure, Merge],
            Self::Agent => &[Draft, Measure],
        }
    }
}

impl Duty {
    /// The roles that have the duty.
    pub fn roles(self) -> impl Iterator<Item = Role> {
        let all = [Role::Admin, Role::Reviewer, Role::Evaluator, Role::Ci, Role::Agent];
        all.into_iter().filter(move |role| role.duties().contains(&self))
    }
}
