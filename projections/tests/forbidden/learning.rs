//! The wiki, loops, capsules and labels.

use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

/// A pattern that cites seq 3.
fn pattern() -> Sample {
    event("pattern_noted", json!({"pattern": "p-1", "text": BLOB, "cites": [3]}))
}

fn retirement() -> Sample {
    event("pattern_retired", json!({"pattern": "p-1", "reason": BLOB}))
}

fn loop_start() -> Sample {
    event("loop_started", json!({"skill": "s-1", "rounds": 1}))
}

fn turn(kind: &'static str) -> Sample {
    event(kind, json!({"turn": {"skill": "s-1", "round": 1}}))
}

fn measurement(round: u32) -> Sample {
    turn("skill_measured")
        .with("turn.round", round)
        .with("version", hash(V1))
        .with("scores", json!([]))
        .with("file", BLOB)
}

/// Starts a loop on `pdf`, and takes its first `count` steps.
fn looped(ledger: &mut Ledger, count: usize) -> &mut Ledger {
    ledger.by("bot", [loop_start()]);
    let steps =
        [measurement(0), measurement(1), turn("wiki_maintained"), turn("proposer_answered")];
    for step in steps.into_iter().take(count) {
        ledger.by("bot", [step]);
    }
    ledger
}

fn drift() -> Sample {
    changing("drift_observed", pdf(V1, V2))
}

fn promoted(ledger: &mut Ledger) -> &mut Ledger {
    ledger.proposed().by("ada", [promotion("override")])
}

fn capsule() -> Sample {
    event(
        "capsule_recorded",
        json!({"skill": "s-1", "version": hash(V2), "task": BLOB, "score": 1.0, "evidence": [{"label": BLOB}]}),
    )
}

fn label(subject: Value) -> Sample {
    event("label_recorded", json!({"subject": subject, "locked": {"gain": 0.5, "regression": 0.0}}))
}

