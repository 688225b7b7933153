//! Uses git's history to explain why a skill on disk differs from the record.
//!
//! The difference is no hand edit if an old commit is checked out, or if the current branch has
//! committed a change that is not merged yet.

use std::cell::OnceCell;

use evoledger_ledger::git::BRANCH;
use evoledger_projections::Skill;
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{Place, VersionHash};

use super::repo::Repo;
use super::tree::Listing;
use crate::worktree::Worktree;

/// The commit that is checked out.
pub(crate) struct CheckedOut {
    repo: Repo,
    head: CommitId,
    skills: Listing,
    /// The skills at the commit where this branch left the main one. It holds `None` on the main
    /// branch.
    at_fork: OnceCell<Option<Listing>>,
}

impl Repo {
    /// Where `HEAD` left the main branch, unless it is the main branch.
    fn fork_point(&self, head: &CommitId) -> Option<CommitId> {
        let of_origin = self.run(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]).ok();
        let names = of_origin.iter().filter_map(|name| name.trim().strip_prefix("origin/"));
        let current = self.run(&["symbolic-ref", "--short", "HEAD"]).unwrap_or_default();
        let (name, main) = names.chain(["main", "master"]).find_map(|name| {
            let refs = [format!("refs/remotes/origin/{name}"), format!("refs/heads/{name}")];
            let tips: Vec<_> =
                refs.iter().filter_map(|tip| Some(self.commit(tip).ok()?.id)).collect();
            (!tips.is_empty()).then_some((name, tips))
        })?;
        // With several tips, git finds the latest commit that `head` shares with any of them.
        let tips = main.iter().map(CommitId::as_str);
        let arguments: Vec<_> = ["merge-base", head.as_str()].into_iter().chain(tips).collect();
        (current.trim() != name).then(|| self.run(&arguments).ok()?.trim().parse().ok())?
    }

    /// The last few commits that changed `path`, newest first, among those that `which` selects.
    fn commits_changing(&self, which: &[&str], path: &str) -> Vec<CommitId> {
        let arguments = [&["rev-list", "--max-count=8"], which, &["--", path]].concat();
        self.run(&arguments).unwrap_or_default().lines().flat_map(str::parse).collect()
    }
}

impl Worktree<'_> {
    /// Whether `seen`, which is on disk at `place`, was committed on this branch and not the main one.
    pub(crate) fn is_own_to_branch(&self, place: &Place, seen: Option<VersionHash>) -> bool {
        let own = || {
            let CheckedOut { repo, head, skills, at_fork } = self.checked_out()?;
            let fork =
                || self.list_commit(repo, Some(&repo.fork_point(head)?), &self.roots_in(repo)).ok();
            let is_committed = self.version_in(repo, skills, place).ok()? == seen;
            let at_fork = is_committed.then(|| at_fork.get_or_init(fork).as_ref())??;
            Some(self.version_in(repo, at_fork, place).ok()? != seen)
        };
        own().unwrap_or(false)
    }

    /// Returns `Some` if git has checked out an earlier state of `skill`. The inner value is that
    /// state's place and version, or `None` if the commit is from before the skill.
    pub(crate) fn earlier_in_git(&self, skill: &Skill) -> Option<Option<(Place, VersionHash)>> {
        let CheckedOut { repo, head, skills, .. } = self.checked_out()?;
        let periods: Vec<_> = self.state.periods(skill.id).collect();
        let mut places = periods.iter().rev().map(|period| &period.place);
        let place = places.find(|place| skills.skills.contains_key(*place)).unwrap_or(&skill.place);
        let path = self.path_in_git(repo, place)?;
        let version = self.version_in(repo, skills, place).ok()?;
        let is_anothers =
            self.state.live().any(|other| other.id != skill.id && other.place == *place);
        if (place, version) == (&skill.place, skill.version)
            || is_anothers
            || !self.holds(place, version)
        {
            return None;
        }
        let changes = repo.commits_changing(&["--first-parent", head.as_str()], &path);
        if changes.is_empty() {
            // This history never had it. Unless another has, git does not keep this skill at all.
            let others = [&format!("--exclude=*/{BRANCH}"), "--remotes", "--branches"];
            return (version.is_none() && !repo.commits_changing(&others, &path).is_empty())
                .then_some(None);
        }
        let in_git = changes.iter().map_while(|commit| {
            let listing = self.list_commit(repo, Some(commit), &self.roots_in(repo)).ok()?;
            self.version_in(repo, &listing, place).ok()
        });
        let on_record =
            periods.iter().map(|period| period.version.filter(|_| period.place == *place));
        is_earlier(in_git, &on_record.collect::<Vec<_>>())
            .then(|| version.map(|version| (place.clone(), version)))
    }

    fn checked_out(&self) -> Option<&CheckedOut> {
        let read = || {
            let repo = Repo::open(&self.project.work_tree.as_ref()?.top).ok()?;
            let head = repo.commit("HEAD").ok()?.id;
            let skills = self.list_commit(&repo, Some(&head), &self.roots_in(&repo)).ok()?;
            Some(CheckedOut { repo, head, skills, at_fork: OnceCell::new() })
        };
        self.checked_out.get_or_init(read).as_ref()
    }

    /// What git calls `place`, if that is in the repository.
    fn path_in_git(&self, repo: &Repo, place: &Place) -> Option<String> {
        let path = repo.name_of(&self.snapshot.path_of(place).ok()?)?;
        Some(if path.is_empty() { ".".into() } else { path })
    }
}

/// Whether a history in git, newest first, stops at an earlier point of the record, oldest first.
/// It does if its versions come in the record's order. With `a` then `b` on record, a history that ends
/// in `a` is old, but one that goes `a`, `b`, `a` has made a change of its own.
fn is_earlier<V: PartialEq>(in_git: impl Iterator<Item = V>, on_record: &[V]) -> bool {
    let mut rest = on_record;
    for (steps_back, version) in in_git.enumerate() {
        match rest.iter().rposition(|other| *other == version) {
            Some(position) => rest = &rest[..=position],
            None => return steps_back > 0 && !on_record.contains(&version),
        }
        // One step shows the order, unless a rollback has made the version before live again. Then
        // only the steps before tell the commit that was undone from one that does it once more.
        if steps_back == 1 && on_record.last() != Some(&version) {
            break;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_old_state_is_told_from_a_change_that_goes_back() {
        for (in_git, on_record, expected) in [
            // An old commit.
            ("a", "ab", true),
            // The same, with history from before the ledger.
            ("xa", "ab", true),
            // Git skipped a version.
            ("ac", "abcd", true),
            // A rollback that git has not had.
            ("ab", "aba", true),
            // An undecided revert, long ago.
            ("abac", "abcd", true),
            // A revert in git.
            ("aba", "ab", false),
            // A change that was rolled back, made again.
            ("abab", "aba", false),
            // A version that was never live.
            ("ax", "ab", false),
        ] {
            let found = super::is_earlier(in_git.bytes().rev(), on_record.as_bytes());
            assert_eq!(found, expected, "{in_git} against {on_record}");
        }
    }
}
