//! A ledger with a realistic past, written by the real engine.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use evoledger_engine::bulk::Bulk;
use evoledger_engine::team::NewMember;
use evoledger_engine::types::{Origin, Role, Timestamp, Verdict};
use evoledger_engine::{
    Approval, CandidateId, Environment, EvalFiles, Init, Project, Proposal, Result,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use crate::measure::{output, sh};

/// A gain that the gate accepts on this few cases.
const CLEAR_GAIN: f64 = 0.7;
/// How many candidates wait at any time.
const INBOX: usize = 20;
const CASES: usize = 20;
const WORDS: [&str; 12] = [
    "read", "the", "form", "check", "each", "table", "before", "writing", "a", "short", "answer",
    "first",
];

pub(crate) struct History {
    pub(crate) dir: PathBuf,
    skills: usize,
}

/// The binary that is timed. `EVOLEDGER_BIN` names another, such as one from a release.
pub(crate) fn binary() -> PathBuf {
    std::env::var_os("EVOLEDGER_BIN").map_or(env!("CARGO_BIN_EXE_evoledger").into(), PathBuf::from)
}

fn sentence(random: &mut StdRng, words: usize) -> String {
    (0..words).map(|_| WORDS[random.random_range(0..WORDS.len())]).collect::<Vec<_>>().join(" ")
}

/// About 1.5 kB.
pub(crate) fn skill_md(random: &mut StdRng, skill: usize) -> String {
    let steps: Vec<_> = (0..20).map(|_| format!("- {}.", sentence(random, 13))).collect();
    format!("---\nname: skill-{skill}\ndescription: An example.\n---\n{}\n", steps.join("\n"))
}

fn results(random: &mut StdRng, gain: f64) -> String {
    let rows = (0..CASES).map(|case| {
        let score = random.random_range(0.15..0.25);
        format!("case-{case},{score:.2},{:.2}\n", score + gain + random.random_range(-0.05..0.05))
    });
    format!("case,incumbent,candidate\n{}", rows.collect::<String>())
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

impl History {
    /// Builds one, unless an earlier run has left it.
    pub(crate) fn with(top: &Path, records: u64, skills: usize) -> Self {
        let history = Self { dir: top.join(format!("{records}-records-{skills}-skills")), skills };
        if !history.dir.join("built").exists() {
            eprintln!("building {}", history.dir.display());
            let _ = fs::remove_dir_all(&history.dir);
            history.build(records).unwrap();
            write(&history.dir.join("built"), "");
        }
        history
    }

    /// A history like this one, in another folder.
    pub(crate) fn at(&self, dir: PathBuf) -> Self {
        Self { dir, skills: self.skills }
    }

    fn build(&self, records: u64) -> Result<()> {
        let mut random = StdRng::seed_from_u64(1);
        for skill in 0..self.skills {
            write(
                &self.dir.join(format!("skills/skill-{skill}/SKILL.md")),
                &skill_md(&mut random, skill),
            );
        }
        output(&mut sh(&self.dir, "git init -q -b main"));
        // A record a minute, up to yesterday.
        let mut env = Environment::new(&self.dir, self.dir.join("home"));
        let clock = AtomicI64::new((env.clock)().millis() - (records as i64 + 1500) * 60_000);
        env.clock =
            Arc::new(move || Timestamp::from_millis(clock.fetch_add(60_000, Ordering::Relaxed)));
        (env.actor, env.durable) = (Some("reviewer".into()), false);
        let (project, _) = Project::init(env, &Init::default())?;
        project.add_member(&NewMember::new("agent", Role::Agent))?;
        project.add_member(&NewMember::new("evaluator", Role::Evaluator))?;
        project.in_bulk(|bulk| self.fill(bulk, records))
    }

    /// Every draft is scored on 20 cases. Half are approved, 5% overridden and the rest rejected,
    /// each with a reason, and one approval in 20 is rolled back.
    fn fill(&self, bulk: &mut Bulk<'_, '_>, records: u64) -> Result<()> {
        let (mut random, mut inbox) =
            (StdRng::seed_from_u64(2), VecDeque::<(usize, CandidateId, bool)>::new());
        while bulk.seq().0 < records {
            let skill = random.random_range(0..self.skills);
            if inbox.iter().any(|(other, ..)| *other == skill) {
                continue;
            }
            let mut proposal = Proposal::default();
            proposal.files.insert("SKILL.md".into(), Some(skill_md(&mut random, skill)));
            (proposal.skill, proposal.origin) = (Some(format!("skill-{skill}")), Origin::Nightly);
            proposal.rationale = Some(sentence(&mut random, 20));
            let (id, gain) = (
                bulk.propose("agent", &proposal)?,
                if random.random_bool(0.5) { CLEAR_GAIN } else { -0.1 },
            );
            fs::write(self.dir.join("results.csv"), results(&mut random, gain)).unwrap();
            inbox.push_back((
                skill,
                id,
                bulk.score("evaluator", id, &EvalFiles::of("results.csv"))?
                    == Some(Verdict::Accept),
            ));
            let Some((_, id, is_accepted)) =
                (inbox.len() > INBOX).then(|| inbox.pop_front()).flatten()
            else {
                continue;
            };
            let reason = sentence(&mut random, 10);
            if is_accepted {
                bulk.approve("reviewer", &Approval::of([id]).because(&reason))?;
                random
                    .random_bool(0.05)
                    .then(|| bulk.rollback("reviewer", &id.to_string(), &reason))
                    .transpose()?;
            } else if random.random_bool(0.1) {
                bulk.approve("reviewer", &Approval::of([id]).overriding(reason))?;
            } else {
                bulk.reject("reviewer", id, &reason)?;
            }
        }
        Ok(())
    }

    /// A copy of it that is shared through a bare repository, in which each record has a commit of its
    /// own, as if it had been shared from the start.
    pub(crate) fn shared(&self) -> Self {
        let shared = self.at(self.dir.with_extension("shared"));
        if shared.dir.join("shared").exists() {
            return shared;
        }
        eprintln!("building {}", shared.dir.display());
        let _ = fs::remove_dir_all(&shared.dir);
        output(Command::new("cp").arg("-a").args([&self.dir, &shared.dir]));
        let script = r#"git init -q --bare remote.git; git remote add origin "$PWD/remote.git"
            git config gc.auto 0; git -C remote.git config gc.auto 0
            LC_ALL=C awk '{
                printf "commit refs/heads/evoledger\ncommitter e <e@example.org> %d +0000\n", 1600000000 + NR
                printf "data 0\ndeleteall\nM 100644 inline log/%012d.jsonl\n", NR
                printf "data %d\n%s\n", length($0) + 1, $0
            }' .git/evoledger/log.jsonl | git -C remote.git fast-import --quiet"#;
        output(&mut sh(&shared.dir, script));
        shared.json("share --yes");
        write(&shared.dir.join("shared"), "");
        shared
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(binary());
        command
            .args(line.split(' '))
            .current_dir(&self.dir)
            .env("EVOLEDGER_HOME", self.dir.join("home"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        command
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&output(&mut self.command(&format!("--json {line}")))).unwrap()
    }

    /// The id of a new candidate whose verdict is accept.
    pub(crate) fn accepted(&self, random: &mut StdRng) -> String {
        let skill = random.random_range(0..self.skills);
        write(&self.dir.join("draft/SKILL.md"), &skill_md(random, skill));
        write(&self.dir.join("results.csv"), &results(random, CLEAR_GAIN));
        let id =
            self.json(&format!("--as agent propose draft/SKILL.md --skill skill-{skill}"))["id"]
                .as_str()
                .unwrap()
                .to_owned();
        self.json(&format!("--as evaluator score {id} results.csv"));
        id
    }
}
