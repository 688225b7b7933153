//! The replay runner that calls an OpenAI-compatible chat API, with the skill as the system prompt
//! and the case's input as the user's message.

use std::time::Duration;

use evoledger_formats::secrets::Redactor;
use evoledger_schemas::evidence::sum;
use evoledger_schemas::limits;
use serde_json::{Value, json};

use super::journal::RunnerAnswer;
use super::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::Environment;

const ATTEMPTS: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Endpoint {
    agent: ureq::Agent,
    url: String,
    /// The API key. It is held in memory only, and removed from whatever the server says back.
    key: Option<String>,
    redactor: Redactor,
    settings: Replay,
}

impl Endpoint {
    pub(super) fn new(
        base: &str,
        settings: &Replay,
        timeout: Duration,
        env: &Environment,
    ) -> Result<Self> {
        let key = settings.key_env.as_ref().map(|name| {
            let missing = || {
                Error::input(
                    ErrorCode::InvalidInput,
                    "the variable that --key-env names is not set",
                    "export the key in it; give the variable's name, never the key",
                )
            };
            (env.secret)(name)
                .map(|key| key.trim().to_owned())
                .filter(|key| !key.is_empty())
                .ok_or_else(missing)
        });
        let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let url = format!(
            "{}/chat/completions{query}",
            path.trim_end_matches('/').trim_end_matches("/chat/completions")
        );
        // A redirect would send the skill to a place that the user has not trusted.
        let mut config = ureq::Agent::config_builder().max_redirects(0).http_status_as_error(false);
        let host = url.parse::<ureq::http::Uri>().ok().and_then(|uri| Some(uri.host()?.to_owned()));
        if matches!(host.as_deref(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            config = config.proxy(None);
        }
        let agent = config.timeout_global(Some(timeout)).build().new_agent();
        let key = key.transpose()?;
        let redactor = Redactor::for_server(key.as_deref(), &url);
        Ok(Self { agent, url, key, redactor, settings: settings.clone() })
    }

    /// Sends one case and blocks until there is an answer, retrying rate limits, server errors and
    /// failed connections. An error means that no call can work; a failure of this call alone is in
    /// the answer.
    pub(super) fn ask(&self, skill: Option<&str>, input: &str, seed: u32) -> Result<RunnerAnswer> {
        let system = skill.map(|skill| json!({"role": "system", "content": skill}));
        let messages: Vec<_> =
            system.into_iter().chain([json!({"role": "user", "content": input})]).collect();
        let Replay { model, temperature, max_tokens, .. } = &self.settings;
        let mut body = json!({
            "model": model,
            "messages": messages,
            "seed": seed,
            "temperature": temperature,
            "max_tokens": max_tokens,
        });
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }

        let mut attempt = 0;
        loop {
            attempt += 1;
            let (problem, wait) = match self.post(&body.to_string()) {
                Ok((200, _, text)) => return Ok(self.answer(&text)),
                Ok((status @ (429 | 500..), wait, text)) if attempt < ATTEMPTS => {
                    (self.describe_http_error(status, &text), wait)
                }
                Ok((status @ (300..=399 | 401..=405), _, text)) => {
                    return Err(self.unusable(&self.describe_http_error(status, &text)));
                }
                Ok((status, _, text)) => {
                    return Ok(RunnerAnswer::failed(self.describe_http_error(status, &text)));
                }
                // The request may have been charged for, so it is not sent again.
                Err(error @ (ureq::Error::Timeout(_) | ureq::Error::BodyExceedsLimit(_))) => {
                    return Ok(RunnerAnswer::failed(error.to_string()));
                }
                Err(error) => (error.to_string(), None),
            };
            if attempt >= ATTEMPTS || (attempt >= 2 && !problem.starts_with("HTTP")) {
                return Err(self.unusable(&problem));
            }
            std::thread::sleep(
                wait.unwrap_or(FIRST_WAIT * 2_u32.pow(attempt - 1)).min(LONGEST_WAIT),
            );
        }
    }

    /// Sends one request. Returns the status, any `Retry-After` delay, and the body with secrets
    /// removed.
    fn post(&self, body: &str) -> Result<(u16, Option<Duration>, String), ureq::Error> {
        let mut request = self.agent.post(&self.url).header("Content-Type", "application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let mut response = request.send(body)?;
        let wait = response
            .headers()
            .get("Retry-After")
            .and_then(|value| Duration::try_from_secs_f64(value.to_str().ok()?.parse().ok()?).ok());
        let text = response
            .body_mut()
            .with_config()
            .limit(limits::OUTPUT_BYTES)
            .lossy_utf8(true)
            .read_to_string()?;
        Ok((response.status().as_u16(), wait, self.redactor.clean(&text, body)))
    }

    /// Reads the text and cost from a successful reply. Configured prices come before a reported
    /// cost.
    fn answer(&self, text: &str) -> RunnerAnswer {
        let reply: Value = serde_json::from_str(text).unwrap_or_default();
        let usage = &reply["usage"];
        let choice = &reply["choices"][0];
        let priced =
            |price: Option<f64>, tokens: &str| Some(price? * usage[tokens].as_f64()? / 1e6);
        let parts = [
            priced(self.settings.input_price, "prompt_tokens"),
            priced(self.settings.output_price, "completion_tokens"),
        ];
        let cost = sum(parts).or(usage["cost"].as_f64()).filter(|cost| *cost >= 0.0);
        let output = choice["message"]["content"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| "the reply has no text".to_owned());
        let cut = (choice["finish_reason"] == "length")
            .then(|| "some answers were cut off at the token limit".to_owned());
        RunnerAnswer { output, cost, caveats: cut.into_iter().collect(), agent: None }
    }

    /// Describes an HTTP error by its status and the start of the server's message.
    fn describe_http_error(&self, status: u16, text: &str) -> String {
        let reply: Value = serde_json::from_str(text).unwrap_or_default();
        let message = reply["error"]["message"].as_str().unwrap_or(text).trim();
        format!("HTTP {status}: {}", message.chars().take(200).collect::<String>())
    }

    /// Returns the error that stops the replay because the endpoint cannot be used at all.
    fn unusable(&self, problem: &str) -> Error {
        let hint =
            "check the URL (most end in /v1), the model and the key; answers so far are saved";
        let message = self.redactor.clean(&format!("{} cannot be used: {problem}", self.url), "");
        Error::input(ErrorCode::RunnerFailed, message, hint)
    }
}
