//! What can go wrong with the chain or its storage.

use std::io;
use std::path::{Path, PathBuf};

use evoledger_schemas::{BlobHash, Seq, limits};

use crate::LAYOUT;

/// A failure of storage, or of what it holds.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused a call.
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file or directory that it was tried on.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// The log is not a valid chain at this position.
    #[error("the log fails at seq {seq}: {fault}")]
    Broken {
        /// The first position that does not hold the record it should.
        seq: Seq,
        /// What is there instead.
        fault: Fault,
    },
    /// A blob is missing, or does not match its hash.
    #[error("blob {hash} {fault}")]
    Blob {
        /// The blob's hash.
        hash: BlobHash,
        /// What is wrong with the blob.
        fault: BlobFault,
    },
    /// A file of many blobs does not have the hash that it is named by.
    #[error("the pack {} is damaged", .0.display())]
    DamagedPack(PathBuf),
    /// A later release has arranged the store in a way that this one cannot read. It is not
    /// damaged.
    #[error(
        "the ledger in {store} has layout {version}, and this evoledger reads up to \
         layout {LAYOUT}"
    )]
    LaterLayout {
        /// The folder, the branch or the database, with no password.
        store: String,
        /// The store's layout version.
        version: u64,
    },
    /// Something that does not take the lock changed the log during a write.
    #[error("the log changed while it was being written")]
    HeadMoved,
    /// A database did not do what was asked. The text holds no password.
    #[error("{1}")]
    Database(DatabaseFault, String),
    /// Git did not do what was asked, or the ledger's branch is not as it should be.
    #[error("{1}")]
    Git(GitFault, String),
    /// A shared ledger's copy cannot be replayed, so nobody can tell whose records to add to it.
    #[error("this machine's copy of the ledger cannot be replayed")]
    Unreplayable,
    /// The holder of the key, such as an ssh agent, gave no valid signature.
    #[error("cannot sign: {0}")]
    Signing(String),
    /// A command made more events than one record may hold.
    #[error("the record would have {0} bytes, and the limit is {limit}", limit = limits::RECORD_BYTES)]
    TooLarge(usize),
}

/// Why a line is not the next record of the chain.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The line is not a record.
    #[error("the line is not a record ({0})")]
    Malformed(String),
    /// The line is longer than the size limit.
    #[error("the line is longer than the limit of {} bytes", limits::RECORD_BYTES)]
    TooLong,
    /// The line ends in a carriage return.
    #[error("its line ending was converted to CRLF")]
    CarriageReturn,
    /// The line is a marker that git wrote during a merge conflict.
    #[error("the log has forked: the line is a merge conflict marker")]
    ConflictMarker,
    /// The record was changed after it was signed.
    #[error("the signature does not match the record")]
    BadSignature,
    /// The record has this later position.
    #[error("that record is missing or out of order, and seq {0} stands in its place")]
    Gap(Seq),
    /// The record has this earlier position.
    #[error("seq {0} appears again in its place, so a record was repeated or the log has forked")]
    Repeated(Seq),
    /// The record names a different record as the one before it.
    #[error(
        "it does not follow from the record before it, which was replaced or belongs to a fork"
    )]
    WrongPrevious,
    /// The record names another ledger.
    #[error("the record belongs to another ledger")]
    WrongLedger,
}

/// What kept a database from answering.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatabaseFault {
    /// The database's address cannot be used.
    Address,
    /// The server cannot be reached, or has gone away.
    Unreachable,
    /// The connection cannot be encrypted or verified as the address asks.
    Tls,
    /// The server does not accept the user, the password or the database's name.
    Login,
    /// The user's role lacks a privilege, or the server is read-only.
    Denied,
    /// Another writer has held the lock for too long.
    Busy,
    /// The database has no evoledger tables.
    NoLedger,
    /// The search path leaves it unclear which schema's ledger is meant.
    Schema,
    /// The server reported some other error.
    Other,
}

/// What went wrong with git, or with a ledger's branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitFault {
    /// The git program is missing, or cannot use the repository.
    Unusable,
    /// The remote cannot be fetched from.
    Unreachable,
    /// The remote did not take a push.
    Refused,
    /// The remote went away during a push, and may have taken it.
    Unconfirmed,
    /// The branch has lost records that the local copy has.
    Cut,
    /// The branch has other records in place of some that the local copy has.
    Forked,
    /// The branch holds another ledger.
    Taken,
}

/// What is wrong with a blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BlobFault {
    /// The blob is not stored.
    #[error("is missing")]
    Missing,
    /// The stored bytes have another hash.
    #[error("has been altered")]
    Altered,
}

/// Says what an I/O call was trying to do.
pub trait IoContext<T> {
    /// Names the action, as a verb, and its object.
    fn while_trying(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn while_trying(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io { action, path: path.to_owned(), source })
    }
}
