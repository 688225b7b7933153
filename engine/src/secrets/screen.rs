//! The check that stands before everything is stored.

use std::cell::RefCell;
use std::collections::BTreeSet;

use evoledger_schemas::payload::{Change, RootAdded};
use evoledger_schemas::{BlobHash, BlobRef, Event, Manifest, Node, Place, VersionHash};

use super::redact::{REDACTED, redacted};
use super::search::{Hit, search};
use super::tokens::tokens_in;
use crate::context::Context;
use crate::disk::resolve;
use crate::error::listed;
use crate::{Error, Result};

/// A live-looking token in a blob.
pub(super) struct Finding {
    /// Its line and kind, and the member of an archive that holds it. Never the token.
    pub(super) spot: String,
    token: Vec<u8>,
}

/// The tokens in a blob, whatever its encoding. Of an archive, those in the first member that has any.
pub(super) fn findings(blob: &[u8]) -> Vec<Finding> {
    let found = RefCell::new(Vec::new());
    let hit = search(blob, &|bytes| {
        let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
        let decoded = is_utf16.then(|| crate::sheet::decode(bytes));
        let text = decoded.as_ref().map_or(bytes, String::as_bytes);
        let (mut line, mut counted) = (1, 0);
        found.replace(Vec::from_iter(tokens_in(text).into_iter().map(|token| {
            line += memchr::memchr_iter(b'\n', &text[counted..token.at.start]).count();
            counted = token.at.start;
            (format!(":{line} ({})", token.rule), text[token.at].to_vec())
        })));
        !found.borrow().is_empty()
    });
    let Hit::Yes(member) = hit else { return Vec::new() };
    let member =
        member.filter(|name| !name.is_empty()).map_or(String::new(), |name| format!("/{name}"));
    let finding = |(line, token)| Finding { spot: format!("{member}{line}"), token };
    found.into_inner().into_iter().map(finding).collect()
}

fn refusal(spots: Vec<String>) -> Result<()> {
    if spots.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        "secret",
        format!("there is what looks like a live secret at {}", listed(spots)),
        "take it out, and replace it if it is real; nothing has been stored\nif it is no secret, a \
         person can run the command with --not-secret",
    ))
}

