//! The `diff` command. It compares a candidate with its base, the disk with the ledger, or the
//! ledger at two moments.

use std::collections::BTreeSet;

use evoledger_formats::skill::FileDiff;
use evoledger_projections::Skill;
use evoledger_schemas::{CandidateId, Place, Seq, SkillId, VersionHash};
use serde::Serialize;

use super::SkillRef;
use super::audit::AuditEntry;
use super::history::{Cause, imported_steps};
use super::past::{Past, fact_entry, names, past_at, versions_at};
use super::version::diff_files;
use super::when::{Moment, When};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, Snapshot};
use crate::worktree::{DiskState, Worktree};

/// The difference in one skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillDiff {
    /// The skill that differs.
    #[serde(flatten)]
    pub skill: SkillRef,
    /// Its root and path before, if it moved.
    pub moved_from: Option<String>,
    /// Its version before.
    pub base: Option<VersionHash>,
    /// Its version afterwards.
    pub hash: Option<VersionHash>,
    /// The files that differ.
    pub files: Vec<FileDiff>,
}

/// One side of a comparison: a skill's place, and its version if it exists.
type Side<'a> = (&'a Place, Option<VersionHash>);

impl Project {
    /// Compares a candidate with the version that it was drafted on.
    pub fn diff_candidate(&self, id: CandidateId) -> Result<SkillDiff> {
        self.read(|snapshot| {
            let candidate = snapshot.candidate(id)?;
            let change = &candidate.change;
            let before = snapshot
                .state
                .period_at(change.skill, candidate.proposed)
                .filter(|_| candidate.moves);
            let old = before.map_or(&change.place, |before| &before.place);
            skill_diff(
                snapshot,
                Some(change.skill),
                (old, change.base),
                (&change.place, change.version),
            )
        })
    }

    /// Returns an imported commit, and what it did to each skill.
    pub fn diff_commit(&self, commit: &str) -> Result<(AuditEntry, Vec<SkillDiff>)> {
        self.read(|snapshot| {
            let state = snapshot.state;
            let is_it = |cause: Cause<'_>| cause.commit().is_some_and(|id| id.as_str() == commit);
            let fact = state.facts().rfind(|fact| is_it(Cause::Commit(fact))).ok_or_else(|| {
                let hint = "see those that were with `evoledger audit --action import`";
                Error::input(ErrorCode::NotFound, format!("no commit {commit} was imported"), hint)
            })?;
            let steps = imported_steps(state).into_iter().filter(|step| is_it(step.cause));
            let diffs = steps
                .map(|it| skill_diff(snapshot, None, (it.place, it.before), (it.place, it.after)));
            Ok((fact_entry(snapshot, fact)?, diffs.collect::<Result<_>>()?))
        })
    }

    /// Returns the record that last changed a skill, and what a rollback would now do to that skill.
    pub fn diff_rollback(&self, skill: &str) -> Result<(Seq, SkillDiff)> {
        self.read(|snapshot| {
            let (state, found) = (snapshot.state, snapshot.find_skill(skill)?);
            let nothing = || Refusal::NothingToRollBack(found.place.name().to_owned());
            let (period, target) =
                state.period(found.id).zip(state.rollback_target(found.id)).ok_or_else(nothing)?;
            let back = (&target.change.place, target.change.version);
            Ok((
                period.seq,
                skill_diff(snapshot, Some(found.id), (&found.place, found.version), back)?,
            ))
        })
    }

