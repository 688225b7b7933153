//! The plain table: a row for each case with both scores, or a row for each trial.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::evidence::sum;

use super::columns::{CANDIDATE, Column, Columns, INCUMBENT, Shape, Side, columns_for_role, roles};
use super::{Declared, EvalFiles, Results, Trial, print};
use crate::error::{Error, Problem, Result};
use crate::table::{Grid, Line, Reading, parse_flag, parse_number, parse_score, parse_slice};
use crate::text::bare_name;

const SUMMARY_LABELS: &[&str] = &[
    "total",
    "totals",
    "grandtotal",
    "subtotal",
    "sum",
    "average",
    "avg",
    "mean",
    "overall",
    "median",
    "min",
    "max",
    "minimum",
    "maximum",
    "std",
    "stdev",
    "stddev",
    "count",
    "passrate",
    "accuracy",
];

pub(super) fn unknown_layout() -> Error {
    let hint = "it may be from promptfoo, Inspect, skill-creator, claude plugin eval or Harbor, \
                JUnit XML, or a plain table \
                like this:\n\x20 case,incumbent,candidate\n\x20 iso-date,1,1\n\x20 \
                us-date,0,0.5\na row for each trial works too, with the columns case, arm and \
                score\nname other headings with --column, as in --column case=Question --column \
                incumbent=v1";
    Error::new(Problem::UnknownLayout, "its layout is not one that evoledger reads", hint)
}

pub(super) fn read_table(grid: &Grid, how: &EvalFiles) -> Result<Results> {
    let columns = Columns::find(&grid.header, how)?;
    let percent_rate = match columns.shape {
        Shape::Long { score, .. } => {
            score.filter(|score| how.range.is_none() && is_rate_in_percent(grid, *score))
        }
        Shape::Wide(_) => None,
    };
    let table = Table { grid, how, columns, percent_rate };
    table.refuse_summaries()?;
    let scorer = how.scorer.clone().unwrap_or("score".into());
    let mut results = Results { format: "table", scorer, ..Results::default() };
    results.caveats.extend(percent_rate.map(|column| {
        format!("its {} goes above 1, so it was read as a percentage", grid.header[column].trim())
    }));
    let columns = &table.columns;
    let mut seen = BTreeSet::new();
    let input = table.input_column();
    for line in grid.lines.iter().filter(|line| !table.is_remark(line)) {
        let trials = match &columns.shape {
            Shape::Long { arm, score } => vec![table.long_row(line, *arm, *score)?],
            Shape::Wide(sides) => {
                results.sides.get_or_insert_with(|| sides.each_ref().map(|side| side.name.clone()));
                results.other_cost = sum([results.other_cost, table.cost(line, columns.cost)?]);
                table.wide_row(line, sides)?
            }
        };
        let number = line.cell(columns.trial);
        let model = line.cell(columns.model);
        for Trial { case, arm, .. } in &trials {
            if !number.is_empty() && !seen.insert((case.clone(), arm.clone(), number)) {
                return Err(Error::at(
                    &line.at,
                    format!("trial {number} of {case} comes twice"),
                    "remove one, or number them apart",
                ));
            } else if !model.is_empty()
                && results.models.entry(arm.clone()).or_insert_with(|| model.to_owned()) != model
            {
                return Err(Error::at(
                    &line.at,
                    format!("{model} is a second model in one arm"),
                    "give each model's rows a file of their own",
                ));
            }
        }
        let task = Some(line.cell(input)).filter(|task| !task.is_empty());
        let print = task.map(|task| print("input", &[&task.into()]));
        results.trials.extend(trials.into_iter().map(|it| Trial { print: print.clone(), ..it }));
    }
    Ok(results)
}

/// Whether a column is a pass rate that can only be in percent: a rate is never above 1 otherwise.
/// One that also has a number between 0 and 1 may mix two scales, and is left to be refused.
fn is_rate_in_percent(grid: &Grid, column: usize) -> bool {
    let heading = &grid.header[column];
    let numbers = || grid.lines.iter().filter_map(|line| parse_number(line.cell(column)));
    bare_name(heading).ends_with("passrate")
        && !heading.contains('%')
        && numbers().any(|number| number > 1.0)
        && !numbers().any(|number| number > 0.0 && number < 1.0)
}

fn is_error(text: &str) -> bool {
    !matches!(parse_flag(text), Some(None | Some(false)))
        && !matches!(bare_name(text).as_str(), "" | "none" | "null" | "ok" | "na" | "nan")
}

fn filled_cells(line: &Line) -> usize {
    line.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

struct Table<'a> {
    grid: &'a Grid,
    how: &'a EvalFiles,
    columns: Columns,
    /// The column of scores, if it is in percent although its heading does not say so.
    percent_rate: Column,
}

