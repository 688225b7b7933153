//! The *runner*, which answers a case with one arm's skill. It is told neither which arm that is nor
//! what the answer should be.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use evoledger_formats::cases::Task;
use evoledger_formats::document::json_text;
use evoledger_schemas::evidence::Arm;
use evoledger_schemas::{Place, SkillId, VersionHash};
use serde_json::{Value, json};

use super::agent::AgentProgram;
use super::agent::template::Template;
use super::copy::{SkillCopy, visible_files, write_out};
use super::endpoint::Endpoint;
use super::journal::RunnerAnswer;
use super::process::{Program, agent_in, cost_in};
use super::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::Snapshot;

/// What produces the answers, with each arm's skill in the form that it needs. An arm with no entry
/// has no skill.
pub(crate) enum Runner {
    Command(Program, BTreeMap<Arm, SkillCopy>),
    Endpoint(Arc<Endpoint>, BTreeMap<Arm, SkillCopy>),
    Agent(Box<AgentProgram>, BTreeMap<Arm, Template>),
}

/// One attempt, as a runner is given it.
pub(super) struct Question<'a> {
    pub(super) arm: Arm,
    pub(super) label: &'a str,
    pub(super) task: &'a Task,
    pub(super) seed: u32,
    pub(super) model: Option<&'a str>,
    pub(super) max_cost: f64,
}

impl Runner {
    pub(super) fn new(snapshot: &Snapshot<'_>, settings: &Replay) -> Result<Self> {
        let project = snapshot.project;
        Ok(match (settings.agent, &settings.endpoint) {
            (Some(agent), _) => {
                Self::Agent(AgentProgram::new(snapshot, agent, settings)?.into(), BTreeMap::new())
            }
            (_, Some(url)) => {
                Self::Endpoint(Endpoint::new(url, settings, &project.env)?.into(), BTreeMap::new())
            }
            _ => Self::Command(Program::new(&settings.command, project, settings), BTreeMap::new()),
        })
    }

    /// Gives `arm` a version of the skill at a place, or none, and writes it out under `scratch`.
    pub(crate) fn set_arm(
        &mut self,
        snapshot: &Snapshot<'_>,
        arm: Arm,
        skill: (SkillId, &Place, Option<VersionHash>),
        scratch: &Path,
    ) -> Result<()> {
        match (self, skill) {
            (Self::Agent(program, arms), _) => {
                arms.insert(arm, Template::new(snapshot, program.agent, skill, scratch)?);
            }
            (Self::Command(_, arms) | Self::Endpoint(_, arms), (_, place, Some(version))) => {
                arms.insert(arm, write_out(snapshot, place.name(), version, scratch)?);
            }
            _ => {}
        }
        Ok(())
    }

    /// Fails if the runner would be given the same thing for both of these versions, so that its scores
    /// would say nothing about the change.
    pub(super) fn require_visible_change(
        &self,
        snapshot: &Snapshot<'_>,
        [old, new]: [Option<VersionHash>; 2],
    ) -> Result<()> {
        let (why, hint) = match self {
            Self::Endpoint(_, arms)
                if arms.len() == 2 && arms[&Arm::Incumbent].text == arms[&Arm::Candidate].text =>
            {
                (
                    "an endpoint is sent only SKILL.md, which is the same in both versions",
                    "replay with --agent or --command, which get the skill's whole folder",
                )
            }
            _ if old != new && visible_files(snapshot, old)? == visible_files(snapshot, new)? => (
                "only the skill's own test cases differ, and no runner is shown those",
                "read the change, and decide it with a reason",
            ),
            _ => return Ok(()),
        };
        Err(Error::refused(
            ErrorCode::NoChange,
            format!("this runner cannot see the change: {why}"),
            hint,
        ))
    }

    /// Whether the runner can be given a task, and reports all that its checks look at.
    pub(super) fn can_run(&self, task: &Task) -> bool {
        matches!(self, Self::Agent(..)) || !task.needs_agent()
    }

    /// Makes an answer of unknown cost stop the replay. A command is taken at its word.
    pub(super) fn need_cost(&mut self) {
        match self {
            Self::Command(..) => {}
            Self::Endpoint(endpoint, _) => endpoint.need_cost(),
            Self::Agent(program, _) => program.needs_cost = true,
        }
    }

    /// What an arm was given, in words, unless that is up to a command.
    pub(super) fn source(&self) -> Option<String> {
        match self {
            Self::Command(..) => None,
            Self::Endpoint(..) => {
                Some("its SKILL.md as the system prompt, with no tools or other files".into())
            }
            Self::Agent(program, _) => Some(format!(
                "{} in its sandbox, with the other live skills and no hooks, servers or network",
                program.agent
            )),
        }
    }

    /// Asks for one answer. An error means that no call can work.
    pub(super) async fn answer(&self, question: Question<'_>) -> Result<RunnerAnswer> {
        let Question { arm, label, task, seed, model, max_cost } = question;
        let files = task.files.iter().filter_map(|(name, file)| Some((name, file.text()?)));
        match self {
            Self::Agent(program, arms) => {
                program
                    .work_on(arms.get(&arm).ok_or_else(Error::inconsistent)?, task, max_cost)
                    .await
            }
            Self::Endpoint(endpoint, arms) => {
                let files: String =
                    files.map(|(name, text)| format!("\n\nThe file {name}:\n{text}")).collect();
                let system = arms.get(&arm).map(|skill| skill.text.clone());
                endpoint.ask(system, format!("{}{files}", task.input), seed, None).await
            }
            Self::Command(program, arms) => {
                let skill =
                    arms.get(&arm).map(|s| json!({"name": s.name, "path": s.path, "text": s.text}));
                let mut question = json!({"case": label, "input": task.input, "seed": seed, "model": model, "skill": skill});
                if !task.files.is_empty() {
                    question["files"] = json!(files.collect::<BTreeMap<_, _>>());
                }
                Ok(program
                    .ask(&question)
                    .await?
                    .map_or_else(RunnerAnswer::failed, |it| answer_in(&it)))
            }
        }
    }
}

fn answer_in(reply: &Value) -> RunnerAnswer {
    RunnerAnswer {
        cost: cost_in(reply),
        caveats: reply["caveats"].as_array().into_iter().flatten().map(json_text).collect(),
        agent: agent_in(reply),
        ..RunnerAnswer::of(match (&reply["error"], &reply["output"]) {
            (Value::Null, Value::Null) => Err("its answer has no \"output\"".into()),
            (Value::Null, output) => Ok(json_text(output)),
            (error, _) => Err(json_text(error)),
        })
    }
}
