//! Turning promptfoo's assertions into checks.

use serde_json::{Map, Value, json};

use super::pattern::from_javascript;
use super::values::{list, text};
use super::{Check, Task};
use crate::document::json_text;

/// Adds an assertion to a task, by its `type` and `value`, or names it as one that cannot run.
pub(super) fn add(kind: &str, value: &Value, task: &mut Task) {
    if add_runnable(kind, value, task).is_none() {
        task.cannot_run.push(kind.to_owned());
    }
}

fn add_runnable(kind: &str, value: &Value, task: &mut Task) -> Option<()> {
    let (base, is_wanted) = kind.strip_prefix("not-").map_or((kind, true), |base| (base, false));
    // Spaces around the text of a `contains` matter, so it is not trimmed.
    let literal = || text(value).map(|_| json_text(value));
    let flags = if base.starts_with("icontains") { "(?i)" } else { "" };
    let has = |part: &str| Check::in_answer(format!("{flags}{}", regex::escape(part)), is_wanted);
    let matches = |pattern: String| Check::in_answer(pattern, is_wanted);
    match base {
        "contains" if is_wanted => task.contains.push(literal()?),
        "contains" | "icontains" => task.checks.push(has(&literal()?)),
        "equals" if is_wanted && task.equals.is_none() => task.equals = Some(text(value)?),
        "equals" => task.checks.push(matches(format!("^{}$", regex::escape(&text(value)?)))),
        "starts-with" => task.checks.push(matches(format!("^{}", regex::escape(&literal()?)))),
        "regex" => task.checks.push(matches(from_javascript(&literal()?, "")?)),
        "contains-any" | "icontains-any" | "contains-all" | "icontains-all" => {
            let checks = parts(value)?.iter().map(|part| has(part)).collect();
            // "Not all" is "any is absent", and "not any" is "all are absent".
            if base.ends_with("any") == is_wanted {
                task.checks.push(Check::AnyOf { checks });
            } else {
                task.checks.extend(checks);
            }
        }
        // With a value, it is a check against a JSON schema.
        "is-json" if is_wanted && value.is_null() => task.json = true,
        "llm-rubric" | "g-eval" | "model-graded-closedqa" if is_wanted && !value.is_null() => {
            task.expectations.extend(list(value).iter().map(text).collect::<Option<Vec<_>>>()?);
        }
        "llm-rubric" => {
            task.expectations.push(format!("This is not true of the answer: {}", text(value)?));
        }
        "factuality" | "model-graded-factuality" if is_wanted => {
            task.expectations.push(format!("The answer agrees with these facts: {}", text(value)?));
        }
        _ => return None,
    }
    Some(())
}

/// Reads a list, or text with commas between its parts.
fn parts(value: &Value) -> Option<Vec<String>> {
    let parts: Vec<_> = match value.as_str() {
        Some(text) => text.split(',').map(|part| part.trim().to_owned()).collect(),
        None => list(value).iter().map(json_text).collect(),
    };
    (!parts.is_empty() && !parts.iter().any(String::is_empty)).then_some(parts)
}

/// Returns a row of a CSV file as a test. Each `__expected` column is an assertion such as
/// `icontains: paris`, and each ordinary column is a variable.
pub(super) fn test_of_row(row: &Value) -> Value {
    let mut vars = Map::new();
    let mut assertions = Vec::new();
    for (heading, cell) in row.as_object().into_iter().flatten() {
        if heading.starts_with("__expected") {
            assertions.push(assertion_of_cell(&json_text(cell)));
        } else if !heading.starts_with("__") {
            vars.insert(heading.clone(), cell.clone());
        }
    }
    json!({ "vars": vars, "assert": assertions })
}

/// A cell that does not begin with a type is text that the answer must equal.
fn assertion_of_cell(cell: &str) -> Value {
    const PLAIN_TYPES: &str =
        "contains icontains equals regex similar javascript fn python factuality latency cost";
    let (start, value) = cell.split_once(':').unwrap_or((cell, ""));
    let kind = start.split('(').next().unwrap_or_default();
    let is_hyphenated =
        ["not-", "is-", "contains-", "icontains-", "starts-", "llm-", "model-", "g-"]
            .iter()
            .any(|prefix| kind.starts_with(prefix));
    match kind {
        "grade" => json!({ "type": "llm-rubric", "value": value.trim() }),
        "file" => json!({ "type": "javascript" }),
        _ if is_hyphenated || PLAIN_TYPES.split(' ').any(|plain| plain == kind) => {
            json!({ "type": kind, "value": text(&value.into()) })
        }
        _ => json!({ "type": "equals", "value": cell }),
    }
}
