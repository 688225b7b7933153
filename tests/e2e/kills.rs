//! The real binary, killed at each call that changes a file.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_ledger::{Durability, FileStore};
use serde_json::json;

use crate::shell::{Shell, binary};
use crate::team::Team;

/// A project in which c-1 to c-3 have been live, c-4 waits, and `docx` has been edited by hand.
fn busy_project() -> Shell {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.write_skill("skills/docx", "one");
    shell.write("skills/pdf/.env", "an ignored file");
    shell.json("init");
    for (number, body) in (1..).zip(["TOKEN-1", "two", "three", "four"]) {
        shell.write_skill("drafts/pdf", body);
        shell.write("drafts/pdf/scripts/run.sh", body);
        shell.json("propose drafts/pdf");
        (number < 4).then(|| shell.json(&format!("approve c-{number} --override Needed.")));
    }
    shell.write_skill("skills/docx", "typed by hand");
    shell
}

/// Kills a command at each of its calls on files in turn, each time on a fresh copy of the project, its
/// home and any remote. `check` is told the call, and says whether the command's record was written.
fn kill_at_every_call(shell: &Shell, command: &str, check: impl Fn(&str) -> bool) {
    // A copy's cache is not believed, so each run starts by making its own.
    shell.sh("mkdir -p ../remote ../start; cp -a ../project ../home ../remote ../start");
    // With a remote, only evoledger is killed here. `crowd.rs` kills git.
    let follow = if shell.path(".git").exists() { None } else { Some("-f") };
    let traced = |inject: &str| {
        shell.sh("rm -rf ../home ../remote ./* ./.[a-z]*; cp -a ../start/. ..; evoledger list");
        let mut strace = shell.program("strace");
        strace
            .args(follow)
            .args(["-qq", "-o", "../trace", "-e", "trace=%file,%desc"])
            .args(inject.split_terminator(' '))
            .arg(binary());
        strace
            .args(format!("{command} --request-id once").split(' '))
            .env("RAYON_NUM_THREADS", "1")
            .output()
            .unwrap()
            .status
    };
    assert!(traced("").success(), "{}", shell.read("../trace"));
    // A call that changes nothing leaves just what the one before it left.
    let is_change = |line: &str, call: &str| match call {
        "openat" => line.contains("O_CREAT"),
        _ => [
            "write",
            "pwrite",
            "fsync",
            "fdatasync",
            "rename",
            "mkdir",
            "unlink",
            "rmdir",
            "symlink",
            "fchmod",
            "chmod",
            "ftruncate",
            "flock",
            "utimens",
        ]
        .iter()
        .any(|name| call.starts_with(name)),
    };
    let (trace, mut counts, every) = (
        shell.read("../trace"),
        BTreeMap::new(),
        std::env::var_os("EVOLEDGER_EVERY_CALL").is_some(),
    );
    let calls = trace.lines().filter_map(|line| {
        let start = line.split_once('(')?.0;
        let (thread, call) = start.split_once(' ').unwrap_or(("", start));
        let count =
            counts.entry((thread, call.trim())).and_modify(|count| *count += 1).or_insert(1);
        (call.trim() != "execve" && (every || is_change(line, call.trim())))
            .then(|| format!("-e inject={}:signal=KILL:when={count}", call.trim()))
    });
    let mut outcomes = [0; 2];
    for inject in calls.collect::<BTreeSet<_>>() {
        let status = traced(&inject);
        let is_recorded = check(&inject);
        assert!(is_recorded || !status.success(), "{inject}: acknowledged and lost");
        outcomes[usize::from(is_recorded)] += usize::from(!status.success());
    }
    let report = format!(
        "{command}: killed {} times before its record, and {} after\n",
        outcomes[0], outcomes[1]
    );
    std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes()).unwrap();
    assert!(outcomes.iter().all(|count| *count >= 5));
}

