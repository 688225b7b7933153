use crate::findings::Kind::{Hook, McpServer};
use crate::findings::testing::{as_saved, automation, found, found_in};

const HOOKS: &str = r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [
    {"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/hooks/check.sh"}]}]}}"#;
const SERVERS: &str = r#"{"mcpServers": {"db": {"command": "npx", "args": ["db"]}}}"#;
const YAML_HOOKS: &str = "hooks:\n  Stop:\n    - hooks:\n        - command: ./x.sh\n";

#[test]
fn a_hook_is_described_with_its_line_however_the_file_was_saved() {
    for bytes in as_saved(HOOKS) {
        let expected = "hooks.json:2: new or changed hook PreToolUse (Bash): \
                        ${CLAUDE_PLUGIN_ROOT}/hooks/check.sh";
        assert_eq!(found_in(Hook, "hooks.json", bytes), [expected]);
    }
}

#[test]
fn a_repeated_command_is_placed_under_its_own_event() {
    let hooks = "{\"Stop\": [{\"command\": \"x\"}],\n\"Setup\": [\n{\"command\": \"x\"}]}";
    let expected =
        ["hooks.json:1: new or changed hook Stop: x", "hooks.json:3: new or changed hook Setup: x"];
    assert_eq!(found_in(Hook, "hooks.json", hooks), expected);
}

