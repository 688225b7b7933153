//! Whether a record may follow the state before it.
//!
//! Every reader runs this on every record, so a key holder who writes to the log directly gains
//! nothing over one who uses the engine.

mod consent;
mod effects;
mod episode;
mod evidence;
mod learning;
mod members;
mod merge;
mod roles;

use std::collections::BTreeSet;

pub use consent::Unmet;
pub use episode::Misstep;
use evoledger_schemas::payload::MotionSeconded;
use evoledger_schemas::{Body, EpisodeId, Event, MotionId, Name, Place, Seq, Timestamp};

use self::effects::Effects;
pub use self::merge::Objection;
use crate::{Member, State};

/// Who an automatic promotion is attributed to. No member may have this name.
pub const SYSTEM: &str = "system";

/// Why a well-signed record must not be applied.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// The key is unknown, or is another member's.
    #[error("its key is not that of a member called {0}, or is no longer")]
    NotAMember(Name),
    /// The signer's roles do not list the event.
    #[error("{actor} has no role that may sign {event}")]
    NotPermitted {
        /// The signer.
        actor: Name,
        /// The type of event.
        event: &'static str,
    },
    /// It claims a time before the last record's.
    #[error("its time, {0}, is earlier than the record before it")]
    Backdated(Timestamp),
    /// It would put a skill at, inside or around another.
    #[error("{wanted} would overlap the skill at {holder}")]
    PlaceTaken {
        /// The place asked for.
        wanted: Place,
        /// The live skill that is in the way.
        holder: Place,
    },
    /// It would put a skill in a root that is not tracked.
    #[error("there is no root called {0}")]
    NoSuchRoot(Name),
    /// An event does not fit the state.
    #[error("its {event} event is forbidden: {why}")]
    Forbidden {
        /// The type of event.
        event: &'static str,
        /// What must hold and does not.
        why: &'static str,
    },
    /// It is a step that its episode cannot take.
    #[error("{0}: {1}")]
    Episode(EpisodeId, Misstep),
    /// A safeguard is not met.
    #[error(transparent)]
    Unmet(#[from] Unmet),
    /// A merge lacks what policy asks of it.
    #[error(transparent)]
    Merge(#[from] Objection),
    /// No admin would be left.
    #[error("it would leave no admin")]
    LastAdmin,
    /// Policy and members could never be changed again.
    #[error("policy would want {need} people for any further change, and there would be {have}")]
    TooFewPeople {
        /// How many people there would be.
        have: u32,
        /// The quorum.
        need: u32,
    },
    /// A motion can no longer be carried.
    #[error("{0} no longer fits: {1}")]
    Overtaken(MotionId, String),
    /// It says nothing.
    #[error("it has no events")]
    Empty,
}

/// Checks a whole record by the rules in force just before it.
pub fn authorise(state: &State, body: &Body, events: &[Event]) -> Result<(), Violation> {
    let mut founder = Vec::new();
    let members = match events {
        [] => return Err(Violation::Empty),
        // A ledger vouches for its founder by its id, which is the hash of this record.
        [Event::LedgerCreated(_), added @ Event::MemberAdded(_), ..] if body.seq == Seq::FIRST => {
            crate::members::update(&mut founder, body.seq, added);
            &founder
        }
        _ => &state.members,
    };
    let signer = crate::members::active(members)
        .find(|member| member.key == body.key && member.name == body.actor);
    let signer = signer.ok_or_else(|| Violation::NotAMember(body.actor.clone()))?;
    let corrects_time = matches!(events, [Event::TimeCorrected(_)]);
    if !corrects_time && state.time(state.seq()).is_some_and(|last| body.at < last) {
        return Err(Violation::Backdated(body.at));
    }
    events.iter().take(1).try_for_each(|event| permit(signer, event))?;
    match events {
        [event @ Event::MotionMade(made)] => {
            let moved = made.decoded();
            let is_needed = !moved.is_empty() && moved.iter().all(State::may_be_moved);
            let check = require(
                made.motion == state.next_motion() && is_needed,
                "its id or its events do not fit a motion",
            );
            check.map_err(|why| Violation::Forbidden { event: event.kind(), why })?;
            admit(state, body, signer, &moved)?;
            Ok(consent::admit(state, &moved, body.channel, None)?)
        }
        [Event::MergeRecorded(merge), changes @ ..] => merge::admit(state, body, merge, changes),
        [Event::MotionSeconded(seconded), carried @ ..] => {
            second(state, body, signer, seconded, carried)
        }
        _ => {
            admit(state, body, signer, events)?;
            Ok(consent::admit(state, events, body.channel, Some([signer.person()].into()))?)
        }
    }
}

fn permit(member: &Member, event: &Event) -> Result<(), Violation> {
    let refused = || Violation::NotPermitted { actor: member.name.clone(), event: event.kind() };
    roles::allows(member, event).then_some(()).ok_or_else(refused)
}

/// Checks one member's command, but for how many people it needs.
fn admit(state: &State, body: &Body, member: &Member, events: &[Event]) -> Result<(), Violation> {
    let mut effects = Effects::new(state, body, events);
    for (position, event) in events.iter().enumerate() {
        permit(member, event)?;
        if let Some(id) = event.episode() {
            episode::admit(state, id, event, member.is_person())
                .map_err(|why| Violation::Episode(id, why))?;
        }
        effects
            .admit(position, event)
            .map_err(|why| Violation::Forbidden { event: event.kind(), why })?;
        consent::admit_for_candidate(state, event, member, body.channel)?;
    }
    effects.finish()
}

/// A motion's events are checked as its mover's command, on the state as it is now.
fn second(
    state: &State,
    body: &Body,
    signer: &Member,
    seconded: &MotionSeconded,
    carried: &[Event],
) -> Result<(), Violation> {
    let overtaken =
        |why: &dyn std::fmt::Display| Violation::Overtaken(seconded.motion, why.to_string());
    let motion = state
        .motion(seconded.motion)
        .filter(|motion| motion.is_open)
        .ok_or_else(|| overtaken(&"it is not open"))?;
    let (events, backers) = (motion.events(), state.backers(motion));
    let made = backers.first().filter(|(seq, _)| Some(seq) == motion.records.first());
    let mover = made.and_then(|(seq, _)| state.member(state.mark(*seq)?.1.name.as_str()));
    let mover = mover.ok_or_else(|| overtaken(&"its mover's word no longer counts"))?;
    if state.is_overtaken(motion) {
        return Err(overtaken(&"other skills have been added since"));
    }
    admit(state, body, mover, &events).map_err(|why| overtaken(&why))?;

    let mut people: BTreeSet<_> = backers.iter().map(|(_, person)| *person).collect();
    if !people.insert(signer.person()) && carried.is_empty() {
        return Err(Unmet::Twice(signer.person().clone()).into());
    } else if !carried.is_empty() && carried != events {
        return Err(Violation::Forbidden {
            event: "motion_seconded",
            why: "what follows it is not what was moved",
        });
    }
    Ok(consent::admit(state, &events, body.channel, (!carried.is_empty()).then_some(people))?)
}

/// What must hold, as the message for when it does not.
type Check = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Check {
    holds.then_some(()).ok_or(otherwise)
}
