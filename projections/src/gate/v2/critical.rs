//! Whether a critical case has dropped by more than its own noise.

use evoledger_schemas::Policy;
use statrs::function::factorial::ln_binomial;

use crate::gate::{CaseTally, EPS, Fall, mean};

/// A drop smaller than this is cleared by one trial as good as the incumbent's.
const LARGE_DROP: f64 = 0.5;

/// Judges a critical case that has been compared, on all of its usable trials. `critical` is how many
/// such cases share the risk of a false alarm.
pub(in crate::gate) fn fall(policy: &Policy, case: &CaseTally, critical: usize) -> Option<Fall> {
    let drop = -case.gain().filter(|_| case.traits.is_critical())?;
    let [incumbent, candidate] = &case.scores;
    let allowed = policy.critical_drop + EPS;
    let good_enough = mean(incumbent)? - allowed;
    Some(if drop <= allowed {
        Fall::No
    } else if case.traits.deterministic {
        Fall::Confirmed
    } else if drop < LARGE_DROP - EPS && candidate.iter().any(|score| *score >= good_enough) {
        Fall::No
    } else if chance_of_luck(incumbent, candidate)? <= policy.alpha / critical as f64 + EPS {
        Fall::Confirmed
    } else {
        Fall::Unconfirmed
    })
}

/// Fisher's one-sided exact test: the chance that the incumbent would get this many of the high trials,
/// if the trials were dealt to the arms at random. A trial is high if it is above the mean of all.
fn chance_of_luck(incumbent: &[f64], candidate: &[f64]) -> Option<f64> {
    let line = mean(&[incumbent, candidate].concat())? + EPS;
    let high = |scores: &[f64]| scores.iter().filter(|score| **score > line).count() as u64;
    let [old, new] = [incumbent, candidate].map(|scores| scores.len() as u64);
    let all_high = high(incumbent) + high(candidate);
    let ways_in_all = ln_binomial(old + new, all_high);
    let chance = |i| (ln_binomial(old, i) + ln_binomial(new, all_high - i) - ways_in_all).exp();
    Some((high(incumbent)..=old.min(all_high)).map(chance).sum())
}
