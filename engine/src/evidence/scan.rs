//! Recording another tool's scan of a candidate, whose results then count among its findings.

use std::path::Path;

use evoledger_projections::Candidate;
use evoledger_schemas::CandidateId;

use crate::error::{Refusal, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, attach_scan, subject, write_one};
use crate::views::candidate_summary;

impl Project {
    /// Records a scanner's SARIF report for a candidate. The receipt has the candidate, with all of
    /// its findings.
    pub fn add_scan(&self, id: CandidateId, report: &Path) -> Result<Receipt> {
        let about = subject("scan", [id.to_string(), report.display().to_string()]);
        let receipt = write_one(self, &about, |snapshot| {
            plan_scan(snapshot, snapshot.candidate(id)?, report)
        })?;
        let candidate =
            self.read(|snapshot| candidate_summary(snapshot, snapshot.candidate(id)?))?;
        Ok(Receipt { candidates: vec![candidate], ..receipt })
    }
}

/// Plans the record of a scan, unless the signer has given this very report for the version before.
pub(crate) fn plan_scan(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    report: &Path,
) -> Result<Plan> {
    let state = snapshot.state;
    if candidate.outcome.is_some() {
        return Err(Refusal::Decided { id: candidate.id, status: state.status(candidate) }.into());
    }
    let scan = attach_scan(snapshot, &candidate.change, report)?;
    let is_known = state.scans_of(candidate).any(|earlier| {
        let signer = state.record_info(earlier.seq).map(|(_, signer)| &signer.name);
        earlier.file == scan.file && signer == snapshot.signer.as_ref()
    });
    Ok(Plan::of_all((!is_known).then_some(scan)))
}
