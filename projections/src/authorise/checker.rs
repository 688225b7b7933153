//! Sends each event of a command to its own check, and keeps what the earlier events would do.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::payload::Change;
use evoledger_schemas::{Body, CandidateId, Event, Name, Seq, SkillId};

use super::{Check, Record, require};
use crate::violation::Object;
use crate::{Candidate, Member, Rules, Skill, State, Violation};

/// Checks a command's events in order. What they would do is kept apart from the state, so that a
/// failure leaves no trace.
pub(super) struct Checker<'a> {
    pub(super) state: &'a State,
    pub(super) body: &'a Body,
    pub(super) rules: Rules,
    /// The member whose command this is: the record's signer, or a motion's mover.
    pub(super) member: &'a Member,
    pub(super) events: &'a [Event],
    /// Whether the events follow a merge, whose approvers stand in for approvals at the ledger.
    pub(super) is_merge: bool,
    pub(super) new_skills: usize,
    pub(super) new_candidates: usize,
    /// The members as they would be afterwards, once any event has changed members or policy.
    pub(super) members: Option<Vec<Member>>,
    pub(super) added_roots: BTreeSet<&'a Name>,
    pub(super) removed_roots: BTreeSet<&'a Name>,
    pub(super) decided: BTreeSet<CandidateId>,
    pub(super) live_changes: BTreeMap<SkillId, &'a Change>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(record: Record<'a>, member: &'a Member, events: &'a [Event]) -> Self {
        Self {
            state: record.state,
            body: record.body,
            rules: record.rules,
            member,
            events,
            is_merge: false,
            new_skills: 0,
            new_candidates: 0,
            members: None,
            added_roots: BTreeSet::new(),
            removed_roots: BTreeSet::new(),
            decided: BTreeSet::new(),
            live_changes: BTreeMap::new(),
        }
    }

    /// Checks every event, and then what must hold once all of them are in. `check_authority` says
    /// whether the member may sign an event at all.
    pub(super) fn check_all(mut self, check_authority: impl Fn(&Event) -> Check) -> Check {
        for (position, event) in self.events.iter().enumerate() {
            check_authority(event)?;
            if let Some(change) = event.change() {
                self.check_named_skill(change)?;
            }
            if let Some(change) = event.live_change() {
                self.check_live_change(change)?;
            }
            self.check_event(position, event)?;
        }
        self.check_still_governable()?;
        self.check_places()
    }

    fn check_event(&mut self, position: usize, event: &'a Event) -> Check {
        let misplaced = || Violation::Misplaced(event.kind());
        // Some events are checked against the state before their record, so no other event of the
        // record may change that state.
        let alone = require(self.events.len() == 1, || Violation::NotAlone(event.kind()));
        // A step of a loop comes after the patterns or the candidate that it produced.
        let last = require(position + 1 == self.events.len(), misplaced);
        let earlier = &self.events[..position];
        match event {
            Event::LedgerCreated(_) => {
                require(self.body.seq == Seq::FIRST && position == 0, misplaced)
            }
            // `authorise` handles each of these where it may stand, at the start of a record.
            Event::MotionMade(_) | Event::MotionSeconded(_) | Event::MergeRecorded(_) => {
                Err(misplaced())
            }
            Event::MotionRejected(rejected) => {
                alone.and_then(|()| self.state.require_open_motion(rejected.motion).map(drop))
            }

            Event::MemberAdded(added) => self.check_member_added(added),
            Event::RolesChanged(changed) => self.check_roles_changed(changed),
            Event::KeyRotated(rotated) => self.check_key_rotated(rotated),
            Event::MemberRevoked(revoked) => self.check_member_revoked(revoked),
            Event::KeyCompromised(report) => self.check_key_compromised(report),

            Event::RootAdded(added) => self.check_root_added(added),
            Event::RootRemoved(removed) => self.check_root_removed(removed),
            Event::IgnoreSet(_) => Ok(()),
            Event::PolicySet(set) => self.check_policy_set(set),
            Event::RecordVoided(voided) => alone.and_then(|()| self.check_record_voided(voided)),
            Event::ContentErased(erased) => self.check_content_erased(erased),
            Event::ContentLost(lost) => self.check_content_lost(lost),
            Event::TimeCorrected(fix) => alone.and_then(|()| self.check_time_corrected(fix)),
            Event::ForkResolved(fork) => {
                require(position == 0, misplaced).and_then(|()| self.check_fork_resolved(fork))
            }
            Event::ExceptionSignedOff(signed) => self.check_sign_off(signed.record),
            Event::FactImported(fact) => self.check_fact_imported(fact),
            Event::SessionsReported(report) => self.check_sessions_reported(report),

            Event::SkillAdopted(adopted) => self.check_adoption(&adopted.change),
            Event::SkillReleased(released) => self.check_release(&released.change),
            Event::DriftObserved(drift) => self.check_starts_from_live(&drift.change),
            // An edit needs only what every change to the live set needs.
            Event::EditRecorded(_) => Ok(()),
            Event::ChangeRolledBack(undone) => self.check_rollback(undone),
            Event::SkillArchived(archived) => self.check_archiving(&archived.change),
            Event::SkillRestored(restored) => self.check_restoration(restored),

            Event::CandidateProposed(proposed) => self.check_proposal(proposed),
            Event::CandidateReplaced(replaced) => self.check_replacement(replaced, earlier),
            Event::ApprovalGiven(given) => self.check_approval(event, given),
            Event::CandidatePromoted(promoted) => self.check_promotion(event, promoted),
            Event::CandidateRejected(rejected) => self.check_rejection(event, rejected),
            Event::FindingsShown(shown) => self.check_findings_shown(shown, earlier),
            Event::ScanRecorded(scan) => self.check_scan(scan),

            Event::CasesFrozen(frozen) => alone.and_then(|()| self.check_cases_frozen(frozen)),
            Event::CasesChanged(changed) => alone.and_then(|()| self.check_cases_changed(changed)),
            Event::ScorecardRecorded(card) => self.check_scorecard(event, card),
            Event::EvidenceVoided(void) => alone.and_then(|()| self.check_void(event, void)),
            Event::LabelRecorded(label) => self.check_label(label),

            Event::EpisodeOpened(opened) => self.check_episode_opened(opened).and(alone),
            Event::QuestionsPosed(posed) => self.check_questions_posed(posed).and(alone),
            Event::QuestionsAnswered(answered) => self.check_answers(answered).and(alone),
            Event::QuestionReopened(reopened) => self.check_reopening(reopened).and(alone),
            Event::CauseAttributed(found) => self.check_attribution(found).and(alone),
            Event::ContractDrafted(drafted) => self.check_contract_drafted(drafted).and(alone),
            Event::ContractConfirmed(confirmed) => self.check_confirmation(confirmed).and(alone),
            Event::RepairClosed(closed) => self.check_repair_closed(closed).and(alone),
            Event::EpisodeClosed(closed) => self.check_episode_closed(closed).and(alone),

            Event::PatternNoted(noted) => self.check_pattern_noted(noted, earlier),
            Event::PatternRetired(retired) => self.check_pattern_retired(retired),
            Event::FeedbackGiven(given) => self.check_skill_if_any(given.skill),
            Event::CapsuleRecorded(capsule) => self.check_capsule(capsule),
            Event::LoopStarted(started) => alone.and_then(|()| self.check_loop_started(started)),
            Event::SkillMeasured(measured) => self.check_measurement(measured).and(last),
            Event::WikiMaintained(done) => self.check_wiki_maintained(done).and(last),
            Event::ProposerAnswered(answer) => self.check_proposer(answer, earlier).and(last),
            Event::RoundEnded(ended) => self.check_round_ended(ended).and(last),
        }
    }

    /// The skill with this id, which must have been on record before this record.
    pub(super) fn skill(&self, id: SkillId) -> Result<&'a Skill, Violation> {
        self.state.skill(id).ok_or(Violation::NoSuch(Object::Skill(id)))
    }

    pub(super) fn check_skill_if_any(&self, id: Option<SkillId>) -> Check {
        id.map_or(Ok(()), |id| self.skill(id).map(drop))
    }

    /// The candidate with this id, which must have been on record before this record.
    pub(super) fn candidate(&self, id: CandidateId) -> Result<&'a Candidate, Violation> {
        self.state.candidate(id).ok_or(Violation::NoSuch(Object::Candidate(id)))
    }
}
