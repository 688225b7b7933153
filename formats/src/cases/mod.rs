//! Reading a skill's test cases from a file. The file is a YAML or JSON list, at the top level or
//! under the key `cases`, or a table with a row for each case.

mod task;
mod unknown_keys;

use std::collections::BTreeSet;

use evoledger_schemas::evidence::Slice;
use evoledger_schemas::limits;
use serde_json::Value;

pub use self::task::Task;
use crate::document::{json_text, json_values, parse_yaml};
use crate::error::{Error, Problem, Result};
use crate::evals::Declared;
use crate::message::listed;
use crate::table::{Grid, Line, parse_flag, parse_slice};
use crate::text::{bare_name, decode};

const LAYOUT: &str = "write a list like this:\n\x20 cases:\n\x20   - id: iso-date\n\x20     \
                      input: Give 3 March 2026 in ISO form.\n\x20     contains: 2026-03-03\nthe \
                      other keys are slice, critical, deterministic, equals, regex, json, \
                      expected and notes";

const ID: &[&str] = &["id", "case", "name"];
const INPUT: &[&str] = &["input", "prompt", "question", "task"];
const EXPECTED: &[&str] = &["expected", "answer", "target", "reference"];

/// Reads a cases file.
pub fn parse_cases(bytes: &[u8]) -> Result<Vec<NewCase>> {
    let text = decode(bytes)?;
    let has = |header: &[String], names: &[&str]| {
        header.iter().any(|name| !name.contains(':') && names.contains(&bare_name(name).as_str()))
    };
    let items = match json_values(&text) {
        Ok(values) => items(values, &[])?,
        Err(_) => match Grid::find(&text, |header| has(header, ID) && has(header, INPUT))? {
            Some(grid) => rows(&grid),
            None => parse_yaml(&text).and_then(|yaml| items(yaml.documents, &yaml.anchored))?,
        },
    };
    if items.is_empty() || items.len() > limits::RUN_CASES {
        return Err(Error::new(
            Problem::Invalid,
            format!("it must have from 1 to {} cases", limits::RUN_CASES),
            LAYOUT,
        ));
    }
    items.iter().map(|(at, item)| case(at, item)).collect()
}

/// Returns each case in some documents with its place, such as "case 3".
///
/// An unknown key beside `cases` is refused, unless its value is in `aliased`: cases may refer to
/// such a value by a YAML alias, so it does have an effect.
pub(crate) fn items(values: Vec<Value>, aliased: &[Value]) -> Result<Vec<(String, Value)>> {
    let tops = values
        .iter()
        .filter_map(Value::as_object)
        .filter(|top| top.keys().any(|key| bare_name(key) == "cases"));
    let is_harmless = |key: &str| {
        matches!(
            bare_name(key).as_str(),
            "cases" | "name" | "skill" | "description" | "notes" | "version"
        )
    };
    if let Some((key, _)) =
        tops.flatten().find(|(key, value)| !is_harmless(key) && !aliased.contains(value))
    {
        return Err(Error::at(key, "this key beside `cases` would have no effect", LAYOUT));
    }
    let lists = values.into_iter().flat_map(|value| {
        let inner =
            value.as_object().and_then(|top| top.iter().find(|(key, _)| bare_name(key) == "cases"));
        match inner.map_or(&value, |(_, cases)| cases) {
            Value::Array(items) => items.clone(),
            Value::Null => Vec::new(),
            other => vec![other.clone()],
        }
    });
    Ok((1..).zip(lists).map(|(number, item)| (format!("case {number}"), item)).collect())
}

fn rows(grid: &Grid) -> Vec<(String, Value)> {
    let row = |line: &Line| {
        let cells = grid
            .header
            .iter()
            .enumerate()
            .filter(|(column, name)| !name.trim().is_empty() && !line.cell(*column).is_empty());
        (line.at.clone(), cells.map(|(column, name)| (name.clone(), line.cell(column))).collect())
    };
    grid.lines.iter().map(row).collect()
}

