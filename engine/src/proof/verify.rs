//! Checking everything, trusting nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use evoledger_ledger::{self as ledger, Checkpoint, End, read_blob};
use evoledger_projections::{Action, State};
use evoledger_schemas::{BlobHash, BlobRef, Event, Manifest, Prose, RecordHash, Seq};
use rayon::prelude::*;
use serde::Serialize;

use super::Anchors;
use super::checkpoint::hold_to;
use crate::context::Context;
use crate::{Error, Project, Result};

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
    /// The records that acknowledge forbidden ones.
    pub voids: Vec<Seq>,
    /// The records that were signed with a key after it may have been taken.
    pub compromised: Vec<Seq>,
    /// The last record that a checkpoint which was brought vouches for.
    pub anchored_through: Option<Seq>,
    /// What could not be ruled out.
    pub caveats: Vec<String>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

impl Verified {
    /// What is known of a chain whose records all hold, once it has been held against the anchors.
    pub(super) fn of(state: &State, anchors: &Anchors, checkpoints: &[Checkpoint]) -> Result<Self> {
        let (head, mut warnings) = (state.head().ok_or_else(Error::inconsistent)?, Vec::new());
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
            let signer = hold_to(state, checkpoint)?;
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
        let voids = state
            .audit_from(Seq::FIRST)
            .filter(|row| row.action == Action::Void && row.candidate.is_none())
            .map(|row| row.seq)
            .collect();
        let (ledger, records, erased) = (head.ledger, head.seq.0, state.erased().len());
        Ok(Self {
            ledger,
            records,
            head: head.hash,
            blobs: 0,
            erased,
            voids,
            compromised,
            anchored_through,
            caveats,
            warnings,
        })
    }
}

/// Where a blob is first needed: a record, and what the blob is to it.
type Use = (Seq, String);

impl Project {
    /// Checks every record's chain, signature and authority, and every blob, without the cache.
    /// A failure names the first record at fault. Nothing is ever repaired.
    pub fn verify(&self) -> Result<Verified> {
        self.verify_against(&Anchors::default())
    }

    /// The same, and that the ledger is the one that `anchors` know, with nothing cut or rewritten.
    pub fn verify_against(&self, anchors: &Anchors) -> Result<Verified> {
        self.require_unforked()?;
        Ok(self.verify_state(anchors)?.0)
    }

    pub(crate) fn verify_state(&self, anchors: &Anchors) -> Result<(Verified, State)> {
        let checkpoints = anchors.read(&self.env)?;
        let (mut named, mut erased) = (BTreeMap::new(), BTreeSet::new());
        let replayed = self.replay_log(|seq, events| {
            for event in events {
                for reference in event.blobs() {
                    named.entry(reference).or_insert(seq);
                }
                if let Event::ContentErased(event) = event {
                    erased.extend(&event.blobs);
                }
            }
        });
        let checked = self.verify_blobs(named, &erased);
        let first_forbidden =
            replayed.as_ref().ok().and_then(|state| self.require_records(state).err());
        // Of two faults, the one in the earlier record is named.
        if let Some(error) = checked
            .as_ref()
            .err()
            .into_iter()
            .chain(&first_forbidden)
            .min_by_key(|error| error.seq())
        {
            return Err(error.clone());
        }
        let (state, checked) = (replayed?, checked?);
        let mut verified = Verified::of(&state, anchors, &checkpoints)?;

        let mut spare = self.store.list_blobs()?;
        spare.retain(|hash| checked.binary_search(hash).is_err());
        spare.sort();
        for hash in spare.extract_if(.., |hash| erased.contains(hash)) {
            verified.warnings.push(format!(
                "blob {} was erased, but is stored again; run `evoledger erase --blob {0}`",
                hash.short()
            ));
        }
        if let Some(error) =
            spare.par_iter().find_map_first(|hash| read_blob(&*self.store, *hash).err())
        {
            return Err(Error::from(error).within("a blob that no record names is damaged"));
        }
        let live = if erased.is_empty() {
            BTreeMap::new()
        } else {
            Context::new(self, &state).live_files()?
        };
        if let Some((seq, path)) =
            live.iter().find_map(|(blob, path)| Some((state.erased().get(blob)?, path)))
        {
            let error = Error::integrity(
                "forbidden_record",
                format!("seq {seq} erased {path}, which is live"),
            );
            return Err(error.at(*seq).with_hint(
                "promote or record another version of that skill, and find out who did this",
            ));
        }
        let memory = self.recall(&state);
        match memory.loss(&state).filter(|_| !self.env.accept_head) {
            Some(loss) => verified.warnings.push(loss.to_string()),
            None => self.remember(&state, &memory),
        }
        Ok((Verified { blobs: checked.len() + spare.len(), ..verified }, state))
    }

