//! Running a replay's attempts. For each attempt the *runner* answers a case with one arm's skill,
//! and the *scorer* scores the answer. A bounded number of calls run at once, within the cost cap,
//! and each result is saved to the journal as it arrives.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use evoledger_formats::cases::Task;
use evoledger_formats::document::json_text;
use evoledger_schemas::evidence::{Arm, sum};
use evoledger_schemas::{BlobHash, CaseId};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::endpoint::Endpoint;
use super::journal::{Attempt, Journal, RunnerAnswer};
use super::process::{Program, block_on};
use crate::error::{Error, Result};
use crate::project::Environment;

/// How often a scorer is tried on one answer before the replay goes on without it.
const SCORER_ATTEMPTS: usize = 2;

/// What produces the answers: a local program, or a chat API.
pub(super) enum Runner {
    Command(Program),
    Endpoint(Box<Endpoint>),
}

/// What scores the answers: the cases' own checks, a program, or a person with a ratings sheet.
pub(crate) enum Scorer {
    Checks,
    Command(Program),
    Person,
}

/// One arm's skill, written out where no agent loads it by accident.
pub(crate) struct SkillCopy {
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) text: String,
}

/// Everything needed to run attempts: the runner, the scorer, the cases and both arms' skills.
pub(crate) struct Bench {
    pub(super) runner: Runner,
    pub(crate) scorer: Scorer,
    pub(crate) scorer_name: String,
    /// The incumbent's skill, then the candidate's. `None` means that the arm has no skill.
    pub(crate) skills: [Option<SkillCopy>; 2],
    /// Each case's label and task.
    pub(crate) cases: BTreeMap<CaseId, (String, Task)>,
    pub(super) model: Option<String>,
    pub(super) seed: u64,
    pub(super) concurrency: usize,
    /// What may still be spent, counting what is in the journal.
    pub(crate) budget: f64,
}

/// Why attempts were left undone.
#[derive(Default)]
pub(crate) struct Shortfall {
    pub(crate) capped: bool,
    pub(crate) scorer_failure: Option<String>,
}

/// The result of one finished call to the runner or the scorer.
pub(crate) enum Done {
    Ran(Result<RunnerAnswer>),
    /// A score or why there is none, and what the try cost.
    Scored(Result<(Result<f64, String>, Option<f64>)>),
}

