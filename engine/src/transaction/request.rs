//! One call of an operation, across all of its attempts, and how a caller's retry is recognised.

use std::fmt::Display;
use std::time::Instant;

use evoledger_ledger::Signer;
use evoledger_projections::State;
use evoledger_schemas::{BlobHash, Name, PublicKey, RequestId, Seq};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Identity, Keyring, OpenState, Project, Snapshot};
use crate::worktree::{Install, Worktree};

/// How often a write begins again after another writer has come first.
const MAX_LOST_RACES: u32 = 200;

/// The first bytes of a record's request id stand for the caller's own id, and the rest for the
/// command. So an id that is used for two different commands is noticed.
const CALLER_BYTES: usize = 10;

/// The request id of a record that is only checked, and never signed.
pub(super) const NO_REQUEST: RequestId = RequestId::from_bytes([0; 16]);

/// What outlives one [`Transaction`](super::Transaction) when an operation has to begin again.
pub(crate) struct Request {
    /// The caller's id or a random one, and the command's [`subject`]. An operation that appends
    /// several records has neither, and finds what is done already by reading the state.
    name: Option<(Vec<u8>, String)>,
    signing: Signing,
    attempts: u32,
    lost_races: u32,
    pub(super) may_use_cache: bool,
    pub(super) warnings: Vec<String>,
}

/// Who signs a request.
pub(crate) enum Signing {
    /// The member whose key the user holds. A log with a forbidden record takes no such write.
    Member,
    /// The member whose key the user holds, voiding the forbidden record at this position.
    MemberVoiding(Seq),
    /// Whoever starts the ledger, who is no member yet.
    Founder(Box<Identity>),
}

/// What a transaction needs before its operation can decide.
pub(super) struct Prepared {
    pub(super) member: (Name, PublicKey),
    pub(super) signer: Signer,
    /// The record that an earlier attempt at this request has appended, if there is one.
    pub(super) earlier: Option<Seq>,
}

/// Says what a command is about, so that a retry is told from another use of the same request id. It
/// must hold no prose, since a hash of it stays in the chain.
pub(crate) fn subject<T: Display>(command: &str, objects: impl IntoIterator<Item = T>) -> String {
    objects.into_iter().fold(command.to_owned(), |subject, object| format!("{subject}\n{object}"))
}

/// Like [`subject`], but with no objects it matches any earlier command that has the same request id.
/// `prune` and `archive --older-than` need that: their retry finds nothing left to name.
pub(crate) fn subject_or_any<T: Display>(command: &str, objects: &[T]) -> String {
    if objects.is_empty() { String::new() } else { subject(command, objects) }
}

impl Request {
    /// A request for one record. If the caller gave no id it gets a random one, so that a later attempt
    /// still recognises a record that an earlier attempt has appended.
    pub(crate) fn new(project: &Project, subject: &str) -> Result<Self> {
        let id = match &project.request {
            Some(id) => id.clone().into_bytes(),
            None => project.env.random::<16>()?.into(),
        };
        Ok(Self { name: Some((id, subject.to_owned())), ..Self::of_several() })
    }

