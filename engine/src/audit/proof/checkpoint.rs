//! Signing a checkpoint, and checking a log against one.
//!
//! A checkpoint is a signed note with the ledger's id, a number of records and their Merkle root.
//! Whoever keeps one can tell later if any of those records was cut off or rewritten.

use std::path::Path;

use evoledger_ledger::merkle::{self, Node};
use evoledger_ledger::{Checkpoint, Claim, Lock, Proof};
use evoledger_projections::{Member, State, Violation};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{PublicKey, RecordHash, Seq};
use serde::Serialize;

use super::{mismatch, read_checkpoint};
use crate::error::{Error, Result};
use crate::project::{Access, Project, Snapshot, require_cache_intact, seq_ranges};

/// A checkpoint that has just been signed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SignedCheckpoint {
    /// The checkpoint, as a C2SP signed note.
    pub checkpoint: String,
    /// The ledger's id.
    pub ledger: RecordHash,
    /// How many records it covers.
    pub records: u64,
    /// The hash of the last record that it covers.
    pub head: RecordHash,
    /// The key that signed.
    pub key: PublicKey,
    /// The signing key, in the form that other signed-note tools take.
    pub verifier_key: String,
    /// If an earlier checkpoint was given, the new checkpoint with the proof that it extends the
    /// earlier one.
    pub proof: Option<String>,
}

impl Project {
    /// Signs a checkpoint of the log, which is replayed without the cache. If `since` names the
    /// file of an earlier checkpoint, the result also proves that the new one extends it.
    pub fn checkpoint(&self, since: Option<&Path>) -> Result<SignedCheckpoint> {
        let earlier = since.map(|path| read_checkpoint(&self.env, path)).transpose()?;
        let _lock = lock_to_sign(self)?;
        let state = self.fold_and_validate_log(Access::Write, |_, _| ())?;
        if let Some(earlier) = &earlier {
            check_against_checkpoint(&state, earlier)?;
        }
        let (checkpoint, key) = sign_checkpoint(&Snapshot::new(self, &state))?;
        let proof = earlier.map(|earlier| {
            let nodes =
                merkle::prove_consistency(&leaves(&state, checkpoint.size), earlier.size as usize);
            Proof { claim: Claim::Extends(earlier.size), nodes, checkpoint: checkpoint.clone() }
                .to_string()
        });
        Ok(SignedCheckpoint {
            ledger: checkpoint.ledger,
            records: checkpoint.size,
            head: state.head().ok_or_else(Error::inconsistent)?.hash,
            key,
            verifier_key: checkpoint.verifier_key(key),
            checkpoint: checkpoint.to_string(),
            proof,
        })
    }
}

/// Unlocks the signing key, and returns a lock that keeps the log from changing while it is signed.
pub(crate) fn lock_to_sign(project: &Project) -> Result<Lock> {
    project.unlock_key()?;
    // Signing appends nothing, so a shared ledger's copy will do when the remote is out of reach.
    project.fetch_to_read()?;
    project.shared_branch().map_or_else(|| project.lock(), |shared| Ok(shared.store.hold()?))
}

/// Signs a checkpoint of the whole log, and returns it with the signing key. The caller holds the
/// lock from [`lock_to_sign`].
///
/// Fails unless the log extends the last checkpoint that this key signed here. No flag overrides
/// that, so that a key does not vouch for two histories.
pub(crate) fn sign_checkpoint(snapshot: &Snapshot<'_>) -> Result<(Checkpoint, PublicKey)> {
    let state = snapshot.state;
    let env = &snapshot.project.env;
    let identity = snapshot.project.signing_identity(state)?;
    let head = state.head().ok_or_else(Error::inconsistent)?;
    let member = state.member(identity.name.as_str()).ok_or_else(Error::inconsistent)?;
    if !may_sign(member) {
        return Err(
            Violation::not_permitted(member, "signing a checkpoint", CHECKPOINT_SIGNERS).into()
        );
    }
    let last =
        env.config("checkpoints").join(format!("{}-{}", head.ledger, identity.key.public.short()));
    if last.exists() {
        check_against_checkpoint(state, &read_checkpoint(env, &last)?).map_err(|error| {
            let hint = format!(
                "restore the log that {} is of, since this key signs no other history\nif \
                     that is gone for good, take a new key with `evoledger \
                     member rotate NAME`",
                last.display()
            );
            error
                .within("this log does not extend the last checkpoint that you signed")
                .with_hint(hint)
        })?;
    }
    let root = merkle::root(&leaves(state, head.seq.0));
    require_cache_intact(state)?;
    let checkpoint = Checkpoint::sign(head.ledger, head.seq.0, root, &identity.key.signer(env)?)?;
    env.durability().replace(&last, checkpoint.to_string().as_bytes())?;
    Ok((checkpoint, identity.key.public))
}

/// The roles that may sign a checkpoint: all but that of an agent, whose key is the most exposed.
const CHECKPOINT_SIGNERS: [Role; 4] = [Role::Admin, Role::Reviewer, Role::Evaluator, Role::Ci];

/// Checks that the log begins with the records that `checkpoint` covers. Returns the member who
/// signed the checkpoint.
pub(super) fn check_against_checkpoint<'a>(
    state: &'a State,
    checkpoint: &Checkpoint,
) -> Result<&'a Member> {
    let head = state.head().ok_or_else(Error::inconsistent)?;
    let size = checkpoint.size;
    if checkpoint.ledger != head.ledger {
        return Err(mismatch(format!(
            "the checkpoint is of the ledger {}, and this is {}",
            checkpoint.ledger.short(),
            head.ledger.short()
        )));
    } else if size > head.seq.0 {
        let message = format!(
            "the log fails at seq {}: it ends there, and the checkpoint has {size} records",
            head.seq.next()
        );
        return Err(mismatch(message).at(head.seq.next()));
    } else if merkle::root(&leaves(state, size)) != checkpoint.root {
        return Err(mismatch(format!(
            "the log was rewritten at or before seq {size}: its first {size} records are not the \
             checkpoint's"
        ))
        .at(Seq(size)));
    }
    let could_sign = |member: &&Member| {
        member.since.0 <= size
            && member.until.is_none_or(|until| until.0 > size)
            && may_sign(member)
    };
    let signer = state
        .all_members()
        .iter()
        .filter(could_sign)
        .find(|member| checkpoint.is_signed_by(member.key));
    signer.ok_or_else(|| {
        mismatch(format!(
            "the checkpoint has no valid signature of anyone who could sign one at seq {size}"
        ))
    })
}

/// Returns the Merkle tree's leaves for the first `size` records.
pub(super) fn leaves(state: &State, size: u64) -> Vec<Node> {
    let mut leaves = Vec::with_capacity(size.min(state.seq().0) as usize);
    for (first, last) in seq_ranges(size.min(state.seq().0)) {
        let unloaded = state.clone_unloaded();
        let hashes =
            (first.0..=last.0).filter_map(|seq| unloaded.as_ref().unwrap_or(state).hash(Seq(seq)));
        leaves.extend(hashes.map(|hash| merkle::leaf(hash.as_bytes())));
    }
    leaves
}

fn may_sign(member: &Member) -> bool {
    member.roles.iter().any(|role| CHECKPOINT_SIGNERS.contains(role))
}
