//! What a commit of the ledger's branch holds: `layout`, `log/SEQ.jsonl` and `blobs/ab/cdef…`.
//!
//! A commit holds only what it adds. Git walks the whole tree of the last commit at every push and
//! fetch, so a tree with the whole ledger would make each append slower than the one before. It
//! also means that no later commit can take anything away.
//!
//! Each commit repeats the `layout` file of the one before, and only the last commit's is read. So
//! if someone pushes a wrong one, an ordinary commit mends it, even where force-pushes are
//! forbidden.

use std::io::{self, BufWriter, Write};
use std::process::{ChildStdin, Stdio};

use evoledger_schemas::{BlobHash, RecordHash, Seq, limits};

use super::program::{summarise, unusable};
use super::{Branch, Kind, Objects, entries};
use crate::{Error, layout};

/// After this many bytes of records, a new file begins. Forges refuse very large ones.
const LOG_FILE_BYTES: usize = 16 << 20;
const README: &str = "\
This branch is an evoledger ledger. Each commit holds only the records and files that it adds.
Read it with `evoledger log` in any clone. Do not merge, rebase, squash or delete it.
";

/// The files of one commit, by their objects' ids. Anything that does not fit the layout is left
/// out.
#[derive(Default)]
pub(super) struct Files {
    pub(super) logs: Vec<String>,
    pub(super) blobs: Vec<BlobFile>,
}

/// A file under `blobs/`.
pub(super) struct BlobFile {
    /// The hash that the file's path claims for it.
    pub(super) hash: BlobHash,
    pub(super) id: String,
}

/// A file or a folder in a tree.
struct Child {
    name: String,
    id: String,
}

const REGULAR_FILE: Kind = Kind::File { exec: false };

/// Reads an object. One that is larger than anything evoledger writes is returned as empty.
pub(super) fn read(objects: &Objects, id: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let found = objects.copy(id, limits::FILE_BYTES, &mut bytes)?;
    found.map(|_| bytes).ok_or_else(|| unusable(format!("it lacks the object {id}")))
}

/// Lists the entries of a tree that are of this kind.
fn list(objects: &Objects, tree: &str, kind: Kind) -> Result<Vec<Child>, Error> {
    let all = entries(tree, &read(objects, tree)?).into_iter();
    let wanted = all.filter(|named| named.entry.kind == kind);
    Ok(wanted
        .filter_map(|named| Some(Child { name: named.name.ok()?, id: named.entry.id }))
        .collect())
}

impl Files {
    /// Lists the files of the commit that has this tree.
    pub(super) fn of(objects: &Objects, tree: &str) -> Result<Self, Error> {
        let mut files = Self::default();
        for folder in list(objects, tree, Kind::Folder)? {
            if folder.name == "log" {
                let logs = list(objects, &folder.id, REGULAR_FILE)?;
                files.logs.extend(logs.into_iter().map(|file| file.id));
            } else if folder.name == "blobs" {
                files.add_blobs(objects, &folder.id)?;
            }
        }
        Ok(files)
    }

    fn add_blobs(&mut self, objects: &Objects, blobs_tree: &str) -> Result<(), Error> {
        let folders = list(objects, blobs_tree, Kind::Folder)?;
        for folder in folders.iter().filter(|folder| folder.name.len() == 2) {
            for file in list(objects, &folder.id, REGULAR_FILE)? {
                if let Ok(hash) = format!("{}{}", folder.name, file.name).parse() {
                    self.blobs.push(BlobFile { hash, id: file.id });
                }
            }
        }
        Ok(())
    }
}

/// Fails if the commit with this tree states a later layout. Returns whether it states one at all.
/// A `layout` file that holds no version is ignored, like anything else that does not belong.
pub(super) fn check_layout(branch: &Branch, objects: &Objects, tree: &str) -> Result<bool, Error> {
    let mut contents = Vec::new();
    objects.copy(&format!("{tree}:{}", layout::FILE_NAME), layout::FILE_BYTES, &mut contents)?;
    let Some(version) = layout::parse(&contents) else { return Ok(false) };
    layout::require_supported(version, branch.name())?;
    Ok(true)
}

/// Describes a commit that is to be made, apart from its records and blobs.
pub(super) struct NewCommit<'a> {
    pub(super) ledger: RecordHash,
    pub(super) parent: Option<&'a str>,
    /// The position of the commit's first record.
    pub(super) first_seq: Seq,
    pub(super) has_layout_file: bool,
}

/// Makes a commit with these lines of the log and these blobs. Returns its id.
pub(super) fn create(
    branch: &Branch,
    commit: NewCommit<'_>,
    lines: impl Iterator<Item = Result<Vec<u8>, Error>>,
    blobs: impl Iterator<Item = Result<Vec<u8>, Error>>,
) -> Result<String, Error> {
    let NewCommit { ledger, parent, first_seq, has_layout_file } = commit;
    branch.remove_stale_anchor_lock();
    let mut git = branch.git();
    git.args(["fast-import", "--quiet", "--force", "--done", "--date-format=now"]);
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = git.spawn().map_err(unusable)?;
    let input = child.stdin.take().ok_or_else(|| unusable("it has no input"))?;
    let mut stream = Stream(BufWriter::new(input));
    let message = format!("Append from seq {first_seq} [skip ci]\n\nLedger: {ledger}\n");
    let write = || {
        stream.begin(&branch.anchor, parent, &message).map_err(unusable)?;
        if has_layout_file {
            stream.file(layout::FILE_NAME, layout::file_contents().as_bytes()).map_err(unusable)?;
        }
        let mut start = first_seq.0;
        let mut log = Vec::new();
        let mut lines = (first_seq.0..).zip(lines).peekable();
        while let Some((seq, line)) = lines.next() {
            log.extend(line?);
            log.push(b'\n');
            if log.len() >= LOG_FILE_BYTES || lines.peek().is_none() {
                stream.file(&format!("log/{start:012}.jsonl"), &log).map_err(unusable)?;
                start = seq + 1;
                log.clear();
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
            Err(unusable(summarise(&String::from_utf8_lossy(&ended.stderr))))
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
        if let Some(parent) = parent {
            writeln!(self.0, "from {parent}\ndeleteall")?;
        }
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
