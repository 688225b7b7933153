//! Lists a git repository's remotes, and picks the one through which a ledger is shared.

use std::path::Path;

use evoledger_ledger::git::{self, without_credentials};

use super::pointer::Remote;
use crate::error::{Error, ErrorCode, Result};

/// What `git remote --verbose` lists.
pub(crate) struct Remotes {
    fetch: Vec<Remote>,
    push: Vec<Remote>,
}

impl Remotes {
    pub(crate) fn of(dir: &Path) -> Self {
        let listed = git::output(git::command(dir).args(["remote", "--verbose"]));
        let listed = String::from_utf8_lossy(&listed.unwrap_or_default()).into_owned();
        let marked = |mark: &str| {
            let remote = |line: &str| {
                let (name, rest) = line.split_once('\t')?;
                let url = without_credentials(rest.rsplit_once(mark)?.0);
                Some(Remote { name: name.into(), url })
            };
            listed.lines().filter_map(remote).collect()
        };
        Self { fetch: marked(" (fetch)"), push: marked(" (push)") }
    }

    pub(crate) fn named(&self, name: &str) -> Option<Remote> {
        self.fetch.iter().find(|remote| remote.name == name).cloned()
    }

    /// The remote with this name, or else the repository at this address.
    pub(crate) fn named_or_at(&self, name: &str) -> Remote {
        self.named(name).unwrap_or(Remote { name: name.into(), url: without_credentials(name) })
    }

    /// Returns the name of the only remote if there is just one, and otherwise `origin`.
    pub(crate) fn usual(&self) -> &str {
        if let [only] = &self.fetch[..] { &only.name } else { "origin" }
    }

    /// Finds the `agreed` remote by its address, since its name may have changed. People who fork a
    /// repository rename `origin`, and give that name to the fork, whose branch is a stale copy.
    pub(super) fn current(&self, agreed: &Remote) -> Remote {
        let same = self.fetch.iter().filter(|remote| remote.url == agreed.url);
        same.min_by_key(|remote| remote.name != agreed.name).unwrap_or(agreed).clone()
    }

    /// Every address that a push to `remote` goes to.
    pub(crate) fn push_urls(&self, remote: &Remote) -> Vec<String> {
        let own = self.push.iter().filter(|other| other.name == remote.name);
        let urls: Vec<_> = own.map(|other| other.url.clone()).collect();
        if urls.is_empty() { vec![remote.url.clone()] } else { urls }
    }
}

/// Refuses a remote's name or address that git would take for an option, or for a command to run.
pub(crate) fn require_remote(remote: &str) -> Result<()> {
    let is_helper = remote.split_once("::").is_some_and(|(name, _)| !name.contains(['/', '[']));
    if remote.is_empty()
        || remote.starts_with('-')
        || is_helper
        || remote.contains(char::is_control)
    {
        let message = format!("{remote:?} is neither a remote's name nor a repository's address");
        return Err(Error::input(
            ErrorCode::InvalidInput,
            message,
            "see the remotes with `git remote -v`",
        ));
    }
    Ok(())
}
