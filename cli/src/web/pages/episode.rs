//! One episode's story, with the form for any step that is a person's.

use evoledger_engine::types::Phase;
use evoledger_engine::views::{EpisodeDetail, QuestionState};
use maud::{Markup, html};

use crate::args;
use crate::failure::Outcome;
use crate::output::story;
use crate::web::forms::{Button, form, reason, text_box};
use crate::web::layout::View;
use crate::web::parts::text;
use crate::web::request::Params;
use crate::web::site::Site;
use crate::web::{blocks, rows};

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let mut episode = site.project.episode(args::episode(params.require("id")?)?)?;
    let id = episode.summary.id.to_string();
    let candidates = std::mem::take(&mut episode.candidates);
    let step = step(site, params, &episode);
    let body = html! {
        h1 { "Episode " span.faint { (id) } }
        div.columns[step.is_some()] {
            div {
                section.card { (blocks::of(|page| story::render(page, &episode))) }
                @if !candidates.is_empty() {
                    h2 { "Candidates" }
                    ul.list { @for candidate in &candidates { (rows::candidate(candidate)) } }
                }
            }
            @if let Some(step) = &step { aside { (step) } }
        }
    };
    let seen = step.and(episode.timeline.last()).map(|last| last.seq.to_string());
    Ok(View { seen, ..View::new("inbox", format!("Episode {id}"), body) })
}

fn step(site: &Site, params: &Params, episode: &EpisodeDetail) -> Option<Markup> {
    let fields = params.only(&["id"]);
    match episode.summary.status {
        Phase::Clarify => {
            let open = episode.questions.iter().filter(|it| it.state == QuestionState::Frontier);
            let boxes = html! { @for entry in open {
                (text_box(params, &format!("answer.{}", entry.question.key), html! { (text(&entry.question.question)) }))
            } };
            let answer = Button::new("answer", "Answer", site.require_person());
            Some(form(
                "Questions",
                &fields,
                boxes,
                &[answer.noting("A question that is left blank stays open.")],
            ))
        }
        Phase::Confirm => {
            let draft = episode.contracts.last()?.draft;
            let confirm = Button::new("confirm", "Confirm the contract", site.require_person());
            let buttons = [confirm.noting(format!("This freezes the draft of seq {draft}."))];
            Some(form("Decide", &fields.with("seen", draft), reason(params, &buttons), &buttons))
        }
        _ => None,
    }
}
