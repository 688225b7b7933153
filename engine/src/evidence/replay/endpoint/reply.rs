//! Reading the model's answer from a response. A status of 200 does not mean that there is one:
//! a gateway sends that status before the model starts, and reports a later failure in the body.

use serde_json::Value;

use super::client::Response;
use super::fault::{Cause, Fault};
use crate::evidence::replay::journal::RunnerAnswer;

/// Returns the answer, without its cost, or the reason why the response holds none.
pub(super) fn answer_in(response: &Response) -> Result<RunnerAnswer, Fault> {
    let Response { status, json, text, .. } = response;
    let choice = &json["choices"][0];
    if *status != 200 || has_error(json) {
        // Gemini wraps its error in a list.
        return Err(Fault::reported(json.get(0).unwrap_or(json), response));
    } else if has_error(choice) {
        return Err(Fault::reported(choice, response));
    } else if choice.is_null() {
        return Err(Fault::new(Cause::ThisInput, "the reply is not a chat completion", text));
    }

    // Gemini adds the filter's name, as in "content_filter: RECITATION".
    let finish_reason = choice["finish_reason"].as_str().unwrap_or_default();
    match finish_reason.split(':').next().unwrap_or_default() {
        "error" | "abort" => {
            return Err(Fault::new(Cause::Outage, "the answer was broken off", finish_reason));
        }
        "content_filter" => {
            return Err(Fault::new(Cause::ThisInput, "the answer was withheld", finish_reason));
        }
        _ => {}
    }

    // A refusal is what the model chose to say, so it is scored like any other answer.
    let content = text_of(&choice["message"]["content"]);
    let refusal = choice["message"]["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let is_blank = content.as_deref().is_none_or(|content| content.trim().is_empty());
    let is_cut = finish_reason == "length";
    let output = match (content, refusal) {
        (_, Some(refusal)) if is_blank => refusal.to_owned(),
        _ if is_blank && is_cut => {
            let problem = "the token limit was reached before the answer began";
            return Err(Fault::new(Cause::ThisInput, problem, "raise --max-tokens"));
        }
        (Some(content), _) => content,
        (None, _) => {
            return Err(Fault::new(Cause::ThisInput, "the reply has no text", finish_reason));
        }
    };
    let cut = is_cut.then(|| "some answers were cut off at the token limit".to_owned());
    Ok(RunnerAnswer { caveats: cut.into_iter().collect(), ..RunnerAnswer::of(Ok(output)) })
}

/// Whether `holder` has an `error` that says something. An empty one means that all went well.
fn has_error(holder: &Value) -> bool {
    match &holder["error"] {
        Value::Object(fields) => fields.values().any(|value| !value.is_null() && value != ""),
        Value::String(message) => !message.is_empty(),
        other => other == true,
    }
}

/// Returns the text of a message's content, which is a string or a list of parts. Parts of other
/// kinds, such as the model's reasoning, are not part of the answer.
fn text_of(content: &Value) -> Option<String> {
    let Value::Array(parts) = content else { return content.as_str().map(str::to_owned) };
    let texts = parts.iter().filter_map(|part| match part["type"].as_str() {
        Some("text" | "output_text") => part["text"].as_str(),
        Some("refusal") => part["refusal"].as_str(),
        Some(_) => None,
        None => part.as_str().or(part["text"].as_str()),
    });
    let texts: Vec<_> = texts.collect();
    (!texts.is_empty()).then(|| texts.concat())
}
