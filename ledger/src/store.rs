//! The storage boundary.

use std::any::Any;

use evoledger_schemas::BlobHash;
use serde::{Deserialize, Serialize};

use crate::{BlobFault, Cursor, Error, Signed, in_parallel};

/// How much of a blob a peek shows.
pub(crate) const PEEK_BYTES: usize = 64 << 10;
/// Blobs that one thread peeks at in a row.
const RUN_BLOBS: usize = 128;

/// Where a line is stored. Only the store that gave it out knows what it means.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offset(pub u64);

/// One stored line, not yet checked.
#[derive(Debug)]
pub struct Line {
    /// Where it is.
    pub offset: Offset,
    /// Its bytes, without the line feed. A store stops reading one byte past the size limit.
    pub bytes: Vec<u8>,
    /// Whether it was written to its end.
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

    /// The lines from `offset` on.
    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, Error>> + '_>, Error>;

    /// Differs after anything has written to the log. Where that cannot be told, it is constant.
    fn stamp(&self) -> Result<String, Error>;

    /// Makes durable whatever can be read, as a writer that died may not have.
    fn settle(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Grows with every append.
    fn size(&self) -> Result<u64, Error>;

    /// Durably adds records after `head`, which must be the last one.
    fn append(&self, head: Option<&Cursor>, records: &[Signed]) -> Result<Appended, Error>;

    /// Sets aside the line after `head`, which must be the last one and have these bytes.
    fn displace(&self, head: &Cursor, line: &[u8]) -> Result<(), Error>;

    /// Durably stores blobs. The caller holds the lock.
    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error>;

    /// Durably destroys blobs, and whatever unfinished writes have left. The caller holds the lock.
    /// With no blobs, it still fails if it may not.
    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error>;

    /// The bytes stored at an address.
    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error>;

    /// Passes on the first bytes of any of these blobs, with its index, at less cost than getting each.
    /// For most blobs that is all of them. One that is left out, for whatever reason, is got by itself.
    fn peek_blobs(&self, hashes: &[BlobHash], visit: &mut dyn FnMut(usize, &[u8]));

    /// The addresses in use that start with this byte.
    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error>;

    /// All of them.
    fn list_blobs(&self) -> Result<Vec<BlobHash>, Error> {
        Ok((0..=u8::MAX)
            .map(|first| self.blobs_starting(first))
            .collect::<Result<Vec<_>, _>>()?
            .concat())
    }
}

/// Reads a blob and checks it against its address.
pub fn read_blob(store: &dyn Store, hash: BlobHash) -> Result<Vec<u8>, Error> {
    match store.get_blob(hash)? {
        Some(bytes) if BlobHash::of(&bytes) == hash => Ok(bytes),
        Some(_) => Err(Error::Blob { hash, fault: BlobFault::Altered }),
        None => Err(Error::Blob { hash, fault: BlobFault::Missing }),
    }
}

/// Reads many blobs on all cores, and gives each that fits its address to `parse`, with its index.
pub fn read_blobs<T: Send>(
    store: &dyn Store,
    hashes: &[BlobHash],
    parse: impl Fn(usize, &[u8]) -> T + Sync,
) -> Vec<Result<T, Error>> {
    let read_run = |&(run, hashes): &(usize, &[BlobHash])| {
        let (first, mut parsed) = (run * RUN_BLOBS, Vec::from_iter(hashes.iter().map(|_| None)));
        store.peek_blobs(hashes, &mut |index, bytes| {
            let is_whole = bytes.len() < PEEK_BYTES && BlobHash::of(bytes) == hashes[index];
            parsed[index] = is_whole.then(|| parse(first + index, bytes));
        });
        let whole =
            |index| read_blob(store, hashes[index]).map(|bytes| parse(first + index, &bytes));
        let all = parsed
            .into_iter()
            .enumerate()
            .map(|(index, peeked)| peeked.map_or_else(|| whole(index), Ok));
        all.collect::<Vec<_>>()
    };
    let runs: Vec<_> = hashes.chunks(RUN_BLOBS).enumerate().collect();
    in_parallel(&runs, read_run).into_iter().flatten().collect()
}
