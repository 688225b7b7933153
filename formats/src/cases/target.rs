//! The texts of a run that a pattern can be looked for in.

use std::borrow::Cow;
use std::fmt;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CaseFile, Task};
use crate::transcript::Work;

pub(super) const NO_WORK: &str = "the run has no record of what the agent did";

/// The text in which a pattern is looked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The agent's answer.
    #[default]
    Answer,
    /// The content of the file at this path, when the agent has finished.
    File(String),
    /// The paths of the files that the agent created, one on each line.
    NewFiles,
    /// The tool calls and then the answer, as a line of JSON each.
    Trace,
}

impl Target {
    /// Returns the text, or why there is none. A text that is missing is not taken as empty, since a
    /// check that something is absent would then pass.
    pub(super) fn text<'a>(
        &self,
        task: &'a Task,
        answer: &'a str,
        work: Option<&'a Work>,
    ) -> Result<Cow<'a, str>, String> {
        match (self, work) {
            (Self::Answer, _) => Ok(answer.into()),
            (_, None) => Err(NO_WORK.to_owned()),
            (Self::NewFiles, Some(work)) => Ok(new_files(task, work).join("\n").into()),
            (Self::Trace, Some(work)) => Ok(trace(answer, work).into()),
            (Self::File(path), Some(work)) => match work.files.get(path) {
                Some(text) if is_description(text) => Err(format!("{path} was not kept: {text}")),
                Some(text) => Ok(text.into()),
                None => {
                    let unchanged = task.files.get(path).and_then(CaseFile::text);
                    unchanged.map(Cow::from).ok_or_else(|| format!("{path} was not written"))
                }
            },
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Answer => "the answer",
            Self::File(path) => path,
            Self::NewFiles => "the names of the new files",
            Self::Trace => "the tool calls and the answer",
        })
    }
}

/// The paths of the files that the agent wrote and the task did not bring.
pub(super) fn new_files<'a>(task: &Task, work: &'a Work) -> Vec<&'a str> {
    work.files.keys().filter(|path| !task.files.contains_key(*path)).map(String::as_str).collect()
}

/// Whether this is what [`Work::files`] has in place of a file that was not kept.
fn is_description(text: &str) -> bool {
    text.starts_with('[')
        && text.ends_with(']')
        && !text.contains('\n')
        && serde_json::from_str::<IgnoredAny>(text).is_err()
}

/// Spells the calls as Claude Code's transcripts do, since patterns are written against those.
fn trace(answer: &str, work: &Work) -> String {
    let calls = work.calls.iter().map(|call| {
        let name = Value::from(call.tool.as_str());
        format!(r#"{{"type":"tool_use","name":{name},"input":{}}}"#, call.input)
    });
    let answer = format!(r#"{{"type":"text","text":{}}}"#, Value::from(answer));
    calls.chain([answer]).collect::<Vec<_>>().join("\n")
}
