//! The live set, now or at a past moment.

use evoledger_engine::views::{ImportedCommit, LiveSet, Moment, SkillRef, SkillStatus};
use evoledger_engine::worktree::DiskState;
use evoledger_formats::message::without_address;
use maud::{Markup, html};

use crate::app::when;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{self, count};
use crate::web::layout::View;
use crate::web::parts::{
    WHEN, badge, drift, failure, input, label, notice, on_disk, text, time, version,
};
use crate::web::request::{Params, link};
use crate::web::rows::place;
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let now = site.project.skills(None)?;
    let commits = site.project.imported_commits()?;
    // The slider's steps are the imported commits, up to 0, and then the records.
    let at = match params.parse::<i64>("step") {
        Ok(step @ ..=0) => commits
            .iter()
            .rev()
            .nth(step.unsigned_abs() as usize)
            .map(|it| format!("git:{}", &it.id[..12])),
        Ok(seq) => Some(seq.to_string()),
        Err(_) => params.get("at").map(Into::into),
    };
    let params = &Params::default().with("at", at.as_deref().unwrap_or_default());
    let past = when(&site.env, at.as_deref())
        .and_then(|at| Ok(at.map(|at| site.project.skills(Some(at))).transpose()?));
    let moment = past.as_ref().ok().and_then(Option::as_ref).map_or(now.moment, |past| past.moment);
    let body = html! {
        h1 { "Skills" }
        (time_control(params, &commits, moment, now.moment))
        @match &past {
            Err(error) => (failure(error)),
            Ok(Some(past)) => {
                p.notice.accent #past {
                    (count(past.skills.len(), "skill")) " as of " (words::moment(past.moment)) ". "
                    a href=(link("compare", "from", at.as_deref().unwrap_or_default())) { "Compare with now" }
                }
                (drift(&past.drift))
                (table(past, &[], params))
            }
            Ok(None) => {
                @let survey = site.project.status(&[])?;
                @for warning in &survey.warnings { (notice(Tone::Notice, warning)) }
                (table(&now, &survey.skills, params))
            }
        }
    };
    Ok(View::new("skills", "Skills", body))
}

fn time_control(params: &Params, commits: &[ImportedCommit], shown: Moment, now: Moment) -> Markup {
    let named = |commit: &ImportedCommit| {
        params
            .get("at")
            .and_then(|at| at.strip_prefix("git:"))
            .is_some_and(|start| commit.id.starts_with(start))
    };
    let later = commits.iter().rev().position(named).or_else(|| {
        (shown.seq.0 == 0).then(|| commits.iter().filter(|commit| commit.at > shown.at).count())
    });
    let step = later.map_or(shown.seq.0.cast_signed(), |later| -(later as i64));
    let earlier = now.seq.previous().0.max(1).to_string();
    html! {
        div.card.travel {
            form.filters action="skills" {
                (input(params, "at", "Go to a moment", WHEN))
                button { "Go" }
                @if params.get("at").is_some() { a href="skills" { "Back to now" } }
                a href=(link("compare", "from", params.get("at").unwrap_or(&earlier))) { "Compare two moments" }
            }
            label {
                "Or move through " @if !commits.is_empty() { (count(commits.len(), "imported commit")) " and " }
                (count(now.seq.0 as usize, "record")) ": "
                output for="slider" { @if step > 0 { "seq " (step) } @else { "commit " (commits.len() as i64 + step) } }
                input #slider type="range" min=(1 - commits.len() as i64) max=(now.seq.0) value=(step);
            }
        }
    }
}

fn table(snapshot: &LiveSet, disk: &[SkillStatus], at: &Params) -> Markup {
    let untracked: Vec<_> =
        disk.iter().filter(|status| status.state == DiskState::Untracked).collect();
    let address = |skill: &SkillRef| {
        at.with("id", skill.id.map_or_else(|| place(skill), |id| id.to_string())).at("skill")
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
                        a.title href=(address(&entry.skill)) { (text(&entry.skill.name)) } " "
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
                    td.tight { (text(entry.author.as_deref().map_or(&entry.actor, without_address))) }
                    td.tight { (time(entry.at)) }
                } }
                @for status in untracked { tr {
                    td.wide {
                        a.title href=(address(&status.skill)) { (text(&status.skill.name)) }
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
