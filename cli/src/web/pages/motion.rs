//! A command that waits for more people.

use evoledger_engine::types::MotionId;
use maud::html;

use crate::failure::Outcome;
use crate::web::actions::{Button, form};
use crate::web::layout::View;
use crate::web::parts::{label, text, time};
use crate::web::routes::Params;
use crate::web::{Site, diff};

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let id: MotionId = params.parse("id")?;
    let motion = site.project.motions()?.into_iter().find(|motion| motion.id == id);
    let body = html! {
        h1 { "Motion " span.faint { (id.to_string()) } }
        @match &motion {
            None => p.empty {
                "It is not waiting. The " a href="audit" { "audit view" } " says what became of it."
            },
            Some(motion) => {
                p.lede {
                    "By " (motion.author) " · " (time(motion.moved_at)) " · " (motion.approvers.len())
                    " of " (motion.needs) " agree: " (motion.approvers.join(", "))
                }
                div.columns {
                    div {
                        @if let Some(reason) = &motion.reason { p.card.prose { (text(reason)) } }
                        @for change in &motion.changes {
                            h2 {
                                (label(change.action)) " "
                                (text(change.skill.as_deref().unwrap_or_default()))
                            }
                            p { (text(change.detail.as_deref().unwrap_or_default())) }
                            (diff::files(&change.diff))
                        }
                    }
                    @let agree = Button::new("approve", "Agree", "primary", site.allows_motion(id));
                    aside {
                        (form(&[("id", id.to_string())], &[agree, Button::new("reject", "Reject", "danger", site.require_person())], params))
                    }
                }
            }
        }
    };
    Ok(View::new("inbox", format!("Motion {id}"), body))
}
