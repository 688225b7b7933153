//! What a tool is: a name, a schema made from its arguments' type, and a function.

use evoledger_engine::ErrorCode;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Agent;
use crate::failure::{Failure, Outcome};

type Run = dyn Fn(&Agent, Value) -> Outcome<Value> + Send + Sync;

pub(super) struct Tool {
    pub(super) about: rmcp::model::Tool,
    pub(super) run: Box<Run>,
}

#[derive(PartialEq)]
pub(super) enum Effect {
    Reads,
    Appends,
}

pub(super) fn tool<A, R>(
    name: &'static str,
    effect: Effect,
    description: &'static str,
    run: fn(&Agent, A) -> Outcome<R>,
) -> Tool
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: Serialize + 'static,
{
    // Several clients do not follow `$ref`.
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut schema = generator.into_root_schema_for::<A>().as_object().cloned().unwrap_or_default();
    schema.remove("title");
    let hints = ToolAnnotations::new()
        .read_only(effect == Effect::Reads)
        .destructive(false)
        .open_world(false);
    let run = move |agent: &Agent, arguments| {
        let arguments = serde_path_to_error::deserialize(arguments).map_err(|error| {
            Failure::input(
                ErrorCode::InvalidInput,
                error,
                format!("call {name} again, with arguments that fit its schema"),
            )
        })?;
        Ok(serde_json::to_value(run(agent, arguments)?).unwrap_or_default())
    };
    Tool {
        about: rmcp::model::Tool::new(name, description, schema).with_annotations(hints),
        run: Box::new(run),
    }
}

/// Returns the tool that corresponds to the first `evoledger` command in `text`. The engine words
/// its hints as commands, and an agent needs a tool's name.
pub(super) fn for_command(text: &str) -> Option<&'static str> {
    const TOOLS: [(&str, &str); 20] = [
        ("episode open", "open_episode"),
        ("episode answer", "answer_questions"),
        ("episode ask", "add_questions"),
        ("episode reopen", "reopen_question"),
        ("episode attribute", "attribute"),
        ("episode contract", "draft_contract"),
        ("episode repaired", "close_repair"),
        ("episode confirm", "request_decision"),
        ("episode", "next_work"),
        ("next", "next_work"),
        ("propose", "propose"),
        ("rebase", "rebase"),
        ("score", "submit_evidence"),
        ("replay", "replay"),
        ("approve", "request_decision"),
        ("skills", "list_skills"),
        ("audit", "skill_history"),
        ("list", "list_candidates"),
        ("show", "show_candidate"),
        ("wiki", "read_wiki"),
    ];
    let (_, command) = text.split_once("evoledger ")?;
    TOOLS.into_iter().find(|(start, _)| command.starts_with(start)).map(|(_, tool)| tool)
}

/// Returns `hint` with each command-line option replaced by the matching tool argument. Commands in
/// backticks are left as they are.
pub(super) fn with_arguments(hint: &str) -> String {
    const ARGUMENTS: [(&str, &str); 11] = [
        ("--evidence-note", "evidence.notes"),
        ("--evidence", "evidence.files"),
        ("--incumbent-arm", "incumbent_arm"),
        ("--candidate-arm", "candidate_arm"),
        ("--range", "range"),
        ("--lower-is-better", "lower_is_better"),
        ("--scorer", "scorer"),
        ("--addresses", "addresses"),
        ("--episode", "episode"),
        ("--base", "base"),
        ("--root", "root"),
    ];
    let reword = |prose: &str| {
        ARGUMENTS
            .iter()
            .fold(prose.to_owned(), |prose, (option, argument)| prose.replace(option, argument))
    };
    let parts = hint
        .split('`')
        .enumerate()
        .map(|(index, part)| if index % 2 == 0 { reword(part) } else { part.to_owned() });
    parts.collect::<Vec<_>>().join("`")
}
