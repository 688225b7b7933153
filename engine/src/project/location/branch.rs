//! A project whose ledger is shared on a git branch.
//!
//! A clone learns which remote has the ledger in one of three ways: `share` names it, a committed
//! pointer names it, or git has already fetched the ledger's branch. Once the clone has read the
//! ledger, it saves that remote in its "agreement": a pointer in git's directory, which no commit
//! can change. Reads and writes work on a local copy of the branch, which this file keeps up to
//! date.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use evoledger_formats::message::quoted;
use evoledger_ledger::git::{BRANCH, Branch, GitStore, without_credentials};
use evoledger_ledger::{self as ledger, FileStore, GitFault, Lock, Store, platform};
use evoledger_projections::State;
use evoledger_schemas::{Channel, RecordHash};

use super::pointer::{POINTER, Pointer, Remote};
use super::remotes::{Remotes, require_remote};
use super::{Location, ledger_in_folder};
use crate::error::{Error, ErrorCode, Result};
use crate::project::catch_up::Access;
use crate::project::paths::scratch_dir;
use crate::project::seen_head::SeenHead;
use crate::project::{LEDGER_DIR, Project};

/// For how long reads through one handle reuse its last fetch.
const FRESH: Duration = Duration::from_secs(10);

/// A clone's connection to the branch that holds its ledger.
pub(crate) struct SharedBranch {
    pub(crate) store: Arc<GitStore>,
    pub(crate) remote: Remote,
    /// The remote's address for other clones, unless it is the repository that they are cloned
    /// from.
    pub(crate) repository: Option<String>,
    /// The address in the committed pointer, if it differs from the one that this clone agreed to.
    moved_to: Option<String>,
    last_fetch: Mutex<Option<Fetch>>,
    /// Holds the copy, for a reader who may not write to git's directory.
    _scratch: Option<tempfile::TempDir>,
}

/// The outcome of the latest fetch.
#[derive(Clone)]
struct Fetch {
    /// When the fetch ended. It is `None` after a write's fetch has failed, so that the next read
    /// fetches again and reports why.
    at: Option<Instant>,
    /// The head that this user had seen before the fetch began. Another of their clones may have
    /// seen more since.
    memory: Option<SeenHead>,
    /// What is wrong with the branch.
    fault: Option<Error>,
}

impl SharedBranch {
    pub(crate) fn name(&self) -> String {
        format!("the branch {BRANCH} of {}", without_credentials(&self.remote.name))
    }

    /// Returns the pointer that records this clone's choice of remote.
    pub(crate) fn agreement(&self, ledger: RecordHash) -> Pointer {
        Pointer::git(ledger, self.repository.clone(), Some(self.remote.clone()))
    }

    pub(crate) fn memory_at_fetch(&self) -> Option<SeenHead> {
        self.last_fetch()?.memory
    }

    /// Fails if the committed pointer names another address than this clone uses. Anyone can commit
    /// a pointer, so a clone never follows one to a new place by itself.
    fn require_agreed(&self) -> Result<()> {
        let Some(address) = &self.moved_to else { return Ok(()) };
        let message = format!(
            "{LEDGER_DIR}/{POINTER} says that the ledger is at {address}, and this clone uses {}",
            self.name()
        );
        let hint = format!(
            "if your team has moved it, run `evoledger share {}`; if not, restore that file",
            quoted(address)
        );
        Err(Error::refused(ErrorCode::NotShared, message, hint))
    }

