//! Git with signed commits, doing the same work.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::history::skill_md;
use crate::measure::{output, seconds, sh};

const FIRST_DATE: usize = 1_600_000_000;
pub(crate) const SIGNED_COMMITS: usize = 1_000;

pub(crate) struct Git {
    dir: PathBuf,
    skills: usize,
    commits: usize,
}

impl Git {
    /// A packed repository with a commit-graph, in which each commit rewrites one skill.
    pub(crate) fn with(top: &Path, commits: usize, skills: usize) -> Self {
        let git =
            Self { dir: top.join(format!("{commits}-commits-{skills}-skills")), skills, commits };
        if git.dir.join(".git/built").exists() {
            return git;
        }
        eprintln!("building {}", git.dir.display());
        let _ = std::fs::remove_dir_all(&git.dir);
        std::fs::create_dir_all(&git.dir).unwrap();
        output(&mut sh(
            &git.dir,
            r#"git init -q -b main; ssh-keygen -q -t ed25519 -N '' -f .git/key; echo "reviewer@example.org $(cat .git/key.pub)" >.git/signers
            git config user.name reviewer; git config user.email reviewer@example.org; git config gc.auto 0; git config gpg.format ssh
            git config user.signingKey "$PWD/.git/key"; git config gpg.ssh.allowedSignersFile "$PWD/.git/signers""#,
        ));
        let mut import =
            sh(&git.dir, "git fast-import --quiet").stdin(Stdio::piped()).spawn().unwrap();
        let (mut stream, mut random) =
            (BufWriter::new(import.stdin.take().unwrap()), StdRng::seed_from_u64(1));
        for commit in 0..commits {
            let skill = if commit < skills { commit } else { random.random_range(0..skills) };
            let (date, text) = (FIRST_DATE + commit * 60, skill_md(&mut random, skill));
            writeln!(
                stream,
                "commit refs/heads/main\ncommitter reviewer <reviewer@example.org> {date} \
                 +0000\ndata 7\nChange."
            )
            .unwrap();
            writeln!(
                stream,
                "M 100644 inline skills/skill-{skill}/SKILL.md\ndata {}\n{text}",
                text.len()
            )
            .unwrap();
        }
        drop(stream);
        assert!(import.wait().unwrap().success());
        output(&mut sh(
            &git.dir,
            "git reset -q --hard; git commit-graph write --reachable; touch .git/built",
        ));
        git
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut git = Command::new("git");
        git.args(line.split(' ')).current_dir(&self.dir).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git
    }

    /// The time of one signed, synced commit of one changed skill.
    pub(crate) fn commit(&self, random: &mut StdRng) -> f64 {
        let skill = random.random_range(0..self.skills);
        std::fs::write(
            self.dir.join(format!("skills/skill-{skill}/SKILL.md")),
            skill_md(random, skill),
        )
        .unwrap();
        seconds(
            &mut self
                .command("-c core.fsync=all commit --quiet --all --gpg-sign --message Reviewed."),
        )
    }

    /// The same, with a pull before it and a push after, to a bare repository on this machine.
    pub(crate) fn commit_and_push(&self, random: &mut StdRng) -> f64 {
        if !self.dir.join(".git/remote.git").exists() {
            let script = r#"git clone -q --bare . .git/remote.git; git -C .git/remote.git config gc.auto 0
                git remote add origin "$PWD/.git/remote.git"; git push -q -u origin main"#;
            output(&mut sh(&self.dir, script));
        }
        let pull = seconds(&mut self.command("pull --quiet --ff-only"));
        pull + self.commit(random) + seconds(&mut self.command("push --quiet"))
    }

    /// Signatures checked a second.
    pub(crate) fn verify(&self, random: &mut StdRng) -> f64 {
        let all: usize = output(&mut self.command("rev-list --count HEAD")).trim().parse().unwrap();
        (all - self.commits..SIGNED_COMMITS).for_each(|_| _ = self.commit(random));
        let start = std::time::Instant::now();
        assert_eq!(
            output(&mut self.command(&format!("log -{SIGNED_COMMITS} --format=%G?"))),
            "G\n".repeat(SIGNED_COMMITS)
        );
        SIGNED_COMMITS as f64 / start.elapsed().as_secs_f64()
    }

    /// The time to write out the skills as they were halfway.
    pub(crate) fn checkout(&self, to: &Path) -> f64 {
        let script = format!(
            r#"git archive "$(git rev-list -1 --before={} main)" | tar -x -C "$0""#,
            FIRST_DATE + self.commits * 30
        );
        seconds(sh(&self.dir, &script).arg(to))
    }
}
