//! What each machine last had, against what is live.

use maud::html;

use crate::failure::Outcome;
use crate::output::sessions::{CLAIMS, held, standing};
use crate::web::layout::View;
use crate::web::parts::{badge, label, sentence, text, time};
use crate::web::request::{Params, link};
use crate::web::site::Site;

pub(in crate::web) fn render(site: &Site, _: &Params) -> Outcome<View> {
    let machines = site.project.machines(None)?;
    let body = html! {
        h1 { "Machines" }
        @if machines.is_empty() {
            p.empty { (sentence("no machine has reported. `evoledger agent NAME` sets that up")) }
        } @else {
            p.lede { (CLAIMS) " " a href="sessions" { "See all sessions" } }
            table.rows {
                thead { tr { th { "Machine" } th { "State" } th.wide { "Differs from what is live" } th { "Seen" } } }
                tbody { @for machine in &machines { tr {
                    td.tight {
                        a.title href=(link("sessions", "machine", &machine.name)) { (text(&machine.name)) }
                        small { "claimed by " (text(&machine.claimed_by)) }
                    }
                    td { (badge(standing(machine.state).tone, label(machine.state))) }
                    td.wide { @for skill in &machine.differs { div {
                        @match skill.id {
                            Some(id) => a href=(link("skill", "id", id)) { (text(&held(skill))) },
                            None => (text(&held(skill))),
                        }
                    } } }
                    td.tight { (time(machine.seen)) }
                } } }
            }
        }
    };
    Ok(View::new("machines", "Machines", body))
}