    /// A request for any number of records.
    pub(crate) fn of_several() -> Self {
        Self {
            name: None,
            signing: Signing::Member,
            attempts: 0,
            lost_races: 0,
            may_use_cache: true,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn signed_by(self, signing: Signing) -> Self {
        Self { signing, ..self }
    }

    pub(super) fn is_first_attempt(&self) -> bool {
        self.attempts == 1
    }

    /// Counts an attempt. Before the first, it asks for the key's passphrase.
    pub(super) fn start_attempt(&mut self, project: &Project) -> Result<()> {
        self.attempts += 1;
        if self.is_first_attempt() && !matches!(self.signing, Signing::Founder(_)) {
            project.unlock_key()?;
        }
        Ok(())
    }

    /// Finds the key, finishes any interrupted install, and looks for a record of this same request.
    /// The caller holds the lock.
    pub(super) fn recover_and_identify(
        &mut self,
        project: &Project,
        state: &State,
    ) -> Result<Prepared> {
        let identity = match &self.signing {
            Signing::Founder(identity) => Identity::clone(identity),
            Signing::MemberVoiding(seq) if is_due_for_voiding(state, *seq) => {
                Keyring::new(&project.env).member(state)?
            }
            Signing::Member | Signing::MemberVoiding(_) => project.signing_identity(state)?,
        };
        Install::resume(&Worktree::new(&Snapshot::new(project, state)), &mut self.warnings)?;
        if self.name.is_none() {
            // A request for several records has no receipt to carry what the recovery found.
            self.warn_now(project);
        }
        let earlier = self.earlier_record(project, state, identity.key.public)?;
        if earlier.is_some() {
            // The earlier attempt may have stopped before its record was durable.
            project.store.settle()?;
        }
        Ok(Prepared {
            member: identity.member(),
            signer: identity.key.signer(&project.env)?,
            earlier,
        })
    }

    /// Passes the warnings so far to the environment, for a request that will return no receipt. One of
    /// them may say where a hand edit has been kept.
    pub(super) fn warn_now(&mut self, project: &Project) {
        for warning in self.warnings.drain(..) {
            (project.env.warn)(&warning);
        }
    }

    /// The request id to put in a record that `key` signs.
    pub(super) fn record_id(&self, project: &Project, key: PublicKey) -> Result<RequestId> {
        let Some((id, subject)) = &self.name else {
            return Ok(RequestId::from_bytes(project.env.random()?));
        };
        let caller = BlobHash::of(&[key.as_bytes(), &id[..]].concat());
        let command = BlobHash::of(&[id, subject.as_bytes()].concat());
        Ok(RequestId::from_bytes(std::array::from_fn(|i| {
            if i < CALLER_BYTES { caller.as_bytes()[i] } else { command.as_bytes()[i] }
        })))
    }

    /// Returns true the first time that the cache proves damaged, and makes later attempts do
    /// without it.
    pub(super) fn gives_up_cache(&mut self, open: &OpenState) -> bool {
        open.has_damaged_cache() && std::mem::take(&mut self.may_use_cache)
    }

    /// Sleeps and returns true if the write should try again after another writer has appended
    /// first. That happens only on a shared ledger: git has no lock, and a database that restarts
    /// forgets who held its lock.
    pub(super) fn waits_after_lost_race(
        &mut self,
        project: &Project,
        started: Instant,
    ) -> Result<bool> {
        if !project.is_shared() || self.lost_races == MAX_LOST_RACES {
            return Ok(false);
        }
        self.lost_races += 1;
        // Rivals that all tried again at once would collide again. So each waits for a random while, of
        // up to a few times the length of an attempt.
        let [chance] = project.env.random()?;
        std::thread::sleep(started.elapsed() * self.lost_races.min(4) * u32::from(chance) / 256);
        Ok(true)
    }

    /// Returns the recent record that has this request's id, if there is one. Fails if the id was
    /// used for a different command.
    fn earlier_record(
        &self,
        project: &Project,
        state: &State,
        key: PublicKey,
    ) -> Result<Option<Seq>> {
        let may_be_retry = project.request.is_some() || !self.is_first_attempt();
        let Some((_, subject)) = self.name.as_ref().filter(|_| may_be_retry) else {
            return Ok(None);
        };
        let own = self.record_id(project, key)?;
        match state.recent_request(|id| id.as_bytes().starts_with(&own.as_bytes()[..CALLER_BYTES]))
        {
            Some((seq, id)) if id != own && !subject.is_empty() => Err(Error::input(
                ErrorCode::RequestReused,
                format!("that request id was used at seq {seq} for a different command"),
                "give each command a request id of its own",
            )),
            found => Ok(found.map(|(seq, _)| seq)),
        }
    }
}

/// Whether the log has a forbidden record at `seq` that can be voided now. Nothing can follow a line of
/// another ledger, so such a line must be voided first.
pub(crate) fn is_due_for_voiding(state: &State, seq: Seq) -> bool {
    match state.foreign() {
        Some(_) => seq == state.seq().next(),
        None => state.forbidden().iter().any(|record| record.seq == seq),
    }
}
