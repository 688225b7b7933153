//! `replay.jsonl`, the evidence file with every answer that a replay got.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use evoledger_schemas::limits;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

/// The name under which a replay's transcript is kept as evidence.
pub const TRANSCRIPT: &str = "replay.jsonl";

/// Compresses a transcript with gzip for storage, so that the right answers in it do not turn up in
/// an agent's search.
pub fn pack_transcript(lines: &str) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(lines.as_bytes()).and_then(|()| packed.finish()).expect("a vector has room")
}

/// Returns the lines of a stored transcript, without those of the cases in `withheld`.
pub fn unpack_transcript(stored: Vec<u8>, withheld: &BTreeSet<String>) -> Vec<u8> {
    let mut lines = Vec::new();
    if GzDecoder::new(&stored[..]).take(limits::UNPACKED_BYTES).read_to_end(&mut lines).is_err() {
        // Format 1 stored it uncompressed.
        lines = stored;
    }
    let is_shown = |line: &&[u8]| {
        withheld.is_empty()
            || serde_json::from_slice::<Value>(line).is_ok_and(|line| {
                line["case"].as_str().is_some_and(|case| !withheld.contains(case))
            })
    };
    lines.split_inclusive(|byte| *byte == b'\n').filter(is_shown).flatten().copied().collect()
}
