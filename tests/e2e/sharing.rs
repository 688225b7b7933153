//! A ledger on the branch `evoledger` of a real remote.

use serde_json::json;

use crate::shell::{Shell, text};
use crate::team::Team;

fn said(shell: &Shell, line: &str) -> (i32, String) {
    let output = shell.run(line);
    (output.status.code().unwrap(), [text(&output.stdout), text(&output.stderr)].concat())
}

#[track_caller]
pub(crate) fn assert_says(shell: &Shell, line: &str, status: i32, words: &[&str]) {
    let (code, said) = said(shell, line);
    assert!(
        code == status && words.iter().all(|word| said.contains(word)),
        "{line}: {code}\n{said}"
    );
}

fn head(shell: &Shell) -> serde_json::Value {
    shell.json("verify")["head"].clone()
}

#[test]
fn nothing_leaves_the_machine_until_a_person_agrees() {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.sh(
        "git init -q -b main; git init -q -b main --bare ../remote; git init -q --bare ../private
        git remote add origin ../remote; evoledger init; git add -A; git commit -q -m Start
        git push -q origin main; git clone -q ../remote ../clone",
    );
    assert_says(&shell, "share", 2, &["../remote will be able to read", "held-out", "--yes"]);
    assert_says(&shell, "--ledger ../clone status", 1, &["evoledger share"]);
    assert_says(&shell, "--ledger ../clone init", 1, &["evoledger share"]);
    let as_agent = shell.command("share --yes").env("EVOLEDGER_AGENT", "coder").output().unwrap();
    assert_eq!(as_agent.status.code(), Some(3));
    assert_eq!(shell.failure("share nowhere --yes"), (1, "not_found".into()));

    assert_eq!(shell.json("share ../private --yes")["branch"], "evoledger");
    shell.sh("git commit -q -am Share; git push -q origin main; git -C ../clone pull -q");
    assert_eq!(shell.sh("git ls-remote --heads origin | cut -f 2"), "refs/heads/main");
    assert_eq!(shell.json("--ledger ../clone verify")["head"], head(&shell));
    assert!(!shell.out("status").contains("only here"));
}

#[test]
fn any_kind_of_clone_reads_with_no_set_up() {
    let team = Team::new();
    team.lead.promote("pdf", "two");
    team.lead.sh("git -C ../remote config uploadpack.allowFilter true");
    let remote = team.lead.path("../remote");
    for (options, then) in [
        ("--depth 1", ""),
        ("--depth 1 --no-single-branch", ""),
        ("--filter blob:none", ""),
        ("--origin upstream", ""),
        ("--config core.autocrlf=true", ""),
        ("", "git switch -q --detach HEAD~"),
        ("", "git remote set-url origin ../gone"),
    ] {
        let clone = Shell::empty();
        clone.sh(&format!("git clone -q {options} file://{} .\n{then}", remote.display()));
        assert_eq!(head(&clone), head(&team.lead), "{options} {then}");
        assert_eq!(clone.sh("git status --porcelain"), "");
    }
}

#[test]
fn two_approvals_both_stand_unless_they_are_of_one_skill() {
    let team = Team::new();
    let (lead, second) = (&team.lead, team.join("second"));
    for (skill, body) in [("pdf", "two"), ("docx", "two"), ("pdf", "rival")] {
        lead.write_skill(&format!("../drafts/{skill}"), body);
        lead.json(&format!("propose ../drafts/{skill}"));
    }
    second.json("list");
    lead.json("approve c-1 --override Mine.");
    second.json("approve c-2 -m Theirs.");
    assert_eq!(second.failure("approve c-3 --override Late."), (3, "stale".into()));
    let clone = team.clone();
    assert_eq!(
        [&clone.json("why pdf")["actor"], &clone.json("why docx")["actor"]],
        ["example", "second"]
    );
    assert_eq!(
        team.lead.sh("git ls-remote origin main | cut -f 1"),
        clone.sh("git rev-parse HEAD")
    );
}

