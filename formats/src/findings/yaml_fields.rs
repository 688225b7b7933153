//! The top-level fields of front matter, read so that a fault in one cannot hide another.
//!
//! [`FrontMatter`](crate::skill::FrontMatter) gives one flat value for each key. A rule needs more:
//! nested values, both values of a repeated key, and the text of a field that does not parse.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::document::parse_yaml;

/// One key and its value.
pub(super) struct Field {
    /// The key in lower case, without hyphens and underscores.
    pub(super) key: String,
    pub(super) line: usize,
    /// The value, or the field as it was typed if it is not valid YAML.
    pub(super) value: Result<Value, String>,
}

/// Returns the YAML at the top of a Markdown file. It starts with the file's first line, so that lines
/// keep their numbers.
pub(super) fn front_matter(text: &str) -> Option<String> {
    let (blank, rest) = text.split_once("---").filter(|(blank, _)| blank.trim().is_empty())?;
    rest.lines().next().filter(|line| line.trim().is_empty())?;
    // An agent may take three hyphens anywhere for the end of the block.
    let end = rest.find("\n---").or_else(|| rest.find("---"))?;
    Some(format!("{blank}{}", &rest[..end]))
}

/// Returns the fields of a YAML mapping. If it does not parse as a whole, each is parsed on its own.
pub(super) fn fields(yaml: &str) -> Vec<Field> {
    let sections = sections(yaml);
    let Some(whole) = entries(yaml) else {
        return sections.into_iter().flat_map(|(line, text)| on_its_own(line, text)).collect();
    };
    let lines: BTreeMap<_, _> =
        sections.iter().map(|(line, text)| (typed_key(text), *line)).collect();
    let field = |(key, value)| {
        let line = lines.get(&key).copied().unwrap_or(1);
        Field { key, line, value: Ok(value) }
    };
    whole.into_iter().map(field).collect()
}

fn on_its_own(line: usize, text: String) -> Vec<Field> {
    match entries(&text) {
        Some(entries) => {
            entries.into_iter().map(|(key, value)| Field { key, line, value: Ok(value) }).collect()
        }
        None => vec![Field { key: typed_key(&text), line, value: Err(text) }],
    }
}

fn entries(yaml: &str) -> Option<Vec<(String, Value)>> {
    let mut entries = Vec::new();
    for document in parse_yaml(yaml).ok()?.documents {
        match document {
            Value::Object(map) => entries.extend(map.into_iter().map(|(k, v)| (plain(&k), v))),
            Value::Null => {}
            _ => return None,
        }
    }
    Some(entries)
}

/// Splits YAML before each line that is indented no more than the first key.
fn sections(yaml: &str) -> Vec<(usize, String)> {
    let mut sections: Vec<(usize, String)> = Vec::new();
    let mut margin = None;
    for (number, line) in (1..).zip(yaml.split_inclusive('\n')) {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let is_key = content.contains(':') && !content.starts_with(['#', '-']);
        if is_key && indent <= *margin.get_or_insert(indent) {
            margin = Some(indent);
            sections.push((number, String::new()));
        }
        if let Some((_, text)) = sections.last_mut() {
            text.push_str(line);
        }
    }
    sections
}

fn typed_key(section: &str) -> String {
    plain(section.split(':').next().unwrap_or_default().trim().trim_matches(['"', '\'']))
}

fn plain(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}
