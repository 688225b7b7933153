//! A ledger that is shared on a git branch. The push is the append.
//!
//! Reads are answered from a folder that copies the branch. A record enters that copy only once the
//! remote has it, so the copy is never ahead: if it has more than the branch, the branch was
//! rewritten.

mod branch;
mod commit;
mod intake;
mod objects;
mod program;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use evoledger_schemas::{BlobHash, PublicKey, RecordHash, Seq};
use serde::{Deserialize, Serialize};

pub use self::branch::{BRANCH, Branch, without_credentials};
use self::commit::NewCommit;
use self::intake::{Intake, Reading};
pub use self::objects::{Entry, Kind, NamedEntry, Object, Objects, entries};
pub use self::program::{command, fetch, output};
use crate::{
    Appended, Cursor, Durability, Error, FileStore, GitFault, Line, Lock, Offset, Signed, Store,
    holds, read_blob,
};

/// How long a read waits for the remote before it is answered from the copy.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
const WRITE_TIMEOUT: Duration = Duration::from_secs(300);

/// Replays the local copy, and returns the keys that may sign its next record. This crate knows
/// nothing of members. `None` means that the copy cannot be replayed.
pub type Members = dyn Fn() -> Option<BTreeSet<PublicKey>> + Send + Sync;

/// How far the copy has followed the branch. If it is lost, the whole branch is read again.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// The last commit that was read.
    tip: Option<String>,
    /// The last record up to that commit.
    head: Option<Cursor>,
    /// When the remote last answered.
    heard: Option<SystemTime>,
    /// Whether that commit states its layout. If it does, so will the next one.
    #[serde(default)]
    has_layout_file: bool,
}

/// A ledger on a git branch, with a local copy in a folder.
pub struct GitStore {
    branch: Branch,
    ledger: Option<RecordHash>,
    members: Box<Members>,
    copy: FileStore,
    /// Blobs that wait for the record which names them. They are pushed with it, or not at all.
    outgoing: FileStore,
    dir: PathBuf,
    /// This is alive while the store holds its own lock, so that a read does not wait for that
    /// lock.
    lock_mark: Mutex<Weak<()>>,
}

/// The right to write. Dropping it deletes the blobs that were not pushed.
struct WriteLock {
    outgoing: PathBuf,
    _mark: Arc<()>,
    _lock: Lock,
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.outgoing);
    }
}

const OUTGOING: &str = "local/outgoing";
const POSITION: &str = "local/position.json";

impl GitStore {
    /// The ledger on `branch`, with its copy in `dir`. If `ledger` is given, no other is taken for
    /// it. Nothing is read, written or fetched yet.
    pub fn new(
        dir: &Path,
        durability: Durability,
        branch: Branch,
        ledger: Option<RecordHash>,
        members: Box<Members>,
    ) -> Self {
        let copy = FileStore::new(dir, durability);
        let outgoing = FileStore::new(&dir.join(OUTGOING), Durability::Unsynced);
        Self {
            branch,
            ledger,
            members,
            copy,
            outgoing,
            dir: dir.to_owned(),
            lock_mark: Mutex::default(),
        }
    }

    /// Brings the copy up to the branch, for a read. If the remote does not answer, the copy is
    /// still brought up to what the user's own clone or `git fetch` has seen.
    pub fn refresh(&self) -> Result<(), Error> {
        if self.lock_mark.lock().unwrap_or_else(PoisonError::into_inner).strong_count() > 0 {
            return Ok(());
        }
        let _held = self.hold()?;
        let followed = self.follow(READ_TIMEOUT);
        if let Err(Error::Git(GitFault::Unreachable, _)) = followed
            && let Some(tip) = self.branch.last_seen()
        {
            let position = self.position()?;
            // That ref may be older than the copy, so it is read only if it continues the copy's
            // history.
            if position.tip.is_none()
                || !self.branch.history(&tip, position.tip.as_deref())?.is_from_the_start
            {
                self.read_branch(Some(tip), position)?;
            }
        }
        followed
    }

    /// When the remote last answered.
    pub fn heard_at(&self) -> Option<SystemTime> {
        self.position().ok()?.heard
    }

    /// The last commit that has been read into the copy.
    pub fn tip(&self) -> Option<String> {
        self.position().ok()?.tip
    }

