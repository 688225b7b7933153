//! The commands that add evidence on candidates: test cases, eval results, replays and
//! attestations.
//!
//! Evidence compares two *arms* on the same cases: the *incumbent* (the version that a candidate
//! was drafted on) and the candidate. A candidate's runs with one model and scorer form a *pool*.
//! The *gate* judges a pool by the policy's rule, and each addition is recorded with its verdict as
//! a *scorecard*.

mod attest;
mod cases;
mod drafting;
mod gate;
mod model;
mod own_cases;
mod pooling;
mod replay;
mod scan;
mod score;
mod submission;

pub(crate) use self::cases::{CaseIds, case_ids};
pub use self::drafting::{Drafted, Drafting};
pub use self::gate::gate;
pub(crate) use self::model::{Model, Prompt, excerpt, object, texts};
pub use self::own_cases::set_aside_for_training;
pub(crate) use self::pooling::{read_runs, submission_for};
pub use self::replay::Replayed;
pub(crate) use self::replay::bench::{Bench, DEFAULT_CAP, journal_for};
pub(crate) use self::replay::copy::{SkillCopy, put_cases_back, write_out};
pub(crate) use self::replay::endpoint::{http_agent, is_local};
pub use self::replay::forecast::Forecast;
pub(crate) use self::replay::harvest::agents;
pub(crate) use self::replay::journal::{Attempt, Entry, Journal};
pub use self::replay::leftovers::abandon_replays;
pub(crate) use self::replay::process::{Program, agent_in, block_on};
pub(crate) use self::replay::purse::Allowance;
pub(crate) use self::replay::run_replay;
pub use self::replay::settings::Replay;
pub use self::replay::trust::Trust;
pub(crate) use self::replay::trust::require_trust;
pub(crate) use self::scan::plan_scan;
pub use self::score::Scored;
pub(crate) use self::submission::judge_submission;
#[cfg(feature = "test-seams")]
pub(crate) use self::submission::plan_submission;
