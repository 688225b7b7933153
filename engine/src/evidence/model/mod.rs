//! Asking a model a question, through an agent or an endpoint, and getting JSON back.
//!
//! The judge, the loop's own maintainer and proposer, and `cases draft` all ask this way. Instructions go
//! in the system prompt, and everything that someone else wrote goes in the question, as JSON.

mod prompt;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::prompt::Prompt;
use super::replay::agent::AgentProgram;
use super::replay::endpoint::Endpoint;
use super::replay::settings::Replay;
use crate::error::Result;
use crate::project::Snapshot;

/// A model with no tools.
pub(crate) struct Model {
    /// What to call it on a scorecard, or in a case that it wrote.
    pub(crate) name: String,
    via: Via,
}

enum Via {
    Agent(Box<AgentProgram>),
    Endpoint(Arc<Endpoint>),
}

impl Model {
    /// Returns the model of the agent or endpoint in `settings`, if they have either.
    pub(crate) fn new(snapshot: &Snapshot<'_>, settings: &Replay) -> Result<Option<Self>> {
        // A limit that suits a case's answer would cut a longer reply off in the middle of its JSON.
        let settings = &Replay { max_tokens: None, ..settings.clone() };
        let via = match (settings.agent, &settings.endpoint) {
            (Some(agent), _) => Via::Agent(AgentProgram::new(snapshot, agent, settings)?.into()),
            (_, Some(url)) => {
                Via::Endpoint(Endpoint::new(url, settings, &snapshot.project.env)?.into())
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { name: settings.model_name().unwrap_or_default(), via }))
    }

    /// Makes a reply of unknown cost an error.
    pub(crate) fn need_cost(&mut self) {
        match &mut self.via {
            Via::Agent(program) => program.needs_cost = true,
            Via::Endpoint(endpoint) => endpoint.need_cost(),
        }
    }

    /// Asks for a reply that fits the JSON Schema `shape`. Returns the reply or why there is none, and the
    /// cost. The outer error means that no call can work.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        instructions: &str,
        question: &Value,
        shape: Value,
        seed: u32,
    ) -> Result<(Result<T, String>, Option<f64>)> {
        let system = format!(
            "{}\n\nReply with one JSON object and nothing else. It must fit this JSON Schema:\n{shape}",
            instructions.trim()
        );
        let question = format!("{question:#}");
        let answer = match &self.via {
            Via::Agent(program) => program.ask(&system, &question).await?,
            Via::Endpoint(endpoint) => {
                endpoint.ask(Some(system), question, seed, Some(shape)).await?
            }
        };
        Ok((answer.output.and_then(|reply| parse_reply(&reply)), answer.cost))
    }
}

/// Reads the one JSON object in a reply, which may have a code fence or a sentence around it. A reply with
/// two is refused, since the other may be quoted from an answer that hopes to grade itself.
fn parse_reply<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    let object =
        reply.find('{').zip(reply.rfind('}')).and_then(|(start, end)| reply.get(start..=end));
    serde_json::from_str(object.unwrap_or(reply)).map_err(|why| {
        format!("its reply is not the JSON that was asked for ({why}): {}", excerpt(reply, 120))
    })
}

/// The JSON Schema of an object that has exactly these `properties`.
pub(crate) fn object(properties: Value) -> Value {
    let names: Vec<_> = properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
    json!({"type": "object", "required": names, "additionalProperties": false, "properties": properties})
}

/// The JSON Schema of a list of `fewest` to `most` strings.
pub(crate) fn texts(fewest: usize, most: usize) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "minItems": fewest, "maxItems": most})
}

/// Returns `text`, or if that has more than `most` characters, its start and a note of the cut.
pub(crate) fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{} [cut: {} more bytes]", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}
