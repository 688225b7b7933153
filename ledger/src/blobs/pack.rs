//! One pack: a file of many blobs, which is written once and never changed.
//!
//! It holds blocks, then an index, then a trailer. A block is some blobs, joined and compressed as one
//! zstd frame, so those that are alike are stored against each other. `docs/format.md` has the bytes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::platform::read_exact_at;
use evoledger_schemas::{BlobHash, limits};
use zstd::zstd_safe::{CParameter, get_frame_content_size};

/// The most that a block unpacks to. The largest blob fills one.
pub(super) const BLOCK_BYTES: usize = limits::FILE_BYTES as usize;
/// Bytes that do not compress grow a little.
const COMPRESSED_BLOCK_BYTES: usize = BLOCK_BYTES + BLOCK_BYTES / 64;
const MAGIC: &[u8; 8] = b"evopack1";
const TRAILER_BYTES: u64 = 16;
const ENTRY_BYTES: usize = 52;
/// How many entries a search of the index reads at a time.
const ENTRIES_AT_ONCE: u64 = 48;
/// A pack is searched this many times before it is worth reading through its index.
const SEARCHES_ON_DISK: u64 = 4096;
const LEVEL: i32 = 9;
/// In a larger block, a match may lie further back than zstd looks unless it is told to.
const SHORT_RANGE_BYTES: usize = 1 << 20;

/// Where a block is in its pack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Block {
    start: u64,
    length: u32,
}

/// Where a blob is.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub(super) hash: BlobHash,
    pub(super) block: Block,
    /// Where the blob starts in the unpacked block.
    pub(super) offset: u32,
    pub(super) length: u32,
}

impl Entry {
    fn from_bytes(bytes: &[u8; ENTRY_BYTES]) -> Self {
        fn field<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
            std::array::from_fn(|index| bytes[start + index])
        }
        let number = |start| u32::from_le_bytes(field(bytes, start));
        Self {
            hash: BlobHash::from_bytes(field(bytes, 0)),
            block: Block { start: u64::from_le_bytes(field(bytes, 32)), length: number(40) },
            offset: number(44),
            length: number(48),
        }
    }

    fn to_bytes(self) -> Vec<u8> {
        let numbers = [self.block.length, self.offset, self.length].map(u32::to_le_bytes);
        [self.hash.as_bytes(), &self.block.start.to_le_bytes()[..], numbers.as_flattened()].concat()
    }

    /// Takes this blob from its unpacked block, unless what is there has another hash.
    pub(super) fn blob_in(&self, unpacked: &[u8]) -> Option<Vec<u8>> {
        let bytes = unpacked.get(self.offset as usize..)?.get(..self.length as usize)?;
        (BlobHash::of(bytes) == self.hash).then(|| bytes.to_vec())
    }
}

/// An open pack. Nothing in it is trusted.
#[derive(Debug)]
pub(super) struct Pack {
    pub(super) path: PathBuf,
    /// The size of the file.
    pub(super) size: u64,
    file: File,
    index_start: u64,
    count: u64,
    searches: AtomicU64,
    /// The first bytes of each entry's hash, with which a search reads little more than what it finds.
    prefixes: OnceLock<Option<Vec<[u8; 4]>>>,
}

impl Pack {
    /// Opens a pack. One whose trailer makes no sense has no entries.
    pub(super) fn open(path: PathBuf) -> io::Result<Self> {
        let file = File::open(&path)?;
        let size = file.metadata()?.len();
        let mut trailer = [[0; 8]; 2];
        if let Some(start) = size.checked_sub(TRAILER_BYTES) {
            read_exact_at(&file, trailer.as_flattened_mut(), start)?;
        }
        let count = u64::from_le_bytes(trailer[0]);
        let index_start = size
            .checked_sub(count.saturating_mul(ENTRY_BYTES as u64).saturating_add(TRAILER_BYTES))
            .filter(|_| trailer[1] == *MAGIC);
        Ok(Self {
            path,
            size,
            file,
            index_start: index_start.unwrap_or_default(),
            count: index_start.map_or(0, |_| count),
            searches: AtomicU64::new(0),
            prefixes: OnceLock::new(),
        })
    }

