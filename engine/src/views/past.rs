//! Answering questions about the past with the help of git and of imported history.
//!
//! This file resolves `git:<commit>` to a record or a time. It also works out which skills a root
//! (a tracked directory) had before the ledger adopted it, from *facts*: the commits and other
//! tools' decisions that `import` recorded.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::{Action, Fact, Root};
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{Place, Timestamp, VersionHash};

use super::SkillRef;
use super::audit::{AuditEntry, audit_entry};
use super::claims::{Words, fact_of};
use super::skills::SkillEntry;
use super::when::{Moment, When, moment_at};
use super::why::Why;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, at_most_one};
use crate::worktree::Repo;

/// A moment, with the roots that were not tracked yet and are known only from imported commits.
pub(super) struct Past<'a> {
    pub(super) moment: Moment,
    /// Each such root, with its imported commits up to the moment.
    pub(super) roots: Vec<(&'a Root, Vec<&'a Fact>)>,
}

/// A commit of the imported history.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ImportedCommit {
    /// When it was made.
    pub at: Timestamp,
    /// Its id.
    pub id: String,
}

impl Project {
    /// The commits of every root's imported history, oldest first.
    pub fn imported_commits(&self) -> Result<Vec<ImportedCommit>> {
        self.read(|snapshot| {
            let state = snapshot.state;
            let mut seen = BTreeSet::new();
            let facts = state.all_roots().iter().flat_map(|root| state.commits(root));
            let commits = facts.filter_map(|fact| {
                let id = commit_of(fact).filter(|id| seen.insert(*id))?;
                Some(ImportedCommit { at: fact.claim.at?, id: id.to_string() })
            });
            let mut commits: Vec<_> = commits.collect();
            commits.sort_by_key(|commit| commit.at);
            Ok(commits)
        })
    }
}

/// What a git revision resolves to: an imported commit, or else a record or a time.
enum ResolvedRevision<'a> {
    Imported(&'a Fact),
    Other(When),
}

impl<'a> Past<'a> {
    /// Returns the skills that the imported roots had, each with its version and the commit that
    /// last changed it.
    pub(super) fn skills(&self) -> BTreeMap<&'a Place, (VersionHash, &'a Fact)> {
        let mut skills = BTreeMap::new();
        for fact in self.roots.iter().flat_map(|(_, commits)| commits) {
            for claimed in &fact.claim.versions {
                match claimed.version {
                    Some(version) => skills.insert(&claimed.place, (version, *fact)),
                    None => skills.remove(&claimed.place),
                };
            }
        }
        skills
    }
}

/// Replaces a `git:<commit>` moment with a record or a time. Any other moment is returned
/// unchanged.
pub(super) fn resolve_git_revision(
    snapshot: &Snapshot<'_>,
    when: Option<When>,
) -> Result<Option<When>> {
    Ok(
        match when
            .as_ref()
            .and_then(When::revision)
            .map(|revision| find_commit(snapshot, revision))
            .transpose()?
        {
            Some(ResolvedRevision::Imported(fact)) => fact.claim.at.map(When::from),
            Some(ResolvedRevision::Other(resolved)) => Some(resolved),
            None => when,
        },
    )
}

/// Resolves `when`, by default the present, and finds the imported history that applies then.
pub(super) fn past_at<'a>(snapshot: &Snapshot<'a>, when: Option<When>) -> Result<Past<'a>> {
    let (commit, when) = match when
        .as_ref()
        .and_then(When::revision)
        .map(|revision| find_commit(snapshot, revision))
        .transpose()?
    {
        Some(ResolvedRevision::Imported(fact)) => (commit_of(fact), fact.claim.at.map(When::from)),
        Some(ResolvedRevision::Other(resolved)) => (None, Some(resolved)),
        None => (None, when),
    };
    let mut roots = Vec::new();
    let moment = when.and_then(When::end).map(|at| Moment { seq: snapshot.state.seq_at(at), at });
    for (root, Moment { seq, at }) in
        snapshot.state.all_roots().iter().filter_map(|root| Some((root, moment?)))
    {
        if root.added <= seq
            || snapshot.state.roots_at(seq).any(|tracked| tracked.name == root.name)
        {
            continue;
        }
        let mut commits = snapshot.state.commits(root);
        let exact = commits.iter().position(|fact| commit.is_some() && commit_of(fact) == commit);
        // As in git, a time means the last commit made by then, even if several share a second.
        if let Some(last) =
            exact.or_else(|| commits.iter().rposition(|fact| fact.claim.at <= Some(at)))
        {
            commits.truncate(last + 1);
            roots.push((root, commits));
        }
    }
    let moment =
        moment.filter(|_| !roots.is_empty()).map_or_else(|| moment_at(snapshot, when), Ok)?;
    Ok(Past { moment, roots })
}

