//! Scoring a replay by hand: a CSV sheet on which a person rates each answer without knowing
//! whether the incumbent or the candidate gave it.

use std::collections::BTreeMap;
use std::path::Path;

use evoledger_formats::table::{Grid, Reading, parse_score};
use evoledger_formats::text::{bare_name, inert};
use evoledger_ledger::IoContext;
use evoledger_schemas::BlobHash;

use super::drive::Bench;
use super::journal::{Attempt, Journal};
use crate::error::{Error, ErrorCode, Result};
use crate::project::read_text;

/// Takes the ratings from the sheet, or writes the sheet if there is none. Returns how many answers
/// still have no rating.
pub(super) fn collect(
    path: &Path,
    bench: &Bench,
    attempts: &[Attempt],
    journal: &mut Journal,
) -> Result<usize> {
    // Items are named and sorted by a hash, so that their order does not reveal the arm.
    let mut unrated = BTreeMap::new();
    for entry in
        attempts.iter().filter_map(|attempt| journal.get(*attempt)).filter(|entry| !entry.is_done())
    {
        let output = entry.answer.output.clone().unwrap_or_default();
        let hash =
            BlobHash::of(format!("{} {:?} {output}", entry.runner, entry.attempt).as_bytes());
        unrated.insert(format!("r{}", hash.short()), (entry.attempt, output));
    }
    if unrated.is_empty() {
        return Ok(0);
    } else if !path.exists() {
        write(path, bench, &unrated).while_trying("write", path)?;
        return Ok(unrated.len());
    }

    let column = |header: &[String], name: &str| {
        header.iter().position(|heading| bare_name(heading) == name)
    };
    let is_header =
        |header: &[String]| column(header, "item").and(column(header, "rating")).is_some();
    let foreign = || {
        Error::input(
            ErrorCode::InvalidInput,
            format!("{} is not the sheet for these answers", path.display()),
            "give a new file's name, and the sheet is written there",
        )
    };
    let grid = Grid::find(&read_text(path)?, is_header)?.ok_or_else(foreign)?;
    let item = column(&grid.header, "item");
    let rating = column(&grid.header, "rating");
    let mut marks = Vec::new();
    let mut listed = 0;
    for line in &grid.lines {
        let Some((attempt, _)) = unrated.get(&line.cell(item).to_lowercase()) else { continue };
        listed += 1;
        match parse_score(line.cell(rating)) {
            Some(Reading::Blank) => {}
            Some(Reading::Number(score) | Reading::Share(score))
                if (0.0..=1.0).contains(&score) =>
            {
                marks.push((*attempt, score))
            }
            _ => {
                let message = format!(
                    "{}: {}: {:?} is not a rating",
                    path.display(),
                    line.at,
                    line.cell(rating)
                );
                let hint = "write a number from 0 to 1, a percentage, pass or fail";
                return Err(Error::input(ErrorCode::InvalidInput, message, hint));
            }
        }
    }
    for (attempt, score) in &marks {
        journal.marked(*attempt, Some((bench.scorer_name.clone(), *score)), None)?;
    }
    if listed != unrated.len() { Err(foreign()) } else { Ok(listed - marks.len()) }
}

/// Writes the sheet, with one row for each unrated answer and an empty `rating` column.
pub(crate) fn write(
    path: &Path,
    bench: &Bench,
    unrated: &BTreeMap<String, (Attempt, String)>,
) -> std::io::Result<()> {
    let mut sheet = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from("\u{feff}"));
    sheet.write_record(["item", "input", "expected", "output", "rating"])?;
    for (item, (attempt, output)) in unrated {
        let task = &bench.cases[&attempt.case].1;
        sheet.write_record(
            [item.as_str(), &task.input, task.expected.as_deref().unwrap_or_default(), output, ""]
                .map(inert),
        )?;
    }
    std::fs::write(path, sheet.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
