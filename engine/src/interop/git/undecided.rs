//! Finding the commits that changed a skill with no decision on record, for `audit --against-git`.
//!
//! For each skill's place, the sequence of versions in git is lined up with the sequence on record.
//! A commit that has no counterpart bypassed the ledger.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::sequence::{DiffOp, steps};
use evoledger_projections::Root;
use evoledger_schemas::{Place, Seq, Timestamp, VersionHash};
use serde::Serialize;

use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::worktree::{Commit, Repo, Worktree};

/// A commit of the main line that went round the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UndecidedCommit {
    /// Its id.
    pub commit: String,
    /// Its committer's date.
    pub at: Timestamp,
    /// Its author.
    pub author: String,
    /// The first line of its message.
    pub subject: String,
    /// The skills whose change no one decided.
    pub skills: Vec<String>,
    /// The record that has it as drift, if a job has seen it.
    pub drift: Option<Seq>,
}

/// A skill's version, or `None` where the skill is absent.
pub(crate) type Version = Option<VersionHash>;
/// A version, and the seq of the recorded merge that brought it, if any. With that seq, a merge's
/// record matches only its own commit.
type VersionStep = (Version, Option<Seq>);

impl Project {
    /// Returns the commits in the first-parent history of `HEAD` that changed a skill with no
    /// decision on record. Commits from before a root was adopted are not examined.
    pub fn undecided_commits(&self) -> Result<Vec<UndecidedCommit>> {
        let repo = Repo::open(self.dir())?;
        self.read(|snapshot| find_undecided_commits(snapshot, &repo))
    }
}

pub(super) fn find_undecided_commits(
    snapshot: &Snapshot<'_>,
    repo: &Repo,
) -> Result<Vec<UndecidedCommit>> {
    repo.require_history()?;
    let all = repo.commits(&["--first-parent", repo.commit("HEAD")?.id.as_str()])?;
    let merges: BTreeMap<_, _> =
        snapshot.state.merges().map(|merge| (&merge.claim.commit, merge)).collect();
    // A merge of several commits is one step, and its last commit stands for it.
    let mut commits = Vec::new();
    let mut index = all.len();
    while let Some(last) = index.checked_sub(1) {
        let base = merges.get(&all[last].id).and_then(|merge| merge.claim.base.as_ref());
        index = base
            .and_then(|base| all[..last].iter().rposition(|commit| commit.id == *base))
            .map_or(last, |base| base + 1);
        commits.push(&all[last]);
    }
    commits.reverse();
    let mut found: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
    for root in Worktree::new(snapshot).required_roots_in(repo)? {
        for (place, steps) in steps_in_git(snapshot, repo, &commits, root)? {
            let on_record = steps_on_record(snapshot, &place);
            let own_merge = |index: usize| {
                merges
                    .get(&commits[index].id)
                    .map(|merge| merge.seq)
                    .filter(|seq| on_record.iter().any(|step| step.1 == Some(*seq)))
            };
            let steps: Vec<_> = steps
                .into_iter()
                .map(|(index, version)| (index, (version, own_merge(index))))
                .collect();
            for index in unmatched_commits(&steps, &on_record) {
                found.entry(index).or_default().insert(place.name().to_owned());
            }
        }
    }
    let entries = found.into_iter().map(|(index, skills)| {
        let Commit { id, at, author, message } = commits[index];
        let subject = message.lines().next().unwrap_or_default().to_owned();
        let drift = merges.get(id).map(|merge| merge.seq);
        UndecidedCommit {
            commit: id.to_string(),
            at: *at,
            author: author.clone(),
            subject,
            skills: skills.into_iter().collect(),
            drift,
        }
    });
    Ok(entries.collect())
}

