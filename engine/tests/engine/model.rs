//! Random commands and hand edits, against a model that is simple enough to be plainly right.

use std::collections::BTreeMap;

use evoledger_engine::skills::Restoration;
use evoledger_engine::types::{BlobHash, Status, VersionHash};
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{CandidateId, Proposal, Receipt, Result, Seq};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::world::{Files, World, skill_md};

const NAMES: [&str; 3] = ["docx", "fresh", "pdf"];

/// A version is a small number, which [`tree`] turns into files. `None` is no skill.
type Version = Option<u8>;

#[derive(Debug, Clone, Copy)]
enum Op {
    Edit(usize, Version),
    Record(usize),
    Propose(usize, Version),
    ProposeInPlace(usize, bool),
    Approve(usize),
    Reject(usize),
    Rollback(usize),
    RollbackCandidate(usize),
    Archive(usize),
    Restore(usize, usize),
    DropCache,
}

fn op() -> impl Strategy<Value = Op> {
    let (skill, version, index) =
        (0..NAMES.len(), || prop::option::weighted(0.85, 0..5_u8), 0..4_usize);
    prop_oneof![
        3 => (skill.clone(), version()).prop_map(|(s, v)| Op::Edit(s, v)),
        3 => skill.clone().prop_map(Op::Record),
        5 => (skill.clone(), version()).prop_map(|(s, v)| Op::Propose(s, v)),
        2 => (skill.clone(), any::<bool>()).prop_map(|(s, restore)| Op::ProposeInPlace(s, restore)),
        6 => index.clone().prop_map(Op::Approve),
        1 => index.clone().prop_map(Op::Reject),
        3 => skill.clone().prop_map(Op::Rollback),
        2 => index.prop_map(Op::RollbackCandidate),
        1 => skill.clone().prop_map(Op::Archive),
        2 => (skill, 0..40_usize).prop_map(|(s, past)| Op::Restore(s, past)),
        1 => Just(Op::DropCache),
    ]
}

/// Each skill has a text of its own, so that `record` takes none for a rename of another.
fn tree(name: &str, version: u8) -> Files {
    let mut files = Files::from([(
        "SKILL.md".into(),
        (skill_md(name, &format!("{name} {}", version / 3)).into(), false),
    )]);
    if !version.is_multiple_of(3) {
        files.insert("scripts/run.sh".into(), (b"#!/bin/sh\n".into(), version % 3 == 1));
    }
    files
}

fn put(world: &World, folder: &str, name: &str, version: Version) {
    let dir = format!("{folder}/{name}");
    if world.path(&dir).exists() {
        world.remove(&dir);
    }
    for (path, (bytes, exec)) in version.map(|version| tree(name, version)).unwrap_or_default() {
        world.write(&format!("{dir}/{path}"), bytes);
        world.chmod(&format!("{dir}/{path}"), if exec { 0o755 } else { 0o644 });
    }
}

fn root(versions: [Version; 3]) -> Files {
    let skills =
        NAMES.iter().zip(versions).filter_map(|(name, version)| Some((name, tree(name, version?))));
    skills
        .flat_map(|(name, files)| {
            files.into_iter().map(move |(path, file)| (format!("{name}/{path}"), file))
        })
        .collect()
}

struct Drafted {
    skill: usize,
    base: Version,
    version: Version,
    decided: Option<Status>,
}

struct Model {
    /// For each skill, its versions in force, each with the candidate that brought it.
    stacks: [Vec<(Version, Option<usize>)>; 3],
    disk: [Version; 3],
    candidates: Vec<Drafted>,
    /// The live set after each record.
    past: Vec<[Version; 3]>,
}

/// Whether a record is appended, or the code of the refusal.
type Outcome = std::result::Result<bool, &'static str>;

impl Model {
    fn live(&self) -> [Version; 3] {
        self.stacks.each_ref().map(|stack| stack.last().unwrap().0)
    }

    fn status(&self, candidate: &Drafted) -> Status {
        let open = if self.live()[candidate.skill] == candidate.base {
            Status::PendingReplay
        } else {
            Status::Stale
        };
        candidate.decided.unwrap_or(open)
    }

