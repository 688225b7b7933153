//! The steps of an episode.

use evoledger_schemas::limits;
use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

fn question(key: &str, kind: &str, after: &[&str]) -> Value {
    json!({"key": key, "kind": kind, "after": after, "chance": 0.5, "stake": 1.0})
}

fn questions(nodes: &[Value]) -> Value {
    json!({"nodes": nodes, "texts": BLOB})
}

fn pose(nodes: &[Value]) -> Sample {
    step("questions_posed", json!({"questions": questions(nodes)}))
}

/// Poses the fact `logs`.
fn pose_one() -> Sample {
    pose(&[question("logs", "fact", &[])])
}

fn pose_too_many() -> Sample {
    pose(&Vec::from_iter((0..=limits::QUESTIONS).map(|n| question(&n.to_string(), "fact", &[]))))
}

/// Opens e-1 with the fact `logs`, the fact `cause` that comes after it, and the judgement `tone`.
fn asked(ledger: &mut Ledger) -> &mut Ledger {
    let nodes = [
        question("logs", "fact", &[]),
        question("cause", "fact", &["logs"]),
        question("tone", "value", &[]),
    ];
    ledger.opened().by("bot", [pose(&nodes)])
}

fn answers(keys: &[&str]) -> Sample {
    let answers: Value = keys.iter().map(|key| json!([key, BLOB])).collect();
    step("questions_answered", json!({"answers": answers, "evidence": []}))
}

fn reopening(key: Option<&str>) -> Sample {
    step("question_reopened", json!({"key": key, "reason": BLOB, "evidence": []}))
}

fn repair() -> Sample {
    attribution("repair", &["tool"]).with("owner", "ops")
}

fn repair_closing() -> Sample {
    step("repair_closed", json!({"link": BLOB}))
}

fn closing() -> Sample {
    step("episode_closed", json!({"reason": BLOB}))
}

/// Takes e-1 as far as a drafted contract for a skill that is not on record.
fn drafted_for_new_skill(ledger: &mut Ledger) -> &mut Ledger {
    ledger
        .opened()
        .by("bot", [attribution("revise", &["skill"]).with("skill", NULL)])
        .by("bot", [draft()])
}

