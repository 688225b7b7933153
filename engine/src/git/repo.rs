//! A repository, read through git's plumbing, which runs no hook, filter or pager and fetches nothing.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{Timestamp, limits};
use tempfile::TempDir;

use crate::disk::{resolve, scratch_dir};
use crate::{Error, Result};

pub(crate) struct Repo {
    /// The top of its work tree, or the repository itself if it has none.
    top: PathBuf,
    objects: RefCell<(Child, BufReader<ChildStdout>)>,
    /// Where a bundle was unpacked.
    _unpacked: Option<TempDir>,
}

#[derive(Debug, Clone)]
pub(crate) struct Commit {
    pub(crate) id: CommitId,
    /// The committer's date.
    pub(crate) at: Timestamp,
    pub(crate) author: String,
    pub(crate) message: String,
}

pub(super) struct Object {
    pub(super) id: String,
    pub(super) is_tree: bool,
    pub(super) size: u64,
}

fn git(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(dir).args([
        "--no-replace-objects",
        "--no-optional-locks",
        "--literal-pathspecs",
    ]);
    git.args(["-c", "core.fsmonitor=false"])
        .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
    // Inside a hook, these would name another repository than the one that is meant.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(name);
    }
    git.stdin(Stdio::null());
    git
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::input(
        "git_failed",
        format!("cannot read from git: {error}"),
        "check that git is installed, and run `git fsck`",
    )
}

fn output(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output().map_err(unusable)?;
    let why = String::from_utf8_lossy(&output.stderr);
    let why = why
        .lines()
        .find(|line| !line.starts_with("hint:"))
        .unwrap_or("it failed")
        .trim_start_matches("fatal: ");
    if output.status.success() { Ok(output.stdout) } else { Err(unusable(why)) }
}

