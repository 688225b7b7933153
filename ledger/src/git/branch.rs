//! The ledger's branch on a remote: fetching it, and pushing to it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use evoledger_schemas::RecordHash;

use super::program::{command, converse, gist, output};
use crate::{Error, GitFault, without_passwords};

/// The branch that holds a shared ledger.
pub const BRANCH: &str = "evoledger";
/// How often a push is made that fails for no lasting reason.
const PUSHES: usize = 3;

/// Where a ledger is shared.
#[derive(Debug, Clone)]
pub struct Branch {
    /// The top of the working tree whose objects, settings and credentials are used.
    pub work_tree: PathBuf,
    /// That repository's common directory.
    pub git_dir: PathBuf,
    /// The name of a remote, or a repository's address.
    pub remote: String,
    /// A local ref that nothing else writes. It tells git what need not be fetched again.
    pub anchor: String,
    /// Whether git may ask for a password at the terminal.
    pub may_prompt: bool,
}

/// Commits of the branch that have yet to be read.
pub(super) struct History {
    /// Their trees, oldest first.
    pub(super) trees: Vec<String>,
    /// Whether they are all of its commits: none had been read before, or the branch was rewritten.
    pub(super) is_from_the_start: bool,
}

impl Branch {
    pub(super) fn git(&self) -> Command {
        let mut git = command(&self.work_tree);
        if !self.may_prompt {
            git.env("GIT_TERMINAL_PROMPT", "0");
        }
        git
    }

