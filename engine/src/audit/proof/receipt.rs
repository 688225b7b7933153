//! Making and checking Merkle proofs, which can be checked with no ledger.
//!
//! A receipt proves that one record is among those that a checkpoint covers. (It is not the
//! [`Receipt`](crate::Receipt) that a write returns.) A consistency proof shows that one checkpoint
//! extends an earlier one.

use std::path::Path;

use evoledger_ledger::merkle::{self, TreeHead};
use evoledger_ledger::{Claim, LoneRecord, Proof, open_alone};
use evoledger_schemas::{
    BlobHash, Event, Prose, PublicKey, RecordHash, Seq, Timestamp, VersionHash,
};
use serde::{Deserialize, Serialize};

use super::checkpoint::{check_against_checkpoint, leaves, lock_to_sign, sign_checkpoint};
use super::{Anchors, mismatch, read_checkpoint, read_text_or_field};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Environment, Project, Snapshot};

/// What a receipt carries beside its proof.
#[derive(Serialize, Deserialize)]
struct Extra {
    /// The record's line.
    record: String,
    /// The key that signed the checkpoint.
    key: PublicKey,
    /// The blobs of the record's reasons.
    reasons: Vec<String>,
}

/// A proof that holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VerifiedProof {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// How many records the proof's checkpoint covers.
    pub records: u64,
    /// For a consistency proof, how many records the earlier checkpoint covers.
    pub extends: Option<u64>,
    /// For a receipt, the record's events.
    pub events: Vec<ProvenEvent>,
    /// What could not be ruled out.
    pub caveats: Vec<String>,
}

/// One event of a receipt's record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProvenEvent {
    /// The record.
    pub seq: Seq,
    /// The time that it claims.
    pub at: Timestamp,
    /// Who signed.
    pub actor: String,
    /// The key that signed.
    pub key: PublicKey,
    /// The type of event.
    #[serde(rename = "type")]
    pub kind: String,
    /// For an approval, its grounds.
    pub basis: Option<String>,
    /// The skill.
    pub skill: Option<String>,
    /// The skill's version after the event.
    pub hash: Option<VersionHash>,
    /// The reason, unless none was given or the receipt lacks it.
    pub reason: Option<String>,
}

impl Project {
    /// Returns a receipt for the record at `seq`, as a C2SP `tlog-proof`. The proof is against the
    /// checkpoint in the given file, which needs no key, or else against a newly signed checkpoint.
    pub fn prove(&self, seq: Seq, checkpoint: Option<&Path>) -> Result<String> {
        let given = checkpoint.map(|path| read_checkpoint(&self.env, path)).transpose()?;
        let _lock = given.is_none().then(|| lock_to_sign(self)).transpose()?;
        let mut reasons = Vec::new();
        let access = if given.is_none() { Access::Write } else { Access::Read };
        let state = self.fold_and_validate_log(access, |own, events| {
            let events = events.iter().filter(|_| own == seq).flat_map(with_motion_events);
            reasons.extend(events.filter_map(|event| event.reason()))
        })?;
        let snapshot = Snapshot::new(self, &state);
        let size = given.as_ref().map_or(state.seq().0, |given| given.size);
        let (checkpoint, key) = match given {
            Some(given) => check_against_checkpoint(&state, &given)
                .map(|signer| (given.clone(), signer.key))?,
            None => sign_checkpoint(&snapshot)?,
        };
        if seq.0 > size || state.record_info(seq).is_none() {
            let hint = format!(
                "give a seq from 1 to {size} that was not voided; `evoledger audit` lists the \
                 decisions"
            );
            return Err(Error::input(
                ErrorCode::NotFound,
                format!("the checkpoint has no valid record at seq {seq}"),
                hint,
            ));
        }
        let index = seq.0 - 1;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let line = self
            .store
            .read(Default::default())?
            .nth(index as usize)
            .ok_or_else(Error::inconsistent)??;
        reasons.dedup();
        reasons.retain(|reason| !snapshot.content.is_gone(*reason));
        let reasons = reasons
            .into_iter()
            .map(|reason| snapshot.content.blob(reason.into()).map(text))
            .collect::<Result<_>>()?;
        let extra = serde_json::to_vec(&Extra { record: text(line.bytes), key, reasons })
            .unwrap_or_default();
        let nodes = merkle::prove_inclusion(&leaves(&state, size), index as usize);
        Ok(Proof { claim: Claim::Includes { index, extra }, nodes, checkpoint }.to_string())
    }
}

