//! Reading from all the packs of a folder, while another process may be replacing them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use evoledger_schemas::BlobHash;

use super::names_in;
use super::pack::{Block, Pack, decompress};
use crate::{Error, IoContext};

/// How many unpacked blocks are kept, and how many bytes of them. The latest is kept whatever its size.
const RECENT_BLOCKS: usize = 128;
const RECENT_BYTES: usize = 16 << 20;

/// The packs that a folder had at one moment. One that has been replaced since can still be read.
#[derive(Debug)]
pub(super) struct OpenPacks {
    /// The largest is first, which is mostly the oldest.
    pub(super) packs: Vec<Pack>,
    /// The blobs that were loose beside them, once someone has listed those.
    pub(super) loose: OnceLock<Option<BTreeSet<BlobHash>>>,
    recent: Mutex<VecDeque<Recent>>,
}

#[derive(Debug)]
struct Recent {
    /// The pack's position, and the block in it.
    key: (usize, Block),
    unpacked: Arc<Vec<u8>>,
}

fn paths_in(dir: &Path) -> Result<BTreeSet<PathBuf>, Error> {
    let names = names_in(dir)?.into_iter().filter(|name| name.ends_with(".pack"));
    // Opening a pipe would wait for a writer. A file that has just gone is kept, so that this is noticed.
    Ok(names.map(|name| dir.join(name)).filter(|path| path.is_file() || !is_there(path)).collect())
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

impl OpenPacks {
    /// Opens the packs in `dir`, unless they are those that are `known`.
    pub(super) fn current(dir: &Path, known: Option<Arc<Self>>) -> Result<Arc<Self>, Error> {
        'listing: loop {
            let paths = paths_in(dir)?;
            if let Some(known) = &known
                && known.packs.len() == paths.len()
                && known.packs.iter().all(|pack| paths.contains(&pack.path))
            {
                return Ok(Arc::clone(known));
            }
            let mut packs = Vec::new();
            for path in paths {
                match Pack::open(path.clone()) {
                    // It has just been replaced, by a pack that the listing may have missed.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue 'listing,
                    opened => packs.push(opened.while_trying("read", &path)?),
                }
            }
            packs.sort_by_key(|pack| Reverse(pack.size));
            return Ok(Arc::new(Self { packs, loose: OnceLock::new(), recent: Mutex::default() }));
        }
    }

    /// Returns a blob, if any pack has it intact.
    pub(super) fn get(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        for (position, pack) in self.packs.iter().enumerate() {
            let Some(entry) = pack.find(hash).while_trying("read", &pack.path)? else { continue };
            let unpacked = self.unpacked(position, entry.block).while_trying("read", &pack.path)?;
            if let Some(bytes) = entry.blob_in(&unpacked) {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }

    fn unpacked(&self, position: usize, block: Block) -> io::Result<Arc<Vec<u8>>> {
        let key = (position, block);
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = recent().iter().find(|it| it.key == key) {
            return Ok(Arc::clone(&found.unpacked));
        }
        let unpacked = Arc::new(decompress(&self.packs[position].compressed(block)?));
        let mut recent = recent();
        recent.truncate(RECENT_BLOCKS - 1);
        while recent.iter().map(|it| it.unpacked.len()).sum::<usize>() > RECENT_BYTES {
            recent.pop_back();
        }
        recent.push_front(Recent { key, unpacked: Arc::clone(&unpacked) });
        Ok(unpacked)
    }
}
