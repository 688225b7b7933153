//! What each event does to the state.

use evoledger_schemas::Event;
use evoledger_schemas::learning::{LabelRecorded, Subject};
use evoledger_schemas::payload::{FindingsShown, MotionMade, RecordVoided, TimeCorrected};

use super::{Record, Remarks, describe};
use crate::{Fact, Gate, Merge, Phase, State, members};

impl Record<'_> {
    /// Folds in all of an event but its change to the live set, which every such event makes in
    /// the same way. Returns what the event's audit row should say besides, if anything.
    pub(super) fn fold(&self, state: &mut State, event: &Event) -> Option<Remarks> {
        let seq = self.seq;
        match event {
            Event::LedgerCreated(_) => {}
            Event::MemberAdded(added) => members::add(&mut state.members, seq, added, self.sponsor),
            Event::RolesChanged(changed) => members::change_roles(&mut state.members, seq, changed),
            Event::KeyRotated(rotated) => members::rotate_key(&mut state.members, seq, rotated),
            Event::MemberRevoked(revoked) => members::revoke(&mut state.members, seq, revoked),
            Event::KeyCompromised(report) => {
                members::compromise_key(&mut state.members, seq, report)
            }

            Event::RootAdded(added) => state.add_root(seq, self.rules.format, added),
            Event::RootRemoved(removed) => state.remove_root(seq, &removed.root),
            Event::IgnoreSet(set) => state.ignore.clone_from(&set.patterns),
            Event::PolicySet(set) => state.set_policy(seq, set),
            Event::TimeCorrected(fix) => return Some(correct_time(state, fix)),
            Event::ContentErased(erased) => {
                state.erased.extend(erased.blobs.iter().map(|blob| (*blob, seq)));
            }
            Event::ContentLost(lost) => {
                state.lost.extend(lost.blobs.iter().map(|blob| (*blob, seq)))
            }
            Event::RecordVoided(voided) => return Some(self.void_record(state, voided)),
            Event::ForkResolved(fork) => return Some(Remarks::detail(describe::fork(fork))),

            Event::ExceptionSignedOff(signed) => {
                state.records.get_mut(signed.record.previous().0 as usize)?.signed_off =
                    Some((seq, signed.reason));
                return Some(Remarks::detail(format!("seq {}", signed.record)));
            }

            Event::MergeRecorded(claim) => state.merges.push(Merge { seq, claim: claim.clone() }),
            Event::FactImported(claim) => {
                let fact = Some(state.facts.len());
                state.facts.push(Fact { seq, claim: claim.clone() });
                let detail = describe::fact(claim);
                return Some(Remarks {
                    fact,
                    candidate: claim.candidate,
                    ..Remarks::detail(detail)
                });
            }

            Event::MotionMade(made) => return Some(self.make_motion(state, made)),
            Event::MotionSeconded(seconded) => {
                let is_carried = !self.backers.is_empty();
                let motion = state.motions.get_mut(seconded.motion.index())?;
                motion.records.push(seq);
                motion.is_open = !is_carried;
                return is_carried.then(|| Remarks::detail("carried"));
            }
            Event::MotionRejected(rejected) => {
                state.motions.get_mut(rejected.motion.index())?.is_open = false;
            }

            // These change the live set, and nothing else.
            Event::SkillAdopted(_)
            | Event::SkillReleased(_)
            | Event::SkillArchived(_)
            | Event::SkillRestored(_) => {}
            Event::EditRecorded(recorded) => state.note_drift(seq, &recorded.change),
            Event::DriftObserved(drift) => {
                state.note_drift(seq, &drift.change);
                let is_merge = state.merge(seq).is_some();
                let how = if is_merge { "merged against policy" } else { "edited in place" };
                return Some(Remarks::detail(how));
            }
            Event::ChangeRolledBack(undone) => return self.roll_back(state, undone),

            Event::CandidateProposed(proposed) => self.propose(state, proposed)?,
            Event::CandidateReplaced(replaced) => self.replace(state, replaced)?,
            Event::ApprovalGiven(given) => return self.approve(state, given),
            Event::CandidatePromoted(promoted) => return self.promote(state, promoted),
            Event::CandidateRejected(rejected) => return self.reject(state, rejected),
            Event::FindingsShown(shown) => return note_findings(state, shown),
            Event::ScanRecorded(scan) => state.add_scan(seq, scan)?,

            Event::CasesFrozen(frozen) => state.freeze_cases(frozen),
            Event::CasesChanged(changed) => {
                state.change_cases(changed);
                if self.rules.gate != Gate::V1 {
                    state.judge_waiting_again(self.rules.gate, changed.skill);
                }
                let change = state.skill(changed.skill).map(|skill| skill.change_to(skill.version));
                return Some(Remarks { change, ..Remarks::detail(describe::cases(changed)) });
            }
            Event::ScorecardRecorded(card) => return Some(self.score(state, card)),
            Event::EvidenceVoided(void) => return self.void_evidence(state, void),
            Event::LabelRecorded(recorded) => return label(state, recorded),

            Event::EpisodeOpened(opened) => self.open_episode(state, event, opened)?,
            Event::QuestionsPosed(posed) => self.pose_questions(state, event, posed)?,
            Event::QuestionsAnswered(answered) => self.answer_questions(state, event, answered)?,
            Event::QuestionReopened(reopened) => self.reopen_question(state, event, reopened)?,
            Event::CauseAttributed(found) => return self.attribute_cause(state, event, found),
            Event::ContractDrafted(drafted) => self.draft_contract(state, event, drafted)?,
            Event::ContractConfirmed(confirmed) => return self.confirm(state, event, confirmed),
            Event::RepairClosed(_) => self.end_episode(state, event, Phase::Repaired)?,
            Event::EpisodeClosed(_) => self.end_episode(state, event, Phase::Closed)?,

            Event::LoopStarted(started) => state.start_loop(seq, started)?,
            Event::SkillMeasured(measured) => {
                state.finish_turn(seq, measured.turn)?.measured = Some(measured.clone());
            }
            Event::WikiMaintained(maintained) => _ = state.finish_turn(seq, maintained.turn)?,
            Event::ProposerAnswered(answered) => {
                let finished = state.finish_turn(seq, answered.turn)?;
                finished.candidate = answered.candidate;
                finished.reason = answered.reason;
            }
            Event::RoundEnded(ended) => _ = state.finish_turn(seq, ended.turn)?,

            Event::PatternNoted(noted) => state.note_pattern(seq, noted),
            Event::PatternRetired(retired) => {
                state.patterns.get_mut(retired.pattern.index())?.retired =
                    Some((seq, retired.reason));
            }
            Event::FeedbackGiven(given) => state.feedback.push((seq, given.clone())),
            Event::CapsuleRecorded(recorded) => state.add_capsule(seq, recorded),
            Event::SessionsReported(report) => state.add_report(seq, report)?,
        }
        None
    }

    fn void_record(&self, state: &mut State, voided: &RecordVoided) -> Remarks {
        state.voids.push(self.seq);
        let forbidden = state.forbidden.extract_if(.., |record| record.seq == voided.record).next();
        Remarks::detail(match forbidden {
            Some(record) => format!("seq {} was never applied: {}", record.seq, record.why),
            None => format!("a record of another ledger stood at seq {}", self.seq),
        })
    }

    fn make_motion(&self, state: &mut State, made: &MotionMade) -> Remarks {
        let moved = made.decoded();
        let reason = moved.iter().find_map(Event::reason);
        let detail = describe::motion(state, &moved);
        state.add_motion(self.seq, made);
        Remarks { reason, ..Remarks::detail(detail) }
    }
}

