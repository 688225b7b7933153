//! Skills that are kept in git: pull requests, merges, forks, and commits that went round the ledger.

mod check;
mod fork;
mod merge;
mod repo;
mod review;
mod tree;
mod undecided;

pub use fork::{Fork, ResolvedFork, Side};
pub use merge::{Merge, RecordedMerge};
pub(crate) use repo::{Commit, Repo};
pub use review::{MergeEffect, Review, ReviewedSkill};
pub(crate) use tree::Listing;
pub use undecided::UndecidedCommit;
