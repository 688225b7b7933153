//! Checking a pull request's branch before it is merged. It needs no key and records nothing.
//!
//! The branch is judged by the ledger that its base names, so it cannot choose its own policy.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use evoledger_formats::evals::EvalFiles;
use evoledger_formats::message::listed;
use evoledger_ledger::IoContext;
use evoledger_ledger::git::{Kind, NamedEntry};
use evoledger_projections::MergeApprovers;
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::payload::Role;

use super::outcome::Review;
use super::review::ChangedSkills;
use crate::audit::{Anchors, verify_state};
use crate::error::{Error, Result};
use crate::project::{Pointer, Project, address_in, check_path, ledger_in_folder, scratch_dir};
use crate::transaction::{Request, Transaction};
use crate::views::{Loading, untracked_plugins};
use crate::worktree::{Loaded, Repo, Worktree};

impl Project {
    /// Returns how merging `HEAD` into `base` would be judged, given enough approvers. Nothing is
    /// written.
    ///
    /// Each file in `evidence` is for the changed skill that the file or its folder is named after,
    /// or for the only changed skill. `SKILL=FILE` names the skill explicitly.
    pub fn check_branch(&self, base: &str, evidence: &EvalFiles) -> Result<Review> {
        let repo = Repo::open(self.dir())?;
        let scratch = scratch_dir()?;
        let target = repo.commit(base)?.id;
        let head = repo.commit("HEAD")?.id;
        let fork = repo.merge_base(&target, &head)?;
        let mut env = self.env.clone();
        // Use a scratch config folder, so that the heads this user has seen on other branches
        // neither affect the check nor are changed by it.
        env.config_dir = scratch.path().join("config");
        let mut project = Self::at(env, &self.folder);
        let mut objections = Vec::new();
        // The base says which ledger judges. Whatever the branch names is never connected to.
        let mut folder = self.folder.clone();
        if let Some(path) = repo.name_of(&self.folder) {
            let [of_base, of_fork] = ["base", "fork"].map(|name| scratch.path().join(name));
            if unpack_folder(&repo, &target, &path, &of_base)? {
                unpack_folder(&repo, &fork, &path, &of_fork)?;
                objections.extend(is_repointed(self, &of_fork).then(|| {
                    format!(
                        "the branch changes {path}/, which only the main branch may; take that out \
                         with `git restore --source {} --staged --worktree {path}`",
                        fork.short()
                    )
                }));
                folder = of_base;
            }
        }
        project = project.located(&folder, address_in(self.env.ledger.as_deref(), &self.env)?)?;
        if !project.is_shared() && project.is_empty() {
            project = project.on_fetched_branch().unwrap_or(project);
        }
        let (_, state) = verify_state(&project, &Anchors::default())?;
        let job = state.members().find(|member| member.roles.contains(&Role::Ci));
        let signer = job
            .or(state.members().find(|member| member.is_person()))
            .ok_or_else(Error::inconsistent)?;
        let signer = (signer.name.clone(), signer.key);
        let has_job = job.is_some();
        let mut request = Request::of_several();
        let transaction = &mut Transaction::dry_run(&project, &mut request, state, signer);
        let mut edits = ChangedSkills::between(&transaction.snapshot(), &repo, Some(&fork), &head)?;
        edits.read_evidence(&transaction.snapshot(), evidence)?;
        edits.submit(transaction, "A pull request.")?;
        let snapshot = transaction.snapshot();
        let (_, skills) = edits.judge(
            &snapshot,
            MergeApprovers { reviewers: u32::MAX, self_approved: false },
            snapshot.content.add_prose("reason", "Approved.")?,
        )?;
        let worktree = Worktree::new(&snapshot);
        let loading = Loading::of(&worktree, &worktree.survey()?.0)?;
        let changed = ChangedFiles::between(&repo, &fork, &head)?;
        let strays = loading.unowned().filter(|(file, _)| changed.touch(&repo, file));
        for place in strays.filter_map(|(_, place)| place).collect::<BTreeSet<_>>() {
            let what =
                format!("an agent loads {place}, which lies where no version is put on record");
            if worktree.is_ignored_by_choice(&place)? {
                edits.warnings.push(what);
            } else {
                objections.push(format!("{what}; move it out of the root"));
            }
        }
        edits.warnings.extend(loading.untracked_folders(|file| changed.touch(&repo, file)));
        edits.warnings.extend(untracked_plugins(&worktree)?);
        let roots = worktree.roots_in(&repo);
        let dirty = uncommitted_files(
            &repo,
            &roots
                .iter()
                .map(|(_, path)| if path.is_empty() { "." } else { path })
                .collect::<Vec<_>>(),
        )?;
        if !dirty.is_empty() {
            edits.warnings.push(format!(
                "only commits are checked, and these are not committed: {}",
                listed(dirty)
            ));
        }
        if !has_job && !skills.is_empty() {
            let warning = "no member could record the merge; add one with `evoledger member add \
                           ci --role ci`";
            edits.warnings.push(warning.into());
        }
        edits.warnings.iter().for_each(|warning| (self.env.warn)(warning));
        Ok(Review::new(Some(&fork), &head, objections, skills))
    }
}

