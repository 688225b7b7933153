//! Replaces or removes a skill in one move, by exchanging its folder or file with a staged one.
//!
//! Afterwards ignored files are moved back, and the displaced version is deleted only if the ledger
//! has all of it.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_formats::message::listed;
use evoledger_schemas::{Form, Place, VersionHash};

use super::materialise::{create_folders, materialise};
use super::scan::ScannedSkill;
use super::sight::Found;
use super::stage::{BUILDING, NEW, OLD, Replace, Stage, nearest_existing_dir, parent, present};
use crate::error::Result;
use crate::project::real_path;

pub(super) struct Swap<'a>(pub(super) Stage<'a>);

impl Replace for Swap<'_> {
    fn stage(&self) -> Result<()> {
        self.0.create()?;
        if self.0.step.put.is_some() {
            let content = &self.0.worktree.content;
            let place = &self.0.step.place;
            let manifest =
                self.0.worktree.visible(content.require_manifest(self.0.step.put)?, place)?;
            let at = (self.0.dir.as_path(), BUILDING);
            let old = self
                .0
                .step
                .counterpart
                .as_ref()
                .and_then(|from| self.0.worktree.snapshot.path_of(from).ok());
            let old = old.map_or_else(|| self.0.target.clone(), |old| real_path(&old));
            materialise(content, &manifest, place.form, at, Some(&old), self.0.durability)?;
            self.0.finish_building()?;
        }
        Ok(())
    }

    fn perform(&self) -> Result<bool> {
        let new = self.0.dir.join(NEW);
        let old = self.0.dir.join(OLD);
        let pending = match self.0.step.put {
            Some(_) => self.holds(&new, self.0.step.put),
            None => self.0.dir.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
        };
        if !pending {
            // A power cut may have undone a swap whose result had been edited by then.
            let is_undone = self.0.step.put.is_some()
                && present(&new)
                && !self.holds(&new, self.0.step.expect)
                && self.holds(&self.0.target, self.0.step.expect);
            // Whoever swapped may have died before syncing.
            return self.sync().map(|()| !is_undone);
        } else if !self.holds(&self.0.target, self.0.step.expect)
            && !self.holds(&self.0.target, None)
        {
            return Ok(self.holds(&self.0.target, self.0.step.put));
        }

        self.0.durability.create_dirs(parent(&self.0.target))?;
        match (self.0.step.put, present(&self.0.target)) {
            (None, false) => {}
            (None, true) => self.0.rename(&self.0.target, &old)?,
            (Some(_), false) => self.0.rename(&new, &self.0.target)?,
            (Some(_), true) => {
                self.0.exchange(&new, &self.0.target, &old)?;
            }
        }
        self.sync().map(|()| true)
    }

    fn settle(&self, warnings: &mut Vec<String>) -> Result<()> {
        let version = self.0.worktree.content.manifest(self.0.step.put).unwrap_or_default();
        let installed = self.0.worktree.visible(version.clone(), &self.0.step.place)?;
        if installed != version {
            let place = &self.0.step.place;
            let paths = listed(version.differences(&installed));
            warnings.push(format!("{place}: on record but now ignored, so not installed: {paths}"));
        }
        for name in [NEW, OLD] {
            let displaced = self.0.dir.join(name);
            // A link that was taken out of the root has nothing of its own.
            if !displaced.symlink_metadata().is_ok_and(|found| !found.is_symlink()) {
                continue;
            }
            let tree =
                self.0.worktree.scan_installed(&displaced, &self.0.step.place).ok().flatten();
            if let Some(link) = tree.as_ref().and_then(|tree| tree.main_link.as_ref())
                && self.0.step.put.is_some()
            {
                let (place, target) = (&self.0.step.place, &link.target);
                warnings.push(format!(
                    "{place}: SKILL.md is no longer a link to {target}, which is unchanged"
                ));
            }
            let carried = tree.map(|tree| self.carry(&displaced, &tree, warnings)).transpose()?;
            let known = [self.0.step.expect, self.0.step.put, None];
            let safe = |v: &Option<VersionHash>| {
                self.holds(&displaced, *v) && self.0.worktree.content.is_stored(*v)
            };
            if carried == Some(true) && known.iter().any(safe) {
                self.0.trash(name)?;
            } else {
                self.0.keep(name, warnings)?;
            }
        }
        self.0.discard()
    }

    fn sync_carried(&self) -> Result<()> {
        let home = self.home()?;
        [NEW, OLD]
            .into_iter()
            .try_for_each(|name| self.sync_matching_folders(&self.0.dir.join(name), &home))
    }
}

impl Swap<'_> {
    fn sync(&self) -> Result<()> {
        Ok([parent(&self.0.target), &self.0.dir]
            .into_iter()
            .try_for_each(|dir| self.0.durability.sync(nearest_existing_dir(dir)))?)
    }

    /// Syncs each folder of `home` that `displaced` has too.
    fn sync_matching_folders(&self, displaced: &Path, home: &Path) -> Result<()> {
        if !displaced.symlink_metadata().is_ok_and(|found| found.is_dir()) || !home.is_dir() {
            return Ok(());
        }
        self.0.durability.sync(home)?;
        let mut entries = fs::read_dir(displaced).into_iter().flatten().flatten();
        entries.try_for_each(|entry| {
            self.sync_matching_folders(&entry.path(), &home.join(entry.file_name()))
        })
    }

    /// The place that a folder is moving to, if this step takes it away from its old one.
    fn destination(&self) -> Option<&Place> {
        let leaves = |place: &&Place| self.0.step.put.is_none() && place.form == Form::Folder;
        self.0.step.counterpart.as_ref().filter(leaves)
    }

    /// Where ignored files belong afterwards.
    fn home(&self) -> Result<PathBuf> {
        self.destination()
            .map_or(Ok(self.0.target.clone()), |place| self.0.worktree.snapshot.path_of(place))
    }

    /// Moves ignored files and empty folders from the displaced tree to where the skill now is.
    /// Returns whether every ignored file was moved.
    fn carry(
        &self,
        displaced: &Path,
        tree: &ScannedSkill,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        let home = self.home()?;
        if self.0.step.put.is_some() || self.destination().is_some() {
            // The new version may have a file there, and then no empty folder is missed.
            tree.empty_folders
                .iter()
                .for_each(|folder| drop(create_folders(&home, folder, self.0.durability)));
        } else if !tree.loose.is_empty() {
            let home = self.0.worktree.project.display_path(&home);
            warnings.push(format!("{home} is no longer a skill, but its ignored files stay there"));
        }

        let mut all = true;
        for entry in &tree.loose {
            self.0.durability.create_dirs(&home)?;
            let folder = entry.parent().unwrap_or(Path::new(""));
            let to = home.join(entry);
            let free = create_folders(&home, folder, self.0.durability).is_ok() && !present(&to);
            if free && self.0.rename(&displaced.join(entry), &to).is_ok() {
                folder.ancestors().try_for_each(|dir| self.0.durability.sync(&home.join(dir)))?;
            } else {
                all = false;
            }
        }
        Ok(all)
    }

    fn holds(&self, path: &Path, version: Option<VersionHash>) -> bool {
        let found = self.0.worktree.look(path, &self.0.step.place, &[version]);
        found.is_ok_and(|found| found == Found::Content(version))
    }
}
