//! A ledger in a repository, under everything that git and its hooks do to a working tree.

use serde_json::{Value, json};

use crate::sharing::assert_says;
use crate::shell::{Shell, repository, text};
use crate::team::Team;

/// A repository with `pdf` committed and adopted, and a draft of it outside.
fn project() -> Shell {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.sh("git init -q -b main; git add -A; git commit -q -m Skills; evoledger init");
    shell
}

#[test]
fn nothing_that_git_does_to_the_working_tree_touches_the_ledger() {
    for command in [
        "git checkout -- .",
        "git reset -q --hard",
        "git stash -q -u",
        "git clean -q -xffd",
        "git add -A; git commit -q -m Two; git revert --no-edit HEAD",
        "git commit -q -a -m Two",
        "git switch -q -f --orphan empty; git clean -q -xffd",
    ] {
        let shell = project();
        shell.promote("pdf", "two");
        let before = shell.json("verify");
        shell.sh(command);
        assert_eq!(shell.json("verify"), before, "{command}");
        shell.json("policy set pdf --rule review");
    }
}

#[test]
fn a_commit_hook_has_nothing_of_ours_to_spoil() {
    let shell = project();
    shell.write("../drafts/pdf/SKILL.md", "---\r\nname: pdf\r\n---\r\nSpace after  \r\nNo end");
    shell.json("propose ../drafts/pdf --rationale 'No line feed. '");
    let hook =
        |id| json!({"id": id, "name": id, "entry": id, "language": "system", "types": ["text"]});
    let hooks = ["end-of-file-fixer", "trailing-whitespace-fixer", "mixed-line-ending"].map(hook);
    shell.write(
        ".pre-commit-config.yaml",
        format!("{}\n", json!({"repos": [{"repo": "local", "hooks": hooks}]})),
    );
    shell.write("notes.txt", "Space after  ");
    let (before, tools) = (shell.json("verify"), repository().join("target/venv/bin"));
    let spoiled = shell.sh(&format!(
        "PATH={}:$PATH; pre-commit install >/dev/null; git add -A; ! git commit -q -m First 2>/dev/null
         git diff --name-only; git commit -q -a -m Second 2>/dev/null",
        tools.display()
    ));
    assert_eq!(spoiled, "notes.txt");
    assert_eq!(shell.sh("git ls-files .evoledger"), ".evoledger/remote.json");
    assert_eq!(shell.json("verify"), before);
}

#[test]
fn every_worktree_has_the_one_ledger_and_its_own_disk() {
    let shell = project();
    shell.sh("evoledger agent coder --for claude; git worktree add -q ../second");
    shell.write_skill("../second/skills/pdf", "edited");
    shell.sh("cd ../second; evoledger capture --as coder");
    assert_eq!(shell.json("show c-1")["skill"], "pdf");
    shell.sh("git -C ../second checkout -q -- .");
    shell.json("approve c-1 --override Read.");
    assert_eq!(shell.unclean(), json!({}));
    assert_eq!(shell.sh("cd ../second; evoledger status pdf --json | jq -r .[0].state"), "behind");
}

#[test]
fn two_projects_in_one_repository_keep_their_own_ledgers_even_when_moved() {
    let shell = project();
    shell.write_skill("team/skills/docx", "one");
    shell.sh("cd team; evoledger init; cd ..; git add -A; git commit -q -m Team; git mv team crew");
    assert_eq!(shell.json("skills")[0]["name"], "pdf");
    assert_eq!(shell.json("--ledger crew skills")[0]["name"], "docx");
}

#[test]
fn status_says_that_the_ledger_is_only_here_until_it_is_copied() {
    let shell = project();
    assert!(shell.out("status").contains("exists only here"));
    shell.json("copy ../backup");
    assert!(!shell.out("status").contains("only here"));
}

