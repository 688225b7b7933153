//! What a replay could show and what it will cost, before anything is spent.

use evoledger_formats::message::quoted;
use evoledger_projections::gate::v2;
use evoledger_projections::{Candidate, State};
use evoledger_schemas::Rule;
use serde::Serialize;

use super::plan::Planned;
use crate::views::SMALL_SUITE;

/// Of a hundred pass/fail cases, the forecast assumes that this many get worse by chance.
const LOSSES: usize = 2;

/// How many of a skill's latest comparisons are searched for the price of a trial.
const PRICED_COMPARISONS: usize = 8;

/// What to expect of a replay.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// How many cases would count towards the gain.
    pub cases: usize,
    /// The most calls to the runner, apart from any reruns of a critical case.
    pub calls: usize,
    /// Whether the replay stops once its verdict is settled.
    pub may_stop_early: bool,
    /// The rule that will judge it.
    pub rule: Rule,
    /// Under the paired rule, the smallest gain in pass rate that this many cases show four times in five.
    pub smallest_gain: Option<f64>,
    /// About what all the calls would cost, if an earlier replay of the skill gives a price.
    pub cost: Option<f64>,
    /// What may still be spent.
    pub cap: f64,
    /// Another rule to choose, if one would suit these cases better and can still be chosen.
    pub advice: Option<String>,
}

pub(super) fn forecast(state: &State, candidate: &Candidate, planned: &Planned) -> Forecast {
    let schedule = &planned.schedule;
    let policy = &schedule.policy;
    let skill = candidate.change.skill;
    let counts =
        |id| state.case(skill, id).is_some_and(|case| case.traits.slice.counts_towards_gain());
    let cases = planned.bench.cases.keys().filter(|id| counts(**id)).count();
    let is_paired = policy.rule == Rule::Paired;

    let goal = v2::goal_to_accept(policy, schedule.attempt);
    let is_out_of_reach = |percent: &usize| {
        let wins = (percent + LOSSES).min(100);
        let losses = LOSSES.min(100 - wins);
        let like = [vec![1.0; wins], vec![-1.0; losses], vec![0.0; 100 - wins - losses]].concat();
        v2::cases_needed(&[], &like, policy.delta, goal).is_none_or(|needed| needed > cases)
    };
    let percents: Vec<_> = (1..=100).collect();
    let smallest = percents.get(percents.partition_point(is_out_of_reach)).filter(|_| is_paired);

    let pools = state.recent_comparisons(skill).take(PRICED_COMPARISONS).flat_map(|it| &it.pools);
    let alike = pools.filter(|pool| pool.key.model == planned.pool.model);
    let mut runs = alike.flat_map(|pool| state.scorecards(pool)).filter_map(|card| card.run());
    let price = runs.find_map(|run| {
        let calls: usize =
            run.rows.iter().map(|row| row.incumbent.len() + row.candidate.len()).sum();
        Some(run.cost.total().filter(|_| run.replayed && calls > 0)? / calls as f64)
    });

    let is_rule_open = state.pools(candidate).iter().all(|pool| pool.key.reporter.is_some());
    let advice = (is_paired && is_rule_open && cases <= SMALL_SUITE).then(|| {
        let skill = quoted(candidate.change.place.name());
        format!("a suite this small suits another rule, which its first evidence fixes: `evoledger policy set {skill} --rule no_harm`")
    });
    Forecast {
        cases,
        calls: schedule.attempts.len(),
        may_stop_early: schedule.batch_ends.len() > 1,
        rule: policy.rule,
        smallest_gain: smallest.map(|percent| *percent as f64 / 100.0),
        cost: price.map(|price| price * schedule.attempts.len() as f64),
        cap: planned.bench.budget.max(0.0),
        advice,
    }
}
