//! What is wrong with a skill. Real collections break the Agent Skills rules, so these only warn.

use evoledger_schemas::payload::Defect;
use evoledger_schemas::{Form, MAIN_FILE, Manifest, Place};

use super::front_matter::FrontMatter;
use crate::gene::Gene;
use crate::message::listed;
use crate::text::{decode_as_saved, decode_lossy, has_crlf};

const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1024;
const KNOWN_KEYS: &[&str] = &[
    "name",
    "description",
    "license",
    "compatibility",
    "metadata",
    "allowed-tools",
    "required_tools",
];

/// Returns the defect that keeps a draft from ever going live, if it has one.
pub fn find_defect(manifest: &Manifest, main_file: Option<&[u8]>, form: Form) -> Option<Defect> {
    let blank = |bytes: &[u8]| decode_lossy(bytes).trim().is_empty();
    match main_file {
        None if manifest.entries().is_empty() => Some(Defect::Empty),
        None if manifest.main_file().is_none() => Some(Defect::NoSkillFile),
        Some(bytes) if blank(bytes) => Some(Defect::Empty),
        Some(bytes) if form == Form::Folder && FrontMatter::parse(bytes).is_none() => {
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

/// Returns a warning for everything that may keep an agent from loading a skill as its author
/// meant.
pub fn lint(manifest: &Manifest, main_file: Option<&[u8]>, place: &Place) -> Vec<String> {
    let mut problems = Vec::new();
    if let Some((path, _)) = manifest.main_file().filter(|(path, _)| path.as_str() != MAIN_FILE) {
        problems.push(format!("{path} should be called {MAIN_FILE}, in upper case"));
    }
    problems.extend(find_defect(manifest, main_file, place.form).map(|defect| match defect {
        Defect::Empty => "it is empty".into(),
        other => describe_defect(other).into(),
    }));
    match main_file {
        Some(bytes) => {
            problems.extend(encoding_problems(bytes).map(String::from));
            problems.extend(Gene::problems_in(bytes));
            problems
                .extend(FrontMatter::parse(bytes).iter().flat_map(|f| field_problems(f, place)));
        }
        None if manifest.main_file().is_some() => {
            problems.push(format!("{MAIN_FILE} is a link, so the text behind it is not on record"));
        }
        None => {}
    }
    problems
}

fn encoding_problems(bytes: &[u8]) -> impl Iterator<Item = &'static str> {
    let checks = [
        (bytes.starts_with("\u{feff}".as_bytes()), "it starts with a byte order mark (BOM)"),
        (str::from_utf8(bytes).is_err(), "it is not UTF-8"),
        (has_crlf(&decode_as_saved(bytes)), "it has CRLF line endings"),
    ];
    checks.into_iter().filter_map(|(found, problem)| found.then_some(problem))
}

fn field_problems(front: &FrontMatter, place: &Place) -> Vec<String> {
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
            Some((key, _)) => format!("its {key} has an unquoted colon, which is not valid YAML"),
            None => format!("its front matter may be misread: {error}"),
        });
    }

    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase())
    };
    match front.text("name") {
        None if place.form == Form::Folder => problems.push("its front matter has no name".into()),
        Some(name) if name != place.name() => {
            let holder = if place.form == Form::Folder { "folder" } else { "file" };
            problems.push(format!("its name, {name:?}, is unlike its {holder}'s"));
        }
        Some(name) if name.chars().count() > NAME_CHARS || !name.split('-').all(is_word) => {
            problems.push(format!(
                "its name should be at most {NAME_CHARS} lower-case letters, digits and hyphens"
            ));
        }
        _ => {}
    }
    match front.text("description").map(|text| text.chars().count()) {
        None => problems.push("its front matter has no description".into()),
        Some(length) if length > DESCRIPTION_CHARS => {
            problems.push(format!(
                "its description has {length} characters, over the limit of {DESCRIPTION_CHARS}"
            ));
        }
        Some(_) => {}
    }
    let wrapped = |lines: &Vec<String>| lines.len() > 1 && !lines[0].starts_with(['|', '>']);
    if front.typed.get("description").is_some_and(wrapped) {
        problems.push(
            "its description is wrapped over several lines, which some agents cannot read".into(),
        );
    }
    let unknown: Vec<_> = front.keys().filter(|key| !KNOWN_KEYS.contains(key)).collect();
    if !unknown.is_empty() {
        problems.push(format!("its front matter has unknown keys ({})", listed(unknown)));
    }
    problems
}
