//! The live set, now or at a past moment.

use evoledger_engine::types::Action;
use evoledger_engine::views::{LiveSet, Moment, SkillEntry, SkillStatus};
use evoledger_engine::worktree::DiskState;
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{self, count};
use crate::web::Site;
use crate::web::layout::View;
use crate::web::parts::{badge, drift, failure, input, label, notice, text, time, version};
use crate::web::routes::{Params, link};

pub(super) const WHEN: &str = "2026-03-31, 7d or a seq";

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let now = site.project.skills(None)?;
    let past = when(&site.env, params.get("at"))
        .and_then(|at| Ok(at.map(|at| site.project.skills(Some(at))).transpose()?));
    let moment = past.as_ref().ok().and_then(Option::as_ref).map_or(now.moment, |past| past.moment);
    let body = html! {
        h1 { "Skills" }
        (time_control(params, moment, now.moment))
        @match &past {
            Err(error) => (failure(error)),
            Ok(Some(past)) => {
                p.notice.accent #past {
                    (count(past.skills.len(), "skill")) " as of " (words::moment(past.moment)) ". " a
                        href=(link("compare", "from", past.moment.seq)) {
                        "Compare with now"
                    }
                }
                (drift(&past.drift))
                (table(past, &[], Some(past.moment)))
            }
            Ok(None) => {
                @let survey = site.project.status(&[])?;
                @for warning in &survey.warnings { (notice(Tone::Notice, warning)) }
                (table(&now, &survey.skills, None))
            }
        }
    };
    Ok(View::new("skills", "Skills", body))
}

fn time_control(params: &Params, shown: Moment, now: Moment) -> Markup {
    html! {
        div.card.travel {
            form.filters action="skills" {
                (input(params, "at", "Go to a moment", WHEN))
                button { "Go" }
                @if params.get("at").is_some() { a href="skills" { "Back to now" } }
                a
                    href=(link("compare", "from", if shown.seq == now.seq { now.seq.previous().0.max(1) } else { shown.seq.0 })) {
                    "Compare two moments"
                }
            }
            label { "Or move through the record: seq " output for="slider" { (shown.seq.0) } " of " (now.seq.0)
                input #slider type="range" min="1" max=(now.seq.0) value=(shown.seq.0);
            }
        }
    }
}

pub(super) fn on_disk(status: &SkillStatus) -> Markup {
    match status.state {
        DiskState::Clean => html! {},
        DiskState::LiveEdited => badge(Tone::Notice, "Edited by hand"),
        DiskState::Missing => badge(Tone::Bad, "Missing from disk"),
        other => badge(Tone::Notice, label(other)),
    }
}

fn table(snapshot: &LiveSet, disk: &[SkillStatus], at: Option<Moment>) -> Markup {
    let untracked: Vec<_> =
        disk.iter().filter(|status| status.state == DiskState::Untracked).collect();
    let address = |entry: &SkillEntry| {
        if let Some(at) = at.filter(|_| entry.action == Action::Import) {
            return Params::default()
                .with("id", format!("{}/{}", entry.skill.root, entry.skill.path))
                .with("at", at.at)
                .at("skill");
        }
        let params = Params::default()
            .with("id", entry.skill.id.map(|id| id.to_string()).unwrap_or_default());
        at.map_or(params.clone(), |at| params.with("at", at.seq)).at("skill")
    };
    if snapshot.skills.is_empty() && untracked.is_empty() {
        return html! { p.empty { "No skill is live." } };
    }
    html! {
        table.rows {
            thead {
                tr { th.wide { "Skill" } th { "Version" } th { "Made live" } th { "By" } th { "When" } }
            }
            tbody {
                @for entry in &snapshot.skills { tr {
                    td.wide {
                        a.title href=(address(entry)) { (text(&entry.skill.name)) } " "
                        @for status in disk.iter().filter(|status| status.skill == entry.skill) {
                            (on_disk(status))
                        }
                        small {
                            (entry.skill.root) "/" (text(&entry.skill.path))
                            @if let Some(owner) = &entry.personality { " · for " (owner) }
                            @if let Some(last) = entry.used.and_then(|used| used.last_used) {
                                " · last used " (time(last))
                            }
                        }
                    }
                    td { (version(Some(entry.hash))) }
                    td { (badge(words::action(entry.action).tone, label(entry.action))) }
                    td.tight { (entry.actor) }
                    td.tight { (time(entry.at)) }
                } }
                @for status in untracked { tr {
                    td.wide {
                        b { (text(&status.skill.name)) }
                        " " (on_disk(status)) small {
                            (status.skill.root) "/" (text(&status.skill.path))
                        }
                    }
                    td.faint colspan="4" { "Agents load it, but no one has let it go live." }
                } }
            }
        }
    }
}
