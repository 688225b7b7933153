//! Erasure: destroying stored blobs that hold a secret or personal data.
//!
//! [`Project::plan_erasure`] finds the blobs, and [`Project::erase`] destroys them. Records name
//! content only by its hash, so the log stays valid. The erasure is itself a record, which keeps
//! the content from being stored again.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::secrets::{Hit, Needle};
use evoledger_ledger::in_parallel;
use evoledger_schemas::payload::{ContentErased, EditRecorded, Role};
use evoledger_schemas::{BlobHash, BlobRef, Seq};
use serde::Serialize;

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, LAST_ERASURE, Location, Project, Snapshot};
use crate::transaction::{Plan, Receipt, write_one, write_several};
use crate::views::secret_files;
use crate::worktree::Worktree;

/// What an erasure would destroy, and what it would leave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Erasure {
    /// The blobs that would be destroyed.
    pub blobs: Vec<BlobEntry>,
    /// Blobs that are packed in a way that cannot be searched. They are not erased unless named.
    pub unsearched: Vec<BlobEntry>,
    /// Sentences for the user about the copies and traces that no erasure can remove.
    pub remains: Vec<String>,
    #[serde(skip)]
    text: Option<String>,
}

/// A stored blob, and what the ledger uses it for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlobEntry {
    /// Its hash.
    pub hash: BlobHash,
    /// The first record that needs it, if any does.
    pub seq: Option<Seq>,
    /// The blob's use in that record, in words, such as "evidence in ...".
    pub what: String,
    /// If it is an archive, the member that holds the text.
    pub inside: Option<String>,
    /// Whether it is a file of a live version, which cannot be erased.
    pub live: bool,
}

