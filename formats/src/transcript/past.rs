//! Finding, in an agent's session file, the tasks for which a skill was loaded.

use std::io::BufRead;

use super::lines::entries;
use super::{claude, codex, is_loaded_by_prompt};
use crate::agents::Agent;

/// Something that a person once asked an agent to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PastTask {
    /// The person's own words. They may hold secrets.
    pub input: String,
    /// The folder in which the agent was working.
    pub cwd: Option<String>,
}

/// Returns the person's prompt for each turn in which `skill` was loaded, from a session file of
/// either agent. For `/skill ARGUMENTS`, that is the arguments. A subagent's own file gives none.
pub fn past_tasks(transcript: impl BufRead, skill: &str) -> Vec<PastTask> {
    let mut tasks = Vec::new();
    let mut claude_loads = claude::Loads::default();
    let mut codex_loads = codex::Loads::default();
    let mut cwd = None;
    // The latest prompt, until the skill is loaded for it.
    let mut waiting = None;
    for entry in entries(transcript) {
        if codex::opens_subagent_session(&entry) {
            return Vec::new();
        }
        // A command in Codex's file has a `cwd` too, but further down.
        if let Some(folder) = entry["cwd"].as_str().or(entry["payload"]["cwd"].as_str())
            && entry["type"] != "event_msg"
        {
            cwd = Some(folder.to_owned());
        }
        let loaded = [claude_loads.after(&entry), codex_loads.after(&entry)].concat();
        let mut is_loaded = loaded.iter().any(|name| name == skill);
        if let Some(mut input) = claude::prompt(&entry).or_else(|| codex::prompt(&entry)) {
            if is_loaded_by_prompt(Agent::Claude, &input, skill) {
                let arguments = input.split_once(char::is_whitespace).unwrap_or_default().1;
                input = arguments.trim().to_owned();
                is_loaded = true;
            }
            waiting = (!input.is_empty()).then(|| PastTask { input, cwd: cwd.clone() });
        }
        if is_loaded {
            tasks.extend(waiting.take());
        }
    }
    tasks
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn inputs(entries: &[Value]) -> Vec<String> {
        let file: Vec<_> = entries.iter().map(Value::to_string).collect();
        let tasks = past_tasks(file.join("\n").as_bytes(), "pdf");
        assert!(tasks.iter().all(|task| task.cwd.as_deref() == Some("/p")));
        tasks.into_iter().map(|task| task.input).collect()
    }

    #[test]
    fn claudes_tasks_are_the_persons_own_words() {
        let user =
            |words: &str| json!({"type": "user", "cwd": "/p", "message": {"content": words}});
        let marked =
            |mark: &str| json!({"type": "user", mark: true, "message": {"content": "No."}});
        let call =
            json!({"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": "pdf"}});
        let call = json!({"type": "assistant", "message": {"content": [call]}});
        let done = json!({"type": "tool_result", "tool_use_id": "1"});
        let done = json!({"type": "user", "message": {"content": [done]}});
        let session = [
            user("Hello."),
            user("<system-reminder>No.</system-reminder>\nSplit <b>it</b>."),
            marked("isCompactSummary"),
            marked("isSidechain"),
            user("<task-notification>No.</task-notification>"),
            call.clone(),
            done.clone(),
            marked("isMeta"),
            call.clone(),
            done.clone(),
            user("<command-name>/kit:pdf</command-name>\n<command-args>Merge.</command-args>"),
            user("Thanks."),
            user("<command-message>pdf</command-message>\n<command-name>/pdf</command-name>"),
            call,
            done,
        ];
        assert_eq!(inputs(&session), ["Split <b>it</b>.", "Merge."]);
    }

    #[test]
    fn codex_tasks_are_found_in_old_and_new_files_but_not_in_a_subagents() {
        let event = |payload: Value| json!({"type": "event_msg", "payload": payload});
        let item = |payload: Value| json!({"type": "response_item", "payload": payload});
        let completed = |item: Value| event(json!({"type": "item_completed", "item": item}));
        let asked = |words: &str| event(json!({"type": "user_message", "message": words}));
        let arguments = r#"{"command":["bash","-lc","cat pdf/SKILL.md"]}"#;
        let call = item(json!({"type": "function_call", "call_id": "1", "arguments": arguments}));
        let output = |said: &str| {
            item(json!({"type": "function_call_output", "call_id": "1", "output": said}))
        };
        let pasted = json!([{"text": "<skill>\n<name>pdf</name>"}]);
        let mut session = [
            json!({"type": "session_meta", "payload": {"cwd": "/p", "source": "cli"}}),
            asked("Fail."),
            call.clone(),
            output("No such file"),
            asked("# Context from my IDE setup:\n\n## My request for Codex:\nSplit."),
            call,
            output("---\ndescription: PDFs"),
            completed(json!({"type": "UserMessage", "content": [{"text": "Merge."}]})),
            completed(json!({"command": ["sh", "-c", "cat pdf/SKILL.md"], "exit_code": 0})),
            asked("Use $pdf."),
            item(json!({"type": "message", "role": "user", "content": pasted})),
        ];
        assert_eq!(inputs(&session), ["Split.", "Merge.", "Use $pdf."]);
        session[0]["payload"]["source"] = json!({"subagent": "review"});
        assert!(inputs(&session).is_empty());
    }
}
