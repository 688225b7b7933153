//! Tools that take an episode from its intake to a drafted contract.

use std::collections::BTreeMap;

use evoledger_engine::Receipt;
use evoledger_engine::learning::Wanted;
use evoledger_engine::types::{Answer, Attribution, Contract, Intake, Question};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::tool::Effect::{Appends, Reads};
use super::tool::{Tool, for_command, tool};
use super::{Agent, Evidence};
use crate::args::episode;
use crate::failure::Outcome;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Open {
    /// What is wanted.
    objective: String,
    /// What is wrong now.
    problem: String,
    /// The skill that it is about, if that is known.
    skill: Option<String>,
    #[serde(default)]
    evidence: Evidence,
    /// What any change must work within.
    #[serde(default)]
    constraints: Vec<String>,
    /// What must stay true.
    #[serde(default)]
    invariants: Vec<String>,
    /// What is not asked for.
    #[serde(default)]
    exclusions: Vec<String>,
    /// Your own questions, in place of the default ones.
    questions: Option<Vec<NewQuestion>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewQuestion {
    /// A short name for it.
    key: String,
    /// A fact, which you can find out, or a value judgement, which only a person answers.
    #[schemars(extend("enum" = ["fact", "value"]))]
    kind: String,
    /// Its wording.
    question: String,
    /// The keys of those that must be settled first.
    #[serde(default)]
    after: Vec<String>,
    /// The chance that its answer changes the action, from 0 to 1. By default, 1.
    chance: Option<f64>,
    /// What is at stake if it does. By default, 1.
    stake: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Next {
    /// Such as e-1. By default, the oldest that has work for an agent.
    episode: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Answers {
    /// Such as e-1.
    episode: String,
    /// Each question's key, and what you found.
    answers: BTreeMap<String, String>,
    #[serde(default)]
    evidence: Evidence,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Questions {
    /// Such as e-1.
    episode: String,
    questions: Vec<NewQuestion>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reopen {
    /// Such as e-1.
    episode: String,
    /// The question's key. Without it, only the attribution is withdrawn.
    key: Option<String>,
    /// What has come to light.
    reason: String,
    #[serde(default)]
    evidence: Evidence,
}

/// The template that next_work gave, filled in: as YAML text, or as an object with the same keys.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Form {
    Yaml(String),
    Object(Map<String, Value>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Attribute {
    /// Such as e-1.
    episode: String,
    attribution: Form,
    #[serde(default)]
    evidence: Evidence,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Draft {
    /// Such as e-1.
    episode: String,
    contract: Form,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Repaired {
    /// Such as e-1.
    episode: String,
    /// Where the repair can be seen.
    link: String,
}

impl Form {
    fn bytes(self) -> Vec<u8> {
        match self {
            Self::Yaml(text) => text.into_bytes(),
            Self::Object(keys) => Value::from(keys).to_string().into_bytes(),
        }
    }
}

fn questions(given: &[NewQuestion]) -> Outcome<Vec<Question>> {
    Ok(if given.is_empty() {
        Vec::new()
    } else {
        Question::parse(json!(given).to_string().as_bytes())?
    })
}

/// Returns the next work request, with the name of the tool that hands the work in.
fn work(agent: &Agent, wanted: Wanted) -> Outcome<Value> {
    let Some(request) = agent.project.next(wanted)? else {
        return Ok(
            json!({ "episode": null, "step": null, "task": "No episode has work for an agent." }),
        );
    };
    let is_own = request.from.contains(&evoledger_engine::learning::Party::Agent);
    let mut work = json!(request);
    work["next_tool"] = json!(request.command.as_deref().filter(|_| is_own).and_then(for_command));
    Ok(work)
}

/// Returns the result of a step in an episode: what was recorded, and what is due next.
fn step_result(agent: &Agent, receipt: Receipt) -> Outcome<Value> {
    let mut wanted = Wanted::default();
    wanted.episode = receipt.episode.as_ref().map(|episode| episode.id);
    let mut next = wanted.episode.map(|_| work(agent, wanted)).transpose()?;
    // The agent has just told the story itself, and `next_work` has it all.
    if let Some(Value::Object(next)) = &mut next {
        next.retain(|key, _| {
            !["story", "patterns", "feedback", "rejections"].contains(&key.as_str())
        });
    }
    Ok(
        json!({ "seq": receipt.seq, "episode": wanted.episode, "warnings": receipt.warnings, "next": next }),
    )
}

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool(
            "open_episode",
            Appends,
            "Take in a request or a failure, to find out whether a skill should change at all. \
             The result says what is due next.",
            |agent, args: Open| {
                let intake = Intake {
                    objective: args.objective,
                    problem: args.problem,
                    skill: args.skill,
                    constraints: args.constraints,
                    invariants: args.invariants,
                    exclusions: args.exclusions,
                    questions: args.questions.as_deref().map(questions).transpose()?,
                    ..Intake::default()
                };
                step_result(
                    agent,
                    agent.project.open_episode(&intake, &agent.attachments(args.evidence)?)?,
                )
            },
        ),
        tool(
            "next_work",
            Reads,
            "Get what an episode needs now and from whom, with its template, its story and the \
             lessons so far. If it is a person's turn, pass the task and the command on to them.",
            |agent, args: Next| {
                let mut wanted = Wanted::default();
                wanted.episode = args.episode.as_deref().map(episode).transpose()?;
                wanted.party =
                    wanted.episode.is_none().then_some(evoledger_engine::learning::Party::Agent);
                work(agent, wanted)
            },
        ),
        tool(
            "answer_questions",
            Appends,
            "Answer an episode's questions of fact with what you have found. Only a person \
             answers a value judgement.",
            |agent, args: Answers| {
                let answers: Vec<_> =
                    args.answers.into_iter().map(|(key, text)| Answer::to(key, text)).collect();
                step_result(
                    agent,
                    agent.project.answer(
                        episode(&args.episode)?,
                        &answers,
                        &agent.attachments(args.evidence)?,
                    )?,
                )
            },
        ),
        tool(
            "add_questions",
            Appends,
            "Add questions that must be settled before the cause is clear.",
            |agent, args: Questions| {
                step_result(
                    agent,
                    agent.project.ask(episode(&args.episode)?, &questions(&args.questions)?)?,
                )
            },
        ),
        tool(
            "reopen_question",
            Appends,
            "On new evidence, withdraw the attribution, and open a question again with all that \
             depend on it.",
            |agent, args: Reopen| {
                step_result(
                    agent,
                    agent.project.reopen(
                        episode(&args.episode)?,
                        args.key.as_deref(),
                        &args.reason,
                        &agent.attachments(args.evidence)?,
                    )?,
                )
            },
        ),
        tool(
            "attribute",
            Appends,
            "Compare the seven possible causes, and choose to clarify, revise the skill, repair \
             something else, or retain. To change nothing is a success.",
            |agent, args: Attribute| {
                let attribution = Attribution::parse(&args.attribution.bytes())?;
                step_result(
                    agent,
                    agent.project.attribute(
                        episode(&args.episode)?,
                        &attribution,
                        &agent.attachments(args.evidence)?,
                    )?,
                )
            },
        ),
        tool(
            "draft_contract",
            Appends,
            "Write down the target, scope and invariants of a revision before drafting it. A \
             person must confirm it.",
            |agent, args: Draft| {
                step_result(
                    agent,
                    agent.project.draft_contract(
                        episode(&args.episode)?,
                        &Contract::parse(&args.contract.bytes())?,
                    )?,
                )
            },
        ),
        tool(
            "close_repair",
            Appends,
            "Say that the other component which an episode blamed has been repaired.",
            |agent, args: Repaired| {
                step_result(agent, agent.project.close_repair(episode(&args.episode)?, &args.link)?)
            },
        ),
    ]
}
