//! One chain again, after two git branches have both appended to it.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use evoledger_ledger::{Durability, FileStore, IoContext, open_alone, read_blob};
use evoledger_projections::{Outcome, State};
use evoledger_schemas::payload::{ContentErased, Evidence, ForkResolved, Origin};
use evoledger_schemas::{BlobHash, BlobRef, Place, RecordHash, Seq, SkillId, VersionHash};
use serde::Serialize;

use super::Repo;
use crate::context::Context;
use crate::disk::scratch_dir;
use crate::rules::{Command, Draft, Proposals};
use crate::write::Plan;
use crate::{Action, AuditEntry, Error, ErrorKind, Project, Receipt, Result};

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
    /// The repository, if git has stopped at a conflict in the log.
    fn conflict(&self) -> Option<(Repo, String)> {
        let repo =
            Repo::is_around(&self.ledger_dir).then(|| Repo::open(&self.ledger_dir).ok())??;
        let path = repo.name_of(&self.ledger_dir.join(LOG))?;
        repo.run(&["ls-files", "--unmerged", "--", &path])
            .is_ok_and(|stages| !stages.is_empty())
            .then_some((repo, path))
    }

    /// Git leaves one side's log in place, which is sound by itself.
    pub(crate) fn require_unforked(&self) -> Result<()> {
        let Some([ours, theirs]) =
            self.conflict().map(|(repo, path)| repo.stages(&path)).transpose()?
        else {
            return Ok(());
        };
        let shared =
            lines(&ours).zip(lines(&theirs)).take_while(|(ours, theirs)| ours == theirs).count();
        let (seq, here) =
            (Seq(shared as u64 + 1), fs::read(self.ledger_dir.join(LOG)).unwrap_or_default());
        if here != ours && here != theirs {
            return Ok(());
        }
        let message = format!(
            "the log has forked at seq {seq}: git is merging two branches that both appended to it"
        );
        Err(Error::integrity("broken_chain", message)
            .at(seq)
            .with_hint("keep one chain, and lose neither side, with `evoledger fork resolve`"))
    }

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
        let shared = lines(&logs[0])
            .zip(lines(&logs[1]))
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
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

    /// Our log and theirs, and where their blobs are if git has not brought those.
    fn sides(
        &self,
        here: &[u8],
        other: Option<&str>,
        scratch: &Path,
    ) -> Result<([Vec<u8>; 2], Option<FileStore>)> {
        let Some(other) = other else {
            let staged = self.conflict().map(|(repo, path)| repo.stages(&path)).transpose()?;
            let logs = untangle(here).or(staged.filter(|logs| logs.iter().any(|log| log == here)));
            return Ok((
                logs.ok_or_else(|| {
                    no_fork("the log has not forked, or the fork has been resolved")
                })?,
                None,
            ));
        };
        let named = self.absolute(Path::new(other));
        let copy = [
            named.join(crate::project::LEDGER_DIR),
            named.parent().filter(|_| named.ends_with(LOG)).unwrap_or(&named).to_owned(),
        ];
        let dir = match copy.into_iter().find(|dir| FileStore::exists(dir)) {
            Some(dir) => dir,
            None => {
                let repo = Repo::open(self.dir())?;
                repo.unpack(
                    &repo.commit(other)?.id,
                    &repo.name_of(&self.ledger_dir).unwrap_or_default(),
                    scratch,
                )?;
                scratch.to_owned()
            }
        };
        let theirs =
            fs::read(dir.join(LOG)).map_err(|_| no_fork(&format!("{other} has no ledger")))?;
        Ok(([here.to_vec(), theirs], Some(FileStore::new(&dir, Durability::Unsynced))))
    }

    fn is_pushed(&self, log: &[u8]) -> bool {
        let Some((repo, path)) = Repo::open(self.dir())
            .ok()
            .and_then(|repo| repo.name_of(&self.ledger_dir.join(LOG)).map(|path| (repo, path)))
        else {
            return false;
        };
        let main = ["origin/HEAD", "origin/main", "origin/master", "@{upstream}"]
            .into_iter()
            .find_map(|name| repo.commit(name).ok());
        let mut pushed = Vec::new();
        main.is_some_and(|main| {
            repo.copy(&format!("{}:{path}", main.id), u64::MAX, &mut pushed).is_ok()
        }) && pushed.starts_with(log)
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

impl Repo {
    fn stages(&self, path: &str) -> Result<[Vec<u8>; 2]> {
        let mut logs = [Vec::new(), Vec::new()];
        for (stage, log) in [2, 3].into_iter().zip(&mut logs) {
            let id = self.run(&["rev-parse", "--verify", &format!(":{stage}:{path}")])?;
            self.copy(id.trim(), u64::MAX, log)?;
        }
        Ok(logs)
    }
}

fn lines(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}

/// The two chains in a log that a merge of text has left, with or without conflict markers.
fn untangle(log: &[u8]) -> Option<[Vec<u8>; 2]> {
    let is_marker = |line: &&[u8]| {
        ["<<<<<<<", "=======", ">>>>>>>", "|||||||"]
            .iter()
            .any(|mark| line.starts_with(mark.as_bytes()))
    };
    let mut chains: Vec<Vec<(RecordHash, &[u8])>> = vec![Vec::new()];
    for line in lines(log).filter(|line| !is_marker(line)) {
        let (hash, body) = open_alone(line).ok()?;
        let (prev, index) = body.map(|body| (body.prev, body.seq.previous().0 as usize))?;
        let follows = |chain: &Vec<(RecordHash, &[u8])>| {
            chain.len() >= index && chain[..index].last().map(|(hash, _)| *hash) == prev
        };
        if let Some(chain) = chains.iter_mut().find(|chain| chain.len() == index && follows(chain))
        {
            chain.push((hash, line));
        } else if chains
            .iter()
            .all(|chain| chain.get(index).is_none_or(|(other, _)| *other != hash))
        {
            let start = chains.iter().find(|chain| follows(chain))?[..index].to_vec();
            chains.push([start, vec![(hash, line)]].concat());
        }
    }
    let logs = chains
        .iter()
        .map(|chain| chain.iter().flat_map(|(_, line)| [line, &b"\n"[..]].concat()).collect());
    logs.collect::<Vec<_>>().try_into().ok()
}

impl Context<'_> {
    fn plan_resolution(
        &self,
        other: &Context<'_>,
        after: Seq,
        tail: &[u8],
        reason: Option<&str>,
    ) -> Result<Plan> {
        let records = (after.0 + 1..=other.state.seq().0)
            .filter_map(|seq| other.state.hash(Seq(seq)))
            .collect();
        let fork = ForkResolved {
            after,
            records,
            lines: self.content.add_bytes(tail.to_vec()),
            reason: self.content.add_reason(reason)?,
        };
        let (mut proposals, mut warnings) = (Proposals::new(self.state), Vec::new());
        // A rebase stops once for each commit, and so shows the same drafts again.
        let waiting = self
            .state
            .undecided()
            .map(|c| (c.change.place.clone(), c.change.base, c.change.version));
        let (mut seen, theirs): (BTreeSet<_>, _) = (waiting.collect(), other.state);
        let mut bring = |what: String, draft: Result<Draft>| match draft {
            Ok(draft) if !seen.insert((draft.place.clone(), draft.base, draft.version)) => Ok(()),
            draft => match draft.and_then(|draft| Ok(proposals.add(&draft)?)) {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    warnings.push(format!("{what} is not brought back: {error}"));
                    Ok(())
                }
                added => added.map(drop),
            },
        };
        let is_wanted = |outcome| matches!(outcome, None | Some((Outcome::Promoted, _)));
        for candidate in theirs
            .candidates_from(after.next())
            .filter(|c| is_wanted(c.outcome) && c.defect.is_none())
        {
            let (change, author) = (&candidate.change, other.signer_of(candidate.proposed)?);
            let note = format!(
                "It was {} on the other side of a fork, where {author} proposed it.",
                candidate.id
            );
            let draft = self
                .carried(
                    (other, after),
                    change.skill,
                    &change.place,
                    (change.base, change.version),
                    &note,
                )
                .and_then(|mut draft| {
                    (draft.origin, draft.rationale) = (candidate.origin, candidate.rationale);
                    draft.evidence.extend(candidate.evidence.iter().cloned());
                    for file in other
                        .scorecards(candidate)?
                        .iter()
                        .flat_map(|card| &card.runs)
                        .flat_map(|run| &run.files)
                    {
                        draft.evidence.push(Evidence {
                            label: self.content.add_prose("evidence's name", &file.label)?,
                            file: file.blob,
                        });
                    }
                    Ok(draft)
                });
            bring(format!("its {}", candidate.id), draft)?;
        }
        // What went live there by any other way must be decided again too.
        for skill in theirs.skills() {
            let (then, now) = (theirs.period_at(skill.id, after), theirs.period(skill.id));
            let waits_here = |id| {
                self.state.candidate(id).is_some_and(|c| c.proposed <= after && c.outcome.is_none())
            };
            let Some(now) = now.filter(|now| {
                now.seq > after
                    && now.action != Action::Release
                    && !now.candidate.is_some_and(waits_here)
            }) else {
                continue;
            };
            let base = then.and_then(|then| then.version);
            if (base, then.map(|then| &then.place)) != (now.version, Some(&now.place)) {
                let note = format!(
                    "It went live on the other side of a fork, by {}'s {} at seq {}.",
                    other.signer_of(now.seq)?,
                    now.action,
                    now.seq
                );
                let draft =
                    self.carried((other, after), skill.id, &now.place, (base, now.version), &note);
                bring(
                    format!("its {} of {}", now.action, now.place.name()),
                    draft.map(|draft| Draft { rationale: now.reason, ..draft }),
                )?;
            }
        }
        Ok(Plan {
            warnings,
            ..Command::Note([vec![fork.into()], proposals.events].concat()).into()
        })
    }

    /// Ids that were given out after the fork mean other skills on this side.
    fn carried(
        &self,
        (other, after): (&Context<'_>, Seq),
        skill: SkillId,
        place: &Place,
        versions: (Option<VersionHash>, Option<VersionHash>),
        note: &str,
    ) -> Result<Draft> {
        let shared = other.state.period_at(skill, after).map(|_| skill);
        let skill = shared.or(self.state.skill_for(place).map(|skill| skill.id));
        other.require_whole(versions.1)?;
        self.root_dir_of(place)?;
        let mut draft = self.draft(skill, place, versions, Origin::Cli)?;
        draft.evidence.push(Evidence { label: self.content.add_prose("note", note)?, file: None });
        Ok(draft)
    }
}
