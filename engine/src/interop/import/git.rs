//! Importing a skills folder's git history from before the ledger adopted it as a root.
//!
//! Each commit that changed the folder becomes one fact, with the versions that it changed. A
//! second import resumes where the first ended.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use evoledger_formats::message::{listed, quoted};
use evoledger_projections::{Action, Root};
use evoledger_schemas::outside::{ClaimKind, ClaimedVersion, FactImported, Lineage, Source};
use evoledger_schemas::{BlobHash, Event, Place, VersionHash};

use super::{FACTS_AT_ONCE, Imported, Skipped, SourcePosition, key_of, run_import};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Transaction, screen_version};
use crate::views::{Words, shortened};
use crate::worktree::{Commit, Ignore, Listing, Repo, Worktree};

/// What one record may make the importer hold in memory, and how many versions it may name.
const BYTES_AT_ONCE: u64 = 32 << 20;
const VERSIONS_AT_ONCE: usize = 4096;

/// A history to import.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct GitHistory {
    /// A repository, or a git bundle.
    pub repository: PathBuf,
    /// The skills folder, relative to the top of the repository. By default, the root's own path
    /// there.
    pub path: Option<String>,
    /// The root whose past it is. By default, the one at that path, or the only one.
    pub root: Option<String>,
    /// The last commit. By default, `HEAD`.
    pub revision: Option<String>,
    /// Whether it takes the place of any history that was imported for that root before.
    pub replace: bool,
}

impl GitHistory {
    /// The history of `repository`, with the default for every other setting.
    pub fn of(repository: impl Into<PathBuf>) -> Self {
        Self { repository: repository.into(), ..Self::default() }
    }
}

impl Project {
    /// Brings in a folder's first-parent history, up to when its root was adopted. The live set and
    /// the disk stay as they are.
    pub fn import_git(&self, history: &GitHistory, dry_run: bool) -> Result<Imported> {
        let repo = Repo::open(&self.absolute(&history.repository))?;
        repo.require_history()?;
        let last = repo.commit(history.revision.as_deref().unwrap_or("HEAD"))?;
        let commits = repo.commits(&["--first-parent", last.id.as_str()])?;
        run_import(self, dry_run, |transaction, result| {
            let folders = folders_to_import(&transaction.snapshot(), &repo, history)?;
            for folder in folders {
                Walk::new(&transaction.snapshot(), &repo, folder)?.run(
                    transaction,
                    &commits,
                    history.replace,
                    result,
                )?;
            }
            Ok(())
        })
    }

    /// The command that would import this project's own history, if its roots have any.
    pub fn importable_history(&self) -> Option<String> {
        let repo = Repo::open(&self.work_tree.as_ref()?.top).ok()?;
        let head = repo.commit("HEAD").ok()?;
        let listing = self
            .read(|snapshot| {
                Worktree::new(snapshot).list_commit(
                    &repo,
                    Some(&head.id),
                    &Worktree::new(snapshot).roots_in(&repo),
                )
            })
            .ok()?;
        let here =
            Some(self.display_path(self.dir())).filter(|_| !self.env.cwd.starts_with(self.dir()));
        (!listing.skills.is_empty())
            .then(|| format!("evoledger import git {}", quoted(here.unwrap_or(".".into()))))
    }
}

/// The roots to import for, each with its folder in the repository.
fn folders_to_import(
    snapshot: &Snapshot<'_>,
    repo: &Repo,
    history: &GitHistory,
) -> Result<Vec<(Root, String)>> {
    let named = history.root.as_deref().map(|root| snapshot.find_root(root)).transpose()?;
    let mut inside = Worktree::new(snapshot).roots_in(repo);
    inside.retain(|(root, _)| named.is_none_or(|named| named == *root));
    let Some(path) = history.path.as_deref() else {
        let none = || {
            Error::input(
                ErrorCode::InvalidInput,
                "no tracked root is in that repository",
                "name its skills folder with --path DIR",
            )
        };
        return Some(
            inside.into_iter().map(|(root, path)| (root.clone(), path)).collect::<Vec<_>>(),
        )
        .filter(|all| !all.is_empty())
        .ok_or_else(none);
    };
    let path =
        repo.name_of(path.as_ref()).filter(|_| path.starts_with('/')).unwrap_or(path.to_owned());
    let path =
        path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
    let roots: Vec<_> = snapshot.state.roots().collect();
    let there = inside.iter().find(|(_, inside)| *inside == path).map(|(root, _)| *root);
    let alike = roots.iter().copied().find(|root| root.path.as_str() == path);
    let root = named
        .or(there)
        .or(alike)
        .or(roots.first().copied().filter(|_| roots.len() == 1))
        .ok_or_else(|| match &roots[..] {
            [] => Error::input(
                ErrorCode::NotFound,
                "no root is tracked, so there is none to import this history for",
                "add one with `evoledger root add PATH`; an empty folder will do",
            ),
            _ => Error::input(
                ErrorCode::Ambiguous,
                format!(
                    "{path} could be the past of any of {}",
                    listed(roots.iter().map(|root| &root.name))
                ),
                "name one with --root NAME",
            ),
        })?;
    Ok(vec![(root.clone(), path)])
}

