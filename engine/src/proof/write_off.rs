//! Giving up blobs that records name and nobody has, so that the rest can still be verified.

use evoledger_schemas::payload::ContentLost;
use evoledger_schemas::{BlobHash, BlobRef};

use super::blobs::BlobCheck;
use crate::context::Context;
use crate::rules::Command;
use crate::write::Plan;
use crate::{Project, Receipt, Result};

impl Project {
    /// Stores again each live version that is intact on disk, and puts on record that all else which
    /// is missing is lost. That is an exception in the audit view. A blob that is found counts again.
    pub fn write_off(&self, reason: &str) -> Result<Receipt> {
        self.write("write-off", |context| {
            // The branch may have what this machine's copy has lost.
            let branch = self.shared_branch().map(|shared| &shared.store);
            let found = branch.map(|store| store.compare()).transpose()?;
            let reason = context.content.add_prose("reason", reason)?;
            context.store_live_again()?;
            if let Some((store, found)) = branch.zip(found) {
                store.publish(&found, &Vec::from_iter(context.state.erased().keys().copied()))?;
            }
            let (check, replayed) = BlobCheck::beside(&*self.store, |visit| self.replay_log(visit));
            let blobs = Vec::from_iter(check.lost(&replayed?));
            if blobs.is_empty() {
                return Ok(Command::Nothing.into());
            }
            Ok(Plan {
                warnings: context.casualties(&blobs),
                ..Command::note(ContentLost { blobs, reason }).into()
            })
        })
    }
}

impl Context<'_> {
    /// What is still in use, and cannot go on without these sorted blobs.
    fn casualties(&self, lost: &[BlobHash]) -> Vec<String> {
        let (state, is_lost) = (self.state, |hash: BlobHash| lost.binary_search(&hash).is_ok());
        let skills =
            state.live().filter(|skill| !self.content.is_stored(skill.version)).map(|skill| {
                format!(
                    "the live version of {} is lost; record what is on disk, restore an earlier \
                     one, or archive it",
                    skill.place.name()
                )
            });
        let candidates = state
            .undecided()
            .filter(|candidate| !self.content.is_stored(candidate.change.version))
            .map(|candidate| format!("{} is lost; reject it, and propose it again", candidate.id));
        let contracts = state
            .open_episodes()
            .filter(|episode| {
                episode.contracts.last().is_some_and(|last| is_lost(last.draft.text.into()))
            })
            .map(|episode| format!("the contract of {} is lost; amend it", episode.id));
        let cases = state
            .live()
            .filter(|skill| {
                state.cases(skill.id).any(|case| {
                    !case.retired && case.content.is_some_and(|task| is_lost(task.into()))
                })
            })
            .map(|skill| format!("frozen cases of {} are lost; retire them", skill.place.name()));
        skills.chain(candidates).chain(contracts).chain(cases).collect()
    }

    fn store_live_again(&self) -> Result<()> {
        for skill in self.state.live().filter(|skill| !self.content.is_stored(skill.version)) {
            // A folder that cannot be read has nothing to give.
            let _ = self.look_at(&skill.place, &[]);
            self.content.store_named(skill.version.map(BlobRef::Version).into_iter())?;
        }
        Ok(())
    }
}
