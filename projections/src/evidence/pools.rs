//! Scorecards, and the pools in which the gate judges them together.

use evoledger_schemas::evidence::{
    Addition, Judgement, NewCases, PoolKey, ScorecardRecorded, Verdict,
};
use evoledger_schemas::{CaseId, Policy, Seq, SkillId};
use serde::{Deserialize, Serialize};

use crate::gate::Tally;
use crate::{Candidate, Contract, Gate, Rules, State};

/// Evidence that is judged together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    /// What the pool's runs have in common.
    pub key: PoolKey,
    /// The gate's result for the pool.
    pub result: Judgement,
    /// The scorecard that brought that result.
    pub decided: Seq,
    /// The indices of the pool's scorecards among all scorecards.
    scorecards: Vec<usize>,
}

/// A scorecard on record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scorecard {
    /// The record that holds the scorecard.
    pub seq: Seq,
    /// What the scorecard says.
    pub recorded: ScorecardRecorded,
    /// The record that withdrew the scorecard.
    pub voided: Option<Seq>,
    /// The index of its comparison among its skill's comparisons.
    comparison: usize,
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

impl Pool {
    /// A pool with no scorecard yet. [`Self::add`] must follow.
    fn new(key: &PoolKey, seq: Seq, result: Judgement) -> Self {
        Self { key: key.clone(), result, decided: seq, scorecards: Vec::new() }
    }

    /// Adds a scorecard, and takes its result unless the pool has accepted or rejected already.
    fn add(&mut self, index: usize, seq: Seq, result: Judgement) {
        self.scorecards.push(index);
        if self.result.verdict == Verdict::Retest {
            self.result = result;
            self.decided = seq;
        }
    }
}

