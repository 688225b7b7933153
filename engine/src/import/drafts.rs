//! A folder of pending drafts: Markdown files, and folders with a `SKILL.md`.

use std::fs;
use std::path::{Path, PathBuf};

use evoledger_schemas::outside::ClaimKind;
use evoledger_schemas::{BlobHash, Form, Place, VersionHash};

use super::{Item, Skipped, Spot};
use crate::claims::Words;
use crate::context::Context;
use crate::disk::{is_flat_skill, main_file_in, read_file};
use crate::skill::FrontMatter;
use crate::{Error, Project, Result};

pub(super) fn children(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

impl Project {
    /// A folder in it that is no skill holds one personality's drafts.
    pub(super) fn drafts_in(
        &self,
        dir: &Path,
        personality: Option<&str>,
        items: &mut Vec<Item<'_>>,
        skipped: &mut Vec<Skipped>,
    ) {
        for path in children(dir) {
            let (spot, name) = (
                Spot(self.shown(&path), None),
                path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            );
            let form = match (path.is_dir(), main_file_in(&path)) {
                _ if name.starts_with('.') => continue,
                (true, Some(_)) => Form::Folder,
                (false, _) if is_flat_skill(&name) => Form::File,
                (true, None) if personality.is_none() => {
                    self.drafts_in(&path, Some(&name), items, skipped);
                    continue;
                }
                _ => {
                    skipped.push(
                        spot.skip("it is neither a Markdown draft nor a folder with a SKILL.md"),
                    );
                    continue;
                }
            };
            let draft = QueuedDraft { path, name, form, personality: personality.map(Into::into) };
            match self.read(|context| draft.key(context)) {
                Ok(key) => items.push(Item {
                    spot,
                    kind: ClaimKind::Proposal,
                    key,
                    at: None,
                    words: Words { id: Some(draft.name.clone()), ..Words::default() },
                    file: None,
                    locate: Some(Box::new(move |context, _| draft.locate(context))),
                }),
                Err(error) => skipped.push(spot.skip(error)),
            }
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
    fn key(&self, context: &Context<'_>) -> Result<String> {
        let content = match self.form {
            Form::File => BlobHash::of(&read_file(&self.path)?),
            Form::Folder => self.folder(context)?.into(),
        };
        Ok(format!("draft {:?} {} {content}", self.personality, self.name))
    }

    fn folder(&self, context: &Context<'_>) -> Result<VersionHash> {
        let place =
            Place { form: Form::Folder, ..context.place_for(&self.name, Form::Folder, None)? };
        let tree = context.scan(&self.path, &place)?.ok_or_else(Error::inconsistent)?;
        Ok(context.content.add_tree(&tree))
    }

    fn locate(&self, context: &Context<'_>) -> Result<super::Located> {
        let root = context.state.roots().find(|root| {
            root.personality
                .as_ref()
                .is_some_and(|own| Some(own.as_str()) == self.personality.as_deref())
        });
        let rationale = format!(
            "Imported from the pending draft {}; what it was drafted on is not known.",
            self.name
        );
        if self.form == Form::Folder {
            let place = context.place_for(&self.name, Form::Folder, root)?;
            if place.form == Form::File {
                return Err(Error::input(
                    "invalid_input",
                    format!("{place} is one file, so propose this with `evoledger propose`"),
                    "",
                ));
            }
            return context.legacy(
                place.clone(),
                context.live_at(&place),
                self.folder(context)?,
                &rationale,
            );
        }
        let bytes = read_file(&self.path)?;
        let front = FrontMatter::parse(&bytes);
        let target =
            front.as_ref().and_then(|front| front.text("target_file")).unwrap_or(&self.name);
        if target.contains('/') {
            return Err(Error::input(
                "invalid_input",
                format!("its target_file, {target}, is not a plain name"),
                "",
            ));
        }
        let stem = target
            .rsplit_once('.')
            .filter(|(_, end)| end.eq_ignore_ascii_case("md"))
            .map_or(target, |(stem, _)| stem);
        let place = context.place_for(stem, Form::File, root)?;
        let base = context.live_at(&place);
        context.legacy(place, base, context.with_main_text(base, &bytes)?, &rationale)
    }
}
