//! What a reviewer should know about a change to a skill or a plugin.
//!
//! [`in_change`] applies a few precise rules to what a change adds. It gives the same answer on every
//! machine, so the answer can go on record. [`undoes`] and [`reference_to`] serve the findings that
//! need a ledger's history, and [`read_sarif`] reads what other scanners found.

mod automation;
mod download;
mod files;
mod finding;
mod grants;
mod hosts;
mod invisible;
mod metadata;
mod program;
mod reference;
mod sarif;
mod sighting;
#[cfg(test)]
mod testing;
mod undo;
mod version;
mod yaml_fields;

use evoledger_schemas::{BlobHash, Manifest};

pub use self::finding::{Finding, Kind, Severity, sort};
pub use self::reference::reference_to;
pub use self::sarif::{Scan, is_sarif, read_sarif};
pub use self::undo::{Lines, undoes};
use self::version::Version;

/// Returns the findings about what `new` adds to `old`, sorted. For a new skill, `old` is empty.
/// `read` gives a blob's bytes, which are empty if it was erased.
pub fn in_change<E>(
    old: &Manifest,
    new: &Manifest,
    read: impl Fn(BlobHash) -> Result<Vec<u8>, E>,
) -> Result<Vec<Finding>, E> {
    const RULES: [fn(&Version<'_>, &Version<'_>) -> Vec<Finding>; 7] = [
        invisible::added,
        automation::added,
        grants::added,
        download::added,
        hosts::added,
        files::added,
        metadata::changed,
    ];
    let old = Version::read(old, &read)?;
    let new = Version::read(new, &read)?;
    Ok(finding::summed_up(RULES.iter().flat_map(|rule| rule(&old, &new)).collect()))
}

/// Describes each hook, MCP server or similar command that `new` runs by itself and `old` did not.
/// One whose settings changed is among them, but one whose script alone changed is not.
pub fn new_automation<E>(
    old: &Manifest,
    new: &Manifest,
    read: impl Fn(BlobHash) -> Result<Vec<u8>, E>,
) -> Result<Vec<String>, E> {
    Ok(automation::newly_declared(&Version::read(old, &read)?, &Version::read(new, &read)?))
}
