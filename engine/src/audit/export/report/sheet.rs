//! The report's first sheet, which stands alone. Every list on it is cut to fit, and says where the
//! rest is.

use evoledger_projections::{Action, Member, State};
use evoledger_schemas::Seq;
use evoledger_schemas::payload::Role;
use maud::{Markup, html};

use super::super::{Export, ExportFormat};
use super::summary::{LISTED, Summary};
use super::words::{clipped, enum_label, time, user_text};
use crate::error::Result;
use crate::project::Snapshot;
use crate::views::AuditEntry;

const LINE_CHARS: usize = 110;

/// Whether a member is of some kind.
type Belongs = fn(&Member) -> bool;

/// The records after which the period starts and ends. A ledger that began in the period starts
/// with what it adopted.
pub(super) fn bounds(state: &State, export: &Export) -> [Seq; 2] {
    let (first, last) = export.filter.records(state);
    [first.previous().max(Seq::FIRST).min(last), last]
}

pub(super) fn first_sheet(
    snapshot: &Snapshot<'_>,
    export: &Export,
    summary: &Summary,
) -> Result<Markup> {
    let state = snapshot.state;
    let [start, end] = bounds(state, export);
    Ok(html! {
        section.sheet {
            h1 { "Changes to agent skills" }
            (scope(snapshot, export)?)
            div.pair { div { (counts(export, summary)) } div { @if end >= Seq::FIRST { (in_force(state, start, end)) } } }
            h2 { "Exceptions: " (summary.exception_rows()) ", of which " (summary.signed_off) " signed off" }
            (exceptions(summary))
            (ungated_at(state, export.filter.records(state).0.previous()))
            @let (changes, count) = &summary.governance;
            h2 { "Changes to policy and people: " (count) }
            table.brief { @for entry in changes {
                (line(entry, html! { (enum_label(entry.action)) }, entry.detail.as_deref()))
            } }
            @if *count > changes.len() { p.soft { "The rest are under " a href="#administration" { "Administration" } "." } }
        }
    })
}

fn scope(snapshot: &Snapshot<'_>, export: &Export) -> Result<Markup> {
    let (state, filter) = (snapshot.state, &export.filter);
    let (began, founder) = snapshot.record_info(Seq::FIRST)?;
    let (first, last) = filter.records(state);
    let as_of = state.time(state.seq()).unwrap_or(began.at);
    let from = filter.since.or(state.time(first)).unwrap_or(as_of);
    let to = filter.until.or(state.time(last)).unwrap_or(as_of);
    // A bundle's report must come out the same wherever it is checked, and no name is on record.
    let folder = snapshot.project.dir().file_name().filter(|_| export.format == ExportFormat::Html);
    let roots = state.roots_at(last.max(Seq::FIRST)).map(|root| root.path.as_str());
    Ok(html! {
        dl {
            dt { "Project" }
            dd {
                @if let Some(name) = folder { b { (user_text(&name.to_string_lossy())) } ". " }
                "Skills in " (user_text(&clipped(&Vec::from_iter(roots).join(", "), LINE_CHARS)))
                ", on a ledger that " (user_text(founder.name.as_str())) " began on " (time(began.at))
            }
            dt { "Period" }
            dd { (time(from)) " to " (time(to)) " UTC" @if first <= last { ", which is seq " (first) " to " (last) }
                @if to < began.at { b { ". The ledger began after this period, and knows nothing of it but imports" } }
                @else if from < began.at { b { ". The ledger covers it only from " (time(began.at)) } }
                @if to > as_of { b { ". The records end at " (time(as_of)) } }
            }
            dt { "Filter" }
            dd {
                (user_text(&filter.to_string()))
                @if filter.picks_rows() { b { ". The counts and lists of rows are of that part alone" } }
            }
            dt { "Verified" }
            dd {
                "All " (export.records) " records, up to " (time(as_of)) ", are in order, unchanged, signed by a member "
                "and allowed by the rules then in force. Only a checkpoint that you kept shows that they were "
                "not all rewritten, and only " code { "evoledger verify --bundle" } " vouches for this page."
            }
            dt { "Ledger" } dd { code { (export.ledger) } }
            dt { "Head" } dd { code { (export.head) } }
        }
    })
}

fn counts(export: &Export, summary: &Summary) -> Markup {
    html! {
        h2 { "What happened" }
        table.counts {
            thead { tr { th {} th { "Rows" } th { "Exceptions" } } }
            tbody { @for (class, [rows, exceptions]) in &summary.classes {
                tr { td { (class.title()) } td { (rows) } td { (exceptions) } }
            } }
            tfoot { tr { td { "All rows" } td { (export.rows) } td { (summary.exception_rows()) } } }
        }
        p.soft {
            "Distinct edits that bypassed the gate: " (summary.bypasses.count())
            ". Approved by their author or the agent's owner: " (summary.self_approved) "."
        }
    }
}

