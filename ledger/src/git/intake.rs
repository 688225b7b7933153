//! Taking the branch's commits into the local copy.
//!
//! Anyone who may push can commit anything, so every reader applies one rule. A line counts if it is
//! the next link of the chain, and either a member signed it or a line before it in the same commit
//! counted. The second half lets a whole log in, with any forbidden records that it has voided.

use std::collections::{BTreeSet, VecDeque};

use evoledger_schemas::{BlobHash, PublicKey, RawEvent, RecordHash, Seq};

use super::layout::{Files, read};
use super::{Branch, Members, Objects};
use crate::chain::next_link;
use crate::{Cursor, Error, FileStore, Signed, Store, read_blob, walk};

/// How much is held in memory on its way to the copy.
const BATCH_BYTES: usize = 16 << 20;

/// What the branch turned out to hold.
#[derive(Default)]
pub(super) struct Reading {
    /// The last record of the copy, afterwards.
    pub(super) head: Option<Cursor>,
    /// The first record of the copy that the branch lacks.
    pub(super) lacks: Option<Seq>,
    /// Whether it has another record in that one's place, or another ledger.
    pub(super) has_other_record: bool,
    /// The blobs in the commits that were read.
    pub(super) blobs: BTreeSet<BlobHash>,
}

pub(super) struct Intake<'a> {
    copy: &'a FileStore,
    ledger: Option<RecordHash>,
    members_of: &'a Members,
    /// Who may sign next, unless a record since then may have changed that.
    members: Option<BTreeSet<PublicKey>>,
    /// Records of the copy that have not been met on the branch yet.
    unmatched: VecDeque<Cursor>,
    /// The last record that has been met on the branch.
    last_on_branch: Option<Cursor>,
    /// The last one that is in the copy. Any after it are in `records`.
    last_in_copy: Option<Cursor>,
    records: Vec<Signed>,
    blobs: Vec<Vec<u8>>,
    bytes: usize,
    reading: Reading,
}

impl<'a> Intake<'a> {
    /// For the commits that follow the one with the record `last_on_branch`. The copy must hold that record.
    pub(super) fn new(
        copy: &'a FileStore,
        last_on_branch: Option<Cursor>,
        ledger: Option<RecordHash>,
        members_of: &'a Members,
    ) -> Result<Self, Error> {
        let mut unmatched = VecDeque::new();
        walk::<Error>(copy, last_on_branch, |record| {
            unmatched.push_back(record.cursor);
            Ok(())
        })?;
        let last_in_copy = unmatched.back().copied().or(last_on_branch);
        let (members, records, blobs, bytes, reading) = Default::default();
        Ok(Self {
            copy,
            ledger,
            members_of,
            members,
            unmatched,
            last_on_branch,
            last_in_copy,
            records,
            blobs,
            bytes,
            reading,
        })
    }

    /// Reads the commits that have these trees.
    pub(super) fn take(mut self, branch: &Branch, trees: &[String]) -> Result<Reading, Error> {
        let objects = (!trees.is_empty()).then(|| Objects::open(branch.git())).transpose()?;
        for (objects, tree) in objects.iter().cycle().zip(trees) {
            let files = Files::of(objects, tree)?;
            for (hash, id) in files.blobs {
                if !self.reading.blobs.contains(&hash) {
                    self.take_blob(hash, read(objects, &id)?)?;
                }
            }
            let mut has_counted = false;
            for id in files.logs {
                for line in read(objects, &id)?.split(|byte| *byte == b'\n') {
                    has_counted |= self.take_line(line, has_counted)?;
                }
            }
        }
        self.store()?;
        let lacks = self.unmatched.front().map(|cursor| cursor.seq);
        Ok(Reading { head: self.last_in_copy, lacks, ..self.reading })
    }

    fn take_blob(&mut self, hash: BlobHash, bytes: Vec<u8>) -> Result<(), Error> {
        if BlobHash::of(&bytes) != hash {
            return Ok(());
        }
        self.reading.blobs.insert(hash);
        if read_blob(self.copy, hash).is_err() {
            self.bytes += bytes.len();
            self.blobs.push(bytes);
        }
        self.store_if_full()
    }

    /// Returns whether the line counts.
    fn take_line(&mut self, line: &[u8], follows_a_counted_line: bool) -> Result<bool, Error> {
        let Some((record, signed)) = next_link(self.last_on_branch.as_ref(), line) else {
            return Ok(false);
        };
        let unmatched = self.unmatched.front().copied();
        if unmatched.is_some_and(|unmatched| unmatched.hash == signed.hash()) {
            (self.last_on_branch, self.reading.has_other_record) =
                (self.unmatched.pop_front(), false);
            return Ok(true);
        } else if self.last_on_branch.is_some()
            && !follows_a_counted_line
            && !self.is_member(record.key)?
        {
            return Ok(false);
        } else if unmatched.is_some() || self.ledger.is_some_and(|id| id != record.cursor.ledger) {
            self.reading.has_other_record = true;
            return Ok(false);
        }
        if record.body.map_or(true, |body| body.events.iter().any(RawEvent::may_change_members)) {
            self.members = None;
        }
        (self.last_on_branch, self.reading.has_other_record) = (Some(record.cursor), false);
        self.bytes += line.len();
        self.records.push(signed);
        self.store_if_full().map(|()| true)
    }

    fn is_member(&mut self, key: PublicKey) -> Result<bool, Error> {
        if self.members.is_none() {
            self.store()?;
            self.members = Some((self.members_of)().ok_or(Error::Unreplayable)?);
        }
        Ok(self.members.as_ref().is_some_and(|members| members.contains(&key)))
    }

    fn store_if_full(&mut self) -> Result<(), Error> {
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.store() }
    }

    /// Blobs go first, so that no stored record names one that is not there.
    fn store(&mut self) -> Result<(), Error> {
        let (records, blobs) = (std::mem::take(&mut self.records), std::mem::take(&mut self.blobs));
        self.bytes = 0;
        if !blobs.is_empty() {
            self.copy.put_blobs(&blobs)?;
        }
        if !records.is_empty() {
            let offset = self.copy.append(self.last_in_copy.as_ref(), &records)?.offset;
            self.last_in_copy =
                self.last_on_branch.map(|last_on_branch| Cursor { offset, ..last_on_branch });
        }
        Ok(())
    }
}
