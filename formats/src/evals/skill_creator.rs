//! skill-creator's `benchmark.json`. Its own `delta` can have the wrong sign, and is never read.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Results, Trial};
use crate::document::json_text;
use crate::error::{Error, Result};
use crate::table::Reading;

/// How far a `pass_rate` that was cut to two decimals can be from the counts.
const ROUNDING: f64 = 0.01;

/// Whether this is the layout that skill-creator's script writes. Agents also write files of that
/// name in layouts of their own, and those are read as nested tables.
pub(super) fn is_benchmark(file: &Value) -> bool {
    let first = &file["runs"][0];
    file["runs"].is_array()
        && (first.is_null() || (first["configuration"].is_string() && first["result"].is_object()))
}

pub(super) fn read_skill_creator(benchmark: &Value) -> Result<Results> {
    let mut results =
        Results { format: "skill-creator", scorer: "pass_rate".into(), ..Results::default() };
    // The script writes a placeholder in angle brackets unless someone fills it in.
    let model =
        benchmark["metadata"]["executor_model"].as_str().filter(|model| !model.starts_with('<'));
    let mut contradicted = 0;
    for (number, run) in (1..).zip(benchmark["runs"].as_array().into_iter().flatten()) {
        let at = format!("run {number}");
        let stated = run["result"]["pass_rate"].as_f64();
        let score = match counted_rate(run) {
            Some(counted) => {
                contradicted +=
                    usize::from(stated.is_some_and(|rate| (rate - counted).abs() > ROUNDING));
                Some(Reading::Share(counted))
            }
            // A run that crashed before it was graded is written as 0 out of 0.
            None if run["result"]["total"] == 0 && stated.is_none_or(|rate| rate == 0.0) => {
                Some(Reading::Error)
            }
            None => stated.map(Reading::Share),
        };
        let case = json_text(&run["eval_id"]);
        let arm = json_text(&run["configuration"]);
        let score = score.filter(|_| !case.is_empty() && !arm.is_empty()).ok_or_else(|| {
            Error::at(
                &at,
                "it lacks an eval_id, a configuration or a pass_rate",
                "give the file as skill-creator wrote it",
            )
        })?;
        results.models.extend(model.map(|model| (arm.clone(), model.to_owned())));
        results.trials.push(Trial::new(at, case, arm, score));
    }
    results.caveat(contradicted, "run", "had a pass_rate at odds with the counts, which were used");
    let why = "had fewer runs in one arm; skill-creator leaves out any that it could not grade";
    results.caveat(uneven_cases(&results.trials), "case", why);
    Ok(results)
}

/// Counts the cases whose arms have different numbers of runs.
fn uneven_cases(trials: &[Trial]) -> usize {
    let mut runs = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for trial in trials {
        *runs.entry(&trial.case).or_default().entry(&trial.arm).or_default() += 1;
    }
    runs.values().filter(|arms| arms.values().min() != arms.values().max()).count()
}

/// Returns the share of a run's expectations that passed, if the run says enough to work it out.
///
/// A model writes the grades, and the script fills in 0 for each figure that the model left out. So
/// a 0 is believed only where the other figures bear it out.
fn counted_rate(run: &Value) -> Option<f64> {
    let count = |name: &str| run["result"][name].as_f64().unwrap_or_default();
    let (passed, failed, total) = (count("passed"), count("failed"), count("total"));
    let verdicts: Option<Vec<bool>> = run["expectations"]
        .as_array()
        .and_then(|all| all.iter().map(|expectation| expectation["passed"].as_bool()).collect());
    match verdicts {
        _ if total > 0.0 && passed + failed == total => Some(passed / total),
        Some(verdicts) if !verdicts.is_empty() => {
            Some(verdicts.iter().filter(|passed| **passed).count() as f64 / verdicts.len() as f64)
        }
        _ if passed > 0.0 && total > 0.0 => Some(passed / total),
        _ if passed > 0.0 && failed > 0.0 => Some(passed / (passed + failed)),
        _ => None,
    }
}
