//! How two versions differ, file by file.

use std::collections::HashMap;
use std::time::Duration;

use evoledger_schemas::{Node, RelPath, limits};
use serde::Serialize;
use similar::{ChangeTag, DiffTag, TextDiff};

use super::text_of;
use crate::sequence::steps;
use crate::text::{has_crlf, without_crlf};

/// The time limit for comparing one file. After it, the rest of the file is given as a plain
/// replacement, which is longer but still exact. A diff therefore depends on timing, so it is only
/// ever shown, and never signed or compared.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileChange {
    /// The file is only in the new version.
    Added,
    /// The file is only in the old version.
    Removed,
    /// The file's content, kind or execute bit differs.
    Modified,
}

/// The difference in one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileDiff {
    /// The file's path in the skill.
    pub path: String,
    /// Whether the file was added, removed or modified.
    pub change: FileChange,
    /// What the patch does not show, such as "line endings only" or "no longer executable".
    pub notes: Vec<String>,
    /// Lines added.
    pub lines_added: usize,
    /// Lines removed.
    pub lines_removed: usize,
    /// Unified hunks, with every line ending as LF. Empty if no line of text differs.
    pub patch: String,
}

fn kind_notes([old, new]: [Option<&Node>; 2]) -> Vec<String> {
    let link = |node, verb| match node {
        Some(Node::Link(target)) => Some(format!("{verb} a link to {target}")),
        _ => None,
    };
    let exec = |node| matches!(node, Some(&Node::File { exec: true, .. }));
    let bit = match (exec(old), exec(new), new) {
        (false, true, _) => Some("now executable".to_owned()),
        (true, false, Some(Node::File { .. })) => Some("no longer executable".to_owned()),
        _ => None,
    };
    [link(old.cloned(), "was"), link(new.cloned(), "now"), bit].into_iter().flatten().collect()
}

impl FileDiff {
    /// The difference between the old and the new entry at a path, with no lines compared yet.
    pub fn of_entries(path: &str, entries: [Option<&Node>; 2]) -> Self {
        let change = match entries {
            [None, _] => FileChange::Added,
            [_, None] => FileChange::Removed,
            _ => FileChange::Modified,
        };
        Self {
            path: path.to_owned(),
            change,
            notes: kind_notes(entries),
            lines_added: 0,
            lines_removed: 0,
            patch: String::new(),
        }
    }

    /// Fills in how the file's old and new bytes differ.
    pub fn compare(&mut self, path: &RelPath, old: &[u8], new: &[u8]) {
        let sizes = format!("{} to {} bytes", old.len(), new.len());
        if old == new {
            return;
        } else if old.len().max(new.len()) as u64 > limits::DIFF_BYTES {
            return self.notes.push(format!("too large to show, {sizes}"));
        }
        let (Some(old), Some(new)) = (text_of(path, old), text_of(path, new)) else {
            return self.notes.push(format!("binary, {sizes}"));
        };
        // Line ends are reported in a note and left out of the patch. Otherwise a converted file
        // would show every line as changed, which would hide the real edits.
        let ending = |text: &str| if has_crlf(text) { "CRLF" } else { "LF" };
        let (from, to) = (ending(&old), ending(&new));
        let converted = from != to && !old.is_empty() && !new.is_empty();
        let how = if converted { format!(", {from} to {to}") } else { String::new() };
        if old == new {
            return self
                .notes
                .push("only its encoding, or bytes that are not UTF-8, differ".into());
        }
        let (old, new) = (without_crlf(&old), without_crlf(&new));
        if old == new {
            return self.notes.push(format!("line endings only{how}"));
        } else if converted {
            self.notes.push(format!("line endings too{how}"));
        }

        // `diff_lines` would also split at a lone CR, and show one line of a script as two.
        let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let diff = TextDiff::configure()
            .timeout(TIME_LIMIT)
            .newline_terminated(true)
            .diff_slices(&old, &new);
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        self.lines_added = count(ChangeTag::Insert);
        self.lines_removed = count(ChangeTag::Delete);
        self.patch = diff.unified_diff().to_string();
    }
}

/// For each line of `new`, the index of the line of `old` that it is a copy of, if there is one.
pub fn kept_lines(old: &str, new: &str) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let mut kept = vec![None; new.len()];
    for change in steps(&old, &new, Some(TIME_LIMIT)) {
        if change.tag() == DiffTag::Equal {
            change.new_range().zip(change.old_range()).for_each(|(to, from)| kept[to] = Some(from));
        }
    }
    kept
}

/// The share of the longer text that is in lines which the other has too, from 0 to 1.
pub fn similarity(old: &str, new: &str) -> f64 {
    let mut unmatched = HashMap::<&str, usize>::new();
    old.split_inclusive('\n').for_each(|line| *unmatched.entry(line).or_default() += 1);
    let mut shared = 0;
    for line in new.split_inclusive('\n') {
        if let Some(count) = unmatched.get_mut(line).filter(|count| **count > 0) {
            *count -= 1;
            shared += line.len();
        }
    }
    shared as f64 / old.len().max(new.len()).max(1) as f64
}
