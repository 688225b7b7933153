//! Putting the outbox on record, in batches, signed by the machine's agent.
//!
//! A batch is set aside with a request id before it is sent, so one that is sent again after a crash
//! is recognised and counts once.

use std::fs::{File, TryLockError};

use evoledger_ledger::IoContext;
use evoledger_schemas::{Nonce, RecordHash, Seq, Timestamp};

use crate::error::Result;
use crate::project::{HookSettings, Outbox, Project, Snapshot, Unsent};
use crate::transaction::{Plan, write_one};
use crate::views::Disk;

/// How many sessions make a record worth its own size.
const BATCH: usize = 20;
/// How long after the last batch a smaller one goes.
const INTERVAL_MS: i64 = 3_600_000;
/// How many sessions one record takes, once its last report is in.
const SESSIONS_AT_ONCE: usize = 5_000;

/// The right to use the network on behalf of this working tree's hooks, until it is dropped.
#[derive(Debug)]
pub struct Turn(#[expect(dead_code, reason = "it is held for its lock")] File);

/// Whether the outbox should be sent now. A change in the machine's skills goes at once, since that
/// is what `machines` shows. So does what the session that met the change goes on to load.
pub(super) fn is_due(outbox: &Outbox, now: Timestamp) -> bool {
    let Some(latest) = outbox.unsent().next_back() else { return false };
    let sessions: usize = outbox.waiting.iter().map(|report| report.sessions.len()).sum();
    let mut parts = outbox.waiting.iter().flat_map(|report| &report.sessions);
    outbox.sending.is_some()
        || parts
            .any(|it| Some(it.started) <= outbox.changed && it.loaded.len() + it.others.len() > 0)
        || sessions >= BATCH
        || outbox.sent.is_none_or(|(at, fingerprint)| {
            fingerprint != latest.observation.fingerprint
                || (now.millis() - at.millis()).abs() >= INTERVAL_MS
        })
}

impl Project {
    /// Waits for any other background work of the hooks. Returns `None` if another process waits
    /// already, so that an unreachable remote cannot make them pile up.
    pub fn take_turn(&self) -> Result<Option<Turn>> {
        let (queue, path) = self.lock_file(self.worktree_file("queue.lock"))?;
        match queue.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.map_err(std::io::Error::from).while_trying("lock", &path)?,
        }
        let (turn, path) = self.lock_file(self.worktree_file("turn.lock"))?;
        turn.lock().while_trying("lock", &path)?;
        Ok(Some(Turn(turn)))
    }

    /// Sends the outbox if that is due. Returns the last record that it wrote.
    pub fn send_sessions_if_due(&self) -> Result<Option<Seq>> {
        let Some(settings) = self.hook_settings()?.filter(|it| it.sessions) else {
            return Ok(None);
        };
        let ledger = self.peek(|snapshot| snapshot.ledger())?;
        match self.outbox(ledger)? {
            Some(outbox) if is_due(&outbox, (self.env.clock)()) => send(self, ledger, &settings),
            _ => Ok(None),
        }
    }

    /// Sends every session that waits, and this machine's skills if they have changed since it last
    /// said. It does nothing on a machine that does not record sessions.
    pub fn report_machine(&self) -> Result<Option<Seq>> {
        let Some(settings) = self.hook_settings()?.filter(|it| it.sessions) else {
            return Ok(None);
        };
        let (ledger, disk) =
            self.peek(|snapshot| Ok((snapshot.ledger()?, Disk::read(snapshot, None)?)))?;
        self.update_outbox(ledger, |outbox| {
            let waiting = outbox.unsent().next_back().map(|report| report.observation.fingerprint);
            if waiting.or(outbox.sent.map(|(_, it)| it)) != Some(disk.observation.fingerprint) {
                outbox.report_for(&disk.observation, None);
            }
            Ok(())
        })?;
        send(self, ledger, &settings)
    }
}

fn send(project: &Project, ledger: RecordHash, settings: &HookSettings) -> Result<Option<Seq>> {
    let mut signing = project.clone();
    signing.env.actor = Some(settings.agent.clone());
    signing.env.agent_only = true;
    let mut last = None;
    loop {
        let request = Nonce::from_bytes(project.env.random()?);
        let (id, machine, batch) = project.update_outbox(ledger, |outbox| {
            set_batch_aside(outbox, request);
            Ok((outbox.id, outbox.machine(settings), outbox.sending.clone()))
        })?;
        let Some((request, reports)) = batch else { return Ok(last) };
        let receipt =
            write_one(&signing.with_request_id(request.to_string()), "sessions", |snapshot| {
                snapshot.content.add_bytes(machine.clone().into_bytes());
                let reports = reports.iter().filter(|report| fits(snapshot, report));
                Ok(Plan::of_all(reports.map(|report| report.claim(id, &machine))))
            })?;
        last = receipt.recorded.then_some(receipt.seq).or(last);
        project.update_outbox(ledger, |outbox| {
            if outbox.sending.take_if(|(id, _)| *id == request).is_some() {
                let now = (project.env.clock)();
                let fingerprint = reports.last().map(|it| it.observation.fingerprint);
                if outbox.sent.is_some_and(|(_, earlier)| Some(earlier) != fingerprint) {
                    outbox.changed = Some(now);
                }
                outbox.sent = fingerprint.map(|it| (now, it));
            }
            Ok(())
        })?;
    }
}

fn set_batch_aside(outbox: &mut Outbox, request: Nonce) {
    if outbox.sending.is_none() && !outbox.waiting.is_empty() {
        let mut sessions = 0;
        let has_room = |report: &&Unsent| {
            let had_room = sessions < SESSIONS_AT_ONCE;
            sessions += report.sessions.len().max(1);
            had_room
        };
        let count = outbox.waiting.iter().take_while(has_room).count();
        outbox.sending = Some((request, outbox.waiting.drain(..count).collect()));
    }
}

/// Whether the ledger still has all that a report refers to. One that was put back to an older copy
/// may not, and such a report would hold up every later one.
fn fits(snapshot: &Snapshot<'_>, report: &Unsent) -> bool {
    let holdings = &report.observation.holdings;
    let differing = holdings.differences.iter().map(|difference| &difference.skill);
    let mut skills = differing.chain(report.sessions.iter().flat_map(|session| &session.loaded));
    holdings.as_of <= snapshot.state.seq() && skills.all(|id| snapshot.state.skill(*id).is_some())
}
