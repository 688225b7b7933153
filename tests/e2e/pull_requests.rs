//! Branches, merges and forks, in real repositories.

use serde_json::{Value, json};

use crate::shell::{Shell, repository, text};
use crate::team::Team;

fn decision(shell: &Shell, skill: &str) -> Value {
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

fn undecided(shell: &Shell) -> Vec<(String, bool)> {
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
    for target in [".evoledger", "../all.zip"] {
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
         evoledger --as example policy set docx --rule review --independent; git add -A; git \
             commit -q -m Decide; git push -q");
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
    lead.sh("evoledger policy set '*' --rule review; evoledger policy set pdf --rule paired; git \
             add -A; git commit -q -m Policy");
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
fn a_branch_is_judged_by_its_base_s_ledger_and_may_not_touch_its_own() {
    let team = Team::new();
    let lead = &team.lead;
    lead.branch("writer", "docx", "two");
    assert_eq!(lead.check("").0, 0);
    lead.sh("git switch -q main; evoledger policy set docx --rule paired; git add -A; git commit \
             -q -m Tighten; git switch -q writer-two");
    assert_eq!(lead.check("").0, 3);
    assert_eq!(lead.check("../gain.csv").0, 0);
    lead.json("--accept-head policy set pdf --rule review");
    for _ in ["uncommitted", "committed"] {
        let (status, review) = lead.check("../gain.csv");
        assert_eq!((status, review["objections"].as_array().unwrap().len()), (3, 1));
        lead.sh("git add -A; git commit -q --allow-empty -m Loosen");
    }
    lead.write(
        ".evoledger/log.jsonl",
        lead.read(".evoledger/log.jsonl").replace("review", "paired"),
    );
    assert_eq!(lead.check("").0, 4);
}

/// The lead's own main has promoted one draft and proposed another, and the remote's has moved too.
fn forked() -> (Team, String) {
    let team = Team::new();
    let lead = &team.lead;
    for (path, body) in [("../drafts/pdf", "two"), ("../drafts/notes", "new")] {
        lead.write_skill(path, body);
    }
    let other = team.clone();
    other.branch("writer", "sheets", "theirs");
    other.sh("git push -q origin HEAD:main");
    team.job("HEAD --approver reader ../gain.csv");
    lead.sh("evoledger propose ../drafts/pdf --rationale Faster.; evoledger score c-1 \
             ../gain.csv; evoledger approve c-1
        evoledger propose ../drafts/notes; evoledger archive docx -m Unused.; git add -A; git \
             commit -q -m Decide");
    let ours = lead.read(".evoledger/log.jsonl");
    (team, ours)
}

#[test]
fn whoever_saw_the_side_that_was_given_up_must_accept_that() {
    let (team, _) = forked();
    let lead = &team.lead;
    lead.sh("EVOLEDGER_HOME=../witness evoledger skills; git pull -q --no-rebase --no-edit || \
             true; evoledger fork resolve");
    let sync = |line| lead.command(line).env("EVOLEDGER_HOME", "../witness").output().unwrap();
    let refused = sync("sync");
    assert!(
        refused.status.code() == Some(4) && text(&refused.stderr).contains("was given up at seq"),
        "{refused:?}"
    );
    assert!(sync("sync --accept-head").status.success() && sync("sync").status.success());
}

#[test]
fn a_policy_that_wants_a_terminal_keeps_out_even_a_revert() {
    let team = Team::new();
    let lead = &team.lead;
    lead.branch("writer", "docx", "two");
    lead.sh("git switch -q main; git merge -q writer-two; git push -q");
    team.job("HEAD --approver reader");
    lead.sh("git pull -q; evoledger policy set docx --rule review --interactive; git add -A; git \
             commit -q -m Tighten
        git switch -q -c undo; git revert --no-edit writer-two");
    let (status, review) = lead.check("");
    assert!(
        status == 3 && review["skills"][0]["objection"].to_string().contains("terminal"),
        "{review}"
    );
}

#[test]
fn a_fork_is_named_and_resolved_with_nothing_lost() {
    for attribute in ["", "merge", "merge=union"] {
        let (team, ours) = forked();
        let lead = &team.lead;
        lead.write(".git/info/attributes", format!("log.jsonl {attribute}\n"));
        lead.sh("git pull -q --no-rebase --no-edit || true");
        let output = lead.run("verify");
        assert!(
            output.status.code() == Some(4) && text(&output.stderr).contains("fork resolve"),
            "{output:?}"
        );

        let resolved = lead.json("fork resolve");
        assert_eq!((&resolved["kept"], &resolved["after"]), (&json!("theirs"), &json!(3)));
        let back: Vec<_> = resolved["candidates"]
            .as_array()
            .unwrap()
            .iter()
            .map(|c| json!([c["skill"], c["kind"], c["status"]]))
            .collect();
        assert_eq!(
            json!(back),
            json!([
                ["pdf", "rewrite", "pending_replay"],
                ["notes", "new", "pending_replay"],
                ["docx", "removal", "pending_review"]
            ])
        );
        let event = &lead.json("log -n 1")[0]["data"]["lines"];
        let (folder, name) = event.as_str().unwrap().split_at(2);
        assert!(
            lead.read(&format!(".evoledger/blobs/{folder}/{name}"))
                .lines()
                .eq(ours.lines().skip(3))
        );
        assert_eq!(lead.failure("fork resolve"), (1, "no_fork".into()));
        assert_eq!(lead.json("audit --action fork")[0]["exceptions"], json!(["fork"]));

        lead.sh("evoledger show c-2 --evidence gain.csv >../again.csv; evoledger score c-2 \
                 ../again.csv
            evoledger approve c-2 c-4 -m 'As before.'; git add -A; git commit -q -m Resolve; git \
                 push -q");
        let clone = team.clone();
        clone.json("verify");
        clone.json("status --check");
        assert_eq!(
            (&clone.json("why sheets")["action"], &clone.json("why pdf")["rationale"]),
            (&json!("merge"), &json!("Faster."))
        );
    }
}

#[test]
fn a_fork_can_be_resolved_against_a_named_branch_and_only_by_an_admin() {
    let (team, ours) = forked();
    let lead = &team.lead;
    lead.sh("git fetch -q");
    let refused = lead
        .command("fork resolve origin/main")
        .env("EVOLEDGER_KEY", team.secret())
        .output()
        .unwrap();
    assert_eq!((refused.status.code(), lead.read(".evoledger/log.jsonl")), (Some(3), ours.clone()));
    assert_eq!(
        lead.json("fork resolve origin/main --keep ours")["candidates"][0]["skill"],
        "sheets"
    );
    assert!(lead.read(".evoledger/log.jsonl").starts_with(&ours));
    lead.json("verify");
}

/// The script of one step of the recipe.
fn step(name: &str) -> String {
    let recipe = std::fs::read_to_string(repository().join("docs/github-actions.yml")).unwrap();
    let step = recipe
        .split(&format!("- name: {name}\n"))
        .nth(1)
        .unwrap()
        .split_once("run: |\n")
        .unwrap()
        .1;
    let is_script = |line: &&str| line.starts_with("          ");
    assert!(recipe.split(" run: ").skip(1).all(|rest| {
        !rest
            .lines()
            .take(1)
            .chain(rest.lines().skip(1).take_while(is_script))
            .any(|line| line.contains("${{"))
    }));
    step.lines().take_while(is_script).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_recipe_records_every_merge_that_is_due_and_runs_no_text_of_theirs() {
    let team = Team::new();
    let (lead, title) = (&team.lead, "$(touch ran) `touch ran` \"; touch ran #");
    lead.branch("writer", "pdf", "half");
    lead.write_skill("skills/pdf", "two");
    let last =
        lead.sh("git commit -q -am Finish; git push -q origin HEAD:main; git rev-parse HEAD");
    lead.write_skill("skills/docx", "pushed");
    let pushed =
        lead.sh("git commit -q -am Direct; git push -q origin HEAD:main; git rev-parse HEAD");
    let job = team.clone();
    let pull = json!([{"number": 7, "merged_at": "then", "base": {"ref": "main"}, "head": {"sha": last}, "merge_commit_sha": last,
        "html_url": "https://example.org/pull/7", "user": {"login": "writer"}, "title": title}]);
    let reviews = [
        ("reader", "APPROVED", "MEMBER"),
        ("reader", "COMMENTED", "MEMBER"),
        ("doubter", "APPROVED", "MEMBER"),
        ("doubter", "CHANGES_REQUESTED", "MEMBER"),
        ("passer-by", "APPROVED", "NONE"),
    ];
    let reviews = reviews.map(|(login, state, bond)| json!({"user": {"login": login}, "state": state, "author_association": bond, "commit_id": last}));
    job.write("../pull.json", pull.to_string());
    job.write("../reviews.json", json!(reviews).to_string());
    let prelude = format!(
        r#"set -o pipefail; export RUNNER_TEMP=$PWD/.. GITHUB_STEP_SUMMARY=../summary GITHUB_REPOSITORY=example/skills
        gh() {{ case "$*" in
            *{pushed}/pulls) echo '[]';; */pulls) cat ../pull.json;; */reviews) cat ../reviews.json;;
            'run list'*) echo '[{{"databaseId": 1}}]';; 'run download'*) cp ../gain.csv "$7/pdf.csv";; 'pr comment'*) cp "$7" ../comment;;
        esac; }}"#
    );
    job.sh(&format!(
        "{prelude}\nmkdir ../results; cp ../gain.csv ../results/pdf.csv; BASE=HEAD~3 NUMBER=7\n{}",
        step("Check")
    ));
    assert!(job.read("../comment").contains("policy allows this change, with 1 approval"));
    job.sh(&format!("{prelude}\nexport EVOLEDGER_KEY='{}'\n{}", team.secret(), step("Record")));

    let clone = team.clone();
    assert_eq!(decision(&clone, "pdf"), json!(["merge", "writer", ["reader"], []]));
    assert_eq!(clone.json("why pdf")["reason"], format!("#7: {title}"));
    assert_eq!(undecided(&clone), [("Direct".into(), true)]);
    assert!(!job.path("ran").exists());
    clone.json(&format!("verify --checkpoint {}", job.path("../checkpoint.txt").display()));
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

    lead.sh("git add -A; git commit -q -m Import; cp ../gain.csv ../docx.csv");
    lead.branch("writer", "pdf", "unmerged");
    assert_eq!(lead.check("../docx.csv").0, 3);
    lead.sh("git switch -q main");
    assert_eq!(
        lead.failure("record --from-git writer-unmerged --approver reader"),
        (1, "invalid_input".into())
    );
}

#[test]
fn a_fork_s_erasures_and_its_last_version_are_carried_over() {
    let lead = &Team::new().lead;
    let promote = |body: &str| {
        lead.write_skill("../drafts/docx", body);
        let id = lead.json("--accept-head propose ../drafts/docx")["id"].clone();
        lead.sh(&format!("evoledger approve {id} -m Read.; git add -A; git commit -q -m {body}"));
    };
    ["TOKEN-1", "clean"].into_iter().for_each(promote);
    lead.sh("git switch -q -c side; evoledger erase TOKEN-1 --yes -m Leaked.");
    ["better", "best"].into_iter().for_each(promote);
    lead.sh("git switch -q main; evoledger --accept-head policy set pdf --rule review; git add \
             -A; git commit -q -m Policy; ! git merge side");
    let back = lead.json("fork resolve")["candidates"].as_array().unwrap().clone();
    assert_eq!(lead.json("verify")["erased"], 1);
    lead.json(&format!("approve {} -m Again.", back.last().unwrap()["id"]));
    lead.json("status --check");
}
