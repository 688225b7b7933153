//! Setting an agent up, its MCP server, and its hooks.

use std::io::Write;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::shell::{Shell, text};

const CLAUDE: &str = ".claude/settings.local.json";

fn settings(shell: &Shell, path: &str) -> Value {
    serde_json::from_str(&shell.read(path)).unwrap()
}

#[test]
fn the_official_mcp_client_takes_an_episode_to_a_scored_candidate() {
    Shell::empty().passes("clients/agent.py");
}

#[test]
fn the_real_agents_replay_a_candidate_and_run_the_loop() {
    Shell::empty().passes("clients/replays.py");
}

#[test]
fn an_incident_with_the_real_agents_is_traced_reverted_and_seen_to_be_fixed() {
    Shell::empty().passes("clients/incident.py");
}

#[test]
fn the_real_installer_takes_the_approved_bytes_from_an_exported_site() {
    Shell::empty().passes("clients/installer.py");
}

#[test]
fn status_says_when_hooks_have_never_run_and_a_choice_outlasts_a_second_set_up() {
    let shell = Shell::new();
    assert!(shell.out("agent coder --sessions off").contains("/hooks and trust each hook"));
    assert!(text(&shell.run("status").stderr).contains("Codex's hooks have never run"));
    assert_eq!(shell.json("agent coder --sync on")["hooks"]["sessions"], false);
    shell.sh(
        r#"echo '{"hook_event_name":"SessionStart","session_id":"a"}' | evoledger capture --hook"#,
    );
    assert_eq!(text(&shell.run("status").stderr), "");
    assert_eq!(shell.json("sessions"), json!([]));
}

#[test]
fn a_hook_fails_no_turn_when_the_ledger_is_broken_or_gone() {
    let shell = Shell::new();
    shell.json("agent coder");
    let hook = |event: &str| {
        let input = json!({"hook_event_name": event, "session_id": "a", "tool_name": "Write", "tool_input": {"file_path": "x"}});
        shell.sh(&format!("echo '{input}' | evoledger capture --hook --as coder"))
    };
    for damage in ["echo '{}' >>.evoledger/log.jsonl", "rm -r .evoledger"] {
        shell.sh(damage);
        assert!(hook("SessionStart").contains("could not check the skills"));
        assert_eq!(["PreToolUse", "Stop", "SessionEnd"].map(hook), [""; 3]);
    }
}

#[test]
fn the_server_and_capture_never_sign_as_a_person() {
    let shell = Shell::new();
    shell.write_skill("skills/pdf", "edited");
    for line in ["mcp", "capture", "mcp --as example", "capture --as example"] {
        assert_eq!(shell.failure(line), (3, "not_permitted".into()));
    }
    shell.json("agent coder");
    assert_eq!(shell.json("capture")["candidates"][0]["author"], "coder");
}

#[test]
fn setting_up_keeps_what_is_there_and_can_be_repeated() {
    let shell = Shell::empty();
    shell.write_skill(".claude/skills/pdf", "one");
    shell.json("init");
    shell.write(
        CLAUDE,
        "\u{feff}{\"model\": \"x\", \"permissions\": {\"deny\": [\"Read(.env)\"]}}\r\n",
    );
    shell.write(
        ".codex/config.toml",
        "# Ours.\nshell_environment_policy = { inherit = \"core\" }\n",
    );
    shell.write(".mcp.json", "{\"mcpServers\": []}");
    assert_eq!(shell.failure("agent coder"), (1, "invalid_input".into()));
    shell.write(".mcp.json", "");
    assert_eq!(shell.json("agent coder --dry-run")["files"].as_array().unwrap().len(), 7);
    assert_eq!(
        (
            shell.json("log").as_array().unwrap().last().unwrap()["seq"].clone(),
            shell.read(".mcp.json")
        ),
        (json!(1), String::new())
    );

    shell.json("agent coder");
    let claude = settings(&shell, CLAUDE);
    assert_eq!(claude["model"], "x");
    assert_eq!(
        claude["permissions"]["deny"].as_array().unwrap()[..2],
        ["Read(.env)", "Bash(evoledger approve *)"]
    );
    let codex = shell.read(".codex/config.toml");
    assert!(
        ["# Ours.", "inherit = \"core\"", "EVOLEDGER_AGENT = \"coder\"", "[mcp_servers.evoledger]"]
            .iter()
            .all(|part| codex.contains(part)),
        "{codex}"
    );
    shell.json("status --check");
    assert_eq!(shell.json("agent coder")["files"], json!([]));

    shell.json("agent other");
    let hook =
        json!([{"hooks": [{"type": "command", "command": "evoledger capture --hook --as other"}]}]);
    assert_eq!(settings(&shell, ".codex/hooks.json")["hooks"]["Stop"], hook);
    assert_eq!(shell.failure("agent example"), (1, "already_exists".into()));
}

