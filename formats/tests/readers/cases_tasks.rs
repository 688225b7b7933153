use evoledger_formats::cases::{CASE_FILES_BYTES, CaseFile, NewCase, Task, drop_near_copies};

use crate::runs::assert_refused;

fn asking(input: &str) -> Task {
    Task { input: input.into(), ..Task::default() }
}

fn passes(task: &Task, answer: &str) -> Vec<bool> {
    task.outcomes(answer, None).iter().map(|outcome| outcome.passed).collect()
}

#[test]
fn a_task_with_only_the_first_fields_keeps_its_json_and_its_fingerprint() {
    let json = r#"{"input":"Which day?","expected":null,"equals":null,"contains":["Monday"],"regex":[],"json":false}"#;
    let task: Task = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&task).unwrap(), json);
    assert_eq!(task.fingerprint(), "task:98ff308888fe");
    let signed = Task { written_by: Some("a model".into()), ..task.clone() };
    assert_eq!(signed.fingerprint(), task.fingerprint());
    assert_ne!(Task { loads: Some(true), ..signed }.fingerprint(), task.fingerprint());
}

#[test]
fn the_expected_answer_is_a_check_only_when_there_is_no_other() {
    let task = Task { expected: Some("4".into()), ..asking("2+2") };
    assert_eq!((passes(&task, " 4\n"), passes(&task, "four")), (vec![true], vec![false]));
    assert_eq!(passes(&Task { json: true, ..task.clone() }, "5"), [true]);
    let judged = Task { expectations: vec!["It is right.".into()], ..task };
    assert!(judged.has_checks() && passes(&judged, "4").is_empty());
    assert!(!asking("2+2").has_checks());
}

#[test]
fn what_cannot_be_checked_is_not_passed() {
    let unrunnable = Task { cannot_run: vec!["python".into()], ..asking("Hi") };
    assert!(!unrunnable.has_checks());
    assert_eq!(passes(&unrunnable, ""), [false]);
    let routing = Task { loads: Some(false), ..asking("Hi") };
    assert!(routing.is_routing() && routing.needs_agent());
    assert_eq!(passes(&routing, ""), [false]);
    assert!(routing.outcomes("", Some(&Default::default()))[0].passed);
}

#[test]
fn files_must_stay_in_the_workspace_and_out_of_its_settings() {
    let with = |path: &str, bytes: &[u8]| Task {
        files: [(path.into(), CaseFile::new(bytes)), ("a".into(), CaseFile::new(b""))].into(),
        ..asking("Hi")
    };
    for path in ["../b", "/b", "b/../c", "", r"..\b", "C:b", ".git/config", "b/.Claude/x", "a/b"] {
        assert_refused(with(path, b"").check(), "its file");
    }
    assert_refused(with("b", &vec![0; CASE_FILES_BYTES as usize + 1]).check(), "4 MiB");
    let binary = with(".gitignore", b"\xff\0");
    assert!(binary.check().is_ok() && binary.needs_agent() && !with("b", b"text").needs_agent());
    let stored = serde_json::to_string(&binary).unwrap();
    assert_eq!(serde_json::from_str::<Task>(&stored).unwrap(), binary);
}

#[test]
fn a_near_copy_differs_in_nothing_that_matters() {
    const LONG: &str = "Write a short note to our landlord about a leak under our sink on 3 May";
    for (first, second, is_copy) in [
        ("Format 1 March", "  format 1 MARCH, please!", true),
        (LONG, &LONG.replace("short", "brief"), true),
        ("Format 1 March", "Format 2 March", false),
        ("Format 1 March", "Format 1 April", false),
        ("What is 2+2?", "What is 2-2?", false),
        (LONG, &LONG.replace('3', "4"), false),
        (LONG, &LONG.replace("Write", "Never write"), false),
        (LONG, &LONG.replace("short note", "long angry letter"), false),
    ] {
        let case = |input: &str| NewCase::new(input.into(), asking(input));
        let mut cases = vec![case(first), case(second)];
        assert_eq!(drop_near_copies(&mut cases, &[]), usize::from(is_copy), "{second}");
        assert_eq!(cases[0].id, first);
        assert_eq!(drop_near_copies(&mut vec![case(second)], &[first]), usize::from(is_copy));
    }
}

#[test]
fn one_prompt_with_other_files_is_no_copy() {
    let case = |text: &[u8]| {
        let files = [("a.txt".into(), CaseFile::new(text))].into();
        NewCase::new("id".into(), Task { files, ..asking("Summarise a.txt") })
    };
    assert_eq!(drop_near_copies(&mut vec![case(b"1"), case(b"2"), case(b"1")], &[]), 1);
}
