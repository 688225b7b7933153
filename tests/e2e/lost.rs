//! A log that has lost records, and a ledger that has lost its only key.

use serde_json::json;

use crate::sharing::assert_says;
use crate::shell::Shell;
use crate::team::Team;

#[test]
fn a_log_that_was_seen_longer_fails_and_installs_nothing() {
    for cut in ["sed -i '$d'", "truncate -s -5"] {
        let shell = Shell::new();
        shell.promote("pdf", "two");
        shell.sh(&format!("evoledger rollback pdf -m Harmful.; {cut} .evoledger/log.jsonl"));
        for command in ["verify", "sync", "archive pdf -m Unused."] {
            assert_eq!(shell.failure(command), (4, "head_changed".into()), "{cut}: {command}");
        }
        assert!(shell.read("skills/pdf/SKILL.md").ends_with("one\n"));
        shell.sh("evoledger verify --accept-head; evoledger verify");
    }
}

#[test]
fn a_lost_key_s_refusal_names_a_new_ledger_that_keeps_the_old_one_s_history() {
    let (alone, team) = (Shell::new(), Team::new());
    for shell in [&alone, &team.lead] {
        shell.promote("pdf", "two");
        let (then, old) = (shell.json("why pdf"), shell.json("verify")["ledger"].clone());
        shell.promote("pdf", "three");
        shell.sh("rm -r ../home/.config/evoledger/keys");
        assert_says(shell, "rollback pdf", 3, &["`evoledger init --restart`", "imported history"]);

        shell.write_skill("skills/pdf", "unreviewed");
        assert_eq!(shell.failure("init --restart"), (3, "live_edited".into()));
        shell.sh("rm -r skills/pdf; evoledger sync");
        assert_says(shell, "init --restart", 0, &["It is kept whole"]);
        assert_ne!(shell.json("verify")["ledger"], old);
        let past = shell.json(&format!("why pdf --at {}", then["at"]));
        assert_eq!(
            json!([past["hash"], past["author"], past["reason"], past["claim"]["source"]]),
            json!([then["hash"], "example", then["reason"], "ledger"])
        );
        shell.promote("pdf", "four");
        let kept = shell
            .sh(&format!("find . -type d -name '*evoledger.{}'", &old.as_str().unwrap()[..12]));
        assert_eq!(shell.json(&format!("--ledger {kept} verify"))["ledger"], old);
        assert_eq!(shell.json(&format!("import ledger {kept}"))["imported"], 0);
    }

    let reader = team.clone();
    reader.json("verify");
    assert_says(&team.lead, "share --yes", 4, &["holds another ledger", "rename"]);
    team.lead.sh("git push -q origin origin/evoledger:refs/heads/evoledger-old :evoledger
        evoledger share --yes; git add -A; git commit -q -m Restart; git push -q");
    reader.sh("git pull -q");
    assert_says(&reader, "verify", 4, &["--accept-head"]);
    assert_says(&reader, "status", 4, &["started the ledger again"]);
    reader.json("sync --accept-head");
    assert_eq!(reader.json("verify"), team.lead.json("verify"));
    assert_eq!(reader.json("share")["pushed"], false);
}

#[test]
fn checking_a_backup_does_not_hide_that_the_ledger_is_later_cut_short() {
    let shell = Shell::empty();
    shell.write_skill("skills/pdf", "one");
    shell.sh("evoledger init; evoledger copy ../backup; evoledger archive pdf -m Unused.");
    shell.json("verify --ledger ../backup --accept-head");
    shell.sh("cp ../backup/.evoledger/log.jsonl .evoledger/");
    assert_eq!(shell.failure("verify"), (4, "head_changed".into()));
}
