//! A repository, read through git's plumbing, which runs no hook, filter or pager and fetches nothing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use evoledger_ledger::git::{self, NamedEntry, Object, Objects};
use evoledger_ledger::platform;
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{Timestamp, limits};
use tempfile::TempDir;

use crate::error::{Error, ErrorCode, Result};
use crate::project::{real_path, scratch_dir};

pub(crate) struct Repo {
    /// The top of its work tree, or the repository itself if it has none.
    top: PathBuf,
    objects: Objects,
    /// The trees that were read lately. One commit shares most of its trees with the next.
    trees: RefCell<Trees>,
    /// Where a bundle was unpacked.
    _unpacked: Option<TempDir>,
}

/// Trees by their ids, and how many entries they have in all.
#[derive(Default)]
struct Trees {
    by_id: HashMap<String, Rc<[NamedEntry]>>,
    entries: usize,
}

/// How many entries of trees are remembered before all are forgotten.
const REMEMBERED_ENTRIES: usize = 200_000;

#[derive(Debug, Clone)]
pub(crate) struct Commit {
    pub(crate) id: CommitId,
    /// The committer's date.
    pub(crate) at: Timestamp,
    pub(crate) author: String,
    pub(crate) message: String,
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
        let top = real_path(&platform::path_from_git(top.strip_suffix(b"\n").unwrap_or(&top)));
        Ok(Self {
            objects: Objects::open(git(&top))?,
            trees: RefCell::default(),
            top,
            _unpacked: unpacked,
        })
    }

    pub(crate) fn run(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&output(git(&self.top).args(args))?).into_owned())
    }

    /// What git calls an absolute path, if that is in the work tree. The top is the empty path.
    pub(crate) fn name_of(&self, path: &Path) -> Option<String> {
        let is_plain =
            |inner: &&Path| inner.components().all(|part| matches!(part, Component::Normal(_)));
        let real = real_path(path);
        let inner = path
            .strip_prefix(&self.top)
            .ok()
            .filter(is_plain)
            .or(real.strip_prefix(&self.top).ok())?;
        platform::recorded_name(&inner.components().collect::<PathBuf>()).map(String::from)
    }

    pub(crate) fn is_shallow(&self) -> Result<bool> {
        Ok(self.run(&["rev-parse", "--is-shallow-repository"])?.trim() == "true")
    }

    /// Fails on a shallow clone, whose oldest commit would be credited with all that came before
    /// it.
    pub(crate) fn require_history(&self) -> Result<()> {
        let hint = "run `git fetch --unshallow`; in a job, check out with fetch-depth: 0";
        if self.is_shallow()? {
            Err(Error::input(
                ErrorCode::GitFailed,
                "the clone is shallow, so it lacks the history",
                hint,
            ))
        } else {
            Ok(())
        }
    }

    /// Resolves a revision, such as a branch or a hash, to its commit.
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
            Error::input(ErrorCode::NotFound, format!("git has no commit called {revision}"), hint)
        })
    }

    pub(crate) fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<CommitId> {
        let base = self
            .run(&["merge-base", a.as_str(), b.as_str()])
            .ok()
            .and_then(|id| id.trim().parse().ok());
        base.ok_or_else(|| {
            let message = format!("{} and {} have no commit in common here", a.short(), b.short());
            Error::input(
                ErrorCode::NotFound,
                message,
                "fetch the whole history; in a job, check out with fetch-depth: 0",
            )
        })
    }

    /// Whether `later` is `earlier`, or comes after it.
    pub(crate) fn leads_to(&self, earlier: &CommitId, later: &str) -> bool {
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

    /// See [`Objects::copy`].
    pub(crate) fn copy(
        &self,
        name: &str,
        limit: u64,
        out: &mut dyn Write,
    ) -> Result<Option<Object>> {
        Ok(self.objects.copy(name, limit, out)?)
    }

    /// Returns the entries of a tree object. An entry whose name is not UTF-8 has an `Err` as its
    /// name.
    pub(crate) fn entries(&self, tree: &str) -> Result<Rc<[NamedEntry]>> {
        let mut trees = self.trees.borrow_mut();
        if let Some(entries) = trees.by_id.get(tree) {
            return Ok(Rc::clone(entries));
        } else if trees.entries > REMEMBERED_ENTRIES {
            *trees = Trees::default();
        }
        let entries: Rc<[_]> = git::entries(tree, &self.read(tree)?).into();
        trees.entries += entries.len();
        trees.by_id.insert(tree.to_owned(), Rc::clone(&entries));
        Ok(entries)
    }

    /// Looks up the object at `path` in a commit, without reading its bytes.
    pub(crate) fn find(&self, commit: &CommitId, path: &str) -> Result<Option<Object>> {
        self.copy(&format!("{commit}:{path}"), 0, &mut io::sink())
    }

    /// Returns the bytes of an object. Fails if it is missing or too large.
    pub(super) fn read(&self, id: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self.copy(id, limits::FILE_BYTES, &mut bytes)? {
            Some(object) if object.size <= limits::FILE_BYTES => Ok(bytes),
            Some(_) => Err(Error::input(
                ErrorCode::TooLarge,
                format!("it is larger than the limit of {} MiB", limits::FILE_BYTES >> 20),
                "ignore it with `evoledger ignore add PATTERN`",
            )),
            None => Err(Error::input(
                ErrorCode::GitFailed,
                format!("cannot read from git: it lacks the object {id}"),
                "use a whole clone, made without --filter",
            )),
        }
    }
}

/// Whether git ignores a path from `top`, by any of its rules, and does not track it.
pub(crate) fn is_ignored_by_git(top: &Path, path: &Path) -> bool {
    let mut ask = git::command(top);
    ask.args(["--no-literal-pathspecs", "check-ignore", "--quiet", "--"]);
    git::output(ask.arg(pathspec(path))).is_ok()
}

/// Names a path from the top of a working tree, which may be empty, in a git command.
pub(crate) fn pathspec(path: &Path) -> String {
    format!("./{}", platform::with_slashes(path))
}

/// Returns a git command that cannot fetch anything.
fn git(dir: &Path) -> Command {
    let mut git = git::command(dir);
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
    git
}

fn output(git: &mut Command) -> Result<Vec<u8>> {
    Ok(git::output(git)?)
}