fn correct_time(state: &mut State, fix: &TimeCorrected) -> Remarks {
    for index in fix.from.previous().0..fix.through.0 {
        if let Some(info) = state.records.get_mut(index as usize) {
            info.claimed_at.get_or_insert(info.at);
            info.at = fix.at;
        }
    }
    Remarks::detail(format!("seq {} to {} now count as {}", fix.from, fix.through, fix.at))
}

fn label(state: &mut State, label: &LabelRecorded) -> Option<Remarks> {
    let remarks = Remarks::detail(describe::label(label));
    match label.subject {
        Subject::Episode(id) => {
            state.episodes.get_mut(id.index())?.labels.update(label);
            Some(Remarks { episode: Some(id), ..remarks })
        }
        Subject::Candidate(id) => {
            let candidate = state.candidates.get_mut(id.index())?;
            candidate.labels.update(label);
            Some(Remarks { candidate: Some(id), change: Some(candidate.change.clone()), ..remarks })
        }
    }
}

fn note_findings(state: &mut State, shown: &FindingsShown) -> Option<Remarks> {
    let candidate = state.candidates.get_mut(shown.candidate.index())?;
    candidate.shown = Some(shown.findings);
    candidate.risk_accepted = shown.accepted;
    Some(Remarks {
        candidate: Some(shown.candidate),
        change: Some(candidate.change.clone()),
        ..Remarks::detail(format!("high findings: {}", shown.high))
    })
}
