//! Who may read, write and run a file. On Windows a new file takes that from its folder, and there is
//! no execute bit.
#![cfg_attr(windows, expect(unused_variables, unused_mut))]

use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::path::Path;
#[cfg(unix)]
use std::{
    fs::Permissions,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
};

use tempfile::NamedTempFile;

/// Whether a file's owner may execute it.
pub fn is_executable(file: &Metadata) -> bool {
    cfg_select! {
        unix => { file.permissions().mode() & 0o100 != 0 }
        windows => { false }
    }
}

/// Whether a file's mode keeps other users out.
pub fn is_private(file: &Metadata) -> bool {
    cfg_select! {
        unix => { file.permissions().mode() & 0o077 == 0 }
        windows => { true }
    }
}

/// Creates a file. Given the one that it `replaces`, it keeps those permissions, with the execute
/// bits made to agree with `exec`.
pub fn create_file(path: &Path, exec: bool, replaces: Option<&Metadata>) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(if exec { 0o777 } else { 0o666 });
    let file = options.write(true).create_new(true).open(path)?;
    #[cfg(unix)]
    if let Some(old) = replaces {
        let mode = old.permissions().mode();
        let execute = match (exec, is_executable(old)) {
            (false, _) => 0,
            (true, true) => mode & 0o111,
            (true, false) => (mode & 0o444) >> 2 | 0o100,
        };
        file.set_permissions(Permissions::from_mode(mode & 0o666 | execute))?;
    }
    Ok(file)
}

/// Gives `dir` the permissions of the folder that it `replaces`, and all of its owner's.
pub fn inherit_folder_permissions(dir: &Path, replaces: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(dir, Permissions::from_mode(replaces.permissions().mode() | 0o700))?;
    Ok(())
}

/// Creates a file that only its owner may read.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create_new(true).open(path)
}

/// Makes a directory that only its owner may enter, and any that lead to it.
pub fn create_private_dirs(dir: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(dir)
}

/// A temporary file with the permissions that any new file would have.
pub fn temporary_file_in(dir: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(dir)
}

/// Fails unless this user may make entries in `dir`.
pub fn require_writable(dir: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { Ok(rustix::fs::access(dir, rustix::fs::Access::WRITE_OK)?) }
        windows => {
            use std::os::windows::fs::OpenOptionsExt;
            const ADD_FILE: u32 = 2;
            let mut options = File::options();
            options.access_mode(ADD_FILE).custom_flags(super::files::BACKUP_SEMANTICS);
            options.open(dir).map(drop)
        }
    }
}

/// Lets the owner delete what is in `dir`, read-only folders included.
pub fn make_deletable(dir: &Path) -> io::Result<()> {
    if dir.symlink_metadata()?.is_dir() {
        #[cfg(unix)]
        fs::set_permissions(dir, Permissions::from_mode(0o700))?;
        fs::read_dir(dir)?.try_for_each(|entry| make_deletable(&entry?.path()))?;
    }
    Ok(())
}
