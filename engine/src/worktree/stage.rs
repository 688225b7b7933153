//! The *stage* of one step of an install: a temporary folder on the same mount as the skill, where the
//! new files are written before they are moved into place, and the displaced ones wait afterwards.

use std::io;
use std::path::{Path, PathBuf};

use evoledger_ledger::{Durability, IoContext, platform};
use evoledger_schemas::{Form, Place};

use super::Worktree;
use super::install::InstallStep;
use super::layout::KEPT;
use super::materialise::case_clash;
use crate::error::{Error, ErrorCode, Result};
use crate::project::real_path;

/// The entry in a stage that holds the new version while it is being written.
pub(super) const BUILDING: &str = "building";
/// The entry that holds the new version once it is whole, and after an exchange the displaced one.
pub(super) const NEW: &str = "new";
/// The entry that holds the version which a plain rename displaced.
pub(super) const OLD: &str = "old";

/// A way of replacing or removing the skill at one place. Each method may be repeated after a crash.
pub(super) trait Replace {
    /// Writes the new files to the stage. No live file is touched.
    fn stage(&self) -> Result<()>;
    /// Moves them into place, unless that is done already. Returns false if an edit stands in the way.
    fn perform(&self) -> Result<bool>;
    /// Keeps whatever was displaced and is not in the ledger, and deletes the stage.
    fn settle(&self, warnings: &mut Vec<String>) -> Result<()>;
    /// Syncs the folders that an earlier process may have moved files to before it died.
    fn sync_carried(&self) -> Result<()>;
}

