//! Putting evidence on record, and going on without an incomplete case.

use std::cell::RefCell;

use evoledger_projections::Candidate;
use evoledger_schemas::CandidateId;
use evoledger_schemas::evidence::{Addition, Verdict};
use serde::Serialize;

use super::subject;
use crate::context::Context;
use crate::error::listed;
use crate::evals::{Paired, matching, pair};
use crate::pooling::Novelty;
use crate::rules::{self, Command, Submission};
use crate::write::Plan;
use crate::{Error, EvalFiles, Project, Receipt, Result, Scorecard};

/// Evidence that was added, and what the gate made of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Scored {
    /// The pool that it joined, as it stands.
    #[serde(flatten)]
    pub scorecard: Scorecard,
    /// The write. It recorded nothing if the evidence had been given before.
    #[serde(flatten)]
    pub receipt: Receipt,
}

impl Project {
    /// Records eval results for a candidate, with the gate's verdict on all of its evidence so far.
    pub fn score(&self, id: CandidateId, files: &EvalFiles) -> Result<Scored> {
        let run = self.one_run(id, files)?;
        let about = format!("score\n{:?}", (&files.files, &files.incumbent, &files.candidate));
        let mut scored = self.submit(id, &about, |context, candidate| {
            context.submission(candidate, &run, None, files.separate_run)
        })?;
        let again = "these scores are on record already, so they count once; if this is another \
                     run, add --separate-run";
        scored.receipt.warnings.extend((!scored.receipt.recorded).then(|| again.to_owned()));
        Ok(scored)
    }

    /// What [`Self::score`] would come to. Nothing is recorded, and no look is spent.
    pub fn score_dry_run(&self, id: CandidateId, files: &EvalFiles) -> Result<Scorecard> {
        let run = self.one_run(id, files)?;
        self.read(|context| {
            let candidate = context.candidate(id)?;
            match context.submission(candidate, &run, None, files.separate_run)? {
                Ok(submission) => context
                    .scorecard_with(candidate, &rules::scorecard(context.state, &submission)?),
                Err(earlier) => context.scorecard(candidate, &earlier.recorded.pool),
            }
        })
    }

    fn one_run(&self, id: CandidateId, files: &EvalFiles) -> Result<Paired> {
        let (kind, contract) = self.read(|context| {
            let candidate = context.candidate(id)?;
            Ok((context.summary(candidate)?.kind, context.contract_of(candidate)?))
        })?;
        let mut files = files.clone();
        if let Some(contract) =
            contract.filter(|contract| contract.range.is_some() || contract.lower_is_better)
        {
            if files.range.is_some_and(|range| Some(range) != contract.range)
                || (files.lower_is_better && !contract.lower_is_better)
            {
                return Err(Error::input(
                    "invalid_input",
                    "the contract gives the scores another scale",
                    "leave out --range and --lower-is-better",
                ));
            }
            (files.range, files.lower_is_better) = (contract.range, contract.lower_is_better);
        }
        let mut runs = pair(&self.env.cwd, &files, Some(kind))?;
        runs.pop().filter(|_| runs.is_empty()).ok_or_else(|| {
            Error::input(
                "invalid_input",
                "one run is scored at a time",
                "give each file its own command",
            )
        })
    }

    pub(crate) fn submit(
        &self,
        id: CandidateId,
        about: &str,
        prepare: impl for<'a> Fn(&Context<'a>, &Candidate) -> Result<Novelty<'a>>,
    ) -> Result<Scored> {
        let pool = RefCell::new(None);
        let receipt = self.write(&subject(about, [id]), |context| {
            let candidate = context.candidate(id)?;
            let submission = match prepare(context, candidate)? {
                Ok(submission) => submission,
                Err(earlier) => {
                    pool.replace(Some(earlier.recorded.pool.clone()));
                    return Ok(Command::Nothing.into());
                }
            };
            context.plan_submission(submission)
        })?;
        let scorecard = self.read(|context| {
            let own = context
                .state
                .scorecard(receipt.seq)
                .filter(|_| receipt.recorded)
                .map(|card| card.recorded.pool.clone());
            context.scorecard(
                context.candidate(id)?,
                &own.or(pool.borrow().clone()).ok_or_else(Error::inconsistent)?,
            )
        })?;
        Ok(Scored { scorecard, receipt })
    }

    /// Goes on without some of a candidate's incomplete cases, and judges their pool again.
    pub fn exclude(&self, id: CandidateId, cases: &[String], reason: &str) -> Result<Scored> {
        self.submit(id, &subject("exclude", cases), |context, candidate| {
            let (state, skill) = (context.state, candidate.change.skill);
            let labels = context.labels(skill)?;
            let mut pools: Vec<_> =
                state.comparison(candidate).into_iter().flat_map(|c| &c.pools).collect();
            pools.sort_by_key(|pool| std::cmp::Reverse(pool.decided));
            let mut last = Error::input(
                "not_found",
                format!("{id} has no incomplete case"),
                format!("see its scorecard with `evoledger show {id}`"),
            );
            for pool in pools {
                let tally = state.tally(candidate, &pool.key, None);
                let incomplete: Vec<_> = tally
                    .cases
                    .iter()
                    .filter(|c| c.is_incomplete())
                    .map(|c| (c.case, &labels[c.case.index()]))
                    .collect();
                let named = cases
                    .iter()
                    .map(|pattern| matching(incomplete.iter().map(|(_, label)| *label), pattern));
                match named.collect::<Result<Vec<_>>>().map(|named| named.concat()) {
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
                        let reason = context.content.add_prose("reason", reason)?;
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

impl Context<'_> {
    pub(crate) fn plan_submission(&self, submission: Submission) -> Result<Plan> {
        let (state, candidate) = (self.state, &submission.candidate);
        let (card, mut warnings) = (rules::scorecard(state, &submission)?, Vec::new());
        let mut disk = rules::Sightings::new();
        if state.policy_for(candidate).auto
            && card.result.verdict == Verdict::Accept
            && state.status(candidate).is_pending()
        {
            self.check_claims(candidate)?;
            disk = self.sight([&state.promotion(candidate)])?;
            let why = self
                .signer
                .as_ref()
                .and_then(|signer| rules::why_it_waits(state, &disk, signer, candidate, &card));
            warnings.extend(
                why.map(|why| format!("{} was not promoted automatically: {why}", candidate.id)),
            );
        }
        Ok(Plan { disk, warnings, ..Command::Score(Box::new(submission)).into() })
    }
}
