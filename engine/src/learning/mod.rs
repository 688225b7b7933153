//! The layer that learns from failures, and turns them into candidates.
//!
//! An `episode` diagnoses a problem before any skill is changed. The `wiki` keeps lessons and
//! feedback. `genes` are short skills of a fixed form, and a `capsule` records a checked run.
//! `evolve` runs the automatic improvement loop, `nightly` does what needs no person, and `stats`
//! measures how the changes went.

mod capsule;
mod digest;
mod episode;
mod evolve;
mod genes;
mod nightly;
mod stats;
mod webhook;
mod wiki;

pub use self::capsule::CapsuleEntry;
pub use self::digest::Need;
pub use self::episode::next::{Party, Wanted, WorkRequest};
pub use self::evolve::Evolve;
pub use self::evolve::report::{Evolved, LoopEntry};
pub use self::nightly::Night;
pub use self::stats::label::Label;
pub use self::stats::measures::Measure;
pub use self::stats::{Stats, StatsQuery};
pub use self::wiki::NewPattern;
pub use self::wiki::lessons::{FeedbackEntry, Lessons, PatternEntry, Rejection};
