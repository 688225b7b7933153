//! Having a model write cases for a skill, a few at a time.

use evoledger_formats::cases::{NewCase, Task, drop_near_copies};
use serde::Deserialize;
use serde_json::json;

use super::case_of;
use crate::error::Result;
use crate::evidence::model::{Model, excerpt, object, texts};
use crate::evidence::replay::process::block_on;
use crate::evidence::replay::purse::Allowance;
use crate::project::Environment;

/// How many tasks one call asks for. It also asks for one routing case of each kind.
const BATCH: usize = 4;
/// After this many calls that bring nothing new, the model has run out of ideas.
const IDLE_CALLS: usize = 3;
/// How many of its latest tasks the model is reminded of, and how much of each.
const REMINDERS: usize = 40;
const REMINDER_CHARS: usize = 160;

pub(super) struct Writer<'a> {
    pub(super) model: Model,
    pub(super) prompt: String,
    /// The live `SKILL.md`.
    pub(super) skill: String,
    /// The inputs not to repeat. The model is not shown them.
    pub(super) known: Vec<String>,
    pub(super) allowance: Allowance,
    pub(super) env: &'a Environment,
}

#[derive(Default)]
pub(super) struct Written {
    pub(super) cases: Vec<NewCase>,
    /// How many near copies were dropped.
    pub(super) merged: usize,
    pub(super) cost: f64,
    /// Why there are fewer cases than were asked for.
    pub(super) shortfall: Option<String>,
}

#[derive(Deserialize)]
struct Batch {
    cases: Vec<Invented>,
    #[serde(default)]
    near_misses: Vec<String>,
    #[serde(default)]
    phrasings: Vec<String>,
}

#[derive(Deserialize)]
struct Invented {
    input: String,
    must: Vec<String>,
}

impl Writer<'_> {
    /// Asks until there are `count` cases, the allowance is spent, or nothing new comes.
    pub(super) fn write(&self, count: usize, seed: u64) -> Result<Written> {
        let known: Vec<_> = self.known.iter().map(String::as_str).collect();
        // A later draft of the same skill should not begin as this one does.
        let seed = (seed as u32).wrapping_add(known.len() as u32);
        let mut written = Written::default();
        let mut dearest = 0.0_f64;
        let mut idle = 0;
        let mut why_idle = "it only repeated itself".to_owned();
        for call in 0.. {
            self.env.report("writing cases", written.cases.len().min(count), Some(count));
            let is_spent =
                self.allowance.left() < dearest || (call == 0 && self.allowance.left() < 0.0);
            if written.cases.len() >= count {
                break;
            } else if idle == IDLE_CALLS || is_spent {
                let why = if is_spent { "the cost cap was reached" } else { &why_idle };
                written.shortfall = Some(format!(
                    "the model wrote {} of {count} cases: {why}",
                    written.cases.len()
                ));
                break;
            }
            let (batch, cost) = match self.ask(&written.cases, seed.wrapping_add(call) % (1 << 31))
            {
                Ok(reply) => reply,
                Err(error) if written.cases.is_empty() => return Err(error),
                // What has been paid for is kept.
                Err(error) => (Err(error.to_string()), None),
            };
            self.allowance.spend(cost);
            written.cost += cost.unwrap_or_default();
            dearest = dearest.max(cost.unwrap_or_default());
            let before = written.cases.len();
            match batch {
                Ok(batch) => written.cases.extend(self.cases_in(batch)),
                Err(why) => why_idle = why,
            }
            written.merged += drop_near_copies(&mut written.cases, &known);
            idle += usize::from(written.cases.len() == before);
        }
        written.cases.truncate(count);
        Ok(written)
    }

    fn ask(&self, so_far: &[NewCase], seed: u32) -> Result<(Result<Batch, String>, Option<f64>)> {
        let latest = so_far.iter().rev().take(REMINDERS);
        let latest: Vec<_> = latest.map(|case| excerpt(&case.task.input, REMINDER_CHARS)).collect();
        let case = object(json!({"input": {"type": "string"}, "must": texts(1, 3)}));
        let shape = object(json!({
            "cases": {"type": "array", "items": case, "minItems": BATCH, "maxItems": BATCH},
            "near_misses": texts(1, 1),
            "phrasings": texts(1, 1),
        }));
        let question = json!({"skill": self.skill, "written": latest});
        let (model, prompt) = (&self.model, &self.prompt);
        block_on(|| model.ask(prompt, &question, shape, seed))
    }

    fn cases_in(&self, batch: Batch) -> impl Iterator<Item = NewCase> {
        let task = |input: String| Task {
            input: input.trim().to_owned(),
            written_by: Some(self.model.name.clone()),
            ..Task::default()
        };
        let graded = batch.cases.into_iter().map(move |Invented { input, must }| {
            let expectations =
                must.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
            Task { expectations: expectations.collect(), ..task(input) }
        });
        let routing = [(batch.phrasings, true), (batch.near_misses, false)].into_iter().flat_map(
            move |(inputs, loads)| {
                inputs.into_iter().map(move |input| Task { loads: Some(loads), ..task(input) })
            },
        );
        let usable = graded.chain(routing).filter(|task| task.has_checks() && task.check().is_ok());
        usable.map(|task| case_of("drafted", task))
    }
}
