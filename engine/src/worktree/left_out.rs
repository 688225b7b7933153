//! Decides which files in a skill's folder are not part of the skill: those on the ledger's ignore
//! list, those that hold credentials, those that git ignores, and other skills inside a plugin. Scans of the disk start here, so
//! that they all apply these rules.

use super::layout::{Layout, Mark};
use evoledger_formats::plugin::PLUGIN_MARKS;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evoledger_formats::secrets::{is_credentials_file, is_private_key};
use evoledger_ledger::{git, platform};
use evoledger_schemas::{Form, MAIN_FILE, Manifest, Node, Place, RelPath, is_main_file};
use ignore::Match;
use ignore::gitignore::Gitignore;

use super::Worktree;
use super::git::repo::pathspec;
use super::ignore::{Ignore, compile_gitignore};
use super::scan::ScannedSkill;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{read_file, real_path};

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
    /// It lies in a plugin or a root's top, and is a skill of its own or the repository's own setting.
    Apart,
}

impl LeftOut {
    /// Whether the entry may be left out because it holds a secret.
    pub(crate) fn may_be_secret(self) -> bool {
        matches!(self, Self::Credentials | Self::GitIgnored)
    }
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Listed => "the ignore list says",
            Self::Credentials => "such files hold credentials",
            Self::GitIgnored => "a .gitignore says",
            Self::Apart => "it stands apart",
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
            let listed = git::output(git.arg(pathspec(&self.skill)));
            let listed = listed.unwrap_or_default();
            listed.split(|byte| *byte == 0).map(platform::path_from_git).collect()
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
    /// The layout of the skill's root, if other skills may lie inside the skill.
    layout: Option<&'a Layout>,
}

