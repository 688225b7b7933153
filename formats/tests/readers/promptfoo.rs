use evoledger_formats::evals::EvalFiles;
use serde_json::{Value, json};

use crate::runs::*;

fn row(vars: Value, score: u8) -> Value {
    json!({"promptIdx": 0, "provider": {"id": "m"}, "prompt": {"label": "p"}, "score": score,
           "failureReason": 0, "testCase": {"description": "t", "vars": vars}})
}

#[test]
fn a_judges_outage_is_six_errors_and_no_gain() {
    let run = one(hard("promptfoo-judge-outage.json")).unwrap();
    assert_eq!((trials(&run, 0), trials(&run, 1)), (vec![None; 6], vec![Some(1.0); 6]));
}

#[test]
fn every_sign_of_an_ungraded_trial_is_an_error_and_a_failed_assertion_is_not() {
    let failed = |reason| json!({"gradingResult": {"componentResults": [{"pass": false, "reason": reason}]}});
    let in_a_set = json!({"componentResults": [{"metadata": {"graderError": true}}]});
    for (fields, expected) in [
        (json!({"failureReason": 2}), None),
        (json!({"error": "No output"}), None),
        (json!({"gradingResult": {"componentResults": [in_a_set]}}), None),
        (failed("API call error: timed out"), None),
        (failed("Could not extract JSON from llm-rubric response"), None),
        (failed("No output was in ISO form"), Some(0.0)),
        (failed("Custom function threw error: not JSON"), Some(0.0)),
    ] {
        let mut old = row(json!({}), 0);
        old.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        assert_eq!(trials(&two(old, row(json!({}), 1)).unwrap(), 0), [expected], "{fields}");
    }
}

#[test]
fn a_metric_survives_the_outage_of_another_metrics_judge() {
    let mut old = row(json!({}), 0);
    old["namedScores"] = json!({"date": 1, "tone": 0});
    let mut new = old.clone();
    new["gradingResult"] = json!({"componentResults": [
        {"assertion": {"metric": "date"}},
        {"assertion": {"metric": "tone"}, "metadata": {"graderError": true}},
    ]});
    for (metric, expected) in [("date", Some(1.0)), ("tone", None), ("score", None)] {
        let mut how = EvalFiles::default();
        how.scorer = Some(metric.into());
        assert_eq!(trials(&two_with(&old, &new, &how).unwrap(), 1), [expected], "{metric}");
    }
}

#[test]
fn the_csv_shows_a_judges_outage_by_its_reason() {
    let csv = "Description,[m] baseline,Status,Score,Grader Reason,[m] candidate,Status,Score,Grader Reason\n\
               t,x,FAIL,0.00,API error: 503,x,FAIL,0.00,Wrong date\n";
    assert_eq!(one(csv).unwrap().cases["t"].trials, [vec![None], vec![Some(0.0)]]);
}

#[test]
fn a_cached_cost_of_zero_is_unknown_and_so_is_a_sum_with_one_in_it() {
    let mut file = parsed(&hard("promptfoo-cached-cost.json"));
    let run = one(&file).unwrap();
    assert_eq!((run.cost.incumbent, gain(&run)), (None, (6, 1.0)));
    assert!((run.cost.candidate.unwrap() - 0.06).abs() < 1e-12);
    assert_caveats(&run, &["6 answers came from promptfoo's cache"]);

    file["results"]["results"][0]["cost"] = json!(0.5);
    file["results"]["results"][0]["response"] = json!({});
    let run = one(&file).unwrap();
    assert_eq!((run.cost.incumbent, run.cost.other), (None, Some(0.5)));
    assert_caveats(&run, &["the incumbent's cost is unknown", "5 answers"]);
}

#[test]
fn the_variable_that_holds_the_skill_can_be_named() {
    let old = row(json!({"q": "1", "skill": "Old\ntext"}), 0);
    let mut new = row(json!({"q": "1", "skill": "New\ntext"}), 1);
    new["testIdx"] = json!(1);
    let both = json!([new, old]);
    assert_refused(two(&old, &new), "--column arm=VARIABLE");
    assert_refused(one(&both), "--column arm=VARIABLE");
    assert_refused(one_with(&both, &columns(&[("arm", "skil")])), "its variables are q, skill");

    let mut how = columns(&[("arm", "skill")]);
    assert_eq!(gain(&two_with(&old, &new, &how).unwrap()), (1, 1.0));
    assert_refused(one_with(&both, &how), "the choices are skill-1, skill-2");
    let other_task = row(json!({"q": "2", "skill": "New"}), 1);
    assert_refused(two_with(&old, other_task, &how), "not the same task");
    let named = json!([row(json!({"skill": ""}), 0), row(json!({"skill": "new"}), 1)]);
    assert_eq!(gain(&one_with(named, &how).unwrap()), (1, 1.0));
    how.candidate_arm = Some("skill-2".into());
    assert_eq!(gain(&one_with(&both, &how).unwrap()), (1, 1.0));
}
