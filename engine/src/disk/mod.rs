//! Skill folders: finding them, reading them, and changing them without losing anything.

mod discover;
mod ignore;
mod install;
mod installed;
mod left_out;
mod materialise;
mod roots;
mod scan;
mod sight;
mod survey;
mod swap;

pub(crate) use self::ignore::{CompiledPatterns, Ignore, default_ignore, is_litter};
pub(crate) use discover::{is_flat_skill, is_working_copy};
pub(crate) use install::{Install, Step};
pub(crate) use installed::Installed;
pub(crate) use left_out::{Filter, LeftOut, PatternsByFolder};
pub(crate) use materialise::materialise;
pub(crate) use roots::{default_root_name, personality_of, resolve, usual_roots};
use scan::scan;
pub(crate) use scan::{Tree, main_file_in, read_file};
pub use survey::DiskState;
pub(crate) use survey::Standing;

/// A temporary folder, away from where any agent loads skills.
pub(crate) fn scratch_dir() -> crate::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("evoledger-").tempdir().map_err(|error| {
        crate::Error::input("io", format!("cannot make a temporary folder: {error}"), "set TMPDIR")
    })
}
