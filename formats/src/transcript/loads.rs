//! Telling which skill a path, a command or a prompt loads.

use crate::agents::Agent;

/// The programs with which agents print a file. Listing, searching or editing it is not a load.
const READERS: &[&str] =
    &["Get-Content", "awk", "bat", "cat", "head", "less", "more", "nl", "sed", "tail", "type"];

/// Returns whether the agent pastes `skill` into the conversation by itself, because the prompt names
/// it: `/skill ...` for Claude Code, `$skill` for Codex. Neither agent reports such a load in its
/// stream, so it is missing from [`Turn::loaded`](super::Turn::loaded).
pub fn is_loaded_by_prompt(agent: Agent, prompt: &str, skill: &str) -> bool {
    match agent {
        Agent::Claude => invoked_by(prompt) == Some(skill),
        Agent::Codex => (prompt.split('$').skip(1))
            .filter_map(|rest| {
                rest.split(|c: char| !c.is_alphanumeric() && !"-_:".contains(c)).next()
            })
            .any(|name| without_plugin(name) == skill),
    }
}

/// Returns the skill that a prompt to Claude Code starts with, as in `/skill ...`.
pub(super) fn invoked_by(prompt: &str) -> Option<&str> {
    prompt.strip_prefix('/')?.split(char::is_whitespace).next().map(without_plugin)
}

/// Returns `NAME` for `PLUGIN:NAME`, `/NAME` or `NAME`.
pub(crate) fn without_plugin(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name).trim_start_matches('/')
}

/// Returns `NAME` for a path that ends in `NAME/SKILL.md`.
pub(super) fn skill_at(path: &str) -> Option<String> {
    let mut parts = path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "."));
    (parts.next()? == "SKILL.md").then_some(parts.next()?.to_owned())
}

/// Returns the script in `bash -lc SCRIPT`, or the words as one command if they are not of that form.
pub(super) fn script_of(words: &[String]) -> String {
    match words {
        [_, .., flag, script] if matches!(flag.as_str(), "-c" | "-lc" | "-Command") => {
            script.clone()
        }
        _ => words.join(" "),
    }
}

/// Returns the skills whose `SKILL.md` a shell script prints. It follows `cd`, but not variables.
pub(super) fn skills_read_by(script: &str) -> Vec<String> {
    let mut skills = Vec::new();
    let mut folder = String::new();
    for command in script.split([';', '&', '|', '\n']) {
        // What follows `>` is written, not read. A backslash is far more often part of a Windows
        // path than an escape.
        let command = command.split('>').next().unwrap_or_default().replace('\\', "/");
        let words = shlex::split(&command).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else { continue };
        let program = program.rsplit('/').next().unwrap_or_default();
        let is_edit = program == "sed" && arguments.iter().any(|word| word.starts_with("-i"));
        if let ("cd", [target]) = (program, arguments) {
            folder = format!("{folder}/{target}");
        } else if READERS.contains(&program) && !is_edit {
            skills
                .extend(arguments.iter().filter_map(|path| skill_at(&format!("{folder}/{path}"))));
        }
    }
    skills
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn printing_a_skill_loads_it_and_nothing_else_does() {
        for script in [
            "pwd && sed -n '1,200p' '/a b/pdf/SKILL.md' 2>/dev/null",
            "cd .agents/skills/pdf; /bin/cat ./SKILL.md | head",
            r"Get-Content -Raw C:\skills\pdf\SKILL.md",
        ] {
            assert_eq!(skills_read_by(script), ["pdf"], "{script}");
        }
        for script in [
            "ls pdf/SKILL.md",
            "cat a > pdf/SKILL.md",
            "sed -i s/a/b/ pdf/SKILL.md",
            "cat SKILL.md pdf/SKILL.md.bak",
        ] {
            assert!(skills_read_by(script).is_empty(), "{script}");
        }
    }

    #[test]
    fn a_prompt_loads_a_skill_by_its_whole_name() {
        assert!(is_loaded_by_prompt(Agent::Claude, "/kit:pdf merge", "pdf"));
        assert!(!is_loaded_by_prompt(Agent::Claude, "see /pdf", "pdf"));
        assert!(is_loaded_by_prompt(Agent::Codex, "Use $pdf.", "pdf"));
        assert!(!is_loaded_by_prompt(Agent::Codex, "Use $pdf-forms on pdf", "pdf"));
    }
}
