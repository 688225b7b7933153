//! A skill's test cases: their labels, their slices, and the tasks that are frozen for replay.

mod file;
mod task;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evoledger_projections::Case;
use evoledger_schemas::evidence::{
    CaseChange, CasesChanged, CasesFrozen, FrozenCase, NewCases, Slice, Traits,
};
use evoledger_schemas::payload::Role;
use evoledger_schemas::{CaseId, Name, ProseHash, Seq, SkillId};
use serde::Serialize;
pub use task::Task;

use crate::context::Context;
use crate::disk::read_file;
use crate::evals::{Declared, matching};
use crate::rules::{Command, Refusal};
use crate::{Error, Project, Receipt, Result};

/// A case to freeze.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NewCase {
    /// Its label, which no other case of the skill has.
    pub id: String,
    /// What is asked, and how the answer is checked.
    pub task: Task,
    /// Its slice and flags.
    pub settings: CaseSettings,
}

/// A case's slice and flags. What is not given stays as it is, or takes its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CaseSettings {
    /// What it is for.
    pub slice: Option<Slice>,
    /// Whether it must not drop.
    pub critical: Option<bool>,
    /// Whether one run is enough to believe a drop.
    pub deterministic: Option<bool>,
    /// Whether replays leave it out. Only for a case that is on record.
    pub retired: Option<bool>,
}

impl CaseSettings {
    fn declared(self) -> Declared {
        Declared { slice: self.slice, critical: self.critical, deterministic: self.deterministic }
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

impl Project {
    /// A skill's cases, oldest first.
    pub fn cases(&self, skill: &str) -> Result<Vec<CaseEntry>> {
        self.read(|context| {
            let skill = context.find_skill(skill)?.id;
            let entry = |(case, label): (&Case, String)| {
                let Traits { slice, critical, deterministic } = case.traits;
                let task = case
                    .content
                    .filter(|_| case.audit.is_none() && !context.is_withheld(case))
                    .map(|task| context.content.document(task));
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
                    used: case.audit.as_ref().and_then(|set| context.state.audit_used(skill, set)),
                    tried: case.tried,
                })
            };
            context.state.cases(skill).zip(context.labels(skill)?).map(entry).collect()
        })
    }

    /// Reads a cases file: YAML, JSON, JSON Lines or a table.
    pub fn read_cases(&self, path: &Path) -> Result<Vec<NewCase>> {
        file::read(&read_file(&self.absolute(path))?).map_err(|error| error.within(path.display()))
    }

    /// Freezes cases into a skill's pool, or into a locked set that is kept for a final audit.
    /// Those that are frozen already must be unchanged, and are passed over.
    pub fn freeze_cases(
        &self,
        skill: &str,
        cases: &[NewCase],
        audit: Option<&str>,
    ) -> Result<Receipt> {
        let audit: Option<Name> = audit.map(str::parse).transpose()?;
        cases
            .iter()
            .try_for_each(|case| case.task.check().map_err(|error| error.within(&case.id)))?;
        self.write(&format!("cases freeze\n{skill}\n{audit:?}"), |context| {
            let (state, skill) = (context.state, context.find_skill(skill)?.id);
            // Whoever scored a case first chose its slice, and that may have been an agent. So a case
            // is frozen only as the person who freezes it has it, defaults included.
            let frozen: BTreeSet<_> = state
                .cases(skill)
                .zip(context.labels(skill)?)
                .filter(|(c, _)| c.content.is_some())
                .map(|(_, label)| label)
                .collect();
            let declared = |case: &NewCase| {
                let stated = case.settings.declared();
                if frozen.contains(case.id.trim()) {
                    stated
                } else {
                    stated.over(Traits::default()).into()
                }
            };
            let (ids, new_cases) =
                context.case_ids(skill, cases.iter().map(|c| (c.id.trim(), declared(c))))?;
            let mut frozen = Vec::new();
            for (id, case) in ids.into_iter().zip(cases) {
                let known = state.case(skill, id);
                if known.is_some_and(|known| known.audit != audit) {
                    return Err(Refusal::Locked(case.id.clone()).into());
                }
                match known
                    .and_then(|known| known.content)
                    .map(|task| context.content.document::<Task>(task))
                    .transpose()?
                {
                    Some(task) if task != case.task => {
                        return Err(Refusal::CaseAltered(case.id.clone()).into());
                    }
                    Some(_) => {}
                    None => frozen.push(FrozenCase {
                        case: id,
                        content: context.content.add_answer(&case.id, &case.task)?,
                    }),
                }
            }
            frozen.sort_by_key(|case| case.case);
            Ok(Command::FreezeCases(CasesFrozen {
                skill,
                new_cases,
                cases: frozen,
                audit: audit.clone(),
            })
            .into())
        })
    }

