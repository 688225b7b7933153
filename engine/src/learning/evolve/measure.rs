//! The improvement loop's measuring steps. The executor runs the live version alone: on the
//! validation cases for the baseline (round 0), and on the training cases in each later round.

use std::sync::Arc;

use evoledger_formats::message::quoted;
use evoledger_schemas::SkillId;
use evoledger_schemas::evidence::{Arm, Slice, sum};
use evoledger_schemas::learning::SkillMeasured;
use serde_json::json;

use super::{Driver, latest_loop, loop_turn};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::evidence::{
    Attempt, Bench, Entry, Journal, Replay, agents, frozen_tasks, journal_for, write_out,
};
use crate::project::{Snapshot, skill_label};
use crate::transaction::{Plan, write_one};

impl Driver<'_> {
    /// Runs the live version on the round's cases, and records the scores and outputs. Answers are
    /// saved in a journal as they arrive, so an interrupted step does not pay for them again.
    pub(super) fn measure(&mut self, round: u32) -> Result<()> {
        let project = self.project;
        let settings = &self.settings;
        let (bench, version, at_the_cap, (path, runner)) = project.read(|snapshot| {
            let skill = snapshot.skill(self.skill)?;
            let mut bench = bench_for(snapshot, self.skill, round, settings)?;
            let version = skill
                .version
                .ok_or_else(|| Refusal::NotLive(skill_label(snapshot.state, &skill.place)))?;
            let at_the_cap = bench.set_cap(settings, &snapshot.state.policy(&skill.place));
            bench.skills[0] = Some(write_out(snapshot, skill.place.name(), version, self.scratch)?);
            let work =
                json!([latest_loop(snapshot, self.skill)?.seq, round, version, bench.scorer_name]);
            Ok((Arc::new(bench), version, at_the_cap, journal_for(snapshot, &work, settings)))
        })?;
        // Trials are numbered across rounds, so that each round has seeds of its own.
        let trials = settings.trials.unwrap_or(1) as usize;
        let trials = round as usize * trials..(round as usize + 1) * trials;
        let attempts = trials.flat_map(|trial| {
            bench.cases.keys().map(move |&case| Attempt { case, trial, arm: Arm::Incumbent })
        });
        let attempts: Vec<_> = attempts.collect();

        let mut journal = Journal::open(&path, runner, project.env.durability())?;
        let shortfall = bench.drive(&attempts, &mut journal, &project.env)?;
        let entries: Vec<Entry> =
            attempts.iter().filter_map(|attempt| journal.get(*attempt).cloned()).collect();
        let failure = entries.iter().find_map(|entry| entry.answer.output.clone().err());
        if shortfall.capped {
            return Err(Error::input(
                ErrorCode::RunnerFailed,
                "the step is unfinished, and its answers are saved",
                at_the_cap,
            ));
        } else if let Some(why) = shortfall.scorer_failure {
            return Err(Error::input(
                ErrorCode::RunnerFailed,
                format!("the scorer failed: {why}"),
                "put it right and run this again; the answers are saved",
            ));
        } else if let Some(why) =
            failure.as_ref().filter(|_| entries.iter().all(|entry| entry.mark.is_none()))
        {
            journal.forget(|_| true)?;
            return Err(Error::input(
                ErrorCode::RunnerFailed,
                format!("every trial failed: {why}"),
                "put the executor right and run this again",
            ));
        }
        self.warnings.extend(failure.map(|why| format!("some trials were errors, such as: {why}")));

        let score = |entry: &Entry| entry.mark.as_ref().map(|(_, score)| *score);
        let lines = entries.iter().map(|entry| {
            let (label, task) = &bench.cases[&entry.attempt.case];
            let output = &entry.answer.output;
            let expected = task.expected.as_ref().or(task.equals.as_ref());
            let line = json!({
                "case": label, "input": task.input, "expected": expected, "score": score(entry),
                "output": output.as_ref().ok(), "error": output.as_ref().err(),
            });
            format!("{line}\n")
        });
        let file: String = lines.collect();
        write_one(project, "evolve", |snapshot| {
            let measured = SkillMeasured {
                turn: loop_turn(snapshot, self.skill, round, agents(entries.iter()))?,
                version,
                scores: entries.iter().map(|entry| (entry.attempt.case, score(entry))).collect(),
                cost: sum(entries.iter().flat_map(|entry| [entry.answer.cost, entry.scoring_cost])),
                file: snapshot.content.add_bytes(file.clone().into_bytes()),
            };
            Ok(Plan::of(measured))
        })?;
        journal.forget(|_| true)
    }
}

/// Returns the runner and the cases for a round, and fails if there are no cases.
///
/// Round 0 gets the validation cases. Later rounds train on the trigger slice, the cases that
/// candidates are drafted from, because the gate gives no weight to what a proposer has seen.
pub(super) fn bench_for(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    round: u32,
    settings: &Replay,
) -> Result<Bench> {
    let mut bench = Bench::new(snapshot.project, settings)?;
    bench.cases = frozen_tasks(snapshot, skill, None, &bench.scorer)?;
    let is_trigger =
        |id| snapshot.state.case(skill, id).is_some_and(|case| case.traits.slice == Slice::Trigger);
    bench.cases.retain(|id, _| is_trigger(*id) == (round > 0));
    if bench.cases.is_empty() {
        let name = skill_label(snapshot.state, &snapshot.skill(skill)?.place);
        let (what, slice) = if round > 0 { ("train", "trigger") } else { ("validate", "held_out") };
        let hint = format!(
            "freeze some with `slice: {slice}`: `evoledger cases freeze {} FILE`",
            quoted(&name)
        );
        return Err(Error::input(
            ErrorCode::NotFound,
            format!("{name} has no frozen cases to {what} on"),
            hint,
        ));
    }
    Ok(bench)
}
