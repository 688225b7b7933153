//! Episodes. An episode follows one request from diagnosis to its outcome, so that a skill is
//! changed only when it is the cause of the problem.
//!
//! `diagnose` records the questions, answers and cause. `confirm` drafts and freezes the contract
//! that a change must meet. `next` says what work an episode needs now.

pub(super) mod confirm;
pub(super) mod diagnose;
pub(super) mod next;
