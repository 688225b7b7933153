use serde_json::{Value, json};

use crate::runs::*;

const OTHER_ARM: &str = "case,score\na,1\n";

/// Returns a log of one incorrect sample, which also has these fields.
fn log(fields: &Value) -> Value {
    let mut sample = json!({"id": "a", "epoch": 1, "scores": {"score": {"value": "I"}},
                            "model_usage": {"m": {"total_cost": 0.5}}});
    for (key, value) in fields.as_object().into_iter().flatten() {
        sample[key] = value.clone();
    }
    json!({"status": "success", "eval": {"config": {"epochs": 2}}, "samples": [sample]})
}

#[test]
fn every_sign_of_an_error_or_a_retry_is_counted() {
    let no_grade = json!({"value": "I", "explanation": "Grade not found in model output: hm"});
    for (fields, expected, caveats) in [
        (json!({}), vec![Some(0.0)], vec![]),
        (json!({"error": {"message": "x"}}), vec![None], vec![]),
        (json!({"scores": {"score": no_grade}}), vec![None], vec![]),
        (json!({"limit": {"type": "operator"}}), vec![None], vec![]),
        (json!({"retries": 2}), vec![None, None, Some(0.0)], vec![]),
        (json!({"error_retries": [{}]}), vec![None, Some(0.0)], vec![]),
        (json!({"limit": "token"}), vec![Some(0.0)], vec!["1 sample stopped at a limit"]),
        (json!({"model_fallbacks": [{}]}), vec![Some(0.0)], vec!["fallback model"]),
    ] {
        let run = two(log(&fields), OTHER_ARM).unwrap();
        assert_eq!(trials(&run, 0), expected, "{fields}");
        assert_caveats(&run, &caveats);
    }
}

#[test]
fn a_cost_that_is_known_only_in_part_is_unknown() {
    let cost = |log: Value| two(log, OTHER_ARM).unwrap().cost.incumbent;
    assert_eq!(cost(log(&json!({}))), Some(0.5));
    assert_eq!(cost(log(&json!({"events": [{"cache": "read"}]}))), None);
    assert_eq!(cost(log(&json!({"model_usage": {"m": {"total_cost": 0.5}, "n": {}}}))), None);
    let mut cached = log(&json!({}));
    cached["plan"] = json!({"config": {"cache": true}});
    assert_eq!(cost(cached), None);
}

#[test]
fn a_reducer_of_max_gives_the_mean_with_a_caveat() {
    let old = fixture("eval-outputs/inspect/baseline.json");
    let mut new = parsed(&fixture("eval-outputs/inspect/candidate.json"));
    new["eval"]["config"]["epochs_reducer"] = json!(["mean"]);
    let by_mean = two(&old, &new).unwrap();
    assert_caveats(&by_mean, &[]);
    new["eval"]["config"]["epochs_reducer"] = json!(["max"]);
    let by_max = two(&old, &new).unwrap();
    assert_eq!(gain(&by_max), gain(&by_mean));
    assert_caveats(&by_max, &["new: Inspect reduced its epochs by max"]);
}

#[test]
fn a_log_with_no_scores_says_why() {
    assert_refused(one(log(&json!({"scores": {}}))), "no sample has a score");
    assert_refused(
        one(log(&json!({"scores": {}, "error": "x"}))),
        "every sample ended in an error",
    );
    assert_refused(one(json!({"status": "success", "eval": {}})), "--no-log-samples");
}
