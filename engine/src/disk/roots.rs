//! Where roots are, and what they are called.

use std::fs;
use std::path::{Component, Path, PathBuf};

use evoledger_projections::Root;
use evoledger_schemas::{Name, Place, RootPath};

use super::main_file_in;
use crate::context::Context;
use crate::rules::Refusal;
use crate::{Error, Project, Result};

/// Where agents look for skills, relative to a project or a home directory.
const USUAL_ROOTS: &[&str] = &[
    ".claude/skills",
    ".agents/skills",
    ".codex/skills",
    ".cursor/skills",
    ".gemini/skills",
    ".opencode/skills",
    ".github/skills",
    ".hermes/skills",
    ".ethos/skills",
    "skills",
];
const PERSONALITIES: &str = ".ethos/personalities";

/// The real path of `path`, with every link followed, even if its end does not exist.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: u8) -> PathBuf {
        if let Ok(real) = fs::canonicalize(path) {
            return real;
        }
        let Some((parent, last)) = path.parent().zip(path.components().next_back()) else {
            return path.to_owned();
        };
        let parent = follow(parent, links_left);
        if last == Component::ParentDir {
            return parent.parent().unwrap_or(&parent).to_owned();
        }
        match fs::read_link(parent.join(last)) {
            Ok(target) if links_left > 0 => follow(&parent.join(target), links_left - 1),
            _ => parent.join(last),
        }
    }
    follow(path, 8)
}

/// The usual roots that exist under `dir`; failing those, `dir` itself if it holds skill folders.
pub(crate) fn usual_roots(dir: &Path) -> Vec<PathBuf> {
    let children = |dir: &Path| {
        let mut paths: Vec<_> =
            fs::read_dir(dir).into_iter().flatten().flatten().map(|e| e.path()).collect();
        paths.sort();
        paths
    };
    let mut roots: Vec<_> = USUAL_ROOTS.iter().map(|root| dir.join(root)).collect();
    roots.extend(children(&dir.join(PERSONALITIES)).iter().map(|own| own.join("skills")));
    roots.retain(|root| root.is_dir());
    if roots.is_empty() && children(dir).iter().any(|child| main_file_in(child).is_some()) {
        roots.push(dir.to_owned());
    }
    roots
}

/// The personality that a path such as `personalities/engineer/skills` belongs to.
pub(crate) fn personality_of(root: &Path) -> Option<Name> {
    let owner = root.parent().filter(|_| root.ends_with("skills"))?;
    owner.parent().filter(|dir| dir.ends_with("personalities"))?;
    owner.file_name()?.to_str()?.parse().ok()
}

/// A free name for a root: `claude` for `.claude/skills`, `team` for `team`.
pub(crate) fn default_root_name(path: &RootPath, taken: impl Fn(&Name) -> bool) -> Name {
    let mut parts = path.as_str().rsplit('/').filter(|part| !matches!(*part, "." | ".." | "~"));
    let base = parts.find(|part| *part != "skills").unwrap_or("skills").trim_start_matches('.');
    let base = base.parse::<Name>().ok().filter(|base| base.as_str().len() <= 48);
    let base = base.as_ref().map_or("skills", Name::as_str);
    let in_home = path.as_str().starts_with('~').then(|| format!("home-{base}"));
    let names =
        [base.to_owned()].into_iter().chain(in_home).chain((2..).map(|n| format!("{base}-{n}")));
    names
        .filter_map(|name| name.parse().ok())
        .find(|name| !taken(name))
        .expect("numbers do not run out")
}

impl Project {
    /// How the ledger names a directory, so that a clone on another machine finds its own.
    pub(crate) fn root_path(&self, dir: &Path) -> Result<RootPath> {
        let real = resolve(dir);
        let under = |dir: &Path, top: &Path| dir.strip_prefix(top).ok().map(Path::to_owned);
        // A link inside the project is named as it is, since its target may differ in a clone.
        let as_given = under(dir, self.dir()).filter(|path| path.iter().all(|part| part != ".."));
        let in_home = self.env.home.as_deref().and_then(|home| under(&real, &resolve(home)));
        let path = match (as_given.or_else(|| under(&real, self.dir())), in_home) {
            (Some(path), _) if path.starts_with("~") || path.as_os_str().is_empty() => {
                Path::new(".").join(path)
            }
            (Some(path), _) => path,
            (None, Some(path)) => Path::new("~").join(path),
            (None, None) => pathdiff::diff_paths(&real, self.dir()).unwrap_or_default(),
        };
        let text = path.to_str().ok_or_else(|| {
            Error::input("invalid_input", format!("{} is not UTF-8", dir.display()), "rename it")
        })?;
        Ok(text.trim_end_matches('/').parse()?)
    }

    /// The real directory that a root's path stands for on this machine.
    pub(crate) fn root_dir(&self, path: &RootPath) -> Result<PathBuf> {
        let dir = match Path::new(path.as_str()).strip_prefix("~") {
            Err(_) => self.dir().join(path.as_str()),
            Ok(rest) => self.env.home.as_ref().map(|home| home.join(rest)).ok_or_else(|| {
                let message = format!("the root {path} is in a home directory, and none is known");
                Error::input("no_home", message, "set HOME")
            })?,
        };
        Ok(resolve(&dir))
    }
}

impl Context<'_> {
    pub(crate) fn root_dir(&self, root: &Root) -> Result<PathBuf> {
        self.project.root_dir(&root.path)
    }

    /// The real directory of the root that `place` is in.
    pub(crate) fn root_dir_of(&self, place: &Place) -> Result<PathBuf> {
        let root = self.state.root(&place.root);
        self.root_dir(root.ok_or_else(|| Refusal::RootRemoved(place.root.clone()))?)
    }

    /// The entry in its root that is the skill at `place`. That entry may be a link.
    pub(crate) fn path_of(&self, place: &Place) -> Result<PathBuf> {
        Ok(self.root_dir_of(place)?.join(place.path.as_str()))
    }

    /// Refuses a destination for files that lies in the ledger or, unless allowed, in a root.
    pub(crate) fn require_outside(&self, path: &Path, roots_too: bool) -> Result<()> {
        let real = resolve(path);
        let holds = |root: &&Root| self.root_dir(root).is_ok_and(|dir| real.starts_with(dir));
        let ledger = [&self.project.ledger_dir, &self.project.folder];
        let within = match self.state.roots().find(holds).filter(|_| roots_too) {
            _ if ledger.iter().any(|dir| real.starts_with(dir)) => "the ledger".to_owned(),
            Some(root) => format!("the root {}, where agents would load it", root.name),
            None => return Ok(()),
        };
        let message = format!("{} is inside {within}", self.project.shown(path));
        Err(Error::input("invalid_input", message, "choose a path outside it"))
    }
}
