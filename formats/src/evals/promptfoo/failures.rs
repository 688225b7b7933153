//! Telling a trial that promptfoo could not run or grade from one that failed its assertions. It
//! gives both a score of 0, and fills the field `error` for both.

use serde_json::Value;

/// The values of `failureReason` for a failed assertion and for a provider's error.
const ASSERTION_FAILED: u64 = 1;
const PROVIDER_ERROR: u64 = 2;

/// How promptfoo begins the reason of a grade when the judge gave none. The CSV and older versions
/// have no other sign of it.
const NO_GRADE: &[&str] = &[
    "API call error:",
    "API error:",
    "Could not extract JSON from ",
    "Could not perform remote grading:",
    "llm-rubric produced malformed response",
    "Scoring function error:",
];

/// Whether a row has no result for `scorer`, because the provider or a judge failed.
pub(super) fn is_error(row: &Value, scorer: &str) -> bool {
    let grade = &row["gradingResult"];
    let is_ungraded =
        grade.is_null() && !row["error"].is_null() && row["failureReason"] != ASSERTION_FAILED;
    // A metric whose own assertions were all graded is sound, whatever befell the others.
    let mut own = parts(grade).filter(|part| part["assertion"]["metric"] == scorer).peekable();
    let is_metric = !super::TOTALS.contains(&scorer) && own.peek().is_some();
    let judge_failed = if is_metric { own.any(lacks_grade) } else { lacks_grade(grade) };
    row["failureReason"] == PROVIDER_ERROR || is_ungraded || judge_failed
}

/// Whether the reason of a failed grade says that the judge gave no grade at all.
pub(super) fn is_judge_failure(reason: &str) -> bool {
    reason == "No output" || NO_GRADE.iter().any(|start| reason.starts_with(start))
}

fn lacks_grade(grade: &Value) -> bool {
    grade["metadata"]["graderError"] == true
        || (grade["pass"] == false && grade["reason"].as_str().is_some_and(is_judge_failure))
        || parts(grade).any(lacks_grade)
}

fn parts(grade: &Value) -> impl Iterator<Item = &Value> {
    grade["componentResults"].as_array().into_iter().flatten()
}
