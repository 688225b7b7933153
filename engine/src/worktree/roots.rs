//! Finds the directories of a project that hold skills, and what to call them as roots.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_formats::agents::{OTHER_FOLDERS, Reach, SOURCES, Scope, is_agents_folder};
use evoledger_formats::message::listed;
use evoledger_formats::plugin::MARKETPLACE;
use evoledger_schemas::{Name, RootPath, limits};
use ignore::WalkBuilder;

use super::Worktree;
use super::layout::{Mark, is_one_whole, listed_plugins};
use crate::project::real_path;

const PERSONALITIES: &str = ".ethos/personalities";
/// How many folders down a project is searched for roots.
const DEPTH: usize = 6;
/// Folders whose skills are samples or other people's, and are not what the project's agents load.
const ASIDE: &[&str] =
    &["test", "tests", "fixtures", "examples", "templates", "vendor", "third_party"];

/// The outcome of a search for roots.
#[derive(Default)]
pub(crate) struct FoundRoots {
    /// The roots, with the likeliest home for a new skill first.
    pub(crate) roots: Vec<PathBuf>,
    /// The skills and folders of skills that were seen, and are in none of the roots.
    pub(crate) left: Vec<PathBuf>,
}

impl FoundRoots {
    /// Where a search looks, in words.
    pub(crate) fn places_searched() -> String {
        format!(
            "{}, any other .NAME/skills, and {DEPTH} folders down for plugins and SKILL.md files",
            listed(project_folders().take(5))
        )
    }

    fn add(&mut self, dir: &Path) {
        if dir.is_dir() && !self.roots.iter().any(|root| root == dir) {
            self.roots.push(dir.to_owned());
        }
    }

    fn covers(&self, dir: &Path) -> bool {
        self.roots.iter().any(|root| dir.starts_with(root))
    }

    /// Adds the root of a plugin: the folder of plugins that it is in, so that a new one there is seen
    /// too, or else its own.
    fn add_plugin(&mut self, plugin: &Path, project_dir: &Path) {
        let is_for_plugins = |dir: &&Path| {
            *dir != project_dir
                && dir.file_name().is_some_and(|it| it.to_string_lossy().contains("plugins"))
        };
        if !self.covers(plugin) {
            let inside = plugin.ancestors().skip(1).take_while(|dir| dir.starts_with(project_dir));
            self.add(inside.filter(is_for_plugins).last().unwrap_or(plugin));
        }
    }

    /// Adds the plugins and the nested folders of skills below `dir`. Returns the skills outside them.
    fn search_below(&mut self, dir: &Path) -> Vec<PathBuf> {
        let mut loose: Vec<PathBuf> = Vec::new();
        let mut walk = WalkBuilder::new(dir);
        walk.hidden(false).parents(false).git_global(false).git_exclude(false).ignore(false);
        walk.max_depth(Some(DEPTH)).sort_by_file_name(Ord::cmp).filter_entry(|entry| {
            let is_anothers = entry.path().join(".git").exists();
            entry.file_type().is_some_and(|kind| kind.is_dir())
                && !is_anothers
                && ![".git", "node_modules", ".venv"].iter().any(|name| entry.file_name() == *name)
        });
        for entry in walk.build().flatten().skip(1).take(limits::ROOT_FOLDERS) {
            let path = entry.path();
            if self.covers(path)
                || loose.iter().chain(&self.left).any(|seen| path.starts_with(seen))
            {
                continue;
            }
            let inner = path.strip_prefix(dir).unwrap_or(path);
            let is_aside = inner.iter().any(|part| ASIDE.iter().any(|name| part == *name));
            match Mark::of(path) {
                Mark::Nothing if is_aside || !is_agents_folder(path) => {}
                Mark::Nothing => self.add(path),
                _ if is_aside => self.left.push(path.to_owned()),
                Mark::Plugin => self.add_plugin(path, dir),
                Mark::MainFile => {
                    match inner.ancestors().skip(1).filter(|it| it.ends_with("skills")).last() {
                        Some(skills) => self.add(&dir.join(skills)),
                        None => loose.push(path.to_owned()),
                    }
                }
            }
        }
        loose.retain(|skill| !self.covers(skill));
        loose
    }
}

/// The folders in a project that agents load from, with those of skills before those of commands.
fn project_folders() -> impl Iterator<Item = &'static str> {
    let known = |of_pages| {
        let in_project = SOURCES.iter().filter(|source| source.scope == Scope::Project);
        in_project
            .filter(move |source| source.reach.is_of_pages() == of_pages)
            .map(|source| source.folder)
    };
    known(false).chain(OTHER_FOLDERS.iter().copied()).chain(known(true))
}

