use evoledger_formats::cases::{Suite, read_cases};
use serde_json::{Value, json};

use crate::cases::{assert_noted, folder, ids, read_one};

fn read(evals: &Value) -> Suite {
    let files = folder(&[
        ("SKILL.md", "---\nname: sums\n---\n"),
        ("evals/evals.json", &evals.to_string()),
        ("evals/files/sales.csv", "1,2"),
        ("evals/files/shop/src/main.py", "pass"),
        ("evals/files/shop/notes.md", "Hi"),
        ("evals/files/shop/expected_output.md", "3"),
    ]);
    read_cases(&files, "evals/evals.json").expect("it is read")
}

#[test]
fn the_expected_output_is_judged_or_shown_and_never_matched() {
    let suite = read(&json!({"skill_name": "sums", "evals": [
        {"id": 1, "prompt": "Add", "expected_output": "A total", "files": []},
        {"id": "b", "prompt": "Add up", "expected_output": "A sum", "must_have": ["x"],
         "assertions": ["Is short", {"name": "n", "text": "Is right"}, {"type": "contains", "value": "3"}]},
        {"id": 3, "prompt": "Nothing is checked"},
    ]}));
    assert_eq!(ids(&suite), ["eval-1", "b"]);
    let (first, second) = (&suite.cases[0].task, &suite.cases[1].task);
    assert_eq!(first.expectations, ["A total"]);
    assert!(first.reference.is_none() && first.outcomes("A total", None).is_empty());
    assert_eq!(second.expectations, ["Is short", "Is right"]);
    assert_eq!((second.reference.as_deref(), &*second.contains[0]), (Some("A sum"), "3"));
    assert_noted(&suite, "The case eval-3 is left out because it has no checks.");
    assert_noted(&suite, "count as not passed: must_have (in b).");
}

#[test]
fn a_bare_list_with_other_names_for_the_fields_is_read() {
    let suite = read(&json!([
        {"id": "a", "question": "Add", "expected_skill": "sums", "expected_script": null,
         "ground_truth": "A total", "expected_behavior": ["Adds"]},
        {"id": "b", "question": "Sing", "expected_skill": null, "ground_truth": "A song"},
    ]));
    let loads: Vec<_> = suite.cases.iter().map(|case| case.task.loads).collect();
    assert_eq!((loads, suite.notes), (vec![Some(true), Some(false)], vec![]));
}

#[test]
fn files_are_where_the_prompt_says_and_bring_no_answers() {
    let sales = json!(["evals/files/sales.csv"]);
    for (prompt, files, paths) in [
        ("Sum evals/files/sales.csv.", &sales, &["evals/files/sales.csv"][..]),
        ("求和./files/sales.csv文件", &sales, &["files/sales.csv"]),
        ("Sum these files", &sales, &["sales.csv"]),
        ("Sum `sales.csv`", &json!([{"path": "files/sales.csv"}]), &["sales.csv"]),
        ("Sum evals/files/sales.csv, see evals/evals.json", &json!([]), &["evals/files/sales.csv"]),
        ("Fix main.py", &json!(["evals/files/shop"]), &["notes.md", "src/main.py"]),
        ("Fix shop/", &json!(["evals/files/shop/"]), &["shop/notes.md", "shop/src/main.py"]),
        (
            "Sum s/evals/files/sales.csv",
            &json!(["s/evals/files/sales.csv"]),
            &["s/evals/files/sales.csv"],
        ),
    ] {
        let suite =
            read(&json!({"evals": [{"prompt": prompt, "files": files, "expectations": "x"}]}));
        assert_eq!(suite.cases[0].task.files.keys().collect::<Vec<_>>(), paths, "{prompt}");
    }
}

#[test]
fn a_case_whose_file_is_missing_or_holds_the_checks_is_left_out() {
    for (file, why) in [
        ("gone.pdf", "gone.pdf is missing"),
        ("../../outside", "is missing"),
        ("evals/evals.json", "holds checks"),
        ("evals", "holds the checks"),
        (".", "holds the checks"),
    ] {
        let suite =
            read(&json!({"evals": [{"prompt": "a", "files": [file], "expectations": "x"}]}));
        assert!(suite.cases.is_empty());
        assert_noted(&suite, why);
    }
}

#[test]
fn a_routing_case_keeps_its_id_when_another_is_put_before_it() {
    let add = json!({"query": "Add 1 and 2", "should_trigger": true});
    let sing = json!({"query": "Sing", "should_trigger": false});
    let one = read_one("any.json", &json!([add]).to_string()).unwrap();
    let two = read_one("any.json", &json!({"queries": [sing, add]}).to_string()).unwrap();
    assert_eq!(one.cases[0], two.cases[1]);
    assert!(two.cases[0].task.is_routing() && two.cases[0].task.loads == Some(false));
    assert_eq!(read_one("any.csv", "query,should_trigger\nAdd 1 and 2,true\n").unwrap(), one);
}
