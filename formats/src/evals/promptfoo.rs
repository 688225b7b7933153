//! promptfoo's JSON, JSON Lines and CSV.
//!
//! A case is identified by its description, or else by its variables, because promptfoo's ids and
//! indices change from run to run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{EvalFiles, Results, Trial, choose_scorer, print};
use crate::document::json_text;
use crate::error::{Error, Result};
use crate::table::{Grid, Reading, parse_score};

/// The `failureReason` of a provider's error. The field `error` cannot be used to detect one,
/// because a failed assertion fills it too.
const PROVIDER_ERROR: u64 = 2;

/// A position, a provider and a prompt.
type Column = (u64, String, String);

/// One cell of promptfoo's table of tests against prompts and providers.
struct Cell {
    trial: Trial,
    description: String,
    vars: BTreeMap<String, String>,
    column: Column,
    model: Option<String>,
}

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
        let ungraded_error = row["failureReason"].is_null()
            && !row["error"].is_null()
            && row["gradingResult"].is_null();
        let score = match scorer.as_str() {
            _ if row["failureReason"] == PROVIDER_ERROR || ungraded_error => Some(Reading::Error),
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
        let print = Some(print("promptfoo", &[vars, &test["assert"]]));
        Ok(Cell {
            trial: Trial { cost: row["cost"].as_f64(), print, ..Trial::new(at, "", "", score) },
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
    Ok(results(cells.collect::<Result<_>>()?, scorer))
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
    for line in &grid.lines {
        for (position, &start) in groups.iter().enumerate() {
            let end = groups.get(position + 1).copied().unwrap_or(header.len());
            let column = match scorer.as_str() {
                "score" => Some(start + 2),
                "success" => Some(start + 1),
                metric => (start..end)
                    .find(|column| header[*column].strip_prefix("Metric: ") == Some(metric)),
            };
            let text =
                line.cell(if line.cell(start + 1) == "ERROR" { Some(start + 1) } else { column });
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
                description: line.cell((described == 1).then_some(0)).to_owned(),
                vars: (described..groups[0])
                    .map(|column| (header[column].clone(), line.cell(column).to_owned()))
                    .collect(),
                column: (position as u64, provider.to_owned(), prompt.to_owned()),
                model: Some(provider.to_owned()),
            });
        }
    }
    let mut results = results(cells, scorer);
    // The CSV gives only a provider's label. A label that serves as the arm's name is not the name
    // of a model.
    results.models.retain(|arm, model| arm != model);
    Ok(results)
}

fn scorer(metrics: impl Iterator<Item = String>, how: &EvalFiles) -> Result<String> {
    let choices: Vec<_> = ["score".into(), "success".into()]
        .into_iter()
        .chain(metrics.collect::<BTreeSet<_>>())
        .collect();
    choose_scorer(&choices, Some("score"), how)
}

fn results(mut cells: Vec<Cell>, scorer: String) -> Results {
    cells.iter_mut().for_each(|cell| cell.vars.retain(|_, value| !value.trim().is_empty()));
    let columns: BTreeSet<_> = cells.iter().map(|cell| cell.column.clone()).collect();
    let distinct = |name: &dyn Fn(&Column) -> String| {
        columns.iter().map(name).collect::<BTreeSet<_>>().len() == columns.len()
    };
    let namings: [&dyn Fn(&Column) -> String; 4] = [
        &|(_, _, prompt)| prompt.clone(),
        &|(_, provider, _)| provider.clone(),
        &|(_, provider, prompt)| format!("[{provider}] {prompt}"),
        &|(position, provider, prompt)| format!("{position}: [{provider}] {prompt}"),
    ];
    let arm_name = namings.into_iter().find(|naming| distinct(naming)).unwrap_or(namings[3]);

    // One description may head several tests, when a variable holds a list.
    let mut variants: BTreeMap<String, BTreeSet<_>> = BTreeMap::new();
    for cell in &cells {
        variants.entry(cell.description.clone()).or_default().insert(cell.vars.clone());
    }
    let mut results = Results { format: "promptfoo", scorer, ..Results::default() };
    for Cell { trial, description, vars, column, model } in cells {
        let values: Vec<_> = vars
            .iter()
            .map(|(key, value)| {
                if vars.len() == 1 {
                    value.trim().to_owned()
                } else {
                    format!("{key}={}", value.trim())
                }
            })
            .collect();
        let case = match (description.trim(), variants[&description].len()) {
            ("", _) => values.join(", "),
            (description, 1) => description.to_owned(),
            (description, _) => format!("{description} ({})", values.join(", ")),
        };
        let arm = arm_name(&column);
        results.models.extend(model.map(|model| (arm.clone(), model)));
        results.trials.push(Trial { case, arm, ..trial });
    }
    results
}
