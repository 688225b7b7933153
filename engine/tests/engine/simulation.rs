//! Commands, hand edits, faults and power cuts in a seeded order, on a disk that forgets.
//!
//! `EVOLEDGER_SEEDS` gives how many seeds to run, or one range of them such as `41..42`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use evoledger_engine::types::Action;
use evoledger_engine::views::AuditEntry;
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{Approval, ErrorKind, Project, Proposal, Receipt, Result, Seq};
use evoledger_ledger::Call;
use evoledger_ledger::platform::canonicalize;
use rand::Rng;
use rayon::prelude::*;

use crate::fake_disk::{FakeDisk, Fault, Forgets};
use crate::world::{World, skill_md, strings};

const SKILLS: [&str; 3] = ["docx", "pdf", "fresh"];
const STEPS: usize = 12;
/// About as many calls as the longest command makes.
const CALLS: usize = 60;

type Command = Box<dyn Fn(&Project) -> Result<Option<Receipt>>>;

struct Run {
    world: World,
    disk: &'static FakeDisk,
    /// Each record that a command returned, with the reason that only it has.
    acknowledged: BTreeMap<Seq, String>,
    /// For each skill, the text that was last typed into it.
    edits: BTreeMap<&'static str, String>,
    erased: Vec<String>,
}

impl Run {
    fn new(disk: &'static FakeDisk, seed: u64, forgets: Forgets) -> Self {
        let world = World::new();
        world.write("skills/pdf/.env", "an ignored file");
        disk.mount(&canonicalize(&world.path("")).unwrap(), seed, forgets);
        Self {
            world,
            disk,
            acknowledged: BTreeMap::new(),
            edits: BTreeMap::new(),
            erased: Vec::new(),
        }
    }

    fn below(&self, end: usize) -> usize {
        self.disk.with(|disk| disk.random.random_range(0..end))
    }

    fn project(&self) -> Project {
        let mut env = self.world.env();
        env.simulator = Some(self.disk);
        Project::open(env).unwrap()
    }

    /// Runs a command, under a fault more often than not. One that fails may be sent again.
    fn attempt(&mut self, name: &str, command: &Command) -> Option<Receipt> {
        loop {
            let fault = [Fault::Kill, Fault::Kill, Fault::Full, Fault::Lie, Fault::Refusal]
                .get(self.below(8))
                .copied();
            let before = self.below(CALLS);
            self.disk.with(|disk| disk.fault = fault.map(|fault| (fault, before)));
            let result = command(&self.project().with_request_id(name));
            let was_killed = self.disk.with(|disk| disk.fault.take() == Some((Fault::Kill, 0)));
            if self.below(3) == 0 {
                self.cut_power();
            }
            match result {
                Ok(receipt) if !was_killed => {
                    self.acknowledged.extend(
                        receipt
                            .iter()
                            .filter(|receipt| receipt.recorded)
                            .map(|receipt| (receipt.seq, name.to_owned())),
                    );
                    return receipt;
                }
                Err(error) if error.code() != "io" && !was_killed => {
                    assert!(
                        error.kind() == ErrorKind::Refused || error.code() == "not_found",
                        "{name}: {error}"
                    );
                    return None;
                }
                _ if self.below(2) == 0 => return None,
                _ => {}
            }
        }
    }

    fn step(&mut self, number: usize) {
        let (skill, name) = (SKILLS[self.below(SKILLS.len())], format!("step-{number}."));
        let reason = name.clone();
        let command: Command = match self.below(12) {
            0..=4 => return self.promote(skill, &name),
            5 | 6 => return self.edit(skill, format!("typed in {name}")),
            7 => Box::new(move |project| project.rollback(skill, Some(&reason)).map(Some)),
            8 => Box::new(move |project| project.record(&[], &reason).map(Some)),
            9 => Box::new(move |project| {
                project.archive(&strings(&[skill]), Some(&reason)).map(Some)
            }),
            10 => return self.erase(format!("drafted in step-{}.", self.below(number + 1)), &name),
            _ => Box::new(|project| project.status(&[]).and(project.sync()).map(|_| None)),
        };
        self.attempt(&name, &command);
    }

