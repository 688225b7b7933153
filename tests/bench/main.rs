//! Whole processes beside git, as a Markdown table: `cargo bench --bench speed [-- PART...]`.
//!
//! The ledgers are kept in `target/tmp/speed`, or in `EVOLEDGER_BENCH_DIR`, for the next run.
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "it is a script"
)]

mod git;
mod history;
mod incident;
mod measure;
mod page;
mod scale;

use std::path::{Path, PathBuf};

use rand::SeedableRng;
use rand::rngs::StdRng;

use self::git::Git;
use self::history::History;
use self::measure::*;

/// The binary's own, so that the bare work is at no disadvantage.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SKILLS: usize = 500;
const ROUNDS: usize = 41;

type Part = fn(&Path, &mut StdRng);

fn main() {
    let top = std::env::var_os("EVOLEDGER_BENCH_DIR")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed"), PathBuf::from);
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, Part); 13] = [
        ("approve", approve),
        ("share", share),
        ("verify", verify),
        ("checkout", checkout),
        ("growth", growth),
        ("replay", replay),
        ("size", size),
        ("disk", scale::disk),
        ("skills", scale::skills),
        ("page", page::page),
        ("hooks", incident::hooks),
        ("blame", incident::blame),
        ("sessions", incident::sessions),
    ];
    assert!(
        wanted.iter().all(|word| parts.iter().any(|(name, _)| name == word)),
        "the parts are {:?}",
        parts.map(|part| part.0)
    );
    println!("| Work | evoledger | Beside | Result | Target | Met |\n|---|---|---|---|---|---|");
    for (_, part) in
        parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        // Drafts must differ from those of earlier runs.
        part(&top, &mut StdRng::seed_from_u64(getrandom::u64().unwrap()));
    }
}

fn row(cells: [&str; 5], is_met: bool) {
    println!("| {} | {} |", cells.join(" | "), if is_met { "yes" } else { "**no**" });
}

fn time(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.1} s") }
}

fn at_most(work: &str, (ours, theirs): (f64, f64), beside: &str, limit: f64) {
    let ratio = ours / theirs;
    row(
        [
            work,
            &time(ours),
            &format!("{beside}, {}", time(theirs)),
            &format!("{ratio:.2}x"),
            &format!("at most {limit}x"),
        ],
        ratio <= limit,
    );
}

fn at_least(work: &str, (ours, theirs): (f64, f64), beside: &str, limit: f64) {
    let shown = |ratio: f64| {
        if limit < 1.0 { format!("{:.0}%", ratio * 100.0) } else { format!("{ratio:.0}x") }
    };
    row(
        [
            work,
            &format!("{ours:.0}/s"),
            &format!("{beside}, {theirs:.0}/s"),
            &shown(ours / theirs),
            &format!("at least {}", shown(limit)),
        ],
        ours / theirs >= limit,
    );
}

/// Whatever building has left unwritten must not be paid for by the first command that syncs.
fn settled(top: &Path, records: u64, skills: usize) -> History {
    let history = History::with(top, records, skills);
    history.json("status");
    output(&mut sh(top, "sync"));
    history
}

fn approval(history: &History, random: &mut StdRng) -> f64 {
    let id = history.accepted(random);
    seconds(&mut history.command(&format!("approve {id} --reason Reviewed.")))
}

fn records(history: &History) -> f64 {
    output(&mut sh(&history.dir, "wc -l <.git/evoledger/log.jsonl")).trim().parse().unwrap()
}

fn approve(top: &Path, random: &mut StdRng) {
    let (git, history) = (Git::with(top, 100_000, SKILLS), settled(top, 100_000, SKILLS));
    at_most(
        "`approve` at 100k",
        side_by_side(ROUNDS, || (approval(&history, random), git.commit(random))),
        "signed `git commit`",
        0.5,
    );
}

