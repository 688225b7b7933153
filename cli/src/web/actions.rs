//! The buttons: whether each is allowed, and what it does.

use evoledger_formats::findings::Finding;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use evoledger_engine::evidence::{Replay, Trust};
use evoledger_engine::skills::Decision;
use evoledger_engine::types::MotionId;
use evoledger_engine::views::CandidateDetail;
use evoledger_engine::{Approval, CandidateId, ErrorCode, Receipt, Seq};
use evoledger_formats::text::with_line_feeds;
use maud::{Markup, html};

use super::jobs::ReplayState;
use super::layout::{self, View};
use super::parts::{failure, hint, notice, sentence};
use super::routes::Params;
use super::{Site, blocks, pages};
use crate::failure::{Failure, Outcome};
use crate::output::{Page, Tone, receipt};

/// Stands in for a reason that has yet to be typed.
const ANY_REASON: &str = "a reason";

pub(super) struct Button {
    action: &'static str,
    label: &'static str,
    style: &'static str,
    needs_reason: bool,
    /// The note to show beside the button, which may be empty, or the reason why it is disabled.
    allowed: Outcome<String>,
}

impl Button {
    pub(super) fn new(
        action: &'static str,
        label: &'static str,
        style: &'static str,
        allowed: Outcome,
    ) -> Self {
        Self { action, label, style, needs_reason: false, allowed: allowed.map(|()| String::new()) }
    }
}

impl Site {
    pub(super) fn allows_motion(&self, id: MotionId) -> Outcome {
        self.require_person()?;
        Ok(self.project.check_motion(id)?)
    }

    pub(super) fn allows(&self, decision: Decision<'_>) -> Outcome {
        self.require_person()?;
        Ok(self.project.check(decision)?)
    }

    pub(super) fn rollback_button(&self, target: &str) -> Button {
        Button::new("rollback", "Rollback", "danger", self.allows(Decision::Rollback(target)))
    }

    fn approve_buttons(&self, id: CandidateId) -> [Button; 2] {
        // A risk is accepted in a field of its own, so it does not switch the buttons off.
        let approval = Approval::of([id]).accepting_risk(ANY_REASON);
        let plain = self.allows(Decision::Approve(&approval));
        let reviewed = plain
            .clone()
            .or_else(|_| self.allows(Decision::Approve(&approval.clone().because(ANY_REASON))));
        let overriding = match reviewed {
            Ok(()) => {
                Err(Failure::refused(ErrorCode::NotNeeded, "its rule allows a plain approval", ""))
            }
            Err(_) => self.allows(Decision::Approve(&approval.overriding(ANY_REASON))),
        };
        let mut approve = Button {
            needs_reason: plain.is_err(),
            ..Button::new("approve", "Approve", "primary", reviewed)
        };
        match (&mut approve.allowed, &overriding) {
            // The hint is dropped, because the other buttons already offer the next step.
            (Err(refusal), Ok(())) => refusal.hint.clear(),
            // An override would be refused too, so show that refusal instead of advising one.
            (Err(refusal), Err(firmer)) if refusal.code == ErrorCode::OverrideRequired => {
                *refusal = firmer.clone()
            }
            _ => {}
        }
        let mut anyway = Button {
            needs_reason: true,
            ..Button::new("override", "Approve anyway", "", overriding)
        };
        anyway.allowed = anyway.allowed.map(|_| "The audit view shows it as an override.".into());
        [approve, anyway]
    }

    fn replay_button(&self, id: CandidateId) -> (Button, Option<Trust>) {
        let trust = self.require_person().and_then(|()| match self.jobs.replay(id) {
            Some(ReplayState::Running(_)) => {
                Err(Failure::refused(ErrorCode::Busy, "one is running", ""))
            }
            _ => Ok(self.project.check_replay(id, &Replay::default())?),
        });
        let label = if trust.as_ref().is_ok_and(|trust| !trust.trusted) {
            "Trust and run replay"
        } else {
            "Run replay"
        };
        let allowed =
            trust.clone().map(|trust| format!("This will {}.", trust.actions.join(", and ")));
        (Button { allowed, ..Button::new("replay", label, "", Ok(())) }, trust.ok())
    }

    /// Returns the decision form for a candidate. It carries the fingerprint of `detail`, so that
    /// an approval applies only to what the reviewer saw.
    pub(super) fn candidate_form(&self, detail: &CandidateDetail, params: &Params) -> Markup {
        let id = detail.summary.id;
        let status = detail.summary.status;
        let mut fields = vec![("id", id.to_string()), ("seen", detail.fingerprint.to_string())];
        let mut buttons = Vec::new();
        if status.is_pending() || status == evoledger_engine::types::Status::Stale {
            let (replay, trust) = self.replay_button(id);
            fields.extend(trust.map(|trust| ("trust", trust.fingerprint)));
            buttons.extend(self.approve_buttons(id));
            buttons.extend([
                replay,
                Button::new("reject", "Reject", "danger", self.allows(Decision::Reject(id))),
            ]);
        }
        buttons.push(self.rollback_button(&id.to_string()));
        let is_risky = status.is_pending() && detail.summary.findings.iter().any(Finding::is_high);
        let risk = html! { @if is_risky {
            label for="risk" { "Why the high risk is acceptable " span.faint { "(needed to approve)" } }
            textarea #risk name="risk" rows="2" { (params.get("risk").unwrap_or_default()) }
        } };
        form_with(&fields, &risk, &buttons, params)
    }
}

pub(super) fn form(fields: &[(&str, String)], buttons: &[Button], params: &Params) -> Markup {
    form_with(fields, &Markup::default(), buttons, params)
}

