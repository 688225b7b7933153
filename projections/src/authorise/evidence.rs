//! Whether events about cases and scores fit the state. A verdict is worked out again, never taken
//! on trust.

use evoledger_schemas::evidence::{
    Addition, CasesChanged, CasesFrozen, EvidenceVoided, NewCases, Run, ScorecardRecorded,
};
use evoledger_schemas::payload::Basis;
use evoledger_schemas::{CaseId, Event, Name, SkillId};

use super::{Check, Checker, require, require_some, require_sorted};
use crate::violation::{CaseFault, List, Object, ScorecardFault};
use crate::{Candidate, Case, Gate, Violation, gate};

/// Fails with a fault of a case, unless a condition holds.
fn require_of_case(case: CaseId, holds: bool, fault: CaseFault) -> Check {
    require(holds, || Violation::Case(case, fault))
}

/// Fails with a fault of a scorecard, unless a condition holds.
fn require_of_card(card: &ScorecardRecorded, holds: bool, fault: ScorecardFault) -> Check {
    require(holds, || Violation::Scorecard(card.candidate, fault))
}

/// A score is from 0 to 1. `None` is a trial that ended in an error.
pub(super) fn check_score(case: CaseId, score: Option<f64>) -> Check {
    let is_in_range = score.is_none_or(|score| (0.0..=1.0).contains(&score));
    require_of_case(case, is_in_range, CaseFault::ScoreOutOfRange)
}

