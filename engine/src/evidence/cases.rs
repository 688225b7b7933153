//! The `cases freeze` and `cases set` commands.
//!
//! Freezing stores a test case's task in the ledger, so that it cannot change between runs. Users
//! know a case by its *label*; the ledger gives it an id. Its *slice* says how it counts: for
//! example, trigger cases are those that a candidate was drafted from.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::cases::{CaseSettings, NewCase, Task};
use evoledger_formats::evals::{Declared, cases_matching};
use evoledger_projections::Case;
use evoledger_schemas::evidence::{
    CaseChange, CaseLabel, CasesChanged, CasesFrozen, FrozenCase, NewCases, Slice, Traits,
};
use evoledger_schemas::{CaseId, Name, SkillId};

use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, write_one};
use crate::views::case_labels;

impl Project {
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
        write_one(self, &format!("cases freeze\n{skill}\n{audit:?}"), |snapshot| {
            let state = snapshot.state;
            let skill = snapshot.find_skill(skill)?.id;
            // Whoever scored a case first chose its slice. So a case is frozen only as the person who
            // freezes it has it, defaults included.
            let frozen: BTreeSet<_> = state
                .cases(skill)
                .zip(case_labels(snapshot, skill)?)
                .filter(|(c, _)| c.content.is_some())
                .map(|(_, label)| label)
                .collect();
            let declared = |case: &NewCase| {
                let stated = case.settings.declared();
                if frozen.contains(case.id.trim()) {
                    stated
                } else {
                    // A skill that stops loading is broken, whatever it gains elsewhere.
                    let critical = case.task.is_routing() && stated.slice != Some(Slice::Trigger);
                    stated.over(Traits { critical, ..Traits::default() }).into()
                }
            };
            let named =
                case_ids(snapshot, skill, cases.iter().map(|c| (c.id.trim(), declared(c))))?;
            let mut plan = Plan::of_all(named.relabelling(snapshot, skill)?);
            let CaseIds { ids, new_cases, .. } = named;
            let mut frozen = Vec::new();
            for (id, case) in ids.into_iter().zip(cases) {
                let known = state.case(skill, id);
                if known.is_some_and(|known| known.audit != audit) {
                    return Err(Refusal::Locked(case.id.clone()).into());
                }
                match known
                    .and_then(|known| known.content)
                    .map(|task| snapshot.content.document::<Task>(task))
                    .transpose()?
                {
                    Some(task) if task != case.task => {
                        return Err(Refusal::CaseAltered(case.id.clone()).into());
                    }
                    Some(_) => {}
                    None => frozen.push(FrozenCase {
                        case: id,
                        content: snapshot.content.add_answer(&case.id, &case.task)?,
                    }),
                }
            }
            frozen.sort_by_key(|case| case.case);
            if frozen.is_empty() {
                return Ok(Plan::default());
            }
            plan.events
                .push(CasesFrozen { skill, new_cases, cases: frozen, audit: audit.clone() }.into());
            Ok(plan)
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
        write_one(self, &format!("cases set\n{skill}\n{to:?}"), |snapshot| {
            let skill = snapshot.find_skill(skill)?.id;
            let labels = case_labels(snapshot, skill)?;
            let named = patterns
                .iter()
                .map(|pattern| cases_matching(labels.iter(), pattern))
                .collect::<Result<Vec<_>, _>>()?;
            let named: BTreeSet<_> = named.into_iter().flatten().collect();
            let cases = snapshot
                .state
                .cases(skill)
                .zip(&labels)
                .filter(|(_, label)| named.contains(*label));
            let changes = cases.filter_map(|(case, _)| {
                let traits = to.declared().over(case.traits);
                let retired = to.retired.unwrap_or(case.retired);
                ((traits, retired) != (case.traits, case.retired)).then_some(CaseChange {
                    case: case.id,
                    traits,
                    retired,
                })
            });
            let changes: Vec<_> = changes.collect();
            let reason = snapshot.content.add_prose("reason", reason)?;
            Ok(Plan::of_all((!changes.is_empty()).then_some(CasesChanged {
                skill,
                changes,
                reason,
            })))
        })
    }
}

/// What some named cases are on record, or would be.
pub(crate) struct CaseIds {
    /// The id of each, in the order given.
    pub(crate) ids: Vec<CaseId>,
    /// The entry that registers the new ones, if there are any.
    pub(crate) new_cases: Option<NewCases>,
    /// The slice and flags that were declared for each case that is not labelled for everyone yet.
    pub(crate) unlabelled: Vec<CaseLabel>,
}

impl CaseIds {
    /// The event that gives known but unlabelled cases what a person has just declared, if they need it.
    /// Only agents' reports or voided runs have had such cases.
    pub(crate) fn relabelling(
        &self,
        snapshot: &Snapshot<'_>,
        skill: SkillId,
    ) -> Result<Option<CasesChanged>> {
        let change = |label: &CaseLabel| {
            let known =
                snapshot.state.case(skill, label.case).filter(|it| it.traits != label.traits)?;
            Some(CaseChange { case: label.case, traits: label.traits, retired: known.retired })
        };
        let changes: Vec<_> = self.unlabelled.iter().filter_map(change).collect();
        if changes.is_empty() {
            return Ok(None);
        }
        let reason =
            snapshot.content.add_prose("reason", "Labelled by a person for the first time.")?;
        Ok(Some(CasesChanged { skill, changes, reason }))
    }
}

/// Gives cases their ids. Fails if a labelled case is declared with another slice or other flags than
/// it has on record.
pub(crate) fn case_ids<'l>(
    snapshot: &Snapshot<'_>,
    skill: SkillId,
    cases: impl Iterator<Item = (&'l str, Declared)>,
) -> Result<CaseIds> {
    let known: BTreeMap<_, _> =
        case_labels(snapshot, skill)?.into_iter().zip(snapshot.state.cases(skill)).collect();
    let mut ids = Vec::new();
    let mut labels = Vec::new();
    let mut traits = Vec::new();
    let mut seen = BTreeSet::new();
    let mut unlabelled = Vec::new();
    for (label, declared) in cases {
        if label.is_empty() || !seen.insert(label) {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("the id {label:?} is empty or comes twice"),
                "give each case an id of its own",
            ));
        }
        let id = match known.get(label) {
            Some(case) if case.is_labelled() && declared.over(case.traits) != case.traits => {
                let skill = skill_label(snapshot.state, &snapshot.skill(skill)?.place);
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
                CaseId::from_index(snapshot.state.case_count(skill) + labels.len() - 1)
            }
        };
        ids.push(id);
        if known.get(label).is_none_or(|case| !case.is_labelled()) {
            unlabelled.push(CaseLabel { case: id, traits: declared.over(Traits::default()) });
        }
    }
    // A new label may be that of a critical case which can no longer be recognised.
    let is_orphan = |case: &&Case| {
        case.traits.is_critical() && !case.retired && snapshot.content.is_gone(case.label.list)
    };
    if let Some(orphan) = snapshot.state.cases(skill).find(is_orphan).filter(|_| !labels.is_empty())
    {
        let skill = skill_label(snapshot.state, &snapshot.skill(skill)?.place);
        return Err(Refusal::LabelErased { skill, case: orphan.id }.into());
    }
    let labels =
        (!labels.is_empty()).then(|| snapshot.content.add_document(&labels)).transpose()?;
    unlabelled.sort_by_key(|label| label.case);
    Ok(CaseIds { ids, new_cases: labels.map(|labels| NewCases { labels, traits }), unlabelled })
}
