//! The layer that appends to the ledger. Every write goes through it.
//!
//! An operation begins a [`Transaction`], works out a [`Plan`] from its snapshot, and commits that.
//! A transaction that is dropped records nothing. An attempt can fail through no fault of the
//! operation: another machine appended first, or the cache proved damaged. So the three steps stand in
//! a loop, and the operation decides again on the newer state.

mod attachments;
mod plan;
mod receipt;
mod request;
mod screen;

use std::rc::Rc;
use std::time::Instant;

use evoledger_ledger::{
    self as ledger, Appended, Cursor, End, GitFault, Lock, Offset, Signed, Signer,
};
use evoledger_projections::{State, Violation, apply, authorise};
use evoledger_schemas::{Body, Event, Name, PublicKey, Seq};

pub use self::attachments::Attachments;
pub(crate) use self::attachments::{attach_evidence, attach_scan};
pub(crate) use self::plan::{NewSkillIds, Plan};
use self::plan::{checked_record, record_body};
pub use self::receipt::Receipt;
pub(crate) use self::receipt::receipt_for;
use self::request::{NO_REQUEST, Prepared};
pub(crate) use self::request::{Request, Signing, is_due_for_voiding, subject, subject_or_any};
pub(crate) use self::screen::{
    is_declared_not_secret, redacted_version, screen_file, screen_version, screen_versions,
};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Content, OpenState, Project, RECORDS_IN_MEMORY, Snapshot, Unstored};
use crate::worktree::{Install, InstallStep, Worktree};

/// A transaction that appends many records does not leave all packing to its end.
const RECORDS_BETWEEN_PACKS: u64 = 1024;

/// The right to append to a ledger, with the state that its next record will follow.
pub(crate) struct Transaction<'a> {
    project: &'a Project,
    request: &'a mut Request,
    open: OpenState,
    /// The name and key that the records are attributed to.
    member: (Name, PublicKey),
    signer: Signer,
    unstored: Rc<Unstored>,
    /// The record that an earlier attempt at the same request has appended, if there is one.
    earlier: Option<Seq>,
    started: Instant,
    /// A dry run has no lock. It applies its records to its own state, and stores nothing.
    lock: Option<Lock>,
}

