//! What an auditor can check without trusting whoever keeps the ledger.
//!
//! `verify` checks a whole ledger, with `blobs` for its content; `write_off` gives up content that
//! is lost. `checkpoint` signs the state of the log, `receipt` proves one record, and `bundle` with
//! `rows` checks an exported bundle. This file holds the [`Anchors`] that they check against.

pub(super) mod blobs;
pub(super) mod bundle;
pub(super) mod checkpoint;
pub(super) mod receipt;
pub(super) mod rows;
pub(super) mod verify;
pub(super) mod write_off;

use std::path::{Path, PathBuf};

use evoledger_ledger::Checkpoint;
use evoledger_schemas::{PublicKey, RecordHash};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Environment, KeyFile, parse_public, read_text};

/// What an auditor knows about a ledger from another source, and checks the ledger against.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Anchors {
    /// The ledger's id.
    pub ledger: Option<RecordHash>,
    /// Files that hold checkpoints of the ledger.
    pub checkpoints: Vec<PathBuf>,
    /// The public key that checkpoints must be signed with, or its file.
    pub key: Option<String>,
}

impl Anchors {
    /// Reads the checkpoint files, and checks that each is signed with `key` if that was given.
    fn read(&self, env: &Environment) -> Result<Vec<Checkpoint>> {
        let checkpoints = self
            .checkpoints
            .iter()
            .map(|path| read_checkpoint(env, path))
            .collect::<Result<Vec<_>>>()?;
        checkpoints.iter().try_for_each(|checkpoint| self.require_signer(env, checkpoint))?;
        Ok(checkpoints)
    }

    fn public_key(&self, env: &Environment) -> Result<Option<PublicKey>> {
        self.key
            .as_ref()
            .map(|key| {
                parse_public(key).map_or_else(|| Ok(KeyFile::read(&env.cwd.join(key))?.public), Ok)
            })
            .transpose()
    }

    fn require_signer(&self, env: &Environment, checkpoint: &Checkpoint) -> Result<()> {
        let is_signed = self.public_key(env)?.is_none_or(|key| checkpoint.is_signed_by(key));
        if is_signed { Ok(()) } else { Err(mismatch("the checkpoint is not signed with that key")) }
    }

    fn require_ledger(&self, ledger: RecordHash) -> Result<()> {
        let other = self.ledger.filter(|wanted| *wanted != ledger);
        other.map_or(Ok(()), |wanted| {
            Err(mismatch(format!("this is the ledger {}, not {}", ledger.short(), wanted.short())))
        })
    }
}

fn read_checkpoint(env: &Environment, path: &Path) -> Result<Checkpoint> {
    Checkpoint::parse(&read_text_or_field(env, path, "checkpoint")?).ok_or_else(|| {
        let hint =
            "give all that `evoledger checkpoint` printed, in an encoding that keeps its long dash";
        Error::input(
            ErrorCode::InvalidInput,
            format!("{} is not a checkpoint", path.display()),
            hint,
        )
    })
}

/// Returns a file's text. If the file is the output of `--json`, returns its `field` instead.
fn read_text_or_field(env: &Environment, path: &Path, field: &str) -> Result<String> {
    let text = read_text(&env.cwd.join(path))?;
    let json: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    Ok(json[field].as_str().map_or(text.clone(), str::to_owned))
}

/// Returns the error for a log or proof that disagrees with a checkpoint or another anchor.
fn mismatch(message: impl ToString) -> Error {
    Error::integrity(ErrorCode::CheckpointMismatch, message).with_hint(
        "keep both files, which are evidence; make sure that they are of the same ledger and git \
         branch",
    )
}
