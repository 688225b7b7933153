//! What both agents' transcripts have in common: lines of JSON, and messages made of blocks.

use std::io::BufRead;

use serde_json::Value;

/// How many characters of a failure are kept.
const KEPT: usize = 1000;

/// Returns the lines that are JSON. A file that is still being written may end in half a line.
pub(super) fn entries(transcript: impl BufRead) -> impl Iterator<Item = Value> {
    let lines = transcript.split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_slice(&line).ok())
}

/// Returns the items of a list, and none for any other value.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns the text of a message's content, which is one string or a list of blocks.
pub(super) fn text(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}

/// Returns what is between `<tag>` and `</tag>`.
pub(super) fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}

/// Returns the end of a failure's text, which is where programs say what went wrong.
pub(super) fn end_of(text: &str) -> String {
    let text = text.trim();
    let start = text.char_indices().nth_back(KEPT - 1).map_or(0, |(at, _)| at);
    text[start..].to_owned()
}
