//! Inspect's logs: `.eval`, which is a zip, and `.json`. Each holds one arm.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};

use evoledger_schemas::limits;
use serde_json::Value;
use zip::ZipArchive;

use super::{EvalFiles, Results, Trial, choose_scorer, no_results, print, unfinished};
use crate::document::{json_text, json_values};
use crate::error::{Error, Problem, Result};
use crate::table::{Reading, parse_score};
use crate::text::decode;

const AS_WRITTEN: &str = "give the log as Inspect wrote it";

/// The most retries of one sample that are counted.
const MOST_RETRIES: usize = 100;

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) fn read_zip(bytes: &[u8], how: &EvalFiles) -> Result<Results> {
    let mut zip = ZipArchive::new(Cursor::new(bytes))
        .map_err(|error| Error::at("the zip is damaged", error, AS_WRITTEN))?;
    if zip.index_for_name("header.json").is_none() {
        return Err(match zip.index_for_name("_journal/start.json") {
            Some(_) => stopped("started"),
            None => Error::new(
                Problem::UnknownLayout,
                "it is a zip, but not an Inspect log",
                "save a spreadsheet as CSV",
            ),
        });
    }
    let header = member(&mut zip, "header.json")?;
    require_success(&header)?;
    let samples = member(&mut zip, "summaries.json")?;
    results(&header, samples.as_array().map_or(&[], Vec::as_slice), "inspect summary", how)
}

fn member(zip: &mut Zip<'_>, name: &str) -> Result<Value> {
    let file = zip.by_name(name).map_err(|error| Error::at(name, error, AS_WRITTEN))?;
    let mut bytes = Vec::new();
    let stated = file.size();
    if stated
        <= limits::UNPACKED_BYTES.min(
            limits::FILE_BYTES.max(file.compressed_size().saturating_mul(limits::BUNDLE_RATIO)),
        )
    {
        file.take(stated + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Error::at(name, error, AS_WRITTEN))?;
    }
    if bytes.len() as u64 != stated {
        let message = format!(
            "{name} unpacks to more than it says, or than the limit of {} MiB or {} times its size",
            limits::UNPACKED_BYTES >> 20,
            limits::BUNDLE_RATIO
        );
        return Err(Error::new(Problem::TooLarge, message, "give its scores as a plain table"));
    }
    Ok(json_values(&decode(&bytes)?)
        .map_err(|error| Error::at(name, error, AS_WRITTEN))?
        .pop()
        .unwrap_or_default())
}

pub(super) fn read_json(log: &Value, how: &EvalFiles) -> Result<Results> {
    require_success(log)?;
    results(log, log["samples"].as_array().map_or(&[], Vec::as_slice), "inspect", how)
}

fn stopped(status: &str) -> Error {
    unfinished(
        &format!("its status is {status}"),
        "run it again, or finish it with `inspect eval-retry`",
    )
}

fn require_success(header: &Value) -> Result<()> {
    match header["status"].as_str() {
        _ if header["invalidated"] == true => Err(stopped("invalidated")),
        Some("success") => Ok(()),
        other => Err(stopped(other.unwrap_or("missing"))),
    }
}

/// Returns a sample's scores by scorer, with null for one that could not be given. A scorer whose
/// value is an object gives an entry called `scorer.key` for each key.
fn values(sample: &Value) -> BTreeMap<String, &Value> {
    let scores = sample["scores"].as_object().into_iter().flatten();
    let named = scores.flat_map(|(scorer, score)| match &score["value"] {
        // Older versions mark a sample incorrect when the judge's reply has no grade in it.
        _ if json_text(&score["explanation"]).starts_with("Grade not found in model output") => {
            vec![(scorer.clone(), &Value::Null)]
        }
        Value::Object(parts) => {
            parts.iter().map(|(key, value)| (format!("{scorer}.{key}"), value)).collect()
        }
        value => vec![(scorer.clone(), value)],
    });
    named.collect()
}

