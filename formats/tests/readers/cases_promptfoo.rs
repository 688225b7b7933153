use evoledger_formats::cases::{own_cases, read_cases, write_cases};

use crate::cases::{assert_noted, folder, read_one};

#[test]
fn each_assertion_passes_what_it_does_in_promptfoo() {
    for (assertion, good, bad) in [
        ("type: equals, value: 007", "007", "7"),
        ("type: not-equals, value: a", "ab", "a"),
        ("type: icontains, value: a.b", "A.B", "axb"),
        ("type: not-contains, value: a", "A", "a"),
        ("type: starts-with, value: a", "ab", "ba"),
        ("type: not-regex, value: '\\d'", "a", "1"),
        ("type: contains-any, value: [a, b]", "b", "c"),
        ("type: not-contains-any, value: [a, b]", "c", "b"),
        ("type: icontains-all, value: 'a, b'", "BA", "a"),
        ("type: not-contains-all, value: [a, b]", "a", "ab"),
        ("type: is-json", "{}", "{"),
        ("type: assert-set, assert: [{type: contains, value: '{{q}}'}]", "Hi", "Ho"),
    ] {
        let yaml = format!("- vars: {{q: Hi}}\n  assert: [{{{assertion}}}]");
        let task = &read_one("tests.yaml", &yaml).unwrap().cases[0].task;
        let passes = |answer| task.outcomes(answer, None).iter().all(|outcome| outcome.passed);
        assert!(passes(good) && !passes(bad) && !task.needs_agent(), "{assertion}");
    }
}

#[test]
fn an_answer_that_fails_the_weighty_check_scores_low_however_many_light_ones_it_passes() {
    let yaml = "- vars: {q: Hi}\n  assert:
  - {type: contains-all, value: [poli, te]}
  - {type: contains, value: RIGHT, weight: 8}
  - {type: assert-set, assert: [{type: contains, value: brief, weight: 9}]}";
    let cases = read_one("tests.yaml", yaml).unwrap().cases;
    let task = &cases[0].task;
    let scores = ["RIGHT", "WRONG polite brief"].map(|it| task.score(&task.outcomes(it, None)));
    assert_eq!(scores, [Some(0.8), Some(0.2)]);
    assert_eq!(read_one("cases.yaml", &write_cases(&cases, "")).unwrap().cases, cases);
    for weights in ["{contains.2: 1}", "{contains.1: 0}", "{contains.1: -1}", "[2]"] {
        let own = format!("- {{id: a, input: Hi, contains: x, weights: {weights}}}");
        assert!(read_one("cases.yaml", &own).is_err(), "{weights}");
    }
}

const CONFIG: &str = "
prompts: [file://build.js, file://prompt.txt]
defaultTest:
  vars: {tone: dry, skill: file://../SKILL.md}
  assert: [{type: javascript, value: file://check.js}]
tests:
  - file://tests/*.yaml
  - file://more.csv
  - {description: only code, vars: {topic: tea}}
  - {vars: {topic: file://gone.txt}, assert: [{type: contains, value: a}]}
";

#[test]
fn a_config_gives_its_prompt_and_defaults_to_the_tests_that_it_draws_in() {
    let files = folder(&[
        ("SKILL.md", "The live text"),
        ("evals/promptfooconfig.yaml", CONFIG),
        ("evals/prompt.txt", "{{skill}}\nA {{ tone }} joke on {{topic}}\n"),
        (
            "evals/tests/a.yaml",
            "- vars: {topic: cats}\n  assert: [{type: llm-rubric, value: Funny}]",
        ),
        ("evals/more.csv", "topic,tone,__expected\ndogs,kind,icontains: dog\n"),
    ]);
    let suite = read_cases(&files, "evals/promptfooconfig.yaml").unwrap();
    let inputs: Vec<_> = suite.cases.iter().map(|case| case.task.input.as_str()).collect();
    assert_eq!(inputs, ["A dry joke on cats", "A kind joke on dogs"]);
    assert_eq!(suite.cases[0].task.expectations, ["Funny"]);
    assert_eq!(suite.cases[1].task.cannot_run, ["javascript"]);
    assert_noted(&suite, "\"only code\" is left out because evoledger can run none");
    assert_noted(&suite, "gone.txt is missing");
    assert_eq!(own_cases(&files).unwrap(), suite);
}

#[test]
fn a_skills_own_tests_are_not_taken_from_where_the_agent_could_read_them() {
    let files = folder(&[
        ("promptfooconfig.yaml", "prompts: '{{q}}'\ntests: file://tests.yaml"),
        ("tests.yaml", "- {vars: {q: Hi}, assert: [{type: contains, value: Ho}]}"),
    ]);
    assert_eq!(read_cases(&files, "promptfooconfig.yaml").unwrap().cases.len(), 1);
    let own = own_cases(&files).unwrap();
    assert!(own.cases.is_empty());
    assert_noted(&own, "outside evals/");
}
