//! Turning the graders of `claude plugin eval` into checks.

use serde_json::{Value, json};

use super::collector::Collector;
use super::pattern::{compile, from_javascript};
use super::values::{flag, text};
use super::{Call, Check, Target, Task, Times};

const TRACE: &str = "A pattern on the trace sees the tool calls and the answer, but not the \
                     tools' results or earlier messages.";

/// Adds a grader to a task. `body` is the text under the front matter of its file, and `skill` is
/// the name of the skill that the case is in.
pub(super) fn add(
    name: &str,
    grader: &Value,
    body: &str,
    skill: Option<&str>,
    task: &mut Task,
    out: &mut Collector,
) {
    let kind = grader["type"].as_str().unwrap_or("no type");
    if kind == "llm"
        && let Some(expectation) = expectation(grader, body)
    {
        task.expectations.push(expectation);
        return;
    }
    match check(kind, grader, body) {
        Some(Check::Tool { call, times: times @ (Times::SOME | Times::NEVER) })
            if task.loads.is_none() && is_load(&call, skill) =>
        {
            task.loads = Some(times == Times::SOME);
        }
        Some(check) => {
            if matches!(check, Check::Pattern { target: Target::Trace, .. }) {
                out.remark(TRACE);
            }
            task.checks.push(check);
        }
        None => task.cannot_run.push(format!("{name} ({kind})")),
    }
}

fn expectation(grader: &Value, body: &str) -> Option<String> {
    let criteria = text(&grader["criteria"]).or_else(|| text(&body.into()))?;
    Some(match target(&grader["focus"])? {
        Target::Answer => criteria,
        focus => format!("Judging by {focus}: {criteria}"),
    })
}

/// Returns `None` for a grader that cannot be run as it is written.
fn check(kind: &str, grader: &Value, body: &str) -> Option<Check> {
    Some(match kind {
        "regex" => {
            let flags = grader["flags"].as_str().unwrap_or_default();
            let times = match grader["match"].as_str().unwrap_or("contains") {
                "contains" => Times::SOME,
                "not_contains" => Times::NEVER,
                count => count.strip_prefix("count:")?.to_owned().try_into().ok()?,
            };
            let pattern = from_javascript(grader["pattern"].as_str().unwrap_or(body), flags)?;
            Check::Pattern { pattern, target: target(&grader["target"])?, times }
        }
        "tool_used" => {
            let bound = |key: &str| text(&grader[key]).map(|n| n.parse()).transpose().ok();
            let times = Times { min: bound("min")?.unwrap_or(1), max: bound("max")? };
            Check::Tool { call: call(grader)?, times }
        }
        "tool_order" => {
            Check::Order { before: call(&grader["before"])?, after: call(&grader["after"])? }
        }
        "file_exists" => Check::File {
            path: text(&grader["path"])?,
            times: Times::of_presence(flag(&grader["exists"]).unwrap_or(true)),
        },
        _ => return None,
    })
}

fn target(value: &Value) -> Option<Target> {
    match value.as_str() {
        _ if value.is_null() => Some(Target::Answer),
        Some("last_message") => Some(Target::Answer),
        Some("files") => Some(Target::NewFiles),
        Some("trace") => Some(Target::Trace),
        _ => Some(Target::File(text(&value["path"])?.trim_start_matches("./").to_owned())),
    }
}

/// Reads a tool's name, or a mapping with `tool` and `input_match`.
fn call(value: &Value) -> Option<Call> {
    let input = match value["input_match"].as_str() {
        Some(source) => Some(from_javascript(source, "")?),
        None => None,
    };
    Some(Call { tool: text(value).or_else(|| text(&value["tool"]))?, input })
}

/// Whether a call is the loading of the skill under test. That becomes a routing check, which also
/// works for an agent that has no `Skill` tool.
fn is_load(call: &Call, skill: Option<&str>) -> bool {
    let names_skill = |pattern: &String| {
        let input = skill.map(|skill| json!({ "skill": skill }).to_string());
        input.is_some_and(|input| compile(pattern).is_ok_and(|regex| regex.is_match(&input)))
    };
    call.tool == "Skill" && call.input.as_ref().is_none_or(names_skill)
}
