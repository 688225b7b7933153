//! Files that have become executable or binary, and links that lead out of the skill.

use std::collections::BTreeSet;

use super::finding::excerpt;
use super::version::{File, Version};
use super::{Finding, Kind};
use crate::skill::leads_outside;

pub(super) fn added(old: &Version<'_>, new: &Version<'_>) -> Vec<Finding> {
    let executables = newly(old, new, |file| file.is_executable)
        .map(|path| Finding::new(Kind::Executable, path, None, "a new executable file"));
    let binaries = newly(old, new, |file| file.is_binary)
        .map(|path| Finding::new(Kind::Binary, path, None, "a new binary file"));
    let links = new.links.iter().filter(|(path, target)| {
        old.links.get(*path) != Some(target) && leads_outside(path, target)
    });
    let links = links.map(|(path, target)| {
        let message = format!("a link out of the skill, to {}", excerpt(target));
        Finding::new(Kind::Link, path, None, message)
    });
    executables.chain(binaries).chain(links).collect()
}

/// The paths of the files that have a property, unless one with that path or that content had it.
fn newly<'a>(
    old: &'a Version<'_>,
    new: &'a Version<'_>,
    has: fn(&File<'_>) -> bool,
) -> impl Iterator<Item = &'a str> {
    let had = old.files.values().filter(|file| has(file));
    let (paths, digests): (BTreeSet<_>, BTreeSet<_>) =
        had.map(|file| (file.path, file.digest)).unzip();
    let is_new =
        move |file: &&File<'_>| !paths.contains(file.path) && !digests.contains(&file.digest);
    new.files.values().filter(move |file| has(file)).filter(is_new).map(|file| file.path)
}

#[cfg(test)]
mod tests {
    use super::super::testing::found;
    use super::Kind::{Binary, Executable, Link};

    #[test]
    fn a_file_is_noted_when_it_first_has_the_property() {
        for (kind, old, new, is_found) in [
            (Executable, ("a", "x"), ("a*", "x"), true),
            (Executable, ("a*", "x"), ("a*", "y"), false),
            (Executable, ("a*", "x"), ("b*", "x"), false),
            (Binary, ("a", "x"), ("a", "\0\x01"), true),
            (Binary, ("a", "\0\x02"), ("a", "\0\x01"), false),
            (Link, ("a", "x"), ("d/a@", "../../x"), true),
            (Link, ("a@", "../x"), ("a@", "/etc/x"), true),
            (Link, ("a@", "../x"), ("a@", "../x"), false),
            (Link, ("a", "x"), ("d/a@", "../x"), false),
        ] {
            assert_eq!(
                found(kind, &[old], &[new]).len(),
                usize::from(is_found),
                "{old:?} to {new:?}"
            );
        }
    }
}
