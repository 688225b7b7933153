//! Writes a stored version of a skill out as files, in a new location.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use evoledger_ledger::{Durability, IoContext, platform};
use evoledger_schemas::{Form, Manifest, Node, RelPath};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Content, check_path};

/// Makes the folders from `top` down to `inner`, and fails on a link instead of following it.
pub(super) fn create_folders(top: &Path, inner: &Path, durability: Durability) -> io::Result<()> {
    let mut dir = top.to_owned();
    for part in inner {
        dir.push(part);
        if !dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            durability.create_with(&dir, || fs::create_dir(&dir))?;
        }
    }
    Ok(())
}

/// Writes `manifest` at `top/inner`, which must not exist, and never through a link below `top`.
///
/// A version knows only the execute bit. The other permissions are taken from the same paths in
/// `replaced`, so that a file that was private stays private.
pub(crate) fn materialise(
    content: &Content<'_>,
    manifest: &Manifest,
    form: Form,
    (top, inner): (&Path, &str),
    replaced: Option<&Path>,
    durability: Durability,
) -> Result<()> {
    manifest.entries().keys().map(RelPath::as_str).chain([inner]).try_for_each(check_path)?;
    let inner = Path::new(inner);
    let mut folders = BTreeSet::new();
    let flat = matches!(manifest.entries().values().collect::<Vec<_>>()[..], [Node::File { .. }]);
    if form == Form::File && !flat {
        let message = format!("version {} is not one file", manifest.version().short());
        return Err(Error::integrity(ErrorCode::BadBlob, message));
    }
    for (entry, node) in manifest.entries() {
        let under = |skill: &Path| form.file_in(skill, entry.as_str());
        let file = under(inner);
        let path = top.join(under(inner));
        if let Some(alias) = platform::alias_in(top, &file) {
            return Err(case_clash(alias.strip_prefix(inner).unwrap_or(alias)));
        }
        let folder = file.parent().unwrap_or(Path::new(""));
        create_folders(top, folder, durability).while_trying("create", &path)?;
        folders.extend(folder.ancestors().map(Path::to_owned));
        match node {
            Node::Link(target) => durability
                .create_with(&path, || platform::write_link(target.as_ref(), &path))
                .while_trying("create", &path)?,
            Node::File { blob, exec } => {
                let bytes = content.blob(*blob).map_err(|error| error.within(entry))?;
                let old = replaced.and_then(|skill| under(skill).symlink_metadata().ok());
                let old = old.filter(fs::Metadata::is_file);
                let write = || {
                    let mut file = platform::create_file(&path, *exec, old.as_ref())?;
                    file.write_all(&bytes).map(|()| file)
                };
                let file = durability.write_with(&path, write).while_trying("write", &path)?;
                durability.sync_file(&file, &path)?;
            }
        }
    }
    for folder in folders {
        let old = folder.strip_prefix(inner).ok().zip(replaced).map(|(rest, old)| old.join(rest));
        let dir = top.join(folder);
        if let Some(old) =
            old.and_then(|old| old.symlink_metadata().ok()).filter(fs::Metadata::is_dir)
        {
            platform::inherit_folder_permissions(&dir, &old).while_trying("write", &dir)?;
        }
        durability.sync(&dir)?;
    }
    Ok(())
}

/// The error for a path that reaches something with another name.
pub(super) fn case_clash(path: &Path) -> Error {
    let message = format!(
        "this disk takes {} for a name that is spelled differently, such as in another case",
        platform::with_slashes(path)
    );
    Error::refused(ErrorCode::Conflict, message, "have one of the two renamed")
}
