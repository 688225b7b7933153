//! Codex's settings.

use serde_json::json;
use toml_edit::{Array, Item, Table, TableLike, Value, value};

use super::settings::Edits;
use super::{DECIDING, SKILL, SKILL_TEXT, VARIABLE, add_hooks, server_arguments};
use crate::failure::Outcome;

/// Returns the nested table at the path `names`, creating any that are missing.
fn table<'a>(mut item: &'a mut Item, names: &[&str]) -> Option<&'a mut dyn TableLike> {
    for name in names {
        let mut table = Table::new();
        table.set_implicit(true);
        let new = if item.is_inline_table() {
            value(table.into_inline_table())
        } else {
            Item::Table(table)
        };
        item = item.as_table_like_mut()?.entry(name).or_insert(new);
    }
    item.as_table_like_mut()
}

/// Replaces a value, and keeps the comments round it.
fn set(table: &mut dyn TableLike, key: &str, to: impl Into<Value>) {
    let slot = table.entry(key).or_insert(Item::None);
    let mut to = to.into();
    if let Some(old) = slot.as_value() {
        *to.decor_mut() = old.decor().clone();
    }
    *slot = Item::Value(to);
}

fn texts(table: &dyn TableLike, key: &str) -> Vec<String> {
    table
        .get(key)
        .and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|text| Some(text.as_str()?.into()))
        .collect()
}

fn add_server(server: &mut dyn TableLike, name: &str) -> Option<()> {
    server.entry("command").or_insert(value("evoledger"));
    let had = texts(server, "args");
    let arguments = server_arguments(had.iter().map(String::as_str), name);
    if arguments != had {
        set(server, "args", Array::from_iter(arguments));
    }
    // Codex passes a server only a few variables, and these say where the keys are.
    let had = texts(server, "env_vars");
    let passed = server.entry("env_vars").or_insert(value(Array::new())).as_array_mut()?;
    passed.extend(
        ["EVOLEDGER_HOME", "XDG_CONFIG_HOME"]
            .into_iter()
            .filter(|name| !had.iter().any(|old| old == name)),
    );
    (!server.contains_key("url")).then_some(())
}

pub(super) fn set_up(edits: &mut Edits<'_>, name: &str) -> Outcome {
    edits.toml(".codex/config.toml", |config| {
        add_server(table(config, &["mcp_servers", SKILL])?, name)?;
        set(table(config, &["shell_environment_policy", "set"])?, VARIABLE, name);
        Some(())
    })?;
    edits.json(".codex/hooks.json", |settings| add_hooks(settings, name))?;
    let rule = |command: &str| {
        let pattern =
            json!(["evoledger"].into_iter().chain(command.split(' ')).collect::<Vec<_>>());
        format!(
            "prefix_rule(pattern = {pattern}, decision = \"forbidden\", justification = \"That is \
             a person's decision.\")\n"
        )
    };
    edits.create(".codex/rules/evoledger.rules", DECIDING.map(rule).concat());
    edits.create(".agents/skills/evoledger/SKILL.md", SKILL_TEXT);
    Ok(())
}
