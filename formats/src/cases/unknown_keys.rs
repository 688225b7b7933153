//! Keys of a case that evoledger does not know. A column such as `Remarks` is harmless, but a
//! misspelled `contains` would freeze a case without its check.

use serde_json::Value;

use super::own_layout::{EXPECTED, ID, INPUT, LAYOUT};
use crate::error::{Error, Result};
use crate::text::bare_name;

/// The keys that change how a case is scored or counted, and are unlikely in an unrelated heading.
const SETTINGS: &[&str] = &[
    "expected",
    "equals",
    "contains",
    "regex",
    "json",
    "slice",
    "critical",
    "deterministic",
    "expectations",
];

/// Fails if an unknown key may have been meant to do something: it resembles a real key, or it holds
/// a list or a mapping, as other tools' checks do.
pub(super) fn require_harmless(at: &str, key: &str, value: &Value) -> Result<()> {
    let name = bare_name(key);
    let is_misspelling = |real: &&&str| edits(&name, real) <= if real.len() > 6 { 2 } else { 1 };
    let resembled = [SETTINGS, ID, INPUT, EXPECTED]
        .into_iter()
        .flatten()
        .find(is_misspelling)
        .or_else(|| SETTINGS.iter().find(|real| name.contains(*real)));
    let hint = match resembled {
        Some(real) => format!("if you meant {real}, call it that; if not, call it notes"),
        None if value.is_array() || value.is_object() => LAYOUT.to_owned(),
        None => return Ok(()),
    };
    Err(Error::at(at, format!("{key} is not a key of a case"), hint))
}

/// Counts the letters to add, drop, change or swap with a neighbour to turn one word into the other.
fn edits(from: &str, to: &str) -> usize {
    let from: Vec<_> = from.chars().collect();
    let to: Vec<_> = to.chars().collect();
    // `table[i][j]` is the count for the first `i` letters of `from` and the first `j` of `to`.
    let mut table: Vec<Vec<usize>> = vec![(0..=to.len()).collect()];
    for i in 1..=from.len() {
        let mut row = vec![i];
        for j in 1..=to.len() {
            let changed = table[i - 1][j - 1] + usize::from(from[i - 1] != to[j - 1]);
            let mut least = changed.min(table[i - 1][j] + 1).min(row[j - 1] + 1);
            if i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1] {
                least = least.min(table[i - 2][j - 2] + 1);
            }
            row.push(least);
        }
        table.push(row);
    }
    table[from.len()][to.len()]
}