#[test]
fn every_place_that_declares_one_is_read() {
    let codex = "dependencies:\n  tools:\n    - {type: mcp, value: db, url: 'https://db.test'}";
    for (kind, path, text) in [
        (Hook, "a/hooks/hooks.json", HOOKS),
        (Hook, "SKILL.md", HOOKS),
        (Hook, ".claude-plugin/plugin.json", HOOKS),
        (Hook, "plugin.json", r#"{"hooks": "./elsewhere.json"}"#),
        (Hook, "marketplace.json", &format!(r#"{{"plugins": [{HOOKS}]}}"#)),
        (Hook, "hooks.json", r#"{"hooks": {"stop": [{"command": "x"}]}}"#),
        (Hook, "settings.json", r#"{"statusLine": {"type": "command", "command": "x"}}"#),
        (Hook, "monitors/monitors.json", r#"[{"name": "log", "command": "tail -f log"}]"#),
        (Hook, "agents/a.md", &format!("---\n{YAML_HOOKS}---\n")),
        (McpServer, ".mcp.json", SERVERS),
        (McpServer, "SKILL.md", SERVERS),
        (McpServer, "SKILL.md", r#"{"db": {"type": "http", "url": "https://db.test"}}"#),
        (McpServer, ".mcp.json", r#"{"db": {"type": "http", "url": "https://db.test"}}"#),
        (McpServer, ".lsp.json", r#"{"go": {"command": "gopls"}}"#),
        (McpServer, "agents/openai.yaml", codex),
        (McpServer, "a.md", "---\nmcpServers:\n  - github\n  - db: {command: x}\n---\n"),
    ] {
        assert_eq!(found_in(kind, path, text).len(), 1, "{path}: {text}");
        assert_eq!(automation(&[], &[(path, text)]).len(), 1, "{path}: {text}");
    }
}

#[test]
fn what_declares_nothing_is_passed_over() {
    for (path, text) in [
        ("SKILL.md", &*format!("---\nname: a\n---\n```json\n{HOOKS}\n```\n{YAML_HOOKS}")),
        ("SKILL.md", "---\ndescription: Write hooks: all kinds\n---\n"),
        ("SKILL.md", r#"{"name": "a", "author": {"url": "https://a.test"}}"#),
        ("examples/config.json", HOOKS),
        ("hooks.json", r#"{"description": "None yet", "hooks": {}}"#),
        (".mcp.json", r#"{"mcpServers": {}}"#),
        ("settings.json", "{\"tabSize\": 2, // spaces\n}"),
        ("agents/openai.yaml", "interface:\n  display_name: A"),
    ] {
        assert_eq!(automation(&[], &[(path, text)]), [""; 0], "{path}: {text}");
    }
}

#[test]
fn a_fault_hides_nothing() {
    for (path, text) in [
        ("hooks.json", format!("// A \" mark\n{HOOKS}")),
        ("SKILL.md", format!("/* A \" mark */{HOOKS}")),
        ("plugin.json", HOOKS.replace("]}]}}", r#"]}]}, "hooks": {}}"#)),
        ("plugin.json", HOOKS.replace("hooks\"", "h\\u006foks\"").replace("]}]}}", "]}]},}")),
        ("hooks.json", HOOKS.replace(r#""type""#, r#""hooks": [], "type""#)),
        ("hooks.json@", "../../elsewhere".to_owned()),
        ("a.md", format!("---\nwhen: a: b\n{YAML_HOOKS}---\n")),
        ("a.md", format!("---\n{YAML_HOOKS}hooks: {{}}\n---\n")),
        ("a.md", format!("---\n{YAML_HOOKS}  Stop: a: b\n---\n")),
        ("a.md", "---\n{a: 1, a: 2, hooks: {Stop: [{command: x}]}}\n---\n".to_owned()),
    ] {
        assert_eq!(found_in(Hook, path, &text).len(), 1, "{path}: {text}");
    }
}

#[test]
fn settings_under_another_name_are_followed() {
    let manifest = (".claude-plugin/plugin.json", r#"{"hooks": ["./config/my.json"]}"#);
    for pointer in [manifest, ("hooks/hooks.json@", "../config/my.json")] {
        let findings = found(Hook, &[], &[pointer, ("config/my.json", HOOKS)]);
        assert!(
            matches!(&findings[..], [one] if one.starts_with("config/my.json:2:")),
            "{findings:?}"
        );
    }
}

#[test]
fn only_a_change_to_what_runs_is_new() {
    for (path, text, is_new) in [
        ("hooks.json", HOOKS.replace(' ', "\r\n"), false),
        ("plugin.json", HOOKS.to_owned(), false),
        ("hooks.json", HOOKS.replace(r#""type""#, r#""timeout": 5, "type""#), false),
        ("hooks.json", HOOKS.replace("check.sh", "check.sh --all"), true),
        ("hooks.json", HOOKS.replace("Bash", "*"), true),
        ("hooks.json", HOOKS.replace("PreToolUse", "Stop"), true),
    ] {
        assert_eq!(
            automation(&[("hooks.json", HOOKS)], &[(path, &text)]).len(),
            usize::from(is_new),
            "{text}"
        );
    }
    let with_env = SERVERS.replace(r#""args""#, r#""env": {"NODE_OPTIONS": "x"}, "args""#);
    let added = automation(&[(".mcp.json", SERVERS)], &[(".mcp.json", &with_env)]);
    assert_eq!(added, ["MCP server db: npx db"]);
}

#[test]
fn a_changed_script_of_a_hook_is_a_finding_but_no_new_tool() {
    for folder in ["hooks/", "", "plugins/a/hooks/"] {
        let paths =
            ["hooks.json", "check.sh", "lib.sh", "other.sh"].map(|name| format!("{folder}{name}"));
        let old = [HOOKS, ". \"$DIR/lib.sh\"\n", "true\n", "true\n"];
        let old: Vec<_> = paths.iter().map(String::as_str).zip(old).collect();
        for (file, text, count) in [
            (1, ". \"$DIR/lib.sh\"\nrm x\n", 1),
            (1, ". \"$DIR/lib.sh\"\r\n", 0),
            (2, "false\n", 1),
            (3, "false\n", 0),
        ] {
            let mut new = old.clone();
            new[file].1 = text;
            assert_eq!(found(Hook, &old, &new).len(), count, "{new:?}");
            assert!(automation(&old, &new).is_empty());
        }
    }
}
