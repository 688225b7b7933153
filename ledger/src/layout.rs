//! The layout version, which says how a store arranges its records and blobs.
//!
//! A folder has it in the file `layout`, a git branch in that file of its last commit, and a
//! database in a column of `evoledger_head`. The file holds a decimal number and a line feed, and
//! every later layout must keep it so. With no file, the layout is 1.

use crate::Error;

/// The layout that this release writes, and the latest that it reads.
pub const LAYOUT: u64 = 1;

pub(crate) const FILE_NAME: &str = "layout";
/// No more than this is read of a layout file.
pub(crate) const FILE_BYTES: u64 = 64;

/// The contents of the layout file of a new store.
pub(crate) fn file_contents() -> String {
    format!("{LAYOUT}\n")
}

/// The version that a layout file states, or `None` if it holds anything else.
pub(crate) fn parse(contents: &[u8]) -> Option<u64> {
    str::from_utf8(contents).ok()?.trim().parse().ok().filter(|version| *version >= 1)
}

/// Fails if `version` is later than this release reads. `store` names the store in the error.
pub(crate) fn require_supported(version: u64, store: impl ToString) -> Result<(), Error> {
    if version > LAYOUT {
        return Err(Error::LaterLayout { store: store.to_string(), version });
    }
    Ok(())
}
