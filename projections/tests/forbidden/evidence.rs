//! Cases, scorecards and automatic promotion.

use evoledger_schemas::Event;

use evoledger_projections::Violation;
use evoledger_projections::violation::CandidateFault;
use evoledger_schemas::evidence::Traits;
use serde::Serialize;
use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

fn retirement(case: &str) -> Sample {
    let changes = json!([{"case": case, "traits": Traits::default(), "retired": true}]);
    event("cases_changed", json!({"skill": "s-1", "changes": changes, "reason": BLOB}))
}

/// Proposes c-1, with the cases k-1 to k-8, and with k-9 in the locked set `final`.
fn with_locked_set(ledger: &mut Ledger) -> &mut Ledger {
    ledger.with_cases().by("ada", [freeze(9, 9).with("audit", "final")])
}

fn final_audit() -> Sample {
    wins(9, 9).with("pool.audit", "final")
}

/// Offers an honest scorecard with one field changed after the gate has judged it.
fn forged(ledger: &mut Ledger, path: &str, value: impl Serialize) -> Result<(), Violation> {
    let card = ledger.with_cases().judged(wins(1, 2));
    ledger.offer("eve", [card.with(path, value)])
}

/// Sets a policy under which a run by `eve` promotes automatically, but for `settings`.
fn automatic(ledger: &mut Ledger, mut settings: Value) -> &mut Ledger {
    settings["auto"] = json!(true);
    settings.as_object_mut().unwrap().entry("evaluators").or_insert(json!(["eve"]));
    ledger.by("ada", [policy("pdf", settings)])
}

/// Leaves c-1 so that [`wins`] on all eight cases, given by `eve`, would promote it.
fn ready(ledger: &mut Ledger) -> &mut Ledger {
    automatic(ledger, json!({})).with_cases()
}

/// Offers a scorecard with the automatic promotion of c-1.
fn set_off(ledger: &mut Ledger, actor: &str, card: Sample) -> Result<(), Violation> {
    let change = ledger.candidate("c-1").change.clone();
    ledger.offer(actor, [ledger.judged(card), promotion("auto").with("change", change)])
}

/// Asks why a winning run would not promote c-1. A record is refused as `NotPending` before it gets
/// that far, so only this query gives that obstacle.
fn why_not_automatic(ledger: &mut Ledger) -> Result<(), Violation> {
    let Event::ScorecardRecorded(card) = ledger.judged(wins(1, 8)).stored().decode().unwrap()
    else {
        panic!("it is a scorecard")
    };
    let candidate = ledger.candidate("c-1");
    let obstacle = ledger.state.why_not_automatic(candidate, &card, &"eve".parse().unwrap());
    Err(Violation::Candidate(candidate.id, CandidateFault::NotAutomatic(obstacle.unwrap())))
}

#[test]
fn with_no_obstacle_a_run_promotes_automatically() {
    assert_eq!(set_off(ready(&mut Ledger::new(2)), "eve", wins(1, 8)), Ok(()));
}

