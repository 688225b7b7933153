//! Telling people what is kept out of the ledger, and what is in it that should not be.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use evoledger_ledger::{Durability, in_parallel, read_blob};
use evoledger_schemas::{BlobHash, BlobRef, Node, Place, VersionHash};

use super::screen::findings;
use crate::context::Context;
use crate::disk::{LeftOut, Standing, resolve};
use crate::error::listed;
use crate::{Error, Project, Result};

/// The files that this working tree has been told are left out, one to a line.
const NAMED: &str = "left-out";

fn erase_command(blobs: impl IntoIterator<Item = BlobHash>) -> String {
    let options: String =
        blobs.into_iter().map(|blob| format!(" --blob {}", blob.short())).collect();
    format!("`evoledger erase{options} --reason REASON`")
}

impl Project {
    /// See [`Context::newly_left_out`]. No command fails for this.
    pub(crate) fn newly_left_out(&self) -> Vec<String> {
        self.read(|context| Ok(context.newly_left_out(&context.survey()?.0))).unwrap_or_default()
    }
}

impl Context<'_> {
    /// A warning for each file that is left out though the ignore list does not name it. Each is
    /// given once.
    pub(crate) fn newly_left_out(&self, standings: &[Standing<'_>]) -> Vec<String> {
        let path = self.project.own(NAMED);
        let mut named = fs::read_to_string(&path).unwrap_or_default();
        let known: BTreeSet<_> = named.lines().map(str::to_owned).collect();
        let mut warnings = Vec::new();
        for Standing { place, left_out, .. } in standings {
            let mut new = BTreeMap::<_, Vec<_>>::new();
            for (file, why) in left_out.iter().filter(|(_, why)| *why != LeftOut::Listed) {
                let line = format!("{place}/{file:?}");
                if !known.contains(&line) {
                    named += &format!("{line}\n");
                    new.entry(why).or_default().push(file.display());
                }
            }
            warnings.extend(new.into_iter().map(|(why, files)| {
                format!("{}: not part of the skill, as {why}: {}", place.name(), listed(files))
            }));
        }
        if !warnings.is_empty() {
            let _ = Durability::Unsynced.replace(&path, named.as_bytes());
        }
        warnings
    }

    /// The files of a version that would be left out today to keep them secret.
    pub(crate) fn secret_files(
        &self,
        place: &Place,
        version: VersionHash,
    ) -> Result<Vec<(String, BlobHash)>> {
        let manifest = self.content.manifest(version)?;
        let secret = self.left_out_of(&manifest, place)?.into_iter();
        let files = secret.filter(|(_, why)| *why != LeftOut::Listed).filter_map(|(path, _)| {
            let Node::File { blob, .. } = manifest.entries().get(&path)? else { return None };
            (!self.content.is_gone(*blob)).then(|| (format!("{}/{path}", place.name()), *blob))
        });
        Ok(files.collect())
    }

    /// A warning for each such file in a live version.
    pub(crate) fn stored_credentials(&self, standings: &[Standing<'_>]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for standing in standings.iter().filter(|standing| !standing.is_exact) {
            let files =
                standing.on_record().map(|version| self.secret_files(&standing.place, version));
            warnings.extend(files.transpose()?.into_iter().flatten().map(|(path, blob)| {
                format!(
                    "{path} is in the ledger, though such a file is left out now; if it holds a \
                     secret, run {}",
                    erase_command([blob])
                )
            }));
        }
        Ok(warnings)
    }

    /// Fails if any of these stored blobs, which are about to be shared, looks secret.
    pub(crate) fn require_no_stored_secret(&self, blobs: &[BlobHash]) -> Result<()> {
        if blobs.is_empty() || self.is_declared_not_secret() {
            return Ok(());
        }
        let (mut versions, mut names) = (BTreeMap::new(), BTreeMap::new());
        self.project.replay_log(|seq, events| {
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
        let (mut secret, mut paths) = (BTreeMap::new(), BTreeMap::new());
        for (version, place) in &versions {
            secret.extend(
                self.secret_files(place, *version)?.into_iter().map(|(path, blob)| (blob, path)),
            );
            for (path, blob) in self.content.manifest(*version)?.blobs() {
                paths.entry(blob).or_insert_with(|| format!("{}/{path}", place.name()));
            }
        }
        secret.retain(|blob, _| blobs.binary_search(blob).is_ok());
        let store = &*self.project.store;
        let first = |blob: &BlobHash| findings(&read_blob(store, *blob).ok()?).into_iter().next();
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
        Err(Error::refused("secret", message, hint))
    }

    /// The skills on record that the repository does not have, each with why.
    pub(crate) fn private_skills(&self) -> Vec<String> {
        let private = self.state.skills().iter().filter_map(|skill| {
            let real = resolve(&self.path_of(&skill.place).ok()?);
            let why = self.kept_from_git(&real, skill.place.form)?;
            Some(format!("{}, which {why}", skill.place.name()))
        });
        private.collect()
    }
}
