//! The improvement loop, on `examples/slugs`.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::shell::Shell;

/// Logs each request, and kills evoledger at the calls whose numbers are listed in `kill-at`.
const SPY: &str = r#"read -r request; printf '%s %s\n' "$1" "$request" >> calls
if grep -qx "$(wc -l < calls | tr -d ' ')" kill-at; then kill -9 $PPID; exit 1; fi
printf '%s\n' "$request" | python3 -IS roles.py "$1""#;

fn spied(kill_at: &[usize]) -> Shell {
    let shell = Shell::example("slugs");
    // A replay orders its cases by the user's secret, so fixing that makes the calls repeatable.
    shell.write("../home/.config/evoledger/heads/secret", "7".repeat(32));
    shell.write("spy.sh", SPY);
    shell.write("kill-at", kill_at.iter().map(|call| format!("{call}\n")).collect::<String>());
    let settings = shell.read("evoledger-replay.yaml").replace("python3 roles.py", "sh spy.sh");
    shell.write("evoledger-replay.yaml", settings + "concurrency: 1\n");
    shell.json("init");
    shell.json("cases freeze slug cases.csv");
    shell
}

/// The command with the user's trust in it.
fn trusted(shell: &Shell, command: &str) -> String {
    let refused: Value =
        serde_json::from_slice(&shell.run(&format!("--json {command}")).stdout).unwrap();
    assert_eq!(refused["error"]["code"], "untrusted");
    format!(
        "{command} --trust {}",
        refused["error"]["hint"].as_str().unwrap().rsplit(' ').next().unwrap()
    )
}

fn requests(shell: &Shell, role: &str) -> Vec<Value> {
    shell
        .read("calls")
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix(role)?).ok())
        .collect()
}

fn outcomes(shell: &Shell) -> Value {
    shell
        .json("list --all")
        .as_array()
        .unwrap()
        .iter()
        .map(|c| json!([c["status"], c["verdict"]]))
        .collect()
}

#[test]
fn a_rejection_teaches_the_next_round_and_a_kill_repeats_no_finished_work() {
    let shell = spied(&[]);
    let report = shell.json(&trusted(&shell, "evolve slug --rounds 3 --approve"));
    assert_eq!(outcomes(&shell), json!([["rejected", "reject"], ["promoted", "accept"]]));
    assert!(shell.read("skills/slug/SKILL.md").contains("Replace `é` with `e`"));
    let steps = report["steps"].as_array().unwrap();
    assert_eq!((steps.len(), &steps[11]["reason"]), (13, &json!("Every training case passes.")));
    for (index, role) in
        ["executor", "executor", "maintainer", "proposer", "executor"].iter().enumerate()
    {
        assert_eq!(steps[index]["agents"], json!([format!("example-{role}")]));
    }

    let second = &requests(&shell, "proposer")[1];
    assert_eq!(second["rejections"][0]["verdict_reason"], "critical_regression");
    assert!(second["patterns"][1]["text"].as_str().unwrap().contains("has failed validation"));
    let told = json!([requests(&shell, "maintainer"), requests(&shell, "proposer")]).to_string();
    for case in shell.read("cases.csv").lines().skip(1) {
        let has = |column: usize| told.contains(case.split(',').nth(column).unwrap());
        assert_eq!([has(3), has(4)], [case.contains("trigger"); 2], "{case}");
    }

    // In the baseline, in training, at the maintainer, at the proposer, and in each validation.
    let calls = shell.read("calls");
    let all = calls.lines().count();
    let first = |role| 1 + calls.lines().position(|call| call.starts_with(role)).unwrap();
    let (maintainer, proposer) = (first("maintainer"), first("proposer"));
    let scorer = first("scorer");
    let mut points = [scorer, 8, 29, maintainer, proposer, proposer + 10, all - 20];
    points.sort();
    // Each kill repeats one call, which puts off all that follow.
    let points: Vec<_> = points.iter().enumerate().map(|(kills, call)| call + kills).collect();
    let killed = spied(&points);
    let command = trusted(&killed, "evolve slug --rounds 3 --approve");
    for _ in &points {
        assert_eq!(killed.run(&command).status.signal(), Some(9));
    }
    assert_eq!(killed.json(&command)["resumed"], true);
    let calls = killed.read("calls");
    let cut: std::collections::BTreeSet<_> =
        points.iter().filter_map(|point| calls.lines().nth(point - 1)?.split(' ').next()).collect();
    assert_eq!((calls.lines().count(), cut.len()), (all + points.len(), 4));
    assert_eq!(
        (outcomes(&killed), &killed.json("verify")["records"]),
        (outcomes(&shell), &shell.json("verify")["records"])
    );
}

