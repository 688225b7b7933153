//! Which address gives what. They are all at one depth, so every link can be relative.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Form, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use evoledger_engine::ErrorCode;
use serde::Deserialize;

use super::layout::{self, View};
use super::{Site, actions, guard, pages};
use crate::failure::{Failure, Outcome};

/// A request's query or form. A field that was left blank is absent.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Params(BTreeMap<String, String>);

impl Params {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn require(&self, name: &str) -> Outcome<&str> {
        self.get(name).ok_or_else(|| {
            Failure::input(
                ErrorCode::InvalidInput,
                format!("no {name} was given"),
                "go back, and fill it in",
            )
        })
    }

    pub(super) fn parse<T: std::str::FromStr>(&self, name: &str) -> Outcome<T> {
        self.require(name)?.parse().map_err(|_| {
            Failure::input(
                ErrorCode::InvalidInput,
                format!("that is no {name}"),
                "go back to the inbox, and follow its links",
            )
        })
    }

    pub(super) fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut params = self.clone();
        params.0.insert(name.into(), value.to_string());
        params
    }

    /// Returns the address of `page` with these parameters as its query.
    pub(super) fn at(&self, page: &str) -> String {
        let pairs = self.0.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { page.to_owned() } else { format!("{page}?{query}") }
    }
}

/// The address of a page with one parameter.
pub(super) fn link(page: &str, name: &str, value: impl ToString) -> String {
    Params::default().with(name, value).at(page)
}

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

pub(super) fn router(site: Arc<Site>) -> Router {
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
        .nest(&site.secrets.prefix, pages)
        .layer(middleware::from_fn_with_state(Arc::clone(&site), guard::admit))
        .with_state(site)
}

/// Returns a response that a browser saves as a file and never displays.
pub(super) fn attachment(name: &str, bytes: Vec<u8>) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    (headers, bytes).into_response()
}
