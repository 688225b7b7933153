//! The one path that every write takes: lock, catch up, decide, store blobs, append one record,
//! make the files match, unlock.

use std::time::Instant;

use evoledger_ledger::{self as ledger, Cursor, End, GitFault};
use evoledger_projections::{State, Unmet, Violation, apply, authorise};
use evoledger_schemas::payload::MotionMade;
use evoledger_schemas::{
    BlobHash, Body, Event, FORMAT, Name, Nonce, PatternId, PublicKey, RecordHash, RequestId, Seq,
};
use serde::Serialize;

use crate::catch_up::Access;
use crate::context::Context;
use crate::disk::{Install, Step};

use crate::keys::{Identity, Keyring};
use crate::rules::{self, Command, Refusal, Sightings};
use crate::{AuditEntry, CandidateSummary, EpisodeSummary, Error, MotionEntry, Project, Result};

/// How often a write starts again after another has come first.
const OVERTAKINGS: u32 = 200;

/// What a write did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The record that was appended, or the last one if there was nothing to record.
    pub seq: Seq,
    /// Whether that record is this request's.
    pub recorded: bool,
    /// Whether the request had been made before, so that this is its first result.
    pub repeated: bool,
    /// The record's rows of the audit view.
    pub entries: Vec<AuditEntry>,
    /// The candidates that it proposed or decided, as they stand now.
    pub candidates: Vec<CandidateSummary>,
    /// The episode that it is a step of, as that stands now.
    #[serde(rename = "in_episode")]
    pub episode: Option<EpisodeSummary>,
    /// The motion that it made or answered, as that stands now.
    #[serde(rename = "in_motion")]
    pub motion: Option<MotionEntry>,
    /// The pattern that it wrote or withdrew.
    pub pattern: Option<PatternId>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// A command, with what was learned from the disk for it.
pub(crate) struct Plan {
    pub(crate) command: Command,
    pub(crate) disk: Sightings,
    /// Changes to the disk beyond those that the command's events call for.
    pub(crate) steps: Vec<Step>,
    pub(crate) warnings: Vec<String>,
}

impl From<Command> for Plan {
    fn from(command: Command) -> Self {
        Self { command, disk: Sightings::new(), steps: Vec::new(), warnings: Vec::new() }
    }
}