    fn install(&mut self, skill: usize, version: Version, candidate: Option<usize>) -> Outcome {
        if self.live()[skill] != version {
            self.stacks[skill].push((version, candidate));
        }
        self.disk[skill] = version;
        Ok(true)
    }

    fn propose(&mut self, skill: usize, version: Version) -> Outcome {
        let base = self.live()[skill];
        if base == version {
            return Err(if version.is_some() { "no_change" } else { "not_live" });
        }
        self.candidates.push(Drafted { skill, base, version, decided: None });
        Ok(true)
    }

    fn rollback(&mut self, skill: usize) -> Outcome {
        if self.stacks[skill].len() == 1 {
            return Err("nothing_to_roll_back");
        } else if self.disk[skill] != self.live()[skill] {
            return Err("live_edited");
        }
        if let Some(candidate) = self.stacks[skill].pop().unwrap().1 {
            self.candidates[candidate].decided = Some(Status::RolledBack);
        }
        self.disk[skill] = self.live()[skill];
        Ok(true)
    }

    /// Runs `op` on both, and gives what each made of it. `None` if it does not apply just now.
    fn step(&mut self, op: Op, world: &World) -> Option<(Outcome, Result<Receipt>)> {
        let (project, live, disk) = (world.project(), self.live(), self.disk);
        let recent = |back: usize| self.candidates.len().checked_sub(back + 1);
        let known = |s: usize| self.past.iter().any(|live| live[s].is_some()).then_some(());
        let (id, names) = (CandidateId::from_index, |s: usize| [NAMES[s].to_owned()]);
        Some(match op {
            Op::DropCache => return (world.remove(".evoledger/cache"), None).1,
            Op::Edit(s, version) => {
                self.disk[s] = version;
                return (put(world, "skills", NAMES[s], version), None).1;
            }
            Op::Record(s) => {
                live[s].or(disk[s])?;
                let expected =
                    if live[s] == disk[s] { Ok(false) } else { self.install(s, disk[s], None) };
                (expected, project.record(&names(s), "by hand"))
            }
            Op::Propose(s, version) => {
                let mut proposal = Proposal::of(
                    version.map_or(NAMES[s].into(), |_| format!("drafts/{}", NAMES[s])),
                );
                proposal.remove = version.is_none();
                version.map(drop).or(known(s))?;
                put(world, "drafts", NAMES[s], version);
                (self.propose(s, version), project.propose(&proposal))
            }
            Op::ProposeInPlace(s, restore) => {
                let expected = self.propose(s, Some(disk[s]?));
                if restore {
                    self.disk[s] = live[s];
                }
                let mut proposal = Proposal::of(format!("skills/{}", NAMES[s]));
                proposal.restore = restore;
                (expected, project.propose(&proposal))
            }
            Op::Approve(back) => {
                let c = recent(back)?;
                let Drafted { skill, base, version, decided } = self.candidates[c];
                let expected = if decided.is_some() {
                    Err("already_decided")
                } else if live[skill] != base || ![base, version].contains(&disk[skill]) {
                    Err("stale")
                } else {
                    self.candidates[c].decided = Some(Status::Promoted);
                    self.install(skill, version, Some(c))
                };
                (expected, world.approve(id(c)))
            }
            Op::Reject(back) => {
                let c = recent(back)?;
                let expected =
                    self.candidates[c].decided.map_or(Ok(true), |_| Err("already_decided"));
                self.candidates[c].decided.get_or_insert(Status::Rejected);
                (expected, project.reject(&[id(c)], None))
            }
            Op::Rollback(s) => (known(s).map(|()| self.rollback(s))?, world.rollback(NAMES[s])),
            Op::RollbackCandidate(back) => {
                let c = recent(back)?;
                let skill = self.candidates[c].skill;
                let expected = match self.candidates[c].decided {
                    Some(Status::Promoted) if self.stacks[skill].last().unwrap().1 == Some(c) => {
                        self.rollback(skill)
                    }
                    Some(Status::Promoted) => Err("superseded"),
                    _ => Err("not_promoted"),
                };
                (expected, world.rollback(id(c)))
            }
            Op::Archive(s) => {
                live[s]?;
                let expected = if [live[s], None].contains(&disk[s]) {
                    self.install(s, None, None)
                } else {
                    Err("live_edited")
                };
                (expected, project.archive(&names(s), None))
            }
            Op::Restore(s, past) => {
                let past = past % self.past.len();
                let version = Some(self.past[past][s]?);
                let expected = if ![live[s], version, None].contains(&disk[s]) {
                    Err("live_edited")
                } else if live[s] == version && disk[s] == version {
                    Err("no_change")
                } else {
                    self.install(s, version, None)
                };
                let mut request = Restoration::of(NAMES[s]);
                (request.at, request.reason) =
                    (Some(Seq(past as u64 + 1).into()), Some("better".into()));
                (expected, project.restore(&request))
            }
        })
    }

