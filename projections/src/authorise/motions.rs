//! Whether a motion may be made, seconded or carried.

use std::collections::BTreeSet;

use evoledger_schemas::payload::{MotionMade, MotionSeconded};
use evoledger_schemas::{Event, MotionId};

use super::{Check, Record, require, require_some};
use crate::violation::{List, MotionFault, Object};
use crate::{Member, Motion, State, Unmet, Violation};

impl State {
    /// The motion with this id, which must still wait for a decision.
    pub fn require_open_motion(&self, id: MotionId) -> Result<&Motion, Violation> {
        let motion = self.motion(id).ok_or(Violation::NoSuch(Object::Motion(id)))?;
        require(motion.is_open, || Violation::Motion(id, MotionFault::Closed))?;
        Ok(motion)
    }
}

impl Record<'_> {
    /// A motion holds a command that its mover could give if enough people agreed.
    pub(super) fn check_motion(self, mover: &Member, made: &MotionMade) -> Check {
        let id = made.motion;
        require(id == self.state.next_motion(), || Violation::NotNextId(Object::Motion(id)))?;
        let moved = made.decoded();
        require_some(&moved, List::MovedEvents)?;
        if let Some(event) = moved.iter().find(|event| !event.may_be_moved()) {
            return Err(Violation::Motion(id, MotionFault::CannotHold(event.kind())));
        }
        self.check_command(mover, &moved)?;
        self.check_safeguards(&moved, None)
    }

    /// Checks a person's agreement to a motion. `carried` is the rest of the record: the motion's
    /// events if enough people now agree, and otherwise nothing.
    pub(super) fn check_second(
        self,
        signer: &Member,
        seconded: &MotionSeconded,
        carried: &[Event],
    ) -> Check {
        let state = self.state;
        let refuse = |fault| Violation::Motion(seconded.motion, fault);
        let motion = state.require_open_motion(seconded.motion)?;
        let moved = motion.events();
        let backers = state.backers(motion);

        // The motion's events are checked as its mover's command, on the state as it is now.
        let mover = backers
            .first()
            .filter(|(seq, _)| Some(seq) == motion.records.first())
            .and_then(|(seq, _)| state.record_info(*seq))
            .and_then(|(_, mover_then)| state.member(mover_then.name.as_str()))
            .ok_or_else(|| refuse(MotionFault::MoverGone))?;
        require(!state.has_lost_skill_id(motion), || refuse(MotionFault::SkillIdTaken))?;
        self.check_command(mover, &moved)
            .map_err(|violation| refuse(MotionFault::Overtaken(Box::new(violation))))?;

        let mut people: BTreeSet<_> = backers.iter().map(|(_, person)| *person).collect();
        let is_new_backer = people.insert(signer.person());
        if carried.is_empty() {
            require(is_new_backer, || {
                Unmet::Twice(signer.person().clone(), Object::Motion(motion.id))
            })?;
            self.check_safeguards(&moved, None)
        } else {
            require(carried == moved, || refuse(MotionFault::OtherEvents))?;
            self.check_safeguards(&moved, Some(people.len() as u32))
        }
    }
}
