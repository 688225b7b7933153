//! The wiki: patterns that cite evidence, and people's feedback.

pub(super) mod censor;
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
    /// The skill that it is about. By default, any; or that of the pattern that it replaces.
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

    /// Keeps a person's words, exactly, for everyone who works on a skill, or on any.
    pub fn give_feedback(&self, skill: Option<&str>, text: &str) -> Result<Receipt> {
        write_one(self, &subject("wiki feedback", skill), |snapshot| {
            let (skill, text) =
                (snapshot.optional_skill(skill)?, snapshot.content.add_prose("feedback", text)?);
            Ok(Plan::of(FeedbackGiven { skill, text }))
        })
    }
}

/// The event for a pattern, which takes the id `next` unless it replaces one.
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
    let (skill, text) = (
        skill.or(earlier.and_then(|noted| noted.skill)),
        snapshot.content.add_prose("pattern", &new.text)?,
    );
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

fn standing_pattern<'a>(snapshot: &Snapshot<'a>, id: PatternId) -> Result<&'a PatternNoted> {
    let pattern = snapshot.state.pattern(id).filter(|pattern| pattern.retired.is_none());
    let absent = || {
        Error::input(
            ErrorCode::NotFound,
            format!("no pattern {id} stands"),
            "see them with `evoledger wiki`",
        )
    };
    pattern.map(|pattern| &pattern.noted).ok_or_else(absent)
}

fn cited_record(snapshot: &Snapshot<'_>, cite: &str) -> Result<Seq> {
    let (state, word) = (snapshot.state, cite.trim().to_lowercase());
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
