//! Checks on an answer, on the files that an agent wrote and on the tools that it used.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::pattern::{compile, from_glob};
use super::target::{NO_WORK, Target, new_files};
use super::{Task, Times};
use crate::error::{Error, Problem, Result};
use crate::transcript::Work;

/// The outcome of one check or expectation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checked {
    /// What was checked, in words.
    pub check: String,
    /// Whether it passed.
    pub passed: bool,
    /// Why, if there is more to say.
    pub reason: Option<String>,
}

impl Checked {
    /// The outcome of a routing check, which wants the skill loaded or not.
    pub(super) fn of_loading(wanted: bool, work: Option<&Work>) -> Self {
        Self {
            check: format!("the skill is {}loaded", if wanted { "" } else { "not " }),
            passed: work.is_some_and(|work| work.loaded == wanted),
            reason: work.is_none().then(|| NO_WORK.to_owned()),
        }
    }
}

/// A check that needs no judge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Check {
    /// A regular expression matches some number of times.
    Pattern {
        /// The regular expression.
        pattern: String,
        /// The text that is searched.
        #[serde(default)]
        target: Target,
        /// How often it must match.
        #[serde(default)]
        times: Times,
    },
    /// The agent creates some number of files.
    File {
        /// A glob for their paths.
        path: String,
        /// How many there must be.
        #[serde(default)]
        times: Times,
    },
    /// The agent uses a tool some number of times.
    Tool {
        /// The calls that count.
        call: Call,
        /// How many there must be.
        #[serde(default)]
        times: Times,
    },
    /// The agent makes both calls, and the first of one comes before the first of the other.
    Order {
        /// The earlier call.
        before: Call,
        /// The later call.
        after: Call,
    },
    /// At least one of several checks passes.
    AnyOf {
        /// The alternatives.
        checks: Vec<Check>,
    },
}

/// Which tool calls a check is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The tool's name.
    pub tool: String,
    /// A regular expression that the call's input, as JSON, must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
}

impl Check {
    /// A check that `pattern` is found in the answer, or that it is not.
    pub(super) fn in_answer(pattern: String, is_wanted: bool) -> Self {
        Self::Pattern { pattern, target: Target::Answer, times: Times::of_presence(is_wanted) }
    }

    /// Whether the check is on more than the answer.
    pub(super) fn needs_work(&self) -> bool {
        match self {
            Self::Pattern { target, .. } => *target != Target::Answer,
            Self::AnyOf { checks } => checks.iter().any(Self::needs_work),
            Self::File { .. } | Self::Tool { .. } | Self::Order { .. } => true,
        }
    }

    /// Fails if a part of the check is empty, or a pattern does not compile.
    pub(super) fn validate(&self) -> Result<()> {
        let require_filled = |is_empty: bool| {
            let empty = Error::new(Problem::Invalid, "one of its checks is empty", "fill it in");
            if is_empty { Err(empty) } else { Ok(()) }
        };
        let validate_call = |call: &Call| {
            require_filled(call.tool.is_empty())?;
            call.input.iter().try_for_each(|pattern| compile(pattern).map(drop))
        };
        match self {
            Self::Pattern { pattern, .. } => {
                require_filled(pattern.is_empty()).and(compile(pattern).map(drop))
            }
            Self::File { path, .. } => require_filled(path.is_empty()),
            Self::Tool { call, .. } => validate_call(call),
            Self::Order { before, after } => validate_call(before).and(validate_call(after)),
            Self::AnyOf { checks } => {
                require_filled(checks.is_empty()).and(checks.iter().try_for_each(Self::validate))
            }
        }
    }

    pub(super) fn outcome(&self, task: &Task, answer: &str, work: Option<&Work>) -> Checked {
        let ran = self.run(task, answer, work);
        Checked { check: self.to_string(), passed: ran == Ok(true), reason: ran.err() }
    }

    /// Returns whether the check passes, or why that cannot be told.
    fn run(&self, task: &Task, answer: &str, work: Option<&Work>) -> Result<bool, String> {
        let regex = |pattern: &str| compile(pattern).map_err(|error| error.message);
        // Returns the place of each matching call among all of the calls.
        let places = |wanted: &Call| -> Result<Vec<usize>, String> {
            let input = regex(wanted.input.as_deref().unwrap_or_default())?;
            let calls = work.ok_or(NO_WORK)?.calls.iter().enumerate();
            let calls = calls.filter(|(_, c)| c.tool == wanted.tool && input.is_match(&c.input));
            Ok(calls.map(|(place, _)| place).collect())
        };
        Ok(match self {
            Self::Pattern { pattern, target, times } => {
                times.allows(regex(pattern)?.find_iter(&target.text(task, answer, work)?).count())
            }
            Self::File { path, times } => {
                let glob = regex(&from_glob(path))?;
                let created = new_files(task, work.ok_or(NO_WORK)?);
                times.allows(created.iter().filter(|path| glob.is_match(path)).count())
            }
            Self::Tool { call, times } => times.allows(places(call)?.len()),
            Self::Order { before, after } => {
                places(before)?.first().zip(places(after)?.first()).is_some_and(|(a, b)| a < b)
            }
            Self::AnyOf { checks } => {
                checks.iter().any(|check| check.run(task, answer, work) == Ok(true))
            }
        })
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern { pattern, target, times } => {
                write!(f, "/{pattern}/ is {} in {target}", times.describe("found"))
            }
            Self::File { path, times } => {
                write!(f, "a file {path} is {}", times.describe("created"))
            }
            Self::Tool { call, times } => write!(f, "{call} is {}", times.describe("used")),
            Self::Order { before, after } => write!(f, "{before} is used before {after}"),
            Self::AnyOf { checks } => {
                f.write_str(&checks.iter().map(Self::to_string).collect::<Vec<_>>().join(", or "))
            }
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.input {
            Some(input) => write!(f, "{} with /{input}/", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}