    /// Checks the blobs that records name, and the files that those list. Returns them all, sorted.
    fn verify_blobs(
        &self,
        mut named: BTreeMap<BlobRef, Seq>,
        erased: &BTreeSet<BlobHash>,
    ) -> Result<Vec<BlobHash>> {
        named.retain(|blob, _| {
            matches!(blob, BlobRef::Version(_)) || !erased.contains(&blob.hash())
        });
        let describe = |reference| match reference {
            BlobRef::Version(version) => format!("version {}", version.short()),
            BlobRef::Prose(_) => "its text".to_owned(),
            BlobRef::File(_) => "its evidence".to_owned(),
        };
        let named: Vec<_> =
            named.into_iter().map(|(blob, seq)| (blob, (seq, describe(blob)))).collect();
        let (mut listed, mut failure): (BTreeMap<BlobRef, Use>, _) = (BTreeMap::new(), None);
        self.check_blobs(
            "checking versions and texts",
            &named,
            &mut failure,
            |(seq, version), manifest| {
                for (path, blob) in manifest.blobs().filter(|(_, blob)| !erased.contains(blob)) {
                    if listed.get(&BlobRef::File(blob)).is_none_or(|(first, _)| seq < first) {
                        listed.insert(BlobRef::File(blob), (*seq, format!("{path} in {version}")));
                    }
                }
            },
        );
        let listed: Vec<_> = listed.into_iter().collect();
        self.check_blobs("checking files", &listed, &mut failure, |_, _| ());

        let mut hashes: Vec<_> = named.iter().chain(&listed).map(|(blob, _)| blob.hash()).collect();
        hashes.sort();
        hashes.dedup();
        failure.map_or(Ok(hashes), Err)
    }

    /// Keeps in `failure` the fault with the lowest seq.
    fn check_blobs(
        &self,
        task: &'static str,
        blobs: &[(BlobRef, Use)],
        failure: &mut Option<Error>,
        mut on_manifest: impl FnMut(&Use, Manifest),
    ) {
        let done = AtomicUsize::new(0);
        let check = |(reference, _): &(BlobRef, Use)| -> Result<Option<Manifest>> {
            self.env.report(task, done.fetch_add(1, Ordering::Relaxed), Some(blobs.len()));
            let bytes = read_blob(&*self.store, reference.hash())?;
            let parsed = match reference {
                BlobRef::Version(_) => Manifest::from_bytes(&bytes).map(Some),
                BlobRef::Prose(_) => Prose::text(&bytes).map(|_| None),
                BlobRef::File(_) => Ok(None),
            };
            parsed.map_err(|why| Error::integrity("bad_blob", why))
        };
        for chunk in blobs.chunks(1024) {
            for ((_, used), result) in
                chunk.iter().zip(chunk.par_iter().map(check).collect::<Vec<_>>())
            {
                match (result, used) {
                    (Ok(Some(manifest)), _) => on_manifest(used, manifest),
                    (Err(error), (seq, what))
                        if failure.as_ref().is_none_or(|f| f.seq() > Some(*seq)) =>
                    {
                        *failure = Some(error.within(format!("seq {seq} needs {what}")).at(*seq));
                    }
                    _ => {}
                }
            }
        }
    }
}
