//! Where a skill sits.

use std::fmt;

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
    /// One `.md` file directly in the root. Its manifest calls that file `SKILL.md`.
    File,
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
    /// Whether the path is a folder or a file.
    pub form: Form,
}

impl Place {
    /// The skill's name: its folder's name, or its file's stem.
    pub fn name(&self) -> &str {
        let file_name = self.path.file_name();
        match self.form {
            Form::Folder => file_name,
            Form::File => file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.root, self.path)
    }
}
