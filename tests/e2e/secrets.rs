//! Secrets on every way into a ledger. The tokens are made up, and put together as the tests run.

use serde_json::json;

use crate::sharing::assert_says;
use crate::shell::{Shell, text};
use crate::team::Team;

const RANDOM: &str = "9fQ2mZx81LpVa07TbKe3RwYc5NhD4sJu6GiM";

fn token() -> String {
    format!("ghp_{RANDOM}")
}

/// Searches every blob, inside archives too.
#[track_caller]
fn assert_not_stored(shell: &Shell, secret: &str) {
    assert_eq!(shell.json(&format!("erase {secret} --dry-run"))["blobs"], json!([]));
}

fn files_on_record(shell: &Shell, skill: &str) -> String {
    shell.sh(&format!(
        "rm -rf ../past; evoledger checkout --to ../past >/dev/null; cd $(find ../past -name {skill})
         find . -type f | LC_ALL=C sort | xargs"
    ))
}

#[test]
fn what_a_gitignore_names_is_not_part_of_a_skill_unless_git_tracks_it() {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.write(".gitignore", "token.json\r\n*.log\r\nbuild/\r\n");
    shell.write("skills/pdf/.gitignore", "/cache\n!wanted.log\n");
    for file in ["token.json", "cache/a", "wanted.log", "build/kept", "build/lost", "mine"] {
        shell.write(&format!("skills/pdf/{file}"), file);
    }
    shell.sh("git init -q; echo mine >.git/info/exclude; git add -f skills/pdf/build/kept");
    assert_says(&shell, "init", 0, &["as a .gitignore says: build/lost, cache, token.json"]);
    assert_eq!(
        files_on_record(&shell, "pdf"),
        "./.gitignore ./SKILL.md ./build/kept ./mine ./wanted.log"
    );
    shell.write("skills/pdf/token.json", "refreshed");
    shell.write("skills/pdf/new.log", "");
    assert_says(&shell, "status --check", 0, &["pdf: not part of the skill", "new.log"]);
    assert_eq!(text(&shell.run("status --check").stderr), "");

    shell.write("../drafts/pdf/token.json", "the draft's");
    shell.write("../drafts/pdf/node_modules/left/index.js", "");
    shell.write_skill("../drafts/pdf", "two");
    assert_says(
        &shell,
        "propose ../drafts/pdf",
        0,
        &["left out of the draft: node_modules, token.json"],
    );
    shell.json("approve c-1 --override Read.");
    assert_eq!(shell.read("skills/pdf/token.json"), "refreshed");
}

#[test]
fn files_of_credentials_are_not_part_of_a_skill_in_git_or_out_of_it() {
    for start in ["", "git init -q; git add -A; git commit -q -m All"] {
        let shell = Shell::empty();
        shell.write_skill("skills/pdf", "one");
        for file in [".env.production", ".npmrc", "id_rsa", ".env.example"] {
            shell.write(&format!("skills/pdf/{file}"), format!("in-{file}"));
        }
        shell.sh(&format!(
            "ssh-keygen -q -t ed25519 -N '' -f skills/pdf/deploy
             openssl genpkey -quiet -algorithm ed25519 -out skills/pdf/server.txt\n{start}"
        ));
        assert_says(&shell, "init", 0, &[".env.production, .npmrc, deploy, id_rsa, server.txt"]);
        assert_eq!(files_on_record(&shell, "pdf"), "./.env.example ./SKILL.md ./deploy.pub");
        shell.json("status --check");
        if !start.is_empty() {
            assert_eq!(shell.json("import git .")["imported"], 1);
        }
        assert_not_stored(&shell, "in-.npmrc");
        assert_not_stored(&shell, "PRIVATE");
    }
}

