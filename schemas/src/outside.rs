//! What happened outside the ledger: in git, or in another tool. All of it is its signer's claim.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::checked_string;
use crate::payload::strict;
use crate::{
    BlobHash, CandidateId, Name, Place, ProseHash, RecordHash, Seq, Timestamp, VersionHash,
};

checked_string!(
    /// The whole id of a git commit.
    CommitId, "commit id", check_commit
);

fn check_commit(text: &str) -> Result<(), String> {
    let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    (is_hex && matches!(text.len(), 40 | 64))
        .then_some(())
        .ok_or_else(|| "expected 40 or 64 lower-case hex digits".into())
}

impl CommitId {
    /// The first 12 digits, for people to read.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

/// Whose word a claim is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// A git repository, or the job that watches one.
    Git,
    /// An Ethos learning inbox, or a folder of drafts.
    Ethos,
    /// Assets of the Gene Evolution Protocol.
    Gep,
    /// Another ledger, whose records stand as commits. It needs version 2 of `fact_imported`.
    Ledger,
}

/// What a claim says happened.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClaimKind {
    /// A change reached the main branch. This alone is never imported.
    Merge,
    /// A commit changed a root.
    Commit,
    /// A draft was submitted.
    Proposal,
    /// It was measured.
    Scorecard,
    /// It went live.
    Promotion,
    /// It went live against its verdict.
    Override,
    /// It was turned down.
    Rejection,
    /// Its promotion was undone.
    Rollback,
    /// A gene was defined.
    Gene,
    /// A gene's run succeeded.
    Capsule,
    /// An evolution cycle ended.
    Evolution,
    /// Its result was checked.
    Validation,
}

impl ClaimKind {
    /// Whether its versions are said to have been live.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Commit | Self::Promotion | Self::Override | Self::Rollback)
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::fmt::Display for ClaimKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

strict! {
    /// A job saw a change reach the main branch. What that did to each skill follows in the record.
    pub struct MergeRecorded {
        /// The branch's commit before; null if it had none.
        pub base: Option<CommitId>,
        /// Its commit afterwards.
        pub commit: CommitId,
        /// How many people approved it, its author apart.
        pub reviewers: u32,
        /// Whether its author approved it too.
        pub self_approved: bool,
        /// Its `author`, `reviewers`, `link` and `message`, as JSON.
        pub words: ProseHash,
    }

    /// A version that another tool had at a place. It has no skill id, and is never installed.
    pub struct ClaimedVersion {
        /// The place.
        pub place: Place,
        /// The version; null if the skill was gone.
        pub version: Option<VersionHash>,
    }

    /// A commit's place in a root's imported history.
    pub struct Lineage {
        /// The root.
        pub root: Name,
        /// The commit.
        pub commit: CommitId,
        /// Whether that history starts here, in place of any that was imported before.
        pub first: bool,
    }

    /// A person brought in one fact from another tool's records. The live set is unchanged.
    pub struct FactImported {
        /// The tool.
        pub source: Source,
        /// What happened.
        pub kind: ClaimKind,
        /// Recognises the same fact in a later import.
        pub key: BlobHash,
        /// When the source says that it happened.
        pub at: Option<Timestamp>,
        /// For a commit, which.
        pub lineage: Option<Lineage>,
        /// The versions that it is about. For a commit, those that differ from the one before.
        pub versions: Vec<ClaimedVersion>,
        /// The candidate in the same record that it became.
        pub candidate: Option<CandidateId>,
        /// Its `author`, `message`, `verdict` and `id`, as JSON.
        pub words: ProseHash,
        /// The source's own record of it.
        pub file: Option<BlobHash>,
    }

    /// Another branch of this chain was given up. Its candidates follow in the record.
    pub struct ForkResolved {
        /// The last record that both sides have.
        pub after: Seq,
        /// The hashes of the other side's records from there on.
        pub records: Vec<RecordHash>,
        /// Their lines.
        pub lines: BlobHash,
        /// Why.
        pub reason: Option<ProseHash>,
    }
}
