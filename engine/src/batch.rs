//! Several records under one lock, or the rehearsal of them, which leaves nothing behind.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use evoledger_ledger::{
    self as ledger, Appended, Cursor, Line, Lock, Offset, Signed, Signer, Store,
};
use evoledger_projections::{Member, State, Violation, apply, authorise};
use evoledger_schemas::{BlobHash, Event, Name, PublicKey, RequestId, Seq};

use crate::catch_up::{Access, RECORDS_IN_MEMORY};
use crate::context::Context;
use crate::disk::Install;

use crate::keys::Identity;
use crate::rules::{self, Refusal};
use crate::write::Plan;
use crate::{Project, Result};

/// Work that takes several records. It must skip what is on record, so that it can be run again.
pub(crate) struct Batch<'a> {
    project: &'a Project,
    state: &'a mut State,
    member: (Name, PublicKey),
    /// None in a rehearsal.
    identity: Option<Identity>,
    pub(crate) warnings: Vec<String>,
}

impl Project {
    pub(crate) fn batch<T>(
        &self,
        dry_run: bool,
        work: impl Fn(&mut Batch<'_>) -> Result<T>,
    ) -> Result<T> {
        if dry_run {
            let state = self.replay_soundly(Access::Read, |_, _| ())?;
            let identity = self.identify(&state)?;
            return self.rehearsal(state, (identity.name, identity.key.public), work);
        }
        self.unlock(|state| self.identify(state))?;
        self.under_lock(|| {
            self.with_state(Access::Write, |state| {
                let (identity, mut warnings) = (self.identify(state)?, Vec::new());
                Install::resume(&Context::new(self, state), &mut warnings)?;
                let member = (identity.name.clone(), identity.key.public);
                let mut batch =
                    Batch { project: self, state, member, identity: Some(identity), warnings };
                let result = work(&mut batch)?;
                batch.context().note_installed(&[])?;
                batch.context().purge()?;
                Ok(result)
            })
        })
    }

    /// Runs `work` as if a member signed, on a state that is then thrown away.
    pub(crate) fn rehearsal<T>(
        &self,
        mut state: State,
        member: (Name, PublicKey),
        work: impl FnOnce(&mut Batch<'_>) -> Result<T>,
    ) -> Result<T> {
        let project = self.with_store(Arc::new(Overlay {
            below: Arc::clone(&self.store),
            blobs: Mutex::default(),
        }));
        work(&mut Batch {
            project: &project,
            state: &mut state,
            member,
            identity: None,
            warnings: Vec::new(),
        })
    }
}

impl Batch<'_> {
    pub(crate) fn context(&self) -> Context<'_> {
        let mut context = Context::new(self.project, self.state);
        context.signer = Some(self.member.0.clone());
        context
    }

    pub(crate) fn member(&self) -> Option<&Member> {
        self.state.member(self.member.0.as_str())
    }

    pub(crate) fn sign_as(&mut self, identity: &Identity) {
        (self.member, self.identity) = (identity.member(), Some(identity.clone()));
    }

    /// Why these events could not be the next record.
    pub(crate) fn violation(&self, events: &[Event]) -> Result<Option<Violation>> {
        let body = self.project.body(
            self.state,
            self.member.clone(),
            RequestId::from_bytes([0; 16]),
            events,
        )?;
        Ok(authorise(self.state, &body, events).err())
    }

    /// Appends one record, unless there is nothing to record.
    pub(crate) fn write(
        &mut self,
        prepare: impl FnOnce(&Context<'_>) -> Result<Plan>,
    ) -> Result<Option<Seq>> {
        let request = RequestId::from_bytes(self.project.env.random()?);
        if self.state.seq().0.is_multiple_of(RECORDS_IN_MEMORY) {
            self.state.make_room();
        }
        if let Some(identity) = &self.identity {
            return self.project.commit(self.state, identity, request, prepare, &mut self.warnings);
        }
        let context = self.context();
        let plan = prepare(&context)?;
        let events = rules::decide(self.state, &plan.disk, self.member(), &plan.command)?;
        context.require_unerased(&events)?;
        context.screen(&events)?;
        context.content.store(&events)?;
        drop(context);
        self.warnings.extend(plan.warnings);
        if events.is_empty() {
            return Ok(None);
        }
        let body = self.project.body(self.state, self.member.clone(), request, &events)?;
        authorise(self.state, &body, &events).map_err(Refusal::from)?;
        let record = Signer::from_seed(&[0; 32]).sign(&body)?;
        let cursor = Cursor::after(self.state.head().as_ref(), &record, Offset::default());
        apply(self.state, cursor, &body, &events);
        Ok(Some(body.seq))
    }
}

/// A store that keeps new blobs in memory, and is otherwise only read.
struct Overlay {
    below: Arc<dyn Store>,
    blobs: Mutex<BTreeMap<BlobHash, Vec<u8>>>,
}

impl Overlay {
    fn blobs(&self) -> MutexGuard<'_, BTreeMap<BlobHash, Vec<u8>>> {
        self.blobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for Overlay {
    fn create(&self) -> Result<(), ledger::Error> {
        Ok(())
    }

    fn lock(&self) -> Result<Lock, ledger::Error> {
        Ok(Box::new(()))
    }

    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, ledger::Error>> + '_>, ledger::Error> {
        self.below.read(offset)
    }

    fn stamp(&self) -> Result<String, ledger::Error> {
        self.below.stamp()
    }

    fn size(&self) -> Result<u64, ledger::Error> {
        self.below.size()
    }

    fn append(&self, _: Option<&Cursor>, _: &[Signed]) -> Result<Appended, ledger::Error> {
        Err(ledger::Error::HeadMoved)
    }

    fn displace(&self, _: &Cursor, _: &[u8]) -> Result<(), ledger::Error> {
        Err(ledger::Error::HeadMoved)
    }

    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), ledger::Error> {
        self.blobs().extend(blobs.iter().map(|bytes| (BlobHash::of(bytes), bytes.clone())));
        Ok(())
    }

    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), ledger::Error> {
        self.blobs().retain(|hash, _| !blobs.contains(hash));
        Ok(())
    }

    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, ledger::Error> {
        let own = self.blobs().get(&hash).cloned();
        own.map_or_else(|| self.below.get_blob(hash), |bytes| Ok(Some(bytes)))
    }

    fn peek_blobs(&self, _: &[BlobHash], _: &mut dyn FnMut(usize, &[u8])) {}

    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, ledger::Error> {
        self.below.blobs_starting(first)
    }
}
