//! Whether enough of the right people stand behind a record, as the safeguards ask.
//!
//! A `Record` checks a command as a whole. A `Checker` checks its events one by one, for the member who
//! stands behind them. The *channel* is how the command arrived, such as from a terminal or a script.

use evoledger_schemas::payload::Basis;
use evoledger_schemas::{Event, Place};

use super::{Check, Checker, Record, require};
use crate::safeguards::is_interactive;
use crate::{Candidate, Unmet};

impl Record<'_> {
    /// Checks what the safeguards ask of changes to members, settings and skills, other than
    /// promotions. `people` is how many agree to the events, or `None` if they need not be counted,
    /// as when a motion is only being made.
    pub(super) fn check_safeguards(self, events: &[Event], people: Option<u32>) -> Check {
        let changed_place = |event: &Event| event.live_change().map(|change| change.place.clone());
        let needs: Vec<_> = events
            .iter()
            .filter_map(|event| Some((event, self.state.need_of(self.rules, event)?)))
            .collect();

        // What more people cannot mend is reported first.
        let mut banned = needs.iter().filter(|(_, need)| need.is_banned_bypass);
        if let Some(skill) = banned.find_map(|(event, _)| changed_place(event)) {
            return Err(Unmet::Override(skill).into());
        }
        if let Some((event, _)) = needs.iter().find(|(_, need)| need.interactive)
            && !is_interactive(self.body.channel)
        {
            return Err(Unmet::Channel { work: event.work(), skill: changed_place(event) }.into());
        }
        // Of the events that need the most people, the message names the first.
        let strictest = needs.iter().rev().max_by_key(|(_, need)| need.people);
        let Some(((event, need), have)) = strictest.zip(people) else { return Ok(()) };
        require(have >= need.people, || {
            Unmet::Quorum {
                work: event.work(),
                skill: changed_place(event),
                have,
                need: need.people,
            }
            .into()
        })
    }
}

/// The safeguards on who may judge a candidate, and how.
impl Checker<'_> {
    /// Checks that the member may approve a candidate on this basis.
    pub(super) fn check_approver(
        &self,
        event: &Event,
        candidate: &Candidate,
        basis: Basis,
    ) -> Check {
        self.check_channel(event, candidate)?;
        self.check_independent(candidate)?;
        let is_banned = basis == Basis::Override && self.state.safeguards_of(candidate).no_override;
        require(!is_banned, || Unmet::Override(self.place_of(candidate)).into())
    }

    pub(super) fn check_channel(&self, event: &Event, candidate: &Candidate) -> Check {
        require(self.state.safeguards_of(candidate).allows(self.body.channel), || {
            Unmet::Channel { work: event.work(), skill: Some(self.place_of(candidate)) }.into()
        })
    }

    pub(super) fn check_independent(&self, candidate: &Candidate) -> Check {
        // For a further key or an agent, this is its owner.
        let person = self.member.person();
        let is_barred = self.state.safeguards_of(candidate).independent
            && self.state.is_author(candidate, person);
        require(!is_barred, || Unmet::SelfApproval(person.clone(), candidate.id).into())
    }

    pub(super) fn check_evaluator(&self, candidate: &Candidate) -> Check {
        let member = &self.member.name;
        require(self.state.safeguards_of(candidate).trusts(member), || {
            Unmet::Evaluator { member: member.clone(), skill: self.place_of(candidate) }.into()
        })
    }

    fn place_of(&self, candidate: &Candidate) -> Place {
        self.state.promotion(candidate).place
    }
}
