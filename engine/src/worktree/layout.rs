//! What counts as a skill in one root. The searches of the disk and of git commits share these rules.
//!
//! A skill is a folder with a `SKILL.md`, a single Markdown file, a plugin's folder, or the root's own
//! directory. The last two may have other skills inside them, which are then no part of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use evoledger_formats::agents::{Reach, SET_ASIDE, is_agents_folder, is_agents_settings};
use evoledger_formats::plugin::{MARKETPLACE, PLUGIN_MARKS, declared_name, local_plugins};
use evoledger_formats::skill::FrontMatter;
use evoledger_projections::State;
use evoledger_schemas::{Form, MAIN_FILE, Name, Place};

use super::ignore::Ignore;
use super::scan::main_file_in;
use crate::project::{LEDGER_DIR, read_file};

/// The folder in a root where an install that was staged there keeps files that are not on record.
pub(super) const KEPT: &str = ".evoledger-kept";

/// What in a folder tells whether it is a skill or a plugin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    MainFile,
    Plugin,
    Nothing,
}

impl Mark {
    /// A folder with both marks is an ordinary skill, which owns the plugin's files with the rest.
    pub(crate) fn of(dir: &Path) -> Self {
        if main_file_in(dir).is_some() {
            Self::MainFile
        } else if has_plugin_mark(dir) {
            Self::Plugin
        } else {
            Self::Nothing
        }
    }
}

pub(super) fn has_plugin_mark(dir: &Path) -> bool {
    PLUGIN_MARKS.iter().any(|mark| dir.join(mark).is_file())
}

/// The rules of one root. Every path in it is relative to the root's directory.
#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) root: Name,
    /// The root's real directory.
    pub(crate) dir: PathBuf,
    /// The place of that directory, if it is itself a skill or a plugin.
    pub(crate) top: Option<Place>,
    /// How far an agent looks into the root, if it is one of their usual folders.
    pub(crate) reach: Option<Reach>,
    /// The folders that are plugins with or without a mark, since the ledger or a marketplace says so.
    plugins: BTreeSet<PathBuf>,
    /// The other roots that lie inside this one, and have rules of their own.
    inner_roots: Vec<PathBuf>,
    /// The live skills that are single files, if the root has a top that would otherwise own them.
    pages: BTreeSet<PathBuf>,
    ignore: Ignore,
}

/// A directory that is a root, or is about to become one.
#[derive(Clone)]
pub(crate) struct RootDir {
    pub(crate) name: Name,
    /// Its real path.
    pub(crate) dir: PathBuf,
    /// Its path as it was given, which may be a link with an agent's name for it.
    pub(crate) given: PathBuf,
    pub(crate) is_new: bool,
}

/// Returns the layout of each of `roots`.
pub(super) fn layouts(
    state: &State,
    project_dir: &Path,
    roots: &[RootDir],
    ignore: &Ignore,
) -> BTreeMap<Name, Layout> {
    let listed_by_project = listed_plugins(project_dir);
    let layout = |root: &RootDir| {
        let inside = |path: &PathBuf| path.strip_prefix(&root.dir).ok().map(Path::to_owned);
        let own = || state.skills().iter().filter(|skill| skill.place.root == root.name);
        let live = |form| {
            let of_form =
                own().filter(move |skill| skill.version.is_some() && skill.place.form == form);
            of_form.map(|skill| skill.place.in_root().to_owned())
        };
        let mut plugins: BTreeSet<_> = listed_by_project.iter().filter_map(inside).collect();
        plugins
            .extend(listed_plugins(&root.dir).iter().filter_map(inside).chain(live(Form::Plugin)));
        let is_top = plugins.remove(Path::new(""))
            || if root.is_new { is_one_whole(&root.given) } else { has_plugin_mark(&root.dir) };
        let on_record =
            own().find(|skill| skill.place.form == Form::Top).filter(|_| is_top || !root.is_new);
        let top = on_record.map(|skill| skill.place.clone()).or_else(|| {
            let path = is_top.then(|| name_of_whole(&root.dir))?.as_str().parse().ok()?;
            Some(Place { root: root.name.clone(), path, form: Form::Top })
        });
        let others = roots.iter().filter(|other| other.dir != root.dir);
        Layout {
            root: root.name.clone(),
            dir: root.dir.clone(),
            reach: Reach::of(&root.given).or(Reach::of(&root.dir)),
            plugins,
            inner_roots: others.filter_map(|other| inside(&other.dir)).collect(),
            pages: top.iter().flat_map(|_| live(Form::File)).collect(),
            top,
            ignore: ignore.clone(),
        }
    };
    roots.iter().map(|root| (root.name.clone(), layout(root))).collect()
}

/// The folders of the plugins that the marketplace at `dir` lists, if there is one.
pub(crate) fn listed_plugins(dir: &Path) -> Vec<PathBuf> {
    let listed = read_file(&dir.join(MARKETPLACE)).map(|bytes| local_plugins(&bytes));
    listed.unwrap_or_default().iter().map(|plugin| dir.join(plugin)).collect()
}

/// Whether `dir` is one skill, one plugin or the folder of a marketplace's manifest, as opposed to a
/// folder of skills.
pub(crate) fn is_one_whole(dir: &Path) -> bool {
    match Mark::of(dir) {
        Mark::MainFile => !is_agents_folder(dir),
        Mark::Plugin => true,
        Mark::Nothing => {
            dir.join("marketplace.json").is_file() || listed_plugins(dir).iter().any(|it| it == dir)
        }
    }
}