    /// Deletes a branch that the ledger has left, unless something was pushed to it after `tip`.
    pub fn delete_branch(&self, tip: &str) -> Result<(), Error> {
        self.branch.delete(tip, WRITE_TIMEOUT)
    }

    /// Takes the lock and fetches nothing, as [`Self::publish`] needs.
    pub fn hold(&self) -> Result<Lock, Error> {
        let lock = self.copy.lock()?;
        let mark = Arc::new(());
        if !FileStore::exists(&self.dir) {
            self.copy.create()?;
        }
        *self.lock_mark.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&mark);
        let outgoing = self.dir.join(OUTGOING);
        // A writer that was killed may have left blobs there.
        let _ = fs::remove_dir_all(&outgoing);
        Ok(Box::new(WriteLock { outgoing, _mark: mark, _lock: lock }))
    }

    /// Reads the whole branch into the copy, whatever has been read before. Fails if the branch is
    /// not one that [`Self::publish`] could add to. The caller holds the lock.
    pub fn compare(&self) -> Result<Comparison, Error> {
        self.copy.check_layout()?;
        let tip = self.branch.fetch_whole()?;
        let reading = self.read_branch(tip.clone(), Position::just_fetched())?;
        let name = self.branch.name();
        match reading.first_missing {
            None | Some(Seq::FIRST) if reading.has_other_record => {
                Err(Error::Git(GitFault::Taken, format!("{name} holds another ledger")))
            }
            Some(seq) if reading.has_other_record => Err(self.fork_error(seq)),
            _ => Ok(Comparison { tip, reading }),
        }
    }

    /// Pushes the records and blobs that the branch was found to lack, except the `erased` blobs.
    pub fn publish(&self, found: &Comparison, erased: &[BlobHash]) -> Result<(), Error> {
        let mut blobs = self.list_blobs()?;
        let erased = BTreeSet::from_iter(erased);
        blobs.retain(|hash| !found.reading.blobs.contains(hash) && !erased.contains(hash));
        if found.lacks_records() || !blobs.is_empty() {
            self.push_log(found, &blobs, false)?;
        }
        self.keep_outgoing()
    }

    /// Destroys blobs. If the branch has any of them, its history is replaced by one commit that
    /// holds everything else. Returns whether that was needed. The caller holds the lock.
    pub fn rewrite_without(&self, blobs: &[BlobHash]) -> Result<bool, Error> {
        let found = self.compare()?;
        self.outgoing.destroy(blobs)?;
        self.copy.destroy(blobs)?;
        let is_on_branch = blobs.iter().any(|blob| found.has(*blob));
        if is_on_branch {
            self.push_log(&found, &self.copy.list_blobs()?, true)?;
            self.branch.forget_earlier_tips();
        }
        Ok(is_on_branch)
    }

    /// Sets the copy aside, so that the branch is next taken as it is. Returns where it went.
    pub fn start_over(&self) -> Result<PathBuf, Error> {
        self.copy.check_layout()?;
        let _ = fs::remove_file(self.dir.join(POSITION));
        self.copy.set_all_aside()
    }

    /// Pushes the whole log with these blobs: after the branch's last commit, or in place of them
    /// all.
    fn push_log(
        &self,
        found: &Comparison,
        blobs: &[BlobHash],
        is_rewrite: bool,
    ) -> Result<(), Error> {
        let tip = found.tip.as_deref();
        let head = found.reading.head;
        let lines = self.copy.read(Offset::default())?.map(|line| line.map(|line| line.bytes));
        let lines = lines.take(head.map_or(0, |head| head.seq.0 as usize));
        // A damaged blob is skipped like a missing one, so that it does not stop the rest.
        let blobs = blobs.iter().map(|hash| read_blob(self, *hash));
        let blobs = blobs.filter(|read| !matches!(read, Err(Error::Blob { .. })));
        let parent = tip.filter(|_| !is_rewrite);
        let ledger = head.ok_or(Error::Unreplayable)?.ledger;
        let has_layout_file = tip.is_none() || found.reading.has_layout_file;
        let new = NewCommit { ledger, parent, first_seq: Seq::FIRST, has_layout_file };
        let commit = commit::create(&self.branch, new, lines, blobs)?;
        self.branch.push(&commit, tip, is_rewrite, Duration::MAX)?;
        self.save_position(&Position {
            tip: Some(commit),
            head,
            has_layout_file,
            ..Position::just_fetched()
        })
    }

    /// Brings the copy up to the branch, which must have all that the copy has.
    fn follow(&self, timeout: Duration) -> Result<(), Error> {
        let position = self.position()?;
        let tip = match position.tip {
            Some(_) => self.branch.fetch(timeout)?,
            None => self.branch.fetch_whole()?,
        };
        let position = Position { heard: Some(SystemTime::now()), ..position };
        let name = self.branch.name();
        let exists = tip.is_some();
        let reading = self.read_branch(tip, position)?;
        match reading.first_missing {
            None if reading.has_other_record => {
                Err(Error::Git(GitFault::Taken, format!("{name} holds another ledger")))
            }
            None => Ok(()),
            Some(seq) if reading.has_other_record => Err(self.fork_error(seq)),
            Some(seq) if exists => Err(Error::Git(
                GitFault::Cut,
                format!("{name} has been force-pushed, and has lost the records from seq {seq} on"),
            )),
            Some(_) => Err(Error::Git(GitFault::Cut, format!("{name} has been deleted"))),
        }
    }

    fn fork_error(&self, seq: Seq) -> Error {
        let name = self.branch.name();
        let message =
            format!("{name} has another seq {seq} than this copy; it may have been force-pushed");
        Error::Git(GitFault::Forked, message)
    }

    /// Reads the commits between `from` and `tip` into the copy. If the two then agree, saves the
    /// new position.
    fn read_branch(&self, tip: Option<String>, from: Position) -> Result<Reading, Error> {
        let (trees, last_on_branch) = match &tip {
            None => (Vec::new(), None),
            Some(_) if tip == from.tip => (Vec::new(), from.head),
            Some(tip) => {
                let history = self.branch.history(tip, from.tip.as_deref())?;
                (history.trees, from.head.filter(|_| !history.is_from_the_start))
            }
        };
        let intake = Intake::new(&self.copy, last_on_branch, self.ledger, &*self.members)?;
        let reading = intake.take(&self.branch, &trees)?;
        if reading.first_missing.is_none() && !reading.has_other_record {
            let has_layout_file =
                if trees.is_empty() { from.has_layout_file } else { reading.has_layout_file };
            self.save_position(&Position {
                tip,
                head: reading.head,
                heard: from.heard,
                has_layout_file,
            })?;
        }
        Ok(reading)
    }

    /// Loads the saved position. If the copy no longer has its record, reading starts from the
    /// beginning.
    fn position(&self) -> Result<Position, Error> {
        self.copy.check_layout()?;
        let bytes = fs::read(self.dir.join(POSITION)).unwrap_or_default();
        let position: Position = serde_json::from_slice(&bytes).unwrap_or_default();
        let is_in_copy = position.head.map_or(Ok(true), |head| holds(&self.copy, &head))?;
        Ok(if is_in_copy { position } else { Position::default() })
    }

    fn save_position(&self, position: &Position) -> Result<(), Error> {
        let bytes = serde_json::to_vec(position).unwrap_or_default();
        Durability::Unsynced.replace(&self.dir.join(POSITION), &bytes)
    }

    /// Moves the blobs that have been pushed into the copy.
    fn keep_outgoing(&self) -> Result<(), Error> {
        const AT_ONCE: usize = 16;
        for hashes in self.outgoing.list_blobs()?.chunks(AT_ONCE) {
            let blobs = hashes.iter().map(|hash| read_blob(&self.outgoing, *hash));
            self.copy.put_blobs(&blobs.collect::<Result<Vec<_>, _>>()?)?;
        }
        let _ = fs::remove_dir_all(self.dir.join(OUTGOING));
        Ok(())
    }
}

