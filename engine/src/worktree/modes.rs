//! Execute bits and links, on a disk that does not keep them.
//!
//! Windows has neither, and git notes the same of some other disks in `core.fileMode` and
//! `core.symlinks`. There a link is a file that holds its target. A skill must have one version in every
//! clone, so each file takes its mode from git's index and from the record.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evoledger_formats::message::quoted;
use evoledger_ledger::{git, platform};
use evoledger_schemas::{BlobHash, Manifest, Node, Place, RelPath, VersionHash, limits};

use super::Worktree;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{GitWorkTree, real_path};

/// What a disk keeps besides a file's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Keeps {
    pub(super) exec: bool,
    pub(super) links: bool,
}

impl Keeps {
    const ALL: Self = Self { exec: true, links: true };

    /// Reads what git found when it made the clone. Asking git would cost every command a process.
    fn of_clone(tree: &GitWorkTree) -> Self {
        let file = tree.common_dir.join("config");
        let config = std::fs::read_to_string(&file).unwrap_or_default();
        let is_on = |key: &str| {
            let mut settings = config.lines().rev().filter_map(|line| line.split_once('='));
            let found = settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(key));
            found.is_none_or(|(_, value)| !value.trim().eq_ignore_ascii_case("false"))
        };
        // People also switch `fileMode` off by choice. A disk that has no such bit shows it on every file.
        let is_on_all = || file.metadata().is_ok_and(|it| platform::is_executable(&it));
        Self { exec: is_on("fileMode") || !is_on_all(), links: is_on("symlinks") }
    }

    /// Whether two nodes would be the same on this disk.
    pub(super) fn are_alike(self, first: &Node, second: &Node) -> bool {
        match (first, second) {
            (Node::File { blob, exec }, Node::File { blob: other, exec: other_exec }) => {
                blob == other && (exec == other_exec || !self.exec)
            }
            (Node::File { blob, .. }, Node::Link(target))
            | (Node::Link(target), Node::File { blob, .. }) => {
                !self.links && *blob == BlobHash::of(target.as_bytes())
            }
            (Node::Link(_), Node::Link(_)) => first == second,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Plain,
    Executable,
    Link,
}

impl Mode {
    fn of(node: &Node) -> Self {
        match node {
            Node::File { exec: false, .. } => Self::Plain,
            Node::File { exec: true, .. } => Self::Executable,
            Node::Link(_) => Self::Link,
        }
    }
}

/// What one command has learnt about modes.
#[derive(Default)]
pub(super) struct Modes {
    of_clone: OnceCell<Keeps>,
    /// For each folder that has been listed, the mode of every file that git tracks under it.
    in_index: RefCell<BTreeMap<PathBuf, BTreeMap<PathBuf, Mode>>>,
}

/// The modes of one skill's files.
pub(super) struct SkillModes {
    pub(super) keeps: Keeps,
    in_index: BTreeMap<RelPath, Mode>,
    /// The versions that the files may have come from, the likeliest first.
    on_record: Vec<Manifest>,
}

impl SkillModes {
    fn recorded(&self, entry: &RelPath) -> Option<&Node> {
        self.on_record.iter().find_map(|version| version.entries().get(entry))
    }

    /// Whether the file at `entry` is executable. `git add` loses that bit here, so the record's stands.
    pub(super) fn is_executable(&self, entry: &RelPath, on_disk: &std::fs::Metadata) -> bool {
        if self.keeps.exec {
            return platform::is_executable(on_disk);
        }
        self.in_index.get(entry) == Some(&Mode::Executable)
            || matches!(self.recorded(entry), Some(Node::File { exec: true, .. }))
    }

    /// The target of the link that the plain file at `path` stands for, if it stands for one.
    pub(super) fn target_in(&self, entry: &RelPath, path: &Path) -> Option<String> {
        match self.recorded(entry) {
            _ if self.keeps.links => None,
            _ if self.in_index.get(entry) == Some(&Mode::Link) => text_of_link(path),
            Some(Node::Link(target)) => text_of_link(path).filter(|text| text == target),
            _ => None,
        }
    }
}

/// What the file at `path` holds, if that could be a link's target.
fn text_of_link(path: &Path) -> Option<String> {
    let is_short = (1..=limits::PATH_BYTES as u64).contains(&path.metadata().ok()?.len());
    let text = is_short.then(|| std::fs::read_to_string(path).ok())??;
    (!text.contains(['\n', '\0'])).then_some(text)
}

impl Worktree<'_> {
    /// What the disk keeps at `path`.
    pub(super) fn disk_keeps(&self, path: &Path) -> Keeps {
        match &self.project.work_tree {
            _ if !platform::HAS_FILE_MODES => Keeps { exec: false, links: false },
            Some(tree) => match *self.modes.of_clone.get_or_init(|| Keeps::of_clone(tree)) {
                Keeps::ALL => Keeps::ALL,
                keeps if real_path(path).starts_with(&tree.top) => keeps,
                _ => Keeps::ALL,
            },
            None => Keeps::ALL,
        }
    }

    /// The modes of the files at `path`, taken as the skill at `place`.
    pub(super) fn modes_of<'e>(
        &self,
        path: &Path,
        place: &Place,
        entries: impl Iterator<Item = &'e RelPath>,
    ) -> SkillModes {
        let keeps = self.disk_keeps(path);
        if keeps == Keeps::ALL {
            return SkillModes { keeps, in_index: BTreeMap::new(), on_record: Vec::new() };
        }
        let real = real_path(path);
        let fetched = self.content.fetched.get().filter(|(dir, _)| *dir == real);
        let on_record =
            fetched.map_or_else(|| self.forebears(place, &real), |(_, it)| vec![it.clone()]);
        let mode = |entry: &RelPath| {
            let file = place.form.file_in(&real, entry.as_str());
            Some((entry.clone(), self.mode_in_index(&real, &file)?))
        };
        SkillModes { keeps, in_index: entries.filter_map(mode).collect(), on_record }
    }

    /// The versions that the files at the real path `real` may have come from, taken as the skill at `place`.
    fn forebears(&self, place: &Place, real: &Path) -> Vec<Manifest> {
        let path_of = |place| self.snapshot.path_of(place).ok();
        let live = self.state.skill_for(place).and_then(|skill| skill.version);
        let mut versions = Vec::from_iter(live);
        if path_of(place).is_none_or(|path| real_path(&path) != real) {
            // A draft may be a copy of a candidate.
            let waiting = self.state.undecided().filter(|it| it.change.place == *place);
            versions.extend(waiting.filter_map(|it| it.change.version));
        } else if live.is_none() {
            // A new skill may be a missing one that was moved by hand.
            let missing =
                self.state.live().filter(|it| path_of(&it.place).is_some_and(|at| !at.exists()));
            versions.extend(missing.filter_map(|it| it.version));
        }
        versions.into_iter().filter_map(|version| self.content.manifest(version).ok()).collect()
    }

    /// Fails if the way to the skill at `place` leads through a link that this disk has as a plain file.
    /// The skill cannot be seen then, but has not been deleted.
    pub(super) fn require_no_lost_link(&self, place: &Place) -> Result<()> {
        let path = self.snapshot.path_of(place)?;
        let is_link = |file: &&Path| {
            file.symlink_metadata().is_ok_and(|it| it.is_file())
                && self.mode_in_index(file, file) == Some(Mode::Link)
        };
        let Some(link) = path.ancestors().find(is_link) else { return Ok(()) };
        let link = self.project.display_path(link);
        Err(Error::input(
            ErrorCode::InvalidInput,
            format!(
                "{link} is a link in git, and a plain file here, so no agent can load the skill"
            ),
            "clone with `git clone -c core.symlinks=true`; on Windows that needs Developer Mode",
        ))
    }

    /// The mode that git has for the real path `file`, which is or lies in the skill at `skill`.
    fn mode_in_index(&self, skill: &Path, file: &Path) -> Option<Mode> {
        // One listing serves all the skills of a root.
        let folder = skill.parent().filter(|_| !skill.join(".git").exists()).unwrap_or(skill);
        let list = || {
            let mut git = git::command(folder);
            git.args(["ls-files", "--stage", "-z", "--recurse-submodules"]);
            let listed = GitWorkTree::around(folder).and_then(|_| git::output(&mut git).ok());
            let entry = |entry: &str| {
                let mode = match entry.get(..6)? {
                    "100755" => Mode::Executable,
                    "120000" => Mode::Link,
                    _ => Mode::Plain,
                };
                Some((folder.join(entry.split_once('\t')?.1), mode))
            };
            String::from_utf8_lossy(&listed.unwrap_or_default())
                .split('\0')
                .filter_map(entry)
                .collect()
        };
        let mut listed = self.modes.in_index.borrow_mut();
        listed.entry(folder.to_owned()).or_insert_with(list).get(file).copied()
    }

    /// Says how to commit the modes of `version`, which is now at `place`, if `git add` would lose them.
    pub(super) fn modes_to_commit(
        &self,
        place: &Place,
        version: Option<VersionHash>,
    ) -> Vec<String> {
        let Ok(skill) = self.snapshot.path_of(place).map(|it| real_path(&it)) else {
            return vec![];
        };
        let keeps = self.disk_keeps(&skill);
        if keeps == Keeps::ALL || GitWorkTree::around(&skill).is_none() {
            return Vec::new();
        }
        let advice = |(entry, node): (&RelPath, &Node)| {
            let file = place.form.file_in(&skill, entry.as_str());
            let shown = quoted(self.project.display_path(&file));
            match (self.mode_in_index(&skill, &file).unwrap_or(Mode::Plain), Mode::of(node)) {
                (Mode::Plain, Mode::Executable) if !keeps.exec => Some(format!(
                    "this disk has no execute bit, so run `git add --chmod=+x {shown}`"
                )),
                (Mode::Executable, Mode::Plain) if !keeps.exec => Some(format!(
                    "this disk has no execute bit, so run `git add --chmod=-x {shown}`"
                )),
                (had, has) if (had == Mode::Link) != (has == Mode::Link) && !keeps.links => {
                    Some(format!("this disk has no links, so commit {shown} from one that has"))
                }
                _ => None,
            }
        };
        let version = self.content.manifest(version).unwrap_or_default();
        version.entries().iter().filter_map(advice).collect()
    }
}
