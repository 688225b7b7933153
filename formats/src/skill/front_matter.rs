//! The YAML block at the top of a `SKILL.md`, read as forgivingly as agents read it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::document::{json_text, parse_yaml};
use crate::text::decode_lossy;

/// A skill's front matter.
#[derive(Debug)]
pub struct FrontMatter {
    fields: serde_json::Map<String, Value>,
    /// Each top-level key's value as it was typed, a line at a time.
    pub(super) typed: BTreeMap<String, Vec<String>>,
    /// The parser's error, if the block is not valid YAML. The fields are then read from `typed`.
    pub(super) yaml_error: Option<String>,
    pub(super) after_blank_lines: bool,
}

impl FrontMatter {
    /// Reads the front matter of a `SKILL.md`. Returns `None` if the file does not begin with a
    /// block between two `---` lines.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let text = decode_lossy(bytes);
        let mut lines = text.trim_start().lines();
        lines.next().filter(|line| line.trim_end() == "---")?;
        let length = lines.clone().position(|line| matches!(line.trim_end(), "---" | "..."))?;
        let lines: Vec<_> = lines.take(length).collect();

        let typed = by_key(&lines);
        let parsed = parse_yaml(&lines.join("\n")).map_err(|error| error.message);
        let mapping = parsed.and_then(|mut yaml| match yaml.documents.pop().unwrap_or_default() {
            Value::Object(fields) => Ok(fields),
            Value::Null => Ok(serde_json::Map::new()),
            _ => Err("it is not keys and values".to_owned()),
        });
        let yaml_error = mapping.as_ref().err().cloned();
        // Agents load a skill whose front matter is not valid YAML, so its name and tools still count.
        let fields = mapping.unwrap_or_else(|_| {
            typed.iter().map(|(key, lines)| (key.clone(), lenient(lines))).collect()
        });
        Some(Self { fields, typed, yaml_error, after_blank_lines: !text.starts_with("---") })
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// Returns a field's text, unless it is absent or blank. For a value that YAML takes for a list
    /// or a mapping, it returns the first line as it was typed.
    pub fn text(&self, key: &str) -> Option<&str> {
        let text = match self.fields.get(key)? {
            Value::String(text) => text,
            _ => self.typed.get(key)?.first()?,
        };
        Some(text.trim()).filter(|text| !text.is_empty())
    }

    /// The tools that a field names, as a list or as text split at spaces and commas. The key may
    /// be spelled with a hyphen, an underscore or a capital.
    pub fn tools(&self, key: &str) -> BTreeSet<String> {
        let plain = |key: &str| key.replace(['-', '_'], "").to_lowercase();
        let fields = self.fields.iter().filter(|(name, _)| plain(name) == plain(key));
        let texts = fields.flat_map(|(name, value)| match value {
            Value::String(text) => vec![text.clone()],
            Value::Array(items) => items.iter().map(json_text).collect(),
            _ => self.typed.get(name).cloned().unwrap_or_default(),
        });
        texts.flat_map(|text| Self::split_tools(&text)).collect()
    }

    /// Splits `Read, Bash(git add:*) Grep` into three.
    pub(crate) fn split_tools(text: &str) -> Vec<String> {
        let mut depth = 0_usize;
        let tools = text.split(|c: char| {
            depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            depth == 0 && (c == ',' || c.is_whitespace())
        });
        let tools = tools.map(|tool| tool.trim_matches(['[', ']', '"', '\'']));
        tools.filter(|tool| !matches!(*tool, "" | "-")).map(str::to_owned).collect()
    }
}

fn by_key(lines: &[&str]) -> BTreeMap<String, Vec<String>> {
    let mut fields: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut current = None;
    for line in lines.iter().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let is_key = |key: &str| !key.contains(char::is_whitespace) && !key.starts_with('-');
        let field = line.split_once(':').filter(|(key, _)| is_key(key.trim_end()));
        current = field.map(|(key, _)| key.trim_end().trim_matches(['"', '\''])).or(current);
        if let Some(key) = current {
            let value = field.map_or(*line, |(_, value)| value);
            fields.entry(key.to_owned()).or_default().push(value.trim().to_owned());
        }
    }
    fields
}

fn lenient(lines: &[String]) -> Value {
    let is_marker = |line: &&String| matches!(line.as_str(), "" | "|" | "|-" | ">" | ">-");
    let lines: Vec<_> = lines.iter().filter(|line| !is_marker(line)).map(String::as_str).collect();
    Value::String(lines.join(" ").trim_matches(['"', '\'']).to_owned())
}

/// Returns a `SKILL.md` with the name in its front matter changed from `from` to `to`. No other
/// byte changes, and a file with any other name is returned as it is.
pub fn with_name(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let renamed = || {
        FrontMatter::parse(bytes)?.text("name").filter(|name| *name == from)?;
        let text = str::from_utf8(bytes).ok()?;
        let line = text.find("\nname:")? + "\nname:".len();
        let start = line + text[line..].lines().next()?.find(from)?;
        Some([&text[..start], to, &text[start + from.len()..]].concat().into_bytes())
    };
    renamed().unwrap_or_else(|| bytes.to_vec())
}

