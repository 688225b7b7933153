//! Other scanners' results, in SARIF 2.1.0.

use self::model::Suppression;

mod model;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use self::model::{Level, Properties, Report, Rule, Run};
use super::finding::{excerpt, summed_up};
use super::{Finding, Kind, Severity};
use crate::document::{json_text, json_values};
use crate::error::{Error, Result};
use crate::text::{decode, decode_as_saved};

/// The `security-severity` from which GitHub calls a result high.
const HIGH_SCORE: f64 = 7.0;

const HINT: &str = "have the scanner write SARIF 2.1.0";

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([0-9]+)\}|\{\{|\}\}").expect("it is valid"));

/// One run of a scanner.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scan {
    /// The scanner's name.
    pub tool: String,
    /// What it found, sorted.
    pub findings: Vec<Finding>,
}

/// Whether the bytes are meant as SARIF: a JSON object with `runs`, and either a `tool` with a `driver`
/// or the schema's name. They may still be malformed.
pub fn is_sarif(bytes: &[u8]) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""driver"\s*:\s*\{|"\$schema"\s*:\s*"[^"]*sarif|"version"\s*:\s*"2\.1\.0""#)
            .expect("it is valid")
    });
    #[derive(Deserialize)]
    struct Log {
        runs: Option<serde::de::IgnoredAny>,
    }
    let text = decode_as_saved(bytes);
    let has_runs = || match serde_json::from_str::<Log>(&text) {
        Ok(log) => log.runs.is_some(),
        Err(error) => error.is_eof(),
    };
    text.trim_start().starts_with('{')
        && text.contains("\"runs\"")
        && SIGN.is_match(&text)
        && has_runs()
}

/// Reads each run in a SARIF log. `files` are the paths in the skill, to which the log's URIs are
/// matched by their endings. A result about any other file keeps its URI.
///
/// A run that failed, or that has no list of results, is an error and never a clean scan.
pub fn read_sarif(bytes: &[u8], files: &[&str]) -> Result<Vec<Scan>> {
    let logs =
        json_values(&decode(bytes)?).map_err(|error| Error::at("it is not JSON", error, HINT))?;
    let files = files.iter().copied().collect();
    let mut scans = Vec::new();
    for log in &logs {
        if !log["version"].as_str().is_some_and(|version| version.starts_with("2.1")) {
            return Err(Error::at("version", "it is not 2.1.0", HINT));
        }
        for run in log["runs"].as_array().into_iter().flatten() {
            scans.push(
                read_run(run, &files).map_err(|e| e.within(format!("run {}", scans.len() + 1)))?,
            );
        }
    }
    if scans.is_empty() {
        return Err(Error::at(
            "runs",
            "there are none, so nothing was scanned",
            "run the scan again",
        ));
    }
    Ok(scans)
}

fn read_run(run: &Value, files: &BTreeSet<&str>) -> Result<Scan> {
    let run = Run::deserialize(run).map_err(|error| Error::at("it is not SARIF", error, HINT))?;
    let tool = excerpt(&run.tool.driver.name);
    let unfinished =
        |fault| Error::at(&tool, fault, "mend what stopped the scanner, and run it again");
    if run.invocations.iter().flatten().any(|call| call.execution_successful == Some(false)) {
        return Err(unfinished("the scan failed"));
    }
    let reports =
        run.results.as_ref().ok_or_else(|| unfinished("the scan has no list of results"))?;

    let components = run.tool.extensions.iter().flatten().chain([&run.tool.driver]);
    let rules = components.flat_map(|component| component.rules.iter().flatten());
    let rules = rules.filter_map(|rule| Some((rule.id.as_deref()?, rule))).collect();
    let reader = Reader { run: &run, rules, files };
    let findings =
        reports.iter().filter(|report| stands(report)).map(|report| reader.finding(report));
    Ok(Scan { findings: summed_up(findings.collect()), tool })
}

/// Whether a result is a problem that is still there, and that nobody has set aside.
fn stands(report: &Report) -> bool {
    let suppressions = report.suppressions.as_deref().unwrap_or_default();
    // Whoever wrote the skill could have put a suppression in its source.
    let counts = |one: &Suppression| {
        matches!(one.status.as_deref(), None | Some("accepted"))
            && one.kind.as_deref() != Some("inSource")
    };
    let is_suppressed = !suppressions.is_empty() && suppressions.iter().all(counts);
    !is_suppressed
        && !matches!(report.kind.as_deref(), Some("pass" | "notApplicable"))
        && report.baseline_state.as_deref() != Some("absent")
}

