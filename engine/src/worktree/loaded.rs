//! What agents would load on this machine, whether or not the ledger tracks it.
//!
//! This walks the folders in [`SOURCES`] as each agent does, with no regard for roots or ignore lists.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use evoledger_formats::agents::{Agent, Reach, SOURCES, Scope, Source};
use evoledger_formats::plugin::{AUTOMATION_FILES, PLUGIN_MARKS};
use evoledger_ledger::platform;
use evoledger_schemas::{MAIN_FILE, limits};

use super::Worktree;
use crate::error::Result;
use crate::project::{read_file, real_path};

/// A file that an agent loads, or would load if no other had its name.
pub(crate) struct Loaded {
    pub(crate) agent: Agent,
    /// The name that the agent knows it by, as far as its path tells.
    pub(crate) name: String,
    /// The path by which the agent comes to it, from the real path of the agent's folder.
    pub(crate) reached: PathBuf,
    /// Its path with every link to a folder followed.
    pub(crate) real: PathBuf,
    /// Its row in [`SOURCES`].
    rank: usize,
    /// The directory that an agent must start in, or below, to load it. `None` means anywhere.
    base: Option<PathBuf>,
}

impl Loaded {
    /// The agent's folder in the project that it is loaded from, unless it is loaded from the home.
    pub(crate) fn project_folder(&self) -> Option<PathBuf> {
        Some(self.base.as_ref()?.join(SOURCES[self.rank].folder))
    }

    /// The folder of the skill or plugin that this file stands for, or else the file itself.
    pub(crate) fn whole(&self) -> &Path {
        let mark = [MAIN_FILE, PLUGIN_MARKS[0]].into_iter().find(|mark| self.real.ends_with(mark));
        let depth = mark.map_or(0, |mark| Path::new(mark).iter().count());
        self.real.ancestors().nth(depth).unwrap_or(&self.real)
    }

    /// Whether an agent that would load `other` also has this file, by the same name and from a
    /// folder that comes first.
    pub(crate) fn comes_before(&self, other: &Self, project_dir: &Path) -> bool {
        let is_subagent = |it: &Self| SOURCES[it.rank].reach == Reach::Subagents;
        let start = other.base.as_deref().unwrap_or(project_dir);
        let is_first =
            self.rank < other.rank || (self.rank != other.rank && !self.agent.loads_one_per_name());
        (self.agent, &self.name, is_subagent(self))
            == (other.agent, &other.name, is_subagent(other))
            && is_first
            && self.real != other.real
            && self.base.as_ref().is_none_or(|base| start.starts_with(base))
    }
}

impl Worktree<'_> {
    /// Returns what agents load when they start in the project, or beside any of its roots.
    pub(crate) fn loaded(&self) -> Result<Vec<Loaded>> {
        let project_dir = self.project.dir();
        let top = self.project.work_tree.as_ref().map_or(project_dir, |tree| &tree.top);
        let roots = self.tracked_roots()?;
        let mut all = Vec::new();
        for (rank, source) in SOURCES.iter().enumerate() {
            let mut walk = |dir: &Path, base: Option<&Path>| {
                let mut walk = Walk { source, rank, base, folders: 0, found: &mut all };
                if let Ok(dir) = platform::canonicalize(dir) {
                    walk.enter(source.reach, &dir, Path::new(""), &mut vec![dir.clone()], "");
                }
            };
            if let Scope::Home(variable) = source.scope {
                self.home_folder(source.folder, variable).iter().for_each(|dir| walk(dir, None));
                continue;
            }
            let depth = Path::new(source.folder).iter().count();
            let nested = roots
                .iter()
                .filter(|root| root.given.ends_with(source.folder) && !root.given.starts_with("~"));
            let mut bases: BTreeSet<_> = nested
                .filter_map(|root| {
                    Some(real_path(&project_dir.join(root.given.ancestors().nth(depth)?)))
                })
                .collect();
            bases.extend(
                project_dir.ancestors().take_while(|dir| dir.starts_with(top)).map(Path::to_owned),
            );
            bases.iter().for_each(|base| walk(&base.join(source.folder), Some(base)));
        }
        Ok(all)
    }

    /// Where an agent's folder in the home directory is, given the variable that can move it.
    pub(crate) fn home_folder(&self, folder: &str, variable: Option<&str>) -> Option<PathBuf> {
        let env = &self.project.env;
        match variable.and_then(|name| (env.secret)(name)).filter(|value| !value.is_empty()) {
            Some(moved) => Some(env.cwd.join(moved).join(Path::new(folder).file_name()?)),
            None => Some(env.home.as_ref()?.join(folder)),
        }
    }
}

