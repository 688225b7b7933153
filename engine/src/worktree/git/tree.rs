//! The skills in a commit, found by the same rules as those on disk. Nothing is checked out.

use std::collections::BTreeMap;
use std::path::Path;

use evoledger_ledger::git::{Entry, Kind, NamedEntry};
use evoledger_ledger::open_alone;
use evoledger_projections::Root;
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{
    Form, MAIN_FILE, Manifest, Node, Place, VersionHash, is_main_file, limits,
};

use super::repo::{Commit, Repo};
use super::search::{Search, Way, join, listed_folder, mark_of};
use crate::error::{Error, ErrorCode, Result};
use crate::project::POINTER;
use crate::worktree::Worktree;
use crate::worktree::ignore::Ignore;
use crate::worktree::layout::Mark;

/// The skills of some roots in one commit, not yet read.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) skills: BTreeMap<Place, Listed>,
    /// The paths that could not be looked at, and why.
    pub(crate) passed_over: Vec<(String, String)>,
    /// The ids of the roots' tree objects. They differ whenever anything in those roots does, skill
    /// or not.
    pub(crate) trees: Vec<String>,
    /// The places that were reached through a link.
    pub(super) linked: Vec<Place>,
    pub(super) folders: usize,
}

/// One skill in a commit.
#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub(super) entry: Entry,
    /// The file that its `SKILL.md` leads to, if that is a link within the repository.
    pub(super) linked_main: Option<Entry>,
}

pub(crate) fn too_large(what: impl std::fmt::Display) -> Error {
    Error::input(
        ErrorCode::TooLarge,
        format!("it is past the limit of {what}"),
        "ignore the large part with `evoledger ignore add PATTERN`",
    )
}

impl<'a> Worktree<'a> {
    /// The tracked roots that lie in a repository, each with its path there.
    pub(crate) fn roots_in(&self, repo: &Repo) -> Vec<(&'a Root, String)> {
        let path = |root: &Root| {
            if root.path.as_str().starts_with('~') {
                self.snapshot.root_dir(root).ok()
            } else {
                Some(self.project.dir().join(root.path.as_str()))
            }
        };
        self.state.roots().filter_map(|root| Some((root, repo.name_of(&path(root)?)?))).collect()
    }

    /// Like [`Self::roots_in`], but fails if no tracked root is in the repository.
    pub(crate) fn required_roots_in(&self, repo: &Repo) -> Result<Vec<(&'a Root, String)>> {
        Some(self.roots_in(repo)).filter(|roots| !roots.is_empty()).ok_or_else(|| {
            Error::input(
                ErrorCode::NotFound,
                "no tracked root is in this git repository",
                "see the roots with `evoledger root`",
            )
        })
    }

    /// Returns how many of `commits`, oldest first, can be from before `root` was adopted.
    ///
    /// Anyone can set a commit's date, so dates alone do not decide. The count stops before the
    /// first commit that is dated after the adoption. It also ends with the first commit that knows
    /// of the adoption: one that has the adoption's record in a committed log, or a pointer to a
    /// ledger that began with that record.
    pub(crate) fn before_adoption(
        &self,
        repo: &Repo,
        commits: &[&Commit],
        root: &Root,
    ) -> Result<usize> {
        let adoption = self.snapshot.record_info(root.added)?.0;
        let dated = commits.iter().take_while(|commit| commit.at <= adoption.at).count();
        let Some(folder) = repo.name_of(&self.project.folder) else { return Ok(dated) };
        let read = |commit: &Commit, file: &str| {
            let mut bytes = Vec::new();
            let _ = repo.copy(&format!("{}:{folder}/{file}", commit.id), u64::MAX, &mut bytes);
            bytes
        };
        let lacks_it = |commit: &&Commit| {
            let log = read(commit, "log.jsonl");
            let line = log.split(|byte| *byte == b'\n').nth(root.added.previous().0 as usize);
            let has_record = line.is_some_and(|line| {
                open_alone(line).is_ok_and(|record| record.hash == adoption.hash)
            });
            let id = adoption.hash.to_string();
            !has_record && memchr::memmem::find(&read(commit, POINTER), id.as_bytes()).is_none()
        };
        Ok(dated.min(commits[..dated].partition_point(lacks_it) + 1))
    }

    /// Lists the skills that `roots` have in a commit. With no commit, the listing is empty.
    pub(crate) fn list_commit(
        &self,
        repo: &Repo,
        commit: Option<&CommitId>,
        roots: &[(&Root, String)],
    ) -> Result<Listing> {
        let mut found = Listing::default();
        for (commit, (root, top)) in
            commit.into_iter().flat_map(|commit| roots.iter().map(move |root| (commit, root)))
        {
            if let Some(tree) = repo.find(commit, top)?.filter(|found| found.is_tree) {
                found.trees.push(tree.id.clone());
                // The limit is for each root, as it is on disk.
                found.folders = 0;
                let Some(layout) = self.layouts()?.get(&root.name) else { continue };
                let mut search = Search { repo, commit, layout, top, found: &mut found };
                let entries = repo.entries(&tree.id)?;
                let is_recorded = |top: &&Place| self.state.skill_for(top).is_some();
                let is_marked = mark_of(repo, &entries)? != Mark::Nothing;
                if let Some(place) = layout.top.as_ref().filter(|top| is_marked || is_recorded(top))
                {
                    let listed = listed_folder(repo, commit, top, &tree.id, &entries)?;
                    search.found.skills.insert(place.clone(), listed);
                }
                search.enter("", &entries, &mut vec![tree.id], Way::default())?;
            }
        }
        // A skill that links make reachable by several paths is listed once: at its place on
        // record, or else at its real path.
        let on_record = |place: &Place| {
            self.state.skill_for(place).is_some_and(|skill| skill.version.is_some())
        };
        for link in std::mem::take(&mut found.linked) {
            let twin = found
                .skills
                .iter()
                .find(|(place, entry)| **place != link && Some(*entry) == found.skills.get(&link));
            match twin.map(|(place, _)| (place.clone(), on_record(place), on_record(&link))) {
                Some((twin, false, true)) => found.skills.remove(&twin),
                Some((_, _, false)) => found.skills.remove(&link),
                _ => None,
            };
        }
        Ok(found)
    }

