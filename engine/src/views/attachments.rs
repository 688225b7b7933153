//! Reading the files and notes that were attached to a candidate or an episode as evidence.

use evoledger_schemas::BlobHash;
use evoledger_schemas::payload::Evidence;
use serde::Serialize;

use crate::error::{Error, ErrorCode, Result};
use crate::project::Snapshot;

/// One piece of evidence on record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EvidenceItem {
    /// The note, or the file's name.
    pub label: String,
    /// The file's blob, if it is a file.
    pub blob: Option<BlobHash>,
}

/// Returns stored evidence with the text of each label read from the content store.
pub(crate) fn evidence_items(
    snapshot: &Snapshot<'_>,
    evidence: &[Evidence],
) -> Result<Vec<EvidenceItem>> {
    evidence
        .iter()
        .map(|item| {
            Ok(EvidenceItem { label: snapshot.content.prose(item.label)?, blob: item.file })
        })
        .collect()
}

/// Returns the bytes of the last file in `items` that has this name, or a hash that starts with it
/// (8 digits or more). `listing` is the command that lists the files, for the error's hint.
pub(super) fn file_among(
    snapshot: &Snapshot<'_>,
    items: &[EvidenceItem],
    name: &str,
    listing: &str,
) -> Result<Vec<u8>> {
    let named = |item: &&EvidenceItem| {
        item.label == name
            || item.blob.is_some_and(|blob| name.len() >= 8 && blob.to_string().starts_with(name))
    };
    let blob = items.iter().rev().filter(named).find_map(|item| item.blob).ok_or_else(|| {
        Error::input(
            ErrorCode::NotFound,
            format!("there is no evidence file called {name}"),
            format!("`evoledger {listing}` lists them"),
        )
    })?;
    snapshot.content.blob(blob)
}
