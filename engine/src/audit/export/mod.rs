//! Writing the audit view, the table of who did what and why, to a file or a stream.
//!
//! This file selects the rows and writes the output safely. The submodules hold the formats:
//! `table` (CSV), `ocsf`, `report` (HTML) and `bundle` (zip). `site` writes the live set
//! instead. An export is replayed from the log,
//! never taken from the cache.

pub(super) mod bundle;
pub(super) mod ocsf;
pub(super) mod report;
mod site;
pub(super) mod table;

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use evoledger_ledger::{IoContext, platform};
use evoledger_projections::AuditRow;
use evoledger_schemas::{RecordHash, Seq};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::bundle::write_bundle;
use self::report::{REPORT_START, write_report};
pub use self::site::Site;
use self::table::{write_csv, write_use_csv};
use super::proof::checkpoint::lock_to_sign;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Project, Snapshot, real_path, require_cache_intact, seq_ranges};
use crate::views::{
    AuditEntry, AuditFilter, ResolvedFilter, audit_entry, audit_rows, resolve_filter, use_rows,
};

/// A kind of export.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExportFormat {
    /// For spreadsheets: UTF-8 with a byte order mark, and no cell that could run as a formula.
    Csv,
    /// For programs: one [`AuditEntry`] a line, with every text exactly as it was given.
    Jsonl,
    /// For a security team's tools: one OCSF event a line.
    Ocsf,
    /// For people: one page, whose first sheet stands alone.
    Html,
    /// For an auditor: the whole chain, a checkpoint, the report, and the blobs behind its rows.
    Bundle,
}

/// What an export holds, so that a reader can tell whether it is complete.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Export {
    /// Its kind.
    pub format: ExportFormat,
    /// What selected its rows.
    pub filter: ResolvedFilter,
    /// How many rows.
    pub rows: u64,
    /// The first row's record.
    pub first_seq: Option<Seq>,
    /// The last row's.
    pub last_seq: Option<Seq>,
    /// The ledger's id.
    pub ledger: RecordHash,
    /// How many records the ledger had.
    pub records: u64,
    /// The hash of the last of them.
    pub head: RecordHash,
}

/// One line of JSON Lines. Each says what export it is of, since lines get parted from their file.
#[derive(Serialize, JsonSchema)]
struct Row<'a> {
    #[serde(flatten)]
    entry: &'a AuditEntry,
    export: &'a Export,
}

/// What lies beside a file of rows.
#[derive(Serialize, JsonSchema)]
struct Manifest<'a> {
    /// The version of this file, which is 1.
    evoledger_export: u32,
    #[serde(flatten)]
    export: &'a Export,
    /// The SHA-256 of the file.
    sha256: String,
}

/// The first bytes of each kind of export. Only a file that starts so is overwritten, since any
/// other may be a skill, a key or someone's work.
const STARTS: [&str; 7] = [
    "\u{feff}skill_id,skill,hash,approved,",
    "{\"skill_id\":",
    "\u{feff}seq,at,",
    "{\"seq\":",
    "{\"class_uid\":3004,",
    REPORT_START,
    "{\n  \"evoledger_export\":",
];

impl ExportFormat {
    /// Where the manifest of an export to `path` goes, if it has one.
    pub fn manifest_path(self, path: &Path) -> Option<PathBuf> {
        matches!(self, Self::Csv | Self::Jsonl | Self::Ocsf)
            .then(|| path.with_added_extension("manifest.json"))
    }
}

impl Project {
    /// Writes the audit view to a file, whole or not at all, and returns what the file holds. Only
    /// a bundle needs a signing key.
    pub fn export(
        &self,
        filter: &AuditFilter,
        format: ExportFormat,
        path: &Path,
    ) -> Result<Export> {
        let path = real_path(&self.absolute(path));
        let manifest = format.manifest_path(&path);
        run_export(self, filter, format, |snapshot, export| {
            snapshot.require_outside(&path, false)?;
            require_replaceable(self, &path)?;
            if let Some(manifest) = &manifest {
                require_replaceable(self, manifest)?;
            }
            let sha256 = write_atomically(self, &path, |file| {
                write_export(snapshot, export, file)?;
                file.rewind()
                    .and_then(|()| sha256(file))
                    .while_trying("read", &path)
                    .map_err(Into::into)
            })?;
            let text =
                serde_json::to_string_pretty(&Manifest { evoledger_export: 1, export, sha256 })
                    .unwrap_or_default()
                    + "\n";
            manifest.map_or(Ok(()), |path| {
                write_atomically(self, &path, |file| {
                    Ok(file.write_all(text.as_bytes()).while_trying("write", &path)?)
                })
            })
        })
    }