/// Returns the indices of the commits in `in_git` that match no step on record.
///
/// Steps are matched by order, not by date, since anyone can set a commit's date. A commit that
/// goes back to the version on record needs no decision.
fn unmatched_commits(in_git: &[(usize, VersionStep)], on_record: &[VersionStep]) -> Vec<usize> {
    let versions: Vec<_> = in_git.iter().map(|(_, version)| *version).collect();
    let (mut live, decided) =
        on_record.split_first().map_or((None, &[][..]), |(first, rest)| (first.0, rest));
    let mut matched = vec![false; versions.len()];
    for step in steps(&versions, decided, None) {
        if let DiffOp::Equal { old_index, len, .. } = step {
            matched[old_index..old_index + len].fill(true);
        }
    }
    let commits = in_git.iter().zip(matched).filter(|((_, (version, _)), is_matched)| {
        live = if *is_matched { *version } else { live };
        *version != live
    });
    commits.map(|((index, _), _)| *index).collect()
}

/// For each place in a root, the commits that changed it since the root was adopted.
fn steps_in_git(
    snapshot: &Snapshot<'_>,
    repo: &Repo,
    commits: &[&Commit],
    root: (&Root, String),
) -> Result<BTreeMap<Place, Vec<(usize, Version)>>> {
    let worktree = Worktree::new(snapshot);
    let added = root.0.added;
    let roots = [root];
    let adopted = snapshot.record_info(added)?.0.at.millis();
    let list = |end: usize| {
        worktree.list_commit(repo, end.checked_sub(1).map(|last| &commits[last].id), &roots)
    };
    let end = worktree.before_adoption(repo, commits, roots[0].0)?;
    // Git's dates are whole seconds. Within the second of the adoption, only a commit's content
    // tells whether it came before.
    let mut start =
        commits[..end].iter().take_while(|commit| commit.at.millis() + 1000 <= adopted).count();
    for count in (start..=end).filter(|_| start < end).collect::<Vec<_>>() {
        let listing = list(count)?;
        let then = snapshot
            .state
            .skills()
            .iter()
            .filter_map(|skill| snapshot.state.period_at(skill.id, added));
        let then: BTreeMap<_, _> = then
            .filter(|p| p.version.is_some() && p.place.root == roots[0].0.name)
            .map(|p| (&p.place, p.version))
            .collect();
        let now = listing
            .skills
            .keys()
            .map(|place| Ok((place, worktree.version_in(repo, &listing, place)?)));
        if now.collect::<Result<BTreeMap<_, _>>>()? == then {
            start = count;
            break;
        }
    }
    let (mut steps, mut old) = (BTreeMap::<_, Vec<_>>::new(), list(start)?);
    for index in start..commits.len() {
        snapshot.project.env.report(
            "reading commits",
            index + 1 - start,
            Some(commits.len() - start),
        );
        // Each commit gets its own snapshot, so that only one commit's files are in memory at a
        // time.
        let own = Snapshot::new(snapshot.project, snapshot.state);
        let worktree = Worktree::new(&own);
        let new = list(index + 1)?;
        for place in old.differences(&new) {
            let version = worktree.version_in(repo, &new, place)?;
            if version != worktree.version_in(repo, &old, place)? {
                steps.entry(place.clone()).or_default().push((index, version));
            }
        }
        old = new;
    }
    Ok(steps)
}

/// Returns the version at `place` when its root was adopted, and after each decision since.
fn steps_on_record(snapshot: &Snapshot<'_>, place: &Place) -> Vec<VersionStep> {
    let added = snapshot.state.root(&place.root).map_or(Seq::FIRST, |root| root.added);
    let mut steps = BTreeMap::from([(added, None)]);
    for skill in snapshot
        .state
        .skills()
        .iter()
        .filter(|skill| skill.place == *place || skill.former_places.contains(place))
    {
        let mut was_here = false;
        for period in snapshot.state.periods_after(skill.id, added.previous()) {
            if period.place == *place {
                steps.insert(period.seq, period.version);
            } else if was_here {
                steps.entry(period.seq).or_insert(None);
            }
            was_here = period.place == *place;
        }
    }
    steps
        .into_iter()
        .map(|(seq, version)| (version, snapshot.state.merge(seq).map(|_| seq)))
        .collect()
}
