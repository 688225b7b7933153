//! Clones in which git converts line ends, or keeps files in LFS.

use serde_json::json;

use crate::shell::Shell;

/// A repository with a skill, a one-file skill and a plugin. One file is committed with CRLF.
fn committed(attributes: &str) -> Shell {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.write("skills/pdf/table.csv", "a,b\r\n1,2\r\n");
    shell.write("skills/note.md", "A note.\n");
    shell.write("skills/kit/.claude-plugin/plugin.json", "{\n\"name\": \"kit\"}\n");
    shell.write("skills/kit/commands/go.md", "Go.\n");
    shell.sh("git init -q -b main; git add -A; git commit -q -m Skills");
    shell.write(".gitattributes", attributes);
    shell.sh("git add .gitattributes; git commit -q -m Attributes");
    shell
}

fn check_out_again(shell: &Shell, autocrlf: &str) {
    shell.sh(&format!("git config core.autocrlf {autocrlf}; rm -r skills; git checkout -q -- ."));
}

#[test]
fn what_git_converts_is_no_edit_and_every_clone_records_the_same_versions() {
    for attributes in ["", "*.md text", "* text=auto"] {
        let (plain, converting) = (committed(attributes), committed(attributes));
        check_out_again(&converting, "true");
        assert_eq!(converting.read("skills/note.md"), "A note.\r\n");
        let versions = [&plain, &converting].map(|shell| {
            shell.json("init");
            let skills = shell.json("skills");
            skills
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["hash"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
        });
        assert_eq!((versions[0].len(), &versions[0]), (3, &versions[1]), "{attributes}");
        check_out_again(&plain, "true");
        assert_eq!([plain.unclean(), converting.unclean()], [json!({}), json!({})], "{attributes}");
    }
}

#[test]
fn a_converted_clone_proposes_only_what_changed_and_installs_over_git_s_line_ends() {
    let shell = committed("");
    shell.json("init");
    check_out_again(&shell, "true");
    shell.sh("mkdir ../drafts; cp -R skills/pdf skills/kit ../drafts");
    for (skill, file) in [("pdf", "SKILL.md"), ("kit", "commands/go.md")] {
        let path = format!("../drafts/{skill}/{file}");
        shell.write(&path, shell.read(&path) + "More.\r\n");
        let id = shell.json(&format!("propose ../drafts/{skill}"))["id"].clone();
        shell.json(&format!("approve {id} --override Read."));
    }
    assert_eq!(shell.read("skills/kit/commands/go.md"), "Go.\nMore.\n");
    assert_eq!(shell.read("skills/pdf/table.csv"), "a,b\r\n1,2\r\n");
    assert_eq!(shell.unclean(), json!({}));
    assert_eq!(
        shell.sh("git diff --shortstat; ls -A"),
        "2 files changed, 2 insertions(+)\n.evoledger\n.git\n.gitattributes\nskills"
    );
}

#[test]
fn line_ends_that_git_would_commit_are_an_edit() {
    for (attributes, autocrlf) in [("", "false"), ("note.md -text", "true")] {
        let shell = committed(attributes);
        shell.json("init");
        check_out_again(&shell, autocrlf);
        shell.write("skills/note.md", "A note.\r\n");
        assert_eq!(shell.unclean(), json!({"note": "live_edited"}), "{attributes}");
    }
}

#[test]
fn a_version_that_was_recorded_with_either_line_ends_stays_clean() {
    let shell = committed("note.md eol=crlf");
    shell.write("skills/kit/commands/go.md", "Go.\r\n");
    shell.json("init");
    check_out_again(&shell, "true");
    assert_eq!(shell.read("skills/note.md"), "A note.\r\n");
    assert_eq!(shell.unclean(), json!({}));
}

#[test]
fn no_line_end_is_changed_that_git_would_keep() {
    for (attributes, then) in [
        ("*.csv -diff", ""),
        ("*.csv -crlf", "git rm -q --cached skills/pdf/table.csv"),
        ("", "git rm -q -r --cached skills; echo skills >.gitignore"),
    ] {
        let shell = committed(attributes);
        shell.sh(&format!("git config core.autocrlf input\n{then}\nevoledger init skills"));
        shell.json("checkout --to ../out");
        assert_eq!(shell.sh("cat $(find ../out -name table.csv)"), "a,b\r\n1,2", "{attributes}");
    }
}

#[test]
fn a_commit_is_read_as_it_would_be_checked_out() {
    let shell = committed("*.bat eol=crlf\n*.bin filter=lfs -text\n");
    let commit = |word: &str| {
        shell.write("skills/pdf/run.bat", format!("echo {word}\r\n"));
        shell.write("skills/pdf/model.bin", format!("\0{word}"));
        shell.sh("git add -A; git commit -q -m Change; git cat-file -p HEAD:skills/pdf/model.bin | grep -q ^oid");
    };
    shell.sh("git lfs install --local --skip-repo");
    commit("one");
    shell.sh(
        "evoledger init; evoledger policy set pdf --rule review; evoledger member add ci --role ci
        git add -A; git commit -q -m Ledger; git switch -q -c change",
    );
    commit("two");
    assert_eq!(shell.check("").0, 0);

    shell.sh("mv .git/lfs ../lfs");
    assert!(shell.check("").1.to_string().contains("it is in Git LFS, and has not been fetched"));
    shell.sh("rm -rf .git/lfs; mv ../lfs .git; git switch -q main; git merge -q change");
    shell.json("--as ci record --from-git HEAD --approver second-reviewer");
    shell.sh(
        "evoledger status --check; evoledger checkout --to ../out; diff -r skills/pdf ../out/pdf",
    );
    assert_eq!(shell.json("audit --against-git"), json!([]));
}

#[test]
fn a_commit_is_the_version_on_record_that_has_its_bytes() {
    let shell = committed("*.bat eol=crlf\n");
    shell.json("init");
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\n", "0".repeat(64));
    for text in ["one\n", "two\r\n", "three\n"] {
        shell.write("skills/pdf/run.bat", text);
        shell.sh("evoledger record -m Edited.; git add -A; git commit -q -m Edited");
    }
    assert_eq!(shell.json("audit --against-git"), json!([]));
    // A repository that has no LFS may still hold a text about it.
    shell.write("skills/pdf/example.txt", pointer);
    shell.sh("git switch -q -c change; git add -A; git commit -q -m Example");
    assert_eq!(shell.check("").0, 3);
}
