//! Where a project's ledger is. It is never in a git working tree, which checkout, stash, revert,
//! clean and commit hooks all rewrite.
//!
//! | The project is | Records and blobs are in |
//! |---|---|
//! | Outside git | `.evoledger/` |
//! | In a git repository | `.git/evoledger/`, for all branches and worktrees |
//! | Shared through git | `.git/evoledger/`, as a copy of the branch `evoledger` |
//! | Shared through PostgreSQL | The database |

pub(super) mod branch;
pub(super) mod database;
pub(super) mod pointer;
pub(super) mod remotes;
pub(super) mod work_tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use evoledger_ledger::{Address, FileStore, IoContext, Store, open_alone, platform};
use evoledger_schemas::{RecordHash, Seq};

use self::branch::SharedBranch;
use self::pointer::{POINTER, Pointer, hide_from_git};
use self::work_tree::GitWorkTree;
use super::paths::real_path;
use super::{LEDGER_DIR, Project};
use crate::error::{Error, ErrorCode, Result};

/// The name of the marker file which says that the ledger has been copied at least once.
pub(crate) const COPIED: &str = "copied";

/// The kind of place in which a ledger is kept.
#[derive(Clone)]
pub(crate) enum Location {
    /// A plain folder.
    Folder,
    /// A folder in a working tree that evoledger 0.1 made to be committed, or a backup there.
    /// It can only be read.
    Committed,
    /// Git's directory, and nowhere else.
    GitDir,
    /// A branch of a git remote, with a local copy in git's directory.
    Branch(Arc<SharedBranch>),
    /// A PostgreSQL database.
    Database(Address),
}

/// The id of the ledger in a store, unless that is empty.
pub(crate) fn ledger_in(store: &dyn Store) -> Result<Option<RecordHash>> {
    let first = store.read(Default::default())?.next().transpose()?.filter(|line| line.terminated);
    let opened = first.map(|line| open_alone(&line.bytes)).transpose();
    Ok(opened
        .map_err(|fault| evoledger_ledger::Error::Broken { seq: Seq::FIRST, fault })?
        .map(|first| first.hash))
}

/// The id of the ledger in a folder, if that has a log which can be read.
pub(crate) fn ledger_in_folder(dir: &Path) -> Option<RecordHash> {
    ledger_in(&FileStore::new(dir, Default::default())).ok().flatten()
}

/// Whether `dir` is a project. In git, its pointer may have been cleaned away, or be on another branch.
pub(super) fn is_project(dir: &Path) -> bool {
    let dir = real_path(dir);
    dir.join(LEDGER_DIR).is_dir()
        || GitWorkTree::around(&dir).is_some_and(|tree| FileStore::exists(&tree.ledger_dir(&dir)))
}

/// Where `init --restart` keeps the ledger `id`, which was in `dir`.
pub(crate) fn set_aside_at(dir: &Path, id: RecordHash) -> PathBuf {
    dir.with_added_extension(id.short())
}

impl Project {
    /// Returns this project with its store chosen: the `named` database if there is one, and
    /// otherwise wherever its ledger is or would be started. `folder` stands for its `.evoledger/`.
    /// Nothing is fetched or connected to yet.
    pub(crate) fn located(self, folder: &Path, named: Option<Address>) -> Result<Self> {
        let committed = Pointer::read(folder)?;
        let id = committed.as_ref().map(Pointer::ledger);
        let git_dir = self.dir_in_git(id);
        // What follows takes a log that it cannot read for an empty one, so a later layout is refused first.
        for dir in [Some(folder), git_dir.as_deref()].into_iter().flatten() {
            FileStore::new(dir, Default::default()).check_layout()?;
        }
        // A branch from before `init --restart` still names the ledger that was set aside.
        let id =
            id.filter(|id| git_dir.as_ref().is_none_or(|dir| !set_aside_at(dir, *id).exists()));
        let agreed = git_dir.as_deref().map(Pointer::read).transpose()?.flatten();
        let has_log_in_git = git_dir.as_deref().is_some_and(FileStore::exists);
        let mut project = match &git_dir {
            Some(dir) if has_log_in_git => self.kept_in(dir),
            _ => self.clone(),
        };
        project.expected = id.or(agreed.as_ref().map(Pointer::ledger));

        let database = [&committed, &agreed].into_iter().find_map(|pointer| match pointer {
            Some(Pointer::Database { url, .. }) => Some(url),
            _ => None,
        });
        let is_named = named.is_some();
        if let Some(address) = named.map(Ok).or(database.map(|url| Address::parse(url))) {
            project.expected = project.expected.or_else(|| ledger_in_folder(&project.ledger_dir));
            return Ok(project.on_database(address?, is_named));
        }
        let Some(git_dir) = git_dir else { return Ok(project) };
        let size = |dir: &Path| FileStore::new(dir, Default::default()).size().unwrap_or_default();
        match (agreed, committed) {
            // The ledger is shared, and this clone has read it before.
            (Some(agreed), committed) => project.kept_in(&git_dir).following(&agreed, committed),
            // The ledger is only in git's directory. An older branch may still have a shorter log
            // in the working tree.
            _ if has_log_in_git && !project.is_empty() && size(&git_dir) >= size(folder) => {
                Ok(project)
            }
            // The ledger is in the working tree, or its move from there has not finished.
            _ if FileStore::exists(folder) => {
                // Beside a pointer, a log is what a merge has left over.
                let is_hidden = id.is_none() && pointer::is_hidden_from_git(folder);
                let location = if is_hidden { Location::Folder } else { Location::Committed };
                Ok(Self { location, ..self.with_files_in(folder) })
            }
            // The ledger was started in another clone.
            (_, Some(committed)) => project.kept_in(&git_dir).joining(Some(committed)),
            // There is no ledger yet.
            _ => Ok(project.kept_in(&git_dir)),
        }
    }

