//! Writing a bundle: a zip file that an auditor can check without access to the ledger.
//!
//! It holds the whole log, a signed checkpoint, the selected audit rows, the HTML report and the
//! blobs behind those rows. `audit::proof::bundle` checks one.

use std::collections::BTreeSet;
use std::io::{Seek, Write};

use evoledger_ledger::open_alone;
use evoledger_projections::TimelineStepKind;
use evoledger_schemas::{BlobHash, BlobRef, Seq};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;

use super::report::write_report;
use super::{Export, ExportFormat, describe_export, unwritten, write_lines, write_use_lines};
use crate::audit::proof::checkpoint::sign_checkpoint;
use crate::error::{Error, Result};
use crate::project::Snapshot;
use crate::views::{audit_rows, use_rows};

pub(crate) const MANIFEST: &str = "bundle.json";
pub(crate) const LOG: &str = "log.jsonl";
pub(crate) const CHECKPOINT: &str = "checkpoint.txt";
pub(crate) const ROWS: &str = "rows.jsonl";
pub(crate) const USE: &str = "use.jsonl";
pub(crate) const REPORT: &str = "report.html";

/// Raise this when a row or the filter gains a field, so that an older release says to upgrade. A
/// bundle whose filter needs nothing of version 2 still says 1.
const ROWS_VERSION: u32 = 2;

fn rows_version(export: &Export) -> u32 {
    let filter = &export.filter;
    if filter.with_use || filter.only_exceptions || filter.imports_by_own_date {
        ROWS_VERSION
    } else {
        1
    }
}

/// What a bundle says of itself. A verifier takes only the filter from it.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Bundle")]
pub(crate) struct BundleManifest {
    /// The version of the bundle's layout, which is 1.
    pub(crate) evoledger_bundle: u32,
    /// The version of the rows' fields.
    pub(crate) report: u32,
    #[serde(flatten)]
    pub(crate) export: Export,
}

impl BundleManifest {
    /// Whether this release knows both version numbers. Nothing signs them, so they must never
    /// select a weaker check.
    pub(crate) fn is_known(&self) -> bool {
        self.evoledger_bundle == 1 && self.report == rows_version(&self.export)
    }

    /// Whether the manifest in `json` has a version number from a later release.
    pub(crate) fn is_later(json: &serde_json::Value) -> bool {
        json["evoledger_bundle"].as_u64() > Some(1)
            || json["report"].as_u64() > Some(ROWS_VERSION.into())
    }
}

/// Whether `bytes` are the start of a bundle. A zip file has its first member's name at offset 30,
/// and a bundle's first member is its manifest.
pub(super) fn is_start(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
        && bytes.get(30..).is_some_and(|rest| rest.starts_with(MANIFEST.as_bytes()))
}

pub(super) fn write_bundle(
    snapshot: &Snapshot<'_>,
    export: &Export,
    out: impl Write + Seek,
) -> Result<()> {
    let mut zip = zip::ZipWriter::new(out);
    let options = SimpleFileOptions::default().large_file(true);
    let mut add = |name: &str, write: &dyn Fn(&mut dyn Write) -> Result<()>| {
        zip.start_file(name, options).map_err(unwritten)?;
        write(&mut zip)
    };
    let bytes = |out: &mut dyn Write, bytes: &[u8]| out.write_all(bytes).map_err(unwritten);
    let report = rows_version(export);
    let manifest = BundleManifest { evoledger_bundle: 1, report, export: export.clone() };
    add(MANIFEST, &|out| serde_json::to_writer_pretty(out, &manifest).map_err(unwritten))?;
    add(CHECKPOINT, &|out| bytes(out, sign_checkpoint(snapshot)?.0.to_string().as_bytes()))?;
    add(REPORT, &|out| write_report(snapshot, export, out))?;
    add(ROWS, &|out| write_lines(snapshot, export, out))?;
    if export.filter.with_use {
        add(USE, &|out| write_use_lines(snapshot, export, out))?;
    }
    add(LOG, &|out| {
        let mut lines =
            snapshot.project.store.read(Default::default())?.take(export.records as usize);
        lines.try_for_each(|line| bytes(out, &line?.bytes).and_then(|()| bytes(out, b"\n")))
    })?;
    for hash in
        selected_blobs(snapshot, export)?.iter().map(|blob| blob.hash()).collect::<BTreeSet<_>>()
    {
        let digits = hash.to_string();
        add(&format!("blobs/{}/{}", &digits[..2], &digits[2..]), &|out| {
            bytes(out, &snapshot.content.blob(hash)?)
        })?;
    }
    zip.finish().map(drop).map_err(unwritten)
}

