use evoledger_schemas::payload::MergeRecorded;
use evoledger_schemas::{ProseHash, Seq};

use super::*;
use crate::Merge;

fn open(dir: &Path) -> Cache {
    Cache::open(dir, [0; 32], Duration::ZERO).unwrap()
}

fn own(top: &tempfile::TempDir) -> PathBuf {
    fs::read_dir(top).unwrap().next().unwrap().unwrap().path()
}

fn grow(state: &mut State, count: u64) {
    let claim = MergeRecorded {
        base: None,
        commit: "0".repeat(40).parse().unwrap(),
        reviewers: 0,
        self_approved: false,
        words: ProseHash::from_bytes([0; 32]),
    };
    for _ in 0..count {
        state.merges.push(Merge { seq: Seq(state.merges.len() as u64), claim: claim.clone() });
    }
}

/// Far more pages than are found without the index.
fn saved() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let cache = open(dir.path());
    let mut state = cache.start_afresh();
    grow(&mut state, 5_000);
    assert!(cache.close(state, true) && own(&dir).join("sled/db").exists());
    dir
}

/// All of the numbers, unless the cache owns up to being damaged.
fn numbers(dir: &Path) -> Option<Vec<u64>> {
    let cache = open(dir);
    let state = cache.load()?;
    let numbers = state.merges.iter_from(0).map(|merge| merge.seq.0).collect();
    cache.close(state, false).then_some(numbers)
}

#[test]
fn it_reads_like_a_plain_list_through_any_changes_and_saves() {
    let dir = saved();
    let mut plain = Vec::from_iter(0..5_000);
    for round in 1..40_u64 {
        let cache = open(dir.path());
        let mut state = cache.load().unwrap();
        for index in (0..round).map(|step| (step * round * 977) as usize % 5_000) {
            // Larger numbers take more bytes, so pages outgrow their slots.
            state.merges.get_mut(index).unwrap().seq = Seq(1 << round);
            plain[index] = 1 << round;
            state.make_room();
        }
        plain.extend(plain.len() as u64..plain.len() as u64 + round);
        grow(&mut state, round);
        assert!(cache.close(state, true));
        assert!(round % 3 != 0 || numbers(dir.path()).unwrap() == plain, "round {round}");
    }
}

#[test]
fn a_search_finds_every_point() {
    let mut state = State::default();
    grow(&mut state, 1_000);
    assert!(
        (0..=1_000).all(
            |point| state.merges.partition_point(|merge| merge.seq.0 < point) == point as usize
        )
    );
}

#[test]
fn a_cache_that_anything_else_wrote_to_is_not_believed() {
    for file in ["front", "pages", "sled/db", "sled/conf"] {
        let dir = saved();
        let mut bytes = fs::read(own(&dir).join(file)).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(own(&dir).join(file), bytes).unwrap();
        assert_eq!(numbers(dir.path()), None, "{file}");
    }
}

#[test]
fn a_save_that_was_cut_short_is_not_believed() {
    let dir = saved();
    let front = fs::read(own(&dir).join("front")).unwrap();
    let cache = open(dir.path());
    let mut state = cache.load().unwrap();
    state.merges.get_mut(4_999).unwrap().seq = Seq(4_000);
    assert!(cache.close(state, true));
    fs::write(own(&dir).join("front"), front).unwrap();
    assert_eq!(numbers(dir.path()), None);
}

#[test]
fn another_users_cache_is_left_alone_and_never_believed() {
    let dir = saved();
    let theirs = own(&dir);
    let other = Cache::open(dir.path(), [1; 32], Duration::ZERO).unwrap();
    assert!(other.load().is_none());
    drop(other.start_afresh());
    assert!(numbers(dir.path()).is_some());
    fs::remove_dir_all(&other.dir).unwrap();
    fs::rename(theirs, &other.dir).unwrap();
    assert!(other.load().is_none());
}

#[test]
fn caches_of_users_who_never_return_do_not_pile_up() {
    let dir = tempfile::tempdir().unwrap();
    for user in 0..20 {
        let cache = Cache::open(dir.path(), [user; 32], Duration::ZERO).unwrap();
        let state = cache.start_afresh();
        assert!(cache.close(state, true));
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), NEIGHBOURS + 1);
}

#[test]
fn a_busy_cache_is_done_without() {
    let dir = saved();
    let held = open(dir.path());
    assert!(Cache::open(dir.path(), [0; 32], Duration::from_millis(1)).is_none());
    drop(held);
    assert!(numbers(dir.path()).is_some());
}

#[test]
fn an_answer_is_kept_while_its_inputs_are_the_same_and_its_candidate_waits() {
    let (dir, id) = (saved(), "c-1".parse().unwrap());
    let ask = |waits: bool, inputs: u32, fresh: u32| {
        let cache = open(dir.path());
        let mut state = cache.load().unwrap();
        state.undecided = waits.then_some(id).into_iter().collect();
        let answer = state.answer_about(id, inputs, || Ok::<_, ()>(fresh));
        assert!(cache.close(state, !waits));
        answer.unwrap()
    };
    assert_eq!([ask(true, 1, 10), ask(true, 1, 11)], [10, 10]);
    assert_eq!([ask(true, 2, 12), ask(false, 2, 13), ask(true, 2, 14)], [12, 12, 14]);
}
