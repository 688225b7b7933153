//! The evidence on candidates. A scorecard joins a pool, pools make up a comparison, and a
//! candidate's verdict comes from the pools of its comparison.

mod automatic;
mod comparison;
mod pools;
mod verdict;

pub use comparison::Comparison;
pub use pools::{Assessment, Pool, Scorecard};
pub use verdict::CurrentVerdict;
