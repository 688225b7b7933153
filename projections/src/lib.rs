//! What the log means: pure folds over its events, and a cache of the result.
//!
//! [`authorise`] says whether a record may follow a [`State`], and [`apply`] folds it in. Neither
//! has a clock, randomness or hash-map order. Each record is held to the [`Rules`] of its own
//! format, and those are frozen: every release must read an old log the same way.
//!
//! | Where | What |
//! |---|---|
//! | `rules.rs` | Everything that differs between formats |
//! | `authorise/`, `violation/` | The checks, and the ways in which a record can fail them |
//! | `apply/` | The fold, and the audit row of each event |
//! | `gate/` | Each version of the promotion gate |
//! | `cache/` | How a state is kept on disk. It holds no rules |
//! | The other modules | One part of the state each, with the questions that it answers |

mod apply;
mod audit;
mod authorise;
mod cache;
mod cases;
mod episode;
mod evidence;
pub mod gate;
mod inbox;
mod labels;
mod live;
mod loops;
mod members;
mod motions;
mod need;
mod outside;
mod own_agents;
mod places;
mod rules;
mod safeguards;
mod scans;
mod sessions;
mod settings;
mod state;
pub mod violation;
mod wiki;

pub use apply::{apply, pass_over};
pub use audit::AuditRow;
pub use authorise::{MergeApprovers, SYSTEM, authorise};
pub use cache::Cache;
pub use cases::Case;
pub use episode::{
    Contract, ContractDraft, Episode, EpisodeStep, EpisodeStepKind, Phase, Premise, Question, Tree,
};
pub use evidence::{Assessment, Comparison, CurrentVerdict, Evidence, Pool, Scorecard};
pub use evoledger_schemas::Action;
pub use gate::Gate;
pub use inbox::{Candidate, Outcome, Status, TimelineStep, TimelineStepKind};
pub use labels::Labels;
pub use live::{Drift, Period, RollbackTarget, Skill};
pub use loops::{Finished, Loop, LoopStep};
pub use members::Member;
pub use motions::Motion;
pub use need::Need;
pub use outside::{Fact, Merge};
pub use rules::Rules;
pub use safeguards::Safeguards;
pub use scans::Scan;
pub use sessions::{Report, Standing, Use};
pub use settings::Root;
pub use state::{Forbidden, ListedText, RecordInfo, State};
pub use violation::{Misstep, Objection, Unmet, Violation};
pub use wiki::{Capsule, Pattern};
