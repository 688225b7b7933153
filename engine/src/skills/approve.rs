//! The `approve` command. An approval promotes candidates (makes them live) on one of three
//! grounds: their evidence, a review, or an override of their rule. If policy needs more approvers,
//! the approval is recorded and waits.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::message::listed;
use evoledger_projections::violation::Object;
use evoledger_projections::{Candidate, State, Status, Unmet, Violation};
use evoledger_schemas::payload::{ApprovalGiven, Basis, CandidatePromoted, FindingsShown};
use evoledger_schemas::{BlobHash, CandidateId, Event, Name, ProseHash};

use crate::error::{Error, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, Request, Transaction, subject};
use crate::views::{
    bypassed_episodes, candidate_fingerprint, findings_event, findings_of,
    limit_broken_on_remeasure, proposed_with, rivals_of,
};
use crate::worktree::{Sightings, Tolerance, Worktree, find_conflict};

/// A request to promote candidates: all of them, or none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Approval {
    /// The candidates to promote.
    pub candidates: Vec<CandidateId>,
    /// The reviewer's reason, which is what the `review` rule asks for.
    pub reason: Option<String>,
    /// The reason for promoting any candidate that its rule does not accept.
    pub override_reason: Option<String>,
    /// The reason for promoting any candidate that has a high finding.
    pub accept_risk: Option<String>,
    /// The `fingerprint` that each candidate had when the reviewer saw it. A candidate whose
    /// fingerprint has changed since is refused.
    pub seen: BTreeMap<CandidateId, BlobHash>,
}

impl Approval {
    /// An approval of these candidates, with no reason yet.
    pub fn of(candidates: impl IntoIterator<Item = CandidateId>) -> Self {
        Self { candidates: candidates.into_iter().collect(), ..Self::default() }
    }

    /// Adds the reviewer's reason.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Promotes the candidates even against their rule, for this reason.
    #[must_use]
    pub fn overriding(self, reason: impl Into<String>) -> Self {
        Self { override_reason: Some(reason.into()), ..self }
    }

    /// Promotes the candidates despite their high findings, for this reason.
    #[must_use]
    pub fn accepting_risk(self, reason: impl Into<String>) -> Self {
        Self { accept_risk: Some(reason.into()), ..self }
    }
}

/// The hashes of the reasons that came with an approval. A record holds these in place of the text.
struct Reasons {
    review: Option<ProseHash>,
    overriding: Option<ProseHash>,
    risk: Option<ProseHash>,
}

impl Project {
    /// Promotes candidates and installs them. If policy wants more approvers, this approval is recorded
    /// and waits for theirs.
    pub fn approve(&self, approval: &Approval) -> Result<Receipt> {
        let mut request = Request::new(self, &subject("approve", &approval.candidates))?;
        // Other operations leave this loop to `write_one`. It is spelled out once, as the example to read.
        loop {
            let transaction = Transaction::begin(self, &mut request)?;
            let plan = plan_approval(&transaction.snapshot(), approval);
            if let Some(receipt) = transaction.commit(plan)? {
                return Ok(receipt);
            }
        }
    }
}

/// Plans the promotions, or the waiting approvals, that `approval` results in. The plan also notes
/// what is now on disk at each place that it would change.
pub(crate) fn plan_approval(snapshot: &Snapshot<'_>, approval: &Approval) -> Result<Plan> {
    let state = snapshot.state;
    let candidates = snapshot.candidates(&approval.candidates)?;
    let reasons = Reasons {
        review: snapshot.content.add_reason(approval.reason.as_deref())?,
        overriding: snapshot.content.add_reason(approval.override_reason.as_deref())?,
        risk: snapshot.content.add_reason(approval.accept_risk.as_deref())?,
    };
    let mut changes = Vec::new();
    for candidate in candidates.iter().filter(|candidate| state.status(candidate).is_pending()) {
        if let Some(seen) = approval.seen.get(&candidate.id)
            && *seen != candidate_fingerprint(snapshot, candidate)?
        {
            return Err(Refusal::ChangedSinceViewed(candidate.id.to_string()).into());
        }
        snapshot.content.require_version_not_erased(candidate.change.version)?;
        snapshot.content.require_change_not_lost(&candidate.change)?;
        changes.push(state.promotion(candidate));
    }
    let disk = Worktree::new(snapshot).inspect_places(&changes)?;

    // Refusals that no option can lift come first, so that no hint leads to a second refusal.
    require_promotable(state, &disk, &candidates)?;
    let mut promotions = Vec::new();
    let mut shown = Vec::new();
    for candidate in &candidates {
        shown.extend(accept_findings(snapshot, candidate, reasons.risk)?);
        let (basis, reason) = basis_and_reason(snapshot, candidate, &reasons, &candidates)?;
        let change = state.promotion(candidate);
        promotions.push((
            *candidate,
            CandidatePromoted { candidate: candidate.id, change, basis, reason },
        ));
    }
    let approver = snapshot.signing_member().ok_or_else(Error::inconsistent)?.person();
    let events = promote_or_wait(state, approver, promotions, shown)?;
    let mut warnings: Vec<_> =
        candidates.iter().flat_map(|candidate| bypassed_episodes(snapshot, candidate)).collect();
    for candidate in
        candidates.iter().filter(|_| matches!(events.first(), Some(Event::CandidatePromoted(_))))
    {
        let rivals = listed(rivals_of(state, candidate));
        if !rivals.is_empty() {
            warnings.push(format!("this makes {rivals} stale; reject or rebase what is left"));
        }
    }
    let parts = candidates.iter().flat_map(|candidate| proposed_with(snapshot, candidate));
    let left: BTreeSet<_> =
        parts.map(|part| part.id).filter(|id| !approval.candidates.contains(id)).collect();
    if !left.is_empty() {
        warnings.push(format!("other parts of this plugin are still waiting: {}", listed(left)));
    }
    Ok(Plan { events, disk, warnings, ..Plan::default() })
}

