//! The paths of a run, in a form that a sandbox takes literally.
//!
//! Both sandboxes read a path with `*`, `?` or brackets as a pattern, which need not match the
//! folder of that name. Neither documents a way to escape them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::TaskRun;
use crate::error::{Error, Problem, Result};

/// What a program keeps beside its `bin` or `shims` and needs in order to run. Its login may lie there too,
/// as Docker's and Cargo's do, so the rest is left out.
const BESIDE_BIN: &[&str] = &[
    "bin",
    "include",
    "install",
    "installs",
    "lib",
    "lib64",
    "libexec",
    "plugins",
    "pyenv.d",
    "pyvenv.cfg",
    "share",
    "tools",
    "version",
    "versions",
];

/// Where programs on the path keep the rest of themselves in a home, away from their `bin`.
const INSTALLS: &[&str] = &[
    ".local/lib",
    ".local/pipx",
    ".local/share/claude",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".rustup",
];

/// The folders that programs are installed in, given the real folders on the `path`. None is or holds
/// `home`, and some may not exist.
pub fn program_folders(home: &Path, path: &[PathBuf]) -> Vec<PathBuf> {
    let holds_more = |dir: &Path| home.starts_with(dir) || dir == home.join(".local");
    let installation = |dir: &PathBuf| {
        let is_part = dir.ends_with("bin") || dir.ends_with("shims");
        let top = dir.parent().filter(|top| is_part && !holds_more(top));
        let beside = top.into_iter().flat_map(|top| BESIDE_BIN.iter().map(|name| top.join(name)));
        beside.chain([dir.clone()]).collect::<BTreeSet<_>>()
    };
    let on_path = path.iter().filter(|dir| !holds_more(dir)).flat_map(installation);
    on_path.chain(INSTALLS.iter().map(|name| home.join(name))).collect()
}

/// The paths that a sandbox is told of. A command has no network, but what it reads can end up in the
/// answer, and so in the ledger.
pub(super) struct Folders {
    pub(super) workspace: String,
    pub(super) temporary: String,
    /// The person's home, of which only the `programs` may be read.
    pub(super) home: Option<String>,
    pub(super) programs: Vec<String>,
    /// What may not be read, wherever it lies.
    pub(super) hidden: Vec<String>,
}

impl Folders {
    pub(super) fn of(run: &TaskRun<'_>) -> Result<Self> {
        // A folder that cannot be named is hidden with the nearest one above it that can.
        let named = |path| Path::ancestors(path).find_map(literal);
        let mut all: Vec<&str> = run.hidden.iter().filter_map(|it| named(it)).collect();
        // A parent sorts before its children, which then need no entry of their own.
        all.sort_unstable();
        let mut hidden: Vec<String> = Vec::new();
        for path in all {
            let is_reopened = Path::new(path).starts_with(run.workspace);
            if is_reopened || !is_within(path, &hidden) {
                hidden.push(path.to_owned());
            }
        }
        let programs = run.programs.iter().filter_map(|it| literal(it));
        Ok(Self {
            workspace: require_literal(run.workspace)?,
            temporary: require_literal(run.temporary)?,
            home: named(run.home).filter(|home| *home != "/").map(str::to_owned),
            programs: programs.filter(|it| !is_within(it, &hidden)).map(str::to_owned).collect(),
            hidden,
        })
    }
}

fn is_within(path: &str, folders: &[String]) -> bool {
    folders.iter().any(|folder| Path::new(path).starts_with(folder))
}

fn literal(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| !text.contains(['*', '?', '[', ']', '{', '}']))
}

fn require_literal(path: &Path) -> Result<String> {
    literal(path).map(str::to_owned).ok_or_else(|| {
        Error::new(
            Problem::Invalid,
            format!("an agent's sandbox cannot be set up in {}", path.display()),
            "set TMPDIR to a folder whose path is UTF-8 and has none of * ? [ ] { }",
        )
    })
}