/// Kills a command on a [`busy_project`], in which `pdf` is `three` before it, and `after` after.
fn kill_while_it_installs(shell: Shell, command: &str, after: &str) {
    let live = || shell.read("skills/pdf/scripts/run.sh");
    kill_at_every_call(&shell, command, |inject| {
        assert!(
            shell.read("skills/pdf/SKILL.md").ends_with(&format!("\n{}\n", live())),
            "{inject}: half installed"
        );
        let is_recorded = shell.json("verify")["records"] == 9;
        shell.json("sync");
        assert_eq!(live(), if is_recorded { after } else { "three" }, "{inject}");
        shell.json(&format!("{command} --request-id once"));
        let states: Vec<_> = shell
            .json("status")
            .as_array()
            .unwrap()
            .iter()
            .map(|skill| skill["state"].clone())
            .collect();
        assert_eq!(
            (&shell.json("verify")["records"], live().as_str(), &states[..]),
            (&9.into(), after, &["live_edited".into(), "clean".into()][..]),
            "{inject}"
        );
        let left = shell.sh("ls -A; cat skills/pdf/.env; tail -n 1 skills/docx/SKILL.md");
        assert_eq!(left, ".evoledger\ndrafts\nskills\nan ignored filetyped by hand", "{inject}");
        // A search of the files would miss what is packed, and `erase` what is no blob.
        let in_files = shell.sh("grep -rl TOKEN-1 .evoledger | wc -l");
        let in_blobs = shell.json("erase TOKEN-1 --dry-run")["blobs"].as_array().unwrap().len();
        if command.starts_with("erase") {
            assert_eq!((in_files.as_str(), in_blobs), ("0", 0), "{inject}");
        } else {
            assert_eq!((in_files.as_str(), in_blobs), ("2", 2), "{inject}");
        }
        is_recorded
    });
}

#[test]
fn approve_can_be_killed_at_any_call() {
    kill_while_it_installs(busy_project(), "approve c-4 --override Needed.", "four");
}

#[test]
fn rollback_can_be_killed_at_any_call() {
    kill_while_it_installs(busy_project(), "rollback pdf", "two");
}

#[test]
fn erase_can_be_killed_at_any_call() {
    kill_while_it_installs(busy_project(), "erase TOKEN-1 --reason Leaked. --yes", "three");
}

#[test]
fn erase_can_be_killed_at_any_call_while_it_rewrites_a_pack() {
    let shell = busy_project();
    FileStore::new(&shell.path(".evoledger"), Durability::Unsynced).pack().unwrap();
    assert_eq!(shell.sh("ls .evoledger/blobs"), "packs");
    kill_while_it_installs(shell, "erase TOKEN-1 --reason Leaked. --yes", "three");
}

#[test]
fn a_write_to_a_shared_ledger_can_be_killed_at_any_call() {
    let shell = Team::new().lead;
    shell.write_skill("drafts/pdf", "two");
    shell.json("propose drafts/pdf");
    let pushed = || shell.sh("git -C ../remote rev-list --count evoledger").parse::<u64>().unwrap();
    let records = || shell.json("verify")["records"].as_u64().unwrap();
    let (before, command) = ((pushed(), records()), "approve c-1 --override Needed.");
    kill_at_every_call(&shell, command, |inject| {
        let is_recorded = pushed() > before.0;
        assert_eq!(records(), before.1 + u64::from(is_recorded), "{inject}");
        shell.json(&format!("{command} --request-id once"));
        shell.json("sync");
        assert_eq!((pushed(), records()), (before.0 + 1, before.1 + 1), "{inject}");
        assert_eq!(
            shell.read("skills/pdf/SKILL.md"),
            shell.read("drafts/pdf/SKILL.md"),
            "{inject}"
        );
        is_recorded
    });
}

#[test]
fn sending_the_outbox_can_be_killed_at_any_call() {
    let shell = Shell::new();
    shell.sh("evoledger agent coder --for claude; evoledger sync");
    let call = json!({"hook_event_name": "SessionStart", "session_id": "one", "transcript_path": "one.jsonl"});
    shell.sh(&format!("echo '{call}' | evoledger capture --hook --as coder"));
    // Whether each session is on record, or else waits.
    let sent = || -> Vec<_> {
        shell.json("sessions").as_array().unwrap().iter().map(|it| it["seq"].is_u64()).collect()
    };
    assert_eq!(sent(), [false]);
    let records = || shell.json("verify")["records"].as_u64().unwrap();
    let before = records();
    kill_at_every_call(&shell, "sync", |inject| {
        let is_recorded = records() > before;
        assert_eq!(sent().len(), 1, "{inject}");
        shell.json("sync");
        assert_eq!((sent(), records()), (vec![true], before + 1), "{inject}");
        is_recorded
    });
}
