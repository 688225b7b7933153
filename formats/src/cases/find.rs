//! Reading the case files that a user names, and finding those that a skill carries.

use std::collections::BTreeSet;

use evoledger_schemas::limits;

use super::collector::Collector;
use super::files::{Files, Tree, folder_of, folders_above, has_extension, join, name_of};
use super::layout::Layout;
use super::own_layout::{self, LAYOUT};
use super::promptfoo::Config;
use super::{Suite, claude_plugin, skill_creator};
use crate::error::{Error, Problem, Result};
use crate::text::{bare_name, decode_lossy};

/// Folders in `evals/` that hold what cases work on, or what runs left behind.
const DATA_FOLDERS: &[&str] =
    &["files", "fixture", "fixtures", "inputs", "mocks", "node_modules", "outputs", "results"];

/// Reads the file of cases at `path`, in any layout, or the `claude plugin eval` cases in the
/// folder at `path`. An error names the file.
pub fn read_cases(files: &dyn Files, path: &str) -> Result<Suite> {
    let missing = || {
        let hint = "name a file of cases, or a folder of `claude plugin eval` cases";
        Error::new(Problem::NotFound, format!("there are no cases at {path}"), hint)
    };
    let path = join("", path).ok_or_else(missing)?;
    let tree = Tree::new(files);
    let mut out = Collector::default();
    let folder = match tree.read(&path) {
        Some(_) if claude_plugin::is_case_file(&tree, &path) => folder_of(&path),
        Some(bytes) => {
            let layout = Layout::of(&path, &bytes).map_err(|error| error.within(&path))?;
            read_file(&tree, &path, layout, |_| true, &mut out)?;
            return Ok(out.finish());
        }
        None => &path,
    };
    let cases = claude_plugin::case_folders(&tree, folder);
    if cases.is_empty() {
        return Err(missing());
    }
    cases.iter().try_for_each(|case| claude_plugin::read(&tree, case, &mut out))?;
    Ok(out.finish())
}

/// Reads one parsed file, and returns the paths of the files of tests that it drew in. `may_read`
/// says which files it may take tests and checks from.
fn read_file(
    tree: &Tree<'_>,
    path: &str,
    layout: Layout,
    may_read: fn(&str) -> bool,
    out: &mut Collector,
) -> Result<Vec<String>> {
    let own = |items: Vec<_>, out: &mut Collector| {
        if items.is_empty() || items.len() > limits::RUN_CASES {
            let message = format!("it must have from 1 to {} cases", limits::RUN_CASES);
            return Err(Error::new(Problem::Invalid, message, LAYOUT));
        }
        own_layout::read(&items, out)
    };
    let read = match layout {
        Layout::Promptfoo(config) => {
            return Config { tree, path, may_read }.read(&config, out).map_err(|e| e.within(path));
        }
        Layout::SkillCreator(items) => skill_creator::read(tree, path, &items, out),
        Layout::Table(rows) => own(rows, out),
        Layout::Other { documents, aliased } => {
            own_layout::items(documents, &aliased).and_then(|items| own(items, out))
        }
    };
    read.map(|()| Vec::new()).map_err(|error| error.within(path))
}

/// Reads every case file that a skill or a plugin carries. A file that holds no cases is passed
/// over, and a broken file of cases is an error that names it.
pub fn own_cases(files: &dyn Files) -> Result<Suite> {
    let tree = Tree::new(files);
    let mut out = Collector::default();
    let mut folders = claude_plugin::case_folders(&tree, "");
    folders.retain(|folder| is_searched(&format!("{folder}/prompt.md")));

    let mut paths = tree.under("");
    paths.retain(|path| {
        is_searched(path)
            && has_extension(path, &["json", "jsonl", "yaml", "yml", "csv"])
            && !folders_above(path).any(|folder| folders.contains(folder))
    });
    let mut found = Vec::new();
    for path in paths {
        let Some(bytes) = tree.read(path) else { continue };
        match Layout::of(path, &bytes) {
            Ok(layout) if layout.has_cases() => found.push((path, layout)),
            Err(error) if is_meant_as_cases(path, &bytes) => return Err(error.within(path)),
            Ok(_) if is_case_file_name(path) => {
                out.remark(format!("{path} is passed over, as it has no cases in a known layout."));
            }
            _ => {}
        }
    }
    // `evals.json` comes first, so that its cases keep their ids whatever is added beside it. A
    // promptfoo config comes before the tests that it draws in, which need its prompt.
    found.sort_by_key(|(path, layout)| match layout {
        _ if name_of(path) == "evals.json" => 0,
        Layout::Promptfoo(config) if !config["prompts"].is_null() => 1,
        _ => 2,
    });
    let mut drawn_in = BTreeSet::new();
    for (path, layout) in found {
        if !drawn_in.contains(path) {
            out.id_prefix = id_prefix(path);
            drawn_in.extend(read_file(&tree, path, layout, is_eval_path, &mut out)?);
        }
    }
    for folder in folders {
        out.id_prefix = id_prefix(&format!("{folder}/"));
        claude_plugin::read(&tree, folder, &mut out)?;
    }
    Ok(out.finish())
}

/// Whether a path in a skill may hold checks or expected answers, and so must be hidden from the
/// agent under test. [`own_cases`] takes checks from no other path.
pub fn is_eval_path(path: &str) -> bool {
    path.split('/').any(|part| part.eq_ignore_ascii_case("evals")) || is_case_file_name(path)
}

/// Whether a file has a name that people give to cases, in `evals/` or elsewhere.
pub(super) fn is_case_file_name(path: &str) -> bool {
    let stem = bare_name(name_of(path).split('.').next().unwrap_or_default());
    let is_known = matches!(stem.as_str(), "evals" | "evalset" | "evalqueries" | "promptfooconfig")
        || stem.starts_with("triggereval");
    is_known && has_extension(path, &["json", "yaml", "yml"])
}

fn is_searched(path: &str) -> bool {
    let is_data = |part: &str| DATA_FOLDERS.contains(&part) || part.starts_with("iteration-");
    // A skill may itself be called `files`, so only what follows `evals/` is looked at.
    let inner = path.split_once("evals/").map_or(path, |(_, inner)| inner);
    is_eval_path(path) && !folder_of(inner).split('/').any(is_data)
}

/// Whether a file that cannot be parsed was meant to hold cases, by its name or its keys.
fn is_meant_as_cases(path: &str, bytes: &[u8]) -> bool {
    let text = decode_lossy(bytes);
    is_case_file_name(path)
        || name_of(path).starts_with("cases.")
        || ["\"evals\":", "should_trigger", " assert:"].iter().any(|key| text.contains(key))
        || text.lines().any(|line| line.starts_with("cases:"))
}

/// Returns `pdf/` for `skills/pdf/evals/evals.json`, and nothing for the top folder's own cases.
fn id_prefix(path: &str) -> String {
    path.split_once("/evals/").map_or_else(String::new, |(skill, _)| format!("{}/", name_of(skill)))
}
