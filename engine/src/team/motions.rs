//! Approves and rejects motions. A motion holds events that take effect only once enough people
//! have agreed.

use evoledger_projections::violation::MotionFault;
use evoledger_projections::{Member, Motion, Violation};
use evoledger_schemas::payload::{MotionRejected, MotionSeconded};
use evoledger_schemas::{Event, MotionId};

use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, check_plan, subject, write_one};
use crate::worktree::{Tolerance, Worktree, require_unedited};

impl Project {
    /// Agrees to a motion. If that makes enough people, it takes effect in the same record.
    pub fn approve_motion(&self, id: MotionId, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("approve", [id]), |snapshot| plan_agreement(snapshot, id, reason))
    }

    /// Fails as [`Self::approve_motion`] would now. Nothing is recorded.
    pub fn check_motion(&self, id: MotionId) -> Result<()> {
        check_plan(self, |snapshot| plan_agreement(snapshot, id, None))
    }

    /// Turns a motion down, or withdraws it. Any one person may.
    pub fn reject_motion(&self, id: MotionId, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("reject", [id]), |snapshot| {
            let motion = open_motion(snapshot, id)?.id;
            Ok(Plan::of(MotionRejected { motion, reason: snapshot.content.add_reason(reason)? }))
        })
    }
}

/// Plans the signer's agreement to a motion, followed by the motion's own events if that makes
/// enough people.
fn plan_agreement(snapshot: &Snapshot<'_>, id: MotionId, reason: Option<&str>) -> Result<Plan> {
    let state = snapshot.state;
    let motion = open_motion(snapshot, id)?;
    let moved = motion.events();
    for event in &moved {
        if let Event::ContentErased(erased) = event {
            snapshot.require_not_live(&erased.blobs)?;
        }
    }
    let mut plan =
        Plan::of(MotionSeconded { motion: id, reason: snapshot.content.add_reason(reason)? });
    let seconder = snapshot.signing_member().map(Member::person);
    let others = state.backers(motion).into_iter().filter(|(_, person)| Some(*person) != seconder);
    if others.count() + 1 < state.need(&moved).people as usize {
        return Ok(plan);
    }

    // This agreement carries the motion, so its events follow in the same record.
    let changes = moved
        .iter()
        .filter_map(Event::live_change)
        .filter(|change| state.skill(change.skill).is_some());
    plan.disk = Worktree::new(snapshot).inspect_places(changes)?;
    for event in &moved {
        let (change, tolerance) = match event {
            Event::ChangeRolledBack(undone) => (&undone.change, Tolerance::Exact),
            Event::SkillArchived(archived) => (&archived.change, Tolerance::DoneOrMissing),
            Event::SkillRestored(restored) => (&restored.change, Tolerance::DoneOrMissing),
            _ => continue,
        };
        // If the skill has changed on record since, `authorise` refuses the motion and says so.
        if let Some(skill) = state.skill(change.skill).filter(|skill| skill.version == change.base)
        {
            require_unedited(state, &plan.disk, skill, change, tolerance)?;
        }
    }
    plan.events.extend(moved);
    Ok(plan)
}

fn open_motion<'a>(snapshot: &Snapshot<'a>, id: MotionId) -> Result<&'a Motion> {
    let motion = snapshot.motion(id)?;
    if motion.is_open { Ok(motion) } else { Err(Violation::Motion(id, MotionFault::Closed).into()) }
}
