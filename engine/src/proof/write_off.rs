//! Giving up blobs that records name and nobody has, so that the rest can still be verified.

use evoledger_schemas::BlobRef;
use evoledger_schemas::payload::ContentLost;

use super::blobs::BlobCheck;
use crate::context::Context;
use crate::rules::Command;
use crate::{Project, Receipt, Result};

impl Project {
    /// Stores again each live version that is intact on disk, and puts on record that all else which
    /// is missing is lost. That is an exception in the audit view. A blob that is found counts again.
    pub fn write_off(&self, reason: &str) -> Result<Receipt> {
        self.write("write-off", |context| {
            let reason = context.content.add_prose("reason", reason)?;
            context.store_live_again()?;
            let (check, replayed) = BlobCheck::beside(&*self.store, |visit| self.replay_log(visit));
            let blobs = Vec::from_iter(check.lost(&replayed?));
            Ok(if blobs.is_empty() {
                Command::Nothing
            } else {
                Command::note(ContentLost { blobs, reason })
            }
            .into())
        })
    }
}

impl Context<'_> {
    fn store_live_again(&self) -> Result<()> {
        for skill in self.state.live().filter(|skill| !self.content.is_stored(skill.version)) {
            // A folder that cannot be read has nothing to give.
            let _ = self.look_at(&skill.place, &[]);
            self.content.store_named(skill.version.map(BlobRef::Version).into_iter())?;
        }
        Ok(())
    }
}
