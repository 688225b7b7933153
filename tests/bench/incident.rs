//! The hooks, `blame` and `search`, and what a million sessions cost.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use evoledger_engine::types::Timestamp;
use evoledger_engine::{Environment, Project};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::git::Git;
use crate::history::History;
use crate::measure::{median, output, seconds, sh, side_by_side};
use crate::{ROUNDS, approval, at_most, row, settled, time};

const SKILLS: usize = 100;
const SESSIONS: usize = 1_000_000;
/// As many as a hook waits for before it sends them.
const BATCH: usize = 20;

pub(crate) fn hooks(top: &Path, _: &mut StdRng) {
    let history = settled(top, 100_000, SKILLS).shared();
    history.json("agent agent");
    // A remote that takes the connection and never answers is the worst for whoever waits.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("git://{}/remote.git", silent.local_addr().unwrap());
    output(sh(&history.dir, r#"git remote set-url origin "$0""#).arg(address));

    let turn = [
        json!({"type": "user", "message": {"content": "<command-name>/skill-7</command-name>"}}),
        json!({"type": "assistant", "message": {"content": "word ".repeat(50_000)}}),
    ];
    let edit = json!({"file_path": history.dir.join("skills/skill-7/SKILL.md")});
    let events = ["SessionStart", "PreToolUse", "Stop", "SessionEnd"];
    let mut times = events.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        let id = format!("{:032x}", getrandom::u64().unwrap());
        let transcript = history.dir.join(format!("home/{id}.jsonl"));
        for (event, times) in events.iter().zip(&mut times) {
            let call = json!({"hook_event_name": event, "session_id": id, "transcript_path": transcript, "tool_name": "Edit", "tool_input": edit});
            fs::write(history.dir.join("call.json"), call.to_string()).unwrap();
            let input = fs::File::open(history.dir.join("call.json")).unwrap();
            times.push(seconds(history.command("capture --hook --as agent").stdin(input)));
            fs::write(&transcript, format!("{}\n{}\n", turn[0], turn[1])).unwrap();
        }
        fs::remove_file(transcript).unwrap();
    }
    output(&mut sh(&history.dir, r#"git remote set-url origin "$PWD/remote.git""#));
    for (event, times) in events.iter().zip(times) {
        let work = format!("The `{event}` hook at 100k, remote unreachable");
        let taken = median(times);
        row([&work, &time(taken), "", "", "at most 50 ms"], taken <= 0.05);
    }
}

pub(crate) fn blame(top: &Path, _: &mut StdRng) {
    let history = settled(top, 100_000, SKILLS);
    // Git gets a commit for each change to a skill, and none for the other records.
    let changes =
        history.json("audit --action approve,override,rollback").as_array().unwrap().len();
    let git = Git::with(top, changes, SKILLS);
    let times = side_by_side(11, || {
        (
            seconds(&mut history.command("blame skill-7")),
            seconds(&mut git.command("blame skills/skill-7/SKILL.md")),
        )
    });
    at_most("`blame` at 100k", times, &format!("`git blame` on {changes} commits"), 1.0);
    let text = "read the form check";
    let times = side_by_side(5, || {
        (
            seconds(history.command("search").arg(text)),
            seconds(git.command("log --oneline -S").arg(text)),
        )
    });
    at_most("`search` at 100k", times, "`git log -S`", 1.0);
}

pub(crate) fn sessions(top: &Path, random: &mut StdRng) {
    let without = settled(top, 100_000, SKILLS);
    let with = with_sessions(&without);
    let both = [&with, &without];
    let ids = both.map(|history| history.json("list")[0]["id"].as_str().unwrap().to_owned());
    output(&mut sh(top, "sync"));
    for command in ["status", "skills", "list", "show ID", "why skill-7"] {
        let once =
            |side: usize| seconds(&mut both[side].command(&command.replace("ID", &ids[side])));
        let work = format!("`{}` with 1M sessions", command.split(' ').next().unwrap());
        at_most(&work, side_by_side(ROUNDS, || (once(0), once(1))), "with none", 1.25);
    }
    let times = side_by_side(ROUNDS, || (approval(&with, random), approval(&without, random)));
    at_most("`approve` with 1M sessions", times, "with none", 1.25);
    let each: f64 = fs::read_to_string(with.dir.join("bytes")).unwrap().parse().unwrap();
    row(
        ["One of those sessions", &format!("{each:.0} bytes"), "", "", "at most 200 bytes"],
        each <= 200.0,
    );
    let id = with.json("sessions -n 1")[0]["id"].as_str().unwrap().to_owned();
    for command in ["sessions", "machines", &format!("why {id}")] {
        let taken = median((0..5).map(|_| seconds(&mut with.command(command))).collect());
        println!(
            "| `{}` with 1M sessions | {} | | | | |",
            command.replace(&id, "SESSION"),
            time(taken)
        );
    }
}

/// A copy of `history` to which 50 machines have added sessions, each of which loaded two skills.
fn with_sessions(history: &History) -> History {
    let copy = history.at(history.dir.with_extension("sessions"));
    if copy.dir.join("bytes").exists() {
        return copy;
    }
    eprintln!("building {}", copy.dir.display());
    let _ = fs::remove_dir_all(&copy.dir);
    output(Command::new("cp").arg("-a").args([&history.dir, &copy.dir]));
    let size = || {
        let script =
            "du -sb --total .git/evoledger/log.jsonl .git/evoledger/blobs | tail -1 | cut -f 1";
        output(&mut sh(&copy.dir, script)).trim().parse::<f64>().unwrap()
    };
    let before = size();
    let mut env = Environment::new(&copy.dir, copy.dir.join("home"));
    let clock = AtomicI64::new((env.clock)().millis());
    env.clock = Arc::new(move || Timestamp::from_millis(clock.fetch_add(1, Ordering::Relaxed)));
    env.durable = false;
    let mut random = StdRng::seed_from_u64(3);
    let batches: Vec<Vec<_>> = (0..SESSIONS / BATCH)
        .map(|_| {
            let session = |_| {
                // As long as the agents' ids are.
                let id = format!("{:036x}", random.random::<u128>());
                (id, [random.random_range(0..SKILLS / 2), random.random_range(SKILLS / 2..SKILLS)])
            };
            (0..BATCH).map(session).collect()
        })
        .collect();
    Project::open(env)
        .unwrap()
        .in_bulk(|bulk| {
            let mut numbered = batches.iter().enumerate();
            numbered.try_for_each(|(number, batch)| {
                bulk.report("agent", &format!("machine-{}", number % 50), batch)
            })
        })
        .unwrap();
    fs::write(copy.dir.join("bytes"), ((size() - before) / SESSIONS as f64).to_string()).unwrap();
    copy
}
