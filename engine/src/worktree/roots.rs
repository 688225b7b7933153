//! The directories where agents usually keep skills, and what to call them as roots.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_schemas::{Name, RootPath};

use super::scan::main_file_in;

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
