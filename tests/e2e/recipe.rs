//! The scripts of the GitHub Actions recipe, against a stand-in for `gh`.

use serde_json::json;

use crate::pull_requests::{decision, undecided};
use crate::shell::{Shell, repository};
use crate::team::Team;

fn step(name: &str) -> String {
    step_of("docs/github-actions.yml", name)
}

/// The script of one step of a workflow.
pub(crate) fn step_of(workflow: &str, name: &str) -> String {
    let recipe = std::fs::read_to_string(repository().join(workflow)).unwrap();
    let is_script = |line: &&str| line.starts_with("          ") || line.is_empty();
    assert!(recipe.split(" run: ").skip(1).all(|rest| {
        let mut script = rest.lines().take(1).chain(rest.lines().skip(1).take_while(is_script));
        !script.any(|line| line.contains("${{"))
    }));
    let step = recipe.split(&format!("- name: {name}\n")).nth(1).unwrap();
    step.split_once("run: |\n")
        .unwrap()
        .1
        .lines()
        .take_while(is_script)
        .collect::<Vec<_>>()
        .join("\n")
}

const RUNNER: &str = r#"set -o pipefail
    export RUNNER_TEMP=$PWD/.. GITHUB_STEP_SUMMARY=../summary GITHUB_REPOSITORY=example/skills
    gh() { case "$*" in
        'auth setup-git') ;;
        *--field*) echo "$*" >>../calls;;
        */comments) cat ../comments.json;;
        *"$(cat ../direct)"/pulls) echo '[]';;
        */pulls) cat ../pull.json;;
        */reviews) cat ../reviews.json;;
        */passer-by/permission) echo '{"permission": "read"}';;
        */permission) echo '{"permission": "write"}';;
        'run list'*) echo '[{"databaseId": 1}]';;
        */artifacts*) echo '{"total_count": 1}';;
        'run download'*) [ ! -e ../outage ] && mkdir "$7/pdf" && cp ../gain.csv "$7/pdf/run.csv";;
        *) return 1;;
    esac; }
"#;

#[test]
fn the_check_comments_once_and_leaves_other_comments_alone() {
    let team = Team::new();
    let job = team.clone();
    job.branch("writer", "pdf", "two");
    job.write("../direct", "none");
    job.write("../results/pdf/run.csv", job.read("../gain.csv"));
    let comment = |id, login, body| json!({"id": id, "user": {"login": login}, "body": body});
    let (bot, mark) = ("github-actions[bot]", "<!-- evoledger check -->");
    let others = [comment(2, bot, "Coverage"), comment(3, "writer", mark)];
    for (number, comments) in [("7", vec![]), ("7", vec![comment(1, bot, mark)]), ("", vec![])] {
        job.write("../comments.json", json!([comments, others.to_vec()].concat()).to_string());
        job.sh(&format!("{RUNNER}BASE=main NUMBER={number}\n{}", step("Check")));
    }
    let calls = job.read("../calls");
    let paths = calls.split(' ').filter_map(|word| word.strip_prefix("repos/example/skills/"));
    assert_eq!(paths.collect::<Vec<_>>(), ["issues/7/comments", "issues/comments/1"]);
    assert!(job.read("../summary").contains("policy allows this change, with 1 approval"));
}

fn record(team: &Team, job: &Shell) -> bool {
    let script = format!("{RUNNER}export EVOLEDGER_KEY='{}'\n{}", team.secret(), step("Record"));
    job.program("bash").args(["-ec", &script]).output().unwrap().status.success()
}

#[test]
fn every_merge_that_is_due_is_recorded_and_no_text_of_theirs_is_run() {
    let team = Team::new();
    let (lead, title) = (&team.lead, "$(touch ran) `touch ran` \"; touch ran #");
    lead.branch("writer", "pdf", "half");
    let half = lead.sh("git rev-parse HEAD");
    lead.write_skill("skills/pdf", "two");
    let whole = lead.sh("git commit -q -am Finish; git rev-parse HEAD");
    let last = lead.sh("git commit -q --allow-empty -m Retry; git rev-parse HEAD");
    lead.write_skill("skills/docx", "pushed");
    let direct =
        lead.sh("git commit -q -am Direct; git push -q origin HEAD:main; git rev-parse HEAD");
    let job = team.clone();
    let pull = json!([{
        "number": 7, "merged_at": "then", "base": {"ref": "main"}, "head": {"sha": last},
        "merge_commit_sha": last, "html_url": "https://example.org/pull/7",
        "user": {"login": "writer"}, "title": title,
    }]);
    let reviews = [
        ("reader", "APPROVED", &last),
        ("reader", "COMMENTED", &last),
        ("early-reader", "APPROVED", &whole),
        ("hasty-reader", "APPROVED", &half),
        ("doubter", "APPROVED", &last),
        ("doubter", "CHANGES_REQUESTED", &last),
        ("passer-by", "APPROVED", &last),
    ];
    let reviews = reviews.map(|(login, state, commit)| {
        json!({
            "user": {"login": login, "type": "User"}, "state": state, "commit_id": commit,
            "author_association": "CONTRIBUTOR",
        })
    });
    job.write("../direct", &direct);
    job.write("../pull.json", pull.to_string());
    job.write("../reviews.json", json!(reviews).to_string());

    job.write("../outage", "");
    let before = lead.json("verify")["records"].clone();
    assert!(!record(&team, &job));
    assert_eq!(lead.json("verify")["records"], before);
    job.sh("rm ../outage");
    assert!(record(&team, &job));

    let clone = team.clone();
    assert_eq!(decision(&clone, "pdf"), json!(["merge", "writer", ["early-reader", "reader"], []]));
    assert_eq!(clone.json("why pdf")["reason"], format!("#7: {title}"));
    assert_eq!(undecided(&clone), [("Direct".into(), true)]);
    assert_eq!(clone.sh("git rev-parse HEAD"), direct);
    assert!(!job.path("ran").exists());
    clone.json(&format!("verify --checkpoint {}", job.path("../checkpoint.txt").display()));
}
