//! A command that waits for more people, or once did.

use evoledger_engine::types::{Action, MotionId};
use maud::html;

use crate::failure::Outcome;
use crate::output::Tone;
use crate::web::forms::{Button, form, reason};
use crate::web::layout::View;
use crate::web::parts::{badge, label, text, time};
use crate::web::request::Params;
use crate::web::site::Site;
use crate::web::{diff, rows};

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let id: MotionId = params.parse("id")?;
    let (motion, history) = site.project.motion(id)?;
    let (tone, fate) = match history.last() {
        _ if motion.open => {
            (Tone::Accent, format!("{} of {} agree", motion.approvers.len(), motion.needs))
        }
        Some(last) if last.action == Action::Reject => (Tone::Bad, "Rejected".into()),
        _ => (Tone::Good, "Carried".into()),
    };
    let body = html! {
        div.heading { h1 { "Motion " span.faint { (id.to_string()) } } (badge(tone, fate)) }
        p.lede { "By " (motion.author) " · " (time(motion.moved_at)) }
        div.columns[motion.open] {
            div {
                section.card {
                    p { b { (text(history.first().and_then(|it| it.detail.as_deref()).unwrap_or_default())) } }
                    @if let Some(reason) = &motion.reason { p.prose { (text(reason)) } }
                }
                @for change in motion.changes.iter().filter(|it| !it.diff.is_empty()) {
                    h2 { (label(change.action)) " " (text(change.skill.as_deref().unwrap_or_default())) }
                    (diff::files(&change.diff))
                }
            }
            @if motion.open {
                @let agreeing = site.require_person().and_then(|()| Ok(site.project.check_motion(id)?));
                @let buttons = [Button::new("approve", "Agree", agreeing), Button::new("reject", "Reject", site.require_person())];
                aside { (form("Decide", &params.only(&["id"]), reason(params, &buttons), &buttons)) }
            }
        }
        h2 { "History" }
        (rows::decisions(&history, true))
    };
    Ok(View::new("inbox", format!("Motion {id}"), body))
}
