//! Other tools and other stores: pull requests, imports, sharing and copying.

mod copy;
mod export_gep;
mod git;
mod import;
mod share;
mod stored_secrets;

pub use self::copy::{Copied, copy};
pub use self::export_gep::GepExport;
pub use self::git::merge::{Merge, RecordedMerge};
pub use self::git::review::{MergeEffect, Review, ReviewedSkill};
pub use self::git::undecided::UndecidedCommit;
pub use self::import::git::GitHistory;
pub use self::import::{Imported, Skipped};
pub use self::share::Sharing;
