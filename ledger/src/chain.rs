//! Reading the log as a chain.

use evoledger_schemas::{Body, FORMAT, Nonce, PublicKey, RecordHash, Seq};
use serde::{Deserialize, Serialize};

use crate::line::{Parts, Verifier, looks_finished, signature_digits};
use crate::parallel::{in_parallel, run_both};
use crate::{Error, Fault, Line, Offset, Signed, Store};

/// How many lines are checked at once. This bounds memory and keeps every core busy.
const BATCH_LINES: usize = 1024;
const BATCH_BYTES: usize = 4 * 1024 * 1024;
/// How many lines one thread checks in a row. Checking this few is quicker than starting a thread
/// pool.
const LINES_PER_TASK: usize = 64;

/// A record that has been checked, and from which reading can go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The record's position.
    pub seq: Seq,
    /// The record's hash.
    pub hash: RecordHash,
    /// Where the record is stored.
    pub offset: Offset,
    /// A running hash of every byte of every line up to here, signatures included.
    pub digest: [u8; 32],
}

impl Cursor {
    /// The cursor at `record`, which has been appended after `head`.
    pub fn after(head: Option<&Self>, record: &Signed, offset: Offset) -> Self {
        Self::at(head, record.hash(), record.line(), offset)
    }

    fn at(head: Option<&Self>, hash: RecordHash, line: &[u8], offset: Offset) -> Self {
        let digest = extend_digest(head.map_or([0; 32], |head| head.digest), hash, line);
        Self {
            ledger: head.map_or(hash, |head| head.ledger),
            seq: next_seq(head),
            hash,
            offset,
            digest,
        }
    }
}

fn extend_digest(digest: [u8; 32], hash: RecordHash, line: &[u8]) -> [u8; 32] {
    blake3::Hasher::new_keyed(&digest)
        .update(hash.as_bytes())
        .update(signature_digits(line))
        .finalize()
        .into()
}

/// A record whose signature and place in the chain hold. Its signer's authority is not checked.
#[derive(Debug)]
pub struct Record<T = Body> {
    /// The record's place in the chain and in the store.
    pub cursor: Cursor,
    /// The key that signed it.
    pub key: PublicKey,
    /// The record's body, or the number of its format if that is later than this release reads.
    pub body: Result<T, u32>,
}

/// A record whose signature holds, read apart from any chain.
#[derive(Debug)]
pub struct LoneRecord {
    /// The record's hash.
    pub hash: RecordHash,
    /// The record's body, or `None` if its format is later than this release reads.
    pub body: Option<Body>,
}

/// How the log ends.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum End {
    /// The log ends with a whole record.
    #[default]
    Clean,
    /// The log ends with part of a line, from a write that was never acknowledged.
    Interrupted,
    /// The log ends with an unterminated line that is no valid record, and that no interruption
    /// could leave. A writer sets it aside like an interrupted one, but an audit must not pass it.
    Altered(Fault),
    /// The log ends with this whole, well-signed line, which belongs to another ledger.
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

/// A line that has been parsed, but whose place in the chain has not been checked.
struct Decoded<T = Body> {
    link: Link,
    hash: RecordHash,
    /// This is `None` if the record's format is later than this release reads.
    body: Option<T>,
}

/// Lines that are checked together.
struct Batch {
    lines: Vec<Line>,
    /// How many lines from the start of the batch need no check of their signatures.
    already_verified: usize,
}

/// A record that continues a chain, in the forms for reading it and for appending it.
pub(crate) struct NextLink {
    pub(crate) record: Record,
    pub(crate) signed: Signed,
}

