//! Carries out one step of an install: replacing or removing the skill at one place.
//!
//! `stage` writes the new version in a stage, a temporary folder outside the root. `perform` swaps
//! it in by renaming. `settle` moves ignored files back, and deletes the displaced version only if
//! the ledger has all of it. Each of these may be repeated after a crash.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use evoledger_formats::message::listed;
use evoledger_ledger::{Durability, IoContext};
use evoledger_schemas::{Form, Place, VersionHash};
use rustix::fs::{Access, CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::Worktree;
use super::install::InstallStep;
use super::materialise::{create_folders, materialise};
use super::scan::ScannedSkill;
use super::sight::Found;
use crate::error::{Error, ErrorCode, Result};
use crate::project::real_path;

/// The entry in a stage that holds the new version while it is being written.
const BUILDING: &str = "building";
/// The entry that holds the new version once it is whole, and after an exchange the displaced one.
const NEW: &str = "new";
/// The entry that holds the version which a plain rename displaced.
const OLD: &str = "old";
/// The entry that holds what is known to be in the ledger, and is being deleted.
const TRASH: &str = "trash";

pub(super) struct Swap<'a> {
    worktree: &'a Worktree<'a>,
    step: &'a InstallStep,
    durability: Durability,
    /// What is replaced. A link is followed so that it survives; to remove a skill, only the link
    /// goes, because its target may be someone's only copy of much more.
    target: PathBuf,
    /// The temporary folder. It is outside every root, and on the target's file system.
    stage: PathBuf,
    id: String,
}

impl<'a> Swap<'a> {
    pub(super) fn new(
        worktree: &'a Worktree<'a>,
        step: &'a InstallStep,
        id: String,
    ) -> Result<Self> {
        let root = worktree.snapshot.root_dir_of(&step.place)?;
        let entry = worktree.snapshot.path_of(&step.place)?;
        let target = match (step.put, entry.parent().zip(entry.file_name())) {
            (None, Some((parent, name))) => real_path(parent).join(name),
            _ => real_path(&entry),
        };
        let outside = !target.starts_with(&root) && !same_mount(parent(&root), parent(&target));
        let beside = if outside { parent(&target) } else { parent(&root) };
        let stage = beside.join(format!(".evoledger-stage-{id}"));
        Ok(Self {
            worktree,
            step,
            durability: worktree.project.env.durability(),
            target,
            stage,
            id,
        })
    }

    /// Writes the new version out, and makes sure that it can be swapped in.
    pub(super) fn stage(&self) -> Result<()> {
        let folder = nearest_existing_dir(parent(&self.target));
        if !same_mount(parent(&self.stage), folder) {
            let message = format!(
                "{} and {} are on different mounts, so a skill cannot be swapped in atomically",
                folder.display(),
                parent(&self.stage).display()
            );
            return Err(Error::input(
                ErrorCode::Io,
                message,
                "mount the folder that holds the root instead",
            ));
        }
        // Moving a folder writes to the folder as well as to its parent.
        let moved = self.target.symlink_metadata().is_ok_and(|found| found.is_dir());
        for dir in [folder].into_iter().chain(moved.then_some(self.target.as_path())) {
            rustix::fs::access(dir, Access::WRITE_OK)
                .map_err(io::Error::from)
                .while_trying("write to", dir)?;
        }

        self.durability.create_dirs(&self.stage)?;
        if self.step.put.is_some() {
            let content = &self.worktree.content;
            let place = &self.step.place;
            let manifest =
                self.worktree.visible(content.require_manifest(self.step.put)?, place)?;
            let at = (self.stage.as_path(), Path::new(BUILDING));
            let old = self
                .step
                .counterpart
                .as_ref()
                .and_then(|from| self.worktree.snapshot.path_of(from).ok());
            let old = old.map_or_else(|| self.target.clone(), |old| real_path(&old));
            materialise(content, &manifest, place.form, at, Some(&old), self.durability)?;
            self.rename(&self.stage.join(BUILDING), &self.stage.join(NEW))?;
            self.durability.sync_dir(&self.stage)?;
        }
        Ok(())
    }