    /// Changes the slice or flags of the cases that `patterns` match, for all evidence from now on.
    pub fn change_cases(
        &self,
        skill: &str,
        patterns: &[String],
        to: CaseSettings,
        reason: &str,
    ) -> Result<Receipt> {
        self.write(&format!("cases set\n{skill}\n{to:?}"), |context| {
            let skill = context.find_skill(skill)?.id;
            let labels = context.labels(skill)?;
            let named = patterns
                .iter()
                .map(|pattern| matching(labels.iter(), pattern))
                .collect::<Result<Vec<_>>>()?;
            let named: BTreeSet<_> = named.into_iter().flatten().collect();
            let cases =
                context.state.cases(skill).zip(&labels).filter(|(_, label)| named.contains(*label));
            let changes = cases.filter_map(|(case, _)| {
                let (traits, retired) =
                    (to.declared().over(case.traits), to.retired.unwrap_or(case.retired));
                ((traits, retired) != (case.traits, case.retired)).then_some(CaseChange {
                    case: case.id,
                    traits,
                    retired,
                })
            });
            let (changes, reason) =
                (changes.collect(), context.content.add_prose("reason", reason)?);
            Ok(Command::ChangeCases(CasesChanged { skill, changes, reason }).into())
        })
    }
}

impl Context<'_> {
    /// Whether the reader is an agent, which must not see a case that its drafts are judged on.
    pub(crate) fn is_withheld(&self, case: &Case) -> bool {
        let is_judged_on = case.audit.is_some() || case.traits.slice != Slice::Trigger;
        let named = self.project.env.actor.as_deref().and_then(|name| self.state.member(name));
        let is_agent = named.is_some_and(|member| member.roles.contains(&Role::Agent));
        is_judged_on && (self.project.env.agent_only || is_agent)
    }

    /// The labels of a skill's cases, by id.
    pub(crate) fn labels(&self, skill: SkillId) -> Result<Vec<String>> {
        let (mut labels, mut list): (_, Option<(ProseHash, Vec<String>)>) = (Vec::new(), None);
        for Case { id, label: (hash, position), .. } in self.state.cases(skill) {
            if list.as_ref().is_none_or(|(read, _)| read != hash) {
                list = Some((*hash, self.content.document(*hash)?));
            }
            let label = list.as_ref().and_then(|(_, list)| list.get(*position));
            labels.push(label.cloned().unwrap_or_else(|| id.to_string()));
        }
        // Callers index this by case id.
        (labels.len() == self.state.case_count(skill))
            .then_some(labels)
            .ok_or_else(Error::inconsistent)
    }

    /// The id of each label, and the entry for those that are new. A known case keeps its slice.
    pub(crate) fn case_ids<'l>(
        &self,
        skill: SkillId,
        cases: impl Iterator<Item = (&'l str, Declared)>,
    ) -> Result<(Vec<CaseId>, Option<NewCases>)> {
        let known: BTreeMap<_, _> =
            self.labels(skill)?.into_iter().zip(self.state.cases(skill)).collect();
        let (mut ids, mut labels, mut traits) = (Vec::new(), Vec::new(), Vec::new());
        let mut seen = BTreeSet::new();
        for (label, declared) in cases {
            if label.is_empty() || !seen.insert(label) {
                return Err(Error::input(
                    "invalid_input",
                    format!("the id {label:?} is empty or comes twice"),
                    "give each case an id of its own",
                ));
            }
            ids.push(match known.get(label) {
                Some(case) if declared.over(case.traits) != case.traits => {
                    let skill = crate::select::label(self.state, &self.skill(skill)?.place);
                    return Err(Refusal::CaseFixed {
                        skill,
                        case: label.to_owned(),
                        traits: case.traits,
                    }
                    .into());
                }
                Some(case) => case.id,
                None => {
                    labels.push(label);
                    traits.push(declared.over(Traits::default()));
                    CaseId::from_index(self.state.case_count(skill) + labels.len() - 1)
                }
            });
        }
        // A new label may be that of a critical case which can no longer be recognised.
        let is_orphan = |case: &&Case| {
            case.traits.is_critical() && !case.retired && self.content.is_gone(case.label.0)
        };
        if let Some(orphan) = self.state.cases(skill).find(is_orphan).filter(|_| !labels.is_empty())
        {
            let skill = crate::select::label(self.state, &self.skill(skill)?.place);
            return Err(Refusal::LabelErased { skill, case: orphan.id }.into());
        }
        let labels =
            (!labels.is_empty()).then(|| self.content.add_document(&labels)).transpose()?;
        Ok((ids, labels.map(|labels| NewCases { labels, traits })))
    }
}
