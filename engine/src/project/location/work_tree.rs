//! The git working tree around a project, found without running git.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_ledger::platform;
use evoledger_schemas::BlobHash;

use crate::project::paths::real_path;

/// A working tree, and the directories in which git keeps what belongs to it.
#[derive(Debug, Clone)]
pub(crate) struct GitWorkTree {
    pub(crate) top: PathBuf,
    /// This working tree's own git directory: `.git`, or a folder in `.git/worktrees`.
    pub(crate) git_dir: PathBuf,
    /// The git directory that all of the repository's working trees share.
    pub(crate) common_dir: PathBuf,
}

impl GitWorkTree {
    /// Returns the innermost working tree that holds the real path `dir`. A path inside git's own
    /// directory is in none.
    pub(crate) fn around(dir: &Path) -> Option<Self> {
        let at = |top: &Path| {
            let entry = top.join(".git");
            let git_dir =
                if entry.is_dir() { real_path(&entry) } else { path_in(&entry, "gitdir: ")? };
            let common_dir = path_in(&git_dir.join("commondir"), "").unwrap_or(git_dir.clone());
            git_dir.join("HEAD").exists().then(|| Self { top: top.to_owned(), git_dir, common_dir })
        };
        dir.ancestors().find_map(at).filter(|found| !dir.starts_with(&found.git_dir))
    }

    /// Where the project in `dir` keeps its ledger.
    pub(crate) fn ledger_dir(&self, dir: &Path) -> PathBuf {
        self.common_dir.join(format!("evoledger{}", self.project_suffix(dir)))
    }

    /// The ledger folders of all of the repository's projects.
    pub(crate) fn ledger_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.common_dir).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"evoledger"))
            .map(|entry| entry.path())
    }

    /// Whether any remote's `branch` may have been fetched. It costs far less than asking git.
    pub(crate) fn may_have_fetched(&self, branch: &str) -> bool {
        let mut remotes =
            fs::read_dir(self.common_dir.join("refs/remotes")).into_iter().flatten().flatten();
        let packed = || fs::read(self.common_dir.join("packed-refs")).unwrap_or_default();
        remotes.any(|remote| remote.path().join(branch).exists())
            || memchr::memmem::find(&packed(), format!("/{branch}\n").as_bytes()).is_some()
            || self.common_dir.join("reftable").exists()
    }

    /// Where this working tree alone keeps what it knows of the ledger in `ledger_dir`.
    pub(crate) fn worktree_dir(&self, ledger_dir: &Path) -> PathBuf {
        self.git_dir.join(ledger_dir.file_name().unwrap_or_default())
    }

    /// Returns the suffix that tells the project in `dir` from others in the repository. It is
    /// empty for a project at the top.
    fn project_suffix(&self, dir: &Path) -> String {
        let inner = dir.strip_prefix(&self.top).unwrap_or(dir);
        // A clone may be used from Windows and from Linux on it.
        let inner = platform::with_slashes(inner);
        if inner.is_empty() {
            return String::new();
        }
        format!("-{}", BlobHash::of(inner.as_bytes()).short())
    }
}

/// Reads the path that follows `label` in one of git's files. A relative path starts from the
/// file's folder.
fn path_in(file: &Path, label: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    Some(real_path(&file.parent()?.join(text.strip_prefix(label)?.trim_end_matches(['\n', '\r']))))
}
