//! The promotion gate, in each of its versions. `docs/gate.md` gives the rule and what it is worth.
//!
//! Every reader works each recorded verdict out again, so a released version never changes. The
//! free functions here are those of version 1. To judge a comparison, use its own [`Gate`].

mod v1;

use evoledger_schemas::Policy;
use evoledger_schemas::evidence::Judgement;
use serde::{Deserialize, Serialize};
pub use v1::{
    CaseTally, EPS, Fall, NO_HARM_CASES, Tally, agrees, cases_to_settle, judge, judge_at, mean,
    min_cases, next_look,
};

use crate::Rules;

/// A version of the gate. A comparison keeps the version that its first evidence was judged by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gate {
    /// A padded t interval, with the risk spread over a fixed number of looks.
    V1,
}

impl Gate {
    /// The gate of a comparison that gets its first evidence now.
    pub const CURRENT: Self = Rules::CURRENT.gate;

    /// The number by which a scorecard names this gate.
    pub const fn version(self) -> u32 {
        match self {
            Self::V1 => 1,
        }
    }

    /// Judges a pool that has just been added to. `earlier` is the pool's result before that, and
    /// `within_limits` is whether the candidate keeps the limits that need no evidence.
    pub fn judge(
        self,
        policy: &Policy,
        tally: &Tally,
        within_limits: bool,
        earlier: Option<&Judgement>,
    ) -> Judgement {
        match self {
            Self::V1 => v1::judge(policy, tally, within_limits, earlier),
        }
    }

    /// Whether a recorded result is the one that this gate worked out, but for rounding.
    pub fn agrees(self, worked_out: &Judgement, recorded: &Judgement) -> bool {
        match self {
            Self::V1 => v1::agrees(worked_out, recorded),
        }
    }
}
