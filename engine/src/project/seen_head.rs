//! The last head that this user saw, so that a shortened or rewritten log does not go unnoticed.
//!
//! It is kept with the keys, out of reach of whoever can write to the project.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use evoledger_ledger::Durability;
use evoledger_projections::State;
use evoledger_schemas::{BlobHash, RecordHash, Seq};

use super::Project;
use super::catch_up::Access;
use super::location::ledger_in;
use crate::error::{Error, ErrorCode};

/// What this user remembers of a ledger, and of the place where it is.
#[derive(Clone)]
pub(crate) struct SeenHead {
    head: Option<(Seq, RecordHash)>,
    /// The log's digest there.
    digest: Option<[u8; 32]>,
    ledger_here: Option<RecordHash>,
}

impl SeenHead {
    fn parse(head: &str, here: &str) -> Self {
        let mut words = head.split_whitespace();
        let head = words
            .next()
            .zip(words.next())
            .and_then(|(seq, hash)| Some((Seq(seq.parse().ok()?), hash.parse().ok()?)));
        let digest = words.next().and_then(|digits| hex::decode(digits).ok()?.try_into().ok());
        Self { head, digest, ledger_here: here.trim().parse().ok() }
    }

    /// How the log differs from what was seen.
    pub(crate) fn loss(&self, state: &State) -> Option<Error> {
        let head = state.head()?;
        let message = match (self.ledger_here.filter(|ledger| *ledger != head.ledger), self.head) {
            (Some(ledger), _) => {
                format!("another ledger has taken the place of {}", ledger.short())
            }
            (_, Some((seq, hash))) if state.hash(seq) == Some(hash) => return None,
            (_, Some((seq, _))) if seq > head.seq => {
                format!("the log ends at seq {}, and you have seen it reach seq {seq}", head.seq)
            }
            (_, Some((seq, _))) => {
                format!("seq {seq} is not the record that you saw there")
            }
            _ => return None,
        };
        let hint = "restore it from a full copy; on a shared ledger, run `evoledger share` there\nif \
                    this is an older copy, or to go on with it as it is, add --accept-head";
        Some(Error::integrity(ErrorCode::HeadChanged, message).with_hint(hint))
    }
}

impl Project {
    fn memory_files(&self, ledger: RecordHash) -> [PathBuf; 2] {
        let here = BlobHash::of(self.ledger_dir.as_os_str().as_encoded_bytes());
        [ledger.to_string(), format!("at-{}", here.short())]
            .map(|name| self.env.config("heads").join(name))
    }

    /// What this user's caches are sealed with. A user who has nowhere to keep it has no cache.
    pub(crate) fn cache_secret(&self) -> Option<[u8; 32]> {
        let (dir, path) = (self.env.config("heads"), self.env.config("heads/secret"));
        let read = || fs::read(&path).ok()?.try_into().ok();
        read().or_else(|| {
            fs::create_dir_all(&dir).ok()?;
            let mut file = tempfile::NamedTempFile::new_in(&dir).ok()?;
            file.write_all(&self.env.random::<32>().ok()?).ok()?;
            // If another process has just made one, both use that.
            if let Err(taken) = file.persist_noclobber(&path)
                && read().is_none()
            {
                taken.file.persist(&path).ok()?;
            }
            read()
        })
    }

    pub(crate) fn memory_of(&self, ledger: RecordHash) -> SeenHead {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let [head, here] = self.memory_files(ledger).map(read);
        SeenHead::parse(&head, &here)
    }

    /// What this user had seen by the time that the log was fetched, or else by now.
    pub(crate) fn recall(&self, state: &State) -> SeenHead {
        let at_fetch = self.shared_branch().and_then(|shared| shared.memory_at_fetch());
        let now = || state.head().map(|head| self.memory_of(head.ledger));
        at_fetch.or_else(now).unwrap_or_else(|| SeenHead::parse("", ""))
    }

    /// The same, for a command that has yet to read the log.
    pub(crate) fn recall_before_replay(&self) -> Option<SeenHead> {
        let at_fetch = self.shared_branch().and_then(|shared| shared.memory_at_fetch());
        at_fetch.or_else(|| Some(self.memory_of(ledger_in(&*self.store).ok()??)))
    }

    /// How far this user has checked the signatures of the ledger that is here, and its digest there.
    pub(crate) fn checked_before(&self) -> Option<(Seq, [u8; 32])> {
        let [file, _] = self.memory_files(ledger_in(&*self.store).ok()??);
        let memory = SeenHead::parse(&fs::read_to_string(file).ok()?, "");
        Some((memory.head?.0, memory.digest?))
    }

    /// No command fails for this: a reader may have nowhere to write.
    pub(crate) fn remember(&self, state: &State, known: &SeenHead, access: Access) {
        // A forbidden record may rightly be taken off again.
        let Some(head) =
            state.head().filter(|_| state.forbidden().is_empty() && !state.is_damaged())
        else {
            return;
        };
        let [of_ledger, of_place] = self.memory_files(head.ledger);
        let now = self.memory_of(head.ledger);
        let is_overtaken =
            now.head != known.head && now.head.is_some_and(|(seq, _)| seq > head.seq);
        // A record that a power cut could still take would later look as if it had been cut off.
        if (now.head, now.digest) != (Some((head.seq, head.hash)), Some(head.digest))
            && !is_overtaken
            && self.store.settle().is_ok()
        {
            let line = format!("{} {} {}\n", head.seq, head.hash, hex::encode(head.digest));
            if let Err(error) = Durability::Unsynced.replace(&of_ledger, line.as_bytes())
                && access == Access::Write
            {
                (self.env.warn)(&format!(
                    "{error}, so you would not be told if the log were cut short later"
                ));
            }
        }
        if known.ledger_here != Some(head.ledger) {
            let _ =
                Durability::Unsynced.replace(&of_place, format!("{}\n", head.ledger).as_bytes());
        }
    }
}