/// Runs an operation that appends at most one record, and returns its receipt. `plan` is called
/// again for each new attempt. `subject` comes from [`subject`], and identifies a retry.
pub(crate) fn write_one(
    project: &Project,
    subject: &str,
    plan: impl Fn(&Snapshot<'_>) -> Result<Plan>,
) -> Result<Receipt> {
    Request::new(project, subject)?.write(project, plan)
}

/// Runs an operation that appends several records under one lock. `work` must skip what is on record
/// already, since it may run again.
pub(crate) fn write_several<T>(
    project: &Project,
    work: impl Fn(&mut Transaction<'_>) -> Result<T>,
) -> Result<T> {
    let mut request = Request::of_several();
    loop {
        let mut transaction = Transaction::begin(project, &mut request)?;
        let result = work(&mut transaction).and_then(|done| transaction.tidy_up().map(|()| done));
        if let Some(done) = transaction.end(result)? {
            return Ok(done);
        }
    }
}

/// Fails as [`write_one`] would, up to the point of signing. It takes no lock, and changes nothing.
pub(crate) fn check_plan(
    project: &Project,
    plan: impl Fn(&Snapshot<'_>) -> Result<Plan>,
) -> Result<()> {
    project.read(|snapshot| {
        let member = project.signing_identity(snapshot.state)?.member();
        let snapshot =
            Snapshot { signer: Some(member.0.clone()), ..Snapshot::new(project, snapshot.state) };
        checked_record(&snapshot, &member, NO_REQUEST, plan(&snapshot)?.events).map(drop)
    })
}

impl Request {
    /// Like [`write_one`], for a request that someone other than the usual member signs.
    pub(crate) fn write(
        mut self,
        project: &Project,
        plan: impl Fn(&Snapshot<'_>) -> Result<Plan>,
    ) -> Result<Receipt> {
        loop {
            let transaction = Transaction::begin(project, &mut self)?;
            let plan = plan(&transaction.snapshot());
            if let Some(receipt) = transaction.commit(plan)? {
                return Ok(receipt);
            }
        }
    }
}

impl<'a> Transaction<'a> {
    /// Takes the lock, catches up with the log, and finishes any install that was interrupted.
    pub(crate) fn begin(project: &'a Project, request: &'a mut Request) -> Result<Self> {
        project.require_not_shared_by_another()?;
        request.start_attempt(project)?;
        let started = Instant::now();
        let lock = project.lock()?;
        project.require_writable()?;
        loop {
            let open = project.open_state(Access::Write, request.may_use_cache)?;
            match request.recover_and_identify(project, &open.state) {
                Ok(Prepared { member, signer, earlier }) => {
                    let unstored = Rc::default();
                    return Ok(Self {
                        project,
                        request,
                        open,
                        member,
                        signer,
                        unstored,
                        earlier,
                        started,
                        lock: Some(lock),
                    });
                }
                Err(error) if request.gives_up_cache(&open) => {
                    drop(open.close::<()>(project, Err(error)))
                }
                Err(error) => {
                    request.warn_now(project);
                    return open.close(project, Err(error));
                }
            }
        }
    }

    /// A transaction on a state that is then thrown away, as if `member` signed. It needs no key.
    pub(crate) fn dry_run(
        project: &'a Project,
        request: &'a mut Request,
        state: State,
        member: (Name, PublicKey),
    ) -> Self {
        Self {
            project,
            request,
            open: OpenState::uncached(state),
            member,
            signer: Signer::from_seed(&[0; 32]),
            unstored: Rc::default(),
            earlier: None,
            started: Instant::now(),
            lock: None,
        }
    }

    /// The project as the next record will find it. Blobs that are added to its content are stored
    /// with that record, if the record names them.
    pub(crate) fn snapshot(&self) -> Snapshot<'_> {
        let project = self.project;
        let state = &self.open.state;
        let content = Content::new(&*project.store, &project.env, state, Rc::clone(&self.unstored));
        Snapshot { project, state, content, signer: Some(self.member.0.clone()) }
    }

    /// The warnings that have been gathered for the user so far.
    pub(crate) fn warnings(&mut self) -> &mut Vec<String> {
        &mut self.request.warnings
    }

    /// Appends the planned record, and ends the transaction. `None` means that the operation must begin
    /// again. A failed plan is passed in too, since a damaged cache may be why it failed.
    pub(crate) fn commit(mut self, plan: Result<Plan>) -> Result<Option<Receipt>> {
        let recorded = match self.earlier {
            Some(seq) => Ok(Some(seq)),
            None => plan.and_then(|plan| self.append(plan)),
        };
        let receipt = recorded.and_then(|recorded| {
            self.tidy_up()?;
            Ok(Receipt {
                repeated: self.earlier.is_some() && self.request.is_first_attempt(),
                warnings: self.request.warnings.clone(),
                ..receipt_for(&self.snapshot(), recorded)?
            })
        });
        self.end(receipt)
    }

    /// Checks, signs, stores and installs one record. Returns its position, unless the plan has no events.
    pub(crate) fn append(&mut self, mut plan: Plan) -> Result<Option<Seq>> {
        if plan.events.is_empty() {
            self.request.warnings.append(&mut plan.warnings);
            return Ok(None);
        }
        let snapshot = self.snapshot();
        let request_id = self.request.record_id(self.project, self.member.1)?;
        let (body, events) = checked_record(&snapshot, &self.member, request_id, plan.events)?;
        let record = self.signer.sign(&body)?;
        if self.lock.is_none() {
            self.apply(&record, Offset::default(), &body, &events);
            self.request.warnings.append(&mut plan.warnings);
            return Ok(Some(body.seq));
        }

        let mut steps = InstallStep::for_events(snapshot.state, &plan.disk, &events);
        steps.append(&mut plan.steps);
        let (install, appended) = store_record(&snapshot, &record, body.seq, &events, steps)?;
        self.apply(&record, appended.offset, &body, &events);
        self.open.state.end = End::Clean;
        self.open.state.stamp = self.project.store.stamp().unwrap_or_default();
        self.unstored = Rc::default();

        plan.warnings.extend(appended.set_aside.map(|kept| {
            format!("an earlier write was interrupted; its unfinished line is kept in {kept}")
        }));
        let installed = install.finish(&Worktree::new(&self.snapshot()), &mut plan.warnings);
        self.request.warnings.append(&mut plan.warnings);
        if body.seq.0.is_multiple_of(RECORDS_BETWEEN_PACKS) {
            self.pack_if_due();
        }
        installed.map_err(|error| {
            let hint = "put that right, then run `evoledger sync` to finish";
            error.within(format!("seq {} is on record but not installed", body.seq)).with_hint(hint)
        })?;
        Ok(Some(body.seq))
    }

    /// The rule that these events would break as the next record, if any.
    pub(crate) fn violation(&self, events: &[Event]) -> Result<Option<Violation>> {
        let body = record_body(&self.snapshot(), &self.member, NO_REQUEST, events)?;
        Ok(authorise(&self.open.state, &body, events).err())
    }

    /// Has another member sign the records that follow.
    #[cfg(feature = "test-seams")]
    pub(crate) fn sign_as(&mut self, identity: &crate::project::Identity) -> Result<()> {
        self.member = identity.member();
        self.signer = identity.key.signer(&self.project.env)?;
        Ok(())
    }

    fn apply(&mut self, record: &Signed, offset: Offset, body: &Body, events: &[Event]) {
        let state = &mut self.open.state;
        apply(state, Cursor::after(state.head().as_ref(), record, offset), body, events);
        if body.seq.0.is_multiple_of(RECORDS_IN_MEMORY) {
            state.make_room();
        }
    }

    /// Notes what is installed now, and carries out any erasure. No write is acknowledged, for the first
    /// time or again, while this machine still holds erased content.
    fn tidy_up(&mut self) -> Result<()> {
        if let Err(error) = Worktree::new(&self.snapshot()).note_installed(&[]) {
            self.request.warnings.push(error.to_string());
        }
        self.snapshot()
            .carry_out_erasures()
            .map_err(|error| error.within("the erasure is on record, but not carried out"))
    }

    fn pack_if_due(&self) {
        if self.lock.is_some() {
            self.project.pack_if_due(&self.open.state);
        }
    }

    /// Saves the cache and releases the lock. `None` means that the operation must begin again.
    fn end<T>(self, result: Result<T>) -> Result<Option<T>> {
        if result.is_ok() {
            self.pack_if_due();
        }
        let Self { project, request, open, started, lock, .. } = self;
        let was_misled = request.gives_up_cache(&open);
        let result = open.close(project, result);
        drop(lock);
        match result {
            _ if was_misled => Ok(None),
            Err(error)
                if error.is(ErrorCode::HeadMoved)
                    && request.waits_after_lost_race(project, started)? =>
            {
                Ok(None)
            }
            Err(error) => {
                request.warn_now(project);
                Err(error)
            }
            Ok(done) => Ok(Some(done)),
        }
    }
}

/// Stores a record's blobs, stages its files, and appends it. The order matters: a full disk or a lost
/// blob must stop the decision before it is on record.
fn store_record(
    snapshot: &Snapshot<'_>,
    record: &Signed,
    seq: Seq,
    events: &[Event],
    steps: Vec<InstallStep>,
) -> Result<(Install, Appended)> {
    let store = &snapshot.project.store;
    let state = snapshot.state;
    if state.is_damaged() {
        return Err(Error::inconsistent());
    }
    snapshot.content.store(events)?;
    if let Some((head, line)) = state.head().zip(state.foreign()) {
        store.displace(&head, line)?;
    }
    let worktree = Worktree::new(snapshot);
    let install = Install::stage(&worktree, Some((seq, record.hash())), steps)?;
    match store.append(state.head().as_ref(), std::slice::from_ref(record)) {
        Ok(appended) => Ok((install, appended)),
        Err(error @ ledger::Error::Git(GitFault::Refused | GitFault::Unusable, _)) => {
            // If this fails too, the next writer clears up.
            let _ = install.abandon(&worktree);
            Err(Error::from(error).within("nothing was changed"))
        }
        Err(error @ (ledger::Error::Git(..) | ledger::Error::HeadMoved)) => Err(error.into()),
        Err(error) => Err(Error::from(error).with_hint(
            "check `evoledger log -n 1` before trying again, as the record may have been \
             stored; with --request-id, a retry is always safe",
        )),
    }
}
