//! The report's tables: of rows, of skills, policies and keys, of use, and of the controls that the
//! evidence bears on.

use evoledger_formats::message::without_address;
use evoledger_projections::{AuditRow, State};
use evoledger_schemas::Seq;
use maud::{Markup, html};

use super::appendices::has_card;
use super::words::{claimed, clipped, enum_label, flags, short, time, user_text};
use crate::project::Snapshot;
use crate::views::{AuditEntry, UseRow, member_entries};

/// How much of a reason a row shows, if its card has all of it.
const REASON_CHARS: usize = 300;

/// Each kind of evidence, with what it bears on in SOC 2, ISO/IEC 42001 and the EU AI Act.
const CONTROLS: [[&str; 4]; 5] = [
    [
        "Each change, with its author, approver, reason and diff",
        "CC8.1 change management",
        "A.6.2.5 deployment",
        "Art. 17(1)(a) managing modifications",
    ],
    [
        "Scorecards, made before a change went live",
        "CC8.1 testing changes",
        "A.6.2.4 verification and validation",
        "Art. 17(1)(d) test and validation",
    ],
    [
        "People, their roles and keys, and changes to those",
        "CC6.2, CC6.3 granting and removing access",
        "A.3.2 roles and responsibilities",
        "Art. 17(1)(m) accountability",
    ],
    [
        "The signed log, and what sessions loaded",
        "CC7.2 monitoring",
        "A.6.2.8 event logs",
        "Art. 12 and 26(6) logs",
    ],
    [
        "Exceptions, their sign-offs, and rollbacks",
        "CC4.2 deficiencies",
        "A.6.2.6 operation and monitoring",
        "Art. 14 human oversight",
    ],
];

/// Renders a row of the audit view. If it has a card, it links to that.
pub(super) fn table_row(row: &AuditRow, entry: &AuditEntry, index: usize) -> Markup {
    let reason = entry.reason.as_deref().unwrap_or_default();
    let is_imported = row.fact.is_some();
    let who = match &entry.author {
        Some(author) if is_imported => without_address(author).to_owned(),
        _ if entry.approvers.len() > 1 && entry.claim.is_none() => entry.approvers.join(",\n"),
        _ => entry.actor.clone(),
    };
    let skills = entry.skills_in_words();
    html! {
        tr {
            td { @if has_card(row) { a href={ "#row-" (index) } { (entry.seq) } } @else { (entry.seq) } }
            td { (time(entry.happened_at())) }
            td { (user_text(&who)) }
            td { (enum_label(entry.action)) " " b { (user_text(&skills)) } }
            td {
                (flags(entry))
                @if let Some(detail) = &entry.detail { div.soft { (user_text(detail)) } }
                @if let Some(claim) = claimed(entry).filter(|_| !is_imported) { div.soft { (claim) } }
                div { (user_text(&clipped(reason, if has_card(row) || is_imported { REASON_CHARS } else { usize::MAX }))) }
                @if let Some(review) = &entry.signed_off { div.reviewed { "Signed off by " (user_text(&review.to_string())) } }
            }
        }
    }
}

/// Renders every skill and policy at the two ends of the period.
pub(super) fn ends(state: &State, bounds: [Seq; 2]) -> Markup {
    let skills = state.skills().iter().filter_map(|skill| {
        let [old, new] =
            bounds.map(|seq| state.period_at(skill.id, seq).filter(|it| it.version.is_some()));
        Some((&new.or(old)?.place, old.and_then(|it| it.version), new.and_then(|it| it.version)))
    });
    let mut skills: Vec<_> = skills.collect();
    skills.sort();
    html! {
        h2 { "Skills and policy" }
        table {
            thead { tr { th { "Skill" } th { "At the start" } th { "At the end" } } }
            tbody { @for (place, old, new) in skills { tr {
                td { (user_text(&place.to_string())) }
                td { (short(old)) }
                td { @if old == new { span.soft { "the same" } } @else { (short(new)) } }
            } } }
        }
        dl { @for (title, seq) in ["Policy at start", "Policy at end"].into_iter().zip(bounds) {
            dt { (title) }
            dd {
                @let policies = state.policies_at(seq);
                @if policies.is_empty() { "The default" }
                @for (pattern, policy) in policies { div { (user_text(&format!("{pattern}: {policy}"))) } }
            }
        } }
    }
}

pub(super) fn controls() -> Markup {
    html! {
        h2 { "What this evidence bears on" }
        table.controls {
            thead { tr { th { "Evidence" } th { "SOC 2" } th { "ISO/IEC 42001" } th { "EU AI Act" } } }
            tbody { @for row in CONTROLS { tr { @for cell in row { td { (cell) } } } } }
        }
        p.soft {
            "This says where to look, for changes to skills alone. It is no claim of compliance, and the "
            "Act's articles bind only high-risk systems. Check each reference against your own copy."
        }
    }
}

/// Renders which versions the agents' sessions loaded, and where.
pub(super) fn use_table(rows: &[UseRow]) -> Markup {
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

/// Renders the table of members' keys.
pub(super) fn keys(snapshot: &Snapshot<'_>) -> Markup {
    html! {
        h2 { "Keys" }
        table {
            thead { tr { th { "Member" } th { "Roles" } th { "Valid" } th { "Ed25519 key" } } }
            tbody { @for member in member_entries(snapshot) { tr {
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
        p.soft { "Confirm with the people named that these keys are theirs. Times and channels are the signers' claims." }
    }
}
