//! Where a skill sits.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, RelPath};

/// How a skill is laid out on disk.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// A folder with a `SKILL.md`.
    Folder,
    /// One `.md` file, which its manifest calls `SKILL.md`. In format 1 it is directly in the root.
    File,
    /// A plugin's folder, without the skills and plugins inside it. Format 1 has no such form.
    Plugin,
    /// The root's own directory, without the skills and plugins inside it, as when a repository is
    /// one skill or one plugin. The place's path is then only a name. Format 1 has no such form.
    Top,
}

impl Form {
    /// Whether other skills may lie inside one of this form, each with versions of its own.
    pub fn may_hold_skills(self) -> bool {
        matches!(self, Self::Plugin | Self::Top)
    }

    /// Where a manifest's `entry` lies on disk, for a skill of this form at `skill`.
    pub fn file_in(self, skill: &Path, entry: &str) -> PathBuf {
        if self == Self::File { skill.to_owned() } else { skill.join(entry) }
    }
}

/// A skill's root, and its path in that root.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(deny_unknown_fields)]
pub struct Place {
    /// The root's name.
    pub root: Name,
    /// The folder or file, relative to the root.
    pub path: RelPath,
    /// How the skill is laid out there.
    pub form: Form,
}

impl Place {
    /// The skill's name: its folder's name, or its file's stem.
    pub fn name(&self) -> &str {
        let file_name = self.path.file_name();
        match self.form {
            Form::Folder | Form::Plugin | Form::Top => file_name,
            Form::File => file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem),
        }
    }

    /// The way from the root's directory to the skill. It is empty for [`Form::Top`].
    pub fn in_root(&self) -> &Path {
        Path::new(if self.form == Form::Top { "" } else { self.path.as_str() })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.root, self.path)
    }
}
