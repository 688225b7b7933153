//! The improvement loop's measuring steps. The executor runs the live version alone: on the
//! validation cases for the baseline (round 0), and on the training cases in each later round.

use std::collections::BTreeSet;
use std::sync::Arc;

use evoledger_formats::message::quoted;
use evoledger_schemas::SkillId;
use evoledger_schemas::evidence::{Arm, Slice, sum};
use evoledger_schemas::learning::SkillMeasured;
use serde_json::json;

use super::diagnosis::{Trace, cause_of};
use super::{Driver, latest_loop, loop_turn};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::evidence::{Attempt, Bench, Entry, Journal, Replay, agents, journal_for};
use crate::project::{Snapshot, skill_label};
use crate::transaction::{Plan, write_one};

/// How many of a training run's failing cases are looked into.
const DIAGNOSED_CASES: usize = 8;
/// How often each of those is run again, to see whether its failure recurs.
const RERUNS: usize = 2;
/// Those further trials are numbered in steps of this, clear of every round's own.
const PROBE_TRIALS: usize = 1_000_000;

impl Driver<'_> {
    /// Runs the live version on the round's cases, and records the scores and outputs. Answers are
    /// saved in a journal as they arrive, so an interrupted step does not pay for them again.
    pub(super) fn measure(&mut self, round: u32) -> Result<()> {
        let project = self.project;
        let settings = &self.settings;
        let (bench, name, version, at_the_cap, (path, runner)) = project.read(|snapshot| {
            let skill = snapshot.skill(self.skill)?;
            let mut bench = bench_for(snapshot, self.skill, round, settings)?;
            let version = skill
                .version
                .ok_or_else(|| Refusal::NotLive(skill_label(snapshot.state, &skill.place)))?;
            let at_the_cap = bench.set_cap(settings, &snapshot.state.policy(&skill.place));
            bench.runner.set_arm(
                snapshot,
                Arm::Incumbent,
                (skill.id, &skill.place, Some(version)),
                self.scratch,
            )?;
            let work =
                json!([latest_loop(snapshot, self.skill)?.seq, round, version, bench.scorer_name]);
            Ok((
                Arc::new(bench),
                skill.place.name().to_owned(),
                version,
                at_the_cap,
                journal_for(snapshot, &work, settings),
            ))
        })?;
        // Trials are numbered across rounds, so that each round has seeds of its own.
        let trials = settings.trials.unwrap_or(1) as usize;
        let trials = round as usize * trials..(round as usize + 1) * trials;
        let attempts = trials.flat_map(|trial| {
            bench.cases.keys().map(move |&case| Attempt { case, trial, arm: Arm::Incumbent })
        });
        let attempts: Vec<_> = attempts.collect();

        let mut journal = Journal::open(&path, runner, project.env.durability())?;
        let drive = |attempts: &[Attempt], journal: &mut Journal| -> Result<Vec<Entry>> {
            let shortfall = bench.drive(attempts, journal, &project.env)?;
            let (message, hint) = match shortfall.scorer_failure {
                _ if shortfall.capped => (
                    "the step is unfinished, and its answers are saved".into(),
                    at_the_cap.as_str(),
                ),
                Some(why) => (
                    format!("the scorer failed: {why}"),
                    "put it right and run this again; the answers are saved",
                ),
                None => {
                    return Ok(attempts
                        .iter()
                        .filter_map(|it| journal.get(*it).cloned())
                        .collect());
                }
            };
            Err(Error::input(ErrorCode::RunnerFailed, message, hint))
        };
        let entries = drive(&attempts, &mut journal)?;
        let failure = entries.iter().find_map(|entry| entry.answer.output.clone().err());
        if let Some(why) =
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

        let task_of = |entry: &Entry| &bench.cases[&entry.attempt.case];
        let mut traces: Vec<_> =
            entries.iter().map(|entry| Trace::of(task_of(entry), entry)).collect();
        let mut probes = Vec::new();
        if round > 0 && self.diagnoses() {
            let mut seen = BTreeSet::new();
            let failed = entries
                .iter()
                .zip(&mut traces)
                .filter(|(it, trace)| trace.failed && seen.insert(it.attempt.case));
            let failed: Vec<_> = failed.take(DIAGNOSED_CASES).collect();
            let again = |entry: &Entry, nth: usize| Attempt {
                trial: entry.attempt.trial + (nth + 1) * PROBE_TRIALS,
                ..entry.attempt
            };
            // The first probe has the scorer look at the same answer again. The others run the case again.
            let mut attempts = Vec::new();
            for (entry, _) in &failed {
                if journal.get(again(entry, 0)).is_none() {
                    journal.answered(again(entry, 0), entry.answer.free_copy())?;
                }
                attempts.extend((0..=RERUNS).map(|nth| again(entry, nth)));
            }
            probes = drive(&attempts, &mut journal)?;
            for ((entry, trace), probes) in failed.into_iter().zip(probes.chunks(RERUNS + 1)) {
                let probes: Vec<_> =
                    probes.iter().map(|probe| Trace::of(task_of(probe), probe)).collect();
                trace.cause =
                    Some(cause_of(&task_of(entry).1, &name, trace, &probes[0], &probes[1..]));
            }
        }
        let file: String = traces.iter().map(|trace| format!("{}\n", json!(trace))).collect();
        write_one(project, "evolve", |snapshot| {
            let measured = SkillMeasured {
                turn: loop_turn(snapshot, self.skill, round, agents(entries.iter()))?,
                version,
                scores: entries.iter().map(|entry| (entry.attempt.case, entry.score())).collect(),
                cost: sum(entries
                    .iter()
                    .chain(&probes)
                    .flat_map(|entry| [entry.answer.cost, entry.scoring_cost])),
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
    let mut bench = Bench::new(snapshot, settings)?;
    bench.take_cases(snapshot, skill, None, None)?;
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
