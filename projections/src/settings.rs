//! Roots, the ignore list and policy, as they stand.

use evoledger_schemas::payload::{PolicySet, RootAdded};
use evoledger_schemas::{Name, Place, Policy, RootPath, Seq, SkillPattern};
use serde::{Deserialize, Serialize};

use crate::State;

/// A directory that agents load skills from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    /// The root's name, which no other root has at the same time.
    pub name: Name,
    /// Where the directory is.
    pub path: RootPath,
    /// The personality that the root belongs to, unless the root is shared.
    pub personality: Option<Name>,
    /// The record that added the root.
    pub added: Seq,
    /// The format of that record, which tells what its writer could have adopted.
    pub format: u32,
    pub(crate) removed: Option<Seq>,
}

impl State {
    /// Every root there has been.
    pub fn all_roots(&self) -> &[Root] {
        &self.roots
    }

    /// The roots that were tracked after a record.
    pub fn roots_at(&self, seq: Seq) -> impl Iterator<Item = &Root> {
        let tracked = move |root: &&Root| root.added <= seq && root.removed.is_none_or(|r| r > seq);
        self.roots.iter().filter(tracked)
    }

    /// The roots that are tracked now.
    pub fn roots(&self) -> impl Iterator<Item = &Root> {
        self.roots_at(self.seq())
    }

    /// The tracked root with this name.
    pub fn root(&self, name: &Name) -> Option<&Root> {
        self.roots().find(|root| root.name == *name)
    }

    /// The patterns of files that are no part of any skill.
    pub fn ignore(&self) -> &[String] {
        &self.ignore
    }

    /// Every policy, oldest first.
    pub fn policies(&self) -> &[(SkillPattern, Policy)] {
        &self.policies
    }

    /// Every policy that was in force after a record, oldest first.
    pub fn policies_at(&self, seq: Seq) -> Vec<(SkillPattern, Policy)> {
        let mut policies = Vec::new();
        let changes = self.policy_changes.iter_from(0).take_while(|(at, _)| *at <= seq);
        changes.for_each(|(_, set)| change_policy(&mut policies, set));
        policies
    }

    /// The policy for a skill that has no name yet: that of the pattern `*`.
    pub fn general_policy(&self) -> Policy {
        let any = self.policies.iter().find(|(pattern, _)| pattern.as_str() == "*");
        any.map(|(_, policy)| policy.clone()).unwrap_or_default()
    }

    /// The policy of the most specific pattern that matches; among equals, the latest.
    pub fn policy(&self, place: &Place) -> Policy {
        let matching = self.policies.iter().filter(|(pattern, _)| pattern.matches(place));
        let best = matching.max_by_key(|(pattern, _)| pattern.specificity());
        best.map(|(_, policy)| policy.clone()).unwrap_or_default()
    }

    pub(crate) fn add_root(&mut self, seq: Seq, format: u32, added: &RootAdded) {
        self.roots.push(Root {
            name: added.root.clone(),
            path: added.path.clone(),
            personality: added.personality.clone(),
            added: seq,
            format,
            removed: None,
        });
    }

    pub(crate) fn remove_root(&mut self, seq: Seq, name: &Name) {
        for root in self.roots.iter_mut().filter(|root| root.name == *name) {
            root.removed.get_or_insert(seq);
        }
    }

    pub(crate) fn set_policy(&mut self, seq: Seq, set: &PolicySet) {
        change_policy(&mut self.policies, set);
        self.policy_changes.push((seq, set.clone()));
    }
}

fn change_policy(policies: &mut Vec<(SkillPattern, Policy)>, set: &PolicySet) {
    policies.retain(|(pattern, _)| *pattern != set.pattern);
    policies.extend(set.policy.clone().map(|policy| (set.pattern.clone(), policy)));
}
