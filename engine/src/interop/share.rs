//! Sharing a ledger by publishing it on a git branch, and restoring that branch if it has lost
//! anything.
//!
//! The ledger is verified and screened for secrets, and the user consents, before anything is
//! pushed.

use std::path::Path;

use evoledger_formats::message::quoted;
use evoledger_ledger::Store;
use evoledger_ledger::git::{BRANCH, Comparison, without_credentials};
use evoledger_projections::State;
use evoledger_schemas::{RecordHash, Seq};
use serde::Serialize;

use super::stored_secrets::{private_skills, require_no_stored_secret};
use crate::audit::{Anchors, verify_state};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{
    Location, Pointer, Project, Remote, Remotes, SharedBranch, Snapshot, ledger_in_folder,
    real_path, require_remote,
};

/// What sharing makes readable, and where.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sharing {
    /// The remote's name, or the repository's address as it was given.
    pub remote: String,
    /// Where a push to it goes, without any password. Whoever can read that can read the ledger.
    pub url: String,
    /// The branch.
    pub branch: &'static str,
    /// The ledger's id.
    pub ledger: RecordHash,
    /// Its last record.
    pub seq: Seq,
    /// Whether the branch lacked any record or blob, so that a push is, or was, needed.
    pub pushed: bool,
    /// The skills that the repository does not have in full, each with why.
    pub private_skills: Vec<String>,
    /// When consent is asked: the branch that the ledger is leaving, which will be deleted.
    #[serde(skip)]
    pub leaves: Option<String>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

impl Project {
    /// Publishes the ledger on the branch `evoledger` of `remote`, or restores what that has lost.
    /// By default the remote is the one in use, or else `origin`.
    ///
    /// Nothing leaves the machine unless `consent`, which is told what would, returns true.
    pub fn share(
        &self,
        remote: Option<&str>,
        consent: impl FnOnce(&Sharing) -> bool,
    ) -> Result<Sharing> {
        require_shareable(self)?;
        let remotes = Remotes::of(self.dir());
        let in_use = self.shared_branch();
        let remote = match (remote, in_use) {
            (None, Some(shared)) => shared.remote.clone(),
            _ => find_remote(self, &remotes, remote.unwrap_or(remotes.usual()))?,
        };
        let left = in_use.filter(|old| old.remote.url != remote.url && !self.is_empty());
        let repository = match in_use {
            Some(shared) if shared.remote.url == remote.url => shared.repository.clone(),
            _ if remote.name != remotes.usual() => Some(remote.url.clone()),
            // Clones that use another repository must see from the pointer that it has moved back.
            _ => in_use.and_then(|old| old.repository.as_ref()).map(|_| "origin".into()),
        };
        let url = remotes.push_urls(&remote).join(" and ");
        let mut here = self.clone();
        here.expected = ledger_in_folder(&self.ledger_dir).or(self.expected);
        let target = here.shared_at(remote, repository)?;
        let shared = target.shared_branch().ok_or_else(Error::inconsistent)?;

        if let Some(old) = left {
            fetch_old_branch(self, old)?;
        }
        // Nobody waits on the lock while a person reads the question, so the branch is compared twice.
        let (plan, ..) = shared
            .store
            .hold()
            .map_err(Error::from)
            .and_then(|_lock| plan_sharing(self, &target, shared, &url))?;
        let plan = Sharing { leaves: left.map(SharedBranch::name), ..plan };
        if plan.pushed && !consent(&plan) {
            let hint = "answer yes at a terminal, or add --yes";
            return Err(Error::input(ErrorCode::ConfirmationRequired, "nothing was shared", hint));
        }
        let left = left.filter(|_| plan.pushed);
        let old_tip = left.map(|old| fetch_old_branch(self, old)).transpose()?.flatten();
        let _lock = shared.store.hold()?;
        let (mut sharing, found, state) = plan_sharing(self, &target, shared, &url)?;
        if sharing.pushed && (!plan.pushed || sharing.private_skills != plan.private_skills) {
            return Err(evoledger_ledger::Error::HeadMoved.into());
        }
        // If this process dies during the push, no later write may go to the local copy alone.
        let before = Pointer::read(&self.ledger_dir)?;
        let durability = self.env.durability();
        shared.agreement(sharing.ledger).save(&self.ledger_dir, durability)?;
        let erased: Vec<_> = state.erased().keys().copied().collect();
        if let Err(error) = shared.store.publish(&found, &erased).map_err(Error::from) {
            if !error.is(ErrorCode::Unconfirmed) {
                Pointer::write(before.as_ref(), &self.ledger_dir, durability)?;
            }
            return Err(error);
        }
        target.point_here(sharing.ledger)?;
        // A clone that has not heard of the move would go on writing there, and its records be lost.
        if let Some((old, tip)) = left.zip(old_tip) {
            let _ = old.store.delete_branch(&tip).inspect_err(|error| {
                sharing.warnings.push(format!(
                    "{error}; clones that have not followed can still write there, so check it for new \
                     records, and run `git push {} --delete {BRANCH}`",
                    quoted(without_credentials(&old.remote.name))
                ));
            });
        }
        Ok(sharing)
    }
}

