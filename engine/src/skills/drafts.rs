//! Turning drafts into the events that put them in the inbox as candidates. One record can propose
//! several drafts, so [`Proposals`] hands out their candidate ids and any new skill ids.

use std::collections::BTreeMap;

use evoledger_projections::{State, Violation};
use evoledger_schemas::episode::Remit;
use evoledger_schemas::payload::{
    CandidateProposed, Change, Defect, DriftObserved, Evidence, Origin,
};
use evoledger_schemas::{CandidateId, Event, Place, ProseHash, SkillId, VersionHash};

use crate::error::{Refusal, Result};
use crate::project::skill_label;
use crate::transaction::{NewSkillIds, Plan};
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

impl Draft {
    /// The plan that proposes this draft alone.
    pub(super) fn plan(&self, state: &State) -> Result<Plan> {
        let mut proposals = Proposals::new(state);
        proposals.add(self)?;
        Ok(Plan::of_all(proposals.events))
    }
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
        Ok(candidate)
    }
}
