//! Writing to the wiki, which holds patterns (lessons that cite evidence) and people's feedback.
//!
//! `lessons` reads the wiki.

pub(super) mod lessons;

use evoledger_schemas::learning::{FeedbackGiven, PatternNoted, PatternRetired};
use evoledger_schemas::{PatternId, Seq, SkillId};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, subject, write_one};

/// A lesson for the wiki.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewPattern {
    /// The lesson.
    pub text: String,
    /// Its evidence: candidates, episodes, or the seqs of scorecards, training runs and feedback.
    pub cites: Vec<String>,
    /// The skill that the pattern is about. By default, that of the pattern it replaces, or else
    /// all skills.
    pub skill: Option<String>,
    /// The pattern that it is a new wording of.
    pub replaces: Option<PatternId>,
}

impl Project {
    /// Adds a pattern to the wiki, or rewrites one.
    pub fn add_pattern(&self, pattern: &NewPattern) -> Result<Receipt> {
        write_one(self, &subject("wiki add", &pattern.cites), |snapshot| {
            let skill = snapshot.optional_skill(pattern.skill.as_deref())?;
            Ok(Plan::of(pattern_noted(snapshot, pattern, skill, snapshot.state.next_pattern())?))
        })
    }

    /// Withdraws a pattern. It stays on record.
    pub fn retire_pattern(&self, id: PatternId, reason: &str) -> Result<Receipt> {
        write_one(self, &subject("wiki retire", [id]), |snapshot| {
            Ok(Plan::of(pattern_retired(snapshot, id, reason)?))
        })
    }

    /// Records a person's feedback word for word, about one skill or, with `None`, about all.
    pub fn give_feedback(&self, skill: Option<&str>, text: &str) -> Result<Receipt> {
        write_one(self, &subject("wiki feedback", skill), |snapshot| {
            let skill = snapshot.optional_skill(skill)?;
            let text = snapshot.content.add_prose("feedback", text)?;
            Ok(Plan::of(FeedbackGiven { skill, text }))
        })
    }
}

/// Returns the event that records a pattern, which takes the id `next` unless it replaces another.
pub(super) fn pattern_noted(
    snapshot: &Snapshot<'_>,
    new: &NewPattern,
    skill: Option<SkillId>,
    next: PatternId,
) -> Result<PatternNoted> {
    let earlier = new.replaces.map(|id| standing_pattern(snapshot, id)).transpose()?;
    let mut cites =
        new.cites.iter().map(|cite| cited_record(snapshot, cite)).collect::<Result<Vec<_>>>()?;
    if cites.is_empty() {
        return Err(Error::input(ErrorCode::InvalidInput, "a pattern must cite evidence", CITING));
    }
    cites.sort();
    cites.dedup();
    let skill = skill.or(earlier.and_then(|noted| noted.skill));
    let text = snapshot.content.add_prose("pattern", &new.text)?;
    Ok(PatternNoted { pattern: new.replaces.unwrap_or(next), skill, text, cites })
}

pub(super) fn pattern_retired(
    snapshot: &Snapshot<'_>,
    id: PatternId,
    reason: &str,
) -> Result<PatternRetired> {
    standing_pattern(snapshot, id)?;
    Ok(PatternRetired { pattern: id, reason: snapshot.content.add_prose("reason", reason)? })
}

/// Returns the pattern `id`, and fails if it is unknown or retired.
fn standing_pattern<'a>(snapshot: &Snapshot<'a>, id: PatternId) -> Result<&'a PatternNoted> {
    let pattern = snapshot.state.pattern(id).filter(|pattern| pattern.retired.is_none());
    let absent = || {
        Error::input(
            ErrorCode::NotFound,
            format!("there is no pattern {id}, or it has been retired"),
            "see them with `evoledger wiki`",
        )
    };
    pattern.map(|pattern| &pattern.noted).ok_or_else(absent)
}

/// Resolves a citation (a candidate's id, an episode's id or a seq) to a record that may be cited.
fn cited_record(snapshot: &Snapshot<'_>, cite: &str) -> Result<Seq> {
    let state = snapshot.state;
    let word = cite.trim().to_lowercase();
    let candidate = word.parse().ok().and_then(|id| Some(state.candidate(id)?.proposed));
    let episode = word.parse().ok().and_then(|id| Some(state.episode(id)?.opened));
    let seq =
        candidate.or(episode).or(word.parse().ok().map(Seq)).filter(|seq| state.is_citable(*seq));
    seq.ok_or_else(|| {
        Error::input(ErrorCode::NotFound, format!("{cite} is not evidence on record"), CITING)
    })
}

const CITING: &str = "cite a candidate (c-3), an episode (e-1), or the seq of a scorecard, a \
                      training run or feedback; not a locked test or withdrawn evidence";
