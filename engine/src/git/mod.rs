//! Skills that are kept in git: pull requests, merges, branches, and commits that went round the ledger.

mod check;
mod checked_out;
mod merge;
mod repo;
mod review;
mod tree;
mod undecided;

pub(crate) use checked_out::CheckedOut;
pub use merge::{Merge, RecordedMerge};
pub(crate) use repo::{Commit, Repo};
pub use review::{MergeEffect, Review, ReviewedSkill};
pub(crate) use tree::Listing;
pub use undecided::UndecidedCommit;
