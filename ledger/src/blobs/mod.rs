//! The blobs of a ledger in a folder.
//!
//! A new blob is *loose*: a file of its own, named by its hash. Once there are many, they are moved into
//! a *pack* (`packing`), in which those that are alike are compressed together (`grouping`, `pack`).
//! Readers take no lock. A blob is in its new place before it leaves the old one, so they look for the
//! loose file first, and list the packs again before they call a blob missing (`packs`).

mod grouping;
mod pack;
mod packing;
mod packs;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use evoledger_schemas::{BlobHash, limits};

use self::packs::OpenPacks;
use crate::store::PEEK_BYTES;
use crate::{Durability, Error, IoContext, in_parallel};

/// The folder for the remains of damaged packs and interrupted writes. An erasure deletes it.
pub(crate) const SET_ASIDE: &str = "local/interrupted";
/// Most blobs are smaller than this, so a buffer of this size saves asking for the file's length.
const USUAL_BLOB_BYTES: usize = 8192;
/// Writing fewer blobs than this is quicker than starting a thread pool.
const PARALLEL_BLOBS: usize = 16;
/// Packing is due once this many of the 256 folders are in use, which takes about 180 loose blobs.
const MANY_FOLDERS: usize = 128;
/// It is also due once a blob of this size has been written.
const LARGE_BLOB_BYTES: usize = 256 << 10;

/// The folder `blobs/`.
#[derive(Debug)]
pub(crate) struct Blobs {
    dir: PathBuf,
    /// Where files are written before they get their names, so that a crash leaves no part-written blob.
    scratch: PathBuf,
    set_aside: PathBuf,
    durability: Durability,
    open: Mutex<Option<Arc<OpenPacks>>>,
    has_written_large: AtomicBool,
}

impl Blobs {
    /// The blobs of the ledger in the folder `ledger`.
    pub(crate) fn new(ledger: &Path, durability: Durability) -> Self {
        Self {
            dir: ledger.join("blobs"),
            scratch: ledger.join("local/scratch"),
            set_aside: ledger.join(SET_ASIDE),
            durability,
            open: Mutex::default(),
            has_written_large: false.into(),
        }
    }

    fn loose_path(&self, hash: BlobHash) -> PathBuf {
        let digits = hash.to_string();
        self.dir.join([&digits[..2], &digits[2..]].join("/"))
    }

    fn packs_dir(&self) -> PathBuf {
        self.dir.join("packs")
    }

    fn cached_packs(&self) -> MutexGuard<'_, Option<Arc<OpenPacks>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The packs that are on disk now.
    fn current_packs(&self) -> Result<Arc<OpenPacks>, Error> {
        let known = self.cached_packs().clone();
        let current = OpenPacks::current(&self.packs_dir(), known)?;
        Ok(Arc::clone(self.cached_packs().insert(current)))
    }

    /// The packs that were on disk when they were last listed.
    fn known_packs(&self) -> Result<Arc<OpenPacks>, Error> {
        let known = self.cached_packs().clone();
        known.map_or_else(|| self.current_packs(), Ok)
    }

    /// Lets go of the packs, so that none which an erasure has replaced stays open, or in memory.
    pub(crate) fn close_packs(&self) {
        *self.cached_packs() = None;
    }

    /// Whether enough is loose to be worth a pack.
    pub(crate) fn is_packing_due(&self) -> bool {
        self.has_written_large.swap(false, Ordering::Relaxed)
            || fs::read_dir(&self.dir).is_ok_and(|folders| folders.count() > MANY_FOLDERS)
    }

