//! Improvement loops, and how far each has come.

use evoledger_schemas::learning::{LoopStarted, SkillMeasured, Turn};
use evoledger_schemas::{CandidateId, ProseHash, Seq, SkillId};
use serde::{Deserialize, Serialize};

use crate::State;

/// A step of a loop. The baseline is taken once, and the rest in every round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LoopStep {
    /// The executor runs the live version on the validation cases.
    Baseline,
    /// The executor runs the live version on the training cases.
    Training,
    /// The maintainer updates the wiki.
    Wiki,
    /// The proposer drafts a candidate, or does not.
    Proposal,
    /// The candidate is replayed, and the gate judges it.
    Validation,
}

const ROUND: [LoopStep; 4] =
    [LoopStep::Training, LoopStep::Wiki, LoopStep::Proposal, LoopStep::Validation];

/// One skill's loop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    /// The record that started the loop.
    pub seq: Seq,
    /// The event that started the loop.
    pub started: LoopStarted,
    /// The steps that are finished.
    pub steps: Vec<Finished>,
}

/// A finished step of a loop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    /// The record that finished the step.
    pub seq: Seq,
    /// The step's round; 0 for the baseline.
    pub round: u32,
    /// Which step it was.
    pub step: LoopStep,
    /// The ids that the host reported for the agents that took the step.
    pub agents: Option<ProseHash>,
    /// The results, if the step was the baseline or training.
    pub measured: Option<SkillMeasured>,
    /// The candidate, if the step proposed one.
    pub candidate: Option<CandidateId>,
    /// Why the proposer changed nothing, if it did not.
    pub reason: Option<ProseHash>,
}

impl Loop {
    /// The round and step that are due, unless the loop is finished.
    pub fn next_step(&self) -> Option<(u32, LoopStep)> {
        let Some(done) = self.steps.len().checked_sub(1) else {
            return Some((0, LoopStep::Baseline));
        };
        let round = u32::try_from(done / ROUND.len() + 1).ok()?;
        (round <= self.started.rounds).then_some((round, ROUND[done % ROUND.len()]))
    }

    /// The latest finished step of a kind.
    pub fn latest(&self, step: LoopStep) -> Option<&Finished> {
        self.steps.iter().rfind(|finished| finished.step == step)
    }
}

impl State {
    /// A skill's latest loop.
    pub fn last_loop(&self, skill: SkillId) -> Option<&Loop> {
        self.files.get(skill.index())?.loops.iter_from(0).next_back()
    }

    pub(crate) fn start_loop(&mut self, seq: Seq, started: &LoopStarted) -> Option<()> {
        let run = Loop { seq, started: started.clone(), steps: Vec::new() };
        self.files.get_mut(started.skill.index())?.loops.push(run);
        Some(())
    }

    /// Finishes the step that is due in a skill's loop, and returns it for its results to be added.
    pub(crate) fn finish_turn(&mut self, seq: Seq, turn: Turn) -> Option<&mut Finished> {
        let run = self.files.get_mut(turn.skill.index())?.loops.last_mut()?;
        let (round, step) = run.next_step()?;
        run.steps.push(Finished {
            seq,
            round,
            step,
            agents: turn.agents,
            measured: None,
            candidate: None,
            reason: None,
        });
        run.steps.last_mut()
    }
}