impl Table<'_> {
    /// The column `input`, by which a repeated case is recognised, if it is surely the whole task. A
    /// column with no role may hold the rest of that, and an input that differs by arm has the skill in it.
    fn input_column(&self) -> Column {
        let header = &self.grid.header;
        let mut others = BTreeSet::from_iter(0..header.len());
        for column in roles().flat_map(|role| columns_for_role(header, role, self.how)) {
            others.remove(&column);
        }
        let has_both_arms = !matches!(self.columns.shape, Shape::Long { arm: None, .. });
        let column = match Vec::from_iter(others)[..] {
            [only] if has_both_arms && bare_name(&header[only]) == "input" => Some(only),
            _ => return None,
        };
        let mut inputs = BTreeMap::new();
        let is_steady = self.grid.lines.iter().all(|line| {
            let input = line.cell(column);
            *inputs.entry(line.cell(self.columns.case)).or_insert(input) == input
        });
        column.filter(|_| is_steady)
    }

    fn is_remark(&self, line: &Line) -> bool {
        let case = line.cell(self.columns.case);
        filled_cells(line) == 1 && (case.is_empty() || case.starts_with('#'))
    }

    /// Fails if a row above or below the cases looks like a summary, such as "total". Rows among
    /// the cases are not checked, because a real case may well be called "mean".
    fn refuse_summaries(&self) -> Result<()> {
        let is_summary = |line: &&Line| {
            SUMMARY_LABELS.contains(&bare_name(line.cell(self.columns.case)).as_str())
        };
        let is_no_case = |line: &&Line| is_summary(line) || filled_cells(line) < 2;
        let lines = self.grid.lines.iter();
        let above = lines.clone().take_while(is_no_case).find(is_summary);
        let below = lines.rev().take_while(is_no_case).filter(is_summary).last();
        above.or(below).map_or(Ok(()), |line| {
            let problem =
                format!("{:?} looks like a summary, not a case", line.cell(self.columns.case));
            Err(Error::at(&line.at, problem, "remove the row, or rename the case"))
        })
    }

    fn trial(&self, line: &Line, arm: &str, score: Reading, cost: Column) -> Result<Trial> {
        let columns = &self.columns;
        let yes_or_no = "write true or false";
        let case = line.cell(columns.case);
        if case.is_empty() {
            return Err(Error::at(
                &line.at,
                "it names no case",
                "name the case on every row; remove a row of totals",
            ));
        }
        let slices = "write held_out, challenge, regression or trigger";
        let declared = Declared {
            slice: self.parse(line, columns.slice, parse_slice, slices)?,
            critical: self.parse(line, columns.critical, parse_flag, yes_or_no)?,
            deterministic: self.parse(line, columns.deterministic, parse_flag, yes_or_no)?,
        };
        Ok(Trial {
            cost: self.cost(line, cost)?,
            declared,
            ..Trial::new(&line.at, case, arm, score)
        })
    }

    fn long_row(&self, line: &Line, arm: Column, score: Column) -> Result<Trial> {
        let failed = is_error(line.cell(self.columns.error));
        let reading = if failed { Reading::Error } else { self.score(line, score)? };
        let trial = self.trial(line, &line.cell(arm).to_lowercase(), reading, self.columns.cost)?;
        if arm.is_some() && trial.arm.is_empty() && reading != Reading::Blank {
            return Err(Error::at(
                &line.at,
                "it names no arm",
                "write incumbent or candidate on every row",
            ));
        }
        Ok(trial)
    }

    fn wide_row(&self, line: &Line, sides: &[Side; 2]) -> Result<Vec<Trial>> {
        let error = line.cell(self.columns.error);
        let mut trials = Vec::new();
        for (side, names) in sides.iter().zip([INCUMBENT, CANDIDATE]) {
            let failed =
                is_error(line.cell(side.error)) || names.contains(&bare_name(error).as_str());
            let reading =
                match if failed { Reading::Error } else { self.score(line, Some(side.score))? } {
                    Reading::Blank if is_error(error) => Reading::Error,
                    reading => reading,
                };
            trials.push(self.trial(line, &side.name, reading, side.cost)?);
        }
        // If the row does not say which arm failed, neither score can be trusted, and dropping the
        // case would hide a candidate that crashes.
        if is_error(error) && trials.iter().all(|trial| trial.score != Reading::Error) {
            trials.iter_mut().for_each(|trial| (trial.score, trial.owed) = (Reading::Error, true));
        }
        Ok(trials)
    }

    fn parse<T>(
        &self,
        line: &Line,
        column: Column,
        read: impl Fn(&str) -> Option<T>,
        hint: &str,
    ) -> Result<T> {
        let text = line.cell(column);
        let heading = column.map_or("", |column| self.grid.header[column].trim());
        read(text).ok_or_else(|| {
            Error::at(&line.at, format!("{text:?} cannot be read as {heading}"), hint)
        })
    }

    fn score(&self, line: &Line, column: Column) -> Result<Reading> {
        let hint =
            "write a number, a percentage, pass or fail; or error for a trial that did not finish";
        if line.is_null(column) {
            return Ok(Reading::Error);
        }
        let in_percent = column.is_some_and(|column| {
            self.grid.header[column].contains('%') || self.percent_rate == Some(column)
        }) && self.how.range.is_none();
        let read = |text: &str| match parse_score(text)? {
            Reading::Number(_) if in_percent => parse_score(&format!("{text}%")),
            reading => Some(reading),
        };
        let reading = self.parse(line, column, read, hint)?;
        let text = line.cell(column);
        let groups_thousands = text
            .rsplit_once(',')
            .is_some_and(|(whole, rest)| rest.len() == 3 && !whole.starts_with('0'));
        if groups_thousands && self.how.range.is_some_and(|(_, high)| high >= 1000.0) {
            return Err(Error::at(
                &line.at,
                format!("the comma in {text:?} could be decimal, or group thousands"),
                "write it with a decimal point, or with no separator",
            ));
        }
        Ok(reading)
    }

    fn cost(&self, line: &Line, column: Column) -> Result<Option<f64>> {
        let read = |text: &str| match text.trim_matches(['$', '\u{20ac}', '\u{a3}', ' ']) {
            "" => Some(None),
            amount => parse_number(amount).filter(|cost| *cost >= 0.0).map(Some),
        };
        self.parse(line, column, read, "write a number, or leave it empty")
    }
}
