//! The improvement loop, which drafts and tests changes to one skill.
//!
//! It measures a baseline, and then runs rounds of four steps: the executor runs the training cases
//! (`measure`), the maintainer updates the wiki and the proposer drafts a candidate (`roles`), and
//! the candidate is validated and judged by the gate (this file). Before anyone drafts, `diagnosis` asks
//! whether the skill is at fault at all, and `attribution` records it if not.
//!
//! Each finished step is a record, so the ledger alone says where to resume.

mod advisers;
mod attribution;
mod diagnosis;
pub(super) mod measure;
pub(super) mod report;
pub(super) mod roles;

use std::path::Path;

use evoledger_projections::{Finished, Loop, LoopStep, State, Violation};
use evoledger_schemas::evidence::{Finding, Verdict};
use evoledger_schemas::learning::{LoopStarted, RoundEnded, Turn};
use evoledger_schemas::payload::Basis;
use evoledger_schemas::{CandidateId, EpisodeId, SkillId, limits};
use serde_json::json;

use self::diagnosis::Trace;
use self::measure::bench_for;
use self::report::{Evolved, LoopEntry, last_loop_entry, loop_result};
use crate::error::{Error, ErrorCode, ErrorKind, Refusal, Result};
use crate::evidence::{Journal, Replay, Replayed, journal_for, require_trust, run_replay};
use crate::project::{Keyring, Project, Snapshot, scratch_dir, skill_label};
use crate::skills::Approval;
use crate::transaction::{Plan, write_one};
use crate::views::{candidate_summary, scorecard_notes};

/// How to run a loop.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Evolve {
    /// The skill. By default, the episode's.
    pub skill: Option<String>,
    /// The episode that its candidates belong to. The loop ends when that does.
    pub episode: Option<EpisodeId>,
    /// How many rounds.
    pub rounds: u32,
    /// Whether to approve, as the signer, what the gate accepts. If not, the loop waits there.
    pub approve: bool,
    /// Whether to start a new loop even if the last one is unfinished.
    pub fresh: bool,
    /// Whether to propose the skill distilled into a gene, in place of a mended one.
    pub distil: bool,
    /// The executor, the scorer, the maintainer and the proposer.
    pub roles: Replay,
}

/// A loop under way.
struct Driver<'a> {
    project: &'a Project,
    skill: SkillId,
    how: &'a Evolve,
    settings: Replay,
    scratch: &'a Path,
    warnings: Vec<String>,
}

/// What a loop must do next: take a step of a round, wait for a decision on a candidate, or stop.
enum Due {
    Step(u32, LoopStep),
    Wait(CandidateId),
    Nothing,
}

impl Project {
    /// Runs or resumes a skill's loop, and returns where it stands. `on_step` is called after each
    /// step.
    pub fn evolve(&self, how: &Evolve, mut on_step: impl FnMut(&LoopEntry)) -> Result<Evolved> {
        // Each step is its own request, and the ledger already keeps it from being taken twice.
        let project = &self.without_request_id();
        let settings = Replay { ratings: None, audit: None, ..how.roles.completed(project)? };
        let needs_model =
            settings.maintainer.is_empty() || settings.proposer.is_empty() || how.distil;
        if needs_model && settings.of_adviser().runners() == 0 {
            let hint = "give --agent, --endpoint or --judge, or both --maintainer COMMAND and --proposer COMMAND";
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "a loop needs a model, or a maintainer and a proposer",
                hint,
            ));
        } else if !(1..=limits::ROUNDS).contains(&how.rounds) {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("a loop has 1 to {} rounds", limits::ROUNDS),
                "give --rounds N",
            ));
        }
        let (skill, (path, _)) = project.read(|snapshot| {
            let skill = skill_to_evolve(snapshot, how, &settings)?;
            Ok((skill, journal_for(snapshot, &json!(["loop", skill]), &settings)))
        })?;
        require_trust(project, &settings)?;
        // Holding this journal open keeps a second loop from running on the same skill.
        let _only_loop = Journal::open(&path, String::new(), project.env.durability())?;
        let resumed =
            !write_one(project, "evolve", |snapshot| start_loop(snapshot, skill, how))?.recorded;

        let scratch = scratch_dir()?;
        let mut driver =
            Driver { project, skill, how, settings, scratch: scratch.path(), warnings: Vec::new() };
        let waiting = loop {
            match project.read(|snapshot| next_due(snapshot, skill))? {
                Due::Step(round, step) => driver.take_step(round, step)?,
                Due::Wait(id) if driver.approve(id)? => continue,
                Due::Wait(id) => break Some(id),
                Due::Nothing => break None,
            }
            if let Some(entry) = project.read(|snapshot| last_loop_entry(snapshot, skill))? {
                on_step(&entry);
            }
        };
        project.read(|snapshot| {
            loop_result(snapshot, skill, resumed, waiting, driver.warnings.clone())
        })
    }
}

