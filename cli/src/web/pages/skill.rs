//! One skill: what is live and why, any hand edit, and its history.

use evoledger_engine::skills::Decision;
use evoledger_engine::views::{AuditFilter, SkillStatus};
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{ErrorCode, When, Why};
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::words;
use crate::output::{Tone, decision};
use crate::web::forms::{Button, form, reason};
use crate::web::layout::View;
use crate::web::parts::{
    PAGE_ROWS, badge, drift, notice, on_disk, pager, skipped, text, time, version,
};
use crate::web::request::{Params, link};
use crate::web::rows::{decisions, place};
use crate::web::site::Site;
use crate::web::{blocks, diff};

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let id = params.require("id")?;
    let at = when(&site.env, params.get("at"))?;
    let survey = at.is_none().then(|| site.project.status(&[id.to_owned()]).ok()).flatten();
    let untracked =
        survey.and_then(|it| it.skills.into_iter().find(|it| it.state == DiskState::Untracked));
    if let Some(status) = untracked.as_ref().filter(|it| it.skill.id.is_none()) {
        return Ok(View::new(
            "skills",
            &status.skill.name,
            html! { h1 { (text(&status.skill.name)) } (not_on_record(site, status)?) },
        ));
    }
    let mut filter = AuditFilter::default();
    filter.skill = Some(id.to_owned());
    let (history, total) =
        site.project.audit_page(&filter, skipped(params, PAGE_ROWS), PAGE_ROWS)?;
    // A skill that has only been proposed has a history, but nothing in force.
    let why = match site.project.why(id, at) {
        Err(error) if error.is(ErrorCode::NotFound) && at.is_none() => None,
        why => Some(why?),
    };
    let name = why
        .iter()
        .map(|why| &why.decision)
        .chain(&history)
        .find_map(|entry| entry.skill.clone())
        .unwrap_or_else(|| id.to_owned());
    let body = html! {
        div.heading {
            h1 { (text(&name)) }
            @match why.as_ref().and_then(|why| why.decision.hash) {
                Some(hash) => (version(Some(hash))), None => (badge(Tone::Plain, "Not live"))
            }
        }
        @if let Some(status) = &untracked { (not_on_record(site, status)?) }
        @if let Some(why) = &why { (in_force(site, params, why, at)?) }
        h2 { "History " span.count { (total) } }
        @if history.is_empty() {
            p.empty { "Nothing has been decided." }
        } @else {
            (decisions(&history, false))
        }
        (pager(&params.only(&["id", "at", "page"]), "skill", total))
    };
    let seen = why.filter(|_| at.is_none()).map(|why| why.decision.seq.to_string());
    Ok(View { seen, ..View::new("skills", name, body) })
}

/// Renders a skill that agents load, though no decision has made it live.
fn not_on_record(site: &Site, status: &SkillStatus) -> Outcome<Markup> {
    let found = site.project.diff_disk(&[place(&status.skill)])?;
    Ok(html! {
        (notice(Tone::Notice, "Agents load this, but no one has let it go live. Put it up for review with `evoledger propose --all`"))
        @for skill in &found { (diff::files(&skill.files)) }
    })
}

fn in_force(site: &Site, params: &Params, why: &Why, at: Option<When>) -> Outcome<Markup> {
    let id = why.decision.skill_id.map_or(params.require("id")?.to_owned(), |id| id.to_string());
    let disk = if why.differs_on_disk {
        site.project.status(std::slice::from_ref(&id))?.skills
    } else {
        Vec::new()
    };
    let file = match site.project.skill_file(&id, at, params.get("file")) {
        Err(error) if error.is(ErrorCode::NotFound) => None,
        file => Some(file?),
    };
    Ok(html! {
        @if at.is_some() {
            p.notice.accent {
                "As of " (words::moment(why.asked)) ". " a href=(link("skill", "id", &id)) {
                    "Back to now"
                }
            }
        }
        div.columns[at.is_none()] {
            div {
                section.card {
                    h2 { @if at.is_some() { "Why it was so" } @else { "Why it is so" } }
                    (blocks::of(|page| {
                        decision::fields(page, &why.decision);
                        if let Some(earlier) = &why.earlier {
                            page.heading("That goes back to");
                            decision::fields(page, earlier);
                        }
                    }))
                    @if file.as_ref().is_some_and(|it| it.text.is_some()) {
                        p {
                            a href=(params.only(&["id", "at", "file"]).at("blame")) {
                                "See the change behind each line"
                            }
                        }
                    }
                    @if let Some(source) = &why.source {
                        p {
                            a href=(link("candidate", "id", source.id)) {
                                "See " (source.id.to_string()) " and its evidence"
                            }
                        }
                    }
                }
                @if at.is_none() { (usage(site, &id)?) }
                (drift(&why.drift))
                @for status in disk.iter().filter(|status| status.state != DiskState::Clean) {
                    section #edit {
                        h2 { "On disk now " (on_disk(status)) }
                        (diff::files(&status.files))
                    }
                }
                @if let Some(file) = &file {
                    details.file #content open[params.get("file").is_some() || at.is_some()] {
                        summary { code { (text(&file.file)) } span.counts.faint { "as on record" } }
                        @if file.files.len() > 1 {
                            p.links {
                                @for path in &file.files {
                                    a
                                        href=(params.only(&["id", "at", "file"]).with("file", path).at("skill")) {
                                        (text(path))
                                    }
                                }
                            }
                        }
                        pre {
                            (file.text.as_deref().map_or("This is binary, a link, or erased.".into(), text))
                        }
                    }
                }
            }
            @if at.is_none() {
                aside {
                    @let buttons = [Button::new("ask_rollback", "Roll back…", site.allows(Decision::Rollback(&id)))];
                    (form("Decide", &Params::default().with("id", &id), reason(params, &buttons), &buttons))
                }
            }
        }
    })
}

/// Renders how much a live skill has been used, if any session has loaded it.
fn usage(site: &Site, id: &str) -> Outcome<Markup> {
    let live = site.project.skills(None)?.skills;
    let entry = live.iter().find(|entry| entry.skill.id.is_some_and(|own| own.to_string() == id));
    let used = entry.and_then(|entry| entry.used).and_then(|it| Some((it.uses, it.last_used?)));
    Ok(html! {
        @if let Some((uses, last)) = used {
            section.card {
                h2 { "Use" }
                p {
                    "Loaded in " a href=(link("sessions", "skill", id)) { (words::count(uses as usize, "session")) }
                    ", last at " (time(last)) "."
                }
            }
        }
    })
}
