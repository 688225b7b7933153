//! Collecting a replay's finished attempts from the journal, and turning them into a run that the
//! gate can judge.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::evals::Paired;
use evoledger_formats::transcript::{TRANSCRIPT, pack_transcript};
use evoledger_schemas::CaseId;
use evoledger_schemas::evidence::{Arm, sum};
use serde_json::json;

use super::drive::{Bench, Runner, Shortfall};
use super::journal::{Attempt, Entry, Journal};
use crate::error::{Error, ErrorCode};

/// The attempts that are ready to go on record.
pub(super) struct Harvest {
    finished: BTreeMap<Attempt, Entry>,
    /// The cases that still have an unfinished attempt.
    owed: BTreeSet<CaseId>,
}

impl Harvest {
    /// A trial goes on record once both arms have finished it. Trials are numbered by how many came
    /// before, so none goes ahead of an unfinished one.
    pub(super) fn of(attempts: &[Attempt], journal: &Journal) -> Self {
        let mut finished = BTreeMap::new();
        let mut owed = BTreeSet::new();
        for (case, trial) in attempts.iter().map(|a| (a.case, a.trial)).collect::<BTreeSet<_>>() {
            let done =
                |arm| journal.get(Attempt { case, trial, arm }).filter(|entry| entry.is_done());
            match done(Arm::Incumbent).zip(done(Arm::Candidate)).filter(|_| !owed.contains(&case)) {
                Some((old, new)) => {
                    finished.extend([old, new].map(|entry| (entry.attempt, entry.clone())))
                }
                None => owed.extend([case]),
            }
        }
        Self { finished, owed }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.finished.is_empty()
    }

    pub(super) fn holds(&self, attempt: Attempt) -> bool {
        self.finished.contains_key(&attempt)
    }

    pub(super) fn has_scores(&self) -> bool {
        self.finished.values().any(|entry| entry.mark.is_some())
    }

    /// Returns the error for a replay that produced no scores, blaming the scorer or the runner.
    pub(super) fn failure(&self, shortfall: &Shortfall) -> Error {
        let (message, hint) = match &shortfall.scorer_failure {
            Some(why) => (
                format!("the scorer failed: {why}"),
                "put it right and replay again; the answers are saved",
            ),
            None => (
                format!("every trial failed: {}", self.first_error().unwrap_or_default()),
                "put the runner right and replay again; nothing was recorded",
            ),
        };
        Error::input(ErrorCode::RunnerFailed, message, hint)
    }

    pub(super) fn warnings(&self, shortfall: &Shortfall) -> impl Iterator<Item = String> {
        let scorer = shortfall.scorer_failure.as_ref();
        let scorer = scorer.map(|why| {
            format!("the scorer failed ({why}); replay again to try it on the saved answers")
        });
        scorer
            .into_iter()
            .chain(self.first_error().map(|why| format!("some trials were errors, such as: {why}")))
    }

    /// Returns the finished attempts as a run, whose one evidence file is a transcript of every
    /// answer.
    pub(super) fn as_run(&self, bench: &Bench) -> Paired {
        let mut run = Paired { replayed: true, ..Paired::default() };
        let mut file = String::new();
        let mut caveats = BTreeSet::new();
        for Entry { attempt, answer, mark, scoring_cost, .. } in self.finished.values() {
            let label = &bench.cases[&attempt.case].0;
            let side = usize::from(attempt.arm == Arm::Candidate);
            let score = mark.as_ref().map(|(_, score)| *score);
            run.cases.entry(label.clone()).or_default().trials[side].push(score);
            let arm_cost =
                if side == 0 { &mut run.cost.incumbent } else { &mut run.cost.candidate };
            *arm_cost = sum([*arm_cost, answer.cost]);
            run.cost.other = sum([run.cost.other, *scoring_cost]);
            caveats.extend(&answer.caveats);
            let line = json!({
                "case": label,
                "arm": attempt.arm,
                "trial": attempt.trial + 1,
                "seed": bench.seed_of(*attempt),
                "score": score,
                "cost": answer.cost,
                "output": answer.output.as_ref().ok(),
                "error": answer.output.as_ref().err(), "agent": answer.agent,
            });
            file += &format!("{line}\n");
        }
        for case in &self.owed {
            run.cases.entry(bench.cases[case].0.clone()).or_default().owed = true;
        }
        run.caveats = caveats.into_iter().cloned().collect();
        run.agents = agents(self.finished.values());
        if matches!(bench.runner, Runner::Endpoint(_)) {
            run.caveats.push(
                "SKILL.md was the system prompt; the model had no tools, scripts or references"
                    .into(),
            );
        }
        if run.cost.total().is_none() && !self.is_empty() {
            run.caveats.push("the runner reported no cost, so no cap applied".into());
        }
        run.files.push((TRANSCRIPT.into(), pack_transcript(&file)));
        run
    }

    fn first_error(&self) -> Option<&str> {
        self.finished
            .values()
            .find_map(|entry| entry.answer.output.as_deref().err().map(String::as_str))
    }
}

/// Returns the distinct agent ids that the runner reported for these answers.
pub(crate) fn agents<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    entries
        .filter_map(|entry| entry.answer.agent.clone())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}
