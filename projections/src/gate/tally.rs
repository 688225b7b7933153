//! A pool's runs, gathered by case.

use std::collections::BTreeMap;
use std::fmt::Write;

use evoledger_schemas::episode::Terms;
use evoledger_schemas::evidence::{Addition, Arm, Run, SameTask, Traits};
use evoledger_schemas::{BlobHash, CaseId};

use super::mean;

/// How many even repeats of a pool's cases count towards gate 2's bound.
pub const MAX_REPEATS: u32 = 4;

const ARMS: [Arm; 2] = [Arm::Incumbent, Arm::Candidate];

/// One case over all of a pool's runs. Arrays hold the incumbent, then the candidate.
#[derive(Debug, Clone)]
pub struct CaseTally {
    /// The case.
    pub case: CaseId,
    /// The case's slice and flags.
    pub traits: Traits,
    /// Each arm's usable trials.
    pub scores: [Vec<f64>; 2],
    /// How many of each arm's trials were errors. An error is never a zero.
    pub errors: [usize; 2],
    /// Whether a person has set the case aside.
    pub excluded: bool,
    /// Whether a contract's invariant rests on the case, so that no drop of it is tolerated.
    pub is_invariant: bool,
    owed: bool,
    /// The case's gain in each run that had both arms, oldest first.
    pub(super) by_run: Vec<f64>,
    /// The trials that count towards gate 2's bound.
    pub(super) counted: [Trials; 2],
}

/// Some of one arm's trials of a case, summed up.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Trials {
    pub(super) sum: f64,
    pub(super) usable: usize,
    pub(super) errors: usize,
}

/// All that the gate needs to know of a pool.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// The pool's cases, sorted by id.
    pub cases: Vec<CaseTally>,
    /// Whether each invariant that is attested holds. One that the contract wants attested, and
    /// that is not yet, has no value.
    pub attested: BTreeMap<u32, Option<bool>>,
    /// For each arm, what was spent and on how many trials, over the runs that report both arms'.
    priced: [Spending; 2],
    /// For a case that repeats another's task, a case with that task and a lower id.
    same_tasks: BTreeMap<CaseId, CaseId>,
}

/// What one arm cost, and how many usable trials that paid for.
#[derive(Debug, Clone, Copy, Default)]
struct Spending {
    cost: f64,
    trials: usize,
}

impl CaseTally {
    fn new(case: CaseId, traits: Traits) -> Self {
        Self {
            case,
            traits,
            scores: Default::default(),
            errors: [0; 2],
            excluded: false,
            is_invariant: false,
            owed: false,
            by_run: Vec::new(),
            counted: Default::default(),
        }
    }

    /// The candidate's mean less the incumbent's, if both have one and the case is not set aside.
    pub fn gain(&self) -> Option<f64> {
        let [incumbent, candidate] = &self.scores;
        Some(mean(candidate)? - mean(incumbent)?).filter(|_| !self.excluded)
    }

    fn has_both_arms(&self) -> bool {
        self.scores.iter().all(|scores| !scores.is_empty())
    }

    /// Whether the case has trials that gate 2's bound leaves out, because they came in an uneven repeat.
    pub fn has_uncounted_trials(&self) -> bool {
        self.traits.slice.counts_towards_gain()
            && (0..2).any(|side| self.counted[side].usable < self.scores[side].len())
    }

    /// Whether the case still needs a result. A case that the incumbent never completed does not.
    pub fn is_incomplete(&self) -> bool {
        let [incumbent, candidate] = &self.scores;
        !self.excluded && (self.owed || (!incumbent.is_empty() && candidate.is_empty()))
    }
}

