use serde_json::json;

use crate::runs::*;

#[test]
fn the_counts_win_over_a_rate_that_contradicts_them() {
    let run = one(hard("benchmark-rate-contradicts-counts.json")).unwrap();
    assert_eq!(gain(&run), (6, 0.0));
    assert_caveats(&run, &["6 runs had a pass_rate at odds"]);
}

#[test]
fn a_figure_that_the_script_filled_in_as_zero_is_not_believed() {
    for ((rate, passed, failed, total), verdicts, expected) in [
        ((0.0, 0, 0, 0), json!([]), None),
        ((0.0, 0, 0, 0), json!([{"passed": true}, {"passed": false}]), Some(0.5)),
        ((0.0, 1, 3, 0), json!([]), Some(0.25)),
        ((0.75, 0, 0, 4), json!([]), Some(0.75)),
        ((0.67, 2, 1, 3), json!([]), Some(2.0 / 3.0)),
    ] {
        let result = json!({"pass_rate": rate, "passed": passed, "failed": failed, "total": total});
        let runs = ["old_skill", "with_skill"].map(|arm| json!({"eval_id": 1, "configuration": arm, "result": result, "expectations": verdicts}));
        assert_eq!(trials(&one(json!({"runs": runs})).unwrap(), 0), [expected], "{result}");
    }
}

#[test]
fn a_run_that_one_arm_lacks_gets_a_caveat() {
    let read = |counts: [[usize; 2]; 2]| {
        let mut runs = Vec::new();
        for (case, counts) in counts.into_iter().enumerate() {
            for (arm, count) in ["old_skill", "with_skill"].into_iter().zip(counts) {
                let run =
                    json!({"eval_id": case, "configuration": arm, "result": {"pass_rate": 1.0}});
                runs.extend(vec![run; count]);
            }
        }
        one(json!({"runs": runs})).unwrap()
    };
    assert_caveats(&read([[2, 2], [1, 1]]), &[]);
    assert_caveats(&read([[2, 1], [2, 1]]), &["2 cases had fewer runs in one arm"]);
}
