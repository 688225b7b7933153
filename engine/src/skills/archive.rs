//! The `archive` command, which takes skills out of their roots (the tracked directories), and the
//! search for skills that have not changed for a long time.

use std::time::{Duration, SystemTime};

use evoledger_projections::{Action, Skill};
use evoledger_schemas::Timestamp;
use evoledger_schemas::payload::SkillArchived;

use crate::error::{Error, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, subject_or_any, write_one};
use crate::views::{SkillEntry, references_to, skill_entry};
use crate::worktree::{DiskState, Tolerance, Worktree, require_unedited};

impl Project {
    /// Takes skills out of their roots. Their versions stay in the ledger.
    pub fn archive(&self, skills: &[String], reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject_or_any("archive", skills), |snapshot| {
            let state = snapshot.state;
            let skills = snapshot.find_skills(skills)?;
            if let Some(gone) = skills.iter().find(|skill| skill.version.is_none()) {
                return Err(Refusal::NotLive(skill_label(state, &gone.place)).into());
            }
            let changes: Vec<_> = skills.iter().map(|skill| skill.change_to(None)).collect();
            let disk = Worktree::new(snapshot).inspect_places(&changes)?;
            for (skill, change) in skills.iter().zip(&changes) {
                require_unedited(state, &disk, skill, change, Tolerance::DoneOrMissing)?;
            }
            let reason = snapshot.content.add_reason(reason)?;
            let mut warnings = Vec::new();
            for change in &changes {
                warnings.extend(references_to(snapshot, change)?.iter().map(ToString::to_string));
            }
            let events = changes.into_iter().map(|change| SkillArchived { change, reason });
            Ok(Plan { disk, warnings, ..Plan::of_all(events) })
        })
    }

    /// Returns the live skills that have not changed for `age`, on record or on disk. For a skill
    /// that has not changed since the ledger adopted it, its files' modification times count.
    pub fn unchanged_for(&self, age: Duration) -> Result<Vec<SkillEntry>> {
        let cutoff = self.ago(age);
        self.read(|snapshot| {
            let mut entries = Vec::new();
            for entry in
                Worktree::new(snapshot).survey()?.0.iter().filter(|s| s.state == DiskState::Clean)
            {
                if let Some(skill) = entry.skill
                    && last_changed(snapshot, skill)? <= cutoff
                {
                    entries.extend(skill_entry(snapshot, skill, snapshot.state.seq())?);
                }
            }
            Ok(entries)
        })
    }
}

/// Returns the time of the record that last changed a skill. If that record only adopted the skill,
/// returns the time of its newest file when that is earlier.
fn last_changed(snapshot: &Snapshot<'_>, skill: &Skill) -> Result<Timestamp> {
    let period = snapshot.state.period(skill.id).ok_or_else(Error::inconsistent)?;
    let on_record = snapshot.record_info(period.seq)?.0.at;
    if period.action != Action::Adopt {
        return Ok(on_record);
    }
    let dir = snapshot.path_of(&skill.place)?;
    let manifest = snapshot.content.manifest(skill.version)?;
    let files = manifest
        .blobs()
        .map(|(path, _)| if dir.is_dir() { dir.join(path.as_str()) } else { dir.clone() });
    let newest = files.filter_map(|file| file.metadata().ok()?.modified().ok()).max();
    let millis = newest.and_then(|time| {
        time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
    });
    // A fresh clone gives every file a new time, which says nothing about the skill.
    Ok(millis.map_or(on_record, |millis| Timestamp::from_millis(millis).min(on_record)))
}
