//! Which trials a replay runs, in what order, and when it may stop.
//!
//! Gate 2's bound holds however often one looks, so a replay can stop as soon as its verdict is settled.
//! That is fair only if nobody picks the cases that get run. So they come in a seeded random order, in
//! batches of whole cases, and the verdict is looked at only when a batch has finished.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::gate::{CaseTally, EPS, Fall};
use evoledger_projections::{Assessment, Candidate, Evidence, Gate};
use evoledger_schemas::evidence::{Addition, Arm, Cost, Finding, PoolKey, Run, Verdict};
use evoledger_schemas::{BlobHash, CaseId, Policy, Rule};

use super::bench::Bench;
use super::journal::Attempt;
use super::settings::Replay;
use crate::project::Snapshot;

/// The fewest cases between two looks at the verdict.
const SMALLEST_BATCH: usize = 4;

/// How many more trials a critical case gets when its drop may be noise. Five straight failures against
/// five passes confirm a drop among as many as twelve critical cases.
const DOUBTFUL_TRIALS: usize = 4;

/// Which cases a replay is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// All that lack a trial.
    Lacking,
    /// Only the critical ones whose drop may be noise.
    Doubtful,
}

/// A replay's attempts, and the points at which it may stop.
pub(super) struct Schedule {
    /// The attempts in running order. A trial's two arms are adjacent, and take turns to go first.
    pub(super) attempts: Vec<Attempt>,
    /// After how many attempts each batch ends. The last ends with the last attempt.
    pub(super) batch_ends: Vec<usize>,
    /// How many trials of each case are on record.
    pub(super) recorded: BTreeMap<CaseId, usize>,
    /// The cases that are being repeated. Their trials go on record all together, or not at all.
    pub(super) repeated: BTreeSet<CaseId>,
    /// The policy that the run will be judged by.
    pub(super) policy: Policy,
    /// Which attempt on the incumbent the pool is.
    pub(super) attempt: u32,
}

/// One case's part in a replay.
struct Wanted {
    /// Whether the replay may stop before it gets to the case.
    is_optional: bool,
    /// The case's place in the random order.
    rank: BlobHash,
    case: CaseId,
    trials: std::ops::Range<usize>,
}

impl Schedule {
    pub(super) fn new(
        snapshot: &Snapshot<'_>,
        candidate: &Candidate,
        pool: &PoolKey,
        bench: &Bench,
        settings: &Replay,
        scope: Scope,
    ) -> Self {
        let state = snapshot.state;
        // Judging an empty run gives the policy and the attempt that a real one will have.
        let nothing = Addition::Run(Box::new(Run {
            rows: Vec::new(),
            reused: None,
            cost: Cost::default(),
            replayed: true,
        }));
        let before = state.assess(
            candidate,
            Evidence { pool, addition: &nothing, new_cases: None, labels: &[], same_tasks: &[] },
        );
        let falls = Gate::CURRENT.falls(&before.policy, &before.tally);
        // A second replay of a settled pool is a request for the rest. A person's ratings come all at once.
        let may_stop = before.policy.rule == Rule::Paired
            && before.result.verdict == Verdict::Retest
            && pool.audit.is_none()
            && settings.ratings.is_none();

        // A proposer who could work the order out could reword a draft until its best cases came first.
        let secret = snapshot.project.own_secret().or_else(|| snapshot.project.env.random().ok());
        let order = format!("{secret:?} {} {:?}", bench.seed, candidate.change.version);

        // A repeat counts only if it is even, so every compared case gets the same number of trials.
        let trials = settings.trials.unwrap_or(1) as usize;
        let is_compared =
            |case: &CaseTally| case.traits.slice.counts_towards_gain() && case.gain().is_some();
        let fewest =
            before.tally.cases.iter().filter(|case| is_compared(case)).map(trials_on_record).min();
        let repeats = trials.saturating_sub(fewest.unwrap_or(trials));

        let mut recorded = BTreeMap::new();
        let mut repeated = BTreeSet::new();
        let mut wanted = Vec::new();
        for (&case, (label, _)) in &bench.cases {
            let index = before.tally.cases.binary_search_by_key(&case, |it| it.case).ok();
            let so_far = index.map(|index| &before.tally.cases[index]);
            let done = so_far.map_or(0, trials_on_record);
            let is_doubtful = index.is_some_and(|index| falls[index] == Some(Fall::Unconfirmed));
            let lacking = match scope {
                Scope::Lacking if repeats > 0 && so_far.is_some_and(is_compared) => {
                    repeated.insert(case);
                    repeats
                }
                Scope::Lacking => trials_lacking(so_far, trials),
                Scope::Doubtful => 0,
            };
            let lacking = if is_doubtful && lacking == 0 { DOUBTFUL_TRIALS } else { lacking };
            let traits =
                state.case(candidate.change.skill, case).map(|it| it.traits).unwrap_or_default();
            recorded.insert(case, done);
            if lacking > 0 {
                wanted.push(Wanted {
                    // A case that is in the pool already is owed, or is part of a repeat that must be whole.
                    is_optional: may_stop
                        && so_far.is_none()
                        && traits.slice.counts_towards_gain()
                        && !traits.is_critical(),
                    rank: BlobHash::of(format!("{order} {label}").as_bytes()),
                    case,
                    trials: done..done + lacking,
                });
            }
        }
        wanted.sort_by_key(|it| (it.is_optional, it.rank));

        let mut attempts = Vec::new();
        let mut batch_ends = Vec::new();
        let mut in_batch = 0;
        for (position, Wanted { case, trials, .. }) in wanted.iter().enumerate() {
            for trial in trials.clone() {
                let mut arms = [Arm::Incumbent, Arm::Candidate];
                arms.rotate_left((position + trial) % 2);
                attempts.extend(arms.map(|arm| Attempt { case: *case, trial, arm }));
            }
            in_batch += 1;
            // Batches grow with the replay, so that judging a long one stays cheap.
            let is_full = in_batch >= SMALLEST_BATCH.max(bench.concurrency).max(position / 8);
            if wanted.get(position + 1).is_none_or(|next| next.is_optional && is_full) {
                batch_ends.push(attempts.len());
                in_batch = 0;
            }
        }
        Self {
            attempts,
            batch_ends,
            recorded,
            repeated,
            policy: before.policy,
            attempt: before.result.look,
        }
    }
}

/// Whether more cases would be wasted on a pool. A doubtful critical case or a missing attestation is no
/// reason to go on once the gain is clear, since other cases cannot settle those.
pub(super) fn is_settled(Assessment { policy, result, .. }: &Assessment) -> bool {
    match result.reason {
        Finding::CriticalUnconfirmed | Finding::IncompleteCases => {
            result.lower > policy.delta + EPS || result.upper <= policy.delta + EPS
        }
        reason => reason.verdict() != Verdict::Retest,
    }
}

fn trials_on_record(case: &CaseTally) -> usize {
    [0, 1].map(|side| case.scores[side].len() + case.errors[side]).into_iter().max().unwrap_or(0)
}

/// How many more trials bring a case up to `wanted`. An errored trial counts as one, but a case with no result gets at least one more.
fn trials_lacking(so_far: Option<&CaseTally>, wanted: usize) -> usize {
    match so_far {
        None => wanted,
        Some(case) if case.excluded => 0,
        Some(case) => wanted
            .saturating_sub(trials_on_record(case))
            .max(usize::from(case.is_incomplete() || case.gain().is_none())),
    }
}