impl Tally {
    /// Gathers what was added to a pool, oldest first.
    pub fn of<'a>(
        additions: impl IntoIterator<Item = &'a Addition>,
        traits: impl Fn(CaseId) -> Traits,
    ) -> Self {
        Self::with_repeats(additions, traits, MAX_REPEATS)
    }

    /// Like [`Self::of`], with another limit on the even repeats that count.
    pub fn with_repeats<'a>(
        additions: impl IntoIterator<Item = &'a Addition>,
        traits: impl Fn(CaseId) -> Traits,
        mut repeats_left: u32,
    ) -> Self {
        let mut tally = Self::default();
        let mut cases = BTreeMap::new();
        for addition in additions {
            match addition {
                Addition::Run(run) => {
                    let is_counted_repeat = repeats_left > 0 && is_even_repeat(run, &cases);
                    repeats_left -= u32::from(is_counted_repeat);
                    tally.add(run, is_counted_repeat, &mut cases, &traits);
                }
                Addition::Exclusion(excluded) => {
                    for &id in excluded {
                        cases
                            .entry(id)
                            .or_insert_with(|| CaseTally::new(id, traits(id)))
                            .excluded = true;
                    }
                }
                Addition::Attestation(found) => {
                    tally.attested.extend(found.iter().map(|(index, holds)| (*index, Some(*holds))))
                }
            }
        }
        Self { cases: cases.into_values().collect(), ..tally }
    }

    /// Holds the pool to a contract: each case or invariant that the contract names, and that has
    /// no result, is incomplete.
    pub fn hold_to(&mut self, terms: &Terms, traits: impl Fn(CaseId) -> Traits) {
        let invariants = terms.invariants.iter().flatten().map(|case| (*case, true));
        for (id, is_invariant) in terms.cases.iter().map(|case| (*case, false)).chain(invariants) {
            let index =
                self.cases.binary_search_by_key(&id, |case| case.case).unwrap_or_else(|index| {
                    self.cases.insert(index, CaseTally::new(id, traits(id)));
                    index
                });
            let case = &mut self.cases[index];
            case.owed |= case.gain().is_none();
            case.is_invariant |= is_invariant;
            case.traits.critical |= is_invariant;
        }
        for (index, _) in (0..).zip(&terms.invariants).filter(|(_, cases)| cases.is_empty()) {
            self.attested.entry(index).or_default();
        }
    }

    fn add(
        &mut self,
        run: &Run,
        is_counted_repeat: bool,
        cases: &mut BTreeMap<CaseId, CaseTally>,
        traits: impl Fn(CaseId) -> Traits,
    ) {
        for row in &run.rows {
            let case =
                cases.entry(row.case).or_insert_with(|| CaseTally::new(row.case, traits(row.case)));
            let usable = ARMS.map(|arm| row.arm(arm).iter().flatten().copied().collect::<Vec<_>>());
            let counts = is_counted_repeat || !case.has_both_arms();
            for (side, arm) in
                ARMS.into_iter().enumerate().filter(|(_, arm)| run.reused != Some(*arm))
            {
                case.scores[side].extend(&usable[side]);
                let errors = row.arm(arm).len() - usable[side].len();
                case.errors[side] += errors;
                if counts {
                    let counted = &mut case.counted[side];
                    counted.sum += usable[side].iter().sum::<f64>();
                    counted.usable += usable[side].len();
                    counted.errors += errors;
                }
            }
            case.by_run.extend(mean(&usable[1]).zip(mean(&usable[0])).map(|(new, old)| new - old));
            case.owed = row.owed || (case.owed && usable[1].is_empty());
            // A result that has come after all is better than none.
            case.excluded &= usable[1].is_empty();
        }
        if let (Some(incumbent), Some(candidate)) = (run.cost.incumbent, run.cost.candidate) {
            for (spent, (arm, cost)) in
                self.priced.iter_mut().zip(ARMS.into_iter().zip([incumbent, candidate]))
            {
                spent.cost += cost;
                spent.trials +=
                    run.rows.iter().map(|row| row.arm(arm).iter().flatten().count()).sum::<usize>();
            }
        }
    }

    /// The gain of each case that counts towards the gain, over all of its trials.
    pub fn gains(&self) -> Vec<f64> {
        let counting = self.cases.iter().filter(|case| case.traits.slice.counts_towards_gain());
        counting.filter_map(CaseTally::gain).collect()
    }

    /// How many critical cases have been compared.
    pub(super) fn critical_count(&self) -> usize {
        self.cases.iter().filter(|case| case.traits.is_critical() && case.gain().is_some()).count()
    }

    /// Notes which cases repeat another's task. The first word on a case stands.
    pub fn note_same_tasks(&mut self, pairs: impl IntoIterator<Item = SameTask>) {
        for SameTask { case, first } in pairs.into_iter().filter(|pair| pair.first < pair.case) {
            self.same_tasks.entry(case).or_insert(first);
        }
    }

    /// The case with the lowest id among those that are known to have this one's task.
    pub fn first_with_task_of(&self, mut case: CaseId) -> CaseId {
        while let Some(first) = self.same_tasks.get(&case) {
            case = *first;
        }
        case
    }

    /// Each arm's errored trials.
    pub fn errors(&self) -> [usize; 2] {
        [0, 1].map(|side| self.cases.iter().map(|case| case.errors[side]).sum())
    }

    /// By what share a usable trial costs more with the candidate, if costs are known.
    pub fn cost_growth(&self) -> Option<f64> {
        let [old, new] =
            self.priced.map(|Spending { cost, trials }| (trials > 0).then(|| cost / trials as f64));
        old.zip(new).map(|(old, new)| if new == old { 0.0 } else { new / old - 1.0 })
    }

    /// The hash by which a scorecard names the pool's set of cases.
    pub fn case_set(&self) -> BlobHash {
        let mut ids = String::with_capacity(8 * self.cases.len());
        for case in &self.cases {
            let _ = writeln!(ids, "{}", case.case);
        }
        BlobHash::of(ids.as_bytes())
    }
}

/// Whether a run repeats all the compared cases that count towards the gain, each equally often. Only
/// such a repeat is fair: running again just the cases that lost would turn noise into a gain.
fn is_even_repeat(run: &Run, cases: &BTreeMap<CaseId, CaseTally>) -> bool {
    let trials_in_run = |case: &CaseTally| {
        let index = run.rows.binary_search_by_key(&case.case, |row| row.case).ok();
        let count = |arm| {
            index
                .filter(|_| run.reused != Some(arm))
                .map_or(0, |index| run.rows[index].arm(arm).len())
        };
        ARMS.map(count)
    };
    let mut counts = cases
        .values()
        .filter(|case| case.traits.slice.counts_towards_gain() && case.has_both_arms())
        .map(trials_in_run);
    counts.next().is_some_and(|first| first != [0, 0] && counts.all(|other| other == first))
}
