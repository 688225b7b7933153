//! YAML as people type it.

use std::collections::BTreeMap;

use evoledger_schemas::limits;
use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use super::json::{json_text, weight};
use crate::error::{Error, Result};

/// How many values the aliases in one file may expand to.
const ALIASED_VALUES: usize = limits::DOCUMENT_VALUES / 8;

/// What a YAML file holds.
pub(crate) struct Yaml {
    pub(crate) documents: Vec<Value>,
    /// The values that have anchors, so that others can refer to them.
    pub(crate) anchored: Vec<Value>,
}

/// Parses YAML, keeping every scalar as the text that was typed, because `007`, `1.10` and `no` may
/// be the expected answers of cases. This is the only YAML parser, for forms, cases, settings and
/// front matter alike.
pub(crate) fn parse_yaml(text: &str) -> Result<Yaml> {
    // Each open list or mapping has its anchor and its values so far; a mapping's keys are among them.
    let mut open = vec![(0, Vec::new())];
    let mut anchors = BTreeMap::new();
    let (mut aliased_bytes, mut aliased_values) = (0, 0);
    let lines: Vec<_> = text.lines().collect();
    for event in Parser::new_from_str(text) {
        let hint =
            "put quotes around text that holds a colon, a # or a backslash; indent with spaces";
        let (event, span) =
            event.map_err(|error| Error::at("it is not valid YAML", error, hint))?;
        let at = format!("line {}", span.start.line());
        let (anchor, value) = match event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. }
                if open.len() < 16 =>
            {
                open.push((anchor_id, Vec::new()));
                continue;
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                return Err(Error::at(&at, "it is nested too deeply", "write it more plainly"));
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id, .. }
                if matches!(&*value, "" | "~") =>
            {
                (anchor_id, Value::Null)
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                if is_cut_short(lines.get(span.end.line().saturating_sub(1)), &value) =>
            {
                return Err(Error::at(
                    &at,
                    "YAML would drop the text from the # on",
                    "put quotes around the value, or a space after the #",
                ));
            }
            Event::Scalar { value, anchor_id, .. } => {
                (anchor_id, Value::String(value.into_owned()))
            }
            Event::SequenceEnd { .. } => {
                open.pop().map(|(anchor, items)| (anchor, Value::Array(items))).unwrap_or_default()
            }
            Event::MappingEnd { .. } => {
                let (anchor, items) = open.pop().unwrap_or_default();
                (
                    anchor,
                    mapping(&items).ok_or_else(|| {
                        Error::at(
                            &at,
                            "a key comes twice in the mapping that ends here",
                            "keep one, or give it a list",
                        )
                    })?,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let value: Value = anchors.get(&anchor_id).cloned().unwrap_or_default();
                let json = value.to_string();
                aliased_bytes += json.len() as u64;
                aliased_values += weight(&json);
                if aliased_bytes > limits::FILE_BYTES || aliased_values > ALIASED_VALUES {
                    return Err(Error::at(
                        &at,
                        "its aliases expand past the size limit",
                        "write it more plainly",
                    ));
                }
                (0, value)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, value.clone());
        }
        if let Some((_, items)) = open.last_mut() {
            items.push(value);
        }
    }
    Ok(Yaml {
        documents: open.pop().unwrap_or_default().1,
        anchored: anchors.into_values().collect(),
    })
}

/// Returns whether `value` is followed on its line by something like `#12`. YAML takes that for a
/// comment, but the author most likely meant it as part of the value.
fn is_cut_short(line: Option<&&str>, value: &str) -> bool {
    let last_word = value.split_whitespace().next_back().unwrap_or_default();
    let rest = line.and_then(|line| line.split_once(&format!("{last_word} #")));
    rest.is_some_and(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Builds a mapping from alternating keys and values, applying YAML's `<<` merge key. Returns
/// `None` if a key comes twice.
fn mapping(items: &[Value]) -> Option<Value> {
    let mut own = serde_json::Map::new();
    let mut merged = serde_json::Map::new();
    for [key, value] in items.as_chunks().0 {
        match (json_text(key), value) {
            (key, Value::Object(defaults)) if key == "<<" => merged.extend(defaults.clone()),
            (key, _) => own.insert(key, value.clone()).is_none().then_some(())?,
        }
    }
    merged.extend(own);
    Some(Value::Object(merged))
}
