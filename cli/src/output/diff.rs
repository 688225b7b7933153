//! Diffs, in colour.

use evoledger_engine::types::{FileChange, FileDiff};

use super::words::word;
use super::{Page, Span, Tone};

/// One file's change in a few words, such as `SKILL.md (+3 -1)`.
pub(crate) fn summary(file: &FileDiff) -> String {
    let mut parts = file.notes.clone();
    if !file.patch.is_empty() && file.change == FileChange::Modified {
        parts.insert(0, format!("+{} -{}", file.lines_added, file.lines_removed));
    } else if file.change != FileChange::Modified {
        parts.insert(0, word(file.change));
    }
    format!("{} ({})", file.path, parts.join(", "))
}

pub(crate) fn files(page: &mut Page, files: &[FileDiff]) {
    for file in files {
        page.blank();
        page.line([Tone::Strong.of(summary(file))]);
        for line in file.patch.split_terminator('\n') {
            let tone = match line.chars().next() {
                Some('+') => Tone::Good,
                Some('-') => Tone::Bad,
                Some('@') => Tone::Accent,
                Some('\\') => Tone::Faint,
                _ => Tone::Plain,
            };
            page.line::<Span>([tone.of(line)]);
        }
    }
}
