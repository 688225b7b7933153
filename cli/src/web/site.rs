//! What every page is made from.

use std::sync::Arc;

use evoledger_engine::evidence::Replay;
use evoledger_engine::skills::Decision;
use evoledger_engine::{Environment, ErrorCode, Project};

use super::jobs::Jobs;
use crate::failure::{Failure, Outcome};

/// The state that all requests share. No lock or file is held between requests.
pub(super) struct Site {
    pub(super) env: Environment,
    pub(super) project: Project,
    /// Who signs, unless the site is read-only.
    pub(super) person: Option<String>,
    pub(super) jobs: Arc<Jobs>,
}

impl Site {
    /// Returns a value that changes whenever any page might have changed.
    pub(super) fn stamp(&self) -> String {
        format!("{} {}", self.project.stamp().unwrap_or_default(), self.jobs.generation())
    }

    pub(super) fn require_person(&self) -> Outcome {
        let hint = "to decide, run `evoledger serve` without --read-only";
        self.person.as_ref().map(drop).ok_or_else(|| {
            Failure::refused(ErrorCode::NotPermitted, "this page is read-only", hint)
        })
    }

    /// Stands for what a replay would run, which a page must not change under its reader.
    pub(super) fn replay_fingerprint(&self) -> String {
        self.project.replay_trust(&Replay::default()).map(|it| it.fingerprint).unwrap_or_default()
    }

    /// Fails as the decision would if it were made now.
    pub(super) fn allows(&self, decision: Decision<'_>) -> Outcome {
        self.require_person()?;
        Ok(self.project.check(decision)?)
    }
}
