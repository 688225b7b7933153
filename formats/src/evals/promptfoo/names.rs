//! Naming promptfoo's cases and arms.
//!
//! A case is named by its description, or else by its variables, because promptfoo's ids and indices
//! change from run to run. An arm is named by its prompt or provider, or by the value of the
//! variable that `--column arm=VARIABLE` names.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Problem, Result};
use crate::evals::{EvalFiles, Results, Trial};
use crate::message::listed;

/// The longest value of a variable that serves as the name of an arm.
const ARM_NAME_BYTES: usize = 80;

/// A position, a provider and a prompt.
type Column = (u64, String, String);

/// One cell of promptfoo's table of tests against prompts and providers.
pub(super) struct Cell {
    pub(super) trial: Trial,
    /// The position of the test in promptfoo's configuration.
    pub(super) test: u64,
    pub(super) description: String,
    pub(super) vars: BTreeMap<String, String>,
    pub(super) column: Column,
    pub(super) model: Option<String>,
}

/// Gives each cell's trial its case and its arm.
pub(super) fn results(mut cells: Vec<Cell>, scorer: String, how: &EvalFiles) -> Result<Results> {
    for cell in &mut cells {
        cell.vars.retain(|_, value| !value.trim().is_empty());
    }
    let mut arms = arms_by_column(&cells);
    if let Some(variable) = how.column("arm") {
        let has_one_column = arms.iter().all(|arm| *arm == arms[0]);
        for (arm, value) in arms.iter_mut().zip(take_arm_variable(&mut cells, variable)?) {
            *arm = if has_one_column { value } else { format!("{value} {arm}") };
        }
    }

    // One description may head several tests, when a variable holds a list.
    let mut variants: BTreeMap<String, BTreeSet<_>> = BTreeMap::new();
    for cell in &cells {
        variants.entry(cell.description.clone()).or_default().insert(cell.vars.clone());
    }
    let mut results = Results { format: super::FORMAT, scorer, ..Results::default() };
    for (Cell { trial, description, vars, model, .. }, arm) in cells.into_iter().zip(arms) {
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
        results.models.extend(model.map(|model| (arm.clone(), model)));
        results.trials.push(Trial { case, arm, ..trial });
    }
    Ok(results)
}

/// Returns the arm of each cell, under the shortest naming that tells the columns apart.
fn arms_by_column(cells: &[Cell]) -> Vec<String> {
    let columns: BTreeSet<_> = cells.iter().map(|cell| &cell.column).collect();
    let namings: [fn(&Column) -> String; 4] = [
        |(_, _, prompt)| prompt.clone(),
        |(_, provider, _)| provider.clone(),
        |(_, provider, prompt)| format!("[{provider}] {prompt}"),
        |(position, provider, prompt)| format!("{position}: [{provider}] {prompt}"),
    ];
    let is_distinct = |name: &fn(&Column) -> String| {
        columns.iter().map(|column| name(column)).collect::<BTreeSet<_>>().len() == columns.len()
    };
    let name = namings.into_iter().find(is_distinct).unwrap_or(namings[3]);
    cells.iter().map(|cell| name(&cell.column)).collect()
}

/// Takes a variable out of every cell, and returns the arm that its value stands for. A long value,
/// such as the text of a skill, is numbered in the order of the tests instead.
fn take_arm_variable(cells: &mut [Cell], variable: &str) -> Result<Vec<String>> {
    let known: BTreeSet<_> = cells.iter().flat_map(|cell| cell.vars.keys()).collect();
    if !known.iter().any(|name| *name == variable) {
        return Err(Error::new(
            Problem::NotFound,
            format!("it has no variable called {variable}; its variables are {}", listed(known)),
            "name the one that tells the arms apart with --column arm=VARIABLE",
        ));
    }
    let values: Vec<_> = cells.iter_mut().map(|cell| cell.vars.remove(variable)).collect();
    let mut in_order: Vec<_> = cells.iter().map(|cell| cell.test).zip(&values).collect();
    in_order.sort();
    let mut numbers = BTreeMap::new();
    for value in in_order.into_iter().filter_map(|(_, value)| value.as_ref()) {
        let next = numbers.len() + 1;
        numbers.entry(value).or_insert(next);
    }
    let name = |value: &Option<String>| match value {
        None => "without_skill".to_owned(),
        Some(value) if value.len() > ARM_NAME_BYTES || value.trim().contains('\n') => {
            format!("{variable}-{}", numbers[value])
        }
        Some(value) => value.trim().to_owned(),
    };
    Ok(values.iter().map(name).collect())
}
