//! A three-way merge of one text file, by lines.

use std::collections::BTreeSet;
use std::ops::Range;

use similar::TextMerge;

use crate::sequence::{DiffTag, steps};

/// The result of merging a file.
#[derive(Debug, PartialEq, Eq)]
pub enum Merge {
    /// The two sides changed lines that are apart.
    Clean(Vec<u8>),
    /// The two sides changed neighbouring lines, or added lines at one place, and all were kept.
    Joined(Vec<u8>),
    /// The two sides changed the same lines. The text has conflict markers.
    Conflict(Vec<u8>),
}

/// The lines that one side puts in place of a range of the base's lines.
type Edit<'a> = (Range<usize>, &'a [&'a [u8]]);

/// Applies the changes from `base` to `draft` onto `live`. Lines are split as bytes, which is right
/// for any encoding that has no NULs.
pub fn merge_text(base: &[u8], live: &[u8], draft: &[u8]) -> Merge {
    let mut merge = TextMerge::from_lines(base, live, draft);
    let mut merged = Vec::new();
    merge.labels("base", "live", "candidate").to_writer(&mut merged).expect("a vector has room");
    if !merge.is_conflicted() {
        return Merge::Clean(merged);
    }
    // Two new files with one name are rivals, and not two additions.
    let joined = (!base.is_empty()).then(|| join(base, live, draft)).flatten();
    let joined = joined.filter(|text| !repeats_a_key(text) || repeats_a_key(live));
    joined.map_or(Merge::Conflict(merged), Merge::Joined)
}

/// Whether a file's front matter has one key twice.
fn repeats_a_key(text: &[u8]) -> bool {
    let mut lines = text.split(|b| *b == b'\n').map(<[u8]>::trim_ascii_end);
    let has_front = lines.next() == Some(b"---");
    let mut keys = BTreeSet::new();
    let top = lines.take_while(|line| has_front && *line != b"---");
    top.filter(|line| line.first().is_some_and(u8::is_ascii_alphabetic))
        .any(|line| !keys.insert(line.split(|b| *b == b':').next()))
}

/// Whether a file still has the conflict markers that [`merge_text`] writes.
pub fn has_conflict_markers(bytes: &[u8]) -> bool {
    let has = |marker: &[u8]| bytes.split(|b| *b == b'\n').any(|l| l.trim_ascii_end() == marker);
    has(b"<<<<<<< live") && has(b">>>>>>> candidate")
}

/// Makes both sides' edits, unless two of them touch one line. Of two additions at one place, the
/// live one comes first.
fn join(base: &[u8], live: &[u8], draft: &[u8]) -> Option<Vec<u8>> {
    // Adding to a file whose last line has no end would otherwise count as changing that line.
    let line_end: &[u8] = if live.windows(2).any(|pair| pair == b"\r\n") { b"\r\n" } else { b"\n" };
    let ended = [base, live, draft]
        .map(|text| if text.ends_with(b"\n") { text.to_vec() } else { [text, line_end].concat() });
    let [base, live, draft] =
        ended.each_ref().map(|text| text.split_inclusive(|b| *b == b'\n').collect::<Vec<_>>());
    let mut edits = [edits_between(&base, &live), edits_between(&base, &draft)].concat();
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    edits.dedup_by(|later, earlier| {
        let is_repeat = later == earlier
            || later.0 == earlier.0
                && later.0.is_empty()
                && (holds(later.1, earlier.1) || holds(earlier.1, later.1));
        if is_repeat && later.1.len() > earlier.1.len() {
            earlier.1 = later.1;
        }
        is_repeat
    });
    let mut lines = Vec::new();
    let mut done = 0;
    for (range, new) in edits {
        lines.extend_from_slice(base.get(done..range.start)?);
        lines.extend_from_slice(new);
        done = range.end;
    }
    lines.extend_from_slice(&base[done..]);
    Some(lines.concat())
}

fn edits_between<'a>(base: &[&'a [u8]], side: &'a [&'a [u8]]) -> Vec<Edit<'a>> {
    let changes = steps(base, side, None).into_iter();
    let changes = changes.filter(|change| change.tag() != DiffTag::Equal);
    changes.map(|change| (change.old_range(), &side[change.new_range()])).collect()
}

fn holds(whole: &[&[u8]], part: &[&[u8]]) -> bool {
    whole.windows(part.len()).any(|lines| lines == part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &str, live: &str, draft: &str) -> Merge {
        let [base, live, draft] = [base, live, draft].map(|text| text.replace(' ', "\n"));
        merge_text(base.as_bytes(), live.as_bytes(), draft.as_bytes())
    }

    #[test]
    fn edits_that_only_meet_are_both_made() {
        for (base, live, draft, joined) in [
            ("a b ", "a x b ", "a y b ", "a x y b "),
            ("a", "a x", "a y", "a x y "),
            ("a\r ", "a\r x", "a\r y\r ", "a\r x\r y\r "),
            ("a ", "a x ", "a x y ", "a x y "),
            ("a bad ", "a bad fix ", "a ", "a fix "),
            ("a b ", "A b ", "a B ", "A B "),
        ] {
            let expected = joined.replace(' ', "\n").into_bytes();
            let (Merge::Joined(text) | Merge::Clean(text)) = merged(base, live, draft) else {
                panic!("{base}, {live} and {draft} conflict");
            };
            assert_eq!(text, expected, "{base}, {live}, {draft}");
        }
    }

    #[test]
    fn edits_of_one_line_conflict_and_so_do_two_new_files() {
        for (base, live, draft) in [
            ("a ", "x ", "y "),
            ("a b c d ", "a d ", "a b x c d "),
            ("", "x ", "y "),
            ("--- --- ", "--- k:x --- ", "--- k:y --- "),
        ] {
            let merge = merged(base, live, draft);
            assert!(
                matches!(&merge, Merge::Conflict(text) if has_conflict_markers(text)),
                "{base}"
            );
        }
    }
}
