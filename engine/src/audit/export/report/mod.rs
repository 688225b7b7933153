//! The audit view as an HTML report: one page with no script and no outside file.
//!
//! The first sheet stands alone. After it, each row is listed once, and appendices have the
//! decisions in full and their diffs. The same rows always give the same bytes.

mod appendices;
mod sheet;
mod summary;
mod tables;
mod words;

use std::io::Write;

use maud::{Markup, PreEscaped, html};

use self::summary::{Section, Summary};
use super::{Export, each_row, unwritten};
use crate::error::Result;
use crate::project::Snapshot;
use crate::views::{audit_entry, use_rows};

pub(super) const REPORT_START: &str =
    "<!DOCTYPE html><html lang=\"en\" data-generator=\"evoledger\">";

const TABLE: &str = "<table class=\"rows\"><thead><tr><th>Seq</th><th>Time (UTC)</th><th>Who</th>\
                     <th>What</th><th>Why</th></tr></thead><tbody>";

/// Writes the whole page. The rows are read once for the first sheet, and once more for each section.
pub(crate) fn write_report(
    snapshot: &Snapshot<'_>,
    export: &Export,
    out: &mut dyn Write,
) -> Result<()> {
    let mut report = Report { snapshot, export, summary: Summary::of(snapshot, export)?, out };
    report.put(head(export))?;
    report.put(sheet::first_sheet(snapshot, export, &report.summary)?)?;
    report.section(Section::Exceptions, "exceptions", "Exceptions")?;
    report.section(Section::Decisions, "decisions", "Other decisions")?;
    report.section(Section::Administration, "administration", "Administration")?;
    report.put(tables::ends(snapshot.state, sheet::bounds(snapshot.state, export)))?;
    if export.filter.with_use {
        report.put(tables::use_table(&use_rows(snapshot, &export.filter)?))?;
    }
    report.put(html! { (tables::keys(snapshot)) (tables::controls()) })?;
    report.section(Section::Cards, "appendix-a", "Appendix A: decisions in full")?;
    report.section(Section::Diffs, "appendix-b", "Appendix B: diffs")?;
    report.section(
        Section::Imported,
        "appendix-c",
        "Appendix C: imported history, as its source claims it",
    )?;
    report.put(PreEscaped("</body></html>".into()))
}

struct Report<'a> {
    snapshot: &'a Snapshot<'a>,
    export: &'a Export,
    summary: Summary,
    out: &'a mut dyn Write,
}

impl Report<'_> {
    fn put(&mut self, markup: Markup) -> Result<()> {
        writeln!(self.out, "{}", markup.0).map_err(unwritten)
    }

    /// Writes a section, unless it has no rows.
    fn section(&mut self, section: Section, id: &str, title: &str) -> Result<()> {
        if !self.summary.sections.contains(&section) {
            return Ok(());
        }
        let is_table = section < Section::Cards;
        self.put(html! { h2.appendix[section >= Section::Imported] id=(id) { (title) } @if is_table { (PreEscaped(TABLE)) } })?;
        let mut indices = 0..;
        each_row(self.snapshot, &self.export.filter, |snapshot, row| {
            let entry = audit_entry(snapshot, row)?;
            let index = indices.next().unwrap_or_default();
            match section {
                _ if !section.holds(row, &entry) => Ok(()),
                Section::Cards => self.put(appendices::card(snapshot, row, &entry, index)?),
                Section::Diffs => self.put(appendices::diffs(snapshot, row, index)?),
                _ => self.put(tables::table_row(row, &entry, index)),
            }
        })?;
        self.put(html! { @if is_table { (PreEscaped("</tbody></table>")) } })
    }
}

fn head(export: &Export) -> Markup {
    html! {
        (PreEscaped(REPORT_START))
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "Changes to agent skills, ledger " (export.ledger.short()) }
            style { (PreEscaped(include_str!("style.css"))) }
        }
        (PreEscaped("<body>"))
    }
}
