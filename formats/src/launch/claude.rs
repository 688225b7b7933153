//! Claude Code's command lines.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::{Folders, Launch, Setup, TaskRun};

/// The settings that log the person in or choose their model. Each holds a string.
const CARRIED_SETTINGS: &[&str] =
    &["apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "model"];

/// How the names begin of the variables, in the settings' `env`, that lead to a provider.
const CARRIED_VARIABLES: &[&str] = &[
    "ANTHROPIC_",
    "API_TIMEOUT_MS",
    "AWS_",
    "AZURE_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_USE_",
    "CLOUD_ML_",
    "DISABLE_",
    "GOOGLE_",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "VERTEX_",
];

/// The keys to models, which the agent needs and its commands do not.
const KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
];

pub(super) fn for_task(run: &TaskRun<'_>, folders: &Folders, setup: &Setup) -> Launch {
    let mut launch = one_turn(task_settings(folders, setup), run.model, setup);
    if run.plugins.is_empty() {
        // This loads the workspace's skills, and none of the person's skills, plugins or settings.
        launch.option("--setting-sources", "project");
    } else {
        // A plugin's language server runs outside the sandbox, and only this flag stops it.
        launch.flag("--restricted");
        // That flag also drops the workspace's skills, so they come as one more plugin. They are
        // then listed as `.claude:NAME`, and still answer to `NAME`.
        launch.option("--plugin-dir", run.workspace.join(".claude").display());
        for plugin in run.plugins {
            launch.option("--plugin-dir", plugin.display());
        }
    }
    // The other tools reach the web, other sessions or a scheduler, from outside the sandbox.
    launch.option("--tools", "Agent,Bash,Edit,Glob,Grep,Read,Skill,Write");
    // Edits in the workspace need no prompt.
    launch.option("--permission-mode", "acceptEdits");
    // Without this, a command with a loop or `$(...)`, or a skill with `allowed-tools`, prompts.
    launch.option("--allowedTools", "Bash,Skill");
    // Whatever would still prompt is refused.
    launch.option("--permission-prompts", "none");
    if let Some(dollars) = run.max_cost {
        launch.option("--max-budget-usd", dollars);
    }
    // Otherwise commands may write to a temporary folder that all the person's sessions share.
    // Claude Code turns to the second variable when the first holds more than about 32 bytes.
    launch.variable("CLAUDE_CODE_TMPDIR", &folders.temporary);
    launch.variable("TMPDIR", &folders.temporary);
    // If the person has this on, commands may write to folders such as /var.
    launch.variable("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", "0");
    launch
}

fn task_settings(folders: &Folders, setup: &Setup) -> Value {
    let is_at_home =
        |dir: &&String| folders.home.iter().any(|home| Path::new(dir).starts_with(home));
    let programs = folders.programs.iter().filter(is_at_home);
    let readable = programs.chain([&folders.workspace, &folders.temporary]);
    let secrets: BTreeSet<_> =
        KEYS.iter().copied().chain(setup.secret_variables.iter().map(String::as_str)).collect();
    let keys: Vec<_> = secrets.iter().map(|name| json!({"name": name, "mode": "deny"})).collect();
    json!({
        // The file tools run outside the sandbox. These two confine them to the workspace, whatever
        // a skill's `allowed-tools` says, and wherever a link points.
        "permissions": {
            "blockReadsOutsideWorkingDirectories": true,
            "blockWritesOutsideWorkingDirectories": true,
        },
        "sandbox": {
            "enabled": true,
            // Otherwise a command prompts if it names a path outside the workspace.
            "autoAllowBashIfSandboxed": true,
            // By default, commands run bare when the sandbox cannot start or the model asks.
            "failIfUnavailable": true,
            "allowUnsandboxedCommands": false,
            "network": {"allowedDomains": [], "deniedDomains": ["*"]},
            // Of two rules that cover a path, the one with the longer path wins.
            "filesystem": {
                "denyRead": folders.hidden.iter().chain(&folders.home).collect::<Vec<_>>(),
                "allowRead": readable.collect::<Vec<_>>(),
            },
            "credentials": {"envVars": keys},
        },
        "claudeMdExcludes": instructions_above(Path::new(&folders.workspace)),
    })
}

/// Returns patterns for the instructions that Claude Code would read from the folders above.
fn instructions_above(workspace: &Path) -> Vec<String> {
    let names =
        ["AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules/**"];
    let above = workspace.ancestors().skip(1);
    above.flat_map(|folder| names.map(|name| folder.join(name).display().to_string())).collect()
}

pub(super) fn for_question(system: &str, model: Option<&str>, setup: &Setup) -> Launch {
    let mut launch = one_turn(json!({}), model, setup);
    // These three leave out all settings files, instructions, plugins and skills.
    launch.option("--setting-sources", "");
    launch.flag("--safe-mode");
    launch.flag("--disable-slash-commands");
    launch.option("--tools", "");
    launch.option("--system-prompt", system);
    // Otherwise `@path`, in an answer that is being judged, attaches that file.
    launch.variable("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    launch
}

/// Returns what a task and a question have in common.
fn one_turn(mut settings: Value, model: Option<&str>, setup: &Setup) -> Launch {
    let mut launch = Launch::default();
    // One turn, reported as lines of JSON. Claude Code refuses that format without `--verbose`.
    launch.flag("--print");
    launch.option("--output-format", "stream-json");
    launch.flag("--verbose");
    // A saved session would later be taken for one of the person's own tasks.
    launch.flag("--no-session-persistence");
    // No MCP server starts but those named on the command line, and none is.
    launch.flag("--strict-mcp-config");
    if let Some(model) = model {
        launch.option("--model", model);
    }

    // Hooks run outside the sandbox. This covers those of plugins and of a skill's front matter.
    settings["disableAllHooks"] = json!(true);
    // Memory would carry one run's notes into the next.
    settings["autoMemoryEnabled"] = json!(false);
    for name in CARRIED_SETTINGS {
        // Claude Code may ignore settings that are not valid, sandbox and all, so check the type.
        if let Some(value) = setup.settings[name].as_str() {
            settings[name] = json!(value);
        }
    }
    launch.option("--settings", settings);

    // These may be keys, and any user of the machine can list a program's arguments.
    for (name, value) in setup.settings["env"].as_object().into_iter().flatten() {
        if CARRIED_VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start)) {
            launch.variable(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
    launch
}
