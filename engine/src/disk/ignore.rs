//! Files that sit in a skill's folder without being part of the skill.

use std::path::Path;
use std::sync::Arc;

use evoledger_schemas::{Form, Manifest, Place, RelPath};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{Error, Result};

/// The list that a new ledger records. No trailing slashes: some of these folders are often links.
const DEFAULT_IGNORE: &[&str] = &[
    ".DS_Store",
    "._*",
    "Thumbs.db",
    "desktop.ini",
    ".*.sw?",
    "*~",
    ".git",
    "node_modules",
    "__pycache__",
    "*.pyc",
    ".venv",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".env",
    ".env.local",
    ".env.*.local",
];

pub(crate) fn default_ignore() -> Vec<String> {
    DEFAULT_IGNORE.iter().map(ToString::to_string).collect()
}

/// The ignore list, which works like a `.gitignore` at the top of every root.
#[derive(Clone)]
pub(crate) struct Ignore(Arc<Gitignore>);

impl Ignore {
    pub(crate) fn new(patterns: &[String]) -> Result<Self> {
        let invalid = |why: String| {
            let hint = "write it as you would in a .gitignore, such as pdf/samples/ or '*.log'";
            Error::input("invalid_input", format!("bad ignore pattern: {why}"), hint)
        };
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            if pattern.trim().is_empty() || pattern.starts_with('#') || pattern.contains('\n') {
                return Err(invalid(format!("{pattern:?} is blank, a comment or several lines")));
            }
            builder.add_line(None, pattern).map_err(|error| invalid(error.to_string()))?;
        }
        builder.build().map(Arc::new).map(Self).map_err(|error| invalid(error.to_string()))
    }

    /// For files that someone committed: the list less the usual clutter, which was evidently wanted.
    /// Secrets and the team's own patterns stay on it.
    pub(crate) fn of_committed(patterns: &[String]) -> Result<Self> {
        let is_clutter = |pattern: &str| {
            DEFAULT_IGNORE.contains(&pattern) && !pattern.starts_with(".env") && pattern != ".git"
        };
        Self::new(
            &patterns.iter().filter(|pattern| !is_clutter(pattern)).cloned().collect::<Vec<_>>(),
        )
    }

    /// Whether the entry at `path`, relative to its root, is itself ignored.
    pub(crate) fn matches(&self, path: &Path, is_dir: bool) -> bool {
        self.0.matched(path, is_dir).is_ignore()
    }

    /// Whether the entry at `path` or any folder that leads to it is ignored.
    pub(crate) fn covers(&self, path: &Path, is_dir: bool) -> bool {
        let mut folders = path.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
        self.matches(path, is_dir) || folders.any(|folder| self.matches(folder, true))
    }

    /// What a scan at `place` would see of a version that was recorded under another list.
    pub(crate) fn visible(&self, manifest: Manifest, place: &Place) -> Manifest {
        let skill = Path::new(place.path.as_str());
        let hidden = |path: &RelPath| self.covers(&skill.join(path.as_str()), false);
        manifest.filtered(|path| place.form == Form::File || !hidden(path))
    }
}