fn case(at: &str, item: &Value) -> Result<NewCase> {
    let fields = item
        .as_object()
        .ok_or_else(|| Error::at(at, "it is not a mapping of keys to values", LAYOUT))?;
    let mut case = NewCase::default();
    let mut seen = Vec::new();
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        let bad =
            |what: &str| Error::at(at, format!("its {key} should be {what}, not {value}"), LAYOUT);
        let text = |value: &Value| {
            if value.is_array() || value.is_object() {
                Err(bad("text, in quotes if need be"))
            } else {
                Ok(json_text(value))
            }
        };
        let list = || {
            value.as_array().map_or_else(
                || Ok(vec![text(value)?]),
                |items| items.iter().map(text).collect::<Result<_>>(),
            )
        };
        let flag = || parse_flag(&text(value)?).ok_or_else(|| bad("true or false"));
        let name = bare_name(key);
        let name = [ID, INPUT, EXPECTED]
            .iter()
            .find(|names| names.contains(&name.as_str()))
            .map_or(name.as_str(), |names| names[0]);
        match name {
            _ if seen.contains(&name.to_owned()) => {
                return Err(Error::at(at, format!("it gives its {name} twice"), "keep one"));
            }
            "id" => case.id = text(value)?.trim().to_owned(),
            "input" => case.task.input = text(value)?.trim().to_owned(),
            "expected" => case.task.expected = Some(text(value)?.trim().to_owned()),
            "equals" => case.task.equals = Some(text(value)?.trim().to_owned()),
            "contains" => case.task.contains = list()?,
            "regex" => case.task.regex = list()?,
            "json" | "validjson" => case.task.json = flag()?.unwrap_or_default(),
            "slice" => {
                case.settings.slice = parse_slice(&text(value)?)
                    .ok_or_else(|| bad("held_out, challenge, regression or trigger"))?
            }
            "critical" => case.settings.critical = flag()?,
            "deterministic" => case.settings.deterministic = flag()?,
            "notes" | "note" | "description" | "comment" => continue,
            _ => {
                unknown_keys::require_harmless(at, key, value)?;
                case.ignored.push(key.trim().to_owned());
                continue;
            }
        }
        seen.push(name.to_owned());
    }
    if case.id.is_empty() {
        return Err(Error::at(at, "it has no id", LAYOUT));
    }
    case.task.check().map_err(|error| error.within(format!("{at} ({})", case.id)))?;
    Ok(case)
}

/// A case to freeze.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NewCase {
    /// The case's label, which no other case of the skill has.
    pub id: String,
    /// What is asked, and how the answer is checked.
    pub task: Task,
    /// The case's slice and flags.
    pub settings: CaseSettings,
    /// The keys or columns of its file that mean nothing to evoledger, and were left out.
    pub ignored: Vec<String>,
}

impl NewCase {
    /// Returns a sentence that names what was left out of these cases, if anything was.
    pub fn ignored_note(cases: &[Self]) -> Option<String> {
        let keys: BTreeSet<_> = cases.iter().flat_map(|case| &case.ignored).collect();
        (!keys.is_empty()).then(|| format!("Left out, as no part of a case: {}.", listed(keys)))
    }
}

/// A case's slice and flags. What is not given stays as it is, or takes its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaseSettings {
    /// The slice that the case belongs to.
    pub slice: Option<Slice>,
    /// Whether the case's score must not drop.
    pub critical: Option<bool>,
    /// Whether one run is enough to believe a drop.
    pub deterministic: Option<bool>,
    /// Whether replays leave the case out. Only a case that is on record can be retired.
    pub retired: Option<bool>,
}

impl CaseSettings {
    /// Returns the settings that an eval file can also state, which is all but `retired`.
    pub fn declared(self) -> Declared {
        Declared { slice: self.slice, critical: self.critical, deterministic: self.deterministic }
    }
}
