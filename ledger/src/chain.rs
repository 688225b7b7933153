//! Reading the log as a chain.

use evoledger_schemas::{Body, FORMAT, Nonce, PublicKey, RecordHash, Seq};

use serde::{Deserialize, Serialize};

use crate::line::{Parts, Verifier, looks_finished, signature_digits};
use crate::parallel::{beside, in_parallel};
use crate::{Error, Fault, Line, Offset, Signed, Store};

/// Lines checked at once. This bounds memory and keeps every core busy.
const BATCH_LINES: usize = 1024;
const BATCH_BYTES: usize = 4 * 1024 * 1024;
/// Lines that one thread checks in a row. So few are done sooner than a thread pool starts.
const RUN_LINES: usize = 64;

/// A record that has been checked, and from which reading can go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The record's position.
    pub seq: Seq,
    /// Its hash.
    pub hash: RecordHash,
    /// Where it is stored.
    pub offset: Offset,
    /// Covers every byte of every line up to here, signatures included.
    pub digest: [u8; 32],
}

impl Cursor {
    /// The cursor at `record`, which has been appended after `head`.
    pub fn after(head: Option<&Self>, record: &Signed, offset: Offset) -> Self {
        Self::at(head, record.hash(), record.line(), offset)
    }

    fn at(head: Option<&Self>, hash: RecordHash, line: &[u8], offset: Offset) -> Self {
        let digest = extend(head.map_or([0; 32], |head| head.digest), hash, line);
        Self {
            ledger: head.map_or(hash, |head| head.ledger),
            seq: next_seq(head),
            hash,
            offset,
            digest,
        }
    }
}

fn extend(digest: [u8; 32], hash: RecordHash, line: &[u8]) -> [u8; 32] {
    blake3::Hasher::new_keyed(&digest)
        .update(hash.as_bytes())
        .update(signature_digits(line))
        .finalize()
        .into()
}

/// A record whose signature and place in the chain hold. Its signer's authority is not checked.
#[derive(Debug)]
pub struct Record<T = Body> {
    /// Where it is.
    pub cursor: Cursor,
    /// The key that signed it.
    pub key: PublicKey,
    /// What it says, or the number of the later format that it is written in.
    pub body: Result<T, u32>,
}

/// How the log ends.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum End {
    /// With a whole record.
    #[default]
    Clean,
    /// With part of a line, from a write that was never acknowledged.
    Interrupted,
    /// With an unterminated line that is no valid record, and that no interruption could leave.
    /// A writer sets it aside like any other, but an audit must not pass it.
    Altered(Fault),
    /// With a whole, well-signed line of another ledger's, which is no link of this chain.
    Foreign(Vec<u8>),
}

/// The fields that every format keeps, so that any reader can check any chain.
#[derive(Deserialize)]
struct Link {
    format: u32,
    nonce: Option<Nonce>,
    ledger: Option<RecordHash>,
    seq: Seq,
    prev: Option<RecordHash>,
    key: PublicKey,
}

struct Opened<T = Body> {
    link: Link,
    hash: RecordHash,
    body: Option<T>,
}

/// With no verifier, the signature is taken as it is.
fn open(line: &Line, verifier: Option<&mut Verifier>) -> Result<Opened, Fault> {
    let parts = Parts::split(&line.bytes)?;
    let (link, body) = match serde_json::from_slice::<Body>(parts.body) {
        Ok(body @ Body { format: FORMAT, nonce, ledger, seq, prev, key, .. }) => {
            (Link { format: FORMAT, nonce, ledger, seq, prev, key }, Some(body))
        }
        other => match serde_json::from_slice::<Link>(parts.body) {
            Ok(link) if link.format > FORMAT => (link, None),
            _ => {
                let why = other.map_or_else(|e| e.to_string(), |_| "there is no format 0".into());
                return Err(Fault::Malformed(why));
            }
        },
    };
    verifier.map_or(Ok(()), |verifier| verifier.check(&parts, link.key))?;
    Ok(Opened { link, hash: parts.hash, body })
}

