//! Running the incumbent and a candidate on a skill's frozen cases, and scoring the answers.

mod bench;
mod drive;
mod endpoint;
mod evolve;
mod harvest;
mod journal;
mod plan;
mod process;
mod ratings;
mod settings;
mod transcript;
mod trust;

use std::sync::Arc;

use evoledger_schemas::CandidateId;

pub use evolve::{Evolve, Evolved, LoopEntry};
pub use settings::Replay;
pub(crate) use transcript::TRANSCRIPT;
pub use trust::Trust;

use self::harvest::Harvest;
use self::journal::Journal;
use self::plan::Planned;
use crate::evals::Paired;
use crate::ops::subject;
use crate::rules::Command;
use crate::{Error, Project, Result, Scored};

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
        self.run_replay(id, &settings.for_replay(self)?)
    }

    /// Fails as [`Self::replay`] would before it ran anything, but for a want of trust.
    pub fn check_replay(&self, id: CandidateId, settings: &Replay) -> Result<Trust> {
        let (completed, scratch) = (settings.for_replay(self)?, crate::disk::scratch_dir()?);
        self.read(|context| context.plan_replay(id, &completed, scratch.path()))?;
        self.replay_trust(settings)
    }

    fn run_replay(&self, id: CandidateId, settings: &Replay) -> Result<Replayed> {
        // A retry is recognised before anything is paid for.
        if self.request.is_some()
            && self.write(&subject(SUBJECT, [id]), |_| Ok(Command::Nothing.into()))?.repeated
        {
            return Ok(Replayed::Scored(Box::new(
                self.submit(id, SUBJECT, |_, _| Err(Error::inconsistent()))?,
            )));
        }
        let scratch = crate::disk::scratch_dir()?;
        // Planned under the journal's lock, so that two replays never take the same trials.
        let (path, runner) = self.read(|context| context.journal_of(id, settings))?;
        let mut journal = Journal::open(&path, runner, self.env.durability())?;
        let planned = self.read(|context| context.plan_replay(id, settings, scratch.path()))?;
        self.require_trust(settings)?;
        planned.tidy(&mut journal, settings.rescore)?;

        let Planned { bench, attempts, pool, at_the_cap, .. } = planned;
        let bench = Arc::new(bench);
        let shortfall = bench.drive(&attempts, &mut journal, &self.env)?;
        if let Some(sheet) = &settings.ratings {
            match ratings::collect(&self.absolute(sheet), &bench, &attempts, &mut journal)? {
                0 => {}
                unrated => return Ok(Replayed::Unrated(unrated)),
            }
        }

        let harvest = Harvest::of(&attempts, &journal);
        if !harvest.has_scores() && !shortfall.capped {
            journal.forget(|entry| entry.answer.output.is_err() && entry.cost() == 0.0)?;
            return Err(harvest.failure(&shortfall));
        }
        let mut run = Paired {
            model: pool.model.clone(),
            scorer: pool.scorer.clone(),
            ..harvest.as_run(&bench)
        };
        run.caveats.extend(settings.caveats.iter().cloned());

        let mut scored = self.submit(id, SUBJECT, |context, candidate| {
            let known =
                context.state.comparison(candidate).and_then(|comparison| comparison.pool(&pool));
            match known.and_then(|pool| context.state.scorecards(pool).last()) {
                Some(last) if harvest.is_empty() => Ok(Err(last)),
                _ => context.submission(candidate, &run, pool.audit.as_ref(), true),
            }
        })?;
        journal.forget(|entry| harvest.holds(entry.attempt))?;
        let warnings =
            shortfall.capped.then_some(at_the_cap).into_iter().chain(harvest.warnings(&shortfall));
        scored.receipt.warnings.splice(..0, warnings);
        Ok(Replayed::Scored(Box::new(scored)))
    }
}
