//! The frame round every page.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use evoledger_engine::ErrorCode;
use maud::{DOCTYPE, Markup, html};

use super::parts::{failure, notice, sentence, text};
use super::request::Params;
use super::site::Site;
use crate::failure::{Failure, INTEGRITY, Outcome, REFUSED};
use crate::output::Tone;

const TABS: [(&str, &str); 4] =
    [("inbox", "Inbox"), ("skills", "Skills"), ("machines", "Machines"), ("audit", "Audit")];

pub(super) struct View {
    pub(super) title: String,
    /// The navigation tab that the page is under.
    pub(super) tab: &'static str,
    pub(super) body: Markup,
    /// A fingerprint of what a decision on this page would rest on. If it changes, the page asks
    /// before it updates.
    pub(super) seen: Option<String>,
    /// Whether the reader is waiting for `seen` to change, as during a replay. The page then asks
    /// before it updates only if they have typed something.
    pub(super) follows: bool,
    /// The address to reload the page from, if that differs from the one that was requested.
    pub(super) address: Option<String>,
}

impl View {
    pub(super) fn new(tab: &'static str, title: impl ToString, body: Markup) -> Self {
        Self { title: title.to_string(), tab, body, seen: None, follows: false, address: None }
    }
}

pub(super) fn status(failure: &Failure) -> StatusCode {
    match (failure.status, failure.code) {
        (INTEGRITY, _) | (_, ErrorCode::Io) => StatusCode::INTERNAL_SERVER_ERROR,
        (_, ErrorCode::NotPermitted) => StatusCode::FORBIDDEN,
        (_, ErrorCode::NotFound) => StatusCode::NOT_FOUND,
        (REFUSED, _) => StatusCode::CONFLICT,
        _ => StatusCode::BAD_REQUEST,
    }
}

pub(super) fn respond(
    site: &Site,
    params: &Params,
    render: impl FnOnce() -> Outcome<View>,
) -> Response {
    // The stamp is taken before rendering, so that a write made meanwhile makes the page reload.
    let stamp = site.stamp();
    let (status, view) = match render() {
        Ok(view) => (StatusCode::OK, view),
        Err(error) => {
            let title = if error.status == INTEGRITY {
                "The ledger fails its checks"
            } else {
                "That cannot be shown"
            };
            (status(&error), View::new("", title, html! { h1 { (title) } (failure(&error)) }))
        }
    };
    let project = site.project.dir().file_name().unwrap_or_default().to_string_lossy();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text(&view.title)) " · evoledger" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="style.css";
                script src="script.js" defer {}
            }
            body {
                a.skip href="#main" { "Skip to content" }
                header.top {
                    a.brand href="inbox" {
                        img src="icon.svg" alt="" width="22" height="22"; "evoledger"
                    }
                    nav aria-label="Sections" {
                        @for (index, (tab, label)) in TABS.into_iter().enumerate() {
                            a href=(tab) data-key=(index + 1) aria-current=[(tab == view.tab).then_some("page")] { (label) }
                        }
                    }
                    p.who {
                        span.project { (text(&project)) " · " }
                        @match &site.person {
                            Some(name) => { "signing as " b { (name) } }, None => b { "read-only" }
                        }
                    }
                }
                p #offline .bar role="alert" hidden {
                    "The server has stopped. Run " code { "evoledger serve" }
                    " and open its new address."
                }
                p #changed .bar role="alert" hidden {
                    "This has changed since you opened it. " button type="button" { "Show the latest" }
                }
                main #main tabindex="-1" data-stamp=(stamp) data-seen=[view.seen]
                data-follows[view.follows]
                    data-address=[view.address] {
                    @if let Some(error) = site.jobs.failed_verification() {
                        p.notice.bad #damage role="alert" {
                            b { "The ledger failed its last check, so do not rely on this page. " }
                            (sentence(&error.message)) " " a href="audit" { "See the check" }
                        }
                    }
                    @for warning in site.jobs.take_warnings() { (notice(Tone::Bad, &warning)) }
                    @if let Some(said) =
                        params.parse("notice").ok().and_then(|number| site.jobs.notice(number)) {
                        (said)
                    }
                    (view.body)
                }
            }
        }
    };
    (status, Html(page.into_string())).into_response()
}
