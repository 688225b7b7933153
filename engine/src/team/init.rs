//! Starts a ledger. Its first record names the founder as admin, sets the ignore list, and adopts
//! the skills that are on disk.

use evoledger_formats::message::listed;

use std::path::PathBuf;

use evoledger_ledger::FileStore;
use evoledger_projections::State;
use evoledger_schemas::payload::{IgnoreSet, LedgerCreated, MemberAdded, Role};

use super::roots::{NewRoot, adoption_events, find_adoptions};
use crate::error::{Error, ErrorCode, Result};
use crate::project::{
    Environment, Identity, KeyFile, Keyring, Location, Project, Snapshot, address_in,
    hide_from_git, ledger_in, named_ledger_dir, no_log, real_path,
};
use crate::transaction::{Plan, Receipt, Request, Signing, screen_versions};
use crate::views::left_out_warnings;
use crate::worktree::{FoundRoots, Ignore, Worktree, default_ignore, is_one_whole};

/// How to start a ledger.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Init {
    /// The directories to track. With none, the project is searched for them.
    pub roots: Vec<PathBuf>,
    /// The first member's name.
    pub name: Option<String>,
    /// Their OpenSSH Ed25519 key, or its public half if ssh-agent holds it. By default, one is made.
    pub key: Option<PathBuf>,
    /// Patterns to ignore besides the usual ones.
    pub ignore: Vec<String>,
}

impl Project {
    /// Starts a ledger, makes a key if the user has none, and adopts the skills where they are.
    pub fn init(env: Environment, init: &Init) -> Result<(Self, Receipt)> {
        let ledger_dir = named_ledger_dir(&env);
        let address = address_in(env.ledger.as_deref(), &env)?;
        let here = Self::at(env, &ledger_dir);
        let project = here.clone().located(&here.folder, address)?;
        require_no_ledger(&project)?;
        let found = match &init.roots[..] {
            [] => Worktree::new(&Snapshot::new(&project, &State::default())).find_roots(),
            given => FoundRoots { roots: given.to_vec(), left: Vec::new() },
        };
        let left = listed(found.left.iter().map(|path| project.display_path(path)));
        if found.roots.is_empty() {
            let message =
                format!("no skills were found; looked in {}", FoundRoots::places_searched());
            let seen = if left.is_empty() { left } else { format!("; there are some in {left}") };
            let hint = format!(
                "name their folder with `evoledger init PATH`, and an empty one will do{seen}"
            );
            return Err(Error::input(ErrorCode::NotFound, message, hint));
        }
        let is_whole =
            is_one_whole(project.dir()) && found.roots.iter().any(|it| it == project.dir());
        let roots: Vec<_> = found.roots.into_iter().map(NewRoot::at).collect();
        let mut receipt = start_ledger(&project, init, &roots)?;
        receipt.warnings.extend((!left.is_empty()).then(|| {
            format!("found, and not tracked: {left}; track one with `evoledger root add PATH`")
        }));
        receipt.warnings.extend(is_whole.then(|| {
            "this project is itself one skill or plugin, so a change to any of its files needs a decision; keep drafts outside it, and leave out what no agent uses with `evoledger ignore add PATTERN`".into()
        }));
        Ok((project, receipt))
    }
}

/// Writes the first record, in a store that has none.
pub(crate) fn start_ledger(project: &Project, init: &Init, roots: &[NewRoot]) -> Result<Receipt> {
    let keyring = Keyring::new(&project.env);
    let name = keyring.founder(init.name.as_deref())?;
    if [&project.ledger_dir, &project.folder]
        .iter()
        .any(|dir| real_path(keyring.dir()).starts_with(dir))
    {
        let message = "private keys would be kept inside the ledger, which is meant to be shared";
        return Err(Error::input(
            ErrorCode::InvalidInput,
            message,
            "set EVOLEDGER_HOME to another directory",
        ));
    }
    let mut ignore = default_ignore();
    ignore.extend(init.ignore.iter().filter(|p| !default_ignore().contains(p)).cloned());
    // A dry run first, so that bad input leaves neither a ledger nor a key behind.
    let empty = State::default();
    let trial = Snapshot::new(project, &empty);
    let ignore_list = Ignore::new(&ignore)?;
    let adoptions = find_adoptions(&Worktree::ignoring(&trial, ignore_list.clone()), roots)?.0;
    screen_versions(&trial, adoptions.iter().flat_map(|(_, skills)| skills))?;
    let (key, is_new) = match &init.key {
        Some(path) => (KeyFile::read(&project.absolute(path))?, false),
        None => keyring.load_or_create(&name)?,
    };
    key.signer(&project.env)?;
    let identity = Identity {
        key: if init.key.is_some() { keyring.adopt(&name, &key)? } else { key },
        name: name.clone(),
    };
    if project.ledger_dir == project.folder {
        hide_from_git(&project.folder, project.env.durability())?;
    }
    project.store.create()?;
    let request =
        Request::new(project, "init")?.signed_by(Signing::Founder(identity.clone().into()));
    let mut receipt = request.write(project, |snapshot| {
        if snapshot.state.head().is_some() {
            return Err(ledger_exists(project));
        }
        let (roots, warnings) =
            find_adoptions(&Worktree::ignoring(snapshot, ignore_list.clone()), roots)?;
        let founder = MemberAdded {
            name: name.clone(),
            key: identity.key.public,
            roles: vec![Role::Admin],
            owner: None,
            reason: None,
        };
        let ignore = IgnoreSet { patterns: ignore.clone(), reason: None };
        let mut events = vec![LedgerCreated {}.into(), founder.into(), ignore.into()];
        events.extend(adoption_events(snapshot.state, roots));
        Ok(Plan { events, warnings, ..Plan::default() })
    })?;
    project.point_here(receipt.ledger)?;
    receipt.warnings.extend(left_out_warnings(project));
    receipt.warnings.extend(is_new.then_some(&identity.key.path).map(|path| {
        format!("your new key is {}; back it up, as nothing else can sign for you", path.display())
    }));
    Ok(receipt)
}

fn ledger_exists(project: &Project) -> Error {
    let hint = "see it with `evoledger status`, or track more with `evoledger root add PATH`";
    Error::input(
        ErrorCode::AlreadyExists,
        format!("{} is a ledger already", project.describe_location()),
        hint,
    )
}

/// Fails if the project has a ledger already, or the remains of one, in any location.
fn require_no_ledger(project: &Project) -> Result<()> {
    let files = Project::at(project.env.clone(), &project.ledger_dir);
    if let Some(clone) = project.is_empty_in_git().then(|| project.on_fetched_branch()).flatten() {
        return Err(ledger_exists(&clone));
    } else if let Location::Branch(_) = project.location {
        project.fetch()?;
        return Err(if project.is_empty() {
            project.not_shared_yet()
        } else {
            ledger_exists(project)
        });
    } else if !files.is_empty() {
        return Err(ledger_exists(&files));
    } else if !FileStore::exists(&project.ledger_dir) && !files.store.list_blobs()?.is_empty() {
        return Err(no_log(&project.ledger_dir));
    } else if let Location::Database(_) = project.location {
        project.store.create()?;
        if ledger_in(&*project.store)?.is_some() {
            return Err(ledger_exists(project));
        }
        project.require_ledger(None)?;
    }
    Ok(())
}