/// Renders the skills, people and policy at the two ends of the period.
fn in_force(state: &State, start: Seq, end: Seq) -> Markup {
    let version = |id, seq| state.period_at(id, seq).and_then(|period| period.version);
    let versions = Vec::from_iter(
        state.skills().iter().map(|it| (version(it.id, start), version(it.id, end))),
    );
    let count = |is: fn(bool, bool, bool) -> bool| {
        versions.iter().filter(|(old, new)| is(old.is_some(), new.is_some(), old != new)).count()
    };
    let members = |seq: Seq, role: Belongs| {
        let current = state
            .all_members()
            .iter()
            .filter(|it| it.since <= seq && it.until.is_none_or(|until| until > seq));
        let names = Vec::from_iter(current.filter(|it| role(it)).map(|it| it.name.as_str()));
        if names.is_empty() { "none".into() } else { clipped(&names.join(", "), LINE_CHARS) }
    };
    let policy = |seq| {
        let all = state.policies_at(seq);
        let mut lines = Vec::from_iter(
            all.iter()
                .take(2)
                .map(|(pattern, policy)| clipped(&format!("{pattern}: {policy}"), LINE_CHARS)),
        );
        lines.extend((all.len() > 2).then(|| format!("and {} more", all.len() - 2)));
        lines.extend(
            all.iter()
                .all(|(pattern, _)| pattern.as_str() != "*")
                .then(|| format!("By default: {}", evoledger_schemas::Policy::default())),
        );
        lines.join("\n")
    };
    let roles: [(_, Belongs); 3] = [
        ("Admins", |it| it.roles.contains(&Role::Admin)),
        ("Reviewers", |it| it.is_person() && !it.roles.contains(&Role::Admin)),
        ("Agents, jobs", |it| !it.is_person()),
    ];
    let both = |title: &str, old: String, new: String| {
        html! {
            tr {
                th { (title) }
                @if old == new { td colspan="2" { (user_text(&old)) span.soft { " (at both)" } } } @else { td { (user_text(&old)) } td { (user_text(&new)) } }
            }
        }
    };
    html! {
        h2 { "What was in force" }
        table.ends {
            thead { tr { th {} th { "At the start" } th { "At the end" } } }
            tbody {
                tr {
                    th { "Skills" }
                    td { (count(|old, _, _| old)) }
                    td {
                        (count(|_, new, _| new)) ": " (count(|old, new, _| new && !old)) " added, "
                        (count(|old, new, _| old && !new)) " removed, " (count(|old, new, differs| old && new && differs)) " changed"
                    }
                }
                @for (title, role) in roles { (both(title, members(start, role), members(end, role))) }
                (both("Policy", policy(start), policy(end)))
            }
        }
    }
}

fn exceptions(summary: &Summary) -> Markup {
    html! {
        @if summary.exceptions.is_empty() { p { "No control failed in these rows." } }
        p { @for (kind, count) in &summary.failed { span.flag { (enum_label(kind)) ": " (count) @if *count == 1 { " row" } @else { " rows" } } } }
        table.brief { @for entry in &summary.exceptions {
            @let what = html! {
                (enum_label(entry.action)) " " b { (user_text(entry.skill.as_deref().unwrap_or_default())) }
                @if let Some(review) = &entry.signed_off { span.soft { ", signed off by " (user_text(&review.actor)) } }
            };
            (line(entry, what, entry.reason.as_deref().or(entry.detail.as_deref())))
        } }
        @if summary.exception_rows() > LISTED as u64 {
            p.soft { "The rest are under " a href="#exceptions" { "Exceptions" } "." }
        }
    }
}

/// Renders the hand edits that were live after the record `seq`. Their own rows are before the period.
fn ungated_at(state: &State, seq: Seq) -> Markup {
    let edits = state.skills().iter().filter_map(|skill| {
        let period = state.in_force(skill.id, state.period_at(skill.id, seq)?)?;
        let is_ungated = period.action == Action::Record && period.version.is_some();
        is_ungated.then(|| format!("{} (seq {})", period.place.name(), period.seq))
    });
    let edits = Vec::from_iter(edits);
    html! { @if !edits.is_empty() {
        p {
            b { "Earlier hand edits that were still live at the start: " (edits.len()) ". " }
            (user_text(&clipped(&edits.join(", "), LINE_CHARS)))
        }
    } }
}

fn line(entry: &AuditEntry, what: Markup, why: Option<&str>) -> Markup {
    let why = why.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    html! {
        tr {
            td { "seq " (entry.seq) }
            td { (entry.at.to_string()[..10]) }
            td { (user_text(&entry.actor)) }
            td { (what) }
            td { (user_text(&clipped(&why, LINE_CHARS))) }
        }
    }
}
