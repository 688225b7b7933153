//! Differences, with the words that changed marked inside their lines.

use std::time::Duration;

use evoledger_engine::types::{FileChange, FileDiff};
use evoledger_formats::sequence::{ChangeTag, steps};
use maud::{Markup, html};

use super::parts::{badge, label, text};
use crate::output::{Tone, escape};

/// A file with more changed lines than this starts folded.
const OPEN_LINES: usize = 400;
/// The time limit for comparing words. After it, the rest of a passage is marked as a whole.
const TIME_LIMIT: Duration = Duration::from_millis(200);
/// Passages that share less than this of their letters were rewritten, and marks would be noise.
const LEAST_LIKENESS: f64 = 0.3;

/// A line as pieces, each of them changed or not.
type Marked = Vec<(bool, String)>;

/// Splits `text` into words and single other characters, so that a changed comma does not mark the
/// word before it.
fn words(text: &str) -> Vec<&str> {
    let is_part = |c: char| c.is_alphanumeric() && c < '\u{2e80}';
    let pieces = text.split_inclusive(|c| !is_part(c)).flat_map(|piece| {
        let (word, end) = piece.split_at(piece.trim_end_matches(|c| !is_part(c)).len());
        [word, end]
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// Marks the words in which some removed lines and the added ones after them differ.
fn mark(removed: &[&str], added: &[&str]) -> [Vec<Marked>; 2] {
    let texts = [removed, added]
        .map(|lines| lines.iter().map(|line| format!("{line}\n")).collect::<String>());
    let [old, new] = texts.each_ref().map(|text| words(text));
    let steps = steps(&old, &new, Some(TIME_LIMIT));
    let changes = || steps.iter().flat_map(|step| step.iter_changes(&old, &new));
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count() as f64;
    let shared: f64 = changes()
        .filter(|change| change.tag() == ChangeTag::Equal)
        .map(|change| letters(change.value()))
        .sum();
    let is_alike = !removed.is_empty()
        && !added.is_empty()
        && shared >= LEAST_LIKENESS * letters(&texts[0]).min(letters(&texts[1]));
    [ChangeTag::Insert, ChangeTag::Delete].map(|other_side| {
        let mut lines = Vec::new();
        let mut line = Marked::new();
        for change in changes().filter(|change| change.tag() != other_side) {
            let changed = is_alike && change.tag() != ChangeTag::Equal;
            let word = change.value();
            match &mut line[..] {
                _ if word == "\n" => lines.push(std::mem::take(&mut line)),
                [.., (last, piece)] if *last == changed => *piece += word,
                // A little spacing or punctuation between two changed words joins them.
                [.., (true, piece), (false, gap)]
                    if changed && gap.len() <= 3 && letters(gap) == 0.0 =>
                {
                    *piece += &format!("{gap}{word}");
                    line.pop();
                }
                _ => line.push((changed, word.to_owned())),
            }
        }
        lines
    })
}

fn row(kind: &str, numbers: [Option<usize>; 2], sign: &str, line: &Marked) -> Markup {
    html! {
        tr class=(kind) {
            @for number in numbers { td.number { @if let Some(number) = number { (number) } } }
            td.sign { (sign) }
            td { @for (changed, piece) in line {
                @let piece = escape(piece);
                @if !changed {
                    (piece)
                } @else if kind == "added" {
                    ins { (piece) }
                } @else {
                    del { (piece) }
                }
            } }
        }
    }
}

/// The rows of some unified hunks.
fn rows(patch: &str) -> Vec<Markup> {
    let mut rows = Vec::new();
    let mut next = [1, 1];
    let lines: Vec<_> = patch.split_terminator('\n').collect();
    let is_change = |line: &str| line.starts_with(['-', '+', '\\']);
    for run in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
        if let Some(header) = run[0].strip_prefix("@@ ") {
            for (next, range) in next.iter_mut().zip(header.split(' ')) {
                *next =
                    range[1..].split(',').next().and_then(|start| start.parse().ok()).unwrap_or(1);
            }
            rows.extend(
                (next[0].max(next[1]) > 1).then(|| html! { tr.gap { td colspan="4" { "⋯" } } }),
            );
        } else if let Some(same) = run[0].strip_prefix(' ') {
            rows.push(row("", next.map(Some), "", &vec![(false, same.to_owned())]));
            next = next.map(|number| number + 1);
        } else {
            let side =
                |sign| run.iter().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>();
            for (index, (lines, (kind, sign))) in mark(&side('-'), &side('+'))
                .iter()
                .zip([("removed", "−"), ("added", "+")])
                .enumerate()
            {
                for line in lines {
                    rows.push(row(
                        kind,
                        [0, 1].map(|side| (side == index).then_some(next[side])),
                        sign,
                        line,
                    ));
                    next[index] += 1;
                }
                let is_unended = run.windows(2).any(|pair| {
                    pair[0].starts_with(['-', '+'][index]) && pair[1].starts_with('\\')
                });
                rows.extend(is_unended.then(
                    || html! { tr.gap { td colspan="4" { "no line break after that line" } } },
                ));
            }
        }
    }
    rows
}

pub(super) fn counts<'a>(files: impl IntoIterator<Item = &'a FileDiff>) -> Markup {
    let (added, removed) = files.into_iter().fold((0, 0), |(added, removed), file| {
        (added + file.lines_added, removed + file.lines_removed)
    });
    html! { span.counts { span.good { "+" (added) } " " span.bad { "−" (removed) } } }
}

pub(super) fn files(files: &[FileDiff]) -> Markup {
    html! {
        @for file in files {
            details.file open[file.lines_added + file.lines_removed <= OPEN_LINES] {
                summary {
                    code { (escape(&file.path)) }
                    @if file.change != FileChange::Modified { (badge(Tone::Plain, label(file.change))) }
                    @for note in &file.notes { (badge(Tone::Notice, text(note))) }
                    (counts([file]))
                }
                table.diff { @for row in rows(&file.patch) { (row) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(removed: &[&str], added: &[&str]) -> [Vec<String>; 2] {
        let piece = |(changed, piece): &(bool, String)| {
            if *changed { format!("[{piece}]") } else { piece.clone() }
        };
        mark(removed, added)
            .map(|lines| lines.iter().map(|line| line.iter().map(piece).collect()).collect())
    }

    #[test]
    fn only_the_words_that_differ_are_marked() {
        assert_eq!(
            shown(&["Always read the file."], &["Never ever read the file!"]),
            [["[Always] read the file[.]"], ["[Never ever] read the file[!]"]]
        );
        assert_eq!(shown(&["表格を読む"], &["表格を書く"]), [["表格を[読む]"], ["表格を[書く]"]]);
        assert_eq!(shown(&["one thing"], &["quite another"]), [["one thing"], ["quite another"]]);
    }

    #[test]
    fn no_text_is_lost_or_moved_to_another_line() {
        let sides: [&[&str]; 6] = [
            &[],
            &[""],
            &["a b", "", "c"],
            &["a", "b c\r d"],
            &["  a  b  "],
            &["-a", "+b", "\\ c"],
        ];
        for (removed, added) in
            sides.iter().flat_map(|removed| sides.map(|added| (*removed, added)))
        {
            let plain = shown(removed, added).map(|lines| {
                lines.iter().map(|line| line.replace(['[', ']'], "")).collect::<Vec<_>>()
            });
            assert_eq!(plain, [removed, added]);
        }
    }

    #[test]
    fn lines_are_numbered_from_their_hunk() {
        let rows = rows("@@ -7,2 +9,2 @@\n same\n-old\n\\ No newline at end of file\n+new\n");
        let cells: Vec<_> = rows
            .iter()
            .map(|row| {
                row.0
                    .split('<')
                    .filter_map(|part| part.split_once('>'))
                    .map(|(_, text)| text)
                    .collect::<String>()
            })
            .collect();
        assert_eq!(cells, ["⋯", "79same", "8−old", "no line break after that line", "10+new"]);
    }
}
