//! Keeps secrets and private skills out of the ledger, by checking new content before it is stored.
//!
//! A "token" is text that looks like a live credential, and a "spot" says where one was found. A
//! person can overrule these checks with `--not-secret`.

use std::collections::BTreeSet;

use evoledger_formats::message::listed;
use evoledger_formats::secrets::{FoundToken, REDACTED, redacted, tokens_in_blob};
use evoledger_schemas::payload::{Change, RootAdded};
use evoledger_schemas::{BlobHash, BlobRef, Event, Manifest, Node, Place, VersionHash};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Snapshot, real_path};
use crate::worktree::Worktree;

/// Whether a person has said that what this command stores is no secret.
pub(crate) fn is_declared_not_secret(snapshot: &Snapshot<'_>) -> bool {
    let signer = snapshot.signer.as_ref().and_then(|name| snapshot.state.member(name.as_str()));
    let env = &snapshot.project.env;
    env.not_secret && !env.agent_only && signer.is_none_or(|member| member.is_person())
}

/// Fails if `events` would put a secret in the ledger, or push a skill that git does not have.
pub(super) fn screen_events(snapshot: &Snapshot<'_>, events: &[Event]) -> Result<()> {
    if is_declared_not_secret(snapshot) {
        return Ok(());
    }
    let mut spots = Vec::new();
    let mut looked_at = BTreeSet::new();
    for event in events {
        for blob in event.blobs().into_iter().filter(|blob| looked_at.insert(*blob)) {
            spots.extend(match blob {
                BlobRef::Version(version) => {
                    let change = event.change();
                    let name = change.map_or("a skill", |change| change.place.name());
                    spots_in_version(
                        snapshot,
                        name,
                        version,
                        change.and_then(|change| change.base),
                    )?
                }
                _ => spots_in_blob(snapshot, &snapshot.content.name_of(blob.hash()), blob.hash())?,
            });
        }
    }
    // One flag overrules both, so whoever gives it must have been told of both.
    match (require_no_secrets(spots), require_no_private_skill(snapshot, events)) {
        (Err(secret), Err(private)) => Err(secret.within(private)),
        (secret, private) => secret.and(private),
    }
}

/// Fails if a version has a token that `base` does not have.
pub(crate) fn screen_version(
    snapshot: &Snapshot<'_>,
    place: &Place,
    version: VersionHash,
    base: Option<VersionHash>,
) -> Result<()> {
    if is_declared_not_secret(snapshot) {
        Ok(())
    } else {
        require_no_secrets(spots_in_version(snapshot, place.name(), version, base)?)
    }
}

/// Fails if any of these new skills has a token, and names all that do.
pub(crate) fn screen_versions<'v>(
    snapshot: &Snapshot<'_>,
    skills: impl Iterator<Item = &'v (Place, VersionHash)>,
) -> Result<()> {
    let spots = skills
        .filter(|_| !is_declared_not_secret(snapshot))
        .map(|(place, version)| spots_in_version(snapshot, place.name(), *version, None));
    require_no_secrets(spots.collect::<Result<Vec<_>>>()?.concat())
}

/// Fails if one file has a token.
pub(crate) fn screen_file(snapshot: &Snapshot<'_>, name: &str, blob: BlobHash) -> Result<()> {
    if is_declared_not_secret(snapshot) {
        Ok(())
    } else {
        require_no_secrets(spots_in_blob(snapshot, name, blob)?)
    }
}

/// A version with its new tokens taken out, so that an edit can be noted without them.
pub(crate) fn redacted_version(
    snapshot: &Snapshot<'_>,
    version: VersionHash,
    base: Option<VersionHash>,
) -> Result<VersionHash> {
    let mut entries = snapshot.content.manifest(version)?.entries().clone();
    let accepted = tokens_of(snapshot, base)?;
    for node in entries.values_mut() {
        if let Node::File { blob, .. } = node
            && !new_tokens_in(snapshot, *blob)?.is_empty()
        {
            let clean = redacted(&snapshot.content.blob(*blob)?, |token| accepted.contains(token));
            // A token in an archive or in UTF-16 cannot be cut out, so all of that file goes.
            let is_clean =
                tokens_in_blob(&clean).iter().all(|found| accepted.contains(&found.token));
            *blob = snapshot.content.add_bytes(if is_clean { clean } else { REDACTED.into() });
        }
    }
    Ok(snapshot.content.add_manifest(&Manifest::new(entries)?))
}

