//! Dropping cases that ask the same thing in almost the same words. Each would count as fresh
//! evidence, and so make a verdict look surer than it is.

use std::hash::{DefaultHasher, Hash, Hasher};

use unicode_normalization::UnicodeNormalization;

use super::{NewCase, Task};
use crate::sequence::{DiffTag, steps};

/// Words that change no request.
const FILLERS: &[&str] = &["please", "kindly", "thanks", "the", "an"];
/// Words that turn a request into its opposite. `t` is what is left of "don't".
const NEGATIONS: &[&str] = &["not", "no", "never", "without", "t", "不", "别", "没"];
/// An input may differ by one word in every so many, up to `MOST_CHANGED`.
const WORDS_PER_CHANGE: usize = 8;
const MOST_CHANGED: usize = 2;

/// Drops each case whose input is a near copy of an earlier case's, or of one in `known`, and
/// returns how many were dropped.
///
/// A near copy differs only in case, spacing, punctuation and, if it is long enough, a word or two.
/// Inputs that differ in a number, a symbol or a negation are never near copies. Nor are two of
/// `cases` that have different files, or of which one should load the skill and the other not.
pub fn drop_near_copies(cases: &mut Vec<NewCase>, known: &[&str]) -> usize {
    let known: Vec<_> = known.iter().map(|input| Wording::of(input)).collect();
    let mut kept: Vec<(Wording, NewCase)> = Vec::new();
    let before = cases.len();
    for case in cases.drain(..) {
        let wording = Wording::of(&case.task.input);
        let is_copy = known.iter().any(|other| wording.is_near(other))
            || kept.iter().any(|(other, earlier)| {
                wording.is_near(other) && !are_set_apart(&case.task, &earlier.task)
            });
        if !is_copy {
            kept.push((wording, case));
        }
    }
    cases.extend(kept.into_iter().map(|(_, case)| case));
    before - cases.len()
}

fn are_set_apart(a: &Task, b: &Task) -> bool {
    a.files != b.files || (a.input != b.input && a.loads.zip(b.loads).is_some_and(|(a, b)| a != b))
}

struct Wording {
    words: Vec<String>,
    /// One bit is set for each word, by its hash. That rules out most pairs without a diff.
    bits: u128,
}

impl Wording {
    fn of(input: &str) -> Self {
        let chars: Vec<_> = input.nfkc().flat_map(char::to_lowercase).collect();
        let mut spaced = String::new();
        for (place, &c) in chars.iter().enumerate() {
            let is_minus = c == '-' && chars.get(place + 1).is_some_and(char::is_ascii_digit);
            // Chinese and Japanese have no spaces, so each character is taken as a word.
            let is_ideograph = c.is_alphanumeric() && ('\u{3040}'..='\u{9fff}').contains(&c);
            if is_minus || is_ideograph || "+*/=<>#%$€£^&|".contains(c) || c > '\u{ffff}' {
                spaced.extend([' ', c, ' ']);
            } else {
                spaced.push(if c.is_alphanumeric() { c } else { ' ' });
            }
        }
        let words = spaced.split_whitespace().filter(|word| !FILLERS.contains(word));
        let words: Vec<_> = words.map(str::to_owned).collect();
        let bits = words.iter().fold(0, |bits, word| {
            let mut hasher = DefaultHasher::new();
            word.hash(&mut hasher);
            bits | 1 << (hasher.finish() % 128)
        });
        Self { words, bits }
    }

    fn is_near(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.words, &other.words);
        let allowed = (ours.len().min(theirs.len()) / WORDS_PER_CHANGE).min(MOST_CHANGED);
        // Changing one word flips at most two bits.
        if ours.len().abs_diff(theirs.len()) > allowed
            || (self.bits ^ other.bits).count_ones() as usize > 2 * allowed
        {
            return false;
        }
        let is_decisive = |word: &String| {
            !word.chars().all(char::is_alphabetic) || NEGATIONS.contains(&word.as_str())
        };
        let mut changed = 0;
        for change in steps(ours, theirs, None) {
            let (tag, old, new) = change.as_tag_tuple();
            if tag != DiffTag::Equal {
                changed += old.len().max(new.len());
                if ours[old].iter().chain(&theirs[new]).any(is_decisive) {
                    return false;
                }
            }
        }
        changed <= allowed
    }
}
