//! The improvement loop's two advising steps. The maintainer turns training results into wiki
//! patterns, and the proposer drafts a candidate.
//!
//! Each is a model (`advisers`), or a program of the user's that is sent a JSON request and answers in
//! JSON. Neither is asked when the training run blames something that it cannot mend.

use std::path::Path;

use evoledger_formats::document::json_text;
use evoledger_projections::LoopStep;
use evoledger_schemas::episode::Cause;
use evoledger_schemas::learning::{ProposerAnswered, WikiMaintained};
use evoledger_schemas::payload::Origin;
use evoledger_schemas::{Event, MAIN_FILE, PatternId, Seq, VersionHash};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::advisers::Adviser;
use super::diagnosis::{Trace, blamed_in, evidence_for};
use super::{Driver, latest_loop, loop_turn, traces_of};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::evidence::{Model, Program, SkillCopy, agent_in, block_on, put_cases_back, write_out};
use crate::learning::wiki::lessons::{Lessons, lessons_for};
use crate::learning::wiki::{NewPattern, pattern_noted, pattern_retired};
use crate::project::{scratch_dir, skill_label};
use crate::skills::{Proposal, plan_proposal};
use crate::transaction::{Plan, write_one};
use crate::views::withhold_answers;
use crate::views::{EpisodeDetail, Requirement, episode_detail, requirements_of};
use crate::worktree::main_file_in;

/// What a role is shown. Neither the baseline nor any validation case is in it.
#[derive(Serialize)]
pub(super) struct Request {
    role: &'static str,
    pub(super) round: u32,
    pub(super) skill: SkillCopy,
    pub(super) training: Training,
    #[serde(flatten)]
    pub(super) lessons: Lessons,
    story: Option<EpisodeDetail>,
    pub(super) requirements: Vec<Requirement>,
    #[serde(skip)]
    version: VersionHash,
    /// The folder that holds the copy of the skill.
    #[serde(skip)]
    _scratch: tempfile::TempDir,
}

#[derive(Serialize)]
pub(super) struct Training {
    pub(super) seq: Seq,
    pub(super) results: Vec<Trace>,
    /// What its failures are blamed on, if they were looked into.
    pub(super) cause: Option<Cause>,
}

/// The maintainer's answer: patterns to add or rewrite, and patterns to retire.
#[derive(Default, Deserialize)]
pub(super) struct Maintained {
    pub(super) patterns: Vec<Noted>,
    #[serde(default)]
    pub(super) retire: Vec<Retired>,
}

#[derive(Deserialize)]
pub(super) struct Noted {
    pub(super) text: String,
    pub(super) cites: Vec<Value>,
    pub(super) replaces: Option<PatternId>,
}

#[derive(Deserialize)]
pub(super) struct Retired {
    id: PatternId,
    reason: String,
}

/// The proposer's answer: a draft, or the reason why it proposes nothing.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Proposed {
    Propose {
        rationale: String,
        /// The new `SKILL.md`. Without it, the copy of the skill is taken as the proposer left it.
        text: Option<String>,
        #[serde(default)]
        addresses: Vec<String>,
    },
    #[serde(alias = "no_action")]
    None { reason: String },
}

