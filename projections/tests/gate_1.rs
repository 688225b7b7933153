//! Gate 1 against results computed apart from it, and its rows one by one.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

use evoledger_projections::gate::Tally;
use evoledger_projections::gate::v1::{judge, judge_at, min_cases};
use evoledger_schemas::evidence::{Addition, Cost, Finding, Judgement, Row, Run, Slice, Traits};
use evoledger_schemas::{CaseId, Policy, Rule};
use serde_json::{Value, from_value, json};

type Trials = Vec<Option<f64>>;

fn run(first: usize, pairs: impl IntoIterator<Item = (Trials, Trials)>) -> Addition {
    let row = |(index, (incumbent, candidate))| Row {
        case: CaseId::from_index(index),
        incumbent,
        candidate,
        owed: false,
    };
    Addition::Run(Box::new(Run {
        rows: (first..).zip(pairs).map(row).collect(),
        reused: None,
        cost: Cost::default(),
        replayed: false,
    }))
}

fn scores(first: usize, pairs: &[(f64, f64)]) -> Addition {
    run(first, pairs.iter().map(|(old, new)| (vec![Some(*old)], vec![Some(*new)])))
}

fn vectors() -> Value {
    serde_json::from_str(include_str!("../../tests/fixtures/gate/vectors.json")).unwrap()
}

#[test]
fn the_paired_rule_gives_what_scipy_gives() {
    let vectors = vectors();
    let mut judged = 0;
    // The four that expect an error never reach the gate; the engine's tests have those.
    for vector in
        vectors["gate"].as_array().unwrap().iter().filter(|v| v["expected"]["error"].is_null())
    {
        let mut policy = serde_json::to_value(Policy::default()).unwrap();
        for key in ["alpha", "delta", "pad", "max_looks", "rho", "critical_drop"] {
            policy[key] = vector[key].clone();
        }
        let policy: Policy = from_value(policy).unwrap();
        let addition = if vector["counts"].is_object() {
            let kinds = [
                ("both_right", (1.0, 1.0)),
                ("improved", (0.0, 1.0)),
                ("regressed", (1.0, 0.0)),
                ("both_wrong", (0.0, 0.0)),
            ];
            scores(
                0,
                &kinds
                    .map(|(kind, pair)| {
                        vec![pair; from_value(vector["counts"][kind].clone()).unwrap()]
                    })
                    .concat(),
            )
        } else {
            let [old, new] = ["incumbent", "candidate"]
                .map(|arm| from_value::<Vec<Trials>>(vector[arm].clone()).unwrap());
            run(0, old.into_iter().zip(new))
        };
        let traits = |case: CaseId| {
            let critical = vector["critical"].as_array().unwrap().contains(&json!(case.index()));
            Traits { critical, deterministic: critical, ..Traits::default() }
        };
        let look = from_value(vector["look"].clone()).unwrap();
        let result = judge_at(
            &policy,
            &Tally::of([&addition], traits),
            vector["invariants_hold"] == true,
            look,
        )
        .unwrap();

        let name = &vector["name"];
        let expected = &vector["expected"];
        let actual = json!(result);
        for key in ["verdict", "reason", "n"] {
            assert_eq!(actual[key], expected[key], "{name}: {key}");
        }
        for key in ["mean", "lower", "upper"] {
            let error = (actual[key].as_f64().unwrap() - expected[key].as_f64().unwrap()).abs();
            assert!(
                error <= vectors["tolerance"].as_f64().unwrap(),
                "{name}: {key} is off by {error}"
            );
        }
        assert_eq!(json!(min_cases(&policy, look)), expected["min_n"], "{name}");
        judged += 1;
    }
    assert_eq!(judged, 44);
}

#[test]
fn the_threshold_rule_is_inclusive_and_exact() {
    let vectors = vectors();
    assert_eq!(vectors["threshold"].as_array().unwrap().len(), 4);
    for vector in vectors["threshold"].as_array().unwrap() {
        let mut policy = Policy::from(Rule::Threshold);
        (policy.min_gain, policy.max_drop) =
            (vector["min_gain"].as_f64().unwrap(), vector["max_drop"].as_f64().unwrap());
        let [old, new] = ["incumbent", "candidate"]
            .map(|arm| from_value::<Vec<f64>>(vector[arm].clone()).unwrap());
        let tally = Tally::of([&scores(0, &old.into_iter().zip(new).collect::<Vec<_>>())], |_| {
            Traits::default()
        });
        assert_eq!(
            json!(judge(&policy, &tally, true, None).verdict),
            vector["expected"],
            "{}",
            vector["name"]
        );
    }
}

