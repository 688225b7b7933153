//! skill-creator's `benchmark.json`. Its own `delta` can have the wrong sign, and is never read.

use serde_json::Value;

use super::{Results, Trial};
use crate::document::json_text;
use crate::error::{Error, Result};
use crate::table::Reading;

pub(super) fn is_benchmark(file: &Value) -> bool {
    file["runs"].is_array()
        && (file["run_summary"].is_object()
            || file["runs"][0]["configuration"].is_string()
            || file["runs"][0].is_null())
}

pub(super) fn read_skill_creator(benchmark: &Value) -> Result<Results> {
    let mut results =
        Results { format: "skill-creator", scorer: "pass_rate".into(), ..Results::default() };
    // The script writes a placeholder in angle brackets unless someone fills it in.
    let model =
        benchmark["metadata"]["executor_model"].as_str().filter(|model| !model.starts_with('<'));
    for (number, run) in (1..).zip(benchmark["runs"].as_array().into_iter().flatten()) {
        let at = format!("run {number}");
        let result = &run["result"];
        // A run that crashed before it was graded is written as 0 out of 0.
        let score = if result["total"] == 0 {
            Some(Reading::Error)
        } else {
            result["pass_rate"].as_f64().map(Reading::Share)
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
    Ok(results)
}
