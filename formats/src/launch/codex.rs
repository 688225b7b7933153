//! Codex's command lines.

use serde_json::{Map, Value, json};

use super::{Agent, Folders, Launch, Setup, TaskRun};

/// The settings that log the person in, choose their model, or decide how it is told of skills.
const CARRIED_SETTINGS: &[&str] = &[
    "analytics",
    "chatgpt_base_url",
    "cli_auth_credentials_store",
    "features.omit_skill_descriptions",
    "features.secret_auth_storage",
    "forced_chatgpt_workspace_id",
    "forced_login_method",
    "model",
    "model_catalog_json",
    "model_context_window",
    "model_provider",
    "model_reasoning_effort",
    "openai_base_url",
];

/// Features that act outside the sandbox, or bring in the person's own tools and notes.
const UNCONFINED_FEATURES: &[&str] = &[
    "apps",
    "browser_use",
    "computer_use",
    "hooks",
    "image_generation",
    "memories",
    "plugins",
    "shell_snapshot",
    "skill_mcp_dependency_install",
];

/// The features that give the model its remaining tools. Newer models are still offered `exec`, which
/// refuses every call without `code_mode_host`.
const TOOL_FEATURES: &[&str] = &[
    "code_mode_host",
    "goals",
    "multi_agent",
    "shell_tool",
    "sleep_tool",
    "unified_exec",
    "view_image",
];

pub(super) fn for_task(run: &TaskRun<'_>, folders: &Folders, setup: &Setup) -> Launch {
    let mut launch = one_turn(run.model, setup);

    // Unlike `--sandbox workspace-write`, a profile can hide folders, and does not open /tmp. It
    // binds the patch and image tools too. Of two rules for a path, the longer path's wins.
    // Nothing in a denied folder can be opened for reading, so the home is hidden by being left out.
    let mut filesystem = json!({":minimal": "read"});
    for folder in &folders.programs {
        filesystem[folder] = json!("read");
    }
    for folder in &folders.hidden {
        filesystem[folder] = json!("deny");
    }
    filesystem[&folders.workspace] = json!("write");
    filesystem[&folders.temporary] = json!("write");
    let profile = json!({"filesystem": filesystem, "network": {"enabled": false}});
    set(&mut launch, "permissions.evoledger", profile);
    set(&mut launch, "default_permissions", "evoledger");

    // Commands get PATH, HOME and the like, but none of the person's keys.
    set(&mut launch, "shell_environment_policy.inherit", "core");
    set(&mut launch, "shell_environment_policy.set.TMPDIR", folders.temporary.as_str());

    // Codex offers every skill of one name. Later rules win, so only the workspace's stays on.
    let ours = run.workspace.join(Agent::Codex.skills_folder()).join(run.skill).join("SKILL.md");
    let mut rules = home_skills_off(setup);
    rules.push(json!({"name": run.skill, "enabled": false}));
    rules.push(json!({"path": ours.to_string_lossy(), "enabled": true}));
    set(&mut launch, "skills.config", rules);
    launch
}

pub(super) fn for_question(system: &str, model: Option<&str>, setup: &Setup) -> Launch {
    let mut launch = one_turn(model, setup);
    // This replaces Codex's own system prompt, and the next three drop what it adds to that.
    set(&mut launch, "instructions", system);
    set(&mut launch, "include_environment_context", false);
    set(&mut launch, "include_permissions_instructions", false);
    set(&mut launch, "skills.include_instructions", false);
    // `$name`, in an answer that is being judged, pastes in any skill that is on, listed or not.
    set(&mut launch, "skills.bundled.enabled", false);
    set(&mut launch, "skills.config", home_skills_off(setup));
    switch_off(&mut launch, TOOL_FEATURES);
    set(&mut launch, "agents.enabled", false);
    set(&mut launch, "tools.experimental_request_user_input.enabled", false);
    // This is for any tool that a later version adds.
    launch.option("--sandbox", "read-only");
    launch
}

