//! One episode's story.

use maud::html;

use crate::args;
use crate::failure::Outcome;
use crate::output::story;
use crate::web::layout::View;
use crate::web::routes::Params;
use crate::web::{Site, blocks};

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let mut episode = site.project.episode(args::episode(params.require("id")?)?)?;
    let id = episode.summary.id.to_string();
    let candidates = std::mem::take(&mut episode.candidates);
    let body = html! {
        h1 { "Episode " span.faint { (id) } }
        section.card { (blocks::of(|page| story::render(page, &episode))) }
        @if !candidates.is_empty() {
            h2 { "Candidates" }
            ul.list { @for candidate in &candidates { (super::inbox::row(candidate)) } }
        }
    };
    Ok(View::new("audit", format!("Episode {id}"), body))
}
