//! What a ledger stores, and how it is reached.

use std::sync::LazyLock;

use evoledger_ledger::{
    Address, Checkpoint, Cursor, Durability, FileStore, Proof, Signer, Store, git, open_alone,
    read_blob, without_passwords,
};
use evoledger_projections::{State, apply, authorise};
use evoledger_schemas::{BlobHash, Body, Event, Manifest};

/// The part of a line that comes before its body: the signature.
const BEFORE_BODY: usize = 145;

type Decoded = (Body, Vec<Event>);

fn decoded(line: &[u8]) -> Option<Decoded> {
    let body: Body =
        serde_json::from_slice(line.get(BEFORE_BODY..line.len().checked_sub(1)?)?).ok()?;
    let events = body.events.iter().map(|event| event.decode().ok()).collect::<Option<_>>()?;
    Some((body, events))
}

/// A key holder can sign anything. So the input takes the place of one record of a frozen ledger, with
/// no check of its signature, and the rules judge it and those after it.
pub(crate) fn records(input: &[u8]) {
    static LOGS: LazyLock<[Vec<Decoded>; 2]> = LazyLock::new(|| {
        ["format-1", "format-2"].map(|name| {
            let path =
                format!("{}/../fixtures/{name}/ledger/log.jsonl", env!("CARGO_MANIFEST_DIR"));
            std::fs::read(path).unwrap().split(|byte| *byte == b'\n').filter_map(decoded).collect()
        })
    });
    let input = input.trim_ascii_end();
    let _ = open_alone(input);
    let Some(changed) = decoded(input) else { return };
    let log = &LOGS[usize::from(changed.0.format > 1)];
    let signed = Signer::from_seed(&[0; 32]).sign(&log[0].0).unwrap();
    let mut state = State::default();
    for record in log {
        let (body, events) = if record.0.seq == changed.0.seq { &changed } else { record };
        let cursor = Cursor::after(state.head().as_ref(), &signed, Default::default());
        if authorise(&state, body, events).is_err() {
            break;
        }
        apply(&mut state, cursor, body, events);
    }
}

pub(crate) fn proofs(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let _ = (Checkpoint::parse(&text), Proof::parse(&text), Address::parse(&text));
    without_passwords(&text);
    git::entries(&"0".repeat(40), input);
    if let Ok(manifest) = Manifest::from_bytes(input) {
        assert_eq!(manifest.to_bytes(), input);
    }
}

pub(crate) fn pack(input: &[u8]) {
    let dir = tempfile::tempdir().unwrap();
    let packs = dir.path().join("blobs/packs");
    std::fs::create_dir_all(&packs).unwrap();
    std::fs::write(packs.join(format!("{}.pack", BlobHash::of(input))), input).unwrap();
    let store = FileStore::new(dir.path(), Durability::Unsynced);
    // An entry of the index starts with its blob's hash, and the last one is just before the trailer.
    for entry in input[..input.len().saturating_sub(16)].rchunks_exact(52).take(8) {
        let hash = BlobHash::from_bytes(*entry.first_chunk().unwrap());
        let _ = store.blobs_starting(entry[0]);
        if let Ok(blob) = read_blob(&store, hash) {
            assert_eq!(BlobHash::of(&blob), hash);
        }
    }
    let _ = store.salvage_packs();
}
