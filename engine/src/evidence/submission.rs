//! Judging new evidence on a candidate and planning its record: a scorecard with the gate's
//! verdict, and a promotion too if the verdict is to accept and policy promotes automatically.

use evoledger_projections::{Candidate, Evidence, State, Unmet};
use evoledger_schemas::evidence::{
    Addition, CaseLabel, NewCases, PoolKey, SameTask, ScorecardRecorded, Verdict,
};
use evoledger_schemas::payload::{Basis, CandidatePromoted};
use evoledger_schemas::{BlobHash, Name, ProseHash};

use crate::error::{Error, Refusal, Result};
use crate::project::{Keyring, Snapshot};
use crate::transaction::Plan;
use crate::views::{findings_of, limit_broken_on_remeasure};
use crate::worktree::{Tolerance, Worktree, find_conflict};

/// Evidence that has not been judged yet.
#[derive(Clone)]
pub(crate) struct Submission {
    pub(crate) candidate: Candidate,
    pub(crate) pool: PoolKey,
    pub(crate) new_cases: Option<NewCases>,
    pub(crate) addition: Addition,
    /// The labels that the run gives cases which have none, apart from the default label.
    pub(crate) labels: Vec<CaseLabel>,
    pub(crate) same_tasks: Vec<SameTask>,
    pub(crate) files: Vec<BlobHash>,
    pub(crate) notes: Option<ProseHash>,
    pub(crate) reason: Option<ProseHash>,
}

impl Submission {
    /// Evidence that is a person's word, with no files: an exclusion or an attestation.
    pub(crate) fn of_judgement(
        candidate: &Candidate,
        pool: &PoolKey,
        addition: Addition,
        reason: ProseHash,
    ) -> Self {
        Self {
            candidate: candidate.clone(),
            pool: pool.clone(),
            new_cases: None,
            addition,
            labels: Vec::new(),
            same_tasks: Vec::new(),
            files: Vec::new(),
            notes: None,
            reason: Some(reason),
        }
    }

    /// The part that the gate reads.
    pub(super) fn evidence(&self) -> Evidence<'_> {
        Evidence {
            pool: &self.pool,
            addition: &self.addition,
            new_cases: self.new_cases.as_ref(),
            labels: &self.labels,
            same_tasks: &self.same_tasks,
        }
    }
}

/// Runs the gate on the pool with `submission` added, and returns the scorecard event to record.
pub(crate) fn judge_submission(
    state: &State,
    submission: &Submission,
) -> Result<ScorecardRecorded, Refusal> {
    let Submission {
        candidate,
        pool,
        new_cases,
        addition,
        labels,
        same_tasks,
        files,
        notes,
        reason,
    } = submission.clone();
    if let Some(defect) = candidate.defect {
        return Err(Refusal::Invalid { id: candidate.id, defect });
    }
    let assessed = state.assess(&candidate, submission.evidence());
    Ok(ScorecardRecorded {
        candidate: candidate.id,
        skill: candidate.change.skill,
        base: candidate.change.base,
        version: candidate.change.version,
        contract: state.contract_of(&candidate).map(|contract| contract.seq),
        pool: Box::new(pool),
        new_cases,
        addition,
        labels,
        same_tasks,
        files,
        notes,
        reason,
        gate: assessed.gate.version(),
        case_set: assessed.tally.case_set(),
        policy: Box::new(assessed.policy),
        result: assessed.result,
    })
}

/// Plans the scorecard, and the candidate's promotion with it if policy makes that automatic.
pub(crate) fn plan_submission(snapshot: &Snapshot<'_>, submission: &Submission) -> Result<Plan> {
    let state = snapshot.state;
    let candidate = &submission.candidate;
    let card = judge_submission(state, submission)?;
    if !(state.policy_for(candidate).auto
        && card.result.verdict == Verdict::Accept
        && state.status(candidate).is_pending())
    {
        return Ok(Plan::of(card));
    }

    let change = state.promotion(candidate);
    snapshot.content.require_change_not_lost(&change)?;
    let disk = Worktree::new(snapshot).inspect_places([&change])?;
    let signer = snapshot.signer.as_ref().ok_or_else(Error::inconsistent)?;
    let obstacle = if let Some(why) = state.why_not_automatic(candidate, &card, signer) {
        Some(why.to_string())
    } else if let Some(conflict) = find_conflict(state, &disk, &change, Tolerance::Done) {
        Some(format!("the skill {conflict}"))
    } else if state.lacks_scan(candidate) {
        Some(Unmet::Scan(candidate.id).to_string())
    } else if let Some(high) = findings_of(snapshot, candidate)?.iter().find(|it| it.is_high()) {
        Some(format!("a person must accept its risk ({high})"))
    } else {
        limit_broken_on_remeasure(snapshot, candidate)?
    };
    let mut plan = Plan { disk, ..Plan::of(card) };
    match obstacle {
        Some(why) => {
            plan.warnings.push(format!("{} was not promoted automatically: {why}", candidate.id))
        }
        None => plan.events.push(
            CandidatePromoted { candidate: candidate.id, change, basis: Basis::Auto, reason: None }
                .into(),
        ),
    }
    Ok(plan)
}

/// The agent whose own report the signer's evidence on `candidate` is, if it is one. A dry run needs no
/// key, and with none is taken for a person's.
pub(super) fn reporter(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Option<Name> {
    let state = snapshot.state;
    let signer = snapshot
        .signer
        .clone()
        .or_else(|| Some(Keyring::new(&snapshot.project.env).member(state).ok()?.name))?;
    state.reporter(state.member(signer.as_str())?, candidate)
}
