//! Sending one request to the endpoint. Only this file holds the key, and it removes the key from
//! whatever comes back.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use evoledger_formats::secrets::Redactor;
use evoledger_schemas::{Timestamp, limits};
use serde_json::Value;
use ureq::Timeout;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::TlsConfig;

use super::CHECK_SETTINGS;
use super::proxy::proxy_for;
use super::roots::trusted_roots;
use crate::error::{Error, ErrorCode, Result};
use crate::evidence::replay::settings::Replay;
use crate::project::Environment;

/// A server that takes longer than this to connect to is unreachable, rather than slow to answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Client {
    agent: ureq::Agent,
    url: String,
    key: Option<String>,
    /// The variable that names the proxy, if one is used. Its value may hold a password, so
    /// messages give only its name.
    proxy_variable: Option<&'static str>,
    redactor: Redactor,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// What a server sent back, with secrets removed.
pub(super) struct Response {
    pub(super) status: u16,
    pub(super) text: String,
    /// The text as JSON, or null if it is not JSON.
    pub(super) json: Value,
    /// How long the server asks its caller to wait before another try.
    pub(super) retry_after: Option<Duration>,
    /// The call's cost, which LiteLLM gives in a header.
    pub(super) cost_header: Option<f64>,
}

/// Why a request got no response.
pub(super) enum NoResponse {
    /// The server may have charged for the request, so it must not be sent again.
    Lost(String),
    /// No connection could be made, or the server closed it without a word.
    Unreachable { why: String, hint: String },
}

impl Client {
    pub(super) fn new(base: &str, settings: &Replay, env: &Environment) -> Result<Self> {
        let key = settings.key_env.as_deref().map(|name| key_in(name, env)).transpose()?;
        let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let path = path.trim_end_matches('/').trim_end_matches("/chat/completions");
        let url = format!("{path}/chat/completions{query}");
        let uri: Uri = url.parse().map_err(|error| {
            let message = format!("the endpoint is not a URL: {error}");
            Error::input(ErrorCode::InvalidInput, message, "give one such as https://HOST/v1")
        })?;
        let (agent, proxy_variable) = http_agent(&uri, settings.patience(), env)?;
        Ok(Self {
            agent,
            redactor: Redactor::for_server(key.as_deref(), &url),
            url,
            key,
            proxy_variable,
            clock: Arc::clone(&env.clock),
        })
    }

    /// Sends `body` once, and waits for the whole response.
    pub(super) fn post(&self, body: &str) -> Result<Response, NoResponse> {
        let mut request = self.agent.post(&self.url).header("Content-Type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let mut response = request.send(body).map_err(|error| self.explain(&error))?;
        let reader = response.body_mut().with_config().limit(limits::OUTPUT_BYTES).lossy_utf8(true);
        let text = reader
            .read_to_string()
            .map_err(|error| NoResponse::Lost(format!("the reply was not read whole: {error}")))?;
        let text = self.redactor.clean(&text, body);
        let millis = u64::try_from((self.clock)().millis()).unwrap_or_default();
        let now = SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
        Ok(Response {
            status: response.status().as_u16(),
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
            retry_after: retry_after(response.headers(), now),
            cost_header: number(response.headers(), "x-litellm-response-cost"),
        })
    }

    /// Returns a message which says that the endpoint cannot be used because of `problem`.
    pub(super) fn describe(&self, problem: &str) -> String {
        let route = self.proxy_variable.map(|name| format!(" through the proxy in {name}"));
        let route = route.unwrap_or_default();
        self.redactor.clean(&format!("{} cannot be used{route}: {problem}", self.url), "")
    }

    fn explain(&self, error: &ureq::Error) -> NoResponse {
        let why = self.redactor.clean(&error.to_string(), "");
        let hint = match (error, self.proxy_variable) {
            (ureq::Error::Timeout(stage), _) if *stage != Timeout::Connect => {
                return NoResponse::Lost(format!("there was no answer within --timeout ({why})"));
            }
            // The TLS library's error arrives wrapped in an I/O error, so only its text tells.
            _ if why.contains("UnknownIssuer") => {
                "add the authority that signed its certificate to the system's store, or name \
                 that authority's PEM file in SSL_CERT_FILE"
                    .into()
            }
            _ if why.contains("certificate") => {
                "check the URL's host and this machine's clock, or have the certificate renewed"
                    .into()
            }
            (_, Some(name)) => format!("check {name}, or list the endpoint's host in NO_PROXY"),
            (_, None) => CHECK_SETTINGS.into(),
        };
        NoResponse::Unreachable { why, hint }
    }
}

/// Returns a client for `uri`, with the variable that names its proxy if it has one.
pub(crate) fn http_agent(
    uri: &Uri,
    timeout: Duration,
    env: &Environment,
) -> Result<(ureq::Agent, Option<&'static str>)> {
    let (proxy_variable, proxy) = proxy_for(uri, env)?.unzip();
    let mut tls = TlsConfig::builder();
    let is_https = |uri: &Uri| uri.scheme_str() == Some("https");
    if is_https(uri) || proxy.as_ref().is_some_and(|proxy| is_https(proxy.uri())) {
        tls = tls.root_certs(trusted_roots(env)?);
    }
    let config = ureq::Agent::config_builder()
        // A redirect would send the request to a place that the user has not trusted.
        .max_redirects(0)
        .http_status_as_error(false)
        .proxy(proxy)
        .tls_config(tls.build())
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(timeout));
    Ok((config.build().new_agent(), proxy_variable))
}

