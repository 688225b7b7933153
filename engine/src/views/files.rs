//! Reading one file of a skill from the ledger, as it is now or was at a past moment.

use evoledger_formats::message::{listed, quoted};
use evoledger_formats::skill::{shown_path, text_of};
use evoledger_schemas::{Manifest, Node, Place, RelPath, is_main_file};
use serde::Serialize;

use super::past::{imported_entries, names, past_at};
use super::skills::{SkillEntry, skill_entry};
use super::when::When;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, at_most_one};

/// One file of a skill, as it is on record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillFile {
    /// The skill, and its version.
    #[serde(flatten)]
    pub skill: SkillEntry,
    /// The paths of all the skill's files.
    pub files: Vec<String>,
    /// The path of the file that was read.
    pub file: String,
    /// The file's text; `None` if it is binary, a link, or erased.
    pub text: Option<String>,
}

impl Project {
    /// A file of a skill that is or was live. By default, its `SKILL.md`.
    pub fn skill_file(
        &self,
        skill: &str,
        at: Option<When>,
        file: Option<&str>,
    ) -> Result<SkillFile> {
        self.read(|snapshot| {
            let content = &snapshot.content;
            let (place, entry) = live_at(snapshot, skill, at)?;
            let manifest = content.manifest(entry.hash)?;
            let files: Vec<_> =
                manifest.entries().keys().map(|path| shown_path(place, path).to_owned()).collect();
            let (path, node) = file_named(&manifest, place, skill, file)?;
            let text = match node {
                Node::File { blob, .. } if !content.is_gone(*blob) => {
                    text_of(path, &content.blob(*blob)?).map(Into::into)
                }
                _ => None,
            };
            Ok(SkillFile { skill: entry, files, file: shown_path(place, path).to_owned(), text })
        })
    }
}

/// Returns a skill as it was at a moment, by the record or by imported history.
fn live_at<'a>(
    snapshot: &Snapshot<'a>,
    skill: &str,
    at: Option<When>,
) -> Result<(&'a Place, SkillEntry)> {
    let past = past_at(snapshot, at)?;
    let mut imported = imported_entries(snapshot, &past)?;
    imported.retain(|(place, _)| names(snapshot, skill, place));
    if let Some(found) = at_most_one(skill, imported, |(place, _)| place)? {
        return Ok(found);
    }
    let seq = past.moment.seq;
    let found = snapshot.find_skill_at(skill, seq)?;
    let place = snapshot.state.period_at(found.id, seq).map(|period| &period.place);
    place.zip(skill_entry(snapshot, found, seq)?).ok_or_else(|| {
        let hint = format!("see its history with `evoledger audit --skill {}`", quoted(skill));
        Error::input(ErrorCode::NotFound, format!("{skill} was not live at seq {seq}"), hint)
    })
}

/// Returns the file called `file` in a version of `skill`, or by default its `SKILL.md`.
pub(super) fn file_named<'m>(
    manifest: &'m Manifest,
    place: &Place,
    skill: &str,
    file: Option<&str>,
) -> Result<(&'m RelPath, &'m Node)> {
    let wanted = manifest.entries().iter().find(|(path, _)| match file {
        Some(file) => {
            [path.as_str(), shown_path(place, path)].contains(&file.trim_start_matches("./"))
        }
        None => is_main_file(path.as_str()),
    });
    wanted.ok_or_else(|| {
        let files = listed(manifest.entries().keys().map(|path| shown_path(place, path)));
        Error::input(
            ErrorCode::NotFound,
            format!("{skill} has no such file"),
            format!("it has {files}"),
        )
    })
}
