//! The report of an improvement loop: its finished steps, and what it is waiting for.

use evoledger_projections::gate::mean;
use evoledger_projections::{Finished, Loop, LoopStep};
use evoledger_schemas::episode::Cause;
use evoledger_schemas::{CandidateId, EpisodeId, Seq, SkillId};
use serde::Serialize;

use super::attribution::episode_for;
use super::diagnosis::blamed_in;
use super::{latest_loop, traces_of};
use crate::error::Result;
use crate::project::Snapshot;
use crate::views::{CandidateSummary, candidate_summary};

/// A loop as it stands.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evolved {
    /// The skill.
    pub skill: String,
    /// The record that started the loop.
    pub started: Seq,
    /// The ledger's last record.
    pub seq: Seq,
    /// Whether the loop had begun before this call.
    pub resumed: bool,
    /// How many rounds it is to have.
    pub rounds: u32,
    /// How many rounds are finished.
    pub rounds_done: u32,
    /// The candidate that waits for a person's decision. After that, the same call resumes the
    /// loop.
    pub waiting: Option<CandidateId>,
    /// Its finished steps.
    pub steps: Vec<LoopEntry>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// One finished step of a loop.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LoopEntry {
    /// Its record.
    pub seq: Seq,
    /// Its round; 0 for the baseline.
    pub round: u32,
    /// Which step.
    pub step: LoopStep,
    /// The ids of the agents in its role, as the host reported them. Nothing checks them.
    pub agents: Vec<String>,
    /// For the baseline and training, the mean score; for a validation, the mean gain.
    pub mean: Option<f64>,
    /// For training, what its failures are blamed on, if they were looked into.
    pub cause: Option<Cause>,
    /// For training, the episode that records that, unless it is the skill.
    pub episode: Option<EpisodeId>,
    /// For a wiki step, how many patterns it wrote that have not been rewritten since.
    pub patterns: usize,
    /// For a proposal or a validation, the candidate as it stands now.
    pub candidate: Option<CandidateSummary>,
    /// For a proposal, its rationale, or why there was no action.
    pub reason: Option<String>,
}

pub(super) fn last_loop_entry(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
) -> Result<Option<LoopEntry>> {
    let run = latest_loop(snapshot, skill)?;
    run.steps.last().map(|step| loop_entry(snapshot, run, step)).transpose()
}

/// Returns the report of the skill's latest loop. It adds a warning if one agent both ran held-out
/// cases and advised on the skill, since that agent could leak their answers.
pub(super) fn loop_result(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    resumed: bool,
    waiting: Option<CandidateId>,
    mut warnings: Vec<String>,
) -> Result<Evolved> {
    let run = latest_loop(snapshot, skill)?;
    let steps =
        run.steps.iter().map(|step| loop_entry(snapshot, run, step)).collect::<Result<Vec<_>>>()?;
    let agents_in = |wanted: [LoopStep; 2]| {
        steps
            .iter()
            .filter(move |entry| wanted.contains(&entry.step))
            .flat_map(|entry| &entry.agents)
    };
    let has_validated = |id: &&String| {
        agents_in([LoopStep::Baseline, LoopStep::Validation]).any(|other| other == *id)
    };
    let shared = agents_in([LoopStep::Wiki, LoopStep::Proposal]).find(has_validated);
    warnings.extend(shared.map(|id| {
        format!(
            "the agent {id} both ran held-out cases and advised on the skill; give each role \
                 a fresh context"
        )
    }));
    let mut seen = std::collections::BTreeSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));
    Ok(Evolved {
        skill: snapshot.skill_name(Some(skill)).unwrap_or_default(),
        started: run.seq,
        seq: snapshot.state.seq(),
        resumed,
        rounds: run.started.rounds,
        rounds_done: run.latest(LoopStep::Validation).map_or(0, |step| step.round),
        waiting,
        steps,
        warnings,
    })
}

fn loop_entry(snapshot: &Snapshot<'_>, run: &Loop, step: &Finished) -> Result<LoopEntry> {
    let proposal = run.steps.iter().find(|other| {
        (other.round, other.step) == (step.round, LoopStep::Proposal) && other.seq <= step.seq
    });
    let candidate = proposal.and_then(|proposal| snapshot.state.candidate(proposal.candidate?));
    let (rationale, gain) = match step.step {
        LoopStep::Proposal => (candidate.and_then(|candidate| candidate.rationale), None),
        _ => (
            None,
            candidate.and_then(|c| {
                snapshot
                    .state
                    .scorecard(snapshot.state.verdict_of(c)?.scorecard?)?
                    .recorded
                    .result
                    .mean
            }),
        ),
    };
    let scores: Vec<_> = step
        .measured
        .iter()
        .flat_map(|measured| &measured.scores)
        .filter_map(|(_, score)| *score)
        .collect();
    let cause = blamed_in(&traces_of(snapshot, step)?);
    let episode = cause.map(|cause| episode_for(snapshot, run.started.skill, step.seq, cause));
    Ok(LoopEntry {
        cause,
        episode: episode.transpose()?.flatten(),
        seq: step.seq,
        round: step.round,
        step: step.step,
        agents: step
            .agents
            .map(|agents| snapshot.content.document(agents))
            .transpose()?
            .unwrap_or_default(),
        mean: mean(&scores).or(gain),
        patterns: snapshot.state.patterns().filter(|pattern| pattern.seq == step.seq).count(),
        candidate: candidate.map(|candidate| candidate_summary(snapshot, candidate)).transpose()?,
        reason: snapshot.content.optional_prose(step.reason.or(rationale))?,
    })
}
