//! Making the files match the record, in a way that can be finished after a crash.
//!
//! An install is written down and staged before its record is appended, and carried out after. The
//! next writer finishes one whose record is in the log, and throws away one whose record is not.

use std::fs;

use evoledger_ledger::IoContext;
use evoledger_projections::State;
use evoledger_schemas::{Event, Nonce, Place, RecordHash, Seq, SkillId, VersionHash};
use serde::{Deserialize, Serialize};

use super::Worktree;
use super::patch::Patch;
use super::sight::{Found, Sightings};
use super::stage::{Replace, Stage};
use super::swap::Swap;
use crate::error::{Error, ErrorCode, Result};

/// The file that holds the "intent": an [`Install`] that has begun and not ended.
const INTENT: &str = "install.json";

/// What an install does at one place.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct InstallStep {
    pub(crate) skill: SkillId,
    pub(crate) place: Place,
    /// What is there now. Anything else is someone's edit, and is kept.
    pub(crate) expect: Option<VersionHash>,
    /// What will be there.
    pub(crate) put: Option<VersionHash>,
    /// If the skill is moving, the other end: ignored files go there, and permissions come from there.
    pub(crate) counterpart: Option<Place>,
}

impl InstallStep {
    /// Returns the steps that take a skill from the place `from` to the place and version `to`. No
    /// `from` means that the skill is new, and no `to` that it is removed. `found` gives the
    /// version that is at a place now.
    pub(crate) fn between(
        skill: SkillId,
        from: Option<&Place>,
        to: Option<(&Place, VersionHash)>,
        found: impl Fn(&Place) -> Option<VersionHash>,
    ) -> Vec<Self> {
        let destination = to.map(|(place, _)| place);
        let step = |place: &Place, put, counterpart| Self {
            skill,
            place: place.clone(),
            expect: found(place),
            put,
            counterpart,
        };
        let leave =
            from.filter(|_| from != destination).map(|p| step(p, None, destination.cloned()));
        let arrive = to.map(|(place, version)| {
            step(place, Some(version), from.filter(|from| *from != place).cloned())
        });
        leave.into_iter().chain(arrive).filter(|step| step.expect != step.put).collect()
    }

    /// The steps that `events` call for, given the state before them.
    pub(crate) fn for_events(state: &State, disk: &Sightings, events: &[Event]) -> Vec<Self> {
        let found = |place: &Place| match disk.get(place)?.found {
            Found::Content(version) => version,
            Found::Obstacle(_) => None,
        };
        // A merge record describes files in git, and git itself puts them on disk.
        let is_merge = matches!(events.first(), Some(Event::MergeRecorded(_)));
        let changes = events
            .iter()
            .filter(|e| !is_merge && e.installs_files())
            .filter_map(Event::live_change);
        let steps = changes.flat_map(|change| {
            let live = state.skill(change.skill).filter(|skill| skill.version.is_some());
            let to = change.version.map(|version| (&change.place, version));
            Self::between(change.skill, live.map(|skill| &skill.place), to, found)
        });
        steps.collect()
    }
}

/// Steps that are staged and written down.
#[derive(Serialize, Deserialize)]
pub(crate) struct Install {
    id: Nonce,
    /// The record that must be in the log for the steps to be carried out.
    record: Option<(Seq, RecordHash)>,
    /// Set once all is staged, for an install that has no record to say so.
    ready: bool,
    steps: Vec<InstallStep>,
}

impl Install {
    /// Writes the intent, then everything that will be swapped in. No live file is touched.
    pub(crate) fn stage(
        worktree: &Worktree<'_>,
        record: Option<(Seq, RecordHash)>,
        mut steps: Vec<InstallStep>,
    ) -> Result<Self> {
        // A skill leaves before it arrives, so that it is never in a root twice.
        steps.sort_by_key(|step| step.put.is_some());
        let mut install = Self {
            id: Nonce::from_bytes(worktree.project.env.random()?),
            record,
            ready: false,
            steps,
        };
        if !install.steps.is_empty() {
            install.write_down(worktree)?;
            let mut staged = install
                .swaps(worktree)
                .and_then(|s| s.iter().try_for_each(|swap| swap.stage()))
                .and_then(|()| install.sync_stages(worktree));
            if record.is_none() {
                install.ready = true;
                staged = staged.and_then(|()| install.write_down(worktree));
            }
            if let Err(error) = staged {
                // If this fails too, the intent stays and the next writer clears up.
                let _ = install.abandon(worktree);
                return Err(error);
            }
        }
        Ok(install)
    }

