//! Running the gate on a candidate's pools. Nothing here changes the state.

use std::borrow::Cow;

use evoledger_schemas::evidence::{
    Addition, CaseLabel, Judgement, NewCases, PoolKey, SameTask, ScorecardRecorded, Traits,
    label_in,
};
use evoledger_schemas::{CaseId, Name, Policy};

use crate::gate::{Tally, v1, v2};
use crate::{Candidate, Comparison, Contract, Gate, Member, Pool, Rules, Scorecard, State};

/// The part of a scorecard that the gate reads.
#[derive(Debug, Clone, Copy)]
pub struct Evidence<'a> {
    /// The pool that the evidence joins.
    pub pool: &'a PoolKey,
    /// The run, exclusion or attestation.
    pub addition: &'a Addition,
    /// The cases that the skill has not had before.
    pub new_cases: Option<&'a NewCases>,
    /// The labels that the run gives its cases.
    pub labels: &'a [CaseLabel],
    /// The cases that repeat another's task.
    pub same_tasks: &'a [SameTask],
}

impl<'a> From<&'a ScorecardRecorded> for Evidence<'a> {
    fn from(card: &'a ScorecardRecorded) -> Self {
        Self {
            pool: &card.pool,
            addition: &card.addition,
            new_cases: card.new_cases.as_ref(),
            labels: &card.labels,
            same_tasks: &card.same_tasks,
        }
    }
}

/// What adding to a pool would come to. A scorecard records these.
#[derive(Debug)]
pub struct Assessment {
    /// The gate that judges the pool.
    pub gate: Gate,
    /// The policy that the pool is judged by.
    pub policy: Policy,
    /// The whole pool, with the addition.
    pub tally: Tally,
    /// The gate's result.
    pub result: Judgement,
}

/// What a pool is judged under, besides its policy.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) gate: Gate,
    pub(super) candidate: &'a Candidate,
    pub(super) contract: Option<&'a Contract>,
}

impl State {
    /// The agent whose own report evidence from `signer` would be. An agent that the candidate's policy
    /// names as an evaluator is trusted like any other evaluator.
    pub fn reporter(&self, signer: &Member, candidate: &Candidate) -> Option<Name> {
        let is_named = || {
            self.place_policy(candidate).evaluators.iter().any(|name| name == signer.name.as_str())
        };
        (signer.is_agent() && !is_named()).then(|| signer.name.clone())
    }

    /// The gate by which a candidate's evidence is shown. One that still waits is always judged by the
    /// present gate, whichever judged its evidence when that came.
    pub fn gate_of(&self, candidate: &Candidate) -> Gate {
        self.gate_under(Rules::CURRENT, candidate)
    }

    pub(super) fn gate_under(&self, rules: Rules, candidate: &Candidate) -> Gate {
        let recorded = self.comparison(candidate).and_then(|comparison| comparison.gate);
        recorded.filter(|_| candidate.outcome.is_some()).unwrap_or(rules.gate)
    }

