//! The ledger's ignore list, which names files that belong to no skill, and a cache of compiled
//! `.gitignore` patterns.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use evoledger_formats::text::decode_lossy;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use wildmatch::WildMatch;

use crate::error::{Error, ErrorCode, Result};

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

/// Whether an entry is something that an editor, a file manager or a cache leaves, and no skill needs.
pub(crate) fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_needed = ["node_modules", ".venv"].contains(&&*name) || name.starts_with(".env");
    !is_needed && DEFAULT_IGNORE.iter().any(|pattern| WildMatch::new(pattern).matches(&name))
}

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
            Error::input(ErrorCode::InvalidInput, format!("bad ignore pattern: {why}"), hint)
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

    /// Like [`Self::new`], but each list is compiled only once.
    pub(crate) fn cached(patterns: &[String]) -> Result<Self> {
        compiled_once(patterns.join("\n").as_bytes(), || Ok(Self::new(patterns)?.0)).map(Self)
    }

    /// Compiles the list for files that come from a git commit. The default patterns for clutter
    /// are dropped, since whoever committed such a file wanted it. The patterns for secrets and
    /// `.git`, and the team's own, still apply.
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

    /// Whether a pattern that starts with `!` names this very entry.
    pub(crate) fn keeps(&self, path: &Path, is_dir: bool) -> bool {
        self.0.num_whitelists() > 0 && self.0.matched(path, is_dir).is_whitelist()
    }
}

/// Compiles the text of a `.gitignore`. As git does, this passes over a line that it cannot read.
pub(super) fn compile_gitignore(text: &[u8]) -> Arc<Gitignore> {
    let compile = || {
        let mut builder = GitignoreBuilder::new(".");
        for line in decode_lossy(text).lines() {
            // Git has no `{a,b}`, which this library would expand.
            let _ = builder.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
        }
        builder.build().map(Arc::new)
    };
    compiled_once(text, compile).unwrap_or_else(|_| Arc::new(Gitignore::empty()))
}

/// Remembers compiled lists by their text. Compiling one takes longer than most of a command, and a
/// command looks at the disk several times.
fn compiled_once<E>(
    text: &[u8],
    compile: impl FnOnce() -> Result<Arc<Gitignore>, E>,
) -> Result<Arc<Gitignore>, E> {
    const REMEMBERED: usize = 1024;
    static COMPILED: Mutex<BTreeMap<Vec<u8>, Arc<Gitignore>>> = Mutex::new(BTreeMap::new());
    let mut all = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    let compiled = all.get(text).cloned().map_or_else(compile, Ok)?;
    if all.len() >= REMEMBERED {
        all.clear();
    }
    Ok(Arc::clone(all.entry(text.to_vec()).or_insert(compiled)))
}
