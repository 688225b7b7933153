//! The shapes in which agents' settings declare hooks and servers, whether in JSON or in YAML.

use evoledger_schemas::BlobHash;
use serde_json::{Map, Value};

use crate::document::json_text;
use crate::findings::Kind;
use crate::findings::finding::excerpt;

/// The keys of a hook or a server that say what it runs.
const ACTION_KEYS: [&str; 6] = ["command", "url", "prompt", "bash", "powershell", "httpUrl"];
/// The keys whose values do not affect what runs.
const COSMETIC_KEYS: [&str; 3] = ["description", "statusMessage", "timeout"];

/// The keys of a plugin's manifest, or of `settings.json`, that declare something to run.
pub(super) const SETTINGS_KEYS: [(&str, Shape); 12] = [
    ("hooks", Shape::Hooks),
    ("mcpServers", Shape::McpServers),
    ("mcp_servers", Shape::McpServers),
    ("lspServers", Shape::LanguageServers),
    ("monitors", Shape::Monitors),
    ("statusLine", Shape::Helper),
    ("subagentStatusLine", Shape::Helper),
    ("fileSuggestion", Shape::Helper),
    ("apiKeyHelper", Shape::Helper),
    ("awsAuthRefresh", Shape::Helper),
    ("awsCredentialExport", Shape::Helper),
    ("otelHeadersHelper", Shape::Helper),
];

/// What a file or a value holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    Hooks,
    McpServers,
    LanguageServers,
    Monitors,
    /// One command that a setting names.
    Helper,
    /// Any of the others, each under its key.
    Settings,
    /// A file that has lost its name, and may be any of the others.
    Unknown,
}

impl Shape {
    pub(super) fn kind(self) -> Kind {
        match self {
            Self::McpServers | Self::LanguageServers => Kind::McpServer,
            _ => Kind::Hook,
        }
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Hooks => "hook",
            Self::McpServers => "MCP server",
            Self::LanguageServers => "language server",
            Self::Monitors => "monitor",
            Self::Helper | Self::Settings | Self::Unknown => "command",
        }
    }
}

/// One hook, server or command.
pub(super) struct Declared<'a> {
    pub(super) shape: Shape,
    /// A server's name, or a hook's event and matcher.
    pub(super) name: String,
    /// Its settings. A string stands for the path of a file that holds them.
    pub(super) value: &'a Value,
}

impl Declared<'_> {
    /// The command, the address or the prompt.
    pub(super) fn action(&self) -> Option<&str> {
        self.value.as_str().or_else(|| ACTION_KEYS.iter().find_map(|key| self.value[key].as_str()))
    }

    /// Everything about it that affects what runs, and when.
    pub(super) fn identity(&self) -> String {
        let mut value = self.value.clone();
        if let Value::Object(map) = &mut value {
            map.retain(|key, _| !COSMETIC_KEYS.contains(&key.as_str()));
        }
        value.sort_all_objects();
        format!("{:?} {:?} {value}", self.shape, self.name)
    }

    /// Says what it is, such as `hook Stop: ./notify.sh`.
    pub(super) fn describe(&self) -> String {
        let mut words = vec![self.action().map_or_else(|| self.value.to_string(), str::to_owned)];
        words.extend(items(&self.value["args"]).map(json_text));
        let title = format!("{} {}", self.shape.noun(), excerpt(&self.name));
        format!("{}: {}", title.trim_end(), excerpt(&words.join(" ")))
    }
}

/// Returns everything that `value` declares.
pub(super) fn declarations(shape: Shape, value: &Value) -> Vec<Declared<'_>> {
    match (shape, value) {
        (Shape::Settings, _) => settings(value),
        (Shape::Unknown, Value::Array(_)) => declarations(Shape::Monitors, value),
        (Shape::Unknown, _) => unnamed(value),
        (_, Value::String(_)) => vec![Declared { shape, name: String::new(), value }],
        (_, Value::Array(list)) => list.iter().flat_map(|item| declarations(shape, item)).collect(),
        (Shape::Hooks, Value::Object(map)) if !has_action(value) => events(map),
        (Shape::McpServers | Shape::LanguageServers, Value::Object(map)) => servers(shape, map),
        (_, Value::Object(_)) if has_action(value) => {
            vec![Declared { shape, name: String::new(), value }]
        }
        (_, Value::Object(map)) => {
            let nested = map.values().filter(|value| !value.is_string());
            nested.flat_map(|value| declarations(shape, value)).collect()
        }
        _ => Vec::new(),
    }
}

