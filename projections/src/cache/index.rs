//! Where the pages of history are, in sled. Opening that takes longer than most commands, so it is
//! done only for a page that has not been in use lately.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use evoledger_ledger::platform;

use super::shelf::{PageKey, Slot};
use super::{backdate, wait_for_lock};

/// Neighbouring pages share an entry, which keeps sled small.
const GROUP_BITS: u32 = 6;
const GENERATION: &[u8] = b"generation";

/// What the index was when it was last closed.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Seal {
    /// A description of the index's files. sled may panic or hang on files that it did not write,
    /// so it is never opened if they differ from this.
    files: String,
    /// How many batches have been written, so that the loss of one in a power cut is noticed.
    generation: u64,
}

pub(crate) struct Index {
    dir: PathBuf,
    seal: RefCell<Seal>,
    db: RefCell<OnceCell<Option<sled::Db>>>,
}

/// Calls sled, and turns both its errors and its panics into `None`.
fn guarded<T>(call: impl FnOnce() -> sled::Result<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok()?.ok()
}

impl Index {
    pub(crate) fn new(dir: PathBuf, seal: Seal) -> Self {
        Self { dir, seal: seal.into(), db: RefCell::default() }
    }

    pub(crate) fn is_open(&self) -> bool {
        self.db.borrow().get().is_some()
    }

    fn db(&self) -> Option<sled::Db> {
        let open = || {
            let seal = self.seal.borrow();
            self.describe().ok().filter(|files| *files == seal.files)?;
            let config =
                sled::Config::new().path(&self.dir).flush_every_ms(None).cache_capacity(8 << 20);
            let db = guarded(|| config.open())?;
            let stored = guarded(|| db.get(GENERATION))?;
            (stored.as_deref().unwrap_or(&[0; 8]) == seal.generation.to_be_bytes()).then_some(db)
        };
        self.db.borrow().get_or_init(open).clone()
    }

    fn group(db: &sled::Db, group: u64) -> Option<BTreeMap<PageKey, Slot>> {
        guarded(|| db.get(group.to_be_bytes()))?
            .map_or(Some(BTreeMap::new()), |bytes| postcard::from_bytes(&bytes).ok())
    }

    pub(crate) fn find(&self, key: PageKey) -> Option<Slot> {
        Self::group(&self.db()?, key >> GROUP_BITS)?.remove(&key)
    }

    /// Adds sorted slots, in one batch.
    pub(crate) fn add(&self, slots: &[(PageKey, Slot)]) -> Option<()> {
        let db = self.db()?;
        let mut batch = sled::Batch::default();
        for new in slots.chunk_by(|a, b| a.0 >> GROUP_BITS == b.0 >> GROUP_BITS) {
            let group = new[0].0 >> GROUP_BITS;
            let mut all = Self::group(&db, group)?;
            all.extend(new.iter().copied());
            batch.insert(&group.to_be_bytes(), postcard::to_stdvec(&all).ok()?);
        }
        self.seal.borrow_mut().generation += 1;
        batch.insert(GENERATION, &self.seal.borrow().generation.to_be_bytes());
        guarded(|| db.apply_batch(batch))
    }

    /// Closes the index, and returns its seal. sled admits one process at a time, so this must come
    /// before the cache's lock is released.
    pub(crate) fn close(&self) -> Option<Seal> {
        if let Some(db) = self.db.take().into_inner() {
            let db = db?;
            guarded(move || db.flush())?;
            // sled's threads keep its file, and may still write to it, for a moment after the drop.
            wait_for_lock(&File::open(self.dir.join("db")).ok()?, Duration::from_secs(1))?;
            for file in self.files().ok()? {
                backdate(&File::options().write(true).open(file).ok()?)?;
            }
            self.seal.borrow_mut().files = self.describe().ok()?;
        }
        Some(self.seal.borrow().clone())
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for dir in [self.dir.clone(), self.dir.join("blobs")].iter().filter(|dir| dir.exists()) {
            for entry in fs::read_dir(dir)? {
                files.push(entry?.path());
            }
        }
        files.retain(|file| !file.is_dir());
        files.sort();
        Ok(files)
    }

    fn describe(&self) -> io::Result<String> {
        let describe = |file: &PathBuf| {
            Ok(format!(
                "{} {}\n",
                file.file_name().unwrap_or_default().display(),
                platform::fingerprint(&file.metadata()?)
            ))
        };
        self.files()?.iter().map(describe).collect()
    }
}