    /// Writes the audit view to a stream, with no manifest, and returns what it holds. Nothing is
    /// written until all of it is ready.
    pub fn export_to(
        &self,
        filter: &AuditFilter,
        format: ExportFormat,
        out: &mut dyn Write,
    ) -> Result<Export> {
        run_export(self, filter, format, |snapshot, export| {
            let mut file = tempfile::tempfile().map_err(unwritten)?;
            write_export(snapshot, export, &mut file)?;
            file.rewind().and_then(|()| io::copy(&mut file, out)).map(drop).map_err(unwritten)
        })
    }
}

/// Fails unless `path` is absent, empty or an earlier export.
pub(super) fn require_replaceable(project: &Project, path: &Path) -> Result<()> {
    let mut start = Vec::new();
    let is_read = path.is_file()
        && File::open(path).and_then(|file| file.take(128).read_to_end(&mut start)).is_ok();
    let is_ours = start.is_empty()
        || bundle::is_start(&start)
        || STARTS.iter().any(|own| start.starts_with(own.as_bytes()));
    if path.exists() && !(is_read && is_ours) {
        let message =
            format!("{} exists, and is not an earlier export", project.display_path(path));
        return Err(Error::input(
            ErrorCode::AlreadyExists,
            message,
            "give another name, or - for standard output",
        ));
    }
    Ok(())
}

/// Writes a file atomically: `write` fills a temporary file, which then replaces `path`.
pub(crate) fn write_atomically<T>(
    project: &Project,
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<T>,
) -> Result<T> {
    let file = platform::temporary_file_in(path.parent().unwrap_or(path));
    let mut file =
        file.map_err(|error| io::Error::from(error.kind())).while_trying("write", path)?;
    let result = write(file.as_file_mut())?;
    project.env.durability().sync_file(file.as_file(), path)?;
    file.persist(path).map_err(|failure| failure.error).while_trying("write", path)?;
    Ok(result)
}

/// Counts the rows that `filter` selects, and returns the export's description of itself.
fn describe_export(
    snapshot: &Snapshot<'_>,
    filter: ResolvedFilter,
    format: ExportFormat,
) -> Result<Export> {
    let head = snapshot.state.head().ok_or_else(Error::inconsistent)?;
    let mut rows = 0;
    let mut first_seq = None;
    let mut last_seq = None;
    match format {
        ExportFormat::Ocsf if filter.with_use => {
            let hint = "give --use with csv, jsonl, html or bundle";
            return Err(Error::input(ErrorCode::InvalidInput, "OCSF has no rows for use", hint));
        }
        ExportFormat::Csv | ExportFormat::Jsonl if filter.with_use => {
            rows = use_rows(snapshot, &filter)?.len() as u64;
        }
        _ => each_row(snapshot, &filter, |_, row| {
            (rows, first_seq, last_seq) = (rows + 1, first_seq.or(Some(row.seq)), Some(row.seq));
            Ok(())
        })?,
    }
    Ok(Export {
        format,
        filter,
        rows,
        first_seq,
        last_seq,
        ledger: head.ledger,
        records: head.seq.0,
        head: head.hash,
    })
}