    fn promote(&mut self, skill: &'static str, name: &str) {
        let draft = format!("../drafts/{name}/{skill}");
        self.world.write_skill(&draft, &format!("drafted in {name}"));
        self.world.write(&format!("{draft}/scripts/run.sh"), format!("drafted in {name}"));
        self.world.link(&format!("{draft}/up"), "..");
        let (mut proposal, reason) = (Proposal::of(&draft), name.to_owned());
        proposal.rationale = Some(format!("draft of {name}"));
        let proposed = self.attempt(
            &format!("draft of {name}"),
            &(Box::new(move |project: &Project| project.propose(&proposal).map(Some)) as _),
        );
        if let Some(id) = proposed.map(|receipt| receipt.candidates[0].id) {
            self.attempt(
                name,
                &(Box::new(move |project: &Project| {
                    project.approve(&Approval::of([id]).overriding(&reason)).map(Some)
                }) as _),
            );
        }
    }

    fn erase(&mut self, text: String, name: &str) {
        let (wanted, reason) = (text.clone(), name.to_owned());
        let erase = move |project: &Project| {
            project.erase(&project.plan_erasure(Some(&wanted), &[])?, &reason).map(Some)
        };
        if self.attempt(name, &(Box::new(erase) as _)).is_some() {
            self.erased.push(text);
        }
    }

    /// As a careful editor saves: the file is synced, and so are the folders that lead to it.
    fn edit(&mut self, skill: &'static str, text: String) {
        let top = canonicalize(&self.world.path("")).unwrap();
        let path = top.join(format!("skills/{skill}/SKILL.md"));
        let is_new = !path.parent().unwrap().exists();
        self.world.write(&format!("skills/{skill}/SKILL.md"), skill_md(skill, &text));
        self.disk.with(|disk| {
            let forgets = std::mem::replace(&mut disk.forgets, |_| false);
            disk.note(Call::Write(&path));
            path.ancestors()
                .take(if is_new { 3 } else { 2 })
                .for_each(|path| disk.note(Call::Sync(path)));
            disk.forgets = forgets;
        });
        self.edits.insert(skill, text);
    }

