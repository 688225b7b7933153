//! What can be wrong with an event about a member or a motion.

use evoledger_schemas::{Name, PublicKey};

use super::Violation;

/// What is wrong with a change to a member. Each message follows the member's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MemberFault {
    #[error("is a member already")]
    NameTaken,
    #[error("is the name of automatic promotions, so no member may have it")]
    NameReserved,
    #[error("was a member with another owner, and a name keeps its owner")]
    HadAnotherOwner,
    #[error("cannot have the key {}, which this ledger has used before", .0.short())]
    KeyUsed(PublicKey),
    #[error("cannot belong to {0}: an owner is an admin or a reviewer who has no owner")]
    UnfitOwner(Name),
    #[error("would be an agent with no owner")]
    AgentWithoutOwner,
    #[error("would be an agent, and an agent has no other role")]
    AgentWithOtherRole,
    #[error("is an agent, and an agent's role cannot change")]
    AgentRoleFixed,
}

/// What is wrong with an event about a motion. Each message follows the motion's id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MotionFault {
    /// The string is the stored type of the event.
    #[error("holds the event {0}, which no motion may hold")]
    CannotHold(&'static str),
    #[error("has been decided already")]
    Closed,
    #[error("can no longer be carried: its mover's agreement no longer counts")]
    MoverGone,
    #[error("can no longer be carried: it adds a skill, and other skills have been added since")]
    SkillIdTaken,
    #[error("can no longer be carried: {0}")]
    Overtaken(Box<Violation>),
    #[error("is followed by other events than those that were moved")]
    OtherEvents,
}
