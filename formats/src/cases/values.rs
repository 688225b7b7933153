//! Reading the values of other tools' files, in which a field may have any of several names and types.

use serde_json::Value;

use crate::document::{json_text, json_values, parse_yaml};
use crate::error::Result;
use crate::table::parse_flag;

/// Parses JSON, JSON Lines or YAML into one value. Several documents become a list.
pub(super) fn parse(text: &str) -> Result<Value> {
    let documents = json_values(text).or_else(|_| parse_yaml(text).map(|yaml| yaml.documents))?;
    Ok(<[Value; 1]>::try_from(documents).map_or_else(Value::Array, |[only]| only))
}

/// Returns a scalar's text without the whitespace around it, unless it is blank.
pub(super) fn text(value: &Value) -> Option<String> {
    let text = (!value.is_array() && !value.is_object()).then(|| json_text(value))?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Returns the text of the first of `keys` that has any.
pub(super) fn first_text(item: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| text(&item[key]))
}

pub(super) fn flag(value: &Value) -> Option<bool> {
    parse_flag(&text(value)?).flatten()
}

/// Returns a list's items. Null has none, and any other value is a list of one.
pub(super) fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}
