use evoledger_formats::cases::{NewCase, parse_cases};

use crate::runs::assert_refused;

#[test]
fn a_column_of_remarks_is_left_out_with_a_note() {
    let sheet = "ID,Input,Contains,Remarks,Date,Tags\na,Which day?,Monday,Ask Ana,3 March,easy\n";
    let cases = parse_cases(sheet.as_bytes()).unwrap();
    assert_eq!((cases[0].id.as_str(), &cases[0].task.contains), ("a", &vec!["Monday".to_owned()]));
    let note = NewCase::ignored_note(&cases).unwrap();
    assert_eq!(note, "Left out, as no part of a case: Date, Remarks, Tags.");
    assert_eq!(NewCase::ignored_note(&parse_cases(b"id,input,notes\na,b,c\n").unwrap()), None);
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
        assert_refused(parse_cases(sheet.as_bytes()), &format!("if you meant {meant},"));
    }
    assert_refused(parse_cases(b"- {id: a, input: b, assert: [c]}"), "assert is not a key");
}
