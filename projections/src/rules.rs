//! Everything that differs between the formats. A record is held to the rules of its own format for
//! good, so a released format's values never change.

use evoledger_schemas::FORMAT;

use crate::Gate;

/// The rules of one format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rules {
    /// The format that has these rules.
    pub format: u32,
    /// The gate that judges evidence. Gate 2 also keeps agents' own reports and labels apart.
    pub gate: Gate,
    /// Whether a record may hold any version of an event. If not, it holds version 1 of the events
    /// of format 1, except for a fact from another ledger, which only version 2 can say.
    pub takes_any_event_version: bool,
    /// Whether a change to members or settings needs as many people as a change to a skill does,
    /// as far as there are that many. If not, [`crate::Safeguards::quorum`] is enough.
    pub settings_need_as_many_as_skills: bool,
    /// Whether a candidate of unknown authorship needs one more approver under `independent`,
    /// since any one of its approvers may have written it.
    pub unknown_author_needs_extra_approver: bool,
    /// Whether a person may add and revoke their own agents alone.
    pub people_manage_own_agents: bool,
    /// Whether a skill may be a plugin, the top of its root, or a file in a subfolder.
    pub has_plugins: bool,
    /// Whether a skill that takes the name of another is held to that one's policy too.
    pub namesakes_share_policy: bool,
}

const FORMAT_1: Rules = Rules {
    format: 1,
    gate: Gate::V1,
    takes_any_event_version: false,
    settings_need_as_many_as_skills: false,
    unknown_author_needs_extra_approver: false,
    people_manage_own_agents: false,
    has_plugins: false,
    namesakes_share_policy: false,
};

const FORMAT_2: Rules = Rules {
    format: 2,
    gate: Gate::V2,
    takes_any_event_version: true,
    settings_need_as_many_as_skills: true,
    unknown_author_needs_extra_approver: true,
    people_manage_own_agents: true,
    has_plugins: true,
    namesakes_share_policy: true,
};

impl Rules {
    /// The rules of the format that this build writes. The public queries of a [`crate::State`]
    /// answer by these.
    pub const CURRENT: Self = Self::of(FORMAT).expect("the current format has rules");

    /// The rules of a format, if this build knows the format.
    pub const fn of(format: u32) -> Option<Self> {
        match format {
            1 => Some(FORMAT_1),
            2 => Some(FORMAT_2),
            _ => None,
        }
    }
}
