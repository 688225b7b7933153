//! The verdict that a candidate has now, and whether that verdict is enough to promote it.

use evoledger_schemas::evidence::{Addition, Finding, Verdict};
use evoledger_schemas::{Policy, Rule, Seq};
use serde::{Deserialize, Serialize};

use crate::{Candidate, Pool, Scorecard, State};

/// The verdict that a candidate has now, over all of its pools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CurrentVerdict {
    /// The gate's reason, from which the verdict follows.
    pub reason: Finding,
    /// The scorecard that decided it. There is none if the candidate exceeds a limit that needs no
    /// evidence.
    pub scorecard: Option<Seq>,
}

impl Candidate {
    /// Whether the candidate keeps the limits that need no evidence, and its contract's scope.
    pub fn is_within(&self, policy: &Policy) -> bool {
        let growth = u64::try_from(self.token_growth).unwrap_or_default();
        policy.max_token_growth.is_none_or(|limit| growth <= limit)
            && policy.max_new_tools.is_none_or(|limit| self.new_tools <= limit)
            && self.remit.as_ref().is_none_or(|remit| remit.in_scope)
    }
}

/// Of a candidate's pools, the one with the highest precedence gives the verdict.
fn precedence(pool: &Pool) -> u8 {
    match pool.result.verdict {
        Verdict::Reject => 4,
        _ if pool.result.reason == Finding::CriticalUnconfirmed => 3,
        Verdict::Accept => 2,
        Verdict::Retest => u8::from(!pool.result.reason.leaves_review_open()),
    }
}

impl State {
    pub(super) fn pools_of(&self, candidate: &Candidate) -> &[Pool] {
        self.comparison(candidate).map_or(&[], |comparison| &comparison.pools)
    }

    /// The pool whose result is a candidate's verdict.
    fn deciding_pool(&self, candidate: &Candidate, verdict: CurrentVerdict) -> Option<&Pool> {
        self.pools_of(candidate).iter().find(|pool| Some(pool.decided) == verdict.scorecard)
    }

    /// A candidate's verdict. A reject or an open critical drop in any pool prevails, and a final
    /// audit can only speak against the candidate.
    pub fn verdict_of(&self, candidate: &Candidate) -> Option<CurrentVerdict> {
        if let Some(seq) = self.failed_attestation(candidate) {
            return Some(CurrentVerdict { reason: Finding::Invariant, scorecard: Some(seq) });
        }
        let rejects = |pool: &Pool| pool.result.verdict == Verdict::Reject;
        let pools = self.pools_of(candidate).iter();
        let pool = pools
            .filter(|pool| pool.key.audit.is_none() || rejects(pool))
            .max_by_key(|pool| (precedence(pool), pool.decided));
        let is_open = candidate.outcome.is_none() && candidate.defect.is_none();
        if is_open
            && !pool.is_some_and(rejects)
            && !candidate.is_within(&self.policy_for(candidate))
        {
            return Some(CurrentVerdict { reason: Finding::Invariant, scorecard: None });
        }
        pool.map(|pool| CurrentVerdict {
            reason: pool.result.reason,
            scorecard: Some(pool.decided),
        })
    }

    /// The record that says that one of a candidate's invariants fails. It prevails even over an
    /// accept that came first.
    pub fn failed_attestation(&self, candidate: &Candidate) -> Option<Seq> {
        let pools =
            &self.comparison(candidate).filter(|comparison| comparison.contract.is_some())?.pools;
        let fails = |card: &&Scorecard| match &card.recorded.addition {
            Addition::Attestation(found) => found.iter().any(|(_, holds)| !holds),
            Addition::Run(_) | Addition::Exclusion(_) => false,
        };
        pools.iter().flat_map(|pool| self.scorecards(pool)).find(fails).map(|card| card.seq)
    }

    /// Whether a candidate's evidence is enough to promote it. Evidence is never enough for a move
    /// to where another policy applies.
    pub fn is_accepted(&self, candidate: &Candidate) -> bool {
        self.verdict_of(candidate).is_some_and(|verdict| {
            verdict.reason.verdict() == Verdict::Accept
                && self.is_from_evaluators(candidate, verdict)
        }) && self.missing_premise(candidate).is_none()
            && self.place_policy(candidate) == self.policy(&self.promotion(candidate).place)
    }

    /// Whether all evidence behind a verdict is from evaluators whom policy trusts now, if policy
    /// requires evaluators.
    fn is_from_evaluators(&self, candidate: &Candidate, verdict: CurrentVerdict) -> bool {
        let safeguards = self.safeguards_of(candidate);
        let counts = |card: &Scorecard| {
            let is_trusted = self
                .record_info(card.seq)
                .is_some_and(|(_, signer)| safeguards.trusts(&signer.name));
            matches!(card.recorded.addition, Addition::Exclusion(_))
                || (is_trusted && !self.is_compromised(card.seq))
        };
        safeguards.evaluators.is_none()
            || self
                .deciding_pool(candidate, verdict)
                .is_none_or(|pool| self.scorecards(pool).all(counts))
    }

    /// Whether a person's reason is enough to promote a candidate: its rule is review, and no
    /// evidence objects or is owed.
    pub fn is_reviewable(&self, candidate: &Candidate) -> bool {
        let owes_nothing = || self.contract_of(candidate).is_none_or(|it| it.terms.names_nothing());
        self.policy_for(candidate).rule == Rule::Review
            && self.safeguards_of(candidate).evaluators.is_none()
            && self.missing_premise(candidate).is_none()
            && self
                .verdict_of(candidate)
                .map_or_else(owes_nothing, |verdict| verdict.reason.leaves_review_open())
    }

    /// Whether a candidate's scores look like an accept, if all that it lacks is an attestation.
    pub fn is_promising(&self, candidate: &Candidate) -> Option<bool> {
        let verdict =
            self.verdict_of(candidate).filter(|it| it.reason == Finding::IncompleteCases)?;
        let pool = self.deciding_pool(candidate, verdict)?;
        let mut tally = self.tally(candidate, &pool.key, None);
        tally.attested.clear();
        let policy = self.frozen_policy(candidate);
        let finding =
            self.gate_of(candidate).judge(&policy, &tally, true, Some(&pool.result)).reason;
        (finding != Finding::IncompleteCases)
            .then(|| finding == Finding::NeedsReview || finding.verdict() == Verdict::Accept)
    }
}
