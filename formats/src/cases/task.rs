//! What a frozen case asks, and the built-in way of checking an answer.

use std::collections::BTreeMap;

use evoledger_schemas::CandidateId;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::case_file::{CaseFile, check_files};
use super::check::{Check, Checked};
use super::pattern::compile;
use crate::error::{Error, Problem, Result};
use crate::transcript::Work;

/// One task. Its built-in score is the share of its checks and expectations that an answer passes, by weight.
///
/// Ledgers hold tasks as JSON, and the fingerprint is a hash of that JSON. So a new field must be
/// skipped when it has its default, or every task on record would get another fingerprint.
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
    /// The files to put in the agent's workspace, by their paths there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, CaseFile>,
    /// Statements about a good answer, each of which a model judge grades.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expectations: Vec<String>,
    /// Prose about a good answer, which the judge is shown and does not grade.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The checks that the fields above cannot express.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// Whether the agent should load the skill, or should not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loads: Option<bool>,
    /// The name of each check in the case's file that evoledger cannot run. None of them passes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cannot_run: Vec<String>,
    /// How much each check counts, if not once, by a name such as `contains.2`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub weights: BTreeMap<String, serde_json::Number>,
    /// The model that wrote the case, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_by: Option<String>,
    /// The candidate that brought the case, if one did. Only that candidate's replays run it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brought_by: Option<CandidateId>,
}

impl Task {
    /// A fingerprint of the input, the files and the checks, by which two cases with one task are
    /// recognised. Where the case came from is no part of it.
    pub fn fingerprint(&self) -> String {
        let unsigned = Self { written_by: None, brought_by: None, ..self.clone() };
        crate::evals::print("task", &[&serde_json::json!(unsigned)])
    }

    /// Fails if the input or a check is empty, a pattern does not compile, a weight makes no sense, or the
    /// files cannot safely be put in a workspace.
    pub fn check(&self) -> Result<()> {
        if self.input.trim().is_empty()
            || self.contains.iter().chain(&self.regex).any(String::is_empty)
            || self.expectations.iter().any(|expectation| expectation.trim().is_empty())
        {
            return Err(Error::new(
                Problem::Invalid,
                "its input or one of its checks is empty",
                "fill it in",
            ));
        }
        self.regex.iter().try_for_each(|pattern| compile(pattern).map(drop))?;
        self.checks.iter().try_for_each(Check::validate)?;
        self.check_weights()?;
        check_files(&self.files)
    }

    /// Returns the outcome of every check but the expectations. Without `work`, a check that needs
    /// it is not passed.
    pub fn outcomes(&self, answer: &str, work: Option<&Work>) -> Vec<Checked> {
        let answer = answer.trim();
        let mut outcomes = Vec::new();
        let mut add = |check, passed| outcomes.push(Checked { check, passed, reason: None });
        let expected = self.expected.as_ref().filter(|_| self.stated_checks() == 0);
        if let Some(text) = self.equals.as_ref().or(expected) {
            add(format!("the answer equals {text:?}"), text.trim() == answer);
        }
        for part in &self.contains {
            add(format!("the answer contains {part:?}"), answer.contains(part));
        }
        for pattern in &self.regex {
            let is_match = Regex::new(pattern).is_ok_and(|regex| regex.is_match(answer));
            add(format!("the answer matches /{pattern}/"), is_match);
        }
        if self.json {
            let is_json = serde_json::from_str::<serde::de::IgnoredAny>(answer).is_ok();
            add("the answer is valid JSON".to_owned(), is_json);
        }
        outcomes.extend(self.checks.iter().map(|check| check.outcome(self, answer, work)));
        outcomes.extend(self.loads.map(|wanted| Checked::of_loading(wanted, work)));
        outcomes.extend(self.cannot_run.iter().map(|name| Checked {
            check: name.clone(),
            passed: false,
            reason: Some("evoledger cannot run this check".to_owned()),
        }));
        outcomes
    }

    /// Whether the task has a check that can be run, or an expectation for a judge.
    pub fn has_checks(&self) -> bool {
        match self.stated_checks() {
            0 => self.expected.is_some(),
            stated => stated > self.cannot_run.len(),
        }
    }

    /// Whether only a real agent can do the task, because it checks loading, files or tools, or has
    /// a file that cannot be put in a prompt.
    pub fn needs_agent(&self) -> bool {
        self.loads.is_some()
            || self.checks.iter().any(Check::needs_work)
            || self.files.values().any(|file| file.text().is_none())
    }

    /// Whether the task's only check is that the skill loads, or that it does not.
    pub fn is_routing(&self) -> bool {
        self.loads.is_some() && self.stated_checks() == 1
    }

    /// Counts the checks and expectations. `expected` is not among them.
    fn stated_checks(&self) -> usize {
        self.check_counts().iter().map(|(_, count)| count).sum()
    }
}
