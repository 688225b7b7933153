//! The hooks' outbox, and a shared ledger's local copy, under faults and power cuts.

use std::path::Path;
use std::process::Command;

use evoledger_engine::project::HookSettings;
use evoledger_engine::types::Call;
use evoledger_engine::views::SessionFilter;
use evoledger_engine::{Project, Proposal, Result};
use evoledger_ledger::platform::canonicalize;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::fake_disk::{FakeDisk, Fault, Forgets};
use crate::world::World;

/// A project whose ledger is on a branch of `../remote`, with a second clone in `../clone`.
fn shared() -> World {
    let world = World::empty();
    let sh = |script: &str| {
        let mut sh = Command::new("sh");
        sh.args(["-ec", script]).current_dir(world.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(sh.status().unwrap().success());
    };
    world.write_skill("skills/pdf", "one");
    sh("git init -q -b main; git init -q --bare ../remote; git remote add origin ../remote");
    world.init();
    world.project().share(None, |_| true).unwrap();
    sh(
        "git init -q ../clone; cp -R .evoledger skills ../clone; git -C ../clone remote add origin ../remote",
    );
    world
}

fn start_session(project: &Project, id: &str) -> Result<()> {
    let transcript = format!("{id}.jsonl");
    let input =
        json!({"hook_event_name": "SessionStart", "session_id": id, "transcript_path": transcript});
    project.note_session(&Call::read(input.to_string().as_bytes())).map(drop)
}

fn propose(world: &World, project: &Project, body: &str) -> Result<()> {
    world.write_skill("drafts/pdf", body);
    project.propose(&Proposal::of(world.path("drafts/pdf"))).map(drop)
}

/// Notes sessions, sends them, and proposes, on a disk that fails, while any other clone writes too.
/// The error says what was lost, doubled or damaged.
fn run(disk: &'static FakeDisk, world: &World, seed: u64, forgets: Forgets) -> Result<(), String> {
    let is_shared = world.path("../clone").exists();
    let open = |dir: &str, actor: &str, disk: Option<&'static FakeDisk>| {
        let mut env = world.env();
        (env.cwd, env.actor) = (world.path(dir), Some(actor.into()));
        env.simulator = disk.map(|disk| disk as _);
        Project::open(env)
    };
    world.agent().save_hook_settings(&HookSettings::for_agent("bot")).unwrap();
    world.project().report_machine().unwrap();
    let top = canonicalize(&world.path(if is_shared { ".git/evoledger" } else { "" })).unwrap();
    disk.mount(&top, seed, forgets);
    let mut random = StdRng::seed_from_u64(seed);
    // How many of each were acknowledged, and how many were tried.
    let (mut sessions, mut drafts) = (0..=0, 0..=0);
    for step in 0..10 {
        let faults = [Fault::Kill, Fault::Full, Fault::Lie, Fault::Refusal];
        let fault =
            faults.get(random.random_range(0..6)).map(|it| (*it, random.random_range(0..24)));
        disk.with(|disk| disk.fault = fault);
        let (name, own) = (format!("step-{step}"), open("", "bot", Some(disk)));
        let count = |range: &std::ops::RangeInclusive<usize>, result: Result<()>| {
            range.start() + usize::from(result.is_ok())..=range.end() + 1
        };
        match random.random_range(0..if is_shared { 5 } else { 4 }) {
            0 | 1 => sessions = count(&sessions, own.and_then(|it| start_session(&it, &name))),
            2 => drop(own.and_then(|it| it.report_machine())),
            3 => drafts = count(&drafts, own.and_then(|it| propose(world, &it, &name))),
            _ => {
                let other = open("../clone", "example", None).unwrap();
                drafts = count(&drafts, propose(world, &other, &name));
                let _ = own.and_then(|it| it.sync());
            }
        }
        disk.with(|disk| disk.fault = None);
        if random.random_bool(0.4) {
            // The position on the branch is never synced, so it may be newer than the copy.
            let position = top.join("local/position.json");
            let newest = std::fs::read(&position).ok().filter(|_| random.random_bool(0.7));
            disk.with(|disk| disk.cut_power());
            newest.inspect(|bytes| std::fs::write(&position, bytes).unwrap());
        }
    }
    let check = || -> Result<Option<String>> {
        let own = open("", "bot", Some(disk))?;
        own.report_machine()?;
        let reader = open(if is_shared { "../clone" } else { "" }, "example", None)?;
        let heads = [own.verify()?.head, reader.verify()?.head];
        let log = reader.log(None)?;
        let events = |kind: &'static str| log.iter().filter(move |event| event.kind == kind);
        let reported = |data: &str| data.matches("\"started\"").count();
        let sent: usize = events("sessions_reported").map(|event| reported(event.data.get())).sum();
        let distinct = reader.sessions(&SessionFilter::default())?.len();
        let proposed = events("candidate_proposed").count();
        let holds = sessions.contains(&sent) && sent == distinct && drafts.contains(&proposed);
        Ok((!holds || heads[0] != heads[1]).then(|| {
            format!("{sent} ({distinct}) of {sessions:?} sessions, {proposed} of {drafts:?} drafts")
        }))
    };
    check().unwrap_or_else(|error| Some(error.to_string())).map_or(Ok(()), Err)
}

/// The first seed that fails, and how.
fn first_failure(world: fn() -> World, seeds: u64, forgets: Forgets) -> Option<(u64, String)> {
    let disk = Box::leak(Box::default());
    (0..seeds).find_map(|seed| Some((seed, run(disk, &world(), seed, forgets).err()?)))
}

fn seeds(usual: u64) -> u64 {
    std::env::var("EVOLEDGER_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

#[test]
fn no_fault_loses_a_session_or_sends_one_twice() {
    assert_eq!(first_failure(World::new, seeds(60), |_| false), None);
}

#[test]
fn no_fault_leaves_a_copy_that_differs_from_its_branch() {
    assert_eq!(first_failure(shared, seeds(12), |_| false), None);
}

#[test]
fn without_the_fsyncs_of_the_outbox_or_of_the_copys_blobs_they_fail() {
    fn is_outbox(path: &Path) -> bool {
        std::fs::read_to_string(path).is_ok_and(|text| text.contains("\"sending\""))
    }
    assert!(first_failure(World::new, 60, is_outbox).is_some());
    assert!(first_failure(World::new, 60, |path| path.ends_with("local")).is_some());
    assert!(first_failure(shared, 12, |path| path.iter().any(|part| part == "blobs")).is_some());
}
