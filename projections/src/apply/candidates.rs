//! Folding in what happens to a candidate, from its proposal to its rollback.

use evoledger_schemas::evidence::{Addition, EvidenceVoided, ScorecardRecorded};
use evoledger_schemas::payload::{
    ApprovalGiven, Basis, CandidatePromoted, CandidateProposed, CandidateRejected,
    CandidateReplaced, Change, ChangeRolledBack, Origin,
};
use evoledger_schemas::{CandidateId, Event, ProseHash};

use super::{Record, Remarks, describe};
use crate::safeguards::Approval;
use crate::{
    Action, Candidate, Gate, Labels, Member, Outcome, State, TimelineStep, TimelineStepKind,
};

impl Record<'_> {
    pub(super) fn propose(&self, state: &mut State, proposed: &CandidateProposed) -> Option<()> {
        let seq = self.seq;
        let id = proposed.candidate;
        let (_, signer) = state.record_info(seq)?;
        let inherited = proposed.rebased_from.and_then(|id| state.comparison(state.candidate(id)?));
        let mut authorship = inherited.map(|earlier| earlier.authorship()).unwrap_or_default();
        authorship.members.insert(signer.name.clone());
        authorship.people.insert(signer.person().clone());
        authorship.is_unknown |= self.is_author_unknown(signer, proposed);

        let mut contract = None;
        if let Some(remit) = &proposed.remit {
            let episode = state.episodes.get_mut(remit.episode.index())?;
            episode.candidates.push(id);
            contract = episode.contracts.last().map(|contract| contract.seq);
        }
        let comparison = state.join_comparison(&proposed.change, contract, authorship)?;
        state.files.get_mut(proposed.change.skill.index())?.candidates.push(id);
        if let Some(earlier) = proposed.rebased_from {
            let kind = TimelineStepKind::Rebased;
            let step = TimelineStep { seq, kind, reason: None, other: Some(id) };
            state.candidates.get_mut(earlier.index())?.steps.push(step);
        }
        if proposed.defect.is_none() {
            state.undecided.insert(id);
        }
        let kind = TimelineStepKind::Proposed;
        state.candidates.push(Candidate {
            id,
            proposed: seq,
            change: proposed.change.clone(),
            moves: proposed.moves,
            origin: proposed.origin,
            rationale: proposed.rationale,
            evidence: proposed.evidence.clone(),
            defect: proposed.defect,
            rebased_from: proposed.rebased_from,
            token_growth: proposed.token_growth,
            new_tools: proposed.new_tools,
            remit: proposed.remit.clone(),
            labels: Labels::default(),
            approvals: Vec::new(),
            outcome: None,
            shown: None,
            risk_accepted: None,
            steps: vec![TimelineStep { seq, kind, reason: None, other: proposed.rebased_from }],
            comparison,
        });
        Some(())
    }

    /// Takes a stale candidate out of the inbox. Whoever was behind it is behind its successor too.
    pub(super) fn replace(&self, state: &mut State, replaced: &CandidateReplaced) -> Option<()> {
        let CandidateReplaced { candidate: id, by } = *replaced;
        let authorship = state.comparison(state.candidate(id)?)?.authorship();
        let successor = state.candidate(by)?;
        let is_linked = successor.rebased_from == Some(id);
        let (change, contract) = (successor.change.clone(), state.comparison(successor)?.contract);
        state.join_comparison(&change, contract, authorship)?;
        state.undecided.remove(&id);
        state.replacements.push((self.seq, replaced.clone()));
        let candidate = state.candidates.get_mut(id.index())?;
        candidate.outcome = Some((Outcome::Replaced, self.seq));
        if !is_linked {
            let kind = TimelineStepKind::Rebased;
            candidate.steps.push(TimelineStep {
                seq: self.seq,
                kind,
                reason: None,
                other: Some(by),
            });
        }
        Some(())
    }

    /// Whether someone other than its signer may have written a draft. This is worked out in every
    /// format, because a candidate can be approved in a later format than it was proposed in.
    fn is_author_unknown(&self, signer: &Member, proposed: &CandidateProposed) -> bool {
        // The bases are not compared: an edit can have been made on a machine that was behind.
        let reports_the_draft = |event: &Event| {
            matches!(event, Event::DriftObserved(drift)
                if drift.change.skill == proposed.change.skill
                    && drift.change.version == proposed.change.version)
        };
        proposed.author_unknown
            || matches!(proposed.origin, Origin::PullRequest | Origin::Legacy)
            || (!signer.is_person() && self.events.iter().any(reports_the_draft))
    }

    pub(super) fn approve(&self, state: &mut State, given: &ApprovalGiven) -> Option<Remarks> {
        let id = given.candidate;
        let candidate = state.candidate(id)?;
        let terms = state.approval_terms(self.rules, candidate, given.basis);
        let verdict = terms.verdict;
        let have = state.approvals_under(self.rules, candidate, given.basis).len() + 1;
        let need = state.approvals_needed_under(self.rules, candidate);
        state.candidates.get_mut(id.index())?.approvals.push(Approval { seq: self.seq, terms });
        self.add_to_timeline(state, id, TimelineStepKind::Seconded, given.reason);

        let how = if given.basis == Basis::Override { ", as an override" } else { "" };
        let detail = format!("approval {have} of {need}{how}");
        Some(Remarks { candidate: Some(id), verdict, ..Remarks::detail(detail) })
    }

    pub(super) fn promote(
        &self,
        state: &mut State,
        promoted: &CandidatePromoted,
    ) -> Option<Remarks> {
        let CandidatePromoted { candidate: id, basis, reason, .. } = *promoted;
        let candidate = state.candidate(id)?;
        let (_, signer) = state.record_info(self.seq)?;
        let verdict = state.verdict_under(self.rules, candidate);
        let mut remarks = Remarks { candidate: Some(id), verdict, ..Remarks::default() };

        let step = if let Some(merge) = state.merge(self.seq) {
            remarks.action = Some(Action::Merge);
            remarks.detail = Some("reviewed in a pull request".into());
            remarks.self_approved = merge.claim.self_approved && merge.claim.reviewers == 0;
            TimelineStepKind::Merged
        } else if basis == Basis::Auto {
            remarks.detail = Some(format!("set off by {}'s run", signer.name));
            TimelineStepKind::AutoPromoted
        } else {
            let mut approvals = state.approvals_under(self.rules, candidate, basis);
            approvals.retain(|(_, person)| *person != signer.person());
            approvals.push((self.seq, signer.person()));
            remarks.self_approved =
                approvals.iter().any(|(_, person)| state.is_author(candidate, person));
            remarks.approvals = approvals.into_iter().map(|(seq, _)| seq).collect();
            remarks.detail = match basis {
                Basis::Review => Some("reviewed".into()),
                // Rows in format 1 keep their wording, which bundles of that time hold.
                Basis::Override if self.rules.gate != Gate::V1 => {
                    Some(describe::overridden(verdict))
                }
                Basis::Evidence | Basis::Auto | Basis::Override => None,
            };
            if basis == Basis::Override {
                TimelineStepKind::Overridden
            } else {
                TimelineStepKind::Approved
            }
        };
        self.decide(state, id, Outcome::Promoted, step, reason);
        Some(remarks)
    }

    pub(super) fn reject(
        &self,
        state: &mut State,
        rejected: &CandidateRejected,
    ) -> Option<Remarks> {
        let id = rejected.candidate;
        let verdict = state.verdict_under(self.rules, state.candidate(id)?);
        self.decide(state, id, Outcome::Rejected, TimelineStepKind::Rejected, rejected.reason);
        Some(Remarks { candidate: Some(id), verdict, ..Remarks::default() })
    }

    /// Marks the candidate of the change that is undone, if a candidate made that change.
    pub(super) fn roll_back(
        &self,
        state: &mut State,
        undone: &ChangeRolledBack,
    ) -> Option<Remarks> {
        let id = state.period_at(undone.change.skill, undone.undoes)?.candidate?;
        self.decide(state, id, Outcome::RolledBack, TimelineStepKind::RolledBack, undone.reason);
        Some(Remarks { candidate: Some(id), ..Remarks::default() })
    }

    pub(super) fn score(&self, state: &mut State, card: &ScorecardRecorded) -> Remarks {
        state.record_scorecard(self.rules.gate, self.seq, card);
        let step = match card.addition {
            Addition::Run(_) => TimelineStepKind::Scored,
            Addition::Exclusion(_) => TimelineStepKind::Excluded,
            Addition::Attestation(_) => TimelineStepKind::Attested,
        };
        Remarks {
            candidate: Some(card.candidate),
            change: self.add_to_timeline(state, card.candidate, step, card.reason),
            detail: describe::addition(&card.addition),
            ..Remarks::default()
        }
    }

    pub(super) fn void_evidence(
        &self,
        state: &mut State,
        void: &EvidenceVoided,
    ) -> Option<Remarks> {
        state.void_scorecard(self.rules.gate, self.seq, void.scorecard);
        let id = state.scorecard(void.scorecard)?.recorded.candidate;
        let change = self.add_to_timeline(state, id, TimelineStepKind::Voided, Some(void.reason));
        let detail = format!("withdraws seq {}", void.scorecard);
        Some(Remarks { candidate: Some(id), change, ..Remarks::detail(detail) })
    }

    /// Adds a step to a candidate's timeline, and returns what the candidate would change.
    pub(super) fn add_to_timeline(
        &self,
        state: &mut State,
        id: CandidateId,
        kind: TimelineStepKind,
        reason: Option<ProseHash>,
    ) -> Option<Change> {
        let candidate = state.candidates.get_mut(id.index())?;
        candidate.steps.push(TimelineStep { seq: self.seq, kind, reason, other: None });
        Some(candidate.change.clone())
    }

    /// Gives a candidate an outcome. It keeps the record in which it first left the inbox.
    fn decide(
        &self,
        state: &mut State,
        id: CandidateId,
        outcome: Outcome,
        kind: TimelineStepKind,
        reason: Option<ProseHash>,
    ) {
        if state.undecided.remove(&id) {
            // It keeps the verdict that it was decided on.
            state.bring_to_gate(self.rules.gate, id);
        }
        if let Some(candidate) = state.candidates.get_mut(id.index()) {
            let left_inbox = candidate.outcome.map_or(self.seq, |(_, first)| first);
            candidate.outcome = Some((outcome, left_inbox));
            let Change { skill, version, .. } = candidate.change;
            if let Some((file, version)) = state.files.get_mut(skill.index()).zip(version)
                && outcome != Outcome::Promoted
            {
                file.turned_down.push((version, id));
            }
        }
        self.add_to_timeline(state, id, kind, reason);
    }
}
