//! Preparing an eval run to join a pool, which is a candidate's evidence for one model and scorer.
//!
//! A result that counted twice would make the gate too confident. So this file takes out trials
//! that are on record already, and refuses a run whose cases have changed since an earlier one.

use std::collections::BTreeMap;
use std::path::Path;

use evoledger_formats::evals::{
    CandidateKind, EvalFiles, Paired, is_of_whole_task, read_job_folder,
};
use evoledger_formats::message::listed;
use evoledger_projections::gate::Tally;
use evoledger_projections::{Candidate, Gate, Pool, Scorecard};
use evoledger_schemas::evidence::{Addition, Arm, PoolKey, Row, Run, SameTask, Traits};
use evoledger_schemas::{BlobHash, CaseId, Name};

use super::cases::{CaseIds, case_ids};
use super::submission::{Submission, reporter};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Snapshot, read_file};
use crate::views::{Notes, case_labels, scorecard_notes};

/// How far two scores may differ and still be the same trial. promptfoo's CSV rounds to two
/// decimals, and must still be recognised as the same run as its JSON.
const ROUNDING: f64 = 0.005 + 1e-9;

/// How many of a skill's latest comparisons are searched for a results file that is given again.
const RECENT_COMPARISONS: usize = 32;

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
    let CaseIds { ids, new_cases, mut unlabelled } = case_ids(snapshot, skill, declared)?;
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

    let pool = PoolKey {
        model: run.model.clone(),
        scorer: run.scorer.clone(),
        audit: audit.cloned(),
        reporter: reporter(snapshot, candidate),
    };
    if !separate {
        require_not_given_for_another(snapshot, candidate, run)?;
    }
    let mut fresh = run.under(&ids);
    // Formats differ in whether they name the model, and in what they call the scorer. An agent cannot
    // keep a person's run off the record by reporting it first.
    let may_be_alike = |key: &PoolKey| {
        key.reporter == pool.reporter
            && (key.model.is_none() || pool.model.is_none() || key.model == pool.model)
    };
    let is_critical = |id| state.case(skill, id).is_some_and(|case| case.traits.is_critical());
    // Results given for the same change under another contract cannot be used again.
    let others = state
        .other_comparisons(candidate)
        .filter(|_| !separate && state.contract_of(candidate).is_some())
        .flat_map(|other| &other.pools);
    if let Some((card, _)) = runs_in(snapshot, others, may_be_alike).iter().find(|(_, old)| {
        repeats(&fresh.rows, old, |_| false) || without_repeats(fresh.clone(), [*old]) != fresh
    }) {
        return Err(Refusal::OldEvidence(card.seq).into());
    }
    let pools = state.pools_by(Gate::CURRENT, candidate);
    let alike = runs_in(snapshot, &*pools, may_be_alike);
    if let Some((card, _)) =
        alike.iter().find(|(_, old)| !separate && repeats(&fresh.rows, old, is_critical))
    {
        return Ok(Err(card));
    }
    let earlier = runs_in(snapshot, &*pools, |key| *key == pool);
    let mut prints = notes.prints.clone();
    for (card, _) in &earlier {
        let older = scorecard_notes(snapshot, card.recorded.notes)?;
        if let Some(case) = notes.changed_since(&older) {
            return Err(Refusal::CaseAltered(
                case_labels(snapshot, skill)?.swap_remove(case.index()),
            )
            .into());
        }
        prints.extend(older.prints);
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

    unlabelled.retain(|label| label.traits != Traits::default());
    let files = run
        .files
        .iter()
        .map(|(name, bytes)| {
            let blob = snapshot.content.add_bytes(bytes.clone());
            snapshot.content.name(blob, name.clone());
            blob
        })
        .collect();
    let submission = Submission {
        candidate: candidate.clone(),
        pool,
        new_cases,
        addition: Addition::Run(fresh.into()),
        labels: unlabelled,
        same_tasks: same_tasks(&prints),
        files,
        notes: Some(snapshot.content.add_document(&notes)?),
        reason: None,
    };
    if !run.replayed {
        require_pairs(&state.assess(candidate, submission.evidence()).tally, run)?;
    }
    Ok(Ok(submission))
}

/// Pairs each case with the first one whose task has the same fingerprint.
pub(super) fn same_tasks(prints: &BTreeMap<CaseId, String>) -> Vec<SameTask> {
    let mut first_with = BTreeMap::new();
    let whole = prints.iter().filter(|(_, print)| is_of_whole_task(print));
    let pairs = whole.map(|(case, print)| SameTask {
        case: *case,
        first: *first_with.entry(print).or_insert(*case),
    });
    pairs.filter(|pair| pair.case != pair.first).collect()
}

/// Fails if the file with the candidate's results was given for other bytes of the same skill. The
/// incumbent's file may be used again.
fn require_not_given_for_another(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    run: &Paired,
) -> Result<()> {
    let state = snapshot.state;
    let Some((name, bytes)) = run.files.last() else { return Ok(()) };
    let file = BlobHash::of(bytes);
    let others = state.recent_comparisons(candidate.change.skill).take(RECENT_COMPARISONS);
    let mut cards = others.flat_map(|other| &other.pools).flat_map(|other| state.scorecards(other));
    let had_it = |card: &&Scorecard| {
        card.recorded.version != candidate.change.version
            && card.recorded.files.last() == Some(&file)
    };
    match cards.find(had_it) {
        Some(card) => Err(Refusal::GivenForAnother {
            file: name.clone(),
            other: card.recorded.candidate,
            seq: card.seq,
        }
        .into()),
        None => Ok(()),
    }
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
    let errors = |side: usize| {
        run.cases
            .values()
            .flat_map(|case| &case.trials[side])
            .filter(|trial| trial.is_none())
            .count()
    };
    let hint = match [0, 1].map(errors) {
        [0, 0] => format!(
            "cases are paired by name\nthe incumbent completed: {old}\nthe candidate completed: {new}"
        ),
        [old, new] => format!(
            "{old} of the incumbent's trials and {new} of the candidate's were errors, which are never scored\nmend the runner or the judge, and run it again"
        ),
    };
    Err(Error::input(ErrorCode::Unpaired, "no case has a usable score in both arms", hint))
}

/// Reads eval files as one run each, or as one run if there is a file for each arm.
pub(crate) fn read_runs(
    cwd: &Path,
    how: &EvalFiles,
    kind: Option<CandidateKind>,
) -> Result<Vec<Paired>> {
    let read = |path| -> Result<_> {
        let full = cwd.join(path);
        Ok((path, if full.is_dir() { read_job_folder(&full)? } else { read_file(&full)? }))
    };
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

/// Returns the runs, each with its scorecard, in the `wanted` ones of these pools.
fn runs_in<'a, 'p>(
    snapshot: &Snapshot<'a>,
    pools: impl IntoIterator<Item = &'p Pool>,
    wanted: impl Fn(&PoolKey) -> bool,
) -> Vec<(&'a Scorecard, &'a Run)> {
    let state = snapshot.state;
    let cards =
        pools.into_iter().filter(|pool| wanted(&pool.key)).flat_map(|pool| state.scorecards(pool));
    cards.filter_map(|card| Some((card, card.run()?))).collect()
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
