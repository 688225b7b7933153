//! Decides which blobs share a block.
//!
//! A store does not know whose file a blob is, so versions of one file are recognised by the lines that
//! they have in common. A wrong guess costs only space. Reading a blob unpacks its whole block, so a
//! block is small unless what it holds is alike.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use evoledger_schemas::BlobHash;

use super::pack::BLOCK_BYTES;

/// How large a block of unrelated blobs may be.
const MIXED_BLOCK_BYTES: usize = 16 << 10;
/// How many times a blob's own size a block of its relatives may be.
const VERSIONS_IN_A_BLOCK: usize = 32;
/// How many of its lines stand for a blob.
const SKETCH_LINES: usize = 12;
/// Shorter lines, such as `---`, are common to unrelated files.
const TELLING_BYTES: usize = 24;

/// A blob with its hash.
pub(super) type Blob = (BlobHash, Vec<u8>);

/// The smallest hashes of a blob's lines. Blobs that share most of their lines share most of these. A
/// manifest is one line, so each of its entries counts as one.
fn sketch(bytes: &[u8]) -> BTreeSet<u64> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let mut smallest = BTreeSet::new();
    for line in bytes.split(|byte| b"\n}".contains(byte)).filter(|it| it.len() >= TELLING_BYTES) {
        let hash = hasher.hash_one(line);
        if smallest.len() < SKETCH_LINES || smallest.last().is_some_and(|last| hash < *last) {
            smallest.insert(hash);
        }
        if smallest.len() > SKETCH_LINES {
            smallest.pop_last();
        }
    }
    smallest
}

/// Puts each blob in the group that has most of its sketch, if one has a third of it.
fn groups(blobs: &[Blob]) -> Vec<Vec<&Blob>> {
    let mut groups: Vec<Vec<&Blob>> = Vec::new();
    let mut group_with = HashMap::new();
    for blob in blobs {
        let sketch = sketch(&blob.1);
        let mut votes: Vec<usize> =
            sketch.iter().filter_map(|line| group_with.get(line).copied()).collect();
        votes.sort_unstable();
        let best = votes.chunk_by(|a, b| a == b).max_by_key(|same| same.len());
        let group =
            best.filter(|same| same.len() * 3 >= sketch.len()).map_or(groups.len(), |same| same[0]);
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push(blob);
        group_with.extend(sketch.into_iter().map(|line| (line, group)));
    }
    groups
}

/// Divides blobs, oldest first, into blocks. Those of one kind and age stay together, since `verify`
/// reads them in the order of the log.
pub(super) fn blocks(blobs: &[Blob]) -> Vec<Vec<&Blob>> {
    let mut groups = groups(blobs);
    groups.sort_by_key(|group| group[0].1.len().max(1).ilog2() / 3);
    let mut blocks: Vec<Vec<&Blob>> = Vec::new();
    let mut size = 0;
    for group in groups {
        let whole: usize = group.iter().map(|(_, bytes)| bytes.len()).sum();
        for (position, blob) in group.into_iter().enumerate() {
            let length = blob.1.len();
            let fits = if position == 0 {
                size + whole <= MIXED_BLOCK_BYTES
            } else {
                size + length
                    <= (length * VERSIONS_IN_A_BLOCK).clamp(MIXED_BLOCK_BYTES, BLOCK_BYTES)
            };
            match blocks.last_mut().filter(|_| fits) {
                Some(block) => block.push(blob),
                None => {
                    blocks.push(vec![blob]);
                    size = 0;
                }
            }
            size += length;
        }
    }
    blocks
}
