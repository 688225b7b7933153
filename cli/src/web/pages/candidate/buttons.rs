//! The form with which a candidate is decided. Each button is put through the rules of its command.

use evoledger_engine::evidence::Replay;
use evoledger_engine::skills::Decision;
use evoledger_engine::types::Status;
use evoledger_engine::views::{CandidateDetail, EpisodeDetail, Waiting};
use evoledger_engine::{Approval, CandidateId, ErrorCode};
use evoledger_formats::message::listed;
use maud::{Markup, html};

use crate::failure::Failure;
use crate::web::forms::{Button, form, reason, text_box};
use crate::web::parts::text;
use crate::web::queue::FILTERS;
use crate::web::request::Params;
use crate::web::site::Site;

/// Stands in for a reason that has yet to be typed.
const ANY_REASON: &str = "a reason";

/// Returns the form. It carries the fingerprint of `detail`, so that an approval applies only to what
/// the reviewer saw.
pub(super) fn decision_form(
    site: &Site,
    params: &Params,
    detail: &CandidateDetail,
    waiting: Option<&Waiting>,
    episode: Option<&EpisodeDetail>,
) -> Markup {
    let (id, status) = (detail.summary.id, detail.summary.status);
    let mut fields = params.only(&FILTERS).with("id", id).with("seen", detail.fingerprint);
    let reject = || Button::new("reject", "Reject", site.allows(Decision::Reject(id)));
    let mut buttons = Vec::new();
    let mut invariants = Vec::new();
    if status.is_pending() {
        buttons.extend(approve_buttons(site, id, waiting.map_or(&[], |it| &it.rivals)));
        if site.jobs.replay(id).is_some_and(|job| job.is_active()) {
            let stop = Button::new("stop", "Stop the replay", site.require_person());
            buttons.push(stop.noting("Its answers so far are kept."));
        } else {
            let trust = site
                .require_person()
                .and_then(|()| Ok(site.project.check_replay(id, &Replay::default())?));
            buttons.push(Button::replay(&trust));
            fields = fields.with("trust", trust.map(|it| it.fingerprint).unwrap_or_default());
        }
        buttons.push(reject());
        invariants = unattested(detail, episode);
        if !invariants.is_empty() {
            buttons.insert(
                0,
                Button::new("attest", "Attest", site.require_person()).needing_reason(true),
            );
        }
    } else if status == Status::Stale {
        let rebase = Button::new("rebase", "Rebase", site.allows(Decision::Rebase(id)));
        let is_rebased = waiting.is_some_and(|it| it.rebased_as.is_some());
        buttons.extend(
            (!is_rebased).then(|| rebase.noting("The skill has changed since this was drafted.")),
        );
        buttons.push(reject());
    } else if status == Status::Promoted {
        let allowed = site.allows(Decision::Rollback(&id.to_string()));
        buttons.push(Button::new("ask_rollback", "Roll back…", allowed));
    } else if params.get("reason").is_none() {
        return Markup::default();
    }
    let is_risky = status.is_pending() && detail.summary.findings.iter().any(|it| it.is_high());
    let inputs = html! {
        @for (id, invariant) in &invariants {
            label { (text(invariant)) " "
                select id={ "holds." (id) } name={ "holds." (id) } {
                    option value="" { "Not checked" } option value="yes" { "Holds" } option value="no" { "Fails" }
                }
            }
        }
        (reason(params, &buttons))
        @if is_risky {
            (text_box(params, "risk", html! { "Why the high risk is acceptable " span.faint { "(needed to approve)" } }))
        }
    };
    form("Decide", &fields, inputs, &buttons)
}

fn approve_buttons(site: &Site, id: CandidateId, rivals: &[CandidateId]) -> [Button; 2] {
    // A risk is accepted in a field of its own, so it does not switch the buttons off.
    let approval = Approval::of([id]).accepting_risk(ANY_REASON);
    let plain = site.allows(Decision::Approve(&approval));
    let mut reviewed = plain
        .clone()
        .or_else(|_| site.allows(Decision::Approve(&approval.clone().because(ANY_REASON))));
    let overriding = match reviewed {
        Ok(()) => {
            Err(Failure::refused(ErrorCode::NotNeeded, "its rule allows a plain approval", ""))
        }
        Err(_) => site.allows(Decision::Approve(&approval.overriding(ANY_REASON))),
    };
    match (&mut reviewed, &overriding) {
        // The hint is dropped, because the other buttons already offer the next step.
        (Err(refusal), Ok(())) => refusal.hint.clear(),
        // An override would be refused too, so show that refusal instead of advising one.
        (Err(refusal), Err(firmer)) if refusal.code == ErrorCode::OverrideRequired => {
            *refusal = firmer.clone()
        }
        _ => {}
    }
    let stale = if rivals.is_empty() {
        String::new()
    } else {
        format!("Once it is live, {} will be stale.", listed(rivals))
    };
    [
        Button::new("approve", "Approve", reviewed).needing_reason(plain.is_err()).noting(&stale),
        Button::new("override", "Approve anyway", overriding)
            .needing_reason(true)
            .noting(format!("The audit view shows it as an exception. {stale}").trim_end()),
    ]
}

/// The id and the text of each invariant that no case tests and nobody has attested.
fn unattested(detail: &CandidateDetail, episode: Option<&EpisodeDetail>) -> Vec<(String, String)> {
    if let Some(card) = detail.scorecards.iter().rfind(|card| card.audit.is_none()) {
        let owed = card.invariants.iter().filter(|it| it.holds.is_none());
        return owed.map(|it| (it.id.clone(), it.text.clone())).collect();
    }
    // Only under the review rule is anything attested before there are scores.
    let contracts =
        episode.filter(|_| detail.summary.status == Status::PendingReview).map(|it| &it.contracts);
    let in_force = contracts.and_then(|all| all.iter().rfind(|it| it.confirmed.is_some()));
    let all = (1..).zip(in_force.into_iter().flat_map(|it| &it.contract.invariants));
    all.filter(|(_, it)| it.cases.is_empty())
        .map(|(number, it)| (format!("invariant-{number}"), it.text.clone()))
        .collect()
}
