//! A skill's test cases: reading them from the files that people have, and writing them.
//!
//! `layout` tells what kind of file some bytes are. Each kind has a reader (`own_layout`,
//! `skill_creator`, `claude_plugin`, `promptfoo`) that turns its cases into [`Task`]s and hands them
//! to a `Collector`, which gives them unique ids and words the notes on what was left out.

mod assertions;
mod case_file;
mod check;
mod claude_plugin;
mod collector;
mod files;
mod find;
mod graders;
mod inputs;
mod layout;
mod near_copies;
mod own_layout;
mod pattern;
mod promptfoo;
mod skill_creator;
mod target;
mod task;
mod template;
mod times;
mod unknown_keys;
mod values;
mod weights;
mod write;

use evoledger_schemas::evidence::Slice;

pub use self::case_file::{CASE_FILES, CASE_FILES_BYTES, CaseFile};
pub use self::check::{Call, Check, Checked};
pub use self::files::Files;
pub use self::find::{is_eval_path, own_cases, read_cases};
pub use self::near_copies::drop_near_copies;
pub use self::target::Target;
pub use self::task::Task;
pub use self::times::Times;
pub use self::write::write_cases;
use crate::evals::Declared;

/// The cases that some files hold.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Suite {
    /// The cases that were taken. There may be none, if each was left out for a reason in `notes`.
    pub cases: Vec<NewCase>,
    /// Whole sentences for the user on what was left out, or is not run as its own tool runs it.
    pub notes: Vec<String>,
}

/// A case to freeze.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NewCase {
    /// The case's label, which no other case of the skill has.
    pub id: String,
    /// What is asked, and how the answer is checked.
    pub task: Task,
    /// The case's slice and flags.
    pub settings: CaseSettings,
}

impl NewCase {
    /// Returns a case with default settings. The id, the input, `expected` and `equals` lose the
    /// whitespace around them, as they do when a case is read from a file.
    pub fn new(id: String, mut task: Task) -> Self {
        for text in [&mut task.input].into_iter().chain(&mut task.expected).chain(&mut task.equals)
        {
            *text = text.trim().to_owned();
        }
        Self { id: id.trim().to_owned(), task, settings: CaseSettings::default() }
    }
}

/// A case's slice and flags. What is not given stays as it is, or takes its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaseSettings {
    /// The slice that the case belongs to.
    pub slice: Option<Slice>,
    /// Whether the case's score must not drop.
    pub critical: Option<bool>,
    /// Whether one run is enough to believe a drop.
    pub deterministic: Option<bool>,
    /// Whether replays leave the case out. Only a case that is on record can be retired.
    pub retired: Option<bool>,
}

impl CaseSettings {
    /// Returns the settings that an eval file can also state, which is all but `retired`.
    pub fn declared(self) -> Declared {
        Declared { slice: self.slice, critical: self.critical, deterministic: self.deterministic }
    }
}