impl Driver<'_> {
    /// Whether the loop looks into its training failures. An episode has done that already.
    fn diagnoses(&self) -> bool {
        self.how.episode.is_none() && !self.how.distil
    }

    /// Runs one step of a round, and records it.
    fn take_step(&mut self, round: u32, step: LoopStep) -> Result<()> {
        // One role could have rewritten another's script, the scorer's for instance.
        require_trust(self.project, &self.settings)?;
        match step {
            LoopStep::Baseline | LoopStep::Training => self.measure(round),
            LoopStep::Wiki => self.maintain(round),
            LoopStep::Proposal => self.propose(round),
            _ => self.validate(round),
        }
    }

    /// Scores the round's candidate, if there is one, and records the end of the round.
    fn validate(&mut self, round: u32) -> Result<()> {
        let id = self.project.read(|snapshot| {
            Ok(latest_loop(snapshot, self.skill)?
                .latest(LoopStep::Proposal)
                .and_then(|p| p.candidate))
        })?;
        if let Some(id) = id {
            self.gather_evidence(id)?;
            self.reject_if_gate_rejects(id)?;
        }
        let ended = write_one(self.project, "evolve", |snapshot| {
            let pools = id
                .and_then(|id| snapshot.state.comparison(snapshot.state.candidate(id)?))
                .into_iter()
                .flat_map(|c| &c.pools);
            let mut agents = Vec::new();
            for card in pools.flat_map(|pool| snapshot.state.scorecards(pool)) {
                agents.extend(scorecard_notes(snapshot, card.recorded.notes)?.agents);
            }
            Ok(Plan::of(RoundEnded { turn: loop_turn(snapshot, self.skill, round, agents)? }))
        });
        ended.map(drop)
    }

    /// Replays the candidate, at most twice. The second replay is to confirm a drop on a critical
    /// case, or to repeat a trial that failed.
    fn gather_evidence(&mut self, id: CandidateId) -> Result<()> {
        for round in 0..2 {
            let candidate = self
                .project
                .read(|snapshot| candidate_summary(snapshot, snapshot.candidate(id)?))?;
            let lacks = candidate.verdict_reason.is_none_or(|why| {
                matches!(why, Finding::CriticalUnconfirmed | Finding::IncompleteCases)
            });
            // An agent's report does not stand in for the loop's own run. If the loop is that agent, the
            // replay finds nothing left to do.
            if !((lacks || (candidate.reported && round == 0)) && candidate.status.is_pending()) {
                break;
            }
            match run_replay(self.project, id, &self.settings) {
                Ok(Replayed::Scored(scored)) => self.warnings.extend(scored.receipt.warnings),
                Err(error) if error.is(ErrorCode::RiskNotAccepted) => {
                    self.warnings.push(format!("{error}; it was not run, and waits for a person"));
                    break;
                }
                Err(error) if !error.is(ErrorCode::NoChange) => return Err(error),
                _ => break,
            }
        }
        Ok(())
    }

    /// Rejects the candidate if that is the gate's verdict, which clears it from the inbox. This
    /// happens only when a person runs the loop, since an agent may not reject.
    fn reject_if_gate_rejects(&mut self, id: CandidateId) -> Result<()> {
        let finding = self.project.read(|snapshot| {
            let state = snapshot.state;
            let candidate = snapshot.candidate(id)?;
            let signer = Keyring::new(&self.project.env).member(state)?.name;
            let may = candidate.outcome.is_none()
                && state.safeguards(&candidate.change).allows(self.project.env.channel)
                && state.members().any(|m| m.name == signer && m.is_person());
            Ok(state
                .verdict_of(candidate)
                .filter(|verdict| !verdict.is_reported)
                .map(|verdict| verdict.reason)
                .filter(|why| may && why.verdict() == Verdict::Reject))
        })?;
        let reason = finding.map(|finding| format!("The gate's verdict is reject ({finding})."));
        reason.map_or(Ok(()), |reason| self.project.reject(&[id], Some(&reason)).map(drop))
    }

    /// Approves the candidate if the loop was told to, and returns whether it went live. The
    /// approval is checked like any other, and a refusal becomes a warning.
    fn approve(&mut self, id: CandidateId) -> Result<bool> {
        match self.how.approve.then(|| self.project.approve(&Approval::of([id]))).transpose() {
            Ok(receipt) => Ok(receipt
                .is_some_and(|receipt| receipt.candidates.iter().all(|c| !c.status.is_pending()))),
            Err(error) if error.kind() == ErrorKind::Refused => {
                self.warnings.push(format!("{id} was not approved: {error}"));
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}

/// Returns the loop's latest candidate if it lacks only an approval or an attestation. The loop
/// waits for it, since a further round would be drafted on a version that is about to be replaced.
fn awaited_candidate(state: &State, run: &Loop) -> Option<CandidateId> {
    let candidate = state.candidate(run.latest(LoopStep::Proposal)?.candidate?)?;
    let is_ready =
        state.basis(candidate) != Basis::Override || state.is_promising(candidate) == Some(true);
    (is_ready && state.status(candidate).is_pending()).then_some(candidate.id)
}

/// Returns the skill's latest loop, which must exist.
fn latest_loop<'a>(snapshot: &Snapshot<'a>, skill: SkillId) -> Result<&'a Loop> {
    snapshot.state.last_loop(skill).ok_or_else(Error::inconsistent)
}