#[test]
fn a_ledger_that_was_started_before_git_moves_out_of_its_way() {
    for top in [".", ".."] {
        let shell = Shell::new();
        let before = shell.json("verify");
        assert_eq!(
            shell.sh(&format!("git init -q {top}; git add -A .; git ls-files .evoledger")),
            ""
        );
        assert_eq!(shell.json("verify"), before);
        shell.sh("git clean -q -xffd");
        assert_eq!(shell.json("verify"), before);
    }
}

#[test]
fn an_older_branch_is_behind_and_a_branch_s_own_change_is_shown_as_that() {
    let team = Team::new();
    let lead = &team.lead;
    lead.sh(
        "evoledger agent coder --for codex; git add -A; git commit -q -m Agent; git branch old",
    );
    lead.promote("pdf", "two");
    lead.promote("sheets", "new");
    lead.sh("evoledger archive docx -m Unused.; git add -A; git commit -q -m Decided; git push -q");
    let behind = json!({"docx": "behind", "pdf": "behind", "sheets": "behind"});
    lead.sh("git switch -q old; git push -q origin old");
    let fresh = team.clone();
    fresh.sh("git switch -q old");
    assert_eq!([lead.unclean(), fresh.unclean()], [behind.clone(), behind]);
    assert_eq!(lead.json("capture --as coder")["seq"], Value::Null);
    assert_eq!(lead.json("record -m Nothing.")["recorded"], false);
    fresh.json("sync");
    assert_eq!(fresh.unclean(), json!({}));

    // Going back to an earlier version on purpose is a change, and not an old state.
    lead.sh("git switch -q main");
    lead.branch("writer", "pdf", "one");
    assert_eq!(lead.unclean(), json!({"pdf": "on_branch"}));
    lead.json("sync");
    assert_eq!(lead.sh("git status --porcelain"), "");
    lead.write_skill("skills/pdf", "uncommitted");
    assert_eq!(lead.unclean(), json!({"pdf": "live_edited"}));
    lead.sh("git checkout -q -- .; git switch -q main; git merge -q writer-one");
    assert_eq!(lead.unclean(), json!({"pdf": "live_edited"}));
}

#[test]
fn an_edit_that_the_stop_hook_captured_passes_the_check_and_is_settled_by_the_merge() {
    let team = Team::new();
    let lead = &team.lead;
    lead.sh("evoledger agent coder --for claude; git add -A; git commit -q -m Agent; git push -q");
    lead.sh("git switch -q -c work");
    lead.write_skill("skills/docx", "two");
    lead.sh("evoledger capture --as coder; git add -A; git commit -q -m Two");
    assert_eq!(lead.json("show c-1")["status"], "pending_review");
    assert_eq!(lead.check("").0, 0);
    lead.sh("git push -q origin work:main");
    team.job("HEAD --approver reader");
    let all = lead.json("list --all");
    assert_eq!((all.as_array().unwrap().len(), &all[0]["status"]), (1, &json!("promoted")));
}