/// Checks a receipt, or the proof that one checkpoint extends another. It needs no ledger.
pub fn verify_proof(env: &Environment, path: &Path, anchors: &Anchors) -> Result<VerifiedProof> {
    let Proof { claim, nodes, checkpoint } = Proof::parse(&read_text_or_field(env, path, "proof")?)
        .ok_or_else(|| {
            Error::input(
                ErrorCode::InvalidInput,
                format!("{} is not a proof", path.display()),
                "give all that `evoledger prove` or `checkpoint --since` printed",
            )
        })?;
    let brought = anchors.read(env)?;
    let ledger = checkpoint.ledger;
    let records = checkpoint.size;
    anchors.require_ledger(ledger)?;
    anchors.require_signer(env, &checkpoint)?;
    let own = |size| brought.iter().find(|own| own.ledger == ledger && own.size == size);
    let mut verified =
        VerifiedProof { ledger, records, extends: None, events: Vec::new(), caveats: Vec::new() };
    let is_anchored = match claim {
        Claim::Extends(size) => {
            let hint = "give it with --checkpoint FILE";
            let old = own(size).ok_or_else(|| {
                Error::input(
                    ErrorCode::InvalidInput,
                    format!("the proof starts from a checkpoint of {size} records"),
                    hint,
                )
            })?;
            let yours = TreeHead { size, root: &old.root };
            let new = TreeHead { size: records, root: &checkpoint.root };
            if !merkle::is_consistent(yours, new, &nodes) {
                return Err(mismatch("the new checkpoint does not extend yours"));
            }
            verified.extends = Some(size);
            false
        }
        Claim::Includes { index, extra } => {
            let extra: Extra = serde_json::from_slice(&extra)
                .map_err(|_| bad_proof("the receipt holds no record"))?;
            let LoneRecord { hash, body } = open_alone(extra.record.as_bytes())
                .map_err(|_| bad_proof("the record's signature does not hold"))?;
            let body = body.filter(|body| {
                body.seq.previous().0 == index && body.ledger.unwrap_or(hash) == ledger
            });
            let is_included = merkle::is_included(
                &merkle::leaf(hash.as_bytes()),
                index,
                records,
                &nodes,
                &checkpoint.root,
            );
            let body = body
                .filter(|_| is_included)
                .ok_or_else(|| bad_proof("the record is not in the checkpoint"))?;
            if !checkpoint.is_signed_by(extra.key) {
                return Err(bad_proof("the checkpoint's signature does not hold"));
            } else if !brought.is_empty()
                && own(records).is_none_or(|own| own.root != checkpoint.root)
            {
                let hint =
                    "ask for a receipt against yours: `evoledger prove SEQ --checkpoint FILE`";
                return Err(mismatch("the receipt is against another checkpoint than yours")
                    .with_hint(hint));
            }
            let (events, lacks_reason) = events(&body, &extra.reasons)?;
            verified.events = events;
            verified.caveats.push(
                "that the signer had no right to this, or that it was undone later; a bundle \
                 shows both"
                    .into(),
            );
            verified.caveats.extend(lacks_reason.then(|| {
                "that a reason was left out on purpose: the record has one that this receipt lacks"
                    .into()
            }));
            !brought.is_empty()
        }
    };
    if !is_anchored && anchors.key.is_none() {
        verified.caveats.insert(
            0,
            "that anyone at all made the proof's checkpoint; bring that, or its signer's key"
                .into(),
        );
    }
    Ok(verified)
}

/// Returns `event`, followed, if it makes a motion, by the events that the motion would record.
fn with_motion_events(event: &Event) -> Vec<Event> {
    let moved = if let Event::MotionMade(made) = event { made.decoded() } else { Vec::new() };
    [event.clone()].into_iter().chain(moved).collect()
}

/// Returns the record's events, and whether any has a reason that is missing from `reasons`. Fails
/// if one of `reasons` belongs to no event.
fn events(body: &evoledger_schemas::Body, reasons: &[String]) -> Result<(Vec<ProvenEvent>, bool)> {
    let mut decoded = Vec::new();
    for raw in &body.events {
        let event = raw.decode().ok();
        let moved = event.iter().flat_map(with_motion_events).skip(1).map(|event| {
            let mut raw = event.encode();
            raw.kind = format!("moved {}", raw.kind);
            (raw, Some(event))
        });
        decoded.extend([(raw.clone(), event.clone())].into_iter().chain(moved));
    }
    let is_of = |blob: &String, event: &Option<Event>| {
        event.as_ref().and_then(Event::reason).map(BlobHash::from)
            == Some(BlobHash::of(blob.as_bytes()))
    };
    if !reasons.iter().all(|blob| decoded.iter().any(|(_, event)| is_of(blob, event))) {
        return Err(bad_proof("a reason in the receipt is not the record's"));
    }
    let events = decoded.iter().map(|(raw, event)| {
        let change = event.as_ref().and_then(Event::change);
        let data = serde_json::from_str::<serde_json::Value>(raw.data.get()).unwrap_or_default();
        ProvenEvent {
            seq: body.seq,
            at: body.at,
            actor: body.actor.to_string(),
            key: body.key,
            kind: raw.kind.clone(),
            basis: data["basis"].as_str().map(Into::into),
            skill: change.map(|change| change.place.name().to_owned()),
            hash: change.and_then(|change| change.version),
            reason: reasons
                .iter()
                .find(|blob| is_of(blob, event))
                .and_then(|blob| Prose::text(blob.as_bytes()).ok())
                .map(Into::into),
        }
    });
    let lacks_reason = decoded.iter().any(|(_, event)| {
        event.as_ref().and_then(Event::reason).is_some()
            && !reasons.iter().any(|blob| is_of(blob, event))
    });
    Ok((events.collect(), lacks_reason))
}

fn bad_proof(why: &str) -> Error {
    Error::integrity(ErrorCode::BadProof, why)
        .with_hint("do not rely on it; ask for another, or for a bundle")
}
