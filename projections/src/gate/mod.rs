//! The promotion gate, in each of its versions. `docs/gate.md` gives the rule and what it is worth.
//!
//! Every reader works each recorded verdict out again, so a released version never changes. A
//! [`Tally`] gathers a pool's runs by case, and [`v1`] or [`v2`] judges it.

mod checks;
mod tally;
pub mod v1;
pub mod v2;

pub use checks::NO_HARM_CASES;
use evoledger_schemas::Policy;
use evoledger_schemas::evidence::Judgement;
use serde::{Deserialize, Serialize};
pub use tally::{CaseTally, MAX_REPEATS, Tally};

use crate::Rules;

/// Differences smaller than this are rounding.
pub const EPS: f64 = 1e-9;

/// A version of the gate. Each format names the one that judges its evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gate {
    /// A t interval that may be looked at a fixed number of times. Its verdicts are final.
    V1,
    /// A bet on the candidate, case by case, that may be looked at any time. No verdict is final.
    V2,
}

/// Whether a critical case has dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fall {
    /// The case did not drop.
    No,
    /// The case dropped, but that may be noise.
    Unconfirmed,
    /// The case dropped by more than noise.
    Confirmed,
}

impl Gate {
    /// The gate that judges new evidence, and every candidate that still waits.
    pub const CURRENT: Self = Rules::CURRENT.gate;

    /// The number by which a scorecard names this gate.
    pub const fn version(self) -> u32 {
        match self {
            Self::V1 => 1,
            Self::V2 => 2,
        }
    }

    /// Whether each of a tally's cases has dropped, in their order. A case that is not critical, or has
    /// not been compared, gives `None`.
    pub fn falls(self, policy: &Policy, tally: &Tally) -> Vec<Option<Fall>> {
        let critical = tally.critical_count();
        let fall = |case| match self {
            Self::V1 => v1::fall(policy, case),
            Self::V2 => v2::fall(policy, case, critical),
        };
        tally.cases.iter().map(fall).collect()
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

/// The mean, with its sum compensated: the threshold rule compares it without any tolerance.
pub fn mean(values: &[f64]) -> Option<f64> {
    let mut sum = 0.0_f64;
    let mut lost = 0.0;
    for value in values {
        let next = sum + value;
        lost += if sum.abs() >= value.abs() { (sum - next) + value } else { (value - next) + sum };
        sum = next;
    }
    (!values.is_empty()).then(|| (sum + lost) / values.len() as f64)
}