    /// Where the ledger belongs in git's directory, if the project is in a working tree. A project
    /// that has been moved is known there by its ledger's id.
    pub(crate) fn dir_in_git(&self, id: Option<RecordHash>) -> Option<PathBuf> {
        let tree =
            self.work_tree.as_ref().filter(|_| self.folder == self.dir().join(LEDGER_DIR))?;
        let usual = tree.ledger_dir(self.dir());
        let moved = || tree.ledger_dirs().find(|dir| id.is_some() && ledger_in_folder(dir) == id);
        Some(if FileStore::exists(&usual) { usual } else { moved().unwrap_or(usual) })
    }

    /// The same project, with its ledger in this folder of git's.
    pub(crate) fn kept_in(&self, dir: &Path) -> Self {
        let worktree_dir =
            self.work_tree.as_ref().map_or(dir.to_owned(), |tree| tree.worktree_dir(dir));
        let location = Location::GitDir;
        Self { ledger_dir: dir.to_owned(), worktree_dir, location, ..self.with_files_in(dir) }
    }

    /// Whether the store has no record, or cannot say.
    pub(crate) fn is_empty(&self) -> bool {
        let first = self.store.read(Default::default()).map(|mut lines| lines.next());
        !matches!(first, Ok(Some(Ok(line))) if line.terminated)
    }

