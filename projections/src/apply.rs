//! Folding a record into the state.

mod events;

use evoledger_ledger::Cursor;
use evoledger_schemas::payload::{CandidateProposed, Change, TimeCorrected};
use evoledger_schemas::{Body, CandidateId, Channel, Event, ProseHash, RequestId, Seq, Timestamp};

use crate::state::SkillFile;
use crate::{
    Action, AuditRow, Candidate, Drift, Forbidden, Labels, Mark, Member, Outcome, Period, Skill,
    State, Step, StepKind,
};

/// Folds in a record that [`crate::authorise`] has passed.
pub fn apply(state: &mut State, cursor: Cursor, body: &Body, events: &[Event]) {
    let motion = events.first().and_then(|event| match event {
        Event::MotionMade(made) => Some(made.motion),
        Event::MotionSeconded(seconded) => Some(seconded.motion),
        Event::MotionRejected(rejected) => Some(rejected.motion),
        _ => None,
    });
    let pattern = events.iter().find_map(|event| match event {
        Event::PatternNoted(noted) => Some(noted.pattern),
        Event::PatternRetired(retired) => Some(retired.pattern),
        _ => None,
    });
    // The founder is the first member, and is added by their own record.
    let member =
        state.members.iter().position(|m| m.key == body.key && m.until.is_none()).or(Some(0));
    let (&Body { at, channel, request, .. }, episode) =
        (body, events.iter().find_map(Event::episode));
    let (hash, is_evidence) = (cursor.hash, events.iter().any(is_evidence));
    state.marks.push(Mark {
        hash,
        at,
        claimed_at: None,
        channel,
        episode,
        motion,
        pattern,
        is_evidence,
        member,
        request,
    });

    let mut backers = Vec::new();
    if let Some(carried) = motion.filter(|_| events.len() > 1).and_then(|id| state.motion(id)) {
        let others = state.backers(carried).into_iter().map(|(seq, _)| seq);
        backers = others.chain([body.seq]).collect();
    }
    for event in events {
        let row = AuditRow {
            seq: body.seq,
            action: Action::Init,
            change: event.change().cloned(),
            candidate: None,
            episode: event.episode(),
            reason: event.reason(),
            detail: None,
            standing: None,
            motion,
            approvals: backers.clone(),
            self_approved: false,
            fact: None,
        };
        events::apply(state, event, row);
    }
    (state.head, state.is_put_away) = (Some(cursor), false);
}

/// Moves past a record that is a link of the chain, but was not allowed. Nothing in it is believed.
pub fn pass_over(state: &mut State, cursor: Cursor, why: String) {
    state.marks.push(Mark {
        hash: cursor.hash,
        at: state.time(state.seq()).unwrap_or(Timestamp::from_millis(0)),
        claimed_at: None,
        channel: Channel::Script,
        episode: None,
        motion: None,
        pattern: None,
        is_evidence: false,
        member: None,
        request: RequestId::from_bytes([0; 16]),
    });
    state.forbidden.push(Forbidden { seq: cursor.seq, why });
    (state.head, state.is_put_away) = (Some(cursor), false);
}

fn is_evidence(event: &Event) -> bool {
    matches!(
        event,
        Event::EpisodeOpened(_)
            | Event::QuestionsAnswered(_)
            | Event::QuestionReopened(_)
            | Event::CauseAttributed(_)
            | Event::CandidateProposed(_)
            | Event::CandidateRejected(_)
            | Event::ChangeRolledBack(_)
            | Event::SkillMeasured(_)
            | Event::FeedbackGiven(_)
            | Event::CapsuleRecorded(_)
    )
}

impl State {
    /// Gives a skill its entry the first time that any event names it.
    fn meet(&mut self, change: &Change) {
        if change.skill.index() == self.skills.len() {
            self.files.push(SkillFile::new(change.skill));
            let (id, place) = (change.skill, change.place.clone());
            self.skills.push(Skill {
                id,
                place,
                version: None,
                former_places: Vec::new(),
                early_drift: Vec::new(),
            });
        }
    }

