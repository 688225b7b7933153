//! What a frozen case asks, and the built-in way of checking an answer.

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Problem, Result};

/// One task. Its built-in score is the share of its checks that an answer passes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// What the agent is asked.
    pub input: String,
    /// A reference answer for a scorer or a person. With no other check, it is taken as `equals`.
    pub expected: Option<String>,
    /// The answer must equal this text, apart from whitespace around it.
    pub equals: Option<String>,
    /// The answer must contain each of these texts.
    pub contains: Vec<String>,
    /// Each of these regular expressions must match somewhere in the answer.
    pub regex: Vec<String>,
    /// Whether the answer must be valid JSON.
    pub json: bool,
}

impl Task {
    /// A fingerprint of the input and the checks, by which two cases with one task are recognised.
    pub fn fingerprint(&self) -> String {
        crate::evals::print("task", &[&serde_json::json!(self)])
    }

    /// Fails if the input or a `contains` or `regex` check is empty, or a pattern does not compile.
    pub fn check(&self) -> Result<()> {
        if self.input.trim().is_empty()
            || self.contains.iter().chain(&self.regex).any(String::is_empty)
        {
            return Err(Error::new(
                Problem::Invalid,
                "its input or one of its checks is empty",
                "fill it in",
            ));
        }
        let bad = self
            .regex
            .iter()
            .find_map(|pattern| Some((pattern, Regex::new(pattern).err()?.to_string())));
        bad.map_or(Ok(()), |(pattern, why)| {
            let message = format!(
                "{pattern:?} is not a regular expression ({})",
                why.lines().last().unwrap_or_default()
            );
            Err(Error::new(
                Problem::Invalid,
                message,
                "correct it; look-around and back-references are not supported",
            ))
        })
    }

    /// Returns the share of the task's checks that `output` passes, or `None` if the task has
    /// neither a check nor an expected answer.
    pub fn score(&self, output: &str) -> Option<f64> {
        let output = output.trim();
        let same = |text: &String| text.trim() == output;
        let mut checks: Vec<bool> = self.equals.iter().map(same).collect();
        checks.extend(self.contains.iter().map(|part| output.contains(part)));
        checks.extend(
            self.regex
                .iter()
                .map(|pattern| Regex::new(pattern).is_ok_and(|regex| regex.is_match(output))),
        );
        checks.extend(
            self.json.then(|| serde_json::from_str::<serde::de::IgnoredAny>(output).is_ok()),
        );
        if checks.is_empty() {
            checks.push(same(self.expected.as_ref()?));
        }
        Some(checks.iter().filter(|passed| **passed).count() as f64 / checks.len() as f64)
    }
}
