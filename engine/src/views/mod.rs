//! The queries on a ledger: its skills, candidates, evidence, episodes and history. None adds a
//! record.
//!
//! Each query reads a snapshot and returns plain data, whose field names are those of the command
//! line's JSON. The layers that write use the helpers here too, to measure and describe a change. A
//! *seq* is a record's number in the ledger, and a *root* is a tracked directory of skills.

mod advice;
mod attachments;
mod audit;
mod blame;
mod cases;
mod checkout;
mod claims;
mod diff;
mod episodes;
mod exceptions;
mod files;
mod findings;
mod genes;
mod growth;
mod history;
mod holdings;
mod inbox;
mod left_out;
mod loading;
mod lock;
mod log;
mod machines;
mod members;
mod motions;
mod past;
mod pools;
mod reports;
mod scope;
mod scorecard;
mod search;
mod sessions;
mod settings;
mod skills;
mod status;
mod triage;
mod usage;
mod version;
mod when;
mod why;
mod withholding;

use evoledger_schemas::{Place, SkillId};
use serde::Serialize;

pub(crate) use self::advice::{SMALL_SUITE, rule_for_small_suite};
pub use self::attachments::EvidenceItem;
pub(crate) use self::attachments::evidence_items;
pub use self::audit::{AuditEntry, AuditFilter, ResolvedFilter};
pub(crate) use self::audit::{audit_entry, audit_rows, resolve_filter};
pub use self::blame::{Blame, BlamedLine};
pub use self::cases::CaseEntry;
pub(crate) use self::cases::case_labels;
pub use self::checkout::Checkout;
pub(crate) use self::checkout::{check_out, check_out_draft};
pub use self::claims::Claim;
pub(crate) use self::claims::{Words, shortened};
pub use self::diff::SkillDiff;
pub(crate) use self::diff::skill_diff;
pub use self::episodes::{
    ContractEntry, EpisodeDetail, EpisodeEvent, EpisodeSummary, QuestionEntry, QuestionState,
    StoryEntry,
};
pub(crate) use self::episodes::{episode_detail, episode_summary};
pub(crate) use self::exceptions::{Bypasses, has_failed_control, sign_off_of};
pub use self::exceptions::{Exception, SignOff};
pub use self::files::SkillFile;
pub(crate) use self::findings::{
    ScanResult, count_high, findings_event, findings_if_readable, findings_of, references_to,
};
pub use self::genes::GeneEntry;
pub(crate) use self::genes::gene_entry;
pub use self::growth::Growth;
pub(crate) use self::growth::{GrowthCounts, limit_broken_on_remeasure};
pub use self::history::Provenance;
pub(crate) use self::history::{Cause, Step, imported_steps, renamed_from, steps_of, text_in};
pub(crate) use self::holdings::Disk;
pub use self::holdings::HeldSkill;
pub use self::inbox::{CandidateDetail, CandidateSummary, TimelineEntry};
pub(crate) use self::inbox::{candidate_fingerprint, candidate_summary, proposed_with};
pub(crate) use self::left_out::{erase_command, left_out_warnings, secret_files};
pub(crate) use self::loading::{Loading, untracked_plugins};
pub use self::log::LoggedEvent;
pub use self::machines::MachineEntry;
pub use self::members::MemberEntry;
pub(crate) use self::members::member_entries;
pub(crate) use self::motions::motion_entry;
pub use self::motions::{MotionEntry, MovedChange};
pub use self::past::ImportedCommit;
pub(crate) use self::pools::{
    Notes, broken_limits, pool_scorecard, pool_scorecards, scorecard_notes, scorecard_with,
};
pub(crate) use self::scope::{
    EditedPart, bypassed_episodes, contract_text_of, edits_between, is_under, names_file,
    read_contract_scope, requirements_of, scope_breaches, split_section,
};
pub use self::scope::{MappedChange, Requirement};
pub use self::scorecard::{
    CaseResult, CaseState, InvariantResult, RunEntry, Scorecard, SliceResult,
};
pub use self::search::{Direction, Hit, Search};
pub use self::sessions::{SessionEntry, SessionFilter, SessionSkill, SessionStory};
pub(crate) use self::settings::check_policy;
pub use self::settings::{PolicyEntry, RootEntry};
pub(crate) use self::skills::skill_entry;
pub use self::skills::{DriftReport, LiveSet, SkillEntry};
pub use self::status::{SkillStatus, Survey};
pub(crate) use self::status::{shown_state, skill_status};
pub use self::triage::Waiting;
pub(crate) use self::triage::rivals_of;
pub use self::usage::UseRow;
pub(crate) use self::usage::{Uses, use_rows};
pub(crate) use self::version::{defect_of, diff_files, lint_version, lint_warnings};
pub use self::when::{Moment, When};
pub(crate) use self::when::{moment_at, seq_range};
pub use self::why::Why;
pub(crate) use self::withholding::{withhold_answers, withhold_from_agent};

/// Identifies the skill that a view's entry is about.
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
        let root = place.root.to_string();
        let path = place.path.to_string();
        Self { name: place.name().to_owned(), id: id.into(), root, path }
    }
}
