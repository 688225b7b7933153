//! Under gate 2, evidence is weighed by who gave it, and not by when it came.

use evoledger_projections::CurrentVerdict;
use evoledger_schemas::evidence::{Judgement, Verdict};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

fn label(case: usize, slice: &str, is_strict: bool) -> Value {
    json!({"case": format!("k-{case}"), "traits": {"slice": slice, "critical": is_strict, "deterministic": is_strict}})
}

rows! {
    "Scorecard OtherGate", "the scorecard for c-1 names gate 1, and its format is judged by gate 2",
        |l| { let card = l.with_cases().judged(wins(1, 2)); l.offer("eve", [card.with("gate", 1)]) };
    "Scorecard UnsupportedResult",
        "the scorecard for c-1 has a result that its scores do not support; they give accept \
        (gain_shown)",
        |l| { let card = l.with_cases().judged(wins(1, 8));
            l.offer("eve", [card.with("result.look", 0)]) };
    "Scorecard OtherReporter",
        "the scorecard for c-1 is for a pool that its signer may not add to; an agent's own report \
        has a pool of its own",
        |l| l.with_cases().offer_card("bot", wins(1, 8).with("pool.reporter", NULL));
    "Scorecard OtherReporter",
        "the scorecard for c-1 is for a pool that its signer may not add to; an agent's own report \
        has a pool of its own",
        |l| l.with_cases().scored("bot", wins(1, 2))
            .offer_card("eve", wins(3, 8).with("pool.reporter", "bot"));
    "Unsorted Labels", "the list of the run's labels is not sorted, or has an item twice",
        |l| l.with_cases().offer_card("eve",
            wins(1, 2).with("labels", [label(2, "trigger", false), label(1, "trigger", false)]));
    "Scorecard LabelsWithoutRun",
        "the scorecard for c-1 gives labels or matches tasks, which only a run may do",
        |l| l.with_cases().scored("eve", errored())
            .offer_card("ada", exclusion(&["k-1"]).with("labels", [label(1, "trigger", false)]));
    "Candidate ReportNeedsReason",
        "c-1 is accepted only on an agent's own report, which wants the reviewer's reason",
        |l| l.with_cases().scored("bot", wins(1, 8))
            .offer("ada", [promotion("evidence").with("reason", NULL)]);
}

const CASES: usize = 36;

/// A run with random scores and labels on the cases from k-`first` to k-`last`.
fn random_run(random: &mut StdRng, first: usize, last: usize, better: f64) -> Sample {
    let mut card = wins(first, last);
    let mut labels = Vec::new();
    for (row, case) in (first..=last).enumerate() {
        let scores = if random.random_bool(better) {
            [0.0, 1.0]
        } else {
            *[[1.0, 0.0], [1.0, 1.0]].choose(random).unwrap()
        };
        card = card
            .with(&format!("addition.run.rows.{row}.incumbent"), [scores[0]])
            .with(&format!("addition.run.rows.{row}.candidate"), [scores[1]]);
        if random.random_bool(0.1) {
            labels.push(label(
                case,
                ["trigger", "regression", "challenge"].choose(random).unwrap(),
                random.random(),
            ));
        }
    }
    card.with("labels", labels)
}

/// Adds a run. The first of a ledger brings all the cases, so that their ids do not depend on who is first.
fn add(ledger: &mut Ledger, actor: &str, card: Sample) {
    let is_first = ledger.state.case_count("s-1".parse().unwrap()) == 0;
    let traits = vec![json!({"slice": "trigger", "critical": true, "deterministic": true}); CASES];
    ledger.scored(
        actor,
        if is_first {
            card.with("new_cases", json!({"labels": BLOB, "traits": traits}))
        } else {
            card
        },
    );
}

/// One thing that the agent `bot` may do: propose the same bytes or others, or report any scores and labels.
fn meddle(ledger: &mut Ledger, random: &mut StdRng) {
    let next = ledger.state.next_candidate();
    if random.random_bool(0.3) {
        let change = pdf(V1, *[V2, V3].choose(random).unwrap());
        ledger.by("bot", [proposal().with("candidate", next).with("change", change)]);
    } else {
        let first = random.random_range(1..=CASES);
        let last = random.random_range(first..=CASES);
        let better = *[0.0, 0.5, 1.0].choose(random).unwrap();
        let card = random_run(random, first, last, better)
            .with("candidate", format!("c-{}", random.random_range(1..=next.index())));
        add(ledger, "bot", card.with("pool.scorer", ["exact", "other"].choose(random)));
    }
}

