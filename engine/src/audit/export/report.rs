//! The audit view as an HTML report: one page with no script and no outside file.
//!
//! It has a header, a table of exceptions, a card for each decision about a skill, a table of the
//! other records, and the members' keys. The same rows always give the same bytes.

use std::collections::BTreeMap;
use std::io::Write;

use evoledger_formats::document::json_text;
use evoledger_formats::skill::FileDiff;
use evoledger_formats::text::visible;
use evoledger_projections::{Action, AuditRow, TimelineStepKind};
use evoledger_schemas::{Timestamp, VersionHash};
use maud::{Markup, PreEscaped, html};
use serde::Serialize;

use super::{Export, each_entry, each_row, unwritten};
use crate::error::Result;
use crate::project::Snapshot;
use crate::views::{
    AuditEntry, Scorecard, UseRow, audit_entry, diff_files, episode_summary, evidence_items,
    member_entries, pool_scorecards, use_rows,
};

pub(super) const REPORT_START: &str =
    "<!DOCTYPE html><html lang=\"en\" data-generator=\"evoledger\">";
const DIFF_LINES: usize = 300;
const TABLE_TEXT_CHARS: usize = 300;

const TABLE: &str = "<table><thead><tr><th>Seq</th><th>Time \
                     (UTC)</th><th>Who</th><th>What</th><th>Why</th></tr></thead><tbody>";

/// Writes the whole page. The rows are read once to count them, and once more for each section.
pub(crate) fn write_report(
    snapshot: &Snapshot<'_>,
    export: &Export,
    out: &mut dyn Write,
) -> Result<()> {
    let mut put = |markup: Markup| {
        out.write_all(markup.0.as_bytes()).and_then(|()| out.write_all(b"\n")).map_err(unwritten)
    };
    // `counts` has the number of entries in each of the three sections, in order.
    let mut kinds = BTreeMap::new();
    let mut counts = [0_u64; 3];
    each_entry(snapshot, export, |entry| {
        entry.exceptions.iter().for_each(|kind| *kinds.entry(*kind).or_insert(0_u64) += 1);
        counts[0] += u64::from(!entry.exceptions.is_empty());
        counts[1] += u64::from(has_card(&entry));
        counts[2] += u64::from(entry.exceptions.is_empty() && !has_card(&entry));
        Ok(())
    })?;
    put(html! { (PreEscaped(REPORT_START)) (report_front(snapshot, export)) })?;
    for (part, title) in ["Exceptions", "Decisions", "Other records"].into_iter().enumerate() {
        let is_table = part != 1 && counts[part] > 0;
        put(html! {
            h2 { (title) " (" (counts[part]) ")" }
            @if counts[part] == 0 { p.soft { "None in this selection." } }
            @if part == 0 {
                p { @for (kind, count) in &kinds { span.flag { (enum_label(kind)) ": " (count) } } }
            }
            @if is_table { (PreEscaped(TABLE)) }
        })?;
        let mut indices = 0..;
        each_row(snapshot, &export.filter, |snapshot, row| {
            let entry = audit_entry(snapshot, row)?;
            let index = indices.next().unwrap_or_default();
            match (part, entry.exceptions.is_empty(), has_card(&entry)) {
                (0, false, _) | (2, true, false) => put(table_row(&entry, index)),
                (1, _, true) => put(report_card(snapshot, row, &entry, index)?),
                _ => Ok(()),
            }
        })?;
        put(html! { @if is_table { (PreEscaped("</tbody></table>")) } })?;
    }
    if export.filter.with_use {
        put(use_table(&use_rows(snapshot, &export.filter)?))?;
    }
    put(html! { (report_back(snapshot)) (PreEscaped("</body></html>")) })
}

/// Renders the page's head, and the header that says which ledger and rows it covers.
fn report_front(snapshot: &Snapshot<'_>, export: &Export) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy"
            content="default-src 'none'; style-src 'unsafe-inline'";
            title { "Changes to agent skills, ledger " (export.ledger.short()) }
            style { (PreEscaped(include_str!("report.css"))) }
        }
        (PreEscaped("<body>"))
        h1 { "Changes to agent skills" }
        dl {
            dt { "Filter" } dd { (user_text(&export.filter.to_string())) }
            dt { "Rows" }
            dd {
                (export.rows)
                @if let Some((first, last)) = export.first_seq.zip(export.last_seq) {
                    ", from seq " (first) " to seq " (last)
                }
            }
            dt { "Ledger" } dd { code { (export.ledger) } }
            dt { "Head" } dd { code { (export.head) } }
            dt { "As of" }
            dd {
                "seq " (export.records)
                @if let Some(at) = snapshot.state.time(snapshot.state.seq()) { ", " (time(at)) " UTC" }
            }
        }
    }
}