#[test]
fn an_agents_loop_decides_nothing_and_goes_on_after_a_person_has() {
    let shell = spied(&[]);
    shell.json("member add bot --role agent");
    let command = trusted(&shell, "evolve slug --rounds 3 --approve --as bot");
    let paused = shell.json(&command);
    assert_eq!((&paused["waiting"], &paused["rounds_done"]), (&json!("c-2"), &json!(2)));
    assert_eq!(
        outcomes(&shell),
        json!([["pending_review", "reject"], ["pending_review", "accept"]])
    );
    assert_eq!(shell.json(&command)["seq"], paused["seq"]);
    assert_eq!(shell.failure("evolve slug --rounds 9 --as bot"), (1, "invalid_input".into()));

    assert_eq!(shell.failure("approve c-2"), (3, "reason_required".into()));
    shell.json("approve c-2 --reason 'I read the answers.'");
    assert_eq!(shell.json(&command)["rounds_done"], 3);
    shell.json("policy set slug --require-contract");
    assert_eq!(shell.failure(&command), (3, "contract_required".into()));
}

#[test]
fn a_role_that_answers_badly_costs_only_its_own_step() {
    let shell = spied(&[]);
    let uncited =
        r#"evolve slug --maintainer "echo '{\"patterns\": [{\"text\": \"t\", \"cites\": [1]}]}'""#;
    assert_eq!(shell.failure(&trusted(&shell, uncited)), (1, "not_found".into()));
    assert_eq!(
        shell.failure(&trusted(&shell, "evolve slug --proposer 'echo {}'")),
        (1, "runner_failed".into())
    );
    let before = shell.read("calls").lines().count();
    shell.json(&trusted(
        &shell,
        r#"evolve slug --proposer "echo '{\"action\": \"none\", \"reason\": \"r\"}'""#,
    ));
    assert_eq!(
        (shell.read("calls").lines().count(), requests(&shell, "maintainer").len()),
        (before, 1)
    );
}

#[test]
fn under_a_contract_the_loop_waits_for_an_attestation_and_ends_with_its_episode() {
    let shell = spied(&[]);
    let causes = ["routing", "tool", "data", "model", "evaluator", "execution"]
        .map(|cause| format!("{cause}: {{finding: ruled_out, evidence: e}}"));
    shell.write(
        "causes",
        format!(
            "causes: {{skill: {{finding: blamed, evidence: e}}, {}}}\naction: revise\nreason: \
             r\ndefects: d",
            causes.join(", ")
        ),
    );
    shell.write(
        "contract",
        "{symptom: s, cause: c, target: t, hypothesis: h, invariants: i, scope: {sections: Rules}}",
    );
    for line in [
        "open --skill slug --objective o --problem p --no-questions",
        "attribute e-1 causes",
        "contract e-1 contract",
        "confirm e-1",
    ] {
        shell.json(&format!("episode {line}"));
    }
    let command = trusted(&shell, "evolve --episode e-1 --rounds 9 --approve");
    assert_eq!(shell.json(&command)["waiting"], "c-2");
    shell.json("attest c-2 --holds invariant-1 -m Checked.");
    assert_eq!(
        (&shell.json(&command)["rounds_done"], &shell.json("episode show e-1")["status"]),
        (&json!(2), &json!("promoted"))
    );
}