fn severity(report: &Report, rule: Option<&Rule>) -> Severity {
    let score = |properties: Option<&Properties>| {
        json_text(properties?.security_severity.as_ref()?).parse::<f64>().ok()
    };
    // A rule's defaults are for failures, and not for results such as "informational".
    let rule = rule.filter(|_| matches!(report.kind.as_deref(), None | Some("fail")));
    let level = report.level.or_else(|| rule?.default_configuration.as_ref()?.level);
    let score = score(report.properties.as_ref()).or_else(|| score(rule?.properties.as_ref()));
    if level == Some(Level::Error) || score.is_some_and(|score| score >= HIGH_SCORE) {
        Severity::High
    } else {
        Severity::Note
    }
}

/// Resolves what the results of one run refer to.
struct Reader<'a> {
    run: &'a Run,
    rules: BTreeMap<&'a str, &'a Rule>,
    files: &'a BTreeSet<&'a str>,
}

impl Reader<'_> {
    fn finding(&self, report: &Report) -> Finding {
        let id = report.rule_id.as_deref().or_else(|| report.rule.as_ref()?.id.as_deref());
        let rule = self.rule_by_index(report).or_else(|| self.rule_by_id(id?));
        let text = self.text(report, rule).unwrap_or_else(|| "no message".to_owned());
        let message = match id.or_else(|| rule?.id.as_deref()) {
            Some(id) => format!("{}: {}", excerpt(id), excerpt(&text)),
            None => excerpt(&text),
        };
        let (file, line) = self.place(report).unwrap_or_default();
        Finding { kind: Kind::Scanner, severity: severity(report, rule), file, line, message }
    }

    fn rule_by_index(&self, report: &Report) -> Option<&Rule> {
        let reference = report.rule.as_ref();
        let component = match reference.and_then(|rule| rule.tool_component.as_ref()) {
            Some(component) => component.index?.get(self.run.tool.extensions.as_deref())?,
            None => &self.run.tool.driver,
        };
        report.rule_index.or_else(|| reference?.index)?.get(component.rules.as_deref())
    }

    /// An id may go on after its rule's, as `C2001/loop` does.
    fn rule_by_id(&self, id: &str) -> Option<&Rule> {
        self.rules.get(id).or_else(|| self.rules.get(id.rsplit_once('/')?.0)).copied()
    }

    fn text(&self, report: &Report, rule: Option<&Rule>) -> Option<String> {
        let message = report.message.as_ref();
        let by_id = || {
            let id = message?.id.as_ref()?;
            let of_rule = rule.and_then(|rule| rule.message_strings.as_ref()?.get(id));
            of_rule.or_else(|| self.run.tool.driver.global_message_strings.as_ref()?.get(id))
        };
        let sources = [message, by_id(), rule.and_then(|rule| rule.short_description.as_ref())];
        // Each part is shortened first, so that a small file cannot expand to a large message.
        let template = excerpt(sources.into_iter().find_map(|source| source?.text.as_deref())?);
        let Some(arguments) = message.and_then(|message| message.arguments.as_ref()) else {
            return Some(template);
        };
        let filled = PLACEHOLDER.replace_all(&template, |found: &Captures<'_>| {
            let Some(index) = found.get(1) else { return found[0][..1].to_owned() };
            let argument =
                index.as_str().parse().ok().and_then(|index: usize| arguments.get(index));
            excerpt(argument.map_or(&found[0], String::as_str))
        });
        Some(filled.into_owned())
    }

    fn place(&self, report: &Report) -> Option<(String, Option<usize>)> {
        let mut locations = report.locations.iter().flatten();
        let location = locations.find_map(|location| location.physical_location.as_ref())?;
        let artifact = location.artifact_location.as_ref()?;
        let listed = || artifact.index?.get(self.run.artifacts.as_deref())?.location.as_ref();
        let uri = artifact.uri.as_ref().or_else(|| listed()?.uri.as_ref())?;
        let line =
            location.region.as_ref().and_then(|region| usize::try_from(region.start_line?).ok());
        Some((self.file_at(uri), line.filter(|line| *line > 0)))
    }

    /// Returns the longest path in the skill that `uri` ends with. Some scanners do not encode theirs.
    fn file_at(&self, uri: &str) -> String {
        let decoded = percent_decode_str(uri).decode_utf8_lossy();
        let in_skill = |path: &str| {
            let path = path.replace('\\', "/");
            let mut starts =
                [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
            starts.find_map(|start| self.files.get(&path[start..]))
        };
        let file = in_skill(&decoded).or_else(|| in_skill(uri));
        file.map_or_else(|| excerpt(&decoded), |file| (*file).to_owned())
    }
}