fn results(header: &Value, samples: &[Value], kind: &str, how: &EvalFiles) -> Result<Results> {
    let choices: BTreeSet<_> =
        samples.iter().flat_map(|sample| values(sample).into_keys()).collect();
    if choices.is_empty() {
        return Err(no_scores(samples));
    }
    let scorer = choose_scorer(&Vec::from_iter(choices), None, how)?;
    let mut results = Results { format: "Inspect", ..Results::default() };
    for sample in samples {
        let case = json_text(&sample["id"]);
        let at = format!("sample {case}, epoch {}", sample["epoch"]);
        let score = score(sample, &scorer).ok_or_else(|| {
            Error::at(
                &at,
                format!("its {scorer} is not a score"),
                "pick another with --scorer NAME",
            )
        })?;
        // An attempt that Inspect retried ended in an error, and counts as one.
        results
            .trials
            .extend((0..retries(sample)).map(|_| Trial::new(&at, &case, "", Reading::Error)));
        // An input that is a list of messages is left out of the fingerprint, because messages get
        // a random id in every run and may hold the skill itself.
        let (kind, input) = if sample["input"].is_string() {
            (kind, &sample["input"])
        } else {
            (super::WITHOUT_INPUT, &Value::Null)
        };
        results.trials.push(Trial {
            cost: cost(header, sample),
            print: Some(print(kind, &[input, &sample["target"]])),
            ..Trial::new(at, case, "", score)
        });
    }
    results
        .models
        .extend(header["eval"]["model"].as_str().map(|model| (String::new(), model.into())));
    add_caveats(&mut results, header, samples);
    Ok(Results { scorer, ..results })
}

fn no_scores(samples: &[Value]) -> Error {
    if samples.is_empty() {
        no_results("the log has no samples", "run it again without --no-log-samples")
    } else if samples.iter().all(|sample| !sample["error"].is_null()) {
        no_results(
            "every sample ended in an error",
            "see why with `inspect view`, and run it again",
        )
    } else {
        no_results("no sample has a score", "score the log with `inspect score`")
    }
}

/// Returns a sample's score, or `None` if the scorer's value is not one.
fn score(sample: &Value, scorer: &str) -> Option<Reading> {
    let is_cut_short = !sample["error"].is_null() || limit(sample) == Some("operator");
    match values(sample).get(scorer).filter(|_| !is_cut_short) {
        None | Some(Value::Null) => Some(Reading::Error),
        Some(value) => match json_text(value).as_str() {
            "C" => Some(Reading::Share(1.0)),
            "P" => Some(Reading::Share(0.5)),
            "I" | "N" => Some(Reading::Share(0.0)),
            other => parse_score(other),
        },
    }
}

/// Returns the kind of limit that stopped a sample. The kind `operator` means that a person did.
fn limit(sample: &Value) -> Option<&str> {
    sample["limit"].as_str().or(sample["limit"]["type"].as_str())
}

/// Counts a sample's retried errors, which a summary has as a number and a full sample as a list.
fn retries(sample: &Value) -> usize {
    let listed = sample["error_retries"].as_array().map_or(0, Vec::len);
    // No real run comes near the bound, which keeps a damaged count from filling the memory.
    sample["retries"].as_u64().map_or(listed, |count| count as usize).min(MOST_RETRIES)
}

/// Returns what a sample cost, unless that is known only in part. Inspect records no usage for a
/// cached call, and a summary does not say which calls were cached, only that the cache was on.
fn cost(header: &Value, sample: &Value) -> Option<f64> {
    let is_on = |config: &Value| !matches!(config["cache"], Value::Null | Value::Bool(false));
    let may_be_cached = match sample["events"].as_array() {
        Some(events) => events.iter().any(|event| event["cache"] == "read"),
        None => is_on(&header["eval"]["model_generate_config"]) || is_on(&header["plan"]["config"]),
    };
    let usage =
        sample["model_usage"].as_object().filter(|usage| !usage.is_empty() && !may_be_cached)?;
    usage.values().map(|usage| usage["total_cost"].as_f64()).sum()
}

fn add_caveats(results: &mut Results, header: &Value, samples: &[Value]) {
    let config = &header["eval"]["config"];
    let reducers: Vec<_> =
        config["epochs_reducer"].as_array().into_iter().flatten().map(json_text).collect();
    if config["epochs"] != 1 && !reducers.is_empty() && !reducers.iter().any(|name| name == "mean")
    {
        results.caveats.push(format!(
            "Inspect reduced its epochs by {}, but the scores here are their mean",
            reducers.join(" and ")
        ));
    }
    let count = |is: fn(&Value) -> bool| samples.iter().filter(|sample| is(sample)).count();
    results.caveat(
        count(|sample| limit(sample).is_some_and(|kind| kind != "operator")),
        "sample",
        "stopped at a limit of the task, and got a score for the work done by then",
    );
    results.caveat(
        count(|sample| !sample["model_fallbacks"][0].is_null()),
        "sample",
        "had answers from a fallback model",
    );
}
