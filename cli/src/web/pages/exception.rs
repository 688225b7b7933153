//! One record in which a control failed, and its sign-off.

use evoledger_engine::Seq;
use evoledger_engine::views::AuditFilter;
use maud::html;

use crate::failure::Outcome;
use crate::output::Tone;
use crate::web::forms::{Button, form, reason};
use crate::web::layout::View;
use crate::web::parts::{badge, label, text, time};
use crate::web::request::{Params, link};
use crate::web::rows;
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, params: &Params) -> Outcome<View> {
    let seq = Seq(params.parse("id")?);
    let mut filter = AuditFilter::default();
    (filter.since, filter.until) = (Some(seq.into()), Some(seq.into()));
    let entries = site.project.audit(&filter)?;
    let kinds =
        std::collections::BTreeSet::from_iter(entries.iter().flat_map(|it| it.failed_controls()));
    let body = html! {
        div.heading {
            h1 { "Exception " span.faint { "seq " (seq.0) } }
            @for kind in kinds { (badge(Tone::Notice, label(kind))) }
        }
        p.lede { a href=(link("audit", "exceptions", "yes")) { "All exceptions" } }
        (rows::decisions(&entries, true))
        @match entries.iter().find_map(|it| it.signed_off.as_ref()) {
            Some(review) => section.card.below {
                h2 { "Signed off by " (review.actor) }
                small { (time(review.at)) " · seq " (review.seq.0) }
                p.prose { (text(&review.reason)) }
            },
            None => div.below {
                @let allowed = site.require_person().and_then(|()| Ok(site.project.check_sign_off(seq)?));
                @let buttons = [Button::new("sign_off", "Sign off", allowed).needing_reason(true)];
                (form("Review", &params.only(&["id"]), reason(params, &buttons), &buttons))
            },
        }
    };
    Ok(View::new("audit", format!("Exception at seq {seq}"), body))
}