    /// Whether other machines write to the same ledger.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.location, Location::Branch(_) | Location::Database(_))
    }

    /// Where the ledger is, for a message.
    pub(crate) fn describe_location(&self) -> String {
        match &self.location {
            Location::Database(address) => address.to_string(),
            Location::Branch(shared) => shared.name(),
            _ => self.display_path(&self.ledger_dir),
        }
    }

    /// Writes the pointers that make this project and its clones look for the ledger at this
    /// handle's location from now on.
    pub(crate) fn point_here(&self, ledger: RecordHash) -> Result<()> {
        let durability = self.env.durability();
        let (committed, agreed) = match &self.location {
            Location::Folder | Location::Committed => (None, None),
            Location::GitDir => (Some(Pointer::git(ledger, None, None)), None),
            Location::Branch(shared) => (
                Some(Pointer::git(ledger, shared.repository.clone(), None)),
                Some(shared.agreement(ledger)),
            ),
            Location::Database(address) => {
                if address.has_password() {
                    (self.env.warn)(
                        "the address is remembered without its password; give that in ~/.pgpass, \
                         or in PGPASSWORD with the server's name in PGHOST",
                    );
                }
                let pointer = Pointer::Database { url: address.to_string(), ledger };
                (Some(pointer.clone()), Some(pointer))
            }
        };
        if self.ledger_dir != self.folder {
            Pointer::write(agreed.as_ref(), &self.ledger_dir, durability)?;
        } else if !self.folder.join(".gitignore").exists() {
            hide_from_git(&self.folder, durability)?;
        }
        Pointer::write(committed.as_ref(), &self.folder, durability)
    }

    /// Fails if `found`, the id of the ledger in the store, is not the id that this project
    /// expects.
    pub(crate) fn require_ledger(&self, found: Option<RecordHash>) -> Result<()> {
        let Some(own) = self.expected.filter(|own| found != Some(*own)) else { return Ok(()) };
        let place = self
            .shared_branch()
            .map_or_else(|| self.describe_location(), |_| "this clone's copy".into());
        let own = own.short();
        let hint = match (&self.location, found) {
            (Location::Database(_), _) => {
                "check the address; to move this project's ledger there, run `evoledger copy URL \
                 --switch`\nto work on another ledger, use another folder; if this one joined by \
                 mistake, delete its .evoledger"
                    .to_owned()
            }
            (Location::Branch(_), None) => return Err(self.not_shared_yet()),
            (_, None) => return Ok(()),
            (Location::Branch(_), _) => {
                "if your team has started the ledger again, take the new one with `evoledger sync \
                 --accept-head`"
                    .to_owned()
            }
            _ => format!(
                "if this branch is from before the ledger was started again, take {LEDGER_DIR}/ \
                 from the main branch\nto join the ledger that it names, move {} away",
                self.display_path(&self.ledger_dir)
            ),
        };
        let found = found.map_or("none".into(), |found| found.short());
        let message = format!("this project's ledger is {own}, and {place} has {found}");
        Err(Error::integrity(ErrorCode::HeadChanged, message).with_hint(hint))
    }

    /// Fails unless a record that is appended here is safe, and is where everyone will look for it.
    /// The caller holds the lock, if there is one to take.
    pub(crate) fn require_writable(&self) -> Result<()> {
        match &self.location {
            Location::Committed => Err(Error::refused(
                ErrorCode::InWorkingTree,
                "the ledger is in a git working tree, where a checkout, a stash or a commit hook \
                 can destroy records",
                "move it into git's directory, with its hashes unchanged: `evoledger copy . \
                 --switch`\nif a teammate has done that already, `git pull` is enough",
            )),
            Location::Folder | Location::GitDir if self.ledger_dir.join(POINTER).exists() => {
                let hint =
                    "run the command again in its project, without --ledger; restart a server";
                Err(Error::input(
                    ErrorCode::Busy,
                    "this ledger has been shared since it was opened",
                    hint,
                ))
            }
            _ => Ok(()),
        }
    }

    /// A ledger that was started before `git init` moves into git's directory as soon as it is opened.
    /// It stays if that cannot be written, or if it was named from outside with `--ledger`.
    pub(crate) fn out_of_work_tree(self) -> Result<Self> {
        let is_due = self.env.ledger.is_none() && matches!(self.location, Location::Folder);
        let Some(to) = self.dir_in_git(None).filter(|_| is_due) else { return Ok(self) };
        let Some(id) = ledger_in_folder(&self.folder) else { return Ok(self) };
        let durability = self.env.durability();
        let moved = self.files().lock().map(platform::kept_for_move).and_then(|_lock| {
            durability.rename(&self.folder, &to).while_trying("move", &self.folder)?;
            durability.sync(to.parent().unwrap_or(&to)).and(durability.sync(self.dir()))
        });
        if moved.is_err() && !FileStore::exists(&to) {
            return Ok(self);
        }
        let project = self.kept_in(&to);
        project.point_here(id)?;
        (self.env.warn)(&format!(
            "this project is in git now, so its ledger has moved to {}; commit {LEDGER_DIR}/",
            self.display_path(&to)
        ));
        Ok(project)
    }

    /// Copies the notes of what is installed, and of any unfinished install, from
    /// `.evoledger/local/` to this working tree's own folder. Notes that are there already are
    /// kept.
    pub(crate) fn take_over_installed(&self) -> Result<(), evoledger_ledger::Error> {
        for name in ["installed", "install.json"]
            .into_iter()
            .filter(|name| !self.worktree_file(name).exists())
        {
            if let Ok(bytes) = std::fs::read(self.folder.join("local").join(name)) {
                self.env.durability().replace(&self.worktree_file(name), &bytes)?;
            }
        }
        Ok(())
    }

    /// Returns a warning if a log that a move left behind ends in a record that the ledger lacks.
    pub(crate) fn orphaned_log_warning(
        &self,
        state: &evoledger_projections::State,
    ) -> Option<String> {
        let is_unused = |dir: &&PathBuf| {
            matches!(self.location, Location::Database(_)) || **dir != self.ledger_dir
        };
        [&self.folder, &self.ledger_dir].into_iter().filter(is_unused).find_map(|dir| {
            let files = FileStore::new(dir, Default::default());
            let lines = files.read(Default::default()).ok()?.flatten();
            let (seq, last) = (1..).map(Seq).zip(lines).last()?;
            (state.hash(seq) != Some(open_alone(&last.bytes).ok()?.hash)).then(|| {
                format!(
                    "the unused {} ends in a seq {seq} that the ledger lacks, so someone wrote to it \
                     after the move; read that line, and decide it again",
                    self.display_path(&dir.join("log.jsonl"))
                )
            })
        })
    }

    /// Whether deleting this clone would delete the only copy of its ledger, as far as is known.
    pub fn is_only_here(&self) -> bool {
        matches!(self.location, Location::GitDir) && !self.machine_file(COPIED).exists()
    }

    fn with_files_in(&self, dir: &Path) -> Self {
        self.with_store(Arc::new(FileStore::new(dir, self.env.durability())))
    }
}
