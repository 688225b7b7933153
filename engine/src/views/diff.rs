//! Differences: of a candidate, of hand edits, or between two moments.

use std::collections::BTreeSet;

use evoledger_projections::Skill;
use evoledger_schemas::{CandidateId, Place, SkillId, VersionHash};
use serde::Serialize;

use super::SkillRef;
use super::past::Past;
use crate::context::Context;
use crate::skill::diff_files;
use crate::{DiskState, FileDiff, Moment, Project, Result, When};

/// The difference in one skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillDiff {
    /// Which.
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

impl Project {
    /// A candidate against the version that it was drafted on.
    pub fn diff_candidate(&self, id: CandidateId) -> Result<SkillDiff> {
        self.read(|context| {
            let candidate = context.candidate(id)?;
            let change = &candidate.change;
            let before = context
                .state
                .period_at(change.skill, candidate.proposed)
                .filter(|_| candidate.moves);
            let old = before.map_or(&change.place, |before| &before.place);
            context.skill_diff(
                Some(change.skill),
                (old, change.base),
                (&change.place, change.version),
            )
        })
    }

    /// The disk against the record: for the named skills, or for all that differ.
    pub fn diff_disk(&self, skills: &[String]) -> Result<Vec<SkillDiff>> {
        self.read(|context| {
            let mut standings = context.survey()?.0;
            context.narrow(&mut standings, skills)?;
            let diffs = standings.iter().filter(|s| s.state != DiskState::Clean).map(|standing| {
                let (place, base, hash) =
                    (&standing.place, standing.on_record(), standing.seen.clone()?);
                let recorded = context.visible(context.content.manifest(base)?, place)?;
                let files = diff_files(
                    &context.content,
                    place,
                    &recorded,
                    &context.content.manifest(hash)?,
                )?;
                let skill = SkillRef::new(standing.skill.map(|skill| skill.id), place);
                Ok(SkillDiff { skill, moved_from: None, base, hash, files })
            });
            diffs.collect()
        })
    }

    /// The record at one moment against another, by default the present. Returns both moments too.
    pub fn diff_between(
        &self,
        from: When,
        to: Option<When>,
        skills: &[String],
    ) -> Result<([Moment; 2], Vec<SkillDiff>)> {
        self.read(|context| {
            let pasts = [context.past(Some(from))?, context.past(to)?];
            let moments = pasts.each_ref().map(|past| past.moment);
            if pasts.iter().any(|past| !past.roots.is_empty()) {
                return Ok((moments, context.diff_by_place(&pasts, skills)?));
            }
            let named = context.find_skills(skills)?;
            let mut diffs = Vec::new();
            let wanted = |skill: &&Skill| skills.is_empty() || named.contains(skill);
            for skill in context.state.skills().iter().filter(wanted) {
                let periods = moments.map(|moment| context.state.period_at(skill.id, moment.seq));
                let [old, new] =
                    periods.map(|period| period.filter(|period| period.version.is_some()));
                let Some(place) = new.or(old).map(|period| &period.place) else { continue };
                let [old, new] =
                    [old, new].map(|p| p.map_or((place, None), |p| (&p.place, p.version)));
                if old != new {
                    diffs.push(context.skill_diff(Some(skill.id), old, new)?);
                }
            }
            diffs.sort_by(|a, b| a.skill.name.cmp(&b.skill.name));
            Ok((moments, diffs))
        })
    }
}

type Side<'a> = (&'a Place, Option<VersionHash>);

impl<'a> Context<'a> {
    /// Imported skills have no ids, so one that moved is a removal and an addition.
    fn diff_by_place(&self, pasts: &[Past<'a>; 2], selectors: &[String]) -> Result<Vec<SkillDiff>> {
        let [old, new] = pasts.each_ref().map(|past| self.versions_at(past));
        let places: BTreeSet<_> = old.keys().chain(new.keys()).copied().collect();
        if let Some(unknown) = selectors
            .iter()
            .find(|selector| !places.iter().any(|place| self.means(selector, place)))
        {
            return Err(self.no_such_skill(unknown));
        }
        let is_wanted = |place: &&Place| {
            old.get(place) != new.get(place)
                && (selectors.is_empty()
                    || selectors.iter().any(|selector| self.means(selector, place)))
        };
        let diff = |place| {
            self.skill_diff(
                self.state.skill_for(place).map(|skill| skill.id),
                (place, old.get(place).copied()),
                (place, new.get(place).copied()),
            )
        };
        places.into_iter().filter(is_wanted).map(diff).collect()
    }

    pub(crate) fn skill_diff(
        &self,
        id: Option<SkillId>,
        (was, base): Side<'_>,
        (place, hash): Side<'_>,
    ) -> Result<SkillDiff> {
        let files = diff_files(
            &self.content,
            place,
            &self.content.manifest(base)?,
            &self.content.manifest(hash)?,
        )?;
        let moved_from = (was != place).then(|| was.to_string());
        Ok(SkillDiff { skill: SkillRef::new(id, place), moved_from, base, hash, files })
    }
}