    /// A candidate's pools, with their results by [`Self::gate_of`].
    pub fn pools<'a>(&'a self, candidate: &Candidate) -> Cow<'a, [Pool]> {
        self.pools_by(self.gate_of(candidate), candidate)
    }

    /// The one of [`Self::pools`] that has this key.
    pub fn pool(&self, candidate: &Candidate, key: &PoolKey) -> Option<Pool> {
        self.pools(candidate).iter().find(|pool| pool.key == *key).cloned()
    }

    /// A candidate's pools, with their results by `gate`.
    pub fn pools_by<'a>(&'a self, gate: Gate, candidate: &Candidate) -> Cow<'a, [Pool]> {
        self.pools_in(self.setting(gate, candidate), self.comparison(candidate))
    }

    pub(super) fn pools_in<'a>(
        &'a self,
        setting: Setting<'_>,
        comparison: Option<&'a Comparison>,
    ) -> Cow<'a, [Pool]> {
        match comparison {
            Some(comparison @ Comparison { gate: Some(Gate::V1), policy: Some(policy), .. })
                if setting.gate != Gate::V1 =>
            {
                self.judge_gate_1_evidence_again(setting, policy, &comparison.pools).into()
            }
            Some(comparison) => Cow::Borrowed(&comparison.pools),
            None => Cow::Borrowed(&[]),
        }
    }

    /// Gate 1 pooled everyone's evidence together. This gives each agent's its own pool, and judges all
    /// of them afresh. A person's exclusion or attestation joins every pool that its old one became.
    fn judge_gate_1_evidence_again(
        &self,
        setting: Setting<'_>,
        policy: &Policy,
        old: &[Pool],
    ) -> Vec<Pool> {
        let mut pools = Vec::new();
        for pool in old {
            let cards: Vec<_> = self.indexed_scorecards(pool).collect();
            let is_shared = |card: &Scorecard| card.reporter.is_none() && card.run().is_none();
            let mut reporters: Vec<_> = cards
                .iter()
                .filter(|(_, card)| !is_shared(card))
                .map(|(_, card)| card.reporter.clone())
                .collect();
            reporters.sort();
            reporters.dedup();
            if reporters.is_empty() {
                reporters.push(None);
            }
            for reporter in reporters {
                let own =
                    cards.iter().filter(|(_, card)| card.reporter == reporter || is_shared(card));
                let own = own.map(|(index, _)| *index).collect();
                let key = PoolKey { reporter, ..pool.key.clone() };
                pools.extend(self.judge_pool(setting, policy, key, own));
            }
        }
        pools
    }

    /// Judges the pool that these scorecards make. There is none if there are no scorecards.
    pub(super) fn judge_pool(
        &self,
        setting: Setting<'_>,
        policy: &Policy,
        key: PoolKey,
        scorecards: Vec<usize>,
    ) -> Option<Pool> {
        let cards: Vec<_> =
            scorecards.iter().filter_map(|index| self.scorecards.get(*index)).collect();
        let tally_of = |cards: &[&Scorecard]| {
            self.gather(setting, &key, cards.iter().map(|card| (&card.recorded).into()).collect())
        };
        let within_limits = setting.candidate.is_within(policy);
        let (result, decided) = match setting.gate {
            // Each result of gate 1 depends on the one before, up to the first that is final.
            Gate::V1 => {
                let mut latest: Option<(Judgement, _)> = None;
                for (count, card) in (1..).zip(&cards) {
                    let earlier = latest.as_ref().map(|(result, _)| result);
                    if earlier.is_none_or(|result| !v1::is_final(result)) {
                        latest = Some((
                            v1::judge(policy, &tally_of(&cards[..count]), within_limits, earlier),
                            card.seq,
                        ));
                    }
                }
                latest?
            }
            Gate::V2 => {
                let own = cards
                    .iter()
                    .filter(|card| card.reporter == key.reporter && card.run().is_some());
                let attempt = own.map(|card| card.attempt).max().unwrap_or(cards.first()?.attempt);
                (v2::judge(policy, &tally_of(&cards), within_limits, attempt), cards.last()?.seq)
            }
        };
        Some(Pool { key, result, decided, scorecards })
    }

    /// One of a candidate's pools as it stands, gathered by case.
    pub fn tally(&self, candidate: &Candidate, key: &PoolKey) -> Tally {
        self.tally_by(self.gate_of(candidate), candidate, key)
    }

    /// Like [`Self::tally`], for the pool as `gate` has it.
    pub fn tally_by(&self, gate: Gate, candidate: &Candidate, key: &PoolKey) -> Tally {
        let pools = self.pools_by(gate, candidate);
        self.gather(self.setting(gate, candidate), key, self.evidence_in(&pools, key))
    }

    /// Runs the gate on one of a candidate's pools with some more evidence.
    pub fn assess(&self, candidate: &Candidate, more: Evidence<'_>) -> Assessment {
        self.assess_under(Rules::CURRENT, candidate, more)
    }

    /// Like [`Self::assess`], for a record in any format.
    pub fn assess_under(
        &self,
        rules: Rules,
        candidate: &Candidate,
        more: Evidence<'_>,
    ) -> Assessment {
        let gate = rules.gate;
        let pools = self.pools_by(gate, candidate);
        let mut evidence = self.evidence_in(&pools, more.pool);
        evidence.push(more);
        let tally = self.gather(self.setting(gate, candidate), more.pool, evidence);

        // An agent's report does not fix the policy that others' evidence is judged by.
        let is_first_trusted =
            more.pool.reporter.is_none() && pools.iter().all(|pool| pool.key.reporter.is_some());
        let policy = if is_first_trusted {
            self.policy_for(candidate)
        } else {
            self.frozen_policy(candidate)
        };
        let pool = pools.iter().find(|pool| pool.key == *more.pool);
        let within_limits = candidate.is_within(&policy);
        let result = match gate {
            Gate::V1 => v1::judge(&policy, &tally, within_limits, pool.map(|pool| &pool.result)),
            Gate::V2 => {
                // Once all of a pool's runs are void, the next is a new attempt, whatever else stands in it.
                let earlier = pool
                    .filter(|pool| self.scorecards(pool).any(|card| card.run().is_some()))
                    .map(|pool| &pool.result);
                let next = || self.next_attempt(&candidate.change, more.pool.reporter.is_some());
                v2::judge(
                    &policy,
                    &tally,
                    within_limits,
                    earlier.map_or_else(next, |result| result.look),
                )
            }
        };
        Assessment { gate, policy, tally, result }
    }

    fn setting<'a>(&'a self, gate: Gate, candidate: &'a Candidate) -> Setting<'a> {
        Setting { gate, candidate, contract: self.contract_of(candidate) }
    }

    fn evidence_in<'a>(&'a self, pools: &[Pool], key: &PoolKey) -> Vec<Evidence<'a>> {
        let pool = pools.iter().filter(|pool| pool.key == *key);
        pool.flat_map(|pool| self.scorecards(pool)).map(|card| (&card.recorded).into()).collect()
    }

    /// Gathers a pool's evidence by case. Only the last piece may be one that is not on record yet.
    fn gather(&self, setting: Setting<'_>, key: &PoolKey, evidence: Vec<Evidence<'_>>) -> Tally {
        let skill = setting.candidate.change.skill;
        let traits = |id: CaseId| -> Option<Traits> {
            match (self.case(skill, id), setting.gate) {
                (Some(case), Gate::V1) => Some(case.traits),
                (None, Gate::V1) => evidence
                    .last()?
                    .new_cases?
                    .traits
                    .get(id.index().checked_sub(self.case_count(skill))?)
                    .copied(),
                (Some(case), Gate::V2) if case.is_labelled() => Some(case.traits),
                // Until a case is labelled for everyone, each pool goes by its own runs. An agent's run
                // under gate 1 left its labels on the case.
                (case, Gate::V2) => evidence
                    .iter()
                    .find_map(|it| label_in(it.labels, id))
                    .or(case.filter(|_| key.reporter.is_some()).map(|case| case.traits)),
            }
        };
        let traits = |case| traits(case).unwrap_or_default();
        let mut tally = Tally::of(evidence.iter().map(|it| it.addition), traits);
        tally.note_same_tasks(evidence.iter().flat_map(|it| it.same_tasks).copied());
        // A final audit has only its own cases, so it owes none of the contract's.
        if let Some(contract) = setting.contract.filter(|_| key.audit.is_none()) {
            tally.hold_to(&contract.terms, traits);
        }
        tally
    }
}