/// Refuses candidates that are not pending, that change the same skill, that would overwrite a hand
/// edit, or that lack a scan which policy requires.
fn require_promotable(
    state: &State,
    disk: &Sightings,
    candidates: &[&Candidate],
) -> Result<(), Refusal> {
    let mut by_skill = BTreeMap::new();
    for candidate in candidates {
        let id = candidate.id;
        let change = state.promotion(candidate);
        let skill = skill_label(
            state,
            state.skill(change.skill).map_or(&change.place, |skill| &skill.place),
        );
        match (state.status(candidate), candidate.defect) {
            (Status::Invalid, Some(defect)) => return Err(Refusal::Invalid { id, defect }),
            (Status::Stale, _) => return Err(Refusal::StaleOnRecord { id, skill }),
            (status, _) if !status.is_pending() => return Err(Refusal::Decided { id, status }),
            _ => {}
        }
        if let Some(first) = by_skill.insert(change.skill, id) {
            return Err(Refusal::Rivals { first, second: id, skill });
        }
        if let Some(conflict) = find_conflict(state, disk, &change, Tolerance::Done) {
            return Err(Refusal::StaleOnDisk { id, skill, conflict });
        }
        if state.lacks_scan(candidate) {
            return Err(Violation::Unmet(Unmet::Scan(id)).into());
        }
    }
    Ok(())
}

/// Returns the event that records a candidate's findings, if it has any. Fails if one is high and
/// there is no reason for accepting the risk.
fn accept_findings(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    risk: Option<ProseHash>,
) -> Result<Option<FindingsShown>> {
    let findings = findings_of(snapshot, candidate)?;
    let high = listed(findings.iter().filter(|finding| finding.is_high()));
    if !high.is_empty() && risk.is_none() {
        return Err(Refusal::RiskNotAccepted { id: candidate.id, findings: high }.into());
    }
    findings_event(snapshot, candidate, &findings, risk)
}

/// Returns the basis on which `candidate` goes live, and the reason to record. The basis is its
/// evidence if that is enough, else a review if its rule is `review`, else an override.
///
/// Fails if the approval lacks the reason that the basis needs. `all` holds every candidate in the
/// approval, so that the refusal can name them.
fn basis_and_reason(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    reasons: &Reasons,
    all: &[&Candidate],
) -> Result<(Basis, Option<ProseHash>)> {
    let state = snapshot.state;
    let understated = limit_broken_on_remeasure(snapshot, candidate)?;
    let basis = if understated.is_some() { Basis::Override } else { state.basis(candidate) };
    let reporter = state.deciding_pool(candidate).and_then(|pool| pool.key.reporter);
    match (basis, reasons.review, reasons.overriding) {
        (Basis::Evidence, None, None) if reporter.is_some() => {}
        (Basis::Evidence, review, overriding) => return Ok((basis, review.or(overriding))),
        (Basis::Review, review @ Some(_), _) => return Ok((basis, review)),
        (_, _, overriding @ Some(_)) => return Ok((Basis::Override, overriding)),
        _ => {}
    }

    let id = candidate.id;
    let ids = all.iter().map(|candidate| candidate.id).collect();
    let change = state.promotion(candidate);
    let finding = state.verdict_of(candidate).map(|verdict| verdict.reason);
    let refusal = if let Some(limit) = understated {
        Refusal::PastLimit { id, limit }
    } else if let Some(agent) = reporter.filter(|_| basis == Basis::Evidence) {
        Refusal::OnlyReported { id, ids, agent }
    } else if basis == Basis::Review {
        Refusal::ReviewRequired { id, ids }
    } else if state.safeguards_of(candidate).no_override {
        Refusal::NotAccepted { id, finding }
    } else if let Some(premise) = state.missing_premise(candidate) {
        Refusal::NoPremise { id, premise }
    } else {
        Refusal::OverrideRequired { id, ids, pattern: change.place.name().to_owned(), finding }
    };
    Err(refusal.into())
}

/// Returns the promotion events if `approver` is the last person that every candidate needs.
/// Otherwise returns an approval event for each candidate that `approver` has not approved yet,
/// since all go live together or none does. The `shown` findings of each follow these events.
fn promote_or_wait(
    state: &State,
    approver: &Name,
    promotions: Vec<(&Candidate, CandidatePromoted)>,
    mut shown: Vec<FindingsShown>,
) -> Result<Vec<Event>> {
    let is_last_needed = promotions.iter().all(|(candidate, promoted)| {
        state.approvals_wanting(candidate, promoted.basis, approver) == 0
    });
    let mut events = Vec::new();
    let mut repeated = None;
    for (candidate, promoted) in promotions {
        if is_last_needed {
            events.push(promoted.into());
        } else if state
            .approvals(candidate, promoted.basis)
            .iter()
            .all(|(_, person)| *person != approver)
        {
            let CandidatePromoted { candidate, change, basis, reason } = promoted;
            events.push(ApprovalGiven { candidate, change, basis, reason }.into());
        } else {
            repeated = Some(Object::Candidate(candidate.id));
            shown.retain(|findings| findings.candidate != candidate.id);
        }
    }
    if let Some(candidate) = repeated.filter(|_| events.is_empty()) {
        return Err(Violation::Unmet(Unmet::Twice(approver.clone(), candidate)).into());
    }
    events.extend(shown.into_iter().map(Event::from));
    Ok(events)
}
