//! Reads skills from git commits without checking them out.
//!
//! `repo` runs git, `tree` finds the skills in a commit, and `checked_out` compares the current
//! commit with the record.

pub(super) mod checked_out;
pub(super) mod repo;
pub(super) mod tree;
