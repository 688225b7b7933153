//! Fetches a draft from someone else's git repository, without running anything in it.
//!
//! One commit is fetched into a bare repository, and its files are read as objects. So no hook, filter
//! or submodule of that repository comes into play.

use std::path::{Path, PathBuf};
use std::time::Duration;

use evoledger_formats::message::{listed, quoted};
use evoledger_formats::plugin::PLUGIN_MARKS;
use evoledger_ledger::git::{self, without_credentials};
use evoledger_ledger::{Durability, IoContext};
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::{Form, Manifest, Node, Place, RelPath, is_main_file};
use tempfile::TempDir;

use super::repo::Repo;
use super::search::listed_folder;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Snapshot, check_path, real_path, scratch_dir};
use crate::worktree::{Ignore, Worktree, materialise, name_of_whole};

const TIMEOUT: Duration = Duration::from_secs(300);
/// Git's other transports can run a command that the address names.
const PROTOCOLS: &str = "https:http:ssh:git:file";

/// A skill or a plugin in a git repository.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RemoteDraft {
    /// The repository's address.
    pub url: String,
    /// A branch, a tag or a whole commit id. By default, the repository's `HEAD`.
    pub git_ref: Option<String>,
    /// The folder in the repository. By default, its top or its only skill.
    pub path: Option<String>,
}

impl RemoteDraft {
    /// The draft that `text` names, if that is a repository's address and not a path. The address of a
    /// folder's page on a forge, such as `https://HOST/OWNER/NAME/tree/REF/PATH`, gives all three parts.
    pub fn at(text: &str) -> Option<Self> {
        let is_scp =
            text.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
        if !is_scp && !text.contains("://") {
            return None;
        }
        let parts: Vec<_> = text.split('/').collect();
        Some(match &parts[..] {
            ["https:", _, _, _, _, "tree", git_ref, path @ ..] => Self {
                url: parts[..5].join("/"),
                git_ref: Some((*git_ref).to_owned()),
                path: Some(path.join("/")),
            },
            _ => Self { url: text.to_owned(), ..Self::default() },
        })
    }
}

/// A remote draft's files, which last as long as this value.
pub(crate) struct Fetched {
    pub(crate) dir: PathBuf,
    pub(crate) manifest: Manifest,
    /// Exactly where they came from, for the record.
    pub(crate) provenance: String,
    _scratch: TempDir,
}

/// Fetches a draft. If it has no path, `skill` picks one of the repository's skills by name.
pub(crate) fn fetch_draft(
    snapshot: &Snapshot<'_>,
    draft: &RemoteDraft,
    skill: Option<&str>,
) -> Result<Fetched> {
    let scratch = scratch_dir()?;
    let shown = without_credentials(&draft.url);
    let git_ref = draft.git_ref.as_deref().unwrap_or("HEAD");
    let repo = fetch(&scratch.path().join("git"), &draft.url, git_ref).map_err(|error| {
        let hint = "check the address, and that --ref is a branch, a tag or a whole commit id";
        error.within(format!("cannot fetch {git_ref} from {shown}")).with_hint(hint)
    })?;
    let commit = repo.commit("FETCH_HEAD")?.id;
    let (path, tree) = choose_folder(&repo, &commit, draft.path.as_deref(), skill)?;

    let place = Place { root: "draft".parse()?, path: "draft".parse()?, form: Form::Folder };
    let ignore = Ignore::of_committed(snapshot.state.ignore())?;
    let listed = listed_folder(&repo, &commit, &path, &tree, &repo.entries(&tree)?)?;
    let (version, _) = Worktree::new(snapshot).read_listed(&repo, &place, &listed, &ignore)?;
    let manifest = snapshot.content.manifest(version)?;
    // On disk such a link would be followed, and would bring in a file of this machine.
    let is_linked_main = |(file, node): &(&RelPath, &Node)| {
        is_main_file(file.file_name()) && matches!(node, Node::Link(_))
    };
    if let Some((link, _)) = manifest.entries().iter().find(is_linked_main) {
        let message = format!("{link} in {shown} is a link");
        return Err(Error::input(
            ErrorCode::InvalidInput,
            message,
            "give the folder that has the file itself",
        ));
    }
    check_path(&path)?;
    let unnamed = scratch.path().join(".draft");
    materialise(
        &snapshot.content,
        &manifest,
        Form::Folder,
        (scratch.path(), ".draft"),
        None,
        Durability::Unsynced,
    )?;

    // A folder's name is the skill's, and the top of a repository has only the name that it declares.
    let name = Path::new(&path)
        .file_name()
        .map_or_else(|| name_of_whole(&unnamed).to_string().into(), ToOwned::to_owned);
    let dir = scratch.path().join("drafts").join(name);
    Durability::Unsynced.create_dirs(&scratch.path().join("drafts"))?;
    Durability::Unsynced.rename(&unnamed, &dir).while_trying("move", &unnamed)?;
    let folder = if path.is_empty() { "." } else { &path };
    let provenance =
        format!("Fetched from {shown} at {git_ref} (commit {commit}), folder {folder}");
    Ok(Fetched { dir: real_path(&dir), manifest, provenance, _scratch: scratch })
}

