//! One file of a skill, with the change behind each run of lines.

use evoledger_engine::types::Action;
use evoledger_engine::views::Provenance;
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::provenance::{change_id, person, reason};
use crate::web::layout::View;
use crate::web::parts::{notice, text, time};
use crate::web::request::{Params, link};
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let id = params.require("id")?;
    let at = when(&site.env, params.get("at"))?;
    let blame = site.project.blame(id, params.get("file"), at)?;
    let name = site.project.why(id, at)?.decision.skill.unwrap_or_default();
    let body = html! {
        h1 { (text(&name)) " " code { (text(&blame.file)) } }
        p.lede {
            "The change behind each line. To undo one, run " code { "evoledger revert CHANGE" } ". "
            a href=(params.at("skill")) { "Back to the skill" }
        }
        @for warning in &blame.warnings { (notice(Tone::Notice, warning)) }
        table.rows.blame {
            tbody {
                @for run in blame.lines.chunk_by(|a, b| a.provenance == b.provenance) {
                    tr {
                        td { (change(&run[0].provenance)) }
                        td.wide { @for line in run {
                            div.line { span.faint { (line.line) } code { (text(&line.text)) } }
                        } }
                    }
                }
            }
        }
    };
    Ok(View::new("skills", format!("Lines of {name}"), body))
}

fn change(change: &Provenance) -> Markup {
    html! {
        @match change.candidate {
            Some(id) => a href=(link("candidate", "id", id)) { (change_id(change)) },
            None if change.action == Action::Import && change.commit.is_some() =>
                a href=(link("commit", "id", change.commit.as_deref().unwrap_or_default())) { (change_id(change)) },
            None => b { (change_id(change)) },
        }
        " " (text(&person(change))) @if change.action == Action::Import { " (imported)" }
        small { (time(change.at)) " " (text(reason(change))) }
    }
}
