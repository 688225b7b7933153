//! The list of files that makes one version of a skill.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::check_os_path;
use crate::{BlobHash, Invalid, RelPath, VersionHash, limits};

/// The file that makes a folder a skill.
pub const MAIN_FILE: &str = "SKILL.md";

/// Whether `name` is the main file's, in any case.
pub fn is_main_file(name: &str) -> bool {
    name.eq_ignore_ascii_case(MAIN_FILE)
}

/// What a manifest holds at one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Node {
    /// A regular file.
    File {
        /// The file's bytes.
        blob: BlobHash,
        /// Whether the file's owner may execute it.
        exec: bool,
    },
    /// A symbolic link, with its target as written.
    Link(String),
}

/// One version of a skill. No entry lies under another, so nothing is written through a link.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Manifest(BTreeMap<RelPath, Node>);

/// A manifest as stored: JSON without spaces, with its entries sorted bytewise by path.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Manifest")]
pub(crate) struct Stored {
    /// The manifest format, which is 1.
    manifest: u32,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
enum Entry {
    File { path: RelPath, blob: BlobHash, exec: bool },
    Link { path: RelPath, link: String },
}

impl Manifest {
    /// Checks that `entries` can be written to a folder.
    pub fn new(entries: BTreeMap<RelPath, Node>) -> Result<Self, Invalid> {
        if entries.len() > limits::SKILL_FILES {
            let why = format!("the limit is {} files", limits::SKILL_FILES);
            return Err(Invalid::new("number of files", &entries.len().to_string(), why));
        }
        for (path, node) in &entries {
            if let Some(folder) = path.folders().find(|folder| entries.contains_key(*folder)) {
                let why = format!("{folder} is a file or a link, not a folder");
                return Err(Invalid::new("path", path.as_str(), why));
            }
            if let Node::Link(target) = node {
                check_os_path(target).map_err(|why| Invalid::new("link target", target, why))?;
            }
        }
        Ok(Self(entries))
    }

    /// Reads a stored manifest, which must be spelled exactly as [`Self::to_bytes`] spells it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Invalid> {
        let invalid = |why: String| Invalid::new("manifest", &BlobHash::of(bytes).short(), why);
        let stored: Stored = serde_json::from_slice(bytes).map_err(|e| invalid(e.to_string()))?;
        let entries = stored.entries.into_iter().map(|entry| match entry {
            Entry::File { path, blob, exec } => (path, Node::File { blob, exec }),
            Entry::Link { path, link } => (path, Node::Link(link)),
        });
        let manifest = Self::new(entries.collect())?;
        if manifest.to_bytes() != bytes {
            return Err(invalid("it is not in canonical form".into()));
        }
        Ok(manifest)
    }

    /// The bytes that are hashed and stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        let entries = self.0.clone().into_iter().map(|(path, node)| match node {
            Node::File { blob, exec } => Entry::File { path, blob, exec },
            Node::Link(link) => Entry::Link { path, link },
        });
        serde_json::to_vec(&Stored { manifest: 1, entries: entries.collect() })
            .expect("a manifest holds only strings and booleans")
    }

    /// The version that this manifest is.
    pub fn version(&self) -> VersionHash {
        VersionHash::from_bytes(*BlobHash::of(&self.to_bytes()).as_bytes())
    }

    /// Every file and link, sorted bytewise by path.
    pub fn entries(&self) -> &BTreeMap<RelPath, Node> {
        &self.0
    }

    /// The blob of every file.
    pub fn blobs(&self) -> impl Iterator<Item = (&RelPath, BlobHash)> {
        self.0.iter().filter_map(|(path, node)| match node {
            Node::File { blob, .. } => Some((path, *blob)),
            Node::Link(_) => None,
        })
    }

    /// The skill's `SKILL.md`, preferring that spelling to others.
    pub fn main_file(&self) -> Option<(&RelPath, &Node)> {
        self.0.iter().find(|(path, _)| is_main_file(path.as_str()))
    }

    /// This manifest without the paths that `keep` turns down.
    #[must_use]
    pub fn filtered(mut self, keep: impl Fn(&RelPath) -> bool) -> Self {
        self.0.retain(|path, _| keep(path));
        self
    }

    /// The paths at which the two manifests differ, sorted.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a RelPath> {
        let added = other.0.keys().filter(|path| !self.0.contains_key(*path));
        let changed = self.0.keys().filter(|path| self.0.get(*path) != other.0.get(*path));
        let mut paths: Vec<_> = changed.chain(added).collect();
        paths.sort();
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(path: &str) -> String {
        format!(r#"{{"path":"{path}","blob":"{}","exec":false}}"#, BlobHash::of(b""))
    }

    fn read(entries: &[String]) -> Result<Manifest, Invalid> {
        let text = format!(r#"{{"manifest":1,"entries":[{}]}}"#, entries.join(","));
        Manifest::from_bytes(text.as_bytes())
    }

    #[test]
    fn paths_are_sorted_bytewise_and_appear_once() {
        assert!(read(&["B.txt", "a.txt", "styles.md", "styles/x.md"].map(file)).is_ok());
        assert!(read(&["a.txt", "B.txt"].map(file)).is_err());
        assert!(read(&["styles/x.md", "styles.md"].map(file)).is_err());
        assert!(read(&["a.txt", "a.txt"].map(file)).is_err());
    }

    #[test]
    fn a_manifest_cannot_write_outside_its_folder() {
        let link = r#"{"path":"up","link":"../.."}"#.to_owned();
        assert!(read(std::slice::from_ref(&link)).is_ok());
        assert!(read(&[link, file("up/x")]).is_err());
        assert!(read(&[file("../x")]).is_err());
        assert!(read(&[file("/etc/x")]).is_err());
    }
}
