//! Finding the input files of a skill-creator case, and choosing their paths in the workspace.
//!
//! A case lists `evals/files/sales.csv`, and its prompt may call that `sales.csv`, `files/sales.csv`
//! or nothing at all. The files keep their places relative to each other, and lose as many leading
//! folders as the prompt allows.

use std::collections::BTreeMap;

use super::case_file::{CaseFile, check_size};
use super::files::{Tree, folder_of, name_of};
use super::find::is_case_file_name;

/// Returns the workspace of a case in the file `from`, or why the case is left out.
pub(super) fn gather(
    tree: &Tree<'_>,
    from: &str,
    declared: &[String],
    prompt: &str,
) -> Result<BTreeMap<String, CaseFile>, String> {
    // For each file's fullest name, the path that it is read from.
    let mut sources = BTreeMap::new();
    for reference in declared {
        let found = find(tree, from, reference);
        let (name, path) = found.ok_or_else(|| format!("its file {reference} is missing"))?;
        if tree.read(&path).is_none() {
            sources.extend(inputs_in(tree, from, &name, &path)?);
        } else if path == from || is_case_file_name(&path) {
            return Err(format!("its file {reference} holds checks"));
        } else {
            sources.insert(name, path);
        }
    }
    // The agent is not shown `evals/`, so what the prompt names there is brought even if unlisted.
    for word in words(prompt).filter(|word| word.contains("evals/")) {
        let Some((name, path)) = find(tree, from, word) else { continue };
        if tree.read(&path).is_some() {
            sources.extend((!holds_answers(from, &path)).then_some((name, path)));
        } else if !sources.values().any(|source| source.starts_with(&format!("{path}/"))) {
            sources.extend(inputs_in(tree, from, &name, &path).unwrap_or_default());
        }
    }
    read_all(tree, placed(&sources, prompt))
}

/// Reads files, given as each one's path in the workspace and its path in the tree.
pub(super) fn read_all<'a>(
    tree: &Tree<'_>,
    paths: impl IntoIterator<Item = (String, &'a str)>,
) -> Result<BTreeMap<String, CaseFile>, String> {
    let mut files = BTreeMap::new();
    let mut size = 0;
    for (place, path) in paths {
        let bytes = tree.read(path).ok_or_else(|| format!("its file {path} is missing"))?;
        size += bytes.len() as u64;
        check_size(files.len() + 1, size).map_err(|error| error.message)?;
        files.insert(place, CaseFile::new(&bytes));
    }
    Ok(files)
}

/// Returns the fullest name of a referenced file or folder, and its path. The two differ if the
/// reference starts above the top, as `skills/pdf/evals/a.csv` does within the skill `pdf`.
fn find(tree: &Tree<'_>, from: &str, reference: &str) -> Option<(String, String)> {
    if let Some(path) = tree.find(from, reference) {
        return Some((path.clone(), path));
    }
    let (above, inner) = reference.split_once("/evals/")?;
    let path = tree.find(from, &format!("evals/{inner}")).filter(|_| !above.contains(".."))?;
    let name = reference.trim_start_matches("./").trim_matches('/');
    Some((name.to_owned(), path))
}

/// Returns the name and path of each file in a referenced folder, but for checks and answers.
fn inputs_in(
    tree: &Tree<'_>,
    from: &str,
    name: &str,
    folder: &str,
) -> Result<Vec<(String, String)>, String> {
    let paths = tree.under(folder);
    if paths.contains(&from) || name_of(folder) == "evals" {
        return Err("one of its files is the folder that holds the checks".to_owned());
    }
    let inputs = paths.into_iter().filter(|path| !holds_answers(from, path));
    Ok(inputs.map(|path| (format!("{name}{}", &path[folder.len()..]), path.to_owned())).collect())
}

/// Whether a file that no case lists by name looks like checks or an expected answer.
pub(super) fn holds_answers(from: &str, path: &str) -> bool {
    let mut inner = path.strip_prefix(folder_of(from)).unwrap_or(path).split('/');
    let is_answer = |part: &str| {
        let part = part.to_lowercase();
        ["expected", "golden", "graders", "rubric"].iter().any(|start| part.starts_with(start))
    };
    path == from || is_case_file_name(path) || inner.any(is_answer)
}

/// Gives each file its path in the workspace.
fn placed<'a>(sources: &'a BTreeMap<String, String>, prompt: &str) -> Vec<(String, &'a str)> {
    let names: Vec<Vec<_>> = sources.keys().map(|name| name.split('/').collect()).collect();
    let Some(first) = names.first() else { return Vec::new() };
    let is_shared =
        |depth: &usize| names.iter().all(|n| *depth + 1 < n.len() && n[*depth] == first[*depth]);
    let shared = (0..).take_while(is_shared).count();
    let mentions: Vec<Vec<_>> = words(prompt).map(|word| word.split('/').collect()).collect();
    // Returns how many folders a name must lose for it to begin with a path that the prompt has. A
    // folder's name alone may be an ordinary word, so `files` in "these files" does not count.
    let named_depth = |name: &[&str]| {
        let is_named = |rest: &[&str]| {
            mentions.iter().any(|mention| match mention.as_slice() {
                [folders @ .., ""] => !folders.is_empty() && rest.starts_with(folders),
                [word] if !word.contains(['-', '_']) => rest == [*word],
                parts => rest.starts_with(parts),
            })
        };
        (0..name.len()).find(|depth| is_named(&name[*depth..]))
    };
    let dropped = names.iter().filter_map(|name| named_depth(name)).fold(shared, usize::min);

    let mut places = BTreeMap::new();
    for (name, path) in names.iter().zip(sources.values()) {
        // A file that the prompt gives a shorter path than it gives the others is put at both.
        if let Some(depth) = named_depth(name).filter(|depth| depth + 1 < name.len()) {
            places.entry(name[depth..].join("/")).or_insert(path.as_str());
        }
        places.insert(name[dropped..].join("/"), path.as_str());
    }
    places.into_iter().collect()
}

/// The words of a prompt, where a path is one word. Chinese has no spaces around a path, so a word
/// is given both whole and as its runs of ASCII.
fn words(prompt: &str) -> impl Iterator<Item = &str> {
    let words = prompt.split(|c: char| !c.is_alphanumeric() && !"/._-+".contains(c));
    let words = words.flat_map(|word| word.split(|c: char| !c.is_ascii()).chain([word]));
    words.map(|word| word.trim_start_matches("./").trim_end_matches('.')).filter(|w| !w.is_empty())
}
