//! The change behind a line, on a page.

use evoledger_formats::message::without_address;
use std::collections::BTreeMap;

use evoledger_engine::types::Action;
use evoledger_engine::views::Provenance;

use super::Page;
use super::words::{action, time};

/// Names a change in the way that `revert` takes it.
pub(crate) fn change_id(change: &Provenance) -> String {
    match (change.action, change.candidate, &change.commit) {
        (Action::Import, _, Some(commit)) => format!("git:{}", &commit[..8]),
        (Action::Rollback, ..) | (_, None, _) => format!("seq:{}", change.seq),
        (_, Some(id), _) => id.to_string(),
    }
}

/// Whoever answers for a change: those who approved it, or the author of an imported commit.
pub(crate) fn person(change: &Provenance) -> String {
    match &change.author {
        Some(author) if change.action == Action::Import => without_address(author).to_owned(),
        _ if !change.approvers.is_empty() => change.approvers.join(", "),
        _ => change.actor.clone(),
    }
}

/// The first line of the reason for a change, or else of its candidate's rationale.
pub(crate) fn reason(change: &Provenance) -> &str {
    let text = change.reason.as_deref().or(change.rationale.as_deref());
    text.and_then(|text| text.lines().next()).unwrap_or_default()
}

/// Adds a table with each of these changes once, the latest first.
pub(crate) fn changes<'a>(page: &mut Page, all: impl Iterator<Item = &'a Provenance>) {
    let distinct: BTreeMap<_, _> = all.map(|it| ((it.at, it.seq, change_id(it)), it)).collect();
    let rows = distinct.into_iter().rev().map(|((at, _, id), change)| {
        [
            id.into(),
            time(at).into(),
            person(change).into(),
            action(change.action),
            reason(change).into(),
        ]
    });
    page.table(["CHANGE", "TIME", "BY", "HOW", "REASON"], rows);
}
