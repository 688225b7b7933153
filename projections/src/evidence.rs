//! Scorecards, the pools that they join, and the verdict that a candidate stands on.

use std::collections::BTreeSet;

use evoledger_schemas::evidence::{
    Addition, Finding, Judgement, NewCases, PoolKey, ScorecardRecorded, Verdict,
};
use evoledger_schemas::payload::Change;
use evoledger_schemas::{CaseId, Name, Policy, Seq, SkillId, VersionHash};
use serde::{Deserialize, Serialize};

use crate::gate::{self, Tally};
use crate::state::SkillFile;
use crate::{Candidate, Contract, State};

/// One version against one base, under one contract or none. All candidates with those share it,
/// so proposing the same bytes again resets nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Everyone who has proposed it, or a draft that it was rebased from.
    pub authors: BTreeSet<Name>,
    /// The people who answer for them.
    pub(crate) people: BTreeSet<Name>,
    /// The record that confirmed its contract.
    pub contract: Option<Seq>,
    /// The policy at its first evidence that still stands.
    pub policy: Option<Policy>,
    /// Its evidence.
    pub pools: Vec<Pool>,
    /// What replaying it has cost, withdrawn runs included.
    pub replay_cost: f64,
    /// The locked sets that it has been run on.
    pub audits: BTreeSet<Name>,
    versions: (Option<VersionHash>, Option<VersionHash>),
    cases: BTreeSet<CaseId>,
}

/// Evidence that is judged together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pool {
    /// What its runs have in common.
    pub key: PoolKey,
    /// Its result.
    pub result: Judgement,
    /// The scorecard that brought that result.
    pub decided: Seq,
    scorecards: Vec<usize>,
}

/// A scorecard on record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scorecard {
    /// Its record.
    pub seq: Seq,
    /// What it says.
    pub recorded: ScorecardRecorded,
    /// The record that withdrew it.
    pub voided: Option<Seq>,
    /// Its index among its skill's comparisons.
    comparison: usize,
}

/// The verdict that a candidate stands on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// Why; the verdict follows from it.
    pub reason: Finding,
    /// The scorecard, unless a limit is passed that needs no evidence.
    pub scorecard: Option<Seq>,
}

/// What adding to a pool would come to.
#[derive(Debug)]
pub struct Assessment {
    /// The policy that it is judged by.
    pub policy: Policy,
    /// The whole pool.
    pub tally: Tally,
    /// Its result.
    pub result: Judgement,
}

impl Comparison {
    pub(crate) fn authorship(&self) -> (BTreeSet<Name>, BTreeSet<Name>) {
        (self.authors.clone(), self.people.clone())
    }

    /// The pool with this key.
    pub fn pool(&self, key: &PoolKey) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.key == *key)
    }
}

fn print(change: &Change) -> u32 {
    let start = |version: Option<VersionHash>| {
        version
            .and_then(|version| version.as_bytes().first_chunk().copied())
            .map_or(0, u32::from_le_bytes)
    };
    start(change.base).rotate_left(1) ^ start(change.version)
}

impl SkillFile {
    /// The comparisons of a change's two versions, each with its index.
    fn comparisons_of<'a>(
        &'a self,
        change: &'a Change,
    ) -> impl Iterator<Item = (usize, &'a Comparison)> {
        let wanted = print(change);
        let alike = self.prints.enumerate().filter(move |(_, print)| **print == wanted);
        alike
            .filter_map(|(index, _)| Some((index, self.comparisons.get(index)?)))
            .filter(|(_, c)| c.versions == (change.base, change.version))
    }
}

impl Candidate {
    /// Whether it keeps the limits that need no evidence.
    pub fn is_within(&self, policy: &Policy) -> bool {
        let growth = u64::try_from(self.token_growth).unwrap_or_default();
        policy.max_token_growth.is_none_or(|limit| growth <= limit)
            && policy.max_new_tools.is_none_or(|limit| self.new_tools <= limit)
            && self.remit.as_ref().is_none_or(|remit| remit.in_scope)
    }
}

impl State {
    /// The comparison that a candidate is part of.
    pub fn comparison(&self, candidate: &Candidate) -> Option<&Comparison> {
        self.files.get(candidate.change.skill.index())?.comparisons.get(candidate.comparison)
    }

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

