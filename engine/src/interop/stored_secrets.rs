//! The checks before a ledger is shared: stored blobs that look secret, and skills that the git
//! repository does not have, which sharing would reveal.

use std::collections::BTreeMap;

use evoledger_formats::message::listed;
use evoledger_formats::secrets::tokens_in_blob;
use evoledger_ledger::{in_parallel, read_blob};
use evoledger_schemas::{BlobHash, BlobRef};

use crate::error::{Error, ErrorCode, Result};
use crate::project::Snapshot;
use crate::transaction::is_declared_not_secret;
use crate::views::{erase_command, secret_files};
use crate::worktree::Worktree;

/// Fails if any of `blobs`, which are about to be shared, looks secret by its file name or its
/// content. `blobs` must be sorted.
pub(super) fn require_no_stored_secret(snapshot: &Snapshot<'_>, blobs: &[BlobHash]) -> Result<()> {
    if blobs.is_empty() || is_declared_not_secret(snapshot) {
        return Ok(());
    }
    let mut versions = BTreeMap::new();
    let mut names = BTreeMap::new();
    snapshot.project.fold_log(|seq, events| {
        for event in events {
            for blob in event.blobs() {
                match (blob, event.change()) {
                    (BlobRef::Version(version), Some(change)) => {
                        versions.entry(version).or_insert_with(|| change.place.clone());
                    }
                    _ => _ = names.entry(blob.hash()).or_insert(seq),
                }
            }
        }
    })?;
    let mut secret = BTreeMap::new();
    let mut paths = BTreeMap::new();
    for (version, place) in &versions {
        secret.extend(
            secret_files(&Worktree::new(snapshot), place, *version)?
                .into_iter()
                .map(|(path, blob)| (blob, path)),
        );
        for (path, blob) in snapshot.content.manifest(*version)?.blobs() {
            paths.entry(blob).or_insert_with(|| format!("{}/{path}", place.name()));
        }
    }
    secret.retain(|blob, _| blobs.binary_search(blob).is_ok());
    let store = &*snapshot.project.store;
    let first = |blob: &BlobHash| tokens_in_blob(&read_blob(store, *blob).ok()?).into_iter().next();
    for (blob, found) in blobs.iter().zip(in_parallel(blobs, first)) {
        let Some(found) = found else { continue };
        let name = paths
            .get(blob)
            .cloned()
            .or_else(|| Some(format!("a text or file of seq {}", names.get(blob)?)));
        let name = name.unwrap_or_else(|| format!("blob {}", blob.short()));
        secret.entry(*blob).or_insert(name + &found.spot);
    }
    if secret.is_empty() {
        return Ok(());
    }
    let message = format!("the ledger holds what looks secret: {}", listed(secret.values()));
    let hint = format!(
        "nothing was shared; destroy it first, with {}\nif it is no secret, add --not-secret",
        erase_command(secret.into_keys())
    );
    Err(Error::refused(ErrorCode::Secret, message, hint))
}

/// The skills on record that the repository does not have in full, each with why.
pub(super) fn private_skills(snapshot: &Snapshot<'_>) -> Result<Vec<String>> {
    let worktree = Worktree::new(snapshot);
    let private = snapshot.state.skills().iter().map(|skill| {
        Ok(worktree.why_private(skill)?.map(|why| format!("{}, which {why}", skill.place.name())))
    });
    private.filter_map(Result::transpose).collect()
}
