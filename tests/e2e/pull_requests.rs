//! Branches and merges, in real repositories.

use serde_json::{Value, json};

use crate::shell::Shell;
use crate::team::Team;

pub(crate) fn decision(shell: &Shell, skill: &str) -> Value {
    let why = shell.json(&format!("why {skill}"));
    json!([why["action"], why["author"], why["approvers"], why["exceptions"]])
}

#[track_caller]
fn assert_no_alarm(shell: &Shell) {
    for command in ["verify", "status --check", "sync"] {
        let output = shell.run(command);
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
    assert_eq!(shell.json("audit --against-git"), json!([]));
}

pub(crate) fn undecided(shell: &Shell) -> Vec<(String, bool)> {
    let commits = shell.json("audit --against-git");
    commits
        .as_array()
        .unwrap()
        .iter()
        .map(|c| (c["subject"].as_str().unwrap().into(), !c["drift"].is_null()))
        .collect()
}

#[test]
fn concurrent_pull_requests_a_squash_and_a_revert_raise_no_alarm() {
    let team = Team::new();
    let (first, second) = (team.clone(), team.clone());
    first.branch("writer-a", "pdf", "two");
    second.branch("writer-b", "docx", "draft");
    second.write("skills/docx/notes.md", "More.");
    second.sh("git add -A; git commit -q -m Notes --author 'writer-b <writer-b@example.org>'");
    assert_eq!(
        [
            first.check("").0,
            first.check("../loss.csv").0,
            first.check("../gain.csv").0,
            second.check("").0
        ],
        [3, 3, 0, 0]
    );
    crate::terminal::assert_screen("check", &first.out("check --base main ../gain.csv"));
    assert_eq!(first.sh("git status --porcelain --ignored; ls -A ../home 2>/dev/null || true"), "");

    let merge = first.sh("git switch -q main; git merge -q --no-ff --no-edit writer-a-two; git \
                          push -q; git rev-parse HEAD");
    // The second is merged before the first's job has run.
    let squash = second.sh("git switch -q main; git pull -q; git merge -q --squash \
                            writer-b-draft >/dev/null 2>&1
        git commit -q -m 'Explain docx (#2)' --author 'writer-b <writer-b@example.org>'; git push \
                            -q; git rev-parse HEAD");
    assert_eq!(undecided(&second).len(), 2);
    team.job(&format!("{merge} --link https://example.org/pull/1 --approver reader-a ../gain.csv"));
    team.job(&format!("{merge}..{squash} --approver reader-a,reader-b"));
    team.lead.sh("git pull -q");
    for shell in [&team.lead, &team.clone()] {
        assert_no_alarm(shell);
        assert_eq!(
            decision(shell, "pdf"),
            json!(["merge", "writer-a <writer-a@example.org>", ["reader-a"], []])
        );
        assert_eq!(
            decision(shell, "docx"),
            json!(["merge", "writer-b <writer-b@example.org>", ["reader-a", "reader-b"], []])
        );
    }
    let why = team.lead.json("why pdf");
    assert_eq!(
        (&why["verdict"], &why["claim"]["commit"], &why["claim"]["link"]),
        (&json!("accept"), &json!(merge), &json!("https://example.org/pull/1"))
    );
    assert_eq!(team.lead.json(&format!("why docx --at git:{merge}"))["action"], "adopt");

    first.sh(&format!(
        "git pull -q; git switch -q -c undo; git revert -n -m 1 {merge}; git commit -q -m Undo \
         --author 'writer-c <writer-c@example.org>'"
    ));
    assert_eq!(first.check("").1["skills"][0]["effect"], "rollback");
    first.sh("git push -q origin undo:main");
    team.job("HEAD --approver reader-b");
    team.lead.sh("git pull -q");
    assert_no_alarm(&team.lead);
    assert_eq!(
        decision(&team.lead, "pdf"),
        json!(["rollback", "writer-c <writer-c@example.org>", ["reader-b"], []])
    );
    assert_eq!(team.lead.json("show c-1")["status"], "rolled_back");
    team.lead.json("export --format bundle --out ../all.zip");
    team.lead.json("verify --bundle ../all.zip");
    for target in [".git/evoledger", "../all.zip"] {
        assert!(team.lead.python("verifier/verify.py").arg(target).status().unwrap().success());
    }
}

#[test]
fn a_merge_that_policy_refuses_is_drift_and_no_later_one_carries_it_in() {
    let team = Team::new();
    let lead = &team.lead;
    let merged = |body: &str, arguments: &str| {
        lead.branch("writer", "docx", body);
        lead.sh(&format!("git switch -q main; git merge -q writer-{body}; git push -q"));
        let recorded = team.job(&format!("HEAD {arguments}"));
        lead.sh("git pull -q");
        recorded
    };
    let unreviewed = merged("two", "");
    assert_eq!(
        (&unreviewed["allowed"], &unreviewed["entries"][0]["exceptions"]),
        (&json!(false), &json!(["bypass"]))
    );
    assert_eq!(merged("three", "--approver reader")["entries"][0]["action"], "drift");
    assert_eq!(undecided(lead), [("docx: two".into(), true), ("docx: three".into(), true)]);
    assert_eq!(decision(lead, "docx")[0], "adopt");

    lead.sh("evoledger approve c-2 -m 'Read it whole.'; evoledger member add second --role \
             reviewer
         evoledger --as example policy set docx --rule review --independent");
    assert_eq!(undecided(lead), [("docx: two".into(), true)]);
    assert_eq!(merged("four", "--approver @Writer")["allowed"], false);
    assert_eq!(
        lead.failure("--as example record --from-git HEAD~1 --approver reader"),
        (3, "not_permitted".into())
    );
}

#[test]
fn a_merge_goes_live_whole_with_its_moves_and_new_skills_or_not_at_all() {
    let team = Team::new();
    let lead = &team.lead;
    lead.sh("evoledger policy set '*' --rule review; evoledger policy set pdf --rule paired");
    lead.branch("writer", "sheets", "new");
    lead.write_skill("skills/pdf", "two");
    lead.sh(
        "mkdir skills/office; git mv skills/docx skills/office/; git add -A; git commit -q -m More",
    );
    let (status, review) = lead.check("");
    let refused: Vec<_> = review["skills"]
        .as_array()
        .unwrap()
        .iter()
        .map(|s| (s["path"].as_str().unwrap(), s["objection"].is_string()))
        .collect();
    assert_eq!(
        (status, refused),
        (3, vec![("office/docx", false), ("pdf", true), ("sheets", false)])
    );
    lead.sh("git switch -q main; git merge -q writer-new; git push -q");
    let recorded = team.job("HEAD~2..HEAD --approver reader pdf=../gain.csv");
    assert_eq!(
        (&recorded["allowed"], recorded["entries"].as_array().unwrap().len()),
        (&json!(true), 3)
    );
    lead.sh("git pull -q");
    assert_no_alarm(lead);
    assert_eq!(lead.json("why docx")["skill_id"], "s-1");
}

#[test]
fn a_branch_is_judged_by_the_policy_in_force_now() {
    let team = Team::new();
    let writer = team.clone();
    writer.branch("writer", "docx", "two");
    assert_eq!(writer.check("").0, 0);
    team.lead.json("policy set docx --rule paired");
    assert_eq!([writer.check("").0, writer.check("../gain.csv").0], [3, 0]);
}

#[test]
fn a_policy_that_wants_a_terminal_keeps_out_even_a_revert() {
    let team = Team::new();
    let lead = &team.lead;
    lead.branch("writer", "docx", "two");
    lead.sh("git switch -q main; git merge -q writer-two; git push -q");
    team.job("HEAD --approver reader");
    lead.sh("git pull -q; evoledger policy set docx --rule review --interactive
        git switch -q -c undo; git revert --no-edit writer-two");
    let (status, review) = lead.check("");
    assert!(
        status == 3 && review["skills"][0]["objection"].to_string().contains("terminal"),
        "{review}"
    );
}

#[test]
fn an_old_or_unmerged_commit_never_changes_the_live_set() {
    let team = Team::new();
    let lead = &team.lead;
    let pushed = |body: &str, subject: &str, approver: &str| {
        lead.write_skill("skills/docx", body);
        let commit =
            lead.sh(&format!("git commit -q -am {subject}; git push -q; git rev-parse HEAD"));
        team.job(&format!("HEAD {approver}"));
        lead.sh("git pull -q");
        commit
    };
    pushed("two", "Direct", "");
    let revert = pushed("one", "Revert", "--approver reader");
    pushed("two", "Reviewed", "--approver reader");
    assert_eq!(team.job(&format!("{revert} --approver reader"))["recorded"], false);
    lead.sh("GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -q --allow-empty -m Backdated");
    assert_eq!(undecided(lead), [("Direct".into(), true)]);
    assert_eq!(lead.json("import git .")["imported"], 1);
    assert_eq!(lead.json("import git . --replace")["imported"], 0);

    lead.sh("cp ../gain.csv ../docx.csv");
    lead.branch("writer", "pdf", "unmerged");
    assert_eq!(lead.check("../docx.csv").0, 3);
    lead.sh("git switch -q main");
    assert_eq!(
        lead.failure("record --from-git writer-unmerged --approver reader"),
        (1, "invalid_input".into())
    );
}