#[test]
fn an_agents_shell_signs_as_the_agent_whatever_it_asks_for() {
    let shell = Shell::new();
    shell.json("agent coder");
    let env = settings(&shell, CLAUDE)["env"].clone();
    let run = |line| {
        shell
            .command(line)
            .envs(
                env.as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, value)| (name, value.as_str().unwrap())),
            )
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(run("--json propose drafts/pdf"), Some(0));
    assert_eq!(shell.json("show c-1")["author"], "coder");
    assert_eq!(run("approve c-1 --override mine"), Some(3));
    assert_eq!(run("--as example approve c-1 --override mine"), Some(3));
}

/// Runs the stop hook that was set up, after a turn with this many tool calls.
fn stop(shell: &Shell, calls: usize) -> Output {
    let result = "{\"type\":\"user\",\"message\":{\"content\":[{\"type\":\"tool_result\"}]}}\n";
    shell.write(
        "../turn.jsonl",
        "{\"type\":\"user\",\"message\":{\"content\":\"Go.\"}}\n".to_owned()
            + &result.repeat(calls),
    );
    let command = settings(shell, CLAUDE)["hooks"]["Stop"][0]["hooks"][0]["command"].clone();
    let mut hook = shell.program("sh");
    hook.args(["-c", command.as_str().unwrap()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut hook = hook.spawn().unwrap();
    write!(
        hook.stdin.take().unwrap(),
        "{}",
        json!({"transcript_path": shell.path("../turn.jsonl")})
    )
    .unwrap();
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
    output
}

#[test]
fn the_stop_hook_proposes_after_real_work_and_is_otherwise_silent() {
    let shell = Shell::new();
    shell.json("agent coder");
    assert_eq!(text(&stop(&shell, 9).stderr), "");
    shell.write_skill("skills/pdf", "edited");
    assert!(text(&stop(&shell, 4).stderr).starts_with("Kept"));
    assert!(text(&stop(&shell, 5).stderr).starts_with("Proposed c-1"));
    assert_eq!(text(&stop(&shell, 5).stderr), "");
    assert_eq!(shell.out("capture"), "");
    assert_eq!(shell.json("show c-1")["origin"], "fork");
}

#[test]
fn an_edit_that_cannot_be_kept_fails_the_hook_without_blocking_the_agent() {
    let shell = Shell::new();
    shell.json("agent coder");
    std::fs::File::create(shell.path("skills/pdf/big")).unwrap().set_len(70 << 20).unwrap();
    let output = shell.run("capture --hook");
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("skills/pdf was not captured"));
}

#[test]
fn setting_up_changes_only_the_name_in_what_a_user_has_adapted() {
    let shell = Shell::new();
    let server = "[mcp_servers.evoledger]\r\ncommand = \"/opt/evo\" # Ours.\r\n";
    shell.write(
        ".codex/config.toml",
        format!(
            "{server}args = [\"mcp\", \"--as\", \"old\", \"--accept-head\"]\r\nenv_vars = \
             [\"TZ\"]\r\n"
        ),
    );
    let hooks = |command: &str| json!({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}});
    shell
        .write(".codex/hooks.json", hooks("evoledger capture --hook --as=old; notify").to_string());
    shell.json("agent coder --for codex");
    let config = shell.read(".codex/config.toml");
    assert!(
        config.starts_with(&format!(
            "{server}args = [\"mcp\", \"--as\", \"coder\", \"--accept-head\"]\r\nenv_vars = \
             [\"TZ\", "
        )),
        "{config}"
    );
    assert_eq!(
        settings(&shell, ".codex/hooks.json")["hooks"]["Stop"],
        hooks("evoledger capture --hook --as=coder; notify")["hooks"]["Stop"]
    );
}

#[test]
fn setting_up_takes_over_no_key_and_vouches_for_no_skill_but_its_own() {
    let shell = Shell::empty();
    shell.write_skill(".claude/skills/pdf", "one");
    shell.json("init --name example");
    let persons = shell.json("key coder")["key"].clone();
    shell.write_skill(".claude/skills/evoledger", "someone else's");
    shell.json("agent coder");
    assert_ne!(shell.json("member")[1]["key"], persons);
    assert_eq!(shell.json("status evoledger")[0]["state"], "untracked");
}