rows! {
    "NotNextId Episode", "the new episode e-2 does not have the next free id",
        |l| l.offer("bot", [opening().with("episode", "e-2")]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("bot", [opening().with("skill", "s-3")]);
    "EmptyList Questions", "the list of questions is empty",
        |l| l.offer("bot", [opening().with("questions", questions(&[]))]);
    "NoSuch Episode", "there is no episode e-1",
        |l| l.offer("bot", [pose_one()]);
    "NoSuch Episode", "there is no episode e-1",
        |l| l.offer("bot", [draft()]);
    "NoSuch Episode", "there is no episode e-1",
        |l| l.offer("ada", [confirmation()]);
    "NoSuch Episode", "there is no episode e-1",
        |l| l.offer("bot", [proposal_in_episode()]);

    "NotAlone", "the episode_opened event must be alone in its record",
        |l| l.offer("bot", [opening(), proposal()]);
    "NotAlone", "the questions_posed event must be alone in its record",
        |l| l.opened().offer("bot", [pose_one(), proposal()]);
    "NotAlone", "the questions_answered event must be alone in its record",
        |l| asked(l).offer("bot", [answers(&["logs"]), proposal()]);
    "NotAlone", "the question_reopened event must be alone in its record",
        |l| l.drafted().offer("bot", [reopening(None), proposal()]);
    "NotAlone", "the cause_attributed event must be alone in its record",
        |l| l.opened().offer("bot", [repair(), proposal()]);
    "NotAlone", "the contract_drafted event must be alone in its record",
        |l| l.drafted().offer("bot", [draft(), proposal()]);
    "NotAlone", "the contract_confirmed event must be alone in its record",
        |l| l.drafted().offer("ada", [confirmation(), proposal()]);
    "NotAlone", "the repair_closed event must be alone in its record",
        |l| l.opened().by("bot", [repair()]).offer("bot", [repair_closing(), proposal()]);
    "NotAlone", "the episode_closed event must be alone in its record",
        |l| l.opened().offer("ada", [closing(), proposal()]);

    "Episode OutOfOrder Questions", "e-1: it takes no questions now",
        |l| l.drafted().offer("bot", [pose_one()]);
    "Episode OutOfOrder Answers", "e-1: it takes no answers now",
        |l| l.drafted().offer("bot", [answers(&["logs"])]);
    "Episode OutOfOrder NewEvidence", "e-1: it takes no new evidence now",
        |l| l.opened().by("ada", [closing()]).offer("bot", [reopening(None)]);
    "Episode OutOfOrder Withdrawal", "e-1: it takes no withdrawal of an attribution now",
        |l| l.opened().offer("bot", [reopening(None)]);
    "Episode OutOfOrder Attribution", "e-1: it takes no attribution now",
        |l| asked(l).offer("bot", [repair()]);
    "Episode OutOfOrder Contract", "e-1: it takes no contract now",
        |l| l.opened().offer("bot", [draft()]);
    "Episode OutOfOrder Confirmation", "e-1: it takes no confirmation now",
        |l| l.opened().offer("ada", [confirmation()]);
    "Episode OutOfOrder Confirmation", "e-1: it takes no confirmation now",
        |l| l.contracted().offer("bot", [draft().with("contract", NULL)]);
    "Episode OutOfOrder Candidate", "e-1: it takes no candidate now",
        |l| l.drafted().offer("bot", [proposal_in_episode()]);
    "Episode OutOfOrder Repair", "e-1: it takes no repair now",
        |l| l.opened().offer("bot", [repair_closing()]);
    "Episode OutOfOrder Closing", "e-1: it takes no closing now",
        |l| l.opened().by("ada", [closing()]).offer("ada", [closing()]);
    "Episode BlamesAnother", "e-1: it blames the tool, so it takes no skill candidate",
        |l| l.opened().by("bot", [repair()]).offer("bot", [proposal_in_episode()]);
    "Episode OtherSkill", "e-1: it is about another skill",
        |l| l.contracted().offer("bot", [proposal_in_episode().with("change.skill", "s-2")]);

    "Episode Repeated", "e-1: the question logs is given twice",
        |l| l.opened().offer("bot",
            [pose(&[question("logs", "fact", &[]), question("logs", "value", &[])])]);
    "Episode TooManyQuestions", "e-1: it would have more than 200 questions",
        |l| l.opened().offer("bot", [pose_too_many()]);
    "Episode ChanceOutOfRange", "e-1: the chance of the question logs must be from 0 to 1",
        |l| l.opened().offer("bot", [pose_one().with("questions.nodes.0.chance", 1.5)]);
    "Episode StakeOutOfRange", "e-1: the stake of the question logs must be from 0 to a billion",
        |l| l.opened().offer("bot", [pose_one().with("questions.nodes.0.stake", -1.0)]);
    "Episode NoSuchQuestion", "e-1: it has no question called logs",
        |l| l.opened().offer("bot", [pose(&[question("cause", "fact", &["logs"])])]);
    "Episode Settled", "e-1: the question logs is settled",
        |l| asked(l).by("bot", [answers(&["logs"])]).offer("bot", [pose_one()]);
    "Episode ForAPerson", "e-1: the question tone is a value judgement, which is a person's",
        |l| asked(l).offer("bot", [pose(&[question("tone", "fact", &[])])]);
    "Episode Cycle", "e-1: the question logs would depend on itself",
        |l| asked(l).offer("bot", [pose(&[question("logs", "fact", &["cause"])])]);
    "EmptyList Answers", "the list of answers is empty",
        |l| asked(l).offer("bot", [answers(&[])]);
    "Episode Repeated", "e-1: the question logs is given twice",
        |l| asked(l).offer("bot", [answers(&["logs", "logs"])]);
    "Episode NoSuchQuestion", "e-1: it has no question called cost",
        |l| asked(l).offer("bot", [answers(&["cost"])]);
    "Episode Settled", "e-1: the question logs is settled",
        |l| asked(l).by("bot", [answers(&["logs"])]).offer("bot", [answers(&["logs"])]);
    "Episode Premature", "e-1: the question cause comes after logs, which is open",
        |l| asked(l).offer("bot", [answers(&["cause"])]);
    "Episode ForAPerson", "e-1: the question tone is a value judgement, which is a person's",
        |l| asked(l).offer("bot", [answers(&["tone"])]);
    "Episode NoSuchQuestion", "e-1: it has no question called cost",
        |l| asked(l).offer("bot", [reopening(Some("cost"))]);
    "Episode Open", "e-1: the question logs is open already",
        |l| asked(l).offer("bot", [reopening(Some("logs"))]);

    "NoSuch Skill", "there is no skill s-3",
        |l| l.opened().offer("bot", [repair().with("skill", "s-3")]);
    "Episode SeveralBlamed", "e-1: only one cause can be blamed; mark the others as possible",
        |l| l.opened().offer("bot", [attribution("retain", &["tool", "data"])]);
    "Episode ContractForOtherSkill", "e-1: its contract is for another skill",
        |l| l.contracted().by("bot", [reopening(None)])
            .offer("bot", [repair().with("skill", "s-2")]);
    "Episode RevisionWithoutBlame", "e-1: to revise the skill, the skill must be blamed",
        |l| l.opened().offer("bot", [attribution("revise", &["tool"])]);
    "Episode RepairWithoutBlame", "e-1: a repair blames a component other than the skill",
        |l| l.opened().offer("bot", [attribution("repair", &["skill"])]);
    "Episode RepairWithoutOwner", "e-1: a repair needs an owner, named in at most 64 characters",
        |l| l.opened().offer("bot", [repair().with("owner", " ")]);
    "Episode OwnerWithoutRepair", "e-1: only a repair has an owner",
        |l| l.opened().offer("bot", [repair().with("action", "retain")]);
    "Episode QuestionsWithoutClarify",
        "e-1: questions go with the action clarify, which needs at least one",
        |l| l.opened().offer("bot", [attribution("clarify", &[])]);
    "EmptyList Questions", "the list of questions is empty",
        |l| l.opened().offer("bot",
            [attribution("clarify", &[]).with("questions", questions(&[]))]);

    "Episode OtherDraft", "e-1: the draft that waits is the one at seq 6, not seq 5",
        |l| l.drafted().by("bot", [draft()]).offer("ada", [confirmation()]);
    "Episode CasesWithoutSkill",
        "e-1: its contract names cases, and a skill that is not on record has none",
        |l| drafted_for_new_skill(l).offer("ada", [confirmation().with("new_cases", new_cases(1))]);
    "Episode CasesWithoutSkill",
        "e-1: its contract names cases, and a skill that is not on record has none",
        |l| drafted_for_new_skill(l).offer("ada", [confirmation().with("terms.cases", ["k-1"])]);
    "NoSuch Case", "there is no case k-1",
        |l| l.drafted().offer("ada", [confirmation().with("terms.cases", ["k-1"])]);
    "Case Locked", "the case k-1 is in a locked set, which is kept for a final audit",
        |l| l.drafted().by("ada", [freeze(1, 1).with("audit", "final")])
            .offer("ada", [confirmation().with("terms.invariants", [["k-1"]])]);
    "Episode InvalidTerms", "e-1: its contract is not valid: alpha must be above 0 and below 1",
        |l| l.drafted().offer("ada", [confirmation().with("terms.gate.alpha", 0.0)]);
}