    fn last_fetch(&self) -> Option<Fetch> {
        self.last_fetch.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Project {
    /// Returns this project, connected to the remote that this clone has agreed to.
    pub(super) fn following(self, agreed: &Pointer, committed: Option<Pointer>) -> Result<Self> {
        let Pointer::Git { repository, remote: Some(remote), .. } = agreed else { return Ok(self) };
        let moved_to = match committed {
            Some(Pointer::Git { repository: named, .. }) if named != *repository => named,
            _ => None,
        };
        let remote = Remotes::of(self.dir()).current(remote);
        self.connect(remote, repository.clone(), moved_to)
    }

    /// Returns this project, connected to the remote that the committed pointer names or else to
    /// the usual one. It is for a clone that has not read its ledger yet.
    pub(crate) fn joining(self, committed: Option<Pointer>) -> Result<Self> {
        let repository = match committed {
            Some(Pointer::Git { repository, .. }) => repository,
            _ => None,
        };
        let remotes = Remotes::of(self.dir());
        let remote = remotes.named_or_at(repository.as_deref().unwrap_or(remotes.usual()));
        self.connect(remote, repository, None)
    }

    /// This project on the branch that git has fetched, if it has fetched one. It serves a clone of a
    /// commit that has no pointer.
    pub(crate) fn on_fetched_branch(&self) -> Option<Self> {
        let tree = self.work_tree.as_ref().filter(|tree| tree.top == self.dir())?;
        let project = self.kept_in(&tree.ledger_dir(&tree.top));
        project.branch(Remotes::of(&tree.top).usual()).ok()?.last_seen()?;
        project.joining(None).ok()
    }

    /// This project on its remote's branch, if a teammate has shared the same ledger there.
    pub(crate) fn shared_by_another(&self) -> Option<Self> {
        let project = self.clone().joining(None).ok()?;
        let store = &project.shared_branch()?.store;
        let is_there = self.is_on_fetched_branch()
            || match store.hold().and_then(|_lock| store.compare()) {
                Ok(found) => found.has_records(),
                Err(error) => matches!(error, ledger::Error::Git(GitFault::Forked, _)),
            };
        is_there.then_some(project)
    }

    /// Fails if a teammate has shared this ledger on the branch, and this clone has not joined it.
    ///
    /// Two people may each have moved a committed ledger out of the working tree. Once one has
    /// shared it, a write to the other's copy would be a fork.
    pub(crate) fn require_not_shared_by_another(&self) -> Result<()> {
        if !(matches!(self.location, Location::GitDir) && self.is_on_fetched_branch()) {
            return Ok(());
        }
        let message =
            format!("this ledger is on the branch {BRANCH} now, and this clone has not joined it");
        Err(Error::refused(ErrorCode::NotShared, message, "join it with `evoledger share`"))
    }

    /// This project as it would be if it were shared at `remote`.
    pub(crate) fn shared_at(&self, remote: Remote, repository: Option<String>) -> Result<Self> {
        self.kept_in(&self.ledger_dir).connect(remote, repository, None)
    }

    pub(crate) fn shared_branch(&self) -> Option<&SharedBranch> {
        match &self.location {
            Location::Branch(shared) => Some(shared),
            _ => None,
        }
    }

    /// Brings a shared ledger's copy up to date, if the remote answers. If it does not, the reader is
    /// told how old the copy is. Returns the fault of a branch that has lost records.
    pub(crate) fn fetch(&self) -> Result<Option<Error>> {
        let Some(shared) = self.shared_branch() else { return Ok(None) };
        if let Some(last) =
            shared.last_fetch().filter(|last| last.at.is_some_and(|at| at.elapsed() < FRESH))
        {
            return Ok(last.fault);
        }
        let fault = match self.run_fetch(shared, || shared.store.refresh()) {
            // The read that follows says what is wrong with the copy.
            Ok(()) | Err(ledger::Error::Unreplayable | ledger::Error::Broken { .. }) => None,
            Err(error @ ledger::Error::LaterLayout { .. }) => return Err(error.into()),
            Err(error) if self.is_empty() => return Err(error.into()),
            Err(
                error @ ledger::Error::Git(GitFault::Cut | GitFault::Forked | GitFault::Taken, _),
            ) => Some(Error::from(error)),
            Err(error) => {
                let age = shared.store.heard_at().and_then(|heard| heard.elapsed().ok());
                let age = age.map_or("your last `git fetch`".into(), |age| {
                    format!("{} ago", describe_duration(age))
                });
                (self.env.warn)(&format!("this answer is as of {age}: {error}"));
                None
            }
        };
        let mut last = shared.last_fetch.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(last) = last.as_mut() {
            last.at = Some(Instant::now());
            last.fault = fault.clone();
        }
        Ok(fault)
    }

    /// Fetches for a read, which goes on with the copy whatever has become of the branch.
    pub(crate) fn fetch_to_read(&self) -> Result<()> {
        if let Some(fault) = self.fetch()? {
            (self.env.warn)(&format!("{fault}; {}", fault.hint().replace('\n', "; ")));
        }
        Ok(())
    }

    /// Waits for this machine's other writers, and fetches.
    pub(crate) fn lock_branch(&self, shared: &SharedBranch) -> Result<Lock> {
        // After a move the old branch is gone. The pointer is checked first, as its error explains
        // more than a failed fetch would.
        shared.require_agreed()?;
        // The store takes this same lock, but could not tell the wait for it from a slow fetch.
        if self.files().is_locked() {
            drop(self.lock_files()?);
        }
        self.run_fetch(shared, || shared.store.lock()).or_else(|error| match error {
            ledger::Error::Unreplayable => {
                self.with_state(Access::DuringFetch, |_| Ok(())).and(Err(error.into()))
            }
            _ => Err(error.into()),
        })
    }

    /// With `accept_head`, a copy that the branch contradicts is set aside, and `fetch` runs again.
    pub(crate) fn or_start_over<T>(
        &self,
        fetch: impl Fn() -> Result<T, ledger::Error>,
    ) -> Result<T, ledger::Error> {
        match (fetch(), self.shared_branch()) {
            (Err(ledger::Error::Git(GitFault::Forked, _)), Some(shared))
                if self.env.accept_head =>
            {
                let kept = shared.store.start_over()?;
                (self.env.warn)(&format!(
                    "the copy that you had is kept in {}",
                    self.display_path(&kept)
                ));
                fetch()
            }
            (fetched, _) => fetched,
        }
    }

    /// The error for a project that points to a ledger which nobody has pushed.
    pub(crate) fn not_shared_yet(&self) -> Error {
        Error::input(
            ErrorCode::NoLedger,
            format!("this project has a ledger, but {} does not hold it", self.describe_location()),
            format!(
                "ask whoever has it to run `evoledger share`; any full copy will do\nif every copy \
                 is lost, delete {LEDGER_DIR}/ and run `evoledger init`"
            ),
        )
    }

    /// Whether git has fetched a branch that holds this project's ledger.
    fn is_on_fetched_branch(&self) -> bool {
        let is_there = |ledger| {
            let branch = self.branch(Remotes::of(self.dir()).usual());
            branch.is_ok_and(|branch| branch.was_seen_with(ledger))
        };
        self.work_tree.as_ref().is_some_and(|tree| tree.may_have_fetched(BRANCH))
            && ledger_in_folder(&self.ledger_dir).is_some_and(is_there)
    }

    fn branch(&self, remote: &str) -> Result<Branch> {
        require_remote(remote)?;
        let tree = self.work_tree.as_ref().ok_or_else(Error::inconsistent)?;
        let name = self.ledger_dir.file_name().unwrap_or_default().to_string_lossy();
        Ok(Branch {
            work_tree: tree.top.clone(),
            git_dir: tree.common_dir.clone(),
            remote: remote.to_owned(),
            anchor: format!("refs/{name}/tip"),
            may_prompt: self.env.channel == Channel::Terminal,
        })
    }

    /// Returns this project with a store on the branch of `remote`. Nothing is fetched yet.
    fn connect(
        mut self,
        remote: Remote,
        repository: Option<String>,
        moved_to: Option<String>,
    ) -> Result<Self> {
        let branch = self.branch(&remote.name)?;
        let may_write = platform::require_writable(&branch.git_dir).is_ok();
        let scratch =
            (!may_write && !FileStore::exists(&self.ledger_dir)).then(scratch_dir).transpose()?;
        if let Some(scratch) = &scratch {
            self = Self { worktree_dir: self.worktree_dir.clone(), ..self.kept_in(scratch.path()) };
        }
        let copy = Self { expected: None, ..self.clone() };
        let members = move || {
            let keys = |state: &State| Ok(state.members().map(|member| member.key).collect());
            copy.with_state(Access::DuringFetch, keys).ok()
        };
        let store = Arc::new(GitStore::new(
            &self.ledger_dir,
            self.env.durability(),
            branch,
            self.expected,
            Box::new(members),
        ));
        let shared = SharedBranch {
            store: Arc::clone(&store),
            remote,
            repository,
            moved_to,
            last_fetch: Mutex::default(),
            _scratch: scratch,
        };
        Ok(Self { location: Location::Branch(Arc::new(shared)), ..self.with_store(store) })
    }

    /// Runs `fetch` and notes its outcome. The first time that a ledger arrives, it saves this
    /// clone's agreement.
    fn run_fetch<T>(
        &self,
        shared: &SharedBranch,
        fetch: impl Fn() -> Result<T, ledger::Error>,
    ) -> Result<T, ledger::Error> {
        let memory = self.expected.map(|ledger| self.load_seen_head(ledger));
        let fetched = self.or_start_over(fetch);
        let last = Fetch { at: fetched.is_ok().then(Instant::now), memory, fault: None };
        *shared.last_fetch.lock().unwrap_or_else(PoisonError::into_inner) = Some(last);
        // A clone that has read the ledger stays with that remote.
        if !self.ledger_dir.join(POINTER).exists()
            && let Some(ledger) = ledger_in_folder(&self.ledger_dir)
        {
            shared.agreement(ledger).save(&self.ledger_dir, self.env.durability())?;
            self.take_over_installed()?;
        }
        fetched
    }
}

/// A length of time, in its largest whole unit.
fn describe_duration(time: Duration) -> String {
    let units = [("day", 86_400), ("hour", 3_600), ("minute", 60)];
    let (unit, seconds) =
        units.into_iter().find(|(_, seconds)| time.as_secs() >= *seconds).unwrap_or(("second", 1));
    let count = time.as_secs() / seconds;
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
