//! Setting up a [`Bench`], which holds all that a replay needs: the runner, the scorer, the frozen
//! tasks and a copy of each skill version. The cost cap and the journal's path are worked out here
//! too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use evoledger_formats::cases::Task;
use evoledger_formats::message::quoted;
use evoledger_formats::text::decode_lossy;
use evoledger_ledger::Durability;
use evoledger_schemas::{BlobHash, CaseId, Name, Policy, SkillId, VersionHash};
use serde_json::{Value, json};

use super::drive::{Bench, Runner, Scorer, SkillCopy};
use super::endpoint::Endpoint;
use super::leftovers::fill_temporary_folder;
use super::process::Program;
use super::settings::Replay;
use super::trust::command_fingerprint;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::views::case_labels;
use crate::worktree::materialise;

const DEFAULT_CAP: f64 = 1.0;

impl Bench {
    /// Returns a bench with the runner and scorer that `settings` name. The caller adds the cases,
    /// skills and budget.
    pub(crate) fn new(project: &Project, settings: &Replay) -> Result<Self> {
        let (scorer, scorer_name) =
            match (program_name(project, &settings.scorer), &settings.ratings) {
                (Some(name), _) => {
                    let print = command_fingerprint(project.dir(), &settings.scorer).short();
                    (
                        Scorer::Command(Program::new(&settings.scorer, project, settings)),
                        format!("{name} {print}"),
                    )
                }
                (None, Some(_)) => (Scorer::Person, "ratings".into()),
                (None, None) => (Scorer::Checks, "checks".into()),
            };
        let runner = match &settings.endpoint {
            Some(url) => Runner::Endpoint(Box::new(Endpoint::new(url, settings, &project.env)?)),
            None => Runner::Command(Program::new(&settings.command, project, settings)),
        };
        Ok(Self {
            runner,
            scorer,
            scorer_name,
            cases: BTreeMap::new(),
            skills: [None, None],
            model: settings.model.clone(),
            seed: settings.seed.unwrap_or_default(),
            concurrency: settings.concurrency.unwrap_or(4),
            budget: 0.0,
        })
    }

    /// Fails if the runner would be given the same thing in both arms. An endpoint sees `SKILL.md`
    /// alone, so its scores would say nothing about a change to a script.
    pub(super) fn require_visible_change(&self) -> Result<()> {
        match (&self.runner, &self.skills) {
            (Runner::Endpoint(_), [Some(old), Some(new)]) if old.text == new.text => {
                Err(Error::refused(
                    ErrorCode::NoChange,
                    "this runner cannot see the change: an endpoint is sent only SKILL.md, which \
                     is the same in both versions",
                    "replay with --command, which is given the skill's whole folder",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl Bench {
    /// Sets the budget to the lower of the setting and the policy's limit. Returns the warning to give
    /// when that is reached.
    pub(crate) fn set_cap(&mut self, settings: &Replay, policy: &Policy) -> String {
        let limit = policy.max_replay_cost;
        let chosen = settings.max_cost.into_iter().chain(limit).reduce(f64::min);
        if let Runner::Endpoint(endpoint) = &mut self.runner {
            endpoint.needs_cost |= chosen.is_some();
        }
        let cap = chosen.unwrap_or(DEFAULT_CAP);
        self.budget = cap;
        let how = if limit == Some(cap) { "the policy's --max-replay-cost" } else { "--max-cost" };
        format!("the cost cap of {cap} was reached; to go on, raise {how} and run it again")
    }
}

/// Returns a short name for a command: the last of its words that is a file, or else its program.
pub(super) fn program_name(project: &Project, words: &[String]) -> Option<String> {
    let word = words.iter().rfind(|word| project.dir().join(word).is_file()).or(words.first());
    word.map(|word| word.rsplit('/').next().unwrap_or(word).to_owned())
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
    let Replay { command, endpoint, model, temperature, max_tokens, seed, .. } = settings;
    let runner = json!([
        file,
        command_fingerprint(snapshot.project.dir(), command),
        endpoint,
        model,
        temperature,
        max_tokens,
        seed
    ]);
    (snapshot.project.machine_file("replay").join(format!("{file}.jsonl")), name(runner))
}

/// Returns the label and task of each frozen case to run, from the locked set `audit` if one is
/// given. Fails if there are none, or if `scorer` needs checks that a case lacks.
pub(crate) fn frozen_tasks(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    audit: Option<&Name>,
    scorer: &Scorer,
) -> Result<BTreeMap<CaseId, (String, Task)>> {
    let skill = snapshot.skill(skill)?;
    let mut tasks = BTreeMap::new();
    let labels = case_labels(snapshot, skill.id)?;
    for case in snapshot.state.frozen_cases(skill.id, audit) {
        let name = &labels[case.id.index()];
        let task: Task = snapshot
            .content
            .require_document(case.content.ok_or_else(Error::inconsistent)?)
            .map_err(|error| {
                error
                    .within(format!("the case {name}"))
                    .with_hint("retire it with `evoledger cases set`")
            })?;
        if matches!(scorer, Scorer::Checks) && task.score("").is_none() {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("the case {name} has no checks"),
                "score it with --scorer COMMAND or --ratings FILE",
            ));
        }
        tasks.insert(case.id, (name.clone(), task));
    }
    let name = skill_label(snapshot.state, &skill.place);
    let locked = audit.map_or(String::new(), |set| format!(" --lock {}", quoted(set)));
    let hint = format!("freeze some with `evoledger cases freeze {} FILE{locked}`", quoted(&name));
    Some(tasks).filter(|tasks| !tasks.is_empty()).ok_or_else(|| {
        Error::input(ErrorCode::NotFound, format!("{name} has no frozen cases to run"), hint)
    })
}

/// Writes a version's files under `scratch`, unless they are there already, for a runner to read.
/// `scratch` must be a temporary folder, because it is removed if the process is told to stop.
pub(crate) fn write_out(
    snapshot: &Snapshot<'_>,
    name: &str,
    version: VersionHash,
    scratch: &Path,
) -> Result<SkillCopy> {
    let manifest = snapshot.content.require_manifest(version.into())?;
    let inner = Path::new(&version.short()).join(name);
    if !scratch.join(&inner).exists() {
        fill_temporary_folder(scratch, || {
            materialise(
                &snapshot.content,
                &manifest,
                evoledger_schemas::Form::Folder,
                (scratch, &inner),
                None,
                Durability::Unsynced,
            )
        })?;
    }
    let text = decode_lossy(&snapshot.content.main_file(&manifest)?.unwrap_or_default());
    Ok(SkillCopy { name: name.to_owned(), path: scratch.join(inner).display().to_string(), text })
}
