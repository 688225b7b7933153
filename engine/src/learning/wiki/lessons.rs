//! Reading what has been learned about a skill, for whoever works on it next: the wiki's patterns,
//! people's feedback, and the candidates that failed.

use evoledger_formats::skill::describe_defect;
use evoledger_projections::{Candidate, Pattern, Status, TimelineStepKind};
use evoledger_schemas::evidence::{Finding, Verdict};
use evoledger_schemas::{CandidateId, PatternId, Seq, SkillId, Timestamp, limits};
use serde::Serialize;

use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::views::withhold_from_agent;
use crate::views::{broken_limits, diff_files};

/// How much of a failed candidate's diff is repeated.
const DIFF_CHARS: usize = 4_000;

/// The wiki, and the candidates that failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Lessons {
    /// The patterns that stand, oldest first.
    pub patterns: Vec<PatternEntry>,
    /// What people have said, oldest first.
    pub feedback: Vec<FeedbackEntry>,
    /// The skill's candidates that were rejected, rolled back or not accepted, oldest first.
    pub rejections: Vec<Rejection>,
}

/// A lesson that rests on evidence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PatternEntry {
    /// Its id.
    pub id: PatternId,
    /// The skill that the pattern is about, or `None` for all skills.
    pub skill: Option<String>,
    /// The lesson.
    pub text: String,
    /// The records that hold its evidence.
    pub cites: Vec<Seq>,
    /// The cited records that have been voided since.
    pub voided: Vec<Seq>,
    /// Who wrote it last.
    pub author: String,
    /// The record that last wrote the pattern.
    pub seq: Seq,
    /// The time of that record.
    pub at: Timestamp,
}

/// A person's words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FeedbackEntry {
    /// The record that holds the feedback.
    pub seq: Seq,
    /// The time of that record.
    pub at: Timestamp,
    /// Who gave the feedback.
    pub author: String,
    /// The skill that the feedback is about, or `None` for all skills.
    pub skill: Option<String>,
    /// The words.
    pub text: String,
}

/// A candidate that failed, and why.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rejection {
    /// Its id.
    pub candidate: CandidateId,
    /// Where it stands.
    pub status: Status,
    /// What it was meant to do.
    pub rationale: Option<String>,
    /// Why it was rejected or rolled back.
    pub reason: Option<String>,
    /// What the gate found.
    pub verdict_reason: Option<Finding>,
    /// Its mean gain, other than on a locked set.
    pub mean: Option<f64>,
    /// The policy limits that it exceeded, or why it is invalid.
    pub faults: Vec<String>,
    /// The start of its diff.
    pub diff: String,
}

impl Project {
    /// Returns all that has been learned about a skill, or the whole wiki. Texts are as they were
    /// given, except that held-out answers are withheld in an agent-only environment.
    pub fn wiki(&self, skill: Option<&str>) -> Result<Lessons> {
        self.read(|snapshot| {
            let skill = snapshot.optional_skill(skill)?;
            withhold_from_agent(snapshot, skill)?;
            gather_lessons(snapshot, skill, usize::MAX)
        })
    }
}

/// Returns the lessons that go with a work request: only the latest few of each kind.
pub(crate) fn lessons_for(snapshot: &Snapshot<'_>, skill: Option<SkillId>) -> Result<Lessons> {
    gather_lessons(snapshot, skill, limits::LESSONS)
}

fn gather_lessons(
    snapshot: &Snapshot<'_>,
    skill: Option<SkillId>,
    limit: usize,
) -> Result<Lessons> {
    let state = snapshot.state;
    let is_relevant = |about: Option<SkillId>| skill.is_none() || about.is_none() || about == skill;
    let patterns = state
        .patterns()
        .filter(|pattern| pattern.retired.is_none() && is_relevant(pattern.noted.skill));
    let feedback = latest(state.feedback().filter(|(_, given)| is_relevant(given.skill)), limit)
        .map(|(seq, given)| {
            let at = snapshot.record_info(*seq)?.0.at;
            let author = snapshot.signer_of(*seq)?;
            let text = snapshot.content.prose(given.text)?;
            Ok(FeedbackEntry {
                seq: *seq,
                at,
                author,
                skill: snapshot.skill_name(given.skill),
                text,
            })
        });
    let has_failed = |candidate: &&Candidate| match state.status(candidate) {
        Status::Rejected | Status::RolledBack | Status::Invalid => true,
        Status::Promoted | Status::Replaced => false,
        _ if let Some(is_promising) = state.is_promising(candidate) => !is_promising,
        _ => state.verdict_of(candidate).is_some_and(|s| {
            s.reason.verdict() == Verdict::Reject || s.reason == Finding::Inconclusive
        }),
    };
    let failed = skill.into_iter().flat_map(|skill| state.candidates_for(skill)).filter(has_failed);
    Ok(Lessons {
        patterns: latest(patterns, limit)
            .map(|pattern| pattern_entry(snapshot, pattern))
            .collect::<Result<_>>()?,
        feedback: feedback.collect::<Result<_>>()?,
        rejections: latest(failed, limit)
            .map(|candidate| rejection_of(snapshot, candidate))
            .collect::<Result<_>>()?,
    })
}

fn pattern_entry(snapshot: &Snapshot<'_>, pattern: &Pattern) -> Result<PatternEntry> {
    let noted = &pattern.noted;
    Ok(PatternEntry {
        id: noted.pattern,
        skill: snapshot.skill_name(noted.skill),
        text: snapshot.content.prose(noted.text)?,
        cites: noted.cites.clone(),
        voided: noted
            .cites
            .iter()
            .copied()
            .filter(|seq| !snapshot.state.is_citable(*seq))
            .collect(),
        author: snapshot.signer_of(pattern.seq)?,
        seq: pattern.seq,
        at: snapshot.record_info(pattern.seq)?.0.at,
    })
}

fn rejection_of(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Result<Rejection> {
    let state = snapshot.state;
    let content = &snapshot.content;
    let change = &candidate.change;
    let steps = state.timeline(candidate);
    let last_word = steps.iter().rfind(|step| {
        matches!(step.kind, TimelineStepKind::Rejected | TimelineStepKind::RolledBack)
    });
    let pools = state.pools(candidate);
    let visible = pools.iter().filter(|pool| pool.key.audit.is_none());
    let pool = visible.max_by_key(|pool| (pool.key.reporter.is_none(), pool.decided));
    let mut faults = broken_limits(snapshot, candidate, &state.frozen_policy(candidate))?;
    faults.extend(candidate.defect.map(|defect| describe_defect(defect).to_owned()));
    let files = diff_files(
        content,
        &change.place,
        &content.manifest(change.base)?,
        &content.manifest(change.version)?,
    )?;
    let diff = content
        .censored(files.iter().map(|file| format!("--- {}\n{}", file.path, file.patch)).collect());
    Ok(Rejection {
        candidate: candidate.id,
        status: state.status(candidate),
        rationale: content.optional_prose(candidate.rationale)?,
        reason: content.optional_prose(last_word.and_then(|step| step.reason))?,
        verdict_reason: state.verdict_of(candidate).map(|standing| standing.reason),
        mean: pool.and_then(|pool| pool.result.mean),
        faults,
        diff: diff.chars().take(DIFF_CHARS).collect(),
    })
}

/// The last `limit` of some items, in their order.
fn latest<T>(items: impl DoubleEndedIterator<Item = T>, limit: usize) -> impl Iterator<Item = T> {
    items.rev().take(limit).collect::<Vec<_>>().into_iter().rev()
}
