//! Proposing, approving and rejecting.

use std::collections::BTreeMap;

use evoledger_projections::{Candidate, Member, State, Status, Unmet};
use evoledger_schemas::episode::Remit;
use evoledger_schemas::payload::{
    ApprovalGiven, Basis, CandidatePromoted, CandidateProposed, CandidateRejected, Change, Defect,
    DriftObserved, Evidence, Origin,
};
use evoledger_schemas::{CandidateId, Event, Place, ProseHash, SkillId, VersionHash};

use super::guard::{Tolerance, guard};
use super::{Decision, NewSkills, Refusal, Sightings};
use crate::select::label;

/// A candidate that has no id yet.
#[derive(Clone)]
pub(crate) struct Draft {
    /// `None` for a skill that the ledger has not seen.
    pub(crate) skill: Option<SkillId>,
    pub(crate) place: Place,
    pub(crate) base: Option<VersionHash>,
    pub(crate) version: Option<VersionHash>,
    /// Whether it was read from `place` itself, where agents have been loading it.
    pub(crate) in_place: bool,
    pub(crate) origin: Origin,
    pub(crate) rationale: Option<ProseHash>,
    pub(crate) evidence: Vec<Evidence>,
    /// Tokens added to `SKILL.md`, and new tools.
    pub(crate) growth: (i64, u64),
    pub(crate) defect: Option<Defect>,
    pub(crate) rebased_from: Option<CandidateId>,
    pub(crate) remit: Option<Remit>,
}

/// What a person says in approving.
pub(crate) struct Grounds {
    pub(crate) review: Option<ProseHash>,
    pub(crate) overriding: Option<ProseHash>,
}

pub(super) fn propose(state: &State, draft: &Draft) -> Decision {
    let mut proposals = Proposals::new(state);
    proposals.add(draft)?;
    Ok(proposals.events)
}

/// The drafts of one record, which take their ids in turn.
pub(crate) struct Proposals<'a> {
    state: &'a State,
    count: usize,
    new_skills: (NewSkills, BTreeMap<Place, SkillId>),
    pub(crate) events: Vec<Event>,
}

impl<'a> Proposals<'a> {
    pub(crate) fn new(state: &'a State) -> Self {
        Self {
            state,
            count: 0,
            new_skills: (NewSkills::after(state), BTreeMap::new()),
            events: Vec::new(),
        }
    }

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
            let skill = label(state, &place);
            return Err(if version.is_some() {
                Refusal::NoChange(skill)
            } else {
                Refusal::NotLive(skill)
            });
        }
        if let Some(holder) = state.live().find(|other| other.place == place && moves) {
            return Err(Refusal::PlaceTaken { wanted: place, holder: holder.place.clone() });
        }

        let (ids, placed) = &mut self.new_skills;
        let skill = draft
            .skill
            .unwrap_or_else(|| *placed.entry(place.clone()).or_insert_with(|| ids.next()));
        let change = Change { skill, place, base, version };
        let drift = DriftObserved { change: Change { base: live_version, ..change.clone() } };
        let candidate = CandidateId::from_index(state.next_candidate().index() + self.count);
        self.count += 1;
        let proposed = CandidateProposed {
            candidate,
            change,
            moves,
            origin,
            rationale,
            evidence,
            token_growth: draft.growth.0,
            new_tools: draft.growth.1,
            remit: draft.remit.clone(),
            defect,
            rebased_from,
        };
        self.events
            .extend(draft.in_place.then(|| drift.into()).into_iter().chain([proposed.into()]));
        Ok(candidate)
    }
}

pub(super) fn approve(
    state: &State,
    disk: &Sightings,
    signer: Option<&Member>,
    candidates: &[Candidate],
    grounds: &Grounds,
) -> Decision {
    // What no flag can get past is said first, for all of them, so that no hint leads nowhere.
    let mut by_skill = BTreeMap::new();
    for candidate in candidates {
        let (id, change) = (candidate.id, state.promotion(candidate));
        let skill = label(state, state.skill(change.skill).map_or(&change.place, |s| &s.place));
        match (state.status(candidate), candidate.defect) {
            (Status::Invalid, Some(defect)) => return Err(Refusal::Invalid { id, defect }),
            (Status::Stale, _) => return Err(Refusal::StaleOnRecord { id, skill }),
            (status, _) if !status.is_pending() => return Err(Refusal::Decided { id, status }),
            _ => {}
        }
        if let Some(first) = by_skill.insert(change.skill, id) {
            return Err(Refusal::Rivals { first, second: id, skill });
        }
        guard(state, disk, &change, Tolerance::Done).map_err(|edit| Refusal::StaleOnDisk {
            id,
            skill,
            edit,
        })?;
    }

    let promote = |candidate: &Candidate| {
        let (id, change) = (candidate.id, state.promotion(candidate));
        let ids = || candidates.iter().map(|candidate| candidate.id).collect();
        let (basis, reason) = match (grounds.review, grounds.overriding) {
            (review, overriding) if state.is_accepted(candidate) => {
                (Basis::Evidence, review.or(overriding))
            }
            (reason @ Some(_), _) if state.is_reviewable(candidate) => (Basis::Review, reason),
            (_, reason @ Some(_)) => (Basis::Override, reason),
            _ if state.is_reviewable(candidate) => {
                return Err(Refusal::ReviewRequired { id, ids: ids() });
            }
            _ if state.safeguards(&change).no_override => {
                return Err(Refusal::NotAccepted {
                    id,
                    finding: state.standing(candidate).map(|s| s.reason),
                });
            }
            _ if let Some(premise) = state.missing_premise(candidate) => {
                return Err(Refusal::NoPremise { id, premise });
            }
            _ => {
                let (pattern, finding) =
                    (change.place.name().to_owned(), state.standing(candidate).map(|s| s.reason));
                return Err(Refusal::OverrideRequired { id, ids: ids(), pattern, finding });
            }
        };
        Ok(CandidatePromoted { candidate: id, change, basis, reason })
    };
    let promotions = candidates.iter().map(promote).collect::<Result<Vec<_>, _>>()?;
    let Some(person) = signer.map(Member::person) else { return Ok(Vec::new()) };
    let mut pairs = candidates.iter().zip(&promotions);
    if pairs.all(|(candidate, promoted)| {
        state.approvals_wanting(candidate, promoted.basis, person) == 0
    }) {
        return Ok(promotions.into_iter().map(Into::into).collect());
    }
    // All go live together or none does, so each gets an approval that waits.
    let is_new = |(candidate, promoted): &(&Candidate, CandidatePromoted)| {
        state.approvals(candidate, promoted.basis).iter().all(|(_, other)| *other != person)
    };
    let given = candidates.iter().zip(promotions).filter(is_new);
    let given = given.map(|(_, CandidatePromoted { candidate, change, basis, reason })| {
        ApprovalGiven { candidate, change, basis, reason }.into()
    });
    Some(given.collect::<Vec<_>>())
        .filter(|events| !events.is_empty())
        .ok_or_else(|| Refusal::Unmet(Unmet::Twice(person.clone())))
}

pub(super) fn reject(
    state: &State,
    candidates: &[Candidate],
    reason: Option<ProseHash>,
) -> Decision {
    let reject = |candidate: &Candidate| -> Result<Event, Refusal> {
        if candidate.outcome.is_some() {
            return Err(Refusal::Decided { id: candidate.id, status: state.status(candidate) });
        }
        Ok(CandidateRejected {
            candidate: candidate.id,
            change: state.promotion(candidate),
            reason,
        }
        .into())
    };
    candidates.iter().map(reject).collect()
}
