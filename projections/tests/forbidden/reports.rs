//! Machines' reports, the replacing of stale candidates, and sign-offs. All need format 2.

use crate::events::*;
use crate::ledger::Ledger;

const TIME: &str = "1970-01-01T00:00:30.000Z";

fn report() -> Sample {
    let session = json!({"id": "a", "started": TIME, "seconds": 9, "loaded": ["s-1"], "others": [], "told": "all"});
    let holdings = json!({"as_of": 2, "differences": [], "others": [], "unused_roots": []});
    event(
        "sessions_reported",
        json!({"machine_id": "0".repeat(32), "machine": BLOB, "seen": TIME, "holdings": holdings, "sessions": [session]}),
    )
}

fn replacement() -> Sample {
    event("candidate_replaced", json!({"candidate": "c-1", "by": "c-2"}))
}

fn successor() -> Sample {
    proposal().with("candidate", "c-2").with("change", pdf(V3, V2))
}

fn stale(ledger: &mut Ledger) -> &mut Ledger {
    ledger.proposed().by("ada", [edit(pdf(V1, V3))])
}

const NO_SUCCESSOR: &str =
    "c-1 cannot be replaced by c-2, which is not a pending candidate for the same skill";

fn sign_off(record: u64) -> Sample {
    event("exception_signed_off", json!({"record": record, "reason": BLOB}))
}

rows! {
    "NoSuch Record", "there is no record at seq 3", |l| l.offer("bob", [sign_off(3)]);
    "OwnException", "ada had a part in seq 2, and so cannot sign it off", |l| l.offer("ada", [sign_off(2)]);
    "NoSuch Record", "there is no record at seq 3",
        |l| l.offer("bot", [report().with("holdings.as_of", 3)]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("bot", [report().with("sessions.0.loaded", ["s-3"])]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("bot", [report().with("holdings.differences", json!([{"skill": "s-3"}]))]);
    "Candidate NotStale", "c-1 is pending, and only a stale candidate can be replaced",
        |l| l.proposed().offer("bot", [proposal().with("candidate", "c-2"), replacement()]);
    "Candidate NoSuccessor", NO_SUCCESSOR, |l| stale(l).offer("bot", [replacement()]);
    "Candidate NoSuccessor", NO_SUCCESSOR,
        |l| stale(l).offer("bot", [successor().with("defect", "empty"), replacement()]);
    "Candidate NoSuccessor", NO_SUCCESSOR,
        |l| stale(l).offer("bot", [successor().with("change", pdf(V1, V2)), replacement()]);
    "Candidate DecidedTwice", "c-1 is decided twice in one record",
        |l| stale(l).offer("bot", [successor(), replacement(), replacement()]);
}

#[test]
fn only_format_2_holds_reports_replacements_and_sign_offs() {
    for format in [1, 2] {
        assert_eq!(Ledger::new(format).offer("bot", [report()]).is_ok(), format == 2);
        assert_eq!(Ledger::new(format).offer("bob", [sign_off(2)]).is_ok(), format == 2);
        let replaced = stale(&mut Ledger::new(format)).offer("bot", [successor(), replacement()]);
        assert_eq!(replaced.is_ok(), format == 2);
    }
}

#[test]
fn a_report_cannot_date_itself_after_its_record_or_speak_for_another_persons_machine() {
    let mut ledger = Ledger::new(2);
    let far = "2999-01-01T00:00:00.000Z";
    ledger.by("bot", [report().with("seen", far).with("sessions.0.seconds", u32::MAX)]);
    let last_used = ledger.state.use_of("s-1".parse().unwrap()).last_used;
    assert_eq!(last_used.unwrap().millis(), 60_000);
    assert_eq!(ledger.state.machines().next().unwrap().claim.seen.millis(), 60_000);
    ledger.by("bob", [report()]).by("cy", [report()]);
    assert_eq!(ledger.state.machines().count(), 2);
}
