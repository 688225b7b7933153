//! Telling people what is kept out of the ledger, and what is in it that should not be.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use evoledger_formats::message::listed;
use evoledger_ledger::Durability;
use evoledger_schemas::{BlobHash, Node, Place, VersionHash};

use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::worktree::{LeftOut, SurveyEntry, Worktree};

/// The files that this working tree has been told are left out, one to a line.
const NAMED: &str = "left-out";

pub(crate) fn erase_command(blobs: impl IntoIterator<Item = BlobHash>) -> String {
    let options: String =
        blobs.into_iter().map(|blob| format!(" --blob {}", blob.short())).collect();
    format!("`evoledger erase{options} --reason REASON`")
}

/// See [`Context::newly_left_out`]. No command fails for this.
pub(crate) fn left_out_warnings(project: &Project) -> Vec<String> {
    project
        .read(|snapshot| Ok(newly_left_out(snapshot, &Worktree::new(snapshot).survey()?.0)))
        .unwrap_or_default()
}

/// A warning for each file that is left out though the ignore list does not name it. Each is
/// given once.
pub(super) fn newly_left_out(snapshot: &Snapshot<'_>, surveyed: &[SurveyEntry<'_>]) -> Vec<String> {
    let path = snapshot.project.worktree_file(NAMED);
    let mut named = fs::read_to_string(&path).unwrap_or_default();
    let known: BTreeSet<_> = named.lines().map(str::to_owned).collect();
    let mut warnings = Vec::new();
    for SurveyEntry { place, left_out, .. } in surveyed {
        let mut new = BTreeMap::<_, Vec<_>>::new();
        for (file, why) in left_out.iter().filter(|(_, why)| *why != LeftOut::Listed) {
            let line = format!("{place}/{file:?}");
            if !known.contains(&line) {
                named += &format!("{line}\n");
                new.entry(why).or_default().push(file.display());
            }
        }
        warnings.extend(new.into_iter().map(|(why, files)| {
            format!("{}: not part of the skill, as {why}: {}", place.name(), listed(files))
        }));
    }
    if !warnings.is_empty() {
        let _ = Durability::Unsynced.replace(&path, named.as_bytes());
    }
    warnings
}

/// The files of a version that would be left out today to keep them secret.
pub(crate) fn secret_files(
    worktree: &Worktree<'_>,
    place: &Place,
    version: VersionHash,
) -> Result<Vec<(String, BlobHash)>> {
    let snapshot = worktree.snapshot;
    let manifest = snapshot.content.manifest(version)?;
    let secret = worktree.left_out_of(&manifest, place)?.into_iter();
    let files = secret.filter(|(_, why)| *why != LeftOut::Listed).filter_map(|(path, _)| {
        let Node::File { blob, .. } = manifest.entries().get(&path)? else { return None };
        (!snapshot.content.is_gone(*blob)).then(|| (format!("{}/{path}", place.name()), *blob))
    });
    Ok(files.collect())
}

/// A warning for each such file in a live version.
pub(super) fn stored_credentials(
    worktree: &Worktree<'_>,
    surveyed: &[SurveyEntry<'_>],
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for entry in surveyed.iter().filter(|entry| !entry.is_exact) {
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