    /// Reads a listed skill, less what `ignore` covers. Returns its version, unless it has no files, and
    /// its size in bytes.
    pub(crate) fn read_listed(
        &self,
        repo: &Repo,
        place: &Place,
        listed: &Listed,
        ignore: &Ignore,
    ) -> Result<(Option<VersionHash>, u64)> {
        let mut nodes = BTreeMap::new();
        let mut size = 0;
        let mut seen = 0;
        let filter = self.filter_of_committed(ignore, place)?;
        let mut waiting = vec![(
            if place.form == Form::File { MAIN_FILE.to_owned() } else { String::new() },
            listed.entry.clone(),
        )];
        while let Some((path, Entry { kind, id })) = waiting.pop() {
            let node = match kind {
                Kind::Submodule => {
                    return Err(Error::input(
                        ErrorCode::InvalidInput,
                        format!("{path} is a submodule"),
                        "ignore it with `evoledger ignore add PATTERN`",
                    ));
                }
                Kind::Link => Node::Link(String::from_utf8_lossy(&repo.read(&id)?).into_owned()),
                Kind::File { exec } => {
                    let bytes = repo
                        .read(&id)
                        .and_then(|bytes| self.as_checked_out(repo, (place, &path), bytes))
                        .map_err(|error| error.within(&path))?;
                    if filter.by_content(Path::new(&path), &bytes).is_some() {
                        continue;
                    }
                    size += bytes.len() as u64;
                    Node::File { blob: self.content.add_bytes(bytes), exec }
                }
                Kind::Folder => {
                    let entries = repo.entries(&id)?;
                    let is_inner = place.form.may_hold_skills() && !path.is_empty();
                    let mark = if is_inner { mark_of(repo, &entries)? } else { Mark::Nothing };
                    if is_inner && filter.is_inner_skill(path.as_ref(), || mark) {
                        continue;
                    }
                    for NamedEntry { name, entry } in entries.iter().cloned() {
                        let name = name.map_err(|shown| {
                            Error::input(
                                ErrorCode::InvalidInput,
                                format!("the name {shown} is not UTF-8"),
                                "rename it",
                            )
                        })?;
                        let inner = join(&path, &name);
                        if filter.by_name(Path::new(&inner), entry.kind == Kind::Folder).is_none() {
                            let behind =
                                listed.linked_main.clone().filter(|_| is_main_file(&inner));
                            waiting.push((inner, behind.unwrap_or(entry)));
                        }
                    }
                    // A few small trees can name each other millions of times over.
                    seen += 1;
                    if seen > limits::ROOT_FOLDERS {
                        return Err(too_large(format!("{} folders", limits::ROOT_FOLDERS)));
                    }
                    continue;
                }
            };
            nodes.insert(path.parse()?, node);
            if size > limits::SKILL_BYTES || nodes.len() > limits::SKILL_FILES {
                return Err(too_large(format!(
                    "{} files or {} MiB",
                    limits::SKILL_FILES,
                    limits::SKILL_BYTES >> 20
                )));
            }
        }
        let manifest = Some(Manifest::new(nodes)?).filter(|it| !it.entries().is_empty());
        Ok((manifest.map(|manifest| self.content.add_manifest(&manifest)), size))
    }

    /// The version that a scan would find at `place` if a listing were on disk.
    pub(crate) fn version_in(
        &self,
        repo: &Repo,
        listing: &Listing,
        place: &Place,
    ) -> Result<Option<VersionHash>> {
        let Some(entry) = listing.skills.get(place) else { return Ok(None) };
        let (version, _) = self
            .read_listed(repo, place, entry, self.ignore()?)
            .map_err(|error| error.within(place))?;
        let Some(version) = version else { return Ok(None) };
        let live = self
            .state
            .skill_for(place)
            .and_then(|skill| skill.version)
            .filter(|live| *live != version);
        let is_same = live.is_some()
            && self.visible(self.content.manifest(live)?, place)?.version() == version;
        Ok(if is_same { live } else { Some(version) })
    }
}

impl Listing {
    /// The places at which two listings differ.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Place> {
        let gone = self.skills.keys().filter(|place| !other.skills.contains_key(*place));
        gone.chain(
            other
                .skills
                .iter()
                .filter(|(place, entry)| self.skills.get(*place) != Some(entry))
                .map(|(place, _)| place),
        )
    }
}
