//! The user's consent to a replay's commands and endpoint. Nothing runs, and nothing is sent, until
//! this user has seen those actions and confirmed their fingerprint.
//!
//! The consent is kept with the user's keys, so a cloned project cannot grant it to itself.

use std::path::{Path, PathBuf};

use evoledger_formats::message::quoted;
use evoledger_schemas::BlobHash;
use serde::Serialize;

use super::settings::Replay;
use crate::error::{Refusal, Result};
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
    /// Whether this user has trusted that fingerprint.
    pub trusted: bool,
}

impl Project {
    /// What a replay with these settings would run or call, and whether that is trusted.
    pub fn replay_trust(&self, settings: &Replay) -> Result<Trust> {
        Ok(trust_of(self, &settings.for_replay(self)?))
    }

    /// What [`Self::evolve`] would run or call with these settings, and whether that is trusted.
    pub fn evolve_trust(&self, settings: &Replay) -> Result<Trust> {
        Ok(trust_of(self, &settings.completed(self)?))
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
    let Trust { actions, fingerprint, trusted } = trust_of(project, settings);
    if trusted {
        return Ok(());
    } else if settings.trust.as_ref() != Some(&fingerprint) {
        return Err(Refusal::Untrusted { actions: actions.join(", and "), fingerprint }.into());
    }
    let note = format!("In {}:\n{}\n", project.dir().display(), actions.join("\n"));
    Ok(project.env.durability().replace(&trust_file(project, &fingerprint), note.as_bytes())?)
}

fn trust_of(project: &Project, settings: &Replay) -> Trust {
    let commands = [&settings.command, &settings.scorer, &settings.maintainer, &settings.proposer];
    let runs = commands.iter().filter(|words| !words.is_empty());
    let mut actions: Vec<_> = runs
        .map(|words| format!("run `{}`", words.iter().map(quoted).collect::<Vec<_>>().join(" ")))
        .collect();
    let key = settings
        .key_env
        .as_ref()
        .map_or(String::new(), |name| format!(", with the key in ${name}"));
    actions.extend(
        settings.endpoint.as_ref().map(|url| format!("send the skill and its cases to {url}{key}")),
    );

    let all = (
        project.dir().to_string_lossy(),
        &actions,
        commands.map(|words| command_fingerprint(project.dir(), words)),
    );
    let fingerprint = BlobHash::of(&serde_json::to_vec(&all).unwrap_or_default()).to_string()
        [..FINGERPRINT_DIGITS]
        .to_owned();
    Trust { trusted: trust_file(project, &fingerprint).exists(), actions, fingerprint }
}

fn trust_file(project: &Project, fingerprint: &str) -> PathBuf {
    project.env.config("trusted").join(fingerprint)
}