impl Position {
    fn just_fetched() -> Self {
        Self { heard: Some(SystemTime::now()), ..Self::default() }
    }
}

/// The result of comparing the branch with the local copy.
pub struct Comparison {
    tip: Option<String>,
    reading: Reading,
}

impl Comparison {
    /// Whether the remote has a branch of that name, with none of this ledger's records on it.
    pub fn is_not_a_ledger(&self) -> bool {
        self.tip.is_some() && self.reading.first_missing == Some(Seq::FIRST)
    }

    /// Whether the branch has any of this ledger's records.
    pub fn has_records(&self) -> bool {
        self.reading.head.is_some() && self.reading.first_missing != Some(Seq::FIRST)
    }

    /// Whether the copy has records that the branch lacks.
    pub fn lacks_records(&self) -> bool {
        self.reading.first_missing.is_some()
    }

    /// Whether the branch has this blob.
    pub fn has(&self, blob: BlobHash) -> bool {
        self.reading.blobs.contains(&blob)
    }
}

impl Store for GitStore {
    fn create(&self) -> Result<(), Error> {
        self.copy.create()
    }

    /// Only this machine's writers wait. One elsewhere may still push first, and then the append
    /// fails.
    fn lock(&self) -> Result<Lock, Error> {
        let held = self.hold()?;
        self.follow(WRITE_TIMEOUT).map(|()| held)
    }

    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, Error>> + '_>, Error> {
        self.copy.read(offset)
    }

    fn stamp(&self) -> Result<String, Error> {
        self.copy.stamp()
    }

    fn size(&self) -> Result<u64, Error> {
        self.copy.size()
    }

    fn append(&self, head: Option<&Cursor>, records: &[Signed]) -> Result<Appended, Error> {
        let Position { tip, head: known, has_layout_file, .. } = self.position()?;
        let place = |cursor: &Cursor| (cursor.hash, cursor.offset);
        if head.map(place) != known.as_ref().map(place) {
            return Err(Error::HeadMoved);
        }
        let first_seq = head.map_or(Seq::FIRST, |head| head.seq.next());
        let ledger = head.map(|head| head.ledger).or(records.first().map(Signed::hash));
        let ledger = ledger.ok_or(Error::HeadMoved)?;
        let lines = records.iter().map(|record| Ok(record.line().to_vec()));
        let blobs = self.outgoing.list_blobs()?.into_iter();
        let blobs = blobs.map(|hash| read_blob(&self.outgoing, hash));
        let has_layout_file = tip.is_none() || has_layout_file;
        let new = NewCommit { ledger, parent: tip.as_deref(), first_seq, has_layout_file };
        let commit = commit::create(&self.branch, new, lines, blobs)?;
        self.branch.push(&commit, tip.as_deref(), false, WRITE_TIMEOUT)?;

        self.keep_outgoing()?;
        let appended = self.copy.append(head, records)?;
        let mut head = head.copied();
        for record in records {
            head = Some(Cursor::after(head.as_ref(), record, appended.offset));
        }
        self.save_position(&Position {
            tip: Some(commit),
            head,
            has_layout_file,
            ..Position::just_fetched()
        })?;
        Ok(appended)
    }

    /// No reader takes a line of another ledger from the branch, so only the copy needs mending.
    fn displace(&self, head: &Cursor, line: &[u8]) -> Result<(), Error> {
        let position = self.position()?;
        self.copy.displace(head, line)?;
        self.save_position(&Position { head: Some(*head), ..position })
    }

    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error> {
        self.copy.check_layout()?;
        let is_new = |bytes: &&Vec<u8>| read_blob(&self.copy, BlobHash::of(bytes)).is_err();
        self.outgoing.put_blobs(&blobs.iter().filter(is_new).cloned().collect::<Vec<_>>())
    }

    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error> {
        self.rewrite_without(blobs).map(drop)
    }

    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        self.copy.check_layout()?;
        self.outgoing.get_blob(hash)?.map_or_else(|| self.copy.get_blob(hash), |new| Ok(Some(new)))
    }

    fn peek_blobs(&self, hashes: &[BlobHash], visit: &mut dyn FnMut(usize, &[u8])) {
        self.copy.peek_blobs(hashes, visit);
    }

    fn pack_if_due(&self) -> Result<(), Error> {
        self.copy.pack_if_due()
    }

    fn check_packs(&self) -> Result<(), Error> {
        self.copy.check_packs()
    }

    fn salvage_packs(&self) -> Result<(), Error> {
        self.copy.salvage_packs()
    }

    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error> {
        let both = [self.copy.blobs_starting(first)?, self.outgoing.blobs_starting(first)?];
        Ok(BTreeSet::from_iter(both.concat()).into_iter().collect())
    }
}