fn share(top: &Path, random: &mut StdRng) {
    for (records, shown) in [(1_000, "1k"), (100_000, "100k")] {
        let git = Git::with(top, records as usize, SKILLS);
        let history = settled(top, records, SKILLS).shared();
        output(&mut sh(top, "sync"));
        at_most(
            &format!("Shared `approve` at {shown}"),
            side_by_side(ROUNDS, || (approval(&history, random), git.commit_and_push(random))),
            "`git pull`, signed `git commit`, `git push`",
            2.0,
        );
    }
}

fn verify(top: &Path, random: &mut StdRng) {
    let (git, history) =
        (Git::with(top, 100_000, SKILLS).verify(random), settled(top, 100_000, SKILLS));
    let (ours, bare) = side_by_side(5, || {
        (records(&history) / seconds(&mut history.command("verify")), bare_signatures())
    });
    at_least("`verify` at 100k", (ours, git), "`git log --format=%G?`", 400.0);
    at_least("The same", (ours, bare), "bare `verify_strict`", 0.6);
}

fn checkout(top: &Path, _: &mut StdRng) {
    let (git, history) = (Git::with(top, 100_000, 100), settled(top, 100_000, 100));
    let halfway =
        history.json("why skill-0 --at 50000")["asked"]["at"].as_str().unwrap().to_owned();
    let times = side_by_side(ROUNDS, || {
        let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir_in(top).unwrap());
        (
            seconds(history.command(&format!("checkout --at {halfway} --to")).arg(ours.path())),
            git.checkout(theirs.path()),
        )
    });
    at_most(
        "`checkout --at` halfway at 100k, 100 files",
        times,
        "`git rev-list`, `git archive`, `tar`",
        1.0,
    );
}

fn growth(top: &Path, random: &mut StdRng) {
    let both = [1_000_000, 10_000].map(|records| settled(top, records, SKILLS));
    let ids =
        both.each_ref().map(|history| history.json("list")[0]["id"].as_str().unwrap().to_owned());
    for command in ["skills", "list", "show ID", "why skill-7"] {
        let once =
            |side: usize| seconds(&mut both[side].command(&command.replace("ID", &ids[side])));
        at_most(
            &format!("`{}` at 1M", command.split(' ').next().unwrap()),
            side_by_side(ROUNDS, || (once(0), once(1))),
            "at 10k",
            2.0,
        );
    }
    at_most(
        "`approve` at 1M",
        side_by_side(ROUNDS, || (approval(&both[0], random), approval(&both[1], random))),
        "at 10k",
        2.0,
    );
}

fn replay(top: &Path, _: &mut StdRng) {
    let [large, small] = [1_000_000, 100_000].map(|records| settled(top, records, SKILLS));
    let (log, count) = (large.dir.join(".git/evoledger/log.jsonl"), records(&large));
    let rates = side_by_side(3, || {
        (count / seconds(&mut large.command("rebuild")), count / bare_replay(&log))
    });
    at_least("`rebuild` at 1M", rates, "reading, hashing and parsing", 0.5);
    for command in ["verify", "rebuild", "export --format csv --out audit.csv"] {
        let (name, mut memory) = (command.split(' ').next().unwrap(), 0.0_f64);
        let times = side_by_side(3, || {
            let (seconds, megabytes) = seconds_and_memory(&large.command(command));
            memory = memory.max(megabytes);
            (seconds, seconds_and_memory(&small.command(command)).0)
        });
        at_most(&format!("`{name}` at 1M"), times, "at 100k", 11.0);
        row(["Its memory", &format!("{memory:.0} MB"), "", "", "under 256 MB"], memory < 256.0);
    }
}

fn size(top: &Path, _: &mut StdRng) {
    let history = settled(top, 10_000, SKILLS);
    let script = "du -cB1 .git/evoledger/{log.jsonl,blobs} | tail -n 1 | cut -f 1";
    let used: f64 = output(&mut sh(&history.dir, script)).trim().parse().unwrap();
    let decisions = history.json("audit --action approve,override,reject,rollback");
    let each = used / decisions.as_array().unwrap().len() as f64;
    let work = "Disk for a decision with its draft and evidence";
    row([work, &format!("{:.1} kB", each / 1e3), "", "", "at most 5 kB"], each <= 5e3);
}
