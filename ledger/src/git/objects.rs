//! Reading many objects through one `git cat-file`.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::program::unusable;
use crate::Error;

/// A reader of a repository's trees and files.
pub struct Objects(RefCell<CatFile>);

/// A running `git cat-file --batch`.
struct CatFile {
    child: Child,
    reader: BufReader<ChildStdout>,
}

/// A tree or a file that was found.
pub struct Object {
    /// The object's id.
    pub id: String,
    /// Whether the object is a tree. If not, it is a file.
    pub is_tree: bool,
    /// The object's size in bytes.
    pub size: u64,
}

/// What a name in a tree stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Another tree.
    Folder,
    /// A regular file.
    File {
        /// Whether it is executable.
        exec: bool,
    },
    /// A symbolic link.
    Link,
    /// A commit of another repository.
    Submodule,
}

/// The object that a name in a tree refers to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// What kind of object it is.
    pub kind: Kind,
    /// The object's id.
    pub id: String,
}

/// An entry of a tree, with its name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedEntry {
    /// The entry's name. One that is not UTF-8 is an `Err`, with its bytes escaped for a message.
    pub name: Result<String, String>,
    /// The object that the name refers to.
    pub entry: Entry,
}

impl Objects {
    /// Starts reading with `git`, which has no subcommand yet.
    pub fn open(mut git: Command) -> Result<Self, Error> {
        git.args(["cat-file", "--batch", "--follow-symlinks"]);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = git.spawn().map_err(unusable)?;
        let out = child.stdout.take().ok_or_else(|| unusable("it has no output"))?;
        Ok(Self(RefCell::new(CatFile { child, reader: BufReader::new(out) })))
    }

    /// Copies an object to `out`, unless it has more than `limit` bytes. Links inside the
    /// repository are followed, and one that leads anywhere else counts as missing.
    pub fn copy(
        &self,
        name: &str,
        limit: u64,
        out: &mut dyn Write,
    ) -> Result<Option<Object>, Error> {
        if name.contains(['\n', '\r']) {
            return Ok(None);
        }
        let CatFile { child, reader } = &mut *self.0.borrow_mut();
        let input = child.stdin.as_mut().ok_or_else(|| unusable("it has no input"))?;
        input.write_all(format!("{name}\n").as_bytes()).map_err(unusable)?;
        let mut header = String::new();
        reader.read_line(&mut header).map_err(unusable)?;
        let words: Vec<_> = header.split_whitespace().collect();
        let size: u64 = match words.last() {
            Some(&"missing" | &"submodule") => return Ok(None),
            last => last
                .and_then(|size| size.parse().ok())
                .ok_or_else(|| unusable(format!("{name} is damaged")))?,
        };
        let object = match words[..] {
            [id, kind @ ("tree" | "blob"), _] => {
                Some(Object { id: id.to_owned(), is_tree: kind == "tree", size })
            }
            _ => None,
        };
        let out = if object.is_some() && size <= limit { out } else { &mut io::sink() };
        io::copy(&mut reader.take(size), out)
            .and_then(|_| reader.read_exact(&mut [0]))
            .map_err(unusable)?;
        Ok(object)
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Waiting closes git's input, which makes it exit.
        let _ = self.0.get_mut().child.wait();
    }
}

/// Parses the bytes of a tree. `id` is the tree's own id, whose length is that of every id in it.
pub fn entries(id: &str, mut tree: &[u8]) -> Vec<NamedEntry> {
    let mut entries = Vec::new();
    while let Some(end) = memchr::memchr(0, tree) {
        let Some((entry_id, rest)) = tree[end + 1..].split_at_checked(id.len() / 2) else { break };
        let (mode, name) =
            tree[..end].split_at(memchr::memchr(b' ', &tree[..end]).map_or(0, |space| space + 1));
        let kind = match mode {
            b"40000 " | b"040000 " => Kind::Folder,
            b"120000 " => Kind::Link,
            b"160000 " => Kind::Submodule,
            _ => Kind::File { exec: mode == b"100755 " },
        };
        let name = String::from_utf8(name.to_vec()).map_err(|_| name.escape_ascii().to_string());
        entries.push(NamedEntry { name, entry: Entry { kind, id: hex::encode(entry_id) } });
        tree = rest;
    }
    entries
}
