//! Eight clones deciding at once through one remote that misbehaves.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Value, json};

use crate::shell::Shell;
use crate::team::Team;

const CLONES: usize = 8;
const DECISIONS_EACH: usize = 50;

/// Runs on the remote in place of `git receive-pack`. Of every 23 pushes from one clone, one is killed
/// on its way, one is refused, one lands without a reply, and one lands as its command is killed.
const FAULTY_REMOTE: &str = r#"#!/bin/sh
count=$(($(cat "$0.count" 2>/dev/null || echo 0) + 1)); echo $count >"$0.count"
case $((count % 23)) in
  3) echo killed >>"$0.faults"; kill -9 $PPID; exit 1;;
  7) export FAULT=refused;;
  12) export FAULT=unanswered;;
  18) export FAULT=orphaned;;
esac
export FAULTS="$0.faults" PUSHER=$PPID
exec git receive-pack "$@"
"#;
const BEFORE: &str =
    "#!/bin/sh\n[ \"$FAULT\" != refused ] || { echo refused >>\"$FAULTS\"; exit 1; }\n";
/// Git runs this once the branch has moved, and before it replies.
const AFTER: &str = r#"#!/bin/sh
[ "$1" = committed ] || exit 0
case $FAULT in
  unanswered) echo unanswered >>"$FAULTS"; kill -9 $PPID;;
  orphaned) echo orphaned >>"$FAULTS"; kill -9 "$(cat "${FAULTS%.faults}.pid")" $PPID;;
esac
"#;

/// Runs a decision until it is acknowledged, as a script with a request id would. Returns its seq.
fn decide(clone: &Shell, line: &str) -> u64 {
    let script = format!("echo $$ >../remote.sh.pid; exec evoledger --json {line}");
    for _ in 0..10 {
        let output = clone.program("sh").args(["-c", &script]).output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        match output.status.code() {
            Some(0) => return answer["seq"].as_u64().unwrap(),
            Some(_) => assert_eq!(answer["error"]["code"], "push_refused", "{answer}"),
            None => {}
        }
    }
    panic!("{line} was never acknowledged")
}

#[test]
fn every_acknowledged_decision_is_there_once_under_its_own_signer() {
    let team = Team::new();
    let names: Vec<_> = (0..CLONES).map(|index| format!("person-{index}")).collect();
    names.iter().for_each(|name| team.lead.promote(name, "one"));
    let clones: Vec<_> = names.iter().map(|name| team.join(name)).collect();
    team.lead.write("../remote/hooks/pre-receive", BEFORE);
    team.lead.write("../remote/hooks/reference-transaction", AFTER);
    team.lead.sh("chmod +x ../remote/hooks/*");
    for clone in &clones {
        clone.write("../remote.sh", FAULTY_REMOTE);
        clone.sh("chmod +x ../remote.sh; evoledger sync
            git config remote.origin.receivepack \"exec $PWD/../remote.sh\"");
    }

    let (before, started) = (team.lead.json("verify")["records"].as_u64().unwrap(), Instant::now());
    let acknowledged: BTreeMap<u64, Value> = std::thread::scope(|scope| {
        let work = |(clone, name)| {
            scope.spawn(move || {
                Vec::from_iter((0..DECISIONS_EACH).map(|turn| {
                    let verb = ["archive", "restore"][turn % 2];
                    let line = format!("{verb} {name} -m {turn} --request-id {turn}");
                    (decide(clone, &line), json!([name, name, turn.to_string()]))
                }))
            })
        };
        let workers: Vec<_> = clones.iter().zip(&names).map(work).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let (all, seconds) = (CLONES * DECISIONS_EACH, started.elapsed().as_secs_f64());

    let rows = team.clone().json(&format!("audit --since {}", before + 1));
    let row = |row: &Value| {
        (row["seq"].as_u64().unwrap(), json!([row["actor"], row["skill"], row["reason"]]))
    };
    assert_eq!(rows.as_array().unwrap().iter().map(row).collect::<BTreeMap<_, _>>(), acknowledged);
    let verified = team.lead.json("verify");
    assert_eq!((acknowledged.len(), &verified["records"]), (all, &json!(before + all as u64)));
    let mut faults = BTreeMap::<String, usize>::new();
    for clone in &clones {
        clone.sh("evoledger sync; evoledger status --check");
        assert_eq!(clone.json("verify"), verified);
        clone
            .read("../remote.sh.faults")
            .lines()
            .for_each(|kind| *faults.entry(kind.into()).or_default() += 1);
    }
    assert_eq!(faults.len(), 4, "{faults:?}");
    #[allow(clippy::print_stderr, reason = "the rate is reported, and not tested")]
    {
        eprintln!("{:.1} decisions a second, with {faults:?}", all as f64 / seconds);
    }
}
