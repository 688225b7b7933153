//! Spelling JSON so that a search of the project does not turn up its words.
//!
//! Agents run `grep -r` all day, and would meet the answers to held-out cases. This guards against
//! that accident, and not against a reader who tries: it is the same JSON to any parser.

use std::borrow::Cow;
use std::fmt::Write;

/// Returns `json` with every character of its strings written as a `\u` escape.
pub fn veiled(json: &str) -> String {
    let mut veiled = String::new();
    let mut in_string = false;
    let mut chars = json.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                let kind = chars.next().unwrap_or_default();
                veiled.extend([c, kind]);
                veiled.extend(chars.by_ref().take(if kind == 'u' { 4 } else { 0 }));
            }
            '"' => {
                in_string = !in_string;
                veiled.push(c);
            }
            _ if in_string => {
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .for_each(|unit| _ = write!(veiled, "\\u{unit:04x}"));
            }
            _ => veiled.push(c),
        }
    }
    veiled
}

/// Returns a JSON object that [`veiled`] escaped in its usual spelling. Any other bytes are
/// returned unchanged.
pub(super) fn unveiled(bytes: &[u8]) -> Cow<'_, [u8]> {
    let parsed = bytes.starts_with(b"{\"\\u").then(|| serde_json::from_slice(bytes).ok()).flatten();
    parsed.map_or(bytes.into(), |value: serde_json::Value| value.to_string().into_bytes().into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn it_is_the_same_json_and_shows_no_word() {
        let value = json!({"answer": ["Paris \"é😀\"\\\n\u{1}", 42, null]});
        let veiled = super::veiled(&value.to_string());
        assert_eq!(serde_json::from_str::<Value>(&veiled).unwrap(), value);
        assert!(!veiled.contains("Paris") && !veiled.contains("answer"));
        assert_eq!(super::unveiled(veiled.as_bytes()), value.to_string().as_bytes());
    }
}
