//! The one error type that leaves the engine.

use std::fmt;

use evoledger_ledger as ledger;
use evoledger_schemas::{Invalid, Seq};

use crate::rules::Refusal;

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
    code: &'static str,
    message: String,
    hint: String,
    seq: Option<Seq>,
}

const RESTORE_FROM_BACKUP: &str = "restore the ledger from a backup or a clone, and keep this copy: \
                                   it is evidence, and evoledger never repairs it\nin a database, \
                                   the tables' owner can delete a row that does not belong";

const MISSING_BLOB: &str = "bring it back from a backup or another clone; on a ledger that is shared \
                            through git, run `evoledger share` here or there\nif nobody has it, an \
                            admin can run `evoledger write-off --reason REASON`";

impl Error {
    pub(crate) fn input(code: &'static str, message: impl ToString, hint: impl ToString) -> Self {
        let (message, hint) = (ledger::without_passwords(&message.to_string()), hint.to_string());
        Self { kind: ErrorKind::Input, code, message, hint, seq: None }
    }

    pub(crate) fn integrity(code: &'static str, message: impl ToString) -> Self {
        Self { kind: ErrorKind::Integrity, ..Self::input(code, message, RESTORE_FROM_BACKUP) }
    }

    pub(crate) fn refused(code: &'static str, message: impl ToString, hint: impl ToString) -> Self {
        Self { kind: ErrorKind::Refused, ..Self::input(code, message, hint) }
    }

    /// The state lacks something that it refers to. Only a damaged cache does that, and then the
    /// command is run again without it, so no user should meet this.
    pub(crate) fn inconsistent() -> Self {
        Self::input("internal", "the replayed state is incomplete", "run `evoledger rebuild`")
    }

    pub(crate) fn at(self, seq: Seq) -> Self {
        Self { seq: Some(seq), ..self }
    }

    pub(crate) fn with_hint(self, hint: impl ToString) -> Self {
        Self { hint: hint.to_string(), ..self }
    }

    pub(crate) fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// A stable word for programs to match, such as `stale`.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The next step.
    pub fn hint(&self) -> &str {
        &self.hint
    }

    /// The record at fault, if one is.
    pub fn seq(&self) -> Option<Seq> {
        self.seq
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::refused(refusal.code(), &refusal, refusal.hint())
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::input("invalid_input", invalid, "correct it and run the command again")
    }
}

impl From<ledger::Error> for Error {
    fn from(error: ledger::Error) -> Self {
        use std::io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem, StorageFull};
        match &error {
            ledger::Error::Io { source, .. } => {
                let hint = match source.kind() {
                    NotFound => "check the path",
                    PermissionDenied => "check who owns it and may write to it",
                    ReadOnlyFilesystem => {
                        "an agent in a sandbox should call the evoledger MCP tools, which run outside \
                         it; otherwise, mount it so that it can be written"
                    }
                    StorageFull => "free some space, then run the command again",
                    _ => "put that path right, then run the command again",
                };
                Self::input("io", error, hint)
            }
            ledger::Error::Broken { seq, fault: ledger::Fault::ConflictMarker } => Self::integrity(
                "broken_chain",
                &error,
            )
            .at(*seq)
            .with_hint(
                "keep one side with `git checkout --ours .evoledger/log.jsonl` or --theirs, run \
                     `evoledger copy . --switch`, and make the other side's decisions again",
            ),
            ledger::Error::Broken { seq, .. } => Self::integrity("broken_chain", &error).at(*seq),
            ledger::Error::Blob { fault: ledger::BlobFault::Missing, .. } => {
                Self::integrity("bad_blob", error).with_hint(MISSING_BLOB)
            }
            ledger::Error::Blob { .. } => Self::integrity("bad_blob", error),
            ledger::Error::HeadMoved => Self::input(
                "head_moved",
                error,
                "let whatever else is writing to it finish, then run the command again",
            ),
            ledger::Error::Database(fault, _) => {
                let (code, hint) = explain(*fault);
                Self::input(code, error, hint)
            }
            ledger::Error::Git(fault, _) => {
                let (kind, code, hint) = explain_git(*fault);
                Self { kind, ..Self::input(code, error, hint) }
            }
            ledger::Error::Unreplayable => Self::integrity("broken_chain", error),
            ledger::Error::Signing(_) => {
                Self::input("bad_key", error, "check that `ssh-add -l` lists the key")
            }
            ledger::Error::TooLarge(_) => {
                Self::input("too_large", error, "name fewer skills or roots in one command")
            }
        }
    }
}

fn explain_git(fault: ledger::GitFault) -> (ErrorKind, &'static str, &'static str) {
    use ErrorKind::{Input, Integrity};
    use ledger::GitFault::*;
    match fault {
        Unusable => (Input, "git_failed", "check that git is installed, and run `git fsck`"),
        Unreachable => (
            Input,
            "unreachable",
            "nothing was changed; once `git fetch` works, run the command again\nan agent in a \
             sandbox should call the evoledger MCP tools, which run outside it",
        ),
        Refused => (
            Input,
            "push_refused",
            "check that you may push to that branch, then run the command again",
        ),
        Unconfirmed => (
            Input,
            "unconfirmed",
            "once `git fetch` works, see `evoledger log -n 1`; with --request-id, a retry is always \
             safe",
        ),
        Cut => (
            Integrity,
            "head_changed",
            "restore it with `evoledger share`, here or in any other full copy, and protect it \
             from force-pushes and deletion\nif your team has moved the ledger, pull the main \
             branch instead, and run `evoledger share URL`",
        ),
        Forked => (
            Integrity,
            "head_changed",
            "to take the branch as it is, run `evoledger sync --accept-head`, and decide again \
             what only this copy had\nonly if your team agrees that the branch was tampered with, \
             delete it and run `evoledger share`",
        ),
        Taken => (
            Integrity,
            "head_changed",
            "share this one in another repository, or rename that branch: lift its protection, \
             run `git fetch && git push origin origin/evoledger:refs/heads/evoledger-old \
             :evoledger`, and then `evoledger share`",
        ),
    }
}

fn explain(fault: ledger::DatabaseFault) -> (&'static str, &'static str) {
    use ledger::DatabaseFault::*;
    match fault {
        Address => ("invalid_input", "write it as postgres://USER@HOST:PORT/DATABASE"),
        Unreachable => {
            ("unreachable", "check the address and the server, then run the command again")
        }
        Tls => (
            "unreachable",
            "name the server's certificate or its authority with ?sslrootcert=FILE; on a network \
             that you trust, ?sslmode=disable",
        ),
        Login => (
            "database",
            "check the user and the database, and give the password in PGPASSWORD or ~/.pgpass",
        ),
        Denied => (
            "database",
            "log in as a role that may: in the address if you give one, or else with PGUSER",
        ),
        Busy => ("busy", "another writer holds the ledger; run the command again"),
        NoLedger => (
            "no_ledger",
            "start one there with `evoledger init --ledger URL`, or move one with `evoledger copy \
             URL`",
        ),
        LaterVersion => ("upgrade_required", "upgrade evoledger; a later release made them"),
        Other => ("database", "see the server's log, then run the command again"),
    }
}

/// Quotes a word for a command in a hint, so that pasting the hint runs nothing else.
pub(crate) fn quoted(word: impl fmt::Display) -> String {
    let word = word.to_string().replace('\0', "");
    shlex::try_quote(&word).map_or_else(|_| String::new(), Into::into)
}

/// The first few of `items`, and how many more there are.
pub(crate) fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
