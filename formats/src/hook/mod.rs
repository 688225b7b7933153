//! What Claude Code and Codex tell a hook, and what a hook can answer. Both use the same JSON.

mod writes;

use std::io::Read;
use std::path::PathBuf;

use evoledger_schemas::sessions::SessionId;
use serde_json::{Value, json};

use self::writes::{patched_files, written_by};
use crate::agents::Agent;
use crate::transcript::without_plugin;

/// The events that evoledger's hook runs at, each with the tools that it is limited to.
pub const EVENTS: [(&str, Option<&str>); 5] = [
    ("SessionStart", None),
    ("PreToolUse", Some("Write|Edit|MultiEdit|NotebookEdit|Bash|apply_patch")),
    ("SubagentStop", None),
    ("Stop", None),
    ("SessionEnd", None),
];

/// The moment in a session at which a hook runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Occasion {
    /// The session starts, or is resumed.
    Start,
    /// A tool is about to write to these paths, as far as its input tells.
    Writing(Vec<PathBuf>),
    /// A subagent has finished.
    SubagentStop {
        /// The subagent's own session file.
        transcript: Option<PathBuf>,
        /// The name of the file that defines the subagent.
        name: Option<String>,
    },
    /// A turn has ended.
    Stop,
    /// The session has ended.
    End,
}

/// One call of a hook. Nothing that the person or the model said is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// Why the hook runs.
    pub occasion: Occasion,
    /// The session, and the agent that runs it. A subagent's calls have its parent's session.
    pub session: Option<(SessionId, Agent)>,
    /// The session's file.
    pub transcript: Option<PathBuf>,
}

impl Call {
    /// Reads a hook's input. What is not understood counts as the end of a turn.
    pub fn read(input: impl Read) -> Self {
        let first = serde_json::Deserializer::from_reader(input).into_iter().next();
        let input: Value = first.and_then(Result::ok).unwrap_or_default();
        let path = |name: &str| input[name].as_str().map(PathBuf::from);
        let occasion = match input["hook_event_name"].as_str() {
            Some("SessionStart") => Occasion::Start,
            Some("PreToolUse") => {
                let cwd = path("cwd").unwrap_or_default();
                Occasion::Writing(targets(&input).iter().map(|path| cwd.join(path)).collect())
            }
            Some("SubagentStop") => Occasion::SubagentStop {
                transcript: path("agent_transcript_path"),
                name: input["agent_type"].as_str().map(|name| without_plugin(name).to_owned()),
            },
            Some("SessionEnd") => Occasion::End,
            _ => Occasion::Stop,
        };
        let transcript = path("transcript_path");
        let id = input["session_id"].as_str().and_then(|id| id.parse::<SessionId>().ok());
        // Neither agent gives its name, but only Claude Code names the file after the id alone.
        let stem = transcript.as_ref().and_then(|path| path.file_stem()?.to_str());
        let session = id.map(|id| {
            let agent = if stem == Some(id.as_str()) { Agent::Claude } else { Agent::Codex };
            (id, agent)
        });
        Self { occasion, session, transcript }
    }
}

impl Agent {
    /// What a person must do before the agent runs a project's hooks.
    pub fn hook_advice(self) -> &'static str {
        match self {
            Self::Claude => "restart it in this project, and trust the folder when it asks",
            Self::Codex => {
                "trust the project when it asks, then type /hooks and trust each hook, since it \
                 skips the others in silence"
            }
        }
    }
}

fn targets(input: &Value) -> Vec<PathBuf> {
    let given = |name: &str| input["tool_input"][name].as_str();
    let command = given("command").unwrap_or_default();
    match input["tool_name"].as_str() {
        Some("apply_patch") => patched_files(command),
        Some("Bash") => written_by(command),
        Some("Write" | "Edit" | "MultiEdit" | "NotebookEdit") => {
            given("file_path").or(given("notebook_path")).map(PathBuf::from).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// The answer that shows the person a message.
pub fn message(text: &str) -> Value {
    json!({ "systemMessage": text })
}

/// The answer to a session's start after its skills may have changed, with any message for the person.
/// Claude Code has read its skills before the hook runs, and would go on with the old ones.
pub fn after_sync(agent: Option<Agent>, text: Option<&str>) -> Option<Value> {
    let mut answer = text.map(message);
    if agent == Some(Agent::Claude) {
        answer.get_or_insert(json!({}))["hookSpecificOutput"] =
            json!({ "hookEventName": "SessionStart", "reloadSkills": true });
    }
    answer
}

/// The answer that keeps a tool from running, and tells the model why.
pub fn denial(reason: &str) -> Value {
    json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    }})
}
