//! Turning drafts into the events that put them in the inbox as candidates. One record can propose
//! several drafts, so [`Proposals`] hands out their candidate ids and any new skill ids.

use std::collections::BTreeMap;

use evoledger_projections::{State, Status, Violation};
use evoledger_schemas::episode::Remit;
use evoledger_schemas::payload::{
    CandidateProposed, CandidateReplaced, Change, Defect, DriftObserved, Evidence, Origin,
};
use evoledger_schemas::{CandidateId, Event, Place, ProseHash, SkillId, VersionHash};

use crate::error::{Refusal, Result};
use crate::project::skill_label;
use crate::transaction::NewSkillIds;
use crate::views::GrowthCounts;

/// A candidate that has no id yet.
#[derive(Clone)]
pub(crate) struct Draft {
    /// `None` for a skill that the ledger has not seen.
    pub(crate) skill: Option<SkillId>,
    pub(crate) place: Place,
    pub(crate) base: Option<VersionHash>,
    pub(crate) version: Option<VersionHash>,
    /// Whether the draft was read from `place` itself, where agents have been loading it.
    pub(crate) in_place: bool,
    /// Whether the proposer only found it, so that anyone may have written it.
    pub(crate) author_unknown: bool,
    pub(crate) origin: Origin,
    pub(crate) rationale: Option<ProseHash>,
    pub(crate) evidence: Vec<Evidence>,
    pub(crate) growth: GrowthCounts,
    /// Why the draft is not a valid skill, if it is not.
    pub(crate) defect: Option<Defect>,
    pub(crate) rebased_from: Option<CandidateId>,
    /// Whether the draft closes the stale candidate that it was rebased from.
    pub(crate) replaces: bool,
    /// The episode that the draft belongs to, and what its edits address there.
    pub(crate) remit: Option<Remit>,
}

/// Collects the events for the drafts of one record, and gives the drafts consecutive ids.
pub(crate) struct Proposals<'a> {
    state: &'a State,
    count: usize,
    new_ids: NewSkillIds,
    /// The skills that are new in this record. Two drafts for one place are for one skill.
    new_skills: BTreeMap<Place, SkillId>,
    pub(crate) events: Vec<Event>,
}

impl<'a> Proposals<'a> {
    pub(crate) fn new(state: &'a State) -> Self {
        Self {
            state,
            count: 0,
            new_ids: NewSkillIds::after(state),
            new_skills: BTreeMap::new(),
            events: Vec::new(),
        }
    }

    /// The pending candidate that proposes just what `draft` does, on record or in this record.
    pub(super) fn twin_of(&self, draft: &Draft) -> Option<CandidateId> {
        let episode = |remit: &Option<Remit>| remit.as_ref().map(|remit| remit.episode);
        let is_same = |change: &Change, remit: &Option<Remit>| {
            (Some(change.skill), &change.place, change.base, change.version, episode(remit))
                == (draft.skill, &draft.place, draft.base, draft.version, episode(&draft.remit))
        };
        let waiting =
            self.state.undecided().find(|it| is_same(&self.state.promotion(it), &it.remit));
        waiting.map(|it| it.id).or_else(|| {
            self.events.iter().find_map(|event| {
                let Event::CandidateProposed(new) = event else { return None };
                (new.defect.is_none() && is_same(&new.change, &new.remit)).then_some(new.candidate)
            })
        })
    }

    /// Adds the event that closes a stale candidate in favour of another.
    pub(super) fn replace(&mut self, candidate: CandidateId, by: CandidateId) {
        self.events.push(CandidateReplaced { candidate, by }.into());
    }

    /// Adds the events that propose `draft`, and returns its candidate id. Refuses a draft that
    /// changes nothing, or that moves a skill to a place that is taken.
    pub(crate) fn add(&mut self, draft: &Draft) -> Result<CandidateId, Refusal> {
        let state = self.state;
        let Draft {
            place, base, version, origin, rationale, evidence, defect, rebased_from, ..
        } = draft.clone();
        let live =
            draft.skill.and_then(|id| state.skill(id)).filter(|skill| skill.version.is_some());
        let moves = live.is_some_and(|skill| skill.place != place);
        let live_version = live.and_then(|skill| skill.version);
        if !moves && (version == base || version == live_version) {
            let skill = skill_label(state, &place);
            return Err(if version.is_some() {
                Refusal::NoChange(skill)
            } else {
                Refusal::NotLive(skill)
            });
        }
        if let Some(holder) = state.live().find(|other| other.place == place && moves) {
            return Err(
                Violation::PlaceTaken { wanted: place, holder: holder.place.clone() }.into()
            );
        }

        let skill = draft.skill.unwrap_or_else(|| {
            *self.new_skills.entry(place.clone()).or_insert_with(|| self.new_ids.take())
        });
        let change = Change { skill, place, base, version };
        let drift = DriftObserved { change: Change { base: live_version, ..change.clone() } };
        let candidate = CandidateId::from_index(state.next_candidate().index() + self.count);
        self.count += 1;
        let proposed = CandidateProposed {
            candidate,
            change,
            moves,
            author_unknown: draft.author_unknown,
            origin,
            rationale,
            evidence,
            token_growth: draft.growth.tokens,
            new_tools: draft.growth.tools,
            remit: draft.remit.clone(),
            defect,
            rebased_from,
        };
        if draft.in_place {
            self.events.push(drift.into());
        }
        self.events.push(proposed.into());
        let earlier = rebased_from.and_then(|id| state.candidate(id));
        if let Some(stale) = earlier.filter(|it| state.status(it) == Status::Stale)
            && draft.replaces
            && defect.is_none()
            && base == live_version
        {
            self.replace(stale.id, candidate);
        }
        Ok(candidate)
    }
}
