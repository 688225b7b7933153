//! Writing the body of a chat request, in a form that the server takes.

use serde_json::{Value, json};

use super::fault::{Cause, Fault};
use crate::evidence::replay::settings::Replay;

/// The ways in which a request departs from the form that most servers take.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Dialect {
    /// Gemini refuses a request that has a `seed`.
    omits_seed: bool,
    /// OpenAI's reasoning models refuse `max_tokens`, and want `max_completion_tokens`.
    renames_max_tokens: bool,
    /// Not every server can hold a reply to a JSON Schema. The prompt asks for that form too.
    omits_shape: bool,
}

impl Dialect {
    /// Returns what a reader of the scores should know about answers that were asked for this way.
    pub(super) fn caveat(self) -> Option<String> {
        self.omits_seed.then(|| "the endpoint refused a seed, so the arms did not share one".into())
    }
}

/// One question, as the endpoint is asked it.
pub(super) struct Question<'a> {
    pub(super) system: Option<String>,
    pub(super) input: String,
    pub(super) shape: Option<Value>,
    pub(super) seed: u32,
    pub(super) settings: &'a Replay,
}

impl Question<'_> {
    /// Returns the request's JSON. Settings that the user did not give are left out.
    pub(super) fn body(&self, dialect: Dialect) -> String {
        let system = self.system.as_ref().map(|text| json!({"role": "system", "content": text}));
        let user = json!({"role": "user", "content": self.input});
        let messages: Vec<_> = system.into_iter().chain([user]).collect();
        let limit = if dialect.renames_max_tokens { "max_completion_tokens" } else { "max_tokens" };
        let mut body = json!({
            "model": self.settings.model,
            "messages": messages,
            "seed": (!dialect.omits_seed).then_some(self.seed),
            "temperature": self.settings.temperature,
            "response_format": self.shape.as_ref().filter(|_| !dialect.omits_shape).map(|shape| {
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": shape}})
            }),
            limit: self.settings.max_tokens,
        });
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        body.to_string()
    }

    /// Returns another dialect to try, if `fault` names a field that `used` could do without. Each
    /// departure is made only once, so the tries come to an end.
    pub(super) fn dialect_after(&self, fault: &Fault, used: Dialect) -> Option<Dialect> {
        let sent_max_tokens = self.settings.max_tokens.is_some() && !used.renames_max_tokens;
        if fault.cause != Cause::BadRequest {
            None
        } else if sent_max_tokens && fault.names("max_completion_tokens") {
            Some(Dialect { renames_max_tokens: true, ..used })
        } else if !used.omits_seed && fault.names("seed") {
            Some(Dialect { omits_seed: true, ..used })
        } else if self.shape.is_some() && !used.omits_shape {
            Some(Dialect { omits_shape: true, ..used })
        } else {
            None
        }
    }
}