/// The result after each addition, with case 0 in `first` and the rest held out.
fn results(rule: Rule, first: Slice, additions: &[Addition]) -> Vec<Judgement> {
    let traits = |case: CaseId| Traits {
        slice: if case.index() == 0 { first } else { Slice::HeldOut },
        ..Traits::default()
    };
    let mut results: Vec<Judgement> = Vec::new();
    for end in 1..=additions.len() {
        results.push(judge(
            &rule.into(),
            &Tally::of(&additions[..end], traits),
            true,
            results.last(),
        ));
    }
    results
}

fn findings(rule: Rule, first: Slice, additions: &[Addition]) -> Vec<(Finding, u32)> {
    results(rule, first, additions).iter().map(|result| (result.reason, result.look)).collect()
}

const WIN: (f64, f64) = (0.0, 1.0);
const LOSS: (f64, f64) = (1.0, 0.0);
const TIE: (f64, f64) = (1.0, 1.0);

#[test]
fn a_critical_drop_rejects_only_when_it_comes_twice_running() {
    let first = || scores(0, &[&[LOSS][..], &[WIN; 8]].concat());
    let after = |again| findings(Rule::Paired, Slice::Regression, &[first(), scores(0, &[again])]);
    assert_eq!(after(LOSS), [(Finding::CriticalUnconfirmed, 1), (Finding::CriticalRegression, 1)]);
    assert_eq!(after(TIE), [(Finding::CriticalUnconfirmed, 1), (Finding::GainShown, 1)]);
}

#[test]
fn an_error_is_never_a_zero() {
    let with_first = |old, new| [run(0, [(vec![old], vec![new])]), scores(1, &[WIN; 6])];
    let last = |additions: &[Addition]| {
        results(Rule::Paired, Slice::HeldOut, additions).pop().map(|r| (r.reason, r.n, r.mean))
    };
    assert_eq!(last(&with_first(None, Some(1.0))), Some((Finding::GainShown, 6, Some(1.0))));
    let crashed = with_first(Some(1.0), None);
    assert_eq!(last(&crashed), Some((Finding::IncompleteCases, 6, Some(1.0))));
    let excluded = [&crashed[..], &[Addition::Exclusion(vec![CaseId::from_index(0)])]].concat();
    assert_eq!(last(&excluded), Some((Finding::GainShown, 6, Some(1.0))));
}

#[test]
fn a_look_is_spent_only_when_the_rule_could_have_accepted_and_the_last_one_is_final() {
    let mut additions = vec![scores(0, &[WIN, LOSS])];
    additions.extend((1..=5).map(|round| scores(round * 10, &[WIN, LOSS, WIN, LOSS, TIE, TIE])));
    additions.push(scores(100, &[WIN; 100]));
    use Finding::{Inconclusive, LooksExhausted, TooFewCases};
    let expected = [
        (TooFewCases, 1),
        (Inconclusive, 1),
        (Inconclusive, 2),
        (Inconclusive, 3),
        (Inconclusive, 4),
        (LooksExhausted, 5),
        (LooksExhausted, 5),
    ];
    assert_eq!(findings(Rule::Paired, Slice::HeldOut, &additions), expected);
}

#[test]
fn a_trigger_case_never_counts_towards_the_gain() {
    let result = results(Rule::Paired, Slice::Trigger, &[scores(0, &[WIN; 6])])[0];
    assert_eq!((result.reason, result.n), (Finding::TooFewCases, 5));
}

#[test]
fn no_harm_wants_three_cases_at_most_one_worse_and_a_trigger_that_improved() {
    for (pairs, finding) in [
        (&[WIN, TIE, TIE, TIE][..], Finding::NoHarm),
        (&[WIN, WIN, LOSS, TIE], Finding::NoHarm),
        (&[WIN, TIE, TIE], Finding::TooFewCases),
        (&[WIN, LOSS, TIE, TIE], Finding::HarmShown),
        (&[WIN, WIN, (1.0, 0.9), (1.0, 0.9)], Finding::HarmShown),
        (&[TIE, WIN, WIN, WIN], Finding::TriggerNotImproved),
    ] {
        assert_eq!(
            findings(Rule::NoHarm, Slice::Trigger, &[scores(0, pairs)])[0].0,
            finding,
            "{pairs:?}"
        );
    }
}
