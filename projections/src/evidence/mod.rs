//! The evidence on candidates. A scorecard joins a pool, pools make up a comparison, and a
//! candidate's verdict comes from the pools of its comparison.

mod attempts;
mod automatic;
mod comparison;
mod judging;
mod pools;
mod verdict;

pub(crate) use attempts::Attempts;
pub use comparison::Comparison;
pub use judging::{Assessment, Evidence};
pub use pools::{Pool, Scorecard};
pub use verdict::CurrentVerdict;