impl Driver<'_> {
    /// Asks the maintainer, and records its changes to the wiki.
    pub(super) fn maintain(&mut self, round: u32) -> Result<()> {
        if self.diagnoses() {
            self.attribute()?;
        }
        let request = self.request("maintainer", round)?;
        let (Maintained { patterns, retire }, agents) = match request.training.cause {
            Some(cause) if cause != Cause::Skill => Default::default(),
            _ if !self.settings.maintainer.is_empty() => {
                self.ask(&self.settings.maintainer, &request)?
            }
            _ if !request.training.results.iter().any(|trace| trace.failed) => Default::default(),
            _ => {
                let reply = self.adviser(&request)?.maintain()?;
                self.warnings.extend(
                    reply.as_ref().err().map(|why| format!("the maintainer wrote nothing: {why}")),
                );
                (reply.unwrap_or_default(), Vec::new())
            }
        };
        let written = write_one(self.project, "evolve", |snapshot| {
            let (mut events, mut next): (Vec<Event>, _) =
                (Vec::new(), snapshot.state.next_pattern().index());
            let known = lessons_for(snapshot, Some(self.skill))?.patterns;
            // A new pattern with the same text as a known one is skipped.
            for noted in patterns.iter().filter(|noted| {
                noted.replaces.is_some() || known.iter().all(|old| old.text != noted.text)
            }) {
                let cites = noted.cites.iter().map(json_text).collect();
                let pattern = NewPattern {
                    text: noted.text.clone(),
                    cites,
                    skill: None,
                    replaces: noted.replaces,
                };
                let skill = noted.replaces.is_none().then_some(self.skill);
                let event = pattern_noted(snapshot, &pattern, skill, PatternId::from_index(next));
                events.push(event.map_err(|error| error.within("the maintainer's answer"))?.into());
                next += usize::from(noted.replaces.is_none());
            }
            for Retired { id, reason } in &retire {
                events.push(
                    pattern_retired(snapshot, *id, reason)
                        .map_err(|error| error.within("the maintainer's answer"))?
                        .into(),
                );
            }
            events.push(
                WikiMaintained { turn: loop_turn(snapshot, self.skill, round, agents.clone())? }
                    .into(),
            );
            Ok(Plan::of_all(events))
        });
        written.map(drop)
    }

    /// Asks the proposer, and records its candidate or its reason for having none.
    pub(super) fn propose(&mut self, round: u32) -> Result<()> {
        let request = self.request("proposer", round)?;
        let (answer, agents) = self.draft(&request)?;
        let record = |proposal: Option<&Proposal>, reason: Option<&str>| {
            write_one(self.project, "evolve", |snapshot| {
                let mut plan = proposal
                    .map_or(Ok(Plan::default()), |proposal| plan_proposal(snapshot, proposal))?;
                let answered = ProposerAnswered {
                    turn: loop_turn(snapshot, self.skill, round, agents.clone())?,
                    candidate: proposal.map(|_| snapshot.state.next_candidate()),
                    reason: snapshot.content.add_reason(reason)?,
                };
                plan.events.push(answered.into());
                Ok(plan)
            })
        };
        let receipt = match answer {
            Proposed::None { reason } => record(None, Some(&reason))?,
            Proposed::Propose { rationale, text, addresses } => {
                let mut path = Path::new(&request.skill.path).to_owned();
                self.project.read(|snapshot| put_cases_back(snapshot, request.version, &path))?;
                if let Some(text) = text {
                    let main = main_file_in(&path).unwrap_or_else(|| path.join(MAIN_FILE));
                    self.project.env.durability().replace(&main, text.as_bytes())?;
                }
                if main_file_in(&path).is_none() {
                    path.push(MAIN_FILE);
                    self.project.env.durability().replace(&path, b"")?;
                }
                let mut proposal = Proposal::of(path);
                proposal.skill = Some(self.skill.to_string());
                proposal.base = Some(request.version.to_string());
                proposal.origin = Origin::Eval;
                proposal.rationale = Some(rationale);
                proposal.episode = self.how.episode;
                proposal.addresses =
                    if self.how.episode.is_some() { addresses } else { Vec::new() };
                let Training { seq, results, cause } = &request.training;
                proposal.evidence.notes =
                    vec![format!("Round {round} of a loop, trained at seq {seq}")];
                proposal.evidence.notes.extend(cause.and_then(|cause| {
                    Some(format!("It blames the {cause}. {}", evidence_for(cause, results)?))
                }));
                match record(Some(&proposal), None) {
                    Err(error) if error.is(ErrorCode::NoChange) => {
                        record(None, Some("The proposer's draft changed nothing."))?
                    }
                    written => written.map_err(|error| error.within("the proposer's answer"))?,
                }
            }
        };
        self.warnings.extend(receipt.warnings);
        Ok(())
    }

    /// Returns the proposer's answer, and the ids of the agents that it reported.
    fn draft(&self, request: &Request) -> Result<(Proposed, Vec<String>)> {
        let Training { results, cause, .. } = &request.training;
        let none = |reason: String| Proposed::None { reason };
        let reply = match *cause {
            _ if self.how.distil => self.adviser(request)?.distil()?,
            Some(cause) if !matches!(cause, Cause::Skill | Cause::Routing) => {
                let evidence = evidence_for(cause, results).unwrap_or_default();
                Ok(none(format!("The {cause} is blamed, and not the skill. {evidence}")))
            }
            _ if !self.settings.proposer.is_empty() => {
                return self.ask(&self.settings.proposer, request);
            }
            Some(Cause::Routing) => self.adviser(request)?.redescribe()?,
            None if self.diagnoses() => Ok(none("No training case failed.".into())),
            _ => self.adviser(request)?.revise()?,
        };
        Ok((
            reply.unwrap_or_else(|why| none(format!("The model's draft was of no use: {why}"))),
            Vec::new(),
        ))
    }

    fn adviser<'a>(&'a self, request: &'a Request) -> Result<Adviser<'a>> {
        let model =
            self.project.read(|snapshot| Model::new(snapshot, &self.settings.of_adviser()))?;
        Ok(Adviser {
            model: model.ok_or_else(Error::inconsistent)?,
            project: self.project,
            settings: &self.settings,
            request,
        })
    }

    fn request(&self, role: &'static str, round: u32) -> Result<Request> {
        self.project.read(|snapshot| {
            let skill = snapshot.skill(self.skill)?;
            let scratch = scratch_dir()?;
            let version = skill
                .version
                .ok_or_else(|| Refusal::NotLive(skill_label(snapshot.state, &skill.place)))?;
            let copy = write_out(snapshot, skill.place.name(), version, scratch.path())?;
            let training = latest_loop(snapshot, self.skill)?.latest(LoopStep::Training);
            let training = training.ok_or_else(Error::inconsistent)?;
            let results = traces_of(snapshot, training)?;

            withhold_answers(snapshot, Some(self.skill))?;
            let episode = self.how.episode.map(|id| snapshot.episode(id)).transpose()?;
            let requirements =
                episode.map(|episode| requirements_of(snapshot, episode)).transpose()?;
            Ok(Request {
                role,
                round,
                skill: copy,
                training: Training { seq: training.seq, cause: blamed_in(&results), results },
                lessons: lessons_for(snapshot, Some(self.skill))?,
                story: episode.map(|episode| episode_detail(snapshot, episode)).transpose()?,
                requirements: requirements.unwrap_or_default(),
                version,
                _scratch: scratch,
            })
        })
    }

    /// Runs the command `words` on a request. Returns its answer, and the ids of the agents that it reported.
    fn ask<T: DeserializeOwned>(
        &self,
        words: &[String],
        request: &Request,
    ) -> Result<(T, Vec<String>)> {
        let role = request.role;
        let program = Program::new(words, self.project, &self.settings);
        let request = json!(request);
        let reply = block_on(|| program.ask(&request))?.map_err(|why| role_failed(role, why))?;
        if !reply["error"].is_null() {
            return Err(role_failed(role, json_text(&reply["error"])));
        }
        let agents = agent_in(&reply).into_iter().collect();
        let answer = serde_json::from_value(reply)
            .map_err(|why| role_failed(role, format!("in its answer: {why}")))?;
        Ok((answer, agents))
    }
}

/// Returns the error for a role that failed, or whose answer cannot be used.
fn role_failed(role: &str, why: impl std::fmt::Display) -> Error {
    let hint = "put it right and run this again; every step before it is on record";
    Error::input(ErrorCode::RunnerFailed, format!("the {role} failed: {why}"), hint)
}
