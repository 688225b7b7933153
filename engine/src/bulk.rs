//! Many commands under one lock and on one state, for the benchmark's large ledgers.

use std::collections::BTreeMap;

use evoledger_formats::evals::EvalFiles;
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::sessions::{Holdings, Session, SessionsReported, Told};
use evoledger_schemas::{CandidateId, Nonce, Prose, Seq, SkillId, Timestamp};

use crate::error::{Error, Result};
use crate::evidence::{plan_submission, read_runs, submission_for};
use crate::project::{Identity, Project, Snapshot};
use crate::skills::{
    Approval, Proposal, plan_approval, plan_proposal, plan_rejection, plan_rollback,
};
use crate::transaction::{Plan, Transaction, write_several};
use crate::views::candidate_summary;

/// Runs commands as the [`Project`] methods of the same names do, but returns no receipts. Each
/// command's `actor` names the member who signs it.
pub struct Bulk<'a, 'b> {
    transaction: &'a mut Transaction<'b>,
    identities: BTreeMap<String, Identity>,
}

impl Project {
    /// Runs `work` under one lock.
    pub fn in_bulk<T>(&self, work: impl Fn(&mut Bulk<'_, '_>) -> Result<T>) -> Result<T> {
        write_several(self, |transaction| {
            work(&mut Bulk { transaction, identities: BTreeMap::new() })
        })
    }
}

#[allow(missing_docs, reason = "the type's own comment covers them")]
impl Bulk<'_, '_> {
    pub fn seq(&self) -> Seq {
        self.transaction.snapshot().state.seq()
    }

    pub fn propose(&mut self, actor: &str, proposal: &Proposal) -> Result<CandidateId> {
        let id = self.transaction.snapshot().state.next_candidate();
        self.append(actor, |snapshot| plan_proposal(snapshot, proposal)).map(|()| id)
    }

    pub fn score(
        &mut self,
        actor: &str,
        id: CandidateId,
        files: &EvalFiles,
    ) -> Result<Option<Verdict>> {
        self.append(actor, |snapshot| {
            let run = read_runs(&snapshot.project.env.cwd, files, None)?
                .pop()
                .ok_or_else(Error::inconsistent)?;
            match submission_for(snapshot, snapshot.candidate(id)?, &run, None, false)? {
                Ok(submission) => plan_submission(snapshot, &submission),
                Err(_on_record) => Ok(Plan::default()),
            }
        })?;
        let snapshot = self.transaction.snapshot();
        Ok(candidate_summary(&snapshot, snapshot.candidate(id)?)?.verdict)
    }

    pub fn approve(&mut self, actor: &str, approval: &Approval) -> Result<()> {
        self.append(actor, |snapshot| plan_approval(snapshot, approval))
    }

    pub fn reject(&mut self, actor: &str, id: CandidateId, reason: &str) -> Result<()> {
        self.append(actor, |snapshot| plan_rejection(snapshot, &[id], Some(reason)))
    }

    pub fn rollback(&mut self, actor: &str, target: &str, reason: &str) -> Result<()> {
        self.append(actor, |snapshot| plan_rollback(snapshot, target, Some(reason)))
    }

    /// Reports sessions on a machine that has the live set. Each has an id, and the indices of the
    /// skills that it loaded.
    pub fn report(
        &mut self,
        actor: &str,
        machine: &str,
        sessions: &[(String, [usize; 2])],
    ) -> Result<()> {
        self.append(actor, |snapshot| {
            let seen = (snapshot.project.env.clock)();
            let name = Prose::new(Nonce::from_bytes([0; 16]), machine);
            let machine = name.hash();
            snapshot.content.add_bytes(name.into_bytes());
            let session = |(id, loaded): &(String, [usize; 2])| {
                let started = Timestamp::from_millis(seen.millis() - 1_800_000);
                let loaded = loaded.map(SkillId::from_index).into();
                Ok(Session {
                    id: id.parse()?,
                    started,
                    seconds: 1_200,
                    loaded,
                    others: Vec::new(),
                    told: Told::All,
                })
            };
            let sessions = sessions.iter().map(session).collect::<Result<_>>()?;
            let (differences, others, unused_roots) = Default::default();
            let holdings =
                Holdings { as_of: snapshot.state.seq(), differences, others, unused_roots };
            Ok(Plan::of(SessionsReported {
                machine_id: machine.to_string()[..32].parse()?,
                machine,
                agent: Some("claude".parse()?),
                seen,
                holdings,
                sessions,
            }))
        })
    }

    /// Signs as `actor`, and appends the record that `plan` builds.
    fn append(
        &mut self,
        actor: &str,
        plan: impl FnOnce(&Snapshot<'_>) -> Result<Plan>,
    ) -> Result<()> {
        if !self.identities.contains_key(actor) {
            let snapshot = self.transaction.snapshot();
            let mut project = snapshot.project.clone();
            project.env.actor = Some(actor.into());
            self.identities.insert(actor.into(), project.signing_identity(snapshot.state)?);
        }
        self.transaction.sign_as(&self.identities[actor])?;
        let plan = plan(&self.transaction.snapshot())?;
        self.transaction.append(plan).map(drop)
    }
}