impl Project {
    /// Lists the blobs that hold `text`, and those whose hashes start with any of `hashes`.
    pub fn plan_erasure(&self, text: Option<&str>, hashes: &[String]) -> Result<Erasure> {
        if text.map_or(hashes.is_empty(), |text| text.trim().is_empty()) {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "there is nothing to look for",
                "give a text, or --blob HASH",
            ));
        }
        let mut named = BTreeMap::new();
        let state = self.fold_and_validate_log(Access::Read, |seq, events| {
            for event in events {
                let about = event
                    .change()
                    .map_or(String::new(), |change| format!(" for {}", change.place.name()));
                for blob in event.blobs() {
                    named.entry(blob).or_insert_with(|| (seq, format!("{}{about}", event.kind())));
                }
            }
        })?;
        let snapshot = Snapshot::new(self, &state);
        let (uses, manifests) = first_uses(&snapshot, named)?;
        let mut live = snapshot.live_files()?;
        let needle = text.map(Needle::new);
        for skill in state.live() {
            if let Some(version) = skill.version {
                for (_, blob) in &secret_files(&Worktree::new(&snapshot), &skill.place, version)? {
                    live.remove(blob);
                }
            }
        }
        let entry = |hash: BlobHash, inside: Option<String>| {
            let (seq, what) =
                uses.get(&hash).map_or((None, "no record names it".into()), |(seq, what)| {
                    (Some(*seq), what.clone())
                });
            let inside = inside
                .map(|path| path.trim_end_matches('/').to_owned())
                .filter(|path| !path.is_empty());
            BlobEntry { hash, seq, what, inside, live: live.contains_key(&hash) }
        };

        let stored = self.store.list_blobs()?;
        let search = |hash: &BlobHash| match &needle {
            Some(needle) => {
                Ok((*hash, needle.search(&self.store.get_blob(*hash)?.unwrap_or_default())))
            }
            None => Ok::<_, Error>((*hash, Hit::No)),
        };
        let mut hits: BTreeMap<_, _> =
            in_parallel(&stored, search).into_iter().collect::<Result<_>>()?;
        let mut is_in_names = manifests
            .iter()
            .filter_map(|hash| hits.remove(hash))
            .filter(|hit| *hit != Hit::No)
            .count()
            > 0;
        for prefix in hashes.iter().map(|prefix| prefix.trim().to_lowercase()) {
            let known = hits
                .keys()
                .chain(uses.keys())
                .filter(|hash| prefix.len() >= 8 && hash.to_string().starts_with(&prefix));
            let [hash] =
                known.copied().collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()[..]
            else {
                let hint = "give at least 8 digits of the hash of a file or a text; a version's \
                            list of names cannot be erased";
                return Err(Error::input(
                    ErrorCode::NotFound,
                    format!("{prefix} does not match the hash of exactly one blob"),
                    hint,
                ));
            };
            hits.insert(hash, Hit::Yes(None));
        }
        for line in self.store.read(Default::default())?.filter(|_| needle.is_some()) {
            let line = line?;
            is_in_names |=
                line.terminated && needle.as_ref().is_some_and(|needle| needle.is_in(&line.bytes));
        }

        let mut erasure = Erasure {
            blobs: Vec::new(),
            unsearched: Vec::new(),
            remains: remains(is_in_names, self.shared_branch().is_some()),
            text: text.map(Into::into),
        };
        for (hash, hit) in hits {
            match hit {
                Hit::Yes(inside) => erasure.blobs.push(entry(hash, inside)),
                Hit::Unknown => erasure.unsearched.push(entry(hash, None)),
                Hit::No => {}
            }
        }
        erasure.blobs.sort_by_key(|blob| blob.seq);
        Ok(erasure)
    }

    /// Destroys the blobs that `erasure` lists, and records who did so and why. It cannot be
    /// undone.
    pub fn erase(&self, erasure: &Erasure, reason: &str) -> Result<Receipt> {
        if erasure.text.as_ref().is_some_and(|text| Needle::new(text).is_in(reason.as_bytes())) {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "the reason holds the text that is to be erased",
                "say why without it",
            ));
        }
        let blobs: BTreeSet<_> = erasure.blobs.iter().map(|blob| blob.hash).collect();
        record_versions_without_left_out_files(self, &blobs, reason)?;
        let mut receipt = write_one(self, "erase", |snapshot| {
            let blobs: Vec<_> =
                blobs.iter().copied().filter(|blob| !snapshot.content.is_erased(*blob)).collect();
            snapshot.require_not_live(&blobs)?;
            self.store.check_packs()?;
            if let Location::Database(_) = self.location {
                self.store.destroy(&[])?;
            }
            // With no new blob to erase, an old one or unfinished work may still hold the text.
            if blobs.is_empty() && is_signed_by_admin(snapshot) {
                self.env.durability().replace(&self.machine_file(LAST_ERASURE), b"")?;
            }
            let reason = snapshot.content.add_prose("reason", reason)?;
            Ok(if blobs.is_empty() {
                Plan::default()
            } else {
                Plan::of(ContentErased { blobs, reason })
            })
        })?;
        if erase_from_branch(self)? {
            receipt.warnings.push(format!("{} has been rewritten", self.describe_location()));
        }
        // The cache holds no text, but rebuilding it means that nobody has to take that on trust.
        self.with_state(Access::Rebuild, |_| Ok(()))?;
        Ok(receipt)
    }
}

/// Records a new version of each live skill that holds one of `blobs`, without the files that are
/// now left out of versions.
///
/// A file of a live version cannot be erased, so this comes first. Nothing changes on disk.
fn record_versions_without_left_out_files(
    project: &Project,
    blobs: &BTreeSet<BlobHash>,
    reason: &str,
) -> Result<()> {
    let project = &project.without_request_id();
    let retired = write_one(project, "erase", |snapshot| {
        let mut edits = Vec::new();
        for skill in snapshot.state.live() {
            let manifest = snapshot.content.manifest(skill.version)?;
            if manifest.blobs().all(|(_, blob)| !blobs.contains(&blob)) {
                continue;
            }
            let left_out = Worktree::new(snapshot).left_out_of(&manifest, &skill.place)?;
            let rest = manifest.filtered(|path| !left_out.contains_key(path));
            if rest.blobs().any(|(_, blob)| blobs.contains(&blob)) {
                // The erasure is going to be refused, so nothing is done towards it.
                return Ok(Plan::default());
            }
            let version = Some(snapshot.content.add_manifest(&rest));
            edits.push(skill.change_to(version));
        }
        let reason = snapshot.content.add_prose("reason", reason)?;
        Ok(Plan::of_all(edits.into_iter().map(|change| EditRecorded { change, reason })))
    });
    retired.map(drop)
}

