//! What a commit of the ledger's branch holds: `log/SEQ.jsonl` and `blobs/ab/cdef…`.
//!
//! It holds only what it adds. Git walks the whole tree of the last commit at every push and fetch,
//! so a tree with the whole ledger would make each append slower than the one before. It also means
//! that no later commit can take anything away.

use std::io::{self, BufWriter, Write};
use std::process::{ChildStdin, Stdio};

use evoledger_schemas::{BlobHash, RecordHash, Seq, limits};

use super::program::{gist, unusable};
use super::{Branch, Kind, Objects, entries};
use crate::Error;

/// After this many bytes of records, a new file begins. Forges refuse very large ones.
const LOG_FILE_BYTES: usize = 16 << 20;
const README: &str = "\
This branch is an evoledger ledger. Each commit holds only the records and files that it adds.
Read it with `evoledger log` in any clone. Do not merge, rebase, squash or delete it.
";

/// The files of one commit, by their objects' ids. Anything that does not fit the layout is left out.
#[derive(Default)]
pub(super) struct Files {
    pub(super) logs: Vec<String>,
    pub(super) blobs: Vec<(BlobHash, String)>,
}

/// An object's bytes, unless it is larger than anything that is ever written.
pub(super) fn read(objects: &Objects, id: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let found = objects.copy(id, limits::FILE_BYTES, &mut bytes)?;
    found.map(|_| bytes).ok_or_else(|| unusable(format!("it lacks the object {id}")))
}

/// The entries of a tree that are folders, or else those that are regular files.
fn list(objects: &Objects, tree: &str, folders: bool) -> Result<Vec<(String, String)>, Error> {
    let kind = if folders { Kind::Folder } else { Kind::File { exec: false } };
    let all = entries(tree, &read(objects, tree)?).into_iter();
    let wanted = all.filter(|(_, entry)| entry.kind == kind);
    Ok(wanted.filter_map(|(name, entry)| Some((name.ok()?, entry.id))).collect())
}

impl Files {
    pub(super) fn of(objects: &Objects, tree: &str) -> Result<Self, Error> {
        let mut files = Self::default();
        for (name, id) in list(objects, tree, true)? {
            if name == "log" {
                files.logs.extend(list(objects, &id, false)?.into_iter().map(|(_, id)| id));
            } else if name == "blobs" {
                let folders = list(objects, &id, true)?;
                for (start, id) in folders.iter().filter(|(start, _)| start.len() == 2) {
                    let named = |(rest, id)| Some((format!("{start}{rest}").parse().ok()?, id));
                    files.blobs.extend(list(objects, id, false)?.into_iter().filter_map(named));
                }
            }
        }
        Ok(files)
    }
}

/// Makes a commit with these blobs, and these lines from `first` on. Returns its id.
pub(super) fn commit(
    branch: &Branch,
    (ledger, parent): (RecordHash, Option<&str>),
    (first, lines): (Seq, impl Iterator<Item = Result<Vec<u8>, Error>>),
    blobs: impl Iterator<Item = Result<Vec<u8>, Error>>,
) -> Result<String, Error> {
    branch.free_anchor();
    let mut git = branch.git();
    git.args(["fast-import", "--quiet", "--force", "--done", "--date-format=now"]);
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = git.spawn().map_err(unusable)?;
    let input = child.stdin.take().ok_or_else(|| unusable("it has no input"))?;
    let mut stream = Stream(BufWriter::new(input));
    let message = format!("Append from seq {first} [skip ci]\n\nLedger: {ledger}\n");
    let write = || {
        stream.begin(&branch.anchor, parent, &message).map_err(unusable)?;
        let (mut start, mut log) = (first.0, Vec::new());
        let mut lines = (first.0..).zip(lines).peekable();
        while let Some((seq, line)) = lines.next() {
            log.extend(line?);
            log.push(b'\n');
            if log.len() >= LOG_FILE_BYTES || lines.peek().is_none() {
                stream.file(&format!("log/{start:012}.jsonl"), &log).map_err(unusable)?;
                (start, log) = (seq + 1, Vec::new());
            }
        }
        for blob in blobs {
            let blob = blob?;
            let digits = BlobHash::of(&blob).to_string();
            let path = format!("blobs/{}/{}", &digits[..2], &digits[2..]);
            stream.file(&path, &blob).map_err(unusable)?;
        }
        stream.end().map_err(unusable)
    };
    let written = write();
    let ended = child.wait_with_output().map_err(unusable)?;
    match written {
        Ok(()) if ended.status.success() => {
            Ok(String::from_utf8_lossy(&ended.stdout).trim().into())
        }
        Ok(()) | Err(Error::Git(..)) => {
            Err(unusable(gist(&String::from_utf8_lossy(&ended.stderr))))
        }
        Err(error) => Err(error),
    }
}

/// The input of `git fast-import`.
struct Stream(BufWriter<ChildStdin>);

impl Stream {
    fn begin(&mut self, anchor: &str, parent: Option<&str>, message: &str) -> io::Result<()> {
        // The records name their signers. The commit proves nothing, so it names nobody.
        let committer = "evoledger <evoledger@example.invalid>";
        writeln!(self.0, "reset {anchor}\ncommit {anchor}\nmark :1\ncommitter {committer} now")?;
        self.data(message.as_bytes())?;
        parent.iter().try_for_each(|parent| writeln!(self.0, "from {parent}\ndeleteall"))?;
        self.file("README.md", README.as_bytes())
    }

    fn file(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        writeln!(self.0, "M 100644 inline {path}")?;
        self.data(bytes)
    }

    fn data(&mut self, bytes: &[u8]) -> io::Result<()> {
        writeln!(self.0, "data {}", bytes.len())?;
        self.0.write_all(bytes)?;
        writeln!(self.0)
    }

    fn end(mut self) -> io::Result<()> {
        writeln!(self.0, "\nget-mark :1\ndone")?;
        self.0.flush()
    }
}
