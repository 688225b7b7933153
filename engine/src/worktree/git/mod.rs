//! Reads skills from git commits without checking them out.
//!
//! `repo` runs git, `tree` and `search` find the skills in a commit, `checked_out` compares the
//! current commit with the record, and `remote` fetches a draft from someone else's repository.

pub(super) mod checked_out;
mod filtered;
pub(super) mod line_ends;
pub(super) mod remote;
pub(super) mod repo;
mod search;
pub(super) mod tree;
