//! Turning an agent's direct edit of a live skill towards `propose`, before it is made.

use std::path::PathBuf;

use evoledger_formats::message::quoted;

use crate::error::Result;
use crate::project::{Project, real_path, skill_label};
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
            for path in paths.iter().map(|path| real_path(&self.absolute(path))) {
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