/// Calls `visit` for each selected row. Only one stretch of records is loaded at a time, to bound
/// memory.
fn each_row(
    snapshot: &Snapshot<'_>,
    filter: &ResolvedFilter,
    mut visit: impl FnMut(&Snapshot<'_>, &AuditRow) -> Result<()>,
) -> Result<()> {
    for (first, last) in seq_ranges(snapshot.state.seq().0) {
        snapshot.project.env.report(
            "writing rows",
            last.0 as usize,
            Some(snapshot.state.seq().0 as usize),
        );
        let since_seq = filter.since_seq.max(Some(first));
        let until_seq = Some(filter.until_seq.map_or(last, |until| until.min(last)));
        let unloaded = snapshot.state.clone_unloaded();
        let snapshot = Snapshot::new(snapshot.project, unloaded.as_ref().unwrap_or(snapshot.state));
        audit_rows(&snapshot, &ResolvedFilter { since_seq, until_seq, ..filter.clone() })
            .try_for_each(|row| visit(&snapshot, row))?;
    }
    require_cache_intact(snapshot.state)
}

/// Calls `visit` for each of the export's rows, with its names and texts looked up.
fn each_entry(
    snapshot: &Snapshot<'_>,
    export: &Export,
    mut visit: impl FnMut(AuditEntry) -> Result<()>,
) -> Result<()> {
    each_row(snapshot, &export.filter, |snapshot, row| visit(audit_entry(snapshot, row)?))
}

fn write_export(snapshot: &Snapshot<'_>, export: &Export, file: &mut File) -> Result<()> {
    let mut out = BufWriter::new(file);
    match export.format {
        ExportFormat::Csv if export.filter.with_use => {
            write_use_csv(export, &use_rows(snapshot, &export.filter)?, &mut out)?;
        }
        ExportFormat::Jsonl if export.filter.with_use => {
            write_use_lines(snapshot, export, &mut out)?
        }
        ExportFormat::Csv => {
            write_csv(export, |visit| each_entry(snapshot, export, visit), &mut out)?
        }
        ExportFormat::Jsonl | ExportFormat::Ocsf => write_lines(snapshot, export, &mut out)?,
        ExportFormat::Html => write_report(snapshot, export, &mut out)?,
        ExportFormat::Bundle => write_bundle(snapshot, export, &mut out)?,
    }
    out.flush().map_err(unwritten)
}

/// Writes one JSON object a line: an OCSF event for that format, and otherwise a [`Row`].
fn write_lines(snapshot: &Snapshot<'_>, export: &Export, out: &mut dyn Write) -> Result<()> {
    each_entry(snapshot, export, |entry| {
        let row = Row { entry: &entry, export };
        let line = if export.format == ExportFormat::Ocsf {
            serde_json::to_vec(&ocsf::Event::of(row))
        } else {
            serde_json::to_vec(&row)
        };
        out.write_all(&line.map_err(unwritten)?)
            .and_then(|()| out.write_all(b"\n"))
            .map_err(unwritten)
    })
}

fn write_use_lines(snapshot: &Snapshot<'_>, export: &Export, out: &mut dyn Write) -> Result<()> {
    use_rows(snapshot, &export.filter)?.iter().try_for_each(|row| {
        writeln!(out, "{}", serde_json::to_string(row).map_err(unwritten)?).map_err(unwritten)
    })
}

/// Replays the log, works out which rows `filter` selects, and calls `write` to output them.
fn run_export(
    project: &Project,
    filter: &AuditFilter,
    format: ExportFormat,
    write: impl FnOnce(&Snapshot<'_>, &Export) -> Result<()>,
) -> Result<Export> {
    // A bundle copies the log and signs for it, so the log must stand still.
    let _lock = (format == ExportFormat::Bundle).then(|| lock_to_sign(project)).transpose()?;
    let state = project.fold_and_validate_log(
        if format == ExportFormat::Bundle { Access::Write } else { Access::Read },
        |_, _| (),
    )?;
    let snapshot = Snapshot::new(project, &state);
    let export = describe_export(&snapshot, resolve_filter(&snapshot, filter)?, format)?;
    write(&snapshot, &export).map(|()| export)
}

fn sha256(file: &mut File) -> io::Result<String> {
    let mut hash = Sha256::new();
    let mut chunk = vec![0; 1 << 16];
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(hex::encode(hash.finalize())),
            read => hash.update(&chunk[..read]),
        }
    }
}

/// Returns the error for an export that could not be written.
fn unwritten(error: impl std::fmt::Display) -> Error {
    Error::input(
        ErrorCode::Io,
        format!("cannot write the export: {error}"),
        "free some space, or give another path",
    )
}

#[cfg(test)]
mod tests {
    use schemars::generate::SchemaSettings;

    use super::*;

    #[test]
    fn the_committed_schemas_are_up_to_date() {
        let generator = || SchemaSettings::draft2020_12().for_serialize().into_generator();
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../schemas/export");
        for (name, schema) in [
            ("row", generator().into_root_schema_for::<Row<'_>>()),
            ("ocsf", generator().into_root_schema_for::<ocsf::Event<'_>>()),
            ("manifest", generator().into_root_schema_for::<Manifest<'_>>()),
            ("bundle", generator().into_root_schema_for::<bundle::BundleManifest>()),
        ] {
            let path = dir.join(format!("{name}.json"));
            let text = serde_json::to_string_pretty(&schema).unwrap() + "\n";
            if std::env::var_os("UPDATE_GENERATED").is_some() {
                std::fs::create_dir_all(&dir).and_then(|()| std::fs::write(&path, &text)).unwrap();
            }
            assert!(
                std::fs::read_to_string(path).unwrap() == text,
                "run: UPDATE_GENERATED=1 tests/run"
            );
        }
    }
}
