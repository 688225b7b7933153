//! Working out what a server's error means. The status alone does not say: a 429 may be a busy
//! minute or an empty account, and a 403 may be about the key or about one input.

use evoledger_formats::document::json_text;
use serde_json::Value;

use super::client::Response;

/// How many characters of a server's words are kept in a message.
const QUOTED: usize = 300;

/// What OpenAI, LiteLLM and xAI say when an account can spend no more.
const NO_CREDIT: [&str; 4] =
    ["insufficient_quota", "budget_exceeded", "billing_hard_limit", "spending limit"];
/// What servers say when their moderation turns an input away.
const FLAGGED: [&str; 7] = [
    "flagged",
    "moderation",
    "guardrail",
    "content_filter",
    "content_policy",
    "content policy",
    "content violates",
];
/// What Gemini and xAI say about a wrong key, for which they send a status of 400.
const WRONG_KEY: [&str; 3] = ["api key not valid", "valid api key", "incorrect api key"];

/// What went wrong, as far as it matters for what to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// Too many calls were made in a short time.
    RateLimit,
    /// The server or the model behind it failed, and may not the next time.
    Outage,
    /// The account has no money or quota left.
    NoCredit,
    /// The URL, the model or the key is wrong.
    Settings,
    /// The model does not take the temperature that the user gave.
    Temperature,
    /// The server refused, and did not say whether for the key or for this input.
    Forbidden,
    /// The server objects to something in the request, which may be one of its fields.
    BadRequest,
    /// This input got no answer, and sending it again would not help.
    ThisInput,
}

/// Why a response holds no answer.
pub(super) struct Fault {
    pub(super) cause: Cause,
    /// One line for the user and the record.
    pub(super) message: String,
    /// All that the server said about it, in lower case.
    said: String,
}

impl Fault {
    /// Returns a fault whose message is `problem`, followed by the start of `detail`.
    pub(super) fn new(cause: Cause, problem: &str, detail: &str) -> Self {
        let one_line = detail.split_whitespace().collect::<Vec<_>>().join(" ");
        let quoted: String = one_line.chars().take(QUOTED).collect();
        let message =
            if quoted.is_empty() { problem.to_owned() } else { format!("{problem}: {quoted}") };
        Self { cause, message, said: detail.to_lowercase() }
    }

    /// Reads the error that a server reports in `holder`, which is a part of `response`.
    pub(super) fn reported(holder: &Value, response: &Response) -> Self {
        // xAI's `error` is a string, and older versions of vLLM have the fields at the top.
        let error = if holder["error"].is_object() { &holder["error"] } else { holder };
        let fields = [&error["message"], &error["error"], &error["detail"]];
        let message = fields.into_iter().find(|field| !field.is_null());
        let message = message.map_or_else(|| response.text.clone(), json_text);
        // OpenRouter passes the provider's own words on in `raw`.
        let detail = format!("{message} {}", json_text(&error["metadata"]["raw"]));
        let said = format!("{detail} {} {} {}", error["type"], error["code"], error["param"]);
        let said = said.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));

        // An error inside a 200 has the real status as its code, if it has one at all.
        let code = json_text(&error["code"]).parse().ok().filter(|code| (400..600).contains(code));
        let status = if response.status == 200 { code } else { Some(response.status) };
        let is_flagged = says(&FLAGGED) || error["metadata"]["reasons"].is_array();
        let cause = match status {
            None | Some(400 | 403) if is_flagged => Cause::ThisInput,
            _ if says(&NO_CREDIT) => Cause::NoCredit,
            // OpenRouter asks for a wait when only the calls under way hold the credit.
            Some(402) if response.retry_after.is_some() => Cause::RateLimit,
            Some(402) => Cause::NoCredit,
            Some(429) => Cause::RateLimit,
            Some(403) => Cause::Forbidden,
            Some(300..=399 | 401 | 404 | 405 | 407) => Cause::Settings,
            None | Some(400) if says(&WRONG_KEY) => Cause::Settings,
            Some(400 | 422) if error["param"] == "temperature" => Cause::Temperature,
            None if says(&["invalid_request"]) => Cause::BadRequest,
            None | Some(408 | 409 | 500..) => Cause::Outage,
            Some(_) => Cause::BadRequest,
        };
        let problem = match response.status {
            200 => "the server reported an error".to_owned(),
            status => format!("HTTP {status}"),
        };
        Self { said, ..Self::new(cause, &problem, &detail) }
    }

    /// Whether the server's words have the name of this request field in them, as a whole word.
    pub(super) fn names(&self, field: &str) -> bool {
        self.said.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == field)
    }
}