    /// Swaps, unless that is done already. Returns false if an edit stands in the way.
    pub(super) fn perform(&self) -> Result<bool> {
        let new = self.stage.join(NEW);
        let old = self.stage.join(OLD);
        let pending = match self.step.put {
            Some(_) => self.holds(&new, self.step.put),
            None => self.stage.exists() && !present(&old) && !present(&self.stage.join(TRASH)),
        };
        if !pending {
            // A power cut may have undone a swap whose result had been edited by then.
            let is_undone = self.step.put.is_some()
                && present(&new)
                && !self.holds(&new, self.step.expect)
                && self.holds(&self.target, self.step.expect);
            // Whoever swapped may have died before syncing.
            return self.sync().map(|()| !is_undone);
        } else if !self.holds(&self.target, self.step.expect) && !self.holds(&self.target, None) {
            return Ok(self.holds(&self.target, self.step.put));
        }

        self.durability.create_dirs(parent(&self.target))?;
        match (self.step.put, present(&self.target)) {
            (None, false) => {}
            (None, true) => self.rename(&self.target, &old)?,
            (Some(_), false) => self.rename(&new, &self.target)?,
            (Some(_), true) => {
                let exchange =
                    || Ok(renameat_with(CWD, &new, CWD, &self.target, RenameFlags::EXCHANGE)?);
                match self.durability.exchange_with(&new, &self.target, exchange) {
                    // Network file systems cannot exchange. After a crash between these two
                    // renames, the install's intent file lets the next writer finish.
                    Err(error)
                        if matches!(
                            Errno::from_io_error(&error),
                            Some(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP)
                        ) =>
                    {
                        self.rename(&self.target, &old)?;
                        self.rename(&new, &self.target)?;
                    }
                    exchanged => exchanged.while_trying("replace", &self.target)?,
                }
            }
        }
        self.sync().map(|()| true)
    }

    /// Carries ignored files back, and deletes what was displaced if the ledger has all of it.
    pub(super) fn settle(&self, warnings: &mut Vec<String>) -> Result<()> {
        let version = self.worktree.content.manifest(self.step.put).unwrap_or_default();
        let installed = self.worktree.visible(version.clone(), &self.step.place)?;
        if installed != version {
            let place = &self.step.place;
            let paths = listed(version.differences(&installed));
            warnings.push(format!("{place}: on record but now ignored, so not installed: {paths}"));
        }
        for name in [NEW, OLD] {
            let displaced = self.stage.join(name);
            // A link that was taken out of the root has nothing of its own.
            if !displaced.symlink_metadata().is_ok_and(|found| !found.is_symlink()) {
                continue;
            }
            let tree = self.worktree.scan(&displaced, &self.step.place).ok().flatten();
            let carried = tree.map(|tree| self.carry(&displaced, &tree, warnings)).transpose()?;
            let known = [self.step.expect, self.step.put, None];
            let safe = |v: &Option<VersionHash>| {
                self.holds(&displaced, *v) && self.worktree.content.is_stored(*v)
            };
            if carried == Some(true) && known.iter().any(safe) {
                // One rename, so that a half-deleted tree is never taken for an edit.
                self.durability.create_dirs(&self.stage.join(TRASH))?;
                self.rename(&displaced, &self.stage.join(TRASH).join(name))?;
            } else {
                let kept = parent(&self.stage).join(format!("evoledger-kept-{}-{name}", self.id));
                self.rename(&displaced, &kept)?;
                self.durability.sync_dir(parent(&kept))?;
                let place = &self.step.place;
                let kept = kept.display();
                warnings
                    .push(format!("{place} held files that are not on record; they are in {kept}"));
            }
        }
        self.discard()
    }