    /// Carries out whatever has not been carried out yet.
    pub(crate) fn finish(&self, worktree: &Worktree<'_>, warnings: &mut Vec<String>) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        let swaps = self.swaps(worktree)?;
        let mut done = Vec::new();
        for (swap, step) in swaps.iter().zip(&self.steps) {
            if swap.perform()? {
                done.push(step);
            } else {
                warnings
                    .push(format!("{} was edited just now, so it was left as it is", step.place));
            }
        }
        for swap in &swaps {
            swap.settle(warnings)?;
        }
        worktree.note_installed(&done)?;
        for step in done {
            warnings.extend(worktree.modes_to_commit(&step.place, step.put));
        }
        // Another root may have reached the skill by a link to where it was.
        if self.steps.iter().any(|step| step.put.is_none()) {
            warnings.extend(worktree.dangling_links());
        }
        self.forget(worktree)
    }

    /// Whether an install has begun and not ended.
    pub(crate) fn is_unfinished(worktree: &Worktree<'_>) -> bool {
        worktree.project.worktree_file(INTENT).exists()
    }

    /// Deals with an install that an earlier command left. The caller holds the lock.
    pub(crate) fn resume(worktree: &Worktree<'_>, warnings: &mut Vec<String>) -> Result<()> {
        let path = worktree.project.worktree_file(INTENT);
        if !Self::is_unfinished(worktree) {
            return Ok(());
        }
        let install: Self = serde_json::from_slice(&fs::read(&path).while_trying("read", &path)?)
            .map_err(|error| {
            let hint = "save what you need from any .evoledger-stage-* folder in or beside a root, \
                        delete that file, and run `evoledger sync`";
            Error::input(ErrorCode::Io, format!("cannot read {}: {error}", path.display()), hint)
        })?;
        let on_record =
            |(seq, hash)| worktree.state.record_info(seq).is_some_and(|(m, _)| m.hash == hash);
        let recorded = install.record.map_or(install.ready, on_record);
        if worktree.state.is_damaged() {
            return Err(Error::inconsistent());
        }
        install.swaps(worktree)?.iter().try_for_each(|swap| swap.sync_carried())?;
        if recorded {
            worktree.project.store.settle()?;
            warnings.push("an earlier install was interrupted, and has now been finished".into());
            let context_of = "an earlier install was interrupted, and cannot be finished";
            install.finish(worktree, warnings).map_err(|error| error.within(context_of))
        } else {
            // The log may have been switched since, so what is staged is checked before it goes.
            install.swaps(worktree)?.iter().try_for_each(|swap| swap.settle(warnings))?;
            install.forget(worktree)
        }
    }

    /// Takes away what was staged for a record that is known not to have been appended.
    pub(crate) fn abandon(&self, worktree: &Worktree<'_>) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        self.stages(worktree).try_for_each(|stage| stage?.discard())?;
        self.forget(worktree)
    }

    fn write_down(&self, worktree: &Worktree<'_>) -> Result<()> {
        let intent = serde_json::to_vec(self).expect("an intent holds no map");
        Ok(worktree
            .project
            .env
            .durability()
            .replace(&worktree.project.worktree_file(INTENT), &intent)?)
    }

    fn sync_stages(&self, worktree: &Worktree<'_>) -> Result<()> {
        self.stages(worktree).try_for_each(|stage| stage?.sync_presence())
    }

    /// Deletes the intent file, once the stages are gone.
    fn forget(&self, worktree: &Worktree<'_>) -> Result<()> {
        // Otherwise a power cut could bring a stage back without its intent.
        self.sync_stages(worktree)?;
        // Not synced: an intent that comes back finds nothing staged, and so does nothing.
        let path = worktree.project.worktree_file(INTENT);
        Ok(worktree.project.env.durability().remove(&path).while_trying("remove", &path)?)
    }

    fn stages<'a>(&'a self, worktree: &'a Worktree<'a>) -> impl Iterator<Item = Result<Stage<'a>>> {
        let steps = self.steps.iter().enumerate();
        steps.map(|(n, step)| Stage::new(worktree, step, format!("{}-{n}", self.id.short())))
    }

    fn swaps<'a>(&'a self, worktree: &'a Worktree<'a>) -> Result<Vec<Box<dyn Replace + 'a>>> {
        let swap = |stage: Stage<'a>| -> Result<Box<dyn Replace + 'a>> {
            Ok(if stage.step.place.form.may_hold_skills() {
                Box::new(Patch::new(stage)?)
            } else {
                Box::new(Swap(stage))
            })
        };
        self.stages(worktree).map(|stage| swap(stage?)).collect()
    }
}

#[cfg(test)]
mod tests;
