use serde_json::{Value, json};

use super::*;
use crate::findings::testing::as_saved;

fn log(run: &Value) -> String {
    format!("{:#}", json!({"version": "2.1.0", "runs": [run]}))
}

fn with_result(result: &Value) -> String {
    let rules = json!([
        {"id": "A", "defaultConfiguration": {"level": "error"},
         "messageStrings": {"m": {"text": "{0} in {{x}}"}}},
        {"id": "B", "properties": {"security-severity": "7.5"}},
    ]);
    log(&json!({
        "tool": {"driver": {"name": "scan", "rules": rules}},
        "artifacts": [{"location": {"uri": "SKILL.md"}}],
        "results": [result],
    }))
}

fn read(result: &Value) -> Option<Finding> {
    let files = ["SKILL.md", "sub/SKILL.md", "a b.py"];
    read_sarif(with_result(result).as_bytes(), &files).unwrap().remove(0).findings.pop()
}

#[test]
fn severity_comes_from_the_result_or_else_from_its_rule() {
    use Severity::{High, Note};
    for (result, severity) in [
        (json!({"level": "error"}), Some(High)),
        (json!({"ruleId": "A"}), Some(High)),
        (json!({"ruleId": "A/part", "ruleIndex": -1}), Some(High)),
        (json!({"ruleIndex": 0}), Some(High)),
        (json!({"ruleId": "B", "level": "warning"}), Some(High)),
        (json!({"ruleId": "B", "properties": {"security-severity": 6.9}}), Some(Note)),
        (json!({"ruleId": "A", "level": "note"}), Some(Note)),
        (json!({"ruleId": "A", "kind": "informational"}), Some(Note)),
        (json!({"ruleId": "unknown"}), Some(Note)),
        (json!({"ruleId": "A", "suppressions": []}), Some(High)),
        (json!({"ruleId": "A", "suppressions": [{"status": "underReview"}]}), Some(High)),
        (json!({"ruleId": "A", "suppressions": [{"status": "accepted"}]}), None),
        (json!({"ruleId": "A", "suppressions": [{"kind": "external"}]}), None),
        (json!({"ruleId": "A", "suppressions": [{"kind": "inSource"}]}), Some(High)),
        (json!({"ruleId": "A", "kind": "pass"}), None),
        (json!({"ruleId": "A", "baselineState": "absent"}), None),
    ] {
        assert_eq!(read(&result).map(|finding| finding.severity), severity, "{result}");
    }
}

#[test]
fn a_result_is_placed_in_the_skill_and_its_message_is_filled_in() {
    for (artifact, file) in [
        (json!({"uri": "skills/pdf/SKILL.md"}), "SKILL.md"),
        (json!({"uri": "file:///work/pdf/sub/SKILL.md"}), "sub/SKILL.md"),
        (json!({"uri": "./a%20b.py"}), "a b.py"),
        (json!({"uri": "C:\\pdf\\a b.py"}), "a b.py"),
        (json!({"uri": "x/NOT-SKILL.md"}), "x/NOT-SKILL.md"),
        (json!({"index": 0}), "SKILL.md"),
    ] {
        let place = json!({"artifactLocation": artifact, "region": {"startLine": 3}});
        let result = json!({
            "ruleIndex": 0,
            "message": {"id": "m", "arguments": ["eval"]},
            "locations": [{"physicalLocation": place}],
        });
        assert_eq!(read(&result).unwrap().to_string(), format!("{file}:3: A: eval in {{x}}"));
    }
}

#[test]
fn a_scan_that_did_not_finish_is_never_clean() {
    let tool = json!({"driver": {"name": "scan"}});
    let failed = json!([{"executionSuccessful": false}]);
    let clean = log(&json!({"tool": tool, "results": []}));
    assert_eq!(read_sarif(clean.as_bytes(), &[]).unwrap()[0].findings, []);
    for text in [
        log(&json!({"tool": tool})),
        log(&json!({"tool": tool, "results": null})),
        log(&json!({"tool": tool, "results": [], "invocations": failed})),
        json!({"version": "2.1.0", "runs": []}).to_string(),
        clean.replace("2.1.0", "1.0.0"),
        clean.trim_end_matches('}').to_owned(),
    ] {
        assert!(is_sarif(text.as_bytes()) && read_sarif(text.as_bytes(), &[]).is_err(), "{text}");
    }
}

#[test]
fn a_log_is_recognised_and_read_however_it_was_saved() {
    let text = with_result(&json!({"ruleId": "A"}));
    for bytes in as_saved(&text) {
        assert!(is_sarif(&bytes));
        assert_eq!(read_sarif(&bytes, &[]).unwrap(), read_sarif(text.as_bytes(), &[]).unwrap());
    }
    for other in ["case,runs\n", r#"{"runs": [{"score": 1}]}"#, &format!(r#"{{"output": {text}}}"#)]
    {
        assert!(!is_sarif(other.as_bytes()), "{other}");
    }
}
