//! Whether each event fits the state, and the events before it in its record.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::outside::{ClaimKind, FactImported};
use evoledger_schemas::payload::{ApprovalGiven, Basis, Change, TimeCorrected};
use evoledger_schemas::{
    BlobHash, Body, CandidateId, Event, Form, Name, Place, Policy, ProseHash, Seq, SkillId,
};

use super::{Check, Violation, evidence, learning, members, require};
use crate::{Member, State};

/// What a record's earlier events would do, kept apart so that a failure leaves no trace.
pub(super) struct Effects<'a> {
    state: &'a State,
    body: &'a Body,
    events: &'a [Event],
    new_skills: usize,
    new_candidates: usize,
    /// The members afterwards, once any event has changed them or policy.
    members: Option<Vec<Member>>,
    added_roots: BTreeSet<&'a Name>,
    removed_roots: BTreeSet<&'a Name>,
    decided: BTreeSet<CandidateId>,
    changes: BTreeMap<SkillId, &'a Change>,
}

impl<'a> Effects<'a> {
    pub(super) fn new(state: &'a State, body: &'a Body, events: &'a [Event]) -> Self {
        Self {
            state,
            body,
            events,
            new_skills: 0,
            new_candidates: 0,
            members: None,
            added_roots: BTreeSet::new(),
            removed_roots: BTreeSet::new(),
            decided: BTreeSet::new(),
            changes: BTreeMap::new(),
        }
    }

    pub(super) fn admit(&mut self, position: usize, event: &'a Event) -> Check {
        let state = self.state;
        if let Some(change) = event.change() {
            self.admit_skill(change)?;
        }
        if let Some(change) = event.live_change() {
            return self.admit_promotion(event, change);
        }
        match event {
            Event::LedgerCreated(_) => {
                require(self.body.seq == Seq::FIRST && position == 0, "the ledger already exists")
            }
            Event::MemberAdded(_)
            | Event::RolesChanged(_)
            | Event::KeyRotated(_)
            | Event::MemberRevoked(_)
            | Event::KeyCompromised(_) => {
                let seq = self.body.seq;
                members::admit(self.members(), seq, event)
            }
            Event::ApprovalGiven(ApprovalGiven { candidate, change, basis, reason }) => {
                require(*basis != Basis::Auto, "no person approves automatically")?;
                self.admit_approval(*candidate, change, *basis, *reason)
            }
            Event::RecordVoided(voided) => {
                let is_forbidden = state.forbidden.iter().any(|record| record.seq == voided.record);
                let fits = if voided.line.is_some() {
                    voided.record == self.body.seq
                } else {
                    is_forbidden
                };
                self.alone().and(require(fits, "it names no forbidden record"))
            }
            Event::ContentErased(erased) => new_and_sorted(&erased.blobs, &state.erased),
            Event::ContentLost(lost) => new_and_sorted(&lost.blobs, &state.lost),
            Event::MotionRejected(rejected) => self.alone().and(require(
                state.motion(rejected.motion).is_some_and(|motion| motion.is_open),
                "it names no open motion",
            )),
            Event::FactImported(fact) => self.admit_fact(fact),
            Event::ForkResolved(fork) => require(
                position == 0 && fork.after < self.body.seq && !fork.records.is_empty(),
                "it names no fork of this chain",
            ),
            Event::MotionMade(_) | Event::MotionSeconded(_) | Event::MergeRecorded(_) => {
                Err("it is out of place in its record")
            }
            Event::RootAdded(added) => require(
                state.root(&added.root).is_none() && self.added_roots.insert(&added.root),
                "a root has that name already",
            ),
            Event::RootRemoved(removed) => require(
                state.root(&removed.root).is_some() && self.removed_roots.insert(&removed.root),
                "there is no such root",
            ),
            Event::TimeCorrected(fix) => self.admit_correction(fix),
            Event::PolicySet(set) => {
                self.members();
                set.policy.as_ref().and_then(Policy::fault).map_or(Ok(()), Err)
            }
            Event::CasesFrozen(frozen) => self.alone().and(evidence::admit_frozen(state, frozen)),
            Event::CasesChanged(changed) => {
                self.alone().and(evidence::admit_changed(state, changed))
            }
            Event::EvidenceVoided(void) => {
                let stands =
                    state.scorecard(void.scorecard).is_some_and(|card| card.voided.is_none());
                self.alone().and(require(stands, "it names no scorecard that stands"))
            }
            Event::ScorecardRecorded(card) => {
                let sets_off = matches!(self.events, [_, Event::CandidatePromoted(p)] if p.basis == Basis::Auto);
                self.alone().or(require(sets_off, "it is not alone in its record"))?;
                evidence::admit_scorecard(state, card)
            }
            Event::DriftObserved(drift) => self.starts_from_live(&drift.change),
            Event::CandidateProposed(proposed) => {
                let next = state.next_candidate().index() + self.new_candidates;
                self.new_candidates += 1;
                require(proposed.candidate.index() == next, "its id is not the next one")?;
                let Change { skill, base, version, .. } = proposed.change;
                require(
                    base != version || (proposed.moves && base.is_some()),
                    "it changes nothing",
                )?;
                let earlier = proposed.rebased_from.map(|id| state.candidate(id));
                require(
                    earlier.is_none_or(|c| c.is_some_and(|c| c.change.skill == skill)),
                    "it is rebased from no candidate of that skill",
                )
            }
            Event::CandidateRejected(rejected) => {
                let candidate = state.candidate(rejected.candidate).filter(|c| c.outcome.is_none());
                require(
                    candidate.is_some_and(|c| state.promotion(c) == rejected.change)
                        && self.decided.insert(rejected.candidate),
                    "it names no undecided candidate",
                )
            }
            _ if event.episode().is_some() => self.alone(),
            _ => learning::admit(state, self.events, position),
        }
    }