impl Context<'_> {
    /// Whether a person has said that what this command stores is no secret.
    pub(super) fn is_declared_not_secret(&self) -> bool {
        let signer = self.signer.as_ref().and_then(|name| self.state.member(name.as_str()));
        let env = &self.project.env;
        env.not_secret && !env.agent_only && signer.is_none_or(|member| member.is_person())
    }

    /// Fails if `events` would put a secret in the ledger, or push a skill that git does not have.
    pub(crate) fn screen(&self, events: &[Event]) -> Result<()> {
        if self.is_declared_not_secret() {
            return Ok(());
        }
        let (mut spots, mut looked_at) = (Vec::new(), BTreeSet::new());
        for event in events {
            for blob in event.blobs().into_iter().filter(|blob| looked_at.insert(*blob)) {
                spots.extend(match blob {
                    BlobRef::Version(version) => {
                        let change = event.change();
                        let name = change.map_or("a skill", |change| change.place.name());
                        self.spots_in_version(name, version, change.and_then(|change| change.base))?
                    }
                    _ => self.spots_in_blob(&self.content.name_of(blob.hash()), blob.hash())?,
                });
            }
        }
        // One flag overrules both, so whoever gives it must have been told of both.
        match (refusal(spots), self.require_no_private_skill(events)) {
            (Err(secret), Err(private)) => Err(secret.within(private)),
            (secret, private) => secret.and(private),
        }
    }

    /// Fails if a version has a token that `base` has not.
    pub(crate) fn screen_version(
        &self,
        place: &Place,
        version: VersionHash,
        base: Option<VersionHash>,
    ) -> Result<()> {
        if self.is_declared_not_secret() {
            Ok(())
        } else {
            refusal(self.spots_in_version(place.name(), version, base)?)
        }
    }

    /// Fails if any of these new skills has a token, and names all that do.
    pub(crate) fn screen_versions<'v>(
        &self,
        skills: impl Iterator<Item = &'v (Place, VersionHash)>,
    ) -> Result<()> {
        let spots = skills
            .filter(|_| !self.is_declared_not_secret())
            .map(|(place, version)| self.spots_in_version(place.name(), *version, None));
        refusal(spots.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Fails if one file has a token.
    pub(crate) fn screen_file(&self, name: &str, blob: BlobHash) -> Result<()> {
        if self.is_declared_not_secret() {
            Ok(())
        } else {
            refusal(self.spots_in_blob(name, blob)?)
        }
    }

    /// What is in the ledger already was let in before, and refusing it again would help nobody.
    fn new_findings(&self, blob: BlobHash) -> Result<Vec<Finding>> {
        Ok(if self.content.is_new(blob)? {
            findings(&self.content.blob(blob)?)
        } else {
            Vec::new()
        })
    }

    fn spots_in_blob(&self, name: &str, blob: BlobHash) -> Result<Vec<String>> {
        Ok(self.new_findings(blob)?.iter().map(|found| format!("{name}{}", found.spot)).collect())
    }

    fn spots_in_version(
        &self,
        name: &str,
        version: VersionHash,
        base: Option<VersionHash>,
    ) -> Result<Vec<String>> {
        let mut found = Vec::new();
        if self.content.is_new(version.into())? {
            for (path, blob) in self.content.manifest(version)?.blobs() {
                let spot = |new: Finding| (format!("{name}/{path}{}", new.spot), new.token);
                found.extend(self.new_findings(blob)?.into_iter().map(spot));
            }
        }
        let accepted = if found.is_empty() { BTreeSet::new() } else { self.tokens_of(base)? };
        Ok(found
            .into_iter()
            .filter(|(_, token)| !accepted.contains(token))
            .map(|(spot, _)| spot)
            .collect())
    }

    /// The tokens in the stored files of a version. An example that a person has let in may stay.
    fn tokens_of(&self, version: Option<VersionHash>) -> Result<BTreeSet<Vec<u8>>> {
        let mut tokens = BTreeSet::new();
        for (_, blob) in self.content.manifest(version)?.blobs() {
            if !self.content.is_new(blob)? {
                let found = findings(&self.content.blob_or_nothing(blob)?);
                tokens.extend(found.into_iter().map(|found| found.token));
            }
        }
        Ok(tokens)
    }

    /// A version with its new tokens taken out, so that an edit can be noted without them.
    pub(crate) fn redacted_version(
        &self,
        version: VersionHash,
        base: Option<VersionHash>,
    ) -> Result<VersionHash> {
        let (mut entries, accepted) =
            (self.content.manifest(version)?.entries().clone(), self.tokens_of(base)?);
        for node in entries.values_mut() {
            if let Node::File { blob, .. } = node
                && !self.new_findings(*blob)?.is_empty()
            {
                let clean = redacted(&self.content.blob(*blob)?, |token| accepted.contains(token));
                // A token in an archive or in UTF-16 cannot be cut out, so all of that file goes.
                let is_clean = findings(&clean).iter().all(|found| accepted.contains(&found.token));
                *blob = self.content.add_bytes(if is_clean { clean } else { REDACTED.into() });
            }
        }
        Ok(self.content.add_manifest(&Manifest::new(entries)?))
    }

    /// People keep a skill out of git to keep it to themselves. A draft is sent on purpose, but a
    /// skill that is found on disk is not.
    fn require_no_private_skill(&self, events: &[Event]) -> Result<()> {
        let Some(shared) = self.project.shared_branch() else { return Ok(()) };
        let root_dir = |place: &Place| {
            let added = events.iter().find_map(|event| match event {
                Event::RootAdded(RootAdded { root, path, .. }) if *root == place.root => Some(path),
                _ => None,
            });
            added.map_or_else(|| self.root_dir_of(place), |path| self.project.root_dir(path)).ok()
        };
        let is_new = |change: &&Change| {
            let is_stored =
                |version: VersionHash| self.content.is_new(version.into()).is_ok_and(|new| !new);
            change.base.is_none() && !change.version.is_none_or(is_stored)
        };
        let private = events.iter().filter_map(Event::change).filter(is_new).filter_map(|change| {
            let real = resolve(&root_dir(&change.place)?.join(change.place.path.as_str()));
            let why = real.exists().then(|| self.kept_from_git(&real, change.place.form))??;
            Some(format!("{} {why}", change.place.name()))
        });
        match listed(private.collect::<BTreeSet<_>>()) {
            none if none.is_empty() => Ok(()),
            private => Err(Error::refused(
                "not_shared",
                format!("{private}, and recording it would push it to {}", shared.name()),
                "if the team may read it, a person can run the command with --not-secret, or \
                 `evoledger record SKILL --not-secret`\nif not, move it out of the root",
            )),
        }
    }
}
