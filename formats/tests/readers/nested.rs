use serde_json::json;

use crate::runs::*;

#[test]
fn runs_with_a_rate_in_percent_are_read() {
    let run = one(hard("nested-runs.json")).unwrap();
    assert_eq!(gain(&run), (3, 0.5));
    assert_caveats(&run, &["read as a percentage"]);
    assert_refused(one(hard("nested-runs.json").replace("50", "0.5")), "--range");
}

#[test]
fn rows_inherit_their_arm_with_or_without_paths() {
    let paths = [("arm", "configs.name"), ("case", "eval_id"), ("score", "results.pass_rate")];
    for how in [columns(&[]), columns(&paths)] {
        let run = one_with(hard("nested-by-arm.json"), &how).unwrap();
        assert_eq!(gain(&run), (3, 0.5));
        assert_caveats(&run, &[]);
    }
}

#[test]
fn the_same_results_read_the_same_however_they_are_nested() {
    let checks = json!([{"name": "x", "passed": true}, {"name": "y", "passed": false}]);
    for file in [
        json!({"baseline": [{"id": "a", "score": 0}], "candidate": [{"id": "a", "score": 1}]}),
        json!({"old": {"results": [{"id": "a", "score": 0}]}, "new": {"results": [{"id": "a", "score": 1}]}}),
        json!([{"id": "a", "old_skill": {"score": 0}, "with_skill": {"score": 1}}]),
        json!([{"id": "a", "before": 0, "after": 1, "checks": checks, "files": ["x", "y"]}]),
        json!({"name": "suite", "score": 0.5, "cost": 9, "evals": [{"id": "a", "runs": [
            {"arm": "old", "grading": {"score": 0}}, {"arm": "new", "grading": {"score": 1}}]}]}),
        json!({"configs": [
            {"name": "old", "score": 0.3, "results": [{"id": "a", "score": 0}]},
            {"name": "new", "score": 0.3, "results": [{"id": "a", "score": 1}]}]}),
    ] {
        let run = one(&file).unwrap_or_else(|error| panic!("{file}: {error}"));
        assert_eq!(run.cases["a"].trials, [vec![Some(0.0)], vec![Some(1.0)]], "{file}");
        assert_eq!((run.cases.len(), run.cost.candidate), (1, None), "{file}");
    }
}

#[test]
fn an_error_inside_a_row_is_never_a_zero() {
    for failed in [
        json!({"id": "a", "arm": "new", "result": null}),
        json!({"id": "a", "arm": "new", "result": {"score": 0, "error": "timeout"}}),
        json!({"id": "a", "arm": "new", "result": {"score": 0}, "error": {"code": 503}}),
    ] {
        let run = one(json!([{"id": "a", "arm": "old", "result": {"score": 1}}, failed])).unwrap();
        assert_eq!(run.cases["a"].trials, [vec![Some(1.0)], vec![None]], "{failed}");
    }
}

#[test]
fn a_refusal_lists_the_paths_and_they_can_be_named() {
    let file = json!({"trials": [{"q": {"text": "a"}, "v1": {"grade": 0}, "v2": {"grade": 1}}]});
    let listed = "its paths are trials.q.text, trials.v1.grade, trials.v2.grade";
    assert_refused(one(&file), listed);
    assert_refused(one_with(&file, &columns(&[("case", "q.txt")])), listed);
    let how =
        columns(&[("case", "trials.q.text"), ("incumbent", "v1.grade"), ("candidate", "v2.grade")]);
    assert_eq!(gain(&one_with(&file, &how).unwrap()), (1, 1.0));
}

#[test]
fn two_lists_that_could_be_the_results_are_not_chosen_between() {
    let cases =
        json!([{"id": "a", "arm": "old", "score": 0}, {"id": "a", "arm": "new", "score": 1}]);
    let file = json!({"suites": [{"name": "dates", "score": 0.5, "cases": cases}]});
    assert_refused(one(&file), "those in suites or in suites.cases");
    let run = one_with(&file, &columns(&[("score", "suites.cases.score")])).unwrap();
    assert_eq!(gain(&run), (1, 1.0));
    assert_caveats(&run, &["--column case=suites.name"]);
    assert_refused(one(json!({"first": cases, "second": cases})), "those in first or in second");
}
