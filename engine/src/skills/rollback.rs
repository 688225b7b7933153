//! The `rollback` command, which undoes the change that gave a skill its current version.

use evoledger_projections::{Candidate, Outcome, RollbackTarget, Skill};
use evoledger_schemas::Seq;
use evoledger_schemas::payload::ChangeRolledBack;

use crate::error::{Refusal, Result};
use crate::project::{Project, Snapshot, at_most_one, skill_label};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::worktree::{Tolerance, Worktree, require_unedited};

impl Project {
    /// Undoes the change in force for a skill. `target` is the skill, or the promoted candidate.
    pub fn rollback(&self, target: &str, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("rollback", [target]), |snapshot| {
            plan_rollback(snapshot, target, reason)
        })
    }

    /// Like [`Self::rollback`], but only if the record `seen` is still the last that changed the skill.
    pub fn rollback_from(&self, skill: &str, seen: Seq, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("rollback", [skill]), |snapshot| {
            let found = snapshot.find_skill(skill)?;
            if snapshot.state.period(found.id).map(|period| period.seq) != Some(seen) {
                return Err(Refusal::ChangedSinceViewed(found.place.name().to_owned()).into());
            }
            plan_rollback(snapshot, skill, reason)
        })
    }
}

/// Plans a rollback. `target` is read as a candidate's id if it parses as one, and else as a skill.
pub(crate) fn plan_rollback(
    snapshot: &Snapshot<'_>,
    target: &str,
    reason: Option<&str>,
) -> Result<Plan> {
    let state = snapshot.state;
    let skill = match target.parse() {
        Ok(id) => skill_in_force_by(snapshot, snapshot.candidate(id)?)?,
        Err(_) => skill_to_roll_back(snapshot, target)?,
    };
    let name = skill_label(state, &skill.place);
    let RollbackTarget { undoes, change } =
        state.rollback_target(skill.id).ok_or_else(|| Refusal::NothingToRollBack(name.clone()))?;
    let disk = Worktree::new(snapshot).inspect_places([&change])?;
    require_unedited(state, &disk, skill, &change, Tolerance::Exact)?;

    let reason = snapshot.content.add_reason(reason)?;
    let plan = Plan { disk, ..Plan::of(ChangeRolledBack { undoes: undoes.seq, change, reason }) };
    // Going back to an unapproved version takes the quorum. One person can still go further back, to the
    // last approved version, which is what an emergency calls for.
    let need = state.need(&plan.events);
    match state.previous_approved(skill.id) {
        Some(approved) if need.people > 1 || need.is_banned_bypass => {
            Err(Refusal::PreviousVersionUnapproved { skill: name, approved: approved.seq }.into())
        }
        _ => Ok(plan),
    }
}

/// Returns the skill called `name`. A name usually means a skill before a plugin, but here it is
/// ambiguous if the plugin has changed as lately, since that may be the change that did harm.
fn skill_to_roll_back<'a>(snapshot: &Snapshot<'a>, name: &str) -> Result<&'a Skill> {
    let skill = snapshot.find_skill(name)?;
    let changed = |skill: &Skill| snapshot.state.rollback_target(skill.id).map(|it| it.undoes.seq);
    let plugins = snapshot.state.live().filter(|other| {
        other.id != skill.id && other.place.form.may_hold_skills() && other.place.name() == name
    });
    let changed_too =
        plugins.filter(|plugin| changed(plugin).is_some() && changed(plugin) >= changed(skill));
    at_most_one(name, changed_too.chain([skill]).collect(), |it| &it.place).map(|_| skill)
}

/// Returns a candidate's skill. Fails if the candidate was never promoted, or if a later change to
/// the skill has superseded it.
fn skill_in_force_by<'a>(snapshot: &Snapshot<'a>, candidate: &Candidate) -> Result<&'a Skill> {
    let state = snapshot.state;
    let id = candidate.id;
    let skill = snapshot.skill(candidate.change.skill)?;
    if !matches!(candidate.outcome, Some((Outcome::Promoted, _))) {
        return Err(Refusal::NotPromoted { id, status: state.status(candidate) }.into());
    }
    match state.rollback_target(skill.id).map(|target| target.undoes) {
        Some(later) if later.candidate != Some(id) => {
            let skill = skill_label(state, &skill.place);
            Err(Refusal::Superseded { id, skill, seq: later.seq, by: later.candidate }.into())
        }
        _ => Ok(skill),
    }
}
