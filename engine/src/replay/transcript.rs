//! `replay.jsonl`, the evidence file with every answer that a replay got.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use evoledger_schemas::{SkillId, limits};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::Result;
use crate::context::Context;

pub(crate) const TRANSCRIPT: &str = "replay.jsonl";

/// It is stored in gzip, so that the right answers in it do not turn up in an agent's search.
pub(super) fn packed(lines: &str) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(lines.as_bytes()).and_then(|()| packed.finish()).expect("a vector has room")
}

impl Context<'_> {
    /// The lines of a stored transcript that this reader may see.
    pub(crate) fn transcript(&self, skill: SkillId, stored: Vec<u8>) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        if GzDecoder::new(&stored[..]).take(limits::UNPACKED_BYTES).read_to_end(&mut lines).is_err()
        {
            // Format 1 stored it as it was.
            lines = stored;
        }
        let cases = self.state.cases(skill).zip(self.labels(skill)?);
        let withheld: BTreeSet<_> =
            cases.filter(|(case, _)| self.is_withheld(case)).map(|(_, label)| label).collect();
        let is_shown = |line: &&[u8]| {
            withheld.is_empty()
                || serde_json::from_slice::<Value>(line).is_ok_and(|line| {
                    line["case"].as_str().is_some_and(|case| !withheld.contains(case))
                })
        };
        Ok(lines
            .split_inclusive(|byte| *byte == b'\n')
            .filter(is_shown)
            .flatten()
            .copied()
            .collect())
    }
}
