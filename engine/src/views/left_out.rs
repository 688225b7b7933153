//! Warnings about files that may hold secrets: those in a skill's folder that are left out of the
//! ledger, and those already in the ledger that would be left out today.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use evoledger_formats::message::listed;
use evoledger_ledger::Durability;
use evoledger_schemas::{BlobHash, Node, Place, VersionHash};

use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::worktree::{SurveyEntry, Worktree};

/// The name of the local file that lists, one to a line, what has been warned about already.
const WARNED_FILE: &str = "left-out";

/// Returns the command line that erases these blobs, for use in a hint.
pub(crate) fn erase_command(blobs: impl IntoIterator<Item = BlobHash>) -> String {
    let options: String =
        blobs.into_iter().map(|blob| format!(" --blob {}", blob.short())).collect();
    format!("`evoledger erase{options} --reason REASON`")
}

/// Surveys the disk and returns the warnings of [`newly_left_out`]. An error gives no warnings, so
/// that no command fails because of them.
pub(crate) fn left_out_warnings(project: &Project) -> Vec<String> {
    project
        .read(|snapshot| Ok(newly_left_out(snapshot, &Worktree::new(snapshot).survey()?.0)))
        .unwrap_or_default()
}

/// Returns warnings for the files that are left out although the ignore list does not name them.
/// The files are noted locally, so that each is warned about only once.
pub(super) fn newly_left_out(snapshot: &Snapshot<'_>, surveyed: &[SurveyEntry<'_>]) -> Vec<String> {
    let files = surveyed.iter().flat_map(|SurveyEntry { place, left_out, .. }| {
        let secret = left_out.iter().filter(|(_, why)| why.may_be_secret());
        secret.map(move |(file, why)| (format!("{place}/{file:?}"), (place, why, file)))
    });
    let mut new = BTreeMap::<_, Vec<_>>::new();
    for (place, why, file) in said_once(snapshot, files) {
        new.entry((place.name(), place, why)).or_default().push(file.display());
    }
    let warning = |((name, _, why), files): (_, Vec<_>)| {
        format!("{name}: not part of the skill, as {why}: {}", listed(files))
    };
    new.into_iter().map(warning).collect()
}

/// Returns the items whose keys this working tree has not been told about, and notes that it now has.
pub(super) fn said_once<T>(
    snapshot: &Snapshot<'_>,
    items: impl IntoIterator<Item = (String, T)>,
) -> Vec<T> {
    let path = snapshot.project.worktree_file(WARNED_FILE);
    let said = fs::read_to_string(&path).unwrap_or_default();
    let known: BTreeSet<_> = said.lines().collect();
    let (keys, new): (String, Vec<_>) = items
        .into_iter()
        .filter(|(key, _)| !known.contains(key.as_str()))
        .map(|(key, item)| (key + "\n", item))
        .unzip();
    if !new.is_empty() {
        let _ = Durability::Unsynced.replace(&path, format!("{said}{keys}").as_bytes());
    }
    new
}

/// Returns the path and blob of each file in a stored version that would be left out today to keep
/// it secret.
pub(crate) fn secret_files(
    worktree: &Worktree<'_>,
    place: &Place,
    version: VersionHash,
) -> Result<Vec<(String, BlobHash)>> {
    let snapshot = worktree.snapshot;
    let manifest = snapshot.content.manifest(version)?;
    let secret = worktree.left_out_of(&manifest, place)?.into_iter();
    let files = secret.filter(|(_, why)| why.may_be_secret()).filter_map(|(path, _)| {
        let Node::File { blob, .. } = manifest.entries().get(&path)? else { return None };
        (!snapshot.content.is_gone(*blob)).then(|| (format!("{}/{path}", place.name()), *blob))
    });
    Ok(files.collect())
}

/// Returns a warning for each of the [`secret_files`] in the surveyed skills' live versions.
pub(super) fn stored_credentials(
    worktree: &Worktree<'_>,
    surveyed: &[SurveyEntry<'_>],
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for entry in surveyed
        .iter()
        .filter(|entry| entry.as_found.is_none() || entry.as_found != entry.on_record())
    {
        let files = entry.on_record().map(|version| secret_files(worktree, &entry.place, version));
        warnings.extend(files.transpose()?.into_iter().flatten().map(|(path, blob)| {
            format!(
                "{path} is in the ledger, though such a file is left out now; if it holds a \
                     secret, run {}",
                erase_command([blob])
            )
        }));
    }
    Ok(warnings)
}
