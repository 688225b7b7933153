//! When a person may add and revoke their own agents, with no admin and no quorum.
//!
//! This gives nobody a new power. An agent can do less than its owner, and the owner counts as the
//! author of what it proposes. An agent that was added in this way also stops signing when its
//! owner does; `members.rs` sees to that.

use evoledger_schemas::payload::Role;
use evoledger_schemas::{Event, Name, Policy};

use crate::{Member, Motion, Rules, State};

impl State {
    /// Whether a whole command only adds and revokes agents of `signer`'s own, so that `signer` may
    /// give it alone. That is never so inside a motion.
    pub fn manages_own_agents(&self, signer: &Member, events: &[Event]) -> bool {
        self.manages_own_agents_under(Rules::CURRENT, signer, events)
    }

    pub(crate) fn manages_own_agents_under(
        &self,
        rules: Rules,
        signer: &Member,
        events: &[Event],
    ) -> bool {
        let is_own = |owner: &Option<Name>| owner.as_ref() == Some(signer.person());
        let is_about_own_agent = |event: &Event| match event {
            Event::MemberAdded(added) => {
                added.roles == [Role::Agent]
                    && is_own(&added.owner)
                    && !self.is_evaluator_name(&added.name)
            }
            Event::MemberRevoked(revoked) => self
                .member(revoked.name.as_str())
                .is_some_and(|member| member.is_agent() && is_own(&member.owner)),
            _ => false,
        };
        rules.people_manage_own_agents
            && signer.is_person()
            && !events.is_empty()
            && events.iter().all(is_about_own_agent)
    }

    /// Whether a command is allowed only because it is about `signer`'s own agents. An admin who is
    /// a quorum alone needs no such leave.
    pub(crate) fn acts_on_own_word(&self, rules: Rules, signer: &Member, events: &[Event]) -> bool {
        self.manages_own_agents_under(rules, signer, events)
            && !(signer.roles.contains(&Role::Admin) && self.quorum_under(rules) == 1)
    }

    /// Whether a policy trusts the evidence of a member with this name, or an open motion would
    /// make one do so. Policy goes by name, so whoever may take the name may give that evidence.
    fn is_evaluator_name(&self, name: &Name) -> bool {
        let names_it = |policy: &Policy| policy.evaluators.iter().any(|it| it == name.as_str());
        let would_name_it = |event: Event| match event {
            Event::PolicySet(set) => set.policy.as_ref().is_some_and(names_it),
            _ => false,
        };
        self.policies.iter().any(|(_, policy)| names_it(policy))
            || self.open_motions().flat_map(Motion::events).any(would_name_it)
    }
}
