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

/// The tool that a claim comes from.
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
    /// Another ledger, whose records stand as commits.
    Ledger,
}

/// What a claim says happened.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClaimKind {
    /// A change reached the main branch. This is the one kind that is never imported.
    Merge,
    /// A commit changed a root.
    Commit,
    /// A draft was submitted.
    Proposal,
    /// A draft was measured.
    Scorecard,
    /// A draft went live.
    Promotion,
    /// A draft went live against its verdict.
    Override,
    /// A draft was turned down.
    Rejection,
    /// A promotion was undone.
    Rollback,
    /// A gene was defined.
    Gene,
    /// A gene's run succeeded.
    Capsule,
    /// An evolution cycle ended.
    Evolution,
    /// The result of an evolution cycle was checked.
    Validation,
}

impl ClaimKind {
    /// Whether a claim of this kind says that its versions were live.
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
        /// The branch's commit before the merge; null if it had none.
        pub base: Option<CommitId>,
        /// The branch's commit after the merge.
        pub commit: CommitId,
        /// How many people other than its author approved the change.
        pub reviewers: u32,
        /// Whether the change's author approved it too.
        pub self_approved: bool,
        /// The merge's `author`, `reviewers`, `link` and `message`, as JSON.
        pub words: ProseHash,
    }

    /// A version that another tool had at a place. It has no skill id, and is never installed.
    pub struct ClaimedVersion {
        /// Where the other tool had the skill.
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
        /// Whether the root's imported history starts here, in place of any that was imported
        /// before.
        pub first: bool,
    }

    /// A person brought in one fact from another tool's records. The live set is unchanged.
    pub struct FactImported {
        /// The tool that the fact comes from.
        pub source: Source,
        /// What the source says happened.
        pub kind: ClaimKind,
        /// A hash by which a later import recognises the same fact.
        pub key: BlobHash,
        /// When the source says that it happened.
        pub at: Option<Timestamp>,
        /// Which commit of which root the fact is, if it is a commit.
        pub lineage: Option<Lineage>,
        /// The versions that the fact is about. A commit lists those that differ from the commit
        /// before.
        pub versions: Vec<ClaimedVersion>,
        /// The candidate in the same record that the fact became.
        pub candidate: Option<CandidateId>,
        /// The fact's `author`, `message`, `verdict` and `id`, as JSON.
        pub words: ProseHash,
        /// The source's own record of the fact.
        pub file: Option<BlobHash>,
    }

    /// Another branch of this chain was given up. Its candidates follow in the record.
    pub struct ForkResolved {
        /// The last record that both sides have.
        pub after: Seq,
        /// The hashes of the other side's records from there on.
        pub records: Vec<RecordHash>,
        /// The lines of the other side's records.
        pub lines: BlobHash,
        /// Why the other side was given up.
        pub reason: Option<ProseHash>,
    }
}
