//! Claude Code's settings.

use serde_json::{Value, json};

use super::settings::{Edits, at, list};
use super::{DECIDING, SKILL, SKILL_TEXT, VARIABLE, add_hooks, server_arguments};
use crate::failure::Outcome;

/// Adds evoledger's MCP server to the project's list.
pub(super) fn add_server(edits: &mut Edits<'_>, name: &str) -> Outcome {
    edits.json(".mcp.json", |settings| {
        let server =
            at(settings, &["mcpServers", SKILL]).filter(|server| server.get("url").is_none())?;
        let command = at(server, &["command"])?;
        if command.is_null() {
            *command = json!("evoledger");
        }
        let arguments = list(server, &["args"])?;
        *arguments = server_arguments(arguments.iter().filter_map(Value::as_str), name)
            .into_iter()
            .map(Value::from)
            .collect();
        Some(())
    })
}

pub(super) fn set_up(edits: &mut Edits<'_>, name: &str) -> Outcome {
    // These go in the local settings, because the agent's key is on this machine only.
    edits.json(".claude/settings.local.json", |settings| {
        *at(settings, &["env", VARIABLE])? = json!(name);
        let enabled = list(settings, &["enabledMcpjsonServers"])?;
        if !enabled.contains(&json!(SKILL)) {
            enabled.push(json!(SKILL));
        }
        let denied = list(settings, &["permissions", "deny"])?;
        for rule in DECIDING.map(|command| Value::from(format!("Bash(evoledger {command} *)"))) {
            if !denied.contains(&rule) {
                denied.push(rule);
            }
        }
        add_hooks(settings, name)
    })?;
    edits.create(".claude/skills/evoledger/SKILL.md", SKILL_TEXT);
    Ok(())
}
