//! Plugins, which bring hooks, subagents, commands and MCP servers with their skills, and the
//! marketplaces that list them.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::text::decode_lossy;

/// The files that make a folder a plugin, with Claude Code's manifest first. One with none of them is a plugin if a marketplace lists it.
pub const PLUGIN_MARKS: &[&str] = &[
    ".claude-plugin/plugin.json",
    ".codex-plugin/plugin.json",
    ".cursor-plugin/plugin.json",
    "hooks/hooks.json",
];

/// The files from which Claude Code starts programs, once it has loaded their plugin.
pub const AUTOMATION_FILES: &[&str] =
    &["hooks/hooks.json", ".mcp.json", ".lsp.json", "monitors/monitors.json"];

/// The file that lists a marketplace's plugins, from the marketplace's top.
pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_str(&decode_lossy(bytes)).unwrap_or_default()
}

/// Whether a manifest is a JSON object, without which no agent reads it.
pub fn is_readable(manifest: &[u8]) -> bool {
    parse(manifest).is_object()
}

/// The `name` in a plugin's or a marketplace's manifest.
pub fn declared_name(manifest: &[u8]) -> Option<String> {
    parse(manifest)["name"].as_str().map(str::to_owned)
}

/// The folders of the plugins that lie in a marketplace itself, from its top. The top is the empty
/// path. A manifest that no agent could read lists none.
pub fn local_plugins(marketplace: &[u8]) -> Vec<PathBuf> {
    let marketplace = parse(marketplace);
    let folder = |plugin: &Value| {
        let source = plugin["source"].as_str()?;
        let base =
            marketplace["metadata"]["pluginRoot"].as_str().filter(|_| !source.starts_with('.'));
        let path = Path::new(base.unwrap_or_default()).join(source);
        let parts = || path.components().filter(|part| *part != Component::CurDir);
        parts().all(|part| matches!(part, Component::Normal(_))).then(|| parts().collect())
    };
    marketplace["plugins"].as_array().into_iter().flatten().filter_map(folder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plugins_inside_the_marketplace_are_local() {
        let marketplace = br#"{"metadata": {"pluginRoot": "./all"}, "plugins": [
            {"source": "./"}, {"source": "./plugins/a/"}, {"source": "b"}, {"source": "../c"},
            {"source": "/d"}, {"source": {"source": "github", "repo": "example/e"}}]}"#;
        assert_eq!(local_plugins(marketplace), ["", "plugins/a", "all/b"].map(PathBuf::from));
        assert!(local_plugins(b"{").is_empty());
    }
}
