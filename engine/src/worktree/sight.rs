//! Looks at the places on disk that a change would touch.
//!
//! The resulting [`Sightings`] let `guard` refuse to overwrite a hand edit, and tell `install` what
//! it is replacing.

use std::collections::BTreeMap;
use std::path::Path;

use evoledger_formats::skill::shown_path;
use evoledger_ledger::platform;
use evoledger_schemas::payload::Change;
use evoledger_schemas::{Place, VersionHash};

use super::Worktree;
use super::left_out::LeftOut;
use super::scan::ScannedSkill;
use crate::error::Result;

impl Worktree<'_> {
    /// Returns the version of a scanned skill, or `None` if it has no files. If it differs from one
    /// of the `known` versions only in ignored files, or in line ends that git converts, that version
    /// is returned.
    pub(crate) fn version_of(
        &self,
        tree: &ScannedSkill,
        place: &Place,
        known: &[Option<VersionHash>],
    ) -> Result<Option<VersionHash>> {
        if tree.manifest.entries().is_empty() {
            return Ok(None);
        }
        let version = Some(tree.add_to(self.content));
        if !known.contains(&version) {
            for other in known.iter().flatten() {
                if tree.has_files_of(&self.visible(self.content.manifest(*other)?, place)?) {
                    return Ok(Some(*other));
                }
            }
        }
        Ok(version)
    }

    /// Returns what is at `path`, read as the skill at `place`. A folder with only ignored files
    /// counts as empty.
    pub(crate) fn look(
        &self,
        path: &Path,
        place: &Place,
        known: &[Option<VersionHash>],
    ) -> Result<Found> {
        Ok(match self.scan_installed(path, place)? {
            Some(tree) => {
                let version = self.version_of(&tree, place, known)?;
                // Replacing a link loses nothing, whatever has become of the text behind it.
                let with_link = tree.version_with_link().filter(|it| known.contains(&Some(*it)));
                let is_known = version.is_some() && known.contains(&version);
                Found::Content(if is_known { version } else { with_link.or(version) })
            }
            None if path.exists() => Found::Obstacle(format!("{} is in the way", place.path)),
            None => Found::Content(None),
        })
    }

    /// Returns what is at `path`, which may be a copy of `version` of the skill at `place`.
    pub(crate) fn look_in_copy(
        &self,
        path: &Path,
        place: &Place,
        version: Option<VersionHash>,
    ) -> Result<Found> {
        let tree = self.scan(path, place)?;
        Ok(Found::Content(
            tree.map(|tree| self.version_of(&tree, place, &[version])).transpose()?.flatten(),
        ))
    }

    /// What is at `place`.
    pub(crate) fn look_at(&self, place: &Place, known: &[Option<VersionHash>]) -> Result<Found> {
        match self.hidden_because(place)? {
            Some(why) => Ok(Found::Obstacle(why)),
            None if platform::alias_in(&self.layout(place)?.dir, place.in_root()).is_some() => {
                Ok(Found::Content(None))
            }
            None => self.look(&self.snapshot.path_of(place)?, place, known),
        }
    }

    /// Looks at every place that `changes` would touch.
    pub(crate) fn inspect_places<'c>(
        &self,
        changes: impl IntoIterator<Item = &'c Change>,
    ) -> Result<Sightings> {
        let mut sightings = Sightings::new();
        for change in changes {
            let skill = self.snapshot.skill(change.skill)?;
            let current = skill.version.map(|_| &skill.place);
            for place in current.into_iter().chain([&change.place]) {
                if sightings.contains_key(place) {
                    continue;
                }
                let on_record = skill.version.filter(|_| *place == skill.place);
                let found = match current
                    .map(|from| self.move_would_expose(from, place))
                    .transpose()?
                    .flatten()
                {
                    Some(why) => Found::Obstacle(why),
                    None => self.look_at(place, &[on_record, change.version])?,
                };
                let differences = self.differences(place, on_record, &found)?;
                let behind = found != Found::Content(on_record) && self.behind(skill).is_some();
                sightings.insert(place.clone(), Sighting { found, differences, behind });
            }
        }
        Ok(sightings)
    }

    /// Returns why a skill must not move from `from` to `to`: it has a file that is ignored at the
    /// old place, and would become part of the skill at the new one.
    fn move_would_expose(&self, from: &Place, to: &Place) -> Result<Option<String>> {
        let dir = self.snapshot.path_of(from)?;
        let mut staying = Vec::new();
        let tree = if from == to { None } else { self.scan(&dir, from)? };
        let mut left_out = tree.map(|tree| tree.left_out).unwrap_or_default();
        left_out.retain(|(_, why)| *why != LeftOut::Apart);
        if !left_out.is_empty() {
            staying = self.scan(&dir, to)?.map(|tree| tree.loose).unwrap_or_default();
        }
        let exposed =
            left_out.iter().find(|(entry, _)| !staying.iter().any(|s| entry.starts_with(s)));
        Ok(exposed.map(|(entry, why)| {
            let list =
                if *why == LeftOut::Listed { "on the ignore list" } else { "in a .gitignore" };
            format!("{}/{} is not {list} yet", to.path, entry.display())
        }))
    }

    /// Returns the paths at which the version that was found differs from the one on record.
    fn differences(
        &self,
        place: &Place,
        on_record: Option<VersionHash>,
        found: &Found,
    ) -> Result<Vec<String>> {
        match found {
            Found::Content(seen @ Some(_)) if *seen != on_record => {
                let before = self.visible(self.content.manifest(on_record)?, place)?;
                let after = self.content.manifest(*seen)?;
                let paths = before.differences(&after).into_iter();
                Ok(paths.map(|path| shown_path(place, path).to_owned()).collect())
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// What is at a place on disk.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Found {
    /// A version, or nothing.
    Content(Option<VersionHash>),
    /// Something that keeps any skill from being there.
    Obstacle(String),
}

/// One look at a place, taken under the lock.
#[derive(Debug, Clone)]
pub(crate) struct Sighting {
    pub(crate) found: Found,
    /// The paths at which the disk differs from the record.
    pub(crate) differences: Vec<String>,
    /// Whether it differs only because this machine has not installed the latest decision.
    pub(crate) behind: bool,
}

pub(crate) type Sightings = BTreeMap<Place, Sighting>;
