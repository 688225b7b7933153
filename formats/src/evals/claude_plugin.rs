//! The JSON of `claude plugin eval`, which runs each case with one version of a plugin, and by
//! default also with no plugin. Two versions are compared by giving a file for each.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{EvalFiles, Results, Trial, choose_scorer, print, unfinished};
use crate::document::json_text;
use crate::error::{Error, Result};
use crate::table::Reading;

/// Each arm's key in the file, and its name here. These names are skill-creator's, so that the same
/// check keeps a run with no plugin from standing in for an older version.
const ARMS: [(&str, &str); 2] = [("with", "with_skill"), ("without", "without_skill")];

pub(super) fn is_report(file: &Value) -> bool {
    file["cases"].is_array()
        && (file["claudeVersion"].is_string() || file["cases"][0]["arms"]["with"].is_array())
}

pub(super) fn read_report(report: &Value, how: &EvalFiles) -> Result<Results> {
    if report["partial"] == true {
        let reason = report["partialReason"].as_str().unwrap_or("no reason given");
        return Err(unfinished(
            &format!("it is marked partial: {reason}"),
            "run it again, with a higher --max-cost-usd if that stopped it",
        ));
    }
    let scorer = choose_scorer(&["score".into(), "passed".into()], Some("score"), how)?;
    let mut results = Results {
        format: "claude plugin eval",
        own_arm: Some(ARMS[0].1.to_owned()),
        ..Results::default()
    };
    let mut models = BTreeSet::new();
    for case in report["cases"].as_array().into_iter().flatten() {
        let name = json_text(&case["name"]);
        let print = print("claude plugin eval", &[&case["promptMarkdown"], &case["graders"]]);
        models.extend(report["suite"]["modelOverride"].as_str().or(case["model"].as_str()));
        for (key, arm) in ARMS {
            for (number, run) in (1..).zip(case["arms"][key].as_array().into_iter().flatten()) {
                let at = format!("case {name}, run {number} {key} the plugin");
                let score = score(run, &scorer).ok_or_else(|| {
                    let hint = "give the file as `claude plugin eval --json` wrote it";
                    Error::at(&at, format!("it has no {scorer}"), hint)
                })?;
                results.trials.push(Trial {
                    cost: run["costUsd"].as_f64(),
                    print: Some(print.clone()),
                    ..Trial::new(at, &name, arm, score)
                });
            }
        }
    }
    if !models.is_empty() {
        let model = Vec::from_iter(models).join(" and ");
        results.models = ARMS.map(|(_, arm)| (arm.to_owned(), model.clone())).into();
    }
    // With no second arm, the graders that only a plugin can pass count towards the score. Such a
    // score is on another scale, and must not be paired or pooled with the usual one.
    let is_alone = report["suite"]["ablation"] == "none";
    results.scorer = if is_alone { format!("{scorer} with --ablation none") } else { scorer };
    Ok(results)
}

/// Returns a run's score. The file also gives one to a run that crashed or was not fully graded.
fn score(run: &Value, scorer: &str) -> Option<Reading> {
    let is_set = |key: &str| !matches!(run[key], Value::Null | Value::Bool(false));
    let threw = |grader: &Value| {
        grader["scored"] != false
            && grader["explanation"].as_str().is_some_and(|why| why.starts_with("grader threw:"))
    };
    if ["error", "aborted", "skippedPaidGraders"].into_iter().any(is_set)
        || run["graders"].as_array().is_some_and(|graders| graders.iter().any(threw))
    {
        return Some(Reading::Error);
    }
    run[scorer].as_f64().or(run[scorer].as_bool().map(f64::from)).map(Reading::Share)
}