/// Returns the key in the variable `name`. The errors do not quote `name`, because a user may have
/// given the key itself in its place.
fn key_in(name: &str, env: &Environment) -> Result<String> {
    let key = (env.secret)(name).unwrap_or_default().trim().to_owned();
    let (problem, hint) = if key.is_empty() {
        ("is not set", "export the key in it; give the variable's name, never the key")
    } else if !key.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        ("holds a line break or another character that no key has", "export the key alone in it")
    } else {
        return Ok(key);
    };
    let message = format!("the variable that --key-env names {problem}");
    Err(Error::input(ErrorCode::InvalidInput, message, hint))
}

/// Returns the wait that a response asks for. A date is measured from the response's own `Date` if
/// it has one, because the two machines' clocks may differ.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let date = |name| httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok();
    let seconds = number(headers, "retry-after-ms").map(|millis| millis / 1000.0);
    match seconds.or(number(headers, "retry-after")) {
        Some(seconds) => Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        None => {
            let wait = date("retry-after")?.duration_since(date("date").unwrap_or(now));
            Some(wait.unwrap_or_default())
        }
    }
}

/// Returns a header's value, if it is a number of at least 0.
fn number(headers: &HeaderMap, name: &str) -> Option<f64> {
    let number: f64 = headers.get(name)?.to_str().ok()?.trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_from_milliseconds_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Sun, 01 Mar 2026 12:00:00 GMT").unwrap();
        let later = ("retry-after", "Sun, 01 Mar 2026 12:00:30 GMT");
        let rows: [(&[(&'static str, &str)], _); 8] = [
            (&[("retry-after", "7")], Some(7000)),
            (&[("retry-after", "1"), ("retry-after-ms", "250")], Some(250)),
            (&[("retry-after", "1"), ("retry-after-ms", "NaN")], Some(1000)),
            (&[later], Some(30_000)),
            (&[later, ("date", "Sun, 01 Mar 2026 12:00:28 GMT")], Some(2000)),
            (&[("retry-after", "Sun, 01 Mar 2026 11:00:00 GMT")], Some(0)),
            (&[("retry-after", "-1")], None),
            (&[("retry-after", "soon")], None),
        ];
        for (pairs, millis) in rows {
            let mut headers = HeaderMap::new();
            for (name, value) in pairs {
                headers.insert(*name, value.parse().unwrap());
            }
            assert_eq!(retry_after(&headers, now), millis.map(Duration::from_millis), "{pairs:?}");
        }
    }
}
