//! Why some bytes could not be read.

use std::fmt;

/// The result of reading something.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing is wrong with the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    /// It is malformed.
    Invalid,
    /// It is past a limit.
    TooLarge,
    /// It could mean several things.
    Ambiguous,
    /// It lacks a case or a column that was named.
    NotFound,
    /// It is laid out like no eval tool's file.
    UnknownLayout,
    /// It is an eval file with no results in it.
    NoResults,
    /// It has a score outside the stated range.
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

    /// Malformed input at one place, such as "row 7". The caller adds the file's name.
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
