//! The report's appendices: each decision about a skill in full, and then its diff.

use evoledger_formats::skill::FileDiff;
use evoledger_formats::text::visible;
use evoledger_projections::{Action, AuditRow, TimelineStepKind};
use maud::{Markup, html};

use super::words::{claimed, enum_label, flags, short, time, user_text};
use crate::error::Result;
use crate::project::Snapshot;
use crate::views::{
    AuditEntry, Scorecard, diff_files, episode_summary, evidence_items, pool_scorecards,
};

const DIFF_LINES: usize = 300;

/// Whether the entry is a decision about a skill, which gets a card of its own.
pub(super) fn has_card(row: &AuditRow) -> bool {
    use Action::*;
    row.change.is_some()
        && matches!(
            row.action,
            Approve
                | Override
                | AcceptRisk
                | AutoPromote
                | Merge
                | Reject
                | Rollback
                | Record
                | Drift
                | Archive
                | Restore
                | Retain
                | Repair
        )
}

/// Whether a row has a diff to show. An accepted risk shares that of its approval.
pub(super) fn has_diff(row: &AuditRow) -> bool {
    has_card(row)
        && row.action != Action::AcceptRisk
        && row.change.as_ref().is_some_and(|it| it.base != it.version)
}

/// Renders the card for one decision: who made it, why, and on what evidence.
pub(super) fn card(
    snapshot: &Snapshot<'_>,
    row: &AuditRow,
    entry: &AuditEntry,
    index: usize,
) -> Result<Markup> {
    let state = snapshot.state;
    let content = &snapshot.content;
    let candidate =
        row.candidate.filter(|_| row.action != Action::Rollback).and_then(|id| state.candidate(id));
    let steps = candidate.map(|candidate| state.timeline(candidate)).unwrap_or_default();
    let mut approvals = Vec::new();
    for seq in &row.approvals {
        let reason = steps
            .iter()
            .find(|step| step.seq == *seq && step.kind == TimelineStepKind::Seconded)
            .and_then(|step| step.reason);
        approvals.push((seq, snapshot.signer_of(*seq)?, content.optional_prose(reason)?));
    }
    let episode =
        row.episode.map(|id| episode_summary(snapshot, snapshot.episode(id)?)).transpose()?;
    Ok(html! {
        article id={ "row-" (index) } {
            h3 {
                "Seq " (entry.seq) ": " (enum_label(entry.action)) " "
                (user_text(entry.skill.as_deref().unwrap_or_default()))
                @if let Some(id) = entry.candidate { " (" (id) ")" } " " (flags(entry))
            }
            dl {
                dt { "Signed" }
                dd {
                    (user_text(&entry.actor)) ", " (time(entry.at)) " UTC, by " (enum_label(entry.channel))
                    @if let Some(at) = entry.claimed_at { "; it claimed " (time(at)) }
                }
                @if let Some(candidate) = candidate {
                    @let (mark, author) = snapshot.record_info(candidate.proposed)?;
                    dt { "Proposed" }
                    dd {
                        (user_text(author.name.as_str()))
                        @if let Some(owner) = &author.owner { ", of " (user_text(owner.as_str())) }
                        ", " (time(mark.at)) " UTC"
                    }
                }
                @for (seq, name, reason) in &approvals {
                    dt { "Approved" }
                    dd {
                        (user_text(name)) ", at seq " (seq)
                        @if let Some(reason) = reason { ": " (user_text(reason)) }
                    }
                }
                @if let Some(detail) = &entry.detail { dt { "How" } dd { (user_text(detail)) } }
                @if let Some(claim) = claimed(entry) { dt { "Claimed" } dd { (claim) } }
                @if let Some(reason) = &entry.reason { dt { "Reason" } dd { (user_text(reason)) } }
                @if let Some(episode) = &episode {
                    dt { "Request" } dd { (episode.id) ": " (user_text(&episode.objective)) }
                }
                @if let Some(candidate) = candidate {
                    @if let Some(rationale) = content.optional_prose(candidate.rationale)? {
                        dt { "Rationale" } dd { (user_text(&rationale)) }
                    }
                    @for item in evidence_items(snapshot, &candidate.evidence)? {
                        dt { "Drafted from" } dd { (user_text(&item.label)) }
                    }
                    dt { "Verdict then" }
                    dd {
                        @if let Some(verdict) = entry.verdict {
                            (verdict) @if let Some(seq) = entry.scorecard { ", from seq " (seq) }
                        } @else {
                            "None: it had not been scored"
                        }
                    }
                    @for card in pool_scorecards(snapshot, candidate)? { (evidence(&card)) }
                }
                @if let Some(review) = &entry.signed_off { dt { "Signed off" } dd { (user_text(&review.to_string())) } }
                dt { "Version" }
                dd {
                    (short(entry.base))
                    @if entry.base == entry.hash {
                        ", unchanged"
                    } @else {
                        " to " (short(entry.hash)) @if has_diff(row) { ", as " a href={ "#diff-" (index) } { "appendix B" } " shows" }
                    }
                }
            }
        }
    })
}

