//! The real binary when it is killed, crowded, or fed a bomb.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use evoledger_ledger::{Durability, FileStore};
use serde_json::Value;

use crate::shell::{Shell, binary, text};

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

/// Kills a command at each of its calls on files in turn. `pdf` is `three` before it, and `after` after.
fn kill_at_every_call(shell: Shell, command: &str, after: &str) {
    // A copy's cache is not believed, so each run starts by making its own.
    shell.sh("cp -a . ../start; cp -a ../home ../start-home");
    let traced = |inject: &str| {
        shell.sh("rm -rf ../home ./* ./.[a-z]*; cp -a ../start/. .; cp -a ../start-home ../home; \
                  evoledger list");
        let mut strace = shell.program("strace");
        strace
            .args(["-f", "-qq", "-o", "../trace", "-e", "trace=%file,%desc"])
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
        let (thread, call) = line.split_once('(')?.0.split_once(' ')?;
        let count =
            counts.entry((thread, call.trim())).and_modify(|count| *count += 1).or_insert(1);
        (call.trim() != "execve" && (every || is_change(line, call.trim())))
            .then(|| format!("-e inject={}:signal=KILL:when={count}", call.trim()))
    });
    let (mut outcomes, live) = ([0; 2], || shell.read("skills/pdf/scripts/run.sh"));
    for inject in calls.collect::<std::collections::BTreeSet<_>>() {
        let status = traced(&inject);
        assert!(
            shell.read("skills/pdf/SKILL.md").ends_with(&format!("\n{}\n", live())),
            "{inject}: half installed"
        );
        let is_recorded = shell.json("verify")["records"] == 9;
        assert!(is_recorded || !status.success(), "{inject}: acknowledged and lost");
        outcomes[usize::from(is_recorded)] += usize::from(!status.success());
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
    }
    let report = format!(
        "{command}: killed {} times before its record, and {} after\n",
        outcomes[0], outcomes[1]
    );
    std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes()).unwrap();
    assert!(outcomes.iter().all(|count| *count >= 5));
}

#[test]
fn approve_can_be_killed_at_any_call() {
    kill_at_every_call(busy_project(), "approve c-4 --override Needed.", "four");
}

#[test]
fn rollback_can_be_killed_at_any_call() {
    kill_at_every_call(busy_project(), "rollback pdf", "two");
}

#[test]
fn erase_can_be_killed_at_any_call() {
    kill_at_every_call(busy_project(), "erase TOKEN-1 --reason Leaked. --yes", "three");
}

#[test]
fn erase_can_be_killed_at_any_call_while_it_rewrites_a_pack() {
    let shell = busy_project();
    FileStore::new(&shell.path(".evoledger"), Durability::Unsynced).pack().unwrap();
    assert_eq!(shell.sh("ls .evoledger/blobs"), "packs");
    kill_at_every_call(shell, "erase TOKEN-1 --reason Leaked. --yes", "three");
}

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
