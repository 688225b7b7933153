//! The types of event, with the version and loop stage of each.

use schemars::{JsonSchema, Schema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::from_str;
use serde_json::value::{RawValue, to_raw_value};

use crate::outside::Source;
use crate::payload;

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
    /// Measuring it.
    Validate,
    /// Deciding.
    Solidify,
    /// Everything else.
    Admin,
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
    /// One with this data, if that is JSON.
    pub fn new(kind: &str, v: u32, data: &str) -> Option<Self> {
        Some(Self { kind: kind.to_owned(), v, data: RawValue::from_string(data.to_owned()).ok()? })
    }

    /// Whether who may sign can differ after it. An event of an unknown type may do anything.
    pub fn may_change_members(&self) -> bool {
        matches!(
            self.decode_alone(),
            Err(DecodeError::Unknown { .. })
                | Ok(Event::MemberAdded(_)
                    | Event::KeyRotated(_)
                    | Event::MemberRevoked(_)
                    | Event::KeyCompromised(_))
        )
    }

    /// Reads the event. A motion is readable only if all of its own events are.
    pub fn decode(&self) -> Result<Event, DecodeError> {
        let event = self.decode_alone()?;
        if let Event::MotionMade(made) = &event {
            made.events.iter().try_for_each(|inner| inner.decode_alone().map(drop))?;
        }
        Ok(event)
    }
}

impl payload::MotionMade {
    /// Its events.
    pub fn decoded(&self) -> Vec<Event> {
        self.events.iter().filter_map(|event| event.decode_alone().ok()).collect()
    }
}

/// Why a stored event cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// A later release wrote it.
    #[error("an event of type {kind:?}, version {v}")]
    Unknown {
        /// The type.
        kind: String,
        /// Its version.
        v: u32,
    },
    /// Its type is known, and it does not fit.
    #[error("its {kind} event is malformed: {source}")]
    Malformed {
        /// The type.
        kind: &'static str,
        /// What does not fit.
        source: serde_json::Error,
    },
}

macro_rules! events {
    ($($variant:ident = $kind:literal v $v:literal in $stage:ident,)*) => {
        /// An event of a type and version that this build knows.
        #[derive(Debug, Clone, PartialEq)]
        pub enum Event {$(
            #[doc = concat!("See [`payload::", stringify!($variant), "`].")]
            $variant(payload::$variant),
        )*}

        $(impl From<payload::$variant> for Event {
            fn from(data: payload::$variant) -> Self {
                Self::$variant(data)
            }
        })*

        impl Event {
            /// The type, as stored.
            pub fn kind(&self) -> &'static str {
                match self {$(Self::$variant(_) => $kind,)*}
            }

            /// The stored form.
            pub fn encode(&self) -> RawEvent {
                let data = match self {$(Self::$variant(data) => to_raw_value(data),)*};
                let data = data.expect("an event holds no map");
                RawEvent { kind: self.kind().to_owned(), v: self.version(), data }
            }

            /// The oldest version of its type that can say it, so that the most readers can read it.
            fn version(&self) -> u32 {
                match self {
                    Self::FactImported(fact) if fact.source == Source::Ledger => 2,
                    $(Self::$variant(_) => $v,)*
                }
            }
        }

        impl RawEvent {
            fn decode_alone(&self) -> Result<Event, DecodeError> {
                let (kind, data) = (self.kind.as_str(), self.data.get());
                let (kind, event) = match (kind, self.v) {
                    ("fact_imported", 2) => ("fact_imported", from_str(data).map(Event::FactImported)),
                    $(($kind, $v) => ($kind, from_str(data).map(Event::$variant)),)*
                    _ => return Err(DecodeError::Unknown { kind: kind.into(), v: self.v }),
                };
                let fitting = |event: Event| match event.version() {
                    v if v == self.v => Ok(event),
                    v => Err(serde::de::Error::custom(format!("that takes version {v}"))),
                };
                event.and_then(fitting).map_err(|source| DecodeError::Malformed { kind, source })
            }

            /// The stage that the type fixes, if this build knows the type.
            pub fn stage(&self) -> Option<Stage> {
                match self.kind.as_str() {
                    $($kind => Some(Stage::$stage),)*
                    _ => None,
                }
            }
        }

        pub(crate) fn payload_schemas() -> Vec<(String, Schema)> {
            vec![$((format!("events/{}.v{}.json", $kind, $v), schema_for!(payload::$variant)),)*]
        }
    };
}

