//! The forms that people and agents fill in during an episode.

mod contract;
mod forms;

pub use self::contract::{Contract, Invariant, Scope};
pub use self::forms::{Answer, Attribution, CauseFinding, Findings, Intake, Question};
