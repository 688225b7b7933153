//! What auditors and admins need: proofs, exports, erasure and voiding.

mod erase;
mod export;
mod proof;
mod void;

pub use self::erase::{BlobEntry, Erasure};
pub(crate) use self::export::write_whole;
pub use self::export::{Export, ExportFormat};
pub use self::proof::Anchors;
pub use self::proof::bundle::{VerifiedBundle, verify_bundle};
pub use self::proof::checkpoint::SignedCheckpoint;
pub use self::proof::receipt::{ProvenEvent, VerifiedProof, verify_proof};
pub use self::proof::verify::Verified;
pub(crate) use self::proof::verify::verify_state;
