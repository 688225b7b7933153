//! Setting up a [`Bench`], which holds all that a replay needs: the runner, the scorer and the frozen
//! tasks. The cost cap and the journal's path are worked out here too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use evoledger_formats::cases::Task;
use evoledger_formats::message::{listed, quoted};
use evoledger_schemas::{BlobHash, CandidateId, CaseId, Name, Policy, SkillId};
use serde_json::{Value, json};

use super::journal::Attempt;
use super::purse::Allowance;
use super::runner::Runner;
use super::scorer::Scorer;
use super::settings::Replay;
use super::trust::command_fingerprint;
use crate::error::{Error, ErrorCode, Result};
use crate::evidence::own_cases::cases_in_version;
use crate::project::{Snapshot, skill_label};
use crate::views::case_labels;

pub(crate) const DEFAULT_CAP: f64 = 1.0;

/// Everything needed to run attempts.
pub(crate) struct Bench {
    pub(crate) runner: Runner,
    pub(super) scorer: Scorer,
    pub(crate) scorer_name: String,
    /// Each case's label and task.
    pub(crate) cases: BTreeMap<CaseId, (String, Task)>,
    /// How many frozen cases the runner cannot run.
    left_out: usize,
    pub(super) model: Option<String>,
    pub(super) seed: u64,
    pub(super) concurrency: usize,
    /// What may still be spent, counting what is in the journal.
    pub(super) budget: f64,
    pub(super) allowance: Option<Allowance>,
}

impl Bench {
    /// Returns a bench with the runner and scorer that `settings` name. The caller adds the cases,
    /// the arms and the budget.
    pub(crate) fn new(snapshot: &Snapshot<'_>, settings: &Replay) -> Result<Self> {
        let (scorer, scorer_name) = Scorer::new(snapshot, settings)?;
        Ok(Self {
            runner: Runner::new(snapshot, settings)?,
            scorer,
            scorer_name,
            cases: BTreeMap::new(),
            left_out: 0,
            model: settings.model.clone(),
            seed: settings.seed.unwrap_or_default(),
            concurrency: settings.concurrency.unwrap_or(4),
            budget: 0.0,
            allowance: settings.allowance.clone(),
        })
    }

    /// Whether a task can be both run and scored here.
    pub(crate) fn can_take(&self, task: &Task) -> bool {
        self.runner.can_run(task) && self.scorer.lack_in(task).is_none()
    }

