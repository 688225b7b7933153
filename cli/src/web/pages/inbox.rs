//! All that waits for a person, in the order in which to work through it.

use std::collections::BTreeSet;

use evoledger_engine::evidence::Replay;
use evoledger_engine::types::Status;
use evoledger_engine::views::{EpisodeSummary, MotionEntry, Waiting};
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::output::candidate::{findings_count, remarks, verdict_with_gain};
use crate::output::words::word;
use crate::output::{Tone, story};
use crate::web::forms::{Button, choices, hidden, reason};
use crate::web::jobs::ReplayState;
use crate::web::layout::View;
use crate::web::parts::{PAGE_ROWS, badge, class, input, label, select, skipped, text, time};
use crate::web::queue::{self, FILTERS, group, is_listed, is_wanted};
use crate::web::request::{Params, link};
use crate::web::rows;
use crate::web::site::Site;

const GROUPS: [(&str, &str); 3] =
    [("review", "To review"), ("replay", "Without evidence"), ("stale", "Stale")];
/// How many decided candidates the inbox ends with.
const DECIDED_SHOWN: usize = 5;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    if params.get("group") == Some("decided") {
        return decided(site, params);
    }
    let filters = params.only(&FILTERS).with("queue", "");
    let all = site.project.triage()?;
    let listed = Vec::from_iter(all.iter().filter(|it| is_listed(it, params)));
    let (motions, episodes) = (site.project.motions()?, site.project.episodes_for_person()?);
    let latest = site.project.decided(0, DECIDED_SHOWN)?;
    let body = html! {
        h1 { "Inbox" }
        nav.tiles aria-label="Groups" { @for (key, title) in GROUPS {
            @let is_chosen = params.get("group") == Some(key);
            a.tile href=(filters.with("group", if is_chosen { "" } else { key }).at("inbox")) aria-current=[is_chosen.then_some("true")] {
                b { (all.iter().filter(|it| group(&it.summary) == key && is_wanted(&it.summary, params)).count()) } (title)
            }
        } }
        @if motions.len() + episodes.len() > 0 {
            section #others {
                h2 { "Motions and episodes " span.count { (motions.len() + episodes.len()) } }
                ul.list { @for it in &motions { (motion(it)) } @for it in &episodes { (episode(it)) } }
            }
        }
        section #waiting {
            h2 { "Candidates " span.count { (listed.len()) } }
            @if !all.is_empty() { (filter_form(&filters, &all)) }
            @if all.is_empty() && latest.is_empty() {
                p.empty {
                    "No one has proposed a change yet. Try " code { "evoledger propose PATH" }
                    ", or set an agent up with " code { "evoledger agent NAME" } "."
                }
            } @else if listed.is_empty() {
                p.empty { @if all.is_empty() { "None waits." } @else { "None matches." } }
            } @else {
                (selection(site, params, &listed))
            }
        }
        @if !latest.is_empty() {
            section #decided {
                h2 { "Lately decided" }
                ul.list { @for candidate in &latest { (rows::candidate(candidate)) } }
                p.more { a href=(link("inbox", "group", "decided")) { "All decided" } }
            }
        }
    };
    let title = format!("Inbox ({})", all.len() + motions.len() + episodes.len());
    Ok(View { seen: Some(site.replay_fingerprint()), ..View::new("inbox", title, body) })
}

fn decided(site: &Site, params: &Params) -> Outcome<View> {
    let skip = skipped(params, PAGE_ROWS);
    let candidates = site.project.decided(skip, PAGE_ROWS + 1)?;
    let page = |number: usize| params.with("page", number).at("inbox");
    let number = skip / PAGE_ROWS + 1;
    let body = html! {
        h1 { "Decided candidates" }
        p.lede { "The newest first. To filter them, use the " a href="audit" { "audit view" } "." }
        ul.list { @for candidate in candidates.iter().take(PAGE_ROWS) { (rows::candidate(candidate)) } }
        nav.pager aria-label="Pages" {
            @if number > 1 { a.button href=(page(number - 1)) { "Newer" } }
            @if candidates.len() > PAGE_ROWS { a.button href=(page(number + 1)) { "Older" } }
        }
    };
    Ok(View::new("inbox", "Decided candidates", body))
}

fn filter_form(filters: &Params, all: &[Waiting]) -> Markup {
    // A value that is chosen stays on offer, though its last candidate has been decided.
    let present = |name, value: fn(&Waiting) -> String| {
        let values: BTreeSet<_> =
            all.iter().map(value).chain(filters.get(name).map(Into::into)).collect();
        values.into_iter().map(|value| (value.clone(), value))
    };
    let verdicts =
        [("accept", "Accept"), ("retest", "Retest"), ("reject", "Reject"), ("none", "Not scored")];
    html! {
        form.filters action="inbox" {
            (hidden(&filters.only(&["group"])))
            (input(filters, "skill", "Skill", "Any"))
            (select(filters, "author", "Author", present("author", |it| it.summary.author.clone())))
            (select(filters, "origin", "Origin", present("origin", |it| word(it.summary.origin))))
            (select(filters, "verdict", "Verdict", verdicts.map(|(value, label)| (value.into(), label.into()))))
            button { "Filter" }
            @if filters.pairs().next().is_some() { a href="inbox" { "Clear" } }
        }
    }
}

