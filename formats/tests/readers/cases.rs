//! evoledger's own layout, and what the tests of the other layouts share.

use std::collections::BTreeMap;

use evoledger_formats::cases::{
    Call, CaseFile, Check, NewCase, Suite, Target, Task, Times, read_cases, write_cases,
};
use evoledger_formats::error::Result;
use evoledger_schemas::evidence::Slice;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::runs::assert_refused;

pub(crate) fn folder(files: &[(&str, &str)]) -> BTreeMap<String, Vec<u8>> {
    files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect()
}

pub(crate) fn read_one(path: &str, text: &str) -> Result<Suite> {
    read_cases(&folder(&[(path, text)]), path)
}

pub(crate) fn ids(suite: &Suite) -> Vec<&str> {
    suite.cases.iter().map(|case| case.id.as_str()).collect()
}

#[track_caller]
pub(crate) fn assert_noted(suite: &Suite, text: &str) {
    assert!(suite.notes.iter().any(|note| note.contains(text)), "{:#?}", suite.notes);
}

#[test]
fn a_column_of_remarks_is_left_out_with_a_note() {
    let sheet = "ID,Input,Contains,Remarks,Date,Tags\na,Which day?,Monday,Ask Ana,3 March,easy\n";
    let suite = read_one("cases.csv", sheet).unwrap();
    assert_eq!(ids(&suite), ["a"]);
    assert_eq!(suite.cases[0].task.contains, ["Monday"]);
    assert_eq!(suite.notes, ["Left out, as no part of a case: Date, Remarks, Tags."]);
    let unchecked = read_one("cases.csv", "id,input,notes\na,b,c\n").unwrap();
    assert_eq!((unchecked.cases.len(), unchecked.notes.len()), (1, 0));
}

#[test]
fn a_near_miss_of_a_real_key_is_refused() {
    for (heading, meant) in [
        ("Contians", "contains"),
        ("equal", "equals"),
        ("regexp", "regex"),
        ("Critcal", "critical"),
        ("Expected output", "expected"),
        ("not_contains", "contains"),
    ] {
        let sheet = format!("id,input,{heading}\na,b,c\n");
        assert_refused(read_one("cases.csv", &sheet), &format!("if you meant {meant},"));
    }
    assert_refused(
        read_one("cases.yaml", "- {id: a, input: b, assert: [c]}"),
        "assert is not a key",
    );
}

#[test]
fn a_reference_is_the_expected_answer_unless_there_are_expectations() {
    let yaml =
        "- {id: a, input: b, reference: c}\n- {id: d, input: e, reference: f, expectations: g}";
    let cases = read_one("cases.yaml", yaml).unwrap().cases;
    assert_eq!((cases[0].task.expected.as_deref(), &cases[0].task.reference), (Some("c"), &None));
    assert_eq!((&cases[1].task.expected, cases[1].task.reference.as_deref()), (&None, Some("f")));
}

fn nasty_text(chance: &mut StdRng) -> String {
    const PIECES: &[&str] = &[
        "a",
        "word",
        " ",
        "  ",
        "\n",
        "\n",
        "\n\n",
        "\t",
        "\r",
        "\r\n",
        "\0",
        ": ",
        " #1",
        "# ",
        "- ",
        "---",
        "...",
        "\"",
        "'",
        "\\",
        "|",
        ">",
        "~",
        "null",
        "007",
        "no",
        "&a",
        "*a",
        "{",
        "[",
        ",",
        "%",
        "é",
        "日本",
        "🙂",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
        "\u{fffd}",
        "\u{7f}",
        "\nid,input\n",
        "\nquery,should_trigger\n",
        "? ",
        "!",
    ];
    let mut pieces: Vec<_> = (0..chance.random_range(0..7))
        .map(|_| *PIECES.choose(chance).expect("there is a choice"))
        .collect();
    pieces.insert(chance.random_range(0..=pieces.len()), "x");
    pieces.concat()
}

fn nasty_case(chance: &mut StdRng) -> NewCase {
    let texts = |chance: &mut StdRng| -> Vec<_> {
        (0..chance.random_range(0..3)).map(|_| nasty_text(chance)).collect()
    };
    let call = Call { tool: nasty_text(chance), input: Some(r#""a":\s"#.into()) };
    let pattern = Check::Pattern {
        pattern: regex::escape(&nasty_text(chance)),
        target: Target::File(nasty_text(chance)),
        times: Times { min: 2, max: Some(5) },
    };
    let mut checks = vec![
        Check::AnyOf {
            checks: vec![pattern, Check::Tool { call: call.clone(), times: Times::NEVER }],
        },
        Check::Order { before: call.clone(), after: call },
        Check::File { path: nasty_text(chance), times: Times::SOME },
    ];
    checks.truncate(chance.random_range(0..4));
    let mut files = vec![
        ("a b/#c.txt".to_owned(), CaseFile::new(nasty_text(chance).as_bytes())),
        ("type".to_owned(), CaseFile::new(&[0xff, chance.random()])),
        (vec!["\"".repeat(200); 4].join("/"), CaseFile::new(b"")),
    ];
    files.truncate(chance.random_range(0..4));
    let task = Task {
        input: nasty_text(chance),
        expected: texts(chance).pop(),
        equals: texts(chance).pop(),
        contains: texts(chance),
        regex: texts(chance).iter().map(|text| regex::escape(text)).collect(),
        json: chance.random(),
        files: files.into_iter().collect(),
        expectations: texts(chance),
        reference: texts(chance).pop(),
        checks,
        loads: *[None, Some(true), Some(false)].choose(chance).expect("there is a choice"),
        cannot_run: texts(chance),
        weights: BTreeMap::new(),
        brought_by: None,
        written_by: texts(chance).pop(),
    };
    let mut case = NewCase::new(nasty_text(chance), task);
    case.settings.slice = *[None, Some(Slice::HeldOut), Some(Slice::Trigger)]
        .choose(chance)
        .expect("there is a choice");
    case.settings.critical =
        *[None, Some(true), Some(false)].choose(chance).expect("there is a choice");
    case
}

#[test]
fn written_cases_are_read_back_equal() {
    for seed in 0..500 {
        let mut chance = StdRng::seed_from_u64(seed);
        let cases = [nasty_case(&mut chance), nasty_case(&mut chance)];
        let yaml = write_cases(&cases, &nasty_text(&mut chance));
        let suite = read_one("cases.yaml", &yaml).unwrap_or_else(|e| panic!("{seed}: {e}\n{yaml}"));
        assert_eq!(suite.cases, cases, "seed {seed}:\n{yaml}");
    }
}

#[test]
fn written_cases_are_plain_to_read() {
    let task = Task {
        input: "Sum these:\n1\n2".into(),
        expectations: vec!["It says 3.".into()],
        written_by: Some("small-model".into()),
        ..Task::default()
    };
    assert_eq!(
        write_cases(&[NewCase::new("sum".into(), task)], "Drafts."),
        "# Drafts.\ncases:\n  - id: sum\n    written_by: small-model\n    input: |-\n      \
         Sum these:\n      1\n      2\n    expectations:\n      - It says 3.\n"
    );
}
