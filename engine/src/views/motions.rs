//! Listing motions. A *motion* is a command that policy does not let one person give alone. It is
//! recorded, and takes effect once enough people have agreed to it.

use evoledger_formats::skill::FileDiff;
use evoledger_projections::{Action, Motion};
use evoledger_schemas::{Event, MotionId, Seq, Timestamp};
use serde::Serialize;

use super::audit::{AuditEntry, audit_entry};
use super::version::diff_files;
use crate::error::{Error, Result};
use crate::project::{Project, Snapshot};

/// A command that one person may not give alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MotionEntry {
    /// Its id.
    pub id: MotionId,
    /// Whether the motion still waits for more people.
    pub open: bool,
    /// Who made the motion.
    pub author: String,
    /// The record that made the motion.
    pub moved_seq: Seq,
    /// When the motion was made.
    pub moved_at: Timestamp,
    /// The reason that its author gave.
    pub reason: Option<String>,
    /// The people who have agreed to the motion, its author first.
    pub approvers: Vec<String>,
    /// How many people must agree.
    pub needs: u32,
    /// While it waits, what it would do.
    pub changes: Vec<MovedChange>,
}

/// One thing that a motion would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MovedChange {
    /// The kind of change.
    pub action: Action,
    /// The skill that would change, if any.
    pub skill: Option<String>,
    /// What else there is to say, as in the audit view.
    pub detail: Option<String>,
    /// For a skill, the files that would differ.
    pub diff: Vec<FileDiff>,
}

impl Project {
    /// The motions that wait, oldest first.
    pub fn motions(&self) -> Result<Vec<MotionEntry>> {
        self.read(|snapshot| {
            snapshot.state.open_motions().map(|motion| motion_entry(snapshot, motion)).collect()
        })
    }

    /// One motion, with the audit rows from its making to whatever became of it.
    pub fn motion(&self, id: MotionId) -> Result<(MotionEntry, Vec<AuditEntry>)> {
        self.read(|snapshot| {
            let entry = motion_entry(snapshot, snapshot.motion(id)?)?;
            let rows =
                snapshot.state.audit_from(entry.moved_seq).filter(|row| row.motion == Some(id));
            Ok((entry, rows.map(|row| audit_entry(snapshot, row)).collect::<Result<_>>()?))
        })
    }
}

pub(crate) fn motion_entry(snapshot: &Snapshot<'_>, motion: &Motion) -> Result<MotionEntry> {
    let events = motion.events();
    let made = *motion.records.first().ok_or_else(Error::inconsistent)?;
    let mut changes = Vec::new();
    for (event, (action, detail)) in events
        .iter()
        .filter(|_| motion.is_open)
        .filter_map(|event| Some((event, snapshot.state.describe(event)?)))
    {
        let diff = event.change().map(|change| {
            diff_files(
                &snapshot.content,
                &change.place,
                &snapshot.content.manifest(change.base)?,
                &snapshot.content.manifest(change.version)?,
            )
        });
        let skill = event.change().map(|change| change.place.to_string());
        changes.push(MovedChange {
            action,
            skill,
            detail,
            diff: diff.transpose()?.unwrap_or_default(),
        });
    }
    Ok(MotionEntry {
        id: motion.id,
        open: motion.is_open,
        author: snapshot.signer_of(made)?,
        moved_seq: made,
        moved_at: snapshot.record_info(made)?.0.at,
        reason: snapshot.content.optional_prose(events.iter().find_map(Event::reason))?,
        approvers: snapshot
            .state
            .backers(motion)
            .iter()
            .map(|(_, person)| person.to_string())
            .collect(),
        needs: snapshot.state.need(&events).people,
        changes,
    })
}