    /// An event may name a known skill, or the next new one.
    fn admit_skill(&mut self, change: &Change) -> Check {
        let known = self.state.skills.len() + self.new_skills;
        self.new_skills += usize::from(change.skill.index() == known);
        require(change.skill.index() <= known, "its skill id is not the next one")?;
        let Place { path, form, .. } = &change.place;
        let flat = path.folders().next().is_none() && path.as_str().to_lowercase().ends_with(".md");
        require(*form == Form::Folder || flat, "a flat skill is a .md file directly in its root")
    }

    fn starts_from_live(&self, change: &Change) -> Check {
        let live = self.state.skill(change.skill).and_then(|skill| skill.version);
        require(change.base == live, "its base is not the live version")
    }

    /// The one check that every change to the live set passes.
    fn admit_promotion(&mut self, event: &'a Event, change: &'a Change) -> Check {
        let state = self.state;
        self.starts_from_live(change)?;
        require(self.changes.insert(change.skill, change).is_none(), "it changes a skill twice")?;
        require(change.base.or(change.version).is_some(), "it changes nothing")?;
        let stays = state.skill(change.skill).is_some_and(|skill| skill.place == change.place);
        require(stays || change.version.is_some(), "it names another place than the skill's")?;
        match event {
            Event::CandidatePromoted(promoted) => {
                self.admit_approval(promoted.candidate, change, promoted.basis, promoted.reason)
            }
            Event::ChangeRolledBack(undone) => require(
                state.rollback_target(change.skill).is_some_and(|target| {
                    target.undoes.seq == undone.undoes && target.change == *change
                }),
                "it does not undo the change in force",
            ),
            Event::SkillRestored(restored) => {
                require(
                    state.restoration(change.skill, restored.from).as_ref() == Some(change),
                    "that version was not live then, or not there",
                )?;
                let needs_reason = state.restoring_needs_reason(change.skill, change.version);
                require(restored.reason.is_some() || !needs_reason, "it gives no reason")
            }
            Event::SkillArchived(_) => require(change.version.is_none(), "it removes nothing"),
            Event::SkillAdopted(_) => require(
                change.base.is_none() && self.added_roots.contains(&change.place.root),
                "only the skills of a new root are adopted",
            ),
            Event::SkillReleased(_) => require(
                change.version.is_none() && self.removed_roots.contains(&change.place.root),
                "only the skills of a removed root are released",
            ),
            Event::EditRecorded(_) => Ok(()),
            _ => Err("it may not change the live set"),
        }
    }