fn follow<T>(head: Option<&Cursor>, opened: Opened<T>, line: &Line) -> Result<Record<T>, Fault> {
    let Opened { link, hash, body } = opened;
    let seq = next_seq(head);
    if head.is_some_and(|head| link.ledger != Some(head.ledger) && hash != head.ledger) {
        return Err(Fault::WrongLedger);
    } else if link.seq > seq {
        return Err(Fault::Gap(link.seq));
    } else if link.seq < seq {
        return Err(Fault::Repeated(link.seq));
    } else if link.ledger != head.map(|head| head.ledger) || link.nonce.is_some() != head.is_none()
    {
        return Err(Fault::WrongLedger);
    } else if link.prev != head.map(|head| head.hash) {
        return Err(Fault::WrongPrevious);
    }
    let cursor = Cursor::at(head, hash, &line.bytes, line.offset);
    Ok(Record { cursor, key: link.key, body: body.ok_or(link.format) })
}

fn next_seq(head: Option<&Cursor>) -> Seq {
    head.map_or(Seq::FIRST, |head| head.seq.next())
}

/// Whether `line` is the record that `cursor` names, still as it was signed.
pub(crate) fn is_at(line: &Line, cursor: &Cursor) -> bool {
    open(line, Some(&mut Verifier::default())).is_ok_and(|opened| opened.hash == cursor.hash)
}

/// One line's hash and body, if its signature holds. Its place in any chain is not checked.
pub fn open_alone(bytes: &[u8]) -> Result<(RecordHash, Option<Body>), Fault> {
    let line = Line { offset: Offset::default(), bytes: bytes.to_vec(), terminated: true };
    open(&line, Some(&mut Verifier::default())).map(|opened| (opened.hash, opened.body))
}

/// `bytes` as the record after `head`, if they are that. Its cursor has no offset yet.
pub(crate) fn next_link(head: Option<&Cursor>, bytes: &[u8]) -> Option<(Record, Signed)> {
    let line = Line { offset: Offset::default(), bytes: bytes.to_vec(), terminated: true };
    let record = follow(head, open(&line, Some(&mut Verifier::default())).ok()?, &line).ok()?;
    let signed = Signed { line: line.bytes, hash: record.cursor.hash };
    Some((record, signed))
}

/// Whether the store still has the record that `cursor` names, where it was.
pub fn holds(store: &dyn Store, cursor: &Cursor) -> Result<bool, Error> {
    let line = store.read(cursor.offset)?.next().transpose()?;
    Ok(line.is_some_and(|line| is_at(&line, cursor)))
}

/// Whether every line up to `cursor` is byte for byte what it was. No signature is checked again.
pub fn is_unchanged(store: &dyn Store, cursor: &Cursor) -> Result<bool, Error> {
    let mut digest = [0; 32];
    for line in store.read(Offset::default())?.take(cursor.seq.0 as usize) {
        let line = line?;
        let Ok(parts) = Parts::split(&line.bytes) else { return Ok(false) };
        digest = extend(digest, parts.hash, &line.bytes);
    }
    Ok(digest == cursor.digest)
}

/// Checks every record after `head`, and passes each to `visit` in order.
///
/// The caller has made sure that the store [`holds`] `head`.
pub fn walk<E: From<Error>>(
    store: &dyn Store,
    head: Option<Cursor>,
    visit: impl FnMut(Record) -> Result<(), E>,
) -> Result<End, E> {
    walk_with(store, head, Seq(0), |body| body, visit)
}

