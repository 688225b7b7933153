//! Each format, frozen: ledgers, and what the release that wrote them made of them.
//!
//! Nothing in a fixture may ever change. A later release may only add fields.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::shell::{Shell, repository, text};

/// The ledger with every type of event.
const EVENTS: &str = "format-1";

/// The ledger with every reason and rule of the gate. It also has these, which must keep reading:
///
/// - `c-22` has CRLF line ends, `c-23` a UTF-16 file, and the pending `c-24` is Latin-1.
/// - Record 90 is an agent's change of policy, which is forbidden. Record 91 voids it.
/// - Under `--independent`, one person approved the captured edit `c-25`, and `c-26` is pending.
/// - In record 98, two of three people loosen `--approvals 2 --independent`.
const GATE: &str = "format-1-gate";

/// The ledger with every event that format 2 added, a pack, a plugin and a root that is one skill.
const SECOND: &str = "format-2";

/// The reasons that gate 1 never gives.
const SINCE_GATE_2: [&str; 2] = ["nothing_measured", "unequal_errors"];

pub(crate) fn opened() -> Shell {
    copy_of(EVENTS)
}

fn copy_of(name: &str) -> Shell {
    let (shell, fixture) = (Shell::empty(), repository().join("tests/fixtures").join(name));
    shell.sh(&format!("cp -R {}/. .; mv ledger .evoledger", fixture.display()));
    shell
}

/// Takes out of an old answer what was never on record: advice, the fingerprint that ties an approval to
/// one viewing, and the outlook of a candidate that still waits, which the present rules will decide.
/// `verify` holds every recorded verdict to gate 1.
fn keep_only_history(shown: &mut Value) {
    match shown {
        Value::Array(list) => list.iter_mut().for_each(keep_only_history),
        Value::Object(fields) => {
            let outlook = ["verdict", "verdict_reason", "scorecards", "approvals_needed"];
            let is_waiting = fields.get("status").is_some_and(is_undecided);
            let is_scorecard = fields.contains_key("case_set") && fields.contains_key("advice");
            fields.retain(|name, _| {
                let is_advice =
                    is_scorecard && ["caveats", "advice", "more_cases"].contains(&name.as_str());
                !(is_advice
                    || name == "fingerprint"
                    || is_waiting && outlook.contains(&name.as_str()))
            });
            fields.values_mut().for_each(keep_only_history);
        }
        _ => {}
    }
}

fn is_undecided(status: &Value) -> bool {
    ["pending_review", "pending_replay", "stale"].iter().any(|it| status == it)
}

#[test]
fn candidates_that_still_wait_are_under_the_present_rules() {
    let shell = copy_of(GATE);
    let mut gates = BTreeSet::new();
    for candidate in shell.json("list --all").as_array().unwrap() {
        for card in shell.json(&format!("show {}", candidate["id"].as_str().unwrap()))["scorecards"]
            .as_array()
            .unwrap()
        {
            gates.insert((is_undecided(&candidate["status"]), card["gate"].as_u64().unwrap()));
        }
    }
    assert_eq!(gates, [(false, 1), (true, 2)].into());
    assert_eq!(shell.json("show c-26")["approvals_needed"], 2);
}

/// Where `now` lacks or has changed something that `then` has.
fn difference(then: &Value, now: &Value) -> Option<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().find_map(|(name, then)| {
            now.get(name)
                .map_or(Some(" is gone".into()), |now| difference(then, now))
                .map(|rest| format!(".{name}{rest}"))
        }),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).enumerate().find_map(|(index, (then, now))| {
                Some(format!("[{index}]{}", difference(then, now)?))
            })
        }
        // Maths libraries differ in the last digits.
        (Value::Number(then), Value::Number(now))
            if (then.as_f64()? - now.as_f64()?).abs() < 1e-9 =>
        {
            None
        }
        _ => (then != now).then(|| format!(" was {then}, and is {now}")),
    }
}

#[test]
fn between_them_they_hold_every_version_of_every_event() {
    let schema_of =
        |event: &Value| format!("events/{}.v{}.json", event["type"].as_str().unwrap(), event["v"]);
    let [first, second]: [BTreeSet<_>; 2] = [EVENTS, SECOND]
        .map(|name| copy_of(name).json("log").as_array().unwrap().iter().map(schema_of).collect());
    assert_eq!(first.len(), 54);
    let schemas = evoledger_schemas::json_schemas().into_keys();
    assert_eq!(&first | &second, schemas.filter(|path| path.starts_with("events/")).collect());
}

#[test]
fn one_holds_every_reason_and_rule_of_the_gate() {
    let log = copy_of(GATE).json("log");
    let events = log.as_array().unwrap();
    let schema = repository().join("schemas/json/events/scorecard_recorded.v1.json");
    let schema: Value = serde_json::from_str(&fs::read_to_string(schema).unwrap()).unwrap();
    for (name, pointer, count) in
        [("Finding", "/data/result/reason", 15), ("Rule", "/data/policy/rule", 4)]
    {
        let variants = schema["$defs"][name]["oneOf"].as_array().unwrap();
        let defined: BTreeSet<&str> = variants
            .iter()
            .map(|variant| variant["const"].as_str().unwrap())
            .filter(|name| !SINCE_GATE_2.contains(name))
            .collect();
        let held: BTreeSet<&str> = events
            .iter()
            .filter(|event| event["type"] == "scorecard_recorded")
            .map(|event| event.pointer(pointer).unwrap().as_str().unwrap())
            .collect();
        assert_eq!(held, defined, "{name}");
        assert_eq!(held.len(), count, "{name}");
    }
}

#[test]
fn they_read_as_they_first_did_with_and_without_a_cache() {
    for name in [EVENTS, GATE, SECOND] {
        let shell = copy_of(name);
        for line in shell.read("expected.jsonl").lines() {
            let (command, mut then): (String, Value) = serde_json::from_str(line).unwrap();
            keep_only_history(&mut then);
            let _ = fs::remove_dir_all(shell.path(".evoledger/cache"));
            for now in [shell.json(&command), shell.json(&command)] {
                assert_eq!(difference(&then, &now), None, "{name}: {command}");
            }
        }
    }
}

/// This is what holds a bundle's rows to their version.
#[test]
fn their_bundles_and_checkpoints_still_verify() {
    for name in [EVENTS, GATE, SECOND] {
        let shell = copy_of(name);
        shell.json("verify --checkpoint checkpoint.txt");
        shell.json("verify --bundle bundle.zip --checkpoint checkpoint.txt");
        let verified = shell
            .python("verifier/verify.py")
            .args([".evoledger", "checkpoint.txt"])
            .output()
            .unwrap();
        assert!(verified.status.success(), "{name}: {verified:?}");
    }
}

#[test]
fn their_receipts_still_verify() {
    for name in [EVENTS, SECOND] {
        copy_of(name).json("verify --proof receipt.txt");
    }
}

#[test]
fn they_can_be_installed_and_appended_to() {
    for (name, skill) in [(EVENTS, "docx"), (GATE, "dates"), (SECOND, "pdf")] {
        let shell = copy_of(name);
        shell.json("sync");
        shell.json("status --check");
        // Each fixture's admin goes on with the key whose seed is all zeros, which is no secret.
        let key = text(&shell.python("clients/zero_key.py").output().unwrap().stdout).to_owned();
        let rollback = format!("rollback {skill} --reason Later.");
        let appended = shell.command(&rollback).env("EVOLEDGER_KEY", key).output().unwrap();
        assert!(appended.status.success(), "{name}: {appended:?}");
        shell.json("verify --checkpoint checkpoint.txt");
    }
}