/// Splits a `SKILL.md` after the line that closes its front matter. With none, it is all body.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    let start = text.len() - text.trim_start().len();
    let mut lines = text[start..].split_inclusive('\n');
    let mut end = start + lines.next().filter(|line| line.trim_end() == "---").map_or(0, str::len);
    for line in lines.take_while(move |_| end > start) {
        end += line.len();
        if matches!(line.trim_end(), "---" | "...") {
            return text.split_at(end);
        }
    }
    ("", text)
}

/// Returns a `SKILL.md` with another description. No other line changes.
pub fn with_description(text: &str, description: &str) -> String {
    let field = format!("description: {}\n", Value::from(description));
    let (front, body) = split_front_matter(text);
    let mut lines: Vec<_> =
        if front.is_empty() { "---\n---\n" } else { front }.split_inclusive('\n').collect();
    let close = lines.len() - 1;
    let start = lines.iter().position(|line| line.starts_with("description:")).unwrap_or(close);
    let continued =
        lines[start..close].iter().skip(1).take_while(|line| line.starts_with(char::is_whitespace));
    lines.splice(start..close.min(start + 1 + continued.count()), [field.as_str()]);
    lines.concat() + body
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "---\nname: pdf\ndescription: Fills forms\n---\nBody\n";

    #[test]
    fn the_fields_are_the_same_however_the_file_was_saved() {
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{PLAIN}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
        };
        for bytes in [
            PLAIN.into(),
            format!("\u{feff}{PLAIN}").into_bytes(),
            format!("\n\n{PLAIN}").into_bytes(),
            PLAIN.replace('\n', "\r\n").into_bytes(),
            PLAIN.replace('\n', "\r").into_bytes(),
            PLAIN.replace('\n', "  \n").into_bytes(),
            PLAIN.replace("Fills forms", "Fills\n  forms").into_bytes(),
            PLAIN.replace("Fills forms", "Fills\nforms").into_bytes(),
            PLAIN.replace("Fills forms", ">\n  Fills forms").into_bytes(),
            PLAIN.replace("pdf", "\"pdf\" # the folder's name").into_bytes(),
            PLAIN.replace("\n---\nBody\n", "\nwhen: use it: always\n---").into_bytes(),
            [PLAIN.as_bytes(), b"caf\xe9"].concat(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            let front = FrontMatter::parse(&bytes).unwrap();
            let fields = (front.text("name"), front.text("description"));
            assert_eq!(fields, (Some("pdf"), Some("Fills forms")), "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn a_block_that_is_absent_or_never_closed_is_no_front_matter() {
        for text in ["", "# Title\n---\nname: x\n---\n", "---\nname: x\n", "----\nname: x\n---\n"] {
            assert!(FrontMatter::parse(text.as_bytes()).is_none(), "{text:?}");
        }
    }

    #[test]
    fn tools_are_read_from_every_usual_spelling() {
        for field in [
            "allowed-tools: Read Bash(git add:*)",
            "allowed-tools: Read, Bash(git add:*)",
            "allowed_tools: [Read, \"Bash(git add:*)\"]",
            "allowedTools:\n  - Read\n  - Bash(git add:*)",
            "allowed-tools:\n- Read\n- Bash(git add:*)\nbroken: a: b",
            "allowed-tools: Read\nallowed-tools: Bash(git add:*)",
        ] {
            let front = FrontMatter::parse(format!("---\n{field}\n---\n").as_bytes()).unwrap();
            let tools: Vec<_> = front.tools("allowed-tools").into_iter().collect();
            assert_eq!(tools, ["Bash(git add:*)", "Read"], "{field}");
        }
    }

    #[test]
    fn a_new_description_replaces_only_the_old_one() {
        let new = "description: \"Use: \\\"now\\\"\"\n";
        for (before, after) in [
            (
                "---\nname: a\ndescription: >\n  Old\n\n  text\nx: y\n---\nBody",
                "---\nname: a\nNEWx: y\n---\nBody",
            ),
            ("---\nname: a\n---\ndescription: b", "---\nname: a\nNEW---\ndescription: b"),
            ("Body\n---\n", "---\nNEW---\nBody\n---\n"),
        ] {
            assert_eq!(with_description(before, "Use: \"now\""), after.replace("NEW", new));
        }
    }

    #[test]
    fn renaming_changes_only_the_name() {
        let before = "---\r\nname: \"a\"\r\ndescription: a\r\n---\r\nname: a\r\n";
        let after = "---\r\nname: \"b\"\r\ndescription: a\r\n---\r\nname: a\r\n";
        assert_eq!(with_name(before.as_bytes(), "a", "b"), after.as_bytes());
        assert_eq!(with_name(before.as_bytes(), "other", "b"), before.as_bytes());
    }
}