impl Project {
    /// Runs one command. `subject` says what it is about, and holds no prose. An empty one fits any
    /// earlier command with the same request id.
    pub(crate) fn write(
        &self,
        subject: &str,
        prepare: impl Fn(&Context<'_>) -> Result<Plan>,
    ) -> Result<Receipt> {
        self.write_as(subject, |state| self.identify(state), prepare)
    }

    pub(crate) fn identify(&self, state: &State) -> Result<Identity> {
        self.require_records(state)?;
        Keyring::new(&self.env).member(state)
    }

    /// Asks for any passphrase now, so that no one else waits on a lock while it is typed.
    pub(crate) fn unlock(&self, identify: impl Fn(&State) -> Result<Identity>) -> Result<()> {
        if Keyring::new(&self.env).has_locked() {
            self.fetch()?;
            self.with_state(Access::Write, |state| identify(state))?.key.signer(&self.env)?;
        }
        Ok(())
    }

    pub(crate) fn write_as(
        &self,
        subject: &str,
        identify: impl Fn(&State) -> Result<Identity>,
        prepare: impl Fn(&Context<'_>) -> Result<Plan>,
    ) -> Result<Receipt> {
        // A request without an id gets one, since a damaged cache makes the work below run twice.
        let request = self.request.as_ref().map_or_else(
            || self.env.random::<16>().map(Vec::from),
            |id| Ok(id.clone().into_bytes()),
        )?;
        let (mut warnings, mut attempts) = (Vec::new(), 0);
        self.unlock(&identify)?;
        let mut attempt = |state: &mut State| {
            attempts += 1;
            let identity = identify(state)?;
            Install::resume(&Context::new(self, state), &mut warnings)?;

            let request = request_id(&identity, &request, subject);
            let may_be_retry = self.request.is_some() || attempts > 1;
            if let Some(seq) = may_be_retry
                .then(|| earlier(state, request, subject.is_empty()))
                .flatten()
                .transpose()?
            {
                self.store.settle()?;
                let receipt = Context::new(self, state).conclude(Some(seq))?;
                return Ok(Receipt { repeated: attempts == 1, ..receipt });
            }
            let appended = self.commit(state, &identity, request, &prepare, &mut warnings)?;
            let context = Context::new(self, state);
            context.note_installed(&[]).unwrap_or_else(|error| warnings.push(error.to_string()));
            context.conclude(appended)
        };
        let mut receipt = self.under_lock(|| self.with_state(Access::Write, &mut attempt))?;
        receipt.warnings = warnings;
        Ok(receipt)
    }

    /// Runs `work` with the right to append. A writer on another machine may still come first: git has
    /// no lock, and a database that restarts forgets who held its own. Then `work` runs again.
    pub(crate) fn under_lock<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        self.require_not_shared_by_another()?;
        let mut lost = 0;
        loop {
            let started = Instant::now();
            let result =
                self.lock().and_then(|_lock| self.require_writable().and_then(|()| work()));
            let is_overtaken = result.as_ref().is_err_and(|error| error.code() == "head_moved");
            if !(is_overtaken && self.is_shared() && lost < OVERTAKINGS) {
                return result;
            }
            lost += 1;
            // Rivals that all tried again at once would collide again. So each waits for a random
            // while, of up to a few times the length of an attempt.
            let [chance] = self.env.random()?;
            std::thread::sleep(started.elapsed() * lost.min(4) * u32::from(chance) / 256);
        }
    }

    /// Takes a command through every rule, and stops short of signing.
    pub(crate) fn rehearse(&self, prepare: impl Fn(&Context<'_>) -> Result<Plan>) -> Result<()> {
        self.read(|context| {
            let (state, identity) = (context.state, self.identify(context.state)?);
            let plan = prepare(context)?;
            let events = rules::decide(
                state,
                &plan.disk,
                state.member(identity.name.as_str()),
                &plan.command,
            )?;
            context.require_unerased(&events)?;
            context.screen(&events)?;
            let body =
                self.body(state, identity.member(), request_id(&identity, &[], ""), &events)?;
            Ok(authorise(state, &body, &events).map_err(Refusal::from)?)
        })
    }

    pub(crate) fn commit(
        &self,
        state: &mut State,
        identity: &Identity,
        request: RequestId,
        prepare: impl FnOnce(&Context<'_>) -> Result<Plan>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Seq>> {
        let signer = identity.key.signer(&self.env)?;
        let mut context = Context::new(self, state);
        context.signer = Some(identity.name.clone());
        let mut plan = prepare(&context)?;
        let member = state.member(identity.name.as_str());
        let mut events = rules::decide(state, &plan.disk, member, &plan.command)?;
        if events.is_empty() {
            warnings.append(&mut plan.warnings);
            return Ok(None);
        }
        context.require_unerased(&events)?;
        context.screen(&events)?;
        let mut body = self.body(state, identity.member(), request, &events)?;
        if self.moves
            && matches!(
                authorise(state, &body, &events),
                Err(Violation::Unmet(Unmet::Quorum { .. }))
            )
        {
            events = vec![MotionMade { motion: state.next_motion(), events: body.events }.into()];
            body = self.body(state, identity.member(), request, &events)?;
        }
        authorise(state, &body, &events).map_err(Refusal::from)?;
        let record = signer.sign(&body)?;
        let mut steps = Step::for_events(state, &plan.disk, &events);
        steps.append(&mut plan.steps);
        if state.is_damaged() {
            return Err(Error::inconsistent());
        }

        context.content.store(&events)?;
        if let Some((head, line)) = state.head().zip(state.foreign()) {
            self.store.displace(&head, line)?;
        }
        // Staging comes first so that a full disk or a lost blob stops the decision being recorded.
        let install = Install::stage(&context, Some((body.seq, record.hash())), steps)?;
        let appended = self
            .store
            .append(state.head().as_ref(), std::slice::from_ref(&record))
            .map_err(|error| match error {
                ledger::Error::Git(GitFault::Refused | GitFault::Unusable, _) => {
                    // If this fails too, the next writer clears up.
                    let _ = install.abandon(&context);
                    Error::from(error).within("nothing was changed")
                }
                ledger::Error::Git(..) => error.into(),
                _ => Error::from(error).with_hint(
                    "check `evoledger log -n 1` before trying again, as the record may have been \
                     stored; with --request-id, a retry is always safe",
                ),
            })?;
        warnings.append(&mut plan.warnings);
        warnings.extend(appended.set_aside.map(|kept| {
            format!("an earlier write was interrupted; its unfinished line is kept in {kept}")
        }));

        let (seq, cursor) =
            (body.seq, Cursor::after(state.head().as_ref(), &record, appended.offset));
        drop(context);
        apply(state, cursor, &body, &events);
        state.end = End::Clean;
        state.stamp = self.store.stamp().unwrap_or_default();
        install.finish(&Context::new(self, state), warnings).map_err(|error| {
            let hint = "put that right, then run `evoledger sync` to finish";
            error.within(format!("seq {seq} is on record but not installed")).with_hint(hint)
        })?;
        Ok(Some(seq))
    }

    pub(crate) fn body(
        &self,
        state: &State,
        (actor, key): (Name, PublicKey),
        request: RequestId,
        events: &[Event],
    ) -> Result<Body> {
        let head = state.head();
        Ok(Body {
            format: FORMAT,
            nonce: head.is_none().then(|| self.env.random()).transpose()?.map(Nonce::from_bytes),
            ledger: head.map(|head| head.ledger),
            seq: state.seq().next(),
            prev: head.map(|head| head.hash),
            at: rules::signing_time(state, (self.env.clock)(), events)?,
            actor,
            key,
            channel: self.env.channel,
            request,
            events: events.iter().map(Event::encode).collect(),
        })
    }
}

/// The first part stands for the caller's id and the rest for the command, so that an id used for
/// two different commands is noticed.
const CALLER_BYTES: usize = 10;

fn request_id(identity: &Identity, request: &[u8], subject: &str) -> RequestId {
    let caller = [identity.key.public.as_bytes(), request].concat();
    let command = [request, subject.as_bytes()].concat();
    let (caller, command) = (BlobHash::of(&caller), BlobHash::of(&command));
    RequestId::from_bytes(std::array::from_fn(|i| {
        if i < CALLER_BYTES { caller.as_bytes()[i] } else { command.as_bytes()[i] }
    }))
}

/// The recent record that this request has made already.
fn earlier(state: &State, request: RequestId, any_command: bool) -> Option<Result<Seq>> {
    let same_caller =
        |id: RequestId| id.as_bytes().starts_with(&request.as_bytes()[..CALLER_BYTES]);
    let (seq, id) = state.recent_request(same_caller)?;
    Some((any_command || id == request).then_some(seq).ok_or_else(|| {
        let message = format!("that request id was used at seq {seq} for a different command");
        Error::input("request_reused", message, "give each command a request id of its own")
    }))
}

impl Context<'_> {
    /// No write is acknowledged, for the first time or again, while an erasure is not carried out.
    fn conclude(&self, recorded: Option<Seq>) -> Result<Receipt> {
        self.purge()
            .map_err(|error| error.within("the erasure is on record, but not carried out"))?;
        self.receipt(recorded)
    }

    pub(crate) fn receipt(&self, recorded: Option<Seq>) -> Result<Receipt> {
        let head = self.state.head().ok_or_else(Error::inconsistent)?;
        let seq = recorded.unwrap_or(head.seq);
        let ours = |record: Seq| Some(record) == recorded;
        let rows: Vec<_> = self.state.audit_from(seq).take_while(|row| ours(row.seq)).collect();
        let scored = self.state.scorecard(seq).filter(|_| ours(seq) && rows.is_empty());
        let decided = rows
            .iter()
            .filter_map(|row| row.candidate)
            .chain(scored.map(|card| card.recorded.candidate));
        let mut decided: Vec<_> = decided.filter_map(|id| self.state.candidate(id)).collect();
        decided.dedup_by_key(|candidate| candidate.id);
        let proposed = self.state.candidates_from(seq).take_while(|c| ours(c.proposed));
        let mark = recorded.map(|seq| self.mark(seq)).transpose()?.map(|(mark, _)| mark);
        let episode = mark.and_then(|mark| self.state.episode(mark.episode?));
        Ok(Receipt {
            ledger: head.ledger,
            episode: episode.map(|episode| self.episode_summary(episode)).transpose()?,
            pattern: mark.and_then(|mark| mark.pattern),
            motion: mark
                .and_then(|mark| self.state.motion(mark.motion?))
                .map(|motion| self.motion_entry(motion))
                .transpose()?,
            seq,
            recorded: recorded.is_some(),
            repeated: false,
            entries: rows.iter().map(|row| self.audit_entry(row)).collect::<Result<_>>()?,
            candidates: proposed.chain(decided).map(|c| self.summary(c)).collect::<Result<_>>()?,
            warnings: Vec::new(),
        })
    }
}
