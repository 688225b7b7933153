//! Whether a draft takes back an earlier change.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::text::with_line_feeds;

/// The fewest letters and digits in a line that says something. Fences and `fi` have fewer.
const SIGNIFICANT_CHARS: usize = 8;

/// If going from `live` to `draft` takes back most of what going from `before` to `after` did, returns
/// the line of `draft` where that shows.
///
/// A draft takes a line back by dropping one that the change added, or by restoring one that the
/// change removed. Moving, rewording or extending a line does not drop it.
pub fn undoes([before, after, live, draft]: [&Lines; 4]) -> Option<usize> {
    // Only what is still in force can be taken back.
    let is_added = |line: &str| after.has(line) && !before.has(line) && live.has(line);
    let is_removed = |line: &str| before.has(line) && !after.has(line) && !live.has(line);
    let in_force = after.numbers.keys().filter(|line| is_added(line)).count()
        + before.numbers.keys().filter(|line| is_removed(line)).count();

    let fresh = LazyCell::new(|| Fresh::of(draft, live, before));
    let restored = draft.numbers.iter().filter(|(line, _)| is_removed(line));
    let restored: Vec<_> = restored.map(|(_, number)| *number).collect();
    let mut dropped = BTreeMap::new();
    let mut anchor = 0;
    for (_, line) in &live.in_order {
        match draft.numbers.get(line) {
            Some(&number) => anchor = number,
            None if is_added(line) && !fresh.rewords(line, anchor) => {
                dropped.entry(line).or_insert((anchor + 1).min(draft.last));
            }
            None => {}
        }
    }
    let line = restored.iter().min().or_else(|| dropped.values().min())?;
    ((restored.len() + dropped.len()) * 2 > in_force).then_some(*line)
}

/// The lines of a text that say something, with their spacing made regular.
pub struct Lines {
    /// The number of the text's last line, whatever that says.
    last: usize,
    in_order: Vec<(usize, String)>,
    /// The number of the first line with each text.
    numbers: BTreeMap<String, usize>,
}

impl Lines {
    /// Picks them out of `text`.
    pub fn of(text: &str) -> Self {
        let text = with_line_feeds(text);
        let in_order: Vec<_> = (1..)
            .zip(text.trim_start_matches('\u{feff}').lines())
            .filter(|(_, line)| {
                line.matches(char::is_alphanumeric).nth(SIGNIFICANT_CHARS - 1).is_some()
            })
            .map(|(number, line)| (number, line.split_whitespace().collect::<Vec<_>>().join(" ")))
            .collect();
        let numbers = in_order.iter().rev().map(|(number, line)| (line.clone(), *number)).collect();
        Self { last: text.lines().count().max(1), in_order, numbers }
    }

    fn has(&self, line: &str) -> bool {
        self.numbers.contains_key(line)
    }
}

/// The words that a draft's author wrote, as opposed to kept or restored.
#[derive(Default)]
struct Fresh {
    /// Each word, with the number of the last line above it that the draft kept.
    placed: BTreeSet<(usize, String)>,
    /// Each two words in a row.
    pairs: BTreeSet<Vec<String>>,
}

impl Fresh {
    fn of(draft: &Lines, live: &Lines, before: &Lines) -> Self {
        let mut fresh = Self::default();
        let mut anchor = 0;
        for (_, line) in &draft.in_order {
            if live.has(line) {
                anchor = draft.numbers[line];
            } else if !before.has(line) {
                let words = words(line);
                fresh.pairs.extend(words.windows(2).map(<[_]>::to_vec));
                fresh.placed.extend(words.into_iter().map(|word| (anchor, word)));
            }
        }
        fresh
    }

    /// Whether a line that stood under `anchor` lives on: two in five of its words are in the same
    /// place, or half of its pairs of words are anywhere.
    fn rewords(&self, line: &str, anchor: usize) -> bool {
        let words = words(line);
        let in_place = words.iter().filter(|&word| self.placed.contains(&(anchor, word.clone())));
        let pairs = words.windows(2).filter(|pair| self.pairs.contains(*pair)).count();
        in_place.count() * 5 >= words.len() * 2 || (pairs > 0 && pairs * 2 >= words.len() - 1)
    }
}

/// Splits a line into lower-case words. Chinese and Japanese have no spaces, so each character is one.
fn words(line: &str) -> Vec<String> {
    let line = line.to_lowercase();
    let words = line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_ideograph = |c| matches!(c, '\u{3040}'..='\u{9fff}');
    words.flat_map(|word| word.split_inclusive(is_ideograph)).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::Lines;

    fn undoes(before: &str, after: &str, live: &str, draft: &str) -> Option<usize> {
        super::undoes([before, after, live, draft].map(Lines::of).each_ref())
    }

    const START: &str = "# Filling forms\nOpen the form first.\n";
    const FIX: &str = "Never overwrite the original file.\n";

    #[test]
    fn dropping_an_added_line_undoes_it_and_rewording_does_not() {
        let fixed = format!("{START}{FIX}");
        for (draft, line) in [
            (START.to_owned(), Some(2)),
            (format!("{START}Print the page count.\n"), Some(3)),
            (fixed.replace('\n', "\r\n"), None),
            (format!("{FIX}{START}"), None),
            (format!("{START}Do not ever write over the original file.\n"), None),
            (format!("{START}Never overwrite\nthe original file, or its backup.\n"), None),
            (format!("- Never overwrite the original file, ever.\n{START}"), None),
        ] {
            assert_eq!(undoes(START, &fixed, &fixed, &draft), line, "{draft}");
        }
    }

    #[test]
    fn restoring_a_removed_or_replaced_line_undoes_it() {
        let before = format!("{START}Wait for 10 seconds.\n");
        for after in [START.to_owned(), format!("{START}Wait for 30 seconds.\n")] {
            assert_eq!(undoes(&before, &after, &after, &before), Some(3));
            assert_eq!(
                undoes(&before, &after, &after, &format!("{START}Wait for 60 seconds.")),
                None
            );
        }
    }

    #[test]
    fn a_trivial_line_a_small_part_or_a_change_that_is_gone_already_is_not_undone() {
        let fenced = format!("{START}\n```bash\n---\n");
        assert_eq!(undoes(START, &fenced, &fenced, START), None);
        let most = format!("{START}Check every field.\nFlatten the result.\n");
        let all = format!("{most}{FIX}");
        assert_eq!(undoes(START, &all, &all, &most), None);
        assert_eq!(undoes(START, &all, START, START), None);
    }
}
