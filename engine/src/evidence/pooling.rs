//! Preparing an eval run to join a pool, which is a candidate's evidence for one model and scorer.
//!
//! A result that counted twice would make the gate too confident. So this file takes out trials
//! that are on record already, and refuses a run whose cases have changed since an earlier one.

use std::path::Path;

use evoledger_formats::evals::{CandidateKind, EvalFiles, Paired};
use evoledger_formats::message::listed;
use evoledger_projections::gate::Tally;
use evoledger_projections::{Candidate, Comparison, Scorecard};
use evoledger_schemas::evidence::{Addition, Arm, PoolKey, Row, Run};
use evoledger_schemas::{CaseId, Name};

use super::cases::case_ids;
use super::submission::Submission;
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Snapshot, read_file};
use crate::views::{Notes, case_labels, scorecard_notes};

/// How far two scores may differ and still be the same trial. promptfoo's CSV rounds to two
/// decimals, and must still be recognised as the same run as its JSON.
const ROUNDING: f64 = 0.005 + 1e-9;

/// `Ok` holds the evidence that is new. `Err` is no failure: it holds the scorecard that has all of
/// this evidence already.
pub(crate) type Novelty<'a> = std::result::Result<Submission, &'a Scorecard>;

/// Turns a run into a submission: gives its cases their ids and takes out the trials that are on
/// record. If `separate` is set, the run is known to be a new one, and nothing is taken out.
pub(crate) fn submission_for<'a>(
    snapshot: &Snapshot<'a>,
    candidate: &Candidate,
    run: &Paired,
    audit: Option<&Name>,
    separate: bool,
) -> Result<Novelty<'a>> {
    let state = snapshot.state;
    let skill = candidate.change.skill;
    let declared = run.cases.iter().map(|(label, case)| (label.as_str(), case.declared));
    let (ids, new_cases) = case_ids(snapshot, skill, declared)?;
    let mut notes = Notes {
        sources: run.sources.clone(),
        caveats: run.caveats.clone(),
        agents: run.agents.clone(),
        ..Notes::default()
    };
    notes.files = run.files.iter().map(|(name, _)| name.clone()).collect();
    for (id, (label, case)) in ids.iter().zip(&run.cases) {
        if state.case(skill, *id).is_some_and(|known| known.audit.as_ref() != audit) {
            return Err(Refusal::Locked(label.clone()).into());
        }
        notes.prints.extend(case.print.clone().map(|print| (*id, print)));
    }

    let pool =
        PoolKey { model: run.model.clone(), scorer: run.scorer.clone(), audit: audit.cloned() };
    let mut fresh = run.under(&ids);
    // Formats differ in whether they name the model, and in what they call the scorer.
    let may_be_alike =
        |key: &PoolKey| key.model.is_none() || pool.model.is_none() || key.model == pool.model;
    let is_critical = |id| state.case(skill, id).is_some_and(|case| case.traits.is_critical());
    // Results given for the same change under another contract cannot be used again.
    let others = state
        .other_comparisons(candidate)
        .filter(|_| !separate && state.contract_of(candidate).is_some());
    if let Some((card, _)) = runs_in(snapshot, others, may_be_alike).iter().find(|(_, old)| {
        repeats(&fresh.rows, old, |_| false) || without_repeats(fresh.clone(), [*old]) != fresh
    }) {
        return Err(Refusal::OldEvidence(card.seq).into());
    }
    let alike = runs_in(snapshot, state.comparison(candidate), may_be_alike);
    if let Some((card, _)) =
        alike.iter().find(|(_, old)| !separate && repeats(&fresh.rows, old, is_critical))
    {
        return Ok(Err(card));
    }
    let earlier = runs_in(snapshot, state.comparison(candidate), |key| *key == pool);
    for (card, _) in &earlier {
        if let Some(case) = notes.changed_since(&scorecard_notes(snapshot, card.recorded.notes)?) {
            return Err(Refusal::CaseAltered(
                case_labels(snapshot, skill)?.swap_remove(case.index()),
            )
            .into());
        }
    }
    if let Some((last, _)) = earlier.last().filter(|_| !separate) {
        let given_before = |arm: &Arm| {
            run.files.len() == 2 && earlier.iter().any(|(_, old)| same_arm(old, &fresh, *arm))
        };
        fresh.reused = [Arm::Incumbent, Arm::Candidate].into_iter().find(given_before);
        fresh = without_repeats(fresh, earlier.iter().map(|(_, old)| *old));
        if fresh.rows.is_empty() {
            return Ok(Err(last));
        }
    }

    let addition = Addition::Run(fresh.into());
    if !run.replayed {
        require_pairs(&state.assess(candidate, &pool, &addition, new_cases.as_ref()).tally, run)?;
    }
    let files = run
        .files
        .iter()
        .map(|(name, bytes)| {
            let blob = snapshot.content.add_bytes(bytes.clone());
            snapshot.content.name(blob, name.clone());
            blob
        })
        .collect();
    let candidate = candidate.clone();
    let notes = Some(snapshot.content.add_document(&notes)?);
    Ok(Ok(Submission { candidate, pool, new_cases, addition, files, notes, reason: None }))
}

