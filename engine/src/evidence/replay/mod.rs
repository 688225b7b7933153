//! The `replay` command: running the incumbent (the version that a candidate was drafted on) and
//! the candidate on a skill's frozen cases, and recording the scores.
//!
//! `plan` makes the checks, `schedule` chooses the trials and says when to stop,
//! `trust` checks that the user allows the commands, `drive` calls the `runner` and the `scorer`
//! and saves each answer in the `journal`, and `harvest` turns the finished ones into evidence.

pub(super) mod agent;
pub(super) mod bench;
pub(super) mod copy;
pub(super) mod drive;
pub(super) mod endpoint;
pub(super) mod forecast;
pub(super) mod harvest;
pub(super) mod journal;
pub(super) mod judge;
pub(super) mod leftovers;
pub(super) mod plan;
pub(super) mod process;
pub(super) mod purse;
pub(super) mod ratings;
pub(super) mod runner;
pub(super) mod schedule;
pub(super) mod scorer;
pub(super) mod settings;
pub(super) mod trust;

use std::sync::Arc;

use evoledger_formats::evals::Paired;
use evoledger_projections::{Evidence, Gate, Status};
use evoledger_schemas::CandidateId;
use evoledger_schemas::evidence::{Addition, Finding, PoolKey, Run};

use self::bench::Bench;
use self::drive::Shortfall;
use self::forecast::{Forecast, forecast};
use self::harvest::Harvest;
use self::journal::Journal;
use self::plan::{Planned, journal_of, plan_replay};
use self::ratings::Rated;
use self::schedule::Scope;
use self::settings::Replay;
use self::trust::{Trust, require_trust};
use super::own_cases::brought_cases;
use super::pooling::{same_tasks, submission_for};
use super::score::{Scored, submit_evidence};
use crate::error::{Error, Refusal, Result};
use crate::project::{Project, Snapshot, scratch_dir};
use crate::transaction::{Plan, subject, write_one};

const SUBJECT: &str = "replay";

/// How often a replay runs doubtful critical cases again by itself.
const RERUNS: usize = 2;

/// How a replay ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Replayed {
    /// Its scores are on record.
    Scored(Box<Scored>),
    /// This many answers wait for a person's rating on the sheet. Replay again once they have one.
    Unrated(usize),
}

impl Project {
    /// Runs the trials that a candidate's evidence still lacks, and records a scorecard.
    ///
    /// The ledger is not locked meanwhile. Every answer is saved as it comes, so after an
    /// interruption the same call goes on from there.
    pub fn replay(&self, id: CandidateId, settings: &Replay) -> Result<Replayed> {
        run_replay(self, id, &settings.for_replay(self)?)
    }

    /// Makes the checks that [`Self::replay`] makes before it runs anything. Missing trust is not
    /// an error here: the result says whether the replay is trusted.
    pub fn check_replay(&self, id: CandidateId, settings: &Replay) -> Result<Trust> {
        let completed = settings.for_replay(self)?;
        let scratch = scratch_dir()?;
        self.read(|snapshot| {
            plan_replay(snapshot, id, &completed, Scope::Lacking, scratch.path())
        })?;
        self.replay_trust(settings)
    }

    /// Says what [`Self::replay`] could show and about what it would cost. Nothing is run.
    pub fn forecast_replay(&self, id: CandidateId, settings: &Replay) -> Result<Forecast> {
        let settings = settings.for_replay(self)?;
        let scratch = scratch_dir()?;
        self.read(|snapshot| {
            let planned = plan_replay(snapshot, id, &settings, Scope::Lacking, scratch.path())?;
            Ok(forecast(snapshot.state, snapshot.candidate(id)?, &planned))
        })
    }
}

/// Does the work of [`Project::replay`], with settings that have been completed already.
pub(crate) fn run_replay(
    project: &Project,
    id: CandidateId,
    settings: &Replay,
) -> Result<Replayed> {
    // A retry is recognised before anything is paid for.
    if project.request.is_some()
        && write_one(project, &subject(SUBJECT, [id]), |_| Ok(Plan::default()))?.repeated
    {
        return Ok(Replayed::Scored(Box::new(submit_evidence(project, id, SUBJECT, |_, _| {
            Err(Error::inconsistent())
        })?)));
    }
    let unfrozen = freeze_brought_cases(project, id, settings).err();
    let (mut replayed, mut was_cut_short) = run_once(project, id, settings, Scope::Lacking)?;
    if let (Replayed::Scored(scored), Some(why)) = (&mut replayed, unfrozen) {
        scored.receipt.warnings.push(format!("the cases that {id} brings were not run: {why}"));
    }
    // A rerun is a scorecard of its own. Within the first, its trials would count towards the gain, and
    // only cases that lost would have them.
    for _ in 0..RERUNS {
        let Replayed::Scored(scored) = &mut replayed else { break };
        if was_cut_short
            || settings.ratings.is_some()
            || scored.scorecard.reason != Finding::CriticalUnconfirmed
        {
            break;
        }
        let mut warnings = std::mem::take(&mut scored.receipt.warnings);
        match run_once(&project.without_request_id(), id, settings, Scope::Doubtful) {
            Ok((Replayed::Scored(rerun), cut_short)) => {
                *scored = rerun;
                was_cut_short = cut_short;
            }
            Ok((Replayed::Unrated(_), _)) => was_cut_short = true,
            // The first run is on record, so its result is still what the caller gets.
            Err(error) => {
                warnings.push(format!("the critical cases could not be run again: {error}"));
                was_cut_short = true;
            }
        }
        scored.receipt.warnings.splice(..0, warnings);
    }
    Ok(replayed)
}

