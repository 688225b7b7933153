//! What is inside a skill: its front matter, its sections, its size, its faults, and how two
//! versions differ or merge.

mod diff;
mod front_matter;
mod lint;
mod merge;
mod sections;

use std::borrow::Cow;

use evoledger_schemas::{Form, Place, RelPath};

pub use self::diff::{FileChange, FileDiff, kept_lines, similarity};
pub use self::front_matter::{FrontMatter, split_front_matter, with_description, with_name};
pub use self::lint::{Problem, describe_defect, find_defect, leads_outside, lint};
pub use self::merge::{Merge, has_conflict_markers, merge_text};
pub use self::sections::{Trail, changed_sections, sections};
use crate::text::{decode_as_saved, is_utf16};

/// Returns a manifest's path as the user knows it. The one file of a flat skill is shown under the
/// skill's own file name.
pub fn shown_path<'a>(place: &'a Place, path: &'a RelPath) -> &'a str {
    match place.form {
        Form::Folder | Form::Plugin | Form::Top => path.as_str(),
        Form::File => place.path.as_str(),
    }
}

/// Returns a file's text, or `None` if the file is binary. Markdown always counts as text: an agent
/// would read it whatever is in it, so a stray NUL must not hide it from a reviewer.
pub fn text_of<'a>(path: &RelPath, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
    let markdown = path.as_str().to_lowercase().ends_with(".md");
    let controls = bytes.iter().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    (markdown || is_utf16(bytes) || controls * 50 <= bytes.len()).then(|| decode_as_saved(bytes))
}

/// Estimates a model's token count for `text`: one for every four ASCII characters, and one for
/// each other character.
pub fn estimate_tokens(text: &str) -> u64 {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<u64>().div_ceil(4)
}