/// Returns an entry for each skill that only imported history knows of at this moment.
pub(super) fn imported_entries<'a>(
    snapshot: &Snapshot<'a>,
    past: &Past<'a>,
) -> Result<Vec<(&'a Place, SkillEntry)>> {
    let entries = past.skills().into_iter().map(|(place, (hash, fact))| {
        let root = past.roots.iter().find(|(root, _)| root.name == place.root);
        let entry = SkillEntry {
            skill: SkillRef::new(snapshot.state.skill_for(place).map(|skill| skill.id), place),
            personality: root.and_then(|(root, _)| Some(root.personality.as_ref()?.to_string())),
            hash,
            seq: fact.seq,
            at: fact.claim.at.ok_or_else(Error::inconsistent)?,
            actor: snapshot.signer_of(fact.seq)?,
            action: Action::Import,
            can_roll_back: false,
            rollback_to: None,
            author: snapshot.content.document::<Words>(fact.claim.words)?.author,
            used: None,
        };
        Ok((place, entry))
    });
    entries.collect()
}

/// Answers `why` from imported history, for a moment before the skill's root was adopted. Returns
/// `None` if no import says anything about the skill by then.
pub(super) fn imported_why(
    snapshot: &Snapshot<'_>,
    selector: &str,
    when: When,
) -> Result<Option<Why>> {
    let past = past_at(snapshot, Some(when)).ok();
    let resolved = resolve_git_revision(snapshot, Some(when))?;
    let Some(at) = resolved.and_then(When::end) else { return Ok(None) };
    let asked = Moment { seq: snapshot.state.seq_at(at), at };
    let is_untracked = |place: &Place| {
        snapshot.state.roots_at(asked.seq).all(|root| root.name != place.root)
            && snapshot
                .state
                .all_roots()
                .iter()
                .any(|root| root.name == place.root && root.added > asked.seq)
    };
    let decisions = snapshot
        .state
        .facts()
        .filter(|fact| fact.claim.kind.is_live() && fact.claim.lineage.is_none());
    let mut decisions: Vec<_> =
        decisions.filter(|fact| fact.claim.at.is_some_and(|then| then <= at)).collect();
    decisions.sort_by_key(|fact| fact.claim.at);
    let mut latest: BTreeMap<&Place, (Option<VersionHash>, &Fact)> = BTreeMap::new();
    for fact in
        past.iter().flat_map(|past| &past.roots).flat_map(|(_, commits)| commits).chain(&decisions)
    {
        for claimed in fact
            .claim
            .versions
            .iter()
            .filter(|v| names(snapshot, selector, &v.place) && is_untracked(&v.place))
        {
            let known = latest.entry(&claimed.place).or_insert((claimed.version, fact));
            if fact.claim.lineage.is_some() || fact.claim.at >= known.1.claim.at {
                *known = (claimed.version, fact);
            }
        }
    }
    let last_gone = latest
        .iter()
        .max_by_key(|(_, (_, fact))| fact.claim.at)
        .map(|(place, known)| (*place, *known));
    let live = latest.into_iter().filter(|(_, (version, _))| version.is_some()).collect();
    let Some((place, (hash, fact))) =
        at_most_one(selector, live, |(place, _)| place)?.or(last_gone)
    else {
        return Ok(None);
    };
    let decision = AuditEntry {
        at: fact.claim.at.unwrap_or(at),
        skill: Some(place.name().to_owned()),
        skill_id: snapshot.state.skill_for(place).map(|skill| skill.id),
        root: Some(place.root.to_string()),
        path: Some(place.path.to_string()),
        hash,
        ..fact_entry(snapshot, fact)?
    };
    let (until, earlier, source, rationale, story) = Default::default();
    let (evidence, scorecards, upheld, drift) = Default::default();
    Ok(Some(Why {
        decision,
        asked,
        until,
        earlier,
        source,
        rationale,
        evidence,
        scorecards,
        story,
        upheld,
        drift,
        differs_on_disk: false,
        locked_source: None,
    }))
}

