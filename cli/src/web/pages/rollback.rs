//! The question that comes before a rollback, with what it would change.

use evoledger_engine::skills::Decision;
use maud::html;

use crate::failure::Outcome;
use crate::web::diff;
use crate::web::forms::{Button, form, reason};
use crate::web::layout::View;
use crate::web::parts::{text, version};
use crate::web::request::{Params, link};
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let id = params.require("id")?;
    let (seen, back) = site.project.diff_rollback(id)?;
    let buttons =
        [Button::new("rollback", "Yes, roll it back", site.allows(Decision::Rollback(id)))];
    let body = html! {
        h1 { "Roll back " (text(&back.skill.name)) "?" }
        p.lede {
            @if back.hash.is_some() { "It would go from " (version(back.base)) " back to " (version(back.hash)) ". " }
            @else { "It would be removed, since this is its first version. " }
            a href=(link("skill", "id", id)) { "No, leave it" }
        }
        div.columns {
            div { (diff::files(&back.files)) }
            aside { (form("Decide", &params.only(&["id"]).with("seen", seen), reason(params, &buttons), &buttons)) }
        }
    };
    Ok(View { seen: Some(seen.to_string()), ..View::new("skills", "Roll back", body) })
}
