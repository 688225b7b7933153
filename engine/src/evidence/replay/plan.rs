//! Planning a replay: which trials a candidate's evidence still lacks, and what is needed to run
//! them. A trial is one attempt at a case by each arm, the incumbent and the candidate.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evoledger_formats::cases::Task;
use evoledger_projections::gate::Fall;
use evoledger_projections::{Candidate, Unmet, Violation};
use evoledger_schemas::evidence::{Addition, Arm, PoolKey};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{CandidateId, CaseId, Name};

use super::bench::{cost_cap, frozen_tasks, journal_for, program_name, write_out};
use super::drive::Bench;
use super::journal::{Attempt, Journal};
use super::settings::Replay;
use crate::error::{Error, Refusal, Result};
use crate::project::{Keyring, Snapshot};

/// A replay that has passed its checks and is ready to run.
pub(super) struct Planned {
    pub(super) bench: Bench,
    /// The attempts in running order. A trial's two arms are adjacent, and take turns to go first.
    pub(super) attempts: Vec<Attempt>,
    pub(super) pool: PoolKey,
    /// What to say if the cost cap is reached.
    pub(super) at_the_cap: String,
    /// How many trials of each case are on record.
    recorded: BTreeMap<CaseId, usize>,
}

impl Planned {
    /// Drops the journal entries that are in the ledger already. If `rescore` is set, clears the
    /// saved scores; otherwise fails if another scorer gave any of them.
    pub(super) fn tidy(&self, journal: &mut Journal, rescore: bool) -> Result<()> {
        journal.forget(|entry| {
            self.recorded.get(&entry.attempt.case).is_some_and(|n| entry.attempt.trial < *n)
        })?;
        for attempt in &self.attempts {
            match journal.get(*attempt).and_then(|entry| entry.mark.as_ref()) {
                Some(_) if rescore => journal.marked(*attempt, None, None)?,
                Some((was, _)) if *was != self.pool.scorer => {
                    return Err(Refusal::ScorerAltered {
                        was: was.clone(),
                        now: self.pool.scorer.clone(),
                        recorded: None,
                    }
                    .into());
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Returns the path of the journal for a candidate's change, and the runner's fingerprint in it.
pub(super) fn journal_of(
    snapshot: &Snapshot<'_>,
    id: CandidateId,
    settings: &Replay,
) -> Result<(PathBuf, String)> {
    let change = &snapshot.candidate(id)?.change;
    Ok(journal_for(
        snapshot,
        &serde_json::json!([
            change.skill,
            change.base,
            change.version,
            snapshot.state.contract_of(snapshot.candidate(id)?).map(|c| c.seq)
        ]),
        settings,
    ))
}

/// Checks that the replay could be recorded, chooses its attempts, and writes both arms' skills
/// into `scratch`.
pub(super) fn plan_replay(
    snapshot: &Snapshot<'_>,
    id: CandidateId,
    settings: &Replay,
    scratch: &Path,
) -> Result<Planned> {
    let state = snapshot.state;
    let candidate = snapshot.candidate(id)?;
    // Whatever would keep the result off the record is found before anything is paid for.
    let signer = Keyring::new(&snapshot.project.env).member(state)?.name;
    let member = state.member(signer.as_str()).ok_or_else(Error::inconsistent)?;
    if settings.audit.is_some() && !member.is_person() && !member.roles.contains(&Role::Evaluator) {
        let roles = [Role::Admin, Role::Reviewer, Role::Evaluator];
        return Err(Violation::not_permitted(member, "running a final audit", roles).into());
    }
    if !state.safeguards_of(candidate).trusts(&signer) {
        let skill = candidate.change.place.clone();
        return Err(Violation::Unmet(Unmet::Evaluator { member: signer, skill }).into());
    }
    if let Some(defect) = candidate.defect {
        return Err(Refusal::Invalid { id, defect }.into());
    }
    let mut bench = Bench::new(snapshot.project, settings)?;
    let audit: Option<Name> = settings.audit.as_deref().map(str::parse).transpose()?;
    let pool = PoolKey {
        model: settings.model.clone().or(program_name(snapshot.project, &settings.command)),
        scorer: bench.scorer_name.clone(),
        audit,
    };
    require_same_scorer_and_unused_audit(snapshot, candidate, &pool)?;

    bench.cases =
        frozen_tasks(snapshot, candidate.change.skill, pool.audit.as_ref(), &bench.scorer)?;
    let (attempts, recorded) = attempts_wanted(
        snapshot,
        candidate,
        &pool,
        &bench.cases,
        settings.trials.unwrap_or(1) as usize,
    );
    if attempts.is_empty() {
        return Err(Refusal::NothingToReplay(id).into());
    }
    let (cap, at_the_cap) = cost_cap(settings, &state.policy_for(candidate));
    bench.budget =
        cap - state.comparison(candidate).map_or(0.0, |comparison| comparison.replay_cost);
    let change = &candidate.change;
    let [old, new] = [change.base, change.version]
        .map(|v| v.map(|v| write_out(snapshot, change.place.name(), v, scratch)).transpose());
    bench.skills = [old?, new?];
    bench.require_visible_change()?;
    Ok(Planned { bench, attempts, pool, at_the_cap, recorded })
}

/// Fails if the candidate was replayed on this model with another scorer, or if the locked case set
/// has been used up by another final audit.
fn require_same_scorer_and_unused_audit(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    key: &PoolKey,
) -> Result<(), Refusal> {
    let Some(comparison) = snapshot.state.comparison(candidate) else { return Ok(()) };
    for pool in comparison
        .pools
        .iter()
        .filter(|pool| pool.key.model == key.model && pool.key.scorer != key.scorer)
    {
        let replayed = |addition: &Addition| matches!(addition, Addition::Run(run) if run.replayed);
        if let Some(card) =
            snapshot.state.scorecards(pool).find(|card| replayed(&card.recorded.addition))
        {
            return Err(Refusal::ScorerAltered {
                was: pool.key.scorer.clone(),
                now: key.scorer.clone(),
                recorded: Some(card.seq),
            });
        }
    }
    let used = key
        .audit
        .as_ref()
        .and_then(|set| Some((set, snapshot.state.audit_used(candidate.change.skill, set)?)));
    match used {
        Some((set, seq)) if comparison.pool(key).is_none() => {
            Err(Violation::LockedSetUsed { set: set.clone(), seq }.into())
        }
        _ => Ok(()),
    }
}

/// Returns the attempts that bring each case up to `wanted` usable trials, and how many trials each
/// case has on record. A case that is incomplete, or has an unconfirmed critical drop, gets at
/// least one more.
fn attempts_wanted(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    key: &PoolKey,
    cases: &BTreeMap<CaseId, (String, Task)>,
    wanted: usize,
) -> (Vec<Attempt>, BTreeMap<CaseId, usize>) {
    let tally = snapshot.state.tally(candidate, key, None);
    let policy = snapshot.state.frozen_policy(candidate);
    let mut pairs = Vec::new();
    let mut recorded = BTreeMap::new();
    for &case in cases.keys() {
        let so_far = tally
            .cases
            .binary_search_by_key(&case, |c| c.case)
            .ok()
            .map(|index| &tally.cases[index]);
        let done = so_far
            .map_or(0, |c| (c.scores[0].len() + c.errors[0]).max(c.scores[1].len() + c.errors[1]));
        let lacking = so_far.map_or(wanted, |c| {
            let unsettled =
                c.is_incomplete() || c.critical_drop(&policy) == Some(Fall::Unconfirmed);
            let short = wanted.saturating_sub(c.scores[0].len().min(c.scores[1].len()));
            if c.excluded { 0 } else { short.max(usize::from(unsettled)) }
        });
        pairs.extend((0..lacking).map(|round| (round, case, done + round)));
        recorded.insert(case, done);
    }
    pairs.sort();
    let attempts = pairs.into_iter().enumerate().flat_map(|(index, (round, case, trial))| {
        let arms = if (index + round).is_multiple_of(2) {
            [Arm::Incumbent, Arm::Candidate]
        } else {
            [Arm::Candidate, Arm::Incumbent]
        };
        arms.map(|arm| Attempt { case, trial, arm })
    });
    (attempts.collect(), recorded)
}
