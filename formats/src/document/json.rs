//! JSON as tools write it.

use evoledger_schemas::limits;

use crate::error::Result;

/// Estimates the memory that `json` would take once parsed, in units of one scalar value. Its
/// length is no guide, because a few bytes of JSON can need hundreds in memory.
pub fn weight(json: &str) -> usize {
    let mut weight = 0;
    let mut is_in_string = false;
    let mut is_escaped = false;
    for byte in json.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = is_in_string,
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b'{' => weight += 12,
            b'[' => weight += 4,
            b',' | b':' | b'\n' => weight += 1,
            _ => {}
        }
    }
    weight
}

/// Parses one JSON value, or a sequence of them as in JSON Lines. Python's `NaN` and `Infinity` are
/// read as null.
pub fn json_values(text: &str) -> Result<Vec<serde_json::Value>, serde_json::Error> {
    if weight(text) > limits::DOCUMENT_VALUES {
        return Err(serde::de::Error::custom(format!(
            "it is past the limit of {} values",
            limits::DOCUMENT_VALUES
        )));
    }
    let parse = |text: &str| {
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<_>, _>>()
    };
    parse(text).or_else(|_| {
        let token =
            regex::Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("it is valid");
        parse(&token.replace_all(text, |found: &regex::Captures<'_>| {
            found.get(1).map_or_else(|| found[0].to_owned(), |_| "null".to_owned())
        }))
    })
}

/// Returns a JSON value as the text of a table cell. Null is empty, a string has no quotes, and a
/// number loses no precision.
pub fn json_text(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