/// What such a directory calls itself. Its own name comes last, since a clone may have another.
pub(crate) fn name_of_whole(dir: &Path) -> Name {
    let read = |file: &str| read_file(&dir.join(file)).ok();
    let of_skill = || Some(FrontMatter::parse(&read(MAIN_FILE)?)?.text("name")?.to_owned());
    let manifests = PLUGIN_MARKS.iter().chain(&[MARKETPLACE, "marketplace.json"]);
    let of_manifests = manifests.filter_map(|file| declared_name(&read(file)?));
    let own = dir.file_name().map(|name| name.to_string_lossy().trim_start_matches('.').to_owned());
    let mut names = of_skill().into_iter().chain(of_manifests).chain(own).chain(["skill".into()]);
    names.find_map(|name| name.parse().ok()).expect("the last is a name")
}

/// Why the search for skills does not look at an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Skipped {
    Ignored,
    WorkingCopy,
    SetAside,
}

impl Layout {
    /// These rules for a draft of the plugin at this root, in which no other root lies.
    pub(super) fn of_draft(&self) -> Self {
        Self { inner_roots: Vec::new(), ..self.clone() }
    }

    /// Returns why no skill is looked for at or below `path`, given that one is in the folders above.
    pub(crate) fn skips(&self, path: &Path, is_dir: bool) -> Option<Skipped> {
        let name = path.file_name().unwrap_or_default();
        if is_own_folder(name) || self.ignore.matches(path, is_dir) {
            Some(Skipped::Ignored)
        } else if is_working_copy(path) {
            Some(Skipped::WorkingCopy)
        } else {
            SET_ASIDE.iter().any(|aside| name == *aside).then_some(Skipped::SetAside)
        }
    }

    /// Like [`Self::skips`], for `path` or any folder that leads to it.
    pub(crate) fn skips_any(&self, path: &Path, is_dir: bool) -> Option<Skipped> {
        let mut entries = path.ancestors().filter(|entry| entry.file_name().is_some());
        entries.find_map(|entry| self.skips(entry, is_dir || entry != path))
    }

    /// Whether the folder at `path` is another root, or holds the settings of agents at work on this
    /// root's top.
    pub(crate) fn is_anothers(&self, path: &Path) -> bool {
        self.inner_roots.iter().any(|root| root == path) || self.is_workshop(path)
    }

    /// Whether `path` serves those who work on a repository that is one skill or plugin, and so is no
    /// part of what an agent gets from it.
    fn is_workshop(&self, path: &Path) -> bool {
        // Most disks of macOS and Windows do not keep case apart.
        let name = &path.as_os_str().to_ascii_lowercase();
        self.top.is_some()
            && path.iter().count() == 1
            && (is_agents_settings(name) || name == ".github")
    }

    /// The form of the skill that the folder at `path` is, if it is one.
    pub(crate) fn form_of_folder(&self, path: &Path, mark: Mark) -> Option<Form> {
        match mark {
            Mark::MainFile => {
                (!self.ignore.matches(&path.join(MAIN_FILE), false)).then_some(Form::Folder)
            }
            Mark::Plugin => Some(Form::Plugin),
            Mark::Nothing => self.plugins.contains(path).then_some(Form::Plugin),
        }
    }

    /// Whether the file at `path` is a skill by itself, given that it is in no skill's folder.
    pub(crate) fn is_page(&self, path: &Path) -> bool {
        let name = path.to_string_lossy();
        if self.top.is_some() {
            self.pages.contains(path)
        } else if self.reach.is_some_and(Reach::is_of_pages) {
            is_markdown(&name)
        } else {
            path.iter().count() == 1 && is_flat_skill(&name)
        }
    }

    /// Whether the entry at `path`, inside a plugin or the root's top, is no part of that by its path.
    pub(super) fn is_apart(&self, path: &Path, is_dir: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        let is_page_of_inner_root = || {
            let folder = path.parent().unwrap_or(path);
            self.inner_roots.iter().any(|root| root == folder)
                && is_flat_skill(&name.to_string_lossy())
        };
        is_own_folder(name)
            || name.eq_ignore_ascii_case(".git")
            || if is_dir {
                self.is_workshop(path)
            } else {
                self.pages.contains(path) || is_page_of_inner_root()
            }
    }

    /// Whether the folder at `path`, inside a plugin or the root's top, is a skill of its own.
    pub(super) fn is_inner_skill(&self, path: &Path, mark: Mark) -> bool {
        self.form_of_folder(path, mark).is_some() && self.skips_any(path, true).is_none()
    }
}

/// Whether a folder of this name is the ledger's, or one that an install makes.
fn is_own_folder(name: &OsStr) -> bool {
    let name = name.to_ascii_lowercase();
    let rest = name.to_str().and_then(|name| name.strip_prefix(LEDGER_DIR));
    name == KEPT || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("-stage-"))
}

fn is_markdown(name: &str) -> bool {
    name.len() > ".md".len() && name.to_lowercase().ends_with(".md")
}

/// Whether a file of this name at the top of a root is a skill: any Markdown file but a README.
pub(crate) fn is_flat_skill(file_name: &str) -> bool {
    is_markdown(file_name) && !file_name.to_lowercase().starts_with("readme.")
}

/// Whether a path in a root is one of the copies that skill-creator keeps in `<skill>-workspace/`.
/// The path alone decides, so no change elsewhere can hide a skill that is on record.
fn is_working_copy(path: &Path) -> bool {
    let is_copy = |name: &str| name.starts_with("skill-snapshot") || name.starts_with("iteration-");
    let names = path.iter().map(|name| name.to_string_lossy());
    names.skip_while(|name| !name.ends_with("-workspace")).skip(1).any(|name| is_copy(&name))
}
