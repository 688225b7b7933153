//! Reads one skill from disk into a manifest of its files, within the limits on size.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use evoledger_formats::message::quoted;
use evoledger_formats::skill::leads_outside;
use evoledger_ledger::{IoContext, platform};
use evoledger_schemas::{
    BlobHash, Form, MAIN_FILE, Manifest, Node, RelPath, VersionHash, is_main_file, limits,
};

use super::Worktree;
use super::git::line_ends::Converted;
use super::layout::Mark;
use super::left_out::{Filter, LeftOut};
use super::modes::Keeps;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Content, check_size, read_file, real_path};

/// One skill as it was read from disk.
pub(crate) struct ScannedSkill {
    pub(crate) manifest: Manifest,
    /// What no manifest holds, relative to the folder: ignored entries, pipes and sockets.
    pub(crate) loose: Vec<PathBuf>,
    /// Why each of those was left out, unless it is a pipe or a socket.
    pub(crate) left_out: Vec<(PathBuf, LeftOut)>,
    /// The folders that have no entries, relative to the skill's folder.
    pub(crate) empty_folders: Vec<PathBuf>,
    /// Its `SKILL.md`, if that is a link. The manifest has the file behind it.
    pub(super) main_link: Option<MainLink>,
    /// The bytes of the files that are in the manifest as git stores them, and not as they are on disk.
    converted: Vec<Vec<u8>>,
    /// For each file whose line ends git converts, its hash with the other kind of line end.
    other_line_ends: BTreeMap<RelPath, BlobHash>,
    keeps: Keeps,
    path: PathBuf,
    form: Form,
}

pub(super) struct MainLink {
    name: RelPath,
    /// The target as it is written.
    pub(super) target: String,
    file: PathBuf,
}

impl ScannedSkill {
    /// Lets the command read and store this version. Returns its hash.
    pub(crate) fn add_to(&self, content: &Content<'_>) -> VersionHash {
        for bytes in &self.converted {
            content.add_bytes(bytes.clone());
        }
        for (path, blob) in self.manifest.blobs() {
            content.add_hashed_file(blob, self.path_of(path));
        }
        content.add_manifest(&self.manifest)
    }

    /// Whether `other` has these files, allowing for the line ends that git converts, and for what this
    /// disk does not keep.
    pub(super) fn has_files_of(&self, other: &Manifest) -> bool {
        let has = |(path, theirs): (&RelPath, &Node)| {
            let name = platform::recorded_name(path.as_str().as_ref())?;
            let own = self.manifest.entries().get(&*name)?;
            let converted = match (own, self.other_line_ends.get(&*name)) {
                (&Node::File { exec, .. }, Some(&blob)) => Some(Node::File { blob, exec }),
                _ => None,
            };
            Some(converted.iter().chain([own]).any(|own| self.keeps.are_alike(own, theirs)))
        };
        self.manifest.entries().len() == other.entries().len()
            && other.entries().iter().all(|entry| has(entry) == Some(true))
    }

    /// Returns the blob that the manifest is to have for a file with these `bytes` on disk.
    fn take_file(
        &mut self,
        entry: &RelPath,
        bytes: &[u8],
        converted: Option<Converted>,
    ) -> BlobHash {
        let on_disk = BlobHash::of(bytes);
        let Some(Converted { stored, is_crlf_everywhere }) = converted else { return on_disk };
        let in_git = BlobHash::of(&stored);
        if is_crlf_everywhere {
            self.other_line_ends.insert(entry.clone(), in_git);
            return on_disk;
        }
        self.other_line_ends.insert(entry.clone(), on_disk);
        self.converted.push(stored);
        in_git
    }

    /// Where an entry of the manifest was read from.
    fn path_of(&self, entry: &RelPath) -> PathBuf {
        match &self.main_link {
            Some(link) if link.name == *entry => link.file.clone(),
            _ => self.form.file_in(&self.path, entry.as_str()),
        }
    }

    /// If `SKILL.md` is a link, the version that has the link itself. Format 1
    /// recorded such a skill that way.
    pub(crate) fn version_with_link(&self) -> Option<VersionHash> {
        let MainLink { name, target, .. } = self.main_link.as_ref()?;
        let mut entries = self.manifest.entries().clone();
        entries.insert(name.clone(), Node::Link(target.clone()));
        Some(Manifest::new(entries).ok()?.version())
    }
}

