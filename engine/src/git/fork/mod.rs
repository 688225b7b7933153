//! One chain again, after two git branches have both appended to it.

mod carry;
mod sides;

use std::collections::BTreeSet;
use std::fs;

use evoledger_ledger::{Durability, FileStore, IoContext, read_blob};
use evoledger_projections::State;
use evoledger_schemas::payload::ContentErased;
use evoledger_schemas::{BlobHash, BlobRef, Seq};
use serde::Serialize;

use self::sides::{lines, shared};
use crate::context::Context;
use crate::disk::scratch_dir;
use crate::rules::Command;
use crate::{AuditEntry, Error, Project, Receipt, Result};

const LOG: &str = "log.jsonl";

/// One side of a fork, in git's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The one that is checked out, or that comes first in a log with both.
    Ours,
    /// The other.
    Theirs,
}

/// How to resolve a fork.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Fork {
    /// The other side: a git revision, or another copy of the project. By default it is taken from
    /// the merge that git has stopped at, or from a log that holds both.
    pub other: Option<String>,
    /// The side to go on with. By default, the one that has been pushed, or else ours.
    pub keep: Option<Side>,
    /// Why.
    pub reason: Option<String>,
}

/// A fork that has been resolved.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ResolvedFork {
    /// The side that goes on.
    pub kept: Side,
    /// The last record that both had.
    pub after: Seq,
    /// What the other side decided. None of it is in force.
    pub given_up: Vec<AuditEntry>,
    /// The write, with the candidates that it brought back.
    #[serde(flatten)]
    pub receipt: Receipt,
}

fn no_fork(why: &str) -> Error {
    Error::input(
        "no_fork",
        why,
        "run this while git has stopped at a conflict in the log, or name the other branch or copy",
    )
}

impl Project {
    /// Keeps one side, stores the other as a blob, and brings the other's candidates back as pending.
    pub fn resolve_fork(&self, fork: &Fork) -> Result<ResolvedFork> {
        if self.remote.is_some() {
            return Err(no_fork("a ledger in a database cannot fork")
                .with_hint("to join two copies, bring both into folders with `evoledger copy`"));
        }
        let (scratch, path) = (scratch_dir()?, self.ledger_dir.join(LOG));
        let lock = self.store.lock()?;
        let here = fs::read(&path).while_trying("read", &path)?;
        let (logs, blobs) =
            self.sides(&here, fork.other.as_deref(), &scratch.path().join("other"))?;
        let shared = shared(&logs[0], &logs[1]);
        if shared == 0 {
            return Err(no_fork("the two logs are of different ledgers")
                .with_hint("keep one with git, and propose the other's skills"));
        } else if logs.iter().any(|log| lines(log).count() == shared) {
            return Err(
                no_fork("one log is only the start of the other").with_hint("keep the longer one")
            );
        }
        let kept = fork.keep.unwrap_or_else(|| {
            if self.is_pushed(&logs[1]) && !self.is_pushed(&logs[0]) {
                Side::Theirs
            } else {
                Side::Ours
            }
        });
        let [keep, leave] =
            if kept == Side::Ours { [&logs[0], &logs[1]] } else { [&logs[1], &logs[0]] };
        let mut wanted = Vec::new();
        let mut replay = |log: &[u8], name: &str| {
            Durability::Unsynced.replace(&scratch.path().join(name).join(LOG), log)?;
            let side = self.reading(&scratch.path().join(name))?;
            side.replay_log(|seq, events| {
                wanted.extend(
                    events.iter().filter(|_| seq.0 > shared as u64).flat_map(|event| event.blobs()),
                )
            })
        };
        let (state, other) = (replay(keep, "kept")?, replay(leave, "given-up")?);
        blobs.iter().try_for_each(|blobs| self.fetch_blobs(blobs, &wanted, [&state, &other]))?;
        let tail: Vec<u8> =
            lines(leave).skip(shared).flat_map(|line| [line, b"\n"].concat()).collect();
        let (after, other) = (Seq(shared as u64), Context::new(self, &other));
        let plan = |context: &Context<'_>| {
            context.plan_resolution(&other, after, &tail, fork.reason.as_deref())
        };
        if other.state.head().is_some_and(|head| state.given_up(head.hash).is_some()) {
            return Err(no_fork("that fork has been resolved")
                .with_hint("finish git's merge with `git add` and `git commit`"));
        }
        // Nothing is touched until the record is known to be allowed, and both sides are stored.
        let signer = self.identify(&state)?.member();
        self.rehearsal(state, signer, |batch| batch.write(plan))?;
        self.store.put_blobs(std::slice::from_ref(&tail))?;
        if here != *keep {
            self.env.durability().replace(&self.local("forked.jsonl"), &here)?;
            self.env.durability().replace(&path, keep)?;
        }
        drop(lock);
        let mut project = self.clone();
        project.env.accept_head = true;
        let receipt = project.write("fork resolve", plan)?;
        project.erase_again(&other).map_err(|error| {
            error.within(
                "the fork is resolved, but what the other side erased is not erased on this one",
            )
        })?;
        let given_up = other
            .state
            .audit_from(after.next())
            .map(|row| other.audit_entry(row))
            .collect::<Result<_>>()?;
        Ok(ResolvedFork { kept, after, given_up, receipt })
    }

    /// Git has deleted those blobs here too, and no secret must come back with a backup.
    fn erase_again(&self, other: &Context<'_>) -> Result<Receipt> {
        let mut project = self.clone();
        project.request = None;
        project.write("erase", |context| {
            let blobs: Vec<_> = other
                .state
                .erased()
                .keys()
                .copied()
                .filter(|blob| !context.content.is_erased(*blob))
                .collect();
            context.require_retired(&blobs)?;
            let reason = context
                .content
                .add_prose("reason", "It was erased on the other side of a fork.")?;
            Ok(if blobs.is_empty() {
                Command::Nothing
            } else {
                Command::note(ContentErased { blobs, reason })
            }
            .into())
        })
    }

    fn fetch_blobs(&self, from: &FileStore, wanted: &[BlobRef], sides: [&State; 2]) -> Result<()> {
        let fetch = |hash: BlobHash| {
            let is_erased = sides.iter().any(|state| state.erased().contains_key(&hash));
            let bytes = read_blob(from, hash).ok().filter(|_| !is_erased);
            self.store.put_blobs(bytes.as_slice()).map(|()| bytes)
        };
        for reference in wanted.iter().collect::<BTreeSet<_>>() {
            let manifest =
                fetch(reference.hash())?.filter(|_| matches!(reference, BlobRef::Version(_)));
            if let Some(Ok(manifest)) =
                manifest.map(|bytes| evoledger_schemas::Manifest::from_bytes(&bytes))
            {
                manifest.blobs().try_for_each(|(_, blob)| fetch(blob).map(drop))?;
            }
        }
        Ok(())
    }
}
