//! evoledger's own layout: a YAML or JSON list, at the top level or under the key `cases`, or a
//! table with a row for each case. Unlike other tools' files, it is read strictly.

use serde::Deserialize;
use serde_json::Value;

use super::collector::Collector;
use super::{NewCase, unknown_keys, weights};
use crate::document::json_text;
use crate::error::{Error, Result};
use crate::table::{Grid, Line, parse_flag, parse_slice};
use crate::text::bare_name;

pub(super) const LAYOUT: &str = "write a list like this:\n\x20 cases:\n\x20   - id: iso-date\n\x20     \
                      input: Give 3 March 2026 in ISO form.\n\x20     contains: 2026-03-03\nthe \
                      other keys are slice, critical, deterministic, equals, regex, json, \
                      expected, expectations, reference, files, loads, checks, weights and notes";
const CHECKS: &str = "write a list like this:\n\x20 checks:\n\x20   - {type: pattern, pattern: \
                      sorry, times: \"0\"}\nthe types are pattern, file, tool, order and any_of";

pub(super) const ID: &[&str] = &["id", "case", "name"];
pub(super) const INPUT: &[&str] = &["input", "prompt", "question", "task"];
pub(super) const EXPECTED: &[&str] = &["expected", "answer", "target", "reference"];

/// Reads the cases that [`items`] or [`rows`] found. None is left out for having no checks, since a
/// scorer of the user's may grade it.
pub(super) fn read(items: &[(String, Value)], out: &mut Collector) -> Result<()> {
    let cases = items.iter().map(|(at, item)| case(at, item, out)).collect::<Result<Vec<_>>>()?;
    out.add_as_written(cases)
}

/// Returns each case in some documents with its place, such as "case 3".
///
/// An unknown key beside `cases` is refused, unless its value is in `aliased`: cases may refer to
/// such a value by a YAML alias, so it does have an effect.
pub(super) fn items(values: Vec<Value>, aliased: &[Value]) -> Result<Vec<(String, Value)>> {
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

/// Returns each row of a table as a mapping from its headings, with its place.
pub(super) fn rows(grid: &Grid) -> Vec<(String, Value)> {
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

fn case(at: &str, item: &Value, out: &mut Collector) -> Result<NewCase> {
    let fields = item
        .as_object()
        .ok_or_else(|| Error::at(at, "it is not a mapping of keys to values", LAYOUT))?;
    let mut case = NewCase::default();
    let mut seen = Vec::new();
    // `reference` is prose for the judge, but where nothing is judged it is a name for `expected`.
    let is_judged = fields.keys().any(|key| bare_name(key) == "expectations");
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
            .filter(|_| !(name == "reference" && is_judged))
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
            "expectations" => case.task.expectations = list()?,
            "reference" => case.task.reference = Some(text(value)?),
            "loads" => case.task.loads = flag()?,
            "cannotrun" => case.task.cannot_run = list()?,
            "writtenby" => case.task.written_by = Some(text(value)?),
            "weights" => {
                let read =
                    |(name, weight): (&String, _)| Some((name.clone(), weights::parse(weight)?));
                case.task.weights = value
                    .as_object()
                    .and_then(|all| all.iter().map(read).collect())
                    .ok_or_else(|| bad("a mapping such as {contains.1: 5}"))?;
            }
            "files" => {
                case.task.files = Deserialize::deserialize(value)
                    .map_err(|_| bad("a mapping from each file's path to its text"))?;
            }
            "checks" => {
                case.task.checks = Deserialize::deserialize(value).map_err(|error| {
                    Error::at(at, format!("its checks cannot be read ({error})"), CHECKS)
                })?;
            }
            "slice" => {
                case.settings.slice = parse_slice(&text(value)?)
                    .ok_or_else(|| bad("held_out, challenge, regression or trigger"))?
            }
            "critical" => case.settings.critical = flag()?,
            "deterministic" => case.settings.deterministic = flag()?,
            "notes" | "note" | "description" | "comment" => continue,
            _ => {
                unknown_keys::require_harmless(at, key, value)?;
                out.ignore_key(key);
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
