//! The `replay` command: running the incumbent (the version that a candidate was drafted on) and
//! the candidate on a skill's frozen cases, and recording the scores.
//!
//! `plan` chooses the trials, `trust` checks that the user allows the commands, `drive` runs them
//! and saves each answer in the `journal`, and `harvest` turns the finished ones into evidence.

pub(super) mod bench;
pub(super) mod drive;
pub(super) mod endpoint;
pub(super) mod harvest;
pub(super) mod journal;
pub(super) mod leftovers;
pub(super) mod plan;
pub(super) mod process;
pub(super) mod ratings;
pub(super) mod settings;
pub(super) mod trust;

use std::sync::Arc;

use evoledger_formats::evals::Paired;
use evoledger_schemas::CandidateId;

use self::harvest::Harvest;
use self::journal::Journal;
use self::plan::{Planned, journal_of, plan_replay};
use self::settings::Replay;
use self::trust::{Trust, require_trust};
use super::pooling::submission_for;
use super::score::{Scored, submit_evidence};
use crate::error::{Error, Result};
use crate::project::{Project, scratch_dir};
use crate::transaction::{Plan, subject, write_one};

const SUBJECT: &str = "replay";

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
        self.read(|snapshot| plan_replay(snapshot, id, &completed, scratch.path()))?;
        self.replay_trust(settings)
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
    let scratch = scratch_dir()?;
    // Planned under the journal's lock, so that two replays never take the same trials.
    let (path, runner) = project.read(|snapshot| journal_of(snapshot, id, settings))?;
    let mut journal = Journal::open(&path, runner, project.env.durability())?;
    let planned = project.read(|snapshot| plan_replay(snapshot, id, settings, scratch.path()))?;
    require_trust(project, settings)?;
    planned.tidy(&mut journal, settings.rescore)?;

    let Planned { bench, attempts, pool, at_the_cap, .. } = planned;
    let bench = Arc::new(bench);
    let shortfall = bench.drive(&attempts, &mut journal, &project.env)?;
    if let Some(sheet) = &settings.ratings {
        match ratings::collect(&project.absolute(sheet), &bench, &attempts, &mut journal)? {
            0 => {}
            unrated => return Ok(Replayed::Unrated(unrated)),
        }
    }

    let harvest = Harvest::of(&attempts, &journal);
    if !harvest.has_scores() && !shortfall.capped {
        journal.forget(|entry| entry.answer.output.is_err() && entry.cost() == 0.0)?;
        return Err(harvest.failure(&shortfall));
    }
    let mut run =
        Paired { model: pool.model.clone(), scorer: pool.scorer.clone(), ..harvest.as_run(&bench) };
    run.caveats.extend(settings.caveats.iter().cloned());

    let mut scored = submit_evidence(project, id, SUBJECT, |snapshot, candidate| {
        let known =
            snapshot.state.comparison(candidate).and_then(|comparison| comparison.pool(&pool));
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
    Ok(Replayed::Scored(Box::new(scored)))
}
