//! Signing an exception off: a person who had no part in it says on record that they have reviewed it.

use std::collections::BTreeSet;

use evoledger_schemas::Seq;
use evoledger_schemas::payload::ExceptionSignedOff;

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, check_plan, subject, write_one};
use crate::views::{has_failed_control, sign_off_of};

impl Project {
    /// Signs off the failed controls in these records.
    pub fn sign_off(&self, records: &[Seq], reason: &str) -> Result<Receipt> {
        write_one(self, &subject("sign off", records), |snapshot| {
            plan_sign_off(snapshot, records, reason)
        })
    }

    /// Fails as [`Self::sign_off`] would now. Nothing is recorded.
    pub fn check_sign_off(&self, record: Seq) -> Result<()> {
        check_plan(self, |snapshot| plan_sign_off(snapshot, &[record], "a reason"))
    }
}

fn plan_sign_off(snapshot: &Snapshot<'_>, records: &[Seq], reason: &str) -> Result<Plan> {
    let state = snapshot.state;
    let reason = snapshot.content.add_prose("reason", reason)?;
    let hint = "see them with `evoledger audit --exceptions`";
    let mut events = Vec::new();
    for &record in BTreeSet::from_iter(records) {
        let mut rows = state.rows_of(record).filter(|row| has_failed_control(state, row));
        let Some(row) = rows.next() else {
            return Err(Error::input(
                ErrorCode::NotFound,
                format!("seq {record} is no exception"),
                hint,
            ));
        };
        if let Some(earlier) = sign_off_of(snapshot, row)? {
            let message = format!("{} signed seq {record} off already", earlier.actor);
            return Err(Error::refused(ErrorCode::NoChange, message, hint));
        }
        events.push(ExceptionSignedOff { record, reason });
    }
    Ok(Plan::of_all(events))
}
