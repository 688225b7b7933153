//! Version 1 of the gate. It is frozen, because every reader works its verdicts out again.

mod bound;

pub use bound::min_cases;
use evoledger_schemas::evidence::{Finding, Judgement, Verdict};
use evoledger_schemas::{Policy, Rule};

use self::bound::interval;
use super::checks::{no_harm, objection, threshold};
use super::{CaseTally, EPS, Fall, Tally, mean};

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
        Some(settled) if is_final(settled) => *settled,
        // The last look always settles a pool, so this one is never past it.
        _ => look_at(policy, tally, within_limits, next_look(earlier)),
    }
}

/// Whether later evidence leaves a result as it is.
pub fn is_final(result: &Judgement) -> bool {
    result.verdict != Verdict::Retest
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
    let reason =
        objection(policy, tally, within_limits, |case| fall(policy, case)).unwrap_or_else(|| {
            match policy.rule {
                Rule::Paired if gains.len() < min_cases(policy, look) => Finding::TooFewCases,
                Rule::Paired if lower > policy.delta + EPS => Finding::GainShown,
                Rule::Paired if upper <= policy.delta + EPS => Finding::GainRuledOut,
                Rule::Paired if look >= policy.max_looks => Finding::LooksExhausted,
                Rule::Paired => Finding::Inconclusive,
                Rule::Threshold => threshold(policy, tally, CaseTally::gain),
                Rule::NoHarm => no_harm(tally, CaseTally::gain),
                _ => Finding::NeedsReview,
            }
        });
    let n = u32::try_from(gains.len()).unwrap_or(u32::MAX);
    Judgement { verdict: reason.verdict(), reason, look, n, mean: mean(&gains), lower, upper }
}

/// Whether a critical case that has been compared dropped in its latest run. The drop is confirmed if the
/// case is deterministic, or dropped in the run before too.
pub(super) fn fall(policy: &Policy, case: &CaseTally) -> Option<Fall> {
    let pooled = case.gain().filter(|_| case.traits.is_critical())?;
    let mut dropped = case.by_run.iter().rev().map(|gain| *gain < -policy.critical_drop - EPS);
    // If no single run had both arms, the pooled gain decides.
    Some(match dropped.next().unwrap_or(pooled < -policy.critical_drop - EPS) {
        false => Fall::No,
        true if case.traits.deterministic || dropped.next() == Some(true) => Fall::Confirmed,
        true => Fall::Unconfirmed,
    })
}
