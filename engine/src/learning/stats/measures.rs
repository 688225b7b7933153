//! The arithmetic of the statistics: rates, macro-F1, net utility and quantiles.
//!
//! An "oracle" label is the action that would have been right. A "locked test" is a run on cases
//! that were kept from everyone who worked on the change.

use std::collections::BTreeSet;

use evoledger_projections::gate::{EPS, mean};
use evoledger_schemas::episode::Intervention;
use evoledger_schemas::learning::LockedResult;
use serde::Serialize;

use super::StatsQuery;

/// A figure, or why there is none.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measure {
    /// The figure. With no data there is none, which is not zero.
    pub value: Option<f64>,
    /// How many things it rests on.
    pub n: usize,
    /// What was counted, or what is missing, in words.
    pub note: String,
}

impl Measure {
    /// `things` names what is counted, in the plural.
    pub(super) fn new(value: Option<f64>, n: usize, things: &str) -> Self {
        let note = if value.is_some() { format!("{things}: {n}") } else { format!("no {things}") };
        Self { value, n, note }
    }

    /// Returns the share of `hits` that are true.
    pub(super) fn rate(hits: impl Iterator<Item = bool>, things: &str) -> Self {
        let hits: Vec<_> = hits.map(f64::from).collect();
        Self::new(mean(&hits), hits.len(), things)
    }
}

/// One request, as a study sees it: an episode, or a candidate that has none.
#[derive(Debug, Clone, Default)]
pub(super) struct Handling {
    pub(super) action: Option<Intervention>,
    pub(super) oracle: Option<Intervention>,
    /// Whether it is over, one way or the other.
    pub(super) settled: bool,
    /// For each time that it changed the skill, the locked test, if there has been one.
    pub(super) promotions: Vec<Option<LockedResult>>,
    pub(super) cost: f64,
    pub(super) questions: u32,
}

/// Returns the macro-F1 of the actions taken against the oracle's, as scikit-learn computes it.
pub(super) fn decision_accuracy(handlings: &[Handling]) -> Measure {
    let pairs: Vec<_> =
        handlings.iter().filter_map(|handling| handling.oracle.zip(handling.action)).collect();
    let f1 = |action: Intervention| {
        let count = |is: fn(bool, bool) -> bool| {
            pairs.iter().filter(|(a, b)| is(*a == action, *b == action)).count() as f64
        };
        let both = count(|a, b| a && b);
        let one = count(|a, b| a != b);
        2.0 * both / (2.0 * both + one)
    };
    let actions: BTreeSet<_> =
        pairs.iter().flat_map(|(oracle, action)| [*oracle, *action]).collect();
    Measure::new(
        mean(&actions.into_iter().map(f1).collect::<Vec<_>>()),
        pairs.len(),
        "actions with an oracle label",
    )
}

/// Returns the mean, over requests, of the locked gain less weighted regression, cost and
/// questions. A request that changed nothing has a gain of zero, and counts only if it is settled
/// and has an oracle label.
pub(super) fn net_utility(handlings: &[Handling], query: &StatsQuery) -> Measure {
    let utility = |handling: &Handling| {
        let tested: Vec<_> = handling
            .promotions
            .iter()
            .flatten()
            .map(|locked| locked.gain - query.regression_weight * locked.regression)
            .collect();
        let gain = mean(&tested).or((handling.promotions.is_empty()
            && handling.settled
            && handling.oracle.is_some())
        .then_some(0.0))?;
        let burden = query.cost_weight * handling.cost
            + query.question_weight * f64::from(handling.questions);
        Some(gain - burden)
    };
    let promotions = || handlings.iter().flat_map(|handling| handling.promotions.iter().copied());
    let untested = promotions().filter(Option::is_none).count();
    // If no promotion has a locked test, the figure would hold only the costs.
    if untested > 0 && promotions().all(|locked| locked.is_none()) {
        return Measure::new(None, 0, "promotions with a locked test");
    }
    let utilities: Vec<_> = handlings.iter().filter_map(utility).collect();
    let mut measure = Measure::new(
        mean(&utilities),
        utilities.len(),
        "requests with a locked test or an oracle label",
    );
    measure.note.extend(
        (untested > 0)
            .then(|| format!("; promotions left out for want of a locked test: {untested}")),
    );
    measure
}

/// Returns the share of tested promotions that lost more than the harm margin on their locked test.
pub(super) fn harmful_rate(handlings: &[Handling], query: &StatsQuery) -> Measure {
    let tested = handlings.iter().flat_map(|handling| handling.promotions.iter().flatten());
    Measure::rate(
        tested.map(|locked| locked.gain < -query.harm_margin - EPS),
        "promotions with a locked test",
    )
}

/// Returns the share of requests that changed the skill, among those where it should have been left
/// alone.
pub(super) fn unnecessary_rate(handlings: &[Handling]) -> Measure {
    let needless = |handling: &&Handling| {
        handling.settled
            && matches!(handling.oracle, Some(Intervention::Retain | Intervention::Repair))
    };
    Measure::rate(
        handlings.iter().filter(needless).map(|handling| !handling.promotions.is_empty()),
        "settled requests labelled retain or repair",
    )
}

/// Returns the quantile of `sorted` at `share` (0 to 1), with linear interpolation.
pub(super) fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let position = sorted.len().checked_sub(1)? as f64 * share;
    let low = sorted.get(position.floor() as usize)?;
    let high = sorted.get(position.ceil() as usize)?;
    Some(low + (high - low) * position.fract())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macro_f1_is_what_scikit_learn_gives() {
        // From `f1_score(list(oracle), list(taken), average="macro")` in scikit-learn 1.9.1.
        let pinned = [
            ("cvpt", "cvpt", 1.0),
            ("cvpt", "vptc", 0.0),
            ("v", "v", 1.0),
            ("vvvv", "vvvt", 0.42857142857142855),
            ("vvpptt", "vvvvvv", 0.16666666666666666),
            ("ppt", "ptt", 0.6666666666666666),
            ("vcvvcvttpvvv", "vcvpvvtpptvv", 0.6089743589743589),
            ("vcttvvtpttvvpvvvtccpvvvvt", "vctpvvtvcvvvcvvvtpppvtcvt", 0.5178571428571429),
            (
                "vvvtvccvtvvctvvccvpvcvvtvvpvtvvvcvvttvcv",
                "vvvvvpctcvvcvvpvpvpvpvvvpctvtvvcpvtcvvtt",
                0.3472638472638473,
            ),
        ];
        let action = |letter| {
            [
                Intervention::Clarify,
                Intervention::Revise,
                Intervention::Repair,
                Intervention::Retain,
            ]
            .get("cvpt".find(letter)?)
            .copied()
        };
        for (oracle, taken, expected) in pinned {
            let handling = |(oracle, taken)| Handling {
                oracle: action(oracle),
                action: action(taken),
                ..Handling::default()
            };
            let handlings: Vec<_> = oracle.chars().zip(taken.chars()).map(handling).collect();
            assert!(
                (decision_accuracy(&handlings).value.unwrap() - expected).abs() < 1e-12,
                "{oracle} {taken}"
            );
        }
    }

    #[test]
    fn a_quantile_lies_between_its_neighbours() {
        let of = |share| quantile(&[1.0, 2.0, 4.0, 10.0], share);
        assert_eq!(
            [of(0.0), of(0.5), of(1.0), quantile(&[], 0.5)],
            [Some(1.0), Some(3.0), Some(10.0), None]
        );
    }
}
