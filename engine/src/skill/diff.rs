//! How two versions differ, file by file.

use std::time::Duration;

use evoledger_schemas::{Manifest, Node, Place, RelPath, is_main_file, limits};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::{shown_path, text_of};
use crate::Result;
use crate::content::{Content, UNKNOWN};

/// After this, the rest of a file is given as a plain replacement: longer, but still exact.
const PATIENCE: Duration = Duration::from_secs(2);

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileChange {
    /// It is new.
    Added,
    /// It is gone.
    Removed,
    /// Its content, kind or execute bit differs.
    Modified,
}

/// The difference in one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// Its path in the skill.
    pub path: String,
    /// What happened to it.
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

pub(crate) fn diff_files(
    content: &Content<'_>,
    place: &Place,
    old: &Manifest,
    new: &Manifest,
) -> Result<Vec<FileDiff>> {
    let diff = |path: &RelPath| {
        let nodes = [old, new].map(|manifest| manifest.entries().get(path));
        let change = match nodes {
            [None, _] => FileChange::Added,
            [_, None] => FileChange::Removed,
            _ => FileChange::Modified,
        };
        let (shown, notes) = (shown_path(place, path).to_owned(), kind_notes(nodes));
        let mut file = FileDiff {
            path: shown,
            change,
            notes,
            lines_added: 0,
            lines_removed: 0,
            patch: String::new(),
        };
        let bytes = |node| match node {
            Some(&Node::File { blob, .. }) => content.blob(blob),
            _ => Ok(Vec::new()),
        };
        let gone = nodes.iter().find_map(|node| match node {
            Some(Node::File { blob, .. }) => Some(*blob).filter(|blob| content.is_gone(*blob)),
            _ => None,
        });
        if let Some(blob) = gone {
            file.notes.push(if content.is_erased(blob) { "erased" } else { "lost" }.into());
        } else {
            file.compare(path, &bytes(nodes[0])?, &bytes(nodes[1])?);
        }
        Ok(file)
    };
    // Which other files a lost version had is not known.
    let is_unknown = old.blobs().chain(new.blobs()).any(|(_, blob)| blob == UNKNOWN);
    let paths = old.differences(new).into_iter();
    paths.filter(|path| !is_unknown || is_main_file(path.as_str())).map(diff).collect()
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
    fn compare(&mut self, path: &RelPath, old: &[u8], new: &[u8]) {
        let sizes = format!("{} to {} bytes", old.len(), new.len());
        if old == new {
            return;
        } else if old.len().max(new.len()) as u64 > limits::DIFF_BYTES {
            return self.notes.push(format!("too large to show, {sizes}"));
        }
        let (Some(old), Some(new)) = (text_of(path, old), text_of(path, new)) else {
            return self.notes.push(format!("binary, {sizes}"));
        };
        // Otherwise a converted file would show every line as changed, and hide the ones that are.
        let ending = |text: &str| if text.contains("\r\n") { "CRLF" } else { "LF" };
        let (from, to) = (ending(&old), ending(&new));
        let converted = from != to && !old.is_empty() && !new.is_empty();
        let how = if converted { format!(", {from} to {to}") } else { String::new() };
        if old == new {
            return self.notes.push("encoding only".into());
        }
        let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
        if old == new {
            return self.notes.push(format!("line endings only{how}"));
        } else if converted {
            self.notes.push(format!("line endings too{how}"));
        }

        // Split by hand: a lone CR must not start a line that has no mark of its own.
        let [old, new] = [&old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let diff = TextDiff::configure()
            .timeout(PATIENCE)
            .newline_terminated(true)
            .diff_slices(&old, &new);
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        (self.lines_added, self.lines_removed) =
            (count(ChangeTag::Insert), count(ChangeTag::Delete));
        self.patch = diff.unified_diff().to_string();
    }
}
