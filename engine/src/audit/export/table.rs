//! The audit view as CSV that a spreadsheet can open safely, with no import settings.

use std::io::Write;

use evoledger_formats::document::json_text;
use evoledger_formats::text::inert;
use serde_json::Value;

use super::{Export, unwritten};
use crate::error::Result;
use crate::views::{AuditEntry, UseRow};

/// The column that says what export a row is of, since a file gets parted from its manifest.
const EXPORT: &str = "export";

/// The fields of [`AuditEntry`], in order. Programs read these by position, so new ones go last.
const COLUMNS: &[&str] = &[
    "seq",
    "at",
    "actor",
    "action",
    "skill",
    "reason",
    "detail",
    "candidate",
    "author",
    "skill_id",
    "root",
    "path",
    "base",
    "hash",
    "channel",
    "claimed_at",
    "key",
    "record",
    "verdict",
    "scorecard",
    "episode",
    "motion",
    "approvers",
    "exceptions",
    "claim",
    "signed_off",
    EXPORT,
];

/// The fields of [`UseRow`], in order.
const USE_COLUMNS: &[&str] = &[
    "skill_id",
    "skill",
    "hash",
    "approved",
    "machine",
    "agent",
    "claimed_by",
    "sessions",
    "first",
    "last",
    EXPORT,
];

/// Excel spills a cell of more than 32,767 UTF-16 units into the next row.
const CELL_UNITS: usize = 32_000;

/// Writes a header, and then a row for each entry that `each_entry` passes to its visitor.
pub(super) fn write_csv(
    export: &Export,
    each_entry: impl FnOnce(&mut dyn FnMut(AuditEntry) -> Result<()>) -> Result<()>,
    out: &mut dyn Write,
) -> Result<()> {
    let mut table = start_table(COLUMNS, out)?;
    each_entry(&mut |entry| {
        let mut fields = serde_json::to_value(&entry).map_err(unwritten)?;
        fields["claim"] = entry.claim.map(|claim| claim.to_string()).into();
        fields["signed_off"] = entry.signed_off.map(|review| review.to_string()).into();
        fields[EXPORT] = describe(export);
        table.write_record(COLUMNS.iter().map(|column| cell(&fields[column]))).map_err(unwritten)
    })?;
    table.flush().map_err(unwritten)
}

pub(super) fn write_use_csv(export: &Export, rows: &[UseRow], out: &mut dyn Write) -> Result<()> {
    let mut table = start_table(USE_COLUMNS, out)?;
    for row in rows {
        let mut fields = serde_json::to_value(row).map_err(unwritten)?;
        fields[EXPORT] = describe(export);
        table
            .write_record(USE_COLUMNS.iter().map(|column| cell(&fields[column])))
            .map_err(unwritten)?;
    }
    table.flush().map_err(unwritten)
}

fn describe(export: &Export) -> Value {
    let Export { filter, rows, records, head, .. } = export;
    format!("filter: {filter}; rows: {rows}; head: {head} at seq {records}").into()
}

fn start_table<'a>(
    columns: &[&str],
    out: &'a mut dyn Write,
) -> Result<csv::Writer<&'a mut dyn Write>> {
    // Without the mark, Excel reads UTF-8 in the system's old code page.
    out.write_all("\u{feff}".as_bytes()).map_err(unwritten)?;
    let mut table = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(out);
    table.write_record(columns).map_err(unwritten)?;
    Ok(table)
}

/// Returns a value as the text of one cell: a list is joined with commas, nothing can run as a
/// formula, and text that is too long is cut.
fn cell(value: &Value) -> String {
    let text = inert(&value.as_array().map_or_else(
        || json_text(value),
        |items| items.iter().map(json_text).collect::<Vec<_>>().join(", "),
    ));
    let mut units = 0;
    let kept: String = text
        .chars()
        .take_while(|c| {
            units += c.len_utf16();
            units <= CELL_UNITS
        })
        .collect();
    if kept.len() == text.len() { text } else { kept + " [cut here; JSON Lines has all of it]" }
}
