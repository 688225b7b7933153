//! Building the version that a skill would have if a proposal were approved.

use crate::worktree::LeftOut;
use std::path::PathBuf;

use super::Proposal;
use super::source::{Target, place_for};
use crate::error::Error;
use crate::error::ErrorCode;
use crate::error::Result;
use crate::project::Snapshot;
use crate::worktree::ScannedSkill;
use crate::worktree::Worktree;
use crate::worktree::is_litter;
use crate::worktree::with_skill_name;
use evoledger_formats::message::listed;
use evoledger_schemas::BlobHash;
use evoledger_schemas::Form;
use evoledger_schemas::MAIN_FILE;
use evoledger_schemas::Manifest;
use evoledger_schemas::Node;
use evoledger_schemas::Place;
use evoledger_schemas::RelPath;
use evoledger_schemas::VersionHash;
use evoledger_schemas::is_main_file;
use std::collections::BTreeMap;

/// Returns the place and version that the skill would have if the proposal were approved. A removal
/// has no version.
pub(super) fn drafted_version(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    target: &Target<'_>,
    base: Option<VersionHash>,
    warnings: &mut Vec<String>,
) -> Result<(Place, Option<VersionHash>)> {
    let worktree = Worktree::new(snapshot);
    let mut place = target.place.clone();
    let manifest = match (&target.draft, target.skill.zip(base)) {
        _ if !proposal.files.is_empty() => with_files(snapshot, base, target, &proposal.files)?,
        (None, Some((skill, base))) if !target.is_removal => snapshot
            .content
            .manifest(with_skill_name(snapshot, base, skill.place.name(), place.name())?)?,
        (None, _) => return Ok((place, None)),
        (Some(file), _) if !target.in_place && !file.is_dir() => {
            with_main_file(snapshot, base, snapshot.content.add_file(file.to_owned())?)?
        }
        (Some(draft), _) => {
            let form = match place.form {
                _ if !draft.is_dir() => Form::File,
                Form::File => Form::Folder,
                form => form,
            };
            let tree = worktree.scan(draft, &Place { form, ..place.clone() })?;
            if let Some(tree) = &tree {
                warnings.extend(ignored_files_warning(tree));
            }
            let version =
                tree.map(|tree| worktree.version_of(&tree, &place, &[base])).transpose()?;
            snapshot.content.manifest(version.flatten())?
        }
    };
    // A flat skill becomes a folder once it is more than one file.
    let is_flat = matches!(manifest.main_file(), Some((path, Node::File { .. })) if path.as_str() == MAIN_FILE);
    if place.form == Form::File && !(is_flat && manifest.entries().len() == 1) {
        place = place_for(&place.root, place.name(), Form::Folder)?;
    }
    if let Some(why) = worktree.hidden_because(&place)? {
        let message = format!("a skill cannot be at {place}: {why}");
        return Err(Error::input(ErrorCode::InvalidInput, message, "choose another name"));
    }
    worktree.require_no_inner_skill(&manifest, &place)?;
    // A plugin may have nothing but its skills.
    let is_nothing = place.form.may_hold_skills() && manifest.entries().is_empty();
    Ok((place, (!is_nothing).then(|| snapshot.content.add_manifest(&manifest))))
}

/// Returns the manifest of `base` with `blob` as its `SKILL.md`.
pub(crate) fn with_main_file(
    snapshot: &Snapshot<'_>,
    base: Option<VersionHash>,
    blob: BlobHash,
) -> Result<Manifest> {
    let base = snapshot.content.require_manifest(base)?;
    let path = base.main_file().map_or_else(|| MAIN_FILE.parse(), |(path, _)| Ok(path.clone()))?;
    let exec = matches!(base.main_file(), Some((_, Node::File { exec: true, .. })));
    let mut entries = base.entries().clone();
    entries.insert(path, Node::File { blob, exec });
    Ok(Manifest::new(entries)?)
}

/// Returns the manifest of `base` with `files` written or deleted. A file keeps its execute bit.
fn with_files(
    snapshot: &Snapshot<'_>,
    base: Option<VersionHash>,
    target: &Target<'_>,
    files: &BTreeMap<String, Option<String>>,
) -> Result<Manifest> {
    let base = snapshot.content.require_manifest(base)?;
    let place = target.skill.map_or(&target.place, |skill| &skill.place);
    let mut entries = base.entries().clone();
    for (name, text) in files {
        let is_main =
            is_main_file(name) || (place.form == Form::File && place.path.as_str() == name);
        let path: RelPath = match base.main_file().filter(|_| is_main) {
            Some((path, _)) => path.clone(),
            None => name.parse()?,
        };
        match (text, entries.remove(&path)) {
            (Some(text), old) => {
                let exec = old.map_or(text.starts_with("#!"), |old| {
                    matches!(old, Node::File { exec: true, .. })
                });
                entries.insert(
                    path,
                    Node::File {
                        blob: snapshot.content.add_bytes(text.clone().into_bytes()),
                        exec,
                    },
                );
            }
            (None, Some(_)) => {}
            (None, None) => {
                return Err(Error::input(
                    ErrorCode::NotFound,
                    format!("there is no file {name} to delete"),
                    "give its path inside the skill",
                ));
            }
        }
    }
    let whole = Manifest::new(entries)?;
    let visible = Worktree::new(snapshot).visible(whole.clone(), &target.place)?;
    match whole.differences(&visible).into_iter().find(|path| files.contains_key(path.as_str())) {
        Some(path) => Err(Error::input(
            ErrorCode::InvalidInput,
            format!("{path} is ignored, or is a file for credentials"),
            "leave it out; `evoledger ignore` shows the list",
        )),
        None => Ok(whole),
    }
}

/// Returns a warning about the ignored files in a draft, other than the usual litter.
fn ignored_files_warning(tree: &ScannedSkill) -> Option<String> {
    let is_apart = |path: &PathBuf| tree.left_out.contains(&(path.clone(), LeftOut::Apart));
    let paths = listed(
        tree.loose
            .iter()
            .filter(|path| !is_litter(path) && !is_apart(path))
            .map(|path| path.display()),
    );
    (!paths.is_empty()).then(|| format!("ignored, and so left out of the draft: {paths}"))
}
