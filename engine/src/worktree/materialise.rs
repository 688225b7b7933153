//! Writes a stored version of a skill out as files, in a new location.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use evoledger_ledger::{Durability, IoContext};
use evoledger_schemas::{Form, Manifest, Node};

use crate::error::{Error, ErrorCode, Result};
use crate::project::Content;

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
    (top, inner): (&Path, &Path),
    replaced: Option<&Path>,
    durability: Durability,
) -> Result<()> {
    let mut folders = BTreeSet::new();
    let flat = matches!(manifest.entries().values().collect::<Vec<_>>()[..], [Node::File { .. }]);
    if form == Form::File && !flat {
        let message = format!("version {} is not one file", manifest.version().short());
        return Err(Error::integrity(ErrorCode::BadBlob, message));
    }
    for (entry, node) in manifest.entries() {
        let under = |skill: &Path| match form {
            Form::Folder | Form::Plugin | Form::Top => skill.join(entry.as_str()),
            Form::File => skill.to_owned(),
        };
        let file = under(inner);
        let path = top.join(under(inner));
        let folder = file.parent().unwrap_or(Path::new(""));
        create_folders(top, folder, durability).while_trying("create", &path)?;
        folders.extend(folder.ancestors().map(Path::to_owned));
        match node {
            Node::Link(target) => durability
                .create_with(&path, || symlink(target, &path))
                .while_trying("create", &path)?,
            Node::File { blob, exec } => {
                let bytes = content.blob(*blob).map_err(|error| error.within(entry))?;
                let old = replaced.and_then(|skill| under(skill).symlink_metadata().ok());
                let old = old.filter(fs::Metadata::is_file).map(|old| old.permissions().mode());
                let file = durability
                    .write_with(&path, || write_file(&path, &bytes, *exec, old))
                    .while_trying("write", &path)?;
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
            let mode = Permissions::from_mode(old.permissions().mode() | 0o700);
            fs::set_permissions(&dir, mode).while_trying("write", &dir)?;
        }
        durability.sync_dir(&dir)?;
    }
    Ok(())
}

/// Creates a file. Given `old_mode`, it keeps those permissions, with the execute bits made to
/// agree with `exec`.
fn write_file(path: &Path, bytes: &[u8], exec: bool, old_mode: Option<u32>) -> io::Result<File> {
    let mode = if exec { 0o777 } else { 0o666 };
    let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
    if let Some(old) = old_mode {
        let execute = match (exec, old & 0o100 != 0) {
            (false, _) => 0,
            (true, true) => old & 0o111,
            (true, false) => (old & 0o444) >> 2 | 0o100,
        };
        file.set_permissions(Permissions::from_mode(old & 0o666 | execute))?;
    }
    file.write_all(bytes)?;
    Ok(file)
}
