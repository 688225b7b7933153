//! A candidate on a page.

use evoledger_engine::views::{CandidateDetail, CandidateSummary, EvidenceItem, Growth, Waiting};

use super::scorecard::{meaning, verdict_tone};
use super::words::{self, count, instant, optional, time, version, word};
use super::{Page, Tone};

/// Prints what a candidate is, where it came from, and the tokens and tools that it would add.
pub(crate) fn facts(page: &mut Page, detail: &CandidateDetail) {
    let candidate = &detail.summary;
    page.field("Cause", Tone::Bad, candidate.cause.as_deref().unwrap_or_default());
    page.field("Rule", Tone::Plain, candidate.rule);
    match candidate.verdict.zip(candidate.verdict_reason) {
        Some((verdict, why)) => page.field(
            "Verdict",
            verdict_tone(verdict),
            format!("{}: {}", words::verdict_of(candidate).unwrap_or_default(), meaning(why)),
        ),
        None => page.field("Verdict", Tone::Plain, "not scored"),
    }
    detail.broken_limits.iter().for_each(|limit| page.field("Limit", Tone::Bad, limit));
    if candidate.approvals_needed > 1 && candidate.status.is_pending() {
        let names = if candidate.approvers.is_empty() {
            String::new()
        } else {
            format!(": {}", candidate.approvers.join(", "))
        };
        page.field(
            "Approvals",
            Tone::Plain,
            format!("{} of {}{names}", candidate.approvers.len(), candidate.approvals_needed),
        );
    }
    if candidate.author_unknown {
        page.field("Written by", Tone::Plain, "unknown: the edit was found on disk");
    }
    let scope =
        candidate.personality.as_ref().map_or("shared".into(), |owner| format!("for {owner}"));
    page.field("Path", Tone::Plain, format!("{}/{} ({scope})", candidate.root, candidate.path));
    page.field(
        "Version",
        Tone::Plain,
        format!("{} to {}", version(candidate.base), version(candidate.hash)),
    );
    provenance(page, candidate, detail.rationale.as_deref(), &detail.evidence);
    page.field(
        "Episode",
        Tone::Plain,
        candidate.episode.map_or(String::new(), |id| id.to_string()),
    );
    for change in &detail.changes {
        let reasons: Vec<_> =
            change.addresses.iter().map(|why| format!("{} ({})", why.id, why.text)).collect();
        page.field("Change", Tone::Plain, format!("{}, for {}", change.change, reasons.join(", ")));
    }
    growth(page, &detail.growth);
    detail.scans.iter().for_each(|scan| page.field("Scanned by", Tone::Plain, scan));
    detail.warnings.iter().for_each(|warning| page.field("Warning", Tone::Notice, warning));
}

/// Prints a candidate's findings, and why their risk was accepted if it was.
pub(crate) fn findings(page: &mut Page, candidate: &CandidateSummary) {
    for finding in &candidate.findings {
        if finding.is_high() {
            page.field("High risk", Tone::Bad, finding);
        } else {
            page.field("Note", Tone::Notice, finding);
        }
    }
    page.field("Accepted", Tone::Notice, candidate.risk_accepted.as_deref().unwrap_or_default());
}

/// Returns the number of a candidate's findings, such as "1 high, 2 notes", unless it has none.
pub(crate) fn findings_count(candidate: &CandidateSummary) -> Option<(Tone, String)> {
    let high = candidate.findings.iter().filter(|finding| finding.is_high()).count();
    match (high, candidate.findings.len() - high) {
        (0, 0) => None,
        (0, notes) => Some((Tone::Notice, count(notes, "note"))),
        (high, 0) => Some((Tone::Bad, format!("{high} high"))),
        (high, notes) => Some((Tone::Bad, format!("{high} high, {}", count(notes, "note")))),
    }
}

/// The lines that a candidate adds and removes, such as "+3 -1".
pub(crate) fn size(waiting: &Waiting) -> String {
    format!("+{} -{}", waiting.lines_added, waiting.lines_removed)
}

/// A candidate's verdict, such as "accept +0.25", unless it has none.
pub(crate) fn verdict_with_gain(waiting: &Waiting) -> Option<(Tone, String)> {
    let gain = waiting.gain.map(|gain| format!(" {gain:+.2}")).unwrap_or_default();
    Some((verdict_tone(waiting.summary.verdict?), words::verdict_of(&waiting.summary)? + &gain))
}

/// What keeps one click from making a candidate live, beyond its verdict and findings.
pub(crate) fn remarks(waiting: &Waiting) -> impl Iterator<Item = (Tone, String)> {
    let CandidateSummary { status, approvers, approvals_needed, .. } = &waiting.summary;
    let whose = if waiting.approved_by_you { ", yours included" } else { "" };
    let approvals = (status.is_pending() && *approvals_needed > 1).then(|| {
        (Tone::Accent, format!("{} of {approvals_needed} approvals{whose}", approvers.len()))
    });
    let blocked =
        waiting.blocked.as_ref().map(|why| (Tone::Notice, format!("blocked, since {why}")));
    let rebased = waiting.rebased_as.map(|id| (Tone::Plain, format!("rebased already, as {id}")));
    [blocked, approvals, rebased].into_iter().flatten()
}

pub(crate) fn timeline(page: &mut Page, detail: &CandidateDetail) {
    let rows = detail.timeline.iter().map(|step| {
        let other = step.other.map_or(String::new(), |other| format!(" ({other})"));
        let event = word(step.event).replace('_', " ") + &other;
        [
            format!("seq {}", step.seq).into(),
            time(step.at).into(),
            step.actor.as_str().into(),
            event.into(),
            optional(step.reason.as_ref()),
        ]
    });
    page.table([""; 5], rows);
}

/// Who proposed a candidate, and from what.
pub(crate) fn provenance(
    page: &mut Page,
    candidate: &CandidateSummary,
    rationale: Option<&str>,
    evidence: &[EvidenceItem],
) {
    let author = &candidate.author;
    let origin = word(candidate.origin);
    page.field(
        "Proposed",
        Tone::Plain,
        format!("{} by {author}, from {origin}", instant(candidate.proposed_at)),
    );
    page.field("Rationale", Tone::Plain, rationale.unwrap_or_default());
    evidence.iter().for_each(|item| page.field("Evidence", Tone::Plain, words::evidence(item)));
}

fn growth(page: &mut Page, growth: &Growth) {
    let change = |before: u64, after: u64| {
        format!("{before} to {after} ({:+})", i128::from(after) - i128::from(before))
    };
    let mut tokens = format!("about {}", change(growth.tokens_before, growth.tokens_after));
    let totals = (growth.total_tokens_before, growth.total_tokens_after);
    if totals != (growth.tokens_before, growth.tokens_after) {
        tokens += &format!(" in SKILL.md, {} in all text files", change(totals.0, totals.1));
    }
    page.field("Tokens", Tone::Plain, tokens);
    for (tools, how) in [
        (&growth.new_required_tools, "requires"),
        (&growth.new_allowed_tools, "allows"),
        (&growth.new_automation, "runs"),
    ] {
        if !tools.is_empty() {
            page.field("New tools", Tone::Notice, format!("{how} {}", tools.join(", ")));
        }
    }
}