fn settings(value: &Value) -> Vec<Declared<'_>> {
    let own = SETTINGS_KEYS.iter().flat_map(|&(key, shape)| {
        declarations(shape, &value[key]).into_iter().map(move |declared| match shape {
            Shape::Helper => Declared { name: key.to_owned(), ..declared },
            _ => declared,
        })
    });
    let nested = items(&value["plugins"]).chain(value.get("experimental"));
    own.chain(nested.flat_map(settings)).collect()
}

/// Reads settings, and also servers and events that stand at the top with no key around them.
fn unnamed(value: &Value) -> Vec<Declared<'_>> {
    let mut found = settings(value);
    for (name, entry) in value.as_object().into_iter().flatten() {
        if SETTINGS_KEYS.iter().any(|(key, _)| key == name) || name == "plugins" {
            continue;
        }
        let is_credit = matches!(name.as_str(), "author" | "owner" | "repository");
        if entry.get("command").is_some() || (has_action(entry) && !is_credit) {
            found.push(Declared { shape: Shape::McpServers, name: name.clone(), value: entry });
        } else if items(entry).any(|item| item.get("hooks").is_some()) {
            found.extend(handlers(name, entry));
        }
    }
    found
}

fn events(map: &Map<String, Value>) -> Vec<Declared<'_>> {
    let entries = map.iter().flat_map(|(event, value)| match value {
        Value::Object(inner) if !has_action(value) => events(inner),
        _ => handlers(event, value),
    });
    entries.collect()
}

/// Returns the hooks of one event. Claude Code groups them by matcher, and other agents do not.
fn handlers<'a>(event: &str, groups: &'a Value) -> Vec<Declared<'a>> {
    let mut found = Vec::new();
    for group in items(groups).chain(groups.is_object().then_some(groups)) {
        let matcher = json_text(&group["matcher"]);
        let name = if matcher.is_empty() {
            abridged(event)
        } else {
            format!("{} ({})", abridged(event), abridged(&matcher))
        };
        let hooks = items(&group["hooks"]).chain(has_action(group).then_some(group));
        found.extend(hooks.map(|value| Declared {
            shape: Shape::Hooks,
            name: name.clone(),
            value,
        }));
    }
    found
}

/// Bounds a name that every hook under it repeats, while keeping different names apart.
fn abridged(name: &str) -> String {
    if name.len() <= 200 {
        return name.to_owned();
    }
    format!("{} {}", excerpt(name), BlobHash::of(name.as_bytes()))
}

fn servers(shape: Shape, map: &Map<String, Value>) -> Vec<Declared<'_>> {
    let mut found = Vec::new();
    for (name, value) in map {
        let Value::Object(inner) = value else { continue };
        let is_wrapper = SETTINGS_KEYS.contains(&(name, shape)) || name == "servers";
        if is_wrapper && !has_action(value) {
            found.extend(servers(shape, inner));
        } else if !inner.is_empty() {
            found.push(Declared { shape, name: name.clone(), value });
        }
    }
    found
}

/// Returns the MCP servers among the `dependencies` of Codex's `agents/openai.yaml`.
pub(super) fn codex_dependencies(dependencies: &Value) -> Vec<Declared<'_>> {
    let is_server = |tool: &&Value| json_text(&tool["type"]).eq_ignore_ascii_case("mcp");
    let servers = items(&dependencies["tools"]).filter(is_server);
    let name = |tool: &Value| json_text(&tool["value"]);
    servers.map(|value| Declared { shape: Shape::McpServers, name: name(value), value }).collect()
}

fn has_action(value: &Value) -> bool {
    ACTION_KEYS.iter().any(|key| value[key].is_string() || value[key][0].is_string())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
