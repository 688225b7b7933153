//! Reading what an agent printed when it was run for one turn.

use std::collections::BTreeSet;

use super::lines::{end_of, entries};
use super::{ToolCall, claude, codex};
use crate::agents::Agent;

/// What came of running an agent for one turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// The agent's last message, or why there is none.
    pub answer: Result<String, String>,
    /// Whether no other run can work either: the person is not logged in or has no credit, the model
    /// is unknown, the sandbox is unavailable, or the program refuses its arguments.
    pub is_fatal: bool,
    /// The tool calls, in order. Codex does not report those of its subagents, nor a command that
    /// fails at once because the sandbox refuses it something.
    pub calls: Vec<ToolCall>,
    /// The skills that those calls loaded, without a plugin's prefix. For a skill that the prompt
    /// names, see [`is_loaded_by_prompt`](super::is_loaded_by_prompt).
    pub loaded: BTreeSet<String>,
    /// The cost in dollars. Codex does not report it.
    pub cost: Option<f64>,
    /// The input tokens, cached ones included, and the output tokens.
    pub tokens: Option<(u64, u64)>,
    /// The model that was asked. Codex does not report it.
    pub model: Option<String>,
}

/// Reads the output of an agent that was started as [`crate::launch`] says. An unknown layout, a
/// stream that was cut off and an API error each give an `Err` as the answer, never an empty one.
pub fn read_turn(agent: Agent, stdout: &str, stderr: &str) -> Turn {
    let unfinished = match end_of(stderr) {
        said if said.is_empty() => format!("{agent} printed no end to its turn"),
        said => format!("{agent} printed no end to its turn: {said}"),
    };
    let mut turn = Turn {
        answer: Err(unfinished),
        is_fatal: false,
        calls: Vec::new(),
        loaded: BTreeSet::new(),
        cost: None,
        tokens: None,
        model: None,
    };
    match agent {
        Agent::Claude => claude::read_stream(entries(stdout.as_bytes()), &mut turn),
        Agent::Codex => codex::read_stream(entries(stdout.as_bytes()), &mut turn),
    }
    // A version that is too old for one of the flags says so, and prints nothing else.
    let refusals = ["error: unknown option", "error: unexpected argument"];
    turn.is_fatal |= stdout.is_empty() && refusals.iter().any(|words| stderr.contains(words));
    turn.is_fatal &= turn.answer.is_err();
    turn
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLAUDE_END: &str = r#"{"type":"result","subtype":"success","is_error":false,"result":"Done.","total_cost_usd":0.5,"modelUsage":{"m":{"inputTokens":1,"cacheReadInputTokens":2,"outputTokens":4}}}"#;

    fn read(agent: Agent, lines: &[&str]) -> Turn {
        read_turn(agent, &lines.join("\n"), "")
    }

    #[test]
    fn claude_loads_a_skill_only_when_the_call_succeeds() {
        let turn = read(
            Agent::Claude,
            &[
                r#"{"type":"system","subtype":"init","model":"m"}"#,
                r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Skill","input":{"skill":"kit:pdf"}},{"type":"tool_use","id":"2","name":"Skill","input":{"skill":"csv"}}]}}"#,
                r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"2","is_error":true,"content":"Unknown"},{"type":"tool_result","tool_use_id":"1"}]}}"#,
                CLAUDE_END,
            ],
        );
        assert_eq!(turn.answer.as_deref(), Ok("Done."));
        assert_eq!(Vec::from_iter(turn.loaded), ["pdf"]);
        assert_eq!(turn.calls[1].error.as_deref(), Some("Unknown"));
        assert_eq!(
            (turn.cost, turn.tokens, turn.model.as_deref()),
            (Some(0.5), Some((3, 4)), Some("m"))
        );
    }

    #[test]
    fn codex_calls_take_claudes_names() {
        let turn = read(
            Agent::Codex,
            &[
                r#"{"type":"error","message":"Reconnecting... 1/5 (unexpected status 401)"}"#,
                r#"{"type":"item.completed","item":{"type":"command_execution","command":"/bin/bash -lc 'cat a/pdf/SKILL.md'","status":"completed"}}"#,
                r#"{"type":"item.completed","item":{"type":"command_execution","command":"/bin/bash -lc 'cat csv/SKILL.md'","aggregated_output":"No such file","exit_code":1,"status":"failed"}}"#,
                r#"{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a"}],"status":"completed"}}"#,
                r#"{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}"#,
                r#"{"type":"turn.completed","usage":{"input_tokens":3,"output_tokens":4}}"#,
            ],
        );
        assert_eq!((turn.answer.as_deref(), turn.is_fatal), (Ok("Done."), false));
        assert_eq!(Vec::from_iter(turn.loaded), ["pdf"]);
        assert_eq!(turn.calls[0].input, r#"{"command":"cat a/pdf/SKILL.md"}"#);
        assert_eq!(turn.calls[1].error.as_deref(), Some("Exit code 1\nNo such file"));
        assert_eq!((turn.calls[2].tool.as_str(), turn.tokens), ("Edit", Some((3, 4))));
    }

    #[test]
    fn a_failure_is_never_an_answer_and_only_some_are_fatal() {
        let api_error =
            r#"{"type":"result","subtype":"success","is_error":true,"result":"API Error"}"#;
        let no_sandbox = r#"{"type":"system","tag":"sandbox_commands_refused","content":"No."}"#;
        let cases: [(Agent, &[&str], bool); 9] = [
            (Agent::Claude, &["Hello.", "[1]", r#"{"type":"res"#], false),
            (Agent::Claude, &[r#"{"type":"assistant","error":"rate_limit"}"#, api_error], false),
            (Agent::Claude, &[r#"{"type":"assistant","error":"billing_error"}"#, api_error], true),
            (Agent::Claude, &[no_sandbox, CLAUDE_END], true),
            (
                Agent::Claude,
                &[
                    r#"{"type":"result","subtype":"success","is_error":false,"result":"/x isn't available","modelUsage":{}}"#,
                ],
                false,
            ),
            (
                Agent::Codex,
                &[r#"{"type":"item.completed","item":{"type":"agent_message","text":"First,"}}"#],
                false,
            ),
            (Agent::Codex, &[r#"{"type":"turn.completed"}"#], false),
            (
                Agent::Codex,
                &[r#"{"type":"turn.failed","error":{"message":"last status: 429"}}"#],
                false,
            ),
            (
                Agent::Codex,
                &[r#"{"type":"turn.failed","error":{"message":"unexpected status 401"}}"#],
                true,
            ),
        ];
        for (agent, lines, is_fatal) in cases {
            let turn = read(agent, lines);
            assert_eq!((turn.answer.is_err(), turn.is_fatal), (true, is_fatal), "{lines:?}");
        }
        assert!(read_turn(Agent::Codex, "", "Error: fs sandbox helper failed").is_fatal);
        assert!(read_turn(Agent::Claude, "", "error: unknown option '--restricted'").is_fatal);
    }
}
