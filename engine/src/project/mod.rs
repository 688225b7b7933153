//! The layer that opens a ledger and reads it. Every operation starts from a [`Project`].
//!
//! It finds where the ledger is kept (`location`), folds the log into a state (`catch_up`), and
//! gives operations a [`Snapshot`] of that state with its blobs (`content`). It also holds the
//! user's keys and the last head that they saw. Records are appended by `transaction`, and skill
//! folders are handled by `worktree`.

mod catch_up;
mod censor;
mod content;
mod environment;
mod erased;
mod keys;
mod location;
mod outbox;
mod paths;
mod seen_head;
mod select;
mod snapshot;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use evoledger_ledger::{Address, FileStore, Lock, Store, platform};
use evoledger_projections::State;
use evoledger_schemas::{RecordHash, Timestamp};

pub(crate) use self::catch_up::{
    Access, OpenState, RECORDS_IN_MEMORY, later_format, require_cache_intact, seq_ranges,
};
pub(crate) use self::censor::{Censor, WITHHELD};
pub(crate) use self::content::{Content, UNKNOWN, Unstored};
pub(crate) use self::environment::WEBHOOK_VARIABLE;
pub use self::environment::{Environment, Progress};
pub(crate) use self::erased::LAST_ERASURE;
pub(crate) use self::keys::file::{KeyFile, parse_public};
pub(crate) use self::keys::{Identity, Keyring};
pub use self::keys::{OwnKey, own_key};
pub(crate) use self::location::branch::SharedBranch;
pub(crate) use self::location::database::address_in;
use self::location::is_project;
pub(crate) use self::location::pointer::{POINTER, Pointer, Remote, hide_from_git, prepare_backup};
pub(crate) use self::location::remotes::{Remotes, require_remote};
pub(crate) use self::location::work_tree::GitWorkTree;
pub(crate) use self::location::{COPIED, Location, ledger_in, ledger_in_folder, set_aside_at};
pub use self::outbox::HookSettings;
pub(crate) use self::outbox::{Observation, OpenSession, Outbox, Unsent};
pub(crate) use self::paths::{
    check_path, check_size, read_file, read_text, real_path, scratch_dir,
};
pub(crate) use self::select::{at_most_one, is_called, skill_label, skills_ever_called};
pub(crate) use self::snapshot::Snapshot;
use crate::error::{Error, ErrorCode, Result};

/// The directory that marks a project. It holds the ledger, or a pointer to it.
pub(crate) const LEDGER_DIR: &str = ".evoledger";

/// A ledger and the skill folders that it tracks.
///
/// It holds no lock and no open file between calls, so it may be kept for as long as a server runs.
#[derive(Clone)]
pub struct Project {
    pub(crate) env: Environment,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) location: Location,
    /// The ledger that must be in the store, if a pointer names one.
    pub(crate) expected: Option<RecordHash>,
    pub(crate) work_tree: Option<GitWorkTree>,
    /// The project's `.evoledger/`.
    pub(crate) folder: PathBuf,
    /// Where this machine keeps the ledger or its copy, and the cache.
    pub(crate) ledger_dir: PathBuf,
    /// Where this machine keeps what is true of one git working tree only. Outside git, this is
    /// `ledger_dir`.
    pub(crate) worktree_dir: PathBuf,
    /// The id that the caller has given its next write, so that a retry is recognised.
    pub(crate) request: Option<String>,
    /// Whether a write that needs more people becomes a motion, instead of being refused.
    pub(crate) by_motion: bool,
    /// The directory that holds `.evoledger/`.
    pub(crate) dir: PathBuf,
}

impl Project {
    /// Finds the ledger that `env` names, or the nearest one upwards.
    pub fn open(env: Environment) -> Result<Self> {
        Self::find(env)?.join_database()?.out_of_work_tree()
    }

    /// This project as it is now, for a server whose ledger may be shared or moved while it runs.
    pub fn reopened(&self) -> Result<Self> {
        Self::open(self.env.clone())
    }

    /// Finds the ledger, and changes nothing on disk.
    pub(crate) fn find(env: Environment) -> Result<Self> {
        let address = address_in(env.ledger.as_deref(), &env)?;
        let (found, searched) = if env.ledger.is_some() && address.is_none() {
            let folder = named_ledger_dir(&env);
            let exists = folder.is_dir() || folder.parent().is_some_and(is_project);
            (Some(folder.clone()).filter(|_| exists), format!("at {}", folder.display()))
        } else {
            let nearest = env.cwd.ancestors().find(|dir| is_project(dir));
            (nearest.map(|dir| dir.join(LEDGER_DIR)), format!("in or above {}", env.cwd.display()))
        };
        let folder = found.clone().unwrap_or_else(|| named_ledger_dir(&env));
        let here = Self::at(env.clone(), &folder);
        let project = here.clone().located(&here.folder, address)?;
        if project.is_shared()
            || FileStore::exists(&project.ledger_dir) && !project.is_empty_in_git()
        {
            return Ok(project);
        }
        // A clone has the ledger's branch even if the pointer has not been committed.
        let top = match (&here.work_tree, &found, &env.ledger) {
            (Some(tree), None, None) => Self::at(env, &tree.top.join(LEDGER_DIR)),
            _ => here,
        };
        top.on_fetched_branch().map(Ok).unwrap_or_else(|| match found {
            Some(_) if FileStore::exists(&project.ledger_dir) => Ok(project),
            Some(_) if project.expected.is_some() => Err(Error::input(
                ErrorCode::NoLedger,
                "this project's ledger is kept in git, and this is not a clone",
                "run the command in a clone of its repository",
            )),
            Some(_) => Err(no_log(&project.folder)),
            None => {
                let hint = "start one with `evoledger init`, or name one with --ledger PATH";
                Err(Error::input(
                    ErrorCode::NoLedger,
                    format!("there is no ledger {searched}"),
                    hint,
                ))
            }
        })
    }

