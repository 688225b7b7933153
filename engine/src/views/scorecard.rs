//! The scorecard that a reviewer reads: the gate's verdict on one pool of evidence, with the
//! results by case and by slice, caveats, and advice on what to do next.
//!
//! A *pool* is a candidate's runs with one model and scorer. Each run compares two *arms*: the
//! *incumbent* (the version that the candidate was drafted on) and the candidate. Nothing here
//! reads the ledger, so the standalone `gate` command uses it too.

use evoledger_projections::Gate;
use evoledger_projections::gate::{CaseTally, EPS, Fall, Tally, mean, v1, v2};
use evoledger_schemas::evidence::{Finding, Judgement, PoolKey, Slice, Verdict};
use evoledger_schemas::{BlobHash, CaseId, Policy, Rule, Seq, Timestamp};
use serde::Serialize;

use super::advice::{caveats_of, next_step, summary};
use super::attachments::EvidenceItem;

/// The gate's verdict on one pool, and all that stands behind it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scorecard {
    /// What the evidence says.
    pub verdict: Verdict,
    /// The finding that led to the verdict.
    pub reason: Finding,
    /// What the evidence shows and what it rules out, in one plain sentence.
    pub summary: String,
    /// The agent whose own report this is, if it is one.
    pub reporter: Option<String>,
    /// How many cases count towards the gain.
    pub n: u32,
    /// Their mean gain, on a scale of 0 to 1.
    pub mean: Option<f64>,
    /// The lower end of the interval around the mean gain.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
    /// Which attempt on this incumbent the pool is, from 1. Each needs more evidence than the one
    /// before. Under gate 1, which look at the pool this was.
    pub look: u32,
    /// The fewest cases on which the paired rule could accept that attempt.
    pub min_n: usize,
    /// The rule and its parameters.
    pub policy: Policy,
    /// The version of the gate.
    pub gate: u32,
    /// The model, if it is known.
    pub model: Option<String>,
    /// The scorer.
    pub scorer: String,
    /// The locked case set, if this is a final audit.
    pub audit: Option<String>,
    /// A hash that identifies the set of cases.
    pub case_set: BlobHash,
    /// Each slice that has a compared case.
    pub slices: Vec<SliceResult>,
    /// Each case.
    pub cases: Vec<CaseResult>,
    /// The cases that got worse, the worst first.
    pub worse: Vec<String>,
    /// The incumbent's errored trials.
    pub incumbent_errors: usize,
    /// The candidate's errored trials.
    pub candidate_errors: usize,
    /// What it all cost, if that was reported.
    pub cost: Option<f64>,
    /// How much more a trial costs with the candidate, as a fraction of the incumbent's cost.
    pub cost_growth: Option<f64>,
    /// The most candidates that have been tried on any of these cases, this one included.
    pub tried: u32,
    /// For a retest, about how many more cases like these would settle it.
    pub more_cases: Option<usize>,
    /// The mean gain with the trials that the verdict leaves out, if that differs. Those are uneven
    /// repeats, or under gate 1 whatever came after a final verdict.
    pub later_mean: Option<f64>,
    /// A message for each limit that the candidate exceeds, and each invariant attested to fail.
    pub broken_limits: Vec<String>,
    /// The invariants of its contract that are attested, not tested by cases.
    pub invariants: Vec<InvariantResult>,
    /// What the numbers do not show.
    pub caveats: Vec<String>,
    /// What to do next.
    pub advice: Vec<String>,
    /// Where the latest run's incumbent and candidate came from.
    pub sources: Vec<String>,
    /// The scorecards on record that make up the pool, oldest first.
    pub runs: Vec<RunEntry>,
}

/// An invariant that no case tests.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InvariantResult {
    /// Such as `invariant-1`.
    pub id: String,
    /// What it says.
    pub text: String,
    /// Whether it holds, once someone has attested that.
    pub holds: Option<bool>,
}

/// The mean scores over one slice's cases.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SliceResult {
    /// The slice.
    pub slice: Slice,
    /// How many of its cases were compared.
    pub n: usize,
    /// The incumbent's mean score.
    pub incumbent: f64,
    /// The candidate's mean score.
    pub candidate: f64,
}

/// What became of a case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CaseState {
    /// Both arms completed it.
    Compared,
    /// It is critical, and its drop may be noise.
    Dropped,
    /// It is critical, and its drop is confirmed.
    DropConfirmed,
    /// It still needs a result.
    Incomplete,
    /// The incumbent never completed it.
    LeftOut,
    /// A person set it aside.
    Excluded,
}

/// One case over the whole pool.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// Its label.
    pub case: String,
    /// Its id in the chain.
    pub id: CaseId,
    /// Its slice.
    pub slice: Slice,
    /// What became of it.
    pub state: CaseState,
    /// The mean of the incumbent's usable trials.
    pub incumbent: Option<f64>,
    /// The mean of the candidate's usable trials.
    pub candidate: Option<f64>,
    /// The candidate's mean minus the incumbent's.
    pub gain: Option<f64>,
    /// How many usable trials the incumbent and the candidate had, in that order.
    pub trials: [usize; 2],
    /// How many errored trials they had, in the same order.
    pub errors: [usize; 2],
}

