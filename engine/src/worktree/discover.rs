//! Finds the skills in the roots, the directories that a ledger tracks.
//!
//! A skill is a folder with a `SKILL.md`, or a single Markdown file at the top of a root.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use evoledger_ledger::IoContext;
use evoledger_schemas::{Form, MAIN_FILE, Name, Place, limits};

use super::Worktree;
use super::ignore::Ignore;
use super::scan::main_file_in;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{LEDGER_DIR, real_path};

const DANGLING: &str = "it is a link to nothing";

/// A skill on disk.
pub(crate) struct Discovered {
    pub(crate) place: Place,
    /// Its path with every link followed.
    pub(crate) real: PathBuf,
    /// Whether the path to the skill goes through a link.
    linked: bool,
}

/// The skills of some roots, and what had to be passed over.
#[derive(Default)]
pub(crate) struct Discovery {
    pub(crate) skills: Vec<Discovered>,
    pub(crate) warnings: Vec<String>,
}

impl Worktree<'_> {
    /// Returns the skills in the tracked roots and in `extra` ones. A skill that links make
    /// reachable by several paths is listed once: at its place on record, or else at its real path.
    pub(crate) fn discover(&self, extra: &[(Name, PathBuf)]) -> Result<Discovery> {
        let tracked =
            self.state.roots().map(|root| Ok((root.name.clone(), self.snapshot.root_dir(root)?)));
        let mut found = Discovery::default();
        for (root, top) in tracked.collect::<Result<Vec<_>>>()?.iter().chain(extra) {
            let mut search =
                Search { root, top, ignore: self.ignore()?, folders: 0, found: &mut found };
            search.enter(Path::new(""), &mut vec![top.clone()])?;
        }

        let live: BTreeSet<_> = self.state.live().map(|skill| &skill.place).collect();
        found.skills.sort_by_key(|skill| (!live.contains(&skill.place), skill.linked));
        let all: BTreeSet<_> = found.skills.iter().map(|skill| skill.real.clone()).collect();
        let mut seen = BTreeSet::new();
        found.skills.retain(|skill| {
            let inside_another = skill.real.ancestors().skip(1).any(|outer| all.contains(outer));
            !inside_another && seen.insert(skill.real.clone())
        });
        found.skills.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(found)
    }

    /// A warning for each link in a root that leads nowhere.
    pub(crate) fn dangling_links(&self) -> Vec<String> {
        let warnings = self.discover(&[]).map(|found| found.warnings).unwrap_or_default();
        warnings.into_iter().filter(|warning| warning.ends_with(DANGLING)).collect()
    }

    /// Returns the reason why discovery would miss a skill at `place`, or `None` if it would find
    /// it.
    pub(crate) fn hidden_because(&self, place: &Place) -> Result<Option<String>> {
        let top = self.snapshot.root_dir_of(place)?;
        let path = Path::new(place.path.as_str());
        if self.ignore()?.hides(place) || path.iter().any(|part| part == LEDGER_DIR) {
            return Ok(Some(format!("{} is ignored", place.path)));
        } else if is_working_copy(path) {
            return Ok(Some("that is where skill-creator keeps its working copies".into()));
        } else if place.form == Form::File && !is_flat_skill(place.path.as_str()) {
            return Ok(Some("a README is not a skill".into()));
        }
        Ok(place.path.folders().find_map(|folder| {
            let dir = top.join(folder);
            let what = match main_file_in(&dir) {
                Some(_) => "a skill, and owns all that is in it",

                None if dir.is_file() => "a file",
                None => return None,
            };
            Some(format!("{folder} is {what}"))
        }))
    }
}

impl Ignore {
    /// Whether the list covers the skill at `place` itself, or its `SKILL.md`.
    pub(crate) fn hides(&self, place: &Place) -> bool {
        let path = Path::new(place.path.as_str());
        match place.form {
            Form::Folder => self.covers(&path.join(MAIN_FILE), false),
            Form::File => self.covers(path, false),
        }
    }
}

