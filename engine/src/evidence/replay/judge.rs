//! A model as judge. It grades each of a case's expectations, and gives a reason.
//!
//! It is shown neither the skill nor the arm. The answer reaches it only as a string inside JSON, so
//! nothing in an answer can pass for a part of the question.

use evoledger_formats::cases::{Checked, Task};
use evoledger_formats::transcript::Work;
use evoledger_schemas::BlobHash;
use serde::Deserialize;
use serde_json::json;

use super::settings::Replay;
use crate::error::Result;
use crate::evidence::model::{Model, Prompt, excerpt, object};
use crate::project::Snapshot;

/// What is graded in a case that says nothing more, such as a past task.
pub(crate) const DOES_THE_TASK: &str =
    "The answer does all that the task asks, and does it correctly.";
const AGREES: &str = "The answer agrees in substance with the reference.";

/// How much of an answer, or of one file, the judge is shown.
const TEXT_CHARS: usize = 40_000;
/// How much of a tool call it is shown.
const CALL_CHARS: usize = 600;

pub(super) struct Judge {
    pub(super) model: Model,
    prompt: String,
    /// Whether the user chose a judge. Otherwise it is the runner's own model.
    is_chosen: bool,
}

#[derive(Deserialize)]
struct Grades {
    grades: Vec<Grade>,
}

/// The fields are named so that a model, which gets them in alphabetical order, reasons before it decides.
#[derive(Deserialize)]
struct Grade {
    expectation: usize,
    reason: String,
    verdict: Verdict,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Pass,
    Fail,
}

impl Judge {
    /// Returns the judge, unless `settings` name no model that could be one.
    pub(super) fn new(snapshot: &Snapshot<'_>, settings: &Replay) -> Result<Option<Self>> {
        let Some(model) = Model::new(snapshot, &settings.of_judge())? else { return Ok(None) };
        let prompt = Prompt::Judge.text(snapshot.project, settings)?;
        Ok(Some(Self { model, prompt, is_chosen: settings.has_chosen_judge() }))
    }

    /// What sets this judge's scores apart in a pool, unless the runner's model says it all.
    pub(super) fn scorer_name(&self) -> Option<String> {
        let print = (self.prompt != Prompt::Judge.built_in())
            .then(|| format!(" {}", BlobHash::of(self.prompt.as_bytes()).short()));
        (self.is_chosen || print.is_some())
            .then(|| format!("judge {}{}", self.model.name, print.unwrap_or_default()))
    }

    /// What the judge grades in `task`. One that the user chose also takes the cases that have no check,
    /// or only a reference answer.
    pub(super) fn expectations<'t>(&self, task: &'t Task) -> Vec<&'t str> {
        let is_open = || self.is_chosen && !Task { expected: None, ..task.clone() }.has_checks();
        match &task.expectations[..] {
            [] if is_open() => vec![if task.expected.is_some() { AGREES } else { DOES_THE_TASK }],
            own => own.iter().map(String::as_str).collect(),
        }
    }

    /// Returns a grade for every expectation or why there are none, and the cost. The outer error means
    /// that no call can work.
    pub(super) async fn grade(
        &self,
        task: &Task,
        answer: &str,
        work: Option<&Work>,
        seed: u32,
    ) -> Result<(Result<Vec<Checked>, String>, Option<f64>)> {
        let expectations = self.expectations(task);
        let count = expectations.len();
        let numbered: Vec<_> =
            (1..).zip(&expectations).map(|(n, text)| json!({"number": n, "text": text})).collect();
        let mut submission = json!({"answer": excerpt(answer, TEXT_CHARS)});
        if let Some(work) = work {
            let files =
                work.files.iter().map(|(name, text)| (name.clone(), excerpt(text, TEXT_CHARS)));
            let calls = work.calls.iter().map(|call| {
                json!({"tool": call.tool, "input": excerpt(&call.input, CALL_CHARS), "failed": call.error.is_some()})
            });
            submission["files_written"] = files.collect();
            submission["tool_calls"] = calls.collect();
        }
        let given = task
            .files
            .iter()
            .filter_map(|(name, file)| Some((name.clone(), excerpt(file.text()?, TEXT_CHARS))));
        let question = json!({
            "case": {
                "task": task.input,
                "files": given.collect::<serde_json::Value>(),
                "reference": task.reference.as_ref().or(task.expected.as_ref()),
            },
            "expectations": numbered,
            "submission": submission,
        });
        let grade = object(json!({
            "expectation": {"type": "integer", "minimum": 1, "maximum": count},
            "reason": {"type": "string"},
            "verdict": {"enum": ["pass", "fail"]},
        }));
        let shape = object(
            json!({"grades": {"type": "array", "items": grade, "minItems": count, "maxItems": count}}),
        );
        let (reply, cost) = self.model.ask(&self.prompt, &question, shape, seed).await?;
        let checked = reply.and_then(|Grades { mut grades }| {
            grades.sort_by_key(|grade| grade.expectation);
            if !grades.iter().map(|grade| grade.expectation).eq(1..=count) {
                return Err(format!("it did not grade each of the {count} expectations once"));
            }
            let checked = expectations.iter().zip(grades).map(|(text, grade)| Checked {
                check: (*text).to_owned(),
                passed: grade.verdict == Verdict::Pass,
                reason: Some(grade.reason),
            });
            Ok(checked.collect())
        });
        Ok((checked.map_err(|why| format!("the judge gave no grades: {why}")), cost))
    }
}