impl Repo {
    /// The repository that `path` is in, or the bundle that it is.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let unpacked = path.is_file().then(scratch_dir).transpose()?;
        if let Some(dir) = &unpacked {
            let mut clone = git(dir.path());
            clone.env("GIT_ALLOW_PROTOCOL", "file").args([
                "clone",
                "--quiet",
                "--bare",
                "--template=",
                "--",
            ]);
            output(clone.arg(path).arg(".")).map_err(|error| {
                error.with_hint("give a repository, or a file from `git bundle create`")
            })?;
        }
        let dir = unpacked.as_ref().map_or(path, TempDir::path);
        let ask = |what| output(git(dir).args(["rev-parse", what]));
        let top = ask("--show-toplevel").or_else(|_| ask("--absolute-git-dir"));
        let top = top.map_err(|error| {
            error.within(path.display()).with_hint("this needs git, and a git repository")
        })?;
        let top = resolve(Path::new(OsStr::from_bytes(top.strip_suffix(b"\n").unwrap_or(&top))));
        let mut reader = git(&top);
        reader
            .args(["cat-file", "--batch", "--follow-symlinks"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = reader.stderr(Stdio::null()).spawn().map_err(unusable)?;
        let out =
            child.stdout.take().map(BufReader::new).ok_or_else(|| unusable("it has no output"))?;
        Ok(Self { top, objects: RefCell::new((child, out)), _unpacked: unpacked })
    }

    /// Whether `dir` may be in a repository. It costs far less than asking git.
    pub(crate) fn is_around(dir: &Path) -> bool {
        dir.ancestors().any(|dir| dir.join(".git").exists())
    }

    pub(super) fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&output(git(&self.top).args(args))?).into_owned())
    }

    /// What git calls an absolute path, if that is in the work tree. The top is the empty path.
    pub(crate) fn name_of(&self, path: &Path) -> Option<String> {
        let is_plain =
            |inner: &&Path| inner.components().all(|part| matches!(part, Component::Normal(_)));
        let real = resolve(path);
        let inner = path
            .strip_prefix(&self.top)
            .ok()
            .filter(is_plain)
            .or(real.strip_prefix(&self.top).ok())?;
        Some(inner.components().collect::<PathBuf>().to_str()?.to_owned())
    }

    pub(crate) fn is_shallow(&self) -> Result<bool> {
        Ok(self.run(&["rev-parse", "--is-shallow-repository"])?.trim() == "true")
    }

    /// A shallow clone would credit its oldest commit with all that came before.
    pub(crate) fn require_history(&self) -> Result<()> {
        let hint = "run `git fetch --unshallow`; in a job, check out with fetch-depth: 0";
        if self.is_shallow()? {
            Err(Error::input("git_failed", "the clone is shallow, so it lacks the history", hint))
        } else {
            Ok(())
        }
    }

    pub(crate) fn commit(&self, revision: &str) -> Result<Commit> {
        let id = self.run(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        let commit = id.ok().map(|id| self.commits(&["--max-count=1", id.trim()])).transpose()?;
        commit.and_then(|mut commit| commit.pop()).ok_or_else(|| {
            let hint = "check its spelling, and fetch it; in a job, check out with fetch-depth: 0";
            Error::input("not_found", format!("git has no commit called {revision}"), hint)
        })
    }

    pub(super) fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<CommitId> {
        let base = self
            .run(&["merge-base", a.as_str(), b.as_str()])
            .ok()
            .and_then(|id| id.trim().parse().ok());
        base.ok_or_else(|| {
            let message = format!("{} and {} have no commit in common here", a.short(), b.short());
            Error::input(
                "not_found",
                message,
                "fetch the whole history; in a job, check out with fetch-depth: 0",
            )
        })
    }

    /// Whether `later` is `earlier`, or comes after it.
    pub(super) fn leads_to(&self, earlier: &CommitId, later: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", earlier.as_str(), later]).is_ok()
    }

    /// The commits that `rev-list` gives, oldest first.
    pub(crate) fn commits(&self, which: &[&str]) -> Result<Vec<Commit>> {
        let format = "--format=%x00%H%x00%ct%x00%an <%ae>%x00%B%x00";
        let text = self.run(
            &[&["rev-list", "--reverse", "--encoding=UTF-8", format], which, &["--"]].concat(),
        )?;
        let fields: Vec<_> = text.split('\0').collect();
        let commit = |[_, id, time, author, message]: &[&str; 5]| {
            let at = Timestamp::from_millis(
                time.parse::<i64>().unwrap_or_default().saturating_mul(1000),
            );
            Ok(Commit {
                id: id.parse()?,
                at,
                author: (*author).to_owned(),
                message: message.trim().to_owned(),
            })
        };
        fields.as_chunks().0.iter().map(commit).collect()
    }

    /// Copies an object to `out`, unless it has more than `limit` bytes. Links inside the repository
    /// are followed, and one that leads anywhere else is nothing.
    pub(super) fn copy(
        &self,
        name: &str,
        limit: u64,
        out: &mut dyn Write,
    ) -> Result<Option<Object>> {
        if name.contains(['\n', '\r']) {
            return Ok(None);
        }
        let (child, reader) = &mut *self.objects.borrow_mut();
        let mut header = String::new();
        child
            .stdin
            .as_mut()
            .ok_or_else(|| unusable("it has no input"))?
            .write_all(format!("{name}\n").as_bytes())
            .map_err(unusable)?;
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

    pub(super) fn find(&self, commit: &CommitId, path: &str) -> Result<Option<Object>> {
        self.copy(&format!("{commit}:{path}"), 0, &mut io::sink())
    }

    /// An object that must be there.
    pub(super) fn read(&self, id: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.copy(id, limits::FILE_BYTES, &mut bytes)? {
            Some(object) if object.size <= limits::FILE_BYTES => Ok(bytes),
            Some(_) => Err(Error::input(
                "too_large",
                format!("it is larger than the limit of {} MiB", limits::FILE_BYTES >> 20),
                "ignore it with `evoledger ignore add PATTERN`",
            )),
            None => Err(unusable(format!("it lacks the object {id}"))
                .with_hint("use a whole clone, made without --filter")),
        }
    }
}

impl Drop for Repo {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.objects.get_mut().0.wait();
    }
}
