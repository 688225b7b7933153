//! Harbor's `result.json` files: one for each trial, and one for the job around them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{EvalFiles, Results, Trial, choose_scorer, no_results, unfinished};
use crate::document::json_text;
use crate::error::Result;
use crate::table::Reading;

pub(super) fn is_result(value: &Value) -> bool {
    is_job(value) || (value["task_name"].is_string() && value.get("verifier_result").is_some())
}

fn is_job(value: &Value) -> bool {
    value["n_total_trials"].is_u64() && value["stats"].is_object()
}

/// Reads the results of some trials, with or without those of their job.
pub(super) fn read_results(values: &[Value], how: &EvalFiles) -> Result<Results> {
    let (jobs, mut trials): (Vec<_>, Vec<_>) = values.iter().partition(|value| is_job(value));
    if trials.is_empty() {
        trials.extend(jobs.iter().filter_map(|job| job["trial_results"].as_array()).flatten());
    }
    require_whole(&jobs, trials.len())?;

    let rewards = trials.iter().filter_map(|trial| trial["verifier_result"]["rewards"].as_object());
    let choices: BTreeSet<_> = rewards.flat_map(|rewards| rewards.keys().cloned()).collect();
    if choices.is_empty() {
        let cause = trials.iter().find_map(|trial| exception(trial)?["exception_type"].as_str());
        let cause = cause.map_or(String::new(), |kind| format!("; the first error is {kind}"));
        return Err(no_results(
            format!("no trial in it has a reward{cause}"),
            "mend what stopped the trials, and run the job again with its verifier on",
        ));
    }
    // A reward can also be chosen by its path, as in any other JSON.
    let by_path = how.column("score").and_then(|path| path.rsplit('.').next());
    let default = by_path.or(choices.contains("reward").then_some("reward"));
    let scorer = choose_scorer(&Vec::from_iter(choices), default, how)?;

    let agents: BTreeSet<_> = trials.iter().map(|trial| agent(trial)).collect();
    let mut results = Results { format: "Harbor", ..Results::default() };
    for trial in trials {
        let is_valid = exception(trial).is_none() && trial["reward_valid"] != false;
        let reward = trial["verifier_result"]["rewards"][&scorer].as_f64().filter(|_| is_valid);
        let arm = if agents.len() > 1 { agent(trial) } else { String::new() };
        results.models.extend(model(trial).map(|model| (arm.clone(), model)));
        // The task's checksum is no fingerprint, because a task's folder may hold the skill itself.
        results.trials.push(Trial {
            cost: cost(trial),
            ..Trial::new(
                format!("trial {}", json_text(&trial["trial_name"])),
                json_text(&trial["task_name"]),
                arm,
                reward.map_or(Reading::Error, Reading::Number),
            )
        });
    }
    let retries = jobs.iter().filter_map(|job| job["stats"]["n_retries"].as_u64());
    results.caveat(
        retries.fold(0, u64::saturating_add) as usize,
        "attempt",
        "ended in an error that Harbor retried and deleted, and so did not count",
    );
    Ok(Results { scorer, ..results })
}

/// Fails unless there are as many trials as the jobs set out to run.
fn require_whole(jobs: &[&Value], found: usize) -> Result<()> {
    let planned = jobs.iter().filter_map(|job| job["n_total_trials"].as_u64());
    let planned = planned.fold(0, u64::saturating_add);
    if found == 0 {
        Err(no_results(
            "it has a Harbor job's summary, but none of its trials",
            "give the folder of one job, which has a folder for each trial",
        ))
    } else if (found as u64) < planned {
        Err(unfinished(
            &format!("it has {found} of its {planned} trials"),
            "finish it with `harbor jobs resume`, or run it again",
        ))
    } else {
        Ok(())
    }
}

fn steps(trial: &Value) -> &[Value] {
    trial["step_results"].as_array().map_or(&[], Vec::as_slice)
}

/// Returns the first error of a trial or of its steps. Harbor still runs the verifier after some
/// errors, such as an agent's timeout, so a trial can have both an error and a reward.
fn exception(trial: &Value) -> Option<&Value> {
    let parts = [trial].into_iter().chain(steps(trial));
    parts.map(|part| &part["exception_info"]).find(|error| !error.is_null())
}

fn cost(trial: &Value) -> Option<f64> {
    let of = |part: &Value| part["agent_result"]["cost_usd"].as_f64();
    // An agent that does not know its model's price reports 0.
    of(trial).or_else(|| steps(trial).iter().map(of).sum()).filter(|cost| *cost > 0.0)
}

fn model(trial: &Value) -> Option<String> {
    let model = &trial["agent_info"]["model_info"];
    let name = model["name"].as_str()?;
    Some(model["provider"].as_str().map_or(name.into(), |provider| format!("{provider}/{name}")))
}

/// Names the agent and the model of a trial. A job that ran several has an arm for each.
fn agent(trial: &Value) -> String {
    let name = json_text(&trial["agent_info"]["name"]);
    model(trial).map_or(name.clone(), |model| format!("{name}:{model}"))
}