impl<'a> Checker<'a> {
    /// Looks up a case that must be on record or among `new`. A new case gives `None`.
    fn case(
        &self,
        skill: SkillId,
        new: Option<&NewCases>,
        id: CaseId,
    ) -> Result<Option<&'a Case>, Violation> {
        let count = self.state.case_count(skill) + new.map_or(0, |new| new.traits.len());
        require(id.index() < count, || Violation::NoSuch(Object::Case(id)))?;
        Ok(self.state.case(skill, id))
    }

    /// Checks that a case is on record or among `new`, and is in no locked set.
    pub(super) fn check_unlocked(
        &self,
        skill: SkillId,
        new: Option<&NewCases>,
        id: CaseId,
    ) -> Check {
        let is_unlocked = self.case(skill, new, id)?.is_none_or(|case| case.audit.is_none());
        require_of_case(id, is_unlocked, CaseFault::Locked)
    }

    fn check_locked_set_unused(&self, skill: SkillId, set: &Name) -> Check {
        let used = self.state.audit_used(skill, set);
        used.map_or(Ok(()), |seq| Err(Violation::LockedSetUsed { set: set.clone(), seq }))
    }

    pub(super) fn check_cases_frozen(&self, frozen: &CasesFrozen) -> Check {
        let CasesFrozen { skill, new_cases, cases, audit } = frozen;
        self.skill(*skill)?;
        require_sorted(cases, |frozen| frozen.case, List::Cases)?;
        if let Some(set) = audit {
            self.check_locked_set_unused(*skill, set)?;
        }
        for definition in cases {
            if let Some(known) = self.case(*skill, new_cases.as_ref(), definition.case)? {
                require_of_case(known.id, known.content.is_none(), CaseFault::FrozenAlready)?;
                require_of_case(known.id, audit.is_none(), CaseFault::SeenBeforeLocking)?;
            }
        }
        Ok(())
    }

    pub(super) fn check_cases_changed(&self, changed: &CasesChanged) -> Check {
        require_some(&changed.changes, List::Cases)?;
        for change in &changed.changes {
            self.case(changed.skill, None, change.case)?;
        }
        Ok(())
    }

    /// Withdrawing evidence can turn a verdict, so it is held to the safeguards on approving.
    pub(super) fn check_void(&self, event: &Event, void: &EvidenceVoided) -> Check {
        let scorecard = void.scorecard;
        let card = self
            .state
            .scorecard(scorecard)
            .ok_or(Violation::NoSuch(Object::Scorecard(scorecard)))?;
        if let Some(by) = card.voided {
            return Err(Violation::VoidedAlready { scorecard, by });
        }
        let candidate = self.candidate(card.recorded.candidate)?;
        self.check_channel(event, candidate)?;
        self.check_independent(candidate)
    }

    pub(super) fn check_scorecard(&self, event: &Event, card: &ScorecardRecorded) -> Check {
        let sets_off_promotion =
            matches!(self.events, [_, Event::CandidatePromoted(it)] if it.basis == Basis::Auto);
        require(self.events.len() == 1 || sets_off_promotion, || {
            Violation::NotAlone(event.kind())
        })?;
        let candidate = self.candidate(card.candidate)?;
        self.check_comparison(candidate, card)?;
        self.check_reporter(candidate, card)?;
        match &card.addition {
            Addition::Run(run) => self.check_run(candidate, card, run)?,
            Addition::Attestation(found) => self.check_attestation(candidate, card, found)?,
            Addition::Exclusion(cases) => self.check_exclusion(candidate, card, cases)?,
        }
        self.check_result(candidate, card)?;

        if !matches!(card.addition, Addition::Exclusion(_)) {
            return self.check_evaluator(candidate);
        }
        // Setting cases aside can turn a verdict, so it is held to the safeguards on giving
        // evidence and to those on approving.
        self.check_channel(event, candidate)?;
        self.check_evaluator(candidate)?;
        self.check_independent(candidate)
    }

    /// A scorecard names the versions, the contract and the gate of its candidate's comparison.
    fn check_comparison(&self, candidate: &Candidate, card: &ScorecardRecorded) -> Check {
        require_of_card(card, candidate.defect.is_none(), ScorecardFault::InvalidCandidate)?;
        let change = &candidate.change;
        let is_same_change = change.skill == card.skill
            && change.base == card.base
            && change.version == card.version;
        require_of_card(card, is_same_change, ScorecardFault::OtherVersions)?;
        let contract = self.state.contract_of(candidate).map(|contract| contract.seq);
        require_of_card(card, card.contract == contract, ScorecardFault::OtherContract)?;
        let due = self.rules.gate.version();
        require_of_card(card, card.gate == due, ScorecardFault::OtherGate { named: card.gate, due })
    }

    /// An agent adds only to its own pool. Others' runs stay out of that, but their exclusions and
    /// attestations may join any pool that has been started.
    fn check_reporter(&self, candidate: &Candidate, card: &ScorecardRecorded) -> Check {
        if self.rules.gate == Gate::V1 {
            return Ok(());
        }
        let own = self.state.reporter(self.member, candidate);
        let may_join = || {
            let pools = self.state.pools_by(self.rules.gate, candidate);
            own.is_none()
                && !matches!(card.addition, Addition::Run(_))
                && pools.iter().any(|pool| pool.key == *card.pool)
        };
        require_of_card(
            card,
            card.pool.reporter == own || may_join(),
            ScorecardFault::OtherReporter,
        )
    }

    fn check_run(&self, candidate: &Candidate, card: &ScorecardRecorded, run: &Run) -> Check {
        require_sorted(&run.rows, |row| row.case, List::Scores)?;
        if !card.labels.is_empty() {
            require_sorted(&card.labels, |label| label.case, List::Labels)?;
        }
        let mut costs =
            [run.cost.incumbent, run.cost.candidate, run.cost.other].into_iter().flatten();
        require_of_card(card, costs.all(|cost| cost >= 0.0), ScorecardFault::NegativeCost)?;
        let run_set = card.pool.audit.as_ref();
        // The comparison that used a locked set up may go on running it.
        if let Some(set) = run_set
            && !self.state.comparison(candidate).is_some_and(|own| own.audits.contains(set))
        {
            self.check_locked_set_unused(card.skill, set)?;
        }
        for row in &run.rows {
            for score in row.incumbent.iter().chain(&row.candidate) {
                check_score(row.case, *score)?;
            }
            let case = self.case(card.skill, card.new_cases.as_ref(), row.case)?;
            let case_set = case.and_then(|case| case.audit.as_ref());
            let fault =
                if run_set.is_some() { CaseFault::OutsideLockedSet } else { CaseFault::Locked };
            require_of_case(row.case, case_set == run_set, fault)?;
        }
        Ok(())
    }

    fn check_attestation(
        &self,
        candidate: &Candidate,
        card: &ScorecardRecorded,
        found: &[(u32, bool)],
    ) -> Check {
        require_some(found, List::Invariants)?;
        let tally = self.state.tally_by(self.rules.gate, candidate, &card.pool);
        for (index, _) in found {
            let is_wanted = tally.attested.contains_key(index);
            require_of_card(card, is_wanted, ScorecardFault::NoSuchInvariant(*index))?;
        }
        check_statement(card)
    }

    fn check_exclusion(
        &self,
        candidate: &Candidate,
        card: &ScorecardRecorded,
        cases: &[CaseId],
    ) -> Check {
        require_some(cases, List::Cases)?;
        let tally = self.state.tally_by(self.rules.gate, candidate, &card.pool);
        for &id in cases {
            let is_incomplete = tally.cases.iter().any(|it| it.case == id && it.is_incomplete());
            require_of_case(id, is_incomplete, CaseFault::NotIncomplete)?;
        }
        check_statement(card)
    }

    /// Runs the gate again, and compares what it gives with what the scorecard says.
    fn check_result(&self, candidate: &Candidate, card: &ScorecardRecorded) -> Check {
        let assessed = self.state.assess_under(self.rules, candidate, card.into());
        require_of_card(card, assessed.policy == *card.policy, ScorecardFault::OtherPolicy)?;
        let is_same_cases = assessed.tally.case_set() == card.case_set;
        require_of_card(card, is_same_cases, ScorecardFault::OtherCaseSet)?;
        let agrees = gate::agrees(&assessed.result, &card.result);
        require_of_card(card, agrees, ScorecardFault::UnsupportedResult(assessed.result.reason))
    }
}

/// An exclusion or an attestation is someone's word. It gives a reason, and brings no new cases.
fn check_statement(card: &ScorecardRecorded) -> Check {
    require_of_card(card, card.reason.is_some(), ScorecardFault::NeedsReason)?;
    let says_no_more = card.labels.is_empty() && card.same_tasks.is_empty();
    require_of_card(card, says_no_more, ScorecardFault::LabelsWithoutRun)?;
    require_of_card(card, card.new_cases.is_none(), ScorecardFault::NewCasesWithoutRun)
}
