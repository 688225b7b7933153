//! Format 1, frozen: a ledger with every type of event, and what the first release made of it.
//!
//! Nothing in `tests/fixtures/format-1/` may ever change. A later release may only add fields.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::shell::{Shell, repository, text};

pub(crate) fn opened() -> Shell {
    let (shell, fixture) = (Shell::empty(), repository().join("tests/fixtures/format-1"));
    shell.sh(&format!("cp -R {}/. .; mv ledger .evoledger", fixture.display()));
    shell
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
fn it_holds_every_event_of_format_1() {
    let (log, schemas) = (opened().json("log"), evoledger_schemas::json_schemas());
    let held: BTreeSet<_> = log
        .as_array()
        .unwrap()
        .iter()
        .map(|event| format!("events/{}.v{}.json", event["type"].as_str().unwrap(), event["v"]))
        .collect();
    assert_eq!(held.len(), 54);
    assert!(held.iter().all(|path| schemas.contains_key(path)));
}

#[test]
fn it_reads_as_it_first_did_with_and_without_a_cache() {
    let shell = opened();
    for line in shell.read("expected.jsonl").lines() {
        let (command, then): (String, Value) = serde_json::from_str(line).unwrap();
        let _ = fs::remove_dir_all(shell.path(".evoledger/cache"));
        for now in [shell.json(&command), shell.json(&command)] {
            assert_eq!(difference(&then, &now), None, "{command}");
        }
    }
}

/// This is what holds the rows and the report of a bundle to their version.
#[test]
fn its_bundle_checkpoint_and_receipt_still_verify() {
    let shell = opened();
    for command in [
        "verify --checkpoint checkpoint.txt",
        "verify --bundle bundle.zip --checkpoint checkpoint.txt",
        "verify --proof receipt.txt",
    ] {
        shell.json(command);
    }
    assert!(
        shell
            .python("verifier/verify.py")
            .args([".evoledger", "checkpoint.txt"])
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn it_can_be_installed_and_appended_to() {
    let shell = opened();
    shell.json("sync");
    shell.json("status --check");
    // The fixture's admin goes on with the key whose seed is all zeros, which is no secret.
    let key = text(&shell.python("clients/zero_key.py").output().unwrap().stdout).to_owned();
    let appended =
        shell.command("rollback docx --reason Later.").env("EVOLEDGER_KEY", key).output().unwrap();
    assert!(appended.status.success(), "{appended:?}");
    shell.json("verify --checkpoint checkpoint.txt");
}
