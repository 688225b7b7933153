//! The files of a version that declare hooks and servers.
//!
//! Settings that cannot be read are taken whole for one declaration, so any change to them is reported.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use evoledger_schemas::is_main_file;
use regex::Regex;
use serde_json::Value;

use super::json::{Json, looks_like_json};
use super::schema::{Declared, SETTINGS_KEYS, Shape, codex_dependencies, declarations};
use crate::findings::Finding;
use crate::findings::finding::excerpt;
use crate::findings::sighting::Sighting;
use crate::findings::version::{File, Version, join, name_of, plugin_root};
use crate::findings::yaml_fields::{Field, fields, front_matter};

/// A key that declares something to run, in YAML that does not parse. An escape may spell any key.
static YAML_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let key = r#"hooks|(?<servers>mcp[-_]?servers|dependencies)|"[^"\s]*\\[xu][^"\s]*""#;
    Regex::new(&format!(r#"(?im)(?:^|[{{,])[ \t]*["']?(?:{key})["']?[ \t]*:"#))
        .expect("it is valid")
});

/// Something that a version runs by itself.
pub(super) struct Automation {
    /// Where it is declared, with its description as the message.
    pub(super) sighting: Sighting,
    /// The strings in its settings, which may name scripts.
    pub(super) strings: Vec<String>,
}

impl Automation {
    fn new(declared: &Declared<'_>, path: &str, line: Option<usize>) -> Self {
        let finding = Finding::new(declared.shape.kind(), path, line, declared.describe());
        let sighting = Sighting::new(&declared.identity(), finding);
        Self { sighting, strings: strings_in(declared.value) }
    }

    fn unreadable(shape: Shape, path: &str, line: Option<usize>, text: &str) -> Self {
        let message = format!("{} settings that cannot be read: {}", shape.noun(), excerpt(text));
        let sighting = Sighting::new(text.trim(), Finding::new(shape.kind(), path, line, message));
        Self { sighting, strings: vec![text.to_owned()] }
    }
}

pub(super) fn declared_in(version: &Version<'_>) -> Vec<Automation> {
    let mut found = in_json_files(version);
    for file in version.documents() {
        found.extend(
            front_matter(&file.text).iter().flat_map(|yaml| in_yaml(file.path, yaml, false)),
        );
    }
    let for_codex =
        version.paths().filter(|path| name_of(path).eq_ignore_ascii_case("openai.yaml"));
    for file in for_codex.filter_map(|path| version.open(path)) {
        found.extend(in_yaml(file.path, &file.text, true));
    }
    found
}

fn shape_of(version: &Version<'_>, path: &str) -> Option<Shape> {
    match &*name_of(path).to_lowercase() {
        "hooks.json" => Some(Shape::Hooks),
        ".mcp.json" | "mcp.json" => Some(Shape::McpServers),
        ".lsp.json" => Some(Shape::LanguageServers),
        "monitors.json" => Some(Shape::Monitors),
        "plugin.json" | "marketplace.json" | "settings.json" | "settings.local.json" => {
            Some(Shape::Settings)
        }
        _ if is_main_file(path) && looks_like_json(&version.open(path)?.text) => {
            Some(Shape::Unknown)
        }
        _ => None,
    }
}

