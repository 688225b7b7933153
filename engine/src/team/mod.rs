//! What a team decides about the ledger itself: members, motions, roots and policy.

mod init;
mod members;
mod motions;
mod roots;
mod settings;

pub use self::init::Init;
pub(crate) use self::init::start_ledger;
pub use self::members::NewMember;
pub use self::roots::NewRoot;
