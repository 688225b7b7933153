//! Codex's lines. Its stream and its session files have different shapes.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::lines::{end_of, items, tagged, text};
use super::loads::{script_of, skills_read_by, without_plugin};
use super::{ToolCall, Turn};

/// Parts of the errors after which no other call can work, in lower case. Codex gives no codes.
const FATAL_ERRORS: &[&str] = &[
    "bwrap:",
    "credit",
    "environment variable",
    "error loading config",
    "log in",
    "model is not supported",
    "model_not_found",
    "quota",
    "sandbox helper failed",
    "sign in",
    "status 401",
    "status 402",
    "status 403",
    "status 404",
    "usage limit",
];

/// What comes between an editor's notes on open files and the person's words.
const AFTER_EDITOR_NOTES: &str = "## My request for Codex:";

/// Finds each command in a call's input, which is JSON or JavaScript, as a JSON string or list.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    Regex::new(&format!(r#"\b(?:cmd|command)"?\s*:\s*({string}|\[(?:\s*{string}\s*,?)*\])"#))
        .expect("the pattern is valid")
});

/// Returns the payload of a session file's entry, if the entry is of this kind.
fn payload<'a>(entry: &'a Value, kind: &str) -> Option<&'a Value> {
    (entry["type"] == kind).then(|| &entry["payload"])
}

/// Returns whether an entry begins a turn, with or without a prompt.
pub(super) fn starts_turn(entry: &Value) -> bool {
    payload(entry, "event_msg").is_some_and(|event| event["type"] == "task_started")
        || prompt(entry).is_some()
}

/// Returns whether an entry is what a tool call gave back.
pub(super) fn is_result(entry: &Value) -> bool {
    payload(entry, "response_item")
        .is_some_and(|item| text(&item["type"]).ends_with("_call_output"))
}

/// Returns whether an entry says that the file is a subagent's, whose prompts a model wrote.
pub(super) fn opens_subagent_session(entry: &Value) -> bool {
    payload(entry, "session_meta").is_some_and(|session| !session["source"]["subagent"].is_null())
}

/// Returns what the person typed, if the entry is a prompt of theirs. Events hold only that, while
/// messages with the user's role also hold what Codex injects.
pub(super) fn prompt(entry: &Value) -> Option<String> {
    let event = payload(entry, "event_msg")?;
    let words = match event["type"].as_str()? {
        "user_message" => text(&event["message"]),
        "item_completed" if event["item"]["type"] == "UserMessage" => {
            text(&event["item"]["content"])
        }
        _ => return None,
    };
    Some(words.split_once(AFTER_EDITOR_NOTES).map_or(&*words, |(_, own)| own).trim().to_owned())
}

/// Pairs a session file's calls with their results, to tell which skills were loaded.
#[derive(Default)]
pub(super) struct Loads {
    /// The skills that each unanswered call would load, by the call's id.
    pending: HashMap<String, Vec<String>>,
}

impl Loads {
    /// Takes the next entry, and returns the skills whose loading it reports.
    pub(super) fn after(&mut self, entry: &Value) -> Vec<String> {
        let item = &entry["payload"];
        if is_result(entry) {
            // Versions differ in how they mark a failure, but a skill's text has its front matter.
            let skills = self.pending.remove(&text(&item["call_id"]));
            return skills
                .filter(|_| text(&item["output"]).contains("description:"))
                .unwrap_or_default();
        }
        match item["type"].as_str() {
            // Newer versions record each command that ran, however the model's code built it.
            Some("item_completed") if item["item"]["exit_code"] == 0 => {
                skills_read_by(&script(&item["item"]["command"]))
            }
            Some("function_call" | "custom_tool_call") => {
                let input = text(&item["arguments"]) + &text(&item["input"]);
                let commands = (COMMAND.captures_iter(&input))
                    .filter_map(|found| serde_json::from_str(&found[1]).ok());
                let skills = commands.flat_map(|command| skills_read_by(&script(&command)));
                self.pending.insert(text(&item["call_id"]), skills.collect());
                Vec::new()
            }
            // This is what Codex pastes in for `$name`.
            Some("message") if item["role"] == "user" => items(&item["content"])
                .filter_map(|block| {
                    tagged(block["text"].as_str()?.strip_prefix("<skill>")?, "name")
                })
                .map(|name| without_plugin(name).to_owned())
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// Returns the script of a command in a session file, which is a string or a list of words.
fn script(command: &Value) -> String {
    let words: Vec<_> = items(command).map(text).collect();
    command.as_str().map_or_else(|| script_of(&words), str::to_owned)
}

/// Fills in `turn` from the stream of `codex exec --json`. Its answer is left alone if there is no end.
pub(super) fn read_stream(entries: impl Iterator<Item = Value>, turn: &mut Turn) {
    let mut last_message = None;
    for entry in entries {
        let item = &entry["item"];
        match entry["type"].as_str() {
            Some("item.completed") if item["type"] == "agent_message" => {
                last_message = item["text"].as_str().map(str::to_owned);
            }
            Some("item.completed") => read_item(item, turn),
            Some("turn.completed") => {
                let count = |name: &str| entry["usage"][name].as_u64();
                turn.tokens = count("input_tokens").zip(count("output_tokens"));
                turn.answer = last_message.take().ok_or("codex ended with no answer".to_owned());
            }
            // Codex tries again after some errors, and a later end then replaces this one.
            Some("error") => turn.answer = Err(end_of(&text(&entry["message"]))),
            Some("turn.failed") => turn.answer = Err(end_of(&text(&entry["error"]["message"]))),
            _ => {}
        }
    }
    if let Err(reason) = &turn.answer {
        let reason = reason.to_lowercase();
        turn.is_fatal = FATAL_ERRORS.iter().any(|part| reason.contains(part));
    }
}

fn read_item(item: &Value, turn: &mut Turn) {
    let failed = item["status"] != "completed";
    let mut record = |tool: &str, input: Value, failure: &str| {
        let error = failed.then(|| end_of(failure));
        turn.calls.push(ToolCall { tool: tool.to_owned(), input: input.to_string(), error });
    };
    match item["type"].as_str() {
        Some("command_execution") => {
            let line = text(&item["command"]);
            let script = shlex::split(&line).map_or(line, |words| script_of(&words));
            let output = text(&item["aggregated_output"]);
            let failure = format!("Exit code {}\n{output}", item["exit_code"]);
            record("Bash", json!({"command": script}), &failure);
            if !failed {
                turn.loaded.extend(skills_read_by(&script));
            }
        }
        Some("file_change") => {
            for change in items(&item["changes"]) {
                let input = json!({"file_path": change["path"], "kind": change["kind"]});
                record("Edit", input, "the patch was not applied");
            }
        }
        Some("collab_tool_call") if item["tool"] == "spawn_agent" => {
            record("Agent", json!({"prompt": item["prompt"]}), "the subagent did not start");
        }
        _ => {}
    }
}