/// The paths that differ between two commits.
struct ChangedFiles(BTreeSet<PathBuf>);

impl ChangedFiles {
    fn between(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Self> {
        let options = ["diff-tree", "-r", "-z", "--name-only", "--no-renames"];
        let changed = repo.run(&[&options[..], &[from.as_str(), to.as_str()]].concat())?;
        Ok(Self(changed.split_terminator('\0').map(PathBuf::from).collect()))
    }

    /// Whether one is in the skill or plugin of a loaded file, or is a link on the agent's way to it.
    fn touch(&self, repo: &Repo, file: &Loaded) -> bool {
        let is_changed_link = |link: &Path| {
            let folder = link.parent().and_then(|folder| repo.name_of(folder));
            folder
                .zip(link.file_name())
                .is_some_and(|(folder, name)| self.0.contains(&Path::new(&folder).join(name)))
        };
        let whole = repo.name_of(file.whole());
        whole.is_some_and(|whole| self.0.iter().any(|path| path.starts_with(&whole)))
            || file.reached.ancestors().filter(|path| path.is_symlink()).any(is_changed_link)
    }
}

/// Whether `.evoledger/` names another ledger or place than its copy in `before` does. Moving a
/// committed ledger out of the working tree, or adding a first pointer, changes neither.
fn is_repointed(project: &Project, before: &Path) -> bool {
    let log = |dir: &Path| fs::read(dir.join("log.jsonl")).ok();
    match (Pointer::read(before).ok().flatten(), Pointer::read(&project.folder).ok().flatten()) {
        (Some(old), new) => new != Some(old),
        (None, Some(new)) => ledger_in_folder(before).is_some_and(|id| id != new.ledger()),
        (None, None) => log(before) != log(&project.folder),
    }
}

/// Returns the files under `paths` that have uncommitted changes.
fn uncommitted_files(repo: &Repo, paths: &[&str]) -> Result<Vec<String>> {
    let status =
        repo.run(&[&["status", "--porcelain", "--no-renames", "-z", "--"], paths].concat())?;
    Ok(status.split('\0').filter_map(|entry| Some(entry.get(3..)?.to_owned())).collect())
}

/// Writes the plain files of the folder `path` in `commit` to `to`. Returns whether the commit
/// has that folder.
fn unpack_folder(repo: &Repo, commit: &CommitId, path: &str, to: &Path) -> Result<bool> {
    let Some(tree) = repo.find(commit, path)?.filter(|found| found.is_tree) else {
        return Ok(false);
    };
    let mut waiting = vec![(to.to_owned(), tree.id)];
    while let Some((dir, tree)) = waiting.pop() {
        fs::create_dir_all(&dir).while_trying("create", &dir)?;
        for NamedEntry { name, entry } in repo.entries(&tree)?.iter().cloned() {
            let Some(name) = name.ok().filter(|name| !name.starts_with('.') && !name.contains('/'))
            else {
                continue;
            };
            check_path(&name)?;
            let path = dir.join(name);
            match entry.kind {
                Kind::Folder => waiting.push((path, entry.id)),
                Kind::File { .. } => drop(repo.copy(
                    &entry.id,
                    u64::MAX,
                    &mut File::create(&path).while_trying("write", &path)?,
                )?),
                Kind::Link | Kind::Submodule => {}
            }
        }
    }
    Ok(true)
}
