//! The audit view as a file. An export is replayed from the log, never taken from the cache.

pub(crate) mod bundle;
mod gep;
mod ocsf;
mod report;
mod table;

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use evoledger_ledger::IoContext;
use evoledger_projections::AuditRow;
use evoledger_schemas::{RecordHash, Seq};
pub use gep::GepExport;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::catch_up::{Access, require_whole, stretches};
use crate::context::Context;
use crate::disk::resolve;
use crate::{AuditEntry, AuditFilter, Error, Project, ResolvedFilter, Result};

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
    /// For people: one page, with the exceptions first.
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

/// How each kind of file starts. Any other may be a skill, a key or someone's work.
const STARTS: [&str; 5] = [
    "\u{feff}seq,at,",
    "{\"seq\":",
    "{\"class_uid\":3004,",
    report::START,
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
    /// Writes the audit view to a file, whole or not at all. Only a bundle needs a key.
    pub fn export(
        &self,
        filter: &AuditFilter,
        format: ExportFormat,
        path: &Path,
    ) -> Result<Export> {
        let path = resolve(&self.absolute(path));
        let manifest = format.manifest_path(&path);
        self.exporting(filter, format, |context, export| {
            context.require_outside(&path, false)?;
            [&path]
                .into_iter()
                .chain(&manifest)
                .try_for_each(|path| self.require_replaceable(path))?;
            let sha256 = self.write_whole(&path, |file| {
                context.write_export(export, file)?;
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
                self.write_whole(&path, |file| {
                    Ok(file.write_all(text.as_bytes()).while_trying("write", &path)?)
                })
            })
        })
    }

    /// The same, to a stream, and with no manifest. Nothing is written until all of it is ready.
    pub fn export_to(
        &self,
        filter: &AuditFilter,
        format: ExportFormat,
        out: &mut dyn Write,
    ) -> Result<Export> {
        self.exporting(filter, format, |context, export| {
            let mut file = tempfile::tempfile().map_err(unwritten)?;
            context.write_export(export, &mut file)?;
            file.rewind().and_then(|()| io::copy(&mut file, out)).map(drop).map_err(unwritten)
        })
    }

    fn exporting(
        &self,
        filter: &AuditFilter,
        format: ExportFormat,
        write: impl FnOnce(&Context<'_>, &Export) -> Result<()>,
    ) -> Result<Export> {
        // A bundle copies the log and signs for it, so the log must stand still.
        let _lock = (format == ExportFormat::Bundle).then(|| self.lock_to_sign()).transpose()?;
        let state = self.replay_soundly(
            if format == ExportFormat::Bundle { Access::Write } else { Access::Read },
            |_, _| (),
        )?;
        let context = Context::new(self, &state);
        let export = context.describe_export(context.resolve(filter)?, format)?;
        write(&context, &export).map(|()| export)
    }

    pub(crate) fn require_replaceable(&self, path: &Path) -> Result<()> {
        let mut start = Vec::new();
        let is_read = path.is_file()
            && File::open(path).and_then(|file| file.take(128).read_to_end(&mut start)).is_ok();
        let is_ours = start.is_empty()
            || bundle::is_start(&start)
            || STARTS.iter().any(|own| start.starts_with(own.as_bytes()));
        if path.exists() && !(is_read && is_ours) {
            let message = format!("{} exists, and is not an earlier export", self.shown(path));
            return Err(Error::input(
                "already_exists",
                message,
                "give another name, or - for standard output",
            ));
        }
        Ok(())
    }

    pub(crate) fn write_whole<T>(
        &self,
        path: &Path,
        write: impl FnOnce(&mut File) -> Result<T>,
    ) -> Result<T> {
        let file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(path.parent().unwrap_or(path));
        let mut file =
            file.map_err(|error| io::Error::from(error.kind())).while_trying("write", path)?;
        let result = write(file.as_file_mut())?;
        self.env.durability().sync_file(file.as_file(), path)?;
        file.persist(path).map_err(|failure| failure.error).while_trying("write", path)?;
        Ok(result)
    }
}

fn sha256(file: &mut File) -> io::Result<String> {
    let (mut hash, mut chunk) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(hex::encode(hash.finalize())),
            read => hash.update(&chunk[..read]),
        }
    }
}

fn unwritten(error: impl std::fmt::Display) -> Error {
    Error::input(
        "io",
        format!("cannot write the export: {error}"),
        "free some space, or give another path",
    )
}

impl Context<'_> {
    fn describe_export(&self, filter: ResolvedFilter, format: ExportFormat) -> Result<Export> {
        let head = self.state.head().ok_or_else(Error::inconsistent)?;
        let (mut rows, mut first_seq, mut last_seq) = (0, None, None);
        self.each_row(&filter, |_, row| {
            (rows, first_seq, last_seq) = (rows + 1, first_seq.or(Some(row.seq)), Some(row.seq));
            Ok(())
        })?;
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

    /// Visits the selected rows, and holds only a stretch of history at a time.
    fn each_row(
        &self,
        filter: &ResolvedFilter,
        mut visit: impl FnMut(&Context<'_>, &AuditRow) -> Result<()>,
    ) -> Result<()> {
        for (first, last) in stretches(self.state.seq().0) {
            self.project.env.report(
                "writing rows",
                last.0 as usize,
                Some(self.state.seq().0 as usize),
            );
            let (since_seq, until_seq) = (
                filter.since_seq.max(Some(first)),
                Some(filter.until_seq.map_or(last, |until| until.min(last))),
            );
            let twin = self.state.twin();
            let context = Context::new(self.project, twin.as_ref().unwrap_or(self.state));
            context
                .audit_rows(&ResolvedFilter { since_seq, until_seq, ..filter.clone() })
                .try_for_each(|row| visit(&context, row))?;
        }
        require_whole(self.state)
    }

    fn each_entry(
        &self,
        export: &Export,
        mut visit: impl FnMut(AuditEntry) -> Result<()>,
    ) -> Result<()> {
        self.each_row(&export.filter, |context, row| visit(context.audit_entry(row)?))
    }

    fn write_export(&self, export: &Export, file: &mut File) -> Result<()> {
        let mut out = BufWriter::new(file);
        match export.format {
            ExportFormat::Csv => table::write(|visit| self.each_entry(export, visit), &mut out)?,
            ExportFormat::Jsonl | ExportFormat::Ocsf => self.write_lines(export, &mut out)?,
            ExportFormat::Html => self.write_report(export, &mut out)?,
            ExportFormat::Bundle => self.write_bundle(export, &mut out)?,
        }
        out.flush().map_err(unwritten)
    }

    fn write_lines(&self, export: &Export, out: &mut dyn Write) -> Result<()> {
        self.each_entry(export, |entry| {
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
            ("bundle", generator().into_root_schema_for::<bundle::Manifest>()),
        ] {
            let (path, text) = (
                dir.join(format!("{name}.json")),
                serde_json::to_string_pretty(&schema).unwrap() + "\n",
            );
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
