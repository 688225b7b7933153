//! A verdict in plain words: what the evidence shows, what is odd about it, and the cheapest next step.

use evoledger_formats::message::listed;
use evoledger_projections::Gate;
use evoledger_projections::gate::{CaseTally, EPS, Fall, MAX_REPEATS, NO_HARM_CASES, Tally, mean};
use evoledger_schemas::evidence::{Finding, Judgement};
use evoledger_schemas::{Policy, Rule};

/// Up to this many cases, the paired rule can show only a very large gain.
pub(crate) const SMALL_SUITE: usize = 10;

/// What the interval shows and what it rules out. The other rules have no interval to speak of.
pub(super) fn summary(policy: &Policy, result: &Judgement) -> String {
    let Judgement { lower, upper, .. } = *result;
    let line = policy.delta + EPS;
    if policy.rule != Rule::Paired {
        format!(
            "the {} rule takes these scores as they are, and does not allow for noise",
            policy.rule
        )
    } else if result.n == 0 {
        "no case counts towards the gain".into()
    } else if lower > line && lower < 0.0 {
        format!("it rules out a loss of more than {:.3}", -lower)
    } else if lower > line {
        format!("it shows a gain of at least {lower:.3}")
    } else if upper < 0.0 {
        format!("it shows a loss of at least {:.3}", -upper)
    } else if upper <= line {
        format!("it rules out a gain of more than {upper:.3}")
    } else {
        let loss =
            (-1.0 < lower && lower < 0.0).then(|| format!("a loss of more than {:.3}", -lower));
        let gain = (upper < 0.9995).then(|| format!("a gain of more than {upper:.3}"));
        let ruled_out: Vec<_> = loss.into_iter().chain(gain).collect();
        let ruled_out =
            if ruled_out.is_empty() { "nothing".into() } else { ruled_out.join(" or ") };
        let shown = if lower > 0.0 {
            format!("a gain of only {lower:.3} so far")
        } else {
            "no certain gain yet".into()
        };
        format!("it shows {shown}, and rules out {ruled_out}")
    }
}

/// The cheapest way to settle a verdict that is still open.
pub(super) fn next_step(
    policy: &Policy,
    tally: &Tally,
    result: &Judgement,
    more_cases: Option<usize>,
) -> Option<String> {
    let leans_up = result.mean.is_some_and(|mean| mean > policy.delta);
    Some(match result.reason {
        Finding::CriticalUnconfirmed => "run both arms of the critical cases that dropped again; five trials of each usually settle it".into(),
        Finding::IncompleteCases if tally.cases.iter().any(CaseTally::is_incomplete) => {
            "run the incomplete cases again, or have a person set them aside with `evoledger exclude`".into()
        }
        Finding::IncompleteCases if tally.attested.values().any(Option::is_none) => {
            "say whether the contract's invariants hold, with `evoledger attest`".into()
        }
        Finding::IncompleteCases => "policy limits the growth in cost, so give a run that reports each arm's".into(),
        Finding::NothingMeasured => "check the scorer; if it was broken, withdraw the run with `evoledger void`".into(),
        Finding::UnequalErrors => "find why the candidate's trials fail; if it is not to blame, withdraw the run with `evoledger void` and run it again".into(),
        Finding::TooFewCases if policy.rule != Rule::Paired || result.n == 0 => "add cases that are not triggers".into(),
        Finding::TooFewCases | Finding::Inconclusive => match more_cases {
            Some(more) if leans_up => format!("about {more} more cases like these would show the gain"),
            Some(more) => format!("about {more} more cases like these would rule a gain out; rejecting it now costs less"),
            None => "no practical number of cases like these would show a gain; reject it, or override if it is wanted for another reason".into(),
        },
        _ => return None,
    })
}

/// The rule that would suit these cases better than the paired one, if they are too few for that.
pub(crate) fn rule_for_small_suite(
    policy: &Policy,
    tally: &Tally,
    reason: Finding,
) -> Option<Rule> {
    let is_open = matches!(reason, Finding::TooFewCases | Finding::Inconclusive);
    let is_exact = tally.cases.iter().all(|case| case.traits.deterministic);
    let gains = tally.gains();
    let could_pass =
        (NO_HARM_CASES..=SMALL_SUITE).contains(&gains.len()) && mean(&gains) >= Some(0.0);
    (policy.rule == Rule::Paired && is_open && could_pass).then_some(if is_exact {
        Rule::Threshold
    } else {
        Rule::NoHarm
    })
}

/// What is odd about this pool in particular. `labels` is indexed by case id.
pub(super) fn caveats_of(
    gate: Gate,
    policy: &Policy,
    tally: &Tally,
    labels: &[String],
) -> Vec<String> {
    let mut caveats = Vec::new();
    let is_all_zero = |side: usize| {
        let mut scores = tally.cases.iter().flat_map(|case| &case.scores[side]).peekable();
        scores.peek().is_some() && scores.all(|score| *score == 0.0)
    };
    if is_all_zero(0) && !is_all_zero(1) {
        caveats.push("the incumbent scored 0 on every trial, which may be an outage".into());
    }
    let cleared = tally.cases.iter().zip(gate.falls(policy, tally)).filter(|(case, fall)| {
        *fall == Some(Fall::No) && case.gain() < Some(-policy.critical_drop - EPS)
    });
    for (case, _) in cleared {
        let label = labels.get(case.case.index()).map_or("", String::as_str);
        let drop = -case.gain().unwrap_or_default();
        caveats.push(format!("the critical case {label} fell by {drop:.2} over {} trials, which is taken for noise since its best trial held; if it should never fail, mark it deterministic", case.scores[1].len()));
    }
    let named = |which: &dyn Fn(&CaseTally) -> bool| {
        let cases = tally.cases.iter().filter(|case| which(case));
        Some(listed(cases.filter_map(|case| labels.get(case.case.index()))))
            .filter(|names| !names.is_empty())
    };
    if let Some(names) = named(&|case| tally.first_with_task_of(case.case) != case.case) {
        caveats.push(format!(
            "these have the same task as another case, and count as one with it: {names}"
        ));
    }
    if let Some(names) =
        named(&|case| gate != Gate::V1 && case.has_uncounted_trials() && !case.traits.is_critical())
    {
        caveats.push(format!("a repeat counts only if it runs every case equally often, and only {MAX_REPEATS} do, so later trials of these are left out: {names}"));
    }
    caveats
}
