//! Resolves paths and reads files within the size limit. It also maps roots, the tracked
//! directories of skills, between their paths on record and their directories on this machine.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use evoledger_formats::text::decode;
use evoledger_ledger::{IoContext, platform};
use evoledger_projections::Root;
use evoledger_schemas::{Place, RootPath, limits};

use super::Project;
use super::snapshot::Snapshot;
use crate::error::{Error, ErrorCode, Refusal, Result};

/// The real path of `path`, with every link followed, even if its end does not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: u8) -> PathBuf {
        if let Ok(real) = platform::canonicalize(path) {
            return real;
        }
        let Some((parent, last)) = path.parent().zip(path.components().next_back()) else {
            return path.to_owned();
        };
        let parent = follow(parent, links_left);
        if last == Component::ParentDir {
            return parent.parent().unwrap_or(&parent).to_owned();
        }
        match fs::read_link(parent.join(last)) {
            Ok(target) if links_left > 0 => follow(&parent.join(target), links_left - 1),
            _ => parent.join(last),
        }
    }
    follow(path, 8)
}

/// Fails unless a relative path from the record can be written on this system, and stays in its folder.
pub(crate) fn check_path(path: &str) -> Result<()> {
    platform::check_path(path).map_err(|why| {
        let message = format!("{path} cannot be written on this system: {why}");
        Error::input(ErrorCode::InvalidInput, message, "have it renamed on a system that can")
    })
}

/// Reads a regular file that is within the size limit.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    // Looked at first because opening a pipe would wait for a writer.
    let metadata = path.metadata().while_trying("read", path)?;
    if !metadata.is_file() {
        let message = format!("{} is not a regular file", path.display());
        return Err(Error::input(
            ErrorCode::InvalidInput,
            message,
            "save it to a file, and name that",
        ));
    }
    let mut bytes = Vec::new();
    if metadata.len() <= limits::FILE_BYTES {
        bytes.reserve(metadata.len() as usize);
        let file = File::open(path).while_trying("read", path)?;
        file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).while_trying("read", path)?;
    }
    check_size(path, metadata.len().max(bytes.len() as u64))?;
    Ok(bytes)
}

/// Reads a text file that a person or a tool saved.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(decode(&read_file(path)?).map_err(|error| error.within(path.display()))?)
}

/// Fails if a file of this many `bytes` is past the size limit.
pub(crate) fn check_size(path: &Path, bytes: u64) -> Result<()> {
    let message = || {
        let size = bytes.div_ceil(1 << 20);
        let limit = limits::FILE_BYTES >> 20;
        format!("{} has {size} MiB, and the limit for one file is {limit} MiB", path.display())
    };
    let too_large = || Error::input(ErrorCode::TooLarge, message(), "use a smaller file");
    (bytes <= limits::FILE_BYTES).then_some(()).ok_or_else(too_large)
}

/// A temporary folder, away from where any agent loads skills.
pub(crate) fn scratch_dir() -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("evoledger-").tempdir().map_err(|error| {
        Error::input(
            ErrorCode::Io,
            format!("cannot make a temporary folder: {error}"),
            "set TMPDIR",
        )
    })
}

impl Project {
    /// Returns the path to put on record for a root. It is relative to the project or to `~`, so
    /// that a clone on another machine finds its own directory.
    pub(crate) fn root_path(&self, dir: &Path) -> Result<RootPath> {
        let real = real_path(dir);
        let under = |dir: &Path, top: &Path| dir.strip_prefix(top).ok().map(Path::to_owned);
        // A link inside the project is named as it is, since its target may differ in a clone.
        let as_given = under(dir, self.dir()).filter(|path| path.iter().all(|part| part != ".."));
        let in_home = self.env.home.as_deref().and_then(|home| under(&real, &real_path(home)));
        let path = match (as_given.or_else(|| under(&real, self.dir())), in_home) {
            (Some(path), _) if path.starts_with("~") || path.as_os_str().is_empty() => {
                Path::new(".").join(path)
            }
            (Some(path), _) => path,
            (None, Some(path)) => Path::new("~").join(path),
            (None, None) => pathdiff::diff_paths(&real, self.dir()).unwrap_or_default(),
        };
        let text = platform::recorded_name(&path).ok_or_else(|| {
            Error::input(
                ErrorCode::InvalidInput,
                format!("{} is not UTF-8", dir.display()),
                "rename it",
            )
        })?;
        Ok(text.trim_end_matches('/').parse()?)
    }

    /// The real directory that a root's path stands for on this machine.
    pub(crate) fn root_dir(&self, path: &RootPath) -> Result<PathBuf> {
        let dir = match Path::new(path.as_str()).strip_prefix("~") {
            Err(_) => self.dir().join(path.as_str()),
            Ok(rest) => self.env.home.as_ref().map(|home| home.join(rest)).ok_or_else(|| {
                let message = format!("the root {path} is in a home directory, and none is known");
                Error::input(ErrorCode::NoHome, message, "set HOME")
            })?,
        };
        Ok(real_path(&dir))
    }
}

impl Snapshot<'_> {
    pub(crate) fn root_dir(&self, root: &Root) -> Result<PathBuf> {
        self.project.root_dir(&root.path)
    }

    /// The real directory of the root that `place` is in.
    pub(crate) fn root_dir_of(&self, place: &Place) -> Result<PathBuf> {
        let root = self.state.root(&place.root);
        self.root_dir(root.ok_or_else(|| Refusal::RootRemoved(place.root.clone()))?)
    }

    /// The entry in its root that is the skill at `place`. That entry may be a link.
    pub(crate) fn path_of(&self, place: &Place) -> Result<PathBuf> {
        check_path(place.path.as_str())?;
        let mut path = self.root_dir_of(place)?;
        path.extend(place.in_root());
        Ok(path)
    }

    /// Refuses a destination for files that lies in the ledger or, with `roots_too`, in a root.
    pub(crate) fn require_outside(&self, path: &Path, roots_too: bool) -> Result<()> {
        let real = real_path(path);
        let holds = |root: &&Root| self.root_dir(root).is_ok_and(|dir| real.starts_with(dir));
        let ledger = [&self.project.ledger_dir, &self.project.folder];
        let within = match self.state.roots().find(holds).filter(|_| roots_too) {
            _ if ledger.iter().any(|dir| real.starts_with(dir)) => "the ledger".to_owned(),
            Some(root) => format!("the root {}, where agents would load it", root.name),
            None => return Ok(()),
        };
        let message = format!("{} is inside {within}", self.project.display_path(path));
        Err(Error::input(ErrorCode::InvalidInput, message, "choose a path outside it"))
    }
}
