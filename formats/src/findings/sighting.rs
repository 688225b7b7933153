//! Telling what a change adds from what it only moves.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::BlobHash;

use super::Finding;
use super::version::{File, Version};

/// A match of a rule in one version. It becomes a finding if the old version lacks it.
pub(super) struct Sighting {
    /// What must be equal for two sightings to be of the same thing.
    pub(super) identity: BlobHash,
    pub(super) finding: Finding,
}

impl Sighting {
    pub(super) fn new(identity: &str, finding: Finding) -> Self {
        Self { identity: BlobHash::of(identity.as_bytes()), finding }
    }
}

/// Returns what `look` sees in the changed files of `new`, and nowhere in `old`. This suits text,
/// which says nothing new by being repeated.
pub(super) fn new_in_text(
    old: &Version<'_>,
    new: &Version<'_>,
    look: impl Fn(&File<'_>) -> Vec<Sighting>,
) -> Vec<Finding> {
    let seen: Vec<_> = new.changed_since(old).flat_map(&look).collect();
    if seen.is_empty() {
        return Vec::new();
    }
    let known: BTreeSet<_> = old.files.values().flat_map(&look).map(|old| old.identity).collect();
    seen.into_iter().filter(|new| !known.contains(&new.identity)).map(|new| new.finding).collect()
}

/// Returns the sightings of `new` that are left once each of `old` has accounted for one. This suits
/// settings, where a copy in a second file takes effect in a second place.
pub(super) fn surplus<'a>(
    old: impl IntoIterator<Item = &'a Sighting>,
    new: impl IntoIterator<Item = &'a Sighting>,
) -> Vec<&'a Sighting> {
    let mut unmatched: BTreeMap<BlobHash, BTreeMap<&str, usize>> = BTreeMap::new();
    for old in old {
        *unmatched.entry(old.identity).or_default().entry(&old.finding.file).or_default() += 1;
    }
    // Those that stayed in their file are matched first, so that the copy is the one reported.
    let mut left: Vec<_> = new.into_iter().collect();
    left.retain(|new| {
        let files = unmatched.get_mut(&new.identity);
        !take_one(files.and_then(|files| files.get_mut(new.finding.file.as_str())))
    });
    let mut moved: BTreeMap<_, usize> =
        unmatched.into_iter().map(|(identity, files)| (identity, files.values().sum())).collect();
    left.retain(|new| !take_one(moved.get_mut(&new.identity)));
    left
}

fn take_one(count: Option<&mut usize>) -> bool {
    let Some(count @ 1..) = count else { return false };
    *count -= 1;
    true
}
