//! Scorecards, and how recording or withdrawing one changes its pool.

use evoledger_schemas::evidence::{Addition, Judgement, PoolKey, Run, ScorecardRecorded};
use evoledger_schemas::{CandidateId, CaseId, Name, Policy, Rule, Seq, SkillId};
use serde::{Deserialize, Serialize};

use super::judging::Setting;
use crate::gate::{Tally, v1};
use crate::{Candidate, Gate, State};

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
    pub(super) scorecards: Vec<usize>,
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
    /// The signer, if this is an agent's own report. It is worked out in every format, because gate 2
    /// judges older evidence too.
    pub reporter: Option<Name>,
    /// Which attempt on its incumbent the scorecard's pool is, by gate 2's count.
    pub(super) attempt: u32,
    /// The index of its comparison among its skill's comparisons.
    comparison: usize,
}

impl Scorecard {
    /// The scores that the scorecard brought, unless it is an exclusion or an attestation.
    pub fn run(&self) -> Option<&Run> {
        match &self.recorded.addition {
            Addition::Run(run) => Some(run),
            Addition::Exclusion(_) | Addition::Attestation(_) => None,
        }
    }
}

impl State {
    /// A pool's scorecards that stand, oldest first.
    pub fn scorecards<'a, 'p>(
        &'a self,
        pool: &'p Pool,
    ) -> impl Iterator<Item = &'a Scorecard> + use<'a, 'p> {
        self.indexed_scorecards(pool).map(|(_, card)| card)
    }

    pub(super) fn indexed_scorecards<'a, 'p>(
        &'a self,
        pool: &'p Pool,
    ) -> impl Iterator<Item = (usize, &'a Scorecard)> + use<'a, 'p> {
        pool.scorecards.iter().filter_map(|index| Some((*index, self.scorecards.get(*index)?)))
    }

    /// The scorecard in a record, withdrawn or not.
    pub fn scorecard(&self, seq: Seq) -> Option<&Scorecard> {
        self.scorecards
            .get(self.scorecards.partition_point(|card| card.seq < seq))
            .filter(|card| card.seq == seq)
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

    /// Stores a candidate's pools as `gate` judges them. From then on, they are shown so for good.
    pub(crate) fn bring_to_gate(&mut self, gate: Gate, id: CandidateId) -> Option<()> {
        let candidate = self.candidate(id)?;
        if self.comparison(candidate)?.gate? != gate {
            let pools = self.pools_by(gate, candidate).into_owned();
            let comparison = self.comparison_mut(candidate.change.skill, candidate.comparison)?;
            comparison.pools = pools;
            comparison.gate = Some(gate);
        }
        Some(())
    }

    /// Judges the evidence on a skill's waiting candidates again, after its cases have changed.
    pub(crate) fn judge_waiting_again(&mut self, gate: Gate, skill: SkillId) {
        let is_of_skill =
            |id: &CandidateId| self.candidate(*id).is_some_and(|it| it.change.skill == skill);
        for id in Vec::from_iter(self.undecided.iter().copied().filter(is_of_skill)) {
            self.judge_again(gate, id);
        }
    }

    fn judge_again(&mut self, gate: Gate, id: CandidateId) -> Option<()> {
        self.bring_to_gate(gate, id)?;
        let candidate = self.candidate(id)?;
        let comparison = self.comparison(candidate)?;
        let policy = comparison.policy.as_ref()?;
        let setting = Setting { gate, candidate, contract: self.contract_of(candidate) };
        let judge = |pool: &Pool| {
            self.judge_pool(setting, policy, pool.key.clone(), pool.scorecards.clone())
        };
        let pools = comparison.pools.iter().filter_map(judge).collect();
        self.comparison_mut(candidate.change.skill, candidate.comparison)?.pools = pools;
        Some(())
    }

    /// Adds a scorecard to its pool.
    pub(crate) fn record_scorecard(
        &mut self,
        gate: Gate,
        seq: Seq,
        recorded: &ScorecardRecorded,
    ) -> Option<()> {
        self.bring_to_gate(gate, recorded.candidate);
        let candidate = self.candidate(recorded.candidate)?;
        let change = candidate.change.clone();
        let comparison = candidate.comparison;
        let reporter = self.reporter(self.record_info(seq)?.1, candidate);
        let is_report = reporter.is_some();

        let pool = self.comparison(candidate)?.pool(&recorded.pool);
        let is_alike = |card: &&Scorecard| {
            card.run().is_some() && (gate != Gate::V1 || card.reporter == reporter)
        };
        let earlier =
            pool.and_then(|pool| self.scorecards(pool).find(is_alike)).map(|card| card.attempt);
        let attempt = match gate {
            Gate::V1 => earlier.unwrap_or_else(|| self.next_attempt(&change, is_report)),
            Gate::V2 => recorded.result.look,
        };
        let is_run = matches!(recorded.addition, Addition::Run(_));
        if earlier.is_none() && is_run && recorded.policy.rule == Rule::Paired {
            self.spend_attempt(&change, is_report);
        }
        self.label_cases(gate, recorded, is_report);
        let index = self.scorecards.len();
        self.scorecards.push(Scorecard {
            seq,
            recorded: recorded.clone(),
            voided: None,
            reporter,
            attempt,
            comparison,
        });

        let comparison = self.comparison_mut(recorded.skill, comparison)?;
        comparison.gate = Some(gate);
        comparison.policy = Some(Policy::clone(&recorded.policy));
        comparison.audits.extend(recorded.pool.audit.clone());
        let result = recorded.result;
        match comparison.pools.iter_mut().find(|pool| pool.key == *recorded.pool) {
            None => comparison.pools.push(Pool {
                key: PoolKey::clone(&recorded.pool),
                result,
                decided: seq,
                scorecards: vec![index],
            }),
            Some(pool) => {
                pool.scorecards.push(index);
                if gate != Gate::V1 || !v1::is_final(&pool.result) {
                    pool.result = result;
                    pool.decided = seq;
                }
            }
        }

        let Addition::Run(run) = &recorded.addition else { return Some(()) };
        let spent =
            if is_report { &mut comparison.reported_cost } else { &mut comparison.replay_cost };
        *spent += run.cost.total().filter(|_| run.replayed).unwrap_or_default();
        // Otherwise an agent could use up the cases, and so bar an evaluator's automatic promotion.
        if is_report && gate != Gate::V1 {
            return Some(());
        }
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
        Some(())
    }

    /// Withdraws the scorecard at `voided`, and judges by `gate` what is left of the pools that it was in.
    pub(crate) fn void_scorecard(&mut self, gate: Gate, seq: Seq, voided: Seq) -> Option<()> {
        let voided_index = self.scorecards.partition_point(|card| card.seq < voided);
        let card = self.scorecards.get_mut(voided_index)?;
        card.voided = Some(seq);
        let card = card.clone();
        let ScorecardRecorded { candidate, skill, contract, .. } = card.recorded;
        if let Some(run) = card.run().filter(|_| card.reporter.is_none()) {
            self.unlabel_cases(gate, skill, run);
        }

        // The candidate may have come under a later contract since, so its own comparison will not do.
        let candidate = self.candidate(candidate)?;
        let contract = candidate
            .remit
            .as_ref()
            .zip(contract)
            .and_then(|(remit, seq)| self.contract(remit.episode, seq));
        let setting = Setting { gate, candidate, contract };
        let comparison = self.files.get(skill.index())?.comparisons.get(card.comparison)?;
        let policy = comparison.policy.as_ref()?;
        let without_it = |pool: &Pool| {
            if !pool.scorecards.contains(&voided_index) {
                return Some(pool.clone());
            }
            let rest = pool.scorecards.iter().copied().filter(|index| *index != voided_index);
            self.judge_pool(setting, policy, pool.key.clone(), rest.collect())
        };
        let pools: Vec<_> =
            self.pools_in(setting, Some(comparison)).iter().filter_map(without_it).collect();

        let comparison = self.comparison_mut(skill, card.comparison)?;
        comparison.gate = Some(gate);
        if pools.is_empty() {
            // No evidence stands, so the next will fix the policy afresh.
            comparison.policy = None;
            comparison.gate = None;
        }
        comparison.pools = pools;
        Some(())
    }
}
