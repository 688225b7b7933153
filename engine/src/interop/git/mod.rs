//! Skills that are kept in git: pull requests, merges, and commits that went round the ledger.

pub(super) mod check;
pub(super) mod merge;
pub(super) mod review;
pub(super) mod undecided;