/// Parses a line, and checks its signature if a verifier is given.
fn decode(line: &Line, verifier: Option<&mut Verifier>) -> Result<Decoded, Fault> {
    let parts = Parts::split(&line.bytes)?;
    let (link, body) = match serde_json::from_slice::<Body>(parts.body) {
        Ok(body @ Body { format: format @ 1..=FORMAT, nonce, ledger, seq, prev, key, .. }) => {
            (Link { format, nonce, ledger, seq, prev, key }, Some(body))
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
    Ok(Decoded { link, hash: parts.hash, body })
}

/// Checks that a decoded line is the record that follows `head`.
fn check_link<T>(
    head: Option<&Cursor>,
    decoded: Decoded<T>,
    line: &Line,
) -> Result<Record<T>, Fault> {
    let Decoded { link, hash, body } = decoded;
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
    decode(line, Some(&mut Verifier::default())).is_ok_and(|decoded| decoded.hash == cursor.hash)
}

/// Reads one line and checks its signature. Its place in any chain is not checked.
pub fn open_alone(bytes: &[u8]) -> Result<LoneRecord, Fault> {
    let line = Line { offset: Offset::default(), bytes: bytes.to_vec(), terminated: true };
    let Decoded { hash, body, .. } = decode(&line, Some(&mut Verifier::default()))?;
    Ok(LoneRecord { hash, body })
}

/// Reads `bytes` as the record after `head`, or returns `None` if they are not that record. The
/// record's cursor has no offset yet.
pub(crate) fn next_link(head: Option<&Cursor>, bytes: &[u8]) -> Option<NextLink> {
    let line = Line { offset: Offset::default(), bytes: bytes.to_vec(), terminated: true };
    let record =
        check_link(head, decode(&line, Some(&mut Verifier::default())).ok()?, &line).ok()?;
    let signed = Signed { line: line.bytes, hash: record.cursor.hash };
    Some(NextLink { record, signed })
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
        digest = extend_digest(digest, parts.hash, &line.bytes);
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

/// Checks every record after `head` as [`walk`] does, and passes each body through `prepare`, on
/// any core, before `visit` gets it.
///
/// Signatures up to the position `checked` are not checked again. So the caller must not rely on
/// those records until the last of them proves to have the same [`Cursor::digest`] as when their
/// signatures were checked.
pub fn walk_with<T: Send, E: From<Error>>(
    store: &dyn Store,
    mut head: Option<Cursor>,
    checked: Seq,
    prepare: impl Fn(Body) -> T + Sync,
    mut visit: impl FnMut(Record<T>) -> Result<(), E>,
) -> Result<End, E> {
    let start = head.map_or_else(Offset::default, |head| head.offset);
    let mut lines = store.read(start)?.skip(usize::from(head.is_some()));
    let mut verified_ahead = checked.0.saturating_sub(head.map_or(0, |head| head.seq.0)) as usize;
    let mut read_batch = || -> Result<Batch, Error> {
        let batch = Batch { lines: next_lines(&mut lines)?, already_verified: verified_ahead };
        verified_ahead = verified_ahead.saturating_sub(batch.lines.len());
        Ok(batch)
    };
    let mut batch = read_batch()?;
    let mut decoded = decode_batch(&batch, &prepare);
    while !batch.lines.is_empty() {
        // An error in reading the next batch is held back, so that a fault in this one comes first.
        let next = read_batch();
        let is_last = next.as_ref().is_ok_and(|next| next.lines.is_empty());
        let visit_this = || visit_batch(&batch.lines, decoded, is_last, &mut head, &mut visit);
        let (next_decoded, end) = match &next {
            // The next batch is decoded while this one is visited.
            Ok(next) if !is_last => run_both(|| decode_batch(next, &prepare), visit_this),
            _ => (Vec::new(), visit_this()),
        };
        if let Some(end) = end? {
            return Ok(end);
        }
        batch = next?;
        decoded = next_decoded;
    }
    Ok(End::Clean)
}

/// Checks that each line continues the chain, and visits its record. If the log ends in this batch
/// with something other than a record, returns how.
fn visit_batch<T, E: From<Error>>(
    batch: &[Line],
    decoded: Vec<Result<Decoded<T>, Fault>>,
    is_last: bool,
    head: &mut Option<Cursor>,
    visit: &mut impl FnMut(Record<T>) -> Result<(), E>,
) -> Result<Option<End>, E> {
    for (position, (line, decoded)) in (1..).zip(batch.iter().zip(decoded)) {
        match decoded.and_then(|decoded| check_link(head.as_ref(), decoded, line)) {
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

/// Reads as many lines as fit in one batch.
fn next_lines(lines: &mut impl Iterator<Item = Result<Line, Error>>) -> Result<Vec<Line>, Error> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < BATCH_LINES && bytes < BATCH_BYTES {
        let Some(line) = lines.next().transpose()? else { break };
        bytes += line.bytes.len();
        batch.push(line);
    }
    Ok(batch)
}

/// Decodes the lines of a batch on all cores, and passes each body through `prepare`.
fn decode_batch<T: Send>(
    batch: &Batch,
    prepare: &(impl Fn(Body) -> T + Sync),
) -> Vec<Result<Decoded<T>, Fault>> {
    let decode_task = |(task, lines): &(usize, &[Line])| {
        let mut verifier = Verifier::default();
        let decode_line = |(index, line)| {
            let Decoded { link, hash, body } =
                decode(line, (index >= batch.already_verified).then_some(&mut verifier))?;
            Ok(Decoded { link, hash, body: body.map(prepare) })
        };
        (task * LINES_PER_TASK..).zip(*lines).map(decode_line).collect::<Vec<_>>()
    };
    match &batch.lines.chunks(LINES_PER_TASK).enumerate().collect::<Vec<_>>()[..] {
        [] => Vec::new(),
        [only] => decode_task(only),
        tasks => in_parallel(tasks, decode_task).into_iter().flatten().collect(),
    }
}

#[cfg(test)]
mod tests;
