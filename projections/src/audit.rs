//! The audit view: every decision, and every change to the rules of deciding.

use evoledger_schemas::payload::Change;
use evoledger_schemas::{Action, CandidateId, EpisodeId, MotionId, ProseHash, Seq};
use serde::{Deserialize, Serialize};

use crate::{CurrentVerdict, State};

/// One event of the audit view. Its actor and time are those of its record's [`crate::RecordInfo`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuditRow {
    /// The record.
    pub seq: Seq,
    /// What was done.
    pub action: Action,
    /// The skill that the row is about, with its versions before and after.
    pub change: Option<Change>,
    /// The candidate that the row is about.
    pub candidate: Option<CandidateId>,
    /// The episode that the row belongs to.
    pub episode: Option<EpisodeId>,
    /// The reason given.
    pub reason: Option<ProseHash>,
    /// What the other fields do not say, in words made from the event's structure.
    pub detail: Option<String>,
    /// The candidate's verdict at that moment, for an approval, a promotion or a rejection.
    pub standing: Option<CurrentVerdict>,
    /// The motion involved.
    pub motion: Option<MotionId>,
    /// For a promotion or a motion that was carried, the records of all who agreed to it.
    pub approvals: Vec<Seq>,
    /// Whether any of those who agreed is behind the candidate.
    pub self_approved: bool,
    /// The index of the imported fact, if the row is an import.
    pub fact: Option<usize>,
}

impl State {
    /// The rows from a record on, oldest first.
    pub fn audit_from(&self, seq: Seq) -> impl DoubleEndedIterator<Item = &AuditRow> {
        self.audit.iter_from(self.audit.partition_point(|row| row.seq < seq))
    }

    /// The rows of one record.
    pub fn rows_of(&self, seq: Seq) -> impl Iterator<Item = &AuditRow> {
        self.audit_from(seq).take_while(move |row| row.seq == seq)
    }

    /// The rows of the records from `first` to `last`, oldest first, and how many they are.
    pub fn audit_between(
        &self,
        first: Seq,
        last: Seq,
    ) -> (impl DoubleEndedIterator<Item = &AuditRow>, usize) {
        let start = self.audit.partition_point(|row| row.seq < first);
        let end = if last < self.seq() {
            self.audit.partition_point(|row| row.seq <= last)
        } else {
            self.audit.len()
        };
        ((start..end).filter_map(|index| self.audit.get(index)), end.saturating_sub(start))
    }
}