fn in_json_files(version: &Version<'_>) -> Vec<Automation> {
    let mut found = Vec::new();
    let mut to_read: Vec<(&File<'_>, Shape)> = Vec::new();
    for path in version.paths() {
        let Some(shape) = shape_of(version, path) else { continue };
        match version.open(path) {
            Some(file) => to_read.push((file, shape)),
            None => {
                let link = format!("a link to {}", version.links.get(path).unwrap_or(&""));
                found.push(Automation::unreadable(shape, path, None, &link));
            }
        }
    }
    let mut done = BTreeSet::new();
    while let Some((file, shape)) = to_read.pop() {
        if file.text.trim().is_empty() || !done.insert((file.path, shape)) {
            continue;
        }
        let json = Json::read(&file.text);
        let Some(value) = &json.value else {
            let suspected = suspected(shape, &json).into_iter();
            found.extend(
                suspected.map(|(shape, line)| {
                    Automation::unreadable(shape, file.path, line, &file.text)
                }),
            );
            continue;
        };
        for declared in declarations(shape, value) {
            match named_file(version, file, &declared) {
                Some(named) => to_read.push((named, declared.shape)),
                None => {
                    found.push(Automation::new(&declared, file.path, line_of(&declared, &json)))
                }
            }
        }
    }
    found
}

/// Returns the line of a server's name, or of a hook's command under its event.
fn line_of(declared: &Declared<'_>, json: &Json) -> Option<usize> {
    let key = declared.name.split(" (").next().filter(|key| !key.is_empty());
    let key_line = key.and_then(|key| json.line_of(key));
    let action_line = || json.line_from(key_line.unwrap_or(1), declared.action()?);
    if declared.shape == Shape::Hooks {
        action_line().or(key_line)
    } else {
        key_line.or_else(action_line)
    }
}

/// Returns the file that a manifest names in place of settings, as in `"hooks": "./my-hooks.json"`.
fn named_file<'v>(
    version: &'v Version<'_>,
    manifest: &File<'_>,
    declared: &Declared<'_>,
) -> Option<&'v File<'v>> {
    let relative = declared.value.as_str().filter(|path| path.ends_with(".json"))?;
    let is_path = declared.name.is_empty();
    version.open(&join(plugin_root(manifest.path), relative)?).filter(|_| is_path)
}

/// Returns what JSON that cannot be read may declare, to judge by its name and its keys, and where.
fn suspected(shape: Shape, json: &Json) -> Vec<(Shape, Option<usize>)> {
    if !matches!(shape, Shape::Settings | Shape::Unknown) {
        return vec![(shape, None)];
    }
    let if_present = |&(key, shape): &(&str, Shape)| Some((shape, Some(json.line_of(key)?)));
    let by_key: Vec<_> = SETTINGS_KEYS.iter().filter_map(if_present).collect();
    if by_key.is_empty() && shape == Shape::Unknown {
        let bare = [("command", Shape::McpServers), ("url", Shape::McpServers)];
        return bare.iter().find_map(if_present).into_iter().collect();
    }
    by_key
}

/// Reads front matter or, if `is_for_codex`, an `openai.yaml`.
fn in_yaml(path: &str, yaml: &str, is_for_codex: bool) -> Vec<Automation> {
    let mut found = Vec::new();
    let mut has_unreadable = false;
    for Field { key, line, value } in fields(yaml) {
        let declared = match (key.as_str(), &value) {
            ("hooks", Ok(value)) => declarations(Shape::Hooks, value),
            ("mcpservers", Ok(value)) => declarations(Shape::McpServers, value),
            ("dependencies", Ok(value)) if is_for_codex => codex_dependencies(value),
            (_, Err(typed)) if !has_unreadable => {
                // The field may use an anchor in another, so all of the YAML is what may change.
                if let Some(key) = YAML_KEY.captures(typed) {
                    let shape = key.name("servers").map_or(Shape::Hooks, |_| Shape::McpServers);
                    found.push(Automation::unreadable(shape, path, Some(line), yaml));
                    has_unreadable = true;
                }
                continue;
            }
            _ => continue,
        };
        // In front matter, a bare string names a server that is set up elsewhere.
        let inline = declared.iter().filter(|declared| !declared.value.is_string());
        found.extend(inline.map(|declared| Automation::new(declared, path, Some(line))));
    }
    found
}

fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(map) => {
            let settings =
                map.iter().filter(|(key, _)| !matches!(key.as_str(), "description" | "prompt"));
            settings.flat_map(|(_, value)| strings_in(value)).collect()
        }
        _ => Vec::new(),
    }
}
