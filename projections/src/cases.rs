//! Each skill's test cases.

use evoledger_schemas::evidence::{
    Addition, CasesChanged, CasesFrozen, NewCases, Run, ScorecardRecorded, Traits,
};
use evoledger_schemas::{CaseId, Name, ProseHash, Seq, SkillId};
use serde::{Deserialize, Serialize};

use crate::{Gate, ListedText, State};

/// One of a skill's cases.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// The case's id.
    pub id: CaseId,
    /// The case's label.
    pub label: ListedText,
    /// The case's slice and flags.
    pub traits: Traits,
    /// The case's task and checks, if it is frozen.
    pub content: Option<ProseHash>,
    /// The locked set that the case is in.
    pub audit: Option<Name>,
    /// Whether replays leave the case out.
    pub retired: bool,
    /// How many different candidates have been scored on the case. Voiding takes none back.
    pub tried: u32,
    /// The record that first showed a result for the case.
    pub first_scored: Option<Seq>,
    /// Whether a person has frozen the case, named it in a contract or changed it.
    set_by_person: bool,
    /// How many runs that stand have had the case, other than agents' own reports.
    runs: u32,
    /// Whether its slice and flags are still those that an agent gave it under gate 1.
    has_agents_label: bool,
}

impl Case {
    /// Whether the case's slice and flags bind everyone. If not, the next run may give it others.
    pub fn is_labelled(&self) -> bool {
        self.set_by_person || (self.runs > 0 && !self.has_agents_label)
    }
}

impl State {
    /// A skill's cases, by id.
    pub fn cases(&self, skill: SkillId) -> impl Iterator<Item = &Case> {
        self.files.get(skill.index()).into_iter().flat_map(|file| file.cases.iter_from(0))
    }

    /// The case of a skill with this id.
    pub fn case(&self, skill: SkillId, case: CaseId) -> Option<&Case> {
        self.files.get(skill.index())?.cases.get(case.index())
    }

    /// How many cases a skill has, which is also the index of its next case.
    pub fn case_count(&self, skill: SkillId) -> usize {
        self.files.get(skill.index()).map_or(0, |file| file.cases.len())
    }

    /// The cases that a replay runs: those in the locked set `audit`, or else those in no locked
    /// set.
    pub fn frozen_cases<'a>(
        &'a self,
        skill: SkillId,
        audit: Option<&'a Name>,
    ) -> impl Iterator<Item = &'a Case> {
        self.cases(skill).filter(move |case| {
            case.content.is_some() && !case.retired && case.audit.as_ref() == audit
        })
    }

    /// The record that showed a locked set's result, after which it is used up.
    pub fn audit_used(&self, skill: SkillId, audit: &Name) -> Option<Seq> {
        self.cases(skill)
            .filter(|case| case.audit.as_ref() == Some(audit))
            .filter_map(|case| case.first_scored)
            .min()
    }

    pub(crate) fn case_mut(&mut self, skill: SkillId, case: CaseId) -> Option<&mut Case> {
        self.files.get_mut(skill.index())?.cases.get_mut(case.index())
    }

    /// Adds the cases that a person brings, by freezing them or in a contract.
    pub(crate) fn add_cases(&mut self, skill: SkillId, new: Option<&NewCases>) {
        self.push_cases(skill, new, true);
    }

    /// Adds the cases that a scorecard brings, and takes its run's labels unless that is an agent's report.
    pub(crate) fn label_cases(&mut self, gate: Gate, card: &ScorecardRecorded, is_report: bool) {
        let known = self.case_count(card.skill);
        self.push_cases(card.skill, card.new_cases.as_ref(), false);
        let Addition::Run(run) = &card.addition else { return };
        for row in &run.rows {
            let Some(case) = self.case_mut(card.skill, row.case) else { continue };
            if gate == Gate::V1 {
                case.has_agents_label |= is_report && row.case.index() >= known;
            } else if !case.is_labelled() {
                case.traits = card.label_of(row.case).filter(|_| !is_report).unwrap_or_default();
                case.has_agents_label &= is_report;
            }
            case.runs += u32::from(!is_report);
        }
    }

    /// Takes a withdrawn run's labels away from the cases that no other run has had.
    pub(crate) fn unlabel_cases(&mut self, gate: Gate, skill: SkillId, run: &Run) {
        for row in &run.rows {
            let Some(case) = self.case_mut(skill, row.case) else { continue };
            case.runs = case.runs.saturating_sub(1);
            if gate != Gate::V1 && !case.is_labelled() {
                case.traits = Traits::default();
            }
        }
    }

    fn push_cases(&mut self, skill: SkillId, new: Option<&NewCases>, set_by_person: bool) {
        let Some((file, new)) = self.files.get_mut(skill.index()).zip(new) else { return };
        for (position, traits) in new.traits.iter().copied().enumerate() {
            file.cases.push(Case {
                id: CaseId::from_index(file.cases.len()),
                label: ListedText { list: new.labels, position },
                traits,
                content: None,
                audit: None,
                retired: false,
                tried: 0,
                first_scored: None,
                set_by_person,
                runs: 0,
                has_agents_label: false,
            });
        }
    }

    pub(crate) fn freeze_cases(&mut self, frozen: &CasesFrozen) {
        self.add_cases(frozen.skill, frozen.new_cases.as_ref());
        for definition in &frozen.cases {
            if let Some(case) = self.case_mut(frozen.skill, definition.case) {
                case.content = Some(definition.content);
                case.audit.clone_from(&frozen.audit);
                case.set_by_person = true;
            }
        }
    }

    pub(crate) fn change_cases(&mut self, changed: &CasesChanged) {
        for change in &changed.changes {
            if let Some(case) = self.case_mut(changed.skill, change.case) {
                case.traits = change.traits;
                case.retired = change.retired;
                case.set_by_person = true;
            }
        }
    }
}
