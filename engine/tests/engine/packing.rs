//! Packed blobs: storing, packing and destroying them under faults and power cuts.

use std::collections::BTreeSet;
use std::path::Path;

use evoledger_ledger::platform::canonicalize;
use evoledger_ledger::{Durability, FileStore, Store, read_blob};
use evoledger_schemas::BlobHash;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use crate::fake_disk::{FakeDisk, Fault, Forgets};

/// Stores, packs and destroys blobs on a disk that fails. Returns whether all that was acknowledged held.
fn holds(disk: &'static FakeDisk, seed: u64, forgets: Forgets) -> bool {
    let dir = TempDir::new().unwrap();
    let top = canonicalize(dir.path()).unwrap().join("top");
    std::fs::create_dir_all(top.join("local")).unwrap();
    disk.mount(&top, seed, forgets);
    let mut random = StdRng::seed_from_u64(seed);
    let (mut stored, mut destroyed) = (Vec::new(), BTreeSet::new());
    (0..16).all(|step| {
        let store = FileStore::new(&top, Durability::Simulated(disk));
        let faults = [Fault::Kill, Fault::Full, Fault::Lie, Fault::Refusal];
        let fault =
            faults.get(random.random_range(0..8)).map(|it| (*it, random.random_range(0..12)));
        disk.with(|disk| disk.fault = fault);
        match random.random_range(0..5) {
            0 | 1 => {
                let blobs = [0, 1].map(|part| format!("{step}.{part} ").repeat(20).into_bytes());
                if store.put_blobs(&blobs).is_ok() {
                    stored.extend(blobs.map(|bytes| BlobHash::of(&bytes)));
                }
            }
            2 if !stored.is_empty() => {
                let hash = stored.swap_remove(random.random_range(0..stored.len()));
                if store.destroy(&[hash]).is_ok() {
                    destroyed.insert(hash);
                }
            }
            _ => drop(store.pack()),
        }
        disk.with(|disk| disk.fault = None);
        if random.random_bool(0.3) {
            disk.with(|disk| disk.cut_power());
        }
        let reader = FileStore::new(&top, Durability::Unsynced);
        stored.iter().all(|hash| read_blob(&reader, *hash).is_ok())
            && destroyed.iter().all(|hash| reader.get_blob(*hash).unwrap().is_none())
    })
}

#[test]
fn no_fault_while_packing_loses_a_blob_or_brings_back_an_erased_one() {
    let disk = Box::leak(Box::default());
    assert_eq!((0..300).find(|seed| !holds(disk, *seed, |_| false)), None);
}

#[test]
fn without_any_one_of_the_fsyncs_of_packing_it_fails() {
    fn is_pack(path: &Path) -> bool {
        std::fs::read(path).is_ok_and(|bytes| bytes.ends_with(b"evopack1"))
    }
    let disk = Box::leak(Box::default());
    let fsyncs: [(&str, Forgets); 2] =
        [("a pack", is_pack), ("the folder of packs", |path| path.ends_with("packs"))];
    for (name, forgets) in fsyncs {
        assert!(
            (0..300).any(|seed| !holds(disk, seed, forgets)),
            "no seed needs the fsync of {name}"
        );
    }
}
