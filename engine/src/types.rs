//! The types of the crates below that appear in this crate's arguments and results.

pub use evoledger_formats::agents::Agent;
pub use evoledger_formats::cases::{CaseSettings, NewCase, Suite, Task};
pub use evoledger_formats::episode::{
    Answer, Attribution, CauseFinding, Contract, Intake, Invariant, Question, Scope,
};
pub use evoledger_formats::evals::{CandidateKind, EvalFiles};
pub use evoledger_formats::gene::Gene;
pub use evoledger_formats::hook::{Call, Occasion};
pub use evoledger_formats::skill::{FileChange, FileDiff};
pub use evoledger_ledger::without_passwords;
pub use evoledger_projections::{
    Action, EpisodeStepKind, LoopStep, Phase, Standing, Status, TimelineStepKind,
};
pub use evoledger_schemas::episode::{Cause, Intervention, QuestionKind, Suspicion, Tightening};
pub use evoledger_schemas::evidence::{Finding, Slice, Verdict};
pub use evoledger_schemas::outside::{ClaimKind, Source};
pub use evoledger_schemas::payload::{Origin, Role};
pub use evoledger_schemas::sessions::Told;
pub use evoledger_schemas::{
    BlobHash, CandidateId, CaseId, Channel, EpisodeId, MotionId, PatternId, Policy, ProseHash,
    PublicKey, RecordHash, Rule, Seq, SkillId, Stage, Timestamp, VersionHash,
};
