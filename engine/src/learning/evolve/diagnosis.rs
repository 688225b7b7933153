//! Working out, from a training run's traces, what a failure comes from. Rewriting a skill helps only if
//! the skill is at fault. These rules are pure, and no model has a say in them.

use evoledger_formats::cases::{Checked, Task};
use evoledger_formats::message::listed;
use evoledger_formats::transcript::ToolCall;
use evoledger_schemas::episode::Cause;
use serde::{Deserialize, Serialize};

use crate::evidence::Entry;

/// One trial of a training run, as it is stored and as the roles are shown it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trace {
    pub(super) case: String,
    pub(super) input: String,
    pub(super) expected: Option<String>,
    pub(super) output: Option<String>,
    pub(super) error: Option<String>,
    pub(super) score: Option<f64>,
    /// Whether it fell short of what could be reached. A trial with no score has not failed.
    pub(super) failed: bool,
    /// The checks and expectations that it did not meet.
    pub(super) unmet: Vec<Checked>,
    /// Whether an agent loaded the skill, if an agent ran it.
    pub(super) loaded: Option<bool>,
    /// The agent's last tool call, if that failed. It got past any earlier failure.
    pub(super) failed_call: Option<ToolCall>,
    /// What its failure comes from, if that was looked into.
    pub(super) cause: Option<Cause>,
}

impl Trace {
    pub(super) fn of((label, task): &(String, Task), entry: &Entry) -> Self {
        let unmet: Vec<_> = entry.checks.iter().filter(|check| !check.passed).cloned().collect();
        let is_reachable = entry.checks.is_empty() || unmet.len() > task.cannot_run.len();
        let work = entry.answer.work.as_ref();
        Self {
            case: label.clone(),
            input: task.input.clone(),
            expected: task.expected.clone().or(task.equals.clone()).or(task.reference.clone()),
            output: entry.answer.output.clone().ok(),
            error: entry.answer.output.clone().err(),
            score: entry.score(),
            failed: entry.score().is_some_and(|score| score < 1.0) && is_reachable,
            unmet,
            loaded: work.map(|work| work.loaded),
            failed_call: work
                .and_then(|work| work.calls.last().filter(|call| call.error.is_some()).cloned()),
            cause: None,
        }
    }

    pub(super) fn passed(&self) -> bool {
        self.score.is_some() && !self.failed
    }
}

/// Returns what the failure `first` of the skill `name` comes from. `regraded` is the same answer scored
/// again, and `reruns` are further trials of the same task.
pub(super) fn cause_of(
    task: &Task,
    name: &str,
    first: &Trace,
    regraded: &Trace,
    reruns: &[Trace],
) -> Cause {
    let failures = || [first].into_iter().chain(reruns).filter(|run| run.failed);
    // A script that the skill ships is part of the skill.
    let is_outside_skill = |call: &ToolCall| {
        let words = call.input.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c));
        !words.flat_map(|word| word.split('/').skip(1)).any(|part| part == name)
    };
    if regraded.passed() {
        Cause::Evaluator
    } else if reruns.iter().all(Trace::passed) {
        Cause::Execution
    } else if failures().all(|run| run.loaded == Some(task.loads == Some(false))) {
        Cause::Routing
    } else if failures().all(|run| run.failed_call.as_ref().is_some_and(is_outside_skill)) {
        Cause::Tool
    } else {
        Cause::Skill
    }
}

/// Returns the cause to blame for a training run: the one behind the most failures. Chance is blamed only
/// if it explains them all, and the skill loses a tie, since it cannot be judged until the rest works.
pub(super) fn blamed_in(traces: &[Trace]) -> Option<Cause> {
    let count = |cause: &Cause| traces.iter().filter(|trace| trace.cause == Some(*cause)).count();
    let lasting =
        [Cause::Skill, Cause::Evaluator, Cause::Tool, Cause::Routing].into_iter().max_by_key(count);
    [lasting, Some(Cause::Execution)].into_iter().flatten().find(|cause| count(cause) > 0)
}

/// Says what the traces show of one cause, if they show anything.
pub(super) fn evidence_for(cause: Cause, traces: &[Trace]) -> Option<String> {
    let own: Vec<_> = traces.iter().filter(|trace| trace.cause == Some(cause)).collect();
    let what = match cause {
        Cause::Routing => {
            "The skill was not loaded when it should have been, or the reverse".into()
        }
        Cause::Tool => {
            let said = own.first()?.failed_call.as_ref()?.error.as_deref()?.lines().last();
            format!("Each run ended on a tool call that failed ({})", said.unwrap_or_default())
        }
        Cause::Evaluator => "The same answer passed when it was scored again".into(),
        Cause::Execution => "The failure did not recur".into(),
        _ => "The failure recurred, and nothing but the skill explains it".to_owned(),
    };
    (!own.is_empty()).then(|| format!("{what}: {}.", listed(own.iter().map(|trace| &trace.case))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(score: f64, loaded: bool, failed_call: Option<&str>) -> Trace {
        let call = |input: &str| ToolCall {
            input: input.into(),
            error: Some("No.".into()),
            ..ToolCall::default()
        };
        Trace {
            score: Some(score),
            failed: score < 1.0,
            loaded: Some(loaded),
            failed_call: failed_call.map(call),
            ..Trace::default()
        }
    }

    #[test]
    fn each_kind_of_trace_has_its_cause() {
        let pass = run(1.0, true, None);
        let wrong = run(0.0, true, None);
        let unloaded = run(0.0, false, None);
        let tool = run(0.0, true, Some("convert a.pdf"));
        let script = run(0.0, true, Some("sh .claude/skills/pdf/fill.sh"));
        for (first, regraded, reruns, loads, cause) in [
            (&wrong, &wrong, [&wrong, &pass], None, Cause::Skill),
            (&wrong, &pass, [&wrong, &wrong], None, Cause::Evaluator),
            (&tool, &tool, [&pass, &pass], None, Cause::Execution),
            (&wrong, &wrong, [&pass, &Trace::default()], None, Cause::Skill),
            (&unloaded, &unloaded, [&unloaded, &pass], None, Cause::Routing),
            (&unloaded, &unloaded, [&wrong, &wrong], None, Cause::Skill),
            (&wrong, &wrong, [&wrong, &wrong], Some(false), Cause::Routing),
            (&tool, &tool, [&tool, &tool], None, Cause::Tool),
            (&script, &script, [&script, &script], None, Cause::Skill),
        ] {
            let task = Task { loads, ..Task::default() };
            assert_eq!(
                cause_of(&task, "pdf", first, regraded, &reruns.map(Trace::clone)),
                cause,
                "{first:?} {reruns:?}"
            );
        }
    }

    #[test]
    fn chance_is_blamed_only_alone_and_the_skill_loses_a_tie() {
        use Cause::{Execution, Routing, Skill};
        for (causes, blamed) in [
            (&[][..], None),
            (&[Execution], Some(Execution)),
            (&[Execution, Execution, Skill], Some(Skill)),
            (&[Skill, Routing], Some(Routing)),
            (&[Skill, Routing, Skill], Some(Skill)),
        ] {
            let traces: Vec<_> =
                causes.iter().map(|it| Trace { cause: Some(*it), ..Trace::default() }).collect();
            assert_eq!(blamed_in(&traces), blamed);
        }
    }
}
