//! Files that people type or save from a spreadsheet, read in one place.

mod cell;
mod form;
mod grid;
mod inert;
mod yaml;

pub(crate) use cell::{Reading, flag, number, reading, slice};
pub(crate) use form::{Field, Form, scalar};
pub(crate) use grid::{Grid, Line};
pub(crate) use inert::inert;
pub use inert::visible;
pub(crate) use yaml::yaml;

use evoledger_schemas::limits;

use crate::Error;

/// A file as text: UTF-8 or UTF-16, with or without a byte order mark, or else Windows-1252.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let sample = &bytes[..bytes.len().min(64)];
    let zeros = |parity| sample.iter().skip(parity).step_by(2).filter(|byte| **byte == 0).count();
    let encoding = match (zeros(0) * 4 > sample.len(), zeros(1) * 4 > sample.len()) {
        (true, false) => encoding_rs::UTF_16BE,
        (false, true) => encoding_rs::UTF_16LE,
        _ if str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ => encoding_rs::WINDOWS_1252,
    };
    // A byte order mark, if there is one, outweighs the guess. Ctrl-Z ends some DOS files.
    let text = encoding.decode(bytes).0;
    text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').to_owned()
}

/// A heading or a key, without what people vary: case, spacing, punctuation, a unit in brackets.
pub(crate) fn plain(heading: &str) -> String {
    let heading = heading.split(['(', '[']).next().unwrap_or_default();
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A fault at one place in a file. The caller adds the file's name.
pub(crate) fn fault(at: &str, problem: impl std::fmt::Display, hint: impl ToString) -> Error {
    Error::input("invalid_input", format!("{at}: {problem}"), hint)
}

/// About how many plain values' worth of memory some JSON would take. A few bytes can ask for hundreds.
fn weight(json: &str) -> usize {
    let (mut weight, mut is_in_string, mut is_escaped) = (0, false, false);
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

/// JSON as one value, or as one value a line. Python's `NaN` and `Infinity` are read as null.
pub(crate) fn json_values(text: &str) -> Result<Vec<serde_json::Value>, serde_json::Error> {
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

/// A JSON value as the text of a cell. A number keeps every bit.
pub(crate) fn json_text(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
