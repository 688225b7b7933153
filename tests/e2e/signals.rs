//! A replay that is told to stop, or a runner that runs out of time, leaves nothing behind.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::shell::{Shell, binary, text};

/// Answers at once, except that the third call first runs `third.sh`.
const RUNNER: &str = r#"read -r question; printf '%s\n' "$question" >> calls
[ "$(wc -l < calls)" -eq 3 ] && . ./third.sh
echo '{"output": "good"}'"#;

/// Returns a project with two cases, and the command that replays its candidate.
fn project(third_call: &str) -> (Shell, String) {
    let shell = Shell::new();
    let case = |id| json!({"id": id, "input": id, "equals": "good"});
    shell.write("cases.json", json!([case("a"), case("b")]).to_string());
    shell.write("run.sh", RUNNER);
    shell.write("third.sh", third_call);
    shell.json("cases freeze pdf cases.json");
    shell.json("propose drafts/pdf");
    let command = "replay c-1 --command 'sh run.sh' --concurrency 1";
    let refused = shell.run(command);
    let (_, rest) = text(&refused.stderr).split_once("--trust ").unwrap();
    let fingerprint: String = rest.chars().take_while(char::is_ascii_hexdigit).collect();
    (shell, format!("{command} --trust {fingerprint}"))
}

/// Runs evoledger with a copy of its standard output as descriptor 3, which every process of the
/// runner inherits. The output ends only when all of them have ended, so a survivor is heard.
fn run_and_hear_survivors(shell: &Shell, setup: &str, command: &str) -> std::process::Output {
    let script = format!("{setup} exec \"$0\" {command} 3>&1");
    shell.program("sh").args(["-c", &script]).arg(binary()).output().unwrap()
}

#[test]
fn sigterm_ends_the_runner_and_its_children_and_removes_the_copy_of_the_skill() {
    // The second runner ignores SIGTERM, and so does its child.
    for trap in ["trap 'echo tidied >&3; exit' TERM", "trap '' TERM"] {
        let third = format!("{trap}\n(kill -TERM $PPID; sleep 60; echo survived >&3) &\nwait");
        let (shell, command) = project(&third);
        let output = run_and_hear_survivors(&shell, "", &command);
        assert_eq!(output.status.signal(), Some(15), "{output:?}");
        assert_eq!(text(&output.stdout).ends_with("tidied\n"), trap.contains("tidied"));
        for call in shell.read("calls").lines() {
            let call: Value = serde_json::from_str(call).unwrap();
            assert!(!Path::new(call["skill"]["path"].as_str().unwrap()).exists());
        }

        // Only the call that was cut short is made again, and it does not count as an error.
        shell.json(&command);
        assert_eq!(shell.read("calls").lines().count(), 5);
        let transcript = shell.out("show c-1 --evidence replay.jsonl");
        assert_eq!(transcript.matches(r#""output":"good""#).count(), 4);
    }
}

#[test]
fn a_hang_up_that_was_being_ignored_does_not_stop_a_replay() {
    let (shell, command) = project("kill -HUP $PPID");
    let output = run_and_hear_survivors(&shell, "trap '' HUP;", &command);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(shell.read("calls").lines().count(), 4);
}

#[test]
fn a_runner_that_runs_out_of_time_is_killed_with_its_children() {
    let (shell, command) = project("(sleep 60; echo survived >&3) &\nwait");
    let output = run_and_hear_survivors(&shell, "", &format!("{command} --timeout 2"));
    assert!(text(&output.stderr).contains("took longer than 2 seconds"), "{output:?}");
    assert!(!text(&output.stdout).contains("survived"));
}
