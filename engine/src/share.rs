//! Publishing a ledger on a git branch, and restoring that branch.

use std::path::Path;

use evoledger_ledger::git::{self, BRANCH, Comparison};
use evoledger_ledger::without_passwords;
use evoledger_projections::State;
use evoledger_schemas::{RecordHash, Seq};
use serde::Serialize;

use crate::context::Context;
use crate::error::quoted;
use crate::location::{
    Location, Pointer, SharedBranch, default_remote, ledger_in_folder, require_remote,
};
use crate::rules::Refusal;
use crate::{Anchors, Error, Project, Result};

/// What sharing makes readable, and where.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sharing {
    /// The remote's name, or the repository's address as it was given.
    pub remote: String,
    /// Its address, without any password. Whoever can read that can read the ledger.
    pub url: String,
    /// The branch.
    pub branch: &'static str,
    /// The ledger's id.
    pub ledger: RecordHash,
    /// Its last record.
    pub seq: Seq,
    /// Whether the branch lacks, or lacked, any of it.
    pub pushed: bool,
    /// The skills that the repository does not have, each with why.
    pub private_skills: Vec<String>,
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
        self.require_shareable()?;
        let in_use = self.shared_branch().map(|shared| shared.remote.clone());
        let remote =
            remote.map(Into::into).or(in_use).unwrap_or_else(|| default_remote(self.dir()));
        let (remote, url) = self.find_remote(&remote)?;
        let repository = match self.shared_branch() {
            Some(shared) if shared.remote == remote => shared.repository.clone(),
            _ => (remote != default_remote(self.dir())).then(|| without_credentials(&url)),
        };
        let mut here = self.clone();
        here.expected = ledger_in_folder(&self.ledger_dir).or(self.expected);
        let target = here.shared_at(&remote, repository)?;
        let shared = target.shared_branch().ok_or_else(Error::inconsistent)?;

        // Nobody waits on the lock while a person reads the question, so the branch is compared twice.
        let (plan, ..) = shared
            .store
            .hold()
            .map_err(Error::from)
            .and_then(|_lock| self.plan_sharing(&target, shared, &url))?;
        if plan.pushed && !consent(&plan) {
            let hint = "answer yes at a terminal, or add --yes";
            return Err(Error::input("confirmation_required", "nothing was shared", hint));
        }
        let _lock = shared.store.hold()?;
        let (sharing, found, state) = self.plan_sharing(&target, shared, &url)?;
        if sharing.pushed && (!plan.pushed || sharing.private_skills != plan.private_skills) {
            return Err(evoledger_ledger::Error::HeadMoved.into());
        }
        // If this process dies during the push, no later write may go to the local copy alone.
        let (before, durability) = (Pointer::read(&self.ledger_dir)?, self.env.durability());
        shared.agreement(sharing.ledger).save(&self.ledger_dir, durability)?;
        let erased: Vec<_> = state.erased().keys().copied().collect();
        if let Err(error) = shared.store.publish(&found, &erased).map_err(Error::from) {
            if error.code() != "unconfirmed" {
                Pointer::write(before.as_ref(), &self.ledger_dir, durability)?;
            }
            return Err(error);
        }
        target.point_here(sharing.ledger)?;
        Ok(sharing)
    }

    fn require_shareable(&self) -> Result<()> {
        let (message, hint) = match self.location {
            _ if self.env.agent_only => return Err(Refusal::NoAgent(None).into()),
            Location::GitDir | Location::Branch(_) => return Ok(()),
            Location::Committed => return self.require_writable(),
            _ if self.dir_in_git(None).is_none() => (
                "this project is not in a git repository",
                "run `git init` and add a remote, or share through a database with `evoledger copy \
                 postgres://... --switch`",
            ),
            _ => (
                "this project's ledger is not in git's directory",
                "move it there first: `evoledger copy . --switch`",
            ),
        };
        Err(Error::input("invalid_input", message, hint))
    }

    /// What to call a remote or a repository from anywhere in the working tree, and its address.
    fn find_remote(&self, given: &str) -> Result<(String, String)> {
        require_remote(given)?;
        let named = git::output(git::command(self.dir()).args(["remote", "get-url", given]));
        let path = self.absolute(Path::new(given));
        match named {
            Ok(url) => Ok((given.into(), String::from_utf8_lossy(&url).trim().into())),
            Err(_) if path.exists() => {
                let path = crate::disk::resolve(&path).display().to_string();
                Ok((path.clone(), path))
            }
            Err(_) if given.contains(':') => Ok((given.into(), given.into())),
            Err(_) => Err(Error::input(
                "not_found",
                format!("git has no remote called {given}, and there is no such repository"),
                format!("add it with `git remote add {} URL`, or give an address", quoted(given)),
            )),
        }
    }

    /// The caller holds the lock.
    fn plan_sharing(
        &self,
        target: &Self,
        shared: &SharedBranch,
        url: &str,
    ) -> Result<(Sharing, Comparison, State)> {
        let found = target.or_start_over(|| shared.store.compare())?;
        let was_here = self.shared_branch().is_some_and(|old| old.remote == shared.remote);
        if found.is_something_else() && !was_here {
            let message = format!("{} exists, and is not a ledger", shared.name());
            let hint = "rename that branch, or name another repository";
            return Err(Error::refused("already_exists", message, hint));
        }
        let copy = Self { expected: target.expected, ..self.kept_in(&self.ledger_dir) };
        if copy.is_empty() {
            return Err(target.not_shared_yet());
        }
        let (verified, state) = copy.verify_state(&Anchors::default())?;
        let context = Context::new(&copy, &state);
        let (erased, mut warnings) = (state.erased(), Vec::new());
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
        context.require_no_stored_secret(&new)?;
        let sharing = Sharing {
            remote: without_passwords(&shared.remote),
            url: without_credentials(url),
            branch: BRANCH,
            ledger: verified.ledger,
            seq: state.seq(),
            pushed: found.lacks_records() || !new.is_empty(),
            private_skills: context.private_skills(),
            warnings,
        };
        drop(context);
        Ok((sharing, found, state))
    }
}

/// An address without a password, or a token that stands in the user's place. An ssh user stays.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains("ssh"))
    else {
        return without_passwords(url);
    };
    let host = rest.split('/').next().unwrap_or(rest).rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_committed_without_its_credentials() {
        for (given, kept) in [
            ("https://token@example.org/a.git", "https://example.org/a.git"),
            ("https://user:p@ss@example.org/a@b.git", "https://example.org/a@b.git"),
            ("ssh://git@example.org/a.git", "ssh://git@example.org/a.git"),
            ("git@example.org:a.git", "git@example.org:a.git"),
        ] {
            assert_eq!(super::without_credentials(given), kept);
        }
    }
}