pub(super) struct Stage<'a> {
    pub(super) worktree: &'a Worktree<'a>,
    pub(super) step: &'a InstallStep,
    pub(super) durability: Durability,
    /// What is replaced. A link is followed so that it survives; to remove a skill, only the link
    /// goes, because its target may be someone's only copy of much more.
    pub(super) target: PathBuf,
    /// The temporary folder.
    pub(super) dir: PathBuf,
    /// Where displaced files go if the ledger does not have them.
    kept_in: PathBuf,
    /// The part of the skill's path that reaches something with another name.
    alias: Option<&'a Path>,
    id: String,
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        worktree: &'a Worktree<'a>,
        step: &'a InstallStep,
        id: String,
    ) -> Result<Self> {
        let root = worktree.snapshot.root_dir_of(&step.place)?;
        let entry = worktree.snapshot.path_of(&step.place)?;
        let alias = platform::alias_in(&root, step.place.in_root());
        let is_unfollowed =
            alias.is_some() || (step.put.is_none() && !step.place.form.may_hold_skills());
        let target = match entry.parent().zip(entry.file_name()) {
            Some((parent, name)) if is_unfollowed => real_path(parent).join(name),
            _ => real_path(&entry),
        };
        let outside = !target.starts_with(&root) && !same_mount(parent(&root), parent(&target));
        let beside = match step.place.form {
            // The folder above a repository may be someone else's. No scan reads a stage.
            Form::Top => &target,
            _ if outside => parent(&target),
            // Nothing can be renamed into a root that is a mount of its own, as with `docker -v`.
            _ if target.starts_with(&root) && !same_mount(parent(&root), &root) => &root,
            _ => parent(&root),
        };
        let dir = beside.join(format!(".evoledger-stage-{id}"));
        // An agent would load what is kept in a root, unless it lies in a hidden folder.
        let kept_in = if beside == root { root.join(KEPT) } else { beside.to_owned() };
        let durability = worktree.project.env.durability();
        Ok(Self { worktree, step, durability, target, dir, kept_in, alias, id })
    }

    /// Makes the stage's folder, once it is clear that its contents can be moved into place.
    pub(super) fn create(&self) -> Result<()> {
        let InstallStep { place, counterpart, .. } = self.step;
        let is_patched = place.form.may_hold_skills();
        let only_changes_case = |alias: &Path| {
            let folded = |place: &Place| place.to_string().to_lowercase();
            alias == place.in_root() && counterpart.as_ref().map(folded) == Some(folded(place))
        };
        if let Some(alias) = self.alias.filter(|alias| is_patched || !only_changes_case(alias)) {
            return Err(case_clash(alias));
        }
        let folder =
            nearest_existing_dir(if is_patched { &self.target } else { parent(&self.target) });
        if !same_mount(parent(&self.dir), folder) {
            let message = format!(
                "{} and {} are on different mounts, so a skill cannot be swapped in atomically",
                folder.display(),
                parent(&self.dir).display()
            );
            return Err(Error::input(
                ErrorCode::Io,
                message,
                "mount the root or a folder above it, and nothing inside it",
            ));
        }
        // Moving a folder writes to the folder as well as to its parent.
        let moved = self.target.symlink_metadata().is_ok_and(|found| found.is_dir());
        for dir in [folder].into_iter().chain(moved.then_some(self.target.as_path())) {
            platform::require_writable(dir).while_trying("write to", dir)?;
        }

        self.durability.create_dirs(parent(&self.dir))?;
        Ok(self.durability.make_dirs(&self.dir)?)
    }

    /// Marks the new version as whole.
    pub(super) fn finish_building(&self) -> Result<()> {
        self.rename(&self.dir.join(BUILDING), &self.dir.join(NEW))?;
        Ok(self.durability.sync(&self.dir)?)
    }

    /// Waits until the stage's arrival or removal is on disk. This is left until late, when other syncs
    /// have mostly done its work.
    pub(super) fn sync_presence(&self) -> Result<()> {
        Ok(self.durability.sync(nearest_existing_dir(parent(&self.dir)))?)
    }

    /// Puts `new` at `target` in one move if the file system can. What was there is then at `new`, or
    /// else at `old`.
    pub(super) fn exchange(&self, new: &Path, target: &Path, old: &Path) -> Result<()> {
        match self.durability.exchange(new, target) {
            // After a crash between these two renames, the install's intent lets the next writer finish.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                self.rename(target, old)?;
                self.rename(new, target)?;
            }
            exchanged => exchanged.while_trying("replace", target)?,
        }
        Ok(())
    }

    /// Moves an entry out of the stage, as it has files that the ledger does not.
    pub(super) fn keep(&self, name: &str, warnings: &mut Vec<String>) -> Result<()> {
        let kept = self.kept_in.join(format!("evoledger-kept-{}-{name}", self.id));
        self.durability.create_dirs(&self.kept_in)?;
        self.rename(&self.dir.join(name), &kept)?;
        self.durability.sync(parent(&kept))?;
        let (place, kept) = (&self.step.place, kept.display());
        warnings.push(format!("{place} held files that are not on record; they are in {kept}"));
        Ok(())
    }

    /// Renames an entry that may be deleted, since a half-deleted tree would be taken for an edit.
    pub(super) fn trash(&self, name: &str) -> Result<()> {
        self.rename(&self.dir.join(name), &self.dir.join(format!("trash-{name}")))
    }

    /// Deletes the stage.
    pub(super) fn discard(&self) -> Result<()> {
        if present(&self.dir.join(NEW)) {
            self.trash(NEW)?;
        }
        match self.durability.remove(&self.dir).or_else(|_| {
            platform::make_deletable(&self.dir).and_then(|()| self.durability.remove(&self.dir))
        }) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => Ok(removed.while_trying("remove", &self.dir)?),
        }
    }

    pub(super) fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        Ok(self.durability.rename(from, to).while_trying("move", from)?)
    }
}

pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Returns the nearest directory at or above `path` that exists.
pub(super) fn nearest_existing_dir(path: &Path) -> &Path {
    path.ancestors().find(|dir| dir.is_dir()).unwrap_or(path)
}

/// Whether anything is at `path`, even a link to nothing.
pub(super) fn present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Whether a rename between `a` and `b` would stay on one mount.
fn same_mount(a: &Path, b: &Path) -> bool {
    platform::same_mount(nearest_existing_dir(a), nearest_existing_dir(b))
}
