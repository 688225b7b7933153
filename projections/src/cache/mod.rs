//! The folded state, kept so that a command replays only what is new.
//!
//! `pages` has the parts that grow with history, `sled/` says where each of them is, and `front`
//! has the rest: the cursor, what is always needed, and where the pages in use are. `front` is
//! written last and has the others' checksums, so all of a save counts or none of it.
//!
//! Each user has a cache of their own, and that checksum is keyed with their secret, so nobody else
//! can make them believe that a record has been checked.
//!
//! Nothing here can fail a command. A cache that is busy, damaged or unwritable is no cache.

mod answers;
mod index;
mod paging;
mod series;
mod shelf;

use std::cmp::Reverse;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use evoledger_ledger::platform;
use serde::{Deserialize, Serialize};

use self::answers::Answers;
use self::index::{Index, Seal};
pub(crate) use self::series::Series;
pub(crate) use self::shelf::Shelf;
use self::shelf::{PageKey, Slot};
use crate::State;

/// Raise this with any change to what `State` holds or to how it is folded.
const PROJECTION_VERSION: u32 = 14;
const LOCK: &str = "lock";
/// How many pages are found without the index, not counting a few more for each skill.
const RECENT_PAGES: usize = if cfg!(test) { 8 } else { 2048 };
const RECENT_PAGES_PER_SKILL: usize = 12;
/// How many other users' caches are left in place when a new one is started.
const NEIGHBOURS: usize = 7;
/// About how much of a cache takes a second to rebuild, and so is worth waiting a second for.
const BYTES_WORTH_A_SECOND: u64 = 16 << 20;

/// The start of the file `front`. The state follows it there.
#[derive(Serialize, Deserialize)]
struct Front {
    /// What [`identity_of`] gave at the last save.
    identity: String,
    index: Seal,
    end: u64,
    clock: u32,
    recent: Vec<(PageKey, Slot)>,
    answers: Answers,
}

/// The open cache. It admits one process, so hold it only while working.
pub struct Cache {
    dir: PathBuf,
    secret: [u8; 32],
    _lock: File,
}

/// Names this release and the file `pages` as it is now. A cache is believed only if both are as
/// they were when it was saved.
fn identity_of(pages: &File) -> Option<String> {
    Some(format!(
        "{PROJECTION_VERSION} {} {}",
        env!("CARGO_PKG_VERSION"),
        platform::fingerprint(&pages.metadata().ok()?)
    ))
}

fn dir_of(top: &Path, secret: [u8; 32]) -> PathBuf {
    top.join(&blake3::hash(&secret).to_hex()[..12])
}

/// Reads the state from the two files of a cache. `index` opens the index that has a given seal.
fn read_state(
    pages: File,
    mut front: File,
    secret: [u8; 32],
    index: impl FnOnce(Seal) -> Option<Index>,
) -> Option<State> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut front, &mut bytes).ok()?;
    let (checksum, bytes) = bytes.split_first_chunk::<32>()?;
    let (front, rest): (Front, _) = (blake3::keyed_hash(&secret, bytes) == *checksum)
        .then(|| postcard::take_from_bytes(bytes).ok())??;
    let mut state: State =
        (identity_of(&pages)? == front.identity).then(|| postcard::from_bytes(rest).ok())??;
    state.attach(&Rc::new(Shelf {
        file: Some(pages).into(),
        index: index(front.index),
        end: front.end.into(),
        clock: front.clock.into(),
        recent: front.recent,
        answers: front.answers.into(),
        ..Shelf::default()
    }));
    Some(state)
}

impl Cache {
    /// The state that was saved last, without waiting for whoever has the cache open. It can read
    /// only the pages that were in use, and counts as damaged if it needs another or one changes.
    pub fn peek(top: &Path, secret: [u8; 32]) -> Option<State> {
        let open = |name| {
            let path = dir_of(top, secret).join(name);
            path.symlink_metadata().ok()?.is_file().then(|| File::open(path).ok())?
        };
        read_state(open("pages")?, open("front")?, secret, |_| None)
    }