/// One scorecard on record.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunEntry {
    /// The scorecard's record. The `void` command takes this number.
    pub seq: Seq,
    /// When the scorecard was recorded.
    pub at: Timestamp,
    /// Who gave the evidence.
    pub actor: String,
    /// The pool's verdict then.
    pub verdict: Verdict,
    /// Its raw evidence.
    pub files: Vec<EvidenceItem>,
    /// The reason given for an exclusion or an attestation.
    pub reason: Option<String>,
}

impl Scorecard {
    /// Lays out a judged tally. `labels` is indexed by case id. The fields that need more than the
    /// tally, such as `cost`, `sources` and `runs`, are left for the caller to fill.
    pub(crate) fn new(
        judged_by: Gate,
        policy: &Policy,
        key: &PoolKey,
        tally: &Tally,
        result: Judgement,
        labels: &[String],
        mut caveats: Vec<String>,
    ) -> Self {
        let cases: Vec<_> = tally
            .cases
            .iter()
            .zip(judged_by.falls(policy, tally))
            .map(|(case, fall)| case_result(case, fall, labels))
            .collect();
        let mut worse: Vec<_> = cases
            .iter()
            .filter_map(|case| Some((case.gain.filter(|g| *g < -EPS)?, &case.case)))
            .collect();
        worse.sort_by(|a, b| a.0.total_cmp(&b.0));
        let slices = [Slice::HeldOut, Slice::Challenge, Slice::Regression, Slice::Trigger]
            .into_iter()
            .filter_map(|slice| {
                let compared: Vec<_> = cases
                    .iter()
                    .filter(|case| case.slice == slice && case.gain.is_some())
                    .collect();
                let of = |arm: fn(&&CaseResult) -> Option<f64>| {
                    mean(&compared.iter().filter_map(arm).collect::<Vec<_>>())
                };
                Some(SliceResult {
                    slice,
                    n: compared.len(),
                    incumbent: of(|c| c.incumbent)?,
                    candidate: of(|c| c.candidate)?,
                })
            });

        caveats.extend(caveats_of(judged_by, policy, tally, labels));
        let mut seen = std::collections::BTreeSet::new();
        caveats.retain(|caveat| seen.insert(caveat.clone()));
        let unsettled = judged_by == Gate::CURRENT
            && policy.rule == Rule::Paired
            && matches!(result.reason, Finding::TooFewCases | Finding::Inconclusive);
        let more_cases =
            unsettled.then(|| v2::cases_to_settle(policy, tally, result.look)).flatten();
        let now = tally.gains();
        let [incumbent_errors, candidate_errors] = tally.errors();
        let over_cost = tally
            .cost_growth()
            .zip(policy.max_cost_growth)
            .filter(|(growth, limit)| *growth > limit + EPS);
        let Judgement { verdict, reason, look, n, mean: gain, lower, upper } = result;
        Self {
            verdict,
            reason,
            n,
            mean: gain,
            lower,
            upper,
            look,
            min_n: match judged_by {
                Gate::V1 => v1::min_cases(policy, look),
                Gate::V2 => v2::min_cases(policy, look),
            },
            summary: summary(policy, &result),
            reporter: key.reporter.as_ref().map(ToString::to_string),
            policy: policy.clone(),
            gate: judged_by.version(),
            model: key.model.clone(),
            scorer: key.scorer.clone(),
            audit: key.audit.as_ref().map(ToString::to_string),
            case_set: tally.case_set(),
            slices: slices.collect(),
            worse: worse.into_iter().map(|(_, label)| label.clone()).collect(),
            incumbent_errors,
            candidate_errors,
            cost: None,
            cost_growth: tally.cost_growth(),
            tried: 1,
            more_cases,
            later_mean: mean(&now).filter(|later| match judged_by {
                Gate::V1 => {
                    now.len() != n as usize || gain.is_none_or(|gain| (gain - later).abs() > EPS)
                }
                Gate::V2 => tally.cases.iter().any(CaseTally::has_uncounted_trials),
            }),
            broken_limits: over_cost
                .map(|(growth, limit)| {
                    format!(
                        "a trial costs {:.0}% more, and the limit is {:.0}%",
                        growth * 100.0,
                        limit * 100.0
                    )
                })
                .into_iter()
                .collect(),
            caveats,
            advice: next_step(policy, tally, &result, more_cases).into_iter().collect(),
            sources: Vec::new(),
            invariants: Vec::new(),
            runs: Vec::new(),
            cases,
        }
    }
}

fn case_result(case: &CaseTally, fall: Option<Fall>, labels: &[String]) -> CaseResult {
    let state = match fall {
        _ if case.excluded => CaseState::Excluded,
        _ if case.is_incomplete() => CaseState::Incomplete,
        _ if case.gain().is_none() => CaseState::LeftOut,
        Some(Fall::Confirmed) => CaseState::DropConfirmed,
        Some(Fall::Unconfirmed) => CaseState::Dropped,
        _ => CaseState::Compared,
    };
    CaseResult {
        case: labels.get(case.case.index()).cloned().unwrap_or_else(|| case.case.to_string()),
        id: case.case,
        slice: case.traits.slice,
        state,
        incumbent: mean(&case.scores[0]),
        candidate: mean(&case.scores[1]),
        gain: case.gain(),
        trials: case.scores.each_ref().map(Vec::len),
        errors: case.errors,
    }
}
