//! The commands that change skills: proposing, approving, rejecting, rolling back, and recording
//! what was edited by hand.
//!
//! A proposed change is a *candidate*. It waits in the inbox until it is rejected or *promoted*,
//! which makes its version the *live* one that agents load. Most commands here build a `Plan` from
//! a snapshot of the ledger, and [`crate::transaction`] signs, records and installs that plan.

mod approve;
mod archive;
mod capture;
mod check;
mod drafts;
mod merge;
mod propose;
mod rebase;
mod record;
mod reject;
mod restore;
mod revert;
mod rollback;
mod sync;

pub use self::approve::Approval;
#[cfg(feature = "test-seams")]
pub(crate) use self::approve::plan_approval;
pub use self::capture::{Capture, Captured};
pub use self::check::Decision;
pub(crate) use self::drafts::{Draft, Proposals};
pub use self::propose::Proposal;
pub(crate) use self::propose::version::with_main_file;
pub(crate) use self::propose::{bare_draft, plan_proposal};
pub(crate) use self::rebase::rebase_unattended;
#[cfg(feature = "test-seams")]
pub(crate) use self::reject::plan_rejection;
pub use self::restore::Restoration;
pub use self::revert::PastChange;
#[cfg(feature = "test-seams")]
pub(crate) use self::rollback::plan_rollback;