    fn go_live(&mut self, change: &Change, row: &mut AuditRow) {
        let index = change.skill.index();
        let (Some(skill), Some(history)) =
            (self.skills.get_mut(index), self.files.get_mut(index).map(|file| &mut file.periods))
        else {
            return;
        };
        if skill.place != change.place {
            let moved = format!("moved from {}", skill.place);
            row.detail = Some(row.detail.take().map_or(moved.clone(), |d| format!("{d}; {moved}")));
            let former = std::mem::replace(&mut skill.place, change.place.clone());
            if !skill.former_places.contains(&former) {
                skill.former_places.push(former);
            }
        } else if skill.version == change.version {
            // Lost files were written again. There is nothing here for a rollback to undo.
            return;
        }
        skill.version = change.version;

        let top = history.len().checked_sub(1).and_then(|last| history.get(last)?.in_force);
        let in_force = match row.action {
            Action::Rollback => top.and_then(|top| history.get(top)?.below),
            _ => Some(history.len()),
        };
        let AuditRow { seq, action, reason, candidate, .. } = *row;
        let (place, version, drift) = (change.place.clone(), change.version, Vec::new());
        let (below, by_motion) = (top, row.motion.is_some());
        history.push(Period {
            seq,
            action,
            place,
            version,
            reason,
            candidate,
            by_motion,
            drift,
            in_force,
            below,
        });
    }

    fn note_drift(&mut self, seen: Seq, change: &Change) {
        let index = change.skill.index();
        let tracked_since = self.root(&change.place.root).map_or(Seq::FIRST, |root| root.added);
        let period = self
            .files
            .get_mut(index)
            .map(|file| &mut file.periods)
            .and_then(|h| h.get_mut(h.len().checked_sub(1)?));
        let (drift, since) = match (period, self.skills.get_mut(index)) {
            (Some(period), _) => (&mut period.drift, period.seq),
            (None, Some(skill)) => (&mut skill.early_drift, tracked_since),
            (None, None) => return,
        };
        match drift.last_mut() {
            // It may have stayed, or gone and come again. The longer stretch is true of both.
            Some(last) if last.version == change.version => last.seen = seen,
            last => {
                let after = last.map_or(since, |last| last.seen);
                drift.push(Drift { after, seen, version: change.version });
            }
        }
    }

    fn propose(&mut self, seq: Seq, author: &Member, proposed: &CandidateProposed) {
        let CandidateProposed {
            candidate: id,
            change,
            moves,
            origin,
            rationale,
            evidence,
            token_growth,
            new_tools,
            defect,
            rebased_from,
            remit,
        } = proposed.clone();
        let earlier = rebased_from.and_then(|id| self.comparison(self.candidate(id)?));
        let mut authors = earlier.map(|earlier| earlier.authorship()).unwrap_or_default();
        authors.0.insert(author.name.clone());
        authors.1.insert(author.person().clone());
        let episode = remit.as_ref().and_then(|remit| self.episodes.get_mut(remit.episode.index()));
        let contract = episode.and_then(|episode| {
            episode.candidates.push(id);
            Some(episode.contracts.last()?.seq)
        });
        let comparison = self.compare(&change, contract, authors);
        self.files
            .get_mut(change.skill.index())
            .into_iter()
            .for_each(|file| file.candidates.push(id));
        if let Some(earlier) = rebased_from.and_then(|id| self.candidates.get_mut(id.index())) {
            earlier.steps.push(Step {
                seq,
                kind: StepKind::Rebased,
                reason: None,
                other: Some(id),
            });
        }
        if defect.is_none() {
            self.undecided.insert(id);
        }
        let steps = vec![Step { seq, kind: StepKind::Proposed, reason: None, other: rebased_from }];
        self.candidates.push(Candidate {
            id,
            proposed: seq,
            change,
            moves,
            origin,
            rationale,
            evidence,
            defect,
            rebased_from,
            token_growth,
            new_tools,
            remit,
            labels: Labels::default(),
            approvals: Vec::new(),
            outcome: None,
            steps,
            comparison,
        });
    }

    /// Adds to a candidate's timeline, and returns what the candidate would change.
    pub(crate) fn note(
        &mut self,
        id: CandidateId,
        seq: Seq,
        kind: StepKind,
        reason: Option<ProseHash>,
    ) -> Option<Change> {
        let candidate = self.candidates.get_mut(id.index())?;
        candidate.steps.push(Step { seq, kind, reason, other: None });
        Some(candidate.change.clone())
    }

    fn close(
        &mut self,
        id: CandidateId,
        outcome: Outcome,
        seq: Seq,
        kind: StepKind,
        reason: Option<ProseHash>,
    ) {
        self.undecided.remove(&id);
        if let Some(candidate) = self.candidates.get_mut(id.index()) {
            let left_inbox = candidate.outcome.map_or(seq, |(_, first)| first);
            candidate.outcome = Some((outcome, left_inbox));
        }
        self.note(id, seq, kind, reason);
    }

    fn correct_time(&mut self, fix: &TimeCorrected) -> String {
        for index in fix.from.previous().0..fix.through.0 {
            if let Some(mark) = self.marks.get_mut(index as usize) {
                mark.claimed_at.get_or_insert(mark.at);
                mark.at = fix.at;
            }
        }
        format!("seq {} to {} now count as {}", fix.from, fix.through, fix.at)
    }
}
