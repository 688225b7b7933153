//! The ledger's branch on a remote: fetching it, and pushing to it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use evoledger_schemas::RecordHash;

use super::program::{command, output, run_remote, summarise};
use crate::{Error, GitFault, without_passwords};

/// The branch that holds a shared ledger.
pub const BRANCH: &str = "evoledger";
/// How many times a push is tried, if it fails for a reason that may pass.
const PUSH_ATTEMPTS: usize = 3;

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
    /// The ids of the commits' trees, oldest first.
    pub(super) trees: Vec<String>,
    /// Whether these are all of the branch's commits: none had been read before, or it was
    /// rewritten.
    pub(super) is_from_the_start: bool,
}

struct ListedCommit {
    tree: String,
    first_parent: Option<String>,
}

impl Branch {
    pub(super) fn git(&self) -> Command {
        let mut git = command(&self.work_tree);
        if !self.may_prompt {
            git.env("GIT_TERMINAL_PROMPT", "0");
        }
        git
    }

    /// Runs a local git command, and returns its output without surrounding space.
    pub(super) fn run(&self, args: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&output(self.git().args(args))?).trim().to_owned())
    }

    /// Names the branch for a message.
    pub(super) fn name(&self) -> String {
        format!("the branch {BRANCH} of {}", without_credentials(&self.remote))
    }

    /// The ref in which the user's own clone or `git fetch` has left the branch.
    fn tracking_ref(&self) -> String {
        format!("refs/remotes/{}/{BRANCH}", self.remote)
    }

    /// The last commit, as far as the user's own clone or `git fetch` has seen.
    pub fn last_seen(&self) -> Option<String> {
        self.run(&["rev-parse", "--quiet", "--verify", &self.tracking_ref()]).ok()
    }

    /// Whether the branch, as the user's own `git fetch` last saw it, was written to for this
    /// ledger.
    pub fn was_seen_with(&self, ledger: RecordHash) -> bool {
        let messages =
            self.run(&["rev-list", "--max-count=20", "--format=%B", &self.tracking_ref(), "--"]);
        messages.is_ok_and(|messages| messages.contains(&ledger.to_string()))
    }

    /// Lets git's next collection of garbage take commits that the branch no longer has.
    pub(super) fn forget_earlier_tips(&self) {
        let _ = self.run(&["reflog", "expire", "--expire=all", &self.tracking_ref()]);
    }

    /// Removes the lock file that a killed git leaves on the anchor, which would stop every later
    /// git. The caller holds the ledger's lock, so nobody else is writing the anchor.
    pub(super) fn remove_stale_anchor_lock(&self) {
        let _ = std::fs::remove_file(self.git_dir.join(format!("{}.lock", self.anchor)));
    }

    /// Fetches the branch. Returns its last commit, unless the remote has no such branch.
    pub(super) fn fetch(&self, timeout: Duration) -> Result<Option<String>, Error> {
        self.fetch_with(&[], timeout)
    }

    /// Fetches the branch, with whatever a shallow or partial clone has left out of it.
    pub(super) fn fetch_whole(&self) -> Result<Option<String>, Error> {
        let mut options = Vec::new();
        if self.git_dir.join("shallow").exists() {
            // Git takes a depth of one more as --unshallow, and fetches the history of the user's
            // code too.
            options.push("--depth=2147483646");
        }
        if self.run(&["config", "--get", &format!("remote.{}.promisor", self.remote)]).is_ok() {
            options.extend(["--refetch", "--no-filter"]);
        }
        self.fetch_with(&options, Duration::MAX)
    }

    fn fetch_with(&self, options: &[&str], timeout: Duration) -> Result<Option<String>, Error> {
        self.remove_stale_anchor_lock();
        let mut fetch = self.git();
        fetch.args(["fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules"]);
        fetch.args(["--no-write-fetch-head", "--refmap="]).args(options).arg("--");
        fetch.arg(&self.remote).arg(format!("+refs/heads/{BRANCH}:{}", self.anchor));
        match run_remote(&mut fetch, timeout)? {
            Ok(()) => self.run(&["rev-parse", "--verify", &self.anchor]).map(Some),
            Err(printed) if printed.contains("couldn't find remote ref") => Ok(None),
            Err(printed) => Err(Error::Git(
                GitFault::Unreachable,
                format!("cannot fetch {}: {}", self.name(), summarise(&printed)),
            )),
        }
    }

    /// The first-parent history of `tip` after `known`; or all of it, if `known` is not in it.
    pub(super) fn history(&self, tip: &str, known: Option<&str>) -> Result<History, Error> {
        // The commits since `known` are enough only if the first of them has it as its first
        // parent.
        let since_known = known.and_then(|known| {
            let commits = self.list_commits(&format!("{known}..{tip}")).ok()?;
            (commits.first()?.first_parent.as_deref() == Some(known)).then_some(commits)
        });
        let is_from_the_start = since_known.is_none();
        let commits = match since_known {
            Some(commits) => commits,
            None => self.list_commits(tip)?,
        };
        let trees = commits.into_iter().map(|commit| commit.tree).collect();
        Ok(History { trees, is_from_the_start })
    }

    /// Lists the commits in `range` along first parents, oldest first.
    fn list_commits(&self, range: &str) -> Result<Vec<ListedCommit>, Error> {
        let listing =
            self.run(&["rev-list", "--first-parent", "--reverse", "--format=%T %P", range, "--"])?;
        let parse = |line: &str| {
            let mut ids = line.split_whitespace().map(str::to_owned);
            Some(ListedCommit { tree: ids.next()?, first_parent: ids.next() })
        };
        Ok(listing.lines().filter(|line| !line.starts_with("commit ")).filter_map(parse).collect())
    }

    /// Moves the branch from `tip` to `commit`: by force only if `is_rewrite`, and never from any
    /// other tip. When git fails, the branch itself is asked what happened, since a reply can be
    /// lost.
    pub(super) fn push(
        &self,
        commit: &str,
        tip: Option<&str>,
        is_rewrite: bool,
        timeout: Duration,
    ) -> Result<(), Error> {
        let mut why = String::new();
        for attempt in 0..PUSH_ATTEMPTS {
            let lease = tip.filter(|_| is_rewrite);
            let mut push = self.git();
            push.args(["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"]);
            push.args(lease.map(|tip| format!("--force-with-lease={BRANCH}:{tip}")));
            push.arg("--").arg(&self.remote).arg(format!("{commit}:refs/heads/{BRANCH}"));
            let Err(printed) = run_remote(&mut push, timeout)? else { return Ok(()) };
            if attempt == 0 && printed.contains("[rejected]") {
                // Git saw another tip, and sent nothing.
                return Err(Error::HeadMoved);
            }
            why = summarise(&printed);
            let now = self.fetch(timeout).map_err(|_| {
                let message =
                    format!("{} did not say whether it took the push: {why}", self.name());
                Error::Git(GitFault::Unconfirmed, message)
            })?;
            if now.as_deref().is_some_and(|now| self.is_ancestor(commit, now)) {
                return Ok(());
            } else if now.as_deref() != tip {
                return Err(Error::HeadMoved);
            } else if printed.contains("declined") {
                break;
            }
        }
        Err(Error::Git(GitFault::Refused, format!("cannot push to {}: {why}", self.name())))
    }

    /// Deletes the branch, unless it has moved on from `tip`.
    pub(super) fn delete(&self, tip: &str, timeout: Duration) -> Result<(), Error> {
        let mut push = self.git();
        push.args(["push", "--porcelain", &format!("--force-with-lease={BRANCH}:{tip}"), "--"]);
        push.arg(&self.remote).arg(format!(":refs/heads/{BRANCH}"));
        run_remote(&mut push, timeout)?.map_err(|printed| {
            Error::Git(
                GitFault::Refused,
                format!("cannot delete {}: {}", self.name(), summarise(&printed)),
            )
        })
    }

    fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }
}

/// Returns a repository's URL without its password, or a token in the user's place. An ssh user
/// stays.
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
