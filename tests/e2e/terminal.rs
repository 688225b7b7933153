//! What a person sees.

use std::process::Stdio;

use crate::shell::{Shell, text};

pub(crate) fn assert_screen(name: &str, screen: &str) {
    let filters = vec![
        (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "YYYY-MM-DD hh:mm:ss"),
        (r"\b[0-9a-f]{64}\b", "[hash]"),
        (r"(ledger|key) [0-9a-f]{12}", "$1 [id]"),
        (r"cd \S+", "cd [dir]"),
        (r"from \S+Z", "from [instant]"),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, screen);
    });
}

#[test]
fn the_demo_tells_its_story_and_touches_nothing_of_the_users() {
    let shell = Shell::new();
    let (log, keys) =
        (shell.read(".evoledger/log.jsonl"), shell.path("../home/.config/evoledger/keys"));
    let output = shell
        .command("demo ../demo")
        .env("EVOLEDGER_LEDGER", ".")
        .env("EVOLEDGER_ACTOR", "example")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_screen("demo", text(&output.stdout));
    assert_eq!((shell.read(".evoledger/log.jsonl"), keys.read_dir().unwrap().count()), (log, 1));

    assert_eq!(shell.failure("demo ../demo"), (1, "not_empty".into()));
    let second = shell.json("demo");
    assert_eq!(
        shell.json(&format!("verify --ledger {}", second["dir"]))["records"],
        second["records"]
    );
}

#[test]
fn hand_edits_read_well() {
    let shell = Shell::new();
    shell.write_skill("skills/docx", "one");
    shell.write("skills/pdf/run.sh", "echo one\n");
    shell.json("record -m 'Added by hand.'");
    std::fs::remove_dir_all(shell.path("skills/docx")).unwrap();
    shell.write_skill("skills/pdf", "edited");
    shell.write("skills/pdf/run.sh", "echo one\r\n");
    shell.write("skills/pdf/logo.png", b"\x89PNG\x00\x00");
    shell.write("skills/tips.md", "Be brief.");
    let lines = [
        "status",
        "diff",
        "rollback pdf",
        "record -m 'Kept.'",
        "why pdf --at 2",
        "why docx",
        "root",
        "policy",
    ];
    let screens = lines.map(|line| {
        let output = shell.run(line);
        format!("$ evoledger {line}\n{}{}", text(&output.stderr), text(&output.stdout))
    });
    assert_screen("hand_edits", &screens.join("\n"));
}

#[test]
fn users_text_never_reaches_the_terminal_as_a_command() {
    let shell = Shell::new();
    let hostile = "\u{1b}[2J\u{9b}\rforged\nline";
    shell.write_skill("skills/pdf", hostile);
    shell.write(&format!("skills/pdf/{hostile}"), hostile);
    shell.write_skill(&format!("skills/{hostile}"), "one");
    let shows_it_as_text = |line: &str| {
        let output = shell.run(line);
        let screen = [text(&output.stdout), text(&output.stderr)].concat().replace("\r\n", "\n");
        assert!(screen.contains("forged"), "{line}: {screen:?}");
        assert!(!screen.contains(['\u{1b}', '\u{9b}', '\r']), "{line}: {screen:?}");
    };
    ["status", "diff"].into_iter().for_each(shows_it_as_text);
    shell.json(&format!("propose pdf -m '{hostile}' --evidence-note '{hostile}'"));
    shell.json(&format!("approve c-1 --override '{hostile}' --accept-risk '{hostile}'"));
    for command in ["record -m", "why", "audit --actor", ""] {
        shows_it_as_text(&format!("{command} 'x{hostile}'"));
    }
    [
        "show c-1",
        "why pdf",
        "skills",
        "audit",
        "audit --json",
        "log",
        "export --format csv --out -",
    ]
    .into_iter()
    .for_each(shows_it_as_text);
    assert_eq!(shell.json("why pdf")["reason"], hostile);
    assert!(shell.out("audit").lines().all(|line| !line.starts_with("line")));
}

#[test]
fn diffs_are_coloured_unless_no_color_is_set() {
    let shell = Shell::new();
    shell.write_skill("skills/pdf", "two");
    let diff = |variables: &[&str]| {
        let output =
            shell.command("diff").envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
        text(&output.stdout).to_owned()
    };
    assert!(diff(&["CLICOLOR_FORCE"]).contains("\u{1b}[32m+two"));
    assert!(diff(&[]).contains("\n+two\n"));
    assert_eq!(diff(&["CLICOLOR_FORCE", "NO_COLOR"]), diff(&[]));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let shell = Shell::new();
    for line in [
        "log",
        "audit --json",
        "export --format csv --out -",
        "completions zsh",
        "--help",
        "propose drafts/pdf",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = shell.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""), "{line}");
    }
}

#[test]
fn bash_completes_commands() {
    let script = r#"source <(evoledger completions bash); COMP_WORDS=(evoledger rol); COMP_CWORD=1
        _evoledger evoledger rol evoledger; echo "${COMPREPLY[@]}""#;
    let output = Shell::empty().program("bash").args(["-c", script]).output().unwrap();
    assert_eq!(text(&output.stdout), "rollback\n");
}
