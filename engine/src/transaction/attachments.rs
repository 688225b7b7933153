//! Files and remarks that come with a proposal, a step of an episode or a capsule, and scanners'
//! reports.

use crate::views::{ScanResult, count_high};
use evoledger_formats::findings::{is_sarif, read_sarif};
use evoledger_formats::message::listed;
use evoledger_formats::skill::shown_path;

use std::path::{Path, PathBuf};

use evoledger_schemas::limits;
use evoledger_schemas::payload::{Change, Evidence, ScanRecorded};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, read_file};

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

/// Returns the event that records `report`, a scanner's SARIF, for the version that `change` leads to.
pub(crate) fn attach_scan(
    snapshot: &Snapshot<'_>,
    change: &Change,
    report: &Path,
) -> Result<ScanRecorded> {
    let version = change.version.ok_or_else(|| {
        let hint = "give the report for a candidate that has files";
        Error::input(ErrorCode::InvalidInput, "a removal has nothing to scan", hint)
    })?;
    let manifest = snapshot.content.manifest(version)?;
    let files: Vec<_> =
        manifest.entries().keys().map(|path| shown_path(&change.place, path)).collect();
    let file = snapshot.content.add_file(snapshot.project.absolute(report))?;
    let scans = read_sarif(&snapshot.content.blob(file)?, &files)
        .map_err(|error| error.within(report.display()))?;
    let tool = listed(scans.iter().map(|scan| &scan.tool));
    let findings: Vec<_> = scans.into_iter().flat_map(|scan| scan.findings).collect();
    Ok(ScanRecorded {
        skill: change.skill,
        version,
        high: count_high(&findings),
        findings: snapshot.content.add_document(&ScanResult { tool, findings })?,
        file,
    })
}

impl Project {
    /// Whether a file is a scanner's SARIF report, as opposed to eval results or anything else.
    pub fn is_scan(&self, path: &Path) -> bool {
        read_file(&self.absolute(path)).is_ok_and(|bytes| is_sarif(&bytes))
    }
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
