//! Adding members, changing their roles and keys, and removing them.

use std::path::Path;

use evoledger_formats::message::{listed, quoted};
use evoledger_projections::violation::MemberFault;
use evoledger_projections::{Member, Violation};
use evoledger_schemas::payload::{
    KeyCompromised, KeyRotated, MemberAdded, MemberRevoked, Role, RolesChanged,
};
use evoledger_schemas::{Name, PublicKey, Seq};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{KeyFile, Keyring, Project, Snapshot, parse_public};
use crate::transaction::{Plan, Receipt, subject, write_one};

/// Someone to add.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewMember {
    /// Their name.
    pub name: String,
    /// What they may sign.
    pub roles: Vec<Role>,
    /// Their public key, or a key's path. By default, the user's own of that name, made if need be.
    pub key: Option<String>,
    /// Without `key`: whether to make one even if the user has one of that name.
    pub fresh_key: bool,
    /// The person whose agent, job or further key this is. By default, whoever adds an agent
    /// or makes a job's key.
    pub owner: Option<String>,
    /// The reason to put on record.
    pub reason: Option<String>,
}

impl NewMember {
    /// A member with this name and one role, and defaults for the rest.
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), roles: vec![role], ..Self::default() }
    }
}

impl Project {
    /// Adds a member.
    pub fn add_member(&self, new: &NewMember) -> Result<Receipt> {
        let name: Name = new.name.parse()?;
        let roles = sorted(&new.roles);
        let keyring = Keyring::new(&self.env);
        let given = new.key.as_deref().map(|key| given_key(self, key)).transpose()?;
        let is_person = roles.iter().any(|role| role.is_person());
        let receipt = write_one(
            self,
            &subject(&subject("member add", [&name]), &roles),
            |snapshot| {
                // The rules refuse this too, but only after a key has been made for the name.
                if snapshot.state.member(name.as_str()).is_some() {
                    return Err(Violation::Member(name.clone(), MemberFault::NameTaken).into());
                }
                // Whoever makes a job's key can draft with it, and so owns the job.
                let belongs_to_adder = roles.contains(&Role::Agent)
                    || (given.is_none() && roles.contains(&Role::Ci) && !is_person);
                let adder = snapshot.signer.as_ref().map(Name::as_str).filter(|_| belongs_to_adder);
                let owner = match new.owner.as_deref().or(adder) {
                    Some(owner) => Some(find_member(snapshot, owner)?.person().clone()),
                    None => None,
                };
                let mut warnings = Vec::new();
                let key = match &given {
                    Some((key, _)) => *key,
                    None => {
                        let file = match keyring.load_or_create(&name)? {
                            (_, false) if new.fresh_key => keyring.create_spare(&name)?,
                            (file, _) => file,
                        };
                        let advice = if is_person && owner.is_none() {
                            ", so you can sign as them; a person should make their own, with `evoledger key`"
                        } else {
                            "; put it where they run"
                        };
                        warnings.push(format!("{name}'s key is {}{advice}", file.path.display()));
                        file.public
                    }
                };
                let reason = snapshot.content.add_reason(new.reason.as_deref())?;
                let added =
                    MemberAdded { name: name.clone(), key, roles: roles.clone(), owner, reason };
                Ok(Plan { warnings, ..Plan::of(added) })
            },
        )?;
        if let Some((_, Some(file))) = given
            && file.is_private()
        {
            keyring.adopt(&name, &file)?;
        }
        Ok(receipt)
    }

