//! Listing the ledger's members: the people and agents who may sign records, or once could.

use evoledger_schemas::payload::Role;
use evoledger_schemas::{PublicKey, Seq};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::project::{Project, Snapshot};

/// A key that may sign, or once could.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemberEntry {
    /// Their name.
    pub name: String,
    /// What they may sign.
    pub roles: Vec<Role>,
    /// The person whose agent, job or further key this is.
    pub owner: Option<String>,
    /// Their key.
    pub key: PublicKey,
    /// The record that gave them this key and these roles.
    pub since: Seq,
    /// The record that ended this key and these roles; `None` while they are current.
    pub until: Option<Seq>,
    /// The first record that someone else may have signed with the key.
    pub compromised_from: Option<Seq>,
}

impl Project {
    /// Those who may sign, oldest first.
    pub fn members(&self) -> Result<Vec<MemberEntry>> {
        Ok(self.member_history()?.into_iter().filter(|member| member.until.is_none()).collect())
    }

    /// Every key and set of roles that anyone has had, oldest first.
    pub fn member_history(&self) -> Result<Vec<MemberEntry>> {
        self.read(|snapshot| Ok(member_entries(snapshot)))
    }

    /// The member that writes are signed as. Any passphrase is asked for now.
    pub fn signer(&self) -> Result<MemberEntry> {
        self.unlock_key()?;
        self.read(|snapshot| {
            let name = self.signing_identity(snapshot.state)?.name;
            let mut members = member_entries(snapshot).into_iter();
            members.rfind(|member| member.name == name.as_str()).ok_or_else(Error::inconsistent)
        })
    }
}

/// Returns an entry for every key and set of roles that a member has had, oldest first.
pub(crate) fn member_entries(snapshot: &Snapshot<'_>) -> Vec<MemberEntry> {
    let entries = snapshot.state.all_members().iter().map(|member| MemberEntry {
        name: member.name.to_string(),
        roles: member.roles.clone(),
        owner: member.owner.as_ref().map(ToString::to_string),
        key: member.key,
        since: member.since,
        until: member.until,
        compromised_from: member.compromised_from,
    });
    entries.collect()
}
