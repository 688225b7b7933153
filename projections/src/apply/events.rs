//! What each event does to the state, and what the audit view says of it.

use evoledger_schemas::evidence::{Addition, CaseChange, ScorecardRecorded, Traits};
use evoledger_schemas::learning::Subject;
use evoledger_schemas::outside::Source;
use evoledger_schemas::payload::{Basis, FactImported};
use evoledger_schemas::{CandidateId, Event};

use crate::safeguards::Approved;
use crate::{Action, AuditRow, Fact, Merge, Outcome, Root, State, StepKind, members};

/// The action and the detail of an event that is in the audit view.
type Audited = Option<(Action, Option<String>)>;

/// `row` has what the record and the event's own fields say.
pub(super) fn apply(state: &mut State, event: &Event, mut row: AuditRow) {
    if let Some(change) = event.change() {
        state.meet(change);
    }
    let described = state.describe(event);
    let Some((action, detail)) = take(state, event, &mut row).or(described) else { return };
    (row.action, row.detail) = (action, detail);
    row.episode =
        row.episode.or_else(|| Some(state.candidate(row.candidate?)?.remit.as_ref()?.episode));
    row.change = row.change.take().or_else(|| {
        let skill = state.skill(state.episode(row.episode?)?.skill?)?;
        Some(skill.change_to(skill.version))
    });
    if let Some(change) = event.live_change() {
        state.go_live(change, &mut row);
    }
    row.episode.into_iter().for_each(|id| state.refresh_episode(id));
    state.audit.push(row);
}

