//! Finding the two logs of a fork: in git's index, in one file that has both, or in another copy.

use std::fs;
use std::path::Path;

use evoledger_ledger::{Durability, FileStore, open_alone};
use evoledger_schemas::{RecordHash, Seq};

use super::{LOG, no_fork};
use crate::git::Repo;
use crate::{Error, Project, Result};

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
        let shared = shared(&ours, &theirs);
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

    /// Our log and theirs, and where their blobs are if git has not brought those.
    pub(super) fn sides(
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

    pub(super) fn is_pushed(&self, log: &[u8]) -> bool {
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

pub(super) fn lines(log: &[u8]) -> impl Iterator<Item = &[u8]> {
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

/// How many records two logs begin with alike.
pub(super) fn shared(ours: &[u8], theirs: &[u8]) -> usize {
    lines(ours).zip(lines(theirs)).take_while(|(ours, theirs)| ours == theirs).count()
}
