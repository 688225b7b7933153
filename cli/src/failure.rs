//! Why a command did not succeed, and the exit status that says so.

use evoledger_engine::types::without_passwords;
use evoledger_engine::{Error, ErrorCode, ErrorKind, Seq};
use serde::Serialize;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

const INPUT: u8 = 1;
const USAGE: u8 = 2;
pub(crate) const REFUSED: u8 = 3;
pub(crate) const INTEGRITY: u8 = 4;

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Failure {
    pub(crate) code: ErrorCode,
    pub(crate) message: String,
    pub(crate) hint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<Seq>,
    #[serde(skip)]
    pub(crate) status: u8,
    /// Whether the command has printed its one JSON value already.
    #[serde(skip)]
    pub(crate) after_output: bool,
}

impl Failure {
    pub(crate) fn input(code: ErrorCode, message: impl ToString, hint: impl ToString) -> Self {
        let (message, hint) = (message.to_string(), hint.to_string());
        Self { code, message, hint, seq: None, status: INPUT, after_output: false }
    }

    pub(crate) fn usage(code: ErrorCode, message: impl ToString, hint: impl ToString) -> Self {
        Self { status: USAGE, ..Self::input(code, message, hint) }
    }

    pub(crate) fn refused(code: ErrorCode, message: impl ToString, hint: impl ToString) -> Self {
        Self { status: REFUSED, ..Self::input(code, message, hint) }
    }

    pub(crate) fn within(mut self, context: &str) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Returns the failure for a `--check` that did not pass. The result that was checked has
    /// already been printed, and remains the command's output.
    pub(crate) fn check(message: impl ToString, hint: impl ToString) -> Self {
        Self {
            status: REFUSED,
            after_output: true,
            ..Self::input(ErrorCode::CheckFailed, message, hint)
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Refused => REFUSED,
            ErrorKind::Integrity => INTEGRITY,
            _ => INPUT,
        };
        Self { status, seq: error.seq(), ..Self::input(error.error_code(), &error, error.hint()) }
    }
}

impl From<evoledger_formats::error::Error> for Failure {
    fn from(error: evoledger_formats::error::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Self {
        let text = without_passwords(&error.to_string());
        let problem = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let problem: Vec<_> = problem.lines().map(str::trim).collect();
        Self::usage(
            ErrorCode::Usage,
            problem.join(" "),
            "add --help to see how the command is used",
        )
    }
}
