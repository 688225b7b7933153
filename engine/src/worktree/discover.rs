//! Finds the skills on disk in the roots, the directories that a ledger tracks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use evoledger_ledger::{IoContext, platform};
use evoledger_schemas::{Form, MAIN_FILE, Place, limits};

use super::Worktree;
use super::ignore::Ignore;
use super::layout::{Layout, Mark, RootDir, Skipped, layouts};
use super::left_out::{Filter, LeftOut};
use super::scan::main_file_in;
use crate::error::{Error, ErrorCode, Result};
use crate::project::real_path;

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
    /// The further paths to those skills, each with the place at which its skill is listed.
    pub(crate) aliases: BTreeMap<Place, Place>,
    pub(crate) warnings: Vec<String>,
}

impl<'a> Worktree<'a> {
    /// The folders as they look once `extra` roots are tracked too.
    pub(crate) fn with_roots(&self, extra: &[RootDir]) -> Result<Self> {
        let ignore = self.ignore()?;
        let roots = [&self.tracked_roots()?, extra].concat();
        let layouts = layouts(self.state, self.project.dir(), &roots, ignore).into();
        Ok(Self { layouts, ..Self::ignoring(self.snapshot, ignore.clone()) })
    }

    /// Returns the skills in the roots. A skill that links make reachable by several paths is listed
    /// once: at its place on record, or else at its real path.
    pub(crate) fn discover(&self) -> Result<Discovery> {
        let mut found = Discovery::default();
        for layout in self.layouts()?.values() {
            let top = layout.top.as_ref().filter(|_| layout.dir.is_dir());
            let top_filter =
                top.map(|top| self.filter(&layout.dir, top, &layout.dir)).transpose()?;
            found.skills.extend(top.map(|top| Discovered {
                place: top.clone(),
                real: layout.dir.clone(),
                linked: false,
            }));
            let mut search = Search { layout, top_filter, folders: 0, found: &mut found };
            search.enter(
                &layout.dir,
                Path::new(""),
                &mut vec![layout.dir.clone()],
                top.is_some(),
            )?;
        }

        let live: BTreeSet<_> = self.state.live().map(|skill| &skill.place).collect();
        found.skills.sort_by_key(|skill| (!live.contains(&skill.place), skill.linked));
        let owners = found.skills.iter().filter(|skill| !skill.place.form.may_hold_skills());
        let owners: BTreeSet<_> = owners.map(|skill| skill.real.clone()).collect();
        let mut seen = BTreeMap::<PathBuf, Place>::new();
        found.skills.retain(|skill| {
            if skill.real.ancestors().skip(1).any(|outer| owners.contains(outer)) {
                return false;
            }
            let first = seen.entry(skill.real.clone()).or_insert_with(|| skill.place.clone());
            if *first != skill.place {
                found.aliases.insert(skill.place.clone(), first.clone());
            }
            *first == skill.place
        });
        found.skills.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(found)
    }

    /// Returns the skills inside `draft`, a draft of the plugin at `place`. Each has the place that it
    /// would have if the draft were installed.
    pub(crate) fn skills_in_draft(&self, draft: &Path, place: &Place) -> Result<Vec<Discovered>> {
        let layout = &self.layout(place)?.of_draft();
        let mut found = Discovery::default();
        Search { layout, top_filter: None, folders: 0, found: &mut found }.enter(
            draft,
            place.in_root(),
            &mut vec![real_path(draft)],
            true,
        )?;
        // A link out of a draft would bring in files that nobody meant to propose.
        found.skills.retain(|skill| skill.real.starts_with(real_path(draft)));
        let relocated = |skill: Discovered| {
            let place = self.place_at(&layout.dir.join(skill.place.in_root()), skill.place.form);
            Ok(Discovered { place: place.ok_or_else(Error::inconsistent)?, ..skill })
        };
        found.skills.into_iter().map(relocated).collect()
    }

