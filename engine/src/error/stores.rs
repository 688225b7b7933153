//! Turns the failures of a store (files, git or PostgreSQL) into an [`Error`] with a code and a
//! hint.

use evoledger_ledger as ledger;

use super::code::ErrorCode;
use super::{Error, ErrorKind};

const MISSING_BLOB: &str = "bring it back from a backup or another clone; on a ledger that is shared \
                            through git, run `evoledger share` here or there\nif nobody has it, an \
                            admin can run `evoledger write-off --reason REASON`";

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
                Self::input(ErrorCode::Io, error, hint)
            }
            ledger::Error::Broken { seq, fault: ledger::Fault::ConflictMarker } => Self::integrity(
                ErrorCode::BrokenChain,
                &error,
            )
            .at(*seq)
            .with_hint(
                "keep one side with `git checkout --ours .evoledger/log.jsonl` or --theirs, run \
                     `evoledger copy . --switch`, and make the other side's decisions again",
            ),
            ledger::Error::Broken { seq, .. } => {
                Self::integrity(ErrorCode::BrokenChain, &error).at(*seq)
            }
            ledger::Error::Blob { fault: ledger::BlobFault::Missing, .. } => {
                Self::integrity(ErrorCode::BadBlob, error).with_hint(MISSING_BLOB)
            }
            ledger::Error::Blob { .. } => Self::integrity(ErrorCode::BadBlob, error),
            ledger::Error::DamagedPack(_) => Self::integrity(ErrorCode::BadBlob, error).with_hint(
                "mend it from a backup with `evoledger copy BACKUP .`; with none, `evoledger write-off \
                 --reason WHY` keeps what is intact in it, and gives up the rest",
            ),
            ledger::Error::HeadMoved => Self::input(
                ErrorCode::HeadMoved,
                error,
                "let whatever else is writing to it finish, then run the command again",
            ),
            ledger::Error::Database(fault, _) => {
                let (code, hint) = explain_database(*fault);
                Self::input(code, error, hint)
            }
            ledger::Error::Git(fault, _) => {
                let (kind, code, hint) = explain_git(*fault);
                Self { kind, ..Self::input(code, error, hint) }
            }
            ledger::Error::LaterLayout { .. } => Self::input(
                ErrorCode::UpgradeRequired,
                error,
                "upgrade evoledger; a later release wrote it",
            ),
            ledger::Error::Unreplayable => Self::integrity(ErrorCode::BrokenChain, error),
            ledger::Error::Signing(_) => {
                Self::input(ErrorCode::BadKey, error, "check that `ssh-add -l` lists the key")
            }
            ledger::Error::TooLarge(_) => {
                Self::input(ErrorCode::TooLarge, error, "name fewer skills or roots in one command")
            }
        }
    }
}

fn explain_git(fault: ledger::GitFault) -> (ErrorKind, ErrorCode, &'static str) {
    use ErrorKind::{Input, Integrity};
    use ledger::GitFault::*;
    match fault {
        Unusable => {
            (Input, ErrorCode::GitFailed, "check that git is installed, and run `git fsck`")
        }
        Unreachable => (
            Input,
            ErrorCode::Unreachable,
            "nothing was changed; once `git fetch` works, run the command again\nan agent in a \
             sandbox should call the evoledger MCP tools, which run outside it",
        ),
        Refused => (
            Input,
            ErrorCode::PushRefused,
            "check that you may push to that branch, then run the command again",
        ),
        Unconfirmed => (
            Input,
            ErrorCode::Unconfirmed,
            "once `git fetch` works, see `evoledger log -n 1`; with --request-id, a retry is always \
             safe",
        ),
        Cut => (
            Integrity,
            ErrorCode::HeadChanged,
            "restore it with `evoledger share`, here or in any other full copy, and protect it \
             from force-pushes and deletion\nif your team has moved the ledger, pull the main \
             branch instead, and run `evoledger share URL`",
        ),
        Forked => (
            Integrity,
            ErrorCode::HeadChanged,
            "to take the branch as it is, run `evoledger sync --accept-head`, and decide again \
             what only this copy had\nonly if your team agrees that the branch was tampered with, \
             delete it and run `evoledger share`",
        ),
        Taken => (
            Integrity,
            ErrorCode::HeadChanged,
            "share this one in another repository, or rename that branch: lift its protection, \
             run `git fetch && git push origin origin/evoledger:refs/heads/evoledger-old \
             :evoledger`, and then `evoledger share`",
        ),
    }
}

fn explain_database(fault: ledger::DatabaseFault) -> (ErrorCode, &'static str) {
    use ledger::DatabaseFault::*;
    match fault {
        Address => (ErrorCode::InvalidInput, "write it as postgres://USER@HOST:PORT/DATABASE"),
        Unreachable => {
            (ErrorCode::Unreachable, "check the address and the server, then run the command again")
        }
        Tls => (
            ErrorCode::Unreachable,
            "name the server's certificate or its authority with ?sslrootcert=FILE; on a network \
             that you trust, ?sslmode=disable",
        ),
        Login => (
            ErrorCode::Database,
            "check the user and the database, and give the password in ~/.pgpass, or in PGPASSWORD \
             with the server's name in PGHOST",
        ),
        Denied => (
            ErrorCode::Database,
            "log in as a role that may: in the address if you give one, or else with PGUSER",
        ),
        Busy => (ErrorCode::Busy, "another writer holds the ledger; run the command again"),
        NoLedger => (
            ErrorCode::NoLedger,
            "start one there with `evoledger init --ledger URL`, or move one with `evoledger copy \
             URL`",
        ),
        Schema => (
            ErrorCode::Ambiguous,
            "name the one that you mean, by adding ?options=-csearch_path%3DSCHEMA to the address",
        ),
        Other => (ErrorCode::Database, "see the server's log, then run the command again"),
    }
}
