//! A three-way merge of a skill's files, for `rebase` and `revert`. The sides are the *base* that a
//! draft was written on, the *live* version, and the *draft*.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::skill::{Merge, has_conflict_markers, merge_text, shown_path, text_of};
use evoledger_projections::Skill;
use evoledger_schemas::payload::Change;
use evoledger_schemas::{BlobHash, Form, Manifest, Node, Place, RelPath, VersionHash, limits};

use crate::error::Result;
use crate::project::Content;
use crate::views::{renamed_from, text_in};

/// A change that has been merged onto its skill's live version.
pub(super) struct Merged {
    pub(super) place: Place,
    /// The merged files. A conflicting text file has conflict markers; any other conflict takes the
    /// draft's side.
    pub(super) version: Option<VersionHash>,
    pub(super) conflicts: Vec<String>,
    /// The files in which edits that met were both kept.
    pub(super) joined: Vec<String>,
}

/// How the two sides' changes to one path went together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Clean,
    Joined,
    Conflict,
}

impl Merged {
    /// Makes `change` to the live version of `skill` instead of to its own base. A removal stays one.
    pub(super) fn of(content: &Content<'_>, change: Change, skill: &Skill) -> Result<Self> {
        let mut place = change.place;
        if change.version.is_none() {
            return Ok(Self { place, version: None, conflicts: Vec::new(), joined: Vec::new() });
        }
        let [base, live, draft] =
            [change.base, skill.version, change.version].map(|it| content.require_manifest(it));
        let (base, live, draft) = (base?, live?, draft?);
        let renames = renames(content, &base, &live, &draft)?;
        let renamed = |side: &Manifest| {
            let moved = |path| renames.get(path).copied().unwrap_or(path).clone();
            Manifest::new(
                side.entries().iter().map(|(path, node)| (moved(path), node.clone())).collect(),
            )
        };
        let (manifest, fits) = merge(content, &renamed(&base)?, &live, &renamed(&draft)?)?;
        if place.form == Form::File && manifest.entries().len() > 1 {
            place = Place { path: place.name().parse()?, form: Form::Folder, ..place };
        }
        let paths = |wanted: Fit| {
            let paths = fits.iter().filter(|(_, fit)| *fit == wanted);
            paths.map(|(path, _)| shown_path(&place, path).to_owned()).collect()
        };
        let (conflicts, joined) = (paths(Fit::Conflict), paths(Fit::Joined));
        Ok(Self { place, version: Some(content.add_manifest(&manifest)), conflicts, joined })
    }

    /// Returns a warning for each file that a person should read before it goes live.
    pub(super) fn warnings(&self) -> Vec<String> {
        let name = self.place.name();
        let conflicts = self.conflicts.iter().map(|path| format!("{path} has a conflict"));
        let joined = self.joined.iter().map(|path| {
            format!("two edits met in {path} of {name}, and both were made; check that they fit together")
        });
        conflicts.chain(joined).collect()
    }
}

/// Returns the files that the draft changes and the live version has renamed, each with its new path.
fn renames<'a>(
    content: &Content<'_>,
    base: &'a Manifest,
    live: &'a Manifest,
    draft: &Manifest,
) -> Result<BTreeMap<&'a RelPath, &'a RelPath>> {
    let has = |side: &Manifest, path: &RelPath| side.entries().contains_key(path);
    let mut gone = Vec::new();
    for (path, blob) in base.blobs().filter(|(path, _)| !has(live, path)) {
        if base.entries().get(path) != draft.entries().get(path) {
            gone.extend(text_in(content, path, blob)?.map(|text| (path, text)));
        }
    }
    let mut renames = BTreeMap::new();
    for (path, blob) in live.blobs().filter(|(path, _)| !has(base, path) && !has(draft, path)) {
        if !gone.is_empty()
            && let Some(text) = text_in(content, path, blob)?
            && let Some(index) = renamed_from(&text, gone.iter().map(|(_, old)| old.as_str()))
        {
            renames.insert(gone.remove(index).0, path);
        }
    }
    Ok(renames)
}

