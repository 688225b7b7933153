//! What outlives a candidate: patterns, people's feedback, and capsules.

use evoledger_schemas::learning::{CapsuleRecorded, FeedbackGiven, PatternNoted};
use evoledger_schemas::{CandidateId, PatternId, ProseHash, Seq, SkillId};
use serde::{Deserialize, Serialize};

use crate::{Candidate, Outcome, State};

/// A lesson, as it was last written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pattern {
    /// The record that last wrote the pattern.
    pub seq: Seq,
    /// The event in that record.
    pub noted: PatternNoted,
    /// The record that withdrew the pattern, and its reason.
    pub retired: Option<(Seq, ProseHash)>,
}

/// A validated run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Capsule {
    /// The record that holds the capsule.
    pub seq: Seq,
    /// The event in that record.
    pub recorded: CapsuleRecorded,
    /// The candidate that the version came from.
    pub candidate: CandidateId,
}

impl State {
    /// The pattern with this id.
    pub fn pattern(&self, id: PatternId) -> Option<&Pattern> {
        self.patterns.get(id.index())
    }

    /// The id that the next pattern will have.
    pub fn next_pattern(&self) -> PatternId {
        PatternId::from_index(self.patterns.len())
    }

    /// Every pattern, by id.
    pub fn patterns(&self) -> impl DoubleEndedIterator<Item = &Pattern> {
        self.patterns.iter_from(0)
    }

    /// All feedback, oldest first.
    pub fn feedback(&self) -> impl DoubleEndedIterator<Item = &(Seq, FeedbackGiven)> {
        self.feedback.iter_from(0)
    }

    /// Every capsule, oldest first.
    pub fn capsules(&self) -> impl Iterator<Item = &Capsule> {
        self.capsules.iter_from(0)
    }

    /// Whether a record holds evidence that a pattern may rest on. A withdrawn scorecard does not,
    /// and a locked test must teach the proposer nothing.
    pub fn is_citable(&self, seq: Seq) -> bool {
        self.record_info(seq).is_some_and(|(info, _)| info.is_evidence)
            && self.scorecard(seq).is_none_or(|card| card.voided.is_none())
    }

    /// The candidate whose promotion made a skill's live version.
    pub fn promoted_as(&self, skill: SkillId) -> Option<&Candidate> {
        let live = self.skill(skill)?.version?;
        let periods = self.periods(skill).rev().filter(|period| period.version == Some(live));
        let mut candidates = periods.filter_map(|period| self.candidate(period.candidate?));
        candidates.find(|c| {
            c.change.version == Some(live) && matches!(c.outcome, Some((Outcome::Promoted, _)))
        })
    }

    pub(crate) fn note_pattern(&mut self, seq: Seq, noted: &PatternNoted) {
        let pattern = Pattern { seq, noted: noted.clone(), retired: None };
        match self.patterns.get_mut(noted.pattern.index()) {
            Some(old) => *old = pattern,
            None => self.patterns.push(pattern),
        }
    }

    pub(crate) fn add_capsule(&mut self, seq: Seq, recorded: &CapsuleRecorded) {
        if let Some(candidate) = self.promoted_as(recorded.skill).map(|candidate| candidate.id) {
            self.capsules.push(Capsule { seq, recorded: recorded.clone(), candidate });
        }
    }
}
