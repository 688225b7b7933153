//! What each button does, and which page follows it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use evoledger_engine::evidence::Replay;
use evoledger_engine::skills::Decision;
use evoledger_engine::transaction::Attachments;
use evoledger_engine::types::{Answer, EpisodeId, MotionId};
use evoledger_engine::{Approval, CandidateId, ErrorCode, Receipt, Seq};
use evoledger_formats::text::with_line_feeds;
use maud::{Markup, html};

use super::layout::{self, View};
use super::parts::{failure, notice};
use super::queue::{self, FILTERS};
use super::request::Params;
use super::site::Site;
use super::{blocks, pages};
use crate::failure::{Failure, Outcome};
use crate::output::{Page, Tone, receipt};

type Render = fn(&Site, &Params) -> Outcome<View>;
type Act = fn(&Site, &Params) -> Outcome<Done>;

enum Done {
    /// Something is on record. The reviewer goes on to the address, if there is one.
    Recorded(Box<Receipt>, Option<(&'static str, Params)>),
    /// A replay was started or stopped.
    Started,
    /// Nothing has happened yet, and this page asks whether it should.
    Asks(&'static str, Render, Params),
}

impl From<Receipt> for Done {
    fn from(receipt: Receipt) -> Self {
        Self::Recorded(Box::new(receipt), None)
    }
}

/// Carries a decision out. If none is recorded, its page comes back with all that was typed in place.
pub(super) fn decide(site: &Site, params: &Params) -> Outcome<Response> {
    let (page, render, act): (_, Render, Act) = match params.get("id") {
        None => ("inbox", pages::inbox::render, on_selection),
        Some(id) if id.parse::<CandidateId>().is_ok() => {
            ("candidate", pages::candidate::render, on_candidate)
        }
        Some(id) if id.parse::<MotionId>().is_ok() => ("motion", pages::motion::render, on_motion),
        Some(id) if id.parse::<EpisodeId>().is_ok() => {
            ("episode", pages::episode::render, on_episode)
        }
        Some(id) if id.parse::<u64>().is_ok() => {
            ("exception", pages::exception::render, on_exception)
        }
        Some(_) => ("skill", pages::skill::render, on_skill),
    };
    let here = params.only(&FILTERS).with("id", params.get("id").unwrap_or_default());
    let show = |status: StatusCode, page, render: Render, address: Params, typed: Params| {
        let view = || Ok(View { address: Some(address.at(page)), ..render(site, &typed)? });
        (status, layout::respond(site, &typed, view)).into_response()
    };
    Ok(match site.require_person().and_then(|()| act(site, params)) {
        Ok(Done::Recorded(receipt, onward)) => {
            let (page, there) = onward.unwrap_or((page, here));
            let said = site.jobs.leave_notice(receipt_notice(&receipt));
            Redirect::to(&there.with("notice", said).at(page)).into_response()
        }
        Ok(Done::Started) => show(StatusCode::ACCEPTED, page, render, here, params.clone()),
        Ok(Done::Asks(page, render, there)) => {
            let typed = there.with("reason", params.get("reason").unwrap_or_default());
            show(StatusCode::OK, page, render, there, typed)
        }
        Err(refusal) => {
            let said = site.jobs.leave_notice(failure(&refusal));
            show(
                layout::status(&refusal),
                page,
                render,
                here.with("notice", said),
                params.with("notice", said),
            )
        }
    })
}

fn receipt_notice(receipt: &Receipt) -> Markup {
    html! {
        @if receipt.recorded {
            div.notice.good role="status" { (blocks::render(&Page::of(|page| receipt::render(page, receipt)))) }
        }
        @for warning in &receipt.warnings { (notice(Tone::Notice, warning)) }
    }
}

fn no_such_action() -> Failure {
    Failure::input(ErrorCode::InvalidInput, "that cannot be done here", "use one of the buttons")
}

/// Returns a typed text with line feeds, since a browser sends every line break as CRLF.
fn typed(params: &Params, field: &str) -> Option<String> {
    params.get(field).map(|reason| with_line_feeds(reason).into_owned())
}

fn required_reason(params: &Params) -> Outcome<String> {
    Ok(with_line_feeds(params.require("reason")?).into_owned())
}

/// The fields whose names start with `prefix`, by the rest of their names.
fn fields_under<'p>(
    params: &'p Params,
    prefix: &'p str,
) -> impl Iterator<Item = (&'p str, &'p str)> {
    params.pairs().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
}

/// Rejects, rebases or replays the candidates that are ticked in the inbox.
fn on_selection(site: &Site, params: &Params) -> Outcome<Done> {
    let mut ids: Vec<CandidateId> = params.names().filter_map(|name| name.parse().ok()).collect();
    ids.sort();
    if ids.is_empty() {
        return Err(Failure::input(
            ErrorCode::InvalidInput,
            "no candidate is selected",
            "tick some, and try again",
        ));
    }
    on_candidates(site, ids, params)
}

fn on_candidates(site: &Site, ids: Vec<CandidateId>, params: &Params) -> Outcome<Done> {
    match params.require("action")? {
        "reject" => {
            let receipt = site.project.reject(&ids, typed(params, "reason").as_deref())?;
            ids.into_iter().for_each(|id| site.jobs.stop_replay(id));
            Ok(receipt.into())
        }
        "rebase" => Ok(site.project.rebase(&ids)?.into()),
        "replay" => {
            let mut settings = Replay::default();
            settings.trust = params.get("trust").map(Into::into);
            site.jobs.start_replays(site.env.clone(), ids, settings);
            Ok(Done::Started)
        }
        "stop" => {
            ids.into_iter().for_each(|id| site.jobs.stop_replay(id));
            Ok(Done::Started)
        }
        _ => Err(no_such_action()),
    }
}

fn on_candidate(site: &Site, params: &Params) -> Outcome<Done> {
    let id = params.parse("id")?;
    let project = &site.project;
    let action = params.require("action")?;
    // A decision changes the order, so the next candidate is chosen first.
    let next = queue::next(site, id, params)?;
    let done = match action {
        "approve" | "override" => {
            let mut approval = Approval::of([id]);
            approval.accept_risk = typed(params, "risk");
            approval.seen.insert(id, params.parse("seen")?);
            let reason = if action == "approve" {
                &mut approval.reason
            } else {
                &mut approval.override_reason
            };
            *reason = typed(params, "reason");
            project.approve(&approval)?.into()
        }
        "attest" => {
            // An invariant is named by its number, which an amended contract may give to another.
            if project.show(id)?.fingerprint != params.parse("seen")? {
                let message = format!("{id} has changed since you looked");
                return Err(Failure::refused(ErrorCode::Stale, message, "read it again"));
            }
            let found =
                fields_under(params, "holds.").map(|(id, value)| (id.to_owned(), value == "yes"));
            return Ok(project
                .attest(id, &Vec::from_iter(found), &required_reason(params)?)?
                .receipt
                .into());
        }
        "ask_rollback" => {
            site.allows(Decision::Rollback(&id.to_string()))?;
            return Ok(ask_about_rollback(project.show(id)?.summary.skill_id));
        }
        _ => on_candidates(site, vec![id], params)?,
    };
    let Done::Recorded(receipt, _) = done else { return Ok(done) };
    let rebased = receipt.replaced.first().map(|it| it.by);
    let onward = rebased.or(next).map(|id| ("candidate", params.only(&FILTERS).with("id", id)));
    Ok(Done::Recorded(receipt, onward))
}

fn ask_about_rollback(skill: impl ToString) -> Done {
    Done::Asks("rollback", pages::rollback::render, Params::default().with("id", skill))
}

fn on_motion(site: &Site, params: &Params) -> Outcome<Done> {
    let (id, reason) = (params.parse("id")?, typed(params, "reason"));
    match params.require("action")? {
        "approve" => Ok(site.project.approve_motion(id, reason.as_deref())?.into()),
        "reject" => Ok(site.project.reject_motion(id, reason.as_deref())?.into()),
        _ => Err(no_such_action()),
    }
}

fn on_episode(site: &Site, params: &Params) -> Outcome<Done> {
    let id = params.parse("id")?;
    match params.require("action")? {
        "answer" => {
            let answers = fields_under(params, "answer.")
                .map(|(key, text)| Answer::to(key, with_line_feeds(text)));
            Ok(site.project.answer(id, &Vec::from_iter(answers), &Attachments::default())?.into())
        }
        "confirm" => {
            let draft = Some(Seq(params.parse("seen")?));
            Ok(site.project.confirm_contract(id, draft, typed(params, "reason").as_deref())?.into())
        }
        _ => Err(no_such_action()),
    }
}

fn on_exception(site: &Site, params: &Params) -> Outcome<Done> {
    Ok(site.project.sign_off(&[Seq(params.parse("id")?)], &required_reason(params)?)?.into())
}

fn on_skill(site: &Site, params: &Params) -> Outcome<Done> {
    let id = params.require("id")?;
    match params.require("action")? {
        "ask_rollback" => Ok(ask_about_rollback(id)),
        "rollback" => {
            let seen = Seq(params.parse("seen")?);
            Ok(site.project.rollback_from(id, seen, typed(params, "reason").as_deref())?.into())
        }
        _ => Err(no_such_action()),
    }
}

/// Checks the ledger again, and goes back to the audit page as it was filtered.
pub(super) fn verify(site: &Site, params: &Params) -> Outcome<Response> {
    site.jobs.verification(&site.project, (site.env.clock)(), true);
    Ok(Redirect::to(&params.at("audit")).into_response())
}
