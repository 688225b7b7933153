//! Decides which files in a skill's folder are not part of the skill: those on the ledger's ignore
//! list, those that hold credentials, and those that git ignores. Scans of the disk start here, so
//! that they all apply these rules.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evoledger_formats::secrets::{is_credentials_file, is_private_key};
use evoledger_ledger::git;
use evoledger_schemas::{Form, MAIN_FILE, Manifest, Node, Place, RelPath};
use ignore::Match;
use ignore::gitignore::Gitignore;

use super::Worktree;
use super::ignore::{Ignore, compile_gitignore};
use super::scan::{ScannedSkill, scan_path};
use crate::error::Result;
use crate::project::{GitWorkTree, read_file, real_path};

const GITIGNORE: &str = ".gitignore";

/// Why an entry in a skill's folder is not part of the skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LeftOut {
    /// It is on the ledger's ignore list.
    Listed,
    /// It is a private key, or a file in which tools keep credentials.
    Credentials,
    /// A `.gitignore` in the repository names it, and git does not track it.
    GitIgnored,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Listed => "the ignore list says",
            Self::Credentials => "such files hold credentials",
            Self::GitIgnored => "a .gitignore says",
        })
    }
}

/// The `.gitignore` of each folder that has been looked in, by its path from the top.
pub(crate) type PatternsByFolder = RefCell<BTreeMap<PathBuf, Option<Arc<Gitignore>>>>;

type ReadInner<'a> = Box<dyn Fn(&Path) -> Option<Vec<u8>> + 'a>;

/// The `.gitignore` files that bear on one skill. No user's or clone's own excludes count, so that
/// every clone agrees.
struct GitIgnores<'a> {
    /// The patterns of the folders above the skill, which its neighbours share.
    outer: &'a PatternsByFolder,
    top: PathBuf,
    /// The skill's real path, from the top of the working tree.
    skill: PathBuf,
    /// Reads a file of the version that is being looked at, which need not be the one on disk.
    read_inner: ReadInner<'a>,
    /// The patterns of the skill's own folders.
    inner: PatternsByFolder,
    /// The skill's files that git tracks, listed on first use.
    tracked: OnceCell<Vec<PathBuf>>,
}

impl<'a> GitIgnores<'a> {
    fn at(worktree: &'a Worktree<'_>, real: &Path, read_inner: ReadInner<'a>) -> Option<Self> {
        let outer = &worktree.gitignores;
        let top = &worktree.project.work_tree.as_ref()?.top;
        // Outside the repository, only the skill's own files bear on it.
        let top = if real.starts_with(top) { top.clone() } else { real.to_owned() };
        let skill = real.strip_prefix(&top).ok()?.to_owned();
        let (inner, tracked) = Default::default();
        Some(Self { outer, top, skill, read_inner, inner, tracked })
    }

    fn patterns_in(&self, folder: &Path) -> Option<Arc<Gitignore>> {
        let load = || {
            let text = match folder.strip_prefix(&self.skill) {
                Ok(inner) => (self.read_inner)(&inner.join(GITIGNORE)),
                Err(_) => read_regular(&self.top.join(folder).join(GITIGNORE)),
            };
            Some(compile_gitignore(&text?))
        };
        let known = if folder.starts_with(&self.skill) { &self.inner } else { self.outer };
        known.borrow_mut().entry(folder.to_owned()).or_insert_with(load).clone()
    }

    /// Whether the nearest pattern for this very entry ignores it. `path` is from the top.
    fn ignores_entry(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = |folder: &Path| match self
            .patterns_in(folder)?
            .matched(path.strip_prefix(folder).ok()?, is_dir)
        {
            Match::None => None,
            found => Some(found.is_ignore()),
        };
        path.ancestors().skip(1).find_map(verdict).unwrap_or(false)
    }

    /// Whether `path`, or a folder below `limit` that leads to it, is ignored.
    fn ignores_path(&self, path: &Path, is_dir: bool, limit: &Path) -> bool {
        let mut entries = path.ancestors().take_while(|entry| *entry != limit);
        entries.any(|entry| self.ignores_entry(entry, is_dir || entry != path))
    }

    fn tracks(&self, path: &Path) -> bool {
        let list = || {
            let mut git = git::command(&self.top);
            git.args(["ls-files", "-z", "--recurse-submodules", "--"]);
            let listed = git::output(git.arg(Path::new(".").join(&self.skill)));
            let listed = listed.unwrap_or_default();
            listed.split(|byte| *byte == 0).map(|name| OsStr::from_bytes(name).into()).collect()
        };
        self.tracked.get_or_init(list).iter().any(|file| file.starts_with(path))
    }

    /// Whether git ignores the entry at `inner`, a path inside the skill, and does not track it.
    fn leaves_out(&self, inner: &Path, is_dir: bool) -> bool {
        let path = self.skill.join(inner);
        // A pattern such as `*` is about the skill as a whole, and does not tell its files apart.
        self.ignores_path(&path, is_dir, &self.skill)
            && !self.ignores_entry(&self.skill.join(MAIN_FILE), false)
            && !self.tracks(&path)
    }
}

