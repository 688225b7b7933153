use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::pack::{Pack, decompress};
use super::*;

fn open(dir: &TempDir) -> Blobs {
    Blobs::new(dir.path(), Durability::Unsynced)
}

fn line(random: &mut StdRng) -> String {
    format!("{}\n", hex::encode(random.random::<[u8; 24]>()))
}

/// Versions of a file of so many lines, each with one line changed.
fn versions(random: &mut StdRng, lines: usize, count: usize) -> Vec<Vec<u8>> {
    let mut text: Vec<_> = (0..lines).map(|_| line(random)).collect();
    let next = |_| {
        let changed = random.random_range(0..lines);
        text[changed] = line(random);
        text.concat().into_bytes()
    };
    (0..count).map(next).collect()
}

fn pack_paths(blobs: &Blobs) -> Vec<PathBuf> {
    blobs.current_packs().unwrap().packs.iter().map(|pack| pack.path.clone()).collect()
}

fn packed_size(blobs: &Blobs) -> u64 {
    blobs.current_packs().unwrap().packs.iter().map(|pack| pack.size).sum()
}

fn listed(blobs: &Blobs) -> Vec<BlobHash> {
    (0..=u8::MAX).flat_map(|first| blobs.starting(first).unwrap()).collect()
}

#[track_caller]
fn assert_holds(blobs: &Blobs, wanted: &[Vec<u8>]) {
    let hashes: BTreeSet<_> = wanted.iter().map(|bytes| BlobHash::of(bytes)).collect();
    assert_eq!(listed(blobs), Vec::from_iter(hashes));
    assert!(wanted.iter().all(|it| blobs.get(BlobHash::of(it)).unwrap().as_ref() == Some(it)));
}

#[test]
fn every_blob_is_found_in_few_packs_even_by_a_reader_that_knew_older_ones() {
    let (dir, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(1));
    let (writer, reader) = (open(&dir), open(&dir));
    let mut all = vec![Vec::new()];
    writer.put(&all).unwrap();
    for _ in 0..40 {
        let new = versions(&mut random, 1, 50);
        writer.put(&new).unwrap();
        writer.pack().unwrap();
        assert_eq!(reader.get(BlobHash::of(&new[0])).unwrap().as_ref(), Some(&new[0]));
        all.extend(new);
    }
    assert_holds(&reader, &all);
    assert_eq!(reader.get(BlobHash::of(b"other")).unwrap(), None);
    assert_eq!(names_in(&writer.dir).unwrap(), ["packs"]);
    assert!(pack_paths(&writer).len() <= 5);
}

#[test]
fn versions_of_a_file_are_stored_against_each_other_though_they_came_apart() {
    for (lines, files) in [(200, 8), (40_000, 1)] {
        let (dir, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(2));
        let blobs = open(&dir);
        let histories: Vec<_> = (0..files).map(|_| versions(&mut random, lines, 5)).collect();
        let mut sizes = Vec::new();
        for version in 0..5 {
            blobs.put(&histories.iter().map(|it| it[version].clone()).collect::<Vec<_>>()).unwrap();
            blobs.pack().unwrap();
            sizes.push(packed_size(&blobs));
        }
        assert!(sizes[4] < sizes[0] * 5 / 4, "{sizes:?}");
        assert_holds(&blobs, &histories.concat());
    }
}

#[test]
fn an_erased_blob_is_in_no_block_and_its_relatives_stay() {
    let (dir, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(3));
    let blobs = open(&dir);
    let mut all = versions(&mut random, 50, 6);
    all[0].extend(b"TOKEN-1");
    blobs.put(&all).unwrap();
    blobs.pack().unwrap();
    // As a crash would leave it: a pack, and a second that was to replace it.
    let path = pack_paths(&blobs).remove(0);
    let first = fs::read(&path).unwrap();
    all.extend(versions(&mut random, 100, 1));
    blobs.put(&all).unwrap();
    blobs.pack().unwrap();
    assert!(!path.exists());
    fs::write(path, first).unwrap();
    let has_token = || {
        pack_paths(&blobs).into_iter().any(|path| {
            let pack = Pack::open(path).unwrap();
            let blocks = pack.all_entries().unwrap().into_iter().map(|entry| entry.block);
            let unpacked = blocks.flat_map(|block| decompress(&pack.compressed(block).unwrap()));
            String::from_utf8(unpacked.collect()).unwrap().contains("TOKEN-1")
        })
    };
    assert!(has_token());
    blobs.destroy(&[BlobHash::of(&all.remove(0))]).unwrap();
    assert!(!has_token());
    assert_holds(&blobs, &all);
}