/// The frozen ledger, committed as evoledger 0.1 advised.
fn committed() -> Shell {
    let shell = crate::frozen::opened();
    shell.write(".evoledger/.gitignore", "!*\n/local/\n/cache/\n");
    shell.write("../key", shell.python("clients/zero_key.py").output().unwrap().stdout);
    shell.sh("evoledger sync; git init -q -b main; git add -A; git commit -q -m Ledger
        git init -q -b main --bare ../remote; git remote add origin ../remote; git push -q -u origin main");
    shell
}

#[test]
fn a_committed_ledger_reads_and_is_moved_by_the_one_command_that_a_write_names() {
    let shell = committed();
    let (before, log) = (shell.json("verify"), shell.read(".evoledger/log.jsonl"));
    let write = || {
        let mut command = shell.command("rollback docx --reason Later.");
        command.env("EVOLEDGER_KEY", shell.read("../key")).output().unwrap()
    };
    let refused = write();
    assert_eq!(refused.status.code(), Some(3));
    assert!(text(&refused.stderr).contains("`evoledger copy . --switch`"));
    assert_eq!(shell.sh("git status --porcelain"), "");

    shell.sh("git clone -q ../remote ../teammate; git branch old; evoledger copy . --switch");
    assert_eq!((shell.json("verify"), shell.read(".git/evoledger/log.jsonl")), (before, log));
    shell.sh("evoledger share --yes; git add -A; git commit -q -m Move; git push -q");
    assert_eq!(
        shell.sh("git ls-files .evoledger"),
        ".evoledger/.gitignore\n.evoledger/remote.json"
    );
    assert!(write().status.success());
    let after = shell.json("verify");
    shell.sh("git checkout -q -- .; git clean -q -fd; git switch -q old");
    assert_eq!(shell.json("verify"), after);

    // A teammate who moves their own copy too joins the shared one.
    shell.sh("cd ../teammate; HOME=$PWD/../other evoledger copy . --switch");
    assert_eq!(shell.json("--ledger ../teammate verify"), after);
}

#[test]
fn a_committed_ledger_is_not_moved_without_the_records_that_git_knows_of() {
    let shell = committed();
    shell.sh("git switch -q -c earlier; git branch -q -u origin/main
        sed -i '$d' .evoledger/log.jsonl; git commit -q -am Earlier");
    let refusal = |why| assert_says(&shell, "copy . --switch --accept-head", 3, &[why]);
    refusal("git pull");
    shell.sh("git switch -q -c other main; echo >>.evoledger/log.jsonl; git commit -q -am Other
        git merge -q earlier || git checkout -q --theirs .evoledger/log.jsonl");
    refusal("a conflict in the ledger's log");
}

#[test]
fn a_move_that_stopped_part_way_is_finished_by_the_same_command() {
    let shell = committed();
    let before = shell.json("verify");
    for lines in ["1", "99999"] {
        shell.sh(&format!(
            "git checkout -q -- .; rm -rf .git/evoledger .evoledger/remote.json; mkdir .git/evoledger
             cp -R .evoledger/blobs .git/evoledger; head -n {lines} .evoledger/log.jsonl >.git/evoledger/log.jsonl"
        ));
        assert_eq!(shell.json("verify"), before);
        shell.json("copy . --switch");
        assert!(shell.json("verify") == before && !shell.path(".evoledger/log.jsonl").exists());
    }
}

#[test]
fn a_copy_that_was_moved_before_a_teammate_shared_theirs_must_join_it() {
    let shell = committed();
    shell.sh("git clone -q ../remote ../teammate; evoledger copy . --switch
        cd ../teammate; evoledger copy . --switch; evoledger share --yes; git -C ../project fetch -q");
    let write = "EVOLEDGER_KEY=$(cat ../key) evoledger rollback docx -m Later.";
    assert!(shell.sh(&format!("! {write} 2>&1")).contains("`evoledger share`"));
    shell.sh(&format!("evoledger share; {write}"));
    assert_eq!(shell.json("--ledger ../teammate verify"), shell.json("verify"));
}

#[test]
fn a_backup_stays_where_it_is_put_and_is_committed_only_in_a_repository_of_its_own() {
    let shell = project();
    shell.sh("git init -q ../vault; evoledger copy ../vault; evoledger copy inside");
    for (backup, is_committed) in [("../vault", true), ("inside", false)] {
        let files = shell
            .sh(&format!("cd {backup}; evoledger verify >/dev/null; git add -A; git ls-files"));
        assert_eq!(files.contains(".evoledger/log.jsonl"), is_committed);
        assert!(shell.path(backup).join(".evoledger/log.jsonl").exists());
    }
}

#[test]
fn the_demo_leaves_nothing_in_a_repository_around_it() {
    let shell = Shell::empty();
    assert_eq!(
        shell
            .sh("git init -q; evoledger demo tour >/dev/null; ls -d .git/evo* 2>/dev/null || true"),
        ""
    );
    shell.json("--ledger tour verify");
}
