//! Agents' sessions, with the versions that each loaded.

use evoledger_engine::types::Told;
use evoledger_engine::views::{SessionEntry, SessionFilter};
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::sessions::{CLAIMS, UNREAD, held};
use crate::web::layout::View;
use crate::web::parts::{PAGE_ROWS, WHEN, failure, input, text, time};
use crate::web::request::Params;
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let find = || -> Outcome<_> {
        let given = |name| params.get(name).map(str::to_owned);
        let mut filter = SessionFilter::default();
        filter.id = given("id");
        filter.machine = given("machine");
        filter.skill = given("skill");
        filter.version = given("version");
        filter.since = when(&site.env, params.get("at"))?;
        filter.until = filter.since;
        filter.limit = Some(PAGE_ROWS);
        Ok(site.project.sessions(&filter)?)
    };
    let body = html! {
        h1 { "Sessions" }
        form.card.filters action="sessions" {
            (input(params, "id", "Session", "The start of its id"))
            (input(params, "at", "Open at", WHEN))
            (input(params, "machine", "Machine", "All"))
            (input(params, "skill", "Loaded", "Any skill"))
            (input(params, "version", "Version", "Any"))
            button { "Find" }
        }
        @match find() {
            Ok(sessions) if sessions.is_empty() => p.empty { "No session matches." },
            Ok(sessions) => (table(&sessions)),
            Err(error) => (failure(&error)),
        }
    };
    Ok(View::new("machines", "Sessions", body))
}

fn table(sessions: &[SessionEntry]) -> Markup {
    html! {
        p.lede { (CLAIMS) @if sessions.len() == PAGE_ROWS { " Only the latest " (PAGE_ROWS) " are listed." } }
        table.rows {
            thead { tr { th { "Started" } th { "Machine" } th.wide { "Loaded, or had without approval" } } }
            tbody { @for session in sessions { tr {
                td.tight { (time(session.started)) small { (session.id.as_str()) } }
                td.tight {
                    (text(&session.machine))
                    small { @if let Some(agent) = &session.agent { (text(agent.as_str())) } }
                }
                td.wide { @if session.told == Told::Unknown { p.warn { (UNREAD) } } @for skill in session.skills.iter().filter(|it| it.loaded || !it.held.approved) { div {
                    @match skill.held.id.zip(skill.held.seq) {
                        Some((id, seq)) => a href=(Params::default().with("id", id).with("at", seq).at("blame")) {
                            (text(&held(&skill.held)))
                        },
                        None => (text(&held(&skill.held))),
                    }
                    @if !skill.loaded { span.faint { " not loaded" } }
                } } }
            } } }
        }
    }
}