fn take(state: &mut State, event: &Event, row: &mut AuditRow) -> Audited {
    let (seq, reason) = (row.seq, row.reason);
    match event {
        Event::LedgerCreated(_) => return Some((Action::Init, None)),
        Event::MemberAdded(_)
        | Event::RolesChanged(_)
        | Event::KeyRotated(_)
        | Event::MemberRevoked(_)
        | Event::KeyCompromised(_) => {
            members::update(&mut state.members, seq, event);
        }
        Event::RootAdded(added) => {
            let (name, path, personality) =
                (added.root.clone(), added.path.clone(), added.personality.clone());
            state.roots.push(Root { name, path, personality, added: seq, removed: None });
        }
        Event::RootRemoved(removed) => {
            let roots = state.roots.iter_mut().filter(|root| root.name == removed.root);
            roots.for_each(|root| root.removed = root.removed.or(Some(seq)));
        }
        Event::IgnoreSet(set) => state.ignore.clone_from(&set.patterns),
        Event::PolicySet(set) => {
            state.policies.retain(|(pattern, _)| *pattern != set.pattern);
            state.policies.extend(set.policy.clone().map(|policy| (set.pattern.clone(), policy)));
        }
        Event::TimeCorrected(fix) => {
            return Some((Action::CorrectTime, Some(state.correct_time(fix))));
        }
        Event::ContentErased(erased) => {
            state.erased.extend(erased.blobs.iter().map(|blob| (*blob, seq)))
        }
        Event::ContentLost(lost) => state.lost.extend(lost.blobs.iter().map(|blob| (*blob, seq))),
        Event::RecordVoided(voided) => {
            state.voids.push(seq);
            let detail =
                match state.forbidden.extract_if(.., |record| record.seq == voided.record).next() {
                    Some(record) => format!("seq {} was never applied: {}", record.seq, record.why),
                    None => format!("a record of another ledger stood at seq {seq}"),
                };
            return Some((Action::Void, Some(detail)));
        }

        Event::MergeRecorded(claim) => state.merges.push(Merge { seq, claim: claim.clone() }),
        Event::FactImported(claim) => {
            (row.fact, row.candidate) = (Some(state.facts.len()), claim.candidate);
            state.facts.push(Fact { seq, claim: claim.clone() });
            return Some((Action::Import, Some(describe_fact(claim))));
        }
        Event::ForkResolved(fork) => {
            let (first, last) =
                (fork.after.next(), fork.after.0.saturating_add(fork.records.len() as u64));
            let detail =
                format!("another seq {first} to {last} is kept as blob {}", fork.lines.short());
            return Some((Action::Fork, Some(detail)));
        }
        Event::MotionMade(made) => {
            let actions = made.decoded().into_iter().filter_map(|event| {
                let (action, detail) = state.describe(&event)?;
                let object = event.change().map(|change| change.place.to_string()).or(detail)?;
                Some(format!("{action} {object}"))
            });
            let detail = actions.collect::<Vec<_>>().join("; ");
            row.reason = made.decoded().iter().find_map(Event::reason);
            state.add_motion(seq, made);
            return Some((Action::Motion, Some(detail)));
        }
        Event::MotionSeconded(seconded) => {
            let motion = state.motions.get_mut(seconded.motion.index())?;
            motion.records.push(seq);
            motion.is_open = std::mem::take(&mut row.approvals).is_empty();
            return Some((Action::Second, (!motion.is_open).then(|| "carried".into())));
        }
        Event::MotionRejected(rejected) => {
            state.motions.get_mut(rejected.motion.index())?.is_open = false;
            return Some((Action::Reject, None));
        }

        Event::SkillAdopted(_)
        | Event::SkillReleased(_)
        | Event::SkillArchived(_)
        | Event::SkillRestored(_) => {}
        Event::EditRecorded(recorded) => state.note_drift(seq, &recorded.change),
        Event::DriftObserved(drift) => {
            state.note_drift(seq, &drift.change);
            let how = if state.merge(seq).is_some() {
                "merged against policy"
            } else {
                "edited in place"
            };
            return Some((Action::Drift, Some(how.into())));
        }
        Event::ChangeRolledBack(undone) => {
            row.candidate = state.period_at(undone.change.skill, undone.undoes)?.candidate;
            state.close(row.candidate?, Outcome::RolledBack, seq, StepKind::RolledBack, reason);
        }

        Event::CandidateProposed(proposed) => {
            state.propose(seq, &state.mark(seq)?.1.clone(), proposed)
        }
        Event::ApprovalGiven(given) => return second(state, given.candidate, given.basis, row),
        Event::CandidatePromoted(promoted) => {
            return promote(state, promoted.candidate, promoted.basis, row);
        }
        Event::CandidateRejected(rejected) => {
            (row.candidate, row.standing) =
                (Some(rejected.candidate), state.standing(state.candidate(rejected.candidate)?));
            state.close(rejected.candidate, Outcome::Rejected, seq, StepKind::Rejected, reason);
            return Some((Action::Reject, None));
        }

        Event::CasesFrozen(frozen) => state.freeze_cases(frozen),
        Event::CasesChanged(changed) => {
            state.change_cases(changed);
            row.change = state.skill(changed.skill).map(|skill| skill.change_to(skill.version));
            return Some((
                Action::Cases,
                Some(changed.changes.iter().map(describe_case).collect::<Vec<_>>().join(", ")),
            ));
        }
        Event::ScorecardRecorded(card) => return score(state, card, row),
        Event::EvidenceVoided(void) => {
            state.void_scorecard(seq, void.scorecard);
            row.candidate = state.scorecard(void.scorecard).map(|card| card.recorded.candidate);
            row.change = state.note(row.candidate?, seq, StepKind::Voided, reason);
            return Some((Action::Void, Some(format!("withdraws seq {}", void.scorecard))));
        }

        Event::EpisodeOpened(_)
        | Event::QuestionsPosed(_)
        | Event::QuestionsAnswered(_)
        | Event::QuestionReopened(_)
        | Event::CauseAttributed(_)
        | Event::ContractDrafted(_)
        | Event::ContractConfirmed(_)
        | Event::RepairClosed(_)
        | Event::EpisodeClosed(_) => return state.advance_episode(seq, event),
        Event::LoopStarted(_)
        | Event::SkillMeasured(_)
        | Event::WikiMaintained(_)
        | Event::ProposerAnswered(_)
        | Event::RoundEnded(_) => state.advance_loop(seq, event)?,
        Event::PatternNoted(noted) => state.note_pattern(seq, noted),
        Event::PatternRetired(retired) => {
            state.patterns.get_mut(retired.pattern.index())?.retired = Some((seq, retired.reason))
        }
        Event::FeedbackGiven(given) => state.feedback.push((seq, given.clone())),
        Event::CapsuleRecorded(recorded) => state.add_capsule(seq, recorded),
        Event::LabelRecorded(label) => {
            match label.subject {
                Subject::Episode(id) => row.episode = Some(id),
                Subject::Candidate(id) => {
                    (row.candidate, row.change) =
                        (Some(id), Some(state.candidate(id)?.change.clone()))
                }
            }
            return Some((Action::Label, state.label(label)));
        }
    }
    None
}