rows! {
    "NotAlone", "the cases_frozen event must be alone in its record",
        |l| l.offer("ada", [freeze(1, 2), ignore()]);
    "NoSuch Skill", "there is no skill s-3",
        |l| l.offer("ada", [freeze(1, 2).with("skill", "s-3")]);
    "EmptyList Cases", "the list of cases is empty",
        |l| l.offer("ada", [freeze(1, 0)]);
    "Unsorted Cases", "the list of cases is not sorted, or has an item twice",
        |l| l.offer("ada", [freeze(1, 2).with("cases.0.case", "k-2")]);
    "NoSuch Case", "there is no case k-2",
        |l| l.offer("ada", [freeze(2, 2)]);
    "Case FrozenAlready", "the case k-1 is frozen already",
        |l| l.with_cases().offer("ada", [freeze(1, 1)]);
    "Case SeenBeforeLocking", "the case k-1 has been seen, so it cannot join a locked set",
        |l| l.proposed().scored("eve", wins(1, 1).with("new_cases", new_cases(1)))
            .offer("ada", [freeze(1, 1).with("audit", "final")]);
    "LockedSetUsed",
        "the locked set final was used at seq 6, so it is no longer an independent audit",
        |l| with_locked_set(l).scored("eve", final_audit())
            .offer("ada", [freeze(10, 10).with("audit", "final")]);
    "NotAlone", "the cases_changed event must be alone in its record",
        |l| l.with_cases().offer("ada", [retirement("k-1"), ignore()]);
    "EmptyList Cases", "the list of cases is empty",
        |l| l.offer("ada", [retirement("k-1").with("changes", json!([]))]);
    "NoSuch Case", "there is no case k-1",
        |l| l.offer("ada", [retirement("k-1")]);

    "NotAlone", "the scorecard_recorded event must be alone in its record",
        |l| { let card = l.with_cases().judged(wins(1, 8));
            l.offer("ada", [card, promotion("evidence")]) };
    "NoSuch Candidate", "there is no candidate c-2",
        |l| forged(l, "candidate", "c-2");
    "Scorecard InvalidCandidate",
        "the scorecard for c-1 cannot count, because the candidate is invalid",
        |l| l.by("bot", [proposal().with("defect", "empty")]).offer_card("eve", wins(1, 1));
    "Scorecard OtherVersions",
        "the scorecard for c-1 names another skill or other versions than the candidate's",
        |l| forged(l, "version", hash(V3));
    "Scorecard OtherContract", "the scorecard for c-1 names another contract than the candidate's",
        |l| forged(l, "contract", 2);
    "Scorecard OtherPolicy",
        "the scorecard for c-1 names other parameters than those in force for its comparison",
        |l| forged(l, "policy.alpha", 0.5);
    "Scorecard OtherCaseSet", "the scorecard for c-1 names another set of cases than its pool's",
        |l| forged(l, "case_set", BLOB);
    "Scorecard UnsupportedResult",
        "the scorecard for c-1 has a result that its scores do not support; they give retest \
        (too_few_cases)",
        |l| forged(l, "result.verdict", "accept");
    "EmptyList Scores", "the list of the run's scores is empty",
        |l| l.with_cases().offer_card("eve", wins(1, 0));
    "Unsorted Scores", "the list of the run's scores is not sorted, or has an item twice",
        |l| forged(l, "addition.run.rows.0.case", "k-3");
    "Scorecard NegativeCost", "the scorecard for c-1 has a negative cost",
        |l| forged(l, "addition.run.cost.other", -1.0);
    "Case ScoreOutOfRange", "the case k-2 has a score that is not from 0 to 1",
        |l| forged(l, "addition.run.rows.1.candidate", [1.5]);
    "NoSuch Case", "there is no case k-9",
        |l| l.with_cases().offer_card("eve", wins(1, 9));
    "Case Locked", "the case k-9 is in a locked set, which is kept for a final audit",
        |l| with_locked_set(l).offer_card("eve", wins(1, 9));
    "Case OutsideLockedSet", "the case k-8 is not in the locked set that the run is of",
        |l| with_locked_set(l).offer_card("eve", wins(8, 9).with("pool.audit", "final"));
    "LockedSetUsed",
        "the locked set final was used at seq 6, so it is no longer an independent audit",
        |l| with_locked_set(l).scored("eve", final_audit())
            .by("bot", [proposal().with("candidate", "c-2").with("change", pdf(V1, V3))])
            .offer_card("eve", final_audit().with("candidate", "c-2"));

    "EmptyList Cases", "the list of cases is empty",
        |l| l.with_cases().offer_card("ada", exclusion(&[]));
    "Case NotIncomplete", "the case k-1 is not incomplete, so it cannot be excluded",
        |l| l.with_cases().scored("eve", wins(1, 2)).offer_card("ada", exclusion(&["k-1"]));
    "Scorecard NeedsReason",
        "the scorecard for c-1 is an exclusion or an attestation, which needs a reason",
        |l| l.with_cases().scored("eve", errored())
            .offer_card("ada", exclusion(&["k-1"]).with("reason", NULL));
    "Scorecard NewCasesWithoutRun", "the scorecard for c-1 adds cases, which only a run may do",
        |l| l.with_cases().scored("eve", errored())
            .offer_card("ada", exclusion(&["k-1"]).with("new_cases", new_cases(1)));
    "EmptyList Invariants", "the list of attested invariants is empty",
        |l| l.proposed().offer_card("eve", attestation(json!([])));
    "Scorecard NoSuchInvariant",
        "the scorecard for c-1 attests invariant-2, which no contract wants attested",
        |l| l.contracted().by("bot", [proposal_in_episode()])
            .offer_card("eve", attestation(json!([[1, true]])));
    "Scorecard NeedsReason",
        "the scorecard for c-1 is an exclusion or an attestation, which needs a reason",
        |l| l.contracted().by("bot", [proposal_in_episode()])
            .offer_card("eve", attestation(json!([[0, true]])).with("reason", NULL));

    "NotAlone", "the evidence_voided event must be alone in its record",
        |l| l.with_cases().scored("eve", wins(1, 2)).offer("ada", [void(5), ignore()]);
    "NoSuch Scorecard", "there is no scorecard at seq 2",
        |l| l.offer("ada", [void(2)]);
    "VoidedAlready", "the scorecard at seq 5 was withdrawn already, at seq 6",
        |l| l.with_cases().scored("eve", wins(1, 2)).by("ada", [void(5)]).offer("ada", [void(5)]);

    "Candidate NotAutomatic NotAllowed",
        "c-1 cannot be promoted automatically: policy does not allow it",
        |l| set_off(l.with_cases(), "eve", wins(1, 8));
    "Candidate NotAutomatic Safeguard",
        "c-1 cannot be promoted automatically: a safeguard calls for a person",
        |l| set_off(ready(l).policy(json!({"approvals": 2})), "eve", wins(1, 8));
    "Candidate NotAutomatic UntrustedKey",
        "c-1 cannot be promoted automatically: some evidence is from a key that is not trusted",
        |l| set_off(ready(l).scored("cy", wins(1, 2)).by("ada", [compromise("cy")]), "eve",
            wins(3, 8));
    "Candidate NotAutomatic PolicyChanged",
        "c-1 cannot be promoted automatically: policy has changed since its first evidence",
        |l| set_off(automatic(ready(l).scored("eve", wins(1, 2)), json!({"alpha": 0.1})), "eve",
            wins(3, 8));
    "Candidate NotAutomatic NotPending", "c-1 cannot be promoted automatically: it is not pending",
        |l| why_not_automatic(ready(l).by("ada", [rejection()]));
    "Candidate NotAutomatic NoContract",
        "c-1 cannot be promoted automatically: no contract in force calls for it",
        |l| set_off(automatic(l, json!({"require_contract": true})).with_cases(), "eve",
            wins(1, 8));
    "Candidate NotAutomatic SharedSkill",
        "c-1 cannot be promoted automatically: a shared skill always waits for a person",
        |l| {
            l.policy(json!({"auto": true, "evaluators": ["eve"]}));
            l.by("bot", [proposal().with("change", change("s-2", "shared/csv", V1, V2))]);
            set_off(l.by("ada", [freeze(1, 8).with("skill", "s-2")]), "eve", wins(1, 8))
        };
    "Candidate NotAutomatic RenameOrRemoval",
        "c-1 cannot be promoted automatically: a rename or a removal waits for a person",
        |l| set_off(automatic(l, json!({})).by("bot", [proposal().with("change", pdf(V1, None))])
            .by("ada", [freeze(1, 8)]), "eve", wins(1, 8));
    "Candidate NotAutomatic NotAccepted",
        "c-1 cannot be promoted automatically: the paired rule has not accepted it",
        |l| set_off(ready(l), "eve", wins(1, 2));
    "Candidate NotAutomatic SettledBefore",
        "c-1 cannot be promoted automatically: its pool was settled before",
        |l| set_off(ready(l).scored("eve", wins(1, 8)), "eve", wins(1, 8));
    "Candidate NotAutomatic OtherEvidence",
        "c-1 cannot be promoted automatically: other evidence speaks against it",
        |l| set_off(ready(l).scored("eve", run(1, 8, json!([1.0]), json!([0.0]))
            .with("pool.model", "other")), "eve", wins(1, 8));
    "Candidate NotAutomatic CaseNotCompared",
        "c-1 cannot be promoted automatically: a case was not compared",
        |l| set_off(ready(l), "eve", wins(1, 8).with("addition.run.rows.0.incumbent", [NULL]));
    "Candidate NotAutomatic NotTheFrozenCases",
        "c-1 cannot be promoted automatically: its cases are not exactly the skill's frozen ones",
        |l| set_off(ready(l), "eve", wins(1, 7));
    "Candidate NotAutomatic CasesExcluded",
        "c-1 cannot be promoted automatically: cases were excluded",
        |l| set_off(ready(l).scored("eve", errored()).scored("ada", exclusion(&["k-1"])), "eve",
            wins(1, 8));
    "Candidate NotAutomatic UnnamedEvaluator",
        "c-1 cannot be promoted automatically: some evidence is not from an evaluator that \
        policy names",
        |l| set_off(ready(l), "cy", wins(1, 8));
    "Candidate NotAutomatic OwnEvidence",
        "c-1 cannot be promoted automatically: some evidence is from its own author",
        |l| set_off(automatic(l, json!({"evaluators": ["bot"]})).with_cases(), "bot", wins(1, 8));
    "Candidate NotAutomatic MoreErrors",
        "c-1 cannot be promoted automatically: it had more errors than the incumbent",
        |l| set_off(ready(l).scored("eve", errored()), "eve", wins(1, 8));
    "Candidate NotAutomatic TooManyTried",
        "c-1 cannot be promoted automatically: too many candidates have been tried on these cases",
        |l| set_off(automatic(l, json!({"max_tried": 0})).with_cases(), "eve", wins(1, 8));
}