    /// Whether the skill at `place` is one of those that come with the plugin at `plugin`.
    pub(crate) fn lies_in(&self, place: &Place, plugin: &Place) -> bool {
        let lies_in = || {
            let layout = self.layout(plugin).ok()?.of_draft();
            let path = self.snapshot.path_of(place).ok()?;
            let inner = path.strip_prefix(&layout.dir).ok()?;
            Some(
                inner.starts_with(plugin.in_root())
                    && !inner.ancestors().any(|it| layout.is_anothers(it)),
            )
        };
        lies_in().unwrap_or(false)
    }

    /// The place of `path` in the innermost root around it, if there is one.
    fn place_at(&self, path: &Path, form: Form) -> Option<Place> {
        let inside = self.layouts().ok()?.values().filter_map(|layout| {
            let inner = path.strip_prefix(&layout.dir).ok()?;
            let is_its_own = !inner.ancestors().any(|folder| layout.is_anothers(folder));
            let path = platform::recorded_name(inner)?.parse().ok().filter(|_| is_its_own)?;
            Some(Place { root: layout.root.clone(), path, form })
        });
        inside.min_by_key(|place| place.path.as_str().len())
    }

    /// The place that a skill would have if an agent loaded it from `file`.
    pub(crate) fn place_of_file(&self, file: &Path) -> Option<Place> {
        let folder = file.parent().filter(|_| file.ends_with(MAIN_FILE));
        folder
            .and_then(|folder| self.place_at(folder, Form::Folder))
            .or_else(|| self.place_at(file, Form::File))
    }

    /// Whether the team has added a pattern to the ignore list that hides `place`.
    pub(crate) fn is_ignored_by_choice(&self, place: &Place) -> Result<bool> {
        Ok(Ignore::of_committed(self.state.ignore())?.hides(place))
    }

    /// A warning for each link in a root that leads nowhere.
    pub(crate) fn dangling_links(&self) -> Vec<String> {
        let warnings = self.discover().map(|found| found.warnings).unwrap_or_default();
        warnings.into_iter().filter(|warning| warning.ends_with(DANGLING)).collect()
    }

    /// Returns the reason why discovery would miss a skill at `place`, or `None` if it would find
    /// it.
    pub(crate) fn hidden_because(&self, place: &Place) -> Result<Option<String>> {
        let layout = self.layout(place)?;
        let path = place.in_root();
        let skipped = layout.skips_any(path, place.form != Form::File);
        let why = match skipped.or(self.ignore()?.hides(place).then_some(Skipped::Ignored)) {
            Some(Skipped::Ignored) => format!("{} is ignored", place.path),
            Some(Skipped::WorkingCopy) => {
                "that is where skill-creator keeps its working copies".into()
            }
            Some(Skipped::SetAside) => {
                "that is where Hermes keeps skills that it does not load".into()
            }
            None if path.ancestors().any(|folder| layout.is_anothers(folder)) => {
                "that is no part of the root".into()
            }
            None if place.form == Form::File && !layout.is_page(path) => {
                "such a file is not a skill there".into()
            }
            None => return Ok(self.blocking_folder(&layout.dir, place)),
        };
        Ok(Some(why))
    }

    /// Returns what is in the way of `place` among the folders that lead to it from `top`, if anything is.
    fn blocking_folder(&self, top: &Path, place: &Place) -> Option<String> {
        let mut plain = self.plain_folders.borrow_mut();
        place.path.folders().find_map(|folder| {
            let dir = top.join(folder);
            if plain.contains(&dir) {
                None
            } else if main_file_in(&dir).is_some() {
                Some(format!("{folder} is a skill, and owns all that is in it"))
            } else if dir.is_file() {
                Some(format!("{folder} is a file"))
            } else {
                plain.insert(dir);
                None
            }
        })
    }
}

