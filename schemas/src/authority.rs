//! Who may sign, and the events by which several people decide together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::payload::{Basis, Change, strict};
use crate::{BlobHash, CandidateId, MotionId, Name, ProseHash, PublicKey, RawEvent, Seq};

/// A member's role, which decides the events that the member may sign.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// May sign everything but a merge.
    Admin,
    /// May sign proposals, evidence, cases and decisions.
    Reviewer,
    /// May sign evidence, locked tests and labels.
    Evaluator,
    /// A pipeline. It may sign what an agent may, and also checkpoints and merges.
    Ci,
    /// May sign proposals, diagnoses, evidence and reports of drift.
    Agent,
}

impl Role {
    /// Whether the role is a person's. Only people decide; agents and jobs do not.
    pub fn is_person(self) -> bool {
        matches!(self, Self::Admin | Self::Reviewer)
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

strict! {
    /// A key may now sign, as its roles allow.
    pub struct MemberAdded {
        /// The new member's name.
        pub name: Name,
        /// The key that the member signs with.
        pub key: PublicKey,
        /// The member's roles, sorted.
        pub roles: Vec<Role>,
        /// The person whose agent, job or further key this is.
        pub owner: Option<Name>,
        /// Why the member was added.
        pub reason: Option<ProseHash>,
    }

    /// A member has other roles from now on.
    pub struct RolesChanged {
        /// The member's name.
        pub name: Name,
        /// All of the member's roles from now on, sorted.
        pub roles: Vec<Role>,
        /// Why the roles were changed.
        pub reason: Option<ProseHash>,
    }

    /// A member signs with a new key from now on, and no longer with the old.
    pub struct KeyRotated {
        /// The member's name.
        pub name: Name,
        /// The new key.
        pub key: PublicKey,
        /// Why the key was replaced.
        pub reason: Option<ProseHash>,
    }

    /// A member may no longer sign. Neither may any admin or reviewer whose owner they are.
    pub struct MemberRevoked {
        /// The member's name.
        pub name: Name,
        /// Why the member was revoked.
        pub reason: Option<ProseHash>,
    }

    /// Someone else may have had a key. It signs no more, and its records stand, flagged.
    pub struct KeyCompromised {
        /// The key that may have been taken.
        pub key: PublicKey,
        /// The first record that someone else may have signed with the key.
        pub from: Seq,
        /// What is known about the compromise.
        pub reason: ProseHash,
    }

    /// A person approved a candidate that needs more people's approval.
    pub struct ApprovalGiven {
        /// The candidate that was approved.
        pub candidate: CandidateId,
        /// What the candidate would change.
        pub change: Change,
        /// The grounds of the approval.
        pub basis: Basis,
        /// Why the person approves. A review or an override must give a reason.
        pub reason: Option<ProseHash>,
    }

    /// A person put to the others a command that they may not give alone.
    pub struct MotionMade {
        /// The new motion's id.
        pub motion: MotionId,
        /// The command's events. They have no effect until the motion is carried.
        pub events: Vec<RawEvent>,
    }

    /// A person agreed to a motion. If enough people now agree, the motion's events follow in the
    /// same record.
    pub struct MotionSeconded {
        /// The motion.
        pub motion: MotionId,
        /// Why the person agrees.
        pub reason: Option<ProseHash>,
    }

    /// A person turned a motion down.
    pub struct MotionRejected {
        /// The motion.
        pub motion: MotionId,
        /// Why the motion was turned down.
        pub reason: Option<ProseHash>,
    }

    /// An admin acknowledged a record that was not allowed, and was never applied.
    pub struct RecordVoided {
        /// The position of the forbidden record.
        pub record: Seq,
        /// The line that this record replaces, if that line was another ledger's and so no link of
        /// this chain.
        pub line: Option<BlobHash>,
        /// What is known about the forbidden record.
        pub reason: ProseHash,
    }

    /// Blobs that records name are missing or unreadable, and no copy is known. Any that is found
    /// counts again.
    pub struct ContentLost {
        /// The hashes of the lost blobs, sorted.
        pub blobs: Vec<BlobHash>,
        /// Why the blobs are given up.
        pub reason: ProseHash,
    }

    /// Blobs were destroyed, and are never stored again.
    pub struct ContentErased {
        /// The hashes of the erased blobs, sorted.
        pub blobs: Vec<BlobHash>,
        /// Why the blobs were erased.
        pub reason: ProseHash,
    }
}
