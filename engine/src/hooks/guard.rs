//! Turning an agent's direct edit of a live skill towards `propose`, before it is made.

use std::path::PathBuf;

use evoledger_formats::message::quoted;

use crate::error::Result;
use crate::project::{Project, Snapshot, real_path, skill_label};
use crate::worktree::Worktree;

impl Project {
    /// Returns what to tell an agent instead of letting it write to `paths`, if one of them is part
    /// of a live skill.
    pub fn refuse_edit(&self, paths: &[PathBuf]) -> Result<Option<String>> {
        if self.hook_settings()?.is_some_and(|settings| !settings.guard) {
            return Ok(None);
        }
        self.peek(|snapshot| {
            let worktree = Worktree::new(snapshot);
            let paths = paths.iter().map(|path| real_path(&self.absolute(path)));
            for path in paths.flat_map(|path| expanded(snapshot, path)) {
                if let Some(place) = worktree.live_skill_with(&path)? {
                    let skill = quoted(skill_label(snapshot.state, place));
                    return Ok(Some(format!(
                        "{} is part of the live skill {skill}, which changes only once a person approves. Nothing \
                         was written. Call the evoledger tool `propose` with the new text, or edit a \
                         copy elsewhere and run `evoledger propose COPY --skill {skill}`. To allow direct \
                         edits, a person runs `evoledger agent NAME --guard off`.",
                        self.display_path(&path)
                    )));
                }
            }
            Ok(None)
        })
    }
}

/// Returns `path`, or if it has a `*` or ends in `**`, what that would match of the live skills' folders.
fn expanded(snapshot: &Snapshot<'_>, path: PathBuf) -> Vec<PathBuf> {
    if !path.iter().any(|part| part == "*" || part == "**") {
        return vec![path];
    }
    let within = |dir: PathBuf| {
        let mut wanted = path.iter();
        for part in &dir {
            match wanted.next()? {
                all if all == "**" => return Some(dir),
                any if any == "*" && !part.as_encoded_bytes().starts_with(b".") => {}
                name if name == part => {}
                _ => return None,
            }
        }
        Some(wanted.filter(|part| *part != "**").fold(dir, |path, part| path.join(part)))
    };
    let dirs = snapshot.state.live().filter_map(|skill| snapshot.path_of(&skill.place).ok());
    dirs.filter_map(|dir| within(real_path(&dir))).collect()
}
