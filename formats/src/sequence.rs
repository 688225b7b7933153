//! Comparing two sequences, such as of lines, words or versions.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

pub use similar::{ChangeTag, DiffOp, DiffTag};

/// The steps that turn `old` into `new`. Past a `time_limit` they are still right, but may be more
/// than are needed.
pub fn steps<T: Hash + Eq>(old: &[T], new: &[T], time_limit: Option<Duration>) -> Vec<DiffOp> {
    // Items are compared by number, because `similar` adds 200 kB of code for each type that it is given.
    let mut numbers = HashMap::new();
    let [old, new] = [old, new].map(|items| {
        let number = |item| {
            let next = numbers.len();
            *numbers.entry(item).or_insert(next)
        };
        items.iter().map(number).collect::<Vec<_>>()
    });
    steps_between_numbers(&old, &new, time_limit)
}

#[inline(never)]
fn steps_between_numbers(old: &[usize], new: &[usize], limit: Option<Duration>) -> Vec<DiffOp> {
    let deadline = limit.map(|limit| Instant::now() + limit);
    similar::capture_diff_slices_deadline(similar::Algorithm::Myers, old, new, deadline)
}

/// The one of `names` that is most like `word`, if it has at least this `likeness`, from 0 to 1.
#[inline(never)]
pub fn closest<'a>(word: &str, names: &[&'a str], likeness: f32) -> Option<&'a str> {
    similar::get_close_matches(word, names, 1, likeness).pop()
}
