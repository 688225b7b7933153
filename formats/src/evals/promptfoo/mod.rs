//! promptfoo's JSON, JSON Lines and CSV.

mod failures;
mod names;

use std::collections::BTreeSet;

use serde_json::Value;

use self::names::{Cell, results};
use super::{EvalFiles, Results, Trial, choose_scorer, print};
use crate::document::json_text;
use crate::error::{Error, Result};
use crate::table::{Grid, Reading, parse_score};

pub(super) const FORMAT: &str = "promptfoo";

/// What to try when the arms of a promptfoo file cannot be found or paired.
pub(super) const ARM_VARIABLE_HINT: &str =
    "if a variable tells the arms apart, name it with --column arm=VARIABLE";

/// The scorers that every row has, beside its named metrics.
const TOTALS: [&str; 2] = ["score", "success"];

pub(super) fn is_row(row: &Value) -> bool {
    row["promptIdx"].is_u64() && (row["testCase"].is_object() || row["vars"].is_object())
}

pub(super) fn read_rows(rows: &[Value], how: &EvalFiles) -> Result<Results> {
    let metrics = rows
        .iter()
        .filter_map(|row| row["namedScores"].as_object())
        .flat_map(|scores| scores.keys().cloned());
    let scorer = scorer(metrics, how)?;
    let cells = (1..).zip(rows).map(|(number, row)| {
        let at = format!("result {number}");
        let score = match scorer.as_str() {
            _ if failures::is_error(row, &scorer) => Some(Reading::Error),
            "score" => row["score"].as_f64().map(Reading::Number),
            "success" => row["success"].as_bool().map(|passed| Reading::Share(passed.into())),
            metric => {
                Some(row["namedScores"][metric].as_f64().map_or(Reading::Blank, Reading::Number))
            }
        };
        let score = score.ok_or_else(|| {
            Error::at(&at, format!("it has no {scorer}"), "give the file as promptfoo wrote it")
        })?;
        let test = &row["testCase"];
        let vars = if test["vars"].is_object() { &test["vars"] } else { &row["vars"] };
        let name = |of: &Value, other| {
            Some(json_text(&of["label"]))
                .filter(|l| !l.is_empty())
                .unwrap_or_else(|| json_text(&of[other]))
        };
        let mut task = vars.clone();
        if let Some((task, variable)) = task.as_object_mut().zip(how.column("arm")) {
            task.retain(|name, _| name != variable);
        }
        let print = Some(print(FORMAT, &[&task, &test["assert"]]));
        Ok(Cell {
            trial: Trial { cost: cost(row), print, ..Trial::new(at, "", "", score) },
            test: row["testIdx"].as_u64().unwrap_or_default(),
            description: json_text(&test["description"]),
            vars: vars
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (key.clone(), json_text(value)))
                .collect(),
            column: (
                row["promptIdx"].as_u64().unwrap_or_default(),
                name(&row["provider"], "id"),
                name(&row["prompt"], "raw"),
            ),
            model: row["provider"]["id"].as_str().map(str::to_owned),
        })
    });
    let mut results = results(cells.collect::<Result<_>>()?, scorer, how)?;
    results.caveat(
        rows.iter().filter(|row| is_cached(row)).count(),
        "answer",
        "came from promptfoo's cache, not from a new trial; --no-cache turns that off",
    );
    Ok(results)
}

fn is_cached(row: &Value) -> bool {
    row["response"]["cached"] == true
}

/// Returns what a trial cost. promptfoo writes 0 for a cached answer and for a provider that states
/// no price, and neither means that the skill is free to use.
fn cost(row: &Value) -> Option<f64> {
    let is_priced = !is_cached(row) && row["response"]["cost"].is_number();
    row["cost"].as_f64().filter(|cost| *cost > 0.0 || is_priced)
}

/// The columns at which an arm's group begins: `[provider] prompt`, then Status and Score.
fn groups(header: &[String]) -> Vec<usize> {
    let begins =
        |three: &[String]| three[0].starts_with('[') && three[1] == "Status" && three[2] == "Score";
    header
        .windows(3)
        .enumerate()
        .filter(|(_, three)| begins(three))
        .map(|(column, _)| column)
        .collect()
}

pub(crate) fn is_header(header: &[String]) -> bool {
    !groups(header).is_empty()
}

pub(super) fn read_csv(grid: &Grid, how: &EvalFiles) -> Result<Results> {
    let header = &grid.header;
    let groups = groups(&grid.header);
    let scorer = scorer(
        header.iter().filter_map(|name| Some(name.strip_prefix("Metric: ")?.to_owned())),
        how,
    )?;
    let described = usize::from(header[0] == "Description");
    let mut cells = Vec::new();
    for (test, line) in (0..).zip(&grid.lines) {
        for (position, &start) in groups.iter().enumerate() {
            let end = groups.get(position + 1).copied().unwrap_or(header.len());
            let column = match scorer.as_str() {
                "score" => Some(start + 2),
                "success" => Some(start + 1),
                metric => (start..end)
                    .find(|column| header[*column].strip_prefix("Metric: ") == Some(metric)),
            };
            let reason = (start..end).find(|column| header[*column] == "Grader Reason");
            let is_error = match line.cell(start + 1) {
                "FAIL" => failures::is_judge_failure(line.cell(reason)),
                status => status == "ERROR",
            };
            let text = if is_error { "error" } else { line.cell(column) };
            let score = parse_score(text).ok_or_else(|| {
                Error::at(
                    &line.at,
                    format!("{text:?} is not a score"),
                    "give the file as promptfoo wrote it",
                )
            })?;
            let (provider, prompt) =
                header[start][1..].split_once("] ").unwrap_or((&header[start], ""));
            cells.push(Cell {
                trial: Trial::new(&line.at, "", "", score),
                test,
                description: line.cell((described == 1).then_some(0)).to_owned(),
                vars: (described..groups[0])
                    .map(|column| (header[column].clone(), line.cell(column).to_owned()))
                    .collect(),
                column: (position as u64, provider.to_owned(), prompt.to_owned()),
                model: Some(provider.to_owned()),
            });
        }
    }
    let mut results = results(cells, scorer, how)?;
    // The CSV gives only a provider's label. A label that serves as the arm's name is not the name
    // of a model.
    results.models.retain(|arm, model| arm != model);
    Ok(results)
}

fn scorer(metrics: impl Iterator<Item = String>, how: &EvalFiles) -> Result<String> {
    let choices: Vec<_> =
        TOTALS.map(String::from).into_iter().chain(metrics.collect::<BTreeSet<_>>()).collect();
    choose_scorer(&choices, Some("score"), how)
}
