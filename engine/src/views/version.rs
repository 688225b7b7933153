//! Inspecting stored versions of a skill: how two of them differ, and what is wrong with one. A
//! *defect* keeps a version from ever going live; a lint is only a warning.

use evoledger_formats::message::listed;
use std::collections::BTreeMap;

use evoledger_formats::skill::{FileDiff, Problem, find_defect, lint, shown_path};
use evoledger_schemas::payload::Defect;
use evoledger_schemas::{Form, Manifest, Node, Place, RelPath, VersionHash, is_main_file};

use crate::error::Result;
use crate::project::{Content, Snapshot, UNKNOWN};

/// Returns a diff for each file that differs between two versions. A file whose content is erased
/// or lost gets a note in place of its lines.
pub(crate) fn diff_files(
    content: &Content<'_>,
    place: &Place,
    old: &Manifest,
    new: &Manifest,
) -> Result<Vec<FileDiff>> {
    let diff = |path: &RelPath| {
        let nodes = [old, new].map(|manifest| manifest.entries().get(path));
        let mut file = FileDiff::of_entries(shown_path(place, path), nodes);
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

/// Returns the reason that a version can never go live, if there is one.
pub(crate) fn defect_of(
    content: &Content<'_>,
    manifest: &Manifest,
    form: Form,
) -> Result<Option<Defect>> {
    Ok(find_defect(manifest, content.main_file(manifest)?.as_deref(), form))
}

/// Everything that may keep an agent from loading a version as its author meant.
pub(crate) fn lint_version(
    content: &Content<'_>,
    manifest: &Manifest,
    place: &Place,
) -> Result<Vec<String>> {
    Ok(problems(content, manifest, place)?.into_iter().map(|problem| problem.text).collect())
}

fn problems(content: &Content<'_>, manifest: &Manifest, place: &Place) -> Result<Vec<Problem>> {
    Ok(lint(manifest, content.main_file(manifest)?.as_deref(), place))
}

/// Returns a warning for each problem with some versions, naming the skill. A problem that many of
/// them have gets one warning.
pub(crate) fn lint_warnings<'p>(
    snapshot: &Snapshot<'_>,
    versions: impl IntoIterator<Item = (&'p Place, VersionHash)>,
) -> Result<Vec<String>> {
    const MANY: usize = 3;
    let mut all = Vec::new();
    let mut having = BTreeMap::<String, Vec<&RelPath>>::new();
    for (place, version) in versions {
        for problem in problems(&snapshot.content, &snapshot.content.manifest(version)?, place)? {
            having.entry(problem.kind.clone()).or_default().push(&place.path);
            all.push((&place.path, problem));
        }
    }
    having.retain(|_, paths| paths.len() >= MANY);
    all.retain(|(_, problem)| !having.contains_key(&problem.kind));
    let single = all.iter().map(|(path, problem)| format!("{path}: {}", problem.text));
    let summed = having
        .iter()
        .map(|(kind, paths)| format!("each of {} skills: {kind} ({})", paths.len(), listed(paths)));
    Ok(single.chain(summed).collect())
}
