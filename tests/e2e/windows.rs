//! The Windows build, under Wine, beside the Linux one. `tests/other-systems` builds it and runs these.
//!
//! Wine takes names without regard to case, and its locks and renames fail where those of Windows do.
//! It has no git, so `modes.rs` and `line_ends.rs` cover what git does there.

use serde_json::{Value, json};

use crate::docs::walk_through;
use crate::modes::{versions, with_scripts_and_links};
use crate::shell::{Shell, repository};

impl Shell {
    /// Runs a script in which `evoledger` is the Windows build.
    #[track_caller]
    fn sh_on_windows(&self, script: &str) -> String {
        let bin = repository().join("target/cross/wine/bin");
        self.sh(&format!("PATH='{}':$PATH\n{script}", bin.display()))
    }

    /// The answer of the Windows build, whether or not that is an error.
    fn ask_windows(&self, line: &str) -> Value {
        serde_json::from_str(&self.sh_on_windows(&format!("evoledger --json {line} || true")))
            .unwrap()
    }

    fn is_clean_on_windows(&self) -> bool {
        self.ask_windows("status").as_array().unwrap().iter().all(|it| it["state"] == "clean")
    }
}

#[test]
#[ignore = "tests/other-systems runs it"]
fn the_demo_and_the_readme_run_and_linux_verifies_what_they_wrote() {
    let (script, shell) = walk_through();
    let needs_git = |line: &&str| line.starts_with("git ") || line.starts_with("evoledger share");
    let script: Vec<_> = script.lines().filter(|line| !needs_git(line)).collect();
    let script = script.join("\n").replace("evoledger key", "HOME=$HOME/theirs evoledger key");
    let printed = shell.sh_on_windows(&script);
    assert!(printed.contains("Verified"), "{printed}");
    shell.json("verify");
    shell.json("verify --bundle audit.zip");
    assert_eq!(shell.unclean(), json!({}));

    shell.sh_on_windows("evoledger demo ../windows");
    shell.json("demo ../linux");
    for demo in ["--ledger ../windows", "--ledger ../linux"] {
        let verify = format!("{demo} verify");
        assert_eq!(shell.ask_windows(&verify)["head"], shell.json(&verify)["head"]);
        let skills = format!("{demo} skills");
        assert_eq!(shell.ask_windows(&skills), shell.json(&skills));
    }
}

#[test]
#[ignore = "tests/other-systems runs it"]
fn a_skill_has_one_version_on_both_systems() {
    let [linux, windows] = [(); 2].map(|()| {
        let shell = with_scripts_and_links();
        shell.write("skills/pdf/notes/résumé.txt", "a\r\nb\r\n");
        shell.json("init");
        shell
    });
    let script = "rm -r skills/*; evoledger sync; evoledger status --check
        evoledger checkout --to drafts
        for skill in pdf kit; do
            echo two >drafts/$skill/bin/run.sh; evoledger propose drafts/$skill --rationale Two.
        done
        evoledger approve c-1 --override Tried.; evoledger approve c-2 --override Tried.
        mv skills/pdf skills/forms; echo three >skills/kit/bin/run.sh; evoledger record -m Edited.";
    linux.sh(script);
    windows.sh_on_windows(script);
    assert_eq!(windows.read("skills/forms/latest"), "bin/run.sh");
    assert_eq!(versions(&windows.ask_windows("skills")), versions(&linux.json("skills")));
    assert!(windows.is_clean_on_windows());
}

#[test]
#[ignore = "tests/other-systems runs it"]
fn a_path_that_means_something_else_on_windows_is_written_nowhere() {
    let names =
        [r"..\..\..\out.txt", r"Z:\tmp\out.txt", "a:b", "nul.txt", "x.", "skill.md", "BIN/x"];
    for (skill, name) in ["pdf", "kit"].into_iter().flat_map(|it| names.map(|name| (it, name))) {
        if (skill, name) == ("kit", "skill.md") {
            continue;
        }
        let shell = with_scripts_and_links();
        shell.sh("evoledger init; evoledger checkout --to drafts; rm -r skills/*");
        shell.write(&format!("drafts/{skill}/{name}"), "out");
        shell.sh_on_windows("evoledger sync");
        shell.json(&format!("propose drafts/{skill} --rationale Odd."));
        let files =
            || shell.sh("find .. -path '*/.evoledger' -prune -o -path ../home -prune -o -print");
        let before = (files(), shell.json("verify")["head"].clone());
        let refusal = shell.ask_windows("approve c-1 --override Tried.");
        let code = refusal["error"]["code"].as_str();
        assert!(matches!(code, Some("invalid_input" | "conflict")), "{skill}/{name}: {refusal}");
        assert_eq!((files(), shell.json("verify")["head"].clone()), before, "{skill}/{name}");
    }
}

#[test]
#[ignore = "tests/other-systems runs it"]
fn a_name_can_change_its_case_but_never_takes_another_skills_folder() {
    let shell = with_scripts_and_links();
    shell.write("skills/pdf/.env", "private");
    // Wine cannot delete a link of Linux's once its target has gone.
    shell.sh("rm skills/*/latest");
    shell.sh_on_windows(
        "evoledger init; mv skills/pdf skills/PDF; mv skills/kit/bin skills/kit/Bin
        evoledger record -m Renamed.
        evoledger rollback PDF -m Undone.; evoledger rollback kit -m Undone.",
    );
    assert_eq!(shell.sh("ls -d skills/*/*in"), "skills/kit/bin\nskills/pdf/bin");
    assert_eq!(shell.read("skills/pdf/.env"), "private");
    assert!(shell.is_clean_on_windows());

    shell.write_skill("drafts/Pdf", "another");
    shell.sh_on_windows("evoledger propose drafts/Pdf --rationale Another.");
    assert_eq!(shell.ask_windows("approve c-1 --override Tried.")["error"]["code"], "conflict");
    assert!(shell.is_clean_on_windows());
}

#[test]
#[ignore = "tests/other-systems runs it"]
fn writers_and_readers_work_at_once_and_a_torn_line_is_set_aside() {
    let shell = Shell::new();
    shell.sh("printf '{\"torn' >>.evoledger/log.jsonl");
    shell.sh_on_windows(
        "for n in 1 2 3 4 5 6; do
            mkdir -p d$n; cp -R drafts/pdf d$n; echo $n >d$n/pdf/n.txt
            evoledger propose d$n/pdf --rationale $n & all+=($!)
            evoledger log >/dev/null & all+=($!)
        done
        for job in ${all[@]}; do wait $job; done",
    );
    assert_eq!(shell.json("list").as_array().unwrap().len(), 6);
    assert_eq!(shell.ask_windows("verify")["records"], 7);
}