/// Returns `run` without the trials and cost of each earlier run that it contains in full. This
/// happens when a results table is submitted again after more rows were added.
pub(super) fn without_repeats<'a>(mut run: Run, earlier: impl IntoIterator<Item = &'a Run>) -> Run {
    for old in earlier {
        let mut rest = run.rows.clone();
        let whole = old.rows.iter().all(|old| {
            let Ok(index) = rest.binary_search_by_key(&old.case, |row| row.case) else {
                return false;
            };
            let row = &mut rest[index];
            let trials = subtract_trials(&row.incumbent, &old.incumbent)
                .zip(subtract_trials(&row.candidate, &old.candidate));
            trials.map(|trials| (row.incumbent, row.candidate) = trials).is_some()
        });
        if whole {
            rest.retain(|row| !(row.incumbent.is_empty() && row.candidate.is_empty()));
            let unpaid = |all: Option<f64>, paid: Option<f64>| {
                all.map(|all| (all - paid.unwrap_or_default()).max(0.0))
            };
            run.rows = rest;
            run.cost.incumbent = unpaid(run.cost.incumbent, old.cost.incumbent);
            run.cost.candidate = unpaid(run.cost.candidate, old.cost.candidate);
            run.cost.other = unpaid(run.cost.other, old.cost.other);
        }
    }
    run
}

/// Whether `rows` repeat all or part of the run `earlier`.
///
/// A part that has only critical cases is not a repeat: it is taken for the second run that the
/// gate asks for when a critical case drops.
pub(super) fn repeats(rows: &[Row], earlier: &Run, is_critical: impl Fn(CaseId) -> bool) -> bool {
    let within = |row: &Row| {
        let old = earlier
            .rows
            .binary_search_by_key(&row.case, |old| old.case)
            .ok()
            .map(|index| &earlier.rows[index]);
        old.is_some_and(|old| {
            subtract_trials(&old.incumbent, &row.incumbent)
                .and(subtract_trials(&old.candidate, &row.candidate))
                .is_some()
        })
    };
    rows.iter().all(within)
        && (rows.len() == earlier.rows.len() || !rows.iter().all(|row| is_critical(row.case)))
}

/// Fails unless both arms completed at least one case, since there would be nothing to judge.
pub(super) fn require_pairs(tally: &Tally, run: &Paired) -> Result<()> {
    if tally.cases.iter().any(|case| case.gain().is_some()) {
        return Ok(());
    }
    let [old, new] = [0, 1].map(|side| {
        let scored =
            run.cases.iter().filter(|(_, case)| case.trials[side].iter().any(Option::is_some));
        Some(listed(scored.map(|(label, _)| label)))
            .filter(|labels| !labels.is_empty())
            .unwrap_or("none".into())
    });
    let hint = format!(
        "cases are paired by name\nthe incumbent completed: {old}\nthe candidate completed: {new}"
    );
    Err(Error::input(ErrorCode::Unpaired, "no case has a usable score in both arms", hint))
}

/// Reads eval files as one run each, or as one run if there is a file for each arm.
pub(crate) fn read_runs(
    cwd: &Path,
    how: &EvalFiles,
    kind: Option<CandidateKind>,
) -> Result<Vec<Paired>> {
    let read = |path| read_file(&cwd.join(path)).map(|bytes| (path, bytes));
    match (&how.files[..], &how.incumbent, &how.candidate) {
        ([], Some(incumbent), Some(candidate)) => {
            Ok(vec![Paired::from_arms(read(incumbent.as_path())?, read(candidate)?, how, kind)?])
        }
        ([_, ..], None, None) => {
            how.files.iter().map(|path| Ok(Paired::from_file(read(path)?, how, kind)?)).collect()
        }
        _ => Err(Error::input(
            ErrorCode::InvalidInput,
            "both arms are needed, once",
            "give one FILE, or --incumbent FILE --candidate FILE",
        )),
    }
}

/// Returns the runs, each with its scorecard, in the `wanted` pools of these comparisons.
fn runs_in<'a>(
    snapshot: &Snapshot<'a>,
    comparisons: impl IntoIterator<Item = &'a Comparison>,
    wanted: impl Fn(&PoolKey) -> bool,
) -> Vec<(&'a Scorecard, &'a Run)> {
    let pools = comparisons.into_iter().flat_map(|comparison| &comparison.pools);
    let cards =
        pools.filter(|pool| wanted(&pool.key)).flat_map(|pool| snapshot.state.scorecards(pool));
    let run = |card: &'a Scorecard| match &card.recorded.addition {
        Addition::Run(run) => Some((card, &**run)),
        _ => None,
    };
    cards.filter_map(run).collect()
}

/// Returns `trials` with one match for each of `earlier` removed, or `None` if one has no match.
fn subtract_trials(trials: &[Option<f64>], earlier: &[Option<f64>]) -> Option<Vec<Option<f64>>> {
    let distance = |a: Option<f64>, b: Option<f64>| {
        a.zip(b).map_or(if a == b { 0.0 } else { 1.0 }, |(a, b)| (a - b).abs())
    };
    let mut rest = trials.to_vec();
    for old in earlier {
        let nearest = (0..rest.len())
            .min_by(|a, b| distance(rest[*a], *old).total_cmp(&distance(rest[*b], *old)));
        rest.remove(nearest.filter(|index| distance(rest[*index], *old) <= ROUNDING)?);
    }
    Some(rest)
}

/// Whether one arm has just the same trials in both runs.
fn same_arm(a: &Run, b: &Run, arm: Arm) -> bool {
    let [a, b] = [a, b]
        .map(|run| run.rows.iter().filter(|row| !row.arm(arm).is_empty()).collect::<Vec<_>>());
    let same = |(a, b): (&&Row, &&Row)| {
        a.case == b.case
            && subtract_trials(a.arm(arm), b.arm(arm)).is_some_and(|rest| rest.is_empty())
    };
    a.len() == b.len() && a.iter().zip(&b).all(same)
}
