//! What each type of event says. A change to any of these is a new version of its event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::authority::{
    ApprovalGiven, ContentErased, ContentLost, KeyCompromised, KeyRotated, MemberAdded,
    MemberRevoked, MotionMade, MotionRejected, MotionSeconded, RecordVoided, Role, RolesChanged,
};
use crate::episode::Remit;
pub use crate::episode::{
    CauseAttributed, ContractConfirmed, ContractDrafted, EpisodeClosed, EpisodeOpened,
    QuestionReopened, QuestionsAnswered, QuestionsPosed, RepairClosed,
};
pub use crate::evidence::{CasesChanged, CasesFrozen, EvidenceVoided, ScorecardRecorded};
pub use crate::findings::{FindingsShown, ScanRecorded};
pub use crate::learning::{
    CapsuleRecorded, FeedbackGiven, LabelRecorded, LoopStarted, PatternNoted, PatternRetired,
    ProposerAnswered, RoundEnded, SkillMeasured, WikiMaintained,
};
pub use crate::outside::{FactImported, ForkResolved, MergeRecorded};
pub use crate::sessions::SessionsReported;
use crate::{
    BlobHash, CandidateId, Name, Place, Policy, ProseHash, RootPath, Seq, SkillId, SkillPattern,
    Timestamp, VersionHash,
};

/// Declares structs that refuse unknown fields: a reader must never pass over what it cannot read.
macro_rules! strict {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}
pub(crate) use strict;

/// Where a draft came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// A pass that an agent runs after a turn.
    Fork,
    /// A conversation.
    Chat,
    /// An eval run.
    Eval,
    /// A scheduled job.
    Nightly,
    /// Someone at the command line.
    #[default]
    Cli,
    /// Another tool's queue of drafts.
    Legacy,
    /// A change that was merged in git.
    PullRequest,
}

/// Why a draft can never go live.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Defect {
    /// The draft has no files, or its `SKILL.md` has no text.
    Empty,
    /// The draft is a folder without a `SKILL.md`.
    NoSkillFile,
    /// The draft's `SKILL.md` does not begin with front matter.
    NoFrontMatter,
}

/// The grounds of a promotion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A person approved the candidate on a verdict of accept.
    Evidence,
    /// The scorecard in the same record set the promotion off, as policy allows.
    Auto,
    /// A person reviewed the candidate, as the `review` rule asks.
    Review,
    /// A person set the rule aside.
    Override,
}

