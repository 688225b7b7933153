//! Gate 2 against results computed apart from it, and the rows that those leave out.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

use std::collections::BTreeMap;

use evoledger_projections::gate::{MAX_REPEATS, Tally, v2};
use evoledger_schemas::evidence::{Addition, Cost, Finding, Row, Run, SameTask, Traits};
use evoledger_schemas::{CaseId, Policy, Rule};
use serde_json::{Value, from_value, json};

type Trials = Vec<Option<f64>>;

fn vectors() -> Value {
    serde_json::from_str(include_str!("../../tests/fixtures/gate/vectors-2.json")).unwrap()
}

fn run(rows: impl IntoIterator<Item = (usize, [Trials; 2])>) -> Addition {
    let row = |(index, [incumbent, candidate]): (usize, [Trials; 2])| Row {
        case: CaseId::from_index(index),
        incumbent,
        candidate,
        owed: false,
    };
    let rows = BTreeMap::from_iter(rows).into_iter().map(row).collect();
    Addition::Run(Box::new(Run { rows, reused: None, cost: Cost::default(), replayed: false }))
}

/// `base` with the fields that `given` has too.
fn overlaid<T: serde::Serialize + serde::de::DeserializeOwned>(base: T, given: &Value) -> T {
    let mut value = json!(base);
    for (name, field) in value.as_object_mut().unwrap() {
        *field = given.get(name).unwrap_or(field).clone();
    }
    from_value(value).unwrap()
}

fn tally_of(vector: &Value) -> Tally {
    let counts: Option<[usize; 3]> = from_value(vector["counts"].clone()).unwrap();
    let first = counts.map(|counts| {
        let pairs = counts
            .into_iter()
            .zip([(0.0, 1.0), (1.0, 0.0), (1.0, 1.0)])
            .flat_map(|(count, pair)| vec![pair; count]);
        pairs
            .enumerate()
            .map(|(n, (old, new))| (format!("c{n}"), [vec![Some(old)], vec![Some(new)]]))
            .collect()
    });
    let later: Vec<BTreeMap<String, [Trials; 2]>> = from_value(vector["runs"].clone()).unwrap();
    let runs: Vec<_> = first.into_iter().chain(later).collect();
    let mut names: Vec<_> = runs.iter().flat_map(BTreeMap::keys).collect();
    names.sort();
    names.dedup();
    let index = |name| names.binary_search(&name).unwrap();
    let additions: Vec<_> = runs
        .iter()
        .map(|rows| run(rows.iter().map(|(name, arms)| (index(name), arms.clone()))))
        .collect();

    let given = |case: usize| &vector["traits"][names[case]];
    let traits = |case: CaseId| {
        if given(case.index()).is_null() {
            Traits::default()
        } else {
            overlaid(Traits::default(), given(case.index()))
        }
    };
    let repeats = vector["policy"]["max_repeats"].as_u64().map_or(MAX_REPEATS, |n| n as u32);
    let mut tally = Tally::with_repeats(&additions, traits, repeats);
    tally.note_same_tasks((0..names.len()).filter(|case| given(*case)["task"].is_string()).map(
        |case| {
            let first =
                (0..=case).find(|other| given(*other)["task"] == given(case)["task"]).unwrap();
            SameTask { case: CaseId::from_index(case), first: CaseId::from_index(first) }
        },
    ));
    tally
}

#[test]
fn every_pool_gets_its_published_result() {
    let vectors = vectors();
    let (judged, refused): (Vec<_>, Vec<_>) = vectors["gate"]
        .as_array()
        .unwrap()
        .iter()
        .partition(|it| it["expected"]["error"].is_null());
    for vector in &judged {
        let policy = overlaid(Policy::default(), &vector["policy"]);
        assert_eq!(policy.fault(), None);
        let attempt = from_value(vector["attempt"].clone()).unwrap();
        let actual =
            json!(v2::judge(&policy, &tally_of(vector), vector["within_limits"] == true, attempt));
        let (name, expected) = (&vector["name"], &vector["expected"]);
        for key in ["verdict", "reason", "n"] {
            assert_eq!(actual[key], expected[key], "{name}: {key}");
        }
        for key in ["mean", "lower", "upper"] {
            assert_eq!(actual[key].is_null(), expected[key].is_null(), "{name}: {key}");
            let error = actual[key].as_f64().unwrap_or_default()
                - expected[key].as_f64().unwrap_or_default();
            assert!(
                error.abs() <= vectors["tolerance"].as_f64().unwrap(),
                "{name}: {key} is off by {error}"
            );
        }
    }
    assert_eq!(judged.len(), 45);
    // These never reach the gate. `tests/forbidden` has a record with each fault.
    assert_eq!(
        Vec::from_iter(refused.iter().map(|it| &it["name"])),
        ["score_out_of_range", "attempt_zero"]
    );
}

#[test]
fn the_advice_on_more_cases_is_the_published_one() {
    let vectors = vectors();
    assert_eq!(vectors["more_cases"].as_array().unwrap().len(), 5);
    for vector in vectors["more_cases"].as_array().unwrap() {
        let [have, like] =
            ["have", "like"].map(|key| from_value::<Vec<f64>>(vector[key].clone()).unwrap());
        let [line, goal] = ["line", "bar"].map(|key| vector[key].as_f64().unwrap());
        assert_eq!(
            json!(v2::cases_needed(&have, &like, line, goal)),
            vector["expected"],
            "{vector}"
        );
    }
}

#[test]
fn the_rules_without_a_bound_see_through_zeros_and_errors() {
    let finding = |rule: Rule, old: &[Option<f64>], new: &[Option<f64>]| {
        let addition = run((0..4).map(|case| (case, [old.to_vec(), new.to_vec()])));
        v2::judge(&rule.into(), &Tally::of([&addition], |_| Traits::default()), true, 1).reason
    };
    for (rule, met) in [(Rule::NoHarm, Finding::NoHarm), (Rule::Threshold, Finding::ThresholdMet)] {
        assert_eq!(finding(rule, &[Some(0.0)], &[Some(0.0)]), Finding::NothingMeasured);
        assert_eq!(finding(rule, &[Some(0.5); 2], &[Some(0.6), None]), Finding::UnequalErrors);
        assert_eq!(finding(rule, &[Some(0.5), None], &[Some(0.6), None]), met);
        assert_eq!(finding(rule, &[Some(0.2); 2], &[Some(0.6), None]), met);
    }
}

#[test]
fn the_fewest_cases_are_those_on_which_winning_all_is_accepted() {
    let policy = Policy::default();
    for attempt in [1, 2, 10, 1000] {
        let after = |wins: usize| {
            let addition = run((0..wins).map(|case| (case, [vec![Some(0.0)], vec![Some(1.0)]])));
            v2::judge(&policy, &Tally::of([&addition], |_| Traits::default()), true, attempt).reason
        };
        let fewest = v2::min_cases(&policy, attempt);
        assert_eq!([after(fewest - 1), after(fewest)], [Finding::TooFewCases, Finding::GainShown]);
    }
}
