//! Finding a ledger, and the handle that every operation starts from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use evoledger_ledger::{FileStore, Store};

use crate::disk::resolve;
use crate::{Environment, Error, Result};

/// The directory that holds a project's ledger.
pub(crate) const LEDGER_DIR: &str = ".evoledger";

/// A ledger and the skill folders that it tracks.
///
/// It holds no lock and no open file between calls, so it may be kept for as long as a server runs.
#[derive(Clone)]
pub struct Project {
    pub(crate) env: Environment,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) ledger_dir: PathBuf,
    pub(crate) request: Option<String>,
    pub(crate) moves: bool,
    dir: PathBuf,
}

impl Project {
    /// Finds the ledger that `env` names, or the nearest one upwards.
    pub fn open(env: Environment) -> Result<Self> {
        let (found, searched) = match &env.ledger {
            Some(_) => {
                let dir = named_ledger_dir(&env)?;
                (Some(dir.clone()).filter(|dir| dir.is_dir()), format!("at {}", dir.display()))
            }
            None => {
                let mut upwards = env.cwd.ancestors().map(|dir| dir.join(LEDGER_DIR));
                (upwards.find(|dir| dir.is_dir()), format!("in or above {}", env.cwd.display()))
            }
        };
        let dir = found.ok_or_else(|| {
            let hint = "start one with `evoledger init`, or name one with --ledger PATH";
            Error::input("no_ledger", format!("there is no ledger {searched}"), hint)
        })?;
        if !FileStore::exists(&dir) {
            return Err(no_log(&dir));
        }
        Ok(Self::at(env, &dir))
    }

    pub(crate) fn at(env: Environment, ledger_dir: &Path) -> Self {
        // The project is where the ledger is reached from, even if that is a link to elsewhere.
        let parent = ledger_dir.file_name().and(ledger_dir.parent());
        let dir = parent.map_or_else(|| resolve(&ledger_dir.join("..")), resolve);
        let ledger_dir = resolve(ledger_dir);
        let store = Arc::new(FileStore::new(&ledger_dir, env.durability()));
        Self { env, store, ledger_dir, request: None, moves: false, dir }
    }

    /// The directory that holds the ledger's own, and that roots are named from.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// A text that differs after anything has written to the log. It is cheap enough to poll.
    pub fn stamp(&self) -> Result<String> {
        Ok(self.store.stamp()?)
    }

    /// A handle for one write that is safe to retry: while `id` is among the recent requests, the
    /// same write returns its first receipt and changes nothing.
    #[must_use]
    pub fn with_request_id(&self, id: impl Into<String>) -> Self {
        Self { request: Some(id.into()), ..self.clone() }
    }

    /// A handle whose writes are put to the other people as a motion, if policy wants more than one.
    #[must_use]
    pub fn by_motion(&self) -> Self {
        Self { moves: true, ..self.clone() }
    }

    /// The same project, over the ledger in another directory.
    pub(crate) fn reading(&self, dir: &Path) -> Result<Self> {
        let store = FileStore::exists(dir).then(|| FileStore::new(dir, self.env.durability()));
        Ok(self.with_store(Arc::new(store.ok_or_else(|| no_log(dir))?)))
    }

    /// The same project, over another store.
    pub(crate) fn with_store(&self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self.clone() }
    }

    /// A path as the user gave it, made absolute.
    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        let from_home = path.strip_prefix("~").ok().zip(self.env.home.as_ref());
        let path =
            from_home.map_or_else(|| self.env.cwd.join(path), |(rest, home)| home.join(rest));
        path.components().collect()
    }

    /// A path in the form that is shortest to read from the working directory.
    pub(crate) fn shown(&self, path: &Path) -> String {
        let inside = path.strip_prefix(resolve(&self.env.cwd)).ok();
        inside.filter(|path| path.file_name().is_some()).unwrap_or(path).display().to_string()
    }

    /// A file that only this machine has.
    pub(crate) fn local(&self, name: &str) -> PathBuf {
        self.ledger_dir.join("local").join(name)
    }
}

/// The ledger directory that `env` names, or the one in the working directory.
pub(crate) fn named_ledger_dir(env: &Environment) -> Result<PathBuf> {
    let Some(named) = &env.ledger else { return Ok(env.cwd.join(LEDGER_DIR)) };
    // Only the scheme is repeated, since the rest may hold a password.
    if let Some((scheme, _)) = named.to_string_lossy().split_once("://") {
        let message = format!("a ledger cannot be kept at a {scheme}:// address");
        return Err(Error::input(
            "unsupported",
            message,
            "give the path of a project or its .evoledger",
        ));
    }
    let path = env.cwd.join(named);
    let is_ledger =
        path.ends_with(LEDGER_DIR) || (FileStore::exists(&path) && !path.join(LEDGER_DIR).is_dir());
    Ok(if is_ledger { path } else { path.join(LEDGER_DIR) })
}

pub(crate) fn no_log(ledger_dir: &Path) -> Error {
    Error::integrity("no_log", format!("{} has no log.jsonl", ledger_dir.display()))
}
