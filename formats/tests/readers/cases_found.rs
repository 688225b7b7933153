use evoledger_formats::cases::{Suite, is_eval_path, own_cases};

use crate::cases::{folder, ids};
use crate::runs::assert_refused;

fn evals(prompt: &str) -> String {
    format!(r#"{{"evals": [{{"id": 1, "prompt": "{prompt}", "expected_output": "Right"}}]}}"#)
}

#[test]
fn every_file_of_cases_is_found_and_their_ids_do_not_clash() {
    let routing = r#"[{"id": 1, "query": "Hi", "should_trigger": false}]"#;
    let files = folder(&[
        ("evals/evals.json", &evals("One")),
        ("evals/all.json", &evals("Two")),
        ("evals/copy.json", &evals("One")),
        ("evals/cases.yaml", "cases:\n  - {id: own, input: a, contains: b}"),
        ("evals/fired/prompt.md", "Go"),
        ("evals/fired/graders/a.md", "---\ntype: tool_used\ntool: Skill\n---\n"),
        ("skills/pdf/evals/evals.json", &evals("Three")),
        ("tests/trigger-evals.json", routing),
    ]);
    let suite = own_cases(&files).unwrap();
    let mut ids = ids(&suite);
    assert!(ids.remove(2).starts_with("eval-1-"));
    assert_eq!(ids, ["eval-1", "pdf/eval-1", "own", "routing-1", "fired"]);
    assert!(files.keys().all(|path| is_eval_path(path)));
    assert!(!["SKILL.md", "references/evals.md", "myevals/a.json"].into_iter().any(is_eval_path));
}

#[test]
fn other_files_are_passed_over_and_a_broken_file_of_cases_is_named() {
    let mut files = folder(&[
        ("evals/files/evals.json", "{ broken on purpose"),
        ("evals/iteration-1/evals.json", &evals("Old")),
        ("evals/run.json", r#"[{"query": "Hi", "should_trigger": true, "trigger_rate": 1}]"#),
        ("evals/data.csv", "id,question\n1,Why?\n"),
        ("evals/config.yml", "a: [b"),
        ("evals/other/prompt.md", "Another harness's"),
        ("data/list.json", &evals("Not in evals")),
    ]);
    assert_eq!(own_cases(&files).unwrap(), Suite::default());
    files.extend(folder(&[("evals/evals.json", r#"{"evals": ["#)]));
    assert_refused(own_cases(&files), "evals/evals.json: it is not valid JSON");
}