#[test]
fn a_live_looking_token_is_refused_with_its_file_and_line_before_anything_is_stored() {
    let (shell, token) = (Shell::empty(), token());
    shell.write_skill("skills/pdf", &format!("Use {token}."));
    assert_says(&shell, "init", 3, &["pdf/SKILL.md:5", "--not-secret"]);
    assert!(!shell.path(".evoledger").exists());

    let shell = Shell::new();
    shell.write_skill("leaky/pdf", &format!("Use {token}."));
    shell.write("run.log", format!("start\r\nAuthorization: {token}\r\n"));
    shell.write("run.csv", format!("case,incumbent,candidate,notes\na,0,1,{token}\n"));
    shell.write("cases.yaml", format!("- {{id: login, input: Log in with {token}, equals: done}}"));
    shell.sh("iconv -t UTF-16 run.log >wide.log; gzip -k run.log; evoledger propose drafts/pdf");
    let before = shell.sh("find .evoledger/blobs .evoledger/log.jsonl -type f | xargs cksum");
    for (line, spot) in [
        ("propose leaky/pdf".into(), "pdf/SKILL.md:5"),
        ("propose --remove pdf --evidence run.log".into(), "run.log:2"),
        ("propose --remove pdf --evidence wide.log".into(), "wide.log:2"),
        ("propose --remove pdf --evidence run.log.gz".into(), "run.log.gz:2"),
        ("score c-1 run.csv".into(), "run.csv:2"),
        ("cases freeze pdf cases.yaml".into(), "the case login"),
        (format!("reject c-1 -m 'It has {token}, sadly'"), "the reason:1"),
    ] {
        assert_says(&shell, &line, 3, &[spot]);
        assert!(!text(&shell.run(&line).stderr).contains(RANDOM));
    }
    assert_eq!(
        shell.sh("find .evoledger/blobs .evoledger/log.jsonl -type f | xargs cksum"),
        before
    );

    // Only a person can say that it is none, and then later drafts may keep it.
    shell.json("member add coder --role agent");
    assert_eq!(shell.failure("--as coder propose leaky/pdf --not-secret"), (3, "secret".into()));
    shell.sh("evoledger propose leaky/pdf --not-secret; evoledger approve c-2 --override Read.");
    shell.write_skill("leaky/pdf", &format!("Always use {token}."));
    shell.json("--as coder propose leaky/pdf");
}

#[test]
fn capture_notes_an_edit_without_its_token() {
    let shell = Shell::new();
    shell.json("member add coder --role agent");
    shell.write_skill("skills/pdf", &format!("Log in with {}.", token()));
    assert_says(&shell, "capture --as coder", 0, &["pdf/SKILL.md:5", "Kept"]);
    assert_eq!(shell.json("capture --as coder")["seq"], json!(null));
    assert_eq!(shell.json("erase 'Log in with [redacted].' --dry-run")["blobs"][0]["seq"], 3);
    assert_not_stored(&shell, RANDOM);
    assert!(shell.read("skills/pdf/SKILL.md").contains(RANDOM));
}

#[test]
fn neither_a_merge_nor_an_import_brings_a_token_in() {
    let team = Team::new();
    let lead = &team.lead;
    lead.sh("git switch -q -c work");
    lead.write_skill("skills/docx", &token());
    lead.sh(&format!("git commit -q -am 'Add {}'; git push -q origin work:main", token()));
    let (status, review) = lead.check("");
    assert!(status == 3 && review["skills"][0]["objection"].to_string().contains("SKILL.md:5"));
    assert_eq!(team.job("HEAD --approver reader")["allowed"], false);
    assert!(!team.published().contains(RANDOM));

    let other = Shell::empty();
    other.write_skill("skills/docx", "clean");
    other.sh("sleep 1; evoledger init");
    let imported = other.json(&format!("import git {} --path skills", lead.path("").display()));
    assert!(imported["skipped"][0]["why"].to_string().contains("docx/SKILL.md:5"), "{imported}");
    assert_not_stored(&other, RANDOM);
}

