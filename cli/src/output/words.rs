//! How the engine's values read on a page.

use evoledger_engine::types::Verdict;

pub(crate) use evoledger_formats::message::quoted;
use std::fmt::Display;

use chrono::{DateTime, Local};
use evoledger_engine::types::{Action, Finding, Status, Timestamp, VersionHash};
use evoledger_engine::views::{
    AuditEntry, CandidateSummary, DriftReport, EvidenceItem, Exception, Moment, SkillRef,
};
use serde::Serialize;

use super::{Span, Tone};

/// A value of a closed set, spelled as in JSON, so that people and programs use the same words.
pub(crate) fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|json| json.as_str().map(str::to_owned))
        .unwrap_or_default()
}

fn local(at: Timestamp, format: &str) -> String {
    let time = DateTime::from_timestamp_millis(at.millis()).unwrap_or_default();
    time.with_timezone(&Local).format(format).to_string()
}

/// Formats a local time in a form that `--at` accepts.
pub(crate) fn time(at: Timestamp) -> String {
    local(at, "%Y-%m-%d %H:%M:%S")
}

/// Formats a local time with its UTC offset, for a time that is shown outside a table.
pub(crate) fn instant(at: Timestamp) -> String {
    local(at, "%Y-%m-%d %H:%M:%S%:z")
}

pub(crate) fn moment(moment: Moment) -> String {
    let record =
        if moment.seq.0 == 0 { "imported history".into() } else { format!("seq {}", moment.seq) };
    format!("{} ({record})", instant(moment.at))
}

pub(crate) fn version(hash: Option<VersionHash>) -> String {
    hash.map_or("none".into(), |hash| hash.short())
}

/// The text, or an empty cell.
pub(crate) fn optional(value: Option<impl Display>) -> Span {
    value.map_or_else(|| "".into(), Span::from)
}

pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns a skill's root and path. The cell is empty if `all` the skills are directly in one root,
/// since the name is then enough.
pub(crate) fn location<'a>(skill: &SkillRef, mut all: impl Iterator<Item = &'a SkillRef>) -> Span {
    let plain = all.all(|other| other.root == skill.root && !other.path.contains('/'));
    optional((!plain).then(|| format!("{}/{}", skill.root, skill.path)))
}

pub(crate) fn action(action: Action) -> Span {
    let tone = match action {
        Action::Approve
        | Action::AutoPromote
        | Action::Merge
        | Action::Retain
        | Action::Repaired => Tone::Good,
        Action::Override
        | Action::AcceptRisk
        | Action::Record
        | Action::Drift
        | Action::Amend
        | Action::Void
        | Action::Exclude => Tone::Notice,
        Action::Reject | Action::Rollback => Tone::Bad,
        _ => Tone::Plain,
    };
    tone.of(word(action))
}

pub(crate) fn status_tone(status: Status) -> Tone {
    match status {
        Status::Promoted => Tone::Good,
        Status::PendingReview => Tone::Accent,
        Status::Stale | Status::RolledBack => Tone::Notice,
        Status::Invalid | Status::Rejected => Tone::Bad,
        _ => Tone::Plain,
    }
}

pub(crate) fn drift(report: &DriftReport) -> String {
    let (after, seen) = (moment(report.after), moment(report.seen));
    format!("{} changed outside the ledger between {after} and {seen}", report.skill)
}

pub(crate) fn evidence(item: &EvidenceItem) -> String {
    item.blob.map_or(item.label.clone(), |blob| format!("{} (file {})", item.label, blob.short()))
}

/// Returns what is exceptional about an audit entry, beyond what its action says.
pub(crate) fn flags(entry: &AuditEntry) -> impl Iterator<Item = String> {
    let flags = entry.exceptions.iter().filter_map(|exception| match exception {
        Exception::AgentReport => Some("unchecked by anyone else".into()),
        Exception::SelfApproval => Some("self-approved".into()),
        Exception::CompromisedKey => Some("rests on a compromised key".into()),
        _ => None,
    });
    flags.chain(entry.signed_off.as_ref().map(|review| format!("signed off by {}", review.actor)))
}

/// Returns the details of an audit entry other than who did what and why.
pub(crate) fn facts(entry: &AuditEntry) -> Vec<String> {
    let verdict = verdict_at(entry).map(|verdict| format!("verdict {verdict}"));
    let claimed = entry.claimed_at.map(|at| format!("signed as of {}", time(at)));
    let author =
        entry.claim.as_ref().and(entry.author.as_ref()).map(|author| format!("by {author}"));
    let claim = entry.claim.as_ref().map(|claim| {
        let mut claim = claim.clone();
        claim.commit.take_if(|_| entry.action == Action::Import);
        claim.at.take_if(|at| *at == entry.happened_at());
        claim.to_string()
    });
    let approvers = (entry.approvers.len() > usize::from(entry.claim.is_none()))
        .then(|| format!("approved by {}", entry.approvers.join(" and ")));
    [
        verdict,
        entry.detail.clone(),
        claimed,
        author,
        approvers,
        claim.filter(|text| !text.is_empty()),
    ]
    .into_iter()
    .flatten()
    .chain(flags(entry))
    .collect()
}

/// Returns a verdict, marked if it rests only on an agent's own report.
pub(crate) fn verdict(verdict: Verdict, is_reported: bool) -> String {
    if is_reported { format!("{verdict} (agent's report)") } else { verdict.to_string() }
}

/// What stands in for the verdict `retest` where the review rule leaves the decision to a person.
pub(crate) const NO_OBJECTION: &str = "no objection";

/// Returns a candidate's verdict in words, if it has one.
pub(crate) fn verdict_of(candidate: &CandidateSummary) -> Option<String> {
    Some(match candidate.verdict_reason? {
        Finding::NeedsReview => NO_OBJECTION.into(),
        reason => verdict(reason.verdict(), candidate.reported),
    })
}

/// Returns the verdict that a decision was made on. Only the review rule approves on a `retest`.
pub(crate) fn verdict_at(entry: &AuditEntry) -> Option<String> {
    Some(match (entry.verdict?, entry.action) {
        (Verdict::Retest, Action::Approve | Action::Merge) => NO_OBJECTION.into(),
        (said, _) => verdict(said, entry.exceptions.contains(&Exception::AgentReport)),
    })
}