/// One folder's history, as far as it has been read.
struct Walk<'a> {
    repo: &'a Repo,
    root: Root,
    path: String,
    ignore: Ignore,
    listing: Listing,
    versions: BTreeMap<Place, VersionHash>,
    is_first: bool,
    reported: BTreeSet<(String, String)>,
}

impl<'a> Walk<'a> {
    fn new(snapshot: &Snapshot<'_>, repo: &'a Repo, (root, path): (Root, String)) -> Result<Self> {
        let ignore = Ignore::of_committed(snapshot.state.ignore())?;
        let (listing, versions, reported) = Default::default();
        Ok(Self { repo, root, path, ignore, listing, versions, is_first: true, reported })
    }

    /// Records the commits from before the root's adoption that are not imported yet, and warns if
    /// later commits changed the folder.
    fn run(
        mut self,
        transaction: &mut Transaction<'_>,
        all: &[Commit],
        replace: bool,
        result: &mut Imported,
    ) -> Result<()> {
        let snapshot = transaction.snapshot();
        let (commits, later) = all.split_at(Worktree::new(&snapshot).before_adoption(
            self.repo,
            &all.iter().collect::<Vec<_>>(),
            &self.root,
        )?);
        let start = self.resume(&snapshot, all, replace, result)?;
        let mut trees = commits
            .last()
            .map(|last| self.list(&snapshot, last))
            .transpose()?
            .unwrap_or_default()
            .trees;
        let mut unimported = 0;
        for commit in later {
            let now = self.list(&snapshot, commit)?.trees;
            unimported += usize::from(std::mem::replace(&mut trees, now) != trees);
        }
        drop(snapshot);
        let mut waiting = commits.iter().enumerate().skip(start).peekable();
        while waiting.peek().is_some() {
            let plan = {
                let snapshot = &transaction.snapshot();
                let mut events = Vec::<Event>::new();
                let mut bytes = 0;
                let mut versions = 0;
                while let Some((index, commit)) = waiting.next_if(|_| {
                    events.len() < FACTS_AT_ONCE
                        && bytes < BYTES_AT_ONCE
                        && versions < VERSIONS_AT_ONCE
                }) {
                    snapshot.project.env.report("reading commits", index + 1, Some(commits.len()));
                    let fact = self.step(snapshot, commit, &mut bytes, &mut result.skipped)?;
                    versions += fact.as_ref().map_or(0, |fact| fact.versions.len());
                    events.extend(fact.map(Into::into));
                }
                Plan::of_all(events)
            };
            transaction.append(plan)?;
        }
        let folder = if self.path.is_empty() { "." } else { &self.path };
        if unimported > 0 {
            result.warnings.push(format!(
                "{unimported} of the commits to {folder} came after it was adopted, and are left \
                 out; `evoledger audit --against-git` holds those against the record"
            ));
        } else if self.is_first {
            let message = format!("no commit of that history has a folder called {folder}");
            return Err(Error::input(
                ErrorCode::NotFound,
                message,
                "give --path from the top of the repository",
            ));
        }
        Ok(())
    }

