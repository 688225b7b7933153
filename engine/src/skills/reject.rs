//! The `reject` command, which turns candidates down without changing any file.

use crate::views::{findings_event, findings_if_readable};

use evoledger_formats::message::quoted;
use evoledger_schemas::CandidateId;
use evoledger_schemas::payload::{CandidateRejected, Change};

use crate::error::{Refusal, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, subject_or_any, write_one};
use crate::worktree::Worktree;

impl Project {
    /// Turns candidates down. They stay on record, and no file changes.
    pub fn reject(&self, candidates: &[CandidateId], reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject_or_any("reject", candidates), |snapshot| {
            plan_rejection(snapshot, candidates, reason)
        })
    }
}

/// Plans a rejection of each candidate. Fails if any of them has been decided already.
pub(crate) fn plan_rejection(
    snapshot: &Snapshot<'_>,
    ids: &[CandidateId],
    reason: Option<&str>,
) -> Result<Plan> {
    let state = snapshot.state;
    let worktree = Worktree::new(snapshot);
    let reason = snapshot.content.add_reason(reason)?;
    let mut plan = Plan::default();
    for candidate in snapshot.candidates(ids)? {
        if candidate.outcome.is_some() {
            return Err(
                Refusal::Decided { id: candidate.id, status: state.status(candidate) }.into()
            );
        }
        let change = state.promotion(candidate);
        plan.warnings.extend(still_on_disk(&worktree, candidate.id, &change));
        plan.events.push(CandidateRejected { candidate: candidate.id, change, reason }.into());
        let findings = findings_if_readable(snapshot, candidate)?;
        plan.events.extend(findings_event(snapshot, candidate, &findings, None)?.map(Into::into));
    }
    Ok(plan)
}

/// Returns a warning if the rejected draft was made in place and is still where agents load it.
fn still_on_disk(worktree: &Worktree<'_>, id: CandidateId, change: &Change) -> Option<String> {
    let snapshot = worktree.snapshot;
    let live = snapshot.state.skill(change.skill)?.version;
    if change.version.is_none()
        || change.version == live
        || !worktree.holds(&change.place, change.version)
    {
        return None;
    }
    let path = quoted(snapshot.project.display_path(&snapshot.path_of(&change.place).ok()?));
    Some(format!(
        "{id} is still on disk, where agents load it; take it out with `evoledger propose \
         {path} --restore`"
    ))
}
