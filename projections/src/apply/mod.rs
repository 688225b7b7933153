//! Folding a record into the state.
#![deny(clippy::wildcard_enum_match_arm)]

mod candidates;
mod describe;
mod episode;
mod events;
mod live;

use evoledger_ledger::Cursor;
use evoledger_schemas::payload::Change;
use evoledger_schemas::{
    Body, CandidateId, Channel, EpisodeId, Event, MotionId, PatternId, ProseHash, RequestId, Seq,
    Timestamp,
};

use crate::members::Sponsor;
use crate::{Action, AuditRow, CurrentVerdict, Forbidden, RecordInfo, Rules, State};

/// The record that is being folded in, with what is read from the state before any of its events.
struct Record<'a> {
    seq: Seq,
    rules: Rules,
    events: &'a [Event],
    /// The motion that the record makes or answers.
    motion: Option<MotionId>,
    /// If the record carries a motion, the records of everyone who agreed to that motion.
    backers: Vec<Seq>,
    /// Set if the record's agents are added on their owner's word alone.
    sponsor: Option<Sponsor>,
}

/// What an audit row says beyond what its event says by itself. Folding the event finds these out.
#[derive(Default)]
struct Remarks {
    /// An action that is more exact than the one in the table of events.
    action: Option<Action>,
    detail: Option<String>,
    change: Option<Change>,
    candidate: Option<CandidateId>,
    episode: Option<EpisodeId>,
    reason: Option<ProseHash>,
    verdict: Option<CurrentVerdict>,
    approvals: Vec<Seq>,
    self_approved: bool,
    fact: Option<usize>,
}

impl Remarks {
    fn detail(text: impl Into<String>) -> Self {
        Self { detail: Some(text.into()), ..Self::default() }
    }
}

/// Folds in a record that [`crate::authorise`] has passed, by the rules of the record's format.
pub fn apply(state: &mut State, cursor: Cursor, body: &Body, events: &[Event]) {
    let rules = Rules::of(body.format).unwrap_or(Rules::CURRENT);
    let motion = events.first().and_then(motion_of);
    // The founder is not a member yet, and becomes the first by this record.
    let signer = state.members.iter().position(|m| m.key == body.key && m.until.is_none());
    state.records.push(RecordInfo {
        hash: cursor.hash,
        at: body.at,
        claimed_at: None,
        channel: body.channel,
        episode: events.iter().find_map(Event::episode),
        motion,
        pattern: events.iter().find_map(pattern_of),
        signed_off: None,
        is_evidence: events.iter().any(Event::is_evidence),
        member: Some(signer.unwrap_or(0)),
        request: body.request,
    });

    let mut backers = Vec::new();
    if let Some(carried) = motion.filter(|_| events.len() > 1).and_then(|id| state.motion(id)) {
        let others = state.backers(carried).into_iter().map(|(seq, _)| seq);
        backers = others.chain([body.seq]).collect();
    }
    let is_sponsored =
        signer.is_some_and(|index| state.acts_on_own_word(rules, &state.members[index], events));
    let sponsor = is_sponsored.then_some(Sponsor { key: body.key, seq: body.seq });

    let record = Record { seq: body.seq, rules, events, motion, backers, sponsor };
    for event in events {
        record.apply_event(state, event);
    }
    state.format = body.format;
    state.move_head(cursor);
}

/// Moves past a record that is a link of the chain, but was not allowed. Nothing in it is believed.
pub fn pass_over(state: &mut State, cursor: Cursor, why: String) {
    state.records.push(RecordInfo {
        hash: cursor.hash,
        at: state.time(state.seq()).unwrap_or(Timestamp::from_millis(0)),
        claimed_at: None,
        channel: Channel::Script,
        episode: None,
        motion: None,
        pattern: None,
        signed_off: None,
        is_evidence: false,
        member: None,
        request: RequestId::from_bytes([0; 16]),
    });
    state.forbidden.push(Forbidden { seq: cursor.seq, why });
    state.move_head(cursor);
}

impl Record<'_> {
    /// Folds in one event, and adds its audit row if the table of events gives it one.
    fn apply_event(&self, state: &mut State, event: &Event) {
        if let Some(change) = event.change() {
            state.add_skill_if_new(change);
        }
        // A description says what a setting was, so it is made before the setting changes.
        let described = state.describe_change(event);
        let remarks = self.fold(state, event).unwrap_or_default();
        let Some(action) = remarks.action.or(event.action()) else { return };

        let episode = event.episode().or(remarks.episode).or_else(|| {
            let candidate = state.candidate(remarks.candidate?)?;
            Some(candidate.remit.as_ref()?.episode)
        });
        let change = event.change().cloned().or(remarks.change).or_else(|| {
            let skill = state.skill(state.episode(episode?)?.skill?)?;
            Some(skill.change_to(skill.version))
        });
        // The rows of a carried motion's own events name its backers.
        let approvals = if event.may_be_moved() { self.backers.clone() } else { remarks.approvals };
        let mut row = AuditRow {
            seq: self.seq,
            action,
            change,
            candidate: remarks.candidate,
            episode,
            reason: event.reason().or(remarks.reason),
            detail: remarks.detail.or(described),
            standing: remarks.verdict,
            motion: self.motion,
            approvals,
            self_approved: remarks.self_approved,
            fact: remarks.fact,
        };
        if let Some(change) = event.live_change() {
            state.go_live(change, &mut row);
        }
        if let Some(id) = episode {
            state.refresh_episode(id);
        }
        state.audit.push(row);
    }
}

/// The motion that an event makes or answers.
fn motion_of(event: &Event) -> Option<MotionId> {
    if let Event::MotionMade(made) = event {
        Some(made.motion)
    } else if let Event::MotionSeconded(seconded) = event {
        Some(seconded.motion)
    } else if let Event::MotionRejected(rejected) = event {
        Some(rejected.motion)
    } else {
        None
    }
}

/// The pattern that an event writes or withdraws.
fn pattern_of(event: &Event) -> Option<PatternId> {
    if let Event::PatternNoted(noted) = event {
        Some(noted.pattern)
    } else if let Event::PatternRetired(retired) = event {
        Some(retired.pattern)
    } else {
        None
    }
}
