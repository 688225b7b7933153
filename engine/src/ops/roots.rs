//! Starting a ledger, and adding and removing roots.

use std::path::{Path, PathBuf};

use evoledger_ledger::FileStore;
use evoledger_projections::State;
use evoledger_schemas::Name;
use evoledger_schemas::payload::{MemberAdded, Role, RootAdded, RootRemoved};

use super::subject;
use crate::context::Context;
use crate::disk::{
    Ignore, default_ignore, default_root_name, main_file_in, personality_of, resolve, usual_roots,
};
use crate::keys::{Identity, KeyFile, Keyring};
use crate::location::{Location, address_in, hide_from_git, ledger_in};
use crate::project::{named_ledger_dir, no_log};
use crate::rules::{Adoption, Command};
use crate::write::Plan;
use crate::{Environment, Error, Project, Receipt, Result};

/// How to start a ledger.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Init {
    /// The directories to track. With none, the usual ones under the project are found.
    pub roots: Vec<PathBuf>,
    /// The first member's name.
    pub name: Option<String>,
    /// Their OpenSSH Ed25519 key, or its public half if ssh-agent holds it. By default, one is made.
    pub key: Option<PathBuf>,
    /// Patterns to ignore besides the usual ones.
    pub ignore: Vec<String>,
}

/// A directory to track.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewRoot {
    /// Where it is.
    pub path: PathBuf,
    /// What to call it. By default, a name is made from the path.
    pub name: Option<String>,
    /// The personality that it belongs to. By default it is shared, unless the path is like
    /// `personalities/NAME/skills`.
    pub personality: Option<String>,
    /// Why.
    pub reason: Option<String>,
}

impl NewRoot {
    /// The directory at `path`.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

impl Project {
    /// Starts a ledger, makes a key if the user has none, and adopts the skills where they are.
    pub fn init(env: Environment, init: &Init) -> Result<(Self, Receipt)> {
        let (ledger_dir, address) = (named_ledger_dir(&env), address_in(env.ledger.as_deref())?);
        let here = Self::at(env, &ledger_dir);
        let project = here.clone().located(&here.folder, address)?;
        project.require_no_ledger()?;
        let paths =
            if init.roots.is_empty() { usual_roots(project.dir()) } else { init.roots.clone() };
        let roots: Vec<_> = paths.into_iter().map(NewRoot::at).collect();
        project.start(init, &roots).map(|receipt| (project, receipt))
    }

    /// Writes the first record, in a store that has none.
    pub(crate) fn start(&self, init: &Init, roots: &[NewRoot]) -> Result<Receipt> {
        let keyring = Keyring::new(&self.env);
        let name = keyring.founder(init.name.as_deref())?;
        if [&self.ledger_dir, &self.folder]
            .iter()
            .any(|dir| resolve(keyring.dir()).starts_with(dir))
        {
            let message =
                "private keys would be kept inside the ledger, which is meant to be shared";
            return Err(Error::input(
                "invalid_input",
                message,
                "set EVOLEDGER_HOME to another directory",
            ));
        }
        let mut ignore = default_ignore();
        ignore.extend(init.ignore.iter().filter(|p| !default_ignore().contains(p)).cloned());
        // A dry run first, so that bad input leaves neither a ledger nor a key behind.
        let empty = State::default();
        let trial = Context::new(self, &empty);
        let adoptions = trial.ignoring(Ignore::new(&ignore)?).adoptions(roots)?.0;
        trial.screen_versions(adoptions.iter().flat_map(|(_, skills)| skills))?;
        let (key, is_new) = match &init.key {
            Some(path) => (KeyFile::read(&self.absolute(path))?, false),
            None => keyring.load_or_create(&name)?,
        };
        key.signer(&self.env)?;
        let identity = Identity {
            key: if init.key.is_some() { keyring.adopt(&name, &key)? } else { key },
            name: name.clone(),
        };
        if self.ledger_dir == self.folder {
            hide_from_git(&self.folder, self.env.durability())?;
        }
        self.store.create()?;
        let (identify, key) = (|_: &State| Ok(identity.clone()), identity.key.public);
        let mut receipt = self.write_as("init", identify, |context| {
            if context.state.head().is_some() {
                return Err(self.already_exists());
            }
            let (roots, warnings) = context.ignoring(Ignore::new(&ignore)?).adoptions(roots)?;
            let founder = MemberAdded {
                name: name.clone(),
                key,
                roles: vec![Role::Admin],
                owner: None,
                reason: None,
            };
            Ok(Plan { warnings, ..Command::Init { founder, ignore: ignore.clone(), roots }.into() })
        })?;
        self.point_here(receipt.ledger)?;
        receipt.warnings.extend(self.newly_left_out());
        receipt.warnings.extend(is_new.then_some(&identity.key.path).map(|path| {
            format!(
                "your new key is {}; back it up, as nothing else can sign for you",
                path.display()
            )
        }));
        Ok(receipt)
    }

    fn already_exists(&self) -> Error {
        let hint = "see it with `evoledger status`, or track more with `evoledger root add PATH`";
        Error::input("already_exists", format!("{} is a ledger already", self.whereabouts()), hint)
    }

