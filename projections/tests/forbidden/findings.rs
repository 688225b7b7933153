//! Findings and scans, plugins, and skills that take another's name. All of these need format 2.

use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

fn scan(high: u32) -> Sample {
    event(
        "scan_recorded",
        json!({"skill": "s-1", "version": hash(V2), "findings": BLOB, "high": high, "file": BLOB}),
    )
}

fn shown(high: u32) -> Sample {
    event("findings_shown", json!({"candidate": "c-1", "findings": BLOB, "high": high}))
}

fn accepted() -> Sample {
    shown(1).with("accepted", BLOB)
}

fn review() -> Value {
    json!({"rule": "review"})
}

const RISKY: &str = "c-1 has a high finding, and no person accepts the risk";
const ASTRAY: &str = "c-1 must have its findings once, after a decision on it in the same record";
const UNSCANNED: &str =
    "policy wants a scan of c-1 that is not an agent's own report (--require-scan)";

rows! {
    "NoSuch Skill", "there is no skill s-3", |l| l.offer("eve", [scan(0).with("skill", "s-3")]);
    "Candidate FindingsAstray", ASTRAY, |l| l.proposed().offer("ada", [accepted()]);
    "Candidate FindingsAstray", ASTRAY,
        |l| l.proposed().offer("ada", [promotion("override"), shown(0), shown(1)]);
    "Candidate RiskNotAccepted", RISKY,
        |l| l.proposed().offer("ada", [promotion("override"), shown(1)]);
    "Candidate RiskNotAccepted", RISKY,
        |l| l.proposed().by("bot", [scan(1)]).offer("ada", [approval("override"), shown(0)]);
    "Candidate RiskNotAccepted", RISKY,
        |l| l.policy(review()).proposed().offer("job", [merge(1), promotion("review"), accepted()]);
    "Unmet Scan", UNSCANNED,
        |l| l.policy(json!({"require_scan": true})).proposed().offer("ada", [promotion("override")]);
    "Unmet Scan", UNSCANNED,
        |l| l.policy(json!({"require_scan": true})).proposed().by("bot", [scan(0)])
            .by("eve", [scan(0).with("version", hash(V3))]).offer("ada", [promotion("override")]);
}

#[test]
fn a_person_may_accept_a_scanners_high_finding() {
    let mut ledger = Ledger::new(2);
    ledger.policy(json!({"require_scan": true})).proposed().by("eve", [scan(1)]);
    assert_eq!(ledger.offer("ada", [promotion("override"), accepted()]), Ok(()));
}

#[test]
fn format_1_holds_neither_scans_nor_findings() {
    assert!(Ledger::new(1).proposed().offer("eve", [scan(0)]).is_err());
    assert!(Ledger::new(1).proposed().offer("ada", [rejection(), shown(0)]).is_err());
}

#[test]
fn only_a_plugin_or_a_top_may_hold_other_skills_and_a_root_has_one_top() {
    let arrival = |id, at, form| edit(change(id, at, None, V1)).with("change.place.form", form);
    let mut ledger = Ledger::new(2);
    ledger.by(
        "ada",
        [arrival("s-3", "own/kit/skills/a", "folder"), arrival("s-4", "own/kit", "plugin")],
    );
    ledger
        .by("ada", [arrival("s-5", "own/pdf", "top"), arrival("s-6", "own/git/commit.md", "file")]);
    for (at, form) in [("own/other", "top"), ("own/pdf/kit", "plugin"), ("own/kit", "folder")] {
        assert!(ledger.offer("ada", [arrival("s-7", at, form)]).is_err(), "{at}");
    }
}

#[test]
fn from_format_2_a_skill_that_takes_a_name_is_held_to_that_ones_policy() {
    for (format, is_allowed) in [(1, true), (2, false)] {
        let mut ledger = Ledger::new(format);
        let namesake = change("s-3", "own/csv", None, V2);
        ledger
            .by("ada", [policy("own/*", review())])
            .by("bot", [proposal().with("change", &namesake)]);
        let outcome = ledger.offer("ada", [promotion("review").with("change", &namesake)]);
        assert_eq!(outcome.is_ok(), is_allowed, "{outcome:?}");
    }
}
