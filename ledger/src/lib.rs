//! A signed hash chain and a content-addressed blob store. This crate knows nothing of skills.
//!
//! [`Store`] is the storage boundary, and is never trusted: [`walk`] checks every record that it
//! reads, and [`read_blob`] every blob.

mod chain;
mod checkpoint;
mod durable;
mod error;
mod file;
pub mod git;
mod line;
pub mod merkle;
mod parallel;
mod postgres;
mod store;

pub use chain::{Cursor, End, Record, holds, is_unchanged, open_alone, walk, walk_with};
pub use checkpoint::{Checkpoint, Claim, Proof};
pub use durable::{Call, Durability, Simulator};
pub use error::{BlobFault, DatabaseFault, Error, Fault, GitFault, IoContext};
pub use file::FileStore;
pub use line::{Signed, Signer};
pub use parallel::in_parallel;
pub use postgres::{Address, PostgresStore, without_passwords};
pub use store::{Appended, Line, Lock, Offset, Store, read_blob, read_blobs};
