//! Version 2 of the gate. Its verdict is always that of the whole pool as it stands.
//!
//! An *attempt* is one pool against an incumbent, counted from 1. Each needs a higher stake than the one
//! before, so that all candidates against one incumbent share a single risk of a false promotion.

mod bound;
mod critical;

use std::collections::BTreeMap;

pub use bound::cases_needed;
pub(super) use critical::fall;
use evoledger_schemas::evidence::{Finding, Judgement, Slice, Verdict};
use evoledger_schemas::{Policy, Rule};

use self::bound::{lower_bound, reaches};
use super::checks::{Gain, no_harm, objection, threshold};
use super::{CaseTally, EPS, Tally, mean};

/// Judges a pool. `within_limits` is whether the candidate keeps the limits that need no evidence.
pub fn judge(policy: &Policy, tally: &Tally, within_limits: bool, attempt: u32) -> Judgement {
    let gains = gains_in_bound(tally);
    let goal = goal_to_accept(policy, attempt);
    let lower = lower_bound(&gains, goal);
    let upper = -lower_bound(&negated(&gains), goal_to_reject(policy));
    let line = policy.delta + EPS;

    let paired = || {
        if measured_nothing(tally, Slice::counts_towards_gain) {
            Finding::NothingMeasured
        } else if upper <= line {
            Finding::GainRuledOut
        } else if lower > line {
            let strict = by_task(tally, counted_gain_with_errors);
            if strict == gains || lower_bound(&strict, goal) > line {
                Finding::GainShown
            } else {
                Finding::UnequalErrors
            }
        } else if gains.len() < min_cases(policy, attempt) {
            Finding::TooFewCases
        } else {
            Finding::Inconclusive
        }
    };
    let critical = tally.critical_count();
    let reason = objection(policy, tally, within_limits, |case| fall(policy, case, critical))
        .unwrap_or_else(|| match policy.rule {
            Rule::Paired => paired(),
            Rule::Threshold => guarded(tally, |gain| threshold(policy, tally, gain)),
            Rule::NoHarm => guarded(tally, |gain| no_harm(tally, gain)),
            _ => Finding::NeedsReview,
        });
    let n = u32::try_from(gains.len()).unwrap_or(u32::MAX);
    Judgement {
        verdict: reason.verdict(),
        reason,
        look: attempt,
        n,
        mean: mean(&gains),
        lower,
        upper,
    }
}

/// The stake at which this attempt is accepted. The risks of all attempts sum to `alpha`.
pub fn goal_to_accept(policy: &Policy, attempt: u32) -> f64 {
    f64::from(attempt) * (f64::from(attempt) + 1.0) / policy.alpha
}

/// The stake, in a bet against the candidate, at which a gain is ruled out.
fn goal_to_reject(policy: &Policy) -> f64 {
    1.0 / policy.alpha
}

/// The fewest cases on which this attempt could be accepted, if it won each of them outright.
pub fn min_cases(policy: &Policy, attempt: u32) -> usize {
    let goal = goal_to_accept(policy, attempt);
    let wins = |cases: usize| reaches(&vec![1.0; cases], policy.delta, goal);
    // With a `delta` close to 1 no number of cases would do, so the search has an end.
    let enough = (0..=20).map(|power| 1 << power).find(|cases| wins(*cases));
    let Some(mut enough) = enough else { return usize::MAX };
    let mut too_few = enough / 2;
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if wins(middle) { enough = middle } else { too_few = middle }
    }
    enough
}

/// About how many more cases like a pool's own would settle it, in the direction that it leans.
pub fn cases_to_settle(policy: &Policy, tally: &Tally, attempt: u32) -> Option<usize> {
    let gains = gains_in_bound(tally);
    if mean(&gains)? > policy.delta {
        cases_needed(&gains, &gains, policy.delta, goal_to_accept(policy, attempt))
    } else {
        let losses = negated(&gains);
        cases_needed(&losses, &losses, -policy.delta, goal_to_reject(policy))
    }
}

/// The gains that the bound rests on: one for each task, from the trials that count.
pub fn gains_in_bound(tally: &Tally) -> Vec<f64> {
    by_task(tally, |case| {
        let [old, new] = case.counted;
        case.gain().map(|_| new.sum / new.usable as f64 - old.sum / old.usable as f64)
    })
}

/// A case's gain from the trials that count, with each error of the candidate's beyond the incumbent's
/// number scored as 0.
fn counted_gain_with_errors(case: &CaseTally) -> Option<f64> {
    let [old, new] = case.counted;
    let tried = new.usable + new.errors.saturating_sub(old.errors);
    case.gain().map(|_| new.sum / tried as f64 - old.sum / old.usable as f64)
}

/// Like [`counted_gain_with_errors`], but from all trials, as the rules without a bound read a case.
fn gain_with_errors(case: &CaseTally) -> Option<f64> {
    let usable = case.scores[1].len() as f64;
    let excess = case.errors[1].saturating_sub(case.errors[0]) as f64;
    Some(case.gain()? - mean(&case.scores[1])? * excess / (usable + excess))
}

/// The mean `gain` of each group of cases that have one task and count towards the gain.
fn by_task(tally: &Tally, gain: Gain) -> Vec<f64> {
    let mut tasks = BTreeMap::new();
    for case in tally.cases.iter().filter(|case| case.traits.slice.counts_towards_gain()) {
        if let Some(gain) = gain(case) {
            let (sum, cases) =
                tasks.entry(tally.first_with_task_of(case.case)).or_insert((0.0, 0.0));
            *sum += gain;
            *cases += 1.0;
        }
    }
    tasks.into_values().map(|(sum, cases)| sum / cases).collect()
}

fn negated(gains: &[f64]) -> Vec<f64> {
    gains.iter().map(|gain| -gain).collect()
}

/// Whether the `judged` slices have compared cases, and every trial of those scored 0.
fn measured_nothing(tally: &Tally, judged: fn(Slice) -> bool) -> bool {
    let mut compared = tally
        .cases
        .iter()
        .filter(|case| judged(case.traits.slice) && case.gain().is_some())
        .peekable();
    compared.peek().is_some()
        && compared.all(|case| case.scores.iter().flatten().all(|score| *score == 0.0))
}

/// The finding of a rule that has no bound, unless that rests on scores of 0 or on errors left out.
fn guarded(tally: &Tally, rule: impl Fn(Gain) -> Finding) -> Finding {
    let finding = rule(CaseTally::gain);
    if measured_nothing(tally, |slice| slice != Slice::Trigger) {
        Finding::NothingMeasured
    } else if finding.verdict() == Verdict::Accept && rule(gain_with_errors) != finding {
        Finding::UnequalErrors
    } else {
        finding
    }
}
