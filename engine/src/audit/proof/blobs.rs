//! Checking that every blob which the log names is stored, matches its hash and has the right form.
//!
//! Each blob is checked once, on all cores, while the log is still being read.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::mpsc;

use evoledger_ledger::{self as ledger, BlobFault, Store, in_parallel, read_blob, read_blobs};
use evoledger_projections::State;
use evoledger_schemas::{BlobHash, BlobRef, Event, Invalid, Manifest, Prose, Seq, VersionHash};

use crate::error::{Error, ErrorCode, Result};

const BLOBS_AT_ONCE: usize = 2048;
const BATCHES_AHEAD: usize = 8;

/// A blob, and the first record that needs it.
#[derive(Clone, Copy)]
struct Need {
    blob: BlobRef,
    seq: Seq,
    /// The version that lists it, if it is a skill's file.
    within: Option<VersionHash>,
}

/// The blobs that have been checked so far, and those that failed.
pub(super) struct BlobCheck<'a> {
    store: &'a dyn Store,
    /// The fingerprints of the blobs seen so far, sharded by the hash's first byte so that no
    /// single large table has to be reallocated. See [`fingerprint`].
    seen: Vec<HashSet<u128>>,
    waiting: Vec<Need>,
    /// The blobs that failed. Each is a fault unless a later record erases it or writes it off.
    failed: Vec<Need>,
}

impl<'a> BlobCheck<'a> {
    /// Runs `read`, which passes each record's events to its visitor, while another thread checks
    /// the blobs that those events name. Returns the finished check and `read`'s result.
    pub(super) fn beside<T>(
        store: &'a dyn Store,
        read: impl FnOnce(&mut dyn FnMut(Seq, &[Event])) -> T,
    ) -> (Self, T) {
        let mut check = Self {
            store,
            seen: vec![HashSet::new(); 256],
            waiting: Vec::new(),
            failed: Vec::new(),
        };
        let (sender, batches) = mpsc::sync_channel::<Vec<Need>>(BATCHES_AHEAD);
        let result = std::thread::scope(|scope| {
            scope.spawn(|| {
                for batch in batches {
                    batch.into_iter().for_each(|need| check.queue(need));
                    check.check_waiting();
                }
            });
            let mut batch = Vec::new();
            // Sending fails only if the checker has panicked, and then so does the scope.
            let result = read(&mut |seq, events| {
                batch.extend(events.iter().flat_map(Event::blobs).map(|blob| Need {
                    blob,
                    seq,
                    within: None,
                }));
                if batch.len() >= BLOBS_AT_ONCE {
                    let _ = sender.send(std::mem::take(&mut batch));
                }
            });
            let _ = sender.send(batch);
            drop(sender);
            result
        });
        (check, result)
    }

    /// Returns the lost blobs that no erasure or write-off accounts for yet.
    pub(super) fn lost(&self, state: &State) -> BTreeSet<BlobHash> {
        let unexcused = self.failed.iter().filter(|need| !self.is_excused(need.blob, state));
        unexcused
            .filter(|need| self.is_lost(need.blob.hash()) && self.check(need.blob).is_err())
            .map(|need| need.blob.hash())
            .collect()
    }

    /// Returns how many blobs have been written off, and not found since.
    pub(super) fn still_lost(&self, state: &State) -> usize {
        let failed = self.failed.iter().map(|need| need.blob.hash());
        failed.filter(|hash| state.lost().contains_key(hash)).collect::<BTreeSet<_>>().len()
    }

    /// Returns the error for the earliest record that needs a bad blob.
    ///
    /// `state` is `None` if the log could not be read to its end. Then it is not known what has
    /// been erased or written off, so a missing blob is not reported.
    pub(super) fn first_fault(&mut self, state: Option<&State>) -> Option<Error> {
        self.failed.sort_by_key(|need| need.seq);
        let is_excused = |need: &&Need| match state {
            Some(state) => self.is_excused(need.blob, state),
            None => self.is_missing(need.blob.hash()),
        };
        let (need, error) = self
            .failed
            .iter()
            .filter(|need| !is_excused(need))
            .find_map(|need| Some((need, self.check(need.blob).err()?)))?;
        let path = need.within.and_then(|version| {
            let manifest = self.check(BlobRef::Version(version)).ok()??;
            let (path, _) = manifest.blobs().find(|(_, file)| *file == need.blob.hash())?;
            Some(format!("{path} in version {}", version.short()))
        });
        let what = path.unwrap_or(match need.blob {
            BlobRef::Version(version) => format!("version {}", version.short()),
            BlobRef::Prose(_) => "its text".into(),
            BlobRef::File(_) => "its evidence".into(),
        });
        Some(error.within(format!("seq {} needs {what}", need.seq)).at(need.seq))
    }