/// A walk through one of an agent's folders.
struct Walk<'a> {
    source: &'a Source,
    rank: usize,
    base: Option<&'a Path>,
    folders: usize,
    found: &'a mut Vec<Loaded>,
}

impl Walk<'_> {
    /// Walks `folder` in `top`. `trail` holds the real paths of the folders on the way, and last its own.
    /// Inside a plugin, `prefix` goes before each name. What cannot be read is not loaded.
    fn enter(
        &mut self,
        reach: Reach,
        top: &Path,
        folder: &Path,
        trail: &mut Vec<PathBuf>,
        prefix: &str,
    ) {
        self.folders += 1;
        let Some(dir) = trail.last().cloned().filter(|_| self.folders <= limits::ROOT_FOLDERS)
        else {
            return;
        };
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let Ok(kind) = entry.file_type() else { continue };
            let (real, inner) = (entry.path(), folder.join(entry.file_name()));
            let is_link = kind.is_symlink();
            if kind.is_dir() || (is_link && real.is_dir()) {
                let real = if is_link { real_path(&real) } else { real };
                if reach.enters(&inner) && !trail.iter().any(|entered| entered.starts_with(&real)) {
                    trail.push(real);
                    self.visit(reach, top, &inner, trail, prefix);
                    trail.pop();
                }
            } else if reach.loads(&inner)
                && (!is_link || real.is_file())
                && self.source.agent.accepts(is_link, || read_file(&real).unwrap_or_default())
            {
                self.add(format!("{prefix}{}", reach.name(&inner)), top.join(inner), real);
            }
        }
    }

    /// Walks a folder that the agent enters, whose real path is the last of `trail`.
    fn visit(
        &mut self,
        reach: Reach,
        top: &Path,
        folder: &Path,
        trail: &mut Vec<PathBuf>,
        prefix: &str,
    ) {
        let Some(dir) = trail.last().cloned().filter(|_| reach == Reach::OneLevel) else {
            return self.enter(reach, top, folder, trail, prefix);
        };
        let (name, reached) = (format!("{prefix}{}", folder.display()), top.join(folder));
        if dir.join(MAIN_FILE).is_file() {
            self.add(name.clone(), reached.join(MAIN_FILE), dir.join(MAIN_FILE));
        }
        let manifest = PLUGIN_MARKS[0];
        if prefix.is_empty() && dir.join(manifest).is_file() {
            let prefix = format!("{name}:");
            self.add(prefix.clone(), reached.join(manifest), dir.join(manifest));
            for file in AUTOMATION_FILES.iter().filter(|file| dir.join(file).is_file()) {
                self.add(format!("{prefix}{file}"), reached.join(file), dir.join(file));
            }
            for (part, reach) in [
                ("skills", Reach::OneLevel),
                ("commands", Reach::Commands),
                ("agents", Reach::Subagents),
            ] {
                let trail = &mut vec![real_path(&dir.join(part))];
                self.enter(reach, &reached.join(part), Path::new(""), trail, &prefix);
            }
        }
    }

    fn add(&mut self, name: String, reached: PathBuf, real: PathBuf) {
        let (agent, base) = (self.source.agent, self.base.map(Path::to_owned));
        self.found.push(Loaded { agent, name, reached, real, rank: self.rank, base });
    }
}
