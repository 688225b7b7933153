//! Reading a session file while it grows: which skills were loaded, and how much the last turn did.
//!
//! Neither Claude Code nor Codex promises the layout of its transcript. A layout that is not
//! recognised gives no count of tool calls, and not a count of zero, so that it cannot keep edits
//! out of the inbox.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Seek, SeekFrom};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::loads::invoked_by;
use super::{claude, codex};

/// How far a session file has been read, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// Where the last turn began. Reading resumes there, since a call may still await its result.
    turn: u64,
    /// The end of the last whole line.
    end: u64,
}

impl Bookmark {
    /// A bookmark that passes over the first `length` bytes.
    pub fn after(length: u64) -> Self {
        Self { turn: length, end: length }
    }
}

/// What a session file has gained since a bookmark.
#[derive(Debug, Default)]
pub struct Progress {
    /// The names of the skills that were loaded.
    pub loaded: BTreeSet<String>,
    /// The tool calls of the last turn, less those that Claude Code marks as failed.
    pub tool_calls: Option<u32>,
    /// Where to read on from.
    pub bookmark: Bookmark,
}

/// Reads either agent's session file on from `from`.
pub fn read_on(mut file: impl BufRead + Seek, mut from: Bookmark) -> io::Result<Progress> {
    if file.seek(SeekFrom::End(0))? < from.end {
        from = Bookmark::default();
    }
    let mut start = file.seek(SeekFrom::Start(from.turn))?;
    let mut progress = Progress { bookmark: from, ..Progress::default() };
    let mut claude_loads = claude::Loads::default();
    let mut codex_loads = codex::Loads::default();
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 {
        let end = start + line.len() as u64;
        if let Ok(entry) = serde_json::from_slice::<Value>(&line) {
            let prompt = claude::prompt(&entry);
            let mut loaded = [claude_loads.after(&entry), codex_loads.after(&entry)].concat();
            loaded.extend(prompt.as_deref().and_then(invoked_by).map(str::to_owned));
            if start >= from.end {
                progress.loaded.extend(loaded);
            }
            if starts_turn(&entry) {
                progress.tool_calls = Some(0);
                progress.bookmark.turn = start;
            }
            progress.tool_calls = progress.tool_calls.map(|calls| calls + results_in(&entry));
            progress.bookmark.end = end;
        }
        start = end;
        line.clear();
    }
    Ok(progress)
}

fn starts_turn(entry: &Value) -> bool {
    codex::starts_turn(entry)
        || (claude::is_from_user(entry) && claude::results(entry).next().is_none())
}

/// Codex has no single way of marking a failed call, so each of its calls counts.
fn results_in(entry: &Value) -> u32 {
    let succeeded = claude::results(entry).filter(|result| result["is_error"] != true);
    let of_claude = if claude::is_from_user(entry) { succeeded.count() as u32 } else { 0 };
    of_claude + u32::from(codex::is_result(entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ASKED: &str = r#"{"type":"user","message":{"content":"Go on."}}"#;

    fn read(lines: &[&str], from: Bookmark) -> Progress {
        read_on(io::Cursor::new(lines.join("\r\n")), from).unwrap()
    }

    fn count(lines: &[&str]) -> Option<u32> {
        read(lines, Bookmark::default()).tool_calls
    }

    #[test]
    fn only_the_last_turns_successful_calls_count() {
        let done = r#"{"type":"user","message":{"content":[{"type":"tool_result"}]}}"#;
        let failed =
            r#"{"type":"user","message":{"content":[{"type":"tool_result","is_error":true}]}}"#;
        let injected = r#"{"type":"user","isMeta":true,"message":{"content":"A skill."}}"#;
        assert_eq!(count(&[ASKED, done, ASKED, done, injected, failed, done, "{\"cut"]), Some(2));

        let asked = r#"{"type":"event_msg","payload":{"type":"user_message"}}"#;
        let done = r#"{"type":"response_item","payload":{"type":"function_call_output"}}"#;
        assert_eq!(count(&[asked, done, asked, done]), Some(1));
    }

    #[test]
    fn an_unknown_layout_is_not_taken_for_an_idle_turn() {
        assert_eq!(count(&[r#"{"role":"user"}"#, "[]"]), None);
    }

    #[test]
    fn a_load_is_told_once_even_if_the_file_was_read_between_its_call_and_its_result() {
        let call = r#"{"message":{"content":[{"type":"tool_use","id":"1","name":"Skill","input":{"skill":"pdf"}}]}}"#;
        let done =
            r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1"}]}}"#;
        let slash =
            r#"{"type":"user","message":{"content":"<command-name>/kit:csv</command-name>"}}"#;
        let first = read(&[ASKED, call, &done[..20]], Bookmark::default());
        assert!(first.loaded.is_empty());
        let second = read(&[ASKED, call, done], first.bookmark);
        assert_eq!(Vec::from_iter(&second.loaded), ["pdf"]);
        let third = read(&[ASKED, call, done, slash], second.bookmark);
        assert_eq!(Vec::from_iter(&third.loaded), ["csv"]);
    }
}
