//! Moving loose blobs into packs, merging packs, and rewriting a pack without what is erased or damaged.
//!
//! All of these write one new pack, make it durable, and only then delete what it replaces. A crash in
//! between leaves some blobs stored twice, until their packs are next merged. The caller holds the lock.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::PathBuf;

use evoledger_schemas::BlobHash;

use super::grouping::{Blob, blocks};
use super::pack::{BLOCK_BYTES, Entry, Pack, PackWriter, compress, decompress};
use super::{Blobs, names_in};
use crate::{Error, IoContext, in_parallel};

/// The most loose blobs that one call packs, so that a ledger which has millions holds no command up.
const LOOSE_AT_ONCE: usize = 20_000;
/// How much is unpacked in memory at a time. Packs that hold more are merged without being unpacked.
const UNPACKED_AT_ONCE: usize = BLOCK_BYTES;
/// A larger pack is left alone, which bounds the time that a merge or an erasure takes.
const FULL_PACK_BYTES: u64 = 128 << 20;

/// Loose blobs that are about to be packed.
#[derive(Default)]
struct Loose {
    /// The oldest is first.
    blobs: Vec<Blob>,
    /// The files and folders that hold nothing else.
    paths: Vec<PathBuf>,
}

/// Which blobs of the old packs go into the new one.
#[derive(Clone, Copy)]
enum Keep<'a> {
    AllBut(&'a BTreeSet<BlobHash>),
    /// Those that match their hashes, in a pack that is damaged.
    Intact,
}

fn is_intact(pack: &Pack) -> Result<bool, Error> {
    pack.is_intact().while_trying("read", &pack.path)
}

impl Blobs {
    /// Packs the loose blobs, together with the packs that are not much larger than they are. So the
    /// sizes of packs grow geometrically, and there are few.
    pub(crate) fn pack(&self) -> Result<(), Error> {
        let loose = self.loose_to_pack()?;
        let open = self.current_packs()?;
        let mut merged = Vec::new();
        let mut size: u64 = loose.blobs.iter().map(|(_, bytes)| bytes.len() as u64).sum();
        for pack in open.packs.iter().rev() {
            // Damage stays as it is, for `verify` to report.
            if pack.size <= FULL_PACK_BYTES.min(size * 2) && is_intact(pack)? {
                size += pack.size;
                merged.insert(0, pack);
            }
        }
        if !loose.blobs.is_empty() {
            self.replace_packs(&merged, loose.blobs, Keep::AllBut(&BTreeSet::new()))?;
        }
        // If a power cut brings one back, it is only a second copy.
        for path in loose.paths {
            self.durability.remove(&path).while_trying("remove", &path)?;
        }
        Ok(())
    }

    /// Rewrites each pack that has any of these blobs without them.
    pub(super) fn destroy_packed(&self, erased: &[BlobHash]) -> Result<(), Error> {
        if erased.is_empty() {
            return Ok(());
        }
        // A damaged pack may hold a blob that its index does not list.
        self.salvage_packs()?;
        let erased = BTreeSet::from_iter(erased.iter().copied());
        for pack in &self.current_packs()?.packs {
            let entries = pack.all_entries().while_trying("read", &pack.path)?;
            if entries.iter().any(|entry| erased.contains(&entry.hash)) {
                self.replace_packs(&[pack], Vec::new(), Keep::AllBut(&erased))?;
            }
        }
        Ok(())
    }

    /// Fails if any pack is damaged. It needs no lock.
    pub(crate) fn check_packs(&self) -> Result<(), Error> {
        for pack in &self.current_packs()?.packs {
            if !is_intact(pack)? {
                return Err(Error::DamagedPack(pack.path.clone()));
            }
        }
        Ok(())
    }

    /// Replaces each damaged pack with one of the blobs in it that are intact, and sets it aside.
    pub(crate) fn salvage_packs(&self) -> Result<(), Error> {
        for pack in &self.current_packs()?.packs {
            if !is_intact(pack)? {
                let bytes = fs::read(&pack.path).while_trying("read", &pack.path)?;
                let name = pack.path.file_name().unwrap_or_default();
                self.durability.replace(&self.set_aside.join(name), &bytes)?;
                self.replace_packs(&[pack], Vec::new(), Keep::Intact)?;
            }
        }
        Ok(())
    }

