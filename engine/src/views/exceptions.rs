//! What is out of the ordinary in an audit row. Some of that is a *failed control*, which an auditor
//! calls an exception and a second person signs off. The rest is routine, and only worth knowing.

use std::collections::BTreeSet;

use evoledger_projections::{Action, AuditRow, State};
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::{Seq, SkillId, Timestamp, VersionHash};
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::project::Snapshot;

/// Something out of the ordinary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Exception {
    /// A record behind it was signed with a key that has been reported as compromised.
    CompromisedKey,
    /// A candidate went live against its rule.
    Override,
    /// An approver wrote the candidate, or owns the agent that did.
    SelfApproval,
    /// A skill changed without passing the gate.
    Bypass,
    /// Policy, roots or the ignore list changed.
    PolicyChange,
    /// Members, their roles or their keys changed.
    MemberChange,
    /// Evidence or a forbidden record was voided.
    Void,
    /// Cases were set aside or changed, or a contract was amended.
    TermsChange,
    /// Content was erased.
    Erasure,
    /// Content was written off as lost.
    Loss,
    /// The time of records was corrected.
    TimeCorrection,
    /// One side of a fork was given up.
    Fork,
    /// A candidate went live on an agent's own report of its scores.
    AgentReport,
    /// A person approved a candidate despite a high finding.
    RiskAccepted,
}

/// A second person's review of a row's record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SignOff {
    /// The record that holds the review.
    pub seq: Seq,
    /// Its effective time.
    pub at: Timestamp,
    /// Who signed it.
    pub actor: String,
    /// What they concluded.
    pub reason: String,
}

impl Exception {
    /// Whether a control did not hold in a row with this action. The others are what policy allows,
    /// or administration.
    pub fn is_failed_control(self, action: Action) -> bool {
        match self {
            // Archiving, restoring and adopting skip the gate too, but put no new edit live.
            Self::Bypass => matches!(action, Action::Record | Action::Drift),
            Self::CompromisedKey
            | Self::Override
            | Self::Void
            | Self::Loss
            | Self::Fork
            | Self::AgentReport
            | Self::RiskAccepted => true,
            Self::SelfApproval
            | Self::PolicyChange
            | Self::MemberChange
            | Self::TermsChange
            | Self::Erasure
            | Self::TimeCorrection => false,
        }
    }
}

impl std::fmt::Display for SignOff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at seq {}: {}", self.actor, self.seq, self.reason)
    }
}

/// Whether a row reports a failed control.
pub(crate) fn has_failed_control(state: &State, row: &AuditRow) -> bool {
    exceptions_of(state, row).into_iter().any(|it| it.is_failed_control(row.action))
}

/// Counts the edits that bypassed the gate. One that was seen as drift and then recorded has two
/// rows, and counts once.
#[derive(Default)]
pub(crate) struct Bypasses(BTreeSet<(SkillId, Option<Seq>, Option<VersionHash>)>);

impl Bypasses {
    pub(crate) fn add(&mut self, state: &State, row: &AuditRow) {
        if let Some(change) =
            row.change.as_ref().filter(|_| Exception::Bypass.is_failed_control(row.action))
        {
            let before = state.period_at(change.skill, row.seq.previous()).map(|it| it.seq);
            self.0.insert((change.skill, before, change.version));
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }
}

/// Returns the sign-off of a row's record, if one stands. One that was made with a stolen key does
/// not, and nor does one that was made before the theft behind the row was known.
pub(crate) fn sign_off_of(snapshot: &Snapshot<'_>, row: &AuditRow) -> Result<Option<SignOff>> {
    let state = snapshot.state;
    let Some((seq, reason)) = snapshot.record_info(row.seq)?.0.signed_off else { return Ok(None) };
    let is_overtaken = exceptions_of(state, row).contains(&Exception::CompromisedKey)
        && state.audit_from(seq).any(|later| later.action == Action::KeyCompromise);
    if is_overtaken || state.is_compromised(seq) || !has_failed_control(state, row) {
        return Ok(None);
    }
    let (mark, member) = snapshot.record_info(seq)?;
    let reason = snapshot.content.prose(reason)?;
    Ok(Some(SignOff { seq, at: mark.at, actor: member.name.to_string(), reason }))
}

/// Returns the reasons for an auditor to look at this row first, sorted and without repeats.
pub(super) fn exceptions_of(state: &State, row: &AuditRow) -> Vec<Exception> {
    let changes = row.change.as_ref().is_some_and(|change| change.base != change.version);
    let own = match row.action {
        // What a ledger starts with is no change.
        _ if row.seq == Seq::FIRST => None,
        Action::Override => Some(Exception::Override),
        Action::Record | Action::Drift | Action::Adopt => Some(Exception::Bypass),
        Action::Rollback if row.change.as_ref().is_some_and(|change| change.base.is_none()) => {
            Some(Exception::Bypass)
        }
        Action::Archive | Action::Restore if changes => Some(Exception::Bypass),
        Action::Policy | Action::Ignore | Action::RootAdd | Action::RootRemove => {
            Some(Exception::PolicyChange)
        }
        Action::MemberAdd
        | Action::MemberRoles
        | Action::KeyRotate
        | Action::MemberRevoke
        | Action::KeyCompromise => Some(Exception::MemberChange),
        Action::Void => Some(Exception::Void),
        Action::Exclude | Action::Cases | Action::Amend => Some(Exception::TermsChange),
        Action::Erase => Some(Exception::Erasure),
        Action::WriteOff => Some(Exception::Loss),
        Action::AcceptRisk => Some(Exception::RiskAccepted),
        Action::Fork => Some(Exception::Fork),
        Action::CorrectTime => Some(Exception::TimeCorrection),
        _ => None,
    };
    let proposed =
        row.candidate.and_then(|id| state.candidate(id)).map(|candidate| candidate.proposed);
    let mut records = row
        .approvals
        .iter()
        .copied()
        .chain([row.seq])
        .chain(proposed)
        .chain(row.standing.and_then(|s| s.scorecard));
    let mut exceptions: BTreeSet<Exception> = own.into_iter().collect();
    if records.any(|seq| state.is_compromised(seq)) {
        exceptions.insert(Exception::CompromisedKey);
    }
    let is_promotion = matches!(row.action, Action::Approve | Action::Merge);
    if is_promotion
        && row.standing.is_some_and(|it| it.is_reported && it.reason.verdict() == Verdict::Accept)
    {
        exceptions.insert(Exception::AgentReport);
    }
    if row.self_approved {
        exceptions.insert(Exception::SelfApproval);
    }
    exceptions.into_iter().collect()
}
