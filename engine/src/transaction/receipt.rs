//! The receipt that every write returns: which record it appended, and what that record changed.

use evoledger_schemas::payload::CandidateReplaced;
use evoledger_schemas::{PatternId, RecordHash, Seq};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::project::Snapshot;
use crate::views::{
    AuditEntry, CandidateSummary, EpisodeSummary, MotionEntry, audit_entry, candidate_summary,
    episode_summary, motion_entry,
};

/// What a write did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The record that was appended, or the last one if there was nothing to record.
    pub seq: Seq,
    /// Whether that record is this request's.
    pub recorded: bool,
    /// Whether the request had been made before, so that this is its first result.
    pub repeated: bool,
    /// The record's rows of the audit view.
    pub entries: Vec<AuditEntry>,
    /// The candidates that it proposed, decided, or put in the place of others, as they stand now.
    pub candidates: Vec<CandidateSummary>,
    /// The stale candidates that it closed, each with the one that takes its place.
    pub replaced: Vec<CandidateReplaced>,
    /// The episode that it is a step of, as that stands now.
    #[serde(rename = "in_episode")]
    pub episode: Option<EpisodeSummary>,
    /// The motion that it made or answered, as that stands now.
    #[serde(rename = "in_motion")]
    pub motion: Option<MotionEntry>,
    /// The pattern that it wrote or withdrew.
    pub pattern: Option<PatternId>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// Builds the receipt for the record at `recorded`. `None` means that there was nothing to record.
pub(crate) fn receipt_for(snapshot: &Snapshot<'_>, recorded: Option<Seq>) -> Result<Receipt> {
    let head = snapshot.state.head().ok_or_else(Error::inconsistent)?;
    let seq = recorded.unwrap_or(head.seq);
    let ours = |record: Seq| Some(record) == recorded;
    let rows: Vec<_> = snapshot.state.audit_from(seq).take_while(|row| ours(row.seq)).collect();
    let scored = snapshot.state.scorecard(seq).filter(|_| ours(seq) && rows.is_empty());
    let replaced: Vec<_> = snapshot.state.replaced_in(seq).filter(|_| ours(seq)).cloned().collect();
    let twins = replaced.iter().filter_map(|it| snapshot.state.candidate(it.by));
    let decided = rows
        .iter()
        .filter_map(|row| row.candidate)
        .chain(scored.map(|card| card.recorded.candidate))
        .chain(twins.filter(|twin| twin.proposed != seq).map(|twin| twin.id));
    let mut decided: Vec<_> = decided.filter_map(|id| snapshot.state.candidate(id)).collect();
    decided.dedup_by_key(|candidate| candidate.id);
    let proposed = snapshot.state.candidates_from(seq).take_while(|c| ours(c.proposed));
    let mark = recorded.map(|seq| snapshot.record_info(seq)).transpose()?.map(|(mark, _)| mark);
    let episode = mark.and_then(|mark| snapshot.state.episode(mark.episode?));
    Ok(Receipt {
        ledger: head.ledger,
        episode: episode.map(|episode| episode_summary(snapshot, episode)).transpose()?,
        pattern: mark.and_then(|mark| mark.pattern),
        motion: mark
            .and_then(|mark| snapshot.state.motion(mark.motion?))
            .map(|motion| motion_entry(snapshot, motion))
            .transpose()?,
        seq,
        recorded: recorded.is_some(),
        repeated: false,
        entries: rows.iter().map(|row| audit_entry(snapshot, row)).collect::<Result<_>>()?,
        candidates: proposed
            .chain(decided)
            .map(|c| candidate_summary(snapshot, c))
            .collect::<Result<_>>()?,
        replaced,
        warnings: Vec::new(),
    })
}
