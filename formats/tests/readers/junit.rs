use crate::runs::*;

fn hard_pair(name: &str) -> evoledger_formats::evals::Paired {
    two(hard(&format!("{name}-old.xml")), hard(&format!("{name}-new.xml"))).expect("it is read")
}

#[test]
fn pytests_bare_repeats_are_failed_attempts() {
    let run = hard_pair("pytest-reruns");
    assert_eq!((trials(&run, 0), trials(&run, 1)), (vec![Some(0.0); 10], vec![Some(0.0); 30]));
    assert_caveats(&run, &["new: 10 tests ran again"]);
}

#[test]
fn each_of_surefires_attempts_is_a_trial() {
    let run = hard_pair("surefire-reruns");
    assert_eq!(run.cases["E::t0"].trials, [vec![Some(1.0)], vec![Some(1.0), Some(0.0), Some(0.0)]]);
    assert_eq!(gain(&run), (4, 1.0 / 3.0 - 1.0));
}

#[test]
fn repeats_are_told_apart_from_reruns_and_errors_stay_errors() {
    let teardown = r#"<error message="failed on teardown with x"/>"#;
    for (count, entries, expected) in [
        (2, vec!["", ""], vec![Some(1.0), Some(1.0)]),
        (1, vec!["", ""], vec![Some(0.0), Some(1.0)]),
        (1, vec!["", "<error/>"], vec![None, None]),
        (2, vec!["", teardown], vec![Some(0.0), None]),
        (1, vec!["<failure/>", teardown], vec![Some(0.0)]),
        (1, vec!["<flakyError/>"], vec![Some(1.0), None]),
        (1, vec!["<failure/><rerunFailure/><rerunError/>"], vec![Some(0.0), Some(0.0), None]),
    ] {
        let tests = entries
            .iter()
            .map(|inner| format!(r#"<testcase classname="a" name="b">{inner}</testcase>"#));
        let file = format!(
            r#"<testsuite name="pytest" tests="{count}">{}</testsuite>"#,
            tests.collect::<String>()
        );
        let run = two(hard("junit-nameless-old.xml"), &file).unwrap();
        assert_eq!(trials(&run, 1), expected, "{file}");
    }
}

#[test]
fn one_name_in_two_suites_is_two_cases() {
    let run = hard_pair("junit-suites");
    assert_eq!(Vec::from_iter(run.cases.keys()), ["dates::works", "money::works"]);
    assert_eq!(trials(&run, 1), [Some(1.0), Some(0.0)]);
}

#[test]
fn a_test_with_no_namesake_has_the_name_that_ledgers_know_it_by() {
    let file = r#"<testsuite name="outer"><testsuite name="s">
        <testcase name="a"/><testcase classname="" name="b"/></testsuite></testsuite>"#;
    assert_eq!(
        Vec::from_iter(
            two(file, file.replace("/>", "><failure/></testcase>")).unwrap().cases.keys()
        ),
        ["b", "s::a"]
    );
}

#[test]
fn a_nameless_test_is_left_out_with_a_warning() {
    let run = hard_pair("junit-nameless");
    assert_eq!((run.cases.len(), gain(&run)), (1, (1, 1.0)));
    assert_caveats(&run, &["old: 1 test had no name", "new: 1 test had no name"]);
}

#[test]
fn a_file_with_nothing_to_score_says_why() {
    let skipped = r#"<testsuite><testcase name="b"><skipped/></testcase></testsuite>"#;
    assert_refused(one(skipped), "every test in it was skipped");
    assert_refused(one("<testsuite><testcase/></testsuite>"), "none of its tests has a name");
}
