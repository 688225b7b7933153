//! A skill's test cases, and which of them an agent may see.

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

/// The lines of a stored transcript that this reader may see.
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

/// Whether the reader is an agent, which must not see a case that its drafts are judged on.
fn is_withheld(snapshot: &Snapshot<'_>, case: &Case) -> bool {
    let is_judged_on = case.audit.is_some() || case.traits.slice != Slice::Trigger;
    let named = snapshot.project.env.actor.as_deref().and_then(|name| snapshot.state.member(name));
    let is_agent = named.is_some_and(|member| member.roles.contains(&Role::Agent));
    is_judged_on && (snapshot.project.env.agent_only || is_agent)
}

/// The labels of a skill's cases, by id.
pub(crate) fn case_labels(snapshot: &Snapshot<'_>, skill: SkillId) -> Result<Vec<String>> {
    let (mut labels, mut list): (_, Option<(ProseHash, Vec<String>)>) = (Vec::new(), None);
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

/// One of a skill's cases.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CaseEntry {
    /// Its label.
    pub case: String,
    /// Its id in the chain.
    pub id: CaseId,
    /// Its slice.
    pub slice: Slice,
    /// Whether it must not drop.
    pub critical: bool,
    /// Whether one run is enough to believe a drop.
    pub deterministic: bool,
    /// Whether replays leave it out.
    pub retired: bool,
    /// The hash of its task, if that is frozen.
    pub frozen: Option<ProseHash>,
    /// Its task, unless it is locked, or an agent is asking and it is not a trigger case.
    pub task: Option<Task>,
    /// The locked set that it is in.
    pub audit: Option<String>,
    /// The record that used that set up.
    pub used: Option<Seq>,
    /// How many candidates have been scored on it.
    pub tried: u32,
}
