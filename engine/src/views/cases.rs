//! Listing a skill's test cases, and hiding from agents those that their drafts are judged on.
//!
//! An agent may see only trigger cases, which are the ones that a candidate is drafted from.

use std::collections::BTreeSet;

use evoledger_formats::cases::Task;
use evoledger_formats::transcript::unpack_transcript;
use evoledger_projections::{Case, ListedText};
use evoledger_schemas::evidence::{Slice, Traits};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{CaseId, ProseHash, Seq, SkillId};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::project::{Project, Snapshot};

/// One of a skill's cases.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CaseEntry {
    /// The label that users know the case by.
    pub case: String,
    /// Its id in the chain.
    pub id: CaseId,
    /// The slice that the case counts in, such as held-out or trigger.
    pub slice: Slice,
    /// Whether a drop in this case's score blocks a candidate.
    pub critical: bool,
    /// Whether one run is enough to believe a drop.
    pub deterministic: bool,
    /// Whether replays leave it out.
    pub retired: bool,
    /// The hash of its task, if that is frozen.
    pub frozen: Option<ProseHash>,
    /// Its task, unless it is locked, or an agent is asking and it is not a trigger case.
    pub task: Option<Task>,
    /// The locked set that the case is in, if it is kept for a final audit.
    pub audit: Option<String>,
    /// The record of the final audit that used up that locked set.
    pub used: Option<Seq>,
    /// How many candidates have been scored on it.
    pub tried: u32,
}

impl Project {
    /// A skill's cases, oldest first.
    pub fn cases(&self, skill: &str) -> Result<Vec<CaseEntry>> {
        self.read(|snapshot| {
            let skill = snapshot.find_skill(skill)?.id;
            let entry = |(case, label): (&Case, String)| {
                let Traits { slice, critical, deterministic } = case.traits;
                let task = case
                    .content
                    .filter(|_| case.audit.is_none() && !is_withheld(snapshot, case))
                    .map(|task| snapshot.content.document(task));
                Ok(CaseEntry {
                    case: label,
                    id: case.id,
                    slice,
                    critical,
                    deterministic,
                    retired: case.retired,
                    frozen: case.content,
                    task: task.transpose()?,
                    audit: case.audit.as_ref().map(ToString::to_string),
                    used: case.audit.as_ref().and_then(|set| snapshot.state.audit_used(skill, set)),
                    tried: case.tried,
                })
            };
            snapshot.state.cases(skill).zip(case_labels(snapshot, skill)?).map(entry).collect()
        })
    }
}

/// Returns the lines of a stored replay transcript that the current reader may see.
pub(super) fn shown_transcript(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    stored: Vec<u8>,
) -> Result<Vec<u8>> {
    let cases = snapshot.state.cases(skill).zip(case_labels(snapshot, skill)?);
    let withheld: BTreeSet<_> =
        cases.filter(|(case, _)| is_withheld(snapshot, case)).map(|(_, label)| label).collect();
    Ok(unpack_transcript(stored, &withheld))
}

/// Returns the labels of a skill's cases, indexed by case id. A case whose label is no longer
/// stored is labelled with its id.
pub(crate) fn case_labels(snapshot: &Snapshot<'_>, skill: SkillId) -> Result<Vec<String>> {
    let mut labels = Vec::new();
    // Cases that were added together share one stored list of labels, which is read once.
    let mut list: Option<(ProseHash, Vec<String>)> = None;
    for Case { id, label: ListedText { list: hash, position }, .. } in snapshot.state.cases(skill) {
        if list.as_ref().is_none_or(|(read, _)| read != hash) {
            list = Some((*hash, snapshot.content.document(*hash)?));
        }
        let label = list.as_ref().and_then(|(_, list)| list.get(*position));
        labels.push(label.cloned().unwrap_or_else(|| id.to_string()));
    }
    // Callers index this by case id.
    (labels.len() == snapshot.state.case_count(skill))
        .then_some(labels)
        .ok_or_else(Error::inconsistent)
}

/// Whether `case` is hidden from the current reader. An agent must not see a case that its drafts
/// are judged on.
fn is_withheld(snapshot: &Snapshot<'_>, case: &Case) -> bool {
    let is_judged_on = case.audit.is_some() || case.traits.slice != Slice::Trigger;
    let named = snapshot.project.env.actor.as_deref().and_then(|name| snapshot.state.member(name));
    let is_agent = named.is_some_and(|member| member.roles.contains(&Role::Agent));
    is_judged_on && (snapshot.project.env.agent_only || is_agent)
}
