use std::path::Path;

use evoledger_formats::evals::{CandidateKind, EvalFiles, Paired};
use serde_json::{Value, json};

use crate::runs::*;

fn report(name: &str) -> Value {
    parsed(&fixture(&format!("eval-outputs/claude-plugin-eval/{name}.json")))
}

#[test]
fn two_files_are_compared_by_their_runs_with_the_plugin() {
    let run = two(report("baseline"), report("candidate")).unwrap();
    assert_eq!(gain(&run), (8, 0.75));
    assert!(run.cost.incumbent.is_some() && run.cost.candidate.is_some());
    assert_caveats(&run, &[]);
    let run = two(report("baseline"), report("candidate-one-error")).unwrap();
    assert_eq!((gain(&run).0, &run.cases["date-8"].trials[1]), (7, &vec![None]));
}

#[test]
fn one_file_is_enough_only_for_a_new_skill() {
    let read = |kind| {
        let file = (Path::new("report"), report("candidate").to_string().into());
        Paired::from_file(file, &EvalFiles::default(), Some(kind))
    };
    assert_eq!(gain(&read(CandidateKind::New).unwrap()), (8, 1.0));
    assert_refused(read(CandidateKind::Rewrite), "--incumbent FILE --candidate FILE");
}

#[test]
fn a_run_that_was_not_fully_graded_is_an_error() {
    let threw =
        |scored| json!([{"scored": scored, "explanation": "grader threw: judge call failed"}]);
    for (key, value, expected) in [
        ("error", json!("timed out after 300s"), None),
        ("aborted", json!({"reason": "bad input"}), None),
        ("skippedPaidGraders", json!(true), None),
        ("graders", threw(true), None),
        ("graders", threw(false), Some(1.0)),
    ] {
        let mut new = report("candidate");
        new["cases"][0]["arms"]["with"][0][key] = value;
        assert_eq!(trials(&two(report("baseline"), new).unwrap(), 1)[0], expected, "{key}");
    }
}

#[test]
fn a_partial_or_unlike_run_is_refused() {
    for (pointer, value, problem) in [
        ("/partial", json!(true), "did not finish"),
        ("/suite/ablation", json!("none"), "different scorers"),
        ("/cases/0/promptMarkdown", json!("Another task"), "not the same task"),
    ] {
        let mut new = report("candidate");
        *new.pointer_mut(pointer).unwrap() = value;
        assert_refused(two(report("baseline"), new), problem);
    }
}
