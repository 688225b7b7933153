//! Clones on a disk that keeps no execute bits and no links, as git has them on Windows.

use serde_json::{Value, json};

use crate::sharing::assert_says;
use crate::shell::Shell;

/// A skill and a plugin, each with a script and a link.
pub(crate) fn with_scripts_and_links() -> Shell {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.write("skills/kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    for skill in ["pdf", "kit"] {
        shell.write(&format!("skills/{skill}/bin/run.sh"), "echo one\n");
        shell.sh(&format!("cd skills/{skill}; chmod +x bin/run.sh; ln -s bin/run.sh latest"));
    }
    shell
}

pub(crate) fn versions(skills: &Value) -> Value {
    let skills = skills.as_array().unwrap().iter();
    skills.map(|it| (it["name"].as_str().unwrap(), it["hash"].clone())).collect()
}

/// Two clones with the same commit. In the second, every file is executable and none is a link.
fn clones() -> [Shell; 2] {
    let clones = [(); 2].map(|()| with_scripts_and_links());
    for shell in &clones {
        shell.sh("git init -q -b main; git add -A; git commit -q -m Skills");
    }
    clones[1].sh("git config core.fileMode false; git config core.symlinks false
        rm -r skills; git checkout -q -- .; chmod -R +x skills .git/config; test ! -L skills/pdf/latest");
    clones
}

#[test]
fn every_clone_records_the_same_versions() {
    let [plain, lossy] = clones().map(|shell| {
        shell.json("init");
        let adopted = versions(&shell.json("skills"));
        shell.write("skills/pdf/bin/run.sh", "echo two\n");
        shell.sh("mv skills/kit skills/tools");
        shell.json("record -m Edited.");
        shell.sh("mkdir drafts; cp -R skills/pdf drafts; echo three >drafts/pdf/bin/run.sh");
        shell.json("propose drafts/pdf --rationale Three.");
        shell.json("approve c-1 --override Tried.");
        assert_eq!(shell.unclean(), json!({}));
        [adopted, versions(&shell.json("skills"))]
    });
    assert_eq!(plain, lossy);
    assert_ne!(plain[0]["pdf"], plain[1]["pdf"]);
}

#[test]
fn an_install_says_how_to_commit_an_execute_bit() {
    let [_, shell] = clones();
    shell.json("init");
    // The draft is on a disk that does keep modes.
    shell.write_skill("../pdf", "two");
    shell.sh("cd ../pdf; echo new >new.sh; chmod +x new.sh");
    shell.json("propose ../pdf --rationale New.");
    let printed = shell.sh("evoledger approve c-1 --override Tried. 2>&1");
    assert!(printed.contains("run `git add --chmod=+x skills/pdf/new.sh`"), "{printed}");
    shell.sh("git add -A");
    assert_eq!(shell.unclean(), json!({}));
    shell.write_skill("skills/pdf", "three");
    shell.sh("evoledger record -m Edited.; evoledger checkout --to ../out");
    assert_eq!(shell.sh("find ../out/pdf -type f -executable"), "../out/pdf/new.sh");
}

#[test]
fn a_disk_that_has_execute_bits_keeps_them_whatever_git_is_told() {
    let [shell, _] = clones();
    shell.sh("git config core.fileMode false; chmod +x skills/pdf/SKILL.md; evoledger init
        mkdir drafts; cp -a skills/pdf drafts; echo two >>drafts/pdf/SKILL.md
        evoledger propose drafts/pdf; evoledger approve c-1 --override Tried.");
    assert_eq!(
        shell.sh("find skills/pdf -type f -executable | sort"),
        "skills/pdf/SKILL.md\nskills/pdf/bin/run.sh"
    );
}

#[test]
fn a_new_skill_takes_no_link_from_one_that_is_missing() {
    let [_, shell] = clones();
    shell.sh("evoledger init; rm -r skills/pdf");
    shell.write_skill("skills/csv", "new");
    shell.write("skills/csv/latest", "1.0");
    shell.sh("evoledger record csv -m New.; evoledger checkout --to out; test ! -L out/csv/latest");
    assert_eq!(shell.read("out/csv/latest"), "1.0");
}

#[test]
fn a_skill_behind_a_link_that_is_a_file_is_never_recorded_as_deleted() {
    let shell = with_scripts_and_links();
    shell.write_skill("shared/csv", "one");
    shell.sh(
        "ln -s ../shared/csv skills/csv; git init -q -b main; git add -A; git commit -q -m Skills
        evoledger init skills; git config core.symlinks false; rm skills/csv; git checkout -q -- .",
    );
    assert_says(
        &shell,
        "record -m Edited.",
        1,
        &["skills/csv is a link in git", "core.symlinks=true"],
    );
    assert_eq!(shell.json("skills").as_array().unwrap().len(), 3);
}
