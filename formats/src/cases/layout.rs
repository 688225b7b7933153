//! Telling which tool's layout a file of cases has. Its content decides, since people name such
//! files as they like.

use serde_json::Value;

use super::assertions::test_of_row;
use super::files::has_extension;
use super::own_layout::{self, ID, INPUT};
use super::skill_creator::PROMPT;
use super::values::list;
use crate::document::{json_values, parse_yaml};
use crate::error::{Error, Result};
use crate::table::Grid;
use crate::text::{bare_name, decode};

/// The keys under which skill-creator's cases and routing lists are found.
const LISTS: &[&str] = &["evals", "test_cases", "queries", "cases", "tests"];
/// Keys that skill-creator's cases and their variants have, and evoledger's own do not.
const THEIR_KEYS: &[&str] =
    &["expected_output", "assertions", "expected_behavior", "ground_truth", "expected_skill"];
/// Keys that evoledger's own cases have, and skill-creator's do not.
const OUR_KEYS: &[&str] =
    &["expected", "equals", "contains", "regex", "json", "slice", "critical", "loads", "writtenby"];

/// A parsed file.
pub(super) enum Layout {
    /// skill-creator's cases or a routing list.
    SkillCreator(Vec<Value>),
    /// A promptfoo config. A file that has only tests is given as a config with those `tests`.
    Promptfoo(Value),
    /// A table in evoledger's own layout, as its rows.
    Table(Vec<(String, Value)>),
    /// Anything else, which is in evoledger's own layout if it holds cases at all.
    Other { documents: Vec<Value>, aliased: Vec<Value> },
}

impl Layout {
    pub(super) fn of(path: &str, bytes: &[u8]) -> Result<Self> {
        let text = decode(bytes)?;
        let json_error = match json_values(&text) {
            Ok(documents) => return Ok(Self::of_documents(documents, Vec::new())),
            Err(error) => error,
        };
        let yaml = parse_yaml(&text);
        // A case's text may quote a table, so YAML that has cases is never searched for one.
        let has_cases = yaml.as_ref().is_ok_and(|yaml| items(&yaml.documents).any(has_prompt));
        if !has_cases && let Some(table) = Self::of_table(&text)? {
            return Ok(table);
        }
        match yaml {
            Ok(yaml) => Ok(Self::of_documents(yaml.documents, yaml.anchored)),
            Err(_) if has_extension(path, &["json", "jsonl"]) => {
                Err(Error::at("it is not valid JSON", json_error, "correct it at that place"))
            }
            Err(error) => Err(error),
        }
    }

    fn of_table(text: &str) -> Result<Option<Self>> {
        let has = |header: &[String], names: &[&str]| {
            header.iter().any(|name| !name.contains(':') && names.contains(&&*bare_name(name)))
        };
        let is_routing = |header: &[String]| header.iter().any(|name| name == "should_trigger");
        let is_promptfoo = |header: &[String]| header.iter().any(|h| h.starts_with("__expected"));
        let grid = Grid::find(text, |header| {
            (has(header, ID) && has(header, INPUT)) || is_routing(header) || is_promptfoo(header)
        })?;
        Ok(grid.map(|grid| {
            let rows = own_layout::rows(&grid);
            if is_promptfoo(&grid.header) {
                let tests = rows.iter().map(|(_, row)| test_of_row(row));
                Self::promptfoo_tests(tests.collect())
            } else if is_routing(&grid.header) {
                Self::SkillCreator(rows.into_iter().map(|(_, row)| row).collect())
            } else {
                Self::Table(rows)
            }
        }))
    }

    fn of_documents(documents: Vec<Value>, aliased: Vec<Value>) -> Self {
        let cases: Vec<_> = items(&documents).collect();
        let any_has = |key: &str| cases.iter().any(|case| case.get(key).is_some());
        let top = documents.first().unwrap_or(&Value::Null);
        let is_ours = cases.iter().any(|case| has_key(case, OUR_KEYS));
        let is_theirs = THEIR_KEYS.iter().any(|key| any_has(key))
            || cases.iter().any(|case| case["files"].is_array())
            || (top.get("skill_name").is_some() && any_has("expectations"));
        // The results of a routing run repeat each query, with the rate at which it triggered.
        let is_routing = any_has("should_trigger") && !any_has("trigger_rate");
        let refers_to_tests = list(&top["tests"]).iter().any(Value::is_string);

        if cases.iter().any(|case| has_prompt(case))
            && (top.get("evals").is_some() || is_routing || (is_theirs && !is_ours))
        {
            Self::SkillCreator(cases.into_iter().cloned().collect())
        } else if top.get("tests").is_some()
            && (any_has("vars") || any_has("assert") || refers_to_tests)
        {
            Self::Promptfoo(top.clone())
        } else if any_has("vars") {
            Self::promptfoo_tests(cases.into_iter().cloned().collect())
        } else {
            Self::Other { documents, aliased }
        }
    }

    fn promptfoo_tests(tests: Value) -> Self {
        Self::Promptfoo(Value::from_iter([("tests", tests)]))
    }

    /// Whether a file that nobody named as one of cases has cases all the same. A list of inputs
    /// with no checks of ours is taken for another tool's data.
    pub(super) fn has_cases(&self) -> bool {
        let is_ours = |case: &Value| {
            has_key(case, ID)
                && has_key(case, INPUT)
                && (has_key(case, OUR_KEYS) || has_key(case, &["expectations", "checks"]))
        };
        match self {
            Self::SkillCreator(_) | Self::Promptfoo(_) => true,
            Self::Table(rows) => rows.iter().any(|(_, row)| is_ours(row)),
            Self::Other { documents, .. } => items(documents).any(is_ours),
        }
    }
}

/// Whatever may be a case in some documents.
fn items(documents: &[Value]) -> impl Iterator<Item = &Value> {
    documents.iter().flat_map(|top| {
        list(LISTS.iter().map(|key| &top[key]).find(|value| value.is_array()).unwrap_or(top))
    })
}

fn has_prompt(case: &Value) -> bool {
    has_key(case, PROMPT)
}

fn has_key(case: &Value, names: &[&str]) -> bool {
    case.as_object().is_some_and(|case| case.keys().any(|key| names.contains(&&*bare_name(key))))
}
