//! JSON settings, with the lines and the repeated keys that parsing loses.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::document::json_values;

/// A comment, or a string and the colon that makes it a key. Neither needs to be closed.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)//[^\n]*|/\*.*?(?:\*/|\z)|("(?:[^"\\]|\\.)*"?)(\s*:)?"#).expect("it is valid")
});

/// A file of JSON, or of something like it.
pub(super) struct Json {
    /// The content, unless it does not parse or it repeats a key. Parsers differ on what those mean.
    pub(super) value: Option<Value>,
    /// Each key and string, with its line.
    lines: BTreeSet<(String, usize)>,
}

impl Json {
    pub(super) fn read(text: &str) -> Self {
        let mut lines = BTreeSet::new();
        let mut keys = 0;
        let mut line = 1;
        let mut counted_to = 0;
        for token in TOKEN.captures_iter(text) {
            let Some(string) = token.get(1) else { continue };
            line += text[counted_to..string.start()].matches('\n').count();
            counted_to = string.start();
            keys += usize::from(token.get(2).is_some());
            if let Ok(string) = serde_json::from_str(string.as_str()) {
                lines.insert((string, line));
            }
        }
        let values = json_values(text).ok().and_then(|values| <[Value; 1]>::try_from(values).ok());
        Self { value: values.map(|[value]| value).filter(|value| count_keys(value) == keys), lines }
    }

    /// Returns the first line where `string` is a key or a value.
    pub(super) fn line_of(&self, string: &str) -> Option<usize> {
        self.line_from(1, string)
    }

    /// Like [`Self::line_of`], but looks no higher than line `start`.
    pub(super) fn line_from(&self, start: usize, string: &str) -> Option<usize> {
        let (found, line) = self.lines.range((string.to_owned(), start)..).next()?;
        (found == string).then_some(*line)
    }
}

/// Whether a file that has lost its name starts as JSON does, and not as Markdown.
pub(super) fn looks_like_json(text: &str) -> bool {
    let text = text.trim_start();
    let text = text.strip_prefix('[').unwrap_or(text).trim_start();
    ["{", "//", "/*"].iter().any(|start| text.starts_with(start))
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(map) => map.len() + map.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}
