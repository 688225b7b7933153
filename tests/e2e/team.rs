//! A team whose skills are in git: a remote, its clones, and the job on the main branch.

use std::fs;

use serde_json::Value;

use crate::shell::{Shell, text};

pub(crate) struct Team {
    /// The admin's clone.
    pub(crate) lead: Shell,
}

pub(crate) fn scores(gain: bool) -> String {
    let row = |case| format!("case-{case},{}\n", if gain { "fail,pass" } else { "pass,fail" });
    format!("case,incumbent,candidate\n{}", (0..8).map(row).collect::<String>())
}

impl Shell {
    /// What a script prints; it must succeed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let mut bash = self.program("bash");
        for part in ["AUTHOR", "COMMITTER"] {
            bash.env(format!("GIT_{part}_NAME"), "lead")
                .env(format!("GIT_{part}_EMAIL"), "lead@example.org");
        }
        let output = bash.args(["-ec", script]).output().unwrap();
        assert!(
            output.status.success(),
            "{script}: {}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        text(&output.stdout).trim().to_owned()
    }

    /// Commits a new body for a skill on a new branch of main, and stays there.
    pub(crate) fn branch(&self, author: &str, skill: &str, body: &str) {
        self.sh(&format!("git switch -q -c {author}-{body} main"));
        self.write_skill(&format!("skills/{skill}"), body);
        self.sh(&format!(
            "git add -A; git commit -q -m '{skill}: {body}' --author '{author} \
             <{author}@example.org>'"
        ));
    }

    /// Proposes a new body for a skill from outside the project, and approves it.
    pub(crate) fn promote(&self, skill: &str, body: &str) {
        self.write_skill(&format!("../drafts/{skill}"), body);
        let id = self.json(&format!("propose ../drafts/{skill}"))["id"].clone();
        self.json(&format!("approve {id} --override Read."));
    }

    /// The state of each skill that is not clean, by name.
    pub(crate) fn unclean(&self) -> Value {
        let all = self.json("status");
        let unclean = all.as_array().unwrap().iter().filter(|skill| skill["state"] != "clean");
        unclean.map(|skill| (skill["name"].as_str().unwrap(), skill["state"].clone())).collect()
    }

    /// The JSON of `check`, and its exit status.
    pub(crate) fn check(&self, files: &str) -> (i32, Value) {
        let output = self.run(&format!("--json check --base main {files}"));
        (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
    }
}

impl Team {
    /// `pdf` is under the paired rule, and `docx` under review.
    pub(crate) fn new() -> Self {
        let lead = Shell::empty();
        lead.write_skill("skills/pdf", "one");
        lead.write_skill("skills/docx", "one");
        lead.write("../gain.csv", scores(true));
        lead.write("../loss.csv", scores(false));
        lead.sh(
            "git init -q -b main; git init -q -b main --bare ../remote; git remote add \
                 origin \"$PWD/../remote\"
            git add -A; git commit -q -m Skills; ssh-keygen -q -t ed25519 -N '' -f ../ci-key
            evoledger init; evoledger policy set docx --rule review; evoledger member add ci \
                 --role ci --key ../ci-key.pub
            evoledger share --yes; git add -A; git commit -q -m Ledger; git push -q -u origin main",
        );
        Self { lead }
    }

    /// A fresh clone, on a machine with no key.
    pub(crate) fn clone(&self) -> Shell {
        let clone = Shell::empty();
        clone.sh(&format!("git clone -q {} .", self.lead.path("../remote").display()));
        for file in ["../gain.csv", "../loss.csv"] {
            fs::copy(self.lead.path(file), clone.path(file)).unwrap();
        }
        clone
    }

    /// A clone whose user runs one command, and the admin the one that it prints.
    pub(crate) fn join(&self, name: &str) -> Shell {
        let clone = self.clone();
        self.lead
            .sh(&clone.sh(&format!("evoledger key {name} 2>&1 | grep 'evoledger member add'")));
        clone
    }

    /// Everything in every commit of the ledger's branch.
    pub(crate) fn published(&self) -> String {
        self.lead.sh("git -C ../remote log --patch --text evoledger | tr -cd '[:print:]'")
    }

    pub(crate) fn secret(&self) -> String {
        self.lead.read("../ci-key")
    }

    /// Records a merge in a fresh clone, twice.
    pub(crate) fn job(&self, arguments: &str) -> Value {
        let clone = self.clone();
        let record = || {
            let mut command = clone.command(&format!("--json record --from-git {arguments}"));
            let output =
                command.env("CI", "true").env("EVOLEDGER_KEY", self.secret()).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            (
                serde_json::from_slice::<Value>(&output.stdout).unwrap(),
                clone.sh("git ls-remote origin"),
            )
        };
        let (first, again) = (record(), record());
        assert_eq!((&again.0["recorded"], again.1), (&false.into(), first.1));
        assert_eq!(clone.sh("git status --porcelain; git diff origin/main"), "");
        first.0
    }
}