    /// What the files under a path hold, all together.
    fn text_in(&self, path: &str) -> String {
        let files =
            self.world.files(path).into_iter().filter(|(path, _)| !path.starts_with(".evoledger/"));
        files.map(|(_, (bytes, _))| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }

    fn cut_power(&self) {
        self.disk.with(|disk| disk.cut_power());
        // Before anything has been mended, an agent may load a skill, and must find one version whole.
        for skill in SKILLS {
            let body = self.world.body(&format!("skills/{skill}"));
            let script =
                std::fs::read_to_string(self.world.path(&format!("skills/{skill}/scripts/run.sh")))
                    .ok();
            assert!(
                body == script
                    || body.is_some_and(
                        |body| body.starts_with("typed") || (body == "one" && script.is_none())
                    ),
                "{skill} is half installed"
            );
        }
    }

    fn check(&self) {
        let project = self.project();
        assert_eq!(
            project
                .verify()
                .unwrap()
                .warnings
                .iter()
                .find(|text| text.contains("seen it reach") || text.contains("you saw")),
            None
        );
        let (rows, candidates) = (self.world.audit(), project.candidates().unwrap());
        let drafts = candidates.iter().map(|candidate| {
            (candidate.proposed_seq, project.show(candidate.id).unwrap().rationale)
        });
        let on_record: BTreeMap<_, _> = rows
            .iter()
            .map(|row| (row.seq, row.reason.clone()))
            .chain(drafts)
            .filter_map(|(seq, reason)| Some((seq, reason?)))
            .collect();
        for (seq, name) in &self.acknowledged {
            assert_eq!(on_record.get(seq), Some(name), "an acknowledged record is lost");
        }
        assert!(
            on_record.values().all(|name| on_record
                .values()
                .filter(|other| *other == name)
                .count()
                == 1),
            "a request was applied twice"
        );

        project.sync().unwrap();
        let status = project.status(&[]).unwrap();
        for skill in status.skills.iter().filter(|skill| skill.state != DiskState::Clean) {
            let is_edited = self
                .world
                .body(&format!("skills/{}", skill.skill.name))
                .is_some_and(|body| body.starts_with("typed"));
            assert!(is_edited, "{} is {:?}, and no one edited it", skill.skill.name, skill.state);
        }
        assert!(
            !status.unfinished
                && self.world.files("").keys().all(|path| !path.starts_with(".evoledger-stage")),
            "a stage is left"
        );
        let (on_disk, stored) = (self.text_in(""), self.text_in(".evoledger/blobs"));
        for (skill, text) in &self.edits {
            let is_recorded = |row: &AuditEntry| {
                let file = || {
                    project
                        .skill_file(&row.skill_id.unwrap().to_string(), Some(row.seq.into()), None)
                        .unwrap()
                };
                row.action == Action::Record
                    && row.hash.is_some()
                    && row.skill.as_deref() == Some(skill)
                    && format!("{:?}", file()).contains(text)
            };
            assert!(
                on_disk.contains(text) || rows.iter().any(is_recorded),
                "a hand edit of {skill} is lost"
            );
        }
        assert!(on_disk.contains("an ignored file"), "an ignored file is lost");
        assert!(self.erased.iter().all(|text| !stored.contains(text)), "erased text is back");
    }
}

/// The seeds that fail.
fn failures(seeds: Range<u64>, forgets: Forgets) -> impl ParallelIterator<Item = u64> {
    thread_local!(static DISKS: std::cell::RefCell<Vec<&'static FakeDisk>> = Default::default());
    seeds.into_par_iter().filter(move |seed| {
        let disk = DISKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| Box::leak(Box::default()));
        let passed = catch_unwind(AssertUnwindSafe(|| {
            let mut run = Run::new(disk, *seed, forgets);
            for number in 0..STEPS {
                run.step(number);
                if run.below(8) == 0 {
                    run.check();
                }
            }
            run.cut_power();
            run.check();
        }));
        DISKS.with_borrow_mut(|disks| disks.push(disk));
        passed.is_err()
    })
}

#[test]
fn nothing_is_lost_or_half_done_under_any_fault() {
    let wanted = std::env::var("EVOLEDGER_SEEDS").unwrap_or("100".into());
    let (start, end) = wanted.split_once("..").unwrap_or(("0", &wanted));
    assert_eq!(
        failures(start.parse().unwrap()..end.parse().unwrap(), |_| false).collect::<Vec<_>>(),
        [0; 0],
        "these seeds fail"
    );
}

/// In turn: an ignored file is carried back, and is not synced; a swap is edited, and then undone by a
/// power cut, in two ways; and an erasure is sent again after its last sync has failed.
#[test]
fn nothing_is_lost_in_the_rarest_orders_that_are_known() {
    for seed in [1258, 8065, 9336, 8581, 8821, 9591] {
        assert_eq!(failures(seed..seed + 1, |_| false).count(), 0, "seed {seed}");
    }
}

#[test]
fn without_any_one_of_its_fsyncs_it_fails() {
    fn within(path: &Path, folder: &str) -> bool {
        path.to_string_lossy().contains(folder)
    }
    let fsyncs: [(&str, Forgets); 6] = [
        ("the log", |path| path.ends_with("log.jsonl")),
        ("a blob", |path| within(path, "local/scratch/")),
        ("a blob's folder", |path| within(path, "blobs/")),
        ("a staged file", |path| within(path, ".evoledger-stage") && path.is_file()),
        ("a staged folder", |path| within(path, "/building") && path.is_dir()),
        ("the folder of the intent", |path| path.ends_with("local")),
    ];
    for (name, forgets) in fsyncs {
        assert!(failures(0..500, forgets).any(|_| true), "no seed needs the fsync of {name}");
    }
}
