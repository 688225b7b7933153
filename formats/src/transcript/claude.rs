//! Claude Code's lines. Its stream and its session files hold messages of the same shape.

use std::collections::HashMap;

use serde_json::Value;

use super::lines::{end_of, items, tagged, text};
use super::loads::{skill_at, skills_read_by, without_plugin};
use super::{ToolCall, Turn};

/// The kinds of API error after which no other call can work.
const FATAL_ERRORS: &[&str] = &["authentication_failed", "billing_error", "model_not_found"];

/// The tags around what Claude Code, or an editor, adds to a message of the person's.
const INJECTED_TAGS: &[&str] = &[
    "bash-input",
    "bash-stderr",
    "bash-stdout",
    "ide_opened_file",
    "ide_selection",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "system-reminder",
    "task-notification",
];

/// Returns whether an entry is the user's in the main conversation. Claude Code files what it
/// injects itself, and a subagent's prompt, as the user's too, but marks them.
pub(super) fn is_from_user(entry: &Value) -> bool {
    let marks = ["isMeta", "isSidechain", "isCompactSummary"];
    entry["type"] == "user" && marks.iter().all(|mark| entry[mark] != true)
}

/// Returns the tool results in an entry. They too are filed as the user's.
pub(super) fn results(entry: &Value) -> impl Iterator<Item = &Value> {
    blocks(entry, "tool_result")
}

fn blocks<'a>(entry: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&entry["message"]["content"]).filter(move |block| block["type"] == kind)
}

/// Returns what the person typed, if the entry is a prompt of theirs. A slash command is returned as
/// it was typed, and a picture alone as an empty string.
pub(super) fn prompt(entry: &Value) -> Option<String> {
    if !is_from_user(entry) || results(entry).next().is_some() {
        return None;
    }
    let mut words = text(&entry["message"]["content"]);
    for tag in INJECTED_TAGS {
        while let Some(inside) = tagged(&words, tag) {
            words = words.replace(&format!("<{tag}>{inside}</{tag}>"), "");
        }
    }
    let words = words.trim();
    if words.starts_with("<command-") {
        let name = tagged(words, "command-name")?.trim_start_matches('/');
        return Some(format!("/{name} {}", tagged(words, "command-args").unwrap_or_default()));
    }
    let is_injected = words.is_empty() || words.starts_with("[Request interrupted by user");
    (!is_injected || blocks(entry, "image").next().is_some()).then(|| words.to_owned())
}

/// Pairs calls with their results, to tell which skills were loaded.
#[derive(Default)]
pub(super) struct Loads {
    /// The skills that each unanswered call would load, by the call's id.
    pending: HashMap<String, Vec<String>>,
}

impl Loads {
    /// Takes the next entry, and returns the skills whose loading it reports.
    pub(super) fn after(&mut self, entry: &Value) -> Vec<String> {
        for call in blocks(entry, "tool_use") {
            let given = |name: &str| call["input"][name].as_str().unwrap_or_default();
            let skills = match call["name"].as_str() {
                Some("Skill") => vec![without_plugin(given("skill")).to_owned()],
                Some("Read") => skill_at(given("file_path")).into_iter().collect(),
                Some("Bash") => skills_read_by(given("command")),
                _ => continue,
            };
            self.pending.insert(text(&call["id"]), skills);
        }
        let succeeded = results(entry).filter(|result| result["is_error"] != true);
        succeeded
            .filter_map(|result| self.pending.remove(&text(&result["tool_use_id"])))
            .flatten()
            .collect()
    }
}

/// Fills in `turn` from the stream of `claude --print`. Its answer is left alone if there is no end.
pub(super) fn read_stream(entries: impl Iterator<Item = Value>, turn: &mut Turn) {
    let mut loads = Loads::default();
    let mut places = HashMap::new();
    let mut no_sandbox = None;
    for entry in entries {
        turn.loaded.extend(loads.after(&entry));
        for call in blocks(&entry, "tool_use") {
            places.insert(text(&call["id"]), turn.calls.len());
            let input = call["input"].to_string();
            turn.calls.push(ToolCall { tool: text(&call["name"]), input, error: None });
        }
        for failure in results(&entry).filter(|result| result["is_error"] == true) {
            let said = text(&failure["content"]);
            // A command's own output cannot pass for this, since it comes after "Exit code".
            if said.starts_with("Sandbox is required but") {
                no_sandbox = Some(said.clone());
            }
            if let Some(&place) = places.get(&text(&failure["tool_use_id"])) {
                turn.calls[place].error = Some(end_of(&said));
            }
        }
        match entry["type"].as_str() {
            Some("system") if entry["subtype"] == "init" && turn.model.is_none() => {
                turn.model = entry["model"].as_str().map(str::to_owned);
            }
            Some("system") if entry["tag"] == "sandbox_commands_refused" => {
                no_sandbox = Some(text(&entry["content"]));
            }
            Some("assistant") => {
                turn.is_fatal = FATAL_ERRORS.iter().any(|kind| entry["error"] == *kind);
            }
            // A subagent in the background leads to several results. The last has the totals.
            Some("result") => read_result(&entry, turn),
            _ => {}
        }
    }
    // The model goes on to answer without its commands, and that says nothing about the skill.
    if let Some(reason) = no_sandbox {
        turn.answer = Err(reason);
        turn.is_fatal = true;
    }
}

fn read_result(result: &Value, turn: &mut Turn) {
    turn.cost = result["total_cost_usd"].as_f64();
    // Unlike `usage`, this includes subagents.
    let models = result["modelUsage"].as_object();
    turn.tokens = models.map(|models| {
        let total = |names: &[&str]| {
            let counts = models
                .values()
                .flat_map(|used| names.iter().filter_map(|name| used[name].as_u64()));
            counts.fold(0, u64::saturating_add)
        };
        let input = total(&["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]);
        (input, total(&["outputTokens"]))
    });
    turn.is_fatal |= result["startup_failure_reason"].is_string();

    // An API error has the subtype "success" too.
    let is_success = result["subtype"] == "success" && result["is_error"] == false;
    turn.answer = match result["result"].as_str() {
        // Claude Code answered by itself, as it does for a slash command that it does not know.
        Some(said) if is_success && models.is_some_and(|models| models.is_empty()) => {
            Err(format!("claude did not ask the model: {}", end_of(said)))
        }
        Some(said) if is_success => Ok(said.to_owned()),
        Some(said) if !said.is_empty() => Err(end_of(said)),
        _ => Err(match result["errors"][0].as_str() {
            Some(error) => end_of(error),
            None => format!("claude ended with no answer ({})", text(&result["subtype"])),
        }),
    };
}