    /// Gives a member these roles in place of those they have.
    pub fn set_roles(&self, name: &str, roles: &[Role], reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject(&subject("member roles", [name]), sorted(roles)), |snapshot| {
            let member = find_member(snapshot, name)?;
            let roles = sorted(roles);
            let reason = snapshot.content.add_reason(reason)?;
            Ok(if member.roles == roles {
                Plan::default()
            } else {
                Plan::of(RolesChanged { name: member.name.clone(), roles, reason })
            })
        })
    }

    /// Replaces a member's key with `key`. Without `key`, a new one is made, provided that the user
    /// holds the old one.
    pub fn rotate_key(
        &self,
        name: &str,
        key: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Receipt> {
        let keyring = Keyring::new(&self.env);
        let (member, signer) = self.read(|snapshot| {
            Ok((find_member(snapshot, name)?.clone(), self.signing_identity(snapshot.state)?.name))
        })?;
        let (new, file) = match key {
            Some(key) => given_key(self, key)?,
            None if keyring.guards(member.key) => {
                let hint = "make one with `ssh-keygen -t ed25519`, and give it with --key PATH";
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    format!("the key of {name} has a passphrase, and a key made here would not"),
                    hint,
                ));
            }
            None if keyring.holds(member.key) => {
                keyring.create_spare(&member.name).map(|file| (file.public, Some(file)))?
            }
            None => {
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    format!("you do not hold the key of {name}"),
                    "give their new one with --key KEY",
                ));
            }
        };
        // Whoever replaces their own key must be able to sign with the new one.
        let file = file.filter(|file| file.is_private() || member.name == signer);
        match &file {
            Some(file) => drop(file.signer(&self.env)?),
            None if member.name == signer && !keyring.holds(new) => {
                return Err(Error::input(
                    ErrorCode::BadKey,
                    "you could not sign with that key",
                    "give the path of its file",
                ));
            }
            None => {}
        }
        let receipt = write_one(self, &subject("member rotate", [name]), |snapshot| {
            Ok(Plan::of(KeyRotated {
                name: member.name.clone(),
                key: new,
                reason: snapshot.content.add_reason(reason)?,
            }))
        })?;
        if let Some(file) = file
            && !receipt.repeated
        {
            keyring.adopt(&member.name, &file)?;
        }
        Ok(receipt)
    }

    /// Removes a member, and any further key with which they decide. Their records stand.
    pub fn revoke_member(&self, name: &str, reason: Option<&str>) -> Result<Receipt> {
        write_one(self, &subject("member revoke", [name]), |snapshot| {
            let name = find_member(snapshot, name)?.name.clone();
            let owned =
                snapshot.state.members().filter(|member| member.owner.as_ref() == Some(&name));
            let fate = |member: &Member| {
                if member.ends_with_owner() { "goes too" } else { "can still sign" }
            };
            let warnings = owned
                .map(|member| format!("{}, which is {name}'s, {}", member.name, fate(member)))
                .collect();
            Ok(Plan {
                warnings,
                ..Plan::of(MemberRevoked { name, reason: snapshot.content.add_reason(reason)? })
            })
        })
    }

    /// Reports that someone else may have had a member's key: the one that they held at `from`, or
    /// else the next one that they got. That key can no longer sign, and its records from `from` on
    /// are flagged.
    pub fn report_compromised(&self, name: &str, from: Seq, reason: &str) -> Result<Receipt> {
        write_one(self, &format!("member compromised\n{name}\n{from}"), |snapshot| {
            let state = snapshot.state;
            if !(Seq::FIRST..=state.seq().next()).contains(&from) {
                return Err(Error::input(
                    ErrorCode::NotFound,
                    format!("there is no seq {from}"),
                    format!("give one from 1 to {}", state.seq().next()),
                ));
            }
            let held = state
                .all_members()
                .iter()
                .find(|m| m.name.as_str() == name && m.until.is_none_or(|until| until >= from));
            let absent = || {
                Error::input(
                    ErrorCode::NotFound,
                    format!("{name} had no key at or after seq {from}"),
                    "see `evoledger member --all`",
                )
            };
            let key = held.ok_or_else(absent)?.key;
            let is_current_key = state.members().any(|member| member.key == key);
            let is_added_by_reported_key = |next: &&Member| {
                next.key != key
                    && next.since >= from
                    && state.record_info(next.since).is_some_and(|(_, signer)| signer.key == key)
            };
            let mut warnings = Vec::new();
            if is_current_key {
                warnings.push(format!("{name} has no key now; add them again with a new one"));
            }
            if let Some(next) = state.member(name).filter(is_added_by_reported_key) {
                warnings.push(format!(
                    "the reported key itself put in {name}'s present one, at seq {0}; unless \
                         that was {name}'s doing, also run `evoledger member compromised {1} \
                         --from {2}`",
                    next.since,
                    quoted(name),
                    next.since.next()
                ));
            }
            Ok(Plan {
                warnings,
                ..Plan::of(KeyCompromised {
                    key,
                    from,
                    reason: snapshot.content.add_prose("reason", reason)?,
                })
            })
        })
    }
}

fn sorted(roles: &[Role]) -> Vec<Role> {
    roles.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Reads `text` as a public key, or else as the path of a key file, which is then returned too.
fn given_key(project: &Project, text: &str) -> Result<(PublicKey, Option<KeyFile>)> {
    match parse_public(text) {
        Some(key) => Ok((key, None)),
        // The text is not repeated in the message, in case it is a private key.
        None if text.contains("PRIVATE KEY")
            || text.starts_with("ssh-")
            || text.starts_with("ecdsa-") =>
        {
            Err(Error::input(
                ErrorCode::BadKey,
                "that is not an Ed25519 public key",
                "they can print theirs with `evoledger key`",
            ))
        }
        None => {
            KeyFile::read(&project.absolute(Path::new(text))).map(|file| (file.public, Some(file)))
        }
    }
}

fn find_member<'a>(snapshot: &Snapshot<'a>, name: &str) -> Result<&'a Member> {
    snapshot.state.member(name).ok_or_else(|| {
        Error::input(
            ErrorCode::NotFound,
            format!("no member is called {name}"),
            format!("the members are {}", listed(snapshot.state.members().map(|m| &m.name))),
        )
    })
}
