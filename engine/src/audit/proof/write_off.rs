//! Giving up blobs that records name and nobody has, so that the rest can still be verified.

use evoledger_schemas::payload::ContentLost;
use evoledger_schemas::{BlobHash, BlobRef};

use super::blobs::BlobCheck;
use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, write_one};
use crate::worktree::Worktree;

impl Project {
    /// Records that the missing blobs are lost, after storing again each live version that is still
    /// intact on disk.
    ///
    /// The write-off is an exception in the audit view. A blob that is found later counts again.
    pub fn write_off(&self, reason: &str) -> Result<Receipt> {
        write_one(self, "write-off", |snapshot| {
            self.store.salvage_packs()?;
            // The branch may have what this machine's copy has lost.
            let branch = self.shared_branch().map(|shared| &shared.store);
            let found = branch.map(|store| store.compare()).transpose()?;
            let reason = snapshot.content.add_prose("reason", reason)?;
            store_live_again(snapshot)?;
            if let Some((store, found)) = branch.zip(found) {
                store.publish(&found, &Vec::from_iter(snapshot.state.erased().keys().copied()))?;
            }
            let (check, replayed) = BlobCheck::beside(&*self.store, |visit| self.fold_log(visit));
            let blobs = Vec::from_iter(check.lost(&replayed?));
            if blobs.is_empty() {
                return Ok(Plan::default());
            }
            Ok(Plan {
                warnings: still_in_use(snapshot, &blobs),
                ..Plan::of(ContentLost { blobs, reason })
            })
        })
    }
}

/// Returns a warning for each live skill, undecided candidate, contract or set of frozen cases that
/// needs a lost blob. `lost` must be sorted.
fn still_in_use(snapshot: &Snapshot<'_>, lost: &[BlobHash]) -> Vec<String> {
    let state = snapshot.state;
    let is_lost = |hash: BlobHash| lost.binary_search(&hash).is_ok();
    let skills =
        state.live().filter(|skill| !snapshot.content.is_stored(skill.version)).map(|skill| {
            format!(
                "the live version of {} is lost; record what is on disk, restore an earlier \
                     one, or archive it",
                skill.place.name()
            )
        });
    let candidates = state
        .undecided()
        .filter(|candidate| !snapshot.content.is_stored(candidate.change.version))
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
            state
                .cases(skill.id)
                .any(|case| !case.retired && case.content.is_some_and(|task| is_lost(task.into())))
        })
        .map(|skill| format!("frozen cases of {} are lost; retire them", skill.place.name()));
    skills.chain(candidates).chain(contracts).chain(cases).collect()
}

/// Restores from the skill folders on disk each live version that the store lacks.
fn store_live_again(snapshot: &Snapshot<'_>) -> Result<()> {
    for skill in snapshot.state.live().filter(|skill| !snapshot.content.is_stored(skill.version)) {
        // A folder that cannot be read has nothing to give.
        let _ = Worktree::new(snapshot).look_at(&skill.place, &[]);
        snapshot.content.store_named(skill.version.map(BlobRef::Version).into_iter())?;
    }
    Ok(())
}