    /// Reads loose blobs. One that is damaged stays where it is, for `verify` to report.
    fn loose_to_pack(&self) -> Result<Loose, Error> {
        let mut dated = Vec::new();
        let mut paths = Vec::new();
        let mut size = 0;
        for first in 0..=u8::MAX {
            let folder = self.dir.join(hex::encode([first]));
            let mut taken = Vec::new();
            for hash in self.loose_starting(first)? {
                if dated.len() >= LOOSE_AT_ONCE || size >= UNPACKED_AT_ONCE {
                    break;
                }
                let matches =
                    |bytes: &Vec<u8>| bytes.len() <= BLOCK_BYTES && BlobHash::of(bytes) == hash;
                let Some(bytes) = self.get_loose(hash)?.filter(matches) else { continue };
                let path = self.loose_path(hash);
                size += bytes.len();
                dated.push((fs::metadata(&path).and_then(|it| it.modified()).ok(), (hash, bytes)));
                taken.push(path);
            }
            if folder.is_dir() && names_in(&folder)?.len() == taken.len() {
                paths.push(folder);
            } else {
                paths.append(&mut taken);
            }
            if dated.len() >= LOOSE_AT_ONCE || size >= UNPACKED_AT_ONCE {
                break;
            }
        }
        dated.sort_by_key(|(written, _)| *written);
        Ok(Loose { blobs: dated.into_iter().map(|(_, blob)| blob).collect(), paths })
    }

    /// Puts one pack in place of `old`. It has the blobs that are to be kept, and those that are `added`.
    fn replace_packs(&self, old: &[&Pack], added: Vec<Blob>, keep: Keep<'_>) -> Result<(), Error> {
        let dir = self.packs_dir();
        self.durability.make_dirs(&self.scratch)?;
        self.durability.make_dirs(&dir)?;
        let new = self.durability.place_with(&dir, &self.scratch, |file| {
            let mut writer = PackWriter::new(file);
            write_blocks(&mut writer, old, added, keep)?;
            Ok(dir.join(writer.finish()?))
        })?;
        self.durability.sync(&dir)?;
        self.durability.sync(&self.dir)?;
        for pack in old.iter().filter(|pack| pack.path != new) {
            self.durability.remove(&pack.path).while_trying("remove", &pack.path)?;
        }
        self.close_packs();
        Ok(())
    }
}

/// Writes the blocks of a new pack. A block of an `old` pack is copied as it is, unless one of its blobs
/// must go, or there is so little in all that it can be grouped anew.
fn write_blocks(
    writer: &mut PackWriter<'_>,
    old: &[&Pack],
    added: Vec<Blob>,
    keep: Keep<'_>,
) -> io::Result<()> {
    let mut indexes = old.iter().map(|pack| pack.all_entries()).collect::<io::Result<Vec<_>>>()?;
    let packed = || indexes.iter().flatten();
    let is_small = packed().map(|entry| entry.length as usize).sum::<usize>() <= UNPACKED_AT_ONCE;
    let mut hashes: Vec<_> =
        packed().map(|entry| entry.hash).chain(added.iter().map(|(hash, _)| *hash)).collect();
    hashes.sort_unstable();
    let repeated: BTreeSet<_> =
        hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();

    let mut unpacked = Unpacked::default();
    for (pack, entries) in old.iter().zip(&mut indexes) {
        entries.sort_by_key(|entry| (entry.block, entry.offset));
        for entries in entries.chunk_by(|a, b| a.block == b.block) {
            let compressed = pack.compressed(entries[0].block)?;
            let is_erased = |hash| matches!(keep, Keep::AllBut(erased) if erased.contains(&hash));
            let must_go = |entry: &Entry| is_erased(entry.hash) || repeated.contains(&entry.hash);
            if is_small || matches!(keep, Keep::Intact) || entries.iter().any(must_go) {
                let mut blobs = intact_blobs(entries, &compressed);
                blobs.retain(|(hash, _)| !is_erased(*hash));
                unpacked.add(writer, blobs)?;
            } else {
                writer
                    .add(&compressed, entries.iter().map(|it| (it.hash, it.offset, it.length)))?;
            }
        }
    }
    unpacked.add(writer, added)?;
    unpacked.write(writer)
}

fn intact_blobs(entries: &[Entry], compressed: &[u8]) -> Vec<Blob> {
    let joined = decompress(compressed);
    entries.iter().filter_map(|entry| Some((entry.hash, entry.blob_in(&joined)?))).collect()
}

/// Blobs that wait to be grouped into new blocks.
#[derive(Default)]
struct Unpacked {
    waiting: Vec<Blob>,
    size: usize,
    seen: BTreeSet<BlobHash>,
}

impl Unpacked {
    fn add(&mut self, writer: &mut PackWriter<'_>, blobs: Vec<Blob>) -> io::Result<()> {
        if self.size > UNPACKED_AT_ONCE {
            self.write(writer)?;
        }
        for blob in blobs.into_iter().filter(|(hash, _)| self.seen.insert(*hash)) {
            self.size += blob.1.len();
            self.waiting.push(blob);
        }
        Ok(())
    }

    fn write(&mut self, writer: &mut PackWriter<'_>) -> io::Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        self.size = 0;
        let blocks = blocks(&waiting);
        let compressed = in_parallel(&blocks, |block| {
            compress(&block.iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>().concat())
        });
        for (block, compressed) in blocks.iter().zip(compressed) {
            let places = block.iter().scan(0, |offset, (hash, bytes)| {
                let length = bytes.len() as u32;
                Some((*hash, std::mem::replace(offset, *offset + length), length))
            });
            writer.add(&compressed?, places)?;
        }
        Ok(())
    }
}
