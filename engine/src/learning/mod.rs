//! Learning from failures: episodes, the wiki, genes, statistics and the improvement loop.

mod capsule;
mod episode;
mod evolve;
mod genes;
mod stats;
mod wiki;

pub use self::capsule::CapsuleEntry;
pub use self::episode::next::{Party, Wanted, WorkRequest};
pub use self::evolve::Evolve;
pub use self::evolve::report::{Evolved, LoopEntry};
pub use self::stats::label::Label;
pub use self::stats::measures::Measure;
pub use self::stats::{Stats, StatsQuery};
pub use self::wiki::NewPattern;
pub use self::wiki::lessons::{FeedbackEntry, Lessons, PatternEntry, Rejection};
