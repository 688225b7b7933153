//! What the log means: pure folds over its events, and a cache of the result.
//!
//! [`authorise`] says whether a record may follow a [`State`], and [`apply`] folds it in. Neither
//! has a clock, randomness or hash-map order, and both are frozen for a format version: every
//! release must read an old log the same way.

mod apply;
mod audit;
mod authorise;
mod auto;
mod cache;
mod cases;
mod describe;
mod episode;
mod evidence;
pub mod gate;
mod inbox;
mod index;
mod labels;
mod live;
mod loops;
mod members;
mod motions;
mod outside;
mod safeguards;
mod series;
mod settings;
mod shelf;
mod state;
mod wiki;

pub use apply::{apply, pass_over};
pub use audit::{Action, AuditRow};
pub use authorise::{Misstep, Objection, SYSTEM, Unmet, Violation, authorise};
pub use cache::Cache;
pub use cases::Case;
pub use episode::{Contract, Draft, Episode, Passage, PassageKind, Phase, Premise, Question, Tree};
pub use evidence::{Assessment, Comparison, Pool, Scorecard, Standing};
pub use inbox::{Candidate, Outcome, Status, Step, StepKind};
pub use labels::Labels;
pub use live::{Drift, Period, RollbackTarget, Skill};
pub use loops::{Finished, Loop, LoopStep};
pub use members::Member;
pub use motions::{Motion, Need};
pub use outside::{Fact, Merge};
pub use safeguards::Safeguards;
pub use settings::Root;
pub use state::{Forbidden, Mark, State};
pub use wiki::{Capsule, Pattern};