    fn admit_approval(
        &mut self,
        id: CandidateId,
        change: &Change,
        basis: Basis,
        reason: Option<ProseHash>,
    ) -> Check {
        let (state, reasoned) = (self.state, require(reason.is_some(), "it gives no reason"));
        let candidate = state.candidate(id).ok_or("no such candidate")?;
        require(
            state.status(candidate).is_pending() && self.decided.insert(id),
            "the candidate is not pending",
        )?;
        require(state.promotion(candidate) == *change, "it is not what was proposed")?;
        match (basis, self.events) {
            (Basis::Override, _) => reasoned,
            (Basis::Review, _) => reasoned.and(require(
                state.is_reviewable(candidate),
                "its rule is not review, or evidence objects",
            )),
            (Basis::Evidence, _) => {
                require(state.is_accepted(candidate), "its verdict is not accept")
            }
            (Basis::Auto, [Event::ScorecardRecorded(card), _])
                if card.candidate == candidate.id =>
            {
                state.why_not_automatic(candidate, card, &self.body.actor).map_or(Ok(()), Err)
            }
            (Basis::Auto, _) => Err("no scorecard in its record sets it off"),
        }
    }

    /// Such an event is checked against the state before its record, so nothing may change that.
    fn alone(&self) -> Check {
        require(self.events.len() == 1, "it is not alone in its record")
    }

    fn members(&mut self) -> &mut Vec<Member> {
        self.members.get_or_insert_with(|| self.state.members.clone())
    }

    fn admit_fact(&self, fact: &FactImported) -> Check {
        let is_commit = fact.kind == ClaimKind::Commit;
        require(
            fact.kind != ClaimKind::Merge && fact.lineage.is_some() == is_commit,
            "its fields do not fit its kind",
        )?;
        let proposed = self.state.next_candidate().index()
            ..self.state.next_candidate().index() + self.new_candidates;
        require(
            fact.candidate.is_none_or(|id| proposed.contains(&id.index())),
            "its candidate is not of its record",
        )?;
        let Some(lineage) = &fact.lineage else { return Ok(()) };
        require(
            self.state.root(&lineage.root).is_some()
                && fact.at.is_some()
                && fact.versions.iter().all(|claimed| claimed.place.root == lineage.root),
            "it is not a dated commit of one tracked root",
        )
    }

    fn admit_correction(&self, fix: &TimeCorrected) -> Check {
        self.alone()?;
        let range_fits = Seq::FIRST <= fix.from && fix.from <= fix.through;
        require(
            range_fits && fix.through == self.state.seq(),
            "its range does not end at the head",
        )?;
        let before = self.state.time(fix.from.previous());
        require(
            before.is_none_or(|before| before <= fix.at) && fix.at <= self.body.at,
            "time would still run backwards",
        )
    }

    /// What must hold once all of the events are in.
    pub(super) fn finish(&self) -> Result<(), Violation> {
        self.members
            .as_ref()
            .map_or(Ok(()), |all| members::check_governable(self.state, all, self.events))?;
        self.check_places()
    }

    /// Afterwards every live skill is in a tracked root, and none is at or inside another.
    fn check_places(&self) -> Result<(), Violation> {
        let arrives = |change: &&Change| {
            let stays = self.state.skill(change.skill).is_some_and(|s| s.place == change.place);
            change.version.is_some() && !(stays && change.base.is_some())
        };
        if self.removed_roots.is_empty() && !self.changes.values().any(arrives) {
            return Ok(());
        }

        let unchanged = self.state.live().filter(|skill| !self.changes.contains_key(&skill.id));
        let changed = self.changes.values().filter(|change| change.version.is_some());
        let mut taken: BTreeMap<(&Name, &str), &Place> = BTreeMap::new();
        let mut around: BTreeMap<(&Name, &str), &Place> = BTreeMap::new();
        for place in unchanged.map(|skill| &skill.place).chain(changed.map(|change| &change.place))
        {
            let Place { root, path, .. } = place;
            let tracked = self.state.root(root).is_some() && !self.removed_roots.contains(root);
            if !tracked && !self.added_roots.contains(root) {
                return Err(Violation::NoSuchRoot(root.clone()));
            }
            let outer = path.folders().chain([path.as_str()]).find_map(|p| taken.get(&(root, p)));
            if let Some(holder) = outer.or(around.get(&(root, path.as_str()))) {
                let (wanted, holder) = (place.clone(), (*holder).clone());
                return Err(Violation::PlaceTaken { wanted, holder });
            }
            taken.insert((root, path.as_str()), place);
            around.extend(path.folders().map(|folder| ((root, folder), place)));
        }
        Ok(())
    }
}

fn new_and_sorted(blobs: &[BlobHash], known: &BTreeMap<BlobHash, Seq>) -> Check {
    let are_new = !blobs.is_empty() && blobs.iter().all(|blob| !known.contains_key(blob));
    require(are_new && blobs.is_sorted_by(|a, b| a < b), "its blobs are not new and sorted")
}
