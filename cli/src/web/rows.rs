//! The rows that several pages list: candidates, and entries of the audit view.

use evoledger_engine::Seq;
use evoledger_engine::types::Action;
use evoledger_engine::views::{AuditEntry, CandidateSummary, SkillRef};
use evoledger_formats::message::without_address;
use maud::{Markup, html};

use super::parts::{badge, label, text, time};
use super::request::{Params, link};
use crate::output::Tone;
use crate::output::candidate::findings_count;
use crate::output::scorecard::verdict_tone;
use crate::output::words::{self, facts, status_tone, word};

/// How many of an imported commit's skills its row names.
const SKILLS_NAMED: usize = 4;

/// What a candidate is, and who proposed it when.
pub(super) fn byline(candidate: &CandidateSummary) -> Markup {
    html! {
        (label(candidate.kind)) " · " (candidate.root) "/" (text(&candidate.path))
        " · by " (candidate.author) " · " (word(candidate.origin)) " · " (time(candidate.proposed_at))
    }
}

/// A candidate in a list that only leads to it.
pub(super) fn candidate(candidate: &CandidateSummary) -> Markup {
    let CandidateSummary { id, status, .. } = candidate;
    html! {
        li {
            div {
                a.title href=(link("candidate", "id", id)) { (text(&candidate.skill)) " " span.faint { (id.to_string()) } }
                small { (byline(candidate)) }
            }
            div.badges {
                @if let Some((tone, count)) = findings_count(candidate) { (badge(tone, count)) }
                @if let Some((verdict, said)) = candidate.verdict.zip(words::verdict_of(candidate)) {
                    (badge(verdict_tone(verdict), format!("Verdict: {said}")))
                }
                (badge(status_tone(*status), label(status)))
            }
        }
    }
}

/// A skill's root and path, which name it even if it has no id.
pub(super) fn place(skill: &SkillRef) -> String {
    format!("{}/{}", skill.root, skill.path)
}

/// The address of the difference that a record or an imported commit made.
fn change_link(entry: &AuditEntry) -> Option<String> {
    if let Some(claim) = entry.claim.as_ref().filter(|_| entry.action == Action::Import) {
        return claim
            .commit
            .as_ref()
            .filter(|_| !claim.skills.is_empty())
            .map(|id| link("commit", "id", id));
    }
    let skill = entry.skill_id.filter(|_| entry.seq > Seq::FIRST && entry.base != entry.hash)?;
    let is_live = !matches!(
        entry.action,
        Action::Reject | Action::Drift | Action::Second | Action::AcceptRisk
    );
    let span = Params::default().with("from", entry.seq.previous()).with("to", entry.seq);
    is_live.then(|| span.with("skill", skill).at("compare"))
}

/// Rows of the audit view.
pub(super) fn decisions(entries: &[AuditEntry], with_skill: bool) -> Markup {
    html! {
        table.rows {
            thead { tr {
                th { "When" } th { "Who" } th { "Action" } @if with_skill { th { "Skill" } }
                th.wide { "Why" } th { "See" }
            } }
            tbody { @for entry in entries { (decision(entry, with_skill)) } }
        }
    }
}

fn decision(entry: &AuditEntry, with_skill: bool) -> Markup {
    let import = entry.claim.as_ref().filter(|_| entry.action == Action::Import);
    let commit =
        import.filter(|claim| !claim.skills.is_empty()).and_then(|claim| claim.commit.as_ref());
    let is_exception = entry.failed_controls().next().is_some();
    html! {
        tr {
            td.tight {
                (time(entry.happened_at()))
                small { @match commit {
                    Some(id) => { "commit " code { (id[..7]) } },
                    None => a href=(link("skills", "at", entry.seq)) { "seq " (entry.seq.0) },
                } }
            }
            @match import {
                Some(claim) => td.who-wrote {
                    (text(entry.author.as_deref().map_or("No one named", without_address)))
                    small { "says " (word(claim.source)) }
                },
                None => td.tight { (entry.actor) small { (word(entry.channel)) } },
            }
            td {
                @if import.is_some() { (badge(Tone::Plain, "Imported")) } @else { (badge(words::action(entry.action).tone, label(entry.action))) }
                @if is_exception { small.tight {
                    a href=(link("exception", "id", entry.seq)) { @if entry.signed_off.is_some() { "signed off" } @else { "exception" } }
                } }
            }
            @if with_skill { td.name { (skills(entry)) } }
            td.wide {
                div.prose.clamped[import.is_some()] { (text(entry.reason.as_deref().unwrap_or_default())) }
                small { @match import {
                    Some(claim) => { "Imported by " (entry.actor) " at seq " (entry.seq.0) ". " (text(claim.note.as_deref().unwrap_or_default())) },
                    None => (text(&facts(entry).join(" · "))),
                } }
            }
            td.tight.links {
                @if let Some(id) = entry.candidate { a href=(link("candidate", "id", id)) { (id.to_string()) } }
                @if let Some(id) = entry.episode { a href=(link("episode", "id", id)) { (id.to_string()) } }
                @if let Some(id) = entry.motion { a href=(link("motion", "id", id)) { (id.to_string()) } }
                @if let Some(address) = change_link(entry) { a href=(address) { "diff" } }
            }
        }
    }
}

fn skills(entry: &AuditEntry) -> Markup {
    let imported = entry.claim.as_ref().map_or(&[][..], |claim| &claim.skills);
    html! {
        @if let Some((id, name)) = entry.skill_id.zip(entry.skill.as_ref()) {
            a href=(link("skill", "id", id)) { (text(name)) }
            small { (text(&[&entry.root, &entry.path].map(|part| part.as_deref().unwrap_or_default()).join("/"))) }
        } @else {
            @for skill in imported.iter().take(SKILLS_NAMED) {
                div { a href=(link("skill", "id", place(skill))) { (text(&skill.name)) } }
            }
            @if imported.len() > SKILLS_NAMED { small { "and " (imported.len() - SKILLS_NAMED) " more" } }
        }
    }
}