/// Freezes the cases that a candidate adds or edits, if the replay is trusted and is no final audit.
fn freeze_brought_cases(project: &Project, id: CandidateId, settings: &Replay) -> Result<()> {
    let (skill, cases) = project.read(|snapshot| {
        Ok((snapshot.candidate(id)?.change.skill, brought_cases(snapshot, id, settings)?))
    })?;
    if cases.is_empty() || settings.audit.is_some() {
        return Ok(());
    }
    require_trust(project, settings)?;
    project.without_request_id().freeze_cases(&skill.to_string(), &cases, None).map(drop)
}

/// Runs and records one scorecard's trials. Also returns whether the cap or the scorer cut it short.
fn run_once(
    project: &Project,
    id: CandidateId,
    settings: &Replay,
    scope: Scope,
) -> Result<(Replayed, bool)> {
    let scratch = scratch_dir()?;
    // Planned under the journal's lock, so that two replays never take the same trials.
    let (path, runner) = project.read(|snapshot| journal_of(snapshot, id, settings))?;
    let mut journal = Journal::open(&path, runner, project.env.durability())?;
    let planned =
        project.read(|snapshot| plan_replay(snapshot, id, settings, scope, scratch.path()))?;
    require_trust(project, settings)?;
    planned.tidy(&mut journal, settings.rescore)?;

    let outcome = project.read(|snapshot| Ok(snapshot.candidate(id)?.outcome))?;
    let require_still_wanted = |snapshot: &Snapshot<'_>| -> Result<()> {
        let candidate = snapshot.candidate(id)?;
        let status = snapshot.state.status(candidate);
        let is_closed = matches!(status, Status::Rejected | Status::Replaced);
        if is_closed && candidate.outcome != outcome {
            Err(Refusal::Decided { id, status }.into())
        } else {
            Ok(())
        }
    };

    let Planned { bench, schedule, pool, at_the_cap, risk } = planned;
    let bench = Arc::new(bench);
    let mut attempts = &schedule.attempts[..];
    let mut shortfall = Shortfall::default();
    let mut start = 0;
    let mut is_settled = false;
    for &end in &schedule.batch_ends {
        let part = bench.drive_part(attempts, start..end, &mut journal, &project.env)?;
        shortfall = Shortfall {
            capped: part.capped,
            scorer_failure: part.scorer_failure.or(shortfall.scorer_failure),
        };
        start = end;
        // The rest of a batch that the cap cut short is owed, and so is an answer with no score. A runner
        // that has failed on every call so far is not given the rest.
        let so_far = Harvest::of(&attempts[..end], &journal);
        let may_stop = shortfall.scorer_failure.is_none() && end < attempts.len();
        is_settled = may_stop
            && !shortfall.capped
            && project.read(|snapshot| {
                require_still_wanted(snapshot)?;
                would_settle(snapshot, id, &pool, so_far.scores(), &bench)
            })?;
        if shortfall.capped || is_settled || (may_stop && !so_far.has_scores()) {
            attempts = &attempts[..end];
            break;
        }
    }
    let sheet = settings.ratings.as_ref().map(|sheet| project.absolute(sheet));
    let rated = sheet.map(|sheet| ratings::collect(&sheet, &bench, attempts, &mut journal));
    let agreement = match rated.transpose()? {
        Some(Rated::Waiting(unrated)) => return Ok((Replayed::Unrated(unrated), true)),
        Some(Rated::Done(agreement)) => agreement,
        None => None,
    };

    let mut harvest = Harvest::of(attempts, &journal);
    harvest.hold_back_unless_whole(&schedule.repeated);
    if !harvest.has_scores() && !shortfall.capped {
        journal.forget(|entry| entry.answer.output.is_err() && entry.cost() == 0.0)?;
        return Err(harvest.failure(&shortfall));
    }
    let mut run =
        Paired { model: pool.model.clone(), scorer: pool.scorer.clone(), ..harvest.as_run(&bench) };
    run.caveats.extend(settings.caveats.iter().cloned().chain(risk).chain(agreement));

    let mut scored = submit_evidence(project, id, SUBJECT, |snapshot, candidate| {
        require_still_wanted(snapshot)?;
        let pools = snapshot.state.pools_by(Gate::CURRENT, candidate);
        let known = pools.iter().find(|known| known.key == pool);
        match known.and_then(|pool| snapshot.state.scorecards(pool).last()) {
            Some(last) if harvest.is_empty() => Ok(Err(last)),
            _ => submission_for(snapshot, candidate, &run, pool.audit.as_ref(), true),
        }
    })?;
    journal.forget(|entry| harvest.holds(entry.attempt))?;
    let mut warnings = Vec::new();
    if shortfall.capped {
        warnings.push(at_the_cap);
    }
    warnings.extend(harvest.warnings(&shortfall));
    scored.receipt.warnings.splice(..0, warnings);
    if is_settled {
        let calls = format!("{} of {} calls", attempts.len(), schedule.attempts.len());
        scored.receipt.warnings.push(format!("it stopped after {calls}, since more would hardly change the verdict; another replay runs the rest"));
    }
    Ok((Replayed::Scored(Box::new(scored)), shortfall.capped || shortfall.scorer_failure.is_some()))
}

/// Whether the verdict would be settled if these scores were recorded now.
fn would_settle(
    snapshot: &Snapshot<'_>,
    id: CandidateId,
    pool: &PoolKey,
    run: Run,
    bench: &Bench,
) -> Result<bool> {
    let prints = bench.cases.iter().map(|(id, (_, task))| (*id, task.fingerprint())).collect();
    let evidence = Evidence {
        pool,
        addition: &Addition::Run(run.into()),
        new_cases: None,
        labels: &[],
        same_tasks: &same_tasks(&prints),
    };
    Ok(schedule::is_settled(&snapshot.state.assess(snapshot.candidate(id)?, evidence)))
}