    fn compare(&self, world: &World, hashes: &BTreeMap<(usize, u8), VersionHash>) {
        let hash = |s: usize, version: Version| version.map(|version| hashes[&(s, version)]);
        let skills = world.project().skills(None).unwrap().skills;
        let actual: Vec<_> = skills
            .iter()
            .map(|e| (e.skill.name.as_str(), Some(e.hash), e.can_roll_back, e.rollback_to))
            .collect();
        let expected = (0..3).filter(|s| self.live()[*s].is_some()).map(|s| {
            let below = self.stacks[s].iter().rev().nth(1);
            (
                NAMES[s],
                hash(s, self.live()[s]),
                below.is_some(),
                hash(s, below.and_then(|below| below.0)),
            )
        });
        assert_eq!(actual, expected.collect::<Vec<_>>());
        assert_eq!(world.files("skills"), root(self.disk));

        let unclean = (0..3).filter_map(|s| match (self.live()[s], self.disk[s]) {
            (live, disk) if live == disk => None,
            (None, _) => Some((NAMES[s].to_owned(), DiskState::Untracked)),
            (_, None) => Some((NAMES[s].to_owned(), DiskState::Missing)),
            _ => Some((NAMES[s].to_owned(), DiskState::LiveEdited)),
        });
        assert_eq!(world.unclean(), unclean.collect::<Vec<_>>());
        let statuses: Vec<_> =
            world.project().candidates().unwrap().iter().map(|c| c.status).collect();
        assert_eq!(statuses, self.candidates.iter().map(|c| self.status(c)).collect::<Vec<_>>());
    }
}

/// Each version's hash, from the stored format's own description.
fn hashes() -> BTreeMap<(usize, u8), VersionHash> {
    let hash = |files: Files| {
        let entry = |(path, (bytes, exec)): (String, (Vec<u8>, bool))| {
            format!(r#"{{"path":"{path}","blob":"{}","exec":{exec}}}"#, BlobHash::of(&bytes))
        };
        let entries: Vec<_> = files.into_iter().map(entry).collect();
        let manifest = format!(r#"{{"manifest":1,"entries":[{}]}}"#, entries.join(","));
        VersionHash::from_bytes(*BlobHash::of(manifest.as_bytes()).as_bytes())
    };
    (0..3)
        .flat_map(|s| (0..5).map(move |version| ((s, version), hash(tree(NAMES[s], version)))))
        .collect()
}

proptest! {
    // PROPTEST_CASES and PROPTEST_RNG_SEED override these, for a longer search.
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_engine_agrees_with_the_model(ops in prop::collection::vec(op(), 20..50)) {
        let (world, adopted, hashes) = (World::empty(), [Some(0), None, Some(1)], hashes());
        NAMES.iter().zip(adopted).for_each(|(name, version)| put(&world, "skills", name, version));
        world.init();
        let stacks = adopted.map(|version| vec![(version, None)]);
        let mut model = Model { stacks, disk: adopted, candidates: Vec::new(), past: vec![adopted] };

        for op in ops {
            if let Some((expected, actual)) = model.step(op, &world) {
                prop_assert_eq!(actual.map(|receipt| receipt.recorded).map_err(|e| e.code()), expected, "{:?}", op);
                model.past.extend((expected == Ok(true)).then(|| model.live()));
            }
            model.compare(&world, &hashes);
        }
        prop_assert_eq!(world.project().verify().unwrap().records as usize, model.past.len());
        for (seq, live) in (1..).zip(model.past) {
            prop_assert_eq!(world.checkout(Seq(seq)), root(live), "at seq {}", seq);
        }
    }
}
