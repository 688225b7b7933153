//! Listing a ledger's settings: its roots (the tracked directories), policies and ignore list.

use evoledger_schemas::Policy;
use serde::Serialize;

use crate::error::{Error, ErrorCode, Result};
use crate::project::Project;

/// A tracked directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RootEntry {
    /// Its name.
    pub name: String,
    /// Where it is, relative to the project or to `~`.
    pub path: String,
    /// The personality that it belongs to, unless it is shared.
    pub personality: Option<String>,
    /// How many skills are live in it.
    pub skills: usize,
}

/// The policy for one pattern.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PolicyEntry {
    /// The pattern.
    pub pattern: String,
    /// The settings for the skills that it matches.
    #[serde(flatten)]
    pub policy: Policy,
}

impl Project {
    /// The tracked roots, oldest first.
    pub fn roots(&self) -> Result<Vec<RootEntry>> {
        self.read(|snapshot| {
            let entries = snapshot.state.roots().map(|root| RootEntry {
                name: root.name.to_string(),
                path: root.path.to_string(),
                personality: root.personality.as_ref().map(ToString::to_string),
                skills: snapshot.state.live().filter(|skill| skill.place.root == root.name).count(),
            });
            Ok(entries.collect())
        })
    }

    /// The policies that have been set. The first that matches a skill applies.
    pub fn policies(&self) -> Result<Vec<PolicyEntry>> {
        self.read(|snapshot| {
            let mut policies = snapshot.state.policies().to_vec();
            policies.sort_by_key(|(pattern, _)| pattern.specificity());
            let entries = policies.into_iter().rev();
            Ok(entries
                .map(|(pattern, policy)| PolicyEntry { pattern: pattern.to_string(), policy })
                .collect())
        })
    }

    /// The ignore list.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.read(|snapshot| Ok(snapshot.state.ignore().to_vec()))
    }
}

/// Fails if a policy's settings are out of range, or contradict each other.
pub(crate) fn check_policy(policy: &Policy) -> Result<()> {
    policy.fault().map_or(Ok(()), |fault| {
        Err(Error::input(ErrorCode::BadPolicy, fault, "see `evoledger policy set --help`"))
    })
}
