//! What is wrong with a skill. Real collections break the Agent Skills rules, so these only warn.

use evoledger_schemas::payload::Defect;
use evoledger_schemas::{Form, MAIN_FILE, Manifest, Node, Place};

use super::front_matter::FrontMatter;
use crate::gene::Gene;
use crate::message::listed;
use crate::sequence::closest;
use crate::text::{decode_as_saved, decode_lossy, has_crlf};

const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1024;
/// The keys that change how a skill loads if they are misspelt. Every agent has further keys of its
/// own, so any other key passes.
const VITAL_KEYS: &[&str] = &["name", "description", "allowed-tools", "disable-model-invocation"];

/// Something that may keep an agent from loading a skill as its author meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The problem in words that are the same for every skill that has it.
    pub kind: String,
    /// The problem in this skill.
    pub text: String,
}

impl Problem {
    fn new(kind: &str, text: String) -> Self {
        Self { kind: kind.into(), text }
    }
}

impl<T: Into<String>> From<T> for Problem {
    fn from(text: T) -> Self {
        let text = text.into();
        Self { kind: text.clone(), text }
    }
}

/// Returns the defect that keeps a draft from ever going live, if it has one.
pub fn find_defect(manifest: &Manifest, main_file: Option<&[u8]>, form: Form) -> Option<Defect> {
    let blank = |bytes: &[u8]| decode_lossy(bytes).trim().is_empty();
    match main_file {
        None if manifest.entries().is_empty() => Some(Defect::Empty),
        None if manifest.main_file().is_none() && !form.may_hold_skills() => {
            Some(Defect::NoSkillFile)
        }
        Some(bytes) if blank(bytes) => Some(Defect::Empty),
        Some(bytes) if form != Form::File && FrontMatter::parse(bytes).is_none() => {
            Some(Defect::NoFrontMatter)
        }
        _ => None,
    }
}

/// Returns a defect in words, for a message.
pub fn describe_defect(defect: Defect) -> &'static str {
    match defect {
        Defect::Empty => "the draft is empty",
        Defect::NoSkillFile => "the folder has no SKILL.md",
        Defect::NoFrontMatter => "SKILL.md does not begin with front matter between two --- lines",
    }
}

/// Returns everything that may keep an agent from loading a skill as its author meant.
pub fn lint(manifest: &Manifest, main_file: Option<&[u8]>, place: &Place) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some((path, _)) = manifest.main_file().filter(|(path, _)| path.as_str() != MAIN_FILE) {
        problems.push(format!("{path} should be called {MAIN_FILE}, in upper case").into());
    }
    problems.extend(find_defect(manifest, main_file, place.form).map(|defect| match defect {
        Defect::Empty => "it is empty".into(),
        other => Problem::from(describe_defect(other)),
    }));
    if let Some(bytes) = main_file {
        problems.extend(encoding_problems(bytes).map(Problem::from));
        problems.extend(Gene::problems_in(bytes).into_iter().map(Problem::from));
        problems.extend(FrontMatter::parse(bytes).iter().flat_map(|f| field_problems(f, place)));
    }
    let outward = manifest.entries().iter().filter_map(|(path, node)| match node {
        Node::Link(target) => leads_outside(path.as_str(), target).then_some(path),
        Node::File { .. } => None,
    });
    let outward = listed(outward);
    if !outward.is_empty() {
        let kind = "it has links to outside itself, and what is behind them is not on record";
        problems.push(Problem::new(kind, format!("{kind}: {outward}")));
    }
    problems
}

/// Whether a link at `path` in a skill, with this target, leads out of the skill.
pub fn leads_outside(path: &str, target: &str) -> bool {
    let depth = target.split('/').try_fold(path.matches('/').count(), |depth, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    target.starts_with('/') || depth.is_none()
}

fn encoding_problems(bytes: &[u8]) -> impl Iterator<Item = &'static str> {
    let checks = [
        (bytes.starts_with("\u{feff}".as_bytes()), "it starts with a byte order mark (BOM)"),
        (str::from_utf8(bytes).is_err(), "it is not UTF-8"),
        (has_crlf(&decode_as_saved(bytes)), "it has CRLF line endings"),
    ];
    checks.into_iter().filter_map(|(found, problem)| found.then_some(problem))
}

fn field_problems(front: &FrontMatter, place: &Place) -> Vec<Problem> {
    let mut problems = Vec::new();
    let unquoted = |lines: &[String]| {
        let quoting = ['"', '\'', '|', '>', '[', '{'];
        lines.first().is_some_and(|first| !first.is_empty() && !first.starts_with(quoting))
    };
    if front.after_blank_lines {
        problems.push("blank lines come before its front matter".into());
    }
    if let Some(error) = &front.yaml_error {
        let has_colon = |line: &String| line.contains(": ") || line.ends_with(':');
        let colon =
            front.typed.iter().find(|(_, lines)| unquoted(lines) && lines.iter().any(has_colon));
        problems.push(match colon {
            Some((key, _)) => {
                format!("its {key} has an unquoted colon, which is not valid YAML").into()
            }
            None => {
                let kind = "its front matter may be misread";
                Problem::new(kind, format!("{kind}: {error}"))
            }
        });
    }

    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    match front.text("name") {
        None if place.form != Form::File => problems.push("its front matter has no name".into()),
        Some(name) if name != place.name() => {
            let holder = if place.form == Form::File { "file" } else { "folder" };
            let text = format!("its name, {name:?}, is unlike its {holder}'s");
            problems.push(Problem::new(&format!("its name is unlike its {holder}'s"), text));
        }
        Some(name) if name.chars().count() > NAME_CHARS || !name.split('-').all(is_word) => {
            problems.push(
                format!(
                    "its name should be at most {NAME_CHARS} lower-case letters, digits and hyphens"
                )
                .into(),
            );
        }
        _ => {}
    }
    match front.text("description").map(|text| text.chars().count()) {
        None => problems.push("its front matter has no description".into()),
        Some(length) if length > DESCRIPTION_CHARS => {
            let over = format!("over the limit of {DESCRIPTION_CHARS}");
            let text = format!("its description has {length} characters, {over}");
            problems.push(Problem::new(&format!("its description is {over} characters"), text));
        }
        Some(_) => {}
    }
    let wrapped = |lines: &Vec<String>| lines.len() > 1 && !lines[0].starts_with(['|', '>']);
    if front.typed.get("description").is_some_and(wrapped) {
        problems.push(
            "its description is wrapped over several lines, which some agents cannot read".into(),
        );
    }
    for key in front.keys().filter(|key| !VITAL_KEYS.contains(key)) {
        let meant = closest(key, VITAL_KEYS, 0.9);
        // `disallowed-tools` is a key of its own.
        if let Some(meant) = meant.filter(|_| !key.starts_with("disallowed")) {
            problems.push(format!("its front matter has {key}, which may mean {meant}").into());
        }
    }
    problems
}
