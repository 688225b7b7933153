//! Whether changes to members and policy fit, and leave a ledger that can still be run.

use evoledger_schemas::payload::{
    KeyCompromised, KeyRotated, MemberAdded, MemberRevoked, PolicySet, Role, RolesChanged,
};
use evoledger_schemas::{Event, Name, PolicyFault, PublicKey, Seq};

use super::{Check, Checker, SYSTEM, require, require_sorted};
use crate::members::{self, Member, active};
use crate::violation::{List, MemberFault, Object};
use crate::{Gate, Safeguards, Violation};

/// Fails with a fault of a member, unless a condition holds.
fn require_of(member: &Name, holds: bool, fault: MemberFault) -> Check {
    require(holds, || Violation::Member(member.clone(), fault))
}

fn named<'a>(members: &'a [Member], name: &Name) -> Result<&'a Member, Violation> {
    active(members)
        .find(|member| member.name == *name)
        .ok_or_else(|| Violation::NoSuch(Object::Member(name.clone())))
}

fn has_been_used(members: &[Member], key: PublicKey) -> bool {
    members.iter().any(|member| member.key == key)
}

fn check_roles(name: &Name, roles: &[Role], has_owner: bool) -> Check {
    require_sorted(roles, |role| *role, List::Roles)?;
    if roles.contains(&Role::Agent) {
        require_of(name, roles.len() == 1, MemberFault::AgentWithOtherRole)?;
        require_of(name, has_owner, MemberFault::AgentWithoutOwner)?;
    }
    Ok(())
}

/// Each event about a member is checked against the members so far, and is then applied to them.
impl Checker<'_> {
    /// The members as the record's earlier events leave them. Asking for them also makes the record
    /// subject to [`Self::check_still_governable`].
    fn members_so_far(&mut self) -> &mut Vec<Member> {
        self.members.get_or_insert_with(|| self.state.members.clone())
    }

    pub(super) fn check_member_added(&mut self, added: &MemberAdded) -> Check {
        let seq = self.body.seq;
        let members = self.members_so_far();
        let name = &added.name;
        require_of(name, named(members, name).is_err(), MemberFault::NameTaken)?;
        require_of(name, name.as_str() != SYSTEM, MemberFault::NameReserved)?;
        let mut namesakes = members.iter().filter(|member| member.name == *name);
        let keeps_owner = namesakes.all(|member| member.owner == added.owner);
        require_of(name, keeps_owner, MemberFault::HadAnotherOwner)?;
        require_of(name, !has_been_used(members, added.key), MemberFault::KeyUsed(added.key))?;
        if let Some(owner) = &added.owner {
            let may_own = named(members, owner).is_ok_and(|m| m.is_person() && m.owner.is_none());
            require_of(name, may_own, MemberFault::UnfitOwner(owner.clone()))?;
        }
        check_roles(name, &added.roles, added.owner.is_some())?;
        members::add(members, seq, added, None);
        Ok(())
    }

    pub(super) fn check_roles_changed(&mut self, changed: &RolesChanged) -> Check {
        let seq = self.body.seq;
        let members = self.members_so_far();
        let member = named(members, &changed.name)?;
        require_of(&member.name, !member.is_agent(), MemberFault::AgentRoleFixed)?;
        check_roles(&member.name, &changed.roles, member.owner.is_some())?;
        members::change_roles(members, seq, changed);
        Ok(())
    }

    pub(super) fn check_key_rotated(&mut self, rotated: &KeyRotated) -> Check {
        let seq = self.body.seq;
        let members = self.members_so_far();
        let KeyRotated { name, key, .. } = rotated;
        named(members, name)?;
        require_of(name, !has_been_used(members, *key), MemberFault::KeyUsed(*key))?;
        members::rotate_key(members, seq, rotated);
        Ok(())
    }

    pub(super) fn check_member_revoked(&mut self, revoked: &MemberRevoked) -> Check {
        let seq = self.body.seq;
        let members = self.members_so_far();
        named(members, &revoked.name)?;
        members::revoke(members, seq, revoked);
        Ok(())
    }

    pub(super) fn check_key_compromised(&mut self, report: &KeyCompromised) -> Check {
        let seq = self.body.seq;
        let members = self.members_so_far();
        require(has_been_used(members, report.key), || Violation::NoSuch(Object::Key(report.key)))?;
        require((Seq::FIRST..=seq).contains(&report.from), || {
            Violation::NoSuch(Object::Record(report.from))
        })?;
        members::compromise_key(members, seq, report);
        Ok(())
    }

    pub(super) fn check_policy_set(&mut self, set: &PolicySet) -> Check {
        // A policy can ask for more people than there are, so the members must be counted.
        self.members_so_far();
        let fault = set.policy.as_ref().and_then(|policy| {
            // Gate 1 cannot ask for less than no gain.
            let is_too_low = self.rules.gate == Gate::V1 && policy.delta < 0.0;
            policy.fault().or(is_too_low.then_some(PolicyFault::Delta))
        });
        fault.map_or(Ok(()), |fault| Err(Violation::Policy(set.pattern.clone(), fault)))
    }

    /// After a change to members or policy there is an admin, and there are enough people to change
    /// anything again.
    pub(super) fn check_still_governable(&self) -> Check {
        let Some(members) = &self.members else { return Ok(()) };
        let has_admin = active(members).any(|member| member.roles.contains(&Role::Admin));
        require(has_admin, || Violation::LastAdmin)?;

        let mut policies: Vec<_> =
            self.state.policies.iter().map(|(pattern, policy)| (pattern, policy)).collect();
        for event in self.events {
            if let Event::PolicySet(set) = event {
                policies.retain(|(pattern, _)| **pattern != set.pattern);
                policies.extend(set.policy.as_ref().map(|policy| (&set.pattern, policy)));
            }
        }
        let have = members::people(members).len() as u32;
        // This number is the same in every format: none asks for more where there are no more.
        let need = Safeguards::of(policies.into_iter().map(|(_, policy)| policy)).quorum();
        require(have >= need, || Violation::TooFewPeople { have, need })
    }
}
