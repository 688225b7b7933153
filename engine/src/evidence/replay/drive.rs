//! Running a replay's attempts. For each attempt the *runner* answers a case with one arm's skill,
//! and the *scorer* scores the answer. A bounded number of calls run at once, within the cost cap,
//! and each result is saved to the journal as it arrives.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinError, JoinSet};

use super::bench::Bench;
use super::journal::{Attempt, Journal, RunnerAnswer};
use super::process::block_on;
use super::purse::{Purse, RUNNER, SCORER};
use super::runner::Question;
use super::scorer::Marking;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Environment, Progress};

/// How often a scorer is tried on one answer before the replay goes on without it.
const SCORER_ATTEMPTS: usize = 2;
const STOP_POLL: Duration = Duration::from_millis(100);

/// Why attempts were left undone.
#[derive(Default)]
pub(crate) struct Shortfall {
    pub(crate) capped: bool,
    pub(crate) scorer_failure: Option<String>,
}

/// The result of one finished call to the runner or the scorer.
enum Done {
    Ran(Result<RunnerAnswer>),
    Scored(Result<Marking>),
}

impl Bench {
    /// Runs and scores, in order, the `attempts` that the journal does not have finished. Returns
    /// why any were left undone.
    pub(crate) fn drive(
        self: &Arc<Self>,
        attempts: &[Attempt],
        journal: &mut Journal,
        env: &Environment,
    ) -> Result<Shortfall> {
        self.drive_part(attempts, 0..attempts.len(), journal, env)
    }

    /// Like [`Self::drive`], for one `part` of the attempts. Progress and prices are those of the whole.
    pub(super) fn drive_part(
        self: &Arc<Self>,
        attempts: &[Attempt],
        part: Range<usize>,
        journal: &mut Journal,
        env: &Environment,
    ) -> Result<Shortfall> {
        block_on(|| self.schedule(attempts, part, journal, env))
    }

    async fn run(&self, attempt: Attempt) -> Result<RunnerAnswer> {
        let (label, task) = &self.cases[&attempt.case];
        let question = Question {
            arm: attempt.arm,
            label,
            task,
            seed: self.seed_of(attempt),
            model: self.model.as_deref(),
            max_cost: self.budget,
        };
        self.runner.answer(question).await
    }

    /// `tried` is how often the scorer has failed on this answer. Each try has a seed of its own.
    async fn score(&self, attempt: Attempt, answer: RunnerAnswer, tried: usize) -> Result<Marking> {
        let output = answer.output.unwrap_or_default();
        let seed = self.seed_of(attempt) ^ tried as u32;
        self.scorer.score(&self.cases[&attempt.case], &output, answer.work.as_ref(), seed).await
    }

    /// Starts calls while concurrency and budget allow, and saves each result. An attempt that has
    /// just been answered goes back to the front of the queue to be scored.
    async fn schedule(
        self: &Arc<Self>,
        attempts: &[Attempt],
        part: Range<usize>,
        journal: &mut Journal,
        env: &Environment,
    ) -> Result<Shortfall> {
        let mut queue = attempts[part.clone()].iter().copied().collect::<VecDeque<_>>();
        let mut calls = JoinSet::new();
        let mut shortfall = Shortfall::default();
        let mut failure = None;
        let mut tries = BTreeMap::new();
        let errors = attempts.iter().filter_map(|it| journal.get(*it)?.answer.output.clone().err());
        let mut failed = errors.zip(1..).last().map(|(why, count)| (count, why));
        let note_failure = |failed: &mut Option<(u64, String)>, why: &String| {
            *failed = Some((failed.as_ref().map_or(1, |(count, _)| count + 1), why.clone()));
        };
        let mut purse = Purse::new(self.budget - journal.spent(), self.allowance.as_ref());
        if !self.cases.values().any(|(_, task)| self.scorer.may_charge_for(task)) {
            purse.pay(SCORER, None);
        }
        let saved = attempts.iter().filter_map(|attempt| journal.get(*attempt)?.answer.cost);
        purse.dearest[RUNNER] = saved.reduce(f64::max);
        for entry in attempts[..part.start]
            .iter()
            .filter_map(|attempt| journal.get(*attempt))
            .filter(|entry| entry.mark.is_some())
        {
            purse.note_price(RUNNER, entry.answer.cost);
            purse.note_price(SCORER, entry.scoring_cost);
        }
        loop {
            while let Some(&attempt) =
                queue.front().filter(|_| failure.is_none() && calls.len() < self.concurrency)
            {
                let bench = Arc::clone(self);
                match journal.get(attempt) {
                    Some(entry) if entry.is_done() => {}
                    Some(_) if self.scorer.waits_for_person(&self.cases[&attempt.case].1) => {}
                    Some(entry) if purse.affords(&[SCORER], calls.len()) => {
                        let answer = entry.answer.clone();
                        let tried = tries.get(&attempt).copied().unwrap_or_default();
                        calls.spawn(async move {
                            (attempt, Done::Scored(bench.score(attempt, answer, tried).await))
                        });
                    }
                    None if purse.affords(&[RUNNER, SCORER], calls.len()) => {
                        calls.spawn(async move { (attempt, Done::Ran(bench.run(attempt).await)) });
                    }
                    _ if calls.is_empty() => shortfall.capped = true,
                    _ => break,
                }
                queue.pop_front();
            }
            let done = (part.end - queue.len() - calls.len()) as u64;
            let total = Some(attempts.len() as u64);
            (env.progress)(Progress { task: "replaying", done, total, failed: failed.clone() });
            // Calls that are under way have been paid for, so even after a failure they are awaited.
            let Some(ended) = next_unless_stopped(&mut calls, env).await? else {
                return failure.map_or(Ok(shortfall), Err);
            };
            match ended.map_err(|_| Error::inconsistent())? {
                (attempt, Done::Ran(Ok(answer))) => {
                    if answer.output.is_ok() || answer.cost.is_some() {
                        purse.pay(RUNNER, answer.cost);
                    }
                    if let Err(why) = &answer.output {
                        note_failure(&mut failed, why);
                    }
                    journal.answered(attempt, answer)?;
                    queue.push_front(attempt);
                }
                (attempt, Done::Scored(Ok(Marking { score, checks, cost }))) => {
                    purse.pay(SCORER, cost);
                    journal.marked(
                        attempt,
                        score.clone().ok().map(|score| (self.scorer_name.clone(), score)),
                        checks,
                        cost,
                    )?;
                    let tried: &mut usize = tries.entry(attempt).or_default();
                    *tried += 1;
                    match score {
                        Ok(_) => {}
                        Err(_) if *tried < SCORER_ATTEMPTS => queue.push_front(attempt),
                        Err(why) => note_failure(&mut failed, shortfall.scorer_failure.insert(why)),
                    }
                }
                (_, Done::Ran(Err(error)) | Done::Scored(Err(error))) => failure = Some(error),
            }
        }
    }
}

/// Waits for the next call to end. Fails as soon as the user wants to stop, which drops the calls.
async fn next_unless_stopped<T: 'static>(
    calls: &mut JoinSet<T>,
    env: &Environment,
) -> Result<Option<Result<T, JoinError>>> {
    while !(env.should_stop)() {
        if let Ok(ended) = tokio::time::timeout(STOP_POLL, calls.join_next()).await {
            return Ok(ended);
        }
    }
    let hint = "its answers are kept, and the next replay goes on from there";
    Err(Error::input(ErrorCode::RunnerFailed, "the replay was stopped", hint))
}
