//! The storage boundary.

use std::any::Any;

use evoledger_schemas::BlobHash;
use serde::{Deserialize, Serialize};

use crate::{BlobFault, Cursor, Error, Signed};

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
