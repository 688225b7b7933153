//! The operations that administer a ledger: starting it, and changing its members, roots, policy
//! and ignore list.
//!
//! Each one works out events and appends them through `transaction`. A change that needs several
//! people waits as a motion until they have agreed.

mod init;
mod members;
mod motions;
mod roots;
mod settings;

pub use self::init::Init;
pub(crate) use self::init::start_ledger;
pub use self::members::NewMember;
pub use self::roots::NewRoot;
