//! Whether scans and findings may be recorded, and whether they let a candidate go live.
//!
//! A reader cannot look for findings itself, since that takes the blobs and a parser that may
//! change. It holds a decision to the scans on record, and to what its own signer says was shown.

use evoledger_schemas::Event;
use evoledger_schemas::payload::{FindingsShown, ScanRecorded};

use super::candidates::require_of;
use super::{Check, Checker, require};
use crate::violation::{CandidateFault, Object};
use crate::{Candidate, Unmet, Violation};

fn shown_in<'e>(events: &'e [Event], candidate: &Candidate) -> Option<&'e FindingsShown> {
    events.iter().find_map(|event| {
        let Event::FindingsShown(shown) = event else { return None };
        (shown.candidate == candidate.id).then_some(shown)
    })
}

impl Checker<'_> {
    /// A scan may come in the record that proposes a new skill.
    pub(super) fn check_scan(&self, scan: &ScanRecorded) -> Check {
        let is_known = scan.skill.index() < self.state.skills.len() + self.new_skills;
        require(is_known, || Violation::NoSuch(Object::Skill(scan.skill)))
    }

    pub(super) fn check_findings_shown(&self, shown: &FindingsShown, earlier: &[Event]) -> Check {
        let id = shown.candidate;
        let is_first = shown_in(earlier, self.candidate(id)?).is_none();
        require_of(id, is_first && self.decided.contains(&id), CandidateFault::FindingsAstray)?;
        // A merge is signed by a job, which cannot accept a risk.
        require_of(id, !self.is_merge || shown.accepted.is_none(), CandidateFault::RiskNotAccepted)
    }

    /// Checks that a candidate has the scan that policy asks for, and no high finding that this
    /// record does not accept.
    pub(super) fn check_findings(&self, candidate: &Candidate) -> Check {
        require(!self.state.lacks_scan(candidate), || Unmet::Scan(candidate.id))?;
        let shown = shown_in(self.events, candidate);
        let is_risky = shown.is_some_and(|shown| shown.high > 0)
            || self.state.scans_of(candidate).any(|scan| scan.high > 0);
        let is_accepted = shown.is_some_and(|shown| shown.accepted.is_some());
        require_of(candidate.id, !is_risky || is_accepted, CandidateFault::RiskNotAccepted)
    }
}
