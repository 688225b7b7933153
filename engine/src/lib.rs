//! Decide which changes to agent skills go live, and prove it afterwards.
//!
//! A [`Project`] is a ledger and the skill folders that it tracks. Each of its writes appends one
//! signed record and returns a [`Receipt`]; each of its reads is replayed from those records. The
//! engine never touches the terminal and reads no environment variable: what it needs to know
//! about its surroundings is in an [`Environment`].
//!
//! ```
//! use evoledger_engine::{Approval, Environment, Init, Project, Proposal};
//!
//! # let dir = tempfile::tempdir()?;
//! # let dir = dir.path();
//! # for (path, body) in [("skills/pdf", "Old."), ("draft/pdf", "New.")] {
//! #     std::fs::create_dir_all(dir.join(path))?;
//! #     std::fs::write(dir.join(path).join("SKILL.md"), format!("---\nname: pdf\n---\n{body}"))?;
//! # }
//! let mut environment = Environment::new(dir, dir.join("keys"));
//! environment.actor = Some("example-reviewer".into());
//! let (project, _) = Project::init(environment, &Init::default())?;
//!
//! let id = project.propose(&Proposal::of("draft/pdf"))?.candidates[0].id;
//! let refusal = project.approve(&Approval::of([id])).unwrap_err();
//! assert_eq!(refusal.code(), "override_required");
//!
//! project.approve(&Approval::of([id]).overriding("Fixes a typo."))?;
//! assert_eq!(project.why("pdf", None)?.decision.reason.as_deref(), Some("Fixes a typo."));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attachments;
mod batch;
mod bulk;
mod capsule;
mod cases;
mod catch_up;
mod claims;
mod content;
mod context;
mod copy;
mod disk;
mod environment;
mod episode;
mod erase;
mod error;
mod evals;
mod export;
mod gate;
mod gene;
mod git;
mod import;
mod keys;
mod location;
mod memory;
mod ops;
mod pooling;
mod project;
mod proof;
mod replay;
mod rules;
mod secrets;
mod select;
mod share;
mod sheet;
mod skill;
mod stats;
mod views;
mod when;
mod wiki;
mod write;

pub use attachments::{Attachments, EvidenceItem};
#[doc(hidden)]
pub use bulk::Bulk;
pub use capsule::CapsuleEntry;
pub use cases::{CaseEntry, CaseSettings, NewCase, Task};
pub use claims::Claim;
pub use copy::{Copied, copy};
pub use disk::DiskState;
pub use environment::{Environment, Progress};
pub use episode::{
    Answer, Attribution, CauseFinding, Contract, ContractEntry, EpisodeDetail, EpisodeEvent,
    EpisodeSummary, Intake, Invariant, MappedChange, Party, Question, QuestionEntry, QuestionState,
    Requirement, Scope, StoryEntry, Wanted, WorkRequest,
};
pub use erase::{BlobEntry, Erasure};
pub use error::{Error, ErrorKind, Result};
pub use evals::EvalFiles;
#[doc(hidden)]
pub use evoledger_ledger::without_passwords;
pub use evoledger_projections::{Action, LoopStep, PassageKind, Phase, Status, StepKind};
pub use evoledger_schemas::episode::{Cause, Intervention, QuestionKind, Suspicion, Tightening};
pub use evoledger_schemas::evidence::{Finding, Slice, Verdict};
pub use evoledger_schemas::outside::{ClaimKind, Source};
pub use evoledger_schemas::payload::{Origin, Role};
pub use evoledger_schemas::{
    BlobHash, CandidateId, CaseId, Channel, EpisodeId, MotionId, PatternId, Policy, ProseHash,
    PublicKey, RecordHash, Rule, Seq, SkillId, Stage, Timestamp, VersionHash,
};
pub use export::{Export, ExportFormat, GepExport};
pub use gate::gate;
pub use gene::{Gene, GeneEntry};
pub use git::{Merge, MergeEffect, RecordedMerge, Review, ReviewedSkill, UndecidedCommit};
pub use import::{GitHistory, Imported, Skipped};
pub use keys::{OwnKey, own_key};
pub use ops::{
    Approval, Capture, Captured, Decision, Init, MemberEntry, MotionEntry, MovedChange, NewMember,
    NewRoot, Proposal, Restoration, Scored,
};
pub use project::Project;
pub use proof::{
    Anchors, ProvenEvent, SignedCheckpoint, Verified, VerifiedBundle, VerifiedProof, verify_bundle,
    verify_proof,
};
pub use replay::{Evolve, Evolved, LoopEntry, Replay, Replayed, Trust};
pub use share::Sharing;
#[doc(hidden)]
pub use sheet::visible;
pub use skill::{FileChange, FileDiff, Growth};
pub use stats::{Label, Measure, Stats, StatsQuery};
pub use views::{
    AuditEntry, AuditFilter, CandidateDetail, CandidateKind, CandidateSummary, CaseResult,
    CaseState, Checkout, DriftReport, Exception, InvariantResult, LoggedEvent, PolicyEntry,
    ResolvedFilter, RootEntry, RunEntry, Scorecard, SkillDiff, SkillEntry, SkillFile, SkillRef,
    SkillStatus, SliceResult, Snapshot, Survey, TimelineEntry, Why,
};
pub use when::{Moment, When};
pub use wiki::{FeedbackEntry, Lessons, NewPattern, PatternEntry, Rejection};
pub use write::Receipt;