/// Renders the candidates, with the buttons that act on those that are ticked.
fn selection(site: &Site, params: &Params, listed: &[&Waiting]) -> Markup {
    let trust =
        site.require_person().and_then(|()| Ok(site.project.replay_trust(&Replay::default())?));
    let mut buttons = vec![
        Button::new("reject", "Reject", site.require_person()),
        Button::new("rebase", "Rebase", site.require_person()),
        Button::replay(&trust),
    ];
    if listed.iter().any(|it| site.jobs.replay(it.summary.id).is_some_and(|job| job.is_active())) {
        buttons.push(Button::new("stop", "Stop their replays", site.require_person()));
    }
    let fields =
        params.only(&FILTERS).with("trust", trust.map(|it| it.fingerprint).unwrap_or_default());
    html! {
        form.columns.triage method="post" action="decide" {
            div { @for rivals in listed.chunk_by(|a, b| a.summary.skill_id == b.summary.skill_id) {
                ul.list { @for waiting in rivals { (row(site, params, waiting)) } }
            } }
            aside.card.decide {
                h2 { "With those ticked " span.count #ticked {} }
                (hidden(&fields))
                p { button #tick-all type="button" data-key="*" { "Tick all " (listed.len()) } }
                (reason(params, &buttons))
                (choices(&buttons))
                p.keys {
                    kbd { "j" } kbd { "k" } " move, " kbd { "x" } " tick, " kbd { "*" } " tick all, "
                    kbd { "Enter" } " open, " kbd { "c" } " reason"
                }
            }
        }
    }
}

fn row(site: &Site, params: &Params, waiting: &Waiting) -> Markup {
    let candidate = &waiting.summary;
    let id = candidate.id.to_string();
    html! {
        li {
            input type="checkbox" id={ "tick-" (id) } name=(id) aria-label={ "Tick " (id) } checked[params.get(&id).is_some()];
            div.what {
                a.title href=(queue::address(candidate.id, params)) { (text(&candidate.skill)) " " span.faint { (id) } }
                " " span.counts { span.good { "+" (waiting.lines_added) } " " span.bad { "−" (waiting.lines_removed) } }
                @if let Some(rationale) = &waiting.rationale { div.clamped { (text(rationale)) } }
                @for finding in candidate.findings.iter().filter(|it| it.is_high()).take(2) {
                    p.clamped.bad { (text(&finding.to_string())) }
                }
                @for (tone, remark) in remarks(waiting) { p class={ "remark " (class(tone)) } { (text(&remark)) } }
                small { (rows::byline(candidate)) }
            }
            div.badges {
                @match site.jobs.replay(candidate.id) {
                    Some(ReplayState::Queued) => (badge(Tone::Accent, "Replay waits")),
                    Some(ReplayState::Running(_)) => (badge(Tone::Accent, "Replaying")),
                    Some(ReplayState::Ended(Err(_), _)) if candidate.verdict.is_none() => (badge(Tone::Bad, "Replay failed")),
                    _ => {}
                }
                @if let Some((tone, count)) = findings_count(candidate) { (badge(tone, count)) }
                @if candidate.status == Status::Stale { (badge(Tone::Notice, "Stale")) }
                @let (tone, verdict) = verdict_with_gain(waiting).unwrap_or((Tone::Plain, "not scored".into()));
                (badge(tone, verdict))
            }
        }
    }
}

fn motion(motion: &MotionEntry) -> Markup {
    let change = motion.changes.first();
    html! {
        li {
            div {
                a.title href=(link("motion", "id", motion.id)) {
                    (change.map(|it| label(it.action)).unwrap_or_default()) " " span.faint { (motion.id.to_string()) }
                }
                div.clamped { (text(change.and_then(|it| it.skill.as_deref().or(it.detail.as_deref())).unwrap_or_default())) }
                small { "Motion by " (motion.author) " · " (time(motion.moved_at)) }
            }
            div.badges { (badge(Tone::Accent, format!("{} of {} agree", motion.approvers.len(), motion.needs))) }
        }
    }
}

fn episode(episode: &EpisodeSummary) -> Markup {
    html! {
        li {
            div.what {
                a.title href=(link("episode", "id", episode.id)) {
                    (text(episode.skill.as_deref().unwrap_or("Episode"))) " " span.faint { (episode.id.to_string()) }
                }
                div.clamped { (text(&episode.objective)) }
                small { "Episode by " (episode.author) " · " (time(episode.opened_at)) }
            }
            div.badges { (badge(Tone::Accent, story::need(episode.status))) }
        }
    }
}
