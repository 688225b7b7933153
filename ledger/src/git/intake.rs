//! Taking the branch's commits into the local copy.
//!
//! Anyone who may push can commit anything, so every reader applies one rule. A line counts if it
//! is the next link of the chain, and either a member signed it or a line before it in the same
//! commit counted. The second half lets a whole log in, with any forbidden records that it has
//! voided.

use std::collections::{BTreeSet, VecDeque};

use evoledger_schemas::{BlobHash, PublicKey, RawEvent, RecordHash, Seq};

use super::commit::{BlobFile, Files, check_layout, read};
use super::{Branch, Members, Objects};
use crate::chain::{NextLink, next_link};
use crate::{Cursor, Error, FileStore, Signed, Store, walk};

/// How many bytes are held in memory before they are written to the copy.
const BATCH_BYTES: usize = 16 << 20;

/// What the branch turned out to hold.
#[derive(Default)]
pub(super) struct Reading {
    /// The last record of the copy, once the commits have been read.
    pub(super) head: Option<Cursor>,
    /// The first record of the copy that the branch lacks.
    pub(super) first_missing: Option<Seq>,
    /// Whether the branch has a different record at that position, or holds another ledger.
    pub(super) has_other_record: bool,
    /// The blobs in the commits that were read.
    pub(super) blobs: BTreeSet<BlobHash>,
    /// Whether the last commit that was read states its layout.
    pub(super) has_layout_file: bool,
}

/// What has been read from the branch, but not yet written to the copy.
#[derive(Default)]
struct Pending {
    records: Vec<Signed>,
    blobs: Vec<Vec<u8>>,
    bytes: usize,
}

/// One pass over commits of the branch, which adds what is new in them to the copy.
pub(super) struct Intake<'a> {
    copy: &'a FileStore,
    ledger: Option<RecordHash>,
    members_of: &'a Members,
    /// The keys that may sign the next record. This is `None` until they are needed, and again
    /// after any record that may have changed them.
    members: Option<BTreeSet<PublicKey>>,
    /// Records of the copy that have not been met on the branch yet.
    unmatched: VecDeque<Cursor>,
    /// The last record that has been met on the branch.
    last_on_branch: Option<Cursor>,
    /// The last record that is in the copy. Any after it are in `pending`.
    last_in_copy: Option<Cursor>,
    pending: Pending,
    reading: Reading,
}

impl<'a> Intake<'a> {
    /// Prepares to read the commits after the one with the record `last_on_branch`, which the copy
    /// must hold.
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
        Ok(Self {
            copy,
            ledger,
            members_of,
            members: None,
            unmatched,
            last_on_branch,
            last_in_copy,
            pending: Pending::default(),
            reading: Reading::default(),
        })
    }

    /// Reads the commits that have these trees, oldest first, into the copy.
    pub(super) fn take(mut self, branch: &Branch, trees: &[String]) -> Result<Reading, Error> {
        if let Some(last) = trees.last() {
            let objects = Objects::open(branch.git())?;
            self.reading.has_layout_file = check_layout(branch, &objects, last)?;
            for tree in trees {
                self.take_commit(&objects, tree)?;
            }
        }
        self.flush()?;
        let first_missing = self.unmatched.front().map(|cursor| cursor.seq);
        Ok(Reading { head: self.last_in_copy, first_missing, ..self.reading })
    }

    fn take_commit(&mut self, objects: &Objects, tree: &str) -> Result<(), Error> {
        let files = Files::of(objects, tree)?;
        for BlobFile { hash, id } in files.blobs {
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
        Ok(())
    }

    fn take_blob(&mut self, hash: BlobHash, bytes: Vec<u8>) -> Result<(), Error> {
        if BlobHash::of(&bytes) != hash {
            return Ok(());
        }
        self.reading.blobs.insert(hash);
        // Even one that the copy has is stored, since whoever wrote it may have died before syncing.
        self.pending.bytes += bytes.len();
        self.pending.blobs.push(bytes);
        self.flush_if_full()
    }

    /// Applies this module's rule to one line, and returns whether the line counts.
    fn take_line(&mut self, line: &[u8], follows_a_counted_line: bool) -> Result<bool, Error> {
        let Some(NextLink { record, signed }) = next_link(self.last_on_branch.as_ref(), line)
        else {
            return Ok(false);
        };
        let unmatched = self.unmatched.front().copied();
        if unmatched.is_some_and(|unmatched| unmatched.hash == signed.hash()) {
            self.last_on_branch = self.unmatched.pop_front();
            self.reading.has_other_record = false;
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
        self.last_on_branch = Some(record.cursor);
        self.reading.has_other_record = false;
        self.pending.bytes += line.len();
        self.pending.records.push(signed);
        self.flush_if_full().map(|()| true)
    }

    fn is_member(&mut self, key: PublicKey) -> Result<bool, Error> {
        if self.members.is_none() {
            self.flush()?;
            self.members = Some((self.members_of)().ok_or(Error::Unreplayable)?);
        }
        Ok(self.members.as_ref().is_some_and(|members| members.contains(&key)))
    }

    fn flush_if_full(&mut self) -> Result<(), Error> {
        if self.pending.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    /// Writes what is pending to the copy. Blobs go first, so that no stored record names a missing
    /// one.
    fn flush(&mut self) -> Result<(), Error> {
        let Pending { records, blobs, .. } = std::mem::take(&mut self.pending);
        if !blobs.is_empty() {
            self.copy.put_blobs(&blobs)?;
            // What is not packed now will be at a later write, which also says why it could not be.
            let _ = self.copy.pack_if_due();
        }
        if !records.is_empty() {
            let offset = self.copy.append(self.last_in_copy.as_ref(), &records)?.offset;
            self.last_in_copy =
                self.last_on_branch.map(|last_on_branch| Cursor { offset, ..last_on_branch });
        }
        Ok(())
    }
}
