//! Comparing the audit rows in a bundle with the rows derived again from the bundle's log.
//!
//! Data must match exactly. Wording may differ, since another release may have written the bundle.

use evoledger_schemas::Seq;
use serde_json::{Map, Value};

use super::bundle::bad_bundle;
use crate::audit::export::bundle::ROWS;
use crate::error::{Error, Result};

/// The one field of a row that is wording, and not data.
const WORDING: &str = "detail";

/// The fields that every release has written. One that is added later is absent from older bundles, so
/// it does not belong here.
const REQUIRED: [&str; 26] = [
    "seq",
    "at",
    "actor",
    "action",
    "skill",
    "reason",
    "detail",
    "candidate",
    "author",
    "skill_id",
    "root",
    "path",
    "base",
    "hash",
    "channel",
    "claimed_at",
    "key",
    "record",
    "verdict",
    "scorecard",
    "episode",
    "motion",
    "approvers",
    "exceptions",
    "claim",
    "export",
];

type Fields = Map<String, Value>;

/// Fails unless the `given` lines have the same data as the `derived` ones. Returns the records whose
/// rows are worded differently.
pub(super) fn compare_rows(given: &[u8], derived: &[u8]) -> Result<Vec<Seq>> {
    let mut given = given.split_inclusive(|byte| *byte == b'\n');
    let mut reworded = Vec::new();
    for (number, line) in (1..).zip(derived.split_inclusive(|byte| *byte == b'\n')) {
        let derived = parse_row(line).ok_or_else(Error::inconsistent)?;
        let seq = Seq(derived["seq"].as_u64().unwrap_or_default());
        let row = given.next().and_then(parse_row).filter(|row| has_same_data(row, &derived));
        let row = row.ok_or_else(|| {
            bad_bundle(format!(
                "row {number} should be that of seq {seq}, and is missing or altered"
            ))
            .at(seq)
        })?;
        if row[WORDING] != derived[WORDING] {
            reworded.push(seq);
        }
    }
    match given.next() {
        Some(_) => Err(bad_bundle(format!("{ROWS} has more than the chain gives"))),
        None => Ok(reworded),
    }
}

/// Parses one line. Returns `None` if the line is longer than its fields written out again, as it
/// is when a field comes twice: another program might then show the value that was not checked.
fn parse_row(line: &[u8]) -> Option<Fields> {
    let fields: Fields = serde_json::from_slice(line).ok()?;
    (serde_json::to_vec(&fields).ok()?.len() == line.strip_suffix(b"\n")?.len()).then_some(fields)
}

fn has_same_data(given: &Fields, derived: &Fields) -> bool {
    // A number could be spelled shorter than it is printed, and so make room for a repeated field.
    matches!(given.get(WORDING), Some(Value::String(_) | Value::Null))
        && REQUIRED.iter().all(|name| given.contains_key(*name))
        && given.iter().all(|(name, value)| name == WORDING || derived.get(name) == Some(value))
}
