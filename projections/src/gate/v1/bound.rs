//! Gate 1's interval around a mean gain: `mean ± t * sqrt((squares + pad) / (n * (n - 1)))`.
//!
//! `squares` is the sum of the gains' squared distances from their mean. The policy's `pad` is added so
//! that a few alike cases do not look certain. Each end is a one-sided bound. A *look* is one judging of
//! a pool, counted from 1, and each look has a smaller share of the risk `alpha` than the one before.

use std::cell::RefCell;
use std::collections::BTreeMap;

use evoledger_schemas::Policy;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::gate::mean;

/// Look k's share of alpha. The shares of all looks sum to less than alpha.
fn alpha_at(policy: &Policy, look: u32) -> f64 {
    policy.alpha / (f64::from(look) * (f64::from(look) + 1.0))
}

/// The fewest cases on which winning every one would not be a coin's luck.
pub fn min_cases(policy: &Policy, look: u32) -> usize {
    // Alpha is above 0, so the search ends.
    (2..).find(|n| 0.5_f64.powi(*n) <= alpha_at(policy, look)).unwrap_or_default() as usize
}

/// The value that Student's t exceeds with the chance `tail`. Results are remembered, because
/// working one out takes longer than all the rest of a record, and a log asks for the same few.
fn quantile(freedom: f64, tail: f64) -> Option<f64> {
    const REMEMBERED: usize = 4096;
    thread_local!(static KNOWN: RefCell<BTreeMap<[u64; 2], Option<f64>>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= REMEMBERED {
            known.clear();
        }
        let work_out = || Some(-StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(tail));
        *known.entry([freedom, tail].map(f64::to_bits)).or_insert_with(work_out)
    })
}

fn half_width(policy: &Policy, n: usize, squares: f64, look: u32) -> Option<f64> {
    let n = n as f64;
    let t = quantile(n - 1.0, alpha_at(policy, look))?;
    Some(t * ((squares + policy.pad) / (n * (n - 1.0))).sqrt())
}

fn squares(gains: &[f64], mean: f64) -> f64 {
    gains.iter().map(|gain| (gain - mean).powi(2)).sum()
}

pub(super) fn interval(policy: &Policy, gains: &[f64], look: u32) -> (f64, f64) {
    let bounds = mean(gains).and_then(|mean| {
        let half = half_width(policy, gains.len(), squares(gains, mean), look)?;
        Some(((mean - half).max(-1.0), (mean + half).min(1.0)))
    });
    bounds.unwrap_or((-1.0, 1.0))
}
