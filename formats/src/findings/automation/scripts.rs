//! The files that hooks and servers run, since a hook does something new when its script changes.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::limits;

use super::sources::Automation;
use crate::findings::version::{File, Version, folder_of, is_markdown, join, name_of};
use crate::findings::{Finding, Kind};

const SCRIPT_EXTENSIONS: [&str; 13] =
    ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "ps1", "cmd", "bat"];

/// Files by their paths, each with the first hook or server that runs it.
pub(super) type Scripts<'a> = BTreeMap<&'a str, (&'a File<'a>, &'a Automation)>;

/// Returns the files that `automations` name, and the scripts that those name in turn.
pub(super) fn run_by<'a>(
    version: &'a Version<'a>,
    automations: impl IntoIterator<Item = &'a Automation>,
) -> Scripts<'a> {
    let finder = Finder { version, names: version.paths().map(name_of).collect() };
    let mut scripts = Scripts::new();
    for automation in automations {
        let folder = folder_of(&automation.sighting.finding.file);
        let mut to_visit = Vec::new();
        for string in &automation.strings {
            // A path may hold spaces, if it is a whole argument or is quoted.
            let quoted = shlex::split(string).unwrap_or_default();
            let words =
                words(string).chain([string].into_iter().chain(&quoted).map(String::as_str));
            let named = words.filter_map(|word| finder.find(folder, word));
            to_visit.extend(named.filter(|file| !is_markdown(file.path) || is_script(file)));
        }
        while let Some(file) = to_visit.pop() {
            if scripts.contains_key(file.path) {
                continue;
            }
            scripts.insert(file.path, (file, automation));
            let code = file.text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let named =
                code.flat_map(words).filter_map(|word| finder.find(folder_of(file.path), word));
            to_visit.extend(named.filter(|file| is_script(file)));
        }
    }
    scripts
}

/// Reports the scripts in `new` that `old` did not run, under the same name and with the same text.
pub(super) fn changed(old: &Scripts<'_>, new: &Scripts<'_>) -> Vec<Finding> {
    let known: BTreeSet<_> =
        old.values().map(|(file, _)| (name_of(file.path), file.digest)).collect();
    let findings = new.values().filter_map(|(file, automation)| {
        let line = match old.get(file.path) {
            Some((before, _)) if before.digest == file.digest => return None,
            Some((before, _)) => first_difference(before, file),
            None if known.contains(&(name_of(file.path), file.digest)) => return None,
            None => None,
        };
        let message = format!("changed, and run by the {}", automation.sighting.finding.message);
        Some(Finding::new(Kind::Hook, file.path, line, message))
    });
    findings.collect()
}

fn first_difference(old: &File<'_>, new: &File<'_>) -> Option<usize> {
    let mut old_lines = old.text.lines();
    let differing = new.lines().find(|(_, line)| old_lines.next() != Some(line));
    differing.map(|(number, _)| number).filter(|_| !new.is_binary)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`;|&<>(){}=,".contains(c))
}

fn is_script(file: &File<'_>) -> bool {
    let extension = file.path.rsplit_once('.').map_or("", |(_, extension)| extension);
    file.text.starts_with("#!")
        || SCRIPT_EXTENSIONS.contains(&extension)
        || (file.is_executable && file.is_binary)
}

struct Finder<'a> {
    version: &'a Version<'a>,
    /// The name of every file and link, which rules out most words at once.
    names: BTreeSet<&'a str>,
}

impl<'a> Finder<'a> {
    /// Returns the file that a word in `folder` names. The start of the word is a variable or a place
    /// outside the version, so the longest ending wins that exists in `folder` or above it.
    fn find(&self, folder: &str, word: &str) -> Option<&'a File<'a>> {
        let word = word.replace('\\', "/");
        if !self.names.contains(name_of(&word)) || word.len() > limits::PATH_BYTES {
            return None;
        }
        let above = folder.rmatch_indices('/').map(|(end, _)| &folder[..end]);
        let folders: Vec<_> = [folder].into_iter().chain(above).chain([""]).collect();
        let shorter = word.match_indices('/').map(|(slash, _)| &word[slash + 1..]);
        [word.as_str()].into_iter().chain(shorter).find_map(|ending| {
            folders.iter().find_map(|folder| self.version.open(&join(folder, ending)?))
        })
    }
}
