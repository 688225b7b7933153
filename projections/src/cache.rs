//! The folded state, kept in sled so that a command replays only what is new.
//!
//! Nothing here can fail a command. A cache that is busy, damaged or unwritable is no cache.

use std::cell::Cell;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use crate::State;
use crate::series::Shelf;

/// Raise this with any change to what `State` holds or to how it is folded.
const PROJECTION_VERSION: u32 = 4;
const STATE_KEY: &[u8] = b"state";

/// The open cache. sled admits one process, so hold it only while working.
pub struct Cache {
    dir: PathBuf,
    /// `None` while it is emptied or closed, and after it has failed.
    db: Option<sled::Db>,
    _lock: File,
}

impl Cache {
    /// Opens the cache in `dir`, waiting at most `patience` for another process to close it.
    pub fn open(dir: &Path, patience: Duration) -> Option<Self> {
        if !dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::remove_file(dir);
            fs::create_dir_all(dir).ok()?;
        }
        let lock = File::open(dir).ok()?;
        wait_for_lock(&lock, patience)?;
        let mut cache = Self { dir: dir.to_owned(), db: None, _lock: lock };
        // sled may panic or hang on files that it did not write, so it is never shown any. The seal
        // also turns away a cache that came with a copy of someone else's project.
        let sealed = fs::read_to_string(dir.join("seal")).ok();
        if sealed.is_some() && sealed == cache.seal().ok() {
            cache.db = cache.open_db();
        }
        if cache.db.is_none() {
            cache.clear();
        }
        Some(cache)
    }

    /// The state that was saved last. The caller checks its head against the log.
    pub fn load(&self) -> Option<State> {
        let db = self.db.clone()?;
        let mut state: State = postcard::from_bytes(&fetch(&db, STATE_KEY)?).ok()?;
        let fetch = Box::new(move |key: [u8; 16]| fetch(&db, &key));
        let shelf = Rc::new(Shelf { fetch, damaged: Cell::new(false) });
        state.series_mut().for_each(|series| series.attach(&shelf));
        state.shelf = Some(shelf);
        Some(state)
    }

    /// Saves what has changed, with its cursor, in one batch. Returns whether that worked.
    pub fn save(&mut self, state: &mut State) -> bool {
        let saved = !state.is_damaged() && self.write(state).is_some();
        if !saved {
            // Left unsealed, it is emptied when it is next opened.
            self.db = None;
        }
        saved
    }

    /// Empties the cache. Any state that was loaded from it must be dropped first.
    pub fn clear(&mut self) {
        self.db = None;
        let files = self.dir.join("sled");
        let _ = fs::remove_dir_all(&files).or_else(|_| fs::remove_file(&files));
        self.db = if files.exists() { None } else { self.open_db() };
    }

    fn write(&self, state: &mut State) -> Option<()> {
        let mut batch = sled::Batch::default();
        for series in state.series_mut() {
            for (key, page) in series.take_dirty().ok()? {
                batch.insert(&key[..], with_checksum(&key, page));
            }
        }
        batch.insert(STATE_KEY, with_checksum(STATE_KEY, postcard::to_stdvec(state).ok()?));
        let db = self.db.as_ref()?;
        guarded(|| db.apply_batch(batch))
    }

    fn open_db(&self) -> Option<sled::Db> {
        let _ = fs::remove_file(self.dir.join("seal"));
        let config = sled::Config::new().path(self.dir.join("sled")).flush_every_ms(None);
        guarded(|| config.cache_capacity(32 * 1024 * 1024).open())
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for dir in ["sled", "sled/blobs"] {
            for entry in fs::read_dir(self.dir.join(dir))? {
                files.push(entry?.path());
            }
        }
        files.retain(|file| !file.is_dir());
        files.sort();
        Ok(files)
    }

    /// Describes sled's files so that any later write to them, or any copy of them, differs.
    fn seal(&self) -> io::Result<String> {
        let mut seal = format!("{PROJECTION_VERSION} {}\n", env!("CARGO_PKG_VERSION"));
        for file in self.files()? {
            let m = file.metadata()?;
            let name = file.file_name().unwrap_or_default().display();
            let (ino, len, mtime) = (m.ino(), m.len(), m.mtime());
            seal += &format!("{name} {ino} {len} {mtime} {}.{}\n", m.ctime(), m.ctime_nsec());
        }
        Ok(seal)
    }

    fn close(&mut self) -> Option<()> {
        let db = self.db.take()?;
        guarded(move || db.flush())?;
        // sled's threads keep its file, and may still write to it, for a moment after the drop.
        wait_for_lock(&File::open(self.dir.join("sled/db")).ok()?, Duration::from_secs(1))?;
        for file in self.files().ok()? {
            // File times are coarse. Set far back, they show even a write in this same instant.
            File::open(file).ok()?.set_modified(SystemTime::UNIX_EPOCH).ok()?;
        }
        fs::write(self.dir.join("seal"), self.seal().ok()?).ok()
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.close();
    }
}

fn wait_for_lock(file: &File, patience: Duration) -> Option<()> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Some(()),
            Err(fs::TryLockError::WouldBlock) if start.elapsed() < patience => {
                std::thread::sleep((start.elapsed() / 4).max(Duration::from_micros(100)));
            }
            Err(_) => return None,
        }
    }
}

fn guarded<T>(call: impl FnOnce() -> sled::Result<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok()?.ok()
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 32] {
    blake3::Hasher::new().update(key).update(value).finalize().into()
}

fn with_checksum(key: &[u8], mut value: Vec<u8>) -> Vec<u8> {
    value.extend(checksum(key, &value));
    value
}

fn fetch(db: &sled::Db, key: &[u8]) -> Option<Vec<u8>> {
    let stored = guarded(|| db.get(key))??;
    let (value, sum) = stored.split_last_chunk()?;
    (*sum == checksum(key, value)).then(|| value.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved() -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        let mut state = State { ignore: vec!["marker".into()], ..State::default() };
        assert!(Cache::open(dir.path(), Duration::ZERO).unwrap().save(&mut state));
        dir
    }

    fn loads(dir: &Path) -> bool {
        let cache = Cache::open(dir, Duration::ZERO).unwrap();
        let ignore = cache.load().map(|state| state.ignore);
        ignore.inspect(|ignore| assert_eq!(ignore, &["marker"])).is_some()
    }

    #[test]
    fn what_was_saved_loads_every_time() {
        let dir = saved();
        assert!((0..50).all(|_| loads(dir.path())));
    }

    #[test]
    fn a_cache_that_anything_else_wrote_to_is_emptied() {
        for file in ["seal", "sled/db", "sled/conf"] {
            let dir = saved();
            let mut bytes = fs::read(dir.path().join(file)).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            fs::write(dir.path().join(file), bytes).unwrap();
            assert!(!loads(dir.path()), "{file}");
        }
    }

    #[test]
    fn a_busy_cache_is_done_without() {
        let dir = saved();
        let held = Cache::open(dir.path(), Duration::ZERO);
        assert!(Cache::open(dir.path(), Duration::from_millis(1)).is_none());
        drop(held);
        assert!(loads(dir.path()));
    }
}
