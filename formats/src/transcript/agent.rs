//! Counting a turn's tool calls in the transcript that a stop hook is told of.
//!
//! Neither Claude Code nor Codex promises the layout of its transcript. A layout that is not
//! recognised gives no count, and not a count of zero, so that it cannot keep edits out of the
//! inbox.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use serde_json::Value;

use super::lines::entries;
use super::{claude, codex};

/// Counts the tool calls in an agent's last turn, leaving out those that Claude Code marks as
/// failed. `hook_input` is a stop hook's JSON, whose `transcript_path` names the file to read.
/// Returns `None` if the transcript cannot be read or recognised.
pub fn tool_calls(hook_input: impl Read) -> Option<u32> {
    let input: Value =
        serde_json::Deserializer::from_reader(hook_input).into_iter().next()?.ok()?;
    in_last_turn(BufReader::new(File::open(input["transcript_path"].as_str()?).ok()?))
}

fn in_last_turn(transcript: impl BufRead) -> Option<u32> {
    let mut count = None;
    for entry in entries(transcript) {
        if codex::starts_turn(&entry) {
            count = Some(0);
        } else if codex::is_result(&entry) {
            // Codex has no single way of marking a failed call, so every call counts.
            count = count.map(|calls| calls + 1);
        } else if claude::is_from_user(&entry) {
            let results: Vec<_> = claude::results(&entry).collect();
            let succeeded =
                results.iter().filter(|result| result["is_error"] != true).count() as u32;
            count = if results.is_empty() { Some(0) } else { count.map(|calls| calls + succeeded) };
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(lines: &[&str]) -> Option<u32> {
        in_last_turn(lines.join("\r\n").as_bytes())
    }

    #[test]
    fn only_the_last_turns_successful_calls_count() {
        let asked = r#"{"type":"user","message":{"content":"Go on."}}"#;
        let done = r#"{"type":"user","message":{"content":[{"type":"tool_result"}]}}"#;
        let failed =
            r#"{"type":"user","message":{"content":[{"type":"tool_result","is_error":true}]}}"#;
        let injected = r#"{"type":"user","isMeta":true,"message":{"content":"A skill."}}"#;
        assert_eq!(count(&[asked, done, asked, done, injected, failed, done, "{\"cut"]), Some(2));

        let asked = r#"{"type":"event_msg","payload":{"type":"user_message"}}"#;
        let done = r#"{"type":"response_item","payload":{"type":"function_call_output"}}"#;
        assert_eq!(count(&[asked, done, asked, done]), Some(1));
    }

    #[test]
    fn an_unknown_layout_is_not_taken_for_an_idle_turn() {
        assert_eq!(count(&[r#"{"role":"user"}"#, "[]"]), None);
        assert_eq!(tool_calls(&br#"{"transcript_path":null}"#[..]), None);
    }
}