strict! {
    /// One skill's step from one version to another.
    pub struct Change {
        /// The skill.
        pub skill: SkillId,
        /// Where the skill is afterwards, or where it last was if it is removed.
        pub place: Place,
        /// The skill's version before; null if it was not live.
        pub base: Option<VersionHash>,
        /// The skill's version afterwards; null if it is removed.
        pub version: Option<VersionHash>,
    }

    /// One piece of evidence that a draft came with.
    pub struct Evidence {
        /// A note, or the name of the file.
        pub label: ProseHash,
        /// The file's bytes, if the evidence is a file.
        pub file: Option<BlobHash>,
    }

    /// The ledger began. This is the first event of the first record.
    pub struct LedgerCreated {}

    /// A directory that agents load skills from is now tracked.
    pub struct RootAdded {
        /// The root's name.
        pub root: Name,
        /// Where the directory is.
        pub path: RootPath,
        /// The personality that the root belongs to; null if the root is shared.
        pub personality: Option<Name>,
        /// Why the root was added.
        pub reason: Option<ProseHash>,
    }

    /// A root is no longer tracked.
    pub struct RootRemoved {
        /// The root's name.
        pub root: Name,
        /// Why the root was removed.
        pub reason: Option<ProseHash>,
    }

    /// The list of files that are no part of any skill was replaced.
    pub struct IgnoreSet {
        /// The whole list, in gitignore syntax.
        pub patterns: Vec<String>,
        /// Why the list was changed.
        pub reason: Option<ProseHash>,
    }

    /// The policy for a pattern was set or withdrawn.
    pub struct PolicySet {
        /// The skills that the policy is for.
        pub pattern: SkillPattern,
        /// The policy; null withdraws it.
        pub policy: Option<Policy>,
        /// Why the policy was changed.
        pub reason: Option<ProseHash>,
    }

    /// The latest records were signed by a clock that was wrong.
    pub struct TimeCorrected {
        /// The first record with a wrong time.
        pub from: Seq,
        /// The last record with a wrong time, which is the record before this one.
        pub through: Seq,
        /// The effective time of all of those records from now on.
        pub at: Timestamp,
        /// Why the time was wrong.
        pub reason: ProseHash,
    }

    /// A person who had no part in a record has reviewed it as an exception.
    pub struct ExceptionSignedOff {
        /// The record.
        pub record: Seq,
        /// What the person concluded.
        pub reason: ProseHash,
    }

    /// A skill was found in a root when that root was added.
    pub struct SkillAdopted {
        /// The skill, as found.
        pub change: Change,
    }

    /// A skill left the live set because its root was removed. Its files stayed.
    pub struct SkillReleased {
        /// The skill, as it last was.
        pub change: Change,
    }

    /// A person put on record a change that was made outside the ledger. It was not gated.
    pub struct EditRecorded {
        /// What changed.
        pub change: Change,
        /// Why the edit may stay.
        pub reason: ProseHash,
    }

    /// A member saw other content on disk than the record's. This authorises nothing.
    pub struct DriftObserved {
        /// The version on record as `base`, and the one on disk as `version`.
        pub change: Change,
    }

    /// A draft entered the inbox.
    pub struct CandidateProposed {
        /// The new candidate's id.
        pub candidate: CandidateId,
        /// What the candidate would do. `base` is the version that it was drafted on.
        pub change: Change,
        /// Whether the candidate would move a live skill to `change.place`. If not, it follows the
        /// skill.
        pub moves: bool,
        /// Where the draft came from.
        pub origin: Origin,
        /// Why the author wants the change.
        pub rationale: Option<ProseHash>,
        /// The evidence that the draft was made from.
        pub evidence: Vec<Evidence>,
        /// How many more tokens the draft's `SKILL.md` has than its base's.
        pub token_growth: i64,
        /// How many tools the draft newly allows or requires.
        pub new_tools: u64,
        /// Why the draft can never go live, if it cannot.
        pub defect: Option<Defect>,
        /// The stale candidate that this one carries forward.
        pub rebased_from: Option<CandidateId>,
        /// The candidate's place in an episode, if it has one.
        pub remit: Option<Remit>,
        /// Whether someone other than the signer may have written the draft, as when it was found
        /// on disk.
        pub author_unknown: bool,
    }

    /// A stale candidate left the inbox, because another carries its changes forward.
    pub struct CandidateReplaced {
        /// The stale candidate.
        pub candidate: CandidateId,
        /// The candidate that takes its place.
        pub by: CandidateId,
    }

    /// A candidate went live.
    pub struct CandidatePromoted {
        /// The candidate.
        pub candidate: CandidateId,
        /// What changed.
        pub change: Change,
        /// The grounds of the promotion.
        pub basis: Basis,
        /// Why the candidate was promoted. A review or an override must give a reason.
        pub reason: Option<ProseHash>,
    }

    /// A candidate was turned down.
    pub struct CandidateRejected {
        /// The candidate.
        pub candidate: CandidateId,
        /// What the candidate would have changed.
        pub change: Change,
        /// Why the candidate was turned down.
        pub reason: Option<ProseHash>,
    }

    /// The change that was in force for a skill was undone.
    pub struct ChangeRolledBack {
        /// The record that made the change that is undone.
        pub undoes: Seq,
        /// The step back to the earlier version.
        pub change: Change,
        /// Why the change was undone.
        pub reason: Option<ProseHash>,
    }

    /// A skill was taken out of its root.
    pub struct SkillArchived {
        /// The removal.
        pub change: Change,
        /// Why the skill was archived.
        pub reason: Option<ProseHash>,
    }

    /// A version that had been live was put back.
    pub struct SkillRestored {
        /// A record after which the restored version was live.
        pub from: Seq,
        /// What changed. `base` equals `version` when only lost files were written again.
        pub change: Change,
        /// Why the version was restored.
        pub reason: Option<ProseHash>,
    }
}
