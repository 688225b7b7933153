//! The layer that connects a ledger to other tools and other stores.
//!
//! `git` judges pull requests and records merges. `import` brings in other tools' history, and
//! `export_gep` writes genes for them. `copy` moves or backs up a ledger, and `share` publishes it
//! on a git branch once `stored_secrets` has found no secret in it.

mod copy;
mod export_gep;
mod git;
mod import;
mod share;
mod stored_secrets;

pub use self::copy::{Copied, copy};
pub use self::export_gep::GepExport;
pub use self::git::merge::{Merge, RecordedMerge};
pub use self::git::outcome::{MergeEffect, Review, ReviewedSkill};
pub use self::git::undecided::UndecidedCommit;
pub use self::import::git::GitHistory;
pub use self::import::{Imported, Skipped};
pub use self::share::Sharing;