/// Returns what a task and a question have in common.
fn one_turn(model: Option<&str>, setup: &Setup) -> Launch {
    let mut launch = Launch::default();
    // One turn, reported as lines of JSON, in any folder.
    launch.flag("exec");
    launch.flag("--json");
    launch.flag("--skip-git-repo-check");
    // A saved session would later be taken for one of the person's own tasks.
    launch.flag("--ephemeral");
    // This drops the person's MCP servers and sandbox settings, and keeps their login. It drops
    // their list of trusted folders too, so a workspace's own `.codex/config.toml` is not read.
    launch.flag("--ignore-user-config");
    // A command that one of the person's rules allows would run outside the sandbox.
    launch.flag("--ignore-rules");
    // A request to leave the sandbox is refused.
    set(&mut launch, "approval_policy", "never");
    // Skills and AGENTS.md are not looked for in the folders above.
    set(&mut launch, "project_root_markers", json!([]));
    // The provider runs searches, so the sandbox cannot stop them.
    set(&mut launch, "web_search", "disabled");
    switch_off(&mut launch, UNCONFINED_FEATURES);

    for name in CARRIED_SETTINGS {
        let value = name.split('.').fold(&setup.settings, |table, key| &table[key]);
        if !value.is_null() {
            set(&mut launch, name, value.clone());
        }
    }
    carry_provider(&mut launch, &setup.settings);
    if let Some(model) = model {
        launch.option("--model", model);
    }
    launch
}

/// Passes on the provider that the person chose. Its token and headers go in variables, since any
/// user of the machine can list a program's arguments.
fn carry_provider(launch: &mut Launch, settings: &Value) {
    let Some(name) = settings["model_provider"].as_str() else { return };
    let Some(mut provider) = settings["model_providers"][name].as_object().cloned() else { return };
    if let Some(Value::String(token)) = provider.remove("experimental_bearer_token") {
        launch.variable("EVOLEDGER_PROVIDER_TOKEN", &token);
        provider.entry("env_key").or_insert(json!("EVOLEDGER_PROVIDER_TOKEN"));
    }
    if let Some(Value::Object(headers)) = provider.remove("http_headers") {
        let mut from_variables = Map::new();
        for (number, (header, value)) in headers.into_iter().enumerate() {
            let variable = format!("EVOLEDGER_PROVIDER_HEADER_{number}");
            launch.variable(&variable, value.as_str().unwrap_or_default());
            from_variables.insert(header, json!(variable));
        }
        if let Some(Value::Object(theirs)) = provider.remove("env_http_headers") {
            from_variables.extend(theirs);
        }
        provider.insert("env_http_headers".to_owned(), from_variables.into());
    }
    set(launch, "model_providers", json!({name: provider}));
}

fn home_skills_off(setup: &Setup) -> Vec<Value> {
    let paths = setup.skills.iter();
    paths.map(|path| json!({"path": path.to_string_lossy(), "enabled": false})).collect()
}

/// Switches features off. `--disable` would fail on a version that lacks one of them.
fn switch_off(launch: &mut Launch, features: &[&str]) {
    for feature in features {
        set(launch, &format!("features.{feature}"), false);
    }
}

/// Overrides a setting. Codex splits `key` at every dot, so a path or a name belongs in `value`.
fn set(launch: &mut Launch, key: &str, value: impl Into<Value>) {
    launch.option("--config", format_args!("{key}={}", toml(&value.into())));
}

/// Writes a value as TOML, on one line.
fn toml(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(toml).collect::<Vec<_>>().join(","))
        }
        Value::Object(table) => {
            let pair = |(key, value)| format!("{}={}", toml(&json!(key)), toml(value));
            format!("{{{}}}", table.iter().map(pair).collect::<Vec<_>>().join(","))
        }
        // JSON's strings are TOML's too, except that TOML does not allow a bare DEL.
        scalar => scalar.to_string().replace('\u{7f}', "\\u007f"),
    }
}
