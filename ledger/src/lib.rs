//! A signed hash chain and a content-addressed blob store. This crate knows nothing of skills.
//!
//! [`Store`] is the storage boundary, and is never trusted: [`walk`] checks every record that it
//! reads, and [`read_blob`] every blob. There are three stores: [`FileStore`] for a folder,
//! [`git::GitStore`] for a branch, and [`PostgresStore`] for a database. Each refuses a layout
//! later than [`LAYOUT`] with [`Error::LaterLayout`].

mod blobs;
mod chain;
mod checkpoint;
mod durable;
mod error;
mod file;
pub mod git;
mod layout;
mod line;
pub mod merkle;
mod parallel;
mod passwords;
pub mod platform;
mod postgres;
#[cfg(feature = "simulator")]
mod simulator;
mod store;

pub use chain::{
    Cursor, End, LoneRecord, Record, holds, is_unchanged, open_alone, walk, walk_with,
};
pub use checkpoint::{Checkpoint, Claim, Proof};
pub use durable::Durability;
pub use error::{BlobFault, DatabaseFault, Error, Fault, GitFault, IoContext};
pub use file::FileStore;
pub use layout::LAYOUT;
pub use line::{Signed, Signer};
pub use parallel::in_parallel;
pub use passwords::without_passwords;
pub use postgres::{Address, PostgresStore};
#[cfg(feature = "simulator")]
pub use simulator::{Call, Simulator};
pub use store::{Appended, Line, Lock, Offset, Store, read_blob, read_blobs};