impl<'a> Filter<'a> {
    /// Returns why an entry is left out, judged by its path inside the skill. The caller has
    /// checked that the folders leading to it are not on the ignore list.
    pub(crate) fn by_name(&self, inner: &Path, is_dir: bool) -> Option<LeftOut> {
        let in_root = self.in_root(inner);
        if self.layout.is_some_and(|layout| layout.is_apart(&in_root, is_dir)) {
            Some(LeftOut::Apart)
        } else if self.place.form == Form::File || self.list.keeps(&in_root, is_dir) {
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

    /// Whether a folder that passed [`Self::by_name`] is a skill of its own. `mark` looks into it.
    pub(crate) fn is_inner_skill(&self, inner: &Path, mark: impl FnOnce() -> Mark) -> bool {
        self.layout.is_some_and(|layout| layout.is_inner_skill(&self.in_root(inner), mark()))
    }

    /// Returns why a file that passed [`Self::by_name`] is left out, judged by its bytes.
    pub(crate) fn by_content(&self, inner: &Path, bytes: &[u8]) -> Option<LeftOut> {
        let is_page = inner.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
        (!is_page && is_private_key(bytes) && !self.list.keeps(&self.in_root(inner), false))
            .then_some(LeftOut::Credentials)
    }

    fn in_root(&self, inner: &Path) -> PathBuf {
        self.place.in_root().join(inner)
    }
}

impl Worktree<'_> {
    /// A filter for a skill in a commit. Git tracks all of its files, so no `.gitignore` counts.
    pub(super) fn filter_of_committed<'f>(
        &'f self,
        list: &'f Ignore,
        place: &'f Place,
    ) -> Result<Filter<'f>> {
        let layout = place.form.may_hold_skills().then(|| self.layouts()).transpose()?;
        Ok(Filter { list, place, git: None, layout: layout.and_then(|all| all.get(&place.root)) })
    }

    /// A filter for the files at `path`, taken as the skill at `place`, whose real path is `real`.
    pub(super) fn filter<'f>(
        &'f self,
        path: &'f Path,
        place: &'f Place,
        real: &Path,
    ) -> Result<Filter<'f>> {
        let git = GitIgnores::at(self, real, Box::new(|file| read_regular(&path.join(file))));
        Ok(Filter { git, ..self.filter_of_committed(self.ignore()?, place)? })
    }

    fn real_path_of(&self, place: &Place) -> Option<PathBuf> {
        self.snapshot.path_of(place).ok().map(|entry| real_path(&entry))
    }

    /// Reads `path`, which may be a draft, as the skill at `place` would be read.
    pub(crate) fn scan(&self, path: &Path, place: &Place) -> Result<Option<ScannedSkill>> {
        let real = self.real_path_of(place).unwrap_or_else(|| real_path(path));
        self.scan_path(path, path, &real, &self.filter(path, place, &real)?)
    }

    /// Reads the skill at `place`, which is at `path` or has been moved there by an install.
    pub(super) fn scan_installed(
        &self,
        path: &Path,
        place: &Place,
    ) -> Result<Option<ScannedSkill>> {
        self.scan_for(path, place, &self.real_path_of(place).unwrap_or_else(|| real_path(path)))
    }

    /// Like [`Self::scan_installed`], for a place whose real path is known to be `real`.
    pub(super) fn scan_for(
        &self,
        path: &Path,
        place: &Place,
        real: &Path,
    ) -> Result<Option<ScannedSkill>> {
        self.scan_path(path, real, real, &self.filter(path, place, real)?)
    }

    /// The live skill that writing to `file` would change. `file` is a real path, and need not exist.
    pub(crate) fn live_skill_with(&self, file: &Path) -> Result<Option<&Place>> {
        let places = self.state.live().map(|skill| &skill.place);
        let around = places.filter_map(|place| Some((self.real_path_of(place)?, place)));
        let Some((dir, place)) = around.filter(|(dir, _)| file.starts_with(dir)).max() else {
            return Ok(None);
        };
        let filter = self.filter(&dir, place, &dir)?;
        let inner = file.strip_prefix(&dir).unwrap_or(file);
        let mut entries = inner.ancestors().filter(|entry| entry.file_name().is_some());
        let is_left_out =
            entries.any(|it| filter.by_name(it, it != inner || file.is_dir()).is_some());
        Ok((!is_left_out).then_some(place))
    }

    /// The files of a version that a scan at `place` would leave out. A version has some if it was
    /// recorded under other rules.
    pub(crate) fn left_out_of(
        &self,
        manifest: &Manifest,
        place: &Place,
    ) -> Result<BTreeMap<RelPath, LeftOut>> {
        let read = |file: &Path| match manifest
            .entries()
            .get(&platform::recorded_name(file)?.parse::<RelPath>().ok()?)?
        {
            Node::File { blob, .. } => self.content.blob(*blob).ok(),
            Node::Link(_) => None,
        };
        let git =
            self.real_path_of(place).and_then(|real| GitIgnores::at(self, &real, Box::new(read)));
        let filter = Filter { git, ..self.filter_of_committed(self.ignore()?, place)? };
        let why = |path: &RelPath| {
            let inner = Path::new(path.as_str());
            let folder = filter.in_root(inner.parent().unwrap_or(inner));
            let folders = || folder.ancestors().filter(|folder| folder.file_name().is_some());
            if filter.layout.is_some_and(|layout| folders().any(|it| layout.is_apart(it, true))) {
                return Some((path.clone(), LeftOut::Apart));
            } else if place.form != Form::File && folders().any(|it| filter.list.matches(it, true))
            {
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

    /// Fails if a version of the plugin at `place` has files in a folder that is, or would be, a skill
    /// of its own. Otherwise approving the plugin would change that skill, past its own policy.
    pub(crate) fn require_no_inner_skill(&self, manifest: &Manifest, place: &Place) -> Result<()> {
        if !place.form.may_hold_skills() {
            return Ok(());
        }
        if place.form == Form::Plugin && manifest.main_file().is_some() {
            let message = format!("a {MAIN_FILE} at its top would make the plugin {place} a skill");
            let hint = "put the skill in the plugin's skills/ folder";
            return Err(Error::input(ErrorCode::InvalidInput, message, hint));
        }
        let filter = self.filter_of_committed(self.ignore()?, place)?;
        let dir = self.snapshot.path_of(place)?;
        let mut marks = BTreeMap::new();
        for path in manifest.entries().keys() {
            for folder in path.folders() {
                let mark = marks.entry(folder).or_insert_with(|| Mark::of(&dir.join(folder)));
                match &path.as_str()[folder.len() + 1..] {
                    name if is_main_file(name) => *mark = Mark::MainFile,
                    name if PLUGIN_MARKS.contains(&name) => *mark = Mark::Plugin,
                    _ => {}
                }
            }
        }
        // Claude Code loads whatever is in `skills`, even a folder that the ledger passes over or a link
        // to one.
        let is_offered = |path: &str| Path::new(path).parent() == Some(Path::new("skills"));
        let has_linked_skills = manifest.entries().iter().any(|(path, node)| {
            matches!(node, Node::Link(_))
                && (path.as_str() == "skills" || is_offered(path.as_str()))
        });
        let is_skill = |(folder, mark): &(&str, Mark)| {
            filter.is_inner_skill(folder.as_ref(), || *mark)
                || (*mark == Mark::MainFile && (has_linked_skills || is_offered(folder)))
        };
        let Some((folder, _)) = marks.into_iter().find(is_skill) else {
            return Ok(());
        };
        let message = format!("{folder} is a skill of its own, and no part of {}", place.name());
        Err(Error::input(
            ErrorCode::InvalidInput,
            message,
            "propose a change to that skill by itself",
        ))
    }
}

/// Reads `path` only if it is a regular file, since git follows no link to a `.gitignore`.
fn read_regular(path: &Path) -> Option<Vec<u8>> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file).and_then(|_| read_file(path).ok())
}
