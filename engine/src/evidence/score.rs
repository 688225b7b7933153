//! The `score` command, which records eval results for a candidate, and the `exclude` command,
//! which sets incomplete cases aside. Both write through [`submit_evidence`], as `replay` and
//! `attest` do.

use std::cell::RefCell;

use evoledger_formats::evals::{EvalFiles, Paired, cases_matching};
use evoledger_formats::message::listed;
use evoledger_projections::{Candidate, Gate};
use evoledger_schemas::CandidateId;
use evoledger_schemas::evidence::{Addition, PoolKey};
use serde::Serialize;

use super::pooling::{Novelty, read_runs, submission_for};
use super::submission::{Submission, judge_submission, plan_submission};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::views::{
    Scorecard, candidate_summary, case_labels, contract_text_of, pool_scorecard, scorecard_with,
};

/// Evidence that was added, and what the gate made of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Scored {
    /// The current state of the pool that the evidence joined.
    #[serde(flatten)]
    pub scorecard: Scorecard,
    /// The write. It recorded nothing if the evidence had been given before.
    #[serde(flatten)]
    pub receipt: Receipt,
}

impl Project {
    /// Records eval results for a candidate, with the gate's verdict on all of its evidence so far.
    pub fn score(&self, id: CandidateId, files: &EvalFiles) -> Result<Scored> {
        let run = read_one_run(self, id, files)?;
        let about = format!("score\n{:?}", (&files.files, &files.incumbent, &files.candidate));
        let mut scored = submit_evidence(self, id, &about, |snapshot, candidate| {
            submission_for(snapshot, candidate, &run, None, files.separate_run)
        })?;
        let again = "these scores are on record already, so they count once; if this is another \
                     run, add --separate-run";
        if !scored.receipt.recorded {
            scored.receipt.warnings.push(again.to_owned());
        }
        Ok(scored)
    }

    /// Returns the scorecard that [`Self::score`] would give. Nothing is recorded, and it does not
    /// count as an attempt on the incumbent.
    pub fn score_dry_run(&self, id: CandidateId, files: &EvalFiles) -> Result<Scorecard> {
        let run = read_one_run(self, id, files)?;
        self.read(|snapshot| {
            let candidate = snapshot.candidate(id)?;
            match submission_for(snapshot, candidate, &run, None, files.separate_run)? {
                Ok(submission) => scorecard_with(
                    snapshot,
                    candidate,
                    &judge_submission(snapshot.state, &submission)?,
                ),
                Err(earlier) => pool_scorecard(snapshot, candidate, &pool_of(earlier)),
            }
        })
    }

    /// Goes on without some of a candidate's incomplete cases, and judges their pool again.
    pub fn exclude(&self, id: CandidateId, cases: &[String], reason: &str) -> Result<Scored> {
        submit_evidence(self, id, &subject("exclude", cases), |snapshot, candidate| {
            let state = snapshot.state;
            let skill = candidate.change.skill;
            let labels = case_labels(snapshot, skill)?;
            let mut pools = state.pools_by(Gate::CURRENT, candidate).into_owned();
            pools
                .sort_by_key(|pool| (pool.key.reporter.is_some(), std::cmp::Reverse(pool.decided)));
            let mut last = Error::input(
                ErrorCode::NotFound,
                format!("{id} has no incomplete case"),
                format!("see its scorecard with `evoledger show {id}`"),
            );
            for pool in pools {
                let tally = state.tally_by(Gate::CURRENT, candidate, &pool.key);
                let incomplete: Vec<_> = tally
                    .cases
                    .iter()
                    .filter(|c| c.is_incomplete())
                    .map(|c| (c.case, &labels[c.case.index()]))
                    .collect();
                let named = cases.iter().map(|pattern| {
                    cases_matching(incomplete.iter().map(|(_, label)| *label), pattern)
                });
                match named
                    .collect::<Result<Vec<_>, _>>()
                    .map(|named| named.concat())
                    .map_err(Error::from)
                {
                    _ if incomplete.is_empty() => {}
                    Err(error) => {
                        last = error.with_hint(format!(
                            "only an incomplete case can be excluded: {}",
                            listed(incomplete.iter().map(|(_, l)| l))
                        ))
                    }
                    Ok(named) => {
                        let ids = incomplete
                            .iter()
                            .filter(|(_, label)| named.contains(label))
                            .map(|(id, _)| *id)
                            .collect();
                        let reason = snapshot.content.add_prose("reason", reason)?;
                        return Ok(Ok(Submission::of_judgement(
                            candidate,
                            &pool.key,
                            Addition::Exclusion(ids),
                            reason,
                        )));
                    }
                }
            }
            Err(last)
        })
    }
}

/// Records the evidence that `prepare` returns, unless it is on record already, and returns the
/// scorecard of its pool. `about` describes the request, so that a retry can be recognised.
pub(super) fn submit_evidence(
    project: &Project,
    id: CandidateId,
    about: &str,
    prepare: impl for<'a> Fn(&Snapshot<'a>, &Candidate) -> Result<Novelty<'a>>,
) -> Result<Scored> {
    let pool = RefCell::new(None);
    let receipt = write_one(project, &subject(about, [id]), |snapshot| {
        let candidate = snapshot.candidate(id)?;
        let submission = match prepare(snapshot, candidate)? {
            Ok(submission) => submission,
            Err(earlier) => {
                pool.replace(Some(pool_of(earlier)));
                return Ok(Plan::default());
            }
        };
        plan_submission(snapshot, &submission)
    })?;
    let scorecard = project.read(|snapshot| {
        let own = snapshot
            .state
            .scorecard(receipt.seq)
            .filter(|_| receipt.recorded)
            .map(|card| PoolKey::clone(&card.recorded.pool));
        pool_scorecard(
            snapshot,
            snapshot.candidate(id)?,
            &own.or(pool.borrow().clone()).ok_or_else(Error::inconsistent)?,
        )
    })?;
    Ok(Scored { scorecard, receipt })
}

/// Reads eval files as exactly one run, on the scale of the candidate's contract if that sets one.
fn read_one_run(project: &Project, id: CandidateId, files: &EvalFiles) -> Result<Paired> {
    let (kind, contract) = project.read(|snapshot| {
        let candidate = snapshot.candidate(id)?;
        Ok((candidate_summary(snapshot, candidate)?.kind, contract_text_of(snapshot, candidate)?))
    })?;
    let mut files = files.clone();
    if let Some(contract) =
        contract.filter(|contract| contract.range.is_some() || contract.lower_is_better)
    {
        if files.range.is_some_and(|range| Some(range) != contract.range)
            || (files.lower_is_better && !contract.lower_is_better)
        {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "the contract gives the scores another scale",
                "leave out --range and --lower-is-better",
            ));
        }
        (files.range, files.lower_is_better) = (contract.range, contract.lower_is_better);
    }
    let mut runs = read_runs(&project.env.cwd, &files, Some(kind))?;
    runs.pop().filter(|_| runs.is_empty()).ok_or_else(|| {
        Error::input(
            ErrorCode::InvalidInput,
            "one run is scored at a time",
            "give each file its own command",
        )
    })
}

/// The pool that a scorecard is in now. Under gate 1 an agent's report did not name a pool of its own.
fn pool_of(card: &evoledger_projections::Scorecard) -> PoolKey {
    let key = PoolKey::clone(&card.recorded.pool);
    PoolKey { reporter: key.reporter.clone().or(card.reporter.clone()), ..key }
}
