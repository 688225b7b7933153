//! Who may sign, and who once could.

use std::collections::BTreeSet;

use evoledger_schemas::payload::{
    KeyCompromised, KeyRotated, MemberAdded, MemberRevoked, Role, RolesChanged,
};
use evoledger_schemas::{Name, PublicKey, Seq};
use serde::{Deserialize, Serialize};

use crate::State;

/// One member, for as long as their key and roles stay the same. A change to either ends this entry
/// and begins another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The member's name.
    pub name: Name,
    /// The key that the member signs with.
    pub key: PublicKey,
    /// The member's roles, sorted.
    pub roles: Vec<Role>,
    /// The person whose agent, job or further key this is.
    pub owner: Option<Name>,
    /// The record that began this entry.
    pub since: Seq,
    /// The record that ended this entry.
    pub until: Option<Seq>,
    /// The first record that someone else may have signed with the key.
    pub compromised_from: Option<Seq>,
    /// Set for an agent that its owner added with no admin's or quorum's consent.
    pub(crate) sponsor: Option<Sponsor>,
}

/// The signature on which alone an agent was added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sponsor {
    pub(crate) key: PublicKey,
    pub(crate) seq: Seq,
}

impl Member {
    /// Whether the member is a person. Only people decide; agents and jobs do not.
    pub fn is_person(&self) -> bool {
        self.roles.iter().any(|role| role.is_person())
    }

    /// Whether revoking this member's owner revokes it too. That holds for a person's further key, and
    /// for an agent that its owner added alone.
    pub fn ends_with_owner(&self) -> bool {
        self.is_person() || self.sponsor.is_some()
    }

    /// Whether the member is an agent, which has an owner and no other role.
    pub fn is_agent(&self) -> bool {
        self.roles.contains(&Role::Agent)
    }

    /// The person who answers for the key. Approvals are counted by person, not by key.
    pub fn person(&self) -> &Name {
        self.owner.as_ref().unwrap_or(&self.name)
    }
}

/// The members that may sign.
pub(crate) fn active(members: &[Member]) -> impl Iterator<Item = &Member> + Clone {
    members.iter().filter(|member| member.until.is_none())
}

/// The people who may decide, each once however many keys they have.
pub(crate) fn people(members: &[Member]) -> BTreeSet<&Name> {
    active(members).filter(|member| member.is_person()).map(Member::person).collect()
}

pub(crate) fn add(
    members: &mut Vec<Member>,
    seq: Seq,
    added: &MemberAdded,
    sponsor: Option<Sponsor>,
) {
    members.push(Member {
        name: added.name.clone(),
        key: added.key,
        roles: added.roles.clone(),
        owner: added.owner.clone(),
        since: seq,
        until: None,
        compromised_from: None,
        sponsor,
    });
}

pub(crate) fn change_roles(members: &mut Vec<Member>, seq: Seq, changed: &RolesChanged) {
    if let Some(successor) = succeed(members, seq, &changed.name) {
        successor.roles.clone_from(&changed.roles);
    }
    end_unsponsored_agents(members, seq);
}

pub(crate) fn rotate_key(members: &mut Vec<Member>, seq: Seq, rotated: &KeyRotated) {
    if let Some(successor) = succeed(members, seq, &rotated.name) {
        successor.key = rotated.key;
    }
}

/// Ends a member, and the further keys with which that member decides.
pub(crate) fn revoke(members: &mut [Member], seq: Seq, revoked: &MemberRevoked) {
    let name = &revoked.name;
    end(members, seq, |member| {
        member.name == *name || (member.ends_with_owner() && member.person() == name)
    });
    end_unsponsored_agents(members, seq);
}

pub(crate) fn compromise_key(members: &mut [Member], seq: Seq, report: &KeyCompromised) {
    end(members, seq, |member| member.key == report.key);
    for member in members.iter_mut().filter(|member| member.key == report.key) {
        let earliest = member.compromised_from.map_or(report.from, |from| from.min(report.from));
        member.compromised_from = Some(earliest);
    }
    // Whoever took the key may have added agents with it.
    let is_suspect = |sponsor: Sponsor| sponsor.key == report.key && report.from <= sponsor.seq;
    end(members, seq, |member| member.sponsor.is_some_and(is_suspect));
    end_unsponsored_agents(members, seq);
}

/// Ends each agent that was added on its owner's word alone, if that owner no longer decides.
/// Otherwise a person could keep a key that signs by adding an agent just before they are revoked.
fn end_unsponsored_agents(members: &mut [Member], seq: Seq) {
    let people: BTreeSet<Name> = people(members).into_iter().cloned().collect();
    end(members, seq, |member| member.sponsor.is_some() && !people.contains(member.person()));
}

/// Ends the entries of the active members that `which` selects.
fn end(members: &mut [Member], seq: Seq, which: impl Fn(&Member) -> bool) {
    for member in members.iter_mut().filter(|member| member.until.is_none() && which(member)) {
        member.until = Some(seq);
    }
}

/// Ends a member's entry, and starts a copy of it for the caller to change.
fn succeed<'a>(members: &'a mut Vec<Member>, seq: Seq, name: &Name) -> Option<&'a mut Member> {
    let current = active(members).find(|member| member.name == *name)?;
    let successor = Member { since: seq, ..current.clone() };
    end(members, seq, |member| member.name == *name);
    members.push(successor);
    members.last_mut()
}

impl State {
    /// The members who may sign now, oldest first.
    pub fn members(&self) -> impl Iterator<Item = &Member> + Clone {
        active(&self.members)
    }

    /// The member with this name who may sign now.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members().find(|member| member.name.as_str() == name)
    }

    /// Every key and set of roles that anyone has had, oldest first.
    pub fn all_members(&self) -> &[Member] {
        &self.members
    }

    /// The people who may decide.
    pub fn people(&self) -> BTreeSet<&Name> {
        people(&self.members)
    }

    /// Whether one member does everything, so that there is no one else to ask for evidence.
    pub fn is_alone(&self) -> bool {
        self.members().count() == 1
    }

    /// Whether a record was signed after its key may have been taken.
    pub fn is_compromised(&self, seq: Seq) -> bool {
        self.record_info(seq)
            .is_some_and(|(_, member)| member.compromised_from.is_some_and(|from| from <= seq))
    }
}