    fn get_loose(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        let path = self.loose_path(hash);
        let read = File::open(&path).and_then(|file| {
            // No valid blob is over the limit, so one byte more is enough to show that it was
            // altered.
            let mut bytes = Vec::with_capacity(USUAL_BLOB_BYTES);
            file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| {
                bytes.shrink_to_fit();
                bytes
            })
        });
        match read {
            Err(error) if is_absent(&error) => Ok(None),
            read => read.map(Some).while_trying("read", &path),
        }
    }

    /// Returns what is stored under `hash`. A packed copy that is damaged counts as missing.
    pub(crate) fn get(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        if let Some(bytes) = self.get_loose(hash)? {
            return Ok(Some(bytes));
        }
        let known = self.known_packs()?;
        if let Some(bytes) = known.get(hash)? {
            return Ok(Some(bytes));
        }
        let current = self.current_packs()?;
        if Arc::ptr_eq(&known, &current) { Ok(None) } else { current.get(hash) }
    }

    /// Visits those of the blobs that are only in a pack, and so saves looking for a file of each.
    pub(crate) fn peek(&self, hashes: &[BlobHash], visit: &mut dyn FnMut(usize, &[u8])) {
        let Some(known) = self.known_packs().ok().filter(|known| !known.packs.is_empty()) else {
            return;
        };
        let list = || {
            let folders = (0..=u8::MAX).map(|first| self.loose_starting(first).ok());
            Some(folders.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        };
        let Some(loose) = known.loose.get_or_init(list) else { return };
        for (index, hash) in hashes.iter().enumerate().filter(|(_, hash)| !loose.contains(hash)) {
            if let Ok(Some(bytes)) = known.get(*hash) {
                visit(index, &bytes[..bytes.len().min(PEEK_BYTES)]);
            }
        }
    }

    fn loose_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error> {
        let folder = hex::encode([first]);
        let names = names_in(&self.dir.join(&folder))?;
        Ok(names.iter().flat_map(|name| [folder.as_str(), name].concat().parse()).collect())
    }

    /// Lists the blobs whose hashes start with this byte.
    pub(crate) fn starting(&self, first: u8) -> Result<Vec<BlobHash>, Error> {
        let mut hashes = self.loose_starting(first)?;
        for pack in &self.current_packs()?.packs {
            hashes.extend(pack.hashes_starting(first).while_trying("read", &pack.path)?);
        }
        hashes.sort_unstable();
        hashes.dedup();
        Ok(hashes)
    }

    /// Durably stores blobs. The caller holds the lock.
    pub(crate) fn put(&self, blobs: &[Vec<u8>]) -> Result<(), Error> {
        self.durability.make_dirs(&self.scratch)?;
        // A blob must not count as stored because a pack that has since been deleted had it.
        self.current_packs()?;
        let put = |bytes: &Vec<u8>| {
            let hash = BlobHash::of(bytes);
            let path = self.loose_path(hash);
            let dir = path.parent().unwrap_or(&path).to_owned();
            // Comparing bytes, not just names, lets the right content mend a damaged blob.
            if self.get(hash)?.as_ref() != Some(bytes) {
                self.durability.make_dirs(&dir)?;
                self.durability.place(&path, bytes, &self.scratch)?;
                self.has_written_large.fetch_or(bytes.len() >= LARGE_BLOB_BYTES, Ordering::Relaxed);
            }
            Ok(dir)
        };
        // Folders are synced even when nothing was new: the writer before may have died first.
        let is_many = blobs.len() >= PARALLEL_BLOBS;
        let mut dirs: BTreeSet<_> = if is_many {
            in_parallel(blobs, put).into_iter().collect::<Result<_, Error>>()
        } else {
            blobs.iter().map(put).collect()
        }?;
        if !dirs.is_empty() {
            dirs.extend(self.dir.ancestors().take(2).map(Path::to_owned));
        }
        dirs.retain(|dir| dir.is_dir());
        let sync = |dir: &PathBuf| self.durability.sync(dir);
        if is_many {
            in_parallel(&Vec::from_iter(dirs), sync).into_iter().collect()
        } else {
            dirs.iter().try_for_each(sync)
        }
    }

    /// Durably destroys every copy of these blobs, and whatever has been left or set aside. The caller holds the lock.
    pub(crate) fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error> {
        self.destroy_packed(blobs)?;
        // A folder is synced even if the blob was gone: whoever removed it may have died first, and
        // packing does not sync its removals.
        let mut dirs = BTreeSet::new();
        if self.packs_dir().is_dir() {
            dirs.extend([self.packs_dir(), self.dir.clone()]);
        }
        let loose = blobs.iter().map(|hash| self.loose_path(*hash));
        for path in loose.chain([self.scratch.clone(), self.set_aside.clone()]) {
            match self.durability.remove(&path) {
                Err(error) if is_absent(&error) => {}
                removed => removed.while_trying("remove", &path)?,
            }
            dirs.extend(path.parent().filter(|dir| dir.is_dir()).map(Path::to_owned));
        }
        dirs.iter().try_for_each(|dir| self.durability.sync(dir))
    }
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory)
}

fn names_in(dir: &Path) -> Result<Vec<String>, Error> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    match fs::read_dir(dir).and_then(|entries| entries.map(|entry| entry.map(name)).collect()) {
        Err(error) if is_absent(&error) => Ok(Vec::new()),
        names => names.while_trying("list", dir),
    }
}
