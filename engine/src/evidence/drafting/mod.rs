//! The `cases draft` command, which writes a file of cases for a person to read and freeze.
//!
//! `past` finds real tasks in the agents' saved sessions, and `written` has a model invent more. Nothing
//! here writes to the ledger, so a draft counts for nothing until it is frozen.

mod past;
mod written;

use std::io::Write;
use std::path::PathBuf;

use evoledger_formats::cases::{NewCase, Task, drop_near_copies, write_cases};
use evoledger_formats::message::quoted;
use evoledger_formats::text::decode_lossy;
use evoledger_ledger::{IoContext, platform};
use evoledger_schemas::BlobHash;
use serde::Serialize;

use self::past::past_cases;
use self::written::Writer;
use super::model::{Model, Prompt};
use super::own_cases::{frozen_tasks, set_aside_for_training};
use super::replay::bench::DEFAULT_CAP;
use super::replay::purse::Allowance;
use super::replay::settings::Replay;
use super::replay::trust::{Trust, require_trust, trust_of};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, skill_label};

/// The most cases of each source in one draft. A person has to read them all.
const MOST_CASES: usize = 200;

/// Which cases to draft.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Drafting {
    /// The most past tasks to take, and how many cases the model is to write.
    pub count: usize,
    /// The file to write, which must not exist. By default, `SKILL-cases.yaml`.
    pub file: Option<PathBuf>,
    /// Whether to take past tasks from other projects too, where a skill of this name may be another.
    pub all_projects: bool,
    /// The agent or endpoint whose model writes cases. With neither, only past tasks are taken.
    pub model: Replay,
}

impl Default for Drafting {
    fn default() -> Self {
        Self { count: 30, file: None, all_projects: false, model: Replay::default() }
    }
}

/// A file of drafted cases.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Drafted {
    /// The skill.
    pub skill: String,
    /// The file.
    pub file: String,
    /// How many of its cases are past tasks.
    pub past: usize,
    /// How many a model wrote.
    pub written: usize,
    /// How many near copies were dropped, of each other or of frozen cases.
    pub merged: usize,
    /// What the model cost, as far as it was reported.
    pub cost: f64,
    /// The command that freezes them.
    pub command: String,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

impl Project {
    /// What [`Self::draft_cases`] would run or call with these settings, and whether that is trusted.
    pub fn drafting_trust(&self, settings: &Replay) -> Result<Trust> {
        trust_of(self, &settings.merged(self)?.of_adviser().checked()?)
    }

    /// Writes a file of cases for a live skill. The model sees only that skill's live `SKILL.md`: no
    /// candidate, no frozen case and no past task.
    pub fn draft_cases(&self, skill: &str, how: &Drafting) -> Result<Drafted> {
        if !(1..=MOST_CASES).contains(&how.count) {
            let message = format!("a draft has 1 to {MOST_CASES} cases of each source");
            return Err(Error::input(ErrorCode::InvalidInput, message, "give another --count"));
        }
        let settings = how.model.merged(self)?.of_adviser().checked()?;
        let (label, name, text, frozen, model, (mut cases, mut warnings)) =
            self.read(|snapshot| {
                let skill = snapshot.find_skill(skill)?;
                let label = skill_label(snapshot.state, &skill.place);
                let version = skill.version.ok_or_else(|| Refusal::NotLive(label.clone()))?;
                let main = snapshot
                    .content
                    .main_file(&snapshot.content.require_manifest(Some(version))?)?;
                Ok((
                    label,
                    skill.place.name().to_owned(),
                    decode_lossy(&main.unwrap_or_default()),
                    frozen_tasks(snapshot, skill.id)?,
                    Model::new(snapshot, &settings)?,
                    past_cases(snapshot, &skill.place, how)?,
                ))
            })?;
        let path = self.absolute(&how.file.clone().unwrap_or(format!("{name}-cases.yaml").into()));
        let file = self.display_path(&path);
        if path.exists() {
            let hint = "freeze or remove it, or give another --output; nothing is overwritten";
            return Err(Error::input(ErrorCode::AlreadyExists, format!("{file} exists"), hint));
        }
        if how.file.is_none() {
            // There the answers would become part of a skill, which every proposer can read.
            let hint = "give --output a path outside the skills' folders";
            self.read(|snapshot| snapshot.require_outside(&path, true))
                .map_err(|it| it.with_hint(hint))?;
        }

        let mut known: Vec<_> = frozen.iter().map(|(_, task)| task.input.clone()).collect();
        let mut merged =
            drop_near_copies(&mut cases, &Vec::from_iter(known.iter().map(String::as_str)));
        cases.truncate(how.count);
        known.extend(cases.iter().map(|case| case.task.input.clone()));
        let past = cases.len();
        let mut cost = 0.0;
        match model {
            Some(mut model) => {
                // Work under a shared budget has been trusted as a whole.
                if settings.allowance.is_none() {
                    require_trust(self, &settings)?;
                }
                if settings.max_cost.is_some() {
                    model.need_cost();
                }
                let cap = settings.max_cost.unwrap_or(DEFAULT_CAP);
                let allowance = settings.allowance.clone().unwrap_or(Allowance::of(cap));
                let prompt = Prompt::Cases.text(self, &settings)?;
                let writer =
                    Writer { model, prompt, skill: text, known, allowance, env: &self.env };
                let written = writer.write(how.count, settings.seed.unwrap_or_default())?;
                cases.extend(written.cases);
                warnings.extend(written.shortfall);
                merged += written.merged;
                cost = written.cost;
            }
            None => {
                warnings.push("no model wrote cases; give --agent or --endpoint for that".into())
            }
        }
        if cases.is_empty() {
            let message = format!("no new task was found in which {label} was loaded");
            return Err(Error::input(ErrorCode::NotFound, message, warnings.join("\n")));
        }

        set_aside_for_training(&mut cases);
        let command = format!("evoledger cases freeze {} {}", quoted(&label), quoted(&file));
        let comment = format!(
            "Drafted cases for {label}. Those with `written_by` were written by a model, and may be wrong.\n\
             Correct or delete each, keep this file from agents that propose changes, and then run:\n{command}"
        );
        self.env.durability().create_dirs(path.parent().unwrap_or(&path))?;
        // It holds what a person once typed to an agent.
        platform::create_private_file(&path)
            .and_then(|mut new| new.write_all(write_cases(&cases, &comment).as_bytes()))
            .while_trying("write", &path)?;
        Ok(Drafted {
            skill: label,
            file,
            past,
            written: cases.len() - past,
            merged,
            cost,
            command,
            warnings,
        })
    }
}

/// Returns a case that is named after its input, so that drafting it again gives the same name.
fn case_of(source: &str, task: Task) -> NewCase {
    NewCase::new(format!("{source}-{}", &BlobHash::of(task.input.as_bytes()).short()[..8]), task)
}
