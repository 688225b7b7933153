//! The checks that both gates make alike: what stands in a candidate's way under any rule, and the two
//! rules that need no statistics. They are frozen, as the gates are.

use evoledger_schemas::Policy;
use evoledger_schemas::evidence::{Finding, Slice};

use super::{CaseTally, EPS, Fall, Tally, mean};

/// The fewest cases that the no-harm rule accepts on.
pub const NO_HARM_CASES: usize = 3;

/// The finding that stands in a candidate's way whatever its rule, if there is one. `fall` is the gate's
/// own test of a critical case.
pub(super) fn objection(
    policy: &Policy,
    tally: &Tally,
    within_limits: bool,
    fall: impl Fn(&CaseTally) -> Option<Fall>,
) -> Option<Finding> {
    let cheap_enough =
        policy.max_cost_growth.map(|limit| Some(tally.cost_growth()? <= limit + EPS));
    let critical: Vec<_> =
        tally.cases.iter().filter_map(|case| Some((case, fall(case)?))).collect();
    let count = |wanted| critical.iter().filter(|(_, fall)| *fall == wanted).count();
    let too_many =
        |dropped: usize| dropped > 0 && dropped as f64 / critical.len() as f64 > policy.rho;
    let an_invariant_is =
        |wanted| critical.iter().any(|(case, fall)| case.is_invariant && *fall == wanted);
    let is_attested = |holds| tally.attested.values().any(|found| *found == holds);

    if !within_limits
        || cheap_enough == Some(Some(false))
        || is_attested(Some(false))
        || an_invariant_is(Fall::Confirmed)
    {
        Some(Finding::Invariant)
    } else if too_many(count(Fall::Confirmed)) {
        Some(Finding::CriticalRegression)
    } else if too_many(count(Fall::Confirmed) + count(Fall::Unconfirmed))
        || an_invariant_is(Fall::Unconfirmed)
    {
        Some(Finding::CriticalUnconfirmed)
    } else if cheap_enough == Some(None)
        || is_attested(None)
        || tally.cases.iter().any(CaseTally::is_incomplete)
    {
        Some(Finding::IncompleteCases)
    } else {
        None
    }
}

/// How a rule reads one case's gain.
pub(super) type Gain = fn(&CaseTally) -> Option<f64>;

fn gains_where(tally: &Tally, gain: Gain, wanted: impl Fn(Slice) -> bool) -> Vec<f64> {
    tally.cases.iter().filter(|case| wanted(case.traits.slice)).filter_map(gain).collect()
}

pub(super) fn threshold(policy: &Policy, tally: &Tally, gain: Gain) -> Finding {
    let mut gains = gains_where(tally, gain, |slice| slice != Slice::Trigger).into_iter();
    match mean(&gains_where(tally, gain, Slice::counts_towards_gain)) {
        None => Finding::TooFewCases,
        Some(mean) if mean >= policy.min_gain && gains.all(|gain| gain >= -policy.max_drop) => {
            Finding::ThresholdMet
        }
        Some(_) => Finding::ThresholdMissed,
    }
}

pub(super) fn no_harm(tally: &Tally, gain: Gain) -> Finding {
    let gains = gains_where(tally, gain, |slice| slice != Slice::Trigger);
    let on_triggers = gains_where(tally, gain, |slice| slice == Slice::Trigger);
    let worse = gains.iter().filter(|gain| **gain < -EPS).count();
    if gains.len() < NO_HARM_CASES {
        Finding::TooFewCases
    } else if worse > 1 || mean(&gains).is_some_and(|mean| mean < -EPS) {
        Finding::HarmShown
    } else if mean(&on_triggers).is_some_and(|mean| mean <= EPS) {
        Finding::TriggerNotImproved
    } else {
        Finding::NoHarm
    }
}
