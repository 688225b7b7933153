//! What a user keeps out of git, and so is not to leave their machine unasked. A user's own excludes
//! count here, though they do not decide what is part of a skill: they are how people keep things to
//! themselves.

use std::path::Path;

use evoledger_formats::message::listed;
use evoledger_ledger::{git, platform};
use evoledger_projections::Skill;
use evoledger_schemas::{Form, MAIN_FILE, Place, RelPath, is_main_file};

use super::Worktree;
use super::git::repo::{is_ignored_by_git, pathspec};
use crate::error::Result;
use crate::project::{GitWorkTree, real_path};

impl Worktree<'_> {
    /// Returns why git would not commit the skill at the real path `real`. It is `None` if git
    /// would, or if the project is not in git.
    pub(crate) fn kept_from_git(&self, real: &Path, form: Form) -> Option<&'static str> {
        let top = &self.project.work_tree.as_ref()?.top;
        let Ok(skill) = real.strip_prefix(top) else { return Some("lies outside the repository") };
        if GitWorkTree::around(real).is_some_and(|tree| tree.top != *top) {
            return Some("is in a repository of its own");
        }
        is_ignored_by_git(top, &form.file_in(skill, MAIN_FILE)).then_some("is ignored by git")
    }

    /// Names those of a skill's `files` that git ignores and does not track, in words that follow the
    /// skill's name. A file that the ignore list keeps with a `!` is wanted.
    pub(crate) fn files_kept_from_git(
        &self,
        (place, real): (&Place, &Path),
        files: &[&RelPath],
    ) -> Option<String> {
        let top = &self.project.work_tree.as_ref()?.top;
        let skill = real.strip_prefix(top).ok()?;
        let list = self.ignore().ok()?;
        let files = files.iter().filter(|file| {
            !is_main_file(file.as_str()) && !list.keeps(&place.in_root().join(file.as_str()), false)
        });
        let mut files = files.peekable();
        files.peek()?;
        let mut ask = git::command(top);
        ask.args([
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--",
        ]);
        let ignored = git::output(ask.arg(pathspec(skill))).ok()?;
        let ignored = ignored.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
        let ignored: Vec<_> = ignored.map(platform::path_from_git).collect();
        let is_ignored = |file: &&&RelPath| {
            ignored.iter().any(|entry| skill.join(file.as_str()).starts_with(entry))
        };
        let hidden = listed(files.filter(is_ignored));
        // A skill that is ignored as a whole says nothing about one file.
        (!hidden.is_empty() && self.kept_from_git(real, place.form).is_none())
            .then(|| format!("has files that git ignores ({hidden})"))
    }

    /// Returns why a skill on record is private, as a whole or in part, in words that follow its name.
    pub(crate) fn why_private(&self, skill: &Skill) -> Result<Option<String>> {
        let Ok(entry) = self.snapshot.path_of(&skill.place) else { return Ok(None) };
        let (real, manifest) = (real_path(&entry), self.content.manifest(skill.version)?);
        let files: Vec<_> = manifest.entries().keys().collect();
        let whole = self.kept_from_git(&real, skill.place.form).map(String::from);
        Ok(whole.or_else(|| self.files_kept_from_git((&skill.place, &real), &files)))
    }
}
