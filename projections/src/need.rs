//! How many people a command needs, other than the promotion of a candidate.

use evoledger_schemas::payload::Change;
use evoledger_schemas::{Effect, Event, SkillId, VersionHash};

use crate::{Action, Period, Rules, State};

/// What the safeguards ask of a command.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Need {
    /// How many people must agree, including whoever gives the command.
    pub people: u32,
    /// Whether those people must be at a terminal or the web page.
    pub interactive: bool,
    /// Whether the command would change a skill without the gate, where policy forbids overrides.
    pub is_banned_bypass: bool,
}

impl State {
    /// What the safeguards ask of some events. A promotion asks nothing here, because
    /// [`Self::approvals_needed`] covers it. A person who [manages their own
    /// agents](Self::manages_own_agents) needs nobody else, whatever `people` says.
    pub fn need(&self, events: &[Event]) -> Need {
        self.need_under(Rules::CURRENT, events)
    }

    pub(crate) fn need_under(&self, rules: Rules, events: &[Event]) -> Need {
        let mut all = Need { people: 1, ..Need::default() };
        for need in events.iter().filter_map(|event| self.need_of(rules, event)) {
            all.people = all.people.max(need.people);
            all.interactive |= need.interactive;
            all.is_banned_bypass |= need.is_banned_bypass;
        }
        all
    }

    /// What the safeguards ask of one event, or `None` if they do not apply to it.
    pub(crate) fn need_of(&self, rules: Rules, event: &Event) -> Option<Need> {
        match event.effect() {
            Effect::Nothing | Effect::SkillByPromotion => None,
            Effect::Members | Effect::Settings => Some(Need {
                people: self.quorum_under(rules),
                interactive: self.all_safeguards().interactive,
                is_banned_bypass: false,
            }),
            Effect::SkillByDecision | Effect::SkillAsFound => {
                let change = event.change().filter(|change| !self.is_recovery(event, change))?;
                let safeguards = self.safeguards(change);
                Some(Need {
                    people: safeguards.people_with_author(),
                    interactive: safeguards.interactive,
                    is_banned_bypass: safeguards.no_override,
                })
            }
        }
    }

    /// How many people a change to members or settings needs now.
    pub fn quorum(&self) -> u32 {
        self.quorum_under(Rules::CURRENT)
    }

    pub(crate) fn quorum_under(&self, rules: Rules) -> u32 {
        let safeguards = self.all_safeguards();
        if !rules.settings_need_as_many_as_skills {
            return safeguards.quorum();
        }
        // Otherwise fewer people than a skill needs could loosen its policy, and then change it.
        // The number is capped so that a ledger with only the least quorum is not locked.
        let people = self.people().len() as u32;
        safeguards.people_with_author().min(people).max(safeguards.quorum())
    }

    /// Whether an event only goes back to what was approved, or writes lost files again. One person
    /// may always do that, so that a bad change can be undone at once.
    fn is_recovery(&self, event: &Event, change: &Change) -> bool {
        match event {
            Event::ChangeRolledBack(_) => self.rolls_back_to_approved(change.skill),
            Event::SkillRestored(_) => {
                let approved = self.previous_approved(change.skill);
                change.base == change.version
                    || approved.is_some_and(|it| it.version == change.version)
            }
            _ => false,
        }
    }

    /// Whether what a rollback brings back was promoted or adopted, or is nothing.
    fn rolls_back_to_approved(&self, skill: SkillId) -> bool {
        let Some(version) = self.rollback_target(skill).and_then(|target| target.change.version)
        else {
            return true;
        };
        self.was_approved(skill, version)
    }

    /// Whether a version of a skill was ever adopted, promoted, or made live by a motion.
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

    /// The latest period that repeated rollbacks would reach with an approved version, if
    /// unapproved versions lie in between.
    pub fn previous_approved(&self, skill: SkillId) -> Option<&Period> {
        let below = |period: &&Period| self.below(skill, period);
        let mut stack =
            std::iter::successors(self.in_force(skill, self.period(skill)?), below).skip(1);
        let is_approved = |period: &&Period| {
            period.version.is_none_or(|version| self.was_approved(skill, version))
        };
        stack.next().filter(|period| !is_approved(period))?;
        stack.find(is_approved).filter(|period| period.version.is_some())
    }
}