/// The `SKILL.md` in `dir`, in whatever case it is spelled. A link to nothing does not count.
pub(crate) fn main_file_in(dir: &Path) -> Option<PathBuf> {
    let is_main = |entry: &fs::DirEntry| entry.file_name().to_str().is_some_and(is_main_file);
    let entries = fs::read_dir(dir).ok()?.flatten().filter(is_main);
    entries
        .filter(|entry| {
            entry.file_type().is_ok_and(|kind| {
                if kind.is_symlink() { entry.path().is_file() } else { !kind.is_dir() }
            })
        })
        .map(|e| e.path())
        .min()
}

impl Worktree<'_> {
    /// Reads `path` as the skill at the filter's place, whose real path is `real`, would be read. `None`
    /// means that there is nothing of the place's form.
    ///
    /// `path` may be a link. Links inside it are recorded and not followed, except for `SKILL.md`, since
    /// the text behind that is what an agent loads. If it leads out of the skill, it is followed from `link_base`.
    pub(super) fn scan_path(
        &self,
        path: &Path,
        link_base: &Path,
        real: &Path,
        filter: &Filter<'_>,
    ) -> Result<Option<ScannedSkill>> {
        let place = filter.place;
        let metadata = match path.metadata() {
            Err(e)
                if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            metadata => metadata.while_trying("read", path)?,
        };
        let mut listing = Listing::new(path, filter);
        match place.form {
            Form::Folder | Form::Plugin | Form::Top if metadata.is_dir() => {
                listing.add_folder(Path::new(""))?
            }
            Form::File if metadata.is_file() => {
                listing.entries.push((MAIN_FILE.parse()?, metadata))
            }
            _ => return Ok(None),
        }

        // Nothing is opened until the whole listing is known to be within the limits.
        let Listing { entries, loose, left_out, empty_folders, .. } = listing;
        let modes = self.modes_of(path, place, entries.iter().map(|(entry, _)| entry));
        let manifest = Manifest::default();
        let path = path.to_owned();
        let mut tree = ScannedSkill {
            manifest,
            loose,
            left_out,
            empty_folders,
            main_link: None,
            converted: Vec::new(),
            other_line_ends: BTreeMap::new(),
            keeps: modes.keeps,
            path,
            form: place.form,
        };
        let mut nodes = BTreeMap::new();
        for (entry, mut metadata) in entries {
            let mut path = tree.path_of(&entry);
            let inner = PathBuf::from(entry.as_str());
            let target = if metadata.is_symlink() {
                let target = fs::read_link(&path).while_trying("read", &path)?;
                Some(
                    target
                        .to_str()
                        .map(|_| platform::with_slashes(&target))
                        .ok_or_else(|| not_utf8(&path))?,
                )
            } else {
                modes.target_in(&entry, &path)
            };
            if let Some(target) = target {
                if !is_main_file(entry.as_str()) {
                    nodes.insert(entry, Node::Link(target));
                    continue;
                }
                let from =
                    if leads_outside(entry.as_str(), &target) { link_base } else { &tree.path };
                path = real_path(&from.join(&target));
                tree.main_link = Some(MainLink { name: entry.clone(), target, file: path.clone() });
                let Some(behind) = path.metadata().ok().filter(Metadata::is_file) else { continue };
                metadata = behind;
            }
            let bytes = read_file(&path)?;
            let exec = modes.is_executable(&entry, &metadata);
            if let Some(why) = filter.by_content(&inner, &bytes) {
                tree.loose.push(inner.clone());
                tree.left_out.push((inner, why));
            } else {
                let file = place.form.file_in(real, entry.as_str());
                let blob =
                    tree.take_file(&entry, &bytes, self.line_ends.convert(real, &file, &bytes));
                nodes.insert(entry, Node::File { blob, exec });
            }
        }
        tree.loose.sort();
        tree.left_out.sort();
        tree.manifest = Manifest::new(nodes)?;
        Ok(Some(tree))
    }
}

