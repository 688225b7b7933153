//! Commands that wait for more people, and how many they need.

use evoledger_schemas::payload::MotionMade;
use evoledger_schemas::{Event, MotionId, Name, RawEvent, Seq, SkillId, VersionHash};
use serde::{Deserialize, Serialize};

use crate::{Action, Period, Safeguards, State};

/// A command that one person may not give alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Motion {
    /// Its id.
    pub id: MotionId,
    /// The record that made it, and then each that seconded it.
    pub records: Vec<Seq>,
    /// Whether it still waits.
    pub is_open: bool,
    /// Each event's type, version and data.
    events: Vec<(String, u32, String)>,
    /// How many skills the ledger knew then. A later id was a new skill's, and may be taken since.
    known_skills: usize,
}

/// What some events need, other than an approval of a candidate.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Need {
    /// How many people, with whoever gives the command.
    pub people: u32,
    /// Whether they must be at a terminal or the web page.
    pub interactive: bool,
    /// Whether they would change a skill round the gate, where policy forbids that.
    pub is_forbidden: bool,
}

impl Motion {
    /// What it would record.
    pub fn events(&self) -> Vec<Event> {
        self.events
            .iter()
            .filter_map(|(kind, v, data)| RawEvent::new(kind, *v, data)?.decode().ok())
            .collect()
    }
}

impl State {
    /// The motion with this id.
    pub fn motion(&self, id: MotionId) -> Option<&Motion> {
        self.motions.get(id.index())
    }

    /// The id that the next motion will have.
    pub fn next_motion(&self) -> MotionId {
        MotionId::from_index(self.motions.len())
    }

    /// Those that wait, oldest first.
    pub fn open_motions(&self) -> impl Iterator<Item = &Motion> {
        self.motions.iter_from(0).filter(|motion| motion.is_open)
    }

    /// Whether a skill that a motion would add has lost its id to another.
    pub(crate) fn is_overtaken(&self, motion: &Motion) -> bool {
        let is_new = |event: &Event| {
            event.change().is_some_and(|change| change.skill.index() >= motion.known_skills)
        };
        self.skills.len() != motion.known_skills && motion.events().iter().any(is_new)
    }

    /// The people who stand behind a motion, its mover first.
    pub fn backers(&self, motion: &Motion) -> Vec<(Seq, &Name)> {
        let interactive = self.need(&motion.events()).interactive;
        self.consenting(
            motion.records.iter().copied(),
            &Safeguards { interactive, ..Safeguards::default() },
        )
    }

    /// Whether an event is of a kind that a motion may hold.
    pub(crate) fn may_be_moved(event: &Event) -> bool {
        changes_settings(event)
            || (event.live_change().is_some() && !matches!(event, Event::CandidatePromoted(_)))
    }

    /// What the safeguards ask of some events. No way to change the live set is left out.
    pub fn need(&self, events: &[Event]) -> Need {
        let mut need = Need { people: 1, ..Need::default() };
        for event in events {
            let (people, safeguards) = match (event, event.live_change()) {
                (Event::CandidatePromoted(_), _) => continue,
                (Event::ChangeRolledBack(_), Some(change))
                    if self.rolls_back_to_approved(change.skill) =>
                {
                    continue;
                }
                (Event::SkillRestored(_), Some(change))
                    if self
                        .previous_approved(change.skill)
                        .is_some_and(|period| period.version == change.version) =>
                {
                    continue;
                }
                // Only lost files are written again.
                (Event::SkillRestored(_), Some(change)) if change.base == change.version => {
                    continue;
                }
                (_, Some(change)) => {
                    let safeguards = self.safeguards(change);
                    need.is_forbidden |= safeguards.no_override;
                    (safeguards.people_with_author(), safeguards)
                }
                _ if changes_settings(event) => {
                    (self.all_safeguards().quorum(), self.all_safeguards())
                }
                _ => continue,
            };
            (need.people, need.interactive) =
                (need.people.max(people), need.interactive || safeguards.interactive);
        }
        need
    }

    /// Whether what a rollback brings back was promoted or adopted, or is nothing.
    fn rolls_back_to_approved(&self, skill: SkillId) -> bool {
        let Some(version) = self.rollback_target(skill).and_then(|target| target.change.version)
        else {
            return true;
        };
        self.was_approved(skill, version)
    }

    fn was_approved(&self, skill: SkillId, version: VersionHash) -> bool {
        self.periods(skill).rev().any(|period| {
            let approved = matches!(
                period.action,
                Action::Adopt
                    | Action::Approve
                    | Action::AutoPromote
                    | Action::Override
                    | Action::Merge
            );
            period.version == Some(version) && (approved || period.by_motion)
        })
    }

    /// Where rolling back would come to an approved version, if unapproved ones lie in between.
    pub fn previous_approved(&self, skill: SkillId) -> Option<&Period> {
        let below = |period: &&Period| self.history(skill)?.get(period.below?);
        let mut stack =
            std::iter::successors(self.in_force(skill, self.period(skill)?), below).skip(1);
        let is_approved = |period: &&Period| {
            period.version.is_none_or(|version| self.was_approved(skill, version))
        };
        stack.next().filter(|period| !is_approved(period))?;
        stack.find(is_approved).filter(|period| period.version.is_some())
    }

    pub(crate) fn add_motion(&mut self, seq: Seq, made: &MotionMade) {
        let events = made
            .events
            .iter()
            .map(|event| (event.kind.clone(), event.v, event.data.get().to_owned()))
            .collect();
        self.motions.push(Motion {
            id: made.motion,
            records: vec![seq],
            is_open: true,
            events,
            known_skills: self.skills.len(),
        });
    }
}

fn changes_settings(event: &Event) -> bool {
    matches!(
        event,
        Event::MemberAdded(_)
            | Event::RolesChanged(_)
            | Event::KeyRotated(_)
            | Event::MemberRevoked(_)
            | Event::KeyCompromised(_)
            | Event::RootAdded(_)
            | Event::RootRemoved(_)
            | Event::IgnoreSet(_)
            | Event::PolicySet(_)
            | Event::ContentErased(_)
            | Event::ContentLost(_)
    )
}
