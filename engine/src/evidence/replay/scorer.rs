//! The *scorer*, which gives an answer a score from 0 to 1.

use evoledger_formats::cases::{Checked, Task};
use evoledger_formats::transcript::Work;
use serde_json::json;

use super::judge::Judge;
use super::process::{Program, cost_in, program_name};
use super::settings::Replay;
use super::trust::command_fingerprint;
use crate::error::Result;
use crate::project::Snapshot;

/// What scores the answers.
pub(super) enum Scorer {
    /// The cases' own checks, with a model to grade their expectations if there is one to ask.
    Checks(Option<Box<Judge>>),
    Command(Program),
    /// A person, with a ratings sheet.
    Person,
}

/// One try at scoring an answer.
pub(super) struct Marking {
    /// The score, or why there is none.
    pub(super) score: Result<f64, String>,
    /// The outcome of each check and expectation.
    pub(super) checks: Vec<Checked>,
    pub(super) cost: Option<f64>,
}

impl Scorer {
    /// Returns the scorer that `settings` ask for, and the name by which evidence is pooled.
    pub(super) fn new(snapshot: &Snapshot<'_>, settings: &Replay) -> Result<(Self, String)> {
        let project = snapshot.project;
        if let Some(name) = program_name(project, &settings.scorer) {
            let print = command_fingerprint(project.dir(), &settings.scorer).short();
            Ok((
                Self::Command(Program::new(&settings.scorer, project, settings)),
                format!("{name} {print}"),
            ))
        } else if settings.is_rated_by_person() {
            Ok((Self::Person, "ratings".into()))
        } else {
            let judge = Judge::new(snapshot, settings)?;
            let name = judge.as_ref().and_then(Judge::scorer_name).unwrap_or("checks".into());
            Ok((Self::Checks(judge.map(Box::new)), name))
        }
    }

    /// The judge, if it has anything to grade in `task`.
    pub(super) fn judge_of(&self, task: &Task) -> Option<&Judge> {
        let Self::Checks(Some(judge)) = self else { return None };
        (!judge.expectations(task).is_empty()).then_some(judge)
    }

    /// Returns why an answer to `task` cannot be scored, if it cannot.
    pub(super) fn lack_in(&self, task: &Task) -> Option<&'static str> {
        match self {
            Self::Checks(_) if self.judge_of(task).is_some() => None,
            Self::Checks(_) if !task.expectations.is_empty() => {
                Some("expectations, and there is no model to grade them")
            }
            Self::Checks(_) if !task.has_checks() => Some("no checks"),
            _ => None,
        }
    }

    /// Whether answers to `task` wait for a person. Whether a skill was loaded is never a matter of opinion.
    pub(super) fn waits_for_person(&self, task: &Task) -> bool {
        matches!(self, Self::Person) && !task.is_routing()
    }

    /// Whether scoring an answer to `task` may cost anything.
    pub(super) fn may_charge_for(&self, task: &Task) -> bool {
        matches!(self, Self::Command(_)) || self.judge_of(task).is_some()
    }

    /// Scores one answer. An error means that no call can work.
    pub(super) async fn score(
        &self,
        (label, task): &(String, Task),
        output: &str,
        work: Option<&Work>,
        seed: u32,
    ) -> Result<Marking> {
        match (self, self.judge_of(task)) {
            (Self::Command(program), _) if !task.is_routing() => {
                by_command(program, label, task, output, work).await
            }
            (_, Some(judge)) => {
                let (grades, cost) = judge.grade(task, output, work, seed).await?;
                // The judge has the reference answer, so that need not be matched to the letter.
                let own = Task { expected: None, ..task.clone() }.outcomes(output, work);
                Ok(match grades {
                    Ok(grades) => Marking { cost, ..Marking::of(task, [own, grades].concat()) },
                    Err(why) => Marking { score: Err(why), checks: Vec::new(), cost },
                })
            }
            _ => Ok(Marking::of(task, task.outcomes(output, work))),
        }
    }
}

impl Marking {
    fn of(task: &Task, checks: Vec<Checked>) -> Self {
        let score = task.score(&checks).ok_or_else(|| "it has no checks".into());
        Self { score, checks, cost: None }
    }
}

async fn by_command(
    program: &Program,
    label: &str,
    task: &Task,
    output: &str,
    work: Option<&Work>,
) -> Result<Marking> {
    let mut question =
        json!({"case": label, "input": task.input, "expected": task.expected, "output": output});
    if !task.expectations.is_empty() {
        question["expectations"] = json!(task.expectations);
    }
    if let Some(work) = work {
        question["work"] = json!(work);
    }
    let reply = program.ask(&question).await?;
    let cost = reply.as_ref().ok().and_then(cost_in);
    let score = reply.and_then(|reply| {
        let value = if reply.is_object() { &reply["score"] } else { &reply };
        let score = value.as_f64().or(value.as_bool().map(f64::from));
        score
            .filter(|score| (0.0..=1.0).contains(score))
            .ok_or_else(|| format!("{value} is not a score from 0 to 1"))
    });
    Ok(Marking { score, checks: Vec::new(), cost })
}
