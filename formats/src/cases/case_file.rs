//! The files that a case puts in the agent's workspace.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use evoledger_schemas::{RelPath, limits};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Problem, Result};

/// All of one case's files together. A case is stored as one JSON document, in which a byte can take
/// eight (base64, then escapes), so this keeps it under [`limits::FILE_BYTES`].
pub const CASE_FILES_BYTES: u64 = limits::FILE_BYTES / 16;
/// Files in one case.
pub const CASE_FILES: usize = 1_000;

/// Folders from which git or an agent would take settings, hooks or skills.
const RESERVED: &[&str] = &[".git", ".claude", ".agents", ".codex"];

/// The content of a file, byte for byte. It is stored as text if it is UTF-8, and otherwise as
/// `{"base64": ...}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct CaseFile(Vec<u8>);

impl CaseFile {
    /// Returns a file with this content.
    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }

    /// The content.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.clone()
    }

    /// The content, if it is UTF-8.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }

    pub(super) fn size(&self) -> u64 {
        self.0.len() as u64
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Encoded { base64: String },
}

impl From<CaseFile> for Stored {
    fn from(file: CaseFile) -> Self {
        match String::from_utf8(file.0) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Encoded { base64: BASE64_STANDARD.encode(error.as_bytes()) },
        }
    }
}

impl TryFrom<Stored> for CaseFile {
    type Error = base64::DecodeError;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        match stored {
            Stored::Text(text) => Ok(Self(text.into_bytes())),
            Stored::Encoded { base64 } => BASE64_STANDARD.decode(base64).map(Self),
        }
    }
}

/// Fails unless the files can all be written inside a workspace, and stored in a ledger.
pub(super) fn check_files(files: &BTreeMap<String, CaseFile>) -> Result<()> {
    check_size(files.len(), files.values().map(CaseFile::size).sum())?;
    for path in files.keys() {
        let refused = |why: &str| {
            let hint = "give it a relative path, outside .git, .claude, .agents and .codex";
            Error::new(Problem::Invalid, format!("its file {path:?} {why}"), hint)
        };
        // On Windows, a backslash or a drive's colon would lead out of the workspace.
        let relative = path.parse::<RelPath>().ok().filter(|_| !path.contains(['\\', ':']));
        let relative = relative.ok_or_else(|| refused("does not have a plain relative path"))?;
        // macOS and Windows ignore case, and Windows ignores dots and spaces at the end of a name.
        let is_reserved = |part: &str| {
            RESERVED.iter().any(|name| part.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(name))
        };
        if path.split('/').any(is_reserved) {
            return Err(refused("is in a folder that configures git or an agent"));
        } else if relative.folders().any(|folder| files.contains_key(folder)) {
            return Err(refused("is inside another of its files"));
        }
    }
    Ok(())
}

/// Fails if `count` files with `bytes` in all are too much for one case.
pub(super) fn check_size(count: usize, bytes: u64) -> Result<()> {
    if count <= CASE_FILES && bytes <= CASE_FILES_BYTES {
        return Ok(());
    }
    let mib = CASE_FILES_BYTES >> 20;
    let message = format!("its files are past the limit of {CASE_FILES} files and {mib} MiB");
    Err(Error::new(Problem::TooLarge, message, "give it fewer or smaller files"))
}
