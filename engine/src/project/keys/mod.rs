//! The user's keys: OpenSSH files, or links to them, outside any project.
//!
//! The file `keys/NAME` is the key that NAME gets when they start a ledger or are added to one. To
//! sign on an existing ledger, a key is looked up by its public half instead. So a key that has
//! been replaced under its name still signs on the ledgers that have it on record.

pub(super) mod agent;
pub(super) mod file;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use evoledger_formats::message::listed;
use evoledger_ledger::{IoContext, platform};
use evoledger_projections::{Member, State};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{Name, PublicKey};
use serde::Serialize;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use self::file::{KeyFile, bad_key, to_openssh};
use super::Project;
use super::catch_up::Access;
use super::environment::Environment;
use super::paths::{check_path, real_path};
use crate::error::{Error, ErrorCode, Refusal, Result};

/// The folder for keys that are not, or are no longer, the ones that go by their names.
const SPARE: &str = ".spare";

/// A name and the key that signs for it.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) name: Name,
    pub(crate) key: KeyFile,
}

impl Identity {
    pub(crate) fn member(&self) -> (Name, PublicKey) {
        (self.name.clone(), self.key.public)
    }
}

/// One of the user's own keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OwnKey {
    /// Its name.
    pub name: String,
    /// Its public half, as the ledger has it.
    pub key: PublicKey,
    /// Its public half in OpenSSH's form, to give to an admin.
    pub openssh: String,
    /// Where it is kept.
    pub path: String,
}

/// The user's key with this name, which is made if there is none. With `existing`, that OpenSSH key
/// goes by the name from now on. It needs no ledger.
pub fn own_key(env: &Environment, name: Option<&str>, existing: Option<&Path>) -> Result<OwnKey> {
    let keyring = Keyring::new(env);
    let name = keyring.founder(name)?;
    let key = match existing {
        Some(path) => keyring.adopt(&name, &KeyFile::read(&env.cwd.join(path))?)?,
        None => keyring.load_or_create(&name)?.0,
    };
    Ok(OwnKey {
        name: name.to_string(),
        key: key.public,
        openssh: to_openssh(key.public, name.as_str()),
        path: key.path.display().to_string(),
    })
}

/// The directory that holds the user's keys.
pub(crate) struct Keyring<'a> {
    env: &'a Environment,
    dir: PathBuf,
}

