//! The one error type that leaves the engine.
//!
//! An [`Error`] has a stable code for programs, and a message and a hint for people. The other
//! files here turn the engine's refusals, the ledger's rule violations and the stores' failures
//! into it.

mod code;
mod hints;
mod refusal;
mod stores;
mod violations;

use std::fmt;

use evoledger_formats::error::Problem;
use evoledger_ledger as ledger;
use evoledger_projections::Violation;
use evoledger_schemas::{Invalid, Seq};

pub use self::code::ErrorCode;
pub(crate) use self::refusal::{DiskConflict, Refusal};

const RESTORE_FROM_BACKUP: &str = "restore the ledger from a backup or a clone, and keep this copy: \
                                   it is evidence, and evoledger never repairs it\nin a database, \
                                   the tables' owner can delete a row that does not belong";

impl Error {
    /// An error for bad input or a failure of the system. Passwords in the message are removed.
    pub(crate) fn input(code: ErrorCode, message: impl ToString, hint: impl ToString) -> Self {
        let message = ledger::without_passwords(&message.to_string());
        let hint = hint.to_string();
        Self { kind: ErrorKind::Input, code, message, hint, seq: None }
    }

    /// An error for a damaged log or blob. Its hint is to restore from a backup.
    pub(crate) fn integrity(code: ErrorCode, message: impl ToString) -> Self {
        Self { kind: ErrorKind::Integrity, ..Self::input(code, message, RESTORE_FROM_BACKUP) }
    }

    /// An error for a command that a rule forbids.
    pub(crate) fn refused(code: ErrorCode, message: impl ToString, hint: impl ToString) -> Self {
        Self { kind: ErrorKind::Refused, ..Self::input(code, message, hint) }
    }

    /// The state lacks something that it refers to. Only a damaged cache does that, and then the
    /// command is run again without it, so no user should meet this.
    pub(crate) fn inconsistent() -> Self {
        Self::input(
            ErrorCode::Internal,
            "the replayed state is incomplete",
            "run `evoledger rebuild`",
        )
    }

    /// Names the record that is at fault.
    pub(crate) fn at(self, seq: Seq) -> Self {
        Self { seq: Some(seq), ..self }
    }

    pub(crate) fn with_hint(self, hint: impl ToString) -> Self {
        Self { hint: hint.to_string(), ..self }
    }

    /// Puts `context` and a colon before the message.
    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, as a value to match on.
    pub fn error_code(&self) -> ErrorCode {
        self.code
    }

    /// Whether this error has the given code.
    pub fn is(&self, code: ErrorCode) -> bool {
        self.code == code
    }

    /// What went wrong, as the word that the command line prints, such as `stale`.
    pub fn code(&self) -> &'static str {
        self.code.as_str()
    }

    /// What the user can do next.
    pub fn hint(&self) -> &str {
        &self.hint
    }

    /// The record at fault, if one is.
    pub fn seq(&self) -> Option<Seq> {
        self.seq
    }
}

/// The result of anything that the engine does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Bad input, or the operating system refused.
    Input,
    /// A rule refused. Nothing was changed.
    Refused,
    /// The log or a blob is not as it was written.
    Integrity,
}

/// A failure: what happened, to what, and what to do next.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    code: ErrorCode,
    message: String,
    hint: String,
    seq: Option<Seq>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal.code() {
            // A name or key that is taken is bad input, though a rule is what finds it.
            code @ ErrorCode::AlreadyExists => Self::input(code, &refusal, refusal.hint()),
            code => Self::refused(code, &refusal, refusal.hint()),
        }
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::input(ErrorCode::InvalidInput, invalid, "correct it and run the command again")
    }
}

impl From<evoledger_formats::error::Error> for Error {
    fn from(error: evoledger_formats::error::Error) -> Self {
        let code = match error.problem {
            Problem::Invalid => ErrorCode::InvalidInput,
            Problem::TooLarge => ErrorCode::TooLarge,
            Problem::Ambiguous => ErrorCode::Ambiguous,
            Problem::NotFound => ErrorCode::NotFound,
            Problem::UnknownLayout => ErrorCode::UnknownLayout,
            Problem::NoResults => ErrorCode::NoResults,
            Problem::ScoreOutOfRange => ErrorCode::ScoreOutOfRange,
        };
        Self::input(code, error.message, error.hint)
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Refusal::from(violation).into()
    }
}
