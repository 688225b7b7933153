//! Replaces or removes a plugin, or the top of a root, file by file.
//!
//! Such a folder cannot be exchanged whole, since other skills or a repository lie inside it. So each
//! file that differs is exchanged by itself, and the install's intent lets the next writer finish.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use evoledger_ledger::{IoContext, platform};
use evoledger_schemas::{BlobHash, Form, Manifest, Node, RelPath};
use walkdir::WalkDir;

use super::materialise::{create_folders, materialise};
use super::stage::{BUILDING, NEW, OLD, Replace, Stage, nearest_existing_dir, parent, present};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{check_path, read_file};

pub(super) struct Patch<'a> {
    at: Stage<'a>,
    old: Manifest,
    new: Manifest,
}

impl<'a> Patch<'a> {
    pub(super) fn new(at: Stage<'a>) -> Result<Self> {
        let visible =
            |version| at.worktree.visible(at.worktree.content.manifest(version)?, &at.step.place);
        let patch = Self { old: visible(at.step.expect)?, new: visible(at.step.put)?, at };
        patch.changed().iter().try_for_each(|path| check_path(path.as_str()))?;
        Ok(patch)
    }

    fn changed(&self) -> Vec<&RelPath> {
        self.old.differences(&self.new)
    }

    fn leaving(&self) -> impl Iterator<Item = &RelPath> {
        self.old.entries().keys().filter(|path| !self.new.entries().contains_key(*path))
    }

    /// Whether the file or link at `path` under `top` is as one of the two versions has it.
    fn is_known(&self, top: &Path, path: &RelPath) -> bool {
        let mut nodes = [&self.old, &self.new].into_iter().filter_map(|it| it.entries().get(path));
        entry_at(top, path).is_none_or(|entry| nodes.any(|node| self.is_node(&entry, path, node)))
    }

    /// Whether `entry` is what `node` describes for `path`. A link to a file with the right bytes counts as
    /// that file, and so does one whose line ends git has converted.
    fn is_node(&self, entry: &Path, path: &RelPath, node: &Node) -> bool {
        let Stage { worktree, target, .. } = &self.at;
        let keeps = worktree.disk_keeps(target);
        match node {
            Node::Link(to) => match fs::read_link(entry) {
                Ok(found) => found == Path::new(to),
                Err(_) => !keeps.links && read_file(entry).is_ok_and(|text| text == to.as_bytes()),
            },
            Node::File { blob, exec } => {
                let is_blob = |bytes: Vec<u8>| {
                    let converted =
                        || worktree.line_ends.convert(target, &target.join(path.as_str()), &bytes);
                    BlobHash::of(&bytes) == *blob
                        || converted().is_some_and(|it| BlobHash::of(&it.stored) == *blob)
                };
                entry
                    .metadata()
                    .is_ok_and(|found| !keeps.exec || platform::is_executable(&found) == *exec)
                    && read_file(entry).is_ok_and(is_blob)
            }
        }
    }

    /// Returns an entry that no version has, such as an ignored file, and that is in the way of `path`.
    fn obstacle_to(&self, path: &RelPath) -> Option<PathBuf> {
        let top = &self.at.target;
        let name_of =
            |entry: &Path| platform::recorded_name(entry.strip_prefix(top).ok()?).map(String::from);
        let is_foreign = |entry: &PathBuf| {
            entry.symlink_metadata().is_ok_and(|it| !it.is_dir())
                && name_of(entry).is_none_or(|name| !self.old.entries().contains_key(&*name))
        };
        let entry = top.join(path.as_str());
        if let Some(alias) = platform::alias_in(top, path.as_str().as_ref()) {
            // A name can change its case only if all that goes by the old one is leaving.
            let leaving: BTreeSet<_> =
                self.leaving().map(|it| it.as_str().to_lowercase()).collect();
            let inside =
                WalkDir::new(top.join(alias)).follow_root_links(false).into_iter().flatten();
            let mut files = inside.filter(|it| !it.file_type().is_dir()).map(|it| it.into_path());
            files.find(|it| name_of(it).is_none_or(|name| !leaving.contains(&name.to_lowercase())))
        } else if let Some(folder) =
            path.folders().map(|it| top.join(it)).find(|it| !it.is_dir() || it.is_symlink())
        {
            Some(folder).filter(is_foreign)
        } else if entry.is_dir() && !entry.is_symlink() {
            let inside = WalkDir::new(entry).into_iter().flatten();
            inside.map(walkdir::DirEntry::into_path).find(is_foreign)
        } else {
            Some(entry).filter(|entry| is_foreign(entry) && !self.is_known(top, path))
        }
    }