#[test]
fn a_skill_that_git_does_not_have_is_named_by_share_and_a_later_one_is_not_pushed_unasked() {
    let shell = Shell::empty();
    shell.write(".gitignore", "/skills/private-*/\n");
    for path in ["skills/pdf", "skills/private-one", "../outside/linked", "../outside/later"] {
        shell.write_skill(path, "one");
    }
    shell.sh("ln -s ../../outside/linked skills/; git init -q; git init -q --bare ../remote
        git remote add origin ../remote; evoledger init; evoledger member add coder --role agent");
    let named =
        ["private-one, which is ignored by git", "linked, which lies outside the repository"];
    assert_says(&shell, "share --yes", 0, &named);

    shell.write_skill("skills/private-two", "diary");
    shell.sh("ln -s ../../outside/later skills/");
    assert_says(
        &shell,
        "capture --as coder",
        0,
        &["private-two is ignored by git", "later lies outside"],
    );
    assert_eq!(shell.failure("record -m All."), (3, "not_shared".into()));
    assert_eq!(shell.failure("propose private-two"), (3, "not_shared".into()));
    shell.json("record later -m Wanted. --not-secret");

    // Nor by way of a motion, an archived skill's name, or a refusal that was about something else.
    shell.sh(
        "evoledger archive private-one -m Unused.; evoledger member add second --role reviewer",
    );
    shell.write_skill("skills/private-one", "diary");
    shell.write_skill("skills/pdf", &token());
    assert_says(
        &shell,
        "--as example record -m All.",
        3,
        &["private-one is ignored", "pdf/SKILL.md:5"],
    );
    shell.write_skill("../outside/more/notes", "diary");
    shell.json("--as example policy set '*' --approvals 2");
    assert_eq!(
        shell.failure("--as example root add ../outside/more --motion"),
        (3, "not_shared".into())
    );
    assert_not_stored(&shell, "diary");
}

#[test]
fn what_only_a_users_own_excludes_hide_is_not_shared_or_published_unasked() {
    let shell = Shell::empty();
    for skill in ["pdf", "docx", "own"] {
        shell.write_skill(&format!("skills/{skill}"), "one");
    }
    shell.write("skills/pdf/notes/a.private", "known");
    shell.sh("git init -q; git init -q --bare ../remote; git remote add origin ../remote
        printf '*.private\\nown/\\n' >.git/info/exclude; evoledger init; evoledger member add coder --role agent");
    assert_says(
        &shell,
        "share --yes",
        0,
        &["pdf, which has files that git ignores (notes/a.private)"],
    );
    let published = |options: &str| {
        let site = shell.json(&format!("export --format site --out public{options}"));
        Vec::from_iter(site["skills"].as_object().unwrap().keys().cloned())
    };
    assert_eq!(published(""), ["docx"]);
    assert_eq!(published(" --not-secret"), ["docx", "own", "pdf"]);
    assert_eq!(shell.failure("export --format site --out public"), (3, "not_shared".into()));

    shell.write("skills/pdf/notes/a.private", "known, and changed");
    shell.write("skills/own/more.md", "Part of a skill that was named.");
    shell.json("record -m Edited.");
    shell.write("skills/docx/b.private", "diary");
    assert_says(&shell, "capture --as coder", 0, &["docx has files that git ignores (b.private)"]);
    assert_eq!(shell.failure("record -m All."), (3, "not_shared".into()));
    assert_not_stored(&shell, "diary");
}

#[test]
fn a_secret_file_that_is_on_record_already_is_named_and_can_be_erased() {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.write("skills/pdf/token.json", "refresh-me");
    shell.write("skills/pdf/.npmrc", "registry-login");
    // So both get in, as they did under evoledger 0.1.
    shell.sh("git init -q; git init -q --bare ../remote; git remote add origin ../remote
        evoledger init --ignore '!.npmrc'; evoledger ignore remove '!.npmrc'; echo token.json >.gitignore");
    assert_says(
        &shell,
        "status --check",
        0,
        &["pdf/token.json is in the ledger", "pdf/.npmrc", "evoledger erase"],
    );
    let refusal: serde_json::Value =
        serde_json::from_slice(&shell.run("--json share --yes").stdout).unwrap();
    assert!(refusal["error"]["message"].to_string().contains("pdf/token.json"), "{refusal}");
    let offer = refusal["error"]["hint"].as_str().unwrap().split('`').nth(1).unwrap();
    shell.sh(&format!("{offer} --yes; evoledger share --yes; evoledger status --check"));
    assert_eq!(shell.json("verify")["erased"], 2);
    assert_eq!(shell.read("skills/pdf/token.json"), "refresh-me");
}

const RUNNER: &str = r#"#!/bin/sh
case $(cat) in
  *Leak*) echo "{\"output\": \"It is $SERVICE_API_KEY\"}";;
  *Fail*) echo "bad key $SERVICE_API_KEY" >&2; exit 1;;
  *) echo "{\"output\": \"$(echo siraP | rev)\"}";;
