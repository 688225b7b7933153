//! Writes. Each gathers what its command needs from the disk, and leaves the deciding to the rules.

mod capture;
mod decide;
mod members;
mod motions;
mod propose;
mod rebase;
mod record;
mod retire;
mod roots;
mod score;
mod settings;
mod sync;
mod void;

use std::fmt::Display;

pub use capture::{Capture, Captured};
pub use decide::{Approval, Decision};
use evoledger_schemas::{Place, VersionHash};
pub use members::{MemberEntry, NewMember};
pub use motions::{MotionEntry, MovedChange};
pub use propose::Proposal;
pub use retire::Restoration;
pub use roots::{Init, NewRoot};
pub use score::Scored;

use crate::Result;
use crate::context::Context;
use crate::skill::lint;

/// What a command is about, for telling a retry from another use of the same request id.
pub(crate) fn subject<T: Display>(command: &str, objects: impl IntoIterator<Item = T>) -> String {
    objects.into_iter().fold(command.to_owned(), |subject, object| format!("{subject}\n{object}"))
}

/// The same for a command on whatever is old enough, whose retry finds nothing left.
fn subject_or_any<T: Display>(command: &str, objects: &[T]) -> String {
    if objects.is_empty() { String::new() } else { subject(command, objects) }
}

impl Context<'_> {
    /// A warning for each problem with a version, naming the skill.
    pub(crate) fn warnings(&self, place: &Place, version: VersionHash) -> Result<Vec<String>> {
        let problems = lint(&self.content, &self.content.manifest(version)?, place)?;
        Ok(problems.iter().map(|problem| format!("{}: {problem}", place.path)).collect())
    }
}