/// Whether a file of this name at the top of a root is a skill: any Markdown file but a README.
pub(crate) fn is_flat_skill(file_name: &str) -> bool {
    let name = file_name.to_lowercase();
    name.len() > ".md".len() && name.ends_with(".md") && !name.starts_with("readme.")
}

/// Whether a path in a root is one of the copies that skill-creator keeps in `<skill>-workspace/`.
/// The path alone decides, so no change elsewhere can hide a skill that is on record.
pub(super) fn is_working_copy(path: &Path) -> bool {
    let is_copy = |name: &str| name.starts_with("skill-snapshot") || name.starts_with("iteration-");
    let names = path.iter().map(|name| name.to_string_lossy());
    names.skip_while(|name| !name.ends_with("-workspace")).skip(1).any(|name| is_copy(&name))
}

/// A walk through one root.
struct Search<'a> {
    root: &'a Name,
    top: &'a Path,
    ignore: &'a Ignore,
    folders: usize,
    found: &'a mut Discovery,
}

impl Search<'_> {
    /// Searches `folder` and those below it. `trail` holds the real paths of `folder` and the
    /// folders that led to it.
    fn enter(&mut self, folder: &Path, trail: &mut Vec<PathBuf>) -> Result<()> {
        let dir = self.top.join(folder);
        self.folders += 1;
        if self.folders > limits::ROOT_FOLDERS {
            let top = self.top.display();
            let limit = limits::ROOT_FOLDERS;
            let message = format!(
                "{top} has more than the limit of {limit} folders, at {}",
                folder.display()
            );
            let hint = "track the folder that holds the skills, or ignore the large one";
            return Err(Error::input(ErrorCode::TooLarge, message, hint));
        }
        let mut entries = match fs::read_dir(&dir).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Err(e)
                if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
            {
                return Ok(());
            }
            entries => entries.while_trying("list", &dir)?,
        };
        entries.sort_by_key(fs::DirEntry::file_name);

        for entry in entries {
            let name = entry.file_name();
            let path = entry.path();
            let inner = folder.join(&name);
            let is_dir = path.is_dir();
            if name == LEDGER_DIR || self.ignore.matches(&inner, is_dir) || is_working_copy(&inner)
            {
                continue;
            } else if !is_dir {
                if path.is_symlink() && !path.exists() {
                    self.pass_over(&path, DANGLING);
                }
                if trail.len() == 1 && path.is_file() && is_flat_skill(&name.to_string_lossy()) {
                    self.add(&inner, Form::File);
                }
                continue;
            }
            let real = real_path(&path);
            if trail.iter().any(|entered| entered.starts_with(&real)) {
                // A link back to where the search has already been.
            } else if main_file_in(&path).is_some() {
                self.add(&inner, Form::Folder);
            } else if trail.len() >= limits::PATH_DEPTH {
                self.pass_over(&path, format!("the limit is {} levels", limits::PATH_DEPTH));
            } else {
                trail.push(real);
                self.enter(&inner, trail)?;
                trail.pop();
            }
        }
        Ok(())
    }

    fn add(&mut self, inner: &Path, form: Form) {
        let reached = self.top.join(inner);
        match inner.to_str().map(str::parse) {
            Some(Ok(path)) => {
                let place = Place { root: self.root.clone(), path, form };
                let real = real_path(&reached);
                if !self.ignore.hides(&place) {
                    self.found.skills.push(Discovered { place, linked: real != reached, real });
                }
            }
            Some(Err(why)) => self.pass_over(&reached, why),
            None => self.pass_over(&reached, "its name is not UTF-8"),
        }
    }

    fn pass_over(&mut self, path: &Path, why: impl std::fmt::Display) {
        self.found.warnings.push(format!("{} is not tracked: {why}", path.display()));
    }
}
