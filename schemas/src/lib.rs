//! The types of evoledger's stored format, and the JSON Schemas generated from them.
//!
//! This crate does no I/O. A value of any type here is valid by construction, so the layers above
//! never check a name, a path or a manifest twice.

mod action;
mod authority;
mod duty;
pub mod episode;
mod event;
pub mod evidence;
mod findings;
mod hash;
mod ids;
mod json_schema;
pub mod learning;
pub mod limits;
mod manifest;
mod names;
mod older;
pub mod outside;
pub mod payload;
mod place;
mod policy;
mod prose;
mod record;
pub mod sessions;
mod time;

pub use action::Action;
pub use duty::Duty;
pub use event::{BlobRef, DecodeError, Effect, Event, RawEvent, Stage};
pub use hash::{BlobHash, Nonce, ProseHash, PublicKey, RecordHash, RequestId, VersionHash};
pub use ids::{CandidateId, CaseId, EpisodeId, MotionId, PatternId, Seq, SkillId};
pub use json_schema::json_schemas;
pub use manifest::{MAIN_FILE, Manifest, Node, is_main_file};
pub use names::{Name, RelPath, RootPath};
pub use place::{Form, Place};
pub use policy::{Policy, PolicyFault, Rule, SkillPattern};
pub use prose::Prose;
pub use record::{Body, Channel, FORMAT};
pub use time::Timestamp;

/// A value that the stored format does not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{value:?} is not a valid {what}: {why}")]
pub struct Invalid {
    what: &'static str,
    value: String,
    why: String,
}

impl Invalid {
    fn new(what: &'static str, value: &str, why: impl Into<String>) -> Self {
        Self { what, value: value.chars().take(200).collect(), why: why.into() }
    }
}
