//! Versions for the rules' tests.

use std::collections::BTreeMap;

use evoledger_schemas::{BlobHash, Manifest, Node};

use super::{Finding, Kind, in_change, new_automation};

/// Paths and contents. A path that ends in `*` is executable, and one that ends in `@` is a link.
pub(super) type Files<'a, T = &'a str> = &'a [(&'a str, T)];

#[derive(Default)]
struct Blobs(BTreeMap<BlobHash, Vec<u8>>);

impl Blobs {
    fn store(&mut self, files: Files<'_, impl AsRef<[u8]>>) -> Manifest {
        let entries = files.iter().map(|(path, content)| {
            let bytes = content.as_ref();
            let blob = BlobHash::of(bytes);
            self.0.insert(blob, bytes.to_vec());
            let node = if path.ends_with('@') {
                Node::Link(String::from_utf8(bytes.to_vec()).unwrap())
            } else {
                Node::File { blob, exec: path.ends_with('*') }
            };
            (path.trim_end_matches(['*', '@']).parse().unwrap(), node)
        });
        Manifest::new(entries.collect()).unwrap()
    }
}

/// Returns the findings of one kind about a change, as they are shown.
pub(super) fn found<T: AsRef<[u8]>>(
    kind: Kind,
    old: Files<'_, T>,
    new: Files<'_, T>,
) -> Vec<String> {
    let mut blobs = Blobs::default();
    let old = blobs.store(old);
    let new = blobs.store(new);
    let findings = in_change(&old, &new, |blob| blobs.0.get(&blob).cloned().ok_or(())).unwrap();
    findings.iter().filter(|finding| finding.kind == kind).map(Finding::to_string).collect()
}

/// Returns the findings of one kind about a new skill with one file.
pub(super) fn found_in(kind: Kind, path: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    found(kind, &[], &[(path, content)])
}

/// Returns the automation that a change adds.
pub(super) fn automation(old: Files<'_>, new: Files<'_>) -> Vec<String> {
    let mut blobs = Blobs::default();
    let old = blobs.store(old);
    let new = blobs.store(new);
    new_automation(&old, &new, |blob| blobs.0.get(&blob).cloned().ok_or(())).unwrap()
}

/// Returns `text` as various editors would save it.
pub(super) fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.into(),
        text.replace('\n', "\r\n").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}