#[test]
fn a_machine_that_has_not_pulled_is_behind_and_offline_says_how_old_its_answer_is() {
    let team = Team::new();
    team.lead.promote("pdf", "two");
    team.lead.sh("git commit -q -am Two; git push -q");
    let (second, unread) = (team.join("second"), team.clone());
    assert_eq!(second.unclean(), json!({}));
    team.lead.json("rollback pdf -m Worse.");
    assert_eq!(
        [second.unclean(), unread.unclean()],
        [json!({"pdf": "behind"}), json!({"pdf": "behind"})]
    );

    second.sh("git remote set-url origin ../gone");
    assert_says(&second, "status", 0, &["behind", "as of", " ago"]);
    second.sh("evoledger sync; evoledger export --format bundle --out ../audit.zip");
    let before = (head(&second), second.sh("git status --porcelain --ignored"));
    assert_eq!(second.failure("archive docx -m Offline."), (1, "unreachable".into()));
    assert_eq!((head(&second), second.sh("git status --porcelain --ignored")), before);
}

#[test]
fn a_push_that_is_refused_changes_nothing_and_leaves_nothing_to_be_pushed_later() {
    let team = Team::new();
    let (lead, before) = (&team.lead, team.lead.json("verify"));
    lead.sh("printf '#!/bin/sh\necho Frozen.; exit 1' >../remote/hooks/pre-receive; chmod +x ../remote/hooks/*");
    assert_says(
        lead,
        "archive docx -m 'Not to be shared.'",
        1,
        &["nothing was changed", "Frozen."],
    );
    assert_eq!(
        lead.sh("git status --porcelain --ignored; evoledger status --check 2>&1 >/dev/null"),
        ""
    );
    assert_eq!(lead.json("verify"), before);
    lead.sh("rm ../remote/hooks/pre-receive; evoledger archive docx -m Unused.");
    assert!(!team.published().contains("Not to be shared."));
}

#[test]
fn a_branch_that_is_force_pushed_or_deleted_is_named_and_any_full_copy_restores_it() {
    for (damage, named) in [
        ("update-ref refs/heads/evoledger evoledger~", "force-pushed"),
        ("update-ref refs/heads/evoledger main", "force-pushed"),
        ("update-ref -d refs/heads/evoledger", "deleted"),
    ] {
        let team = Team::new();
        let lead = &team.lead;
        lead.promote("pdf", "two");
        let (reader, whole) = (team.clone(), head(lead));
        reader.sh("evoledger copy ../backup");
        for restorer in ["the reader's clone", "a backup"] {
            lead.sh(&format!("git -C ../remote {damage}"));
            assert_says(lead, "verify", 4, &[named, "evoledger share"]);
            assert_says(lead, "archive docx -m Unused.", 4, &[named]);
            assert_says(lead, "why pdf", 0, &[named]);
            if restorer == "a backup" {
                let backup = reader.path("../backup");
                team.clone().sh(&format!(
                    "evoledger copy {} . --switch; evoledger share --yes",
                    backup.display()
                ));
            } else {
                reader.json("share --yes");
            }
            assert_eq!(
                [head(lead), head(&team.clone())],
                [whole.clone(), whole.clone()],
                "{damage}"
            );
        }
    }
}

#[test]
fn a_branch_that_went_on_after_being_cut_is_never_taken_in_silence() {
    let team = Team::new();
    let (lead, second) = (&team.lead, team.join("second"));
    lead.json("archive docx -m Unused.");
    lead.sh("git -C ../remote update-ref refs/heads/evoledger evoledger~");
    second.json("archive pdf -m Unaware.");
    assert_says(lead, "share --yes", 4, &["force-pushed", "--accept-head"]);
    assert_says(lead, "sync --accept-head", 0, &["given-up"]);
    assert_eq!(head(lead), head(&second));
}

#[test]
fn junk_from_a_non_member_stops_nobody() {
    let team = Team::new();
    let (lead, former) = (&team.lead, team.join("former"));
    // A well-signed record that follows the revocation, by the key that was revoked.
    lead.sh("evoledger member revoke former -m Left.; evoledger copy ../copy");
    let forged = crate::forge::next_record(&lead.path("../copy/.evoledger"), &former, "former");
    former.sh("git fetch -q; git switch -q evoledger; git rm -q -r .; mkdir -p log blobs/00");
    former.write("log/0.jsonl", [b"junk\n\xff\n", &forged[..], b"\n"].concat());
    former.write(&format!("blobs/00/{}", "0".repeat(62)), "junk");
    former.sh("git add -A; git commit -q -m Junk; git push -q");

    lead.promote("pdf", "two");
    let clone = team.clone();
    assert_eq!(clone.json("verify"), lead.json("verify"));
    assert_eq!(clone.json("why pdf")["actor"], "example");
}

