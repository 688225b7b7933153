//! Verifying a whole ledger without the cache: each record's hash chain, signature and authority,
//! each blob, and any checkpoints that the auditor brought.

use std::collections::BTreeMap;

use evoledger_ledger::{self as ledger, Checkpoint, End};
use evoledger_projections::State;
use evoledger_schemas::{RecordHash, Seq};
use serde::Serialize;

use super::Anchors;
use super::blobs::BlobCheck;
use super::checkpoint::check_against_checkpoint;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Project, Snapshot, require_cache_intact};

/// A ledger that passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// Its id.
    pub ledger: RecordHash,
    /// How many records it has.
    pub records: u64,
    /// The last one's hash. Compared with a copy kept elsewhere, it shows that none were cut off.
    pub head: RecordHash,
    /// How many blobs were checked.
    pub blobs: usize,
    /// How many have been erased, each by a signed record.
    pub erased: usize,
    /// How many have been written off as lost, and not found since.
    pub lost: usize,
    /// The records that void a forbidden record.
    pub voids: Vec<Seq>,
    /// The records that were signed with a key after it may have been taken.
    pub compromised: Vec<Seq>,
    /// The last record that any of the auditor's checkpoints covers.
    pub anchored_through: Option<Seq>,
    /// What could not be ruled out.
    pub caveats: Vec<String>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

impl Verified {
    /// Checks a replayed log against the anchors, and returns the result. The caller checks the
    /// blobs and fills in their count.
    pub(super) fn of(state: &State, anchors: &Anchors, checkpoints: &[Checkpoint]) -> Result<Self> {
        let head = state.head().ok_or_else(Error::inconsistent)?;
        let mut warnings = Vec::new();
        match &state.end {
            End::Altered(fault) => {
                return Err(
                    ledger::Error::Broken { seq: head.seq.next(), fault: fault.clone() }.into()
                );
            }
            End::Interrupted => warnings.push(format!(
                "an interrupted write follows seq {}; the next write sets it aside",
                head.seq
            )),
            _ => {}
        }
        anchors.require_ledger(head.ledger)?;
        for checkpoint in checkpoints {
            let signer = check_against_checkpoint(state, checkpoint)?;
            warnings.extend(signer.compromised_from.map(|_| {
                format!(
                    "the checkpoint of {} records is signed with a key that has been reported as \
                     compromised",
                    checkpoint.size
                )
            }));
        }
        let anchored_through = checkpoints.iter().map(|checkpoint| Seq(checkpoint.size)).max();
        let caveats = match anchored_through {
            None if anchors.ledger.is_none() => vec![
                "that this is another ledger altogether; bring its id or a checkpoint".into(),
                "that records were cut off the end, or rewritten by key holders; bring a \
                 checkpoint"
                    .into(),
            ],
            None => vec![format!(
                "that there are later records than seq {}, or that key holders rewrote any after \
                 the first; bring a checkpoint",
                head.seq
            )],
            Some(seq) => vec![format!(
                "that records after seq {seq}, the checkpoint's last, were cut off or rewritten"
            )],
        };
        let from = state.all_members().iter().filter_map(|member| member.compromised_from).min();
        let compromised = from
            .into_iter()
            .flat_map(|from| from.0..=head.seq.0)
            .map(Seq)
            .filter(|seq| state.is_compromised(*seq))
            .collect();
        let voids = state.voids().to_vec();
        let ledger = head.ledger;
        let records = head.seq.0;
        let erased = state.erased().len();
        Ok(Self {
            ledger,
            records,
            head: head.hash,
            blobs: 0,
            erased,
            lost: state.lost().len(),
            voids,
            compromised,
            anchored_through,
            caveats,
            warnings,
        })
    }
}

impl Project {
    /// Checks every record's chain, signature and authority, and every blob, without the cache.
    /// A failure names the first record at fault. Nothing is ever repaired.
    pub fn verify(&self) -> Result<Verified> {
        self.verify_against(&Anchors::default())
    }

    /// Verifies as [`Project::verify`] does, and also checks that this is the ledger that `anchors`
    /// describe, with none of their records cut off or rewritten.
    pub fn verify_against(&self, anchors: &Anchors) -> Result<Verified> {
        Ok(verify_state(self, anchors)?.0)
    }
}

/// Does the work of [`Project::verify_against`], and also returns the replayed state.
pub(crate) fn verify_state(project: &Project, anchors: &Anchors) -> Result<(Verified, State)> {
    let checkpoints = anchors.read(&project.env)?;
    project.store.check_packs()?;
    if let Some(error) = project.fetch()? {
        return Err(error);
    }
    // The head that this user last saw is read first, since another of their processes may append
    // while the log is checked.
    let memory = project.recall_before_replay();
    let (mut blobs, replayed) = BlobCheck::beside(&*project.store, |visit| project.fold_log(visit));
    let first_blob = blobs.first_fault(replayed.as_ref().ok());
    let first_forbidden =
        replayed.as_ref().ok().and_then(|state| project.require_valid_log(state).err());
    // Of two faults, the one in the earlier record is named.
    first_blob.into_iter().chain(first_forbidden).min_by_key(Error::seq).map_or(Ok(()), Err)?;
    let state = replayed?;
    let mut verified = Verified::of(&state, anchors, &checkpoints)?;
    let erased = state.erased();
    let (stored, back) = blobs.check_rest(erased)?;
    let again = back.iter().map(|hash| {
        format!(
            "blob {} was erased, but is stored again; run `evoledger erase --blob {0}`",
            hash.short()
        )
    });
    verified.warnings.extend(again.chain(project.orphaned_log_warning(&state)));
    let live = if erased.is_empty() {
        BTreeMap::new()
    } else {
        Snapshot::new(project, &state).live_files()?
    };
    if let Some((seq, path)) =
        live.iter().find_map(|(blob, path)| Some((state.erased().get(blob)?, path)))
    {
        let error = Error::integrity(
            ErrorCode::ForbiddenRecord,
            format!("seq {seq} erased {path}, which is live"),
        );
        return Err(error.at(*seq).with_hint(
            "promote or record another version of that skill, and find out who did this",
        ));
    }
    let memory = memory.unwrap_or_else(|| project.recall(&state));
    memory.loss(&state).filter(|_| !project.env.accept_head).map_or(Ok(()), Err)?;
    project.remember(&state, &memory, Access::Read);
    require_cache_intact(&state)?;
    Ok((Verified { blobs: stored, lost: blobs.still_lost(&state), ..verified }, state))
}