/// The same, with `prepare` run on each body on any core.
///
/// Signatures up to `checked` are not checked again. The caller believes none of those records
/// until the last of them proves to have the `digest` that it had when they were.
pub fn walk_with<T: Send, E: From<Error>>(
    store: &dyn Store,
    mut head: Option<Cursor>,
    checked: Seq,
    prepare: impl Fn(Body) -> T + Sync,
    mut visit: impl FnMut(Record<T>) -> Result<(), E>,
) -> Result<End, E> {
    let start = head.map_or_else(Offset::default, |head| head.offset);
    let mut lines = store.read(start)?.skip(usize::from(head.is_some()));
    let mut unchecked = checked.0.saturating_sub(next_seq(head.as_ref()).previous().0) as usize;
    let mut read = || {
        let batch = next_batch(&mut lines);
        let trusted = unchecked;
        unchecked = unchecked.saturating_sub(batch.as_ref().map_or(0, Vec::len));
        batch.map(|batch| (batch, trusted))
    };
    let (mut batch, trusted) = read()?;
    let mut opened = open_all(&batch, trusted, &prepare);
    loop {
        // A fault in the records that are here comes before one in reading those that follow.
        let next = if batch.is_empty() { return Ok(End::Clean) } else { read() };
        let is_last = next.as_ref().is_ok_and(|(next, _)| next.is_empty());
        let take = || visit_all(&batch, opened, is_last, &mut head, &mut visit);
        let (ahead, end) = match &next {
            // The next lines are opened while these are visited.
            Ok((next, trusted)) if !is_last => beside(|| open_all(next, *trusted, &prepare), take),
            _ => (Vec::new(), take()),
        };
        if let Some(end) = end? {
            return Ok(end);
        }
        (batch, opened) = (next?.0, ahead);
    }
}

/// Returns how the log ends, if it ends badly here.
fn visit_all<T, E: From<Error>>(
    batch: &[Line],
    opened: Vec<Result<Opened<T>, Fault>>,
    is_last: bool,
    head: &mut Option<Cursor>,
    visit: &mut impl FnMut(Record<T>) -> Result<(), E>,
) -> Result<Option<End>, E> {
    for (position, (line, opened)) in (1..).zip(batch.iter().zip(opened)) {
        match opened.and_then(|opened| follow(head.as_ref(), opened, line)) {
            Ok(record) => {
                *head = Some(record.cursor);
                visit(record)?;
            }
            Err(Fault::WrongLedger) if head.is_some() && position == batch.len() && is_last => {
                return Ok(Some(End::Foreign(line.bytes.clone())));
            }
            Err(fault) if line.terminated || fault == Fault::TooLong => {
                return Err(Error::Broken { seq: next_seq(head.as_ref()), fault }.into());
            }
            Err(fault) if looks_finished(&line.bytes) => return Ok(Some(End::Altered(fault))),
            Err(_) => return Ok(Some(End::Interrupted)),
        }
    }
    Ok(None)
}

fn next_batch(lines: &mut impl Iterator<Item = Result<Line, Error>>) -> Result<Vec<Line>, Error> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_LINES && bytes < BATCH_BYTES {
        let Some(line) = lines.next().transpose()? else { break };
        bytes += line.bytes.len();
        batch.push(line);
    }
    Ok(batch)
}

fn open_all<T: Send>(
    batch: &[Line],
    trusted: usize,
    prepare: &(impl Fn(Body) -> T + Sync),
) -> Vec<Result<Opened<T>, Fault>> {
    let open_run = |(run, lines): &(usize, &[Line])| {
        let mut verifier = Verifier::default();
        let one = |(index, line)| {
            let Opened { link, hash, body } =
                open(line, (index >= trusted).then_some(&mut verifier))?;
            Ok(Opened { link, hash, body: body.map(prepare) })
        };
        (run * RUN_LINES..).zip(*lines).map(one).collect::<Vec<_>>()
    };
    match &batch.chunks(RUN_LINES).enumerate().collect::<Vec<_>>()[..] {
        [] => Vec::new(),
        [only] => open_run(only),
        runs => in_parallel(runs, open_run).into_iter().flatten().collect(),
    }
}

#[cfg(test)]
mod tests;
