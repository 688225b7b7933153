//! Whether a candidate may be proposed, replaced, approved, promoted or rejected.

use evoledger_schemas::payload::{
    ApprovalGiven, Basis, CandidatePromoted, CandidateProposed, CandidateRejected,
    CandidateReplaced, Change,
};
use evoledger_schemas::{CandidateId, Event, ProseHash};

use super::{Check, Checker, require};
use crate::violation::{CandidateFault, Object};
use crate::{Candidate, Status, Unmet, Violation};

/// Fails with a fault of a candidate, unless a condition holds.
pub(super) fn require_of(candidate: CandidateId, holds: bool, fault: CandidateFault) -> Check {
    require(holds, || Violation::Candidate(candidate, fault))
}

impl Checker<'_> {
    pub(super) fn check_proposal(&mut self, proposed: &CandidateProposed) -> Check {
        let id = proposed.candidate;
        let Change { skill, base, version, .. } = proposed.change;
        if let Some(remit) = &proposed.remit {
            self.state
                .takes_candidate(self.episode(remit.episode)?, Some(skill))
                .map_err(|misstep| Violation::Episode(remit.episode, misstep))?;
        }
        let next = self.state.next_candidate().index() + self.new_candidates;
        self.new_candidates += 1;
        require(id.index() == next, || Violation::NotNextId(Object::Candidate(id)))?;
        let changes_something = base != version || (proposed.moves && base.is_some());
        require_of(id, changes_something, CandidateFault::ChangesNothing)?;
        let Some(earlier) = proposed.rebased_from else { return Ok(()) };
        let is_same_skill = self.candidate(earlier)?.change.skill == skill;
        require_of(id, is_same_skill, CandidateFault::RebasedFromOtherSkill(earlier))
    }

    /// Whoever may propose may do this, so it must leave a candidate in the inbox for a person to
    /// decide: one that is valid, is for the same skill, and was drafted on the live version.
    pub(super) fn check_replacement(
        &mut self,
        replaced: &CandidateReplaced,
        earlier: &[Event],
    ) -> Check {
        let CandidateReplaced { candidate: id, by } = *replaced;
        let stale = self.candidate(id)?;
        let status = self.state.status(stale);
        require_of(id, status == Status::Stale, CandidateFault::NotStale(status))?;
        require_of(id, self.decided.insert(id), CandidateFault::DecidedTwice)?;
        let proposed = earlier.iter().find_map(|event| {
            let Event::CandidateProposed(new) = event else { return None };
            (new.candidate == by && new.defect.is_none()).then_some(&new.change)
        });
        let waiting = self.state.candidate(by).filter(|it| self.state.status(it).is_pending());
        let skill = self.skill(stale.change.skill)?;
        let fits = |change: &Change| change.skill == skill.id && change.base == skill.version;
        let successor = proposed.or(waiting.map(|it| &it.change));
        require_of(id, successor.is_some_and(fits), CandidateFault::NoSuccessor(by))
    }

    pub(super) fn check_approval(&mut self, event: &Event, given: &ApprovalGiven) -> Check {
        let ApprovalGiven { candidate: id, ref change, basis, reason } = *given;
        require_of(id, basis != Basis::Auto, CandidateFault::ApprovedAutomatically)?;
        let candidate = self.candidate(id)?;
        self.check_grounds(candidate, change, basis, reason)?;
        self.check_approver(event, candidate, basis)?;
        let person = self.member.person();
        let earlier = self.state.approvals_under(self.rules, candidate, basis);
        require(earlier.iter().all(|(_, other)| *other != person), || {
            Unmet::Twice(person.clone(), Object::Candidate(id)).into()
        })
    }

    pub(super) fn check_promotion(&mut self, event: &Event, promoted: &CandidatePromoted) -> Check {
        let CandidatePromoted { candidate: id, ref change, basis, reason } = *promoted;
        let candidate = self.candidate(id)?;
        self.check_grounds(candidate, change, basis, reason)?;
        // A merge's approvers are counted in `merge.rs`. An automatic promotion has none, and one
        // of its conditions is that policy calls for none.
        if self.is_merge || basis == Basis::Auto {
            return Ok(());
        }
        self.check_approver(event, candidate, basis)?;
        let have = self.state.approvals_with(self.rules, candidate, basis, self.member.person());
        let need = self.state.approvals_needed_under(self.rules, candidate);
        require(have >= need, || {
            let skill = Some(change.place.clone());
            Unmet::Quorum { work: event.work(), skill, have, need }.into()
        })
    }

    pub(super) fn check_rejection(&mut self, event: &Event, rejected: &CandidateRejected) -> Check {
        let candidate = self.candidate(rejected.candidate)?;
        require(candidate.outcome.is_none(), || {
            let status = self.state.status(candidate);
            Violation::Candidate(candidate.id, CandidateFault::DecidedAlready(status))
        })?;
        self.check_decision(candidate, &rejected.change)?;
        self.check_channel(event, candidate)
    }

    /// A record decides a candidate once, and names the change that promoting it would make.
    fn check_decision(&mut self, candidate: &Candidate, change: &Change) -> Check {
        let id = candidate.id;
        require_of(id, self.decided.insert(id), CandidateFault::DecidedTwice)?;
        require_of(id, self.state.promotion(candidate) == *change, CandidateFault::NotAsProposed)
    }

    /// Checks that a candidate is pending, and that it could go live on this basis.
    fn check_grounds(
        &mut self,
        candidate: &Candidate,
        change: &Change,
        basis: Basis,
        reason: Option<ProseHash>,
    ) -> Check {
        let id = candidate.id;
        let status = self.state.status(candidate);
        require_of(id, status.is_pending(), CandidateFault::NotPending(status))?;
        self.check_decision(candidate, change)?;
        self.check_findings(candidate)?;
        match basis {
            Basis::Override => {
                require_of(id, reason.is_some(), CandidateFault::OverrideNeedsReason)
            }
            Basis::Review => {
                require_of(
                    id,
                    self.state.is_reviewable(self.rules, candidate),
                    CandidateFault::NotReviewable,
                )?;
                require_of(id, reason.is_some(), CandidateFault::ReviewNeedsReason)
            }
            Basis::Evidence => {
                require_of(
                    id,
                    self.state.is_accepted(self.rules, candidate),
                    CandidateFault::NotAccepted,
                )?;
                let is_reported = self
                    .state
                    .verdict_under(self.rules, candidate)
                    .is_some_and(|verdict| verdict.is_reported);
                require_of(id, !is_reported || reason.is_some(), CandidateFault::ReportNeedsReason)
            }
            Basis::Auto => self.check_automatic(candidate),
        }
    }

    fn check_automatic(&self, candidate: &Candidate) -> Check {
        let fault = match self.events {
            [Event::ScorecardRecorded(card), _] if card.candidate == candidate.id => self
                .state
                .why_not_automatic_under(self.rules, candidate, card, &self.body.actor)
                .map(CandidateFault::NotAutomatic),
            _ => Some(CandidateFault::NoScorecardInRecord),
        };
        fault.map_or(Ok(()), |fault| Err(Violation::Candidate(candidate.id, fault)))
    }
}
