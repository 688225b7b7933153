//! Skills that are changed through git.
//!
//! `review` judges the change between two commits. `check` uses it to try a pull request, and
//! `merge` to record one. `undecided` finds commits that changed a skill with no decision on
//! record.

pub(super) mod check;
pub(super) mod merge;
pub(super) mod outcome;
mod results;
pub(super) mod review;
pub(super) mod undecided;
