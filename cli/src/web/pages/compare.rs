//! The live set at one moment against another, and what one imported commit changed.

use evoledger_engine::views::{Moment, SkillDiff};
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{count, moment};
use crate::web::diff;
use crate::web::layout::View;
use crate::web::parts::{WHEN, badge, failure, input, text, time};
use crate::web::request::Params;
use crate::web::rows::place;
use crate::web::site::Site;

/// With more changed lines than this, several skills are only listed.
const SHOWN_LINES: usize = 1_500;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let compare = || -> Outcome<_> {
        let skills: Vec<_> = params.get("skill").map(Into::into).into_iter().collect();
        let to = when(&site.env, params.get("to"))?;
        Ok(when(&site.env, params.get("from"))?
            .map(|from| site.project.diff_between(from, to, &skills))
            .transpose()?)
    };
    let body = html! {
        h1 { "Compare two moments" }
        form.card.filters action="compare" {
            (input(params, "from", "From", WHEN))
            (input(params, "to", "To", "Now"))
            (input(params, "skill", "Skill", "All"))
            button { "Compare" }
        }
        @match compare() {
            Ok(Some((moments, skills))) => (differences(params, moments, &skills)),
            Ok(None) => p.empty { "Say which moment to start from." },
            Err(error) => (failure(&error)),
        }
    };
    Ok(View::new("skills", "Compare", body))
}

/// Renders what one imported commit did.
pub(in crate::web) fn commit(site: &Site, params: &Params) -> Outcome<View> {
    let id = params.require("id")?;
    let (entry, skills) = site.project.diff_commit(id)?;
    let at = Params::default().with("at", format!("git:{id}"));
    let body = html! {
        div.heading { h1 { "Commit " code { (id.get(..12).unwrap_or(id)) } } (badge(Tone::Plain, "Imported")) }
        p.lede {
            "By " (text(entry.author.as_deref().unwrap_or("no one named"))) " · " (time(entry.happened_at()))
            " · as its source claims; " (entry.actor) " signed only for importing it"
        }
        @if let Some(message) = &entry.reason { p.card.prose { (text(message)) } }
        @if skills.is_empty() { p.empty { "It is no part of a root's history as that stands now." } }
        @else { p { a href=(at.at("skills")) { "All skills as of this commit" } } }
        (changed_skills(&skills, true, |skill| at.with("id", place(&skill.skill)).at("skill")))
    };
    Ok(View::new("skills", "Commit", body))
}

fn differences(params: &Params, [from, to]: [Moment; 2], skills: &[SkillDiff]) -> Markup {
    let lines: usize = skills
        .iter()
        .flat_map(|skill| &skill.files)
        .map(|file| file.lines_added + file.lines_removed)
        .sum();
    let address = |SkillDiff { skill, .. }: &SkillDiff| {
        params
            .with("skill", skill.id.map_or_else(|| place(skill), |id| id.to_string()))
            .at("compare")
    };
    html! {
        p.lede { (count(skills.len(), "skill")) " changed between " (moment(from)) " and " (moment(to)) "." }
        (changed_skills(skills, skills.len() == 1 || lines <= SHOWN_LINES, address))
    }
}

fn changed_skills(
    skills: &[SkillDiff],
    with_diffs: bool,
    address: impl Fn(&SkillDiff) -> String,
) -> Markup {
    let title = |skill: &SkillDiff| {
        html! {
            a.title href=(address(skill)) {
                (text(&skill.skill.name))
            }
            " "
            @if skill.base.is_none() {
                (badge(Tone::Good, "Added"))
            } @else if skill.hash.is_none() {
                (badge(Tone::Bad, "Removed"))
            }
            @if let Some(place) = &skill.moved_from {
                (badge(Tone::Plain, format!("Moved from {}", text(place))))
            }
        }
    };
    html! {
        @if with_diffs {
            @for skill in skills { section { h2 { (title(skill)) } (diff::files(&skill.files)) } }
        } @else {
            ul.list {
                @for skill in skills {
                    li {
                        div { (title(skill)) }
                        div.badges {
                            small { (count(skill.files.len(), "file")) } (diff::counts(&skill.files))
                        }
                    }
                }
            }
        }
    }
}
