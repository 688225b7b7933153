//! A three-way merge of a skill's files, for `rebase`. The sides are the *base* that a draft was
//! written on, the *live* version, and the *draft*.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::skill::text_of;
use evoledger_schemas::{BlobHash, Manifest, Node, RelPath, limits};
use similar::TextMerge;

use crate::error::Result;
use crate::project::Content;

/// The result of a three-way merge.
pub(crate) struct Merged {
    /// The merged files. A conflicting text file has conflict markers; any other conflict takes the
    /// draft's side.
    pub(crate) manifest: Manifest,
    pub(crate) conflicts: Vec<RelPath>,
}

/// Applies the changes from `base` to `draft` onto `live`, file by file.
pub(super) fn merge(
    content: &Content<'_>,
    base: &Manifest,
    live: &Manifest,
    draft: &Manifest,
) -> Result<Merged> {
    let sides = [base, live, draft];
    let paths: BTreeSet<_> = sides.iter().flat_map(|side| side.entries().keys()).collect();
    let mut entries = BTreeMap::new();
    let mut conflicts = Vec::new();
    for path in paths {
        let [base, live, draft] = sides.map(|side| side.entries().get(path));
        let (node, clean) = match merge_trivially(base, live, draft) {
            Some(node) => (node.cloned(), true),
            None => merge_entries(content, path, base, live, draft)?,
        };
        // One side may have put a file where the other put a folder.
        let fits = !path.folders().any(|folder| entries.contains_key(folder));
        if !clean || (node.is_some() && !fits) {
            conflicts.push(path.clone());
        }
        entries.extend(node.filter(|_| fits).map(|node| (path.clone(), node)));
    }
    Ok(Merged { manifest: Manifest::new(entries)?, conflicts })
}

/// Returns the first file that still has the conflict markers that [`merge`] writes.
pub(super) fn unsettled<'a>(
    content: &Content<'_>,
    manifest: &'a Manifest,
) -> Result<Option<&'a RelPath>> {
    for (path, blob) in manifest.blobs() {
        let bytes = content.blob(blob)?;
        let has = |marker: &str| {
            bytes.split(|b| *b == b'\n').any(|l| l.trim_ascii_end() == marker.as_bytes())
        };
        if has("<<<<<<< live") && has(">>>>>>> candidate") {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Returns the merged value if at most one side changed, or both changed alike; otherwise `None`.
fn merge_trivially<T: PartialEq>(base: T, live: T, draft: T) -> Option<T> {
    if live == base || live == draft { Some(draft) } else { (draft == base).then_some(live) }
}

/// Merges a path that both sides changed differently. Returns the merged entry, and whether the
/// merge was free of conflicts.
fn merge_entries(
    content: &Content<'_>,
    path: &RelPath,
    base: Option<&Node>,
    live: Option<&Node>,
    draft: Option<&Node>,
) -> Result<(Option<Node>, bool)> {
    let file = |node: Option<&Node>| match node {
        Some(&Node::File { blob, exec }) => Some((blob, exec)),
        _ => None,
    };
    let (Some((live_blob, live_exec)), Some((draft_blob, draft_exec))) = (file(live), file(draft))
    else {
        return Ok((draft.or(live).cloned(), false));
    };
    let (base_blob, base_exec) =
        file(base).unwrap_or_else(|| (content.add_bytes(Vec::new()), false));
    let exec = merge_trivially(base_exec, live_exec, draft_exec).unwrap_or(draft_exec);
    let (blob, clean) = match merge_trivially(base_blob, live_blob, draft_blob) {
        Some(blob) => (blob, true),
        None => merge_lines(content, path, [base_blob, live_blob, draft_blob])?,
    };
    Ok((Some(Node::File { blob, exec }), clean))
}

/// Merges the base, live and draft contents of a file by lines. Returns the result, and whether it
/// is free of conflicts. A binary or oversized file is a conflict, and keeps the draft's content.
fn merge_lines(
    content: &Content<'_>,
    path: &RelPath,
    blobs: [BlobHash; 3],
) -> Result<(BlobHash, bool)> {
    let [base, live, draft] = blobs.map(|blob| content.blob(blob));
    let (base, live, draft) = (base?, live?, draft?);
    // Lines are split as bytes, which is right for any encoding that has no NULs.
    let mergeable = |bytes: &[u8]| {
        bytes.len() as u64 <= limits::DIFF_BYTES
            && !bytes.contains(&0)
            && text_of(path, bytes).is_some()
    };
    if !(mergeable(&base) && mergeable(&live) && mergeable(&draft)) {
        return Ok((blobs[2], false));
    }
    let mut merge = TextMerge::from_lines(&base[..], &live[..], &draft[..]);
    let mut merged = Vec::new();
    merge
        .labels("base", "live", "candidate")
        .to_writer(&mut merged)
        .expect("a vector takes any write");
    Ok((content.add_bytes(merged), !merge.is_conflicted()))
}
