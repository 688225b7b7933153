//! Destroying a secret or personal data, and keeping it from coming back.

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
    /// The blobs.
    pub blobs: Vec<BlobEntry>,
    /// Blobs that are packed in a way that cannot be searched. They are not erased unless named.
    pub unsearched: Vec<BlobEntry>,
    /// What no erasure reaches.
    pub remains: Vec<String>,
    #[serde(skip)]
    text: Option<String>,
}

/// A blob, and what it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlobEntry {
    /// Its hash.
    pub hash: BlobHash,
    /// The first record that needs it, if any does.
    pub seq: Option<Seq>,
    /// What it is to that record.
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
        let (mut live, needle) = (snapshot.live_files()?, text.map(Needle::new));
        for skill in state.live() {
            let left_out = skill
                .version
                .map(|version| secret_files(&Worktree::new(&snapshot), &skill.place, version));
            left_out.transpose()?.iter().flatten().for_each(|(_, blob)| _ = live.remove(blob));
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
                    format!("no one blob has the hash {prefix}"),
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

    /// Destroys what was listed, and leaves a record of who did and why. It cannot be undone.
    pub fn erase(&self, erasure: &Erasure, reason: &str) -> Result<Receipt> {
        if erasure.text.as_ref().is_some_and(|text| Needle::new(text).is_in(reason.as_bytes())) {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "the reason holds the text that is to be erased",
                "say why without it",
            ));
        }
        let blobs: BTreeSet<_> = erasure.blobs.iter().map(|blob| blob.hash).collect();
        retire_left_out(self, &blobs, reason)?;
        let mut receipt = write_one(self, "erase", |snapshot| {
            let blobs: Vec<_> =
                blobs.iter().copied().filter(|blob| !snapshot.content.is_erased(*blob)).collect();
            snapshot.require_not_live(&blobs)?;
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
            receipt.warnings.push(format!("{} has been rewritten", self.whereabouts()));
        }
        // The cache holds no text, but what is rebuilt need not be taken on trust.
        self.with_state(Access::Rebuild, |_| Ok(()))?;
        Ok(receipt)
    }
}

/// A live version may hold a file that is left out today. Before that can be erased, the same
/// version without it goes on record. Nothing changes on disk.
fn retire_left_out(project: &Project, blobs: &BTreeSet<BlobHash>, reason: &str) -> Result<()> {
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

/// Rewrites a shared branch that holds erased content. No other command does. Returns whether it did.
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

fn remains(is_in_names: bool, is_on_branch: bool) -> Vec<String> {
    let always = [
        "names, paths and hashes stay in the chain, and a file's hash can confirm a guess at its \
         content",
        "git history, other clones, backups, ledgers set aside, exports and drafts keep their copies; replace a \
         leaked secret",
    ];
    let names = is_in_names
        .then_some("the text is also in a name or a path on record, where it cannot be erased");
    let forge = [
        "erasing rewrites the branch, but a forge may keep the old commits, in forks too, and show them \
         to whoever has their ids; ask its support to purge them",
        "each clone's copy drops the content at its next write or `sync`, but git keeps the old \
         commits there until `git fetch && git reflog expire --expire=now --all && git gc --prune=now`",
    ];
    names
        .into_iter()
        .chain(forge.into_iter().filter(|_| is_on_branch))
        .chain(always)
        .map(Into::into)
        .collect()
}

type Uses = BTreeMap<BlobHash, (Seq, String)>;

/// The first use of each file and text, and the manifests, which are neither.
fn first_uses(
    snapshot: &Snapshot<'_>,
    named: BTreeMap<BlobRef, (Seq, String)>,
) -> Result<(Uses, BTreeSet<BlobHash>)> {
    let (mut all, mut manifests) = (Vec::new(), BTreeSet::new());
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