    /// Moves the entry at `path` out of the skill, and removes the folders that this leaves empty.
    fn remove(&self, path: &RelPath) -> Result<()> {
        let Stage { target, step, .. } = &self.at;
        if let Some(entry) = entry_at(target, path) {
            self.at.rename(&entry, &self.place_for_old(path)?)?;
        }
        let folders: Vec<_> = path.folders().map(|folder| target.join(folder)).collect();
        let own = (step.put.is_none() && step.place.form != Form::Top).then_some(target);
        // This fails for a folder that is not empty, which is to stay.
        let _ = folders.iter().rev().chain(own).try_for_each(fs::remove_dir);
        Ok(())
    }

    fn put(&self, path: &RelPath, node: &Node) -> Result<()> {
        let Stage { target, dir, durability, .. } = &self.at;
        let (staged, entry) = (dir.join(NEW).join(path.as_str()), target.join(path.as_str()));
        durability.create_dirs(target)?;
        create_folders(target, parent(path.as_str().as_ref()), *durability)
            .while_trying("create", &entry)?;
        match entry_at(target, path) {
            Some(_) if self.is_node(&entry, path, node) => Ok(()),
            Some(_) => self.at.exchange(&staged, &entry, &self.place_for_old(path)?),
            None => {
                // Any folder that is still here holds only empty ones.
                let folders = WalkDir::new(&entry).contents_first(true).into_iter().flatten();
                folders.for_each(|folder| drop(fs::remove_dir(folder.path())));
                self.at.rename(&staged, &entry)
            }
        }
    }

    /// Makes room in the stage for the displaced entry of `path`, and returns where it goes.
    fn place_for_old(&self, path: &RelPath) -> Result<PathBuf> {
        let old = self.at.dir.join(OLD).join(path.as_str());
        self.at.durability.create_dirs(parent(&old))?;
        Ok(old)
    }
}

impl Replace for Patch<'_> {
    fn stage(&self) -> Result<()> {
        let Stage { worktree, step, target, dir, durability, .. } = &self.at;
        let content = worktree.content;
        content.require_not_lost(step.put)?;
        let arriving = self
            .new
            .clone()
            .filtered(|path| self.old.entries().get(path) != self.new.entries().get(path));
        worktree.require_no_inner_skill(&arriving, &step.place)?;
        if let Some(obstacle) = arriving.entries().keys().find_map(|path| self.obstacle_to(path)) {
            let shown = worktree.project.display_path(&obstacle);
            let message = format!(
                "{shown} is no part of {}, and is in the way of its new version",
                step.place
            );
            return Err(Error::refused(
                ErrorCode::Conflict,
                message,
                "move it elsewhere, and run this again",
            ));
        }
        self.at.create()?;
        durability.make_dirs(&dir.join(BUILDING))?;
        materialise(
            content,
            &arriving,
            step.place.form,
            (dir, BUILDING),
            Some(target),
            *durability,
        )?;
        self.at.finish_building()
    }

    fn perform(&self) -> Result<bool> {
        if !present(&self.at.dir.join(NEW)) {
            // The stage is settled only once every file is in place.
            return Ok(true);
        } else if !self.changed().iter().all(|path| self.is_known(&self.at.target, path)) {
            return Ok(false);
        }
        // Files leave first, as one may stand where a folder is to come.
        for path in self.leaving() {
            self.remove(path)?;
        }
        for path in self.changed() {
            if let Some(node) = self.new.entries().get(path) {
                self.put(path, node)?;
            }
        }
        self.sync_carried().map(|()| true)
    }

    fn settle(&self, warnings: &mut Vec<String>) -> Result<()> {
        let is_stored = self.at.worktree.content.is_stored(self.at.step.expect);
        for name in [NEW, OLD] {
            let top = self.at.dir.join(name);
            let is_safe = |path: &&RelPath| {
                entry_at(&top, path).is_none_or(|entry| {
                    entry.is_symlink() || (is_stored && self.is_known(&top, path))
                })
            };
            if !self.changed().iter().all(is_safe) {
                self.at.keep(name, warnings)?;
            }
        }
        self.at.discard()
    }

    fn sync_carried(&self) -> Result<()> {
        let Stage { target, dir, durability, .. } = &self.at;
        let mut folders = BTreeSet::new();
        for top in [target.clone(), dir.join(NEW), dir.join(OLD)] {
            for folder in self.changed().into_iter().flat_map(RelPath::folders).chain([""]) {
                folders.insert(nearest_existing_dir(&top.join(folder)).to_owned());
            }
        }
        Ok(folders.iter().try_for_each(|folder| durability.sync(folder))?)
    }
}

/// The file or link at `path` under `top`, unless the way to it leads through a link or an alias.
fn entry_at(top: &Path, path: &RelPath) -> Option<PathBuf> {
    let is_folder = |inner: &str| top.join(inner).symlink_metadata().is_ok_and(|it| it.is_dir());
    let entry = top.join(path.as_str());
    let is_there = path.folders().all(is_folder) && present(&entry) && !is_folder(path.as_str());
    (is_there && platform::alias_in(top, path.as_str().as_ref()).is_none()).then_some(entry)
}
