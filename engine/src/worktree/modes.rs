//! Execute bits and links, on a disk that does not keep them.
//!
//! Windows has neither, and git notes the same of some other disks in `core.fileMode` and
//! `core.symlinks`. There a link is a file that holds its target. A skill must have one version in every
//! clone, so each file takes its mode from git's index, or else from the version on record.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evoledger_formats::message::quoted;
use evoledger_ledger::{git, platform};
use evoledger_schemas::{BlobHash, Form, Manifest, Node, Place, RelPath, VersionHash, limits};

use super::Worktree;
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
        let config = std::fs::read_to_string(tree.common_dir.join("config")).unwrap_or_default();
        let is_on = |key: &str| {
            let mut settings = config.lines().rev().filter_map(|line| line.split_once('='));
            let found = settings.find(|(name, _)| name.trim().eq_ignore_ascii_case(key));
            found.is_none_or(|(_, value)| !value.trim().eq_ignore_ascii_case("false"))
        };
        Self { exec: is_on("fileMode"), links: is_on("symlinks") }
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
    known: BTreeMap<RelPath, Mode>,
}

impl SkillModes {
    /// Whether the file at `entry` is executable.
    pub(super) fn is_executable(&self, entry: &RelPath, on_disk: &std::fs::Metadata) -> bool {
        if self.keeps.exec {
            platform::is_executable(on_disk)
        } else {
            self.known.get(entry) == Some(&Mode::Executable)
        }
    }

    /// The target of the link that the plain file at `path` stands for, if it stands for one.
    pub(super) fn target_in(&self, entry: &RelPath, path: &Path) -> Option<String> {
        let is_link = !self.keeps.links
            && self.known.get(entry) == Some(&Mode::Link)
            && (1..=limits::PATH_BYTES as u64).contains(&path.metadata().ok()?.len());
        let text = is_link.then(|| std::fs::read_to_string(path).ok())??;
        (!text.contains(['\n', '\0'])).then_some(text)
    }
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
            return SkillModes { keeps, known: BTreeMap::new() };
        }
        let real = real_path(path);
        let fetched = self.content.fetched.get().filter(|(dir, _)| *dir == real);
        let on_record = fetched.map_or_else(|| self.forebears(place), |(_, it)| vec![it.clone()]);
        let mode = |entry: &RelPath| {
            let file =
                if place.form == Form::File { real.clone() } else { real.join(entry.as_str()) };
            let recorded = || on_record.iter().find_map(|it| it.entries().get(entry)).map(Mode::of);
            Some((entry.clone(), self.mode_in_index(&real, &file).or_else(recorded)?))
        };
        SkillModes { keeps, known: entries.filter_map(mode).collect() }
    }

    /// The versions that the files at `place` may have come from: the one that is live there, or else
    /// those of the skills that are missing, since one may have been moved by hand.
    fn forebears(&self, place: &Place) -> Vec<Manifest> {
        let is_missing = |place| self.snapshot.path_of(place).is_ok_and(|path| !path.exists());
        let missing = || self.state.live().filter(|it| is_missing(&it.place)).map(|it| it.version);
        let live = self.state.skill_for(place).and_then(|skill| skill.version);
        let versions = live.map_or_else(|| missing().collect(), |live| vec![Some(live)]);
        versions.into_iter().filter_map(|version| self.content.manifest(version).ok()).collect()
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
            let file =
                if place.form == Form::File { skill.clone() } else { skill.join(entry.as_str()) };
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