    /// Opens the cache under `top` that goes with a user's `secret`, waiting for another process to
    /// close it: for `patience`, and for longer if it is so large that doing without it would be
    /// slower.
    pub fn open(top: &Path, secret: [u8; 32], patience: Duration) -> Option<Self> {
        let dir = dir_of(top, secret);
        for dir in [top, &dir] {
            if !dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(dir);
                fs::create_dir_all(dir).ok()?;
            }
        }
        let lock = dir.join(LOCK);
        if lock.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            remove(&lock).ok()?;
        }
        let lock = File::options().write(true).create(true).truncate(false).open(lock).ok()?;
        let size = dir.join("pages").metadata().map_or(0, |pages| pages.len());
        wait_for_lock(&lock, patience + Duration::from_secs(size / BYTES_WORTH_A_SECOND))?;
        Some(Self { dir, secret, _lock: lock })
    }

    /// Deletes all other users' caches, and anything else that lies beside this one.
    pub fn remove_others(&self) {
        self.remove_all_but(0);
    }

    /// Keeps this cache, and the `kept` others that were saved last.
    fn remove_all_but(&self, kept: usize) {
        let beside = self.dir.parent().and_then(|top| fs::read_dir(top).ok()).into_iter().flatten();
        let mut others: Vec<_> =
            beside.flatten().map(|entry| entry.path()).filter(|path| *path != self.dir).collect();
        others.sort_by_cached_key(|path| {
            Reverse(path.join("front").metadata().and_then(|front| front.modified()).ok())
        });
        for path in others.iter().skip(kept) {
            let _ = remove(path);
        }
    }

    /// Opens or creates a file of the cache. It never follows a link, since a cache may have come
    /// with a clone.
    fn file(&self, name: &str) -> Option<File> {
        let path = self.dir.join(name);
        let found = path.symlink_metadata().ok();
        found.as_ref().is_none_or(fs::Metadata::is_file).then(|| {
            File::options().read(true).write(true).create_new(found.is_none()).open(path).ok()
        })?
    }

    /// The state that was saved last. The caller checks its head against the log.
    pub fn load(&self) -> Option<State> {
        read_state(self.file("pages")?, self.file("front")?, self.secret, |seal| self.index(seal))
    }

    fn index(&self, seal: Seal) -> Option<Index> {
        Some(Index::new(self.dir.join("sled"), seal))
    }

    /// Empties the cache, and gives an empty state that will be kept in it. Any state that was
    /// loaded from it must be dropped first.
    pub fn start_afresh(&self) -> State {
        let mut state = State::default();
        self.remove_all_but(NEIGHBOURS);
        let emptied = fs::read_dir(&self.dir).and_then(|entries| {
            let mut entries =
                entries.filter(|it| !it.as_ref().is_ok_and(|it| it.file_name() == LOCK));
            entries.try_for_each(|entry| remove(&entry?.path()))
        });
        if let Some(pages) = emptied.ok().and_then(|()| self.file("pages")) {
            let index = self.index(Seal::default());
            state.attach(&Rc::new(Shelf { file: Some(pages).into(), index, ..Shelf::default() }));
        }
        state
    }

    /// Saves a state that came from this cache, if it has changed, used the index or gained an answer.
    /// Returns whether all went well. A save that fails leaves a cache that is not believed.
    pub fn close(self, mut state: State, has_changed: bool) -> bool {
        let Some(shelf) = state.shelf.clone() else { return false };
        let Some(index) = &shelf.index else { return false };
        let is_worth_saving = has_changed || index.is_open() || shelf.answers.borrow().has_changed;
        let saved = !state.is_damaged()
            && (!is_worth_saving || self.save(&mut state, &shelf, index).is_some());
        index.close();
        saved
    }

    fn save(&self, state: &mut State, shelf: &Rc<Shelf>, index: &Index) -> Option<()> {
        state.shelve(true)?;
        let newer = shelf.newer.take();
        let mut recent: Vec<_> = newer.into_iter().chain(shelf.recent.iter().copied()).collect();
        recent.sort_by_key(|(key, _)| *key);
        recent.dedup_by_key(|(key, _)| *key);
        let limit = RECENT_PAGES + RECENT_PAGES_PER_SKILL * state.skills.len();
        if recent.len() > limit {
            // A quarter goes at once, so that the index is seldom opened for this.
            let age = |slot: &Slot| shelf.clock.get().wrapping_sub(slot.used);
            let mut ages: Vec<_> = recent.iter().map(|(_, slot)| age(slot)).collect();
            let oldest_kept = *ages.select_nth_unstable(limit * 3 / 4).1;
            index.add(
                &recent.extract_if(.., |(_, slot)| age(slot) > oldest_kept).collect::<Vec<_>>(),
            )?;
        }
        let pages = shelf.file.get()?.as_ref()?;
        let identity = backdate(pages).and_then(|()| identity_of(pages))?;
        let front = Front {
            identity,
            index: index.close()?,
            end: shelf.end.get(),
            clock: shelf.clock.get(),
            recent,
            answers: shelf.answers.take().of_undecided(state),
        };
        let mut bytes = postcard::to_extend(&(front, state), vec![0; 32]).ok()?;
        let checksum = blake3::keyed_hash(&self.secret, &bytes[32..]);
        bytes[..32].copy_from_slice(checksum.as_bytes());
        // In place: some file systems flush a file that is emptied or renamed over another.
        let file = self.file("front")?;
        platform::write_all_at(&file, &bytes, 0)
            .and_then(|()| file.set_len(bytes.len() as u64))
            .ok()
    }
}

/// Sets a file's time far back, so that its fingerprint shows even a write in this same instant. It also
/// keeps Windows from setting the time later, when the file is closed.
fn backdate(file: &File) -> Option<()> {
    file.set_modified(SystemTime::UNIX_EPOCH).ok()
}

fn remove(path: &Path) -> std::io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}

fn wait_for_lock(file: &File, patience: Duration) -> Option<()> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Some(()),
            Err(fs::TryLockError::WouldBlock) if start.elapsed() < patience => {
                std::thread::sleep(
                    (start.elapsed() / 4)
                        .clamp(Duration::from_micros(100), Duration::from_millis(20)),
                );
            }
            Err(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests;