/// Fetches one commit, without its history, into a new bare repository at `dir`.
fn fetch(dir: &Path, url: &str, git_ref: &str) -> Result<Repo> {
    Durability::Unsynced.create_dirs(dir)?;
    git::output(git::command(dir).args(["init", "--quiet", "--bare", "--template="]))?;
    let mut fetch = git::command(dir);
    fetch.env("GIT_ALLOW_PROTOCOL", PROTOCOLS);
    fetch.args([
        "fetch",
        "--quiet",
        "--depth=1",
        "--no-tags",
        "--no-recurse-submodules",
        "--",
        url,
        git_ref,
    ]);
    git::fetch(&mut fetch, TIMEOUT)?;
    Repo::open(dir)
}

/// Returns the path and the tree of the skill or plugin that is meant.
fn choose_folder(
    repo: &Repo,
    commit: &CommitId,
    path: Option<&str>,
    skill: Option<&str>,
) -> Result<(String, String)> {
    let files = repo.run(&["ls-tree", "-r", "-z", "--name-only", commit.as_str()])?;
    let mut folders: Vec<_> = files.split('\0').filter_map(folder_marked_by).collect();
    folders.sort_unstable();
    folders.dedup();
    let wanted = path.map(|path| {
        let parts = folder_marked_by(path).unwrap_or(path).split('/');
        parts.filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
    });
    let named: Vec<_> =
        folders.iter().copied().filter(|folder| folder.rsplit('/').next() == skill).collect();
    let chosen = match (wanted.as_deref(), &named[..], &folders[..]) {
        (Some(wanted), ..) => Some(wanted).filter(|wanted| folders.contains(wanted)),
        (None, [only], _) | (None, [], [only @ ""]) => Some(*only),
        (None, [], [only] | [only @ "", ..]) if skill.is_none() => Some(*only),
        _ => None,
    };
    let tree = chosen.map(|folder| repo.find(commit, folder)).transpose()?.flatten();
    chosen.map(str::to_owned).zip(tree.map(|tree| tree.id)).ok_or_else(|| {
        let (code, message) = match (&wanted, folders.is_empty()) {
            (_, true) => (ErrorCode::NotFound, "that commit has no skill or plugin".into()),
            (Some(wanted), _) => {
                (ErrorCode::NotFound, format!("that commit has no skill or plugin at {wanted}"))
            }
            (None, _) if let Some(skill) = skill.filter(|_| named.is_empty()) => {
                (ErrorCode::NotFound, format!("that commit has no folder called {skill}"))
            }
            (None, _) => (ErrorCode::Ambiguous, "that commit has several skills".to_owned()),
        };
        let choices = listed(
            folders.iter().map(|folder| quoted(if folder.is_empty() { "." } else { folder })),
        );
        let hint = if folders.is_empty() {
            "check --ref".into()
        } else {
            format!("choose with --path: {choices}")
        };
        Error::input(code, message, hint)
    })
}

/// The folder that `file` makes a skill or a plugin, if it does.
fn folder_marked_by(file: &str) -> Option<&str> {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    let of_plugin = |mark: &&str| {
        let folder = file.strip_suffix(mark)?;
        folder.strip_suffix('/').or(folder.is_empty().then_some(""))
    };
    is_main_file(name).then_some(folder).or_else(|| PLUGIN_MARKS.iter().find_map(of_plugin))
}