impl Ignore {
    /// Whether the list covers the skill at `place` itself, or its `SKILL.md`.
    pub(crate) fn hides(&self, place: &Place) -> bool {
        match place.form {
            Form::Folder => self.covers(&place.in_root().join(MAIN_FILE), false),
            Form::File => self.covers(place.in_root(), false),
            Form::Plugin => self.covers(place.in_root(), true),
            Form::Top => false,
        }
    }
}

/// A walk through one root.
struct Search<'a> {
    layout: &'a Layout,
    /// The filter of the root's top, if that is a skill. It knows which folders hold only build output.
    top_filter: Option<Filter<'a>>,
    folders: usize,
    found: &'a mut Discovery,
}

impl Search<'_> {
    /// Searches `dir`, which is `folder` in the root, and the folders below it. `trail` holds the real
    /// paths of `dir` and of the folders that led to it.
    fn enter(
        &mut self,
        dir: &Path,
        folder: &Path,
        trail: &mut Vec<PathBuf>,
        in_plugin: bool,
    ) -> Result<()> {
        self.folders += 1;
        if self.folders > limits::ROOT_FOLDERS {
            let top = self.layout.dir.display();
            let limit = limits::ROOT_FOLDERS;
            let message = format!(
                "{top} has more than the limit of {limit} folders, at {}",
                folder.display()
            );
            let hint = "track the folder that holds the skills, or ignore the large one";
            return Err(Error::input(ErrorCode::TooLarge, message, hint));
        }
        let mut entries = match fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Err(e)
                if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
            {
                return Ok(());
            }
            entries => entries.while_trying("list", dir)?,
        };
        entries.sort_by_key(fs::DirEntry::file_name);

        for entry in entries {
            let path = entry.path();
            let inner = folder.join(entry.file_name());
            let is_dir = path.is_dir();
            if self.layout.skips(&inner, is_dir).is_some() {
                continue;
            } else if !is_dir {
                if path.is_symlink() && !path.exists() {
                    self.pass_over(&path, DANGLING);
                }
                let may_be_page = !in_plugin || self.layout.top.is_some();
                if may_be_page && self.layout.is_page(&inner) && path.is_file() {
                    self.add(&path, &inner, Form::File);
                }
                continue;
            }
            let real = real_path(&path);
            let leads_back = trail.iter().any(|entered| entered.starts_with(&real));
            if leads_back || self.layout.is_anothers(&inner) || self.is_build_output(&inner) {
                continue;
            }
            let mark = Mark::of(&path);
            let form = self.layout.form_of_folder(&inner, mark);
            if let Some(form) = form {
                self.add(&path, &inner, form);
            }
            if mark == Mark::MainFile {
                // A skill owns all that is in it.
            } else if trail.len() >= limits::PATH_DEPTH {
                self.pass_over(&path, format!("the limit is {} levels", limits::PATH_DEPTH));
            } else {
                trail.push(real);
                self.enter(&path, &inner, trail, in_plugin || form.is_some())?;
                trail.pop();
            }
        }
        Ok(())
    }

    /// Whether `inner` is a folder such as `target`, which git ignores at the top of a repository.
    fn is_build_output(&self, inner: &Path) -> bool {
        let is_ignored =
            |filter: &Filter<'_>| filter.by_name(inner, true) == Some(LeftOut::GitIgnored);
        inner.iter().count() == 1
            && inner != Path::new("skills")
            && self.top_filter.as_ref().is_some_and(is_ignored)
    }

    fn add(&mut self, reached: &Path, inner: &Path, form: Form) {
        match platform::recorded_name(inner).map(|name| name.parse()) {
            Some(Ok(path)) => {
                let place = Place { root: self.layout.root.clone(), path, form };
                let real = real_path(reached);
                self.found.skills.push(Discovered { place, linked: real != reached, real });
            }
            Some(Err(why)) => self.pass_over(reached, why),
            None => self.pass_over(reached, "its name is not UTF-8"),
        }
    }

    fn pass_over(&mut self, path: &Path, why: impl std::fmt::Display) {
        self.found.warnings.push(format!("{} is not tracked: {why}", path.display()));
    }
}
