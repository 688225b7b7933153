//! Approving, rejecting and rolling back.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::Candidate;
use evoledger_schemas::{BlobHash, CandidateId, MotionId, Seq};

use super::{subject, subject_or_any};
use crate::context::Context;
use crate::rules::{Command, Grounds, Refusal};
use crate::write::Plan;
use crate::{Project, Receipt, Result};

/// A request to promote candidates: all of them, or none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Approval {
    /// The candidates.
    pub candidates: Vec<CandidateId>,
    /// The reviewer's reason, which is what the `review` rule asks for.
    pub reason: Option<String>,
    /// Why to promote those that their rule does not accept.
    pub override_reason: Option<String>,
    /// The `fingerprint` that each candidate was shown with. One that has another by now is refused.
    pub seen: BTreeMap<CandidateId, BlobHash>,
}

impl Approval {
    /// Of these candidates.
    pub fn of(candidates: impl IntoIterator<Item = CandidateId>) -> Self {
        Self { candidates: candidates.into_iter().collect(), ..Self::default() }
    }

    /// With the reviewer's reason.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Even against their rule, for this reason.
    #[must_use]
    pub fn overriding(self, reason: impl Into<String>) -> Self {
        Self { override_reason: Some(reason.into()), ..self }
    }
}

/// A decision that could be asked for.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Decision<'a> {
    /// As for [`Project::approve`].
    Approve(&'a Approval),
    /// Of one candidate.
    Reject(CandidateId),
    /// As for [`Project::rollback`].
    Rollback(&'a str),
    /// As for [`Project::approve_motion`].
    Agree(MotionId),
}

impl Project {
    /// Promotes candidates and installs them.
    pub fn approve(&self, approval: &Approval) -> Result<Receipt> {
        self.write(&subject("approve", &approval.candidates), |context| {
            context.plan_approval(approval)
        })
    }

    /// Turns candidates down. They stay on record, and no file changes.
    pub fn reject(&self, candidates: &[CandidateId], reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject_or_any("reject", candidates), |context| {
            context.plan_rejection(candidates, reason)
        })
    }

    /// Undoes the change in force for a skill. `target` is the skill, or the promoted candidate.
    pub fn rollback(&self, target: &str, reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject("rollback", [target]), |context| context.plan_rollback(target, reason))
    }

    /// The same, only if the record `seen` is still the last that changed the skill.
    pub fn rollback_from(&self, skill: &str, seen: Seq, reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject("rollback", [skill]), |context| {
            let found = context.find_skill(skill)?;
            if context.state.period(found.id).map(|period| period.seq) != Some(seen) {
                return Err(Refusal::Unseen(found.place.name().to_owned()).into());
            }
            context.plan_rollback(skill, reason)
        })
    }

    /// Fails as the decision would if it were made now. Nothing is recorded.
    pub fn check(&self, decision: Decision<'_>) -> Result<()> {
        self.rehearse(|context| match decision {
            Decision::Approve(approval) => context.plan_approval(approval),
            Decision::Agree(id) => context.plan_agreement(id, None),
            Decision::Reject(id) => context.plan_rejection(&[id], None),
            Decision::Rollback(target) => context.plan_rollback(target, None),
        })
    }
}

impl Context<'_> {
    pub(crate) fn plan_approval(&self, approval: &Approval) -> Result<Plan> {
        let (state, content) = (self.state, &self.content);
        let candidates = self.candidates(&approval.candidates)?;
        let grounds = Grounds {
            review: content.add_reason(approval.reason.as_deref())?,
            overriding: content.add_reason(approval.override_reason.as_deref())?,
        };
        let pending = candidates.iter().filter(|candidate| state.status(candidate).is_pending());
        for candidate in pending.clone() {
            if let Some(seen) = approval.seen.get(&candidate.id)
                && *seen != self.fingerprint(candidate)?
            {
                return Err(Refusal::Unseen(candidate.id.to_string()).into());
            }
            self.require_whole(candidate.change.version)?;
            self.check_claims(candidate)?;
        }
        let disk = self.sight(&pending.map(|c| state.promotion(c)).collect::<Vec<_>>())?;
        let warnings =
            candidates.iter().flat_map(|candidate| self.bypassed_episodes(candidate)).collect();
        Ok(Plan { disk, warnings, ..Command::Approve { candidates, grounds }.into() })
    }

    pub(crate) fn plan_rejection(
        &self,
        candidates: &[CandidateId],
        reason: Option<&str>,
    ) -> Result<Plan> {
        let candidates = self.candidates(candidates)?;
        let warnings = candidates.iter().filter_map(|c| self.still_on_disk(c)).collect();
        let reason = self.content.add_reason(reason)?;
        Ok(Plan { warnings, ..Command::Reject { candidates, reason }.into() })
    }

    pub(crate) fn plan_rollback(&self, target: &str, reason: Option<&str>) -> Result<Plan> {
        let candidate = target.parse().ok().map(|id| self.candidate(id)).transpose()?;
        let skill =
            candidate.map_or_else(|| self.find_skill(target), |c| self.skill(c.change.skill))?;
        let step_back = self.state.rollback_target(skill.id);
        let disk = self.sight(step_back.as_ref().map(|target| &target.change))?;
        let (skill, candidate) = (skill.clone(), candidate.cloned().map(Box::new));
        let reason = self.content.add_reason(reason)?;
        Ok(Plan { disk, ..Command::Rollback { skill, candidate, reason }.into() })
    }

    /// The candidates with these ids, each once.
    fn candidates(&self, ids: &[CandidateId]) -> Result<Vec<Candidate>> {
        let mut seen = BTreeSet::new();
        ids.iter().filter(|id| seen.insert(**id)).map(|id| self.candidate(*id).cloned()).collect()
    }

    /// A warning if a draft that was made in place is still where agents load it.
    fn still_on_disk(&self, candidate: &Candidate) -> Option<String> {
        let change = self.state.promotion(candidate);
        let live = self.state.skill(change.skill)?.version;
        let there = change.version.is_some()
            && change.version != live
            && self.holds(&change.place, change.version);
        there.then(|| {
            let (id, path) = (candidate.id, self.path_of(&change.place).unwrap_or_default());
            let path = crate::error::quoted(self.project.shown(&path));
            format!(
                "{id} is still on disk, where agents load it; take it out with `evoledger propose \
                 {path} --restore`"
            )
        })
    }
}