/// Whether `selector` means an imported skill: by its name or path, or by the id that it has had since.
pub(super) fn names(snapshot: &Snapshot<'_>, selector: &str, place: &Place) -> bool {
    snapshot.means(selector, place)
        || snapshot.state.skill_for(place).is_some_and(|skill| skill.id.to_string() == selector)
}

/// Returns the audit entry of the import of `fact`.
pub(super) fn fact_entry(snapshot: &Snapshot<'_>, fact: &Fact) -> Result<AuditEntry> {
    let is_its = |row: &&_| fact_of(snapshot, row).is_some_and(|other| std::ptr::eq(other, fact));
    let row = snapshot.state.audit_from(fact.seq).find(is_its).ok_or_else(Error::inconsistent)?;
    audit_entry(snapshot, row)
}

/// Returns the version of every skill that was live at a moment, whether recorded or imported.
pub(super) fn versions_at<'a>(
    snapshot: &Snapshot<'a>,
    past: &Past<'a>,
) -> BTreeMap<&'a Place, VersionHash> {
    let seq = past.moment.seq;
    let periods =
        snapshot.state.skills().iter().filter_map(|skill| snapshot.state.period_at(skill.id, seq));
    let imported = past.skills().into_iter().map(|(place, (version, _))| (place, version));
    periods.filter_map(|period| Some((&period.place, period.version?))).chain(imported).collect()
}

fn commit_of(fact: &Fact) -> Option<&CommitId> {
    fact.claim.lineage.as_ref().map(|lineage| &lineage.commit)
}

/// Resolves a git revision. A commit that the ledger has, as an import or a merge, resolves
/// exactly. Any other commit in the repository resolves to the end of the second in which it was
/// made.
fn find_commit<'a>(snapshot: &Snapshot<'a>, revision: &str) -> Result<ResolvedRevision<'a>> {
    let on_record = |start: &str| -> Result<Option<ResolvedRevision<'a>>> {
        let merges = snapshot
            .state
            .merges()
            .map(|merge| (&merge.claim.commit, ResolvedRevision::Other(merge.seq.into())));
        let commits =
            snapshot.state.all_roots().iter().flat_map(|root| snapshot.state.commits(root));
        let all = commits
            .filter_map(|fact| Some((commit_of(fact)?, ResolvedRevision::Imported(fact))))
            .chain(merges);
        let mut found: BTreeMap<_, _> =
            all.filter(|(id, _)| start.len() >= 4 && id.as_str().starts_with(start)).collect();
        match (found.pop_first(), found.is_empty()) {
            (_, false) => Err(Error::input(
                ErrorCode::Ambiguous,
                format!("several commits start with {start}"),
                "give more of its id",
            )),
            (only, true) => Ok(only.map(|(_, named)| named)),
        }
    };
    if let Some(named) = on_record(&revision.to_lowercase())? {
        return Ok(named);
    }
    let commit = Repo::open(snapshot.project.dir())
        .and_then(|repo| repo.commit(revision))
        .map_err(|_| {
            let message = format!(
                "the commit {revision} is neither on record nor in this project's repository"
            );
            Error::input(
                ErrorCode::NotFound,
                message,
                "bring its history in with `evoledger import git`, or give its time",
            )
        })?;
    let end = Timestamp::from_millis(commit.at.millis() + 999);
    Ok(on_record(commit.id.as_str())?.unwrap_or(ResolvedRevision::Other(end.into())))
}
