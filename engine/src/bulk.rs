//! Many commands under one lock and on one state, for building large ledgers. It is no part of the
//! stable interface.

use std::collections::BTreeMap;

use evoledger_schemas::CandidateId;

use crate::batch::Batch;
use crate::context::Context;
use crate::evals::pair;
use crate::keys::Identity;
use crate::rules::Command;
use crate::write::Plan;
use crate::{Approval, Error, EvalFiles, Project, Proposal, Result, Seq, Verdict};

/// Each method is the [`Project`]'s of that name, signed by `actor`, and with no receipt.
pub struct Bulk<'a, 'b>(&'a mut Batch<'b>, BTreeMap<String, Identity>);

impl Project {
    #[doc(hidden)]
    pub fn in_bulk<T>(&self, work: impl Fn(&mut Bulk<'_, '_>) -> Result<T>) -> Result<T> {
        self.batch(false, |batch| work(&mut Bulk(batch, BTreeMap::new())))
    }
}

#[allow(missing_docs, reason = "the type's own comment covers them")]
impl Bulk<'_, '_> {
    fn write(
        &mut self,
        actor: &str,
        prepare: impl FnOnce(&Context<'_>) -> Result<Plan>,
    ) -> Result<()> {
        if !self.1.contains_key(actor) {
            let mut project = self.0.context().project.clone();
            project.env.actor = Some(actor.into());
            self.1.insert(actor.into(), project.identify(self.0.context().state)?);
        }
        self.0.sign_as(&self.1[actor]);
        self.0.write(prepare).map(drop)
    }

    pub fn seq(&self) -> Seq {
        self.0.context().state.seq()
    }

    pub fn propose(&mut self, actor: &str, proposal: &Proposal) -> Result<CandidateId> {
        let id = self.0.context().state.next_candidate();
        self.write(actor, |context| context.plan_proposal(proposal)).map(|()| id)
    }

    pub fn score(
        &mut self,
        actor: &str,
        id: CandidateId,
        files: &EvalFiles,
    ) -> Result<Option<Verdict>> {
        self.write(actor, |context| {
            let run = pair(&context.project.env.cwd, files, None)?
                .pop()
                .ok_or_else(Error::inconsistent)?;
            let novelty = context.submission(context.candidate(id)?, &run, None, false)?;
            novelty.map_or(Ok(Command::Nothing.into()), |submission| {
                context.plan_submission(submission)
            })
        })?;
        let context = self.0.context();
        Ok(context.summary(context.candidate(id)?)?.verdict)
    }

    pub fn approve(&mut self, actor: &str, approval: &Approval) -> Result<()> {
        self.write(actor, |context| context.plan_approval(approval))
    }

    pub fn reject(&mut self, actor: &str, id: CandidateId, reason: &str) -> Result<()> {
        self.write(actor, |context| context.plan_rejection(&[id], Some(reason)))
    }

    pub fn rollback(&mut self, actor: &str, target: &str, reason: &str) -> Result<()> {
        self.write(actor, |context| context.plan_rollback(target, Some(reason)))
    }
}
