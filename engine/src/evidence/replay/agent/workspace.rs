//! The throwaway folder in which an agent makes one attempt.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use evoledger_formats::agents::is_agents_settings;
use evoledger_formats::cases::Task;
use evoledger_ledger::{IoContext, platform};
use evoledger_schemas::limits;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::template::Template;
use crate::error::Result;
use crate::evidence::replay::leftovers::fill_temporary_folder;

/// Folders that tools fill, and that are no part of an agent's work.
const BY_PRODUCTS: [&str; 4] = [".git", ".venv", "__pycache__", "node_modules"];

/// A copy of a template, with a case's files. Dropping it deletes it.
pub(super) struct Workspace {
    pub(super) dir: PathBuf,
    /// A folder beside it for the agent's temporary files.
    pub(super) temporary: PathBuf,
    _both: TempDir,
}

impl Workspace {
    pub(super) fn new(template: &Template, task: &Task) -> Result<Self> {
        let scratch = &template.scratch;
        let create = || -> io::Result<Self> {
            let both = tempfile::Builder::new().prefix("").tempdir_in(scratch)?;
            let dir = both.path().join("work");
            let temporary = both.path().join("tmp");
            fs::create_dir(&temporary)?;
            // An agent looks for skills and instructions up to the top of a repository, so this is one.
            fs::create_dir_all(dir.join(".git/objects"))?;
            fs::create_dir(dir.join(".git/refs"))?;
            fs::write(dir.join(".git/HEAD"), "ref: refs/heads/main\n")?;
            if template.dir.exists() {
                copy_tree(&template.dir, &dir)?;
            }
            for (name, file) in &task.files {
                let path = dir.join(name);
                fs::create_dir_all(path.parent().unwrap_or(&dir))?;
                fs::write(path, file.bytes())?;
            }
            Ok(Self { dir, temporary, _both: both })
        };
        // A case in a shared ledger may have been frozen by a program that did not check its paths.
        task.check()?;
        Ok(fill_temporary_folder(scratch, create).while_trying("make a workspace in", scratch)?)
    }

    /// Returns the name and text of each file that the agent wrote or changed. No link is followed, since
    /// the agent could point one at a file that it may not read itself.
    pub(super) fn written(&self, task: &Task) -> impl Iterator<Item = (String, String)> {
        let walk = WalkDir::new(&self.dir).follow_root_links(false).sort_by_file_name();
        let entries = walk.into_iter().filter_entry(|entry| {
            let name = entry.file_name();
            !(BY_PRODUCTS.iter().any(|it| name == *it)
                || (entry.depth() == 1 && is_agents_settings(name)))
        });
        let mut room = limits::WORK_BYTES;
        let written =
            entries.flatten().filter(|it| it.file_type().is_file()).filter_map(move |entry| {
                let name =
                    entry.path().strip_prefix(&self.dir).ok()?.to_string_lossy().into_owned();
                let size = entry.metadata().ok()?.len();
                let given = task.files.get(&name).map(|file| file.bytes());
                if given.is_some_and(|it| {
                    it.len() as u64 == size && fs::read(entry.path()).is_ok_and(|now| now == it)
                }) {
                    return None;
                }
                let text = (size <= room).then(|| fs::read_to_string(entry.path()).ok()).flatten();
                room -= text.as_ref().map_or(0, |_| size);
                Some((name, text.unwrap_or_else(|| format!("[{size} bytes, not kept]"))))
            });
        written.take(limits::WORK_FILES)
    }
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir(copy)?;
        } else if entry.path_is_symlink() {
            platform::write_link(&fs::read_link(entry.path())?, &copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
