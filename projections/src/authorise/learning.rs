//! Whether events about the wiki, loops, capsules and labels fit the state.

use evoledger_schemas::learning::{
    CapsuleRecorded, LabelRecorded, LockedResult, LoopStarted, PatternNoted, PatternRetired,
    ProposerAnswered, RoundEnded, SkillMeasured, Subject, Turn, WikiMaintained,
};
use evoledger_schemas::{Event, limits};

use super::changes::require_of_skill;
use super::evidence::check_score;
use super::{Check, Checker, require, require_some};
use crate::violation::{LabelFault, List, Object, SkillFault};
use crate::{LoopStep, Violation};

impl Checker<'_> {
    /// A pattern rewrites a known one or takes the next id. `earlier` is the record's events so
    /// far.
    pub(super) fn check_pattern_noted(&self, noted: &PatternNoted, earlier: &[Event]) -> Check {
        let pattern = noted.pattern;
        let mut next = self.state.next_pattern().index();
        for event in earlier {
            if let Event::PatternNoted(other) = event {
                next = next.max(other.pattern.index() + 1);
            }
        }
        require(pattern.index() <= next, || Violation::NotNextId(Object::Pattern(pattern)))?;
        require_some(&noted.cites, List::Citations)?;
        for &seq in &noted.cites {
            require(self.state.is_citable(seq), || Violation::Uncitable { pattern, seq })?;
        }
        self.check_skill_if_any(noted.skill)
    }

    pub(super) fn check_pattern_retired(&self, retired: &PatternRetired) -> Check {
        let pattern = retired.pattern;
        let known =
            self.state.pattern(pattern).ok_or(Violation::NoSuch(Object::Pattern(pattern)))?;
        known.retired.map_or(Ok(()), |(seq, _)| Err(Violation::RetiredAlready { pattern, seq }))
    }

    pub(super) fn check_loop_started(&self, started: &LoopStarted) -> Check {
        let LoopStarted { skill, episode, rounds } = *started;
        let place = &self.skill(skill)?.place;
        let is_in_range = (1..=limits::ROUNDS).contains(&rounds);
        require_of_skill(place, is_in_range, SkillFault::LoopRounds(rounds))?;
        episode.map_or(Ok(()), |id| self.episode(id).map(drop))
    }

    /// Checks that `step` is what the skill's loop needs next.
    fn check_turn(&self, turn: Turn, step: LoopStep) -> Check {
        let place = &self.skill(turn.skill)?.place;
        let due = self.state.last_loop(turn.skill).and_then(|run| run.next_step());
        let is_due = due == Some((turn.round, step));
        require_of_skill(place, is_due, SkillFault::LoopStepNotDue(turn.round))
    }

    pub(super) fn check_measurement(&self, measured: &SkillMeasured) -> Check {
        let turn = measured.turn;
        self.check_turn(
            turn,
            if turn.round == 0 { LoopStep::Baseline } else { LoopStep::Training },
        )?;
        for &(case, score) in &measured.scores {
            self.check_unlocked(turn.skill, None, case)?;
            check_score(case, score)?;
        }
        Ok(())
    }

    pub(super) fn check_wiki_maintained(&self, maintained: &WikiMaintained) -> Check {
        self.check_turn(maintained.turn, LoopStep::Wiki)
    }

    /// A proposer names the first candidate for its skill among `earlier`, the record's events so
    /// far, or none if there is none.
    pub(super) fn check_proposer(&self, answer: &ProposerAnswered, earlier: &[Event]) -> Check {
        self.check_turn(answer.turn, LoopStep::Proposal)?;
        let skill = self.skill(answer.turn.skill)?;
        let proposed = earlier.iter().find_map(|event| {
            let Event::CandidateProposed(proposed) = event else { return None };
            (proposed.change.skill == skill.id).then_some(proposed.candidate)
        });
        require_of_skill(&skill.place, answer.candidate == proposed, SkillFault::LoopCandidate)
    }

    pub(super) fn check_round_ended(&self, ended: &RoundEnded) -> Check {
        self.check_turn(ended.turn, LoopStep::Validation)
    }

    pub(super) fn check_capsule(&self, capsule: &CapsuleRecorded) -> Check {
        let place = &self.skill(capsule.skill)?.place;
        let promoted = self.state.promoted_as(capsule.skill).and_then(|it| it.change.version);
        require_of_skill(place, promoted == Some(capsule.version), SkillFault::CapsuleNotPromoted)?;
        let is_in_range = capsule.score > 0.0 && capsule.score <= 1.0;
        require_of_skill(place, is_in_range, SkillFault::CapsuleScore)?;
        require_some(&capsule.evidence, List::Evidence)
    }

    pub(super) fn check_label(&self, label: &LabelRecorded) -> Check {
        let subject = match label.subject {
            Subject::Episode(id) => Object::Episode(id),
            Subject::Candidate(id) => Object::Candidate(id),
        };
        let require_of_label =
            |holds, fault| require(holds, || Violation::Label(subject.clone(), fault));
        require_of_label(
            label.locked.is_none_or(LockedResult::is_in_range),
            LabelFault::OutOfRange,
        )?;
        match label.subject {
            Subject::Episode(id) => {
                self.episode(id)?;
                require_of_label(label.locked.is_none(), LabelFault::LockedResultOfEpisode)
            }
            Subject::Candidate(id) => {
                let Some(remit) = &self.candidate(id)?.remit else { return Ok(()) };
                let fits = label.oracle.is_none() && label.condition.is_none();
                require_of_label(fits, LabelFault::BelongsOnEpisode(remit.episode))
            }
        }
    }
}
