//! Reads. Each returns plain data, whose field names are those of the command line's JSON.

mod audit;
mod checkout;
mod diff;

mod files;
mod inbox;
mod log;
mod past;
mod pools;
mod scorecard;
mod settings;
mod skills;

mod why;

pub use audit::{AuditEntry, AuditFilter, Exception, ResolvedFilter};
pub use checkout::Checkout;
pub use diff::SkillDiff;
use evoledger_schemas::{Place, SkillId};

pub use files::SkillFile;
pub use inbox::{CandidateDetail, CandidateKind, CandidateSummary, TimelineEntry};
pub use log::LoggedEvent;
pub use scorecard::{CaseResult, CaseState, InvariantResult, RunEntry, Scorecard, SliceResult};
use serde::Serialize;
pub use settings::{PolicyEntry, RootEntry};
pub use skills::{DriftReport, SkillEntry, SkillStatus, Snapshot, Survey};

pub use why::Why;

/// Which skill something is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillRef {
    /// Its name.
    pub name: String,
    /// Its id, unless it is untracked.
    pub id: Option<SkillId>,
    /// Its root.
    pub root: String,
    /// Its path in that root.
    pub path: String,
}

impl SkillRef {
    fn new(id: impl Into<Option<SkillId>>, place: &Place) -> Self {
        let (root, path) = (place.root.to_string(), place.path.to_string());
        Self { name: place.name().to_owned(), id: id.into(), root, path }
    }
}
