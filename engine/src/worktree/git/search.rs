//! A walk through one root in one commit, by the rules that `discover` follows on disk.

use std::path::Path;

use evoledger_formats::plugin::PLUGIN_MARKS;
use evoledger_ledger::git::{Entry, Kind, NamedEntry};
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{Form, Place, is_main_file, limits};

use super::repo::Repo;
use super::tree::{Listed, Listing, too_large};
use crate::error::Result;
use crate::worktree::layout::{Layout, Mark};

pub(super) struct Search<'a> {
    pub(super) repo: &'a Repo,
    pub(super) commit: &'a CommitId,
    pub(super) layout: &'a Layout,
    /// The root's path in the repository.
    pub(super) top: &'a str,
    pub(super) found: &'a mut Listing,
}

/// What the walk has passed on its way to a folder.
#[derive(Clone, Copy, Default)]
pub(super) struct Way {
    through_link: bool,
    in_plugin: bool,
}

impl Search<'_> {
    /// Searches `folder`, which has these `entries`, and the folders below it. `trail` holds the tree
    /// ids of `folder` and of the folders that led to it.
    pub(super) fn enter(
        &mut self,
        folder: &str,
        entries: &[NamedEntry],
        trail: &mut Vec<String>,
        way: Way,
    ) -> Result<()> {
        self.found.folders += 1;
        if self.found.folders > limits::ROOT_FOLDERS {
            return Err(too_large(format!("{} folders", limits::ROOT_FOLDERS)).within(self.top));
        }
        for NamedEntry { name, mut entry } in entries.iter().cloned() {
            let inner = join(folder, name.as_ref().unwrap_or_else(|shown| shown));
            let path = Path::new(&inner);
            let way = Way { through_link: way.through_link || entry.kind == Kind::Link, ..way };
            if self.layout.skips(path, entry.kind == Kind::Folder).is_some()
                || self.layout.is_anothers(path)
            {
                continue;
            } else if entry.kind == Kind::Link {
                entry =
                    behind_link(self.repo, self.commit, &join(self.top, &inner))?.unwrap_or(entry);
            }
            match entry.kind {
                _ if name.is_err() => self.pass_over(&inner, "its name is not UTF-8"),
                Kind::Link => self.pass_over(&inner, "it is a link to nothing in the repository"),
                Kind::Submodule => self.pass_over(&inner, "it is a submodule"),
                Kind::File { .. } if !way.in_plugin && self.layout.is_page(path) => {
                    self.add(&inner, Form::File, Listed { entry, linked_main: None }, way);
                }
                Kind::Folder if trail.len() > limits::PATH_DEPTH => {
                    self.pass_over(&inner, "it lies too deep");
                }
                Kind::Folder if !trail.contains(&entry.id) => {
                    self.visit(&inner, entry.id, trail, way)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Lists the folder at `inner` if it is a skill or a plugin, and searches it unless it owns all
    /// that is in it.
    fn visit(
        &mut self,
        inner: &str,
        tree: String,
        trail: &mut Vec<String>,
        way: Way,
    ) -> Result<()> {
        let entries = self.repo.entries(&tree)?;
        let mark = mark_of(self.repo, &entries)?;
        let form = self.layout.form_of_folder(inner.as_ref(), mark);
        if let Some(form) = form {
            let listed =
                listed_folder(self.repo, self.commit, &join(self.top, inner), &tree, &entries)?;
            self.add(inner, form, listed, way);
        }
        if mark != Mark::MainFile {
            trail.push(tree);
            self.enter(
                inner,
                &entries,
                trail,
                Way { in_plugin: way.in_plugin || form.is_some(), ..way },
            )?;
            trail.pop();
        }
        Ok(())
    }

    fn add(&mut self, inner: &str, form: Form, listed: Listed, way: Way) {
        match inner.parse().map(|path| Place { root: self.layout.root.clone(), path, form }) {
            Ok(place) => {
                self.found.linked.extend(way.through_link.then(|| place.clone()));
                self.found.skills.insert(place, listed);
            }
            Err(why) => self.pass_over(inner, why),
        }
    }

    fn pass_over(&mut self, inner: &str, why: impl ToString) {
        self.found.passed_over.push((join(self.top, inner), why.to_string()));
    }
}

/// The folder at `path` in a commit, whose tree has these `entries`, as a listed skill.
pub(super) fn listed_folder(
    repo: &Repo,
    commit: &CommitId,
    path: &str,
    tree: &str,
    entries: &[NamedEntry],
) -> Result<Listed> {
    let mut linked_main = None;
    if let Some(NamedEntry { name: Ok(name), entry }) = main_file_among(entries)
        && entry.kind == Kind::Link
    {
        linked_main =
            behind_link(repo, commit, &join(path, name))?.filter(|it| it.kind != Kind::Folder);
    }
    Ok(Listed { entry: Entry { kind: Kind::Folder, id: tree.to_owned() }, linked_main })
}

/// What the link at `path` leads to, if that is in the commit.
fn behind_link(repo: &Repo, commit: &CommitId, path: &str) -> Result<Option<Entry>> {
    Ok(repo.find(commit, path)?.map(|target| {
        let kind = if target.is_tree { Kind::Folder } else { Kind::File { exec: false } };
        Entry { kind, id: target.id }
    }))
}

fn main_file_among(entries: &[NamedEntry]) -> Option<&NamedEntry> {
    entries
        .iter()
        .find(|it| it.entry.kind != Kind::Folder && it.name.as_deref().is_ok_and(is_main_file))
}

/// The mark of a folder that has these entries.
pub(super) fn mark_of(repo: &Repo, entries: &[NamedEntry]) -> Result<Mark> {
    if main_file_among(entries).is_some() {
        return Ok(Mark::MainFile);
    }
    for (folder, file) in PLUGIN_MARKS.iter().filter_map(|mark| mark.split_once('/')) {
        let is_it =
            |it: &&NamedEntry| it.entry.kind == Kind::Folder && it.name.as_deref() == Ok(folder);
        if let Some(found) = entries.iter().find(is_it)
            && repo.entries(&found.entry.id)?.iter().any(|it| it.name.as_deref() == Ok(file))
        {
            return Ok(Mark::Plugin);
        }
    }
    Ok(Mark::Nothing)
}

pub(super) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}
