//! The files of one version, read as text whatever they hold.

use std::collections::BTreeMap;

use evoledger_schemas::{BlobHash, Manifest, Node, RelPath};

use crate::skill::text_of;
use crate::text::{decode_as_saved, decode_lossy, is_utf16, without_crlf};

/// How many links in a row are followed, which is as many as Linux follows.
const LINK_HOPS: usize = 40;

/// One version of a skill, a plugin, a part of a plugin, or a single file.
pub(super) struct Version<'a> {
    pub(super) files: BTreeMap<&'a str, File<'a>>,
    /// The target of each link, as written.
    pub(super) links: BTreeMap<&'a str, &'a str>,
}

/// A regular file.
pub(super) struct File<'a> {
    pub(super) path: &'a str,
    /// A hash of the content that its encoding and its line ends do not affect.
    pub(super) digest: BlobHash,
    pub(super) is_executable: bool,
    pub(super) is_binary: bool,
    /// The content without NULs, which a shell skips. A binary file has this too, since padding can
    /// make a script look binary.
    pub(super) text: String,
    /// For a file that claims to be UTF-16, what a shell reads, since a shell ignores the claim.
    pub(super) text_as_utf8: Option<String>,
}

impl<'a> File<'a> {
    fn new(path: &'a RelPath, is_executable: bool, bytes: &[u8]) -> Self {
        let saved = decode_as_saved(bytes);
        let digest = if saved.contains(char::REPLACEMENT_CHARACTER) {
            BlobHash::of(bytes)
        } else {
            BlobHash::of(without_crlf(&saved).as_bytes())
        };
        let as_utf8 = |bytes: &[u8]| {
            decode_lossy(String::from_utf8_lossy(bytes).replace('\0', "").as_bytes())
        };
        Self {
            path: path.as_str(),
            digest,
            is_executable,
            is_binary: text_of(path, bytes).is_none(),
            text: as_utf8(saved.as_bytes()),
            text_as_utf8: is_utf16(bytes).then(|| as_utf8(bytes)),
        }
    }

    /// Each line, with its number.
    pub(super) fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines())
    }
}

impl<'a> Version<'a> {
    pub(super) fn read<E>(
        manifest: &'a Manifest,
        read: impl Fn(BlobHash) -> Result<Vec<u8>, E>,
    ) -> Result<Self, E> {
        let mut version = Self { files: BTreeMap::new(), links: BTreeMap::new() };
        for (path, node) in manifest.entries() {
            match node {
                Node::File { blob, exec } => {
                    version.files.insert(path.as_str(), File::new(path, *exec, &read(*blob)?));
                }
                Node::Link(target) => {
                    version.links.insert(path.as_str(), target);
                }
            }
        }
        Ok(version)
    }

    /// The path of every file, and then of every link.
    pub(super) fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.files.keys().chain(self.links.keys()).copied()
    }

    /// Returns the file at `path`, following links for as long as they stay in this version.
    pub(super) fn open(&self, path: &str) -> Option<&File<'a>> {
        let mut path = path.to_owned();
        for _ in 0..LINK_HOPS {
            let Some(target) = self.links.get(path.as_str()) else { break };
            path = join(folder_of(&path), target)?;
        }
        self.files.get(path.as_str())
    }

    /// The files that an agent may load as Markdown, by their own name or by that of a link.
    pub(super) fn documents(&self) -> impl Iterator<Item = &File<'a>> {
        let files =
            self.paths().filter(|path| is_markdown(path)).filter_map(|path| self.open(path));
        files.map(|file| (file.path, file)).collect::<BTreeMap<_, _>>().into_values()
    }

    /// The files whose text differs from that at the same path in `old`.
    pub(super) fn changed_since(&self, old: &Version<'_>) -> impl Iterator<Item = &File<'a>> {
        let digest_in_old = |path| old.files.get(path).map(|file| file.digest);
        self.files.values().filter(move |file| digest_in_old(file.path) != Some(file.digest))
    }
}

pub(super) fn is_markdown(path: &str) -> bool {
    path.to_lowercase().ends_with(".md")
}

/// Returns the last component of a path.
pub(super) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Returns all but the last component of a path. It is empty at the top of the version.
pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Returns where `relative` leads from `folder`, or `None` if that is outside the version.
pub(super) fn join(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') || relative.contains(":\\") || relative.contains(":/") {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Returns the folder of the plugin that a `plugin.json` or a `marketplace.json` describes.
pub(super) fn plugin_root(path: &str) -> &str {
    let folder = folder_of(path);
    let name = name_of(folder);
    if name.starts_with('.') && name.ends_with("-plugin") { folder_of(folder) } else { folder }
}
