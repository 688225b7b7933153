//! The improvement loop's two advising steps. The maintainer turns training results into wiki
//! patterns, and the proposer drafts a candidate.
//!
//! Each is a program of the user's, which is sent a JSON request and answers in JSON.

use std::path::PathBuf;

use evoledger_formats::document::{json_text, json_values};
use evoledger_projections::LoopStep;
use evoledger_schemas::learning::{ProposerAnswered, WikiMaintained};
use evoledger_schemas::payload::Origin;
use evoledger_schemas::{Event, MAIN_FILE, PatternId};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Driver, latest_loop, loop_turn};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::evidence::{Program, agent_in, block_on, write_out};
use crate::learning::wiki::censor::withhold_answers;
use crate::learning::wiki::lessons::lessons_for;
use crate::learning::wiki::{NewPattern, pattern_noted, pattern_retired};
use crate::project::{scratch_dir, skill_label};
use crate::skills::{Proposal, plan_proposal};
use crate::transaction::{Plan, write_one};
use crate::views::{episode_detail, requirements_of};
use crate::worktree::main_file_in;

/// The maintainer's answer: patterns to add or rewrite, and patterns to retire.
#[derive(Deserialize)]
struct Maintained {
    patterns: Vec<Noted>,
    #[serde(default)]
    retire: Vec<Retired>,
}

#[derive(Deserialize)]
struct Noted {
    text: String,
    cites: Vec<Value>,
    replaces: Option<PatternId>,
}

#[derive(Deserialize)]
struct Retired {
    id: PatternId,
    reason: String,
}

/// The proposer's answer: a draft, or the reason why it proposes nothing.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Proposed {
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

/// What a role was shown: a scratch copy of the skill, its version, and the training run's record.
struct Shown {
    _scratch: tempfile::TempDir,
    path: PathBuf,
    version: String,
    training: evoledger_schemas::Seq,
}

impl Driver<'_> {
    /// Asks the maintainer, and records its changes to the wiki.
    pub(super) fn maintain(&mut self, round: u32) -> Result<()> {
        let (Maintained { patterns, retire }, agents, _) =
            self.ask("maintainer", &self.settings.maintainer, round)?;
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
        let (answer, agents, shown) = self.ask("proposer", &self.settings.proposer, round)?;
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
                let mut path = shown.path.clone();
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
                proposal.base = Some(shown.version.clone());
                proposal.origin = Origin::Eval;
                proposal.rationale = Some(rationale);
                proposal.episode = self.how.episode;
                proposal.addresses =
                    if self.how.episode.is_some() { addresses } else { Vec::new() };
                proposal.evidence.notes =
                    vec![format!("Round {round} of a loop, trained at seq {}", shown.training)];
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

    /// Runs the command `words` with a role's request. Returns its answer, the ids of the agents
    /// that it reported, and what it was shown. Neither the baseline nor any validation case is in
    /// the request.
    fn ask<T: DeserializeOwned>(
        &self,
        role: &str,
        words: &[String],
        round: u32,
    ) -> Result<(T, Vec<String>, Shown)> {
        let (request, shown) = self.project.read(|snapshot| {
            let skill = snapshot.skill(self.skill)?;
            let scratch = scratch_dir()?;
            let version = skill
                .version
                .ok_or_else(|| Refusal::NotLive(skill_label(snapshot.state, &skill.place)))?;
            let copy = write_out(snapshot, skill.place.name(), version, scratch.path())?;
            let training = latest_loop(snapshot, self.skill)?.latest(LoopStep::Training);
            let (seq, measured) = training
                .and_then(|step| Some((step.seq, step.measured.as_ref()?)))
                .ok_or_else(Error::inconsistent)?;
            let results = json_values(&String::from_utf8_lossy(
                &snapshot.content.blob_or_nothing(measured.file)?,
            ))
            .unwrap_or_default();

            withhold_answers(snapshot, Some(self.skill))?;
            let episode = self.how.episode.map(|id| snapshot.episode(id)).transpose()?;
            let lessons = lessons_for(snapshot, Some(self.skill))?;
            let requirements =
                episode.map(|episode| requirements_of(snapshot, episode)).transpose()?;
            let request = json!({
                "role": role,
                "round": round,
                "skill": { "name": copy.name, "path": copy.path, "text": copy.text },
                "training": { "seq": seq, "results": results },
                "patterns": lessons.patterns,
                "feedback": lessons.feedback,
                "rejections": lessons.rejections,
                "story": episode.map(|episode| episode_detail(snapshot, episode)).transpose()?,
                "requirements": requirements.unwrap_or_default(),
            });
            Ok((
                request,
                Shown {
                    _scratch: scratch,
                    path: copy.path.into(),
                    version: version.to_string(),
                    training: seq,
                },
            ))
        })?;
        let program = Program::new(words, self.project, &self.settings);
        let reply = block_on(|| program.ask(&request))?.map_err(|why| role_failed(role, why))?;
        if !reply["error"].is_null() {
            return Err(role_failed(role, json_text(&reply["error"])));
        }
        let agents = agent_in(&reply).into_iter().collect();
        let answer = serde_json::from_value(reply)
            .map_err(|why| role_failed(role, format!("in its answer: {why}")))?;
        Ok((answer, agents, shown))
    }
}

/// Returns the error for a role that failed, or whose answer cannot be used.
fn role_failed(role: &str, why: impl std::fmt::Display) -> Error {
    let hint = "put it right and run this again; every step before it is on record";
    Error::input(ErrorCode::RunnerFailed, format!("the {role} failed: {why}"), hint)
}
