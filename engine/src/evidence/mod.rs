//! The commands that add evidence on candidates: test cases, eval results, replays and
//! attestations.
//!
//! Evidence compares two *arms* on the same cases: the *incumbent* (the version that a candidate
//! was drafted on) and the candidate. A candidate's runs with one model and scorer form a *pool*.
//! The *gate* judges a pool by the policy's rule, and each addition is recorded with its verdict as
//! a *scorecard*.

mod attest;
mod cases;
mod gate;
mod pooling;
mod replay;
mod scan;
mod score;
mod submission;

pub(crate) use self::cases::{CaseIds, case_ids};
pub use self::gate::gate;
pub(crate) use self::pooling::{read_runs, submission_for};
pub use self::replay::Replayed;
pub(crate) use self::replay::bench::{frozen_tasks, journal_for, write_out};
pub(crate) use self::replay::drive::{Bench, agent_in};
pub use self::replay::forecast::Forecast;
pub(crate) use self::replay::harvest::agents;
pub(crate) use self::replay::journal::{Attempt, Entry, Journal};
pub use self::replay::leftovers::abandon_replays;
pub(crate) use self::replay::process::{Program, block_on};
pub(crate) use self::replay::run_replay;
pub use self::replay::settings::Replay;
pub use self::replay::trust::Trust;
pub(crate) use self::replay::trust::require_trust;
pub(crate) use self::scan::plan_scan;
pub use self::score::Scored;
pub(crate) use self::submission::judge_submission;
#[cfg(feature = "test-seams")]
pub(crate) use self::submission::plan_submission;
