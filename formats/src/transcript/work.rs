//! What an agent did on one task, apart from what it said.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What an agent did on one task, apart from what it said.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// Whether it loaded the skill under test.
    pub loaded: bool,
    /// Its tool calls, in order.
    pub calls: Vec<ToolCall>,
    /// Each file that it wrote or changed, by its path in the workspace. A file that is not text, or
    /// is too long to keep, has a short description in brackets in place of its content.
    pub files: BTreeMap<String, String>,
}

/// One use of a tool by an agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// The tool's name, as Claude Code has it: Codex's shell is `Bash`, and its patches are `Edit`.
    pub tool: String,
    /// What the tool was given, as JSON.
    pub input: String,
    /// The end of what the tool said, if the call failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