/// The entries of a skill's folder, gathered before any file is opened.
struct Listing<'a> {
    top: &'a Path,
    filter: &'a Filter<'a>,
    entries: Vec<(RelPath, Metadata)>,
    loose: Vec<PathBuf>,
    left_out: Vec<(PathBuf, LeftOut)>,
    empty_folders: Vec<PathBuf>,
    bytes: u64,
}

impl<'a> Listing<'a> {
    fn new(top: &'a Path, filter: &'a Filter<'a>) -> Self {
        let (entries, loose, left_out, empty_folders) = Default::default();
        Self { top, filter, entries, loose, left_out, empty_folders, bytes: 0 }
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let dir = self.top.join(folder);
        let mut is_empty = true;
        for entry in fs::read_dir(&dir).while_trying("list", &dir)? {
            is_empty = false;
            let entry = entry.while_trying("list", &dir)?;
            let inner = folder.join(entry.file_name());
            let path = entry.path();
            let kind = entry.file_type().while_trying("read", &path)?;
            let why = self.filter.by_name(&inner, kind.is_dir()).or_else(|| {
                let is_skill =
                    kind.is_dir() && self.filter.is_inner_skill(&inner, || Mark::of(&path));
                is_skill.then_some(LeftOut::Apart)
            });
            let special = !(kind.is_dir() || kind.is_file() || kind.is_symlink());
            if special || why.is_some() {
                self.left_out.extend(why.map(|why| (inner.clone(), why)));
                self.loose.push(inner);
                continue;
            }
            let name: RelPath = platform::recorded_name(&inner)
                .ok_or_else(|| not_utf8(&path))?
                .parse()
                .map_err(|why| {
                    let top = inner.iter().next().unwrap_or_default();
                    self.past_limit(Path::new(top), format!("in {}, {why}", self.top.display()))
                })?;
            if kind.is_dir() {
                self.add_folder(&inner)?;
            } else {
                self.add_entry(name, entry.metadata().while_trying("read", &path)?)?;
            }
        }
        if is_empty && folder.file_name().is_some() {
            self.empty_folders.push(folder.to_owned());
        }
        Ok(())
    }

    /// Adds a file or link. If that takes the skill past a limit, the error names the top-level
    /// entry with the largest share.
    fn add_entry(&mut self, name: RelPath, metadata: Metadata) -> Result<()> {
        check_size(&self.top.join(name.as_str()), metadata.len())
            .map_err(|error| self.past_limit(Path::new(name.as_str()), error.to_string()))?;
        self.bytes += metadata.len();
        self.entries.push((name, metadata));
        let (limit, weight): (_, fn(&Metadata) -> u64) = if self.bytes > limits::SKILL_BYTES {
            (format!("{} MiB", limits::SKILL_BYTES >> 20), Metadata::len)
        } else if self.entries.len() > limits::SKILL_FILES {
            (format!("{} files", limits::SKILL_FILES), |_| 1)
        } else {
            return Ok(());
        };
        let mut shares: BTreeMap<OsString, u64> = BTreeMap::new();
        for (name, metadata) in &self.entries {
            let top = Path::new(name.as_str()).iter().next().unwrap_or_default();
            *shares.entry(top.to_owned()).or_default() += weight(metadata);
        }
        let largest = shares.into_iter().max_by_key(|(_, share)| *share).unwrap_or_default().0;
        let culprit = self.top.join(&largest);
        let message = format!("{} takes the skill past the limit of {limit}", culprit.display());
        Err(self.past_limit(Path::new(&largest), message))
    }

    /// The error for a skill that is too large, with a hint to ignore `culprit`.
    fn past_limit(&self, culprit: &Path, message: String) -> Error {
        let pattern = quoted(platform::with_slashes(&self.filter.place.in_root().join(culprit)));
        let hint = format!(
            "move it out of the skill, or ignore it: `evoledger ignore add {pattern}` (for a new \
             ledger, `evoledger init --ignore {pattern}`)"
        );
        Error::input(ErrorCode::TooLarge, message, hint)
    }
}

fn not_utf8(path: &Path) -> Error {
    let message = format!("the name or link target of {} is not UTF-8", path.display());
    Error::input(ErrorCode::InvalidInput, message, "rename it")
}
