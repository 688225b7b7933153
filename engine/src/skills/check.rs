//! Asking whether a decision would be allowed, so that a page can disable a button and say why.

use evoledger_schemas::CandidateId;

use super::approve::{Approval, plan_approval};
use super::rebase::plan_rebase;
use super::reject::plan_rejection;
use super::rollback::plan_rollback;
use crate::error::Result;
use crate::project::Project;
use crate::transaction::check_plan;

/// A decision on a skill that could be asked for.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Decision<'a> {
    /// What [`Project::approve`] would do.
    Approve(&'a Approval),
    /// What [`Project::reject`] would do with one candidate.
    Reject(CandidateId),
    /// What [`Project::rebase`] would do with one candidate.
    Rebase(CandidateId),
    /// What [`Project::rollback`] would do with this skill or candidate.
    Rollback(&'a str),
}

impl Project {
    /// Fails as the decision would if it were made now. Nothing is recorded.
    pub fn check(&self, decision: Decision<'_>) -> Result<()> {
        check_plan(self, |snapshot| match decision {
            Decision::Approve(approval) => plan_approval(snapshot, approval),
            Decision::Reject(id) => plan_rejection(snapshot, &[id], None),
            Decision::Rebase(id) => plan_rebase(snapshot, &[id]),
            Decision::Rollback(target) => plan_rollback(snapshot, target, None),
        })
    }
}