rows! {
    "NotNextId Pattern", "the new pattern p-3 does not have the next free id",
        |l| l.proposed().offer("bot", [pattern(), pattern().with("pattern", "p-3")]);
    "EmptyList Citations", "the list of records that the pattern cites is empty",
        |l| l.offer("bot", [pattern().with("cites", json!([]))]);
    "Uncitable", "p-1 cites seq 3, which holds no evidence that a pattern may rest on",
        |l| l.by("ada", [ignore()]).offer("bot", [pattern()]);
    "Uncitable", "p-1 cites seq 5, which holds no evidence that a pattern may rest on",
        |l| l.with_cases().scored("eve", wins(1, 2)).by("ada", [void(5)])
            .offer("bot", [pattern().with("cites", [5])]);
    "Uncitable", "p-1 cites seq 5, which holds no evidence that a pattern may rest on",
        |l| l.proposed().by("ada", [freeze(1, 1).with("audit", "final")])
            .scored("eve", wins(1, 1).with("pool.audit", "final"))
            .offer("bot", [pattern().with("cites", [5])]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.proposed().offer("bot", [pattern().with("skill", "s-3")]);
    "NoSuch Pattern", "there is no pattern p-1",
        |l| l.offer("bot", [retirement()]);
    "RetiredAlready", "p-1 was retired already, at seq 5",
        |l| l.proposed().by("bot", [pattern()]).by("bot", [retirement()])
            .offer("bot", [retirement()]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("ada", [event("feedback_given", json!({"skill": "s-3", "text": BLOB}))]);

    "NotAlone", "the loop_started event must be alone in its record",
        |l| l.offer("bot", [loop_start(), drift()]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("bot", [loop_start().with("skill", "s-3")]);
    "Skill LoopRounds", "pdf cannot have a loop of 0 rounds; a loop has 1 to 1000",
        |l| l.offer("bot", [loop_start().with("rounds", 0)]);
    "NoSuch Episode", "there is no episode e-1",
        |l| l.offer("bot", [loop_start().with("episode", "e-1")]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("bot", [measurement(0).with("turn.skill", "s-3")]);
    "Skill LoopStepNotDue", "pdf has no loop in which that step of round 0 is due",
        |l| l.offer("bot", [measurement(0)]);
    "Skill LoopStepNotDue", "pdf has no loop in which that step of round 1 is due",
        |l| looped(l, 1).offer("bot", [turn("wiki_maintained")]);
    "Skill LoopStepNotDue", "pdf has no loop in which that step of round 1 is due",
        |l| looped(l, 2).offer("bot", [turn("proposer_answered")]);
    "Skill LoopStepNotDue", "pdf has no loop in which that step of round 1 is due",
        |l| looped(l, 3).offer("bot", [turn("round_ended")]);
    "Misplaced", "the skill_measured event is out of place in its record",
        |l| looped(l, 0).offer("bot", [measurement(0), drift()]);
    "Misplaced", "the wiki_maintained event is out of place in its record",
        |l| looped(l, 2).offer("bot", [turn("wiki_maintained"), drift()]);
    "Misplaced", "the proposer_answered event is out of place in its record",
        |l| looped(l, 3).offer("bot", [turn("proposer_answered"), drift()]);
    "Misplaced", "the round_ended event is out of place in its record",
        |l| looped(l, 4).offer("bot", [turn("round_ended"), drift()]);
    "NoSuch Case", "there is no case k-1",
        |l| looped(l, 0).offer("bot", [measurement(0).with("scores", [("k-1", 1.0)])]);
    "Case Locked", "the case k-1 is in a locked set, which is kept for a final audit",
        |l| looped(l, 0).by("ada", [freeze(1, 1).with("audit", "final")])
            .offer("bot", [measurement(0).with("scores", [("k-1", 1.0)])]);
    "Case ScoreOutOfRange", "the case k-1 has a score that is not from 0 to 1",
        |l| looped(l, 0).with_cases().offer("bot", [measurement(0).with("scores", [("k-1", 2.0)])]);
    "Skill LoopCandidate",
        "pdf has a proposer's answer that does not name the candidate in the same record",
        |l| looped(l, 3).offer("bot", [proposal(), turn("proposer_answered")]);

    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("bot", [capsule().with("skill", "s-3")]);
    "Skill CapsuleNotPromoted", "pdf does not have the capsule's version live by a promotion",
        |l| l.by("ada", [edit(pdf(V1, V2))]).offer("bot", [capsule()]);
    "Skill CapsuleScore", "pdf cannot have a capsule unless its score is above 0 and at most 1",
        |l| promoted(l).offer("bot", [capsule().with("score", 0.0)]);
    "EmptyList Evidence", "the list of the capsule's evidence is empty",
        |l| promoted(l).offer("bot", [capsule().with("evidence", json!([]))]);

    "NoSuch Episode", "there is no episode e-1",
        |l| l.offer("eve", [label(json!({"episode": "e-1"}))]);
    "NoSuch Candidate", "there is no candidate c-1",
        |l| l.offer("eve", [label(json!({"candidate": "c-1"}))]);
    "Label OutOfRange",
        "the label of candidate c-1 is out of range: a gain is from -1 to 1, and a regression \
        from 0 to 1",
        |l| l.proposed().offer("eve",
            [label(json!({"candidate": "c-1"})).with("locked.gain", 2.0)]);
    "Label LockedResultOfEpisode",
        "the label of episode e-1 has a locked result, which only a candidate can have",
        |l| l.opened().offer("eve", [label(json!({"episode": "e-1"}))]);
    "Label BelongsOnEpisode",
        "the label of candidate c-1 has an oracle or a condition, which belongs on its episode, \
        e-1",
        |l| l.contracted().by("bot", [proposal_in_episode()])
            .offer("eve", [label(json!({"candidate": "c-1"})).with("oracle", "retain")]);
}