#[test]
fn any_damage_to_a_pack_is_noticed_and_can_be_mended() {
    let (dir, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(4));
    let all = versions(&mut random, 3, 3);
    open(&dir).put(&all).unwrap();
    open(&dir).pack().unwrap();
    let path = pack_paths(&open(&dir)).remove(0);
    let whole = fs::read(&path).unwrap();
    for position in 0..whole.len() {
        let blobs = open(&dir);
        fs::remove_dir_all(&blobs.dir).unwrap();
        fs::create_dir_all(blobs.packs_dir()).unwrap();
        let mut damaged = whole.clone();
        match position % 8 {
            0 => damaged.truncate(position),
            bit => damaged[position] ^= 1 << bit,
        }
        fs::write(&path, damaged).unwrap();
        let is_right =
            |it: &Vec<u8>| blobs.get(BlobHash::of(it)).unwrap().is_none_or(|got| got == *it);
        assert!(all.iter().all(is_right) && blobs.check_packs().is_err(), "byte {position}");
        blobs.salvage_packs().unwrap();
        assert!(listed(&blobs).iter().all(|hash| blobs.get(*hash).unwrap().is_some()));
        blobs.put(&all).unwrap();
        blobs.pack().unwrap();
        blobs.check_packs().unwrap();
        assert_holds(&blobs, &all);
    }
}

#[test]
fn what_is_damaged_is_not_tidied_away_by_packing_and_does_not_outlast_an_erasure() {
    let dir = TempDir::new().unwrap();
    let blobs = open(&dir);
    blobs.put(&[b"one".to_vec(), b"two".to_vec()]).unwrap();
    fs::write(blobs.loose_path(BlobHash::of(b"one")), "altered").unwrap();
    fs::create_dir(blobs.packs_dir()).unwrap();
    fs::write(blobs.packs_dir().join("cut.pack"), "cut").unwrap();
    blobs.pack().unwrap();
    assert_eq!(blobs.get(BlobHash::of(b"one")).unwrap().unwrap(), b"altered");
    assert!(blobs.check_packs().unwrap_err().to_string().ends_with("cut.pack is damaged"));
    blobs.destroy(&[BlobHash::of(b"two")]).unwrap();
    assert!(blobs.check_packs().is_ok() && !blobs.set_aside.exists());
}

#[test]
fn a_pack_that_is_searched_often_gives_the_same_answers() {
    let (dir, mut random) = (TempDir::new().unwrap(), StdRng::seed_from_u64(9));
    let (blobs, all) = (open(&dir), versions(&mut random, 1, 500));
    blobs.put(&all).unwrap();
    blobs.pack().unwrap();
    for _ in 0..10 {
        assert_holds(&blobs, &all);
        assert_eq!(blobs.get(BlobHash::of(line(&mut random).as_bytes())).unwrap(), None);
    }
}

#[test]
fn a_packed_copy_does_not_hide_a_file_that_was_altered() {
    let dir = TempDir::new().unwrap();
    let (blobs, all) = (open(&dir), [b"one".to_vec(), b"two".to_vec()]);
    blobs.put(&all).unwrap();
    blobs.pack().unwrap();
    let hashes = all.each_ref().map(|bytes| BlobHash::of(bytes));
    let altered = blobs.loose_path(hashes[0]);
    fs::create_dir_all(altered.parent().unwrap()).unwrap();
    fs::write(altered, "other").unwrap();
    let mut peeked = Vec::new();
    blobs.peek(&hashes, &mut |index, bytes| peeked.push((index, bytes.to_vec())));
    assert_eq!(peeked, [(1, b"two".to_vec())]);
}