/// Fetches the branch that the ledger is leaving, so that no record is left behind there. Returns
/// its last commit, if the copy has all of it.
fn fetch_old_branch(project: &Project, old: &SharedBranch) -> Result<Option<String>> {
    match old.store.lock().map_err(Error::from) {
        Ok(_lock) => Ok(old.store.tip()),
        Err(error) if error.is(ErrorCode::HeadChanged) || project.env.accept_head => Ok(None),
        Err(error) => Err(error
            .within("it may have records that this copy lacks")
            .with_hint("try again when it answers; if it is gone for good, add --accept-head")),
    }
}

/// Fails unless the ledger is kept where it can be shared from, and the caller is not an agent.
fn require_shareable(project: &Project) -> Result<()> {
    let (message, hint) = match project.location {
        _ if project.env.agent_only => return Err(Refusal::NoAgent(None).into()),
        Location::GitDir | Location::Branch(_) => return Ok(()),
        Location::Committed => return project.require_writable(),
        _ if project.dir_in_git(None).is_none() => (
            "this project is not in a git repository",
            "run `git init` and add a remote, or share through a database with `evoledger copy \
                 postgres://... --switch`",
        ),
        _ => (
            "this project's ledger is not in git's directory",
            "move it there first: `evoledger copy . --switch`",
        ),
    };
    Err(Error::input(ErrorCode::InvalidInput, message, hint))
}

/// The remote with this name, or the repository at this address or path.
fn find_remote(project: &Project, remotes: &Remotes, given: &str) -> Result<Remote> {
    require_remote(given)?;
    let path = project.absolute(Path::new(given));
    match remotes.named(given) {
        Some(remote) => Ok(remote),
        None if path.exists() => Ok(remotes.named_or_at(&real_path(&path).to_string_lossy())),
        None if given.contains(':') => Ok(remotes.named_or_at(given)),
        None => Err(Error::input(
            ErrorCode::NotFound,
            format!("git has no remote called {given}, and there is no such repository"),
            format!("add it with `git remote add {} URL`, or give an address", quoted(given)),
        )),
    }
}

/// Verifies the local ledger, compares it with the branch, and screens the new blobs for secrets.
/// Returns what would be shared, the comparison and the ledger's state. The caller holds the lock.
fn plan_sharing(
    project: &Project,
    target: &Project,
    shared: &SharedBranch,
    url: &str,
) -> Result<(Sharing, Comparison, State)> {
    let found = target.or_start_over(|| shared.store.compare())?;
    let was_here = project.shared_branch().is_some_and(|old| old.remote.url == shared.remote.url);
    if found.is_not_a_ledger() && !was_here {
        let message = format!("{} exists, and is not a ledger", shared.name());
        let hint = "rename that branch, or name another repository";
        return Err(Error::refused(ErrorCode::AlreadyExists, message, hint));
    }
    let copy = Project { expected: target.expected, ..project.kept_in(&project.ledger_dir) };
    if copy.is_empty() {
        return Err(target.not_shared_yet());
    }
    let (verified, state) = verify_state(&copy, &Anchors::default())?;
    let snapshot = Snapshot::new(&copy, &state);
    let erased = state.erased();
    let mut warnings = Vec::new();
    // Reading the branch has brought back whatever erased content it still holds.
    let back: Vec<_> = erased.keys().copied().filter(|blob| found.has(*blob)).collect();
    if let Some(blob) = back.first() {
        copy.store.destroy(&back)?;
        warnings.push(format!(
            "erased content is still on the branch; run `evoledger erase --blob {}`",
            blob.short()
        ));
    }
    let mut new = copy.store.list_blobs()?;
    new.retain(|blob| !found.has(*blob) && !erased.contains_key(blob));
    require_no_stored_secret(&snapshot, &new)?;
    let sharing = Sharing {
        remote: without_credentials(&shared.remote.name),
        url: url.to_owned(),
        branch: BRANCH,
        ledger: verified.ledger,
        seq: state.seq(),
        pushed: found.lacks_records() || !new.is_empty(),
        private_skills: private_skills(&snapshot)?,
        leaves: None,
        warnings,
    };
    drop(snapshot);
    Ok((sharing, found, state))
}
