//! The real binary when it is crowded, or fed a bomb.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::shell::{Shell, text};

#[test]
fn thirty_two_processes_beside_a_server_make_one_chain() {
    const ROUNDS: usize = 3;
    let shell = Shell::empty();
    (0..32).for_each(|index| shell.write_skill(&format!("skills/s{index}"), "start"));
    shell.json("init");
    let mut server = shell.command("serve").stdout(Stdio::piped()).spawn().unwrap();
    let (mut output, mut url) = (BufReader::new(server.stdout.take().unwrap()), String::new());
    output.read_line(&mut url).unwrap();
    let page = || shell.sh(&format!("curl -fsSL -b ../cookies -c ../cookies '{}'", url.trim()));
    let (seqs, pages) = std::thread::scope(|scope| {
        let work = |index: usize, round: usize| {
            shell.write_skill(&format!("drafts/s{index}"), &format!("round {round}"));
            let proposed = shell.json(&format!("propose drafts/s{index}"));
            [&shell.json(&format!("approve {} --override Go.", proposed["id"])), &proposed]
                .map(|receipt: &Value| receipt["seq"].as_u64().unwrap())
        };
        let writers: Vec<_> = (0..32)
            .map(|index| {
                scope.spawn(move || {
                    (0..ROUNDS).flat_map(|round| work(index, round)).collect::<Vec<_>>()
                })
            })
            .collect();
        let pages = std::iter::repeat_with(page)
            .take_while(|_| writers.iter().any(|writer| !writer.is_finished()))
            .count();
        (
            writers
                .into_iter()
                .flat_map(|writer| writer.join().unwrap())
                .collect::<std::collections::BTreeSet<_>>(),
            pages,
        )
    });
    assert!(pages > 0 && page().contains(&format!("c-{}", 32 * ROUNDS)));
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(seqs.into_iter().eq(2..=1 + 64 * ROUNDS as u64));
    assert_eq!(shell.json("verify")["records"], 1 + 64 * ROUNDS);
    shell.json("status --check");
}

#[test]
fn input_past_a_limit_is_refused_within_a_memory_cap() {
    let shell = Shell::new();
    shell.json("export --format bundle --out good.zip");
    assert!(shell.python("clients/bombs.py").status().unwrap().success());
    for (line, status, why) in [
        ("gate spaces.eval", 1, "unpacks to more"),
        ("gate objects.eval", 1, "past the limit"),
        ("gate rows.csv", 1, "past the limit"),
        ("gate commas.csv", 1, "past the limit"),
        ("gate quoted.csv", 1, "quoted.csv"),
        ("cases freeze pdf aliases.yaml", 1, "aliases expand past"),
        ("gate wide.json", 1, "past the limit"),
        ("gate nodes.xml", 1, "limit"),
        ("gate deep.json", 1, "recursion limit"),
        ("gate huge.csv", 1, "the limit for one file"),
        ("verify --bundle log.zip", 1, "unpacks to far more"),
        ("verify --bundle rows.zip", 4, "row 1"),
        ("verify --checkpoint huge.csv", 1, "the limit for one file"),
        ("verify --ledger endless", 4, "longer than the limit"),
    ] {
        let capped = format!("ulimit -d {}; exec evoledger {line}", 512 << 10);
        let output = shell.program("bash").args(["-c", &capped]).output().unwrap();
        assert!(
            output.status.code() == Some(status) && text(&output.stderr).contains(why),
            "{line}: {output:?}"
        );
    }
}

#[test]
fn a_root_that_is_a_mount_of_its_own_takes_an_install() {
    let shell = Shell::new();
    shell.write("skills/pdf/.DS_Store", "Ignored, and to be kept.");
    shell.json("propose drafts/pdf");
    let script = "mount --bind skills skills; evoledger approve c-1 --override Read.; evoledger status --check";
    shell.sh(&format!("unshare --mount --map-root-user sh -ec '{script}'"));
    assert_eq!(shell.read("skills/pdf/SKILL.md"), shell.read("drafts/pdf/SKILL.md"));
    assert_eq!(shell.sh("ls -A skills; ls -A skills/pdf"), "pdf\n.DS_Store\nSKILL.md");
}

#[test]
fn a_command_says_that_it_waits_for_another_writer_and_then_goes_on() {
    let shell = Shell::new();
    let lock = std::fs::File::create(shell.path(".evoledger/local/lock")).unwrap();
    lock.lock().unwrap();
    let mut waiting = shell.command("propose drafts/pdf");
    let mut waiting = waiting.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(waiting.stderr.take().unwrap()).lines();
    let first = said.next().unwrap().unwrap();
    assert_eq!(first, "warning: waiting for another command that is writing to .evoledger");
    drop(lock);
    assert!(waiting.wait().unwrap().success());
}