/// A decision form with `inputs` between the reason and the buttons.
fn form_with(
    fields: &[(&str, String)],
    inputs: &Markup,
    buttons: &[Button],
    params: &Params,
) -> Markup {
    let is_open = buttons.iter().any(|button| button.allowed.is_ok());
    let why_not =
        |index: usize| buttons.get(index)?.allowed.as_ref().err().map(|refusal| &refusal.message);
    html! {
        form.card.decide method="post" action="decide" {
            h2 { "Decide" }
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            @if is_open || params.get("reason").is_some() {
                label for="reason" { "Reason " span.faint { "(it stays on the record)" } }
                textarea #reason name="reason" rows="3" { (params.get("reason").unwrap_or_default()) }
            }
            (inputs)
            @for (index, button) in buttons.iter().enumerate() {
                @let (action, waits) = (button.action, button.needs_reason && button.allowed.is_ok());
                div.choice {
                    button id=(action) class=(button.style) name="action" value=(action) aria-describedby={ (action) "-why" }
                        disabled[button.allowed.is_err()] data-needs-reason[waits] { (button.label) }
                    p id={ (action) "-why" } {
                        @match &button.allowed {
                            Ok(aside) => {
                                @if waits { span.needs-reason { "Type a reason first. " } }
                                (sentence(aside))
                            }
                            Err(_) if index > 0 && why_not(index) == why_not(index - 1) =>
                            "For the same reason.",
                            Err(refusal) => {
                                (sentence(&refusal.message))
                                // The hint for this code points to the timeline, which this page already shows.
                                @if refusal.code != ErrorCode::NotPromoted { " " (hint(&refusal.hint)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Carries a decision out. If none is recorded, its page comes back with the typed reason in place.
pub(super) fn decide(site: &Site, params: &Params) -> Outcome<Response> {
    type Render = fn(&Site, &Params) -> Outcome<View>;
    let id = params.require("id")?;
    let (page, render, done): (_, Render, _) = match (id.parse(), id.parse()) {
        (Ok(id), _) => (
            "candidate",
            pages::candidate::render,
            site.require_person().and_then(|()| on_candidate(site, id, params)),
        ),
        (_, Ok(id)) => (
            "motion",
            pages::motion::render,
            site.require_person().and_then(|()| on_motion(site, id, params)),
        ),
        _ => (
            "skill",
            pages::skill::render,
            site.require_person().and_then(|()| on_skill(site, id, params)),
        ),
    };
    let back = Params::default().with("id", id);
    let (status, back) = match done {
        Ok(Some(receipt)) => {
            let back = back.with("notice", site.jobs.leave_notice(receipt_notice(&receipt)));
            return Ok(Redirect::to(&back.at(page)).into_response());
        }
        Ok(None) => (StatusCode::ACCEPTED, back),
        Err(refusal) => (
            layout::status(&refusal),
            back.with("notice", site.jobs.leave_notice(failure(&refusal))),
        ),
    };
    let typed = back.with("reason", params.get("reason").unwrap_or_default());
    let typed = typed.with("risk", params.get("risk").unwrap_or_default());
    let view = || Ok(View { address: Some(back.at(page)), ..render(site, &typed)? });
    Ok((status, layout::respond(site, &typed, view)).into_response())
}
fn receipt_notice(receipt: &Receipt) -> Markup {
    html! {
        div.notice.good role="status" {
            (blocks::render(&Page::of(|page| receipt::render(page, receipt))))
        }
        @for warning in &receipt.warnings { (notice(Tone::Notice, warning)) }
    }
}

fn no_such_action() -> Failure {
    Failure::input(ErrorCode::InvalidInput, "that cannot be done here", "use one of the buttons")
}

/// Returns a typed reason with line feeds, since a browser sends every line break as CRLF.
fn typed(params: &Params, field: &str) -> Option<String> {
    params.get(field).map(|reason| with_line_feeds(reason).into_owned())
}

fn on_candidate(site: &Site, id: CandidateId, params: &Params) -> Outcome<Option<Receipt>> {
    let project = &site.project;
    let reason = typed(params, "reason");
    Ok(Some(match params.require("action")? {
        action @ ("approve" | "override") => {
            let mut approval = Approval::of([id]);
            approval.accept_risk = typed(params, "risk");
            approval.seen.insert(id, params.parse("seen")?);
            *if action == "approve" {
                &mut approval.reason
            } else {
                &mut approval.override_reason
            } = reason;
            project.approve(&approval)?
        }
        "reject" => project.reject(&[id], reason.as_deref())?,
        "rollback" => project.rollback(&id.to_string(), reason.as_deref())?,
        "replay" => {
            let mut settings = Replay::default();
            settings.trust = params.get("trust").map(Into::into);
            site.jobs.start_replay(site.env.clone(), id, settings);
            return Ok(None);
        }
        _ => return Err(no_such_action()),
    }))
}

fn on_motion(site: &Site, id: MotionId, params: &Params) -> Outcome<Option<Receipt>> {
    match params.require("action")? {
        "approve" => Ok(Some(site.project.approve_motion(id, typed(params, "reason").as_deref())?)),
        "reject" => Ok(Some(site.project.reject_motion(id, typed(params, "reason").as_deref())?)),
        _ => Err(no_such_action()),
    }
}

fn on_skill(site: &Site, id: &str, params: &Params) -> Outcome<Option<Receipt>> {
    match params.require("action")? {
        "rollback" => Ok(Some(site.project.rollback_from(
            id,
            Seq(params.parse("seen")?),
            typed(params, "reason").as_deref(),
        )?)),
        _ => Err(no_such_action()),
    }
}

pub(super) fn verify(site: &Site, _: &Params) -> Outcome<Response> {
    site.verification(true);
    Ok(Redirect::to("audit").into_response())
}