impl<'a> Keyring<'a> {
    pub(crate) fn new(env: &'a Environment) -> Self {
        Self { env, dir: env.config("keys") }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn holds(&self, key: PublicKey) -> bool {
        self.all().iter().any(|own| own.public == key)
    }

    /// Whether the user holds this key only behind a passphrase or an ssh-agent.
    pub(crate) fn guards(&self, key: PublicKey) -> bool {
        self.all()
            .iter()
            .find(|own| own.public == key)
            .is_some_and(|own| own.is_locked() || !own.is_private())
    }

    pub(crate) fn has_locked(&self) -> bool {
        self.all().iter().any(KeyFile::is_locked)
    }

    /// Returns the member as whom the user signs on this ledger, with their key. Fails if the user
    /// holds no member's key, or several and has not chosen.
    pub(crate) fn member(&self, state: &State) -> Result<Identity> {
        let given = self.env.key.as_deref().map(KeyFile::given).transpose()?;
        let keys = given.map_or_else(|| self.all(), |key| vec![key]);
        let actor = self.env.actor.as_deref();
        let is_wanted = |member: &&Member| actor.is_none_or(|actor| member.name.as_str() == actor);
        let key_of = |member: &Member| keys.iter().find(|key| key.public == member.key);
        let mut held = Vec::new();
        for member in state.members().filter(is_wanted) {
            match key_of(member) {
                Some(key) => held.push((member, key)),
                // A damaged key must not pass for none, or another would sign in its place.
                None => drop(self.load(&member.name)?),
            }
        }
        // Someone who holds their agents' keys too means themselves unless they say otherwise.
        let was_person = state
            .all_members()
            .iter()
            .filter(is_wanted)
            .any(|member| member.is_person() && key_of(member).is_some());
        if self.env.agent_only {
            held.retain(|(member, _)| member.roles.contains(&Role::Agent));
            if held.is_empty() {
                return Err(Refusal::NoAgent(self.env.actor.clone()).into());
            }
        } else {
            held.retain(|(member, _)| member.is_person() || !was_person || actor.is_some());
        }
        match held[..] {
            [(member, key)] => Ok(Identity { name: member.name.clone(), key: key.clone() }),
            [] => {
                let former = state
                    .all_members()
                    .iter()
                    .filter(is_wanted)
                    .rfind(|member| key_of(member).is_some() && member.until.is_some());
                let dir = if self.env.key.is_some() {
                    file::GIVEN.into()
                } else {
                    self.dir.display().to_string()
                };
                let actor = self.env.actor.clone();
                Err(match former.and_then(|member| Some((member.name.clone(), member.until?))) {
                    Some((name, seq)) => Refusal::KeyEnded { name, seq },
                    None => Refusal::NoKey {
                        actor,
                        dir,
                        members: listed(state.members().map(|member| &member.name)),
                    },
                }
                .into())
            }
            _ => {
                let message = format!(
                    "you hold the keys of several members: {}",
                    listed(held.iter().map(|(member, _)| &member.name))
                );
                Err(Error::input(ErrorCode::Ambiguous, message, "choose one with --as NAME"))
            }
        }
    }

    /// Returns the name for a new ledger's first member: `named`, else the actor, else the name of
    /// the user's only key, else their login.
    pub(crate) fn founder(&self, named: Option<&str>) -> Result<Name> {
        if let Some(name) = named.or(self.env.actor.as_deref()) {
            return Ok(name.parse()?);
        }
        let mut names: Vec<Name> = files_in(&self.dir)
            .iter()
            .filter_map(|path| path.file_name()?.to_str()?.parse().ok())
            .collect();
        names.retain(|name| self.load(name).is_ok());
        let only = names.pop().filter(|_| names.is_empty());
        only.or_else(|| self.env.login.as_ref()?.parse().ok()).ok_or_else(|| {
            Error::input(
                ErrorCode::NameRequired,
                "the record needs your name",
                "give it with --name NAME",
            )
        })
    }

    pub(crate) fn load(&self, name: &Name) -> Result<Option<KeyFile>> {
        let Ok(path) = self.path_of(name) else { return Ok(None) };
        path.symlink_metadata().is_ok().then(|| KeyFile::read(&path)).transpose()
    }

    /// The key with this name, and whether it had to be made.
    pub(crate) fn load_or_create(&self, name: &Name) -> Result<(KeyFile, bool)> {
        match self.load(name)? {
            Some(key) => Ok((key, false)),
            None => {
                let path = self.path_of(name)?;
                Ok((self.create(name, |_| path.clone())?, true))
            }
        }
    }

    /// Makes a key in the spare folder. It becomes the key of `name` only through [`Self::adopt`].
    pub(crate) fn create_spare(&self, name: &Name) -> Result<KeyFile> {
        self.create(name, |key| self.spare_path(key))
    }

    /// Makes `key` the user's key for `name`. The key that had that name moves to the spare folder.
    pub(crate) fn adopt(&self, name: &Name, key: &KeyFile) -> Result<KeyFile> {
        let path = self.path_of(name)?;
        let spares = self.dir.join(SPARE);
        self.create_dir(&spares)?;
        match self.load(name)? {
            Some(old) if old.public == key.public && (old.is_private() || !key.is_private()) => {
                return Ok(old);
            }
            Some(old) => {
                fs::rename(&path, self.spare_path(old.public)).while_trying("move", &path)?
            }
            None => {}
        }
        if key.path.starts_with(&spares) {
            fs::rename(&key.path, &path).while_trying("move", &key.path)?;
        } else {
            platform::refer_to(&real_path(&key.path), &path).while_trying("link", &path)?;
        }
        [&spares, &self.dir].into_iter().try_for_each(|dir| self.env.durability().sync(dir))?;
        KeyFile::read(&path)
    }

    /// Returns every key that can be read, spares included, with private keys first.
    fn all(&self) -> Vec<KeyFile> {
        let paths = files_in(&self.dir).into_iter().chain(files_in(&self.dir.join(SPARE)));
        let mut keys: Vec<_> = paths.filter_map(|path| KeyFile::read(&path).ok()).collect();
        keys.sort_by_key(|key| !key.is_private());
        keys
    }

    fn path_of(&self, name: &Name) -> Result<PathBuf> {
        check_path(name.as_str()).map_err(|error| error.with_hint("choose another name"))?;
        Ok(self.dir.join(name.as_str()))
    }

    fn spare_path(&self, key: PublicKey) -> PathBuf {
        self.dir.join(SPARE).join(key.short())
    }

    fn create_dir(&self, dir: &Path) -> Result<()> {
        self.env.durability().create_dirs(self.dir.parent().unwrap_or(dir))?;
        Ok(platform::create_private_dirs(dir).while_trying("create", dir)?)
    }

    fn create(&self, name: &Name, path: impl Fn(PublicKey) -> PathBuf) -> Result<KeyFile> {
        let pair = Ed25519Keypair::from_seed(&self.env.random()?);
        let path = path(PublicKey::from_bytes(pair.public.0));
        let mut key = PrivateKey::from(pair);
        key.set_comment(name.as_str());
        let text = key.to_openssh(LineEnding::LF).map_err(|error| bad_key(&path, error))?;
        let dir = path.parent().unwrap_or(&self.dir);
        let durability = self.env.durability();
        self.create_dir(dir)?;
        // A temporary file has mode 0600 from its first moment.
        let mut file = tempfile::NamedTempFile::new_in(dir).while_trying("write", &path)?;
        file.write_all(text.as_bytes()).while_trying("write", &path)?;
        durability.sync_file(file.as_file(), &path)?;
        match file.persist_noclobber(&path).map_err(|failure| failure.error) {
            // Another `init` made it first.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => drop(made.while_trying("write", &path)?),
        }
        dir.ancestors().take(2).try_for_each(|dir| durability.sync(dir))?;
        KeyFile::read(&path)
    }
}

impl Project {
    /// The name and key that this user signs with. It fails if the log has a forbidden record.
    pub(crate) fn signing_identity(&self, state: &State) -> Result<Identity> {
        self.require_valid_log(state)?;
        Keyring::new(&self.env).member(state)
    }

    /// Asks for any passphrase now, so that no one else waits on a lock while it is typed.
    pub(crate) fn unlock_key(&self) -> Result<()> {
        let keyring = Keyring::new(&self.env);
        if keyring.has_locked() {
            self.fetch()?;
            self.with_state(Access::Write, |state| keyring.member(state))?.key.signer(&self.env)?;
        }
        Ok(())
    }
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths
}