events! {
    LedgerCreated = "ledger_created" v 1 in Admin,
    MemberAdded = "member_added" v 1 in Admin,
    RolesChanged = "roles_changed" v 1 in Admin,
    KeyRotated = "key_rotated" v 1 in Admin,
    MemberRevoked = "member_revoked" v 1 in Admin,
    KeyCompromised = "key_compromised" v 1 in Admin,
    RecordVoided = "record_voided" v 1 in Admin,
    ContentErased = "content_erased" v 1 in Admin,
    ContentLost = "content_lost" v 1 in Admin,
    ForkResolved = "fork_resolved" v 1 in Admin,
    RootAdded = "root_added" v 1 in Admin,
    RootRemoved = "root_removed" v 1 in Admin,
    IgnoreSet = "ignore_set" v 1 in Admin,
    PolicySet = "policy_set" v 1 in Admin,
    TimeCorrected = "time_corrected" v 1 in Admin,
    SkillReleased = "skill_released" v 1 in Admin,
    SkillAdopted = "skill_adopted" v 1 in Scan,
    FactImported = "fact_imported" v 1 in Scan,
    EpisodeOpened = "episode_opened" v 1 in Scan,
    LoopStarted = "loop_started" v 1 in Scan,
    SkillMeasured = "skill_measured" v 1 in Scan,
    DriftObserved = "drift_observed" v 1 in Signal,
    QuestionsPosed = "questions_posed" v 1 in Signal,
    QuestionsAnswered = "questions_answered" v 1 in Signal,
    QuestionReopened = "question_reopened" v 1 in Signal,
    PatternNoted = "pattern_noted" v 1 in Signal,
    PatternRetired = "pattern_retired" v 1 in Signal,
    FeedbackGiven = "feedback_given" v 1 in Signal,
    WikiMaintained = "wiki_maintained" v 1 in Signal,
    CauseAttributed = "cause_attributed" v 1 in Intent,
    ContractDrafted = "contract_drafted" v 1 in Intent,
    ContractConfirmed = "contract_confirmed" v 1 in Intent,
    ProposerAnswered = "proposer_answered" v 1 in Mutate,
    CandidateProposed = "candidate_proposed" v 1 in Mutate,
    CasesFrozen = "cases_frozen" v 1 in Validate,
    CasesChanged = "cases_changed" v 1 in Validate,
    ScorecardRecorded = "scorecard_recorded" v 1 in Validate,
    EvidenceVoided = "evidence_voided" v 1 in Validate,
    LabelRecorded = "label_recorded" v 1 in Validate,
    MotionMade = "motion_made" v 1 in Solidify,
    MotionSeconded = "motion_seconded" v 1 in Solidify,
    MotionRejected = "motion_rejected" v 1 in Solidify,
    ApprovalGiven = "approval_given" v 1 in Solidify,
    MergeRecorded = "merge_recorded" v 1 in Solidify,
    CandidatePromoted = "candidate_promoted" v 1 in Solidify,
    CandidateRejected = "candidate_rejected" v 1 in Solidify,
    EditRecorded = "edit_recorded" v 1 in Solidify,
    ChangeRolledBack = "change_rolled_back" v 1 in Solidify,
    SkillArchived = "skill_archived" v 1 in Solidify,
    SkillRestored = "skill_restored" v 1 in Solidify,
    RepairClosed = "repair_closed" v 1 in Solidify,
    EpisodeClosed = "episode_closed" v 1 in Solidify,
    RoundEnded = "round_ended" v 1 in Solidify,
    CapsuleRecorded = "capsule_recorded" v 1 in Solidify,
}
