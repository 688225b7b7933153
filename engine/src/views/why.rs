//! Who made a version live, when, why, and on what evidence.

use evoledger_projections::{Action, Period};
use evoledger_schemas::{Seq, SkillId};
use serde::Serialize;

use crate::context::Context;
use crate::error::quoted;
use crate::{
    AuditEntry, CandidateSummary, DriftReport, EpisodeDetail, Error, EvidenceItem, Moment, Project,
    Result, Scorecard, When,
};

/// The answer for one skill at one moment.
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
    /// What it was drafted from.
    pub evidence: Vec<EvidenceItem>,
    /// How it was measured, as that evidence stands now.
    pub scorecards: Vec<Scorecard>,
    /// The episode that called for it, from the request on.
    pub story: Option<EpisodeDetail>,
    /// The diagnoses since then that left the skill as it was.
    pub upheld: Vec<AuditEntry>,
    /// When the disk is known to have differed from this version.
    pub drift: Vec<DriftReport>,
    /// For the present: whether the disk differs from it now.
    pub differs_on_disk: bool,
}

impl Project {
    /// Why a skill is as it is, now or at a past moment.
    pub fn why(&self, skill: &str, at: Option<When>) -> Result<Why> {
        self.read(|context| {
            let imported = at.map(|at| context.imported_why(skill, at)).transpose()?.flatten();
            if let Some(why) = imported {
                return Ok(why);
            }
            let (state, asked) = (context.state, context.past(at)?.moment);
            let found = context.find_skill_at(skill, asked.seq)?;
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
                    "not_found",
                    format!("{skill} had not been live by seq {}", asked.seq),
                    hint,
                )
            })?;

            let origin = context.origin(found.id, period);
            let source = origin.candidate.filter(|_| origin.action != Action::Rollback);
            let source = source.map(|id| context.candidate(id)).transpose()?;
            let tracked = at.is_none() && state.root(&found.place.root).is_some();
            Ok(Why {
                decision: context.decision(found.id, period)?,
                asked,
                until: next.map(|next| context.moment(Some(next.seq.into()))).transpose()?,
                earlier: (origin.seq != period.seq)
                    .then(|| context.decision(found.id, origin))
                    .transpose()?,
                source: source.map(|candidate| context.summary(candidate)).transpose()?,
                rationale: context.content.optional_prose(source.and_then(|c| c.rationale))?,
                evidence: source
                    .map(|c| context.evidence_items(&c.evidence))
                    .transpose()?
                    .unwrap_or_default(),
                scorecards: source.map(|c| context.scorecards(c)).transpose()?.unwrap_or_default(),
                story: source
                    .and_then(|c| c.remit.as_ref())
                    .map(|remit| context.story(context.episode(remit.episode)?))
                    .transpose()?,
                upheld: context.upheld(found.id, period.seq, asked.seq)?,
                drift: context.drift(&period.place, &period.drift)?,
                differs_on_disk: tracked
                    && found.version.is_some()
                    && !context.holds(&found.place, found.version),
            })
        })
    }
}

impl<'a> Context<'a> {
    /// The period whose decision this one's version goes back to.
    fn origin(&self, skill: SkillId, period: &'a Period) -> &'a Period {
        let in_force = self.state.in_force(skill, period).unwrap_or(period);
        let decided = |earlier: &&Period| {
            earlier.seq < in_force.seq
                && earlier.version == period.version
                && !matches!(earlier.action, Action::Rollback | Action::Restore)
        };
        match in_force.action {
            Action::Restore => self.state.periods(skill).rev().find(decided).unwrap_or(in_force),
            _ => in_force,
        }
    }

    fn upheld(&self, skill: SkillId, from: Seq, to: Seq) -> Result<Vec<AuditEntry>> {
        let seqs = self.state.upheld(skill).filter(|seq| (from..=to).contains(seq));
        seqs.filter_map(|seq| self.state.audit_from(seq).next())
            .map(|row| self.audit_entry(row))
            .collect()
    }

    fn decision(&self, skill: SkillId, period: &Period) -> Result<AuditEntry> {
        let mut rows = self.state.audit_from(period.seq).take_while(|row| row.seq == period.seq);
        let row = rows.find(|row| {
            row.action == period.action && row.change.as_ref().is_some_and(|c| c.skill == skill)
        });
        self.audit_entry(row.ok_or_else(Error::inconsistent)?)
    }
}
