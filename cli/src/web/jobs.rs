//! State that outlasts a request: replays, verification, and notices that have yet to be shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use evoledger_engine::audit::Verified;
use evoledger_engine::evidence::{Replay, Replayed};
use evoledger_engine::project::Progress;
use evoledger_engine::types::{BlobHash, Timestamp};
use evoledger_engine::{CandidateId, Environment, Project};
use maud::Markup;

use crate::failure::{Failure, Outcome};

const NOTICES_KEPT: usize = 64;
const MIN_VERIFICATION_LIFETIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) enum ReplayState {
    /// It waits for the replays that were started with it.
    Queued,
    Running(Option<Progress>),
    /// It has ended with these warnings or this failure. They hold for as long as the candidate has
    /// this fingerprint.
    Ended(Outcome<Vec<String>>, Option<BlobHash>),
}

impl ReplayState {
    pub(super) fn is_active(&self) -> bool {
        !matches!(self, Self::Ended(..))
    }
}

#[derive(Clone)]
pub(super) struct Verification {
    pub(super) at: Timestamp,
    pub(super) result: Outcome<Verified>,
}

#[derive(Default)]
struct Held {
    generation: u64,
    replays: BTreeMap<CandidateId, ReplayState>,
    stopping: BTreeSet<CandidateId>,
    /// The log's stamp when the latest verification began.
    verifying: Option<String>,
    is_verifying: bool,
    /// When the last verification goes out of date. It must expire, because a blob can be damaged
    /// without the log changing.
    fresh_until: Option<Instant>,
    verified: Option<Verification>,
    notices: BTreeMap<u64, Markup>,
    warnings: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Jobs(Mutex<Held>);

impl Jobs {
    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Held)) {
        let mut held = self.held();
        held.generation += 1;
        change(&mut held);
    }

    pub(super) fn generation(&self) -> u64 {
        self.held().generation
    }

    pub(super) fn warn(&self, text: &str) {
        self.held().warnings.insert(text.to_owned());
    }

    /// The engine's warnings since they were last taken.
    pub(super) fn take_warnings(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.held().warnings)
    }

    /// Keeps a notice for the next page to show, and returns the number to fetch it by.
    pub(super) fn leave_notice(&self, notice: Markup) -> u64 {
        let notices = &mut self.held().notices;
        let number = notices.last_key_value().map_or(1, |(last, _)| last + 1);
        notices.insert(number, notice);
        if notices.len() > NOTICES_KEPT {
            notices.pop_first();
        }
        number
    }

    pub(super) fn notice(&self, number: u64) -> Option<Markup> {
        self.held().notices.get(&number).cloned()
    }

    pub(super) fn replay(&self, id: CandidateId) -> Option<ReplayState> {
        self.held().replays.get(&id).cloned()
    }

    /// Replays candidates one after another, but for any whose replay is under way.
    pub(super) fn start_replays(
        self: &Arc<Self>,
        env: Environment,
        mut ids: Vec<CandidateId>,
        settings: Replay,
    ) {
        self.change(|held| {
            ids.retain(|id| !held.replays.get(id).is_some_and(ReplayState::is_active));
            held.stopping.retain(|id| !ids.contains(id));
            held.replays.extend(ids.iter().map(|id| (*id, ReplayState::Queued)));
        });
        let jobs = Arc::clone(self);
        thread::spawn(move || {
            ids.into_iter().for_each(|id| jobs.run_replay(env.clone(), id, &settings))
        });
    }

    fn run_replay(self: &Arc<Self>, mut env: Environment, id: CandidateId, settings: &Replay) {
        let (told, asked) = (Arc::clone(self), Arc::clone(self));
        let set = move |state| told.change(|held| drop(held.replays.insert(id, state)));
        set(ReplayState::Running(None));
        let report = set.clone();
        env.progress = Arc::new(move |progress| report(ReplayState::Running(Some(progress))));
        env.should_stop = Arc::new(move || asked.held().stopping.contains(&id));
        let project = Project::open(env);
        let replayed = project.clone().and_then(|project| project.replay(id, settings));
        let warnings = replayed.map_err(Failure::from).map(|replayed| match replayed {
            Replayed::Scored(scored) => scored.receipt.warnings,
            _ => vec!["the answers wait on the rating sheet; rate them, then replay again".into()],
        });
        let was_stopped = warnings.is_err() && self.held().stopping.contains(&id);
        let stopped = || vec!["the replay was stopped, and its answers are kept".into()];
        let warnings = if was_stopped { Ok(stopped()) } else { warnings };
        let shown = project.and_then(|project| project.show(id));
        set(ReplayState::Ended(warnings, shown.ok().map(|it| it.fingerprint)));
    }

    pub(super) fn stop_replay(&self, id: CandidateId) {
        self.change(|held| _ = held.stopping.insert(id));
    }

    /// Why the last verification failed, if it did.
    pub(super) fn failed_verification(&self) -> Option<Failure> {
        self.held().verified.as_ref()?.result.as_ref().err().cloned()
    }

    /// Returns the last verification, and whether a new one is running. A new one starts if the log
    /// has changed, if the last one is out of date, or if `again` is set.
    pub(super) fn verification(
        self: &Arc<Self>,
        project: &Project,
        at: Timestamp,
        again: bool,
    ) -> (Option<Verification>, bool) {
        let stamp = project.stamp().ok();
        let mut held = self.held();
        if !held.is_verifying
            && (again
                || held.fresh_until.is_none_or(|end| end < Instant::now())
                || held.verifying != stamp)
        {
            held.is_verifying = true;
            held.verifying = stamp;
            let jobs = Arc::clone(self);
            let project = project.clone();
            thread::spawn(move || {
                let began = Instant::now();
                let verified = Verification { at, result: project.verify().map_err(Failure::from) };
                let fresh_until =
                    Some(Instant::now() + MIN_VERIFICATION_LIFETIME + began.elapsed() * 10);
                jobs.change(|held| {
                    (held.verified, held.is_verifying, held.fresh_until) =
                        (Some(verified), false, fresh_until)
                });
            });
        }
        (held.verified.clone(), held.is_verifying)
    }
}
