//! Events in the words of the audit view. These words are a row's `detail`, which a bundle is
//! verified by, so they do not change for a released format.

use evoledger_schemas::Event;
use evoledger_schemas::evidence::{Addition, CaseChange, CasesChanged, Traits, Verdict};
use evoledger_schemas::learning::LabelRecorded;
use evoledger_schemas::outside::{FactImported, ForkResolved, Source};
use evoledger_schemas::payload::{PolicySet, Role};

use crate::{Action, CurrentVerdict, State};

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn roles(roles: &[Role]) -> String {
    joined(roles, " and ")
}

impl State {
    /// The action and the detail of an event that has not been applied yet, if a motion could hold
    /// the event.
    pub fn describe(&self, event: &Event) -> Option<(Action, Option<String>)> {
        let action = event.action().filter(|_| event.may_be_moved())?;
        Some((action, self.describe_change(event)))
    }

    /// The detail of a change to members, settings or a skill that has not been applied yet.
    #[allow(clippy::wildcard_enum_match_arm, reason = "a detail is optional, and decides nothing")]
    pub(super) fn describe_change(&self, event: &Event) -> Option<String> {
        Some(match event {
            Event::MemberAdded(added) => {
                let owner =
                    added.owner.as_ref().map_or(String::new(), |owner| format!(" of {owner}"));
                format!(
                    "{} as {}{owner}, key {}",
                    added.name,
                    roles(&added.roles),
                    added.key.short()
                )
            }
            Event::RolesChanged(changed) => {
                let member = self.member(changed.name.as_str());
                let old = member.map(|member| roles(&member.roles)).unwrap_or_default();
                format!("{} is {} (was {old})", changed.name, roles(&changed.roles))
            }
            Event::KeyRotated(rotated) => {
                let member = self.member(rotated.name.as_str());
                let old = member.map(|member| member.key.short()).unwrap_or_default();
                format!("{} has key {} (was {old})", rotated.name, rotated.key.short())
            }
            Event::MemberRevoked(revoked) => revoked.name.to_string(),
            Event::KeyCompromised(report) => {
                let holder = self.members.iter().find(|member| member.key == report.key)?;
                format!("{}'s key {}, from seq {}", holder.name, report.key.short(), report.from)
            }
            Event::RootAdded(added) => {
                let scope =
                    added.personality.as_ref().map_or("shared".into(), |p| format!("for {p}"));
                format!("{} at {}, {scope}", added.root, added.path)
            }
            Event::RootRemoved(removed) => removed.root.to_string(),
            Event::IgnoreSet(set) => {
                let added = set.patterns.iter().filter(|pattern| !self.ignore.contains(pattern));
                let removed = self.ignore.iter().filter(|pattern| !set.patterns.contains(pattern));
                let added = added.map(|pattern| format!("+{pattern}"));
                let removed = removed.map(|pattern| format!("-{pattern}"));
                format!("patterns {}", joined(added.chain(removed), " "))
            }
            Event::PolicySet(PolicySet { pattern, policy, .. }) => {
                let old = self.policies.iter().find(|(other, _)| other == pattern);
                let [old, new] = [old.map(|(_, policy)| policy), policy.as_ref()]
                    .map(|policy| policy.map_or("unset".into(), ToString::to_string));
                format!("for {pattern}: {new} (was {old})")
            }
            Event::ContentErased(erased) => {
                format!("blobs {}", joined(erased.blobs.iter().map(|blob| blob.short()), ", "))
            }
            Event::ContentLost(lost) => {
                format!("{} of the blobs that records name", lost.blobs.len())
            }
            Event::SkillRestored(restored) => format!("as it was at seq {}", restored.from),
            Event::EditRecorded(_) => "not gated".into(),
            Event::ChangeRolledBack(undone) => format!("undoes seq {}", undone.undoes),
            _ => return None,
        })
    }
}

/// What a motion with these events would do.
pub(super) fn motion(state: &State, moved: &[Event]) -> String {
    let describe = |event: &Event| {
        let (action, detail) = state.describe(event)?;
        let object = event.change().map(|change| change.place.to_string()).or(detail)?;
        Some(format!("{action} {object}"))
    };
    joined(moved.iter().filter_map(describe), "; ")
}

pub(super) fn fork(fork: &ForkResolved) -> String {
    let first = fork.after.next();
    let last = fork.after.0.saturating_add(fork.records.len() as u64);
    format!("another seq {first} to {last} is kept as blob {}", fork.lines.short())
}

pub(super) fn fact(fact: &FactImported) -> String {
    let commit =
        fact.lineage.as_ref().map_or(String::new(), |it| format!(" {}", it.commit.short()));
    if fact.source == Source::Ledger {
        format!("imported from another ledger: record{commit}")
    } else {
        format!("imported from {}: {}{commit}", fact.source, fact.kind)
    }
}

pub(super) fn cases(changed: &CasesChanged) -> String {
    let describe = |change: &CaseChange| {
        let Traits { slice, critical, deterministic } = change.traits;
        let flags = [
            (critical, " critical"),
            (deterministic, " deterministic"),
            (change.retired, " retired"),
        ];
        let flags: String =
            flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect();
        format!("{} is {slice}{flags}", change.case)
    };
    joined(changed.changes.iter().map(describe), ", ")
}

/// What a scorecard adds, unless it adds a run, which has no audit row.
pub(super) fn addition(addition: &Addition) -> Option<String> {
    match addition {
        Addition::Run(_) => None,
        Addition::Exclusion(cases) => Some(format!("without {}", joined(cases, ", "))),
        Addition::Attestation(found) => {
            let describe = |(index, holds): &(u32, bool)| {
                format!("invariant-{} {}", index + 1, if *holds { "holds" } else { "fails" })
            };
            Some(joined(found.iter().map(describe), ", "))
        }
    }
}

pub(super) fn label(label: &LabelRecorded) -> String {
    let parts = [
        label.oracle.map(|action| format!("oracle {action}")),
        label.condition.as_ref().map(|name| format!("condition {name}")),
        label.locked.map(|it| format!("locked gain {}, regression {}", it.gain, it.regression)),
    ];
    joined(parts.into_iter().flatten(), ", ")
}

/// What an override went past: evidence against the change, or only the want of evidence for it.
pub(super) fn overridden(verdict: Option<CurrentVerdict>) -> String {
    match verdict.map(|verdict| (verdict.reason.verdict(), verdict.reason)) {
        None => "with no evidence".into(),
        Some((Verdict::Retest, reason)) => format!("on too little evidence: {reason}"),
        Some((Verdict::Reject, reason)) => format!("against a verdict of reject: {reason}"),
        Some((Verdict::Accept, _)) => "on an accept that policy does not count".into(),
    }
}
