//! The [`Store`] trait, which is all that the rest of evoledger knows about where a ledger is kept.

use std::any::Any;

use evoledger_schemas::BlobHash;
use serde::{Deserialize, Serialize};

use crate::{BlobFault, Cursor, Error, Signed, in_parallel};

/// The most bytes of one blob that [`Store::peek_blobs`] passes on.
pub(crate) const PEEK_BYTES: usize = 64 << 10;
/// How many blobs one thread reads in a row.
const BLOBS_PER_TASK: usize = 128;

/// Where a line is stored. Only the store that gave it out knows what it means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset(pub u64);

/// One stored line, not yet checked.
#[derive(Debug)]
pub struct Line {
    /// Where the line is stored.
    pub offset: Offset,
    /// The line's bytes, without the line feed. A store stops reading one byte past the size limit.
    pub bytes: Vec<u8>,
    /// Whether the line was written to its end. In a file, that means it has its line feed.
    pub terminated: bool,
}

/// The right to append, which ends when this is dropped.
pub type Lock = Box<dyn Any>;

/// The outcome of an append.
#[derive(Debug)]
pub struct Appended {
    /// Where the last of the records is.
    pub offset: Offset,
    /// Where the remains of an interrupted write were put, if there were any.
    pub set_aside: Option<String>,
}

/// Keeps the bytes of records and blobs. It checks nothing that a reader must check anyway.
pub trait Store: Send + Sync {
    /// Makes an empty ledger, or leaves the one that is there.
    fn create(&self) -> Result<(), Error>;

    /// Waits until no one else is writing.
    fn lock(&self) -> Result<Lock, Error>;

    /// Reads the lines from `offset` on.
    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, Error>> + '_>, Error>;

    /// Returns a value that changes whenever anything writes to the log. A store that cannot tell
    /// returns a constant.
    fn stamp(&self) -> Result<String, Error>;

    /// Makes everything that can be read durable, in case its writer died before doing so.
    fn settle(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Returns a number that grows with every append. Its unit depends on the store.
    fn size(&self) -> Result<u64, Error>;

    /// Durably adds records after `head`. Fails with [`Error::HeadMoved`] unless `head` is the last
    /// record.
    fn append(&self, head: Option<&Cursor>, records: &[Signed]) -> Result<Appended, Error>;

    /// Takes the line after `head` out of the log. It must be the last line, and have these bytes.
    fn displace(&self, head: &Cursor, line: &[u8]) -> Result<(), Error>;

    /// Durably stores blobs. The caller holds the lock.
    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error>;

    /// Durably destroys blobs, and whatever unfinished writes have left. The caller holds the lock.
    /// A call with no blobs still fails if the user may not destroy any, so it tests that right.
    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error>;

    /// Makes the blobs take less room, if enough have been added to be worth it. The caller holds the
    /// lock. evoledger 0.1 would take a packed blob for a missing one, so the log must have a record that
    /// tells it to upgrade.
    fn pack_if_due(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Fails with [`Error::DamagedPack`] if a file that holds many blobs is not as it was written.
    fn check_packs(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Keeps the intact blobs of each damaged pack, and sets the pack aside. The caller holds the lock.
    fn salvage_packs(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Returns the bytes stored under `hash`, unchecked. [`read_blob`] checks them.
    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error>;

    /// Calls `visit` with the index and the first bytes of each blob, at less cost than getting
    /// each.
    /// Most blobs are small enough to be passed whole. The store may skip any blob,
    /// and the caller then uses [`Self::get_blob`] for it.
    fn peek_blobs(&self, _hashes: &[BlobHash], _visit: &mut dyn FnMut(usize, &[u8])) {}

    /// Lists the stored blobs whose hashes start with this byte.
    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error>;

    /// Lists all stored blobs.
    fn list_blobs(&self) -> Result<Vec<BlobHash>, Error> {
        Ok((0..=u8::MAX)
            .map(|first| self.blobs_starting(first))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }
}

/// Reads a blob and checks it against its hash.
pub fn read_blob(store: &dyn Store, hash: BlobHash) -> Result<Vec<u8>, Error> {
    match store.get_blob(hash)? {
        Some(bytes) if BlobHash::of(&bytes) == hash => Ok(bytes),
        Some(_) => Err(Error::Blob { hash, fault: BlobFault::Altered }),
        None => Err(Error::Blob { hash, fault: BlobFault::Missing }),
    }
}

/// Reads many blobs on all cores. Each one that matches its hash is given to `parse`, with its
/// index.
pub fn read_blobs<T: Send>(
    store: &dyn Store,
    hashes: &[BlobHash],
    parse: impl Fn(usize, &[u8]) -> T + Sync,
) -> Vec<Result<T, Error>> {
    let read_task = |&(task, hashes): &(usize, &[BlobHash])| {
        let first_index = task * BLOBS_PER_TASK;
        let mut peeked: Vec<Option<T>> = hashes.iter().map(|_| None).collect();
        store.peek_blobs(hashes, &mut |index, bytes| {
            let is_whole = bytes.len() < PEEK_BYTES && BlobHash::of(bytes) == hashes[index];
            peeked[index] = is_whole.then(|| parse(first_index + index, bytes));
        });
        let results = peeked.into_iter().enumerate().map(|(index, parsed)| match parsed {
            Some(parsed) => Ok(parsed),
            None => read_blob(store, hashes[index]).map(|bytes| parse(first_index + index, &bytes)),
        });
        results.collect::<Vec<_>>()
    };
    let tasks: Vec<_> = hashes.chunks(BLOBS_PER_TASK).enumerate().collect();
    in_parallel(&tasks, read_task).into_iter().flatten().collect()
}
