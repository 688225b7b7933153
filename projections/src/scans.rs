//! Other tools' scans. A scan belongs to a version, so proposing the same bytes again does not shed
//! its findings.

use evoledger_schemas::payload::ScanRecorded;
use evoledger_schemas::{BlobHash, ProseHash, Seq, VersionHash};
use serde::{Deserialize, Serialize};

use crate::{Candidate, State};

/// One scan of one version of a skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    /// The record that gave it.
    pub seq: Seq,
    /// The version that was scanned.
    pub version: VersionHash,
    /// The tool's name and its findings.
    pub findings: ProseHash,
    /// How many of the findings are high.
    pub high: u32,
    /// The scanner's own report.
    pub file: BlobHash,
}

impl State {
    /// The scans of a candidate's version, oldest first.
    pub fn scans_of(&self, candidate: &Candidate) -> impl Iterator<Item = &Scan> {
        let version = candidate.change.version;
        let file = self.files.get(candidate.change.skill.index());
        let scans = file.into_iter().flat_map(|file| file.scans.iter_from(0));
        scans.filter(move |scan| Some(scan.version) == version)
    }

    /// Whether policy wants a scan of a candidate, and it has none that counts. An agent could write
    /// a clean report itself, so its scans count only where its scores would.
    pub fn lacks_scan(&self, candidate: &Candidate) -> bool {
        let safeguards = self.safeguards_of(candidate);
        let counts = |scan: &Scan| {
            let signer = self.record_info(scan.seq).map(|(_, signer)| signer);
            signer.is_some_and(|signer| self.reporter(signer, candidate).is_none())
                && !self.is_compromised(scan.seq)
        };
        safeguards.require_scan
            && candidate.change.version.is_some()
            && !self.scans_of(candidate).any(counts)
    }

    pub(crate) fn add_scan(&mut self, seq: Seq, scan: &ScanRecorded) -> Option<()> {
        let ScanRecorded { skill, version, findings, high, file } = *scan;
        self.files.get_mut(skill.index())?.scans.push(Scan { seq, version, findings, high, file });
        Some(())
    }
}
