//! File operations that can be made to survive a power cut. Every change to a ledger or to a folder
//! of skills goes through here, and so does every fsync.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

#[cfg(feature = "simulator")]
use crate::simulator::{Call, Simulator};
use crate::{Error, IoContext, platform};

/// Runs the closure `$real`, which does what `$call` describes. A simulator may intercept it.
#[cfg(feature = "simulator")]
macro_rules! carry_out {
    ($durability:expr, $call:expr, $real:expr) => {
        $durability.simulate($call, $real)
    };
}

/// Runs the closure `$real`. With no simulator to read it, `$call` is not compiled.
#[cfg(not(feature = "simulator"))]
macro_rules! carry_out {
    ($durability:expr, $call:expr, $real:expr) => {
        $real()
    };
}

/// Whether a write waits for the disk.
#[derive(Debug, Clone, Copy, Default)]
pub enum Durability {
    /// An acknowledged write survives a power cut.
    #[default]
    Synced,
    /// An acknowledged write survives only the death of the process. This is for throwaway data.
    Unsynced,
    /// A test stands in for the disk.
    #[cfg(feature = "simulator")]
    Simulated(&'static dyn Simulator),
}

impl Durability {
    /// Runs `create`, which makes a file, a link or a directory at `path`.
    #[cfg_attr(not(feature = "simulator"), expect(unused_variables))]
    pub fn create_with<T>(
        self,
        path: &Path,
        create: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        carry_out!(self, Call::Create(path), create)
    }

    /// Runs `write`, which changes the bytes of the file at `path`.
    #[cfg_attr(not(feature = "simulator"), expect(unused_variables))]
    pub fn write_with<T>(
        self,
        path: &Path,
        write: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        carry_out!(self, Call::Write(path), write)
    }

    /// Swaps what is at two paths. See [`platform::exchange`].
    pub fn exchange(self, first: &Path, second: &Path) -> io::Result<()> {
        let real = || platform::exchange(first, second);
        carry_out!(self, Call::Exchange(first, second), real)
    }

    /// Waits until an open file's bytes are on disk.
    pub fn sync_file(self, file: &File, path: &Path) -> Result<(), Error> {
        let real = || if matches!(self, Self::Synced) { file.sync_all() } else { Ok(()) };
        carry_out!(self, Call::Sync(path), real).while_trying("sync", path)
    }

    /// Waits until a directory's entries are on disk, or the bytes of a file that is not open.
    pub fn sync(self, dir: &Path) -> Result<(), Error> {
        let real = || if matches!(self, Self::Synced) { platform::sync_path(dir) } else { Ok(()) };
        carry_out!(self, Call::Sync(dir), real).while_trying("sync", dir)
    }

    /// Makes a directory and any that lead to it. The caller syncs them, if they matter.
    pub fn make_dirs(self, dir: &Path) -> Result<(), Error> {
        if dir.is_dir() {
            return Ok(());
        }
        self.create_with(dir, || fs::create_dir_all(dir)).while_trying("create", dir)
    }

    /// Makes a directory and any that lead to it, and syncs the parent of each new one.
    pub fn create_dirs(self, dir: &Path) -> Result<(), Error> {
        let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.is_dir()).collect();
        self.make_dirs(dir)?;
        missing.iter().filter_map(|dir| dir.parent()).try_for_each(|parent| self.sync(parent))
    }

    /// Writes to an open file.
    pub fn write(self, mut file: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.write_with(path, || file.write_all(bytes))
    }

    /// Moves a file or a directory. The caller syncs the directories.
    pub fn rename(self, from: &Path, to: &Path) -> io::Result<()> {
        let real = || platform::rename(from, to);
        carry_out!(self, Call::Rename(from, to), real)
    }

    /// Deletes a file or a whole tree, and never follows a link.
    pub fn remove(self, path: &Path) -> io::Result<()> {
        let is_dir = path.symlink_metadata()?.is_dir();
        let real = || if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        carry_out!(self, Call::Remove(path), real)
    }

    /// Gives `path` these bytes in one step, by way of a file in `scratch`. The caller syncs the
    /// directory, since one sync can serve many files.
    pub fn place(self, path: &Path, bytes: &[u8], scratch: &Path) -> Result<(), Error> {
        let write = |mut file: &File| file.write_all(bytes).map(|()| path.to_owned());
        self.place_with(path, scratch, write).map(drop)
    }

    /// Like [`Self::place`], for a file that `write` fills and then names. Errors are about `shown`.
    pub(crate) fn place_with(
        self,
        shown: &Path,
        scratch: &Path,
        write: impl FnOnce(&File) -> io::Result<PathBuf>,
    ) -> Result<PathBuf, Error> {
        let made = platform::temporary_file_in(scratch);
        let (file, draft) = made.and_then(|file| Ok(file.keep()?)).while_trying("write", shown)?;
        let placed = self
            .write_with(&draft, || write(&file))
            .while_trying("write", shown)
            .and_then(|path| {
                self.sync_file(&file, &draft)?;
                self.rename(&draft, &path).while_trying("write", shown).map(|()| path)
            });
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
        self.sync(dir)
    }
}
