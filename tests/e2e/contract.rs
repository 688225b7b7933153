//! What programs rely on: JSON fields, exit statuses, and the global options.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::shell::{Shell, text};

fn pick(value: &Value, fields: &[&str]) -> Value {
    fields
        .iter()
        .map(|field| value.get(field).unwrap_or_else(|| panic!("no {field} in {value}")).clone())
        .collect()
}

#[test]
fn a_changes_whole_life_has_the_promised_fields() {
    let shell = Shell::empty();
    shell.write_skill("team/pdf", "one");
    shell.write_skill("drafts/pdf", "two");
    let init = shell.json("init team --name example-lead");
    let first = shell.json("skills")[0].clone();
    assert_eq!((&init["seq"], &first["name"]), (&json!(1), &json!("pdf")));

    assert_eq!(
        pick(&shell.json("propose drafts/pdf"), &["id", "status", "seq"]),
        json!(["c-1", "pending_replay", 2])
    );
    for candidate in [&shell.json("list")[0], &shell.json("show c-1")] {
        assert_eq!(
            pick(candidate, &["id", "status", "verdict"]),
            json!(["c-1", "pending_replay", null])
        );
    }
    assert_eq!(
        pick(&shell.json("approve c-1 --override '-2 is fine'"), &["status", "seq"]),
        json!(["promoted", 3])
    );
    assert_eq!(pick(&shell.json("status")[0], &["name", "state"]), json!(["pdf", "clean"]));
    let why = shell.json("why pdf");
    let hash = &shell.json("skills")[0]["hash"];
    assert_eq!(
        pick(&why, &["actor", "action", "reason", "hash"]),
        json!(["example-lead", "override", "-2 is fine", hash])
    );
    assert_eq!(shell.json(&format!("why pdf --at {}", why["at"]))["seq"], 3);

    let rollback = shell.json("rollback c-1 --reason worse");
    assert_eq!(
        pick(&rollback, &["status", "seq", "hash"]),
        json!(["rolled_back", 4, first["hash"]])
    );
    shell.json("propose drafts/pdf");
    assert_eq!(pick(&shell.json("reject c-2"), &["status", "seq"]), json!(["rejected", 6]));
    shell.write_skill("team/pdf", "by hand");
    assert_eq!(shell.json("record --reason hotfix")["seq"], 7);
    assert_eq!(shell.json("rollback pdf")["status"], "rolled_back");
    assert_eq!(
        (shell.json("list"), shell.json("list --all").as_array().unwrap().len()),
        (json!([]), 2)
    );

    let audit = shell.json("audit --since 3 --until 7 --skill pdf --actor example-lead");
    let rows: Value = audit
        .as_array()
        .unwrap()
        .iter()
        .map(|row| pick(row, &["seq", "action", "skill", "reason"]))
        .collect();
    let expected = json!([
        [3, "override", "pdf", "-2 is fine"],
        [4, "rollback", "pdf", "worse"],
        [6, "reject", "pdf", null],
        [7, "record", "pdf", "hotfix"],
    ]);
    assert_eq!(rows, expected);
    assert_eq!(
        pick(&shell.json("log")[0], &["stage", "type", "record"]),
        json!(["admin", "ledger_created", init["ledger"]])
    );
    assert_eq!(
        pick(&shell.json("verify"), &["records", "head"]),
        json!([8, shell.json("log -n 1")[0]["record"]])
    );
}

#[test]
fn each_kind_of_failure_has_its_exit_status() {
    let shell = Shell::new();
    shell.json("propose drafts/pdf");
    for (line, status, code) in [
        ("show c-9", 1, "not_found"),
        ("show nonsense", 1, "not_found"),
        ("skills --at yesterdayish", 1, "invalid_input"),
        ("--ledger elsewhere skills", 1, "no_ledger"),
        ("init", 1, "already_exists"),
        ("member add example --role agent", 1, "already_exists"),
        ("record", 2, "usage"),
        ("approve c-1 --override --json", 2, "usage"),
        ("prune --older-than 0", 2, "confirmation_required"),
        ("approve c-1", 3, "override_required"),
        ("--as example-stranger reject c-1", 3, "not_permitted"),
    ] {
        assert_eq!(shell.failure(line), (status, code.to_owned()), "{line}");
    }
    assert_eq!(shell.run("status --check").status.code(), Some(0));
    shell.write_skill("skills/pdf", "by hand");
    let checked = shell.run("status --check --json");
    assert_eq!(checked.status.code(), Some(3));
    assert_eq!(
        serde_json::from_slice::<Value>(&checked.stdout).unwrap()[0]["state"],
        "live_edited"
    );

    shell.write(
        ".evoledger/log.jsonl",
        shell.read(".evoledger/log.jsonl").replace("\"cli\"", "\"eval\""),
    );
    assert_eq!(shell.failure("verify"), (4, "broken_chain".into()));
    assert_eq!(shell.failure("export --out a.csv"), (4, "broken_chain".into()));
    assert!(!shell.path("a.csv").exists());
}

#[test]
fn the_ledger_is_found_upwards_or_by_flag_or_variable() {
    let shell = Shell::new();
    let expected = shell.out("skills");
    let from = |dir: &str, line: &str, variable: &str| {
        let output = shell
            .command(line)
            .current_dir(shell.path(dir))
            .env("EVOLEDGER_LEDGER", variable)
            .output()
            .unwrap();
        text(&output.stdout).to_owned()
    };
    assert_eq!(from("drafts/pdf", "skills", ""), expected);
    assert_eq!(from("..", "skills --ledger project", ""), expected);
    assert_eq!(from("..", "skills", "project/.evoledger"), expected);
    assert!(
        !text(&shell.run("skills --ledger postgres://user:hunter2@db/x").stderr)
            .contains("hunter2")
    );
}

