//! The layer for auditors and admins, who check a ledger or correct what it holds.
//!
//! `proof` verifies a ledger, and makes and checks checkpoints, receipts and bundles. `export`
//! writes the audit view to a file, and `sign_off` records the review of an exception. `erase` destroys stored content, and `void` withdraws a
//! scorecard or acknowledges a forbidden record.

mod erase;
mod export;
mod proof;
mod sign_off;
mod void;

pub use self::erase::{BlobEntry, Erasure};
pub(crate) use self::export::write_atomically;
pub use self::export::{Export, ExportFormat, Site};
pub use self::proof::Anchors;
pub use self::proof::bundle::{VerifiedBundle, verify_bundle};
pub use self::proof::checkpoint::SignedCheckpoint;
pub use self::proof::receipt::{ProvenEvent, VerifiedProof, verify_proof};
pub use self::proof::verify::Verified;
pub(crate) use self::proof::verify::verify_state;
