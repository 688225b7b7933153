//! What an agent's hooks do: note its sessions, warn the person of versions that should not run, and
//! turn direct edits towards `propose`.
//!
//! A hook runs in the middle of a person's work. So `note` and `guard` use only what is on this
//! machine, and `send` puts the outbox on record when it is due.

mod guard;
mod note;
mod send;

pub use self::note::Noted;
pub use self::send::Turn;