/// Applies the changes from `base` to `draft` onto `live`, file by file.
fn merge(
    content: &Content<'_>,
    base: &Manifest,
    live: &Manifest,
    draft: &Manifest,
) -> Result<(Manifest, Vec<(RelPath, Fit)>)> {
    let sides = [base, live, draft];
    let paths: BTreeSet<_> = sides.iter().flat_map(|side| side.entries().keys()).collect();
    let mut entries = BTreeMap::new();
    let mut fits = Vec::new();
    for path in paths {
        let [base, live, draft] = sides.map(|side| side.entries().get(path));
        let (node, fit) = match merge_trivially(base, live, draft) {
            Some(node) => (node.cloned(), Fit::Clean),
            None => merge_entries(content, path, base, live, draft)?,
        };
        // One side may have put a file where the other put a folder.
        let has_room = !path.folders().any(|folder| entries.contains_key(folder));
        fits.push((path.clone(), if node.is_some() && !has_room { Fit::Conflict } else { fit }));
        entries.extend(node.filter(|_| has_room).map(|node| (path.clone(), node)));
    }
    Ok((Manifest::new(entries)?, fits))
}

/// Returns the first file that still has the conflict markers that [`merge`] writes.
pub(super) fn unsettled<'a>(
    content: &Content<'_>,
    manifest: &'a Manifest,
) -> Result<Option<&'a RelPath>> {
    for (path, blob) in manifest.blobs() {
        if has_conflict_markers(&content.blob(blob)?) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Returns the merged value if at most one side changed, or both changed alike; otherwise `None`.
fn merge_trivially<T: PartialEq>(base: T, live: T, draft: T) -> Option<T> {
    if live == base || live == draft { Some(draft) } else { (draft == base).then_some(live) }
}

/// Merges a path that both sides changed differently.
fn merge_entries(
    content: &Content<'_>,
    path: &RelPath,
    base: Option<&Node>,
    live: Option<&Node>,
    draft: Option<&Node>,
) -> Result<(Option<Node>, Fit)> {
    let file = |node: Option<&Node>| match node {
        Some(&Node::File { blob, exec }) => Some((blob, exec)),
        _ => None,
    };
    let (Some((live_blob, live_exec)), Some((draft_blob, draft_exec))) = (file(live), file(draft))
    else {
        return Ok((draft.or(live).cloned(), Fit::Conflict));
    };
    let (base_blob, base_exec) =
        file(base).unwrap_or_else(|| (content.add_bytes(Vec::new()), false));
    let exec = merge_trivially(base_exec, live_exec, draft_exec).unwrap_or(draft_exec);
    let (blob, fit) = match merge_trivially(base_blob, live_blob, draft_blob) {
        Some(blob) => (blob, Fit::Clean),
        None => merge_lines(content, path, [base_blob, live_blob, draft_blob])?,
    };
    Ok((Some(Node::File { blob, exec }), fit))
}

/// Merges the base, live and draft contents of a file by lines. A binary or oversized file is a
/// conflict, and keeps the draft's content.
fn merge_lines(
    content: &Content<'_>,
    path: &RelPath,
    blobs: [BlobHash; 3],
) -> Result<(BlobHash, Fit)> {
    let [base, live, draft] = blobs.map(|blob| content.blob(blob));
    let (base, live, draft) = (base?, live?, draft?);
    let mergeable = |bytes: &[u8]| {
        bytes.len() as u64 <= limits::DIFF_BYTES
            && !bytes.contains(&0)
            && text_of(path, bytes).is_some()
    };
    if !(mergeable(&base) && mergeable(&live) && mergeable(&draft)) {
        return Ok((blobs[2], Fit::Conflict));
    }
    let (merged, fit) = match merge_text(&base, &live, &draft) {
        Merge::Clean(text) => (text, Fit::Clean),
        Merge::Joined(text) => (text, Fit::Joined),
        Merge::Conflict(text) => (text, Fit::Conflict),
    };
    Ok((content.add_bytes(merged), fit))
}
