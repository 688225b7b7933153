//! Temporary copies of a skill, for a runner or a proposer to read. They leave out the skill's own
//! test cases, which hold the answers.

use std::path::Path;

use evoledger_formats::cases::is_eval_path;
use evoledger_formats::text::decode_lossy;
use evoledger_ledger::Durability;
use evoledger_ledger::platform::with_slashes;
use evoledger_schemas::{Form, Manifest, VersionHash};
use serde::Serialize;

use super::leftovers::fill_temporary_folder;
use crate::error::{Error, Result};
use crate::project::{Snapshot, check_path};
use crate::worktree::materialise;

/// One arm's skill, written out where no agent loads it by accident.
#[derive(Serialize)]
pub(crate) struct SkillCopy {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) text: String,
}

/// Returns the files of a version that whoever is tested on it may see.
pub(super) fn visible_files(
    snapshot: &Snapshot<'_>,
    version: Option<VersionHash>,
) -> Result<Manifest> {
    Ok(snapshot.content.require_manifest(version)?.filtered(|path| !is_eval_path(path.as_str())))
}

/// Writes `files` at `path`, which lies in the temporary folder `scratch`. That folder is removed if the
/// process is told to stop.
pub(super) fn write_files(
    snapshot: &Snapshot<'_>,
    files: &Manifest,
    form: Form,
    scratch: &Path,
    path: &Path,
) -> Result<()> {
    let inner = with_slashes(path.strip_prefix(scratch).map_err(|_| Error::inconsistent())?);
    fill_temporary_folder(scratch, || {
        materialise(&snapshot.content, files, form, (scratch, &inner), None, Durability::Unsynced)
    })
}

/// Writes a version's visible files under `scratch`, unless they are there already.
pub(crate) fn write_out(
    snapshot: &Snapshot<'_>,
    name: &str,
    version: VersionHash,
    scratch: &Path,
) -> Result<SkillCopy> {
    let files = visible_files(snapshot, Some(version))?;
    check_path(name)?;
    let path = scratch.join(version.short()).join(name);
    if !path.exists() {
        write_files(snapshot, &files, Form::Folder, scratch, &path)?;
    }
    let text = decode_lossy(&snapshot.content.main_file(&files)?.unwrap_or_default());
    Ok(SkillCopy { name: name.to_owned(), path: path.display().to_string(), text })
}

/// Adds to a copy of `version` the files that [`write_out`] left out, in place of any of that name, so
/// that a draft made from the copy leaves the skill's cases as they are.
pub(crate) fn put_cases_back(
    snapshot: &Snapshot<'_>,
    version: VersionHash,
    copy: &Path,
) -> Result<()> {
    let all = snapshot.content.require_manifest(Some(version))?;
    let cases = all.filtered(|path| is_eval_path(path.as_str()));
    for path in cases.entries().keys() {
        check_path(path.as_str())?;
        // There is usually no such file.
        let _ = std::fs::remove_file(copy.join(path.as_str()));
    }
    materialise(&snapshot.content, &cases, Form::Folder, (copy, ""), None, Durability::Unsynced)
}
