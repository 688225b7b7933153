//! Recording labels: outside facts about an episode or candidate that the statistics need, such as
//! the action that would have been right.

use evoledger_schemas::episode::Intervention;
use evoledger_schemas::learning::{LabelRecorded, LockedResult, Subject};

use crate::error::{Error, ErrorCode, Result};
use crate::project::Project;
use crate::transaction::{Plan, Receipt, subject, write_one};

/// Facts for the statistics. Each part that is given replaces the earlier one.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Label {
    /// The action that would have been right.
    pub oracle: Option<Intervention>,
    /// The arm of a study.
    pub condition: Option<String>,
    /// For a candidate: its gain, from -1 to 1, on a locked test that was run elsewhere.
    pub locked_gain: Option<f64>,
    /// The candidate's mean loss in that test on behaviour that was to be preserved. By default, 0.
    pub locked_regression: Option<f64>,
    /// Where the label comes from.
    pub reason: Option<String>,
}

impl Project {
    /// Labels an episode or a candidate, by its id.
    pub fn label(&self, id: &str, label: &Label) -> Result<Receipt> {
        let invalid =
            |message: &str, hint: &str| Error::input(ErrorCode::InvalidInput, message, hint);
        let locked = label.locked_gain.map(|gain| LockedResult {
            gain,
            regression: label.locked_regression.unwrap_or_default(),
        });
        let is_of_request = label.oracle.is_some() || label.condition.is_some();
        if locked.is_none() && (!is_of_request || label.locked_regression.is_some()) {
            return Err(invalid(
                "the label is empty, or has a regression without a gain",
                "give --oracle, --condition or --locked-gain",
            ));
        } else if locked.is_some_and(|locked| !locked.is_in_range()) {
            return Err(invalid(
                "the locked result is out of range",
                "a gain is from -1 to 1, and a regression from 0 to 1",
            ));
        }
        let word = id.trim().to_lowercase();
        write_one(self, &subject("label", [id]), |snapshot| {
            let subject = match (word.parse(), word.parse()) {
                (Ok(_), _) if locked.is_some() => {
                    return Err(invalid(
                        "a locked result can label only a candidate, not an episode",
                        "give the candidate's id",
                    ));
                }
                (Ok(id), _) => Subject::Episode(snapshot.episode(id)?.id),
                (_, Ok(id)) => {
                    match snapshot.candidate(id)?.remit.as_ref().filter(|_| is_of_request) {
                        Some(remit) => {
                            let hint =
                                format!("give its oracle and condition to {}", remit.episode);
                            return Err(Error::input(
                                ErrorCode::InvalidInput,
                                format!("{id} is part of an episode"),
                                hint,
                            ));
                        }
                        None => Subject::Candidate(id),
                    }
                }
                _ => {
                    return Err(Error::input(
                        ErrorCode::NotFound,
                        format!("{id} is not the id of an episode or a candidate"),
                        "give an id such as e-1 or c-4",
                    ));
                }
            };
            let condition = label.condition.as_deref().map(str::parse).transpose()?;
            let reason = snapshot.content.add_reason(label.reason.as_deref())?;
            Ok(Plan::of(LabelRecorded { subject, oracle: label.oracle, condition, locked, reason }))
        })
    }
}
