//! Whether a record may follow the state before it.
//!
//! Every reader runs this on every record, so a key holder who writes to the log directly gains
//! nothing over one who uses the engine. This file checks a record as a whole, and `checker.rs`
//! sends each event to its own check.
#![deny(clippy::wildcard_enum_match_arm)]

mod candidates;
mod changes;
mod checker;
mod consent;
mod episode;
mod evidence;
mod findings;
mod learning;
mod members;
mod merge;
mod motions;
mod upkeep;

use evoledger_schemas::outside::Source;
use evoledger_schemas::{Body, Duty, Event, Seq};

use self::checker::Checker;
pub use self::merge::MergeApprovers;
use crate::violation::List;
use crate::{Member, Rules, State, Violation};

/// Who an automatic promotion is attributed to. No member may have this name.
pub const SYSTEM: &str = "system";

/// The outcome of checking one rule.
type Check = Result<(), Violation>;

/// The record that is being checked, with the state before it.
#[derive(Clone, Copy)]
struct Record<'a> {
    state: &'a State,
    body: &'a Body,
    rules: Rules,
}

/// Checks a whole record against the state just before it, by the rules of the record's format.
pub fn authorise(state: &State, body: &Body, events: &[Event]) -> Result<(), Violation> {
    let rules = Rules::of(body.format).ok_or(Violation::UnknownFormat(body.format))?;
    let record = Record { state, body, rules };
    let first = events.first().ok_or(Violation::Empty)?;

    let mut founder = Vec::new();
    let members = match events {
        // A ledger vouches for its founder by its id, which is the hash of this record.
        [Event::LedgerCreated(_), Event::MemberAdded(added), ..] if body.seq == Seq::FIRST => {
            crate::members::add(&mut founder, body.seq, added, None);
            &founder
        }
        _ => &state.members,
    };
    let signer = crate::members::active(members)
        .find(|member| member.key == body.key && member.name == body.actor)
        .ok_or_else(|| Violation::NotAMember(body.actor.clone()))?;
    record.check_format(events)?;
    record.check_time(events)?;

    if state.manages_own_agents_under(rules, signer, events) {
        // This takes neither an admin nor the quorum. Every other rule still holds.
        Checker::new(record, signer, events).check_all(|_| Ok(()))?;
        return record.check_safeguards(events, None);
    }
    check_role(signer, first)?;
    match events {
        [Event::MotionMade(made)] => record.check_motion(signer, made),
        [Event::MotionSeconded(seconded), carried @ ..] => {
            record.check_second(signer, seconded, carried)
        }
        [Event::MergeRecorded(merge), changes @ ..] => record.check_merge(signer, merge, changes),
        command => {
            record.check_command(signer, command)?;
            record.check_safeguards(command, Some(1))
        }
    }
}

impl Record<'_> {
    /// No record may escape a newer rule by claiming an older format.
    fn check_format(self, events: &[Event]) -> Check {
        let format = self.body.format;
        let latest = self.state.format;
        require(format >= latest, || Violation::Downgrade { format, latest })?;
        if self.rules.takes_any_event_version {
            return Ok(());
        }
        for (stored, event) in self.body.events.iter().zip(events) {
            let is_from_a_ledger =
                matches!(event, Event::FactImported(fact) if fact.source == Source::Ledger);
            let is_newer = matches!(
                event,
                Event::ScanRecorded(_)
                    | Event::FindingsShown(_)
                    | Event::CandidateReplaced(_)
                    | Event::SessionsReported(_)
                    | Event::ExceptionSignedOff(_)
            );
            require(!is_newer && stored.v == if is_from_a_ledger { 2 } else { 1 }, || {
                Violation::EventVersion { format, event: event.kind(), version: stored.v }
            })?;
        }
        Ok(())
    }

    /// Time does not run backwards, except in the record that corrects it.
    fn check_time(self, events: &[Event]) -> Check {
        let at = self.body.at;
        let corrects_time = matches!(events, [Event::TimeCorrected(_)]);
        match self.state.time(self.state.seq()) {
            Some(last) if at < last && !corrects_time => Err(Violation::Backdated { at, last }),
            _ => Ok(()),
        }
    }

    /// Checks one member's command in everything but how many people it needs.
    fn check_command(self, member: &Member, events: &[Event]) -> Check {
        Checker::new(self, member, events).check_all(|event| check_role(member, event))
    }
}

/// Checks that one of a member's roles has the duty that an event calls for.
fn check_role(member: &Member, event: &Event) -> Check {
    // A person looks after their own key, and needs no admin for that.
    let is_own_key = matches!(event, Event::KeyRotated(rotated) if rotated.name == member.name)
        || matches!(event, Event::KeyCompromised(report) if report.key == member.key);
    let duty = if is_own_key { Duty::Decide } else { event.duty() };
    require(member.roles.iter().any(|role| role.duties().contains(&duty)), || {
        Violation::not_permitted(member, event.work(), duty.roles())
    })
}

/// Fails with the fault that `otherwise` makes, unless a condition holds.
fn require<E>(holds: bool, otherwise: impl FnOnce() -> E) -> Result<(), E> {
    if holds { Ok(()) } else { Err(otherwise()) }
}

fn require_some<T>(items: &[T], list: List) -> Check {
    require(!items.is_empty(), || Violation::EmptyList(list))
}

/// Requires a list that is not empty, and whose keys rise strictly.
fn require_sorted<T, K: Ord>(items: &[T], key: impl Fn(&T) -> K, list: List) -> Check {
    require_some(items, list)?;
    require(items.is_sorted_by(|a, b| key(a) < key(b)), || Violation::Unsorted(list))
}
