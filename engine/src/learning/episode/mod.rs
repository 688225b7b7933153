//! Diagnosing before changing: an episode's steps, its story, and the work that it needs next.

pub(super) mod confirm;
pub(super) mod diagnose;
pub(super) mod next;
