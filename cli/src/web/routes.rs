//! Which address gives what. They are all at one depth, so every link can be relative.

use std::sync::Arc;

use axum::extract::{Form, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use evoledger_engine::ErrorCode;

use super::guard::{self, Secrets};
use super::layout::{self, View};
use super::request::Params;
use super::site::Site;
use super::{actions, pages};
use crate::failure::{Failure, Outcome};

type Route = MethodRouter<Arc<Site>>;

/// Runs `work` on another thread, because the engine blocks and must not hold up the thread that
/// takes requests.
async fn blocking(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn page(render: fn(&Site, &Params) -> Outcome<View>) -> Route {
    get(move |State(site): State<Arc<Site>>, Form(params): Form<Params>| {
        blocking(move || layout::respond(&site, &params, || render(&site, &params)))
    })
}

async fn answer(
    site: Arc<Site>,
    params: Params,
    act: fn(&Site, &Params) -> Outcome<Response>,
) -> Response {
    blocking(move || {
        act(&site, &params)
            .unwrap_or_else(|failure| layout::respond(&site, &params, || Err(failure)))
    })
    .await
}

fn download(give: fn(&Site, &Params) -> Outcome<Response>) -> Route {
    get(move |State(site), Form(params)| answer(site, params, give))
}

fn action(act: fn(&Site, &Params) -> Outcome<Response>) -> Route {
    post(move |State(site), Form(params)| answer(site, params, act))
}

fn asset(kind: &'static str, text: &'static str) -> Route {
    get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
}

pub(super) fn router(site: Arc<Site>, secrets: Arc<Secrets>) -> Router {
    let nowhere = |_: &Site, _: &Params| {
        Err(Failure::input(ErrorCode::NotFound, "there is no such page", "go back to the inbox"))
    };
    let pages = Router::new()
        .route("/inbox", page(pages::inbox::render))
        .route("/candidate", page(pages::candidate::render))
        .route("/episode", page(pages::episode::render))
        .route("/motion", page(pages::motion::render))
        .route("/skills", page(pages::skills::render))
        .route("/skill", page(pages::skill::render))
        .route("/blame", page(pages::blame::render))
        .route("/machines", page(pages::machines::render))
        .route("/sessions", page(pages::sessions::render))
        .route("/compare", page(pages::compare::render))
        .route("/audit", page(pages::audit::render))
        .route("/commit", page(pages::compare::commit))
        .route("/rollback", page(pages::rollback::render))
        .route("/exception", page(pages::exception::render))
        .route("/stats", page(pages::stats::render))
        .route("/export", download(pages::audit::export))
        .route("/evidence", download(pages::candidate::evidence))
        .route("/decide", action(actions::decide))
        .route("/verify", action(actions::verify))
        .route("/stamp", get(|State(site): State<Arc<Site>>| async move { site.stamp() }))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("assets/style.css")))
        .route(
            "/script.js",
            asset("text/javascript; charset=utf-8", include_str!("assets/script.js")),
        )
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(page(nowhere));
    Router::new()
        .nest(&secrets.prefix, pages)
        .layer(middleware::from_fn_with_state(Arc::clone(&secrets), guard::admit))
        .with_state(site)
}
