//! Events, as they are stored and as they are read. `table.rs` says what each type of event means.

mod blobs;
mod generate;
mod table;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::blobs::BlobRef;
pub use self::table::Event;
pub(crate) use self::table::payload_schemas;
use crate::payload::{Change, MotionMade};

/// The step of the improvement loop that an event belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// Looking at what is there.
    Scan,
    /// Noticing that something is wrong.
    Signal,
    /// Settling what should change.
    Intent,
    /// Drafting the change.
    Mutate,
    /// Measuring the change.
    Validate,
    /// Deciding on the change.
    Solidify,
    /// Everything else.
    Admin,
}

/// What an event changes, of the things that safeguards protect. That decides how many people must
/// agree to the event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// The event changes nothing that safeguards protect, so its signer is enough.
    Nothing,
    /// It changes who may sign, which needs the quorum.
    Members,
    /// It changes policy, roots, the ignore list or which blobs are kept, which needs the quorum.
    Settings,
    /// It makes a candidate live, which needs that candidate's approvals.
    SkillByPromotion,
    /// It changes a live skill with no candidate, which needs as many people as a candidate does
    /// with its author.
    SkillByDecision,
    /// It takes a skill as it was found on disk, and so installs nothing. It needs as many people
    /// as a direct decision.
    SkillAsFound,
}

impl Event {
    /// The change that the event makes to the live set.
    pub fn live_change(&self) -> Option<&Change> {
        match self.effect() {
            Effect::Nothing | Effect::Members | Effect::Settings => None,
            Effect::SkillByPromotion | Effect::SkillByDecision | Effect::SkillAsFound => {
                self.change()
            }
        }
    }

    /// Whether a skill's files must be written or removed once the event is on record.
    pub fn installs_files(&self) -> bool {
        match self.effect() {
            Effect::SkillByPromotion | Effect::SkillByDecision => true,
            Effect::Nothing | Effect::Members | Effect::Settings | Effect::SkillAsFound => false,
        }
    }

    /// Whether the event changes members or settings, and so needs the quorum.
    pub fn changes_settings(&self) -> bool {
        match self.effect() {
            Effect::Members | Effect::Settings => true,
            Effect::Nothing
            | Effect::SkillByPromotion
            | Effect::SkillByDecision
            | Effect::SkillAsFound => false,
        }
    }

    /// Whether a motion may hold the event. A promotion gathers approvals instead.
    pub fn may_be_moved(&self) -> bool {
        match self.effect() {
            Effect::Members | Effect::Settings | Effect::SkillByDecision | Effect::SkillAsFound => {
                true
            }
            Effect::Nothing | Effect::SkillByPromotion => false,
        }
    }
}

/// An event as stored, which any reader can carry whether or not it knows the type.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawEvent {
    /// The type of event.
    #[serde(rename = "type")]
    pub kind: String,
    /// The version of that type.
    pub v: u32,
    /// The fields that `events/<type>.v<v>.json` describes.
    pub data: Box<RawValue>,
}

impl PartialEq for RawEvent {
    fn eq(&self, other: &Self) -> bool {
        (&self.kind, self.v, self.data.get()) == (&other.kind, other.v, other.data.get())
    }
}

impl RawEvent {
    /// An event with this type, version and data, unless the data is not JSON.
    pub fn new(kind: &str, v: u32, data: &str) -> Option<Self> {
        Some(Self { kind: kind.to_owned(), v, data: RawValue::from_string(data.to_owned()).ok()? })
    }

    /// Whether the members can differ after the event. An event of an unknown type may do anything.
    pub fn may_change_members(&self) -> bool {
        match self.decode_alone() {
            Ok(event) => event.effect() == Effect::Members,
            Err(DecodeError::Unknown { .. }) => true,
            Err(DecodeError::Malformed { .. }) => false,
        }
    }

    /// Reads the event, and lifts it to its newest version. A motion is readable only if all of
    /// its own events are.
    pub fn decode(&self) -> Result<Event, DecodeError> {
        let event = self.decode_alone()?;
        if let Event::MotionMade(made) = &event {
            made.events.iter().try_for_each(|inner| inner.decode_alone().map(drop))?;
        }
        Ok(event)
    }
}

impl MotionMade {
    /// The events that the motion holds.
    pub fn decoded(&self) -> Vec<Event> {
        self.events.iter().filter_map(|event| event.decode_alone().ok()).collect()
    }
}

/// Why a stored event cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// A later release wrote the event.
    #[error("an event of type {kind:?}, version {v}")]
    Unknown {
        /// The type of event.
        kind: String,
        /// The version of that type.
        v: u32,
    },
    /// The event's type is known, and its data does not fit that type.
    #[error("its {kind} event is malformed: {source}")]
    Malformed {
        /// The type of event.
        kind: &'static str,
        /// What does not fit.
        source: serde_json::Error,
    },
}