fn children(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|e| e.path()).collect();
    paths.sort();
    paths
}

impl Worktree<'_> {
    /// Searches the project for the directories that agents load from.
    pub(crate) fn find_roots(&self) -> FoundRoots {
        let dir = self.project.dir();
        let mut found = FoundRoots::default();
        let hidden = children(dir)
            .into_iter()
            .map(|child| child.join("skills"))
            .filter(|it| is_agents_folder(it));
        let personal = children(&dir.join(PERSONALITIES)).into_iter().map(|own| own.join("skills"));
        let usual = project_folders().map(|folder| dir.join(folder));
        usual.chain(personal).chain(hidden).for_each(|root| found.add(&root));
        // What lies deeper in a home directory belongs to other projects.
        let is_home = self.project.env.home.as_deref().is_some_and(|home| real_path(home) == dir);
        let mut loose = children(dir);
        loose.retain(|child| Mark::of(child) == Mark::MainFile && !found.covers(child));
        if is_one_whole(dir) {
            found.add(dir);
            loose.clear();
        } else if !is_home {
            listed_plugins(dir).iter().for_each(|plugin| found.add_plugin(plugin, dir));
            loose = found.search_below(dir);
        }

        let holds_pages = |root: &PathBuf| Reach::of(root).is_some_and(Reach::is_of_pages);
        let is_at_top = loose.iter().any(|skill| skill.parent() == Some(dir));
        if is_at_top && found.roots.iter().all(|root| holds_pages(root) || is_one_whole(root)) {
            // The project is a folder of skills, which takes in any plugin among them.
            found.roots.retain(holds_pages);
            found.add(dir);
        } else if !found.roots.iter().all(holds_pages) {
            found.left.extend(loose);
        } else {
            let tops = loose.iter().filter_map(|skill| skill.strip_prefix(dir).ok()?.iter().next());
            tops.for_each(|top| found.add(&dir.join(top)));
        }
        // A marketplace's manifest can define hooks and servers for its plugins.
        if let Some(folder) =
            dir.join(MARKETPLACE).parent().filter(|it| !found.covers(dir) && is_one_whole(it))
        {
            found.add(folder);
        }
        found.roots.sort_by_key(|root| holds_pages(root) || is_one_whole(root));
        found.left.retain(|skill| !found.roots.iter().any(|root| skill.starts_with(root)));
        for source in SOURCES.iter().filter(|source| !source.reach.is_of_pages()) {
            let Scope::Home(variable) = source.scope else { continue };
            let has_skills =
                |home: &PathBuf| children(home).iter().any(|it| Mark::of(it) != Mark::Nothing);
            let home = self.home_folder(source.folder, variable).filter(has_skills);
            found.left.extend(home.filter(|home| !found.covers(&real_path(home))));
        }
        found
    }
}

/// The personality that a path such as `personalities/engineer/skills` belongs to.
pub(crate) fn personality_of(root: &Path) -> Option<Name> {
    let owner = root.parent().filter(|_| root.ends_with("skills"))?;
    owner.parent().filter(|dir| dir.ends_with("personalities"))?;
    owner.file_name()?.to_str()?.parse().ok()
}

/// A free name for a root: `claude` for `.claude/skills`, `team` for `team`, and `web-claude` for
/// `web/.claude/skills` if `claude` is taken. A root that is one skill or plugin has `own_name`.
pub(crate) fn default_root_name(
    path: &RootPath,
    own_name: Option<Name>,
    taken: impl Fn(&Name) -> bool,
) -> Name {
    let parts =
        path.as_str().rsplit('/').filter(|part| !matches!(*part, "." | ".." | "~" | "skills"));
    let mut parts = parts.map(|part| part.trim_start_matches('.'));
    let base =
        own_name.or_else(|| parts.next()?.parse().ok()).filter(|base| base.as_str().len() <= 48);
    let base = match Reach::of(path.as_str().as_ref()) {
        Some(Reach::Subagents) => "subagents",
        _ => base.as_ref().map_or("skills", Name::as_str),
    };
    let outer = if path.as_str().starts_with('~') {
        Some("home")
    } else {
        parts.find(|part| *part != "claude")
    };
    let names = [base.to_owned()].into_iter().chain(outer.map(|outer| format!("{outer}-{base}")));
    names
        .chain((2..).map(|n| format!("{base}-{n}")))
        .filter_map(|name| name.parse().ok())
        .find(|name| !taken(name))
        .expect("numbers do not run out")
}
