//! The folder that case files are read from, and paths within it.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::skill::FrontMatter;

/// Files by `/`-separated path relative to one top folder: a skill's stored version, or a folder on
/// disk. The readers never ask for a path that is absolute or has `..` in it.
pub trait Files {
    /// The path of every file, at any depth.
    fn paths(&self) -> Vec<String>;
    /// The content of a file, or `None` if there is no file at `path`.
    fn read(&self, path: &str) -> Option<Vec<u8>>;
}

impl Files for BTreeMap<String, Vec<u8>> {
    fn paths(&self) -> Vec<String> {
        self.keys().cloned().collect()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.get(path).cloned()
    }
}

/// Some [`Files`], listed at most once and only if need be, since listing a disk is slow.
pub(super) struct Tree<'a> {
    files: &'a dyn Files,
    paths: OnceCell<Vec<String>>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(files: &'a dyn Files) -> Self {
        Self { files, paths: OnceCell::new() }
    }

    pub(super) fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.files.read(path)
    }

    /// The paths of the files at any depth in `folder`, in order. The top folder is "".
    pub(super) fn under(&self, folder: &str) -> Vec<&str> {
        let paths = self.paths.get_or_init(|| {
            let mut paths = self.files.paths();
            paths.sort();
            paths
        });
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let rest = &paths[paths.partition_point(|path| *path < start)..];
        rest.iter().map(String::as_str).take_while(|path| path.starts_with(&start)).collect()
    }

    /// Finds the file or folder that the file `from` refers to: beside `from`, or else relative to
    /// a folder above it, which is where the skill's own folder is.
    pub(super) fn find(&self, from: &str, reference: &str) -> Option<String> {
        let mut paths = folders_above(from).filter_map(|folder| join(folder, reference));
        paths.find(|path| self.read(path).is_some() || !self.under(path).is_empty())
    }

    /// The name of the skill that the file `path` is in, if it is in one.
    pub(super) fn skill_name(&self, path: &str) -> Option<String> {
        let main = folders_above(path).find_map(|folder| self.read(&join(folder, "SKILL.md")?))?;
        FrontMatter::parse(&main)?.text("name").map(str::to_owned)
    }
}

/// Returns `reference` as a path from the top, or `None` if it leads outside.
pub(super) fn join(folder: &str, reference: &str) -> Option<String> {
    if reference.starts_with('/') || reference.contains(':') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(reference.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(super) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(super) fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| extensions.contains(&end.to_lowercase().as_str()))
}

/// The folders that hold `path`, from the nearest to the top.
pub(super) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(end, _)| &path[..end]).chain([""])
}
