//! Every change to a ledger or a root goes through here, and so does every fsync.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{Error, IoContext};

/// Whether a write waits for the disk.
#[derive(Debug, Clone, Copy, Default)]
pub enum Durability {
    /// What is acknowledged survives a power cut.
    #[default]
    Synced,
    /// It survives only the death of the process. For throwaway ledgers.
    Unsynced,
    /// A test stands in for the disk.
    Simulated(&'static dyn Simulator),
}

/// A call that changes what is on disk, or what would be after a power cut.
#[derive(Debug, Clone, Copy)]
pub enum Call<'a> {
    /// Makes a file, a link or a directory, with any directories that lead to it.
    Create(&'a Path),
    /// Changes a file's bytes.
    Write(&'a Path),
    /// Moves the first over the second.
    Rename(&'a Path, &'a Path),
    /// Swaps the two.
    Exchange(&'a Path, &'a Path),
    /// Deletes a file or a whole tree.
    Remove(&'a Path),
    /// Waits for a file's bytes or a directory's entries.
    Sync(&'a Path),
}

/// A disk that may fail, and the source of chance, so that a seed decides a whole run.
pub trait Simulator: Sync + fmt::Debug {
    /// Carries a call out by way of `real`, or does not, and answers as it likes.
    fn call(&self, call: Call<'_>, real: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()>;

    /// Stands in for the system's random bytes.
    fn fill(&self, bytes: &mut [u8]);
}

impl Durability {
    /// Runs `real`, which does what `call` says.
    pub fn call<T>(self, call: Call<'_>, real: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let Self::Simulated(disk) = self else { return real() };
        let (mut real, mut result) = (Some(real), None);
        disk.call(call, &mut || {
            real.take().map_or(Ok(()), |real| real().map(|value| result = Some(value)))
        })?;
        result.ok_or_else(|| io::Error::other("the call was not carried out"))
    }

    /// Waits until an open file's bytes are on disk.
    pub fn sync_file(self, file: &File, path: &Path) -> Result<(), Error> {
        let real = || if matches!(self, Self::Synced) { file.sync_all() } else { Ok(()) };
        self.call(Call::Sync(path), real).while_trying("sync", path)
    }

    /// Waits until a directory's entries are on disk.
    pub fn sync_dir(self, dir: &Path) -> Result<(), Error> {
        match self {
            Self::Unsynced => Ok(()),
            _ => self.sync_file(&File::open(dir).while_trying("open", dir)?, dir),
        }
    }

    /// Makes a directory and any that lead to it. The caller syncs them, if they matter.
    pub fn make_dirs(self, dir: &Path) -> Result<(), Error> {
        if dir.is_dir() {
            return Ok(());
        }
        self.call(Call::Create(dir), || fs::create_dir_all(dir)).while_trying("create", dir)
    }

    /// The same, each one durably.
    pub fn create_dirs(self, dir: &Path) -> Result<(), Error> {
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.is_dir()).collect();
        self.make_dirs(dir)?;
        missing.iter().filter_map(|dir| dir.parent()).try_for_each(|parent| self.sync_dir(parent))
    }

    /// Writes to an open file.
    pub fn write(self, mut file: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.call(Call::Write(path), || file.write_all(bytes))
    }

    /// Moves a file or a directory. The caller syncs the directories.
    pub fn rename(self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Call::Rename(from, to), || fs::rename(from, to))
    }

    /// Deletes a file or a whole tree, and never follows a link.
    pub fn remove(self, path: &Path) -> io::Result<()> {
        let is_dir = path.symlink_metadata()?.is_dir();
        self.call(Call::Remove(path), || {
            if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        })
    }

    /// Gives `path` these bytes in one step, by way of a file in `scratch`. The caller syncs the
    /// directory, since one sync can serve many files.
    pub fn place(self, path: &Path, bytes: &[u8], scratch: &Path) -> Result<(), Error> {
        let made = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(scratch);
        let (file, draft) = made.and_then(|file| Ok(file.keep()?)).while_trying("write", path)?;
        let placed = self
            .write(&file, &draft, bytes)
            .while_trying("write", path)
            .and_then(|()| self.sync_file(&file, &draft))
            .and_then(|()| self.rename(&draft, path).while_trying("write", path));
        if placed.is_err() {
            let _ = self.remove(&draft);
        }
        placed
    }

    /// Gives `path` these bytes in one step, durably.
    pub fn replace(self, path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let dir = path.parent().unwrap_or(path);
        self.create_dirs(dir)?;
        self.place(path, bytes, dir)?;
        self.sync_dir(dir)
    }
}
