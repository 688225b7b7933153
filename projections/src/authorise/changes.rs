//! Whether a change to a skill fits the live set.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::payload::{Change, ChangeRolledBack, SkillRestored};
use evoledger_schemas::{Form, Name, Place, SkillId};

use super::{Check, Checker, require};
use crate::Violation;
use crate::violation::{Object, SkillFault};

/// Fails with a fault of the skill at `place`, unless a condition holds.
pub(super) fn require_of_skill(place: &Place, holds: bool, fault: SkillFault) -> Check {
    require(holds, || Violation::Skill(place.clone(), fault))
}

impl<'a> Checker<'a> {
    /// An event may name a known skill or the next new one, at a place that a skill can have.
    pub(super) fn check_named_skill(&mut self, change: &Change) -> Check {
        let next = self.state.skills.len() + self.new_skills;
        self.new_skills += usize::from(change.skill.index() == next);
        require(change.skill.index() <= next, || {
            Violation::NotNextId(Object::Skill(change.skill))
        })?;
        self.check_form(&change.place)
    }

    /// Checks that this record's format has the form of `place`, and that its path fits that form.
    pub(super) fn check_form(&self, place: &Place) -> Check {
        let has_plugins = self.rules.has_plugins;
        let is_nested = place.path.folders().next().is_some();
        match place.form {
            Form::Folder => Ok(()),
            Form::File => {
                let is_page = place.path.as_str().to_lowercase().ends_with(".md");
                require_of_skill(place, is_page && (has_plugins || !is_nested), SkillFault::NotFlat)
            }
            Form::Plugin | Form::Top => {
                require_of_skill(place, has_plugins, SkillFault::FormTooNew)
            }
        }
    }

    pub(super) fn check_starts_from_live(&self, change: &Change) -> Check {
        let live = self.state.skill(change.skill).and_then(|skill| skill.version);
        require_of_skill(&change.place, change.base == live, SkillFault::BaseNotLive)
    }

    /// The one check that every change to the live set passes.
    pub(super) fn check_live_change(&mut self, change: &'a Change) -> Check {
        let place = &change.place;
        self.check_starts_from_live(change)?;
        let is_first = self.live_changes.insert(change.skill, change).is_none();
        require_of_skill(place, is_first, SkillFault::ChangedTwice)?;
        require_of_skill(place, change.base.or(change.version).is_some(), SkillFault::NeverLive)?;
        let is_removed_elsewhere = change.version.is_none() && !self.stays_in_place(change);
        require_of_skill(place, !is_removed_elsewhere, SkillFault::RemovedElsewhere)
    }

    fn stays_in_place(&self, change: &Change) -> bool {
        self.state.skill(change.skill).is_some_and(|skill| skill.place == change.place)
    }

    pub(super) fn check_adoption(&self, change: &Change) -> Check {
        let fits = change.base.is_none() && self.added_roots.contains(&change.place.root);
        require_of_skill(&change.place, fits, SkillFault::NotAdoptable)
    }

    pub(super) fn check_release(&self, change: &Change) -> Check {
        let fits = change.version.is_none() && self.removed_roots.contains(&change.place.root);
        require_of_skill(&change.place, fits, SkillFault::NotReleasable)
    }

    pub(super) fn check_archiving(&self, change: &Change) -> Check {
        require_of_skill(&change.place, change.version.is_none(), SkillFault::ArchivedButLive)
    }

    pub(super) fn check_rollback(&self, undone: &ChangeRolledBack) -> Check {
        let change = &undone.change;
        let fits = self
            .state
            .rollback_target(change.skill)
            .is_some_and(|target| target.undoes.seq == undone.undoes && target.change == *change);
        require_of_skill(&change.place, fits, SkillFault::NotTheRollback)
    }

    pub(super) fn check_restoration(&self, restored: &SkillRestored) -> Check {
        let SkillRestored { from, change, reason } = restored;
        let was_live = self.state.restoration(change.skill, *from).as_ref() == Some(change);
        require_of_skill(&change.place, was_live, SkillFault::NotLiveThen(*from))?;
        let needs_reason = self.state.restoring_needs_reason(change.skill, change.version);
        let lacks_reason = needs_reason && reason.is_none();
        require_of_skill(&change.place, !lacks_reason, SkillFault::RestoreNeedsReason)
    }

    /// The skills whose places this record could take or leave without a root. The places of the
    /// others were checked when they were taken.
    fn skills_within_reach(&self) -> BTreeSet<SkillId> {
        let places = || self.live_changes.values().map(|change| &change.place);
        if !self.removed_roots.is_empty() || places().any(|place| place.form == Form::Top) {
            return self.state.live().map(|skill| skill.id).collect();
        }
        places().flat_map(|place| self.state.overlapping(place)).collect()
    }

    /// Afterwards every live skill is in a tracked root, and none is at or inside another,
    /// unless that one's form allows it.
    pub(super) fn check_places(&self) -> Check {
        let arrives = |change: &&Change| {
            change.version.is_some() && !(self.stays_in_place(change) && change.base.is_some())
        };
        if self.removed_roots.is_empty() && !self.live_changes.values().any(arrives) {
            return Ok(());
        }

        let unchanged =
            self.skills_within_reach().into_iter().filter_map(|id| self.state.skill(id));
        let unchanged = unchanged
            .filter(|skill| skill.version.is_some() && !self.live_changes.contains_key(&skill.id));
        let changed = self.live_changes.values().filter(|change| change.version.is_some());
        // Both maps go from a root and a path to the skill that is at that path, or inside it.
        let mut skill_at: BTreeMap<(&Name, &str), &Place> = BTreeMap::new();
        let mut skill_inside: BTreeMap<(&Name, &str), &Place> = BTreeMap::new();
        for place in unchanged.map(|skill| &skill.place).chain(changed.map(|change| &change.place))
        {
            let Place { root, path, form } = place;
            let is_kept = self.state.root(root).is_some() && !self.removed_roots.contains(root);
            if !is_kept && !self.added_roots.contains(root) {
                return Err(Violation::RootNotTracked(place.clone()));
            }
            // The top of a root has a name, but no path.
            let own = if *form == Form::Top { "" } else { path.as_str() };
            let mut outer = path.folders().filter_map(|folder| skill_at.get(&(root, folder)));
            let outer = outer.find(|outer| !outer.form.may_hold_skills());
            let inner = skill_inside.get(&(root, own)).filter(|_| !form.may_hold_skills());
            if let Some(&holder) = outer.or(skill_at.get(&(root, own))).or(inner) {
                return Err(Violation::PlaceTaken {
                    wanted: place.clone(),
                    holder: holder.clone(),
                });
            }
            skill_at.insert((root, own), place);
            skill_inside.extend(path.folders().map(|folder| ((root, folder), place)));
        }
        Ok(())
    }
}
