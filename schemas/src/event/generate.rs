//! The macro that turns the table of events into [`Event`](super::Event) and its accessors.

macro_rules! events {
    ($(
        $variant:ident($e:ident) = $kind:literal v $v:literal,
        older: [$($older_v:literal => $older:ty),*],
        stage: $stage:ident,
        work: $work:expr,
        duty: $duty:expr,
        effect: $effect:ident,
        action: $action:expr,
        citable: $citable:expr,
        change: $change:expr,
        reason: $reason:expr,
        episode: $episode:expr,
        turn: $turn:expr,
        evidence: $evidence:expr,
        blobs: [$($blob:expr),*];
    )*) => {
        /// An event of a type that this build knows, in the newest version of that type.
        #[derive(Debug, Clone, PartialEq)]
        pub enum Event {$(
            #[doc = concat!("See [`crate::payload::", stringify!($variant), "`].")]
            $variant($crate::payload::$variant),
        )*}

        $(impl From<$crate::payload::$variant> for Event {
            fn from(data: $crate::payload::$variant) -> Self {
                Self::$variant(data)
            }
        })*

        #[allow(unused_variables, reason = "most cells of the table do not look at the payload")]
        impl Event {
            /// The type of event, as it is stored.
            pub fn kind(&self) -> &'static str {
                match self {$(Self::$variant(_) => $kind,)*}
            }

            /// What the signer is doing, in words for a message, such as "adding a member".
            pub fn work(&self) -> &'static str {
                match self {$(Self::$variant($e) => $work,)*}
            }

            /// The duty that one of the signer's roles must have.
            pub fn duty(&self) -> $crate::Duty {
                match self {$(Self::$variant($e) => $duty,)*}
            }

            /// What the event changes, of the things that safeguards protect.
            pub fn effect(&self) -> $crate::Effect {
                match self {$(Self::$variant(_) => $crate::Effect::$effect,)*}
            }

            /// The action of the event's audit row, if it has a row. The fold can make the action
            /// more exact: a promotion can be a merge, and a contract can be an amendment.
            pub fn action(&self) -> Option<$crate::Action> {
                match self {$(Self::$variant($e) => $action,)*}
            }

            /// Whether the event reports something that a pattern in the wiki may cite.
            pub fn is_evidence(&self) -> bool {
                match self {$(Self::$variant($e) => $citable,)*}
            }

            /// The change that the event makes, proposes, reports or turns down.
            pub fn change(&self) -> Option<&$crate::payload::Change> {
                match self {$(Self::$variant($e) => $change,)*}
            }

            /// The reason or rationale that the event gives.
            pub fn reason(&self) -> Option<$crate::ProseHash> {
                match self {$(Self::$variant($e) => $reason,)*}
            }

            /// The episode that the event is a step of.
            pub fn episode(&self) -> Option<$crate::EpisodeId> {
                match self {$(Self::$variant($e) => $episode,)*}
            }

            /// The step of a loop that the event is.
            pub fn turn(&self) -> Option<$crate::learning::Turn> {
                match self {$(Self::$variant($e) => $turn,)*}
            }

            /// The files, links and remarks that came with the event.
            pub fn evidence(&self) -> &[$crate::payload::Evidence] {
                match self {$(Self::$variant($e) => $evidence,)*}
            }

            /// Adds the blobs that are not in the event's change, reason, turn or evidence.
            pub(super) fn add_other_blobs(&self, blobs: &mut Vec<$crate::BlobRef>) {
                use $crate::event::blobs::NamesBlobs;
                match self {$(Self::$variant($e) => {$($blob.add_to(blobs);)*})*}
            }

            /// The stored form, which is always in the newest version of the event's type.
            pub fn encode(&self) -> $crate::RawEvent {
                let (v, data) = match self {$(
                    Self::$variant(data) => ($v, serde_json::value::to_raw_value(data)),
                )*};
                let data = data.expect("an event holds no map");
                $crate::RawEvent { kind: self.kind().to_owned(), v, data }
            }
        }

        impl $crate::RawEvent {
            /// Reads the event, without looking at the events inside a motion. This is the one
            /// place where an older version is lifted to the newest.
            pub(super) fn decode_alone(&self) -> Result<Event, $crate::DecodeError> {
                use serde_json::from_str;
                let data = self.data.get();
                let (kind, event) = match (self.kind.as_str(), self.v) {
                    $(
                        ($kind, $v) => ($kind, from_str(data).map(Event::$variant)),
                        $(($kind, $older_v) => {
                            let lift = |older: $older| Event::$variant(older.into());
                            ($kind, from_str(data).map(lift))
                        })*
                    )*
                    (kind, v) => return Err($crate::DecodeError::Unknown { kind: kind.into(), v }),
                };
                event.map_err(|source| $crate::DecodeError::Malformed { kind, source })
            }

            /// The stage that the event belongs to, if this build knows its type.
            pub fn stage(&self) -> Option<$crate::Stage> {
                match self.kind.as_str() {
                    $($kind => Some($crate::Stage::$stage),)*
                    _ => None,
                }
            }
        }

        /// The JSON Schema of each version of each event, with its path under `schemas/json/`.
        pub(crate) fn payload_schemas() -> Vec<(String, schemars::Schema)> {
            let path = |kind: &str, v: u32| format!("events/{kind}.v{v}.json");
            vec![$(
                (path($kind, $v), schemars::schema_for!($crate::payload::$variant)),
                $((path($kind, $older_v), schemars::schema_for!($older)),)*
            )*]
        }
    };
}
pub(super) use events;
