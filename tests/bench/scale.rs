//! The disk that history takes, and work that must not grow with the number of skills.

use std::fs;
use std::path::Path;
use std::process::Command;

use evoledger_engine::{Approval, Environment, Project, Proposal};
use rand::Rng;
use rand::rngs::StdRng;
use tempfile::TempDir;

use crate::history::{binary, skill_md};
use crate::measure::{output, seconds, sh, side_by_side};
use crate::{at_most, row};

const COMMIT: &str = "git -c user.name=e -c user.email=e@example.org commit -q -m Change.";

/// A new repository, in which scripts can run `evoledger`.
struct Scratch(TempDir);

impl Scratch {
    fn new(top: &Path) -> Self {
        fs::create_dir_all(top).unwrap();
        let scratch = Self(tempfile::tempdir_in(top).unwrap());
        scratch.run("git init -q -b main; mkdir skills");
        scratch
    }

    fn with_skills(top: &Path, count: usize, random: &mut StdRng) -> Self {
        let scratch = Self::new(top);
        for skill in 0..count {
            let dir = scratch.0.path().join(format!("skills/skill-{skill}"));
            fs::create_dir(&dir).unwrap();
            fs::write(dir.join("SKILL.md"), skill_md(random, skill)).unwrap();
        }
        scratch
    }

    fn script(&self, script: &str) -> Command {
        let mut bash = sh(self.0.path(), &format!("evoledger() {{ \"$BIN\" \"$@\"; }}; {script}"));
        bash.env("BIN", binary());
        bash.env("EVOLEDGER_HOME", self.0.path().join(".git/keys"));
        bash
    }

    fn run(&self, script: &str) -> String {
        output(&mut self.script(script))
    }

    /// Prints the blocks that the log and the blobs take, beside those of git's pack and its index.
    fn compare_disk(&self, work: &str) {
        self.run("git gc -q");
        let [ours, theirs] =
            [".git/evoledger/{log.jsonl,blobs}", ".git/objects/pack"].map(|paths| {
                self.run(&format!("du -cB1 {paths} | tail -n 1 | cut -f 1"))
                    .trim()
                    .parse::<f64>()
                    .unwrap()
            });
        let ratio = ours / theirs;
        let [ours, theirs] = [ours, theirs].map(|bytes| format!("{:.0} kB", bytes / 1e3));
        let beside = format!("git's pack, {theirs}");
        row([work, &ours, &beside, &format!("{ratio:.2}x"), "at most 1.5x"], ratio <= 1.5);
    }
}

/// `EVOLEDGER_BENCH_HISTORY` names a repository or a bundle that has its skills in `skills/`.
pub(crate) fn disk(top: &Path, random: &mut StdRng) {
    match std::env::var_os("EVOLEDGER_BENCH_HISTORY") {
        None => eprintln!("skipped: EVOLEDGER_BENCH_HISTORY names no history to import"),
        Some(source) => {
            let real = Scratch::new(top);
            output(real.script("git pull -q \"$SOURCE\"").env("SOURCE", source));
            real.run("evoledger init skills; evoledger import git .");
            real.compare_disk("Disk for a real imported history");
        }
    }

    let large = Scratch::with_skills(top, 1, random);
    large.run("evoledger init");
    let mut lines: Vec<_> = (0..2_700).map(|_| skill_md(random, 0)).collect();
    for _ in 0..10 {
        let changed = random.random_range(0..lines.len());
        lines[changed] = skill_md(random, 0);
        fs::write(large.0.path().join("skills/skill-0/data.txt"), lines.concat()).unwrap();
        large.run(&format!("evoledger record --reason Changed.; git add skills; {COMMIT}"));
    }
    large.compare_disk("Disk for a 4 MB file that is changed ten times");
}

pub(crate) fn skills(top: &Path, random: &mut StdRng) {
    let [many, few] = [1_000, 100].map(|skills| proposed(top, skills, random));
    let verify = |scratch: &Scratch| seconds(&mut scratch.script("evoledger verify"));
    at_most(
        "`verify` of 2,000 records that make 1,000 skills",
        side_by_side(11, || (verify(&many), verify(&few))),
        "on 100 skills",
        1.3,
    );

    let [many, few] = [5_000, 1_000].map(|count| {
        let scratch = Scratch::with_skills(top, count, random);
        scratch.run("evoledger init; mv skills moved; mkdir skills; mv moved skills/; sync");
        seconds(&mut scratch.script("evoledger record --reason Moved."))
    });
    at_most("`record` after moving 5,000 skills", (many, few), "1,000", 6.0);

    let [many, few] = [1_000, 100].map(|count| {
        let scratch = Scratch::with_skills(top, count, random);
        scratch.run(&format!(
            "git add skills; {COMMIT}
            for n in $(seq 500); do echo $n >>skills/skill-$((n % 100))/SKILL.md; {COMMIT} -a; done
            git gc -q; evoledger init; sync"
        ));
        seconds(&mut scratch.script("evoledger import git ."))
    });
    at_most("`import git` of 500 one-file commits on 1,000 skills", (many, few), "on 100", 2.0);
}

/// A ledger in which 1,000 drafts have been approved, for so many skills in turn.
fn proposed(top: &Path, skills: usize, random: &mut StdRng) -> Scratch {
    let scratch = Scratch::new(top);
    scratch.run("evoledger init skills --name lead");
    let mut env = Environment::new(scratch.0.path(), scratch.0.path().join(".git/keys"));
    env.durable = false;
    let drafts: Vec<_> = (0..1_000).map(|n| (n % skills, skill_md(random, n % skills))).collect();
    let approve_all = Project::open(env).unwrap().in_bulk(|bulk| {
        drafts.iter().try_for_each(|(skill, text)| {
            let mut proposal = Proposal::default();
            proposal.files.insert("SKILL.md".into(), Some(text.clone()));
            proposal.skill = Some(format!("skill-{skill}"));
            let id = bulk.propose("lead", &proposal)?;
            bulk.approve("lead", &Approval::of([id]).overriding("Read."))
        })
    });
    approve_all.unwrap();
    scratch
}
