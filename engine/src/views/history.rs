//! Every change to a skill's files as one kind of step, whether a decision made it or an imported
//! commit did. `blame`, `search` and `revert` work from these.

use std::collections::BTreeMap;

use evoledger_formats::skill::{similarity, text_of};
use evoledger_formats::text::with_line_feeds;
use evoledger_projections::{Action, Fact, Period, Root, Skill, State};
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{
    BlobHash, CandidateId, Place, RelPath, Seq, SkillId, Timestamp, VersionHash,
};
use serde::Serialize;

use super::past::fact_entry;
use super::why::decision_of;
use crate::error::Result;
use crate::project::{Content, Snapshot};

/// How alike a file that went and a file that came must be to count as one that was renamed. This is
/// git's threshold.
const RENAME_SIMILARITY: f64 = 0.5;

/// One skill's step from one version to another.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub(crate) cause: Cause<'a>,
    pub(crate) place: &'a Place,
    /// Where the skill was before, if the step moved it.
    pub(crate) former_place: Option<&'a Place>,
    pub(crate) before: Option<VersionHash>,
    pub(crate) after: Option<VersionHash>,
}

/// What made a step.
#[derive(Clone, Copy)]
pub(crate) enum Cause<'a> {
    Decision(SkillId, &'a Period),
    Commit(&'a Fact),
}

/// Who made a change, when and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The record of the decision, or the one that imported the commit.
    pub seq: Seq,
    /// When the decision or the commit was made.
    pub at: Timestamp,
    /// Who signed that record.
    pub actor: String,
    /// What they did.
    pub action: Action,
    /// The candidate that went live.
    pub candidate: Option<CandidateId>,
    /// The commit that was imported or merged.
    pub commit: Option<String>,
    /// Who proposed the candidate, or who is said to have written the commit.
    pub author: Option<String>,
    /// Everyone who agreed.
    pub approvers: Vec<String>,
    /// The decision's reason, or the commit's message.
    pub reason: Option<String>,
    /// The candidate's rationale.
    pub rationale: Option<String>,
}

impl<'a> Cause<'a> {
    pub(crate) fn seq(self) -> Seq {
        match self {
            Self::Decision(_, period) => period.seq,
            Self::Commit(fact) => fact.seq,
        }
    }

    /// The commit, if an imported one made the step.
    pub(crate) fn commit(self) -> Option<&'a CommitId> {
        let Self::Commit(fact) = self else { return None };
        fact.claim.lineage.as_ref().map(|lineage| &lineage.commit)
    }

    /// Whether two steps were made by one record, or by one commit.
    pub(super) fn is_same_as(self, other: Self) -> bool {
        self.commit() == other.commit() && (self.commit().is_some() || self.seq() == other.seq())
    }

    pub(super) fn provenance(self, snapshot: &Snapshot<'_>) -> Result<Provenance> {
        let entry = match self {
            Self::Decision(skill, period) => decision_of(snapshot, skill, period)?,
            Self::Commit(fact) => fact_entry(snapshot, fact)?,
        };
        let candidate = entry.candidate.and_then(|id| snapshot.state.candidate(id));
        Ok(Provenance {
            seq: entry.seq,
            at: entry.happened_at(),
            actor: entry.actor,
            action: entry.action,
            candidate: entry.candidate,
            commit: entry.claim.and_then(|claim| claim.commit),
            author: entry.author,
            approvers: entry.approvers,
            reason: entry.reason,
            rationale: snapshot.content.optional_prose(candidate.and_then(|it| it.rationale))?,
        })
    }
}

impl<'a> Step<'a> {
    /// The skill on record that the step was made to, if there is one.
    pub(crate) fn skill(&self, state: &'a State) -> Option<&'a Skill> {
        match self.cause {
            Cause::Decision(id, _) => state.skill(id),
            Cause::Commit(_) => state.skills().iter().find(|skill| {
                state.periods(skill.id).next().is_some_and(|first| first.place == *self.place)
            }),
        }
    }
}

/// The steps that decisions made to a skill in the records after `seq`, oldest first.
pub(crate) fn steps_of(state: &State, skill: SkillId, seq: Seq) -> impl Iterator<Item = Step<'_>> {
    let mut earlier = state.period_at(skill, seq);
    state.periods_after(skill, seq).map(move |period| {
        let earlier = earlier.replace(period);
        Step {
            cause: Cause::Decision(skill, period),
            place: &period.place,
            former_place: earlier.map(|it| &it.place).filter(|it| **it != period.place),
            before: earlier.and_then(|it| it.version),
            after: period.version,
        }
    })
}

/// The steps of every root's imported commits, oldest first. One commit's steps are together.
pub(crate) fn imported_steps(state: &State) -> Vec<Step<'_>> {
    let steps_in = |root: &Root| {
        let mut versions = BTreeMap::new();
        let mut steps = Vec::new();
        for fact in state.commits(root) {
            steps.extend(fact.claim.versions.iter().map(|claimed| Step {
                cause: Cause::Commit(fact),
                place: &claimed.place,
                former_place: None,
                before: versions.insert(&claimed.place, claimed.version).flatten(),
                after: claimed.version,
            }));
        }
        steps
    };
    state.all_roots().iter().flat_map(steps_in).collect()
}

/// Returns a file's text with plain line ends, unless it is gone or binary.
pub(crate) fn text_in(
    content: &Content<'_>,
    path: &RelPath,
    blob: BlobHash,
) -> Result<Option<String>> {
    if content.is_gone(blob) {
        return Ok(None);
    }
    let bytes = content.blob(blob)?;
    Ok(text_of(path, &bytes).map(|text| with_line_feeds(&text).into_owned()))
}

/// Returns the index of the text among `gone` that `new` is a renamed copy of, if any is alike enough.
pub(crate) fn renamed_from<'t>(new: &str, gone: impl Iterator<Item = &'t str>) -> Option<usize> {
    let scores = gone.map(|old| similarity(old, new)).enumerate();
    let best = scores.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
    best.filter(|(_, score)| *score >= RENAME_SIMILARITY).map(|(index, _)| index)
}
