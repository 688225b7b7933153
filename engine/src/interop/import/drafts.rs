//! Reading a folder of pending drafts for import. Each Markdown file, and each folder with a
//! `SKILL.md`, becomes a candidate.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_formats::skill::FrontMatter;
use evoledger_schemas::outside::ClaimKind;
use evoledger_schemas::{BlobHash, Form, Place, VersionHash};

use super::{
    Item, Located, Skipped, SourcePosition, imported_draft, imported_place, live_at, with_main_text,
};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, read_file};
use crate::views::Words;
use crate::worktree::{Worktree, is_flat_skill, main_file_in};

/// Adds each draft in `dir` to `items`, and whatever cannot be imported to `skipped`. A subfolder
/// that is not a skill is read as the drafts of the personality that it is named after.
pub(super) fn drafts_in(
    project: &Project,
    dir: &Path,
    personality: Option<&str>,
    items: &mut Vec<Item<'_>>,
    skipped: &mut Vec<Skipped>,
) {
    for path in children(dir) {
        let spot = SourcePosition(project.display_path(&path), None);
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let form = match (path.is_dir(), main_file_in(&path)) {
            _ if name.starts_with('.') => continue,
            (true, Some(_)) => Form::Folder,
            (false, _) if is_flat_skill(&name) => Form::File,
            (true, None) if personality.is_none() => {
                drafts_in(project, &path, Some(&name), items, skipped);
                continue;
            }
            _ => {
                skipped
                    .push(spot.skip("it is neither a Markdown draft nor a folder with a SKILL.md"));
                continue;
            }
        };
        let draft = QueuedDraft { path, name, form, personality: personality.map(Into::into) };
        match project.read(|snapshot| draft.key(snapshot)) {
            Ok(key) => items.push(Item {
                spot,
                kind: ClaimKind::Proposal,
                key,
                at: None,
                words: Words { id: Some(draft.name.clone()), ..Words::default() },
                file: None,
                locate: Some(Box::new(move |snapshot, _| draft.locate(snapshot))),
            }),
            Err(error) => skipped.push(spot.skip(error)),
        }
    }
}

struct QueuedDraft {
    path: PathBuf,
    name: String,
    form: Form,
    personality: Option<String>,
}

impl QueuedDraft {
    /// Returns the draft's import key. It includes the content's hash, so an edited draft is
    /// imported anew.
    fn key(&self, snapshot: &Snapshot<'_>) -> Result<String> {
        let content = match self.form {
            Form::File => BlobHash::of(&read_file(&self.path)?),
            _ => self.folder(snapshot)?.into(),
        };
        Ok(format!("draft {:?} {} {content}", self.personality, self.name))
    }

    /// Reads a draft that is a folder, and returns its version.
    fn folder(&self, snapshot: &Snapshot<'_>) -> Result<VersionHash> {
        let place = Place {
            form: Form::Folder,
            ..imported_place(snapshot, &self.name, Form::Folder, None)?
        };
        let tree =
            Worktree::new(snapshot).scan(&self.path, &place)?.ok_or_else(Error::inconsistent)?;
        Ok(tree.add_to(&snapshot.content))
    }

    /// Finds the skill that the draft is for, and builds a candidate on that skill's live version.
    fn locate(&self, snapshot: &Snapshot<'_>) -> Result<Located> {
        let root = snapshot.state.roots().find(|root| {
            root.personality
                .as_ref()
                .is_some_and(|own| Some(own.as_str()) == self.personality.as_deref())
        });
        let rationale = format!(
            "Imported from the pending draft {}; what it was drafted on is not known.",
            self.name
        );
        if self.form == Form::Folder {
            let place = imported_place(snapshot, &self.name, Form::Folder, root)?;
            if place.form == Form::File {
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    format!("{place} is one file, so propose this with `evoledger propose`"),
                    "",
                ));
            }
            return imported_draft(
                snapshot,
                place.clone(),
                live_at(snapshot, &place),
                self.folder(snapshot)?,
                &rationale,
            );
        }
        let bytes = read_file(&self.path)?;
        let front = FrontMatter::parse(&bytes);
        let target =
            front.as_ref().and_then(|front| front.text("target_file")).unwrap_or(&self.name);
        if target.contains('/') {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("its target_file, {target}, is not a plain name"),
                "",
            ));
        }
        let stem = target
            .rsplit_once('.')
            .filter(|(_, end)| end.eq_ignore_ascii_case("md"))
            .map_or(target, |(stem, _)| stem);
        let place = imported_place(snapshot, stem, Form::File, root)?;
        let base = live_at(snapshot, &place);
        imported_draft(snapshot, place, base, with_main_text(snapshot, base, &bytes)?, &rationale)
    }
}

/// Returns the sorted paths in `dir`, or none if it cannot be read.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
