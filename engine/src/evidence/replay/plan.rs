//! Planning a replay: the checks before anything is paid for, and what is needed to run its
//! trials. A trial is one attempt at a case by each arm, the incumbent and the candidate.

use std::path::{Path, PathBuf};

use evoledger_formats::message::listed;
use evoledger_projections::{Candidate, Comparison, Gate, Member, Unmet, Violation};
use evoledger_schemas::evidence::{Addition, Arm, PoolKey};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{CandidateId, Name};

use super::bench::{Bench, journal_for};
use super::journal::Journal;
use super::process::program_name;
use super::schedule::{Schedule, Scope};
use super::settings::Replay;
use crate::error::{Error, Refusal, Result};
use crate::project::{Keyring, Snapshot};
use crate::views::findings_of;

/// A replay that has passed its checks and is ready to run.
pub(super) struct Planned {
    pub(super) bench: Bench,
    pub(super) schedule: Schedule,
    pub(super) pool: PoolKey,
    /// What to say if the cost cap is reached.
    pub(super) at_the_cap: String,
    /// Who accepted the risk of running the candidate, and why, if it has a high finding.
    pub(super) risk: Option<String>,
}

impl Planned {
    /// Drops the journal entries that are in the ledger already. If `rescore` is set, clears the
    /// saved scores; otherwise fails if another scorer gave any of them.
    pub(super) fn tidy(&self, journal: &mut Journal, rescore: bool) -> Result<()> {
        journal.forget(|entry| {
            self.schedule
                .recorded
                .get(&entry.attempt.case)
                .is_some_and(|n| entry.attempt.trial < *n)
        })?;
        for attempt in &self.schedule.attempts {
            match journal.get(*attempt).and_then(|entry| entry.mark.as_ref()) {
                Some(_) if rescore => journal.marked(*attempt, None, Vec::new(), None)?,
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
    scope: Scope,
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
    let risk = accepted_risk(snapshot, candidate, member, settings)?;
    let mut bench = Bench::new(snapshot, settings)?;
    let audit: Option<Name> = settings.audit.as_deref().map(str::parse).transpose()?;
    let pool = PoolKey {
        model: settings.model_name().or(program_name(snapshot.project, &settings.command)),
        scorer: bench.scorer_name.clone(),
        audit,
        reporter: state.reporter(member, candidate),
    };
    require_same_scorer_and_unused_audit(snapshot, candidate, &pool)?;

    bench.take_cases(snapshot, candidate.change.skill, pool.audit.as_ref(), Some(id))?;
    let schedule = Schedule::new(snapshot, candidate, &pool, &bench, settings, scope);
    if schedule.attempts.is_empty() {
        return Err(Refusal::NothingToReplay(id).into());
    }
    let at_the_cap = bench.set_cap(settings, &state.policy_for(candidate));
    // What an agent says that it spent counts only against agents, so that it cannot bar others' replays.
    let spent = |it: &Comparison| {
        it.replay_cost + if pool.reporter.is_some() { it.reported_cost } else { 0.0 }
    };
    bench.budget -= state.comparison(candidate).map_or(0.0, spent);
    let change = &candidate.change;
    for (arm, version) in [(Arm::Incumbent, change.base), (Arm::Candidate, change.version)] {
        bench.runner.set_arm(snapshot, arm, (change.skill, &change.place, version), scratch)?;
    }
    bench.runner.require_visible_change(snapshot, [change.base, change.version])?;
    Ok(Planned { bench, schedule, pool, at_the_cap, risk })
}

/// Fails if a candidate with a high finding would be run, by an agent or by a command that no person
/// is attending, and no person has accepted that. Otherwise returns any acceptance, as a caveat.
fn accepted_risk(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    member: &Member,
    settings: &Replay,
) -> Result<Option<String>> {
    let is_unattended = member.roles.contains(&Role::Agent) || settings.allowance.is_some();
    let is_run = settings.agent.is_some() || (!settings.command.is_empty() && is_unattended);
    if !is_run || candidate.risk_accepted.is_some() {
        return Ok(None);
    }
    let id = candidate.id;
    let findings = listed(findings_of(snapshot, candidate)?.iter().filter(|it| it.is_high()));
    match settings.accept_risk.as_deref().map(str::trim).filter(|reason| !reason.is_empty()) {
        _ if findings.is_empty() => Ok(None),
        None => Err(Refusal::RiskNotAccepted { id, findings }.into()),
        Some(reason) if member.is_person() => {
            Ok(Some(format!("{} accepted the risk of running it: {reason}", member.name)))
        }
        Some(_) => {
            Err(Violation::not_permitted(member, "accepting a risk", [Role::Admin, Role::Reviewer])
                .into())
        }
    }
}

/// Fails if the candidate was replayed on this model with another scorer, or if the locked case set
/// has been used up by another final audit.
fn require_same_scorer_and_unused_audit(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    key: &PoolKey,
) -> Result<(), Refusal> {
    let pools = snapshot.state.pools_by(Gate::CURRENT, candidate);
    let is_rival = |other: &PoolKey| {
        other.reporter == key.reporter && other.model == key.model && other.scorer != key.scorer
    };
    for pool in pools.iter().filter(|pool| is_rival(&pool.key)) {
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
        Some((set, seq)) if pools.iter().all(|pool| pool.key != *key) => {
            Err(Violation::LockedSetUsed { set: set.clone(), seq }.into())
        }
        _ => Ok(()),
    }
}
