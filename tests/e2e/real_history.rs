//! 179 commits of a real skills folder, imported or recorded one by one, and checked out again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::shell::{Shell, repository, text};

fn files(top: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(path.strip_prefix(top).unwrap().to_owned(), fs::read(&path).unwrap());
            }
        }
    }
    files
}

/// The files that belong to a skill, worked out without the product.
fn skill_files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = files(root);
    all.retain(|path, _| {
        let flat = path.iter().count() == 1 && path != Path::new("README.md");
        flat || path.ancestors().any(|folder| root.join(folder).join("SKILL.md").is_file())
    });
    all
}

/// A clone of the history, unless that is absent.
fn cloned() -> Option<Shell> {
    let bundle = repository().join("../shared/data/skill-history/superpowers.bundle");
    if !bundle.exists() {
        // Straight to the stream, which the test harness does not capture.
        let notice = format!("skipped: the real history is not at {}\n", bundle.display());
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
        return None;
    }
    let shell = Shell::empty();
    shell.sh(&format!("git clone -q {} .", bundle.display()));
    Some(shell)
}

#[test]
fn an_import_answers_for_every_commit_and_every_date_byte_for_byte() {
    let Some(shell) = cloned() else { return };
    assert!(shell.out("init").contains("evoledger import git ."));
    let live = shell.json("skills");
    assert_eq!(shell.json("import git . --path skills")["imported"], 179);
    let log = shell.read(".git/evoledger/log.jsonl");
    assert_eq!(shell.json("import git . --path skills")["imported"], 0);
    assert_eq!((shell.json("skills"), shell.read(".git/evoledger/log.jsonl")), (live, log));
    shell.json("status --check");
    shell.json("verify");

    let (commits, mut moments) = (shell.sh("git log --reverse --format='%H %cI'"), BTreeMap::new());
    for (commit, date) in commits.lines().map(|line| line.split_once(' ').unwrap()) {
        moments.extend([(format!("git:{commit}"), commit), (date.to_owned(), commit)]);
    }
    assert!(moments.len() > 179);
    for (moment, commit) in moments {
        shell.sh(&format!(
            "git checkout -q {commit}; rm -rf ../past; evoledger checkout --at {moment} --to \
             ../past"
        ));
        assert!(files(&shell.path("../past")) == skill_files(&shell.path("skills")), "{moment}");
    }
}

#[test]
fn every_skill_of_every_commit_comes_back_byte_for_byte() {
    let Some(shell) = cloned() else { return };
    let git = |args: &[&str]| {
        let output = shell.program("git").args(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        text(&output.stdout).to_owned()
    };

    let commits = git(&["rev-list", "--reverse", "HEAD"]);
    assert_eq!(commits.lines().count(), 179);

    let mut expected = Vec::new();
    for commit in commits.lines() {
        git(&["checkout", "-q", commit]);
        if expected.is_empty() {
            shell.json("init skills");
            // Some of these commits have a node_modules folder inside a skill.
            shell.json("ignore remove node_modules");
        }
        let seq = shell.json(&format!("record --reason {commit}"))["seq"].clone();
        expected.push((commit, seq, skill_files(&shell.path("skills"))));
    }
    for (commit, seq, skills) in expected {
        shell.json(&format!("checkout --at {seq} --to ../past"));
        assert!(files(&shell.path("../past")) == skills, "commit {commit}, seq {seq}");
        fs::remove_dir_all(shell.path("../past")).unwrap();
    }
    shell.json("status --check");
    shell.json("verify");
}
