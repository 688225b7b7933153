//! The blobs that an event names.

use crate::episode::{Questions, Remit};
use crate::evidence::{FrozenCase, NewCases};
use crate::outside::ClaimedVersion;
use crate::{BlobHash, Event, Name, ProseHash, RawEvent, VersionHash};

/// A blob that an event refers to, and what it must hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BlobRef {
    /// A manifest, which refers to the skill's files in turn.
    Version(VersionHash),
    /// Salted text.
    Prose(ProseHash),
    /// Any bytes.
    File(BlobHash),
}

impl BlobRef {
    /// The address of the blob.
    pub fn hash(self) -> BlobHash {
        match self {
            Self::Version(version) => version.into(),
            Self::Prose(prose) => prose.into(),
            Self::File(blob) => blob,
        }
    }
}

impl Event {
    /// Every blob that the event names.
    pub fn blobs(&self) -> Vec<BlobRef> {
        let mut blobs = Vec::new();
        if let Some(change) = self.change() {
            change.base.add_to(&mut blobs);
            change.version.add_to(&mut blobs);
        }
        self.reason().add_to(&mut blobs);
        self.turn().and_then(|turn| turn.agents).add_to(&mut blobs);
        for item in self.evidence() {
            item.label.add_to(&mut blobs);
            item.file.add_to(&mut blobs);
        }
        self.add_other_blobs(&mut blobs);
        blobs
    }
}

/// A field that can stand in the `blobs` of a row of the event table.
pub(super) trait NamesBlobs {
    /// Adds the blobs that the field names to a list.
    fn add_to(&self, blobs: &mut Vec<BlobRef>);
}

impl NamesBlobs for VersionHash {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        blobs.push(BlobRef::Version(*self));
    }
}

impl NamesBlobs for ProseHash {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        blobs.push(BlobRef::Prose(*self));
    }
}

impl NamesBlobs for BlobHash {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        blobs.push(BlobRef::File(*self));
    }
}

impl<T: NamesBlobs> NamesBlobs for Option<T> {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        if let Some(field) = self {
            field.add_to(blobs);
        }
    }
}

impl<T: NamesBlobs> NamesBlobs for Vec<T> {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        for item in self {
            item.add_to(blobs);
        }
    }
}

impl NamesBlobs for Questions {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        self.texts.add_to(blobs);
    }
}

/// A question's key, with its answer.
impl NamesBlobs for (Name, ProseHash) {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        let (_, answer) = self;
        answer.add_to(blobs);
    }
}

impl NamesBlobs for Remit {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        self.map.add_to(blobs);
    }
}

impl NamesBlobs for NewCases {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        self.labels.add_to(blobs);
    }
}

impl NamesBlobs for FrozenCase {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        self.content.add_to(blobs);
    }
}

impl NamesBlobs for ClaimedVersion {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        self.version.add_to(blobs);
    }
}

/// An event inside a motion. A motion inside a motion is never allowed, and is not followed.
impl NamesBlobs for RawEvent {
    fn add_to(&self, blobs: &mut Vec<BlobRef>) {
        if let Ok(event) = self.decode_alone()
            && !matches!(event, Event::MotionMade(_))
        {
            blobs.extend(event.blobs());
        }
    }
}