    /// Whether its bytes have the hash that it is named by. This reads all of them.
    pub(super) fn is_intact(&self) -> io::Result<bool> {
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; 1 << 18];
        while hasher.count() < self.size {
            let length = (self.size - hasher.count()).min(buffer.len() as u64) as usize;
            read_exact_at(&self.file, &mut buffer[..length], hasher.count())?;
            hasher.update(&buffer[..length]);
        }
        Ok(self.path.ends_with(file_name(&hasher)))
    }

    /// Reads the entries at these positions, as they are stored.
    fn index(&self, start: u64, end: u64) -> io::Result<Vec<[u8; ENTRY_BYTES]>> {
        let mut entries = vec![[0; ENTRY_BYTES]; (end - start) as usize];
        let offset = self.index_start + start * ENTRY_BYTES as u64;
        read_exact_at(&self.file, entries.as_flattened_mut(), offset).map(|()| entries)
    }

    pub(super) fn all_entries(&self) -> io::Result<Vec<Entry>> {
        Ok(self.index(0, self.count)?.iter().map(Entry::from_bytes).collect())
    }

    /// The positions between which an entry with `hash` would be.
    fn bounds(&self, hash: BlobHash) -> (u64, u64) {
        let prefix = |bytes: &[u8]| std::array::from_fn(|index| bytes[index]);
        let read = || {
            let mut prefixes = Vec::new();
            for start in (0..self.count).step_by(SEARCHES_ON_DISK as usize) {
                let entries = self.index(start, self.count.min(start + SEARCHES_ON_DISK)).ok()?;
                prefixes.extend(entries.iter().map(|entry| prefix(entry)));
            }
            Some(prefixes)
        };
        let is_busy = self.searches.fetch_add(1, Ordering::Relaxed) >= SEARCHES_ON_DISK;
        let Some(Some(prefixes)) = is_busy.then(|| self.prefixes.get_or_init(read)) else {
            return (0, self.count);
        };
        let wanted = prefix(hash.as_bytes());
        let low = prefixes.partition_point(|it| *it < wanted);
        (low as u64, (low + prefixes[low..].iter().take_while(|it| **it == wanted).count()) as u64)
    }

    /// Returns the position of the first entry whose hash is not below `hash`, and that entry if it has
    /// this very hash. Hashes are spread evenly, so a position can be guessed, and three reads mostly do.
    fn search(&self, hash: BlobHash) -> io::Result<(u64, Option<Entry>)> {
        let value = |hash: BlobHash| {
            u64::from_be_bytes(std::array::from_fn(|index| hash.as_bytes()[index])) as f64
        };
        let (mut low, mut high) = self.bounds(hash);
        let (mut low_value, mut high_value) = (0.0, u64::MAX as f64);
        while low < high {
            let share = ((value(hash) - low_value) / (high_value - low_value)).clamp(0.0, 1.0);
            let guess = low + (share * (high - low) as f64) as u64;
            let start = guess.saturating_sub(ENTRIES_AT_ONCE / 2).max(low);
            let end = high.min(start + ENTRIES_AT_ONCE);
            let entries = self.index(start, end)?;
            let below = entries.partition_point(|entry| entry[..32] < hash.as_bytes()[..]);
            match entries.get(below).map(Entry::from_bytes) {
                None => {
                    (low, low_value) = (end, value(Entry::from_bytes(&entries[below - 1]).hash))
                }
                Some(first) if below == 0 && first.hash != hash => {
                    (high, high_value) = (start, value(first.hash));
                }
                Some(entry) => {
                    return Ok((start + below as u64, Some(entry).filter(|it| it.hash == hash)));
                }
            }
        }
        Ok((low, None))
    }

    pub(super) fn find(&self, hash: BlobHash) -> io::Result<Option<Entry>> {
        Ok(self.search(hash)?.1)
    }

    /// The hashes that start with this byte.
    pub(super) fn hashes_starting(&self, first: u8) -> io::Result<impl Iterator<Item = BlobHash>> {
        let position = |first| {
            let lowest = std::array::from_fn(|index| if index == 0 { first } else { 0 });
            self.search(BlobHash::from_bytes(lowest)).map(|(position, _)| position)
        };
        let start = position(first)?;
        let end = first.checked_add(1).map_or(Ok(self.count), position)?;
        Ok(self
            .index(start, end.max(start))?
            .into_iter()
            .map(|entry| Entry::from_bytes(&entry).hash))
    }

    /// A block as it is stored. It is empty if the index puts it where no block can be.
    pub(super) fn compressed(&self, block: Block) -> io::Result<Vec<u8>> {
        let fits = block.start.saturating_add(block.length.into()) <= self.index_start;
        if !fits || block.length as usize > COMPRESSED_BLOCK_BYTES {
            return Ok(Vec::new());
        }
        let mut bytes = vec![0; block.length as usize];
        read_exact_at(&self.file, &mut bytes, block.start).map(|()| bytes)
    }
}

fn file_name(bytes: &blake3::Hasher) -> String {
    format!("{}.pack", bytes.finalize())
}

/// Unpacks a block. A damaged one gives no bytes.
pub(super) fn decompress(compressed: &[u8]) -> Vec<u8> {
    let size = get_frame_content_size(compressed).ok().flatten();
    let size = size.filter(|size| *size <= BLOCK_BYTES as u64);
    size.and_then(|size| zstd::bulk::decompress(compressed, size as usize).ok()).unwrap_or_default()
}

pub(super) fn compress(joined: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(LEVEL)?;
    if joined.len() > SHORT_RANGE_BYTES {
        compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
        compressor.set_parameter(CParameter::WindowLog(BLOCK_BYTES.ilog2()))?;
    }
    compressor.compress(joined)
}

/// Writes a pack, block by block.
pub(super) struct PackWriter<'a> {
    out: BufWriter<&'a File>,
    hasher: blake3::Hasher,
    entries: Vec<Entry>,
}

impl<'a> PackWriter<'a> {
    pub(super) fn new(file: &'a File) -> Self {
        Self { out: BufWriter::new(file), hasher: blake3::Hasher::new(), entries: Vec::new() }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.out.write_all(bytes)
    }

    /// Adds a block. Each of its `blobs` is a hash, an offset and a length.
    pub(super) fn add(
        &mut self,
        compressed: &[u8],
        blobs: impl Iterator<Item = (BlobHash, u32, u32)>,
    ) -> io::Result<()> {
        let block = Block { start: self.hasher.count(), length: compressed.len() as u32 };
        self.entries.extend(blobs.map(|(hash, offset, length)| Entry {
            hash,
            block,
            offset,
            length,
        }));
        self.write(compressed)
    }

    /// Ends the pack, and returns the name that its file is to have.
    pub(super) fn finish(mut self) -> io::Result<String> {
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_by_key(|entry| entry.hash);
        entries.dedup_by_key(|entry| entry.hash);
        for entry in &entries {
            self.write(&entry.to_bytes())?;
        }
        self.write(&(entries.len() as u64).to_le_bytes())?;
        self.write(MAGIC)?;
        self.out.flush()?;
        Ok(file_name(&self.hasher))
    }
}
