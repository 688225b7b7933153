//! Files and remarks that come with a proposal, a step of an episode or a capsule.

use std::path::PathBuf;

use evoledger_schemas::limits;
use evoledger_schemas::payload::Evidence;

use crate::error::{Error, ErrorCode, Result};
use crate::project::Snapshot;

/// Adds attached files and notes to the snapshot's content, and returns them as evidence for an
/// event.
pub(crate) fn attach_evidence(
    snapshot: &Snapshot<'_>,
    attached: &Attachments,
) -> Result<Vec<Evidence>> {
    if attached.files.len() + attached.notes.len() > limits::EVIDENCE_ITEMS {
        let message = format!("the limit is {} pieces of evidence", limits::EVIDENCE_ITEMS);
        return Err(Error::input(ErrorCode::TooLarge, message, "put them in one archive"));
    }
    let files = attached.files.iter().map(|path| {
        let hint = "--evidence takes one file of at most 64 MiB; for a link or a remark, use \
                        --evidence-note";
        let file = snapshot
            .content
            .add_file(snapshot.project.absolute(path))
            .map_err(|e| e.with_hint(hint))?;
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        Ok(Evidence {
            label: snapshot.content.add_prose("evidence's name", &name)?,
            file: Some(file),
        })
    });
    let notes = attached.notes.iter();
    let notes = notes
        .map(|note| Ok(Evidence { label: snapshot.content.add_prose("note", note)?, file: None }));
    files.chain(notes).collect()
}

/// Evidence to keep in the ledger.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Attachments {
    /// Files, such as traces.
    pub files: Vec<PathBuf>,
    /// Links, run ids or remarks.
    pub notes: Vec<String>,
}
