//! One module for each page.

pub(super) mod audit;
pub(super) mod blame;
pub(super) mod candidate;
pub(super) mod compare;
pub(super) mod episode;
pub(super) mod exception;
pub(super) mod inbox;
pub(super) mod machines;
pub(super) mod motion;
pub(super) mod rollback;
pub(super) mod sessions;
pub(super) mod skill;
pub(super) mod skills;
pub(super) mod stats;