    /// Checks the blobs that no record names. Returns how many are stored in all, and which of those
    /// should not be, since they were erased.
    pub(super) fn check_rest(
        &self,
        erased: &BTreeMap<BlobHash, Seq>,
    ) -> Result<(usize, Vec<BlobHash>)> {
        let shards = in_parallel(&Vec::from_iter(0..=u8::MAX), |&first| {
            let mut stored = self.store.blobs_starting(first)?;
            let back: Vec<_> = stored.extract_if(.., |hash| erased.contains_key(hash)).collect();
            let is_named = |hash: &&BlobHash| {
                (0..3).any(|kind| {
                    self.seen[usize::from(first)].contains(&(fingerprint(**hash).1 | kind))
                })
            };
            let spare = stored
                .iter()
                .filter(|hash| !is_named(hash))
                .try_for_each(|hash| read_blob(self.store, *hash).map(drop));
            spare.map_err(|error| {
                Error::from(error).within("a blob that no record names is damaged")
            })?;
            Ok((stored.len(), back))
        });
        let (counts, back): (Vec<_>, Vec<_>) = shards.into_iter().collect::<Result<_>>()?;
        Ok((counts.iter().sum(), back.concat()))
    }

    /// Adds a blob to those waiting to be checked, unless it has been seen as this kind before.
    fn queue(&mut self, need: Need) {
        let kind = match need.blob {
            BlobRef::Version(_) => 0,
            BlobRef::Prose(_) => 1,
            BlobRef::File(_) => 2,
        };
        let (shard, print) = fingerprint(need.blob.hash());
        if self.seen[shard].insert(print | kind) {
            self.waiting.push(need);
        }
    }

    fn check(&self, blob: BlobRef) -> Result<Option<Manifest>> {
        parse(blob, &read_blob(self.store, blob.hash())?)
            .map_err(|why| Error::integrity(ErrorCode::BadBlob, why))
    }

    /// Checks the waiting blobs, and then the files that any manifests among them list.
    fn check_waiting(&mut self) {
        while !self.waiting.is_empty() {
            let needs = std::mem::take(&mut self.waiting);
            let hashes: Vec<_> = needs.iter().map(|need| need.blob.hash()).collect();
            let results = read_blobs(self.store, &hashes, |index, bytes| {
                parse(needs[index].blob, bytes).ok()
            });
            for (need, result) in needs.into_iter().zip(results) {
                match (result.ok().flatten(), need.blob) {
                    (None, _) => self.failed.push(need),
                    (Some(Some(manifest)), BlobRef::Version(version)) => {
                        manifest.blobs().for_each(|(_, file)| {
                            self.queue(Need {
                                blob: BlobRef::File(file),
                                seq: need.seq,
                                within: Some(version),
                            })
                        })
                    }
                    _ => {}
                }
            }
        }
    }

    fn is_missing(&self, hash: BlobHash) -> bool {
        matches!(
            read_blob(self.store, hash),
            Err(ledger::Error::Blob { fault: BlobFault::Missing, .. })
        )
    }

    /// Whether a blob that failed may be written off: it is missing, or it matches its hash but
    /// does not have the form that its record calls for. An altered blob is not lost, nor is one
    /// that cannot be read just now.
    fn is_lost(&self, hash: BlobHash) -> bool {
        self.is_missing(hash) || read_blob(self.store, hash).is_ok()
    }

    /// Whether an erasure or a write-off on record accounts for this blob's failure.
    fn is_excused(&self, blob: BlobRef, state: &State) -> bool {
        let hash = blob.hash();
        let is_erasable = !matches!(blob, BlobRef::Version(_));
        (is_erasable && state.erased().contains_key(&hash))
            || (state.lost().contains_key(&hash) && self.is_lost(hash))
    }
}

/// Checks that `bytes` have the form that `blob` calls for. Returns the manifest if it is a
/// version.
pub(crate) fn parse(blob: BlobRef, bytes: &[u8]) -> Result<Option<Manifest>, Invalid> {
    match blob {
        BlobRef::Version(_) => Manifest::from_bytes(bytes).map(Some),
        BlobRef::Prose(_) => Prose::text(bytes).map(|_| None),
        BlobRef::File(_) => Ok(None),
    }
}

/// Returns a hash's shard and fingerprint. Half of a hash is enough to tell blobs apart. The two
/// lowest bits are left free to say whether the blob was checked as a version, a text or a file.
fn fingerprint(hash: BlobHash) -> (usize, u128) {
    let bytes = hash.as_bytes();
    (bytes[0].into(), u128::from_le_bytes(std::array::from_fn(|index| bytes[index + 1])) << 2)
}
