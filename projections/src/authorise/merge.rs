//! Whether a merge may change the live set. Its approvers are a job's claim; all else is checked.

use evoledger_schemas::evidence::{Finding, Verdict};
use evoledger_schemas::payload::{Basis, CandidatePromoted, MergeRecorded};
use evoledger_schemas::{Body, Event};

use super::effects::Effects;
use super::{Violation, require};
use crate::{Candidate, State};

/// Why policy does not let a merge change a skill.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Objection {
    /// Too few approved.
    #[error("it has {have} of the {need} approvals that policy wants")]
    Approvals {
        /// How many count.
        have: u32,
        /// How many must.
        need: u32,
    },
    /// Policy wants a person at the ledger itself.
    #[error("policy takes that decision only from a terminal or the web page")]
    Channel,
    /// It goes back to a version that never passed the gate.
    #[error("policy lets nothing go live there round the gate")]
    Bypass,
    /// Its rule wants evidence.
    #[error("its rule wants eval results, and it has none")]
    Unscored,
    /// Its evidence is not enough.
    #[error("its verdict is {} ({})", .0.verdict(), .0)]
    Verdict(Finding),
    /// Its evidence, or its rule, would be enough but for another part of policy.
    #[error("policy wants a contract for it, evidence from a named evaluator, or no such move")]
    Premise,
}

impl State {
    /// The grounds on which a merge could promote a candidate.
    pub fn merge_basis(&self, candidate: &Candidate) -> Result<Basis, Objection> {
        let finding = self.standing(candidate).map(|standing| standing.reason);
        match (self.basis(candidate), finding) {
            (basis @ (Basis::Evidence | Basis::Review), _) => Ok(basis),
            _ if self.missing_premise(candidate).is_some() => Err(Objection::Premise),
            (_, None) => Err(Objection::Unscored),
            (_, Some(finding)) if finding.verdict() == Verdict::Accept => Err(Objection::Premise),
            (_, Some(finding)) => Err(Objection::Verdict(finding)),
        }
    }

    /// Whether the safeguards let a merge with these approvers make a promotion or a rollback.
    pub fn merge_consent(
        &self,
        (reviewers, self_approved): (u32, bool),
        event: &Event,
    ) -> Result<(), Objection> {
        let Some(change) = event.live_change() else { return Ok(()) };
        let (safeguards, need) = (self.safeguards(change), self.need(std::slice::from_ref(event)));
        let need = match event {
            _ if need.is_forbidden => return Err(Objection::Bypass),
            _ if safeguards.interactive => return Err(Objection::Channel),
            Event::CandidatePromoted(_) => safeguards.approvals,
            _ => need.people,
        };
        let have = reviewers.saturating_add((self_approved && !safeguards.independent).into());

        (have >= need).then_some(()).ok_or(Objection::Approvals { have, need })
    }
}

/// A merge goes live whole, or is drift whole.
pub(super) fn admit(
    state: &State,
    body: &Body,
    merge: &MergeRecorded,
    events: &[Event],
) -> Result<(), Violation> {
    let is_drift = |event: &Event| matches!(event, Event::DriftObserved(_));
    let is_decision = |event: &Event| {
        matches!(
            event,
            Event::ChangeRolledBack(_)
                | Event::CandidatePromoted(CandidatePromoted {
                    basis: Basis::Evidence | Basis::Review,
                    ..
                })
        )
    };
    let fits =
        !events.is_empty() && (events.iter().all(is_drift) || events.iter().all(is_decision));
    require(fits, "only drift, or only promotions and rollbacks, may follow it")
        .map_err(|why| Violation::Forbidden { event: "merge_recorded", why })?;
    let mut effects = Effects::new(state, body, events);
    for (position, event) in events.iter().enumerate() {
        effects
            .admit(position, event)
            .map_err(|why| Violation::Forbidden { event: event.kind(), why })?;
        state.merge_consent((merge.reviewers, merge.self_approved), event)?;
    }
    effects.finish()
}