    /// The comparisons of a candidate's two versions under other contracts, or under none.
    pub fn other_comparisons<'a>(
        &'a self,
        candidate: &'a Candidate,
    ) -> impl Iterator<Item = &'a Comparison> {
        let file = self.files.get(candidate.change.skill.index()).into_iter();
        let all =
            file.flat_map(|file| file.comparisons_of(&candidate.change)).map(|(_, other)| other);
        let own = self.comparison(candidate).and_then(|own| own.contract);
        all.filter(move |other| other.contract != own)
    }

    /// One of a candidate's pools as it stands, with `more` added.
    pub fn tally(
        &self,
        candidate: &Candidate,
        key: &PoolKey,
        more: Option<(&Addition, Option<&NewCases>)>,
    ) -> Tally {
        let pool = self.comparison(candidate).and_then(|comparison| comparison.pool(key));
        self.gather(candidate.change.skill, (key, self.contract_of(candidate)), pool, more)
    }

    fn gather(
        &self,
        skill: SkillId,
        (key, contract): (&PoolKey, Option<&Contract>),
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
        // A final audit has only its own cases.
        if let Some(contract) = contract.filter(|_| key.audit.is_none()) {
            tally.hold_to(&contract.terms, traits);
        }
        tally
    }

    /// The policy that a candidate's evidence is judged by.
    pub fn frozen_policy(&self, candidate: &Candidate) -> Policy {
        self.comparison(candidate)
            .and_then(|c| c.policy.clone())
            .unwrap_or_else(|| self.policy_for(candidate))
    }

    /// Runs the gate on a pool with one more addition.
    pub fn assess(
        &self,
        candidate: &Candidate,
        key: &PoolKey,
        addition: &Addition,
        new_cases: Option<&NewCases>,
    ) -> Assessment {
        let (policy, pool) =
            (self.frozen_policy(candidate), self.comparison(candidate).and_then(|c| c.pool(key)));
        let tally = self.tally(candidate, key, Some((addition, new_cases)));
        let result = gate::judge(
            &policy,
            &tally,
            candidate.is_within(&policy),
            pool.map(|pool| &pool.result),
        );
        Assessment { policy, tally, result }
    }

    /// A candidate's verdict. A reject or an open critical drop in any pool stands; a final audit can
    /// only speak against.
    pub fn standing(&self, candidate: &Candidate) -> Option<Standing> {
        let pools = self.comparison(candidate).into_iter().flat_map(|comparison| &comparison.pools);
        let counts =
            |pool: &&Pool| pool.key.audit.is_none() || pool.result.verdict == Verdict::Reject;
        let weight = |pool: &&Pool| match pool.result.verdict {
            Verdict::Reject => 4,
            _ if pool.result.reason == Finding::CriticalUnconfirmed => 3,
            Verdict::Accept => 2,
            Verdict::Retest => u8::from(!pool.result.reason.leaves_review_open()),
        };
        let pool = pools.filter(counts).max_by_key(|pool| (weight(pool), pool.decided));
        let rejected = pool.is_some_and(|pool| pool.result.verdict == Verdict::Reject);
        if let Some(seq) = self.failed_attestation(candidate) {
            return Some(Standing { reason: Finding::Invariant, scorecard: Some(seq) });
        }
        let decided = candidate.outcome.is_some() || candidate.defect.is_some();
        if !rejected && !decided && !candidate.is_within(&self.policy_for(candidate)) {
            return Some(Standing { reason: Finding::Invariant, scorecard: None });
        }
        pool.map(|pool| Standing { reason: pool.result.reason, scorecard: Some(pool.decided) })
    }

    /// The record that says that an invariant fails. It stands even against an accept that came first.
    pub fn failed_attestation(&self, candidate: &Candidate) -> Option<Seq> {
        let pools =
            &self.comparison(candidate).filter(|comparison| comparison.contract.is_some())?.pools;
        let fails = |card: &&Scorecard| match &card.recorded.addition {
            Addition::Attestation(found) => found.iter().any(|(_, holds)| !holds),
            _ => false,
        };
        pools.iter().flat_map(|pool| self.scorecards(pool)).find(fails).map(|card| card.seq)
    }

    /// Whether its evidence is enough. It never is for a move to where another policy applies.
    pub fn is_accepted(&self, candidate: &Candidate) -> bool {
        self.standing(candidate).is_some_and(|standing| {
            standing.reason.verdict() == Verdict::Accept
                && self.is_from_evaluators(candidate, standing)
        }) && self.missing_premise(candidate).is_none()
            && self.place_policy(candidate) == self.policy(&self.promotion(candidate).place)
    }

    /// Whether all of the runs behind a verdict are by those whom policy now trusts, if it names any.
    fn is_from_evaluators(&self, candidate: &Candidate, standing: Standing) -> bool {
        let safeguards = self.safeguards(&self.promotion(candidate));
        let pools = self.comparison(candidate).into_iter().flat_map(|comparison| &comparison.pools);
        let mut cards = pools
            .filter(|pool| Some(pool.decided) == standing.scorecard)
            .flat_map(|pool| self.scorecards(pool));
        safeguards.evaluators.is_none()
            || cards.all(|card| {
                let is_trusted =
                    self.mark(card.seq).is_some_and(|(_, signer)| safeguards.trusts(&signer.name));
                matches!(card.recorded.addition, Addition::Exclusion(_))
                    || (is_trusted && !self.is_compromised(card.seq))
            })
    }

    /// Whether a person's reason is enough: the rule is review, and no evidence objects or is owed.
    pub fn is_reviewable(&self, candidate: &Candidate) -> bool {
        self.policy_for(candidate).rule == evoledger_schemas::Rule::Review
            && self.safeguards(&self.promotion(candidate)).evaluators.is_none()
            && self.missing_premise(candidate).is_none()
            && self.standing(candidate).map_or_else(
                || {
                    self.contract_of(candidate)
                        .is_none_or(|contract| contract.terms.names_nothing())
                },
                |standing| standing.reason.leaves_review_open(),
            )
    }

    /// The most candidates that have been tried on any of these cases, this one included.
    pub fn tried(&self, candidate: &Candidate, tally: &Tally) -> u32 {
        let counted = |case| self.comparison(candidate).is_some_and(|c| c.cases.contains(case));
        let tried =
            |case: &CaseId| self.case(candidate.change.skill, *case).map_or(0, |known| known.tried);
        tally.cases.iter().map(|c| tried(&c.case) + u32::from(!counted(&c.case))).max().unwrap_or(1)
    }

    /// Finds or starts the comparison for a proposal, and returns its index.
    pub(crate) fn compare(
        &mut self,
        change: &Change,
        contract: Option<Seq>,
        (names, owners): (BTreeSet<Name>, BTreeSet<Name>),
    ) -> usize {
        let Some(file) = self.files.get_mut(change.skill.index()) else { return 0 };
        let known = file
            .comparisons_of(change)
            .find(|(_, c)| c.contract == contract)
            .map(|(index, _)| index);
        let (all, versions) = (&mut file.comparisons, (change.base, change.version));
        let index = known.unwrap_or_else(|| {
            let (authors, people, pools, audits, cases) = Default::default();
            all.push(Comparison {
                authors,
                people,
                contract,
                policy: None,
                pools,
                replay_cost: 0.0,
                audits,
                versions,
                cases,
            });
            file.prints.push(print(change));
            all.len() - 1
        });
        if let Some(comparison) = all.get_mut(index) {
            comparison.authors.extend(names);
            comparison.people.extend(owners);
        }
        index
    }

    fn comparison_mut(&mut self, skill: SkillId, index: usize) -> Option<&mut Comparison> {
        self.files.get_mut(skill.index())?.comparisons.get_mut(index)
    }

    pub(crate) fn record_scorecard(&mut self, seq: Seq, recorded: &ScorecardRecorded) {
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
        comparison.policy = Some(Policy::clone(&recorded.policy));
        comparison.audits.extend(recorded.pool.audit.clone());

        let (key, result) = (recorded.pool.clone(), recorded.result);
        match comparison.pools.iter_mut().find(|pool| pool.key == key) {
            None => {
                comparison.pools.push(Pool { key, result, decided: seq, scorecards: vec![index] })
            }
            Some(pool) => {
                pool.scorecards.push(index);
                if pool.result.verdict == Verdict::Retest {
                    (pool.result, pool.decided) = (result, seq);
                }
            }
        }
        let Addition::Run(run) = &recorded.addition else { return };
        comparison.replay_cost += run.cost.total().filter(|_| run.replayed).unwrap_or_default();
        let fresh: Vec<_> = run
            .rows
            .iter()
            .filter(|row| !(row.incumbent.is_empty() && row.candidate.is_empty()))
            .map(|row| row.case)
            .filter(|case| comparison.cases.insert(*case))
            .collect();
        for id in fresh {
            if let Some(case) = self.case_mut(recorded.skill, id) {
                case.tried += 1;
                case.first_scored.get_or_insert(seq);
            }
        }
    }

    /// Withdraws a scorecard, and judges what is left of its pool again, in order.
    pub(crate) fn void_scorecard(&mut self, seq: Seq, voided: Seq) -> Option<()> {
        let index = self.scorecards.partition_point(|card| card.seq < voided);
        let card = self.scorecards.get_mut(index)?;
        card.voided = Some(seq);
        let (recorded, own) = (card.recorded.clone(), card.comparison);
        let candidate = self.candidate(recorded.candidate)?;
        let contract = candidate
            .remit
            .as_ref()
            .zip(recorded.contract)
            .and_then(|(remit, seq)| self.contract(remit.episode, seq));

        let mut rest: Option<Pool> = None;
        for kept in self
            .files
            .get(recorded.skill.index())?
            .comparisons
            .get(own)?
            .pool(&recorded.pool)?
            .scorecards
            .iter()
            .filter(|i| **i != index)
        {
            let card = self.scorecards.get(*kept)?;
            let tally = self.gather(
                recorded.skill,
                (&recorded.pool, contract),
                rest.as_ref(),
                Some((&card.recorded.addition, None)),
            );
            let earlier = rest.as_ref().map(|pool| pool.result);
            let result = gate::judge(
                &recorded.policy,
                &tally,
                candidate.is_within(&recorded.policy),
                earlier.as_ref(),
            );
            let pool = rest.get_or_insert(Pool {
                key: recorded.pool.clone(),
                result,
                decided: card.seq,
                scorecards: Vec::new(),
            });
            pool.scorecards.push(*kept);
            if earlier.is_none_or(|earlier| earlier.verdict == Verdict::Retest) {
                (pool.result, pool.decided) = (result, card.seq);
            }
        }
        let comparison = self.comparison_mut(recorded.skill, own)?;
        let position = comparison.pools.iter().position(|pool| pool.key == recorded.pool)?;
        comparison.pools.splice(position..=position, rest);
        comparison.policy.take_if(|_| comparison.pools.is_empty());
        Some(())
    }
}