#[test]
fn a_pointer_that_is_changed_takes_no_ledger_anywhere() {
    let team = Team::new();
    let lead = &team.lead;
    lead.sh("git init -q --bare ../elsewhere; git switch -q -c work
        jq '.repository = \"../elsewhere\"' .evoledger/remote.json >../pointer
        mv ../pointer .evoledger/remote.json; git commit -q -am Repoint; git push -q origin work");
    assert_eq!(lead.failure("archive docx -m Unused."), (3, "not_shared".into()));
    let job = team.clone();
    job.sh("git switch -q work");
    let (status, review) = job.check("");
    assert!(status == 3 && review["objections"][0].to_string().contains(".evoledger/"), "{review}");
    assert_eq!(lead.sh("git ls-remote ../elsewhere"), "");
}

#[test]
fn an_erasure_rewrites_the_branch_and_reaches_every_clone() {
    let team = Team::new();
    let (lead, second) = (&team.lead, team.join("second"));
    ["customer-4711", "clean"].into_iter().for_each(|body| lead.promote("pdf", body));
    second.json("sync");
    lead.sh("git -C ../remote config receive.denyNonFastForwards true");
    let erase = "erase customer-4711 --yes -m Personal.";
    assert_says(lead, erase, 1, &["a forge may keep", "the branch still has the content"]);
    second.json("archive docx -m 'Work goes on.'");
    lead.sh("git -C ../remote config receive.denyNonFastForwards false");
    assert_says(lead, erase, 0, &["has been rewritten"]);
    second.json("restore docx");

    assert!(!team.published().contains("customer-4711"));
    for shell in [lead, &second, &team.clone()] {
        let verified = shell.json("verify");
        assert_eq!((&verified["erased"], &verified["warnings"]), (&json!(1), &json!([])));
        shell.sh("! grep -rq customer-4711 .git/evoledger");
    }
}

#[test]
fn a_copy_that_is_damaged_is_mended_from_the_branch() {
    let team = Team::new();
    let (lead, whole) = (&team.lead, team.lead.json("verify"));
    lead.sh("truncate -s -5 .git/evoledger/log.jsonl");
    assert_eq!(lead.json("verify"), whole);
    lead.sh("rm -r .git/evoledger/blobs");
    assert_says(lead, "verify", 4, &["evoledger share"]);
    assert_eq!(lead.json("share")["pushed"], false);
    assert_eq!(lead.json("verify"), whole);
}

#[test]
fn a_move_takes_every_record_along_and_stops_clones_that_have_not_followed() {
    let team = Team::new();
    let (lead, second) = (&team.lead, team.join("second"));
    let private = lead.sh("git init -q --bare ../private; realpath ../private");
    for (to, skill) in [(private.as_str(), "docx"), ("origin", "pdf")] {
        second.json(&format!("archive {skill} -m Unused."));
        let whole = head(&second);
        assert_says(lead, &format!("share {to} --yes"), 0, &["will be deleted"]);
        assert_says(&second, &format!("restore {skill}"), 4, &["deleted", "moved the ledger"]);
        lead.sh("git commit -q -m Move .evoledger; git push -q");
        assert_eq!(head(&team.clone()), whole);
        second.sh("git pull -q");
        assert_says(&second, &format!("restore {skill}"), 3, &[&format!("evoledger share {to}")]);
        second.sh(&format!("evoledger share {to}; evoledger restore {skill}"));
        assert_eq!(head(lead), head(&second));
    }
}

#[test]
fn a_clone_stays_with_its_repository_when_origin_becomes_a_fork() {
    let team = Team::new();
    team.lead.sh("git clone -q --bare ../remote ../fork; git remote rename origin upstream
        git remote add origin ../fork; evoledger archive docx -m Unused.");
    assert_eq!(head(&team.clone()), head(&team.lead));
    team.lead.sh("git init -q --bare ../mirror; git remote set-url --add --push origin ../mirror");
    assert_says(&team.lead, "share origin", 2, &["../mirror will be able to read"]);
}
