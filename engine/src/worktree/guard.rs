//! Checks, before a change is made on disk, that it would not overwrite a hand edit.

use evoledger_projections::{Skill, State};
use evoledger_schemas::Place;
use evoledger_schemas::payload::Change;

use super::sight::{Found, Sighting, Sightings};
use crate::error::{DiskConflict, Refusal, Result};
use crate::project::skill_label;

/// What a command accepts on disk besides the version on record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tolerance {
    /// Only the version on record is accepted.
    Exact,
    /// The result of the change is accepted too, as someone may have made it by hand already.
    Done,
    /// The result of the change is accepted, and so is a skill that is missing from the disk.
    DoneOrMissing,
}

/// Returns how the disk stands in the way of a change, if it does. This checks both the place that
/// a skill leaves and the one where it arrives.
pub(crate) fn find_conflict(
    state: &State,
    disk: &Sightings,
    change: &Change,
    tolerance: Tolerance,
) -> Option<DiskConflict> {
    let current = state.skill(change.skill).filter(|skill| skill.version.is_some());
    let current = current.map(|skill| &skill.place);
    let holds =
        |place, version| disk.get(place).is_some_and(|s| s.found == Found::Content(version));
    let done = tolerance >= Tolerance::Done && holds(&change.place, change.version);
    let lost = tolerance >= Tolerance::DoneOrMissing;

    let conflict = |place: &Place, is_current: bool| match disk.get(place) {
        None => DiskConflict::Blocked(format!("{place} was not looked at")),
        Some(Sighting { behind: true, .. }) => DiskConflict::Behind,
        Some(Sighting { found: Found::Obstacle(why), .. }) => DiskConflict::Blocked(why.clone()),
        Some(Sighting { found: Found::Content(None), .. }) => DiskConflict::Deleted,
        Some(seen) if is_current => DiskConflict::Changed(seen.differences.clone()),
        Some(seen) => DiskConflict::Occupied(place.clone(), seen.differences.clone()),
    };
    if let Some(place) = current {
        let done_here = done && (*place == change.place || holds(place, None));
        if !(holds(place, change.base) || done_here || (lost && holds(place, None))) {
            return Some(conflict(place, true));
        }
    }
    let arrives = change.version.is_some() && current != Some(&change.place);
    if arrives && !(done || holds(&change.place, None)) {
        return Some(conflict(&change.place, false));
    }
    None
}

/// Refuses a change to `skill` if making it on disk would overwrite a hand edit.
pub(crate) fn require_unedited(
    state: &State,
    disk: &Sightings,
    skill: &Skill,
    change: &Change,
    tolerance: Tolerance,
) -> Result<()> {
    match find_conflict(state, disk, change, tolerance) {
        Some(conflict) => {
            Err(Refusal::LiveEdited { skill: skill_label(state, &skill.place), conflict }.into())
        }
        None => Ok(()),
    }
}
