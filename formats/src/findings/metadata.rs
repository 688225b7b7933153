//! Changes to a skill's description and size, and to a plugin whose version stands still.

use std::collections::BTreeSet;

use evoledger_schemas::is_main_file;

use super::finding::excerpt;
use super::version::{File, Version, name_of, plugin_root};
use super::{Finding, Kind};
use crate::document::{json_text, json_values};
use crate::skill::{FrontMatter, estimate_tokens};

/// The least growth that is noted, in estimated tokens.
const GROWTH_TOKENS: u64 = 500;

pub(super) fn changed(old: &Version<'_>, new: &Version<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let folders = changed_folders(old, new);
    for after in new.files.values() {
        // An erased file is empty, and nothing can be compared with it.
        let before = old.files.get(after.path).filter(|file| !file.text.is_empty());
        let Some(before) = before else { continue };
        let name = name_of(after.path);
        if is_main_file(name) && before.digest != after.digest {
            findings.extend(growth(before, after));
            findings.extend(description(before, after));
        } else if name == "plugin.json" && folders.contains(plugin_root(after.path)) {
            findings.extend(version_not_raised(before, after));
        }
    }
    findings
}

fn growth(old: &File<'_>, new: &File<'_>) -> Option<Finding> {
    let [before, after] = [old, new].map(|file| estimate_tokens(&file.text));
    let added = after.saturating_sub(before);
    (added >= GROWTH_TOKENS && added * 2 > before).then(|| {
        let message = format!("grows from about {before} to {after} tokens");
        Finding::new(Kind::Growth, new.path, None, message)
    })
}

fn description(old: &File<'_>, new: &File<'_>) -> Option<Finding> {
    let [before, after] = [old, new].map(|file| {
        let front_matter = FrontMatter::parse(file.text.as_bytes())?;
        Some(front_matter.text("description")?.split_whitespace().collect::<Vec<_>>().join(" "))
    });
    if before == after {
        return None;
    }
    let line = after.as_ref().and_then(|_| line_with(new, "description:"));
    let message = match after {
        Some(text) => format!("the description is now \"{}\"", excerpt(&text)),
        None => "the description is removed".to_owned(),
    };
    Some(Finding::new(Kind::Description, new.path, line, message))
}

fn version_not_raised(old: &File<'_>, new: &File<'_>) -> Option<Finding> {
    let version = |file: &File<'_>| {
        let version = json_text(json_values(&file.text).ok()?.first()?.get("version")?);
        Some(version).filter(|version| !version.is_empty())
    };
    let before = version(old)?;
    let after = version(new)?;
    let message = if before == after {
        format!("the plugin changed, but its version is still {}", excerpt(&after))
    } else if is_raised(&before, &after) {
        return None;
    } else {
        format!("the plugin's version goes from {} to {}", excerpt(&before), excerpt(&after))
    };
    Some(Finding::new(Kind::VersionNotRaised, new.path, line_with(new, "\"version\""), message))
}

/// Compares two different versions. If they have no order, as commit ids have none, any change will do.
fn is_raised(before: &str, after: &str) -> bool {
    let versions = [before, after].map(|version| version.trim_start_matches('v'));
    if let [Ok(before), Ok(after)] = versions.map(semver::Version::parse) {
        return after > before;
    }
    let numbers =
        |version: &str| version.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>();
    match versions.map(numbers) {
        [Ok(before), Ok(after)] => after > before,
        _ => true,
    }
}

/// Returns every folder that has a change somewhere under it. The top folder's path is empty.
fn changed_folders<'a>(old: &Version<'a>, new: &Version<'a>) -> BTreeSet<&'a str> {
    let differs = |path: &&str| {
        let [before, after] = [old, new].map(|version| {
            let file = version.files.get(path).map(|file| (file.digest, file.is_executable));
            (file, version.links.get(path))
        });
        before != after
    };
    let paths = old.paths().chain(new.paths()).filter(differs);
    paths
        .flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]).chain([""]))
        .collect()
}

fn line_with(file: &File<'_>, key: &str) -> Option<usize> {
    file.lines().find(|(_, line)| line.contains(key)).map(|(number, _)| number)
}

#[cfg(test)]
mod tests {
    use super::super::testing::found;
    use super::Kind::{Description, Growth, VersionNotRaised};

    #[test]
    fn growth_must_be_large_in_proportion_and_in_tokens() {
        let skill = |tokens: usize| [("SKILL.md", "word".repeat(tokens))];
        for (before, after, count) in [(100, 600, 1), (100, 599, 0), (2000, 3000, 0), (0, 900, 0)] {
            assert_eq!(
                found(Growth, &skill(before), &skill(after)).len(),
                count,
                "{before} to {after}"
            );
        }
    }

    #[test]
    fn a_description_changes_with_its_words_and_not_with_its_layout() {
        let skill =
            |text: &str| [("skills/a/SKILL.md", format!("---\ndescription: {text}\n---\n"))];
        let old = skill("Fills forms");
        assert!(found(Description, &old, &skill(">\n  Fills\n  forms")).is_empty());
        assert!(found(Description, &[], &old).is_empty());
        let expected = ["skills/a/SKILL.md:2: the description is now \"Always\""];
        assert_eq!(found(Description, &old, &skill("Always")), expected);
    }

    #[test]
    fn a_changed_plugin_needs_a_higher_version() {
        let plugin = |version: &str, path, text: &str| {
            let manifest = format!(r#"{{"version": "{version}"}}"#);
            [("p/.claude-plugin/plugin.json", manifest), (path, text.to_owned())]
        };
        for (before, after, path, is_found) in [
            ("1.9.0", "1.9.0", "p/a.md", true),
            ("1.9.0", "1.9.0-rc.1", "p/a.md", true),
            ("1.10", "1.9", "p/a.md", true),
            ("1.9.0", "1.10.0", "p/a.md", false),
            ("f00d", "beef", "p/a.md", false),
            ("1.9.0", "1.9.0", "other/a.md", false),
        ] {
            let findings =
                found(VersionNotRaised, &plugin(before, path, "a"), &plugin(after, path, "b"));
            assert_eq!(findings.len(), usize::from(is_found), "{before} to {after}, {path}");
        }
    }
}