/// Returns the description, the audit rows and the rows of use that a bundle with `claimed`'s filter must have, for a
/// verifier to compare with the bundle's own. Fails if a blob that the rows need is missing.
pub(crate) fn derive_bundle(
    snapshot: &Snapshot<'_>,
    claimed: &Export,
) -> Result<(Export, Vec<u8>, Vec<u8>)> {
    let export = describe_export(snapshot, claimed.filter.clone(), ExportFormat::Bundle)?;
    for blob in selected_blobs(snapshot, &export)? {
        snapshot.content.blob(blob.hash())?;
    }
    let mut rows = Vec::new();
    write_lines(snapshot, &export, &mut rows)?;
    let mut uses = Vec::new();
    if export.filter.with_use {
        write_use_lines(snapshot, &export, &mut uses)?;
    }
    Ok((export, rows, uses))
}

/// Returns the blobs that go into the bundle: those named by the selected rows' records, and by the
/// records of those rows' candidates, episodes and motions. Erased and lost blobs are left out.
fn selected_blobs(snapshot: &Snapshot<'_>, export: &Export) -> Result<BTreeSet<BlobRef>> {
    let state = snapshot.state;
    let mut records = BTreeSet::new();
    let mut blobs = BTreeSet::new();
    for row in audit_rows(snapshot, &export.filter) {
        records.insert(row.seq);
        blobs.extend(snapshot.record_info(row.seq)?.0.signed_off.map(|(_, it)| BlobRef::Prose(it)));
        records.extend(
            row.motion
                .and_then(|id| state.motion(id))
                .into_iter()
                .flat_map(|motion| &motion.records),
        );
        records.extend(
            row.episode
                .and_then(|id| state.episode(id))
                .into_iter()
                .flat_map(|e| &e.history)
                .map(|passage| passage.seq),
        );
        let Some(candidate) = row.candidate.and_then(|id| state.candidate(id)) else {
            continue;
        };
        let steps = state.timeline(candidate).into_iter();
        records.extend(
            steps
                .filter(|step| {
                    !matches!(
                        step.kind,
                        TimelineStepKind::WentStale
                            | TimelineStepKind::Revived
                            | TimelineStepKind::Rebased
                    )
                })
                .map(|step| step.seq),
        );
        let pools =
            state.comparison(candidate).map(|comparison| &comparison.pools[..]).unwrap_or_default();
        records.extend(pools.iter().flat_map(|pool| state.scorecards(pool)).map(|card| card.seq));
        blobs.extend(
            state
                .cases(candidate.change.skill)
                .filter(|_| !pools.is_empty())
                .map(|case| BlobRef::Prose(case.label.list)),
        );
    }
    for (seq, line) in
        (1..=export.records).map(Seq).zip(snapshot.project.store.read(Default::default())?)
    {
        if records.contains(&seq) {
            let body = open_alone(&line?.bytes)
                .ok()
                .filter(|record| state.hash(seq) == Some(record.hash))
                .and_then(|record| record.body);
            let body = body.ok_or_else(|| Error::from(evoledger_ledger::Error::HeadMoved))?;
            blobs.extend(
                body.events
                    .iter()
                    .filter_map(|event| event.decode().ok())
                    .flat_map(|event| event.blobs()),
            );
        }
    }
    if export.filter.with_use {
        let rows = use_rows(snapshot, &export.filter)?;
        blobs.extend(rows.iter().map(|row| BlobRef::Prose(row.machine_blob)));
    }
    let mut files: Vec<BlobHash> = Vec::new();
    for blob in &blobs {
        if let BlobRef::Version(version) = blob {
            files.extend(snapshot.content.manifest(*version)?.blobs().map(|(_, file)| file));
        }
    }
    blobs.extend(files.into_iter().map(BlobRef::File));
    blobs.retain(|blob| !snapshot.content.is_gone(blob.hash()));
    Ok(blobs)
}
