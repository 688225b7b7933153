//! One candidate: all that a reviewer needs, and the buttons.

mod buttons;

use axum::response::Response;
use evoledger_engine::CandidateId;
use evoledger_engine::types::Status;
use evoledger_engine::views::{CandidateDetail, EpisodeDetail, Scorecard};
use maud::{Markup, html};

use crate::args;
use crate::failure::Outcome;
use crate::output::scorecard::{self, gain, meaning, verdict_tone};
use crate::output::words::{count, status_tone};
use crate::output::{Tone, candidate, story};
use crate::web::jobs::ReplayState;
use crate::web::layout::View;
use crate::web::parts::{badge, class, failure, label, notice, text, time};
use crate::web::queue::{self, FILTERS};
use crate::web::request::{Params, attachment, link};
use crate::web::site::Site;
use crate::web::{blocks, charts, diff};

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let id = args::candidate(params.require("id")?)?;
    // The replay's state is read first. A replay that ends after this changes the stamp, so the
    // page is fetched again.
    let replay = site.jobs.replay(id);
    let detail = site.project.show(id)?;
    let summary = &detail.summary;
    let episode = summary.episode.map(|id| site.project.episode(id)).transpose()?;
    let replay = replay.filter(|job| match job {
        ReplayState::Ended(_, seen) => {
            *seen == Some(detail.fingerprint) && summary.status != Status::Rejected
        }
        _ => true,
    });
    let inbox = site.project.triage()?;
    let waiting = inbox.iter().find(|it| it.summary.id == id);
    let others = queue::after(&inbox, id, params);
    let body = html! {
        nav.steps aria-label="Inbox" {
            a href=(params.only(&FILTERS).with("queue", "").at("inbox")) data-key="u" { "Inbox" kbd { "u" } }
            @if let Some((next, previous)) = others.first().zip(others.last()) {
                span.faint { (others.len()) " more" }
                a href=(queue::address(*previous, params)) data-key="k" { "Previous" kbd { "k" } }
                a #next href=(queue::address(*next, params)) data-key="j" { "Next" kbd { "j" } }
            }
        }
        div.heading {
            h1 { (text(&summary.skill)) " " span.faint { (id.to_string()) } }
            (badge(status_tone(summary.status), label(summary.status)))
        }
        p.lede {
            (label(summary.kind))
            @if let Some(from) = &summary.renamed_from { " of " (text(from)) }
            " by " (summary.author) " · " (time(summary.proposed_at)) " · "
            a href=(link("skill", "id", summary.skill_id)) { "the skill's history" }
        }
        @for (tone, remark) in waiting.into_iter().flat_map(candidate::remarks) { (notice(tone, &remark)) }
        @if let Some(replay) = &replay { (progress(replay)) }
        div.columns {
            div {
                @if let Some(rationale) = &detail.rationale {
                    blockquote.card {
                        small { "In its author's words" } div.prose { (text(rationale)) }
                    }
                }
                (risks(&detail))
                @if detail.scorecards.is_empty() {
                    section.card {
                        h2 { "Scorecard" }
                        p.faint {
                            "No evidence has been given. The rule is " (summary.rule.to_string()) "."
                        }
                    }
                }
                @for card in &detail.scorecards { (scorecard(card)) }
                section #changes {
                    h2 { "Changes " (diff::counts(&detail.diff)) }
                    (diff::files(&detail.diff))
                    @if detail.diff.is_empty() { p.empty { "No file differs." } }
                }
                @if let Some(episode) = &episode { (episode_story(episode)) }
                section.card #timeline {
                    h2 { "Timeline" } (blocks::of(|page| candidate::timeline(page, &detail)))
                }
            }
            aside {
                (buttons::decision_form(site, params, &detail, waiting, episode.as_ref()))
                section.card {
                    h2 { "About" }
                    (blocks::of(|page| candidate::facts(page, &detail))) (downloads(id, &detail))
                }
            }
        }
    };
    let seen =
        Some(format!("{} {:?} {}", detail.fingerprint, summary.status, site.replay_fingerprint()));
    let follows = replay.is_some_and(|job| job.is_active());
    Ok(View { seen, follows, ..View::new("inbox", format!("{} {id}", summary.skill), body) })
}

