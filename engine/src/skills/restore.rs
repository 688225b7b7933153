//! The `restore` command, which brings back an archived or lost skill, or a version that was live
//! before.

use evoledger_projections::Skill;
use evoledger_schemas::Seq;
use evoledger_schemas::payload::SkillRestored;

use crate::error::{Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::views::{When, moment_at};
use crate::worktree::{Found, Tolerance, Worktree, require_unedited};

/// A request to bring skills back.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Restoration {
    /// The skills. Each comes back as it last was, unless `at` or `version` says otherwise.
    pub skills: Vec<String>,
    /// Restore the version that was live at this moment.
    pub at: Option<When>,
    /// Restore the version whose hash starts with this prefix.
    pub version: Option<String>,
    /// The reason to record. It is required unless this only puts back what was archived or lost.
    pub reason: Option<String>,
}

impl Restoration {
    /// A request to bring one skill back as it last was.
    pub fn of(skill: impl Into<String>) -> Self {
        Self { skills: vec![skill.into()], ..Self::default() }
    }
}

impl Project {
    /// Brings back archived or lost skills, or any version that has been live.
    pub fn restore(&self, request: &Restoration) -> Result<Receipt> {
        let subject = subject("restore", request.skills.iter().chain(&request.version));
        // A time such as `2h` is another instant on a retry, so only a seq can tell commands apart.
        let subject = match request.at.and_then(When::as_seq) {
            Some(seq) => format!("{subject}\n{seq}"),
            None => subject,
        };
        write_one(self, &subject, |snapshot| plan_restoration(snapshot, request))
    }
}

fn plan_restoration(snapshot: &Snapshot<'_>, request: &Restoration) -> Result<Plan> {
    let state = snapshot.state;
    let worktree = Worktree::new(snapshot);
    let reason = snapshot.content.add_reason(request.reason.as_deref())?;
    let mut plan = Plan::default();
    for (skill, from) in skills_to_restore(snapshot, request)? {
        let name = skill_label(state, &skill.place);
        let change =
            state.restoration(skill.id, from).ok_or_else(|| Refusal::WasNotLive(name.clone()))?;
        let disk = worktree.inspect_places([&change])?;
        require_unedited(state, &disk, skill, &change, Tolerance::DoneOrMissing)?;
        let is_intact =
            disk.get(&skill.place).is_some_and(|seen| seen.found == Found::Content(skill.version));
        if is_intact && change.base == change.version {
            return Err(Refusal::AlreadyLive(name).into());
        }
        if reason.is_none() && state.restoring_needs_reason(skill.id, change.version) {
            return Err(Refusal::RestoreNeedsReason(name).into());
        }
        plan.disk.extend(disk);
        plan.events.push(SkillRestored { from, change, reason }.into());
    }
    Ok(plan)
}

/// Returns each skill that the request names, once, with the number of a record at which the skill
/// had the version to restore.
fn skills_to_restore<'a>(
    snapshot: &Snapshot<'a>,
    request: &Restoration,
) -> Result<Vec<(&'a Skill, Seq)>> {
    let state = snapshot.state;
    let at =
        request.at.map(|at| moment_at(snapshot, Some(at))).transpose()?.map(|moment| moment.seq);
    let mut skills: Vec<(&Skill, Seq)> = Vec::new();
    for selector in &request.skills {
        let skill = snapshot.find_skill_at(selector, at.unwrap_or(state.seq()))?;
        let from = match (&request.version, at) {
            (Some(prefix), _) => snapshot.find_version(skill, prefix)?.seq,
            (None, Some(seq)) => seq,
            (None, None) => state.last_live(skill.id).map_or(Seq(0), |period| period.seq),
        };
        if skills.iter().all(|(other, _)| other.id != skill.id) {
            skills.push((skill, from));
        }
    }
    Ok(skills)
}
