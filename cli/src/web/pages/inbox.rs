//! Every candidate, grouped by what it waits for.

use crate::output::candidate::findings_count;

use std::collections::BTreeSet;

use evoledger_engine::types::Status;
use evoledger_engine::views::{CandidateSummary, MotionEntry};
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::scorecard::{meaning, verdict_tone};
use crate::output::words::{self, status_tone, word};
use crate::web::Site;
use crate::web::layout::View;
use crate::web::parts::{PAGE_ROWS, badge, input, label, pager, select, skipped, text, time};
use crate::web::routes::{Params, link};

/// Each group's key, its title, and how many of its rows the overview shows.
const GROUPS: [(&str, &str, usize); 4] = [
    ("review", "Needs review", PAGE_ROWS),
    ("replay", "Waiting for replay", PAGE_ROWS),
    ("promoted", "Promoted", 5),
    ("closed", "Closed", 5),
];

fn group(candidate: &CandidateSummary) -> &'static str {
    match candidate.status {
        Status::PendingReplay => "replay",
        Status::Promoted => "promoted",
        Status::Rejected | Status::RolledBack | Status::Invalid | Status::Replaced => "closed",
        _ => "review",
    }
}

fn is_wanted(candidate: &CandidateSummary, params: &Params) -> bool {
    let is = |name, value: &str| params.get(name).is_none_or(|wanted| wanted == value);
    let holds = |part: &str| {
        candidate.path.to_lowercase().contains(&part.to_lowercase())
            || candidate.id.to_string() == part
    };
    params.get("skill").is_none_or(holds)
        && is("author", &candidate.author)
        && is("origin", &word(candidate.origin))
        && is("verdict", &candidate.verdict.map_or("none".into(), word))
}

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let all = site.project.candidates()?;
    let is_filtered =
        ["skill", "author", "origin", "verdict"].iter().any(|name| params.get(name).is_some());
    let motions = if is_filtered { Vec::new() } else { site.project.motions()? };
    let groups = GROUPS.map(|(key, title, shown)| {
        let mut rows: Vec<_> =
            all.iter().rev().filter(|c| group(c) == key && is_wanted(c, params)).collect();
        rows.sort_by_key(|candidate| candidate.status == Status::Stale);
        let motions = if key == "review" { &motions[..] } else { &[] };
        (key, title, shown, rows.len() + motions.len(), rows, motions)
    });
    let chosen = params.get("group").filter(|key| GROUPS.iter().any(|group| group.0 == *key));
    let only = |key: &str| params.with("page", "").with("group", key).at("inbox");
    let present = |value: fn(&CandidateSummary) -> String| {
        all.iter()
            .map(value)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|value| (value.clone(), value))
    };
    let verdicts =
        [("accept", "Accept"), ("retest", "Retest"), ("reject", "Reject"), ("none", "Not scored")];

    let body = html! {
        h1 { "Inbox" }
        nav.tiles aria-label="Groups" { @for (key, title, _, count, ..) in &groups {
            a.tile href=(only(if chosen == Some(key) { "" } else { key }))
                aria-current=[(chosen == Some(key)).then_some("true")] {
                b { (count) } (title)
            }
        } }
        form.filters action="inbox" {
            input type="hidden" name="group" value=[chosen];
            (input(params, "skill", "Skill", "Any"))
            (select(params, "author", "Author", present(|c| c.author.clone())))
            (select(params, "origin", "Origin", present(|c| word(c.origin))))
            (select(params, "verdict", "Verdict", verdicts.map(|(value, label)| (value.into(), label.into()))))
            button { "Filter" }
            @if is_filtered || chosen.is_some() { a href="inbox" { "Clear" } }
        }
        @if all.is_empty() {
            p.notice {
                "No one has proposed a change yet. Try " code { "evoledger propose PATH" }
                ", or set an agent up with " code { "evoledger agent NAME" }
                "."
            }
        }
        @for (key, title, shown, count, rows, motions) in groups.iter().filter(|group| chosen.is_none_or(|key| key == group.0)) {
            @let (skip, take) = if chosen.is_some() { (skipped(params, PAGE_ROWS), PAGE_ROWS) } else { (0, *shown) };
            section id=(key) {
                h2 { (title) " " span.count { (count) } }
                @if *count == 0 { p.empty { "Nothing here." } } @else {
                    ul.list {
                        @for entry in *motions { (motion(entry)) }
                        @for candidate in rows.iter().skip(skip).take(take) { (row(candidate)) }
                    }
                }
                @if chosen.is_some() {
                    (pager(params, "inbox", rows.len()))
                } @else if rows.len() > take {
                    p.more { a href=(only(key)) { "All " (count) } }
                }
            }
        }
    };
    Ok(View::new("inbox", format!("Inbox ({})", groups[0].3), body))
}

pub(super) fn row(candidate: &CandidateSummary) -> Markup {
    let CandidateSummary { id, status, approvers, approvals_needed, .. } = candidate;
    html! {
        li {
            div {
                a.title href=(link("candidate", "id", id)) {
                    (text(&candidate.skill)) " " span.faint { (id.to_string()) }
                }
                small {
                    (label(candidate.kind)) " · " (candidate.root) "/" (text(&candidate.path))
                    " · by " (candidate.author) " · " (word(candidate.origin))
                    " · " (time(candidate.proposed_at))
                }
            }
            div.badges {
                @if let Some((tone, count)) = findings_count(candidate) { (badge(tone, count)) }
                @if let Some(why) = candidate.verdict_reason { small { (meaning(why)) } }
                @if status.is_pending() && *approvals_needed > 1 {
                    (badge(Tone::Accent, format!("{} of {approvals_needed} approvals", approvers.len())))
                }
                @if !status.is_pending() && *status != Status::Promoted {
                    (badge(status_tone(*status), label(status)))
                }
                (candidate.verdict.map_or_else(|| badge(Tone::Plain, "Not scored"), |verdict| badge(verdict_tone(verdict), format!("Verdict: {}", words::verdict_of(candidate).unwrap_or_default()))))
            }
        }
    }
}

fn motion(motion: &MotionEntry) -> Markup {
    html! {
        li {
            div {
                a.title href=(link("motion", "id", motion.id)) {
                    (motion.changes.first().map(|change| label(change.action)).unwrap_or_default()) " "
                        span.faint {
                        (motion.id.to_string())
                    }
                }
                small { "Motion by " (motion.author) " · " (time(motion.moved_at)) }
            }
            div.badges {
                (badge(Tone::Accent, format!("{} of {} agree", motion.approvers.len(), motion.needs)))
            }
        }
    }
}
