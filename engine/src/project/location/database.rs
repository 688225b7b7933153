//! A project whose ledger is in a database.

use std::path::Path;
use std::sync::Arc;

use evoledger_ledger::{Address, PostgresStore};
use evoledger_schemas::RecordHash;

use super::pointer::Pointer;
use super::{Location, ledger_in};
use crate::error::Result;
use crate::project::{Environment, Project};

/// Parses the value of `--ledger` as a database address. Returns `None` if it is absent or a path.
pub(crate) fn address_in(named: Option<&Path>, env: &Environment) -> Result<Option<Address>> {
    Ok(named
        .map(Path::to_string_lossy)
        .filter(|text| !Address::is_path(text))
        .map(|text| Address::parse(&text)?.located(&*env.secret))
        .transpose()?)
}

impl Project {
    /// Returns this project with its store in the database at `address`. `is_typed` is true if the
    /// user gave the address, and false if a pointer did.
    pub(crate) fn on_database(&self, address: Address, is_typed: bool) -> Self {
        let mut whole = address.clone();
        whole.start_from(if is_typed { &self.env.cwd } else { self.dir() });
        let whole = whole.completed(!is_typed, &*self.env.secret, self.env.home.as_deref());
        let location = Location::Database(address);
        Self { location, ..self.with_store(Arc::new(PostgresStore::new(whole))) }
    }

    /// Saves pointers to the database if this project uses one and has no pointer of its own to it
    /// yet. So a clone from before the move to a database goes there for good once it has synced
    /// from it.
    pub(crate) fn follow(&self, ledger: RecordHash) -> Result<()> {
        let is_known = matches!(Pointer::read(&self.ledger_dir)?, Some(Pointer::Database { .. }));
        if matches!(self.location, Location::Database(_)) && !is_known {
            self.point_here(ledger)?;
            (self.env.warn)(&format!(
                "this folder now uses the ledger {ledger}; compare that id with an admin's"
            ));
        }
        Ok(())
    }

    /// If the project names a database and expects no particular ledger, adopts the ledger that is
    /// there.
    pub(crate) fn join_database(mut self) -> Result<Self> {
        if matches!(self.location, Location::Database(_)) && self.expected.is_none() {
            self.expected = ledger_in(&*self.store)?;
            if let Some(ledger) = self.expected {
                self.follow(ledger)?;
            }
        }
        Ok(self)
    }
}
