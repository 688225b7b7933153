//! A project whose ledger is in a database, and the file by which it remembers that.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use evoledger_ledger::{
    Address, Durability, FileStore, IoContext, PostgresStore, Store, open_alone,
};
use evoledger_projections::State;
use evoledger_schemas::{RecordHash, Seq};
use serde::{Deserialize, Serialize};

use crate::project::LEDGER_DIR;
use crate::{Environment, Error, Project, Result};

const FILE: &str = "remote.json";

/// It is meant to be committed, so that a clone finds the same ledger and takes no other for it.
#[derive(Serialize, Deserialize)]
struct Remembered {
    url: String,
    ledger: RecordHash,
}

/// A database that a project uses.
#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) address: Address,
    /// The ledger that must be there, if the project has had one.
    ledger: Option<RecordHash>,
}

fn remembered(dir: &Path) -> Result<Option<Remembered>> {
    let path = dir.join(FILE);
    let read = |bytes: Vec<u8>| {
        serde_json::from_slice(&bytes).map_err(|error| {
            Error::input(
                "invalid_input",
                format!("cannot read {}: {error}", path.display()),
                "restore it from git",
            )
        })
    };
    path.exists().then(|| read(fs::read(&path).while_trying("read", &path)?)).transpose()
}

/// The id of the ledger in a store, unless that is empty.
pub(crate) fn ledger_in(store: &dyn Store) -> Result<Option<RecordHash>> {
    let first = store.read(Default::default())?.next().transpose()?.filter(|line| line.terminated);
    let opened = first.map(|line| open_alone(&line.bytes)).transpose();
    Ok(opened
        .map_err(|fault| evoledger_ledger::Error::Broken { seq: Seq::FIRST, fault })?
        .map(|(id, _)| id))
}

/// The address that a ledger is named by, unless it is named by a path.
pub(crate) fn address_in(named: Option<&Path>) -> Result<Option<Address>> {
    Ok(named
        .map(Path::to_string_lossy)
        .filter(|text| Address::is_meant(text))
        .map(|text| Address::parse(&text))
        .transpose()?)
}

impl Project {
    /// The project with this ledger directory, on the database that is named, or else on the one that
    /// the directory remembers, if it does. Nothing is connected to yet.
    pub(crate) fn located(self, dir: &Path, named: Option<Address>) -> Result<Self> {
        let (known, is_shared) = (remembered(dir)?, named.is_none());
        let Some(address) =
            named.map(Ok).or(known.as_ref().map(|known| Address::parse(&known.url))).transpose()?
        else {
            return Ok(self);
        };
        let own = || {
            FileStore::exists(dir)
                .then(|| ledger_in(&FileStore::new(dir, Durability::Unsynced)).ok())??
        };
        let ledger = known.map(|known| known.ledger).or_else(own);
        let mut project = self.connected(address.clone(), is_shared);
        project.remote = Some(Remote { address, ledger });
        Ok(project)
    }

    fn connected(&self, mut address: Address, is_shared: bool) -> Self {
        address.start_from(if is_shared { self.dir() } else { &self.env.cwd });
        self.with_store(Arc::new(PostgresStore::new(address.completed(
            is_shared,
            &*self.env.secret,
            self.env.home.as_deref(),
        ))))
    }

    /// The ledger at an address, as seen from the nearest project or else from the working directory.
    pub(crate) fn at_address(env: Environment, address: Address) -> Result<Self> {
        let nearest = env.cwd.ancestors().map(|dir| dir.join(LEDGER_DIR)).find(|dir| dir.is_dir());
        let dir = nearest.unwrap_or_else(|| env.cwd.join(LEDGER_DIR));
        Self::at(env, &dir).located(&dir, Some(address))
    }

    /// Any ledger at an address, whichever this project has.
    pub(crate) fn elsewhere(&self, address: Address) -> Self {
        let mut project = self.connected(address.clone(), false);
        project.remote = Some(Remote { address, ledger: None });
        project
    }

    /// The ledger that this project's files are of, found without any database.
    pub(crate) fn own_ledger(&self) -> Result<Option<RecordHash>> {
        self.remote.as_ref().map_or_else(|| ledger_in(&*self.store), |remote| Ok(remote.ledger))
    }

    /// A clone from before the move to a database goes there for good once it has synced from it.
    pub(crate) fn follow(&self, ledger: RecordHash) -> Result<()> {
        if self.remote.is_some() && remembered(&self.ledger_dir)?.is_none() {
            self.remember_remote(ledger)?;
            (self.env.warn)(&format!(
                "this folder now uses the ledger {ledger}; compare that id with an admin's"
            ));
        }
        Ok(())
    }

    /// A warning if the log that was left beside a database has gone on without it.
    pub(crate) fn stranded(&self, state: &State) -> Option<String> {
        let files =
            (self.remote.is_some() && FileStore::exists(&self.ledger_dir)).then(|| self.files())?;
        let (seq, last) =
            (1..).map(Seq).zip(files.read(Default::default()).ok()?.flatten()).last()?;
        (state.hash(seq) != Some(open_alone(&last.bytes).ok()?.0)).then(|| {
            format!(
                "the unused log.jsonl ends in a seq {seq} that the database lacks, so someone \
                 wrote to it after the move; find it with `git log`, and decide that again"
            )
        })
    }

    /// Makes a folder that has no ledger yet a project of this one's.
    pub(crate) fn join(mut self) -> Result<Self> {
        if self.remote.as_ref().is_some_and(|remote| remote.ledger.is_none()) {
            let ledger = ledger_in(&*self.store)?;
            self.remote.iter_mut().for_each(|remote| remote.ledger = ledger);
            ledger.map(|ledger| self.follow(ledger)).transpose()?;
        }
        Ok(self)
    }

    /// From now on the project's directory stands for this database, or for its own log if there is none.
    pub(crate) fn remember_remote(&self, ledger: RecordHash) -> Result<()> {
        let (path, durability) = (self.ledger_dir.join(FILE), self.env.durability());
        let Some(Remote { address, .. }) = &self.remote else {
            path.exists()
                .then(|| fs::remove_file(&path).while_trying("remove", &path))
                .transpose()?;
            return Ok(durability.sync_dir(&self.ledger_dir)?);
        };
        self.files().create_dir()?;
        let text = serde_json::to_string_pretty(&Remembered { url: address.to_string(), ledger })
            .unwrap_or_default();
        if address.has_password() {
            (self.env.warn)(
                "the address is remembered without its password; give that in PGPASSWORD or \
                 ~/.pgpass",
            );
        }
        Ok(durability.replace(&path, format!("{text}\n").as_bytes())?)
    }

    /// Fails if the database has another ledger than the one that this project's files are of.
    pub(crate) fn require_ledger(&self, found: Option<RecordHash>) -> Result<()> {
        let Some(Remote { address, ledger: Some(own) }) = &self.remote else { return Ok(()) };
        if found == Some(*own) {
            return Ok(());
        }
        let found = found.map_or("none".into(), |found| found.short());
        let message =
            format!("this project's ledger is {}, and {address} has {found}", own.short());
        Err(Error::integrity("head_changed", message).with_hint(
            "check the address; to move this project's ledger there, run `evoledger copy URL \
             --switch`\nto work on another ledger, use another folder; if this one joined by \
             mistake, delete its .evoledger",
        ))
    }
}
