//! Version 1 of the gate. It is frozen, because every reader works its verdicts out again.

mod bound;
mod tally;

pub use bound::{cases_to_settle, mean, min_cases};
use evoledger_schemas::evidence::{Finding, Judgement, Slice, Verdict};
use evoledger_schemas::{Policy, Rule};
pub use tally::{CaseTally, Tally};

use self::bound::interval;

/// Differences smaller than this are rounding.
pub const EPS: f64 = 1e-9;

/// Judges a pool that has just been added to. `earlier` is its result before that.
///
/// `within_limits` is whether the candidate keeps the limits that need no evidence.
pub fn judge(
    policy: &Policy,
    tally: &Tally,
    within_limits: bool,
    earlier: Option<&Judgement>,
) -> Judgement {
    match earlier {
        Some(settled) if settled.verdict != Verdict::Retest => *settled,
        // The last look always settles a pool, so this one is never past it.
        _ => look_at(policy, tally, within_limits, next_look(earlier)),
    }
}

/// The look that a pool's next evidence is judged at. A look is spent only if it could have
/// accepted.
pub fn next_look(earlier: Option<&Judgement>) -> u32 {
    earlier.map_or(1, |earlier| earlier.look + u32::from(earlier.reason == Finding::Inconclusive))
}

/// Judges a pool at one look, unless the policy has no such look.
pub fn judge_at(
    policy: &Policy,
    tally: &Tally,
    within_limits: bool,
    look: u32,
) -> Option<Judgement> {
    (1..=policy.max_looks).contains(&look).then(|| look_at(policy, tally, within_limits, look))
}

fn look_at(policy: &Policy, tally: &Tally, within_limits: bool, look: u32) -> Judgement {
    let gains = tally.gains();
    let (lower, upper) = interval(policy, &gains, look);
    let reason = objection(policy, tally, within_limits).unwrap_or_else(|| match policy.rule {
        Rule::Paired if gains.len() < min_cases(policy, look) => Finding::TooFewCases,
        Rule::Paired if lower > policy.delta + EPS => Finding::GainShown,
        Rule::Paired if upper <= policy.delta + EPS => Finding::GainRuledOut,
        Rule::Paired if look >= policy.max_looks => Finding::LooksExhausted,
        Rule::Paired => Finding::Inconclusive,
        Rule::Threshold => threshold(policy, tally),
        Rule::NoHarm => no_harm(tally),
        _ => Finding::NeedsReview,
    });
    let n = u32::try_from(gains.len()).unwrap_or(u32::MAX);
    Judgement { verdict: reason.verdict(), reason, look, n, mean: mean(&gains), lower, upper }
}

/// The finding that stands in a candidate's way whatever its rule, if there is one.
fn objection(policy: &Policy, tally: &Tally, within_limits: bool) -> Option<Finding> {
    let cheap_enough =
        policy.max_cost_growth.map(|limit| Some(tally.cost_growth()? <= limit + EPS));
    let critical: Vec<_> =
        tally.cases.iter().filter_map(|case| case.critical_drop(policy)).collect();
    let too_many =
        |dropped: usize| dropped > 0 && dropped as f64 / critical.len() as f64 > policy.rho;

    let an_invariant_is = |fall| {
        tally.cases.iter().any(|case| case.is_invariant && case.critical_drop(policy) == Some(fall))
    };
    let is_attested = |holds| tally.attested.values().any(|found| *found == holds);
    if !within_limits
        || cheap_enough == Some(Some(false))
        || is_attested(Some(false))
        || an_invariant_is(Fall::Confirmed)
    {
        Some(Finding::Invariant)
    } else if too_many(critical.iter().filter(|drop| **drop == Fall::Confirmed).count()) {
        Some(Finding::CriticalRegression)
    } else if too_many(critical.iter().filter(|drop| **drop != Fall::No).count())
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

/// Whether a critical case dropped in its latest run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fall {
    /// The case did not drop.
    No,
    /// The case dropped, but that may be noise.
    Unconfirmed,
    /// The case dropped, and it is deterministic or dropped in the run before too.
    Confirmed,
}

fn threshold(policy: &Policy, tally: &Tally) -> Finding {
    let mut gains = tally.gains_where(|slice| slice != Slice::Trigger).into_iter();
    match mean(&tally.gains()) {
        None => Finding::TooFewCases,
        Some(mean) if mean >= policy.min_gain && gains.all(|gain| gain >= -policy.max_drop) => {
            Finding::ThresholdMet
        }
        Some(_) => Finding::ThresholdMissed,
    }
}

/// The fewest cases that the no-harm rule accepts on.
pub const NO_HARM_CASES: usize = 3;

fn no_harm(tally: &Tally) -> Finding {
    let gains = tally.gains_where(|slice| slice != Slice::Trigger);
    let worse = gains.iter().filter(|gain| **gain < -EPS).count();
    if gains.len() < NO_HARM_CASES {
        Finding::TooFewCases
    } else if worse > 1 || mean(&gains).is_some_and(|mean| mean < -EPS) {
        Finding::HarmShown
    } else if mean(&tally.gains_where(|slice| slice == Slice::Trigger))
        .is_some_and(|mean| mean <= EPS)
    {
        Finding::TriggerNotImproved
    } else {
        Finding::NoHarm
    }
}

/// Whether two results are the same but for the last digits, in which maths libraries differ.
pub fn agrees(a: &Judgement, b: &Judgement) -> bool {
    let close = |a: f64, b: f64| (a - b).abs() <= EPS;
    (a.verdict, a.reason, a.look, a.n, a.mean.is_some())
        == (b.verdict, b.reason, b.look, b.n, b.mean.is_some())
        && close(a.mean.unwrap_or_default(), b.mean.unwrap_or_default())
        && close(a.lower, b.lower)
        && close(a.upper, b.upper)
}
