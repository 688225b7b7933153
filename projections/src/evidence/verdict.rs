//! The verdict that a candidate has now, and whether that verdict is enough to promote it.

use evoledger_schemas::evidence::{Addition, Finding, Verdict};
use evoledger_schemas::{Policy, Rule, Seq};
use serde::{Deserialize, Serialize};

use crate::gate::v2;
use crate::{Candidate, Pool, Rules, Scorecard, State};

/// The verdict that a candidate has now, over all of its pools.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CurrentVerdict {
    /// The gate's reason, from which the verdict follows.
    pub reason: Finding,
    /// The scorecard that decided it. There is none if the candidate exceeds a limit that needs no
    /// evidence.
    pub scorecard: Option<Seq>,
    /// Whether the verdict rests only on an agent's own report.
    pub is_reported: bool,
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

/// The pools that have a say: agents' own reports have none once there is anyone else's evidence.
fn pools_that_count(pools: &[Pool]) -> impl Iterator<Item = &Pool> {
    let has_say = |pool: &&Pool| pool.key.audit.is_none() || pool.result.verdict == Verdict::Reject;
    let has_trusted = pools.iter().filter(has_say).any(|pool| pool.key.reporter.is_none());
    pools.iter().filter(has_say).filter(move |pool| !has_trusted || pool.key.reporter.is_none())
}

impl State {
    /// A candidate's verdict. A reject or an open critical drop in any pool that counts prevails, and a
    /// final audit can only speak against the candidate.
    pub fn verdict_of(&self, candidate: &Candidate) -> Option<CurrentVerdict> {
        self.verdict_under(Rules::CURRENT, candidate)
    }

    pub(crate) fn verdict_under(
        &self,
        rules: Rules,
        candidate: &Candidate,
    ) -> Option<CurrentVerdict> {
        let pools = self.pools_by(self.gate_under(rules, candidate), candidate);
        if let Some((pool, seq)) = self.failed_attestation_in(candidate, &pools) {
            return Some(CurrentVerdict {
                reason: Finding::Invariant,
                scorecard: Some(seq),
                is_reported: pool.key.reporter.is_some(),
            });
        }
        let pool = pools_that_count(&pools).max_by_key(|pool| (precedence(pool), pool.decided));
        let is_open = candidate.outcome.is_none() && candidate.defect.is_none();
        if is_open
            && pool.is_none_or(|pool| pool.result.verdict != Verdict::Reject)
            && !candidate.is_within(&self.policy_for(candidate))
        {
            return Some(CurrentVerdict {
                reason: Finding::Invariant,
                scorecard: None,
                is_reported: false,
            });
        }
        pool.map(|pool| CurrentVerdict {
            reason: pool.result.reason,
            scorecard: Some(pool.decided),
            is_reported: pool.key.reporter.is_some(),
        })
    }

    /// The pool whose result is a candidate's verdict.
    pub fn deciding_pool(&self, candidate: &Candidate) -> Option<Pool> {
        self.pool_behind(Rules::CURRENT, candidate, self.verdict_of(candidate)?)
    }

    fn pool_behind(
        &self,
        rules: Rules,
        candidate: &Candidate,
        verdict: CurrentVerdict,
    ) -> Option<Pool> {
        let pools = self.pools_by(self.gate_under(rules, candidate), candidate);
        let gave_it = |pool: &&Pool| {
            Some(pool.decided) == verdict.scorecard && pool.result.reason == verdict.reason
        };
        pools_that_count(&pools).find(gave_it).cloned()
    }

    /// The record that says that one of a candidate's invariants fails. It prevails even over an
    /// accept that came first.
    pub fn failed_attestation(&self, candidate: &Candidate) -> Option<Seq> {
        self.failed_attestation_in(candidate, &self.pools(candidate)).map(|(_, seq)| seq)
    }

    fn failed_attestation_in<'p>(
        &self,
        candidate: &Candidate,
        pools: &'p [Pool],
    ) -> Option<(&'p Pool, Seq)> {
        self.comparison(candidate)?.contract?;
        let fails = |card: &&Scorecard| match &card.recorded.addition {
            Addition::Attestation(found) => found.iter().any(|(_, holds)| !holds),
            Addition::Run(_) | Addition::Exclusion(_) => false,
        };
        // A person's word counts in whichever pool it was given.
        let counts = |pool: &Pool, card: &Scorecard| {
            pool.key.reporter.is_none()
                || card.reporter.is_none()
                || pools_that_count(pools).any(|other| other.key == pool.key)
        };
        pools.iter().find_map(|pool| {
            let card = self.scorecards(pool).filter(fails).find(|card| counts(pool, card))?;
            Some((pool, card.seq))
        })
    }

    /// Whether a candidate's evidence is enough to promote it. Evidence is never enough for a move
    /// to where another policy applies.
    pub(crate) fn is_accepted(&self, rules: Rules, candidate: &Candidate) -> bool {
        self.verdict_under(rules, candidate).is_some_and(|verdict| {
            verdict.reason.verdict() == Verdict::Accept
                && self.is_from_evaluators(rules, candidate, verdict)
        }) && self.missing_premise(candidate).is_none()
            && self.place_policy(candidate) == self.policy_on_arrival(&self.promotion(candidate))
    }

    /// Whether all evidence behind a verdict is from evaluators whom policy trusts now, if policy
    /// requires evaluators.
    fn is_from_evaluators(
        &self,
        rules: Rules,
        candidate: &Candidate,
        verdict: CurrentVerdict,
    ) -> bool {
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
                .pool_behind(rules, candidate, verdict)
                .is_none_or(|pool| self.scorecards(&pool).all(counts))
    }

    /// Whether a person's reason is enough to promote a candidate: its rule is review, and no
    /// evidence objects or is owed.
    pub(crate) fn is_reviewable(&self, rules: Rules, candidate: &Candidate) -> bool {
        let owes_nothing = || self.contract_of(candidate).is_none_or(|it| it.terms.names_nothing());
        self.policy_for(candidate).rule == Rule::Review
            && self.safeguards_of(candidate).evaluators.is_none()
            && self.missing_premise(candidate).is_none()
            && self
                .verdict_under(rules, candidate)
                .map_or_else(owes_nothing, |verdict| verdict.reason.leaves_review_open())
    }

    /// Whether a candidate's scores look like an accept, if all that it lacks is an attestation.
    pub fn is_promising(&self, candidate: &Candidate) -> Option<bool> {
        let pool = self
            .deciding_pool(candidate)
            .filter(|pool| pool.result.reason == Finding::IncompleteCases)?;
        let mut tally = self.tally(candidate, &pool.key);
        tally.attested.clear();
        let finding =
            v2::judge(&self.frozen_policy(candidate), &tally, true, pool.result.look).reason;
        (finding != Finding::IncompleteCases)
            .then(|| finding == Finding::NeedsReview || finding.verdict() == Verdict::Accept)
    }
}
