//! A CSV sheet on which a person rates answers, without knowing whether the incumbent or the candidate
//! gave each. The ratings are either the scores, or a check on a judge's.

use std::collections::BTreeMap;
use std::path::Path;

use evoledger_formats::table::{Grid, Reading, parse_score};
use evoledger_formats::text::{bare_name, inert};
use evoledger_ledger::IoContext;
use evoledger_projections::gate::mean;
use evoledger_schemas::BlobHash;

use super::bench::Bench;
use super::journal::{Attempt, Entry, Journal};
use super::scorer::Scorer;
use crate::error::{Error, ErrorCode, Result};
use crate::project::read_text;

/// Answers by their names on a sheet. Those are hashes, so that their order does not reveal the arm.
type Items = BTreeMap<String, (Attempt, String)>;

/// What came of a sheet.
pub(super) enum Rated {
    /// This many answers wait for a rating.
    Waiting(usize),
    /// The replay can go on, with any sentence on how often its judge agreed.
    Done(Option<String>),
}

/// Takes the ratings from the sheet, or writes the sheet if there is none.
pub(super) fn collect(
    path: &Path,
    bench: &Bench,
    attempts: &[Attempt],
    journal: &mut Journal,
) -> Result<Rated> {
    let is_scorer = matches!(bench.scorer, Scorer::Person);
    let is_wanted = |entry: &&Entry| {
        let is_judged = entry.mark.is_some()
            && bench.scorer.judge_of(&bench.cases[&entry.attempt.case].1).is_some();
        if is_scorer { !entry.is_done() } else { is_judged }
    };
    let mut items = Items::new();
    for entry in attempts.iter().filter_map(|attempt| journal.get(*attempt)).filter(is_wanted) {
        let mut output = entry.answer.output.clone().unwrap_or_default();
        let hash =
            BlobHash::of(format!("{} {:?} {output}", entry.runner, entry.attempt).as_bytes());
        let files = entry.answer.work.iter().flat_map(|work| &work.files);
        output.extend(files.map(|(name, text)| format!("\n\nThe file {name}:\n{text}")));
        items.insert(format!("r{}", hash.short()), (entry.attempt, output));
    }
    if items.is_empty() {
        return Ok(Rated::Done(None));
    } else if !path.exists() {
        write(path, bench, &items).while_trying("write", path)?;
        return Ok(Rated::Waiting(items.len()));
    }

    let (ratings, listed) = read(path, &items)?;
    if !is_scorer && listed > 0 {
        let pairs = ratings
            .iter()
            .filter_map(|(attempt, rating)| Some((journal.get(*attempt)?.score()?, *rating)));
        return Ok(agreement(&pairs.collect::<Vec<_>>())
            .map_or(Rated::Waiting(listed), |it| Rated::Done(Some(it))));
    }
    for (attempt, score) in &ratings {
        journal.marked(*attempt, Some((bench.scorer_name.clone(), *score)), Vec::new(), None)?;
    }
    match listed - ratings.len() {
        _ if listed != items.len() => Err(foreign_sheet(path)),
        0 => Ok(Rated::Done(None)),
        unrated => Ok(Rated::Waiting(unrated)),
    }
}

/// Says how often a judge's score and a person's rating are both at least a half, or both below.
fn agreement(pairs: &[(f64, f64)]) -> Option<String> {
    let agreed = pairs.iter().filter(|(judge, person)| (*judge >= 0.5) == (*person >= 0.5)).count();
    let gap =
        mean(&pairs.iter().map(|(judge, person)| (judge - person).abs()).collect::<Vec<_>>())?;
    Some(format!(
        "the judge agrees with a person on {agreed} of {} rated answers, and differs by {gap:.2} on average",
        pairs.len()
    ))
}

fn foreign_sheet(path: &Path) -> Error {
    Error::input(
        ErrorCode::InvalidInput,
        format!("{} is not the sheet for these answers", path.display()),
        "give a new file's name, and the sheet is written there",
    )
}

/// Returns the ratings that the sheet gives to `items`, and how many of those it lists.
fn read(path: &Path, items: &Items) -> Result<(Vec<(Attempt, f64)>, usize)> {
    let column = |header: &[String], name: &str| {
        header.iter().position(|heading| bare_name(heading) == name)
    };
    let is_header =
        |header: &[String]| column(header, "item").and(column(header, "rating")).is_some();
    let grid = Grid::find(&read_text(path)?, is_header)?.ok_or_else(|| foreign_sheet(path))?;
    let item = column(&grid.header, "item");
    let rating = column(&grid.header, "rating");
    let mut marks = Vec::new();
    let mut listed = 0;
    for line in &grid.lines {
        let Some((attempt, _)) = items.get(&line.cell(item).to_lowercase()) else { continue };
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
    Ok((marks, listed))
}

/// Writes the sheet, with one row for each answer and an empty `rating` column.
fn write(path: &Path, bench: &Bench, items: &Items) -> std::io::Result<()> {
    let mut sheet = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from("\u{feff}"));
    sheet.write_record(["item", "input", "expected", "output", "rating"])?;
    for (item, (attempt, output)) in items {
        let task = &bench.cases[&attempt.case].1;
        let expected: Vec<_> = task
            .expected
            .iter()
            .chain(&task.reference)
            .chain(&task.expectations)
            .cloned()
            .collect();
        sheet.write_record(
            [item.as_str(), &task.input, &expected.join("\n"), output, ""].map(inert),
        )?;
    }
    std::fs::write(path, sheet.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
