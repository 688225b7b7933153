//! Working out what a call cost, from the server's own figure and from its token counts.

use evoledger_schemas::evidence::sum;
use serde_json::Value;

use super::client::Response;
use crate::evidence::replay::settings::Replay;

/// xAI reports a cost in ticks, of which this many make a dollar.
const TICKS_PER_DOLLAR: f64 = 1e10;

/// Returns the cost of a call, if it is known. When the server's figure and the user's prices
/// disagree, the higher one counts, so that a mistake in either cannot lift the cap.
pub(super) fn cost_of(response: &Response, settings: &Replay) -> Option<f64> {
    let usage = &response.json["usage"];
    let costs = [reported(usage), response.cost_header, priced(usage, settings)];
    costs.into_iter().flatten().reduce(f64::max)
}

/// Returns the cost that the server states in the body.
fn reported(usage: &Value) -> Option<f64> {
    // With the user's own provider key, OpenRouter's `cost` is only its fee, and the provider bills
    // the rest.
    let upstream = amount(&usage["cost_details"]["upstream_inference_cost"]);
    let upstream = upstream.filter(|_| usage["is_byok"] == true);
    let ticks = amount(&usage["cost_in_usd_ticks"]);
    sum([amount(&usage["cost"]), upstream]).or(ticks.map(|ticks| ticks / TICKS_PER_DOLLAR))
}

/// Returns the cost of the tokens at the user's prices.
fn priced(usage: &Value, settings: &Replay) -> Option<f64> {
    if settings.price_of(1.0, 1.0)? == 0.0 {
        return Some(0.0);
    }
    let input = amount(&usage["prompt_tokens"]);
    let output = output_tokens(usage, input.unwrap_or_default());
    input.or(output)?;
    settings.price_of(input.unwrap_or_default(), output.unwrap_or_default())
}

/// Returns how many tokens are billed as output. OpenAI counts reasoning in `completion_tokens`.
/// xAI and Gemini do not, which shows in a total that is more than its two parts.
fn output_tokens(usage: &Value, input: f64) -> Option<f64> {
    let completion = amount(&usage["completion_tokens"]);
    let reasoning = amount(&usage["completion_tokens_details"]["reasoning_tokens"]);
    // Reasoning that is longer than the completion cannot be a part of it.
    let apart = reasoning.filter(|reasoning| *reasoning > completion.unwrap_or_default());
    let rest_of_total = amount(&usage["total_tokens"]).map(|total| (total - input).max(0.0));
    [sum([completion, apart]), rest_of_total].into_iter().flatten().reduce(f64::max)
}

fn amount(value: &Value) -> Option<f64> {
    value.as_f64().filter(|amount| *amount >= 0.0)
}
