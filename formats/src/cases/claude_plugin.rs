//! The cases of `claude plugin eval`. Each is a folder with a `case.yaml`, or a `prompt.md` and
//! `graders/*.md`, or both; the Markdown files add to the YAML and override it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::collector::{Collector, Taken, short_hash};
use super::files::{Tree, folder_of, folders_above, join, name_of};
use super::inputs::{holds_answers, read_all};
use super::values::{list, parse, text};
use super::{CaseFile, Task, graders};
use crate::error::{Error, Result};
use crate::text::decode;

/// Settings of a run that evoledger does not pass on to the agent.
const RUN_SETTINGS: &[&str] = &[
    "allowed_tools",
    "append_system_prompt",
    "env",
    "max_turns",
    "model",
    "runs",
    "timeout_seconds",
];

/// Whether a file makes its folder a case. Other harnesses use both names, so the rest of the
/// layout must be there too.
pub(super) fn is_case_file(tree: &Tree<'_>, path: &str) -> bool {
    let has_graders = || !tree.under(&inside(folder_of(path), "graders")).is_empty();
    let has_version = || {
        tree.read(path).is_some_and(|yaml| memchr::memmem::find(&yaml, b"schema_version").is_some())
    };
    match name_of(path) {
        "prompt.md" => has_graders(),
        "case.yaml" => has_graders() || has_version(),
        _ => false,
    }
}

/// The case folders at or under `folder`. One inside another is that case's data.
pub(super) fn case_folders<'a>(tree: &'a Tree<'_>, folder: &str) -> BTreeSet<&'a str> {
    let files = tree.under(folder).into_iter().filter(|path| is_case_file(tree, path));
    let all: BTreeSet<_> = files.map(folder_of).collect();
    let is_outermost =
        |case: &&str| case.is_empty() || !folders_above(case).any(|f| all.contains(f));
    all.iter().copied().filter(is_outermost).collect()
}

pub(super) fn read(tree: &Tree<'_>, folder: &str, out: &mut Collector) -> Result<()> {
    let yaml = parsed(tree, &inside(folder, "case.yaml"), parse)?;
    let (front, body) = parsed(tree, &inside(folder, "prompt.md"), split_front_matter)?;
    let field = |key: &str| {
        [&front, &yaml["execution"], &yaml].iter().find_map(|place| place.get(key)).cloned()
    };
    let text_of = |key: &str| text(&field(key)?);
    for key in RUN_SETTINGS.iter().filter(|key| field(key).is_some()) {
        out.ignore_key(key);
    }

    let input = Some(body).filter(|body| !body.is_empty()).or_else(|| text_of("prompt"));
    let mut task = Task { input: input.unwrap_or_default(), ..Task::default() };
    let skill = tree.skill_name(&inside(folder, "prompt.md"));
    for grader in list(&yaml["graders"]) {
        let name = text(&grader["name"]).unwrap_or_else(|| "a grader".to_owned());
        task.weighing(grader, |task| graders::add(&name, grader, "", skill.as_deref(), task, out));
    }
    let graders_folder = inside(folder, "graders");
    for path in tree.under(&graders_folder).into_iter().filter(|p| folder_of(p) == graders_folder) {
        let Some(stem) = name_of(path).strip_suffix(".md") else { continue };
        let (grader, body) = parsed(tree, path, split_front_matter)?;
        // A file with no front matter is a note, such as a README.
        if !grader.is_null() {
            let name = text(&grader["name"]).unwrap_or_else(|| stem.to_owned());
            task.weighing(&grader, |task| {
                graders::add(&name, &grader, &body, skill.as_deref(), task, out)
            });
        }
    }
    task.reference = text_of("expected_outcome").filter(|_| !task.expectations.is_empty());

    let id = text_of("name").unwrap_or_else(|| match name_of(folder) {
        "" => format!("eval-{}", short_hash(&task.input)),
        name => name.to_owned(),
    });
    out.add(&id, with_context(tree, folder, &yaml["context"], task))
}

fn with_context(tree: &Tree<'_>, folder: &str, context: &Value, mut task: Task) -> Taken {
    if !context["scaffold_script"].is_null() {
        return Err("its workspace is made by a script, which evoledger does not run".to_owned());
    } else if !context["history_file"].is_null() {
        return Err("it resumes an earlier conversation".to_owned());
    }
    task.files = added_files(tree, folder, list(&context["add_dirs"]))?;
    Ok(task)
}

/// Returns the files of `add_dirs`, at the paths that they have in the case's folder.
fn added_files(
    tree: &Tree<'_>,
    folder: &str,
    added: &[Value],
) -> Result<BTreeMap<String, CaseFile>, String> {
    let case = inside(folder, "case.yaml");
    let start = inside(folder, "");
    let mut paths = Vec::new();
    for name in added.iter().filter_map(text) {
        let found = join("", &name).filter(|name| !name.is_empty());
        let found = found.map(|name| tree.under(&inside(folder, &name))).unwrap_or_default();
        if found.is_empty() {
            return Err(format!("{name} is not a folder of files inside it"));
        }
        paths.extend(found.into_iter().filter(|path| !holds_answers(&case, path)));
    }
    read_all(tree, paths.into_iter().map(|path| (path[start.len()..].to_owned(), path)))
}

fn inside(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Parses a file that a case need not have. A missing one gives the default value.
fn parsed<T: Default>(tree: &Tree<'_>, path: &str, parse: fn(&str) -> Result<T>) -> Result<T> {
    let Some(bytes) = tree.read(path) else { return Ok(T::default()) };
    decode(&bytes).and_then(|text| parse(&text)).map_err(|error| error.within(path))
}

/// Returns a Markdown file's front matter, which is null if there is none, and its body.
fn split_front_matter(text: &str) -> Result<(Value, String)> {
    let mut lines = text.trim_start().lines();
    if lines.next().is_none_or(|line| line.trim_end() != "---") {
        return Ok((Value::Null, text.trim().to_owned()));
    }
    let lines: Vec<_> = lines.collect();
    let end = lines.iter().position(|line| line.trim_end() == "---").ok_or_else(|| {
        Error::at("line 1", "its front matter is never closed", "end it with a line of ---")
    })?;
    // The first line is kept as a blank one, so that an error has the line's number in the file.
    let front = parse(&format!("\n{}\n", lines[..end].join("\n")))?;
    Ok((front, lines[end + 1..].join("\n").trim().to_owned()))
}