#[test]
fn a_bare_date_is_a_local_day_and_the_instant_is_shown() {
    let shell = Shell::new();
    let caption = |line: &str| {
        let output = shell.command(line).env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3").output().unwrap();
        text(&output.stdout).lines().next().unwrap().to_owned()
    };
    assert_eq!(caption("skills --at 2999-01-31"), "As of 2999-01-31 23:59:59+01:00 (seq 1)");
    // The day on which the clocks go forward has 23 hours.
    assert_eq!(
        caption("audit --since 2026-03-29 --until 2026-03-29"),
        "From 2026-03-29 00:00:00+01:00 to 2026-03-29 23:59:59+02:00"
    );
}

#[test]
fn prune_and_archive_take_only_what_is_old_enough() {
    let shell = Shell::new();
    shell.json("propose drafts/pdf");
    assert_eq!(shell.json("prune --older-than 7")["recorded"], false);
    assert_eq!(shell.json("prune --older-than 0 --dry-run")[0]["id"], "c-1");
    for repeated in [false, true] {
        let pruned = shell.json("prune --older-than 0 --yes --request-id weekly-1");
        assert_eq!(pick(&pruned, &["status", "repeated"]), json!(["rejected", repeated]));
    }
    assert_eq!(shell.json("archive --older-than 7")["recorded"], false);
    assert_eq!(shell.json("archive --older-than 0")["status"], "archived");
    assert_eq!(shell.json("restore pdf")["status"], "restored");
}

#[test]
fn processes_that_write_at_once_make_one_chain() {
    let shell = Shell::new();
    let lines = ["propose drafts/pdf --json", "list --json"].repeat(8);
    let spawn = |line: &&str| {
        shell.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    let children: Vec<_> = lines.iter().map(spawn).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(
        (shell.json("verify")["records"].clone(), shell.json("list").as_array().unwrap().len()),
        (json!(9), 8)
    );
}

#[test]
fn a_log_that_cannot_grow_leaves_the_live_files_alone() {
    let shell = Shell::new();
    shell.json("propose drafts/pdf");
    let before = shell.read("skills/pdf/SKILL.md");
    // One block is room for every file that is written, except the log.
    let limited = "trap '' XFSZ; ulimit -f 1; evoledger approve c-1 --override now";
    let output = shell.program("sh").args(["-c", limited]).output().unwrap();
    assert!(
        output.status.code() == Some(1) && text(&output.stderr).contains("log.jsonl"),
        "{output:?}"
    );
    assert_eq!(
        (shell.read("skills/pdf/SKILL.md"), shell.json("verify")["records"].clone()),
        (before, json!(2))
    );
    assert_eq!(shell.json("approve c-1 --override now")["seq"], 3);
    assert!(
        std::fs::read_dir(shell.path("")).unwrap().all(|e| !e
            .unwrap()
            .file_name()
            .to_string_lossy()
            .contains("stage"))
    );
}

#[test]
fn score_and_gate_agree_and_only_check_makes_a_verdict_an_exit_status() {
    let shell = Shell::new();
    shell.json("propose drafts/pdf");
    let rows = |cases: std::ops::Range<u32>| {
        cases.map(|case| format!("t{case},0,1\n")).collect::<String>()
    };
    shell.write("few.csv", format!("case,incumbent,candidate\n{}", rows(0..3)));
    shell.write("more.csv", format!("case,incumbent,candidate\n{}", rows(3..6)));
    let fields = ["verdict", "reason", "n", "mean", "lower", "upper", "look"];
    let first = shell.json("score c-1 few.csv");
    assert_eq!(
        pick(&first, &["verdict", "seq", "id", "status"]),
        json!(["retest", 3, "c-1", "pending_review"])
    );
    assert_eq!(pick(&first, &fields), pick(&shell.json("gate few.csv --ledger nowhere"), &fields));
    assert_eq!(shell.run("gate few.csv --check").status.code(), Some(3));
    assert_eq!(shell.failure("gate few.csv --alpha 2"), (1, "bad_policy".into()));

    let second = shell.json("score c-1 more.csv --check");
    assert_eq!(pick(&second, &fields), pick(&shell.json("gate few.csv more.csv --check"), &fields));
    assert_eq!(shell.json("list")[0]["verdict"], "accept");
    assert_eq!(shell.json("approve c-1")["status"], "promoted");
}

#[test]
fn a_replay_that_is_killed_resumes_without_paying_twice() {
    let shell = Shell::new();
    shell.json("propose drafts/pdf");
    shell.write(
        "cases.yaml",
        (0..6)
            .map(|n| format!("- {{id: t{n}, input: task {n}, contains: two}}\n"))
            .collect::<String>(),
    );
    // The eighth call kills the replay that started it, before it answers.
    let runner = r#"read -r question; echo >> calls; [ "$(wc -l < calls)" -eq 8 ] && kill -9 "$PPID"
        printf '{"output": %s}' "$question""#;
    shell.write("run.sh", runner);
    let replay = "replay c-1 --cases cases.yaml --command 'sh run.sh' --concurrency 1";
    let refused = shell.run(replay);
    assert_eq!((refused.status.code(), shell.path("calls").exists()), (Some(3), false));
    let fingerprint = text(&refused.stderr).split_whitespace().last().unwrap();
    assert_eq!(shell.run(&format!("{replay} --trust {fingerprint}")).status.code(), None);
    assert_eq!(shell.json(replay)["verdict"], "accept");
    assert_eq!(shell.read("calls").len(), 13);
}
