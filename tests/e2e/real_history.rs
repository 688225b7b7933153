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

fn imported() -> Option<Shell> {
    let shell = cloned()?;
    shell.json("init");
    shell.json("import git . --path skills");
    Some(shell)
}

#[test]
fn blame_names_the_commit_that_git_does() {
    let Some(shell) = imported() else { return };
    let mut agreed = Vec::new();
    for path in skill_files(&shell.path("skills")).keys().filter_map(|path| path.to_str()) {
        let (skill, file) = path.split_once('/').unwrap();
        let ours = shell.json(&format!("blame {skill} {file}"));
        let theirs = shell.sh(&format!("git blame --first-parent --root -l -s skills/{path}"));
        let ours = ours.as_array().unwrap();
        assert_eq!(ours.len(), theirs.lines().count(), "{path}");
        agreed.extend(
            ours.iter().zip(theirs.lines()).map(|(ours, theirs)| ours["commit"] == theirs[..40]),
        );
    }
    let same = agreed.iter().filter(|same| **same).count();
    let figure = format!("{same} of {} lines agree", agreed.len());
    std::io::Write::write_all(&mut std::io::stderr(), format!("blame: {figure}\n").as_bytes())
        .unwrap();
    assert!(agreed.len() > 1_000 && same * 100 >= agreed.len() * 95, "{figure}");
}

#[test]
fn search_names_the_commits_that_git_does() {
    let Some(shell) = imported() else { return };
    // Git also searches the files that belong to no skill, so a text that they have is passed over.
    let mut ever = std::collections::BTreeSet::new();
    let mut texts = std::collections::BTreeSet::new();
    for commit in shell.sh("git rev-list HEAD").lines() {
        let listing = shell.sh(&format!("git ls-tree -r {commit} skills"));
        let paths: Vec<_> = listing.lines().map(|line| line.split_once('\t').unwrap()).collect();
        let skills: Vec<_> =
            paths.iter().filter_map(|(_, path)| path.strip_suffix("SKILL.md")).collect();
        let is_in_skill = |path: &str| {
            !path.contains("node_modules") && skills.iter().any(|skill| path.starts_with(skill))
        };
        ever.extend(
            paths
                .iter()
                .filter(|(_, path)| !is_in_skill(path))
                .map(|(entry, _)| entry[12..].to_owned()),
        );
    }
    let outside = shell.sh(&format!("git show {}", Vec::from_iter(ever).join(" ")));
    let added = shell.sh("git log -p --format= | grep '^+[A-Z]' | cut -c 2-");
    texts.extend(added.lines().filter(|line| line.len() > 30 && !outside.contains(line)));

    let mut compared = 0;
    for text in texts.iter().step_by(texts.len() / 40) {
        let quoted = shlex::try_quote(text).unwrap();
        let hits = shell.json(&format!("search {quoted}"));
        let mut ours: Vec<_> =
            hits.as_array().unwrap().iter().map(|it| it["commit"].as_str().unwrap()).collect();
        ours.dedup();
        let theirs = shell.sh(&format!("git log --first-parent --reverse --format=%H -S{quoted}"));
        assert_eq!(ours, Vec::from_iter(theirs.lines()), "{text}");
        compared += ours.len();
    }
    assert!(compared > 40);
}