esac
"#;

/// Replays c-1, trusting whatever it asks to have trusted.
fn replay(shell: &Shell, runner: &str) {
    shell.sh(&format!(
        "export SERVICE_API_KEY=open-sesame
         trust=$(evoledger replay c-1 {runner} 2>&1 | grep -o -- '--trust [0-9a-f]*' || true)
         evoledger replay c-1 {runner} $trust"
    ));
}

/// A project with frozen cases whose file is elsewhere, and a candidate.
fn with_cases() -> Shell {
    let shell = Shell::new();
    let case = |id, input| json!({"id": id, "input": input, "equals": "Paris"});
    let shown = json!({"id": "seen", "input": "Seen?", "equals": "Lyon", "slice": "trigger"});
    shell.write(
        "../cases.json",
        json!([case("a", "Capital?"), case("b", "Leak"), case("c", "Fail"), shown]).to_string(),
    );
    shell.write(
        "../locked.json",
        json!([{"id": "z", "input": "Last?", "equals": "Nantes"}]).to_string(),
    );
    shell.write("../runner", RUNNER);
    shell.sh("chmod +x ../runner; evoledger cases freeze pdf ../cases.json
        evoledger cases freeze pdf ../locked.json --lock final; evoledger propose drafts/pdf");
    shell
}

#[test]
fn what_a_runner_prints_of_its_environment_is_redacted() {
    let shell = with_cases();
    replay(&shell, "--command ../runner");
    let transcript = shell.out("show c-1 --evidence replay.jsonl");
    assert!(transcript.contains("It is [redacted]") && transcript.contains("bad key [redacted]"));
    assert_not_stored(&shell, "open-sesame");
}

#[test]
fn a_key_that_a_server_echoes_from_its_address_is_redacted() {
    use std::io::{BufRead, BufReader, Read, Write};
    let (shell, server) = (with_cases(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            let request = BufReader::new(&stream).lines().next().unwrap().unwrap();
            let body = json!({"choices": [{"message": {"content": request}}]}).to_string();
            let _ =
                write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    replay(&shell, &format!("--model m --endpoint http://{address}/v1?key=open-sesame"));
    assert!(shell.out("show c-1 --evidence replay.jsonl").contains("?key=[redacted]"));
    assert_not_stored(&shell, "open-sesame");
}

#[test]
fn an_agent_meets_no_held_out_answer_in_a_search_or_a_listing() {
    let shell = with_cases();
    replay(&shell, "--command ../runner");
    shell.json("member add coder --role agent");
    assert_eq!(shell.sh("grep -ra -e Paris -e Nantes . || true"), "");
    let asks = "evoledger cases list pdf --json; evoledger show c-1 --evidence replay.jsonl";
    let (person, agent) =
        (shell.sh(asks), shell.sh(&format!("export EVOLEDGER_AGENT=coder; {asks}")));
    assert!(person.contains("Capital?") && !person.contains("Nantes"));
    assert!(agent.contains("Lyon") && !agent.contains("Capital?") && !agent.contains("Nantes"));
    assert!(!agent.contains("\"equals\": \"Paris") && !agent.contains("\"case\":\"a\""), "{agent}");
    assert_eq!(shell.json("erase Nantes --dry-run")["blobs"].as_array().unwrap().len(), 1);
}