    /// Restores the walk to where an earlier import ended, and returns how many commits to skip.
    /// Fails if that import was of another history, unless `replace` is set.
    fn resume(
        &mut self,
        snapshot: &Snapshot<'_>,
        commits: &[Commit],
        replace: bool,
        result: &mut Imported,
    ) -> Result<usize> {
        let known = snapshot.state.commits(&self.root);
        let ids: Vec<_> =
            known.iter().filter_map(|fact| Some(&fact.claim.lineage.as_ref()?.commit)).collect();
        let Some(last) = known.last().zip(ids.last()) else { return Ok(0) };
        let index = commits.iter().rposition(|commit| commit.id == **last.1);
        let is_same = index.is_some() && last.0.claim.key == self.key(last.1.as_str());
        let is_ignore_same =
            snapshot.state.audit_from(known[0].seq).all(|row| row.action != Action::Ignore);
        if replace && !(is_same && is_ignore_same) {
            return Ok(0);
        }
        self.is_first = false;
        result.known += known.len();
        if index.is_none() && commits.last().is_some_and(|end| ids.contains(&&end.id)) {
            return Ok(commits.len());
        }
        let index = index.filter(|_| is_same).ok_or_else(|| {
            let message = format!(
                "another history has been imported for the root {}, up to commit {}",
                self.root.name,
                last.1.short()
            );
            Error::input(
                ErrorCode::AlreadyExists,
                message,
                "put this one in its place with --replace; the other stays in the log",
            )
        })?;
        for claimed in known.iter().flat_map(|fact| &fact.claim.versions) {
            self.set(&claimed.place, claimed.version);
        }
        self.listing = self.list(snapshot, &commits[index])?;
        Ok(index + 1)
    }

    fn key(&self, commit: &str) -> BlobHash {
        key_of(Source::Git, &format!("{commit}:{}", self.path))
    }

    /// Notes the version at `place`, and returns whether it differs from the one before.
    fn set(&mut self, place: &Place, version: Option<VersionHash>) -> bool {
        let old = match version {
            Some(version) => self.versions.insert(place.clone(), version),
            None => self.versions.remove(place),
        };
        old != version
    }

    /// Advances the walk by one commit. Returns the fact for that commit, or `None` if it did not
    /// change the folder. The size of what was read is added to `bytes`.
    fn step(
        &mut self,
        snapshot: &Snapshot<'_>,
        commit: &Commit,
        bytes: &mut u64,
        skipped: &mut Vec<Skipped>,
    ) -> Result<Option<FactImported>> {
        let mut listing = self.list(snapshot, commit)?;
        let places: Vec<_> = self.listing.differences(&listing).cloned().collect();
        if places.is_empty() && listing.trees == self.listing.trees {
            return Ok(None);
        }
        let mut versions = Vec::new();
        for place in places {
            let read = listing.skills.get(&place).map(|entry| {
                let read =
                    Worktree::new(snapshot).read_listed(self.repo, &place, entry, &self.ignore)?;
                read.0
                    .map_or(Ok(()), |it| screen_version(snapshot, &place, it, None))
                    .map(|()| read)
            });
            let version = match read.transpose() {
                Ok(read) => {
                    *bytes += read.map_or(0, |(_, size)| size);
                    read.and_then(|(version, _)| version)
                }
                Err(error) if error.is(ErrorCode::GitFailed) => return Err(error),
                // An earlier version must not pass for this one, so the skill counts as absent.
                Err(error) => {
                    listing
                        .passed_over
                        .push((format!("{}/{}", self.path, place.path), error.to_string()));
                    None
                }
            };
            versions.extend(self.set(&place, version).then_some(ClaimedVersion { place, version }));
        }
        for (path, why) in
            listing.passed_over.drain(..).filter(|fault| self.reported.insert(fault.clone()))
        {
            skipped.push(SourcePosition(format!("{}:{path}", commit.id.short()), None).skip(why));
        }
        self.listing = listing;
        let words = Words {
            author: Some(commit.author.clone()),
            message: Some(shortened(&commit.message)),
            ..Words::default()
        };
        let lineage = Lineage {
            root: self.root.name.clone(),
            commit: commit.id.clone(),
            first: std::mem::take(&mut self.is_first),
        };
        Ok(Some(FactImported {
            source: Source::Git,
            kind: ClaimKind::Commit,
            key: self.key(commit.id.as_str()),
            at: Some(commit.at),
            lineage: Some(lineage),
            versions,
            candidate: None,
            words: snapshot.content.add_document(&words)?,
            file: None,
        }))
    }

    fn list(&self, snapshot: &Snapshot<'_>, commit: &Commit) -> Result<Listing> {
        Worktree::new(snapshot).list_commit(
            self.repo,
            Some(&commit.id),
            &[(&self.root, self.path.clone())],
        )
    }
}
