//! The live set at one moment against another.

use evoledger_engine::views::{Moment, SkillDiff};
use maud::{Markup, html};

use super::skills::WHEN;
use crate::app::when;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{count, moment};
use crate::web::layout::View;
use crate::web::parts::{badge, failure, input, text};
use crate::web::routes::Params;
use crate::web::{Site, diff};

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
            Ok(Some((moments, skills))) => (differences(moments, &skills)),
            Ok(None) => p.empty { "Say which moment to start from." },
            Err(error) => (failure(&error)),
        }
    };
    Ok(View::new("skills", "Compare", body))
}

fn differences([from, to]: [Moment; 2], skills: &[SkillDiff]) -> Markup {
    let lines: usize = skills
        .iter()
        .flat_map(|skill| &skill.files)
        .map(|file| file.lines_added + file.lines_removed)
        .sum();
    let span = Params::default().with("from", from.seq).with("to", to.seq);
    let title = |skill: &SkillDiff| {
        html! {
            a.title
                href=(span.with("skill", skill.skill.id.map(|id| id.to_string()).unwrap_or_default()).at("compare")) {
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
        p.lede {
            (count(skills.len(), "skill")) " changed between " (moment(from)) " and " (moment(to)) "."
        }
        @if skills.len() == 1 || lines <= SHOWN_LINES {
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
