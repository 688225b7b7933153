//! The last head that this user saw, so that a shortened or rewritten log does not go unnoticed.
//!
//! It is kept with the keys, out of reach of whoever can write to the project.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use evoledger_ledger::{Address, Durability};
use evoledger_projections::State;
use evoledger_schemas::{BlobHash, RecordHash, Seq};

use super::catch_up::Access;
use super::location::ledger_in;
use super::{Project, real_path};
use crate::error::{Error, ErrorCode};

/// What this user remembers of a ledger, and of the place where it is.
#[derive(Clone)]
pub(crate) struct SeenHead {
    /// The position and hash of the last record that the user saw.
    head: Option<(Seq, RecordHash)>,
    /// The log's digest at that record.
    digest: Option<[u8; 32]>,
    /// The id of the ledger that the user last saw in this directory.
    ledger_here: Option<RecordHash>,
}

impl SeenHead {
    /// Returns an error if the log has lost or changed the remembered head, or is another ledger.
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

    fn parse(head: &str, here: &str) -> Self {
        let mut words = head.split_whitespace();
        let head = words
            .next()
            .zip(words.next())
            .and_then(|(seq, hash)| Some((Seq(seq.parse().ok()?), hash.parse().ok()?)));
        let digest = words.next().and_then(|digits| hex::decode(digits).ok()?.try_into().ok());
        Self { head, digest, ledger_here: here.trim().parse().ok() }
    }
}

impl Project {
    /// Returns the secret that seals this user's caches and orders their replays, and makes it on first
    /// use. A user who has
    /// nowhere to keep it gets `None`, and has no cache.
    pub(crate) fn own_secret(&self) -> Option<[u8; 32]> {
        let dir = self.env.config("heads");
        let path = self.env.config("heads/secret");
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

    /// Reads what this user last saw of `ledger`.
    pub(crate) fn load_seen_head(&self, ledger: RecordHash) -> SeenHead {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let [head, here] = self.memory_files(ledger).map(read);
        SeenHead::parse(&head, &here)
    }

    /// What this user had seen by the time that the log was fetched, or else by now.
    pub(crate) fn recall(&self, state: &State) -> SeenHead {
        let at_fetch = self.shared_branch().and_then(|shared| shared.memory_at_fetch());
        let now = || state.head().map(|head| self.load_seen_head(head.ledger));
        at_fetch.or_else(now).unwrap_or_else(|| SeenHead::parse("", ""))
    }

    /// Like [`Self::recall`], for a command that has not folded the log yet. It takes the ledger's
    /// id from the first record.
    pub(crate) fn recall_before_replay(&self) -> Option<SeenHead> {
        let at_fetch = self.shared_branch().and_then(|shared| shared.memory_at_fetch());
        at_fetch.or_else(|| Some(self.load_seen_head(ledger_in(&*self.store).ok()??)))
    }

    /// Returns the record up to which this user has checked this ledger's signatures, with the
    /// log's digest at that record.
    pub(crate) fn checked_before(&self) -> Option<(Seq, [u8; 32])> {
        let [file, _] = self.memory_files(ledger_in(&*self.store).ok()??);
        let memory = SeenHead::parse(&fs::read_to_string(file).ok()?, "");
        Some((memory.head?.0, memory.digest?))
    }

    /// Saves the state's head as the last one that this user saw. `known` is what was remembered
    /// when the command began. A failure to save fails no command, since a reader may have nowhere
    /// to write.
    pub(crate) fn remember(&self, state: &State, known: &SeenHead, access: Access) {
        // A forbidden record may rightly be taken off again.
        let Some(head) =
            state.head().filter(|_| state.forbidden().is_empty() && !state.is_damaged())
        else {
            return;
        };
        // Reading a backup must not make this user forget how far the ledger itself has come.
        let is_named_folder =
            self.env.ledger.as_ref().is_some_and(|it| Address::is_path(&it.to_string_lossy()));
        let is_elsewhere =
            is_named_folder && !real_path(&self.env.cwd).starts_with(real_path(self.dir()));
        if is_elsewhere && access != Access::Write && known.loss(state).is_some() {
            return (self.env.warn)(
                "to go on from this copy for good, run `evoledger sync --accept-head` on it",
            );
        }
        let [of_ledger, of_place] = self.memory_files(head.ledger);
        let now = self.load_seen_head(head.ledger);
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

    /// Returns the paths of two files: one holds the last head seen of `ledger`, and the other the
    /// id of the ledger last seen in this directory.
    fn memory_files(&self, ledger: RecordHash) -> [PathBuf; 2] {
        let here = BlobHash::of(self.ledger_dir.as_os_str().as_encoded_bytes());
        [ledger.to_string(), format!("at-{}", here.short())]
            .map(|name| self.env.config("heads").join(name))
    }
}
