//! Why some bytes could not be read.

use std::fmt;

/// The result of reading something.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing is wrong with the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    /// The input is malformed.
    Invalid,
    /// The input is past a size limit.
    TooLarge,
    /// The input could mean several things.
    Ambiguous,
    /// The input lacks a case or a column that the user named.
    NotFound,
    /// The input is not in the layout of any known eval tool.
    UnknownLayout,
    /// The input is an eval file with no results in it.
    NoResults,
    /// The input has a score outside the stated range.
    ScoreOutOfRange,
}

/// What is wrong with the input, where, and what to do about it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The kind of fault.
    pub problem: Problem,
    /// The fault and its place, in words.
    pub message: String,
    /// The next step.
    pub hint: String,
}

impl Error {
    pub(crate) fn new(problem: Problem, message: impl ToString, hint: impl ToString) -> Self {
        Self { problem, message: message.to_string(), hint: hint.to_string() }
    }

    /// Returns an error for malformed input at a place such as "row 7". The caller adds the file's
    /// name with [`Self::within`].
    pub fn at(place: &str, fault: impl fmt::Display, hint: impl ToString) -> Self {
        Self::new(Problem::Invalid, format!("{place}: {fault}"), hint)
    }

    /// Puts the name of the file, or of a part of it, in front of the message.
    #[must_use]
    pub fn within(self, name: impl fmt::Display) -> Self {
        Self { message: format!("{name}: {}", self.message), ..self }
    }

    pub(crate) fn with_hint(self, hint: impl ToString) -> Self {
        Self { hint: hint.to_string(), ..self }
    }
}
