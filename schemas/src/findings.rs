//! The events that record what is risky in a change. The findings themselves are blobs, since they
//! quote the skill; only the number of high ones is in the chain, where the rules can read it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::payload::strict;
use crate::{BlobHash, CandidateId, ProseHash, SkillId, VersionHash};

strict! {
    /// Another tool's scan of one version of a skill was handed in.
    pub struct ScanRecorded {
        /// The skill.
        pub skill: SkillId,
        /// The version that was scanned.
        pub version: VersionHash,
        /// The `tool` and its `findings`, as JSON.
        pub findings: ProseHash,
        /// How many of the findings are high.
        pub high: u32,
        /// The scanner's own report.
        pub file: BlobHash,
    }

    /// The findings that a candidate had when it was decided. This follows the decision, in the same
    /// record.
    pub struct FindingsShown {
        /// The candidate.
        pub candidate: CandidateId,
        /// The list of findings, as JSON.
        pub findings: ProseHash,
        /// How many of them are high.
        pub high: u32,
        /// The person's reason for going on despite the high ones.
        pub accepted: Option<ProseHash>,
    }
}
