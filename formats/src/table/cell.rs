//! What one cell says.

use evoledger_schemas::evidence::Slice;

use crate::text::bare_name;

/// A cell that should hold a score.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    /// A score on whatever scale the file uses.
    Number(f64),
    /// A score that is already from 0 to 1: a percentage, or a pass or a fail.
    Share(f64),
    /// The trial did not finish.
    Error,
    /// There was no trial.
    Blank,
}

fn tidy(text: &str) -> String {
    // Excel writes ="1" or '1 to keep a cell as it is.
    let text = text.trim().trim_start_matches(['\'', '=']).trim_matches('"');
    text.chars()
        .filter(|c| !c.is_whitespace())
        .map(|c| if c == '\u{2212}' { '-' } else { c })
        .collect()
}

/// A number with a decimal point or a decimal comma, and no thousands separator.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    let text = tidy(text).replace(',', ".");
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Reads a cell as a score: a number, a percentage, or a word such as `pass`, `skipped` or
/// `timeout`. Returns `None` for anything else.
pub fn parse_score(text: &str) -> Option<Reading> {
    let text = tidy(text).to_lowercase();
    if let Some(percent) = text.strip_suffix('%') {
        // Parsing `57e-2` gives exactly the same float as `0.57`, which dividing by 100 may not.
        return parse_number(&format!("{percent}e-2")).map(Reading::Share);
    }
    Some(match text.as_str() {
        "" | "-" | "\u{2013}" | "\u{2014}" | "skip" | "skipped" => Reading::Blank,
        "pass" | "passed" | "true" | "yes" | "correct" | "\u{2713}" | "\u{2705}" => {
            Reading::Share(1.0)
        }
        "fail" | "failed" | "false" | "no" | "incorrect" | "\u{2717}" | "\u{274c}" => {
            Reading::Share(0.0)
        }
        "error" | "errored" | "err" | "timeout" | "crash" | "crashed" | "nan" | "na" | "n/a"
        | "#n/a" | "null" | "none" => Reading::Error,
        _ => Reading::Number(parse_number(&text)?),
    })
}

/// Reads a cell as yes or no. Returns `Some(None)` if it is blank, and `None` if it is unreadable.
pub(crate) fn parse_flag(text: &str) -> Option<Option<bool>> {
    match tidy(text).to_lowercase().as_str() {
        "" => Some(None),
        "true" | "yes" | "y" | "1" | "1.0" | "x" | "on" => Some(Some(true)),
        "false" | "no" | "n" | "0" | "0.0" | "off" => Some(Some(false)),
        _ => None,
    }
}

/// Reads a cell as a slice. Returns `Some(None)` if it is blank, and `None` if it is unreadable.
pub(crate) fn parse_slice(text: &str) -> Option<Option<Slice>> {
    Some(Some(match bare_name(text).as_str() {
        "" if text.trim().is_empty() => return Some(None),
        "heldout" | "holdout" => Slice::HeldOut,
        "challenge" => Slice::Challenge,
        "regression" => Slice::Regression,
        "trigger" => Slice::Trigger,
        _ => return None,
    }))
}
