//! Small pieces that several pages use. maud escapes all that is put in them.

use std::fmt::Display;

use evoledger_engine::types::{Timestamp, VersionHash};
use evoledger_engine::views::{DriftReport, SkillStatus};
use evoledger_engine::worktree::DiskState;
use maud::{Markup, html};
use serde::Serialize;

use super::request::Params;
use crate::failure::Failure;
use crate::output::words::{self, word};
use crate::output::{Tone, escape};

pub(super) const PAGE_ROWS: usize = 50;
/// What a field that takes a moment suggests.
pub(super) const WHEN: &str = "Date, 7d or seq";

/// Returns a user's text with invisible characters spelled out.
pub(super) fn text(text: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join("\n")
}

fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// A value of a closed set, as a label.
pub(super) fn label(value: impl Serialize) -> String {
    capitalised(&word(value).replace('_', " "))
}

/// One of the engine's messages, with its commands as code.
pub(super) fn sentence(message: &str) -> Markup {
    // A name or an id keeps its case, and only common words start with a capital.
    const OPENERS: &str = "a an the there that this it its one no nothing policy only";
    let is_word = message
        .split(' ')
        .next()
        .is_some_and(|first| OPENERS.split(' ').any(|opener| opener == first));
    let message = text(&if is_word { capitalised(message) } else { message.to_owned() });
    html! {
        @for (index, part) in message.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
        @if !message.is_empty() && !message.ends_with('.') { "." }
    }
}

/// Renders each line of a hint as a sentence. A line starts with a verb, so it can be capitalised.
pub(super) fn hint(hint: &str) -> Markup {
    html! { @for line in hint.lines() { (sentence(&capitalised(line))) " " } }
}

/// Renders the periods in which the disk is known to have differed from the record. Several start
/// folded, because a ledger that follows git has one for almost every skill.
pub(super) fn drift(reports: &[DriftReport]) -> Markup {
    html! {
        @if !reports.is_empty() {
            details.notice.warn open[reports.len() == 1] {
                summary {
                    "The disk may have differed: " (words::count(reports.len(), "change"))
                    " outside the ledger"
                }
                @for report in reports { small { (text(&words::drift(report))) } }
            }
        }
    }
}

pub(super) fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Notice => "warn",
        Tone::Bad => "bad",
        Tone::Accent => "accent",
    }
}

pub(super) fn badge(tone: Tone, label: impl Display) -> Markup {
    html! { span class={ "badge " (class(tone)) } { (label.to_string()) } }
}

pub(super) fn notice(tone: Tone, message: &str) -> Markup {
    html! { p class={ "notice " (class(tone)) } { (sentence(message)) } }
}

pub(super) fn failure(failure: &Failure) -> Markup {
    html! {
        div.notice.bad role="alert" {
            p { b { (sentence(&failure.message)) } } p { (hint(&failure.hint)) }
        }
    }
}

pub(super) fn time(at: Timestamp) -> Markup {
    let local = words::time(at);
    html! {
        time datetime=(at.to_string()) title=(words::instant(at)) {
            (local.rsplit_once(':').map_or("", |(minutes, _)| minutes))
        }
    }
}

pub(super) fn version(hash: Option<VersionHash>) -> Markup {
    html! { @if let Some(hash) = hash { code.hash title=(hash.to_string()) { (hash.short()) } } }
}

/// A labelled text field of a filter.
pub(super) fn input(params: &Params, name: &str, label: &str, example: &str) -> Markup {
    html! {
        label {
            (label) input id=(name) name=(name) value=[params.get(name)] placeholder=(example)
            autocomplete="off";
        }
    }
}

/// A labelled choice of a filter, among values and their labels.
pub(super) fn select(
    params: &Params,
    name: &str,
    label: &str,
    options: impl IntoIterator<Item = (String, String)>,
) -> Markup {
    html! {
        label { (label) select id=(name) name=(name) {
            option value="" { "Any" }
            @for (value, label) in options {
                option value=(value) selected[params.get(name) == Some(&value)] { (text(&label)) }
            }
        } }
    }
}

/// How many rows come before the page that is asked for.
pub(super) fn skipped(params: &Params, rows: usize) -> usize {
    params.parse::<usize>("page").unwrap_or(1).saturating_sub(1).saturating_mul(rows)
}

pub(super) fn pager(params: &Params, page: &str, total: usize) -> Markup {
    let first = skipped(params, PAGE_ROWS);
    let params = params.with("notice", "");
    let number = first / PAGE_ROWS + 1;
    let last = total.min(first.saturating_add(PAGE_ROWS));
    html! {
        @if total > PAGE_ROWS {
            nav.pager aria-label="Pages" {
                @if number > 1 {
                    a.button
                        href=(params.with("page", (number - 1).min(total.div_ceil(PAGE_ROWS))).at(page)) {
                        "Newer"
                    }
                }
                span.faint { @if first < total { (first + 1) " to " (last) " of " } (total) }
                @if last < total {
                    a.button href=(params.with("page", number + 1).at(page)) { "Older" }
                }
            }
        }
    }
}

pub(super) fn on_disk(status: &SkillStatus) -> Markup {
    match status.state {
        DiskState::Clean => html! {},
        DiskState::LiveEdited => badge(Tone::Notice, "Edited by hand"),
        DiskState::Missing => badge(Tone::Bad, "Missing from disk"),
        DiskState::Untracked => badge(Tone::Notice, "Not on record"),
        other => badge(Tone::Notice, label(other)),
    }
}
