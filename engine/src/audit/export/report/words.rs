//! The small pieces that every section of the report uses.

use evoledger_formats::document::json_text;
use evoledger_formats::text::visible;
use evoledger_schemas::{Timestamp, VersionHash};
use maud::{Markup, html};
use serde::Serialize;

use crate::views::{AuditEntry, Exception};

/// Renders the author and approvers that a merge or an import claims. No member has signed for
/// those.
pub(super) fn claimed(entry: &AuditEntry) -> Option<Markup> {
    let claim = entry.claim.as_ref()?;
    let author = entry.author.as_deref().unwrap_or("no one named");
    let approvers = (!entry.approvers.is_empty())
        .then(|| format!(", approved by {}", entry.approvers.join(", ")));
    Some(user_text(&format!("by {author}{}; {claim}", approvers.unwrap_or_default())))
}

/// Renders a row's failed controls, and more faintly its self-approval. Its action says the rest.
pub(super) fn flags(entry: &AuditEntry) -> Markup {
    html! {
        @for failed in entry.failed_controls() { span.flag { (enum_label(failed)) } }
        @if entry.exceptions.contains(&Exception::SelfApproval) { span.flag.mild { "self-approved" } }
    }
}

pub(super) fn short(version: Option<VersionHash>) -> Markup {
    html! { @match version { Some(version) => code { (version.short()) }, None => span.soft { "none" } } }
}

/// Returns `text` with at most `chars` characters of it.
pub(super) fn clipped(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub(super) fn time(at: Timestamp) -> Markup {
    let text = at.to_string();
    html! { time datetime=(text) { (text[..10]) " " (text[11..19]) } }
}

/// Renders text that a user supplied, keeping its line breaks and making hidden characters visible.
pub(super) fn user_text(text: &str) -> Markup {
    html! { span.said { (text.lines().map(visible).collect::<Vec<_>>().join("\n")) } }
}

/// Returns an enum's serialized name, with spaces in place of underscores.
pub(super) fn enum_label(value: impl Serialize) -> String {
    json_text(&serde_json::to_value(value).unwrap_or_default()).replace('_', " ")
}
