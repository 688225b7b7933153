//! Whether a merge may change the live set. Its approvers are a job's claim; all else is checked.

use evoledger_schemas::Event;
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::payload::{Basis, CandidatePromoted, MergeRecorded};

use super::{Check, Checker, Record, require, require_some};
use crate::violation::List;
use crate::{Candidate, Member, Objection, Rules, State, Violation};

/// Who a job says approved a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MergeApprovers {
    /// How many people other than its author approved the pull request.
    pub reviewers: u32,
    /// Whether its author approved it too.
    pub self_approved: bool,
}

impl State {
    /// The grounds on which a merge could promote a candidate.
    pub fn merge_basis(&self, candidate: &Candidate) -> Result<Basis, Objection> {
        let verdict = self.verdict_of(candidate);
        match (self.basis(candidate), verdict.map(|verdict| verdict.reason)) {
            // A merge's reason is its title, and not a reviewer's reason for taking the agent's word.
            (Basis::Evidence, _) if verdict.is_some_and(|it| it.is_reported) => {
                Err(Objection::OnlyReported)
            }
            (basis @ (Basis::Evidence | Basis::Review), _) => Ok(basis),
            _ if self.missing_premise(candidate).is_some() => Err(Objection::Premise),
            (_, None) => Err(Objection::Unscored),
            (_, Some(finding)) if finding.verdict() == Verdict::Accept => Err(Objection::Premise),
            (_, Some(finding)) => Err(Objection::Verdict(finding)),
        }
    }

    /// Whether the safeguards let a merge with these approvers make a promotion or a rollback.
    pub fn merge_consent(&self, approvers: MergeApprovers, event: &Event) -> Result<(), Objection> {
        self.merge_consent_under(Rules::CURRENT, approvers, event)
    }

    fn merge_consent_under(
        &self,
        rules: Rules,
        approvers: MergeApprovers,
        event: &Event,
    ) -> Result<(), Objection> {
        let Some(change) = event.live_change() else { return Ok(()) };
        let safeguards = self.safeguards(change);
        let direct = self.need_under(rules, std::slice::from_ref(event));
        require(!direct.is_banned_bypass, || Objection::Bypass)?;
        require(!safeguards.interactive, || Objection::Channel)?;

        // The job knows who wrote a pull request, so an unknown author asks for no extra approver.
        let is_promotion = matches!(event, Event::CandidatePromoted(_));
        let need = if is_promotion { safeguards.approvals } else { direct.people };
        let author_counts = approvers.self_approved && !safeguards.independent;
        let have = approvers.reviewers.saturating_add(author_counts.into());
        require(have >= need, || Objection::Approvals { have, need })
    }
}

impl Record<'_> {
    /// A merge goes live as a whole, or is drift as a whole. Its events need no role of the job.
    pub(super) fn check_merge(
        self,
        job: &Member,
        merge: &MergeRecorded,
        events: &[Event],
    ) -> Check {
        let is_drift = |event: &Event| matches!(event, Event::DriftObserved(_));
        let is_decision = |event: &Event| {
            matches!(
                event,
                Event::ChangeRolledBack(_)
                    | Event::FindingsShown(_)
                    | Event::CandidatePromoted(CandidatePromoted {
                        basis: Basis::Evidence | Basis::Review,
                        ..
                    })
            )
        };
        require_some(events, List::MergedChanges)?;
        let is_of_one_kind = events.iter().all(is_drift) || events.iter().all(is_decision);
        require(is_of_one_kind, || Violation::MixedMerge)?;
        Checker { is_merge: true, ..Checker::new(self, job, events) }.check_all(|_| Ok(()))?;

        let approvers =
            MergeApprovers { reviewers: merge.reviewers, self_approved: merge.self_approved };
        for event in events {
            let Some(change) = event.live_change() else { continue };
            self.state
                .merge_consent_under(self.rules, approvers, event)
                .map_err(|objection| Violation::Merge(change.place.clone(), objection))?;
        }
        Ok(())
    }
}
