//! The `archive` command, which takes skills out of their roots (the tracked directories), and the
//! search for skills that have not changed, or been used, for a long time.

use std::time::{Duration, SystemTime};

use evoledger_projections::{Action, Skill};
use evoledger_schemas::payload::SkillArchived;
use evoledger_schemas::sessions::Told;
use evoledger_schemas::{Seq, Timestamp};

use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, subject_or_any, write_one};
use crate::views::{SkillEntry, Uses, references_to, skill_entry};
use crate::worktree::{DiskState, Tolerance, Worktree, require_unedited};

/// A skill counts as unused only if this many sessions were read for each that could not be.
const UNREAD_SHARE: usize = 20;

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

    /// Returns the skills that have been live for `age`, and that no session has loaded in that time.
    /// A plugin's own files are never loaded, and so are left out.
    ///
    /// Fails unless sessions were recorded both before and during that time, since every skill
    /// would otherwise look unused.
    pub fn unused_for(&self, age: Duration) -> Result<Vec<SkillEntry>> {
        let cutoff = self.ago(age);
        self.read(|snapshot| {
            let state = snapshot.state;
            let then = state.seq_at(cutoff);
            let first_from = |seq| state.reports_from(seq).find(|it| !it.claim.sessions.is_empty());
            if first_from(Seq::FIRST).is_none_or(|first| first.seq > then) || first_from(then.next()).is_none() {
                let message = format!("the sessions on record do not cover the time since {cutoff}");
                let hint = "see them with `evoledger sessions`, and give fewer days; `evoledger agent NAME` sets recording up";
                return Err(Error::input(ErrorCode::NotFound, message, hint));
            }
            let recent = state.reports_from(then.next()).flat_map(|it| &it.claim.sessions);
            let (unread, read): (Vec<_>, Vec<_>) = recent.partition(|it| it.told == Told::Unknown);
            if unread.len() * UNREAD_SHARE > read.len() {
                let message = format!("the transcripts of {} recent sessions could not be read, so any skill may be in use", unread.len());
                let hint = "upgrade evoledger, or name the skills to archive";
                return Err(Error::input(ErrorCode::NotFound, message, hint));
            }
            let uses = Uses::of(snapshot)?;
            let mut entries = Vec::new();
            for skill in state.live().filter(|skill| !skill.place.form.may_hold_skills()) {
                let used = uses.get(skill.id);
                let was_live = state.period_at(skill.id, then).is_some_and(|it| it.version.is_some());
                if was_live && used.last_used < Some(cutoff) {
                    let entry = skill_entry(snapshot, skill, state.seq())?;
                    entries.extend(entry.map(|entry| SkillEntry { used: Some(used), ..entry }));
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
