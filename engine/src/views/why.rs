//! The `why` command: who made a skill's version live, when, for what reason, and on what evidence.
//! A *period* is the stretch of history from one change of a skill to the next.

use super::lock::locked_source;

use evoledger_formats::message::quoted;
use evoledger_projections::{Action, Period};
use evoledger_schemas::{Seq, SkillId};
use serde::Serialize;

use super::attachments::{EvidenceItem, evidence_items};
use super::audit::{AuditEntry, audit_entry};
use super::episodes::{EpisodeDetail, episode_detail};
use super::inbox::{CandidateSummary, candidate_summary};
use super::past::{imported_why, past_at};
use super::pools::pool_scorecards;
use super::scorecard::Scorecard;
use super::skills::{DriftReport, drift_reports};
use super::when::{Moment, When, moment_at};
use super::withholding::withhold_from_agent;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::worktree::Worktree;

/// The explanation of one skill's version at one moment.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// The decision in force. It has no `hash` if it took the skill away.
    #[serde(flatten)]
    pub decision: AuditEntry,
    /// The moment asked about.
    pub asked: Moment,
    /// When the next change came, if one has.
    pub until: Option<Moment>,
    /// After a rollback or a restore, the decision that first made this version live.
    pub earlier: Option<AuditEntry>,
    /// The candidate that this version came from.
    pub source: Option<CandidateSummary>,
    /// That candidate's rationale.
    pub rationale: Option<String>,
    /// The files and notes that the candidate was drafted from.
    pub evidence: Vec<EvidenceItem>,
    /// The candidate's scorecards, as its evidence stands now.
    pub scorecards: Vec<Scorecard>,
    /// The episode that called for the candidate, in full.
    pub story: Option<EpisodeDetail>,
    /// The diagnoses since then that left the skill as it was.
    pub upheld: Vec<AuditEntry>,
    /// When the disk is known to have differed from this version.
    pub drift: Vec<DriftReport>,
    /// Whether the disk differs from this version now. It is false when a past moment was asked
    /// about.
    pub differs_on_disk: bool,
    /// Where `skills-lock.json` now says that the skill was installed from.
    pub locked_source: Option<String>,
}

impl Project {
    /// Explains a skill's version, now or at a past moment.
    pub fn why(&self, skill: &str, at: Option<When>) -> Result<Why> {
        self.read(|snapshot| {
            let imported = at.map(|at| imported_why(snapshot, skill, at)).transpose()?.flatten();
            if let Some(why) = imported {
                return Ok(why);
            }
            let state = snapshot.state;
            let asked = past_at(snapshot, at)?.moment;
            let found = snapshot.find_skill_at(skill, asked.seq)?;
            withhold_from_agent(snapshot, Some(found.id))?;
            let next = state.periods_after(found.id, asked.seq).next();
            let period = state.period_at(found.id, asked.seq).ok_or_else(|| {
                let hint = match next {
                    Some(first) => format!(
                        "its history starts at `evoledger why {} --at {}`",
                        quoted(skill),
                        first.seq
                    ),
                    None => "it has only been proposed; see `evoledger list --all`".into(),
                };
                Error::input(
                    ErrorCode::NotFound,
                    format!("{skill} had not been live by seq {}", asked.seq),
                    hint,
                )
            })?;

            let origin = original_period(snapshot, found.id, period);
            let source = origin.candidate.filter(|_| origin.action != Action::Rollback);
            let source = source.map(|id| snapshot.candidate(id)).transpose()?;
            let tracked = at.is_none() && state.root(&found.place.root).is_some();
            Ok(Why {
                decision: decision_of(snapshot, found.id, period)?,
                asked,
                until: next.map(|next| moment_at(snapshot, Some(next.seq.into()))).transpose()?,
                earlier: (origin.seq != period.seq)
                    .then(|| decision_of(snapshot, found.id, origin))
                    .transpose()?,
                source: source
                    .map(|candidate| candidate_summary(snapshot, candidate))
                    .transpose()?,
                rationale: snapshot.content.optional_prose(source.and_then(|c| c.rationale))?,
                evidence: source
                    .map(|c| evidence_items(snapshot, &c.evidence))
                    .transpose()?
                    .unwrap_or_default(),
                scorecards: source
                    .map(|c| pool_scorecards(snapshot, c))
                    .transpose()?
                    .unwrap_or_default(),
                story: source
                    .and_then(|c| c.remit.as_ref())
                    .map(|remit| episode_detail(snapshot, snapshot.episode(remit.episode)?))
                    .transpose()?,
                upheld: upholding_diagnoses(snapshot, found.id, period.seq, asked.seq)?,
                drift: drift_reports(snapshot, &period.place, &period.drift)?,
                locked_source: tracked.then(|| locked_source(snapshot, &found.place)).flatten(),
                differs_on_disk: tracked
                    && found.version.is_some()
                    && !Worktree::new(snapshot).holds(&found.place, found.version),
            })
        })
    }
}

/// Returns the period that began with the decision behind `period`'s version, looking back past
/// rollbacks and restores.
pub(super) fn original_period<'a>(
    snapshot: &Snapshot<'a>,
    skill: SkillId,
    period: &'a Period,
) -> &'a Period {
    let in_force = snapshot.state.in_force(skill, period).unwrap_or(period);
    let decided = |earlier: &&Period| {
        earlier.seq < in_force.seq
            && earlier.version == period.version
            && !matches!(earlier.action, Action::Rollback | Action::Restore)
    };
    match in_force.action {
        Action::Restore => snapshot.state.periods(skill).rev().find(decided).unwrap_or(in_force),
        _ => in_force,
    }
}

/// Returns the diagnoses between two records that left the skill unchanged.
fn upholding_diagnoses(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    from: Seq,
    to: Seq,
) -> Result<Vec<AuditEntry>> {
    let seqs = snapshot.state.upheld(skill).filter(|seq| (from..=to).contains(seq));
    seqs.filter_map(|seq| snapshot.state.audit_from(seq).next())
        .map(|row| audit_entry(snapshot, row))
        .collect()
}

/// Returns the audit entry of the change that began `period`.
pub(super) fn decision_of(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    period: &Period,
) -> Result<AuditEntry> {
    let mut rows = snapshot.state.audit_from(period.seq).take_while(|row| row.seq == period.seq);
    let row = rows.find(|row| {
        row.action == period.action && row.change.as_ref().is_some_and(|c| c.skill == skill)
    });
    audit_entry(snapshot, row.ok_or_else(Error::inconsistent)?)
}