/// Returns the trials of a baseline or a training run.
fn traces_of(snapshot: &Snapshot<'_>, step: &Finished) -> Result<Vec<Trace>> {
    let file =
        step.measured.as_ref().map(|it| snapshot.content.blob_or_nothing(it.file)).transpose()?;
    let file = file.unwrap_or_default();
    Ok(serde_json::Deserializer::from_slice(&file).into_iter().map_while(Result::ok).collect())
}

/// Returns the skill that the loop is for. It also checks for whatever would stop the loop later,
/// before any run is paid for.
fn skill_to_evolve(snapshot: &Snapshot<'_>, how: &Evolve, settings: &Replay) -> Result<SkillId> {
    let episode = how.episode.map(|id| snapshot.episode(id)).transpose()?;
    let id = snapshot
        .optional_skill(how.skill.as_deref())?
        .or(episode.and_then(|episode| episode.skill));
    let skill = snapshot.skill(id.ok_or_else(|| {
        Error::input(ErrorCode::InvalidInput, "no skill was named", "name a live one")
    })?)?;
    let name = skill_label(snapshot.state, &skill.place);
    match episode {
        _ if skill.version.is_none() => return Err(Refusal::NotLive(name).into()),
        Some(episode) => snapshot
            .state
            .takes_candidate(episode, id)
            .map_err(|why| Violation::Episode(episode.id, why))?,
        None if snapshot.state.policy(&skill.place).require_contract => {
            return Err(Refusal::ContractRequired(name).into());
        }
        None => {}
    }
    (0..=1).try_for_each(|round| bench_for(snapshot, skill.id, round, settings).map(drop))?;
    Ok(skill.id)
}

/// Plans the record that starts a loop. The plan is empty if the last loop is to be resumed.
fn start_loop(snapshot: &Snapshot<'_>, skill: SkillId, how: &Evolve) -> Result<Plan> {
    let last = snapshot
        .state
        .last_loop(skill)
        .filter(|run| !how.fresh && run.started.episode == how.episode);
    let rounds = how.rounds;
    let episode = how.episode;
    Ok(match last {
        Some(run) if run.next_step().is_some() && run.started.rounds != rounds => {
            let message = format!(
                "the loop from seq {} has {} rounds, and is unfinished",
                run.seq, run.started.rounds
            );
            let hint =
                format!("go on with --rounds {}, or start again with --fresh", run.started.rounds);
            return Err(Error::input(ErrorCode::InvalidInput, message, hint));
        }
        Some(run)
            if run.next_step().is_some() || awaited_candidate(snapshot.state, run).is_some() =>
        {
            Plan::default()
        }
        _ => Plan::of(LoopStarted { skill, episode, rounds }),
    })
}

fn next_due(snapshot: &Snapshot<'_>, skill: SkillId) -> Result<Due> {
    let state = snapshot.state;
    let run = latest_loop(snapshot, skill)?;
    let episode = run.started.episode.and_then(|id| state.episode(id));
    Ok(match (run.next_step(), awaited_candidate(state, run)) {
        (Some((round, step @ LoopStep::Validation)), _) => Due::Step(round, step),
        (_, Some(id)) => Due::Wait(id),
        _ if episode.is_some_and(|episode| !state.takes_candidates(episode)) => Due::Nothing,
        (next, _) => next.map_or(Due::Nothing, |(round, step)| Due::Step(round, step)),
    })
}

/// Returns the part that every step's event has: the skill, the round and the agents that took
/// part.
fn loop_turn(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    round: u32,
    mut agents: Vec<String>,
) -> Result<Turn> {
    agents.sort();
    agents.dedup();
    let agents =
        (!agents.is_empty()).then(|| snapshot.content.add_document(&agents)).transpose()?;
    Ok(Turn { skill, round, agents })
}
