//! Writing cases in evoledger's own YAML layout, for people to read and edit.

use serde_json::{Value, json};

use super::{NewCase, Task};

/// The keys of a case, in the order in which they are written.
const KEYS: &str = "id slice critical deterministic written_by input files loads expected equals \
                    contains regex json checks expectations reference cannot_run weights";

/// Writes cases so that [`read_cases`](super::read_cases) gives them back equal. `comment` heads the
/// file. Whether a case is retired is a matter for the ledger, and is not written.
pub fn write_cases(cases: &[NewCase], comment: &str) -> String {
    let mut yaml = String::new();
    for line in comment.lines() {
        let line = line.replace(|c| !is_printable(c), " ");
        yaml.push_str(format!("# {line}").trim_end());
        yaml.push('\n');
    }
    yaml.push_str("cases:\n");
    for case in cases {
        let fields = fields(case);
        let present = KEYS.split(' ').filter_map(|key| Some((key, fields.get(key)?)));
        write_mapping(&mut yaml, present.filter(|(_, value)| !value.is_null()), "  - ");
    }
    yaml
}

/// Returns what there is to write of a case. What has its default is null or absent.
fn fields(case: &NewCase) -> Value {
    let defaults = json!(Task::default());
    let mut fields = json!(case.task);
    for key in ["contains", "regex", "json"] {
        if fields[key] == defaults[key] {
            fields[key] = Value::Null;
        }
    }
    // Without this key, even as an empty list, `reference` would be read as `expected`.
    if case.task.reference.is_some() {
        fields["expectations"] = json!(case.task.expectations);
    }
    fields["id"] = json!(case.id);
    fields["slice"] = json!(case.settings.slice);
    fields["critical"] = json!(case.settings.critical);
    fields["deterministic"] = json!(case.settings.deterministic);
    fields
}

/// Writes a mapping whose first key follows `lead`, with the other keys lined up under it.
fn write_mapping<'a>(
    yaml: &mut String,
    entries: impl Iterator<Item = (&'a str, &'a Value)>,
    lead: &str,
) {
    let indent = " ".repeat(lead.len());
    for (place, (key, value)) in entries.enumerate() {
        yaml.push_str(if place == 0 { lead } else { &indent });
        match one_line(key) {
            // YAML allows a key of over 1,024 characters only in this form.
            long if long.len() > 1000 => yaml.push_str(&format!("? {long}\n{indent}:")),
            key => yaml.push_str(&format!("{key}:")),
        }
        write_value(yaml, value, &format!("{indent}  "));
    }
}

/// Writes what follows a key's colon or an item's hyphen. Any further lines start with `indent`.
fn write_value(yaml: &mut String, value: &Value, indent: &str) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            yaml.push('\n');
            write_mapping(yaml, entries(map).into_iter(), indent);
        }
        Value::Array(items) if !items.is_empty() => {
            yaml.push('\n');
            for item in items {
                if let Some(map) = item.as_object() {
                    write_mapping(yaml, entries(map).into_iter(), &format!("{indent}- "));
                } else {
                    yaml.push_str(&format!("{indent}-"));
                    write_value(yaml, item, &format!("{indent}  "));
                }
            }
        }
        Value::String(text) if fits_block(text) => {
            yaml.push_str(if text.ends_with('\n') { " |\n" } else { " |-\n" });
            for line in text.lines() {
                yaml.push_str(if line.is_empty() { "" } else { indent });
                yaml.push_str(line);
                yaml.push('\n');
            }
        }
        Value::String(text) => yaml.push_str(&format!(" {}\n", one_line(text))),
        other => yaml.push_str(&format!(" {other}\n")),
    }
}

/// A mapping's entries, with a check's `type` first.
fn entries(map: &serde_json::Map<String, Value>) -> Vec<(&str, &Value)> {
    let mut entries: Vec<_> = map.iter().map(|(key, value)| (key.as_str(), value)).collect();
    entries.sort_by_key(|(key, _)| *key != "type");
    entries
}

/// Whether text has several lines, and a block would keep every character of it.
fn fits_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.contains('\n')
        && body.trim() == body
        && body.chars().all(|c| is_printable(c) || c == '\n' || c == '\t')
}

/// Writes text bare if YAML can take it for nothing else, and otherwise in double quotes.
fn one_line(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,;-_/()'?!%+".contains(c);
    if text.starts_with(char::is_alphanumeric) && !text.ends_with(' ') && text.chars().all(is_plain)
    {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        _ if is_printable(c) => c.to_string(),
        _ => format!("\\u{:04x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Whether a character may stand for itself in YAML. None that may not is above U+FFFF.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffd}'..='\u{ffff}')
}
