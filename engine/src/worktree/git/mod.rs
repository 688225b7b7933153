//! The skills in the commits of a git repository.

pub(super) mod checked_out;
pub(super) mod repo;
pub(super) mod tree;