fn second(state: &mut State, id: CandidateId, basis: Basis, row: &mut AuditRow) -> Audited {
    let candidate = state.candidate(id)?;
    let terms = state.terms_of(candidate, basis);
    let (have, need) =
        (state.approvals(candidate, basis).len() + 1, state.safeguards(&terms.0).approvals);
    (row.candidate, row.standing) = (Some(id), terms.2);
    state.candidates.get_mut(id.index())?.approvals.push(Approved { seq: row.seq, terms });
    state.note(id, row.seq, StepKind::Seconded, row.reason);
    let how = if basis == Basis::Override { ", as an override" } else { "" };
    Some((Action::Second, Some(format!("approval {have} of {need}{how}"))))
}

fn promote(state: &mut State, id: CandidateId, basis: Basis, row: &mut AuditRow) -> Audited {
    let (candidate, signer) = (state.candidate(id)?, state.mark(row.seq)?.1);
    (row.candidate, row.standing) = (Some(id), state.standing(candidate));
    let merge = state.merge(row.seq);
    if let Some(merge) = merge {
        row.self_approved = merge.claim.self_approved && merge.claim.reviewers == 0;
    } else if basis != Basis::Auto {
        let mut approvals = state.approvals(candidate, basis);
        approvals.retain(|(_, person)| *person != signer.person());
        approvals.push((row.seq, signer.person()));
        row.self_approved = approvals.iter().any(|(_, person)| state.is_author(candidate, person));
        row.approvals = approvals.into_iter().map(|(seq, _)| seq).collect();
    }
    let (action, step, detail) = match basis {
        _ if merge.is_some() => {
            (Action::Merge, StepKind::Merged, Some("reviewed in a pull request".into()))
        }
        Basis::Evidence => (Action::Approve, StepKind::Approved, None),
        Basis::Auto => (
            Action::AutoPromote,
            StepKind::AutoPromoted,
            Some(format!("set off by {}'s run", signer.name)),
        ),
        Basis::Review => (Action::Approve, StepKind::Approved, Some("reviewed".into())),
        Basis::Override => (Action::Override, StepKind::Overridden, None),
    };
    state.close(id, Outcome::Promoted, row.seq, step, row.reason);
    Some((action, detail))
}

fn score(state: &mut State, card: &ScorecardRecorded, row: &mut AuditRow) -> Audited {
    state.record_scorecard(row.seq, card);
    let (step, audited) = match &card.addition {
        Addition::Run(_) => (StepKind::Scored, None),
        Addition::Exclusion(cases) => {
            let cases: Vec<_> = cases.iter().map(ToString::to_string).collect();
            (
                StepKind::Excluded,
                Some((Action::Exclude, Some(format!("without {}", cases.join(", "))))),
            )
        }
        Addition::Attestation(found) => {
            let say = |(index, holds): &(u32, bool)| {
                format!("invariant-{} {}", index + 1, if *holds { "holds" } else { "fails" })
            };
            (
                StepKind::Attested,
                Some((Action::Attest, Some(found.iter().map(say).collect::<Vec<_>>().join(", ")))),
            )
        }
    };
    (row.candidate, row.change) =
        (Some(card.candidate), state.note(card.candidate, row.seq, step, row.reason));
    audited
}

fn describe_fact(fact: &FactImported) -> String {
    let commit = fact
        .lineage
        .as_ref()
        .map_or(String::new(), |lineage| format!(" {}", lineage.commit.short()));
    match fact.source {
        Source::Ledger => format!("imported from another ledger: record{commit}"),
        source => format!("imported from {source}: {}{commit}", fact.kind),
    }
}

fn describe_case(change: &CaseChange) -> String {
    let Traits { slice, critical, deterministic } = change.traits;
    let flags =
        [(critical, " critical"), (deterministic, " deterministic"), (change.retired, " retired")];
    let flags: String = flags.iter().filter(|(set, _)| *set).map(|(_, word)| *word).collect();
    format!("{} is {slice}{flags}", change.case)
}
