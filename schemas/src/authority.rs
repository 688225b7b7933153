//! Who may sign, and the events by which several people decide together.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::payload::{Basis, Change, strict};
use crate::{BlobHash, CandidateId, MotionId, Name, ProseHash, PublicKey, RawEvent, Seq};

/// A member's role: the list of events that it may sign.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Everything.
    Admin,
    /// Proposals, evidence, cases and decisions.
    Reviewer,
    /// Evidence, locked tests and labels.
    Evaluator,
    /// A pipeline: what an agent may, checkpoints, and merges.
    Ci,
    /// Proposals, diagnoses, evidence and reports of drift.
    Agent,
}

impl Role {
    /// Whether it decides, as no agent or job may.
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
        /// The member.
        pub name: Name,
        /// Their key.
        pub key: PublicKey,
        /// What they may sign.
        pub roles: Vec<Role>,
        /// The person whose agent, job or further key this is.
        pub owner: Option<Name>,
        /// Why.
        pub reason: Option<ProseHash>,
    }

    /// A member has other roles from now on.
    pub struct RolesChanged {
        /// The member.
        pub name: Name,
        /// All of them.
        pub roles: Vec<Role>,
        /// Why.
        pub reason: Option<ProseHash>,
    }

    /// A member signs with a new key from now on, and no longer with the old.
    pub struct KeyRotated {
        /// The member.
        pub name: Name,
        /// The new key.
        pub key: PublicKey,
        /// Why.
        pub reason: Option<ProseHash>,
    }

    /// A member may no longer sign. Neither may any admin or reviewer whose owner they are.
    pub struct MemberRevoked {
        /// The member.
        pub name: Name,
        /// Why.
        pub reason: Option<ProseHash>,
    }

    /// Someone else may have had a key. It signs no more, and its records stand, flagged.
    pub struct KeyCompromised {
        /// The key.
        pub key: PublicKey,
        /// The first record that may not be its holder's.
        pub from: Seq,
        /// What is known.
        pub reason: ProseHash,
    }

    /// A person approved a candidate that needs more people's approval.
    pub struct ApprovalGiven {
        /// The candidate.
        pub candidate: CandidateId,
        /// What it would change.
        pub change: Change,
        /// On what grounds.
        pub basis: Basis,
        /// Why. A review or an override must have one.
        pub reason: Option<ProseHash>,
    }

    /// A person put to the others a command that they may not give alone.
    pub struct MotionMade {
        /// Its id.
        pub motion: MotionId,
        /// The command's events. They have no effect here.
        pub events: Vec<RawEvent>,
    }

    /// A person agreed to a motion. If that makes enough, its events follow in the same record.
    pub struct MotionSeconded {
        /// The motion.
        pub motion: MotionId,
        /// Why.
        pub reason: Option<ProseHash>,
    }

    /// A person turned a motion down.
    pub struct MotionRejected {
        /// The motion.
        pub motion: MotionId,
        /// Why.
        pub reason: Option<ProseHash>,
    }

    /// An admin acknowledged a record that was not allowed, and was never applied.
    pub struct RecordVoided {
        /// Its position.
        pub record: Seq,
        /// If it was another ledger's, and so no link of this chain: its line, which this replaces.
        pub line: Option<BlobHash>,
        /// What is known.
        pub reason: ProseHash,
    }

    /// Blobs that records name are missing or unreadable, and no copy is known. Any that is found
    /// counts again.
    pub struct ContentLost {
        /// Their hashes, sorted.
        pub blobs: Vec<BlobHash>,
        /// Why.
        pub reason: ProseHash,
    }

    /// Blobs were destroyed, and are never stored again.
    pub struct ContentErased {
        /// Their hashes, sorted.
        pub blobs: Vec<BlobHash>,
        /// Why.
        pub reason: ProseHash,
    }
}
