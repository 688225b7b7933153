//! `remote.json`, which says where a ledger is.
//!
//! The one in `.evoledger/` is committed, so that a clone finds the same ledger and takes no other for
//! it. One beside a ledger in git's directory says where this clone has agreed to share it.

use std::fs;
use std::path::Path;

use evoledger_ledger::{self as ledger, Durability, IoContext};
use evoledger_schemas::RecordHash;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode, Result};
use crate::project::paths::read_text;

pub(crate) const POINTER: &str = "remote.json";
/// Lets git commit only the pointer from `.evoledger/`, even if a ledger was started there before
/// `git init`.
const GITIGNORE: &str = "*\n!/remote.json\n";
/// Evoledger 0.1 expects an id here, and quotes what it finds in its error.
const FOR_OLD_READERS: &str = "in git; upgrade evoledger to open it";

/// The contents of `remote.json`: a ledger's id, and where to find the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Pointer {
    Database {
        url: String,
        ledger: RecordHash,
    },
    Git {
        /// Only for evoledger 0.1, which reads this field as the id.
        #[serde(rename = "ledger")]
        notice: String,
        id: RecordHash,
        /// Where it is shared, unless that is the repository which the code was cloned from.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repository: Option<String>,
        /// How this clone reaches that repository. It is never committed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remote: Option<Remote>,
    },
}

/// A git remote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remote {
    /// Its name, or its address if it has none.
    pub(crate) name: String,
    /// Its address, without credentials. It finds the remote again if that is renamed.
    pub(crate) url: String,
}

impl Pointer {
    pub(crate) fn git(id: RecordHash, repository: Option<String>, remote: Option<Remote>) -> Self {
        Self::Git { notice: FOR_OLD_READERS.into(), id, repository, remote }
    }

    pub(crate) fn ledger(&self) -> RecordHash {
        match self {
            Self::Database { ledger, .. } | Self::Git { id: ledger, .. } => *ledger,
        }
    }

    pub(crate) fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(POINTER);
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|error| {
                let why =
                    if error.is_data() { "it names no ledger".into() } else { error.to_string() };
                let message = format!("cannot read {}: {why}", path.display());
                Error::input(ErrorCode::InvalidInput, message, "restore it from git")
            })
        };
        path.exists().then(|| parse(read_text(&path)?)).transpose()
    }

    pub(crate) fn save(&self, dir: &Path, durability: Durability) -> Result<(), ledger::Error> {
        let text = serde_json::to_string_pretty(self).unwrap_or_default();
        durability.replace(&dir.join(POINTER), format!("{text}\n").as_bytes())
    }

    /// Writes `pointer` in `dir`, or with `None` removes the pointer there. A file that is right
    /// already is left as it is.
    pub(crate) fn write(pointer: Option<&Self>, dir: &Path, durability: Durability) -> Result<()> {
        let path = dir.join(POINTER);
        match pointer {
            _ if Self::read(dir).is_ok_and(|old| old.as_ref() == pointer) => {}
            Some(pointer) => pointer.save(dir, durability)?,
            None => {
                durability.remove(&path).while_trying("remove", &path)?;
                durability.sync(dir)?;
            }
        }
        Ok(())
    }
}

/// Makes a folder for a ledger, of which git will take only a pointer.
pub(crate) fn hide_from_git(dir: &Path, durability: Durability) -> Result<()> {
    Ok(durability.replace(&dir.join(".gitignore"), GITIGNORE.as_bytes())?)
}

/// Makes a folder for a backup. Git ignores all of it if `is_private`, and otherwise commits every
/// byte unchanged. Either way, its `.gitignore` keeps it from being mistaken for a project's own
/// ledger and moved into git's directory.
pub(crate) fn prepare_backup(dir: &Path, is_private: bool, durability: Durability) -> Result<()> {
    let ignored = if is_private { "*\n" } else { "!*\n/local/\n/cache/\n" };
    let attributes = "* -text -merge -ident -filter -working-tree-encoding\n";
    durability.replace(&dir.join(".gitattributes"), attributes.as_bytes())?;
    Ok(durability.replace(&dir.join(".gitignore"), ignored.as_bytes())?)
}

/// Whether `dir` has exactly the `.gitignore` that [`hide_from_git`] writes.
pub(super) fn is_hidden_from_git(dir: &Path) -> bool {
    fs::read(dir.join(".gitignore")).is_ok_and(|text| text == GITIGNORE.as_bytes())
}
