//! An event about settings or the live set, in the words of the audit view.

use evoledger_schemas::payload::{PolicySet, Role};
use evoledger_schemas::{Event, Name};

use crate::{Action, State};

fn roles(roles: &[Role]) -> String {
    roles.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ")
}

impl State {
    /// The action and the detail of an event that has not been applied yet, if a motion could hold it.
    pub fn describe(&self, event: &Event) -> Option<(Action, Option<String>)> {
        let member = |name: &Name| self.member(name.as_str());
        let (action, detail) = match event {
            Event::MemberAdded(added) => {
                let owner =
                    added.owner.as_ref().map_or(String::new(), |owner| format!(" of {owner}"));
                (
                    Action::MemberAdd,
                    format!(
                        "{} as {}{owner}, key {}",
                        added.name,
                        roles(&added.roles),
                        added.key.short()
                    ),
                )
            }
            Event::RolesChanged(changed) => {
                let old =
                    member(&changed.name).map(|member| roles(&member.roles)).unwrap_or_default();
                (
                    Action::MemberRoles,
                    format!("{} is {} (was {old})", changed.name, roles(&changed.roles)),
                )
            }
            Event::KeyRotated(rotated) => {
                let old =
                    member(&rotated.name).map(|member| member.key.short()).unwrap_or_default();
                (
                    Action::KeyRotate,
                    format!("{} has key {} (was {old})", rotated.name, rotated.key.short()),
                )
            }
            Event::MemberRevoked(revoked) => (Action::MemberRevoke, revoked.name.to_string()),
            Event::KeyCompromised(report) => {
                let holder = self.members.iter().find(|member| member.key == report.key)?;
                (
                    Action::KeyCompromise,
                    format!(
                        "{}'s key {}, from seq {}",
                        holder.name,
                        report.key.short(),
                        report.from
                    ),
                )
            }
            Event::RootAdded(added) => {
                let scope =
                    added.personality.as_ref().map_or("shared".into(), |p| format!("for {p}"));
                (Action::RootAdd, format!("{} at {}, {scope}", added.root, added.path))
            }
            Event::RootRemoved(removed) => (Action::RootRemove, removed.root.to_string()),
            Event::IgnoreSet(set) => {
                let added = set
                    .patterns
                    .iter()
                    .filter(|p| !self.ignore.contains(p))
                    .map(|p| format!("+{p}"));
                let removed = self
                    .ignore
                    .iter()
                    .filter(|p| !set.patterns.contains(p))
                    .map(|p| format!("-{p}"));
                (
                    Action::Ignore,
                    format!("patterns {}", added.chain(removed).collect::<Vec<_>>().join(" ")),
                )
            }
            Event::PolicySet(PolicySet { pattern, policy, .. }) => {
                let old = self
                    .policies
                    .iter()
                    .find(|(other, _)| other == pattern)
                    .map(|(_, policy)| policy);
                let [old, new] = [old, policy.as_ref()]
                    .map(|policy| policy.map_or("unset".into(), ToString::to_string));
                (Action::Policy, format!("for {pattern}: {new} (was {old})"))
            }
            Event::ContentErased(erased) => {
                let blobs: Vec<_> = erased.blobs.iter().map(|blob| blob.short()).collect();
                (Action::Erase, format!("blobs {}", blobs.join(", ")))
            }
            Event::ContentLost(lost) => {
                (Action::WriteOff, format!("{} of the blobs that records name", lost.blobs.len()))
            }
            Event::SkillAdopted(_) => return Some((Action::Adopt, None)),
            Event::SkillReleased(_) => return Some((Action::Release, None)),
            Event::SkillArchived(_) => return Some((Action::Archive, None)),
            Event::SkillRestored(restored) => {
                (Action::Restore, format!("as it was at seq {}", restored.from))
            }
            Event::EditRecorded(_) => (Action::Record, "not gated".into()),
            Event::ChangeRolledBack(undone) => {
                (Action::Rollback, format!("undoes seq {}", undone.undoes))
            }
            _ => return None,
        };
        Some((action, Some(detail)))
    }
}