    pub(super) fn ask(&self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&output(self.git().args(args))?).trim().to_owned())
    }

    pub(super) fn name(&self) -> String {
        format!("the branch {BRANCH} of {}", without_credentials(&self.remote))
    }

    /// The ref in which the user's own clone or `git fetch` has left the branch.
    fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}/{BRANCH}", self.remote)
    }

    /// The last commit, as far as the user's own clone or `git fetch` has seen.
    pub fn last_seen(&self) -> Option<String> {
        self.ask(&["rev-parse", "--quiet", "--verify", &self.tracking_ref()]).ok()
    }

    /// Whether the branch, as the user's own `git fetch` last saw it, was written to for this ledger.
    pub fn was_seen_with(&self, ledger: RecordHash) -> bool {
        let messages =
            self.ask(&["rev-list", "--max-count=20", "--format=%B", &self.tracking_ref(), "--"]);
        messages.is_ok_and(|messages| messages.contains(&ledger.to_string()))
    }

    /// Lets git's next collection of garbage take commits that the branch no longer has.
    pub(super) fn forget_earlier_tips(&self) {
        let _ = self.ask(&["reflog", "expire", "--expire=all", &self.tracking_ref()]);
    }

    /// A git that is killed leaves its lock, which would stop all later ones. The caller holds the
    /// ledger's lock, so nobody else is writing the anchor.
    pub(super) fn free_anchor(&self) {
        let _ = std::fs::remove_file(self.git_dir.join(format!("{}.lock", self.anchor)));
    }

    /// Fetches the branch. Returns its last commit, unless the remote has no such branch.
    pub(super) fn fetch(&self, patience: Duration) -> Result<Option<String>, Error> {
        self.fetch_with(&[], patience)
    }

    /// Fetches the branch, with whatever a shallow or partial clone has left out of it.
    pub(super) fn fetch_whole(&self) -> Result<Option<String>, Error> {
        let mut options = Vec::new();
        if self.git_dir.join("shallow").exists() {
            // One more would mean --unshallow, and fetch the history of the user's code too.
            options.push("--depth=2147483646");
        }
        if self.ask(&["config", "--get", &format!("remote.{}.promisor", self.remote)]).is_ok() {
            options.extend(["--refetch", "--no-filter"]);
        }
        self.fetch_with(&options, Duration::MAX)
    }

    fn fetch_with(&self, options: &[&str], patience: Duration) -> Result<Option<String>, Error> {
        self.free_anchor();
        let mut fetch = self.git();
        fetch.args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"]);
        fetch.args(["--no-write-fetch-head", "--refmap="]).args(options).arg("--");
        fetch.arg(&self.remote).arg(format!("+refs/heads/{BRANCH}:{}", self.anchor));
        match converse(&mut fetch, patience)? {
            Ok(()) => self.ask(&["rev-parse", "--verify", &self.anchor]).map(Some),
            Err(said) if said.contains("couldn't find remote ref") => Ok(None),
            Err(said) => Err(Error::Git(
                GitFault::Unreachable,
                format!("cannot fetch {}: {}", self.name(), gist(&said)),
            )),
        }
    }

    /// The first-parent history of `tip` after `known`; or all of it, if `known` is not in it.
    pub(super) fn history(&self, tip: &str, known: Option<&str>) -> Result<History, Error> {
        let list = |range: &str| {
            self.ask(&["rev-list", "--first-parent", "--reverse", "--format=%T %P", range, "--"])
        };
        let commits = |listed: &str| -> Vec<Vec<String>> {
            let lines = listed.lines().filter(|line| !line.starts_with("commit "));
            lines.map(|line| line.split_whitespace().map(Into::into).collect()).collect()
        };
        let since = known.and_then(|known| {
            let since = commits(&list(&format!("{known}..{tip}")).ok()?);
            (since.first()?.get(1)? == known).then_some(since)
        });
        let is_from_the_start = since.is_none();
        let commits = since.map_or_else(|| list(tip).map(|listed| commits(&listed)), Ok)?;
        let trees = commits.into_iter().filter_map(|ids| ids.into_iter().next()).collect();
        Ok(History { trees, is_from_the_start })
    }

    /// Moves the branch from `tip` to `commit`: by force only if `is_rewrite`, and never from any
    /// other tip. When git fails, the branch itself is asked what happened, since a reply can be lost.
    pub(super) fn push(
        &self,
        commit: &str,
        tip: Option<&str>,
        is_rewrite: bool,
        patience: Duration,
    ) -> Result<(), Error> {
        let mut why = String::new();
        for attempt in 0..PUSHES {
            let lease = tip.filter(|_| is_rewrite);
            let mut push = self.git();
            push.args(["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"]);
            push.args(lease.map(|tip| format!("--force-with-lease={BRANCH}:{tip}")));
            push.arg("--").arg(&self.remote).arg(format!("{commit}:refs/heads/{BRANCH}"));
            let Err(said) = converse(&mut push, patience)? else { return Ok(()) };
            if attempt == 0 && said.contains("[rejected]") {
                // Git saw another tip, and sent nothing.
                return Err(Error::HeadMoved);
            }
            why = gist(&said);
            let now = self.fetch(patience).map_err(|_| {
                let message =
                    format!("{} did not say whether it took the push: {why}", self.name());
                Error::Git(GitFault::Unconfirmed, message)
            })?;
            if now.as_deref().is_some_and(|now| self.leads_to(commit, now)) {
                return Ok(());
            } else if now.as_deref() != tip {
                return Err(Error::HeadMoved);
            } else if said.contains("declined") {
                break;
            }
        }
        Err(Error::Git(GitFault::Refused, format!("cannot push to {}: {why}", self.name())))
    }

    /// Deletes the branch, unless it has moved on from `tip`.
    pub(super) fn delete(&self, tip: &str, patience: Duration) -> Result<(), Error> {
        let mut push = self.git();
        push.args(["push", "--porcelain", &format!("--force-with-lease={BRANCH}:{tip}"), "--"]);
        push.arg(&self.remote).arg(format!(":refs/heads/{BRANCH}"));
        converse(&mut push, patience)?.map_err(|said| {
            Error::Git(GitFault::Refused, format!("cannot delete {}: {}", self.name(), gist(&said)))
        })
    }

    fn leads_to(&self, earlier: &str, later: &str) -> bool {
        self.ask(&["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }
}

/// An address without a password, or a token that stands in the user's place. An ssh user stays.
pub fn without_credentials(url: &str) -> String {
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