/// Decides which entries of one skill are left out.
pub(crate) struct Filter<'a> {
    list: &'a Ignore,
    pub(super) place: &'a Place,
    git: Option<GitIgnores<'a>>,
}

impl<'a> Filter<'a> {
    /// A filter for a skill in a commit. Git tracks all of its files, so no `.gitignore` counts.
    pub(crate) fn for_committed(list: &'a Ignore, place: &'a Place) -> Self {
        Self { list, place, git: None }
    }

    /// Returns why an entry is left out, judged by its path inside the skill. The caller has
    /// checked that the folders leading to it are not on the ignore list.
    pub(crate) fn by_name(&self, inner: &Path, is_dir: bool) -> Option<LeftOut> {
        let in_root = self.in_root(inner);
        if self.place.form == Form::File || self.list.keeps(&in_root, is_dir) {
            None
        } else if !is_dir && is_credentials_file(inner) {
            Some(LeftOut::Credentials)
        } else if self.list.matches(&in_root, is_dir) {
            Some(LeftOut::Listed)
        } else {
            self.git
                .as_ref()
                .filter(|git| git.leaves_out(inner, is_dir))
                .map(|_| LeftOut::GitIgnored)
        }
    }

    /// Returns why a file that passed [`Self::by_name`] is left out, judged by its bytes.
    pub(crate) fn by_content(&self, inner: &Path, bytes: &[u8]) -> Option<LeftOut> {
        let is_page = inner.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
        (!is_page && is_private_key(bytes) && !self.list.keeps(&self.in_root(inner), false))
            .then_some(LeftOut::Credentials)
    }

    fn in_root(&self, inner: &Path) -> PathBuf {
        Path::new(self.place.path.as_str()).join(inner)
    }
}

impl Worktree<'_> {
    /// Reads `path` as the skill at `place` would be read.
    pub(crate) fn scan(&self, path: &Path, place: &Place) -> Result<Option<ScannedSkill>> {
        let real = self
            .snapshot
            .path_of(place)
            .map_or_else(|_| real_path(path), |entry| real_path(&entry));
        self.scan_for(path, place, &real)
    }

    /// Reads `path` as the skill at `place`, whose real path is known to be `real`.
    pub(crate) fn scan_for(
        &self,
        path: &Path,
        place: &Place,
        real: &Path,
    ) -> Result<Option<ScannedSkill>> {
        let git = GitIgnores::at(self, real, Box::new(|file| read_regular(&path.join(file))));
        scan_path(path, &Filter { list: self.ignore()?, place, git })
    }

    /// The files of a version that a scan at `place` would leave out. A version has some if it was
    /// recorded under other rules.
    pub(crate) fn left_out_of(
        &self,
        manifest: &Manifest,
        place: &Place,
    ) -> Result<BTreeMap<RelPath, LeftOut>> {
        let read =
            |file: &Path| match manifest.entries().get(&file.to_str()?.parse::<RelPath>().ok()?)? {
                Node::File { blob, .. } => self.content.blob(*blob).ok(),
                Node::Link(_) => None,
            };
        let real = self.snapshot.path_of(place).ok().map(|entry| real_path(&entry));
        let git = real.and_then(|real| GitIgnores::at(self, &real, Box::new(read)));
        let filter = Filter { list: self.ignore()?, place, git };
        let why = |path: &RelPath| {
            let inner = Path::new(path.as_str());
            let folder = filter.in_root(inner.parent().unwrap_or(inner));
            if place.form == Form::Folder && filter.list.covers(&folder, true) {
                return Some((path.clone(), LeftOut::Listed));
            }
            let why =
                filter.by_name(inner, false).or_else(|| filter.by_content(inner, &read(inner)?));
            Some((path.clone(), why?))
        };
        Ok(manifest.entries().keys().filter_map(why).collect())
    }

    /// Returns `manifest` without the files that a scan at `place` would leave out.
    pub(crate) fn visible(&self, manifest: Manifest, place: &Place) -> Result<Manifest> {
        let left_out = self.left_out_of(&manifest, place)?;
        Ok(manifest.filtered(|path| !left_out.contains_key(path)))
    }

    /// Returns why git would not commit the skill at the real path `real`. It is `None` if git
    /// would, or if the project is not in git.
    pub(crate) fn kept_from_git(&self, real: &Path, form: Form) -> Option<&'static str> {
        let top = &self.project.work_tree.as_ref()?.top;
        let Ok(skill) = real.strip_prefix(top) else { return Some("lies outside the repository") };
        if GitWorkTree::around(real).is_some_and(|tree| tree.top != *top) {
            return Some("is in a repository of its own");
        }
        let main = if form == Form::File { skill.to_owned() } else { skill.join(MAIN_FILE) };
        // Here a user's own excludes count too: they are how people keep a skill to themselves.
        let mut ask = git::command(top);
        ask.args(["--no-literal-pathspecs", "check-ignore", "--quiet", "--"]);
        git::output(ask.arg(Path::new(".").join(main))).is_ok().then_some("is ignored by git")
    }
}

/// Reads `path` only if it is a regular file, since git follows no link to a `.gitignore`.
fn read_regular(path: &Path) -> Option<Vec<u8>> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file).and_then(|_| read_file(path).ok())
}
