//! Front matter that lets an agent run any command without asking.
//!
//! `allowed-tools` and `permissionMode` grant. A subagent's `tools` and `disallowedTools` only
//! restrict, so they are not looked at.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::finding::excerpt;
use super::program::{Interpreter, without_wrappers};
use super::sighting::{Sighting, surplus};
use super::version::Version;
use super::yaml_fields::{Field, fields, front_matter};
use super::{Finding, Kind};
use crate::document::json_text;
use crate::skill::FrontMatter;

pub(super) fn added(old: &Version<'_>, new: &Version<'_>) -> Vec<Finding> {
    let before = grants(old);
    let after = grants(new);
    // A file that could run any command gains nothing by naming particular shells instead.
    let had_everything: BTreeSet<_> = before
        .iter()
        .filter(|(reach, _)| *reach == Reach::Everything)
        .map(|(_, grant)| &grant.finding.file)
        .collect();
    let widened = after.iter().filter(|(reach, grant)| {
        !(matches!(reach, Reach::Through(_)) && had_everything.contains(&grant.finding.file))
    });
    let added = surplus(before.iter().map(|(_, grant)| grant), widened.map(|(_, grant)| grant));
    added.into_iter().map(|grant| grant.finding.clone()).collect()
}

/// How a grant lets any command run.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// The shell tool has no pattern, or one that matches any program.
    Everything,
    /// This command may be run with any arguments, and it runs other code.
    Through(String),
    /// No tool asks for permission.
    Bypass,
}

fn grants(version: &Version<'_>) -> Vec<(Reach, Sighting)> {
    let mut grants = Vec::new();
    for file in version.documents() {
        let Some(yaml) = front_matter(&file.text) else { continue };
        let in_file: BTreeMap<_, _> = fields(&yaml)
            .iter()
            .flat_map(|field| {
                granted(field).into_iter().map(|(reach, how)| (reach, (field.line, how)))
            })
            .collect();
        for (reach, (line, message)) in in_file {
            let finding = Finding::new(Kind::UnboundedTools, file.path, Some(line), message);
            let sighting = Sighting::new(&format!("{reach:?}"), finding);
            grants.push((reach, sighting));
        }
    }
    grants
}

fn granted(field: &Field) -> Vec<(Reach, String)> {
    let (text, is_tools, is_mode) = match &field.value {
        Ok(value) => (words_of(value), field.key == "allowedtools", field.key == "permissionmode"),
        // What does not parse may be a mapping in braces, with these keys anywhere in it.
        Err(typed) => {
            let has = |key: &str| typed.starts_with('{') && typed.contains(key);
            let is_tools = field.key == "allowedtools" || has("allowed-tools");
            let is_mode = field.key == "permissionmode" || has("permissionMode");
            let value = typed.split_once(':').map_or("", |(_, value)| value);
            (value.replace(['{', '}'], " "), is_tools, is_mode)
        }
    };
    let mut granted = Vec::new();
    if is_mode && text.contains("bypassPermissions") {
        granted.push((Reach::Bypass, "never asks for permission: bypassPermissions".to_owned()));
    }
    if is_tools {
        granted.extend(FrontMatter::split_tools(&text).iter().filter_map(|tool| {
            Some((reach_of(tool)?, format!("allows any command: {}", excerpt(tool))))
        }));
    }
    granted
}

fn words_of(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(json_text).collect::<Vec<_>>().join(" "),
        other => json_text(other),
    }
}

/// Returns how a permission rule such as `Bash(sh:*)` lets any command run, if it does.
fn reach_of(rule: &str) -> Option<Reach> {
    let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
    if !matches!(&*tool.to_lowercase(), "*" | "bash" | "powershell") {
        return None;
    }
    let pattern = pattern.trim_end_matches(')').trim();
    let Some((prefix, _)) = pattern.split_once('*') else {
        return pattern.is_empty().then_some(Reach::Everything);
    };
    let words: Vec<_> = prefix.trim_end_matches([':', ' ', '"', '\'']).split_whitespace().collect();
    if words.is_empty() {
        return Some(Reach::Everything);
    }
    let leaves_code_open =
        |flag: &&str| flag.starts_with('-') && !matches!(*flag, "--version" | "--check" | "-n");
    let runs_anything = without_wrappers(&words).split_first().is_none_or(|(program, flags)| {
        let runs_code = *program == "xargs" || Interpreter::named(program).is_some();
        runs_code && flags.iter().all(leaves_code_open)
    });
    runs_anything.then(|| Reach::Through(words.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::super::testing::{as_saved, found, found_in};
    use super::Kind::UnboundedTools;

    fn skill(front_matter: &str) -> String {
        format!("---\n{front_matter}\n---\nallowed-tools: Bash\n")
    }

    #[test]
    fn only_a_grant_of_any_command_is_found() {
        for (front_matter, is_found) in [
            ("allowed-tools: Read, Bash", true),
            ("allowed-tools: [\"Bash(*)\"]", true),
            ("allowed-tools:\n  - Bash(:*)", true),
            ("allowed-tools: *", true),
            ("allowed-tools: Bash(sh:*)", true),
            ("allowed-tools: Bash(/bin/bash -c *)", true),
            ("allowed-tools: Bash(sudo:*)", true),
            ("allowed-tools: Bash(python3 *)", true),
            ("allowed-tools: Bash\nallowed-tools: Read", true),
            ("  a: b: c\n  allowed-tools: Bash", true),
            ("{a: 1, a: 2, allowed-tools: Bash}", true),
            ("a: &tools Bash\nallowed-tools: *tools", true),
            ("permissionMode: bypassPermissions", true),
            ("permissionMode: plan", false),
            ("allowed-tools: Read Bash(git add:*) BashOutput mcp__a__*", false),
            ("allowed-tools: Bash(bash scripts/x.sh:*) Bash(python -m pytest *)", false),
            ("allowed-tools: Bash(node --version:*) Bash(env) Read(*)", false),
            ("tools: Bash\ndisallowedTools: Bash", false),
            ("description: Use: allowed-tools with Bash", false),
        ] {
            for bytes in as_saved(&skill(front_matter)) {
                let findings = found_in(UnboundedTools, "commands/x.md", bytes);
                assert_eq!(findings.len(), usize::from(is_found), "{front_matter}");
            }
        }
    }

    #[test]
    fn a_grant_is_new_in_a_second_file_but_not_when_moved_or_narrowed() {
        let file = |path, tools| (path, skill(&format!("allowed-tools: {tools}")));
        let old = [file("b.md", "Bash")];
        for same in [file("b.md", "Bash(*) Read"), file("c.md", "Bash"), file("b.md", "Bash(sh:*)")]
        {
            assert!(found(UnboundedTools, &old, &[same]).is_empty());
        }
        let copied = found(UnboundedTools, &old, &[file("a.md", "Bash"), file("b.md", "Bash")]);
        assert_eq!(copied, ["a.md:2: allows any command: Bash"]);
    }
}