    /// Compares the disk with the live versions: for the named skills, or for all that differ.
    pub fn diff_disk(&self, skills: &[String]) -> Result<Vec<SkillDiff>> {
        self.read(|snapshot| {
            let worktree = Worktree::new(snapshot);
            let mut surveyed = worktree.survey()?.0;
            worktree.narrow(&mut surveyed, skills)?;
            let diffs = surveyed.iter().filter(|s| s.state != DiskState::Clean).map(|entry| {
                let place = &entry.place;
                let base = entry.on_record();
                let hash = entry.seen.clone()?;
                let recorded = worktree.visible(snapshot.content.manifest(base)?, place)?;
                let files = diff_files(
                    &snapshot.content,
                    place,
                    &recorded,
                    &snapshot.content.manifest(hash)?,
                )?;
                let skill = SkillRef::new(entry.skill.map(|skill| skill.id), place);
                Ok(SkillDiff { skill, moved_from: None, base, hash, files })
            });
            diffs.collect()
        })
    }

    /// Compares the live skills at `from` with those at `to`, by default the present. Returns the
    /// two resolved moments and the differences.
    pub fn diff_between(
        &self,
        from: When,
        to: Option<When>,
        skills: &[String],
    ) -> Result<([Moment; 2], Vec<SkillDiff>)> {
        self.read(|snapshot| {
            let pasts = [past_at(snapshot, Some(from))?, past_at(snapshot, to)?];
            let moments = pasts.each_ref().map(|past| past.moment);
            if pasts.iter().any(|past| !past.roots.is_empty()) {
                return Ok((moments, diff_by_place(snapshot, &pasts, skills)?));
            }
            let named = snapshot.find_skills(skills)?;
            let mut diffs = Vec::new();
            let wanted = |skill: &&Skill| skills.is_empty() || named.contains(skill);
            for skill in snapshot.state.skills().iter().filter(wanted) {
                let periods = moments.map(|moment| snapshot.state.period_at(skill.id, moment.seq));
                let [old, new] =
                    periods.map(|period| period.filter(|period| period.version.is_some()));
                let Some(place) = new.or(old).map(|period| &period.place) else { continue };
                let [old, new] =
                    [old, new].map(|p| p.map_or((place, None), |p| (&p.place, p.version)));
                if old != new {
                    diffs.push(skill_diff(snapshot, Some(skill.id), old, new)?);
                }
            }
            diffs.sort_by(|a, b| a.skill.name.cmp(&b.skill.name));
            Ok((moments, diffs))
        })
    }
}

/// Returns the difference between an old and a new side of one skill.
pub(crate) fn skill_diff(
    snapshot: &Snapshot<'_>,
    id: Option<SkillId>,
    (was, base): Side<'_>,
    (place, hash): Side<'_>,
) -> Result<SkillDiff> {
    let files = diff_files(
        &snapshot.content,
        place,
        &snapshot.content.manifest(base)?,
        &snapshot.content.manifest(hash)?,
    )?;
    let moved_from = (was != place).then(|| was.to_string());
    Ok(SkillDiff { skill: SkillRef::new(id, place), moved_from, base, hash, files })
}

/// Compares two moments by matching skills on their places. This is needed for imported history,
/// whose skills have no ids, so a skill that moved shows as a removal and an addition.
fn diff_by_place<'a>(
    snapshot: &Snapshot<'a>,
    pasts: &[Past<'a>; 2],
    selectors: &[String],
) -> Result<Vec<SkillDiff>> {
    let [old, new] = pasts.each_ref().map(|past| versions_at(snapshot, past));
    let places: BTreeSet<_> = old.keys().chain(new.keys()).copied().collect();
    if let Some(unknown) = selectors
        .iter()
        .find(|selector| !places.iter().any(|place| names(snapshot, selector, place)))
    {
        return Err(snapshot.no_such_skill(unknown));
    }
    let is_wanted = |place: &&Place| {
        old.get(place) != new.get(place)
            && (selectors.is_empty()
                || selectors.iter().any(|selector| names(snapshot, selector, place)))
    };
    let diff = |place| {
        skill_diff(
            snapshot,
            snapshot.state.skill_for(place).map(|skill| skill.id),
            (place, old.get(place).copied()),
            (place, new.get(place).copied()),
        )
    };
    places.into_iter().filter(is_wanted).map(diff).collect()
}