    /// Deletes the stage.
    pub(super) fn discard(&self) -> Result<()> {
        // A staged version that was half deleted would look like a displaced one that was edited.
        let new = self.stage.join(NEW);
        let trash = self.stage.join(TRASH);
        if present(&new) {
            self.durability.create_dirs(&trash)?;
            self.rename(&new, &trash.join(NEW))?;
        }
        match self.durability.remove(&self.stage).or_else(|_| {
            make_deletable(&self.stage).and_then(|()| self.durability.remove(&self.stage))
        }) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.while_trying("remove", &self.stage)?,
        }
        // Otherwise a power cut could bring it back once its intent has gone.
        Ok(self.durability.sync_dir(nearest_existing_dir(parent(&self.stage)))?)
    }

    /// Syncs the folders that ignored files are carried back to. An earlier process may have moved
    /// one and died before syncing.
    pub(super) fn sync_carried(&self) -> Result<()> {
        let home = self.home()?;
        [NEW, OLD]
            .into_iter()
            .try_for_each(|name| self.sync_matching_folders(&self.stage.join(name), &home))
    }

    fn sync(&self) -> Result<()> {
        Ok([parent(&self.target), &self.stage]
            .into_iter()
            .try_for_each(|dir| self.durability.sync_dir(nearest_existing_dir(dir)))?)
    }

    /// Syncs each folder of `home` that `displaced` has too.
    fn sync_matching_folders(&self, displaced: &Path, home: &Path) -> Result<()> {
        if !displaced.symlink_metadata().is_ok_and(|found| found.is_dir()) || !home.is_dir() {
            return Ok(());
        }
        self.durability.sync_dir(home)?;
        let mut entries = fs::read_dir(displaced).into_iter().flatten().flatten();
        entries.try_for_each(|entry| {
            self.sync_matching_folders(&entry.path(), &home.join(entry.file_name()))
        })
    }

    /// The place that a folder is moving to, if this step takes it away from its old one.
    fn destination(&self) -> Option<&Place> {
        let leaves = |place: &&Place| self.step.put.is_none() && place.form == Form::Folder;
        self.step.counterpart.as_ref().filter(leaves)
    }

    /// Where ignored files belong afterwards.
    fn home(&self) -> Result<PathBuf> {
        self.destination()
            .map_or(Ok(self.target.clone()), |place| self.worktree.snapshot.path_of(place))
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
        if self.step.put.is_some() || self.destination().is_some() {
            // The new version may have a file there, and then no empty folder is missed.
            tree.empty_folders
                .iter()
                .for_each(|folder| drop(create_folders(&home, folder, self.durability)));
        } else if !tree.loose.is_empty() {
            let home = self.worktree.project.display_path(&home);
            warnings.push(format!("{home} is no longer a skill, but its ignored files stay there"));
        }

        let mut all = true;
        for entry in &tree.loose {
            self.durability.create_dirs(&home)?;
            let folder = entry.parent().unwrap_or(Path::new(""));
            let to = home.join(entry);
            let free = create_folders(&home, folder, self.durability).is_ok() && !present(&to);
            if free && self.rename(&displaced.join(entry), &to).is_ok() {
                folder.ancestors().try_for_each(|dir| self.durability.sync_dir(&home.join(dir)))?;
            } else {
                all = false;
            }
        }
        Ok(all)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        Ok(self.durability.rename(from, to).while_trying("move", from)?)
    }

    fn holds(&self, path: &Path, version: Option<VersionHash>) -> bool {
        let found = self.worktree.look(path, &self.step.place, &[version]);
        found.is_ok_and(|found| found == Found::Content(version))
    }
}

/// Lets the owner delete what is in `dir`, read-only folders included.
fn make_deletable(dir: &Path) -> io::Result<()> {
    if dir.symlink_metadata()?.is_dir() {
        fs::set_permissions(dir, fs::Permissions::from_mode(0o700))?;
        fs::read_dir(dir)?.try_for_each(|entry| make_deletable(&entry?.path()))?;
    }
    Ok(())
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Returns the nearest directory at or above `path` that exists.
fn nearest_existing_dir(path: &Path) -> &Path {
    path.ancestors().find(|dir| dir.is_dir()).unwrap_or(path)
}

/// Whether anything is at `path`, even a link to nothing.
fn present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a rename between `a` and `b` would stay on one mount.
///
/// Device numbers do not tell bind mounts apart, so this also tries to rename a file that does not
/// exist. Linux reports a rename across mounts before it looks for the file.
fn same_mount(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(nearest_existing_dir);
    let probe = fs::rename(a.join(".evoledger-probe-from"), b.join(".evoledger-probe-to"));
    let device = |dir: &Path| dir.metadata().map(|found| found.dev()).ok();
    device(a) == device(b) && !probe.is_err_and(|e| e.kind() == io::ErrorKind::CrossesDevices)
}
