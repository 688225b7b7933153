//! The live skill set, each skill's past, and what a rollback would bring back.

use evoledger_schemas::payload::Change;
use evoledger_schemas::{CandidateId, Place, ProseHash, Seq, SkillId, VersionHash};
use serde::{Deserialize, Serialize};

use crate::cache::Series;
use crate::{Action, State};

/// A skill that the ledger has seen, whether or not it is live.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// The skill's id.
    pub id: SkillId,
    /// Where the skill is, where it last was, or where it was proposed for.
    pub place: Place,
    /// The skill's live version, if it is live.
    pub version: Option<VersionHash>,
    /// The other places that the skill has had.
    pub former_places: Vec<Place>,
    /// Each time that the skill was found on disk before it had ever been live.
    pub early_drift: Vec<Drift>,
}

/// A stretch of one skill's history, from the change that began it to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    /// The record that began the period.
    pub seq: Seq,
    /// The action that began the period.
    pub action: Action,
    /// Where the skill was.
    pub place: Place,
    /// The version that was live, if any was.
    pub version: Option<VersionHash>,
    /// The reason given.
    pub reason: Option<ProseHash>,
    /// The candidate that was promoted or rolled back.
    pub candidate: Option<CandidateId>,
    /// Whether a motion began the period.
    pub(crate) by_motion: bool,
    /// Each time that other content was found on disk.
    pub drift: Vec<Drift>,
    /// A skill's changes form a stack, linked by index into its history. This is the top of that
    /// stack during the period: the period itself, unless a rollback began it.
    pub(crate) in_force: Option<usize>,
    /// The top of the stack before this period's change was pushed.
    pub(crate) below: Option<usize>,
}

/// Content that was on disk without being the live version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    /// The last earlier record that said what was on disk.
    pub after: Seq,
    /// The record that reported the drift.
    pub seen: Seq,
    /// What was there; `None` if the skill was gone.
    pub version: Option<VersionHash>,
}

/// What rolling a skill back would do.
#[derive(Debug)]
pub struct RollbackTarget<'a> {
    /// The period whose change would be undone.
    pub undoes: &'a Period,
    /// The step back to the earlier version.
    pub change: Change,
}

impl Period {
    /// Whether the period began only because the skill's root was added or removed.
    pub fn is_tracking(&self) -> bool {
        matches!(self.action, Action::Adopt | Action::Release)
    }
}

impl Skill {
    /// The change that takes this skill from its live version to `version`, where it is.
    pub fn change_to(&self, version: Option<VersionHash>) -> Change {
        Change { skill: self.id, place: self.place.clone(), base: self.version, version }
    }
}

impl State {
    pub(crate) fn history(&self, id: SkillId) -> Option<&Series<Period, 16>> {
        self.files.get(id.index()).map(|file| &file.periods)
    }

    /// Every skill ever seen, by id.
    pub fn skills(&self) -> &[Skill] {
        &self.skills
    }

    /// The skill with this id.
    pub fn skill(&self, id: SkillId) -> Option<&Skill> {
        self.skills.get(id.index())
    }

    /// The live set.
    pub fn live(&self) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.version.is_some())
    }

    /// A skill's periods that began after `seq`, oldest first.
    pub fn periods_after(&self, id: SkillId, seq: Seq) -> impl DoubleEndedIterator<Item = &Period> {
        self.history(id).into_iter().flat_map(move |history| {
            history.iter_from(history.partition_point(|period| period.seq <= seq))
        })
    }

    /// A skill's periods that began at or before `seq`, oldest first.
    pub fn periods_until(&self, id: SkillId, seq: Seq) -> impl DoubleEndedIterator<Item = &Period> {
        self.history(id).into_iter().flat_map(move |history| {
            let count = history.partition_point(|period| period.seq <= seq);
            (0..count).filter_map(|index| history.get(index))
        })
    }

    /// All of a skill's periods, oldest first.
    pub fn periods(&self, id: SkillId) -> impl DoubleEndedIterator<Item = &Period> {
        self.periods_after(id, Seq(0))
    }

    /// The period that a skill was in after a record.
    pub fn period_at(&self, id: SkillId, seq: Seq) -> Option<&Period> {
        let history = self.history(id)?;
        history.get(history.partition_point(|period| period.seq <= seq).checked_sub(1)?)
    }

    /// The period that a skill is in now.
    pub fn period(&self, id: SkillId) -> Option<&Period> {
        self.period_at(id, self.seq())
    }

    /// The latest period in which a skill was live.
    pub fn last_live(&self, id: SkillId) -> Option<&Period> {
        self.periods(id).rev().find(|period| period.version.is_some())
    }

    /// The change whose result stood during `period`: its own, or the one a rollback returned to.
    pub fn in_force(&self, id: SkillId, period: &Period) -> Option<&Period> {
        self.history(id)?.get(period.in_force?)
    }

    /// The change whose result `period`'s own change was made to.
    pub fn below(&self, id: SkillId, period: &Period) -> Option<&Period> {
        self.history(id)?.get(period.below?)
    }

    /// What a rollback would do now.
    pub fn rollback_target(&self, id: SkillId) -> Option<RollbackTarget<'_>> {
        self.rollback_target_in(id, self.period(id)?)
    }

    /// What a rollback would do during `period`. The adoption or release of a root's skills cannot
    /// be rolled back.
    pub fn rollback_target_in(&self, id: SkillId, period: &Period) -> Option<RollbackTarget<'_>> {
        let undoes = self.in_force(id, period)?;
        if undoes.is_tracking() {
            return None;
        }
        let earlier = match undoes.below {
            Some(index) => Some(self.history(id)?.get(index)?),
            None => None,
        };
        let earlier = earlier.filter(|earlier| earlier.version.is_some());
        let base = period.version;
        let version = earlier.and_then(|earlier| earlier.version);
        let place = earlier.unwrap_or(period).place.clone();
        Some(RollbackTarget { undoes, change: Change { skill: id, place, base, version } })
    }

    /// The change that brings back what a skill was after a record. The skill keeps its present
    /// name, unless that version had the other form.
    pub fn restoration(&self, id: SkillId, from: Seq) -> Option<Change> {
        let skill = self.skill(id)?;
        let then = self.period_at(id, from).filter(|_| from <= self.seq())?;
        let mut change = skill.change_to(Some(then.version?));
        if then.place.form != skill.place.form && then.version != skill.version {
            change.place = then.place.clone();
        }
        Some(change)
    }

    /// Whether restoring `version` needs a reason. Putting back what was lost or archived needs
    /// none; choosing any other version does.
    pub fn restoring_needs_reason(&self, id: SkillId, version: Option<VersionHash>) -> bool {
        let withdrawn = |now: &Period| now.version.is_none() && now.action == Action::Rollback;
        self.last_live(id).is_none_or(|last| last.version != version)
            || self.period(id).is_some_and(withdrawn)
    }
}
