//! The paths of a run, in a form that a sandbox takes literally.
//!
//! Both sandboxes read a path with `*`, `?` or brackets as a pattern, which need not match the
//! folder of that name. Neither documents a way to escape them.

use std::path::Path;

use super::TaskRun;
use crate::error::{Error, Problem, Result};

/// What is hidden in the person's home on every run. A command has no network, but what it reads can
/// end up in the answer.
const PRIVATE: &[&str] =
    &[".aws", ".claude.json", ".config/gh", ".git-credentials", ".gnupg", ".netrc", ".ssh"];

/// The paths that a sandbox is told of.
pub(super) struct Folders {
    pub(super) workspace: String,
    pub(super) temporary: String,
    /// The person's home, unless it is hidden.
    pub(super) home: Option<String>,
    pub(super) hidden: Vec<String>,
}

impl Folders {
    pub(super) fn of(run: &TaskRun<'_>) -> Result<Self> {
        let private: Vec<_> = PRIVATE.iter().map(|name| run.home.join(name)).collect();
        // A folder that cannot be named is hidden with the nearest one above it that can.
        let mut named: Vec<&str> = (run.hidden.iter().chain(&private))
            .filter_map(|path| path.ancestors().find_map(literal))
            .collect();
        // A parent sorts before its children, which then need no entry of their own.
        named.sort_unstable();
        let mut hidden: Vec<String> = Vec::new();
        for path in named {
            let is_reopened = Path::new(path).starts_with(run.workspace);
            if is_reopened || !is_within(path, &hidden) {
                hidden.push(path.to_owned());
            }
        }
        Ok(Self {
            workspace: require_literal(run.workspace)?,
            temporary: require_literal(run.temporary)?,
            home: literal(run.home).filter(|home| !is_within(home, &hidden)).map(str::to_owned),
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
