//! Remembers which version of each skill this working tree last installed.
//!
//! A skill on disk may differ from the record because someone edited it, or because it is "behind":
//! the record has moved on, as after a teammate's approval. Only a skill that is behind may be
//! overwritten.

use std::collections::BTreeMap;

use evoledger_projections::Skill;
use evoledger_schemas::{Place, SkillId, VersionHash};

use super::Worktree;
use super::install::InstallStep;
use super::sight::Found;
use crate::error::Result;
use crate::project::Project;

/// The file holds the byte `VERSION` and then the entries in postcard. That format is compact,
/// which matters as every write reads the file and it has an entry for each skill.
const FILE: &str = "installed";
const VERSION: u8 = 1;

type Entry = (Place, VersionHash);

/// The place and version last installed for each skill. It holds `None` until this working tree's
/// first write, and until then no skill counts as installed, so none is overwritten.
pub(crate) struct Installed(Option<BTreeMap<SkillId, Entry>>);

impl Installed {
    pub(crate) fn load(project: &Project) -> Self {
        Self(Self::read(project).1)
    }

    pub(crate) fn get(&self, skill: SkillId) -> Option<&Entry> {
        self.0.as_ref()?.get(&skill)
    }

    fn read(project: &Project) -> (Vec<u8>, Option<BTreeMap<SkillId, Entry>>) {
        let bytes = std::fs::read(project.worktree_file(FILE)).unwrap_or_default();
        let entries =
            bytes.strip_prefix(&[VERSION]).and_then(|bytes| postcard::from_bytes(bytes).ok());
        (bytes, entries)
    }
}

impl Worktree<'_> {
    /// Returns `Some` if the disk has an earlier state of `skill`, which this machine installed or
    /// git checked out. The inner value is that state's place and version, or `None` if the skill
    /// did not exist yet.
    pub(crate) fn behind(&self, skill: &Skill) -> Option<Option<Entry>> {
        if self.is_as_installed(skill) {
            return Some(self.installed().get(skill.id).cloned());
        }
        self.earlier_in_git(skill).filter(|had| self.may_arrive(skill, had.as_ref()))
    }

    /// Whether the disk has exactly `version` at `place`. For `None`, whether the place is empty.
    pub(crate) fn holds(&self, place: &Place, version: Option<VersionHash>) -> bool {
        self.look_at(place, &[version]).is_ok_and(|found| found == Found::Content(version))
    }

    /// Notes the steps that were carried out, and every skill that is found to be as on record.
    pub(crate) fn note_installed(&self, done: &[&InstallStep]) -> Result<()> {
        let (stored, before) = Installed::read(self.project);
        let is_first = before.is_none();
        let mut entries = before.unwrap_or_default();
        for step in done {
            match step.put {
                Some(version) => entries.insert(step.skill, (step.place.clone(), version)),
                None => entries.remove(&step.skill),
            };
        }
        entries.retain(|id, _| self.state.skill(*id).is_some());
        for skill in self.state.skills() {
            match (entries.get(&skill.id), skill.version) {
                (had, _) if is_on_record(had, skill) => {}
                (Some((place, had)), None) if !self.holds(place, Some(*had)) => {
                    entries.remove(&skill.id);
                }
                // On a machine's first write, a skill that is absent was lost, not yet to come.
                (had, Some(version))
                    if self.holds(&skill.place, Some(version)) || (is_first && had.is_none()) =>
                {
                    entries.insert(skill.id, (skill.place.clone(), version));
                }
                _ => {}
            }
        }
        let bytes = postcard::to_extend(&entries, vec![VERSION]).expect("a vector has room");
        if bytes != stored && !self.state.is_damaged() {
            self.project.env.durability().replace(&self.project.worktree_file(FILE), &bytes)?;
        }
        Ok(())
    }

    /// Whether the skill's place on record is free for it, given that the disk has it at `had`.
    fn may_arrive(&self, skill: &Skill, had: Option<&Entry>) -> bool {
        let moved_or_new = skill.version.is_some() && had.is_none_or(|(p, _)| *p != skill.place);
        !moved_or_new || self.is_free(&skill.place)
    }

    /// Whether the disk is just as this machine left it, and the record has moved on since.
    fn is_as_installed(&self, skill: &Skill) -> bool {
        let had = self.installed().get(skill.id);
        if self.installed().0.is_none() || is_on_record(had, skill) {
            return false;
        }
        // If the log has lost what was installed, the disk is ahead of it, and may be the only copy.
        let was_live = |(place, version): &Entry| {
            self.state
                .periods(skill.id)
                .rev()
                .any(|p| p.place == *place && p.version == Some(*version))
        };
        let left_as_it_was = had.is_none_or(was_live)
            && had.is_none_or(|(place, version)| self.holds(place, Some(*version)));
        // Another skill may have taken the place since, with the very same bytes.
        let taken_over = had.is_some_and(|(place, version)| {
            self.state
                .live()
                .any(|s| s.id != skill.id && s.place == *place && s.version == Some(*version))
        });
        left_as_it_was && !taken_over && self.may_arrive(skill, had)
    }

    /// Whether `place` is empty, or has only a skill that the record has since taken from there.
    fn is_free(&self, place: &Place) -> bool {
        let leaving = |skill: &Skill| {
            let had = self.installed().get(skill.id).filter(|(was, _)| was == place);
            let gone = skill.version.is_none() || skill.place != *place;
            gone && had.is_some_and(|(_, version)| self.holds(place, Some(*version)))
        };
        self.holds(place, None) || self.state.skills().iter().any(leaving)
    }
}

fn is_on_record(entry: Option<&Entry>, skill: &Skill) -> bool {
    entry.map(|(place, version)| (place, *version)) == skill.version.map(|v| (&skill.place, v))
}
