//! Commands that wait for more people.

use evoledger_schemas::payload::MotionMade;
use evoledger_schemas::{Event, MotionId, Name, RawEvent, Seq};
use serde::{Deserialize, Serialize};

use crate::{Safeguards, State};

/// A command that one person may not give alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Motion {
    /// The motion's id.
    pub id: MotionId,
    /// The record that made the motion, and then each record that seconded it.
    pub records: Vec<Seq>,
    /// Whether the motion still waits for a decision.
    pub is_open: bool,
    events: Vec<StoredEvent>,
    /// How many skills the ledger knew when the motion was made. A higher skill id in its events
    /// was free then, and may have been taken since.
    known_skills: usize,
}

/// A [`RawEvent`] in a form that the cache can store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct StoredEvent {
    kind: String,
    v: u32,
    data: String,
}

impl Motion {
    /// The events that carrying the motion would record.
    pub fn events(&self) -> Vec<Event> {
        self.events
            .iter()
            .filter_map(|event| RawEvent::new(&event.kind, event.v, &event.data)?.decode().ok())
            .collect()
    }
}

impl State {
    /// The motion with this id.
    pub fn motion(&self, id: MotionId) -> Option<&Motion> {
        self.motions.get(id.index())
    }

    /// The id that the next motion will have.
    pub fn next_motion(&self) -> MotionId {
        MotionId::from_index(self.motions.len())
    }

    /// The motions that wait for a decision, oldest first.
    pub fn open_motions(&self) -> impl Iterator<Item = &Motion> {
        self.motions.iter_from(0).filter(|motion| motion.is_open)
    }

    /// Whether a skill that a motion would add has lost its id to another.
    pub(crate) fn has_lost_skill_id(&self, motion: &Motion) -> bool {
        let is_new = |event: &Event| {
            event.change().is_some_and(|change| change.skill.index() >= motion.known_skills)
        };
        self.skills.len() != motion.known_skills && motion.events().iter().any(is_new)
    }

    /// The people who stand behind a motion, each with their record, and the mover first.
    pub fn backers(&self, motion: &Motion) -> Vec<(Seq, &Name)> {
        // Every format asks the same of the channel, so the current rules serve for all.
        let interactive = self.need(&motion.events()).interactive;
        self.consenting(
            motion.records.iter().copied(),
            &Safeguards { interactive, ..Safeguards::default() },
        )
    }

    pub(crate) fn add_motion(&mut self, seq: Seq, made: &MotionMade) {
        let events = made
            .events
            .iter()
            .map(|event| StoredEvent {
                kind: event.kind.clone(),
                v: event.v,
                data: event.data.get().to_owned(),
            })
            .collect();
        self.motions.push(Motion {
            id: made.motion,
            records: vec![seq],
            is_open: true,
            events,
            known_skills: self.skills.len(),
        });
    }
}