impl Bench {
    /// Returns an attempt's seed. It is the same for both arms, and has 31 bits so that any API
    /// takes it.
    pub(super) fn seed_of(&self, attempt: Attempt) -> u32 {
        let hash = BlobHash::of(
            format!("{} {} {}", self.seed, self.cases[&attempt.case].0, attempt.trial).as_bytes(),
        );
        hash.as_bytes().first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes) >> 1)
    }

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

    /// Asks the runner for one answer. An error means that no call can work.
    async fn run(self: Arc<Self>, attempt: Attempt) -> Result<RunnerAnswer> {
        let seed = self.seed_of(attempt);
        let side = usize::from(attempt.arm == Arm::Candidate);
        let Runner::Command(program) = &self.runner else {
            let ask = move || match &self.runner {
                Runner::Endpoint(endpoint) => endpoint.ask(
                    self.skills[side].as_ref().map(|s| s.text.as_str()),
                    &self.cases[&attempt.case].1.input,
                    seed,
                ),
                Runner::Command(_) => Err(Error::inconsistent()),
            };
            return tokio::task::spawn_blocking(ask).await.map_err(|_| Error::inconsistent())?;
        };
        // The runner is told neither which arm this is nor what the answer should be.
        let (label, task) = &self.cases[&attempt.case];
        let skill = self.skills[side]
            .as_ref()
            .map(|s| json!({"name": s.name, "path": s.path, "text": s.text}));
        let question = json!({"case": label, "input": task.input, "seed": seed, "model": self.model, "skill": skill});
        Ok(program.ask(&question).await?.map_or_else(RunnerAnswer::failed, |reply| RunnerAnswer {
            output: match (&reply["error"], &reply["output"]) {
                (Value::Null, Value::Null) => Err("its answer has no \"output\"".into()),
                (Value::Null, output) => Ok(json_text(output)),
                (error, _) => Err(json_text(error)),
            },
            cost: cost_in(&reply),
            caveats: reply["caveats"].as_array().into_iter().flatten().map(json_text).collect(),
            agent: agent_in(&reply),
        }))
    }

    /// Scores one answer. Returns the score or why there is none, and the cost. The outer error
    /// means that no call can work.
    async fn score(
        self: Arc<Self>,
        attempt: Attempt,
        output: String,
    ) -> Result<(Result<f64, String>, Option<f64>)> {
        let (label, task) = &self.cases[&attempt.case];
        let Scorer::Command(program) = &self.scorer else {
            return Ok((task.score(&output).ok_or_else(|| "it has no checks".into()), None));
        };
        let question = json!({"case": label, "input": task.input, "expected": task.expected, "output": output});
        let reply = program.ask(&question).await?;
        let cost = reply.as_ref().ok().and_then(cost_in);
        let score = reply.and_then(|reply| {
            let value = if reply.is_object() { &reply["score"] } else { &reply };
            let score = value.as_f64().or(value.as_bool().map(f64::from));
            score
                .filter(|score| (0.0..=1.0).contains(score))
                .ok_or_else(|| format!("{value} is not a score from 0 to 1"))
        });
        Ok((score, cost))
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
        let mut purse = Purse { left: self.budget - journal.spent(), dearest: [None, None] };
        if !matches!(self.scorer, Scorer::Command(_)) {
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
                let saved = journal
                    .get(attempt)
                    .map(|entry| (entry.is_done(), entry.answer.output.clone()));
                match saved {
                    Some((true, _) | (_, Err(_))) => {}
                    Some(_) if matches!(self.scorer, Scorer::Person) => {}
                    Some((_, Ok(output))) if purse.affords(&[SCORER], calls.len()) => {
                        calls.spawn(async move {
                            (attempt, Done::Scored(bench.score(attempt, output).await))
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
            env.report("replaying", part.end - queue.len() - calls.len(), Some(attempts.len()));
            // Calls that are under way have been paid for, so even after a failure they are awaited.
            let Some(ended) = calls.join_next().await else {
                return failure.map_or(Ok(shortfall), Err);
            };
            match ended.map_err(|_| Error::inconsistent())? {
                (attempt, Done::Ran(Ok(answer))) => {
                    if answer.output.is_ok() || answer.cost.is_some() {
                        purse.pay(RUNNER, answer.cost);
                    }
                    journal.answered(attempt, answer)?;
                    queue.push_front(attempt);
                }
                (attempt, Done::Scored(Ok((score, cost)))) => {
                    purse.pay(SCORER, cost);
                    journal.marked(
                        attempt,
                        score.clone().ok().map(|score| (self.scorer_name.clone(), score)),
                        cost,
                    )?;
                    let tried: &mut usize = tries.entry(attempt).or_default();
                    *tried += 1;
                    match score {
                        Ok(_) => {}
                        Err(_) if *tried < SCORER_ATTEMPTS => queue.push_front(attempt),
                        Err(why) => shortfall.scorer_failure = Some(why),
                    }
                }
                (_, Done::Ran(Err(error)) | Done::Scored(Err(error))) => failure = Some(error),
            }
        }
    }
}

/// The index of the runner in `Purse::dearest`.
const RUNNER: usize = 0;
/// The index of the scorer in `Purse::dearest`.
const SCORER: usize = 1;

/// What is left under the cap, and the dearest call so far of the runner and of the scorer.
struct Purse {
    left: f64,
    dearest: [Option<f64>; 2],
}

impl Purse {
    fn pay(&mut self, who: usize, cost: Option<f64>) {
        self.left -= cost.unwrap_or_default();
        self.note_price(who, cost);
    }

    fn note_price(&mut self, who: usize, cost: Option<f64>) {
        self.dearest[who] =
            Some(self.dearest[who].unwrap_or_default().max(cost.unwrap_or_default()));
    }

    /// Whether the budget covers `calls` and the calls under way, assuming that each costs as much
    /// as the dearest so far. A call whose price is not known yet runs alone.
    fn affords(&self, calls: &[usize], under_way: usize) -> bool {
        let reserved = sum(self.dearest).unwrap_or_default() * under_way as f64;
        match calls.iter().map(|who| self.dearest[*who]).sum::<Option<f64>>() {
            Some(price) => price == 0.0 || price + reserved <= self.left + 1e-9,
            None => {
                under_way == 0
                    && self.left > 0.0
                    && sum(calls.iter().map(|who| self.dearest[*who])).unwrap_or_default()
                        <= self.left
            }
        }
    }
}

/// Returns the agent id that a program's reply reports, cut to 200 characters.
pub(crate) fn agent_in(reply: &Value) -> Option<String> {
    Some(json_text(&reply["agent"]).chars().take(200).collect())
        .filter(|id: &String| !id.is_empty())
}

fn cost_in(reply: &Value) -> Option<f64> {
    reply["cost"].as_f64().filter(|cost| *cost >= 0.0)
}
