//! Finding a ledger, and the handle that every operation starts from.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use evoledger_ledger::{Address, FileStore, Lock, Store};

use crate::disk::{Ignore, resolve};
use crate::remote::{Remote, address_in};
use crate::{Environment, Error, Result};

/// The directory that holds a project's ledger.
pub(crate) const LEDGER_DIR: &str = ".evoledger";

type CompiledIgnore = (Vec<String>, Ignore);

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
    pub(crate) remote: Option<Remote>,
    pub(crate) last_ignore: Arc<Mutex<Option<CompiledIgnore>>>,
    dir: PathBuf,
}

impl Project {
    /// Finds the ledger that `env` names, or the nearest one upwards.
    pub fn open(env: Environment) -> Result<Self> {
        Self::find(env)?.join()
    }

    /// The same, but a folder that has no ledger is left as it is.
    pub(crate) fn find(env: Environment) -> Result<Self> {
        if let Some(address) = address_in(env.ledger.as_deref())? {
            return Self::at_address(env, address);
        }
        let (found, searched) = match &env.ledger {
            Some(_) => {
                let dir = named_ledger_dir(&env);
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
        Self::at(env, &dir).reading(&dir)
    }

    pub(crate) fn at(env: Environment, ledger_dir: &Path) -> Self {
        // The project is where the ledger is reached from, even if that is a link to elsewhere.
        let parent = ledger_dir.file_name().and(ledger_dir.parent());
        let dir = parent.map_or_else(|| resolve(&ledger_dir.join("..")), resolve);
        let ledger_dir = resolve(ledger_dir);
        let store = Arc::new(FileStore::new(&ledger_dir, env.durability()));
        Self {
            env,
            store,
            ledger_dir,
            request: None,
            moves: false,
            remote: None,
            last_ignore: Arc::default(),
            dir,
        }
    }

    /// The directory that holds the ledger's own, and that roots are named from.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// A text that differs after anything has written to the log. It is cheap enough to poll.
    pub fn stamp(&self) -> Result<String> {
        Ok(format!("{} {}", self.store.stamp()?, self.store.size()?))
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
        let project = Self {
            remote: None,
            ..self.with_store(Arc::new(FileStore::new(dir, self.env.durability())))
        };
        let project = project.located(dir, address_in(self.env.ledger.as_deref())?)?;
        if project.remote.is_none() && !FileStore::exists(dir) {
            return Err(no_log(dir));
        }
        Ok(project)
    }

    /// The project's own directory as a store, whether or not the ledger is kept there.
    pub(crate) fn files(&self) -> FileStore {
        FileStore::new(&self.ledger_dir, self.env.durability())
    }

    /// Waits until no one else is writing: in this project, and then in any that shares its ledger.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let own = self.files().lock()?;
        Ok(Box::new((self.remote.as_ref().map(|_| self.store.lock()).transpose()?, own)))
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
pub(crate) fn named_ledger_dir(env: &Environment) -> PathBuf {
    let named = env.ledger.as_ref().filter(|named| !Address::is_meant(&named.to_string_lossy()));
    named.map_or_else(|| env.cwd.join(LEDGER_DIR), |named| ledger_dir_at(&env.cwd.join(named)))
}

/// `path` if it is a ledger directory, or else that of the project which it is.
pub(crate) fn ledger_dir_at(path: &Path) -> PathBuf {
    let is_ledger =
        path.ends_with(LEDGER_DIR) || (FileStore::exists(path) && !path.join(LEDGER_DIR).is_dir());
    if is_ledger { path.to_owned() } else { path.join(LEDGER_DIR) }
}

pub(crate) fn no_log(ledger_dir: &Path) -> Error {
    Error::integrity("no_log", format!("{} has no log.jsonl", ledger_dir.display()))
}
