//! The user's consent to a replay's commands, agent and endpoint. Nothing runs, and nothing is sent, until
//! this user has seen those actions and confirmed their fingerprint.
//!
//! The consent is kept with the user's keys, so a cloned project cannot grant it to itself.

use std::path::{Path, PathBuf};

use evoledger_formats::message::quoted;
use evoledger_schemas::BlobHash;
use serde::Serialize;

use super::settings::Replay;
use crate::error::{Refusal, Result};
use crate::evidence::model::Prompt;
use crate::project::{Project, read_file};

const FINGERPRINT_DIGITS: usize = 24;

/// What a replay would run or call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Trust {
    /// Each command that would run and each endpoint that would be called, in words.
    pub actions: Vec<String>,
    /// A hash of the actions, the project's directory, and the content of any file that a command
    /// names.
    pub fingerprint: String,
    /// Whether this user has trusted that fingerprint, or has just named all that would run.
    pub trusted: bool,
}

impl Project {
    /// What a replay with these settings would run or call, and whether that is trusted.
    pub fn replay_trust(&self, settings: &Replay) -> Result<Trust> {
        trust_of(self, &settings.for_replay(self)?)
    }

    /// What [`Self::evolve`] would run or call with these settings, and whether that is trusted.
    pub fn evolve_trust(&self, settings: &Replay) -> Result<Trust> {
        trust_of(self, &settings.completed(self)?)
    }
}

/// Returns a hash of a command and of the files that it names, which is the same on any machine.
pub(super) fn command_fingerprint(dir: &Path, words: &[String]) -> BlobHash {
    let content = |word: &String| {
        let path = dir.join(word.rsplit('=').next().unwrap_or(word));
        // An interpreter given by its full path differs from one machine to the next.
        let own =
            Path::new(word).is_relative() || path.starts_with(dir) || Some(word) != words.first();
        own.then(|| read_file(&path).ok()).flatten().map(|bytes| BlobHash::of(&bytes))
    };
    let parts: Vec<_> = words.iter().map(|word| (word, content(word))).collect();
    BlobHash::of(&serde_json::to_vec(&parts).unwrap_or_default())
}

/// Fails unless the user has trusted these actions before, or `settings.trust` has their
/// fingerprint. In the second case the trust is saved for later runs.
pub(crate) fn require_trust(project: &Project, settings: &Replay) -> Result<()> {
    let Trust { actions, fingerprint, trusted } = trust_of(project, settings)?;
    if settings.trust.as_ref() != Some(&fingerprint) {
        let actions = actions.join(", and ");
        return if trusted {
            Ok(())
        } else {
            Err(Refusal::Untrusted { actions, fingerprint }.into())
        };
    }
    let note = format!("In {}:\n{}\n", project.dir().display(), actions.join("\n"));
    Ok(project.env.durability().replace(&trust_file(project, &fingerprint), note.as_bytes())?)
}

pub(crate) fn trust_of(project: &Project, settings: &Replay) -> Result<Trust> {
    let commands = [&settings.command, &settings.scorer, &settings.maintainer, &settings.proposer];
    let runs = commands.iter().filter(|words| !words.is_empty());
    let mut actions: Vec<_> = runs
        .map(|words| format!("run `{}`", words.iter().map(quoted).collect::<Vec<_>>().join(" ")))
        .collect();
    actions.extend(model_action("the skill and its cases", settings));
    actions.extend(
        settings.judge.as_ref().and_then(|_| model_action("the answers", &settings.of_judge())),
    );
    if let Some(dir) = &settings.prompts {
        let print = BlobHash::of(Prompt::all(project, settings)?.join("\0").as_bytes()).short();
        actions.push(format!("use the prompts in {} ({print})", dir.display()));
    }
    // Whoever can edit the project's file could otherwise lift the cap.
    actions.extend(settings.spending_by_file.iter().cloned());
    // A person who names an agent has chosen all that will run. Nothing in the project has a say.
    let is_own_choice = settings.is_agent_named && actions.len() == 1 && !project.env.agent_only;

    let all = (
        project.dir().to_string_lossy(),
        &actions,
        commands.map(|words| command_fingerprint(project.dir(), words)),
    );
    let fingerprint = BlobHash::of(&serde_json::to_vec(&all).unwrap_or_default()).to_string()
        [..FINGERPRINT_DIGITS]
        .to_owned();
    Ok(Trust {
        trusted: is_own_choice || trust_file(project, &fingerprint).exists(),
        actions,
        fingerprint,
    })
}

/// Describes sending `what` to the agent or endpoint of `settings`, if they have either.
fn model_action(what: &str, settings: &Replay) -> Option<String> {
    if let Some(agent) = settings.agent {
        return Some(format!("give {what} to {agent}, under your login"));
    }
    let key = settings.key_env.as_ref().map(|name| format!(", with the key in ${name}"));
    Some(format!("send {what} to {}{}", settings.endpoint.as_ref()?, key.unwrap_or_default()))
}

fn trust_file(project: &Project, fingerprint: &str) -> PathBuf {
    project.env.config("trusted").join(fingerprint)
}