/// Renders the findings, faults, new tools and warnings, which a reviewer must see without scrolling.
fn risks(detail: &CandidateDetail) -> Markup {
    let tools: Vec<_> = detail.growth.new_tools().map(String::as_str).collect();
    html! {
        @for finding in &detail.summary.findings {
            @let (tone, title) = if finding.is_high() { (Tone::Bad, "High risk ") } else { (Tone::Notice, "Note ") };
            p class={ "notice finding " (class(tone)) } { b { (title) } (text(&finding.to_string())) }
        }
        @if let Some(reason) = &detail.summary.risk_accepted {
            p.notice.warn { b { "Risk accepted " } (text(reason)) }
        }
        @for fault in detail.summary.cause.iter().chain(&detail.broken_limits) {
            (notice(Tone::Bad, fault))
        }
        @if !tools.is_empty() { p.notice.warn { b { "New tools " } (text(&tools.join(", "))) } }
        @for warning in &detail.warnings { (notice(Tone::Notice, warning)) }
    }
}

fn progress(replay: &ReplayState) -> Markup {
    html! {
        @match replay {
            ReplayState::Queued => p.notice.accent role="status" { "A replay waits for its turn." },
            ReplayState::Running(progress) => {
                p.notice.accent role="status" {
                    "A replay is running. "
                    @match progress.as_ref().and_then(|progress| Some((progress.done, progress.total?))) {
                        Some((done, total)) => { progress value=(done) max=(total) {} " " (done) " of " (total) },
                        None => progress {},
                    }
                }
                @if let Some((failed, why)) = progress.as_ref().and_then(|it| it.failed.as_ref()) {
                    p.notice.warn #errors { b { (count(*failed as usize, "call")) " failed. " } "The last: " (text(why)) }
                }
            },
            ReplayState::Ended(Ok(warnings), _) => @for warning in warnings { (notice(Tone::Notice, warning)) },
            ReplayState::Ended(Err(error), _) => (failure(&error.clone().within("no scorecard"))),
        }
    }
}

fn scorecard(card: &Scorecard) -> Markup {
    // The caveats are shown beside the numbers, so they are taken out of the details.
    let mut rest = card.clone();
    let caveats = std::mem::take(&mut rest.caveats);
    html! {
        section.card.scorecard {
            h2 {
                @match &card.audit { Some(set) => { "Final audit " (text(set)) }, None => "Scorecard" }
            }
            p.verdict {
                b class=(class(verdict_tone(card.verdict))) { (label(card.verdict)) }
                " " (meaning(card.reason)) (text(&scorecard::reported_by(card)))
            }
            p.faint { (gain(card)) }
            div.plots { (charts::interval(card)) (charts::cases(card)) }
            @for caveat in &caveats { p.notice.warn { b { "Caveat " } (text(caveat)) } }
            (blocks::of(|page| scorecard::details(page, &rest)))
            details {
                summary { "Show " (count(card.cases.len(), "case")) }
                (blocks::of(|page| scorecard::pairing(page, card)))
            }
        }
    }
}

fn episode_story(episode: &EpisodeDetail) -> Markup {
    let id = episode.summary.id;
    html! {
        section.card #story {
            h2 { "Why it was asked for " a href=(link("episode", "id", id)) { (id.to_string()) } }
            (blocks::of(|page| {
                page.field("Objective", Tone::Plain, &episode.intake.objective);
                page.field("Problem", Tone::Plain, &episode.intake.problem);
                story::diagnosis(page, episode);
            }))
        }
    }
}

fn downloads(id: CandidateId, detail: &CandidateDetail) -> Markup {
    let runs = detail.scorecards.iter().flat_map(|card| &card.runs).flat_map(|run| &run.files);
    let files: Vec<_> = detail
        .evidence
        .iter()
        .chain(runs)
        .filter_map(|item| Some((&item.label, item.blob?)))
        .collect();
    html! {
        @if !files.is_empty() { h3 { "Raw evidence" } }
        @for (name, blob) in files {
            div {
                a
                    href=(Params::default().with("id", id).with("blob", blob).with("name", name).at("evidence")) {
                    (text(name))
                }
            }
        }
    }
}

pub(in crate::web) fn evidence(site: &Site, params: &Params) -> Outcome<Response> {
    let bytes = site
        .project
        .evidence_file(args::candidate(params.require("id")?)?, params.require("blob")?)?;
    Ok(attachment(params.get("name").unwrap_or("evidence"), bytes))
}
