//! Collecting a replay's finished attempts from the journal, and turning them into a run that the
//! gate can judge.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::evals::Paired;
use evoledger_formats::transcript::{TRANSCRIPT, Work, pack_transcript};
use evoledger_schemas::CaseId;
use evoledger_schemas::evidence::{Arm, Cost, Row, Run, sum};
use serde_json::json;

use super::bench::Bench;
use super::drive::Shortfall;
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

    /// Leaves these cases' trials in the journal for the next replay, unless all have finished. Half of a
    /// repeat would be uneven, and so paid for and never counted.
    pub(super) fn hold_back_unless_whole(&mut self, cases: &BTreeSet<CaseId>) {
        if !self.owed.is_disjoint(cases) {
            self.finished.retain(|attempt, _| !cases.contains(&attempt.case));
            self.owed.retain(|case| !cases.contains(case));
        }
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
        let is_unpriced = !self.is_empty()
            && self
                .finished
                .values()
                .all(|entry| entry.answer.cost.or(entry.scoring_cost).is_none());
        scorer
            .into_iter()
            .chain(is_unpriced.then(|| "the runner reported no cost, so no cap applied".into()))
            .chain(self.first_error().map(|why| format!("some trials were errors, such as: {why}")))
    }

    /// Returns only the scores of the finished attempts, for a look at the verdict.
    pub(super) fn scores(&self) -> Run {
        let mut rows = BTreeMap::new();
        let mut cost = Cost::default();
        for Entry { attempt: Attempt { case, arm, .. }, answer, mark, .. } in self.finished.values()
        {
            let empty =
                Row { case: *case, incumbent: Vec::new(), candidate: Vec::new(), owed: false };
            let row = rows.entry(case).or_insert(empty);
            let (trials, spent) = match arm {
                Arm::Incumbent => (&mut row.incumbent, &mut cost.incumbent),
                Arm::Candidate => (&mut row.candidate, &mut cost.candidate),
            };
            trials.push(mark.as_ref().map(|(_, score)| *score));
            *spent = sum([*spent, answer.cost]);
        }
        Run { rows: rows.into_values().collect(), reused: None, cost, replayed: true }
    }

    /// Returns the finished attempts as a run, whose one evidence file is a transcript of every
    /// answer.
    pub(super) fn as_run(&self, bench: &Bench) -> Paired {
        let mut run = Paired { replayed: true, ..Paired::default() };
        let mut file = String::new();
        let mut caveats = BTreeSet::new();
        for Entry { attempt, answer, mark, checks, scoring_cost, .. } in self.finished.values() {
            let label = &bench.cases[&attempt.case].0;
            let side = usize::from(attempt.arm == Arm::Candidate);
            let score = mark.as_ref().map(|(_, score)| *score);
            let case = run.cases.entry(label.clone()).or_default();
            case.trials[side].push(score);
            case.print.get_or_insert_with(|| bench.cases[&attempt.case].1.fingerprint());
            let arm_cost =
                if side == 0 { &mut run.cost.incumbent } else { &mut run.cost.candidate };
            *arm_cost = sum([*arm_cost, answer.cost]);
            run.cost.other = sum([run.cost.other, *scoring_cost]);
            caveats.extend(&answer.caveats);
            let mut line = json!({
                "case": label,
                "arm": attempt.arm,
                "trial": attempt.trial + 1,
                "seed": bench.seed_of(*attempt),
                "score": score,
                "cost": answer.cost,
                "output": answer.output.as_ref().ok(),
                "error": answer.output.as_ref().err(),
                "agent": answer.agent,
                "checks": checks,
            });
            if let Some(Work { loaded, calls, files }) = &answer.work {
                line["loaded"] = json!(loaded);
                line["calls"] = json!(calls);
                line["files"] = json!(files);
            }
            file += &format!("{line}\n");
        }
        for case in &self.owed {
            run.cases.entry(bench.cases[case].0.clone()).or_default().owed = true;
        }
        run.caveats = caveats.into_iter().cloned().chain(bench.caveats()).collect();
        run.agents = agents(self.finished.values());
        run.sources = bench.runner.source().map(|source| vec![source; 2]).unwrap_or_default();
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
