//! Erasing content: checking that no live skill needs it, and destroying this machine's copies once
//! the erasure is on record.

use std::collections::BTreeMap;
use std::fs;

use evoledger_ledger::{IoContext, Store};
use evoledger_schemas::BlobHash;

use super::location::Location;
use super::snapshot::Snapshot;
use crate::error::{Refusal, Result};

/// The name of the file that holds the hash of the last erasure record that this machine has
/// carried out.
pub(crate) const LAST_ERASURE: &str = "erased";

impl Snapshot<'_> {
    /// Returns the blob of every file in a live skill, each with one path that has it.
    pub(crate) fn live_files(&self) -> Result<BTreeMap<BlobHash, String>> {
        let mut files = BTreeMap::new();
        for skill in self.state.live() {
            files.extend(
                self.content
                    .manifest(skill.version)?
                    .blobs()
                    .map(|(path, blob)| (blob, format!("{path} in {}", skill.place))),
            );
        }
        Ok(files)
    }

    /// Fails if any of `blobs` is a file of a live skill, and names those files.
    pub(crate) fn require_not_live(&self, blobs: &[BlobHash]) -> Result<()> {
        let mut live = self.live_files()?;
        let paths: Vec<_> = blobs.iter().filter_map(|blob| live.remove(blob)).collect();
        if paths.is_empty() { Ok(()) } else { Err(Refusal::StillLive(paths).into()) }
    }

    /// Carries out any erasure on record that this machine has not, because it crashed or because
    /// another clone made the record. The journals of unfinished replays are deleted too, as they
    /// may hold the same text. The caller holds the lock.
    pub(crate) fn carry_out_erasures(&self) -> Result<()> {
        let project = self.project;
        let last = self.state.erased().values().max().and_then(|seq| self.state.hash(*seq));
        let marker = project.machine_file(LAST_ERASURE);
        let done = last.map_or("none".into(), |record| record.to_string());
        if fs::read_to_string(&marker).map_or(last.is_none(), |marked| marked == done)
            || self.state.is_damaged()
        {
            return Ok(());
        }
        let erased: Vec<_> = self.state.erased().keys().copied().collect();
        project.files().destroy(&erased)?;
        let journals = project.machine_file("replay");
        if journals.exists() {
            project.env.durability().remove(&journals).while_trying("remove", &journals)?;
        }
        if matches!(project.location, Location::Database(_))
            && !erased.is_empty()
            && let Err(error) = project.store.destroy(&erased)
        {
            (project.env.warn)(&format!(
                "erased content is still in the database ({error}); run `evoledger sync` as a \
                 role that may delete blobs"
            ));
            return Ok(());
        }
        Ok(project.env.durability().replace(&marker, done.as_bytes())?)
    }
}
