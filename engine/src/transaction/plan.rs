//! The [`Plan`] that an operation hands to its transaction, and the checks that turn a plan into
//! the body of a record.

use evoledger_projections::{State, Unmet, Violation, authorise};
use evoledger_schemas::payload::MotionMade;
use evoledger_schemas::{
    BlobRef, Body, Event, FORMAT, Name, Nonce, PublicKey, RequestId, SkillId, Timestamp, limits,
};

use super::screen::screen_events;
use crate::error::{Refusal, Result};
use crate::project::{Content, Snapshot};
use crate::worktree::{InstallStep, Sightings};

/// The events of one record, with what was learned from the disk for them. No events means that there
/// is nothing to do.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) events: Vec<Event>,
    /// What is at each place that the events change. An install replaces nothing else.
    pub(crate) disk: Sightings,
    /// Changes to the disk beyond those that the events call for.
    pub(crate) steps: Vec<InstallStep>,
    pub(crate) warnings: Vec<String>,
}

impl Plan {
    /// A plan with one event.
    pub(crate) fn of(event: impl Into<Event>) -> Self {
        Self::of_all([event.into()])
    }

    /// A plan with any number of events.
    pub(crate) fn of_all(events: impl IntoIterator<Item = impl Into<Event>>) -> Self {
        Self { events: events.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// Hands out the ids of the skills that are new in one record.
pub(crate) struct NewSkillIds(usize);

impl NewSkillIds {
    pub(crate) fn after(state: &State) -> Self {
        Self(state.skills().len())
    }

    pub(crate) fn take(&mut self) -> SkillId {
        self.0 += 1;
        SkillId::from_index(self.0 - 1)
    }
}

/// Returns the body and events of the next record, once they have passed every check: erased
/// content, secrets, and `authorise`, which every later reader will run too.
///
/// If `events` need more people's agreement and the caller has asked for a motion, the record holds
/// a motion that proposes them instead.
pub(super) fn checked_record(
    snapshot: &Snapshot<'_>,
    member: &(Name, PublicKey),
    request: RequestId,
    events: Vec<Event>,
) -> Result<(Body, Vec<Event>)> {
    let state = snapshot.state;
    require_nothing_erased(&snapshot.content, &events)?;
    screen_events(snapshot, &events)?;
    let body = record_body(snapshot, member, request, &events)?;
    match authorise(state, &body, &events) {
        Ok(()) => Ok((body, events)),
        Err(Violation::Unmet(Unmet::Quorum { .. })) if snapshot.project.by_motion => {
            let motion =
                vec![MotionMade { motion: state.next_motion(), events: body.events }.into()];
            let body = record_body(snapshot, member, request, &motion)?;
            authorise(state, &body, &motion)?;
            Ok((body, motion))
        }
        Err(violation) => Err(violation.into()),
    }
}

/// The part of the next record that is signed.
pub(super) fn record_body(
    snapshot: &Snapshot<'_>,
    (actor, key): &(Name, PublicKey),
    request: RequestId,
    events: &[Event],
) -> Result<Body> {
    let env = &snapshot.project.env;
    let head = snapshot.state.head();
    Ok(Body {
        format: FORMAT,
        nonce: head.is_none().then(|| env.random()).transpose()?.map(Nonce::from_bytes),
        ledger: head.map(|head| head.ledger),
        seq: snapshot.state.seq().next(),
        prev: head.map(|head| head.hash),
        at: signing_time(snapshot.state, (env.clock)(), events)?,
        actor: actor.clone(),
        key: *key,
        channel: env.channel,
        request,
        events: events.iter().map(Event::encode).collect(),
    })
}

/// The time that a record claims when the clock says `now`. Time never runs backwards in the log, so a
/// clock that is a little behind is rounded up, and one that is far behind is refused.
fn signing_time(state: &State, now: Timestamp, events: &[Event]) -> Result<Timestamp> {
    let earliest = match events {
        [Event::TimeCorrected(correction)] => Some(correction.at),
        _ => state.time(state.seq()),
    };
    match earliest {
        Some(last) if last.millis() - now.millis() > limits::CLOCK_SKEW_MS => {
            Err(Refusal::ClockBehind { now, last }.into())
        }
        Some(last) => Ok(last.max(now)),
        None => Ok(now),
    }
}

/// Fails if `events` would bring erased content back. A candidate that holds some can still be rejected.
fn require_nothing_erased(content: &Content<'_>, events: &[Event]) -> Result<()> {
    for event in events.iter().filter(|event| !matches!(event, Event::CandidateRejected(_))) {
        if let Some(change) = event.change() {
            content
                .require_version_not_erased(change.version)
                .map_err(|error| error.within(change.place.name()))?;
        }
        for blob in event.blobs() {
            if let BlobRef::File(file) = blob {
                content.require_not_erased(file).map_err(|error| error.within("the evidence"))?;
            }
        }
    }
    Ok(())
}
