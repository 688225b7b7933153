//! One decision on a page.

use evoledger_engine::types::Action;
use evoledger_engine::views::AuditEntry;

use super::words::{self, flags, instant, word};
use super::{Page, Tone};

pub(crate) fn fields(page: &mut Page, entry: &AuditEntry) {
    let tone = if matches!(entry.action, Action::Override | Action::Record) {
        Tone::Notice
    } else {
        Tone::Plain
    };
    let of = entry
        .candidate
        .map(|id| format!(" of {id}"))
        .or(entry.episode.map(|id| format!(" in {id}")))
        .unwrap_or_default();
    let detail = entry.detail.as_ref().map_or(String::new(), |detail| format!(" ({detail})"));
    page.field("Decision", tone, format!("{}{of}{detail}", word(entry.action)));
    page.field("By", Tone::Plain, format!("{} ({})", entry.actor, word(entry.channel)));
    if let Some(claim) = &entry.claim {
        page.field("Author", Tone::Plain, entry.author.as_deref().unwrap_or_default());
        page.field("Reviewers", Tone::Plain, entry.approvers.join(", "));
        page.field("Source", Tone::Plain, claim);
        let what = if entry.action == Action::Import {
            "imported: the source's claims, and {} signed only for importing them"
        } else {
            "author, reviewers and source are {}'s claims"
        };
        page.field("Note", Tone::Notice, what.replace("{}", &entry.actor));
    } else if entry.approvers.len() > 1 {
        page.field("Approvers", Tone::Plain, entry.approvers.join(", "));
    }
    flags(entry).for_each(|flag| page.field("Note", Tone::Notice, flag));
    page.field("When", Tone::Plain, format!("{} (seq {})", instant(entry.at), entry.seq));
    if matches!(
        entry.action,
        Action::Approve | Action::Override | Action::AutoPromote | Action::Merge
    ) {
        let scorecard = entry.scorecard.map_or(String::new(), |seq| format!(", from seq {seq}"));
        page.field(
            "Verdict",
            Tone::Plain,
            words::verdict_at(entry).map_or("not scored".into(), |verdict| verdict + &scorecard),
        );
    }
    page.field("Reason", Tone::Plain, entry.reason.as_deref().unwrap_or_default());
}