/// Renders which versions the agents' sessions loaded, and where.
fn use_table(rows: &[UseRow]) -> Markup {
    html! {
        h2 { "Use" }
        p.soft { "Each row is the claim of the agent's key that is named in it." }
        table {
            thead { tr {
                @for title in ["Skill", "Version", "Machine", "Sessions", "From (UTC)", "To", "Claimed by"] {
                    th { (title) }
                }
            } }
            tbody { @for row in rows { tr {
                td { (user_text(&row.skill)) }
                td { code { (row.hash.short()) } @if !row.approved { " " span.flag { "not approved" } } }
                td { (user_text(&row.machine)) }
                td { (row.sessions) }
                td { (time(row.first)) }
                td { (time(row.last)) }
                td { (user_text(&row.claimed_by)) }
            } } }
        }
    }
}

/// Renders the table of members' keys, and the closing note.
fn report_back(snapshot: &Snapshot<'_>) -> Markup {
    html! {
        h2 { "Keys" }
        table {
            thead { tr { th { "Member" } th { "Roles" } th { "Valid" } th { "Ed25519 key" } } }
            tbody { @for member in member_entries(snapshot, ) { tr {
                td {
                    (user_text(&member.name))
                    @if let Some(owner) = &member.owner { div.soft { "of " (user_text(owner)) } }
                }
                td { (member.roles.iter().map(enum_label).collect::<Vec<_>>().join(", ")) }
                td {
                    "from seq " (member.since) @if let Some(until) = member.until { " to " (until) }
                    @if let Some(from) = member.compromised_from {
                        div { span.flag { "compromised from " (from) } }
                    }
                }
                td { code { (member.key) } }
            } } }
        }
        p.soft {
            "This page proves nothing by itself. Ask for it in a bundle, and check that with "
            code { "evoledger verify --bundle" } ". Times and channels are the signers' claims."
        }
    }
}

/// Renders the card for one decision: who made it, why, on what evidence, and the diff.
fn report_card(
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
    let files = match row.change.as_ref().filter(|change| change.base != change.version) {
        Some(change) => diff_files(
            content,
            &change.place,
            &content.manifest(change.base)?,
            &content.manifest(change.version)?,
        )?,
        None => Vec::new(),
    };
    let episode =
        row.episode.map(|id| episode_summary(snapshot, snapshot.episode(id)?)).transpose()?;
    let short =
        |version: Option<VersionHash>| version.map_or("none".into(), |version| version.short());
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
                dt { "Version" }
                dd {
                    code { (short(entry.base)) }
                    @if entry.base == entry.hash {
                        ", unchanged"
                    } @else {
                        " to " code { (short(entry.hash)) }
                    }
                }
            }
            @for file in &files { (diff(file)) }
        }
    })
}

/// Whether the entry is a decision about a skill, which gets a card of its own under "Decisions".
fn has_card(entry: &AuditEntry) -> bool {
    use Action::*;
    entry.skill.is_some()
        && matches!(
            entry.action,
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

/// Renders an entry as a table row. If the entry also has a card, the row links to it and a long
/// reason is cut short.
fn table_row(entry: &AuditEntry, index: usize) -> Markup {
    let reason = entry.reason.as_deref().unwrap_or_default();
    let who = if entry.approvers.len() > 1 && entry.claim.is_none() {
        entry.approvers.join(",\n")
    } else {
        entry.actor.clone()
    };
    let is_cut = has_card(entry) && reason.chars().count() > TABLE_TEXT_CHARS;
    html! {
        tr {
            td {
                @if has_card(entry) { a href={ "#row-" (index) } { (entry.seq) } }
                @else { (entry.seq) }
            }
            td { (time(entry.at)) }
            td { (user_text(&who)) }
            td { (enum_label(entry.action)) @if let Some(skill) = &entry.skill { " " b { (user_text(skill)) } } }
            td {
                (flags(entry))
                @if let Some(detail) = &entry.detail { div.soft { (user_text(detail)) } }
                @if let Some(claim) = claimed(entry) { div.soft { (claim) } }
                div {
                    @if is_cut {
                        (user_text(&reason.chars().take(TABLE_TEXT_CHARS).collect::<String>())) "…"
                    } @else {
                        (user_text(reason))
                    }
                }
            }
        }
    }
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

/// Renders the author and approvers that a merge or an import claims. No member has signed for
/// those.
fn claimed(entry: &AuditEntry) -> Option<Markup> {
    let claim = entry.claim.as_ref()?;
    let author = entry.author.as_deref().unwrap_or("no one named");
    let approvers = (!entry.approvers.is_empty())
        .then(|| format!(", approved by {}", entry.approvers.join(", ")));
    Some(user_text(&format!("by {author}{}; {claim}", approvers.unwrap_or_default())))
}

fn flags(entry: &AuditEntry) -> Markup {
    html! { @for exception in &entry.exceptions { span.flag { (enum_label(exception)) } } }
}

pub(crate) fn time(at: Timestamp) -> Markup {
    let text = at.to_string();
    html! { time datetime=(text) { (text[..10]) " " (text[11..19]) } }
}

/// Renders text that a user supplied, keeping its line breaks and making hidden characters visible.
fn user_text(text: &str) -> Markup {
    html! { span.said { (text.lines().map(visible).collect::<Vec<_>>().join("\n")) } }
}

/// Returns an enum's serialized name, with spaces in place of underscores.
fn enum_label(value: impl Serialize) -> String {
    json_text(&serde_json::to_value(value).unwrap_or_default()).replace('_', " ")
}