    fn require_no_ledger(&self) -> Result<()> {
        let files = Self::at(self.env.clone(), &self.ledger_dir);
        if let Some(clone) = self.is_empty_in_git().then(|| self.on_fetched_branch()).flatten() {
            return Err(clone.already_exists());
        } else if let Location::Branch(_) = self.location {
            self.fetch()?;
            return Err(if self.is_empty() {
                self.not_shared_yet()
            } else {
                self.already_exists()
            });
        } else if !files.is_empty() {
            return Err(files.already_exists());
        } else if !FileStore::exists(&self.ledger_dir) && !files.store.list_blobs()?.is_empty() {
            return Err(no_log(&self.ledger_dir));
        } else if let Location::Database(_) = self.location {
            self.store.create()?;
            if ledger_in(&*self.store)?.is_some() {
                return Err(self.already_exists());
            }
            self.require_ledger(None)?;
        }
        Ok(())
    }

    /// Tracks one more directory, and adopts the skills in it.
    pub fn add_root(&self, root: &NewRoot) -> Result<Receipt> {
        let mut receipt = self.write(&subject("root add", [root.path.display()]), |context| {
            let (mut roots, warnings) = context.adoptions(std::slice::from_ref(root))?;
            let root = roots.pop().ok_or_else(|| {
                Error::input(
                    "already_exists",
                    warnings.join("; "),
                    "see the roots with `evoledger root`",
                )
            })?;
            Ok(Plan { warnings, ..Command::AddRoot(root).into() })
        })?;
        receipt.warnings.extend(self.newly_left_out());
        Ok(receipt)
    }

    /// Stops tracking a root. Its skills leave the live set, and their files stay where they are.
    pub fn remove_root(&self, root: &str, reason: Option<&str>) -> Result<Receipt> {
        self.write(&subject("root remove", [root]), |context| {
            let (root, reason) =
                (context.find_root(root)?.name.clone(), context.content.add_reason(reason)?);
            Ok(Command::RemoveRoot(RootRemoved { root, reason }).into())
        })
    }
}

impl Context<'_> {
    /// The roots to add, each with its skills, and warnings. A second path to one root is dropped.
    fn adoptions(&self, requests: &[NewRoot]) -> Result<(Vec<Adoption>, Vec<String>)> {
        let mut requests: Vec<_> =
            requests.iter().map(|r| (self.project.absolute(&r.path), r)).collect();
        requests.sort_by_key(|(path, _)| path.is_symlink());
        let tracked = self.state.roots().map(|root| Ok((root.name.clone(), self.root_dir(root)?)));
        let mut dirs: Vec<(Name, PathBuf)> = tracked.collect::<Result<_>>()?;
        let (already, mut roots, mut warnings) = (dirs.len(), Vec::new(), Vec::new());

        for (path, request) in requests {
            let real = resolve(&path);
            if let Some((name, _)) = dirs.iter().find(|(_, dir)| *dir == real) {
                warnings.push(format!(
                    "{} is tracked already, as the root {name}",
                    self.project.shown(&path)
                ));
                continue;
            }
            self.check_root(&path, &dirs)?;
            let root_path = self.project.root_path(&path)?;
            let taken = |name: &Name| dirs.iter().any(|(other, _)| other == name);
            let root = match &request.name {
                Some(name) => name.parse()?,
                None => default_root_name(&root_path, taken),
            };
            if taken(&root) {
                let message = format!("there is a root called {root} already");
                return Err(Error::input(
                    "already_exists",
                    message,
                    "choose another with --name NAME",
                ));
            }
            let personality = request.personality.as_deref().map(str::parse).transpose()?;
            let personality = personality.or_else(|| personality_of(&path));
            let reason = self.content.add_reason(request.reason.as_deref())?;
            dirs.push((root.clone(), real));
            roots.push((RootAdded { root, path: root_path, personality, reason }, Vec::new()));
        }

        let discovery = self.discover(&dirs[already..])?;
        warnings.extend(discovery.warnings);
        for (done, found) in (1..).zip(&discovery.skills) {
            self.project.env.report("reading skills", done, Some(discovery.skills.len()));
            if let Some((_, skills)) =
                roots.iter_mut().find(|(added, _)| added.root == found.place.root)
                && let Some(tree) = self.scan(&found.real, &found.place)?
            {
                let version = self.content.add_tree(&tree);
                warnings.extend(self.warnings(&found.place, version)?);
                skills.push((found.place.clone(), version));
            }
        }
        Ok((roots, warnings))
    }

    fn check_root(&self, path: &Path, others: &[(Name, PathBuf)]) -> Result<()> {
        let (real, shown) = (resolve(path), self.project.shown(path));
        let overlap =
            others.iter().find(|(_, dir)| dir.starts_with(&real) || real.starts_with(dir));
        let (message, hint) = if !path.is_dir() {
            (format!("{shown} is not a directory"), "give the folder that holds your skills")
        } else if main_file_in(path).is_some() {
            (format!("{shown} is one skill, not a folder of skills"), "give the folder above it")
        } else if let Some((name, _)) = overlap {
            (format!("{shown} is inside or around the root {name}"), "track only the outer one")
        } else {
            return self.require_outside(path, false);
        };
        Err(Error::input("invalid_input", message, hint))
    }
}