    /// Takes a skill's frozen cases, from the locked set `audit` if one is given. Those that a candidate
    /// brought are taken only for that `candidate`. Fails if there are none, or if one cannot be scored.
    pub(crate) fn take_cases(
        &mut self,
        snapshot: &Snapshot<'_>,
        skill: SkillId,
        audit: Option<&Name>,
        candidate: Option<CandidateId>,
    ) -> Result<()> {
        let labels = case_labels(snapshot, skill)?;
        for case in snapshot.state.frozen_cases(skill, audit) {
            let name = &labels[case.id.index()];
            let task: Task = snapshot
                .content
                .require_document(case.content.ok_or_else(Error::inconsistent)?)
                .map_err(|error| {
                    error
                        .within(format!("the case {name}"))
                        .with_hint("retire it with `evoledger cases set`")
                })?;
            if task.brought_by.is_some() && (task.brought_by != candidate || !self.can_take(&task))
            {
                continue;
            } else if !self.runner.can_run(&task) {
                self.left_out += 1;
                continue;
            } else if let Some(lack) = self.scorer.lack_in(&task) {
                let hint =
                    "score it with --judge and --judge-model, --scorer COMMAND or --ratings FILE";
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    format!("the case {name} has {lack}"),
                    hint,
                ));
            }
            self.cases.insert(case.id, (name.clone(), task));
        }
        if self.cases.is_empty() { Err(self.no_cases(snapshot, skill, audit)?) } else { Ok(()) }
    }

    fn no_cases(
        &self,
        snapshot: &Snapshot<'_>,
        skill: SkillId,
        audit: Option<&Name>,
    ) -> Result<Error> {
        let skill = snapshot.skill(skill)?;
        let label = skill_label(snapshot.state, &skill.place);
        let name = quoted(&label);
        let has_own =
            || cases_in_version(snapshot, skill.version).is_ok_and(|it| !it.cases.is_empty());
        let hint = match audit {
            _ if self.left_out > 0 => {
                "those that it has check what an agent does; replay with --agent".into()
            }
            Some(set) => format!(
                "freeze some with `evoledger cases freeze {name} FILE --lock {}`",
                quoted(set)
            ),
            None if has_own() => {
                format!("have a person freeze its own with `evoledger cases freeze {name}`")
            }
            None => format!(
                "freeze some with `evoledger cases freeze {name} FILE`; `evoledger cases draft {name}` writes such a file"
            ),
        };
        Ok(Error::input(ErrorCode::NotFound, format!("{label} has no frozen cases to run"), hint))
    }

    /// What a reader of the scores should know about these cases, and about how they were graded.
    pub(super) fn caveats(&self) -> Vec<String> {
        let tasks = || self.cases.values().map(|(_, task)| task);
        let unrun: BTreeSet<_> = tasks().flat_map(|task| &task.cannot_run).collect();
        let writers: BTreeSet<_> = tasks().flat_map(|task| &task.written_by).collect();
        let judge = tasks().find_map(|task| self.scorer.judge_of(task));
        let caveats = [
            (self.left_out > 0).then(|| {
                "cases that check what an agent does were left out; --agent runs them".into()
            }),
            (!unrun.is_empty()).then(|| {
                format!(
                    "these checks cannot be run, and count as failed in both arms: {}",
                    listed(unrun)
                )
            }),
            (!writers.is_empty())
                .then(|| format!("some cases were written by a model ({})", listed(writers))),
            judge
                .map(|judge| format!("expectations were graded by a model ({})", judge.model.name)),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// Sets the budget to the lower of the setting and the policy's limit. Returns the warning to give
    /// when that is reached.
    pub(crate) fn set_cap(&mut self, settings: &Replay, policy: &Policy) -> String {
        let limit = policy.max_replay_cost;
        let chosen = settings.max_cost.into_iter().chain(limit).reduce(f64::min);
        if chosen.is_some() {
            self.runner.need_cost();
            if let Scorer::Checks(Some(judge)) = &mut self.scorer {
                judge.model.need_cost();
            }
        }
        let cap = chosen.unwrap_or(DEFAULT_CAP);
        self.budget = cap;
        let how = if limit == Some(cap) { "the policy's --max-replay-cost" } else { "--max-cost" };
        format!("the cost cap of {cap} was reached; to go on, raise {how} and run it again")
    }

    /// Returns an attempt's seed. It is the same for both arms, and has 31 bits so that any API
    /// takes it.
    pub(super) fn seed_of(&self, attempt: Attempt) -> u32 {
        let hash = BlobHash::of(
            format!("{} {} {}", self.seed, self.cases[&attempt.case].0, attempt.trial).as_bytes(),
        );
        hash.as_bytes().first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes) >> 1)
    }
}

/// Returns the path of the journal for the job that `work` identifies, and a fingerprint of the
/// runner's settings. The journal reuses only answers that have that fingerprint.
pub(crate) fn journal_for(
    snapshot: &Snapshot<'_>,
    work: &Value,
    settings: &Replay,
) -> (PathBuf, String) {
    let name = |parts: Value| BlobHash::of(parts.to_string().as_bytes()).short();
    let file = name(json!([snapshot.state.head().map(|head| head.ledger), work]));
    let Replay { command, endpoint, agent, model, temperature, max_tokens, seed, .. } = settings;
    let runner = json!([
        file,
        command_fingerprint(snapshot.project.dir(), command),
        endpoint.as_deref().or(agent.map(|agent| agent.program())),
        model,
        temperature,
        max_tokens,
        seed
    ]);
    (snapshot.project.machine_file("replay").join(format!("{file}.jsonl")), name(runner))
}
