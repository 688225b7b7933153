//! The instructions that models are given. A user can replace any of them with a file of the same name
//! in the folder that the setting `prompts` names.

use evoledger_formats::message::listed;

use crate::error::{Error, ErrorCode, Result};
use crate::evidence::replay::settings::Replay;
use crate::project::{Project, read_text};

/// A job that a model does.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Prompt {
    Judge,
    Cases,
    Maintainer,
    Proposer,
    Description,
    Gene,
}

impl Prompt {
    const ALL: [Self; 6] =
        [Self::Judge, Self::Cases, Self::Maintainer, Self::Proposer, Self::Description, Self::Gene];

    pub(crate) fn built_in(self) -> &'static str {
        match self {
            Self::Judge => include_str!("prompts/judge.md"),
            Self::Cases => include_str!("prompts/cases.md"),
            Self::Maintainer => include_str!("prompts/maintainer.md"),
            Self::Proposer => include_str!("prompts/proposer.md"),
            Self::Description => include_str!("prompts/description.md"),
            Self::Gene => include_str!("prompts/gene.md"),
        }
    }

    fn file_name(self) -> String {
        format!("{self:?}.md").to_lowercase()
    }

    /// The user's text for this job, or else the built-in one.
    pub(crate) fn text(self, project: &Project, settings: &Replay) -> Result<String> {
        let own = settings.prompts.as_ref().map(|dir| dir.join(self.file_name()));
        let own = own.map(|path| project.absolute(&path)).filter(|path| path.exists());
        own.map_or(Ok(self.built_in().to_owned()), |path| read_text(&path))
    }

    /// Returns the text of every prompt. Fails if the user's folder replaces none, as after a misspelling.
    pub(crate) fn all(project: &Project, settings: &Replay) -> Result<Vec<String>> {
        let has_any = |dir: &&std::path::PathBuf| {
            Self::ALL.iter().any(|prompt| project.absolute(dir).join(prompt.file_name()).exists())
        };
        if let Some(dir) = settings.prompts.as_ref().filter(|dir| !has_any(dir)) {
            let hint =
                format!("call each after its job: {}", listed(Self::ALL.map(Self::file_name)));
            return Err(Error::input(
                ErrorCode::NotFound,
                format!("{} has no prompts", dir.display()),
                hint,
            ));
        }
        Self::ALL.iter().map(|prompt| prompt.text(project, settings)).collect()
    }
}