/// Fails if there are any `spots`, and lists them.
fn require_no_secrets(spots: Vec<String>) -> Result<()> {
    if spots.is_empty() {
        return Ok(());
    }
    Err(Error::refused(
        ErrorCode::Secret,
        format!("there is what looks like a live secret at {}", listed(spots)),
        "take it out, and replace it if it is real; nothing has been stored\nif it is no secret, a \
         person can run the command with --not-secret",
    ))
}

/// Returns the tokens in a blob that the store does not have yet. A stored blob was let in before,
/// and refusing it again would help nobody.
fn new_tokens_in(snapshot: &Snapshot<'_>, blob: BlobHash) -> Result<Vec<FoundToken>> {
    Ok(if snapshot.content.is_new(blob)? {
        tokens_in_blob(&snapshot.content.blob(blob)?)
    } else {
        Vec::new()
    })
}

fn spots_in_blob(snapshot: &Snapshot<'_>, name: &str, blob: BlobHash) -> Result<Vec<String>> {
    Ok(new_tokens_in(snapshot, blob)?.iter().map(|found| format!("{name}{}", found.spot)).collect())
}

/// Returns where the new files of `version` have tokens that `base` does not have.
fn spots_in_version(
    snapshot: &Snapshot<'_>,
    name: &str,
    version: VersionHash,
    base: Option<VersionHash>,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if snapshot.content.is_new(version.into())? {
        for (path, blob) in snapshot.content.manifest(version)?.blobs() {
            let spot = |new: FoundToken| (format!("{name}/{path}{}", new.spot), new.token);
            found.extend(new_tokens_in(snapshot, blob)?.into_iter().map(spot));
        }
    }
    let accepted = if found.is_empty() { BTreeSet::new() } else { tokens_of(snapshot, base)? };
    Ok(found
        .into_iter()
        .filter(|(_, token)| !accepted.contains(token))
        .map(|(spot, _)| spot)
        .collect())
}

/// Returns the tokens in the stored files of a version. A person has let these in, perhaps as
/// examples, so later versions may keep them.
fn tokens_of(snapshot: &Snapshot<'_>, version: Option<VersionHash>) -> Result<BTreeSet<Vec<u8>>> {
    let mut tokens = BTreeSet::new();
    for (_, blob) in snapshot.content.manifest(version)?.blobs() {
        if !snapshot.content.is_new(blob)? {
            let found = tokens_in_blob(&snapshot.content.blob_or_nothing(blob)?);
            tokens.extend(found.into_iter().map(|found| found.token));
        }
    }
    Ok(tokens)
}

/// Fails if `events` would push to a shared branch a new skill that is on disk but kept out of git.
///
/// People keep a skill or a file out of git to keep it to themselves. A draft is sent on purpose, but
/// what is found on disk is not.
fn require_no_private_skill(snapshot: &Snapshot<'_>, events: &[Event]) -> Result<()> {
    let Some(shared) = snapshot.project.shared_branch() else { return Ok(()) };
    let root_dir = |place: &Place| {
        let added = events.iter().find_map(|event| match event {
            Event::RootAdded(RootAdded { root, path, .. }) if *root == place.root => Some(path),
            _ => None,
        });
        added
            .map_or_else(|| snapshot.root_dir_of(place), |path| snapshot.project.root_dir(path))
            .ok()
    };
    let is_new = |hash: BlobHash| snapshot.content.is_new(hash).unwrap_or(true);
    let is_unshared = |change: &&Change| change.version.is_some_and(|it| is_new(it.into()));
    let worktree = Worktree::new(snapshot);
    let private =
        events.iter().filter_map(Event::change).filter(is_unshared).filter_map(|change| {
            let Change { place, base, version, .. } = change;
            let real = Some(real_path(&root_dir(place)?.join(place.in_root())))
                .filter(|it| it.exists())?;
            let whole = base.is_none().then(|| worktree.kept_from_git(&real, place.form)).flatten();
            let why = whole.map(String::from).or_else(|| {
                let [old, new] =
                    [base, version].map(|it| snapshot.content.manifest(*it).unwrap_or_default());
                let added = new
                    .blobs()
                    .filter(|(path, blob)| !old.entries().contains_key(*path) && is_new(*blob));
                worktree.files_kept_from_git(
                    (place, &real),
                    &Vec::from_iter(added.map(|(path, _)| path)),
                )
            })?;
            Some(format!("{} {why}", place.name()))
        });
    match listed(private.collect::<BTreeSet<_>>()) {
        none if none.is_empty() => Ok(()),
        private => Err(Error::refused(
            ErrorCode::NotShared,
            format!("{private}, and recording it would push it to {}", shared.name()),
            "if the team may read it, a person can run the command with --not-secret, or \
                 `evoledger record SKILL --not-secret`\nif not, move it out of the root, or name a file in a .gitignore",
        )),
    }
}
