//! Reading, locking, syncing, moving and linking files.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

/// The flag without which Windows opens no directory.
#[cfg(windows)]
pub(super) const BACKUP_SEMANTICS: u32 = 0x0200_0000;

/// Fills `buffer` from `offset` on. Several threads may do so on one file at once.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset) }
        // A read from a disk is short only at the end of the file.
        windows => {
            let length = std::os::windows::fs::FileExt::seek_read(file, buffer, offset)?;
            if length == buffer.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        }
    }
}

/// Writes `bytes` from `offset` on.
pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::FileExt::write_all_at(file, bytes, offset) }
        windows => {
            let mut file = file;
            io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
            file.write_all(bytes)
        }
    }
}

/// A text that differs after any write to a file, and for any copy of the file.
pub fn fingerprint(file: &Metadata) -> String {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            let (inode, size, written) = (file.ino(), file.len(), file.mtime());
            format!("{inode} {size} {written} {}.{}", file.ctime(), file.ctime_nsec())
        }
        windows => {
            use std::os::windows::fs::MetadataExt;
            format!("{} {} {}", file.creation_time(), file.len(), file.last_write_time())
        }
    }
}

/// Opens a file whose lock speaks for `path`, and stops nobody from reading or writing that. On
/// Windows a lock would, so there it is the file `stand_in`.
pub(crate) fn open_to_lock(path: &Path, stand_in: &Path) -> io::Result<File> {
    if cfg!(windows) {
        fs::create_dir_all(stand_in.parent().unwrap_or(stand_in))?;
        File::options().write(true).create(true).truncate(false).open(stand_in)
    } else {
        File::open(path)
    }
}

/// Waits until a file's bytes, or a directory's entries, are on disk.
pub(crate) fn sync_path(path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { File::open(path)?.sync_all() }
        windows => {
            use std::os::windows::fs::OpenOptionsExt;
            const INVALID_FUNCTION: i32 = 1;
            let opened = File::options().write(true).custom_flags(BACKUP_SEMANTICS).open(path);
            match opened.and_then(|file| file.sync_all()) {
                // Only what this user may write can be synced, and no directory of a network share.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
                Err(error) if error.raw_os_error() == Some(INVALID_FUNCTION) => Ok(()),
                synced => synced,
            }
        }
    }
}

/// Moves a file or a directory.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    // On Windows nothing can be moved while a virus scanner or an indexer has a file in it open.
    let is_held_open = |error: &io::Error| {
        cfg!(windows)
            && (error.kind() == io::ErrorKind::PermissionDenied
                || error.raw_os_error() == Some(SHARING_VIOLATION))
    };
    for millis in [1, 10, 50, 200, 750] {
        match fs::rename(from, to) {
            Err(error) if is_held_open(&error) => std::thread::sleep(Duration::from_millis(millis)),
            moved => return moved,
        }
    }
    fs::rename(from, to)
}

/// What can be kept of a `lock` while the folder that has its file is moved. Windows moves no folder in
/// which a file is open, so there the move itself fails if someone else takes the lock.
pub fn kept_for_move<T>(lock: T) -> Option<T> {
    cfg!(unix).then_some(lock)
}

/// Swaps what is at two paths in one step. It fails as `Unsupported` on Windows and on network file
/// systems.
pub fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    cfg_select! {
        unix => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            use rustix::io::Errno;
            match renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE) {
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    Err(io::ErrorKind::Unsupported.into())
                }
                exchanged => Ok(exchanged?),
            }
        }
        windows => {
            let _ = (first, second);
            Err(io::ErrorKind::Unsupported.into())
        }
    }
}

/// Whether a rename between two directories would stay on one mount.
pub fn same_mount(a: &Path, b: &Path) -> bool {
    cfg_select! {
        // Device numbers do not tell bind mounts apart, so this also tries to rename a file that does
        // not exist. Linux reports a rename across mounts before it looks for the file.
        unix => {
            use std::os::unix::fs::MetadataExt;
            let probe = fs::rename(a.join(".evoledger-probe-from"), b.join(".evoledger-probe-to"));
            let device = |dir: &Path| dir.metadata().map(|found| found.dev()).ok();
            device(a) == device(b)
                && !probe.is_err_and(|error| error.kind() == io::ErrorKind::CrossesDevices)
        }
        windows => {
            let drive = |dir| Some(super::canonicalize(dir).ok()?.iter().next()?.to_owned());
            drive(a) == drive(b)
        }
    }
}

/// Makes a symbolic link. On Windows, where that takes a privilege, it makes a file that holds the
/// target, as git does.
pub fn write_link(target: &Path, path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::symlink(target, path) }
        windows => {
            let mut file = File::create_new(path)?;
            file.write_all(target.as_os_str().as_encoded_bytes())?;
            file.sync_all()
        }
    }
}

/// Makes `path` another name for the file at the real path `original`, without copying it.
pub fn refer_to(original: &Path, path: &Path) -> io::Result<()> {
    if cfg!(windows) { fs::hard_link(original, path) } else { write_link(original, path) }
}

/// Connects to a Unix socket, where a read waits at most `patience`, or to a named pipe on Windows.
pub fn connect(path: &Path, patience: Duration) -> io::Result<impl Read + Write + use<>> {
    cfg_select! {
        unix => {
            let stream = std::os::unix::net::UnixStream::connect(path)?;
            stream.set_read_timeout(Some(patience)).map(|()| stream)
        }
        windows => {
            let _ = patience;
            // Git Bash keeps a plain file where its agent's socket would be, and that must not be written.
            if !path.as_os_str().as_encoded_bytes().starts_with(br"\\.\pipe\") {
                return Err(io::ErrorKind::Unsupported.into());
            }
            File::options().read(true).write(true).open(path)
        }
    }
}