impl State {
    /// A pool's scorecards that stand, oldest first.
    pub fn scorecards<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = &'a Scorecard> {
        pool.scorecards.iter().filter_map(|index| self.scorecards.get(*index))
    }

    /// The scorecard in a record, withdrawn or not.
    pub fn scorecard(&self, seq: Seq) -> Option<&Scorecard> {
        self.scorecards
            .get(self.scorecards.partition_point(|card| card.seq < seq))
            .filter(|card| card.seq == seq)
    }

    /// One of a candidate's pools as it stands. `more` is a further addition, with any cases that
    /// it brings.
    pub fn tally(
        &self,
        candidate: &Candidate,
        key: &PoolKey,
        more: Option<(&Addition, Option<&NewCases>)>,
    ) -> Tally {
        let pool = self.comparison(candidate).and_then(|comparison| comparison.pool(key));
        self.gather(candidate.change.skill, key, self.contract_of(candidate), pool, more)
    }

    fn gather(
        &self,
        skill: SkillId,
        key: &PoolKey,
        contract: Option<&Contract>,
        pool: Option<&Pool>,
        more: Option<(&Addition, Option<&NewCases>)>,
    ) -> Tally {
        let recorded = pool
            .into_iter()
            .flat_map(|pool| self.scorecards(pool))
            .map(|card| &card.recorded.addition);
        let traits = |case: CaseId| match case.index().checked_sub(self.case_count(skill)) {
            None => self.case(skill, case).map(|case| case.traits),
            Some(new) => more.and_then(|(_, cases)| cases?.traits.get(new).copied()),
        };
        let traits = |case| traits(case).unwrap_or_default();
        let mut tally = Tally::of(recorded.chain(more.map(|(addition, _)| addition)), traits);
        // A final audit has only its own cases, so it owes none of the contract's.
        if let Some(contract) = contract.filter(|_| key.audit.is_none()) {
            tally.hold_to(&contract.terms, traits);
        }
        tally
    }

    /// Runs the gate on one of a candidate's pools with one more addition.
    pub fn assess(
        &self,
        candidate: &Candidate,
        key: &PoolKey,
        addition: &Addition,
        new_cases: Option<&NewCases>,
    ) -> Assessment {
        self.assess_under(Rules::CURRENT, candidate, key, addition, new_cases)
    }

    pub(crate) fn assess_under(
        &self,
        rules: Rules,
        candidate: &Candidate,
        key: &PoolKey,
        addition: &Addition,
        new_cases: Option<&NewCases>,
    ) -> Assessment {
        let gate = self.gate_under(rules, candidate);
        let policy = self.frozen_policy(candidate);
        let tally = self.tally(candidate, key, Some((addition, new_cases)));
        let pool = self.comparison(candidate).and_then(|comparison| comparison.pool(key));
        let earlier = pool.map(|pool| &pool.result);
        let result = gate.judge(&policy, &tally, candidate.is_within(&policy), earlier);
        Assessment { gate, policy, tally, result }
    }

    /// The most candidates that have been tried on any one of a tally's cases, this one included.
    pub fn tried(&self, candidate: &Candidate, tally: &Tally) -> u32 {
        let comparison = self.comparison(candidate);
        let tried = |id: CaseId| {
            let so_far = self.case(candidate.change.skill, id).map_or(0, |case| case.tried);
            let is_counted = comparison.is_some_and(|it| it.scored_cases.contains(&id));
            so_far + u32::from(!is_counted)
        };
        tally.cases.iter().map(|case| tried(case.case)).max().unwrap_or(1)
    }

    /// Adds a scorecard to its pool. The first evidence of a comparison fixes its gate, by `rules`.
    pub(crate) fn record_scorecard(
        &mut self,
        rules: Rules,
        seq: Seq,
        recorded: &ScorecardRecorded,
    ) {
        self.add_cases(recorded.skill, recorded.new_cases.as_ref());
        let index = self.scorecards.len();
        let comparison =
            self.candidate(recorded.candidate).map_or(0, |candidate| candidate.comparison);
        self.scorecards.push(Scorecard {
            seq,
            recorded: recorded.clone(),
            voided: None,
            comparison,
        });
        let Some(comparison) = self.comparison_mut(recorded.skill, comparison) else { return };
        comparison.gate.get_or_insert(rules.gate);
        comparison.policy = Some(Policy::clone(&recorded.policy));
        comparison.audits.extend(recorded.pool.audit.clone());

        let pools = &mut comparison.pools;
        let position =
            pools.iter().position(|pool| pool.key == recorded.pool).unwrap_or_else(|| {
                pools.push(Pool::new(&recorded.pool, seq, recorded.result));
                pools.len() - 1
            });
        pools[position].add(index, seq, recorded.result);

        let Addition::Run(run) = &recorded.addition else { return };
        comparison.replay_cost += run.cost.total().filter(|_| run.replayed).unwrap_or_default();
        let newly_scored: Vec<_> = run
            .rows
            .iter()
            .filter(|row| !(row.incumbent.is_empty() && row.candidate.is_empty()))
            .map(|row| row.case)
            .filter(|case| comparison.scored_cases.insert(*case))
            .collect();
        for id in newly_scored {
            if let Some(case) = self.case_mut(recorded.skill, id) {
                case.tried += 1;
                case.first_scored.get_or_insert(seq);
            }
        }
    }

    /// Withdraws the scorecard at `voided`, and judges what is left of its pool again, in order and
    /// by its comparison's own gate.
    pub(crate) fn void_scorecard(&mut self, seq: Seq, voided: Seq) -> Option<()> {
        let voided_index = self.scorecards.partition_point(|card| card.seq < voided);
        let card = self.scorecards.get_mut(voided_index)?;
        card.voided = Some(seq);
        let comparison_index = card.comparison;
        let ScorecardRecorded { candidate, skill, contract, pool: key, policy, .. } =
            card.recorded.clone();

        let candidate = self.candidate(candidate)?;
        let remit = candidate.remit.as_ref();
        let contract =
            remit.zip(contract).and_then(|(remit, seq)| self.contract(remit.episode, seq));
        let comparison = self.files.get(skill.index())?.comparisons.get(comparison_index)?;
        let gate = comparison.gate?;
        let mut rest: Option<Pool> = None;
        for &index in comparison.pool(&key)?.scorecards.iter().filter(|it| **it != voided_index) {
            let card = self.scorecards.get(index)?;
            let more = Some((&card.recorded.addition, None));
            let tally = self.gather(skill, &key, contract, rest.as_ref(), more);
            let earlier = rest.as_ref().map(|pool| &pool.result);
            let result = gate.judge(&policy, &tally, candidate.is_within(&policy), earlier);
            rest.get_or_insert_with(|| Pool::new(&key, card.seq, result))
                .add(index, card.seq, result);
        }

        let comparison = self.comparison_mut(skill, comparison_index)?;
        let position = comparison.pools.iter().position(|pool| pool.key == key)?;
        comparison.pools.splice(position..=position, rest);
        if comparison.pools.is_empty() {
            // No evidence stands, so the next will fix the policy and the gate afresh.
            comparison.policy = None;
            comparison.gate = None;
        }
        Some(())
    }
}