/// Renders what a decision changed, or would have.
pub(super) fn diffs(snapshot: &Snapshot<'_>, row: &AuditRow, index: usize) -> Result<Markup> {
    let Some(change) = &row.change else { return Ok(Markup::default()) };
    let content = &snapshot.content;
    let (base, version) = (content.manifest(change.base)?, content.manifest(change.version)?);
    Ok(html! {
        article id={ "diff-" (index) } {
            h3 {
                a href={ "#row-" (index) } { "Seq " (row.seq) } ": " (enum_label(row.action)) " "
                (user_text(change.place.name()))
            }
            @for file in &diff_files(content, &change.place, &base, &version)? { (diff(file)) }
        }
    })
}

fn diff(file: &FileDiff) -> Markup {
    let lines = file.patch.lines();
    html! {
        figure {
            figcaption {
                (user_text(&file.path)) " " span.soft {
                    (user_text(&[vec![enum_label(file.change)], file.notes.clone()].concat().join(", ")))
                }
            }
            pre {
                @for line in lines.clone().take(DIFF_LINES) {
                    @match line.chars().next() {
                        Some('+') => ins { (visible(line)) },
                        Some('-') => del { (visible(line)) },
                        Some('@') => small { (visible(line)) },
                        _ => span { (visible(line)) },
                    }
                }
                @if let Some(more @ 1..) = lines.count().checked_sub(DIFF_LINES) {
                    b { (more) " more lines are not shown. A bundle has the files." }
                }
            }
        }
    }
}

fn evidence(card: &Scorecard) -> Markup {
    html! {
        dt { @if card.audit.is_some() { "Locked test" } @else { "Evidence" } }
        dd {
            b { (card.verdict) }
            " (" (enum_label(card.reason)) ") under the " (enum_label(card.policy.rule)) " rule"
            @if let Some(agent) = &card.reporter { ", by " (agent) "'s own report" }
            @if let Some(mean) = card.mean {
                (format!(": gain {mean:+.3} ({:+.3} to {:+.3}) on {} cases", card.lower, card.upper, card.n))
            }
            @if let Some(model) = &card.model { ", with " (user_text(model)) }
            @for run in &card.runs {
                div.soft {
                    "seq " (run.seq) " by " (user_text(&run.actor))
                    @for file in &run.files {
                        ", " (user_text(&file.label))
                        @if let Some(blob) = file.blob { " " code { (blob.short()) } }
                    }
                    @if let Some(reason) = &run.reason { ": " (user_text(reason)) }
                }
            }
            @for caveat in card.broken_limits.iter().chain(&card.caveats) {
                div.soft { "Note: " (user_text(caveat)) }
            }
        }
    }
}
