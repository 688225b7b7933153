//! Inspect's logs: `.eval`, which is a zip, and `.json`. Each holds one arm.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};

use evoledger_schemas::limits;
use serde_json::Value;
use zip::ZipArchive;

use super::{EvalFiles, Results, Trial, choose_scorer, print};
use crate::document::{json_text, json_values};
use crate::error::{Error, Problem, Result};
use crate::table::{Reading, parse_score};
use crate::text::decode;

const AS_WRITTEN: &str = "give the log as Inspect wrote it";

type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

pub(super) fn read_zip(bytes: &[u8], how: &EvalFiles) -> Result<Results> {
    let mut zip = ZipArchive::new(Cursor::new(bytes))
        .map_err(|error| Error::at("the zip is damaged", error, AS_WRITTEN))?;
    if zip.index_for_name("header.json").is_none() {
        return Err(match zip.index_for_name("_journal/start.json") {
            Some(_) => unfinished("started"),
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

fn unfinished(status: &str) -> Error {
    let message = format!("the run did not finish (its status is {status}), so it is not evidence");
    Error::new(Problem::NoResults, message, "run it again, or finish it with `inspect eval-retry`")
}

fn require_success(header: &Value) -> Result<()> {
    match header["status"].as_str() {
        _ if header["invalidated"] == true => Err(unfinished("invalidated")),
        Some("success") => Ok(()),
        other => Err(unfinished(other.unwrap_or("missing"))),
    }
}

/// Returns a sample's scores by scorer. A scorer whose value is an object gives an entry called
/// `scorer.key` for each key.
fn values(sample: &Value) -> BTreeMap<String, &Value> {
    let scores = sample["scores"].as_object().into_iter().flatten();
    let named = scores.flat_map(|(scorer, score)| match &score["value"] {
        Value::Object(parts) => {
            parts.iter().map(|(key, value)| (format!("{scorer}.{key}"), value)).collect()
        }
        value => vec![(scorer.clone(), value)],
    });
    named.collect()
}

fn results(header: &Value, samples: &[Value], kind: &str, how: &EvalFiles) -> Result<Results> {
    let choices: Vec<_> = samples
        .iter()
        .flat_map(|sample| values(sample).into_keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    if choices.is_empty() {
        return Ok(Results::default());
    }
    let scorer = choose_scorer(&choices, None, how)?;
    let trials = samples.iter().map(|sample| {
        let case = json_text(&sample["id"]);
        let at = format!("sample {case}, epoch {}", sample["epoch"]);
        let score = match values(sample).get(&scorer).filter(|_| sample["error"].is_null()) {
            None | Some(Value::Null) => Some(Reading::Error),
            Some(value) => match json_text(value).as_str() {
                "C" => Some(Reading::Share(1.0)),
                "P" => Some(Reading::Share(0.5)),
                "I" | "N" => Some(Reading::Share(0.0)),
                other => parse_score(other),
            },
        };
        let score = score.ok_or_else(|| {
            Error::at(
                &at,
                format!("its {scorer} is not a score"),
                "pick another with --scorer NAME",
            )
        })?;
        let usage = sample["model_usage"].as_object().into_iter().flatten();
        let cost = usage.filter_map(|(_, usage)| usage["total_cost"].as_f64()).reduce(|a, b| a + b);
        // An input that is a list of messages is left out of the fingerprint, because messages get
        // a random id in every run and may hold the skill itself.
        let input = if sample["input"].is_string() { &sample["input"] } else { &Value::Null };
        Ok(Trial {
            cost,
            print: Some(print(kind, &[input, &sample["target"]])),
            ..Trial::new(at, case, "", score)
        })
    });
    let trials = trials.collect::<Result<_>>()?;
    let models = header["eval"]["model"]
        .as_str()
        .map(|model| (String::new(), model.to_owned()))
        .into_iter()
        .collect();
    Ok(Results { format: "Inspect", scorer, trials, models, ..Results::default() })
}
