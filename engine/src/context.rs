//! What one command works with.

use std::cell::OnceCell;

use evoledger_projections::{Candidate, Mark, Member, Skill, State};
use evoledger_schemas::{CandidateId, Name, Seq, SkillId};

use crate::content::Content;
use crate::disk::{Ignore, Installed, PatternsByFolder};
use crate::git::CheckedOut;
use crate::{Error, Project, Result};

/// A project at one state, with whatever the command has read from disk so far.
pub(crate) struct Context<'a> {
    pub(crate) project: &'a Project,
    pub(crate) state: &'a State,
    pub(crate) content: Content<'a>,
    /// In a write, who signs.
    pub(crate) signer: Option<Name>,
    ignore: OnceCell<Ignore>,
    installed: OnceCell<Installed>,
    pub(crate) gitignores: PatternsByFolder,
    pub(crate) checked_out: OnceCell<Option<CheckedOut>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(project: &'a Project, state: &'a State) -> Self {
        let content = Content::new(&*project.store, &project.env, state);
        Self {
            project,
            state,
            content,
            signer: None,
            ignore: OnceCell::new(),
            installed: OnceCell::new(),
            gitignores: PatternsByFolder::default(),
            checked_out: OnceCell::new(),
        }
    }

    /// Uses a list that is not on record yet. It must come before any look at the disk.
    pub(crate) fn ignoring(&self, ignore: Ignore) -> &Self {
        self.ignore.get_or_init(|| ignore);
        self
    }

    pub(crate) fn ignore(&self) -> Result<&Ignore> {
        if let Some(ignore) = self.ignore.get() {
            return Ok(ignore);
        }
        let ignore = self.project.patterns.of_list(self.state.ignore())?;
        Ok(self.ignore.get_or_init(|| ignore))
    }

    pub(crate) fn installed(&self) -> &Installed {
        self.installed.get_or_init(|| Installed::load(self.project))
    }

    pub(crate) fn mark(&self, seq: Seq) -> Result<(&'a Mark, &'a Member)> {
        self.state.mark(seq).ok_or_else(Error::inconsistent)
    }

    pub(crate) fn signer_of(&self, seq: Seq) -> Result<String> {
        Ok(self.mark(seq)?.1.name.to_string())
    }

    pub(crate) fn skill(&self, id: SkillId) -> Result<&'a Skill> {
        self.state.skill(id).ok_or_else(Error::inconsistent)
    }

    pub(crate) fn candidate(&self, id: CandidateId) -> Result<&'a Candidate> {
        self.state.candidate(id).ok_or_else(|| {
            let hint = "see them all with `evoledger list --all`";
            Error::input("not_found", format!("there is no candidate {id}"), hint)
        })
    }
}
