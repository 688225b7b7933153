//! Folding changes to the live set, and reports of drift, into each skill's history.

use evoledger_schemas::Seq;
use evoledger_schemas::payload::Change;

use crate::state::SkillFile;
use crate::{Action, AuditRow, Drift, Period, Skill, State};

impl State {
    /// Gives a skill its entry the first time that any event names it.
    pub(super) fn add_skill_if_new(&mut self, change: &Change) {
        if change.skill.index() == self.skills.len() {
            self.files.push(SkillFile::new(change.skill));
            if let Some(places) = self.places.get_mut() {
                places.insert(change.skill, &change.place);
            }
            self.skills.push(Skill {
                id: change.skill,
                place: change.place.clone(),
                version: None,
                former_places: Vec::new(),
                early_drift: Vec::new(),
            });
        }
    }

    /// Changes the live set, and begins a period of the skill's history. A move is added to the
    /// detail of `row`, which is the audit row of the change.
    pub(super) fn go_live(&mut self, change: &Change, row: &mut AuditRow) {
        let index = change.skill.index();
        let Some((skill, file)) = self.skills.get_mut(index).zip(self.files.get_mut(index)) else {
            return;
        };
        if skill.place != change.place {
            let former = std::mem::replace(&mut skill.place, change.place.clone());
            if let Some(places) = self.places.get_mut() {
                places.remove(change.skill, &former);
                places.insert(change.skill, &change.place);
            }
            row.detail = Some(match &row.detail {
                Some(detail) => format!("{detail}; moved from {former}"),
                None => format!("moved from {former}"),
            });
            if !skill.former_places.contains(&former) {
                skill.former_places.push(former);
            }
        } else if skill.version == change.version {
            // Lost files were written again. There is nothing here for a rollback to undo.
            return;
        }
        skill.version = change.version;

        // A rollback pops the stack of changes, and any other change is pushed onto it.
        let history = &mut file.periods;
        let top = history.len().checked_sub(1).and_then(|last| history.get(last)?.in_force);
        let in_force = if row.action == Action::Rollback {
            top.and_then(|top| history.get(top)?.below)
        } else {
            Some(history.len())
        };
        history.push(Period {
            seq: row.seq,
            action: row.action,
            place: change.place.clone(),
            version: change.version,
            reason: row.reason,
            candidate: row.candidate,
            by_motion: row.motion.is_some(),
            drift: Vec::new(),
            in_force,
            below: top,
        });
    }

    /// Notes that the record `seen` found `change.version` on disk in place of the live version.
    pub(super) fn note_drift(&mut self, seen: Seq, change: &Change) {
        let index = change.skill.index();
        let tracked_since = self.root(&change.place.root).map_or(Seq::FIRST, |root| root.added);
        let period = self.files.get_mut(index).and_then(|file| file.periods.last_mut());
        let (drift, since) = match (period, self.skills.get_mut(index)) {
            (Some(period), _) => (&mut period.drift, period.seq),
            (None, Some(skill)) => (&mut skill.early_drift, tracked_since),
            (None, None) => return,
        };
        match drift.last_mut() {
            // The same content may have stayed, or gone and come again. One longer stretch is true
            // of both.
            Some(last) if last.version == change.version => last.seen = seen,
            last => {
                let after = last.map_or(since, |last| last.seen);
                drift.push(Drift { after, seen, version: change.version });
            }
        }
    }
}