    /// Whether the ledger belongs in git's directory, and no record is there.
    pub(crate) fn is_empty_in_git(&self) -> bool {
        matches!(self.location, Location::GitDir) && self.is_empty()
    }

    /// Returns a project whose ledger is the files in `folder`, ignoring any pointer there.
    pub(crate) fn at(env: Environment, folder: &Path) -> Self {
        // The project is where the ledger is reached from, even if that is a link to elsewhere.
        let parent = folder.file_name().and(folder.parent());
        let dir = parent.map_or_else(|| real_path(&folder.join("..")), real_path);
        let folder = real_path(folder);
        Self {
            store: Arc::new(FileStore::new(&folder, env.durability())),
            env,
            location: Location::Folder,
            expected: None,
            work_tree: GitWorkTree::around(&dir),
            ledger_dir: folder.clone(),
            worktree_dir: folder.clone(),
            folder,
            request: None,
            by_motion: false,
            dir,
        }
    }

    /// The directory that holds `.evoledger/`, and that roots are named from.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Whether that directory is in a git working tree.
    pub fn is_in_git(&self) -> bool {
        self.work_tree.is_some()
    }

    /// A text that differs after anything has written to the log. It is cheap enough to poll.
    pub fn stamp(&self) -> Result<String> {
        self.fetch()?;
        Ok(format!("{} {}", self.store.stamp()?, self.store.size()?))
    }

    /// A handle for one write that is safe to retry: while `id` is among the recent requests, the
    /// same write returns its first receipt and changes nothing.
    #[must_use]
    pub fn with_request_id(&self, id: impl Into<String>) -> Self {
        Self { request: Some(id.into()), ..self.clone() }
    }

    /// This project without the caller's request id, for a command that makes several writes.
    pub(crate) fn without_request_id(&self) -> Self {
        Self { request: None, ..self.clone() }
    }

    /// A handle whose writes are put to the other people as a motion, if policy wants more than one.
    #[must_use]
    pub fn by_motion(&self) -> Self {
        Self { by_motion: true, ..self.clone() }
    }

    /// This machine's folder for the ledger as a store, whether or not the ledger is kept there.
    pub(crate) fn files(&self) -> FileStore {
        FileStore::new(&self.ledger_dir, self.env.durability())
    }

    /// Waits until no one else is writing: on this machine, and then in any database. A ledger on a
    /// branch is fetched.
    pub(crate) fn lock(&self) -> Result<Lock> {
        match &self.location {
            Location::Branch(shared) => self.lock_branch(shared),
            Location::Database(address) => {
                let own = self.lock_files()?;
                let shared =
                    self.env.wait_for_writer(&address.to_string(), || self.store.lock())?;
                Ok(Box::new((shared, own)))
            }
            _ => self.lock_files(),
        }
    }

    /// Waits until no one else on this machine is writing.
    pub(crate) fn lock_files(&self) -> Result<Lock> {
        let files = self.files();
        if !files.is_locked() {
            return Ok(files.lock()?);
        }
        Ok(self.env.wait_for_writer(&self.display_path(&self.ledger_dir), || files.lock())?)
    }

    /// Packs the blobs if that is due, unless evoledger 0.1 can still read the log that `state` is of. A
    /// failure loses nothing, so it is only a warning. The caller holds the lock.
    pub(crate) fn pack_if_due(&self, state: &State) {
        if state.format() > 1
            && let Err(error) = self.store.pack_if_due()
        {
            (self.env.warn)(&format!("the ledger's files could not be packed: {error}"));
        }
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
    pub(crate) fn display_path(&self, path: &Path) -> String {
        let inside = path.strip_prefix(real_path(&self.env.cwd)).ok();
        platform::with_slashes(inside.filter(|path| path.file_name().is_some()).unwrap_or(path))
    }

    /// Returns the path of a state file that belongs to this machine and is never shared.
    pub(crate) fn machine_file(&self, name: &str) -> PathBuf {
        self.ledger_dir.join("local").join(name)
    }

    /// Returns the path of a state file that belongs to this working tree alone, because it
    /// describes the skills on disk.
    pub(crate) fn worktree_file(&self, name: &str) -> PathBuf {
        self.worktree_dir.join("local").join(name)
    }

    /// The instant that lies `age` before now.
    pub(crate) fn ago(&self, age: Duration) -> Timestamp {
        let age = i64::try_from(age.as_millis()).unwrap_or(i64::MAX);
        Timestamp::from_millis((self.env.clock)().millis().saturating_sub(age))
    }
}

/// The ledger directory that `env` names, or the one in the working directory.
pub(crate) fn named_ledger_dir(env: &Environment) -> PathBuf {
    let named = env.ledger.as_ref().filter(|named| Address::is_path(&named.to_string_lossy()));
    named.map_or_else(|| env.cwd.join(LEDGER_DIR), |named| ledger_dir_at(&env.cwd.join(named)))
}

/// Returns `path` if it is a ledger directory, and otherwise the `.evoledger/` inside it.
pub(crate) fn ledger_dir_at(path: &Path) -> PathBuf {
    let is_ledger =
        path.ends_with(LEDGER_DIR) || (FileStore::exists(path) && !path.join(LEDGER_DIR).is_dir());
    if is_ledger { path.to_owned() } else { path.join(LEDGER_DIR) }
}

pub(crate) fn no_log(ledger_dir: &Path) -> Error {
    Error::integrity(ErrorCode::NoLog, format!("{} has no log.jsonl", ledger_dir.display()))
}
