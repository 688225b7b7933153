//! skill-creator's `evals.json` and routing lists. Models and people write these files freehand, so
//! each field goes by several names.

use serde_json::Value;

use super::collector::{Collector, Taken, short_hash};
use super::files::Tree;
use super::values::{first_text, flag, list, text};
use super::{Task, assertions, inputs};
use crate::error::Result;

pub(super) const PROMPT: &[&str] = &["prompt", "query", "question", "input", "task"];
const ID: &[&str] = &["id", "eval_id", "name", "eval_name"];
const EXPECTED: &[&str] = &["expected_output", "ground_truth"];
const EXPECTATIONS: &[&str] =
    &["expectations", "assertions", "expected_behavior", "evaluation_criteria"];
const OTHER: &[&str] = &["files", "should_trigger", "description", "notes", "note"];
/// How the name of an unknown key begins if the key is a check of the author's own harness.
const CHECK_PREFIXES: &[&str] = &["must", "expected", "required", "forbidden", "check", "rubric"];

pub(super) fn read(
    tree: &Tree<'_>,
    path: &str,
    items: &[Value],
    out: &mut Collector,
) -> Result<()> {
    let skill = tree.skill_name(path);
    for item in items {
        let task = task(item, skill.as_deref(), out);
        let id = id(item, &task);
        out.add(&id, with_files(tree, path, item, task))?;
    }
    Ok(())
}

/// A routing list and the `evals.json` beside it may both count from 1, so their ids differ in kind.
fn id(item: &Value, task: &Task) -> String {
    let kind = if task.is_routing() { "routing" } else { "eval" };
    match first_text(item, ID) {
        Some(number) if number.bytes().all(|b| b.is_ascii_digit()) => format!("{kind}-{number}"),
        Some(name) => name,
        None => format!("{kind}-{}", short_hash(&task.input)),
    }
}

fn task(item: &Value, skill: Option<&str>, out: &mut Collector) -> Task {
    let mut task = Task {
        input: first_text(item, PROMPT).unwrap_or_default(),
        loads: flag(&item["should_trigger"]),
        ..Task::default()
    };
    for (key, value) in item.as_object().into_iter().flatten() {
        let name = key.as_str();
        if EXPECTATIONS.contains(&name) {
            match value.as_object() {
                Some(named) => {
                    named.values().for_each(|one| task.weighing(one, |task| expectation(one, task)))
                }
                None => list(value)
                    .iter()
                    .for_each(|one| task.weighing(one, |task| expectation(one, task))),
            }
        } else if name == "expected_skill" {
            // Null says that no skill is called for. A skill other than this one is no check of it.
            let is_this_skill = skill.is_some() && value.as_str() == skill;
            task.loads = task.loads.or((value.is_null() || is_this_skill).then_some(is_this_skill));
        } else if list(value).is_empty() || [PROMPT, ID, OTHER].iter().any(|k| k.contains(&name)) {
            continue;
        } else if EXPECTED.contains(&name) {
            let prose = text(value).or_else(|| (!value.is_string()).then(|| value.to_string()));
            task.reference = task.reference.take().or(prose);
        } else if CHECK_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            task.cannot_run.push(key.clone());
        } else {
            out.ignore_key(key);
        }
    }
    if task.expectations.is_empty() {
        task.expectations.extend(task.reference.take());
    }
    task
}

/// Adds one entry of `expectations` or `assertions`. One that is said in words goes to the judge, as
/// it does in skill-creator, along with any pattern that its author put beside the words.
fn expectation(entry: &Value, task: &mut Task) {
    let words = first_text(entry, &["text", "description", "assertion", "check", "criterion"]);
    let kind = text(&entry["type"]);
    let details = ["pattern", "patterns", "phrase", "value"].iter().find_map(|key| entry.get(key));
    match (words, kind, details) {
        (Some(words), Some(kind), Some(details)) => {
            task.expectations.push(format!("{words} ({kind}: {details})"));
        }
        (Some(words), ..) => task.expectations.push(words),
        (None, Some(kind), details) => {
            assertions::add(&kind.replace('_', "-"), details.unwrap_or(&Value::Null), task);
        }
        (None, None, _) if entry.is_object() || entry.is_array() => {
            task.cannot_run.push(text(&entry["name"]).unwrap_or_else(|| "assertion".to_owned()));
        }
        (None, None, _) => task.expectations.extend(text(entry)),
    }
}

fn with_files(tree: &Tree<'_>, path: &str, item: &Value, mut task: Task) -> Taken {
    if task.input.is_empty() {
        return Err("it has no prompt".to_owned());
    }
    let declared = list(&item["files"]).iter().map(|entry| {
        let reference = text(entry).or_else(|| text(&entry["path"]));
        reference.ok_or_else(|| "one of its files has no path".to_owned())
    });
    let declared = declared.collect::<Result<Vec<_>, _>>()?;
    task.files = inputs::gather(tree, path, &declared, &task.input)?;
    Ok(task)
}