fn outcome(ledger: &Ledger) -> Judgement {
    let candidate = ledger.candidate("c-1");
    let CurrentVerdict { reason, is_reported, .. } = ledger.state.verdict_of(candidate).unwrap();
    let result = ledger.state.deciding_pool(candidate).unwrap().result;
    assert_eq!((reason, is_reported), (result.reason, false));
    result
}

#[test]
fn neither_an_agent_nor_the_order_of_runs_changes_a_verdict_on_trusted_evidence() {
    let mut random = StdRng::seed_from_u64(15);
    let mut seen = Vec::new();
    for round in 0..60 {
        let better = *[0.1, 0.5, 0.9].choose(&mut random).unwrap();
        let mut runs = [(1, 12), (13, 24), (25, CASES)]
            .map(|(first, last)| random_run(&mut random, first, last, better));
        let mut alone = Ledger::new(2);
        alone.proposed();
        runs.iter().for_each(|run| add(&mut alone, "eve", run.clone()));

        let mut meddled = Ledger::new(2);
        meddled.proposed();
        runs.shuffle(&mut random);
        for run in runs.into_iter().map(Some).chain([None]) {
            (0..random.random_range(0..4)).for_each(|_| meddle(&mut meddled, &mut random));
            run.into_iter().for_each(|run| add(&mut meddled, "ada", run));
        }
        assert_eq!(outcome(&meddled), outcome(&alone), "round {round}");
        seen.push(outcome(&alone).verdict);
    }
    assert!([Verdict::Accept, Verdict::Retest, Verdict::Reject].iter().all(|it| seen.contains(it)));
}

#[test]
fn each_pool_against_an_incumbent_raises_the_bar_and_a_void_refunds_nothing() {
    let mut ledger = Ledger::new(2);
    let attempt = |l: &Ledger| l.state.scorecard(l.state.seq()).unwrap().recorded.result.look;
    assert_eq!(attempt(ledger.with_cases().scored("eve", wins(1, 2))), 1);
    assert_eq!(attempt(ledger.scored("eve", wins(3, 4))), 1);
    assert_eq!(attempt(ledger.scored("bot", wins(1, 2))), 1);
    assert_eq!(attempt(ledger.scored("bot", wins(1, 2).with("pool.model", "other"))), 2);
    assert_eq!(attempt(ledger.scored("eve", wins(1, 2).with("pool.model", "other"))), 2);
    let last = ledger.state.seq().0;
    assert_eq!(
        attempt(
            ledger.by("ada", [void(last)]).scored("eve", wins(1, 2).with("pool.model", "other"))
        ),
        3
    );
}

#[test]
fn an_exclusion_that_outlives_its_run_does_not_keep_the_attempt_open() {
    let mut ledger = Ledger::new(2);
    let run = ledger.with_cases().scored("eve", errored()).state.seq().0;
    ledger.scored("ada", exclusion(&["k-1"])).by("ada", [void(run)]).scored("eve", wins(1, 8));
    assert_eq!(outcome(&ledger).look, 2);
}

#[test]
fn changing_a_case_judges_a_waiting_candidate_again() {
    let mut ledger = Ledger::new(2);
    ledger.with_cases().scored("eve", wins(1, 8));
    assert_eq!(outcome(&ledger).verdict, Verdict::Accept);
    let changes: Vec<_> = (1..=3)
        .map(|case| {
            let mut change = label(case, "trigger", false);
            change["retired"] = false.into();
            change
        })
        .collect();
    ledger.by(
        "ada",
        [event("cases_changed", json!({"skill": "s-1", "changes": changes, "reason": BLOB}))],
    );
    assert_eq!((outcome(&ledger).verdict, outcome(&ledger).n), (Verdict::Retest, 5));
}

#[test]
fn an_agents_labels_from_format_1_do_not_bind_a_persons_evidence() {
    let mut ledger = Ledger::new(1);
    add(ledger.proposed(), "bot", wins(1, CASES));
    add(&mut ledger, "eve", wins(1, 8));
    assert_eq!(ledger.state.scorecard(ledger.state.seq()).unwrap().recorded.result.n, 0);
    assert_eq!(outcome(&ledger).n, 8);
}