/// Rewrites the shared git branch if it holds erased content, and returns whether it did. No other
/// command rewrites that branch.
fn erase_from_branch(project: &Project) -> Result<bool> {
    let Some(shared) = project.shared_branch() else { return Ok(false) };
    let rewritten = write_several(project, |transaction| {
        let snapshot = transaction.snapshot();
        let erased =
            snapshot.state.erased().keys().copied().filter(|_| is_signed_by_admin(&snapshot));
        Ok(shared.store.rewrite_without(&Vec::from_iter(erased))?)
    });
    rewritten.map_err(|error| {
        error.within("the erasure is on record, but the branch still has the content").with_hint(
            "allow yourself a force-push to that branch for a moment, and run the same command \
                 again",
        )
    })
}

fn is_signed_by_admin(snapshot: &Snapshot<'_>) -> bool {
    snapshot.signing_member().is_some_and(|member| member.roles.contains(&Role::Admin))
}

/// Returns the sentences for [`Erasure::remains`]. `is_in_names` says that the text was also found
/// in a name or path, and `is_on_branch` that the ledger is shared on a git branch.
fn remains(is_in_names: bool, is_on_branch: bool) -> Vec<String> {
    let always = [
        "names, paths and hashes stay in the chain, and a file's hash can confirm a guess at its \
         content",
        "git history, other clones, backups, ledgers set aside, exports and drafts keep their copies; replace a \
         leaked secret",
    ];
    let forge = [
        "erasing rewrites the branch, but a forge may keep the old commits, in forks too, and show them \
         to whoever has their ids; ask its support to purge them",
        "each clone's copy drops the content at its next write or `sync`, but git keeps the old \
         commits there until `git fetch && git reflog expire --expire=now --all && git gc --prune=now`",
    ];
    let mut remains = Vec::new();
    if is_in_names {
        remains.push("the text is also in a name or a path on record, where it cannot be erased");
    }
    if is_on_branch {
        remains.extend(forge);
    }
    remains.extend(always);
    remains.into_iter().map(Into::into).collect()
}

/// For each blob, the first record that uses it and a description of that use.
type Uses = BTreeMap<BlobHash, (Seq, String)>;

/// Returns the first use of each file and text, and separately the hashes of the manifests (a
/// version's list of files), which cannot be erased.
fn first_uses(
    snapshot: &Snapshot<'_>,
    named: BTreeMap<BlobRef, (Seq, String)>,
) -> Result<(Uses, BTreeSet<BlobHash>)> {
    let mut all = Vec::new();
    let mut manifests = BTreeSet::new();
    for (blob, (seq, event)) in named {
        match blob {
            BlobRef::Version(version) => {
                manifests.insert(blob.hash());
                let manifest = snapshot.content.manifest(version)?;
                all.extend(manifest.blobs().map(|(path, file)| {
                    (file, (seq, format!("{path} in version {}, in {event}", version.short())))
                }));
            }
            BlobRef::Prose(_) => all.push((blob.hash(), (seq, format!("a text in {event}")))),
            BlobRef::File(_) => all.push((blob.hash(), (seq, format!("evidence in {event}")))),
        }
    }
    all.sort_by_key(|(_, (seq, _))| std::cmp::Reverse(*seq));
    Ok((all.into_iter().filter(|(hash, _)| !manifests.contains(hash)).collect(), manifests))
}
