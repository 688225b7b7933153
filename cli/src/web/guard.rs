//! Who may reach the page, and what a browser may do with it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use evoledger_engine::ErrorCode;
use subtle::ConstantTimeEq;

use crate::failure::{Failure, Outcome};

const COOKIE: &str = "evoledger=";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors \
                      'none'";

pub(super) struct Secrets {
    pub(super) token: String,
    /// The path that all pages are under. A browser sends a cookie to every port of its host, so
    /// the token's cookie is tied to a path that no other local server can guess.
    pub(super) prefix: String,
}

impl Secrets {
    pub(super) fn new() -> Outcome<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| {
            Failure::input(
                ErrorCode::Io,
                format!("the system gave no random bytes: {error}"),
                "allow this process to call getrandom",
            )
        })?;
        Ok(Self {
            token: hex::encode(&bytes[..24]),
            prefix: format!("/{}", hex::encode(&bytes[24..])),
        })
    }

    fn is_token(&self, given: &str) -> bool {
        given.as_bytes().ct_eq(self.token.as_bytes()).into()
    }
}

/// Returns whether a Host header names this machine. Any port will do, since a tunnel may change
/// it; a hostile site would differ in the name.
fn is_loopback(host: &str) -> bool {
    let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
    matches!(name, "127.0.0.1" | "localhost") && port.parse::<u16>().is_ok()
}

/// Returns a refusal, or the redirect that sets the token's cookie, for a request that must not
/// reach a page. Returns `None` to let the request through.
fn intercept(secrets: &Secrets, request: &Request) -> Option<Response> {
    let text =
        |name: HeaderName| request.headers().get(name).map(|value| value.to_str().unwrap_or("?"));
    let refuse = |status, why: &'static str| Some((status, why).into_response());
    let Some(host) = text(header::HOST).filter(|host| is_loopback(host)) else {
        return refuse(
            StatusCode::FORBIDDEN,
            "This page answers only as 127.0.0.1 or localhost.\n",
        );
    };
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    if !text(header::ORIGIN)
        .map_or(only_reads, |origin| origin.strip_prefix("http://") == Some(host))
    {
        return refuse(StatusCode::FORBIDDEN, "This page takes requests only from itself.\n");
    }

    let in_address = request.uri().query().and_then(|query| query.strip_prefix("token="));
    if only_reads
        && request.uri().path() == "/"
        && in_address.is_some_and(|token| secrets.is_token(token))
    {
        let Secrets { token, prefix } = secrets;
        let cookie = format!("{COOKIE}{token}; Path={prefix}/; HttpOnly; SameSite=Lax");
        return Some(
            ([(header::SET_COOKIE, cookie)], Redirect::to(&format!("{prefix}/inbox")))
                .into_response(),
        );
    }
    // Another program's cookie may be in any encoding.
    let jars = request
        .headers()
        .get_all(header::COOKIE)
        .iter()
        .map(|jar| String::from_utf8_lossy(jar.as_bytes()));
    let holds_token = |jar: &str| {
        jar.split(';')
            .filter_map(|cookie| cookie.trim().strip_prefix(COOKIE))
            .any(|token| secrets.is_token(token))
    };
    if jars.into_iter().any(|jar| holds_token(&jar)) {
        return None;
    }
    refuse(
        StatusCode::UNAUTHORIZED,
        "This page needs its token. Open the whole address that `evoledger serve` printed.\n",
    )
}

pub(super) async fn admit(
    State(secrets): State<Arc<Secrets>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match intercept(&secrets, &request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, a browser would send our own forms with a null Origin.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
