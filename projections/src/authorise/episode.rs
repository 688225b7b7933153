//! Whether a step of an episode comes in its turn, and holds together.

use std::collections::BTreeSet;

use evoledger_schemas::episode::{
    Cause, CauseAttributed, ContractConfirmed, ContractDrafted, EpisodeClosed, EpisodeOpened,
    Intervention, Node, QuestionKind, QuestionReopened, Questions, QuestionsAnswered,
    QuestionsPosed, RepairClosed,
};
use evoledger_schemas::{EpisodeId, Name, Policy, SkillId, limits};

use super::{Check, Checker, require, require_some};
use crate::violation::{List, Object, Offer};
use crate::{ContractDraft, Episode, Misstep, Phase, State, Tree, Violation};

impl State {
    /// Whether it is the turn of a contract, or of an amendment.
    pub fn takes_contract(&self, episode: &Episode) -> Result<(), Misstep> {
        self.takes(episode, Offer::Contract, |phase| {
            (Phase::Contract..=Phase::Decide).contains(&phase)
        })
    }

    /// The draft that a person may confirm now.
    pub fn draft_to_confirm(&self, episode: &Episode) -> Result<ContractDraft, Misstep> {
        let phase = self.phase(episode);
        episode
            .draft
            .filter(|_| phase == Phase::Confirm)
            .ok_or(Misstep::OutOfOrder { step: Offer::Confirmation, phase })
    }

    /// Whether an episode takes a candidate for a skill. `None` is a skill that is new to the
    /// ledger.
    pub fn takes_candidate(
        &self,
        episode: &Episode,
        skill: Option<SkillId>,
    ) -> Result<(), Misstep> {
        let blamed = episode.attribution.as_ref().and_then(|(_, found)| found.blamed().next());
        if let Some(cause) = blamed.filter(|cause| *cause != Cause::Skill) {
            return Err(Misstep::BlamesAnother(cause));
        }
        self.takes(episode, Offer::Candidate, |_| self.takes_candidates(episode))?;
        let is_new =
            skill.and_then(|id| self.skill(id)).is_none_or(|skill| skill.version.is_none());
        require(episode.skill.map_or(is_new, |own| Some(own) == skill), || Misstep::OtherSkill)
    }

    /// Whether an episode is in one of the phases that `fits` accepts for this step.
    fn takes(
        &self,
        episode: &Episode,
        step: Offer,
        fits: impl Fn(Phase) -> bool,
    ) -> Result<(), Misstep> {
        let phase = self.phase(episode);
        require(fits(phase), || Misstep::OutOfOrder { step, phase })
    }
}

/// Turns a misstep into a violation that names its episode.
fn of_episode(id: EpisodeId) -> impl Fn(Misstep) -> Violation + Copy {
    move |misstep| Violation::Episode(id, misstep)
}

fn is_diagnosing(phase: Phase) -> bool {
    matches!(phase, Phase::Clarify | Phase::Attribute)
}

impl<'a> Checker<'a> {
    pub(super) fn episode(&self, id: EpisodeId) -> Result<&'a Episode, Violation> {
        self.state.episode(id).ok_or(Violation::NoSuch(Object::Episode(id)))
    }

    /// The episode with this id, which must be in a phase that `fits` accepts for this step.
    fn episode_taking(
        &self,
        id: EpisodeId,
        step: Offer,
        fits: impl Fn(Phase) -> bool,
    ) -> Result<&'a Episode, Violation> {
        let episode = self.episode(id)?;
        self.state.takes(episode, step, fits).map_err(of_episode(id))?;
        Ok(episode)
    }

    pub(super) fn check_episode_opened(&self, opened: &EpisodeOpened) -> Check {
        let id = opened.episode;
        require(id == self.state.next_episode(), || Violation::NotNextId(Object::Episode(id)))?;
        self.check_skill_if_any(opened.skill)?;
        self.check_questions(id, &Tree::default(), opened.questions.as_ref())
    }

    pub(super) fn check_questions_posed(&self, posed: &QuestionsPosed) -> Check {
        let episode = self.episode_taking(posed.episode, Offer::Questions, is_diagnosing)?;
        self.check_questions(episode.id, &episode.tree, Some(&posed.questions))
    }

    fn check_questions(&self, id: EpisodeId, tree: &Tree, questions: Option<&Questions>) -> Check {
        let Some(questions) = questions else { return Ok(()) };
        require_some(&questions.nodes, List::Questions)?;
        questions_fit(tree, questions, self.member.is_person()).map_err(of_episode(id))
    }

    pub(super) fn check_answers(&self, answered: &QuestionsAnswered) -> Check {
        let episode = self.episode_taking(answered.episode, Offer::Answers, is_diagnosing)?;
        require_some(&answered.answers, List::Answers)?;
        answers_fit(&episode.tree, answered, self.member.is_person())
            .map_err(of_episode(episode.id))
    }

    pub(super) fn check_reopening(&self, reopened: &QuestionReopened) -> Check {
        let id = reopened.episode;
        // A person can dispute how an agent ended an episode.
        let is_disputable = |phase| self.member.is_person() && phase != Phase::Promoted;
        let episode = self.episode_taking(id, Offer::NewEvidence, |phase| {
            !phase.is_end() || is_disputable(phase)
        })?;
        let fits = match &reopened.key {
            None => self.state.takes(episode, Offer::Withdrawal, |phase| !is_diagnosing(phase)),
            Some(key) if episode.tree.get(key).is_none() => {
                Err(Misstep::NoSuchQuestion(key.clone()))
            }
            Some(key) => require(episode.tree.is_settled(key), || Misstep::Open(key.clone())),
        };
        fits.map_err(of_episode(id))
    }

    pub(super) fn check_attribution(&self, found: &CauseAttributed) -> Check {
        let id = found.episode;
        let episode =
            self.episode_taking(id, Offer::Attribution, |phase| phase == Phase::Attribute)?;
        self.check_skill_if_any(found.skill)?;
        attribution_fits(episode, found, self.member.is_person()).map_err(of_episode(id))?;
        self.check_questions(id, &episode.tree, found.questions.as_ref())
    }

    pub(super) fn check_contract_drafted(&self, drafted: &ContractDrafted) -> Check {
        let episode = self.episode(drafted.episode)?;
        let fits = match drafted.contract {
            Some(_) => self.state.takes_contract(episode),
            // Only a draft that waits can be withdrawn.
            None => self.state.draft_to_confirm(episode).map(drop),
        };
        fits.map_err(of_episode(episode.id))
    }

    pub(super) fn check_confirmation(&self, confirmed: &ContractConfirmed) -> Check {
        let episode = self.episode(confirmed.episode)?;
        let refuse = of_episode(episode.id);
        let waiting = self.state.draft_to_confirm(episode).map_err(refuse)?.seq;
        let named = confirmed.draft;
        require(named == waiting, || refuse(Misstep::OtherDraft { named, waiting }))?;

        let terms = &confirmed.terms;
        let new_cases = confirmed.new_cases.as_ref();
        let mut cases = terms.cases.iter().chain(terms.invariants.iter().flatten());
        match episode.skill {
            Some(skill) => {
                cases.try_for_each(|case| self.check_unlocked(skill, new_cases, *case))?
            }
            None => require(new_cases.is_none() && cases.next().is_none(), || {
                refuse(Misstep::CasesWithoutSkill)
            })?,
        }
        let fault = terms.gate.over(Policy::default()).fault();
        fault.map_or(Ok(()), |fault| Err(refuse(Misstep::InvalidTerms(fault))))
    }

    pub(super) fn check_repair_closed(&self, closed: &RepairClosed) -> Check {
        self.episode_taking(closed.episode, Offer::Repair, |phase| phase == Phase::Repair).map(drop)
    }

    pub(super) fn check_episode_closed(&self, closed: &EpisodeClosed) -> Check {
        self.episode_taking(closed.episode, Offer::Closing, |phase| !phase.is_end()).map(drop)
    }
}

/// Collects the keys of some questions, of which none may come twice.
fn distinct<'a>(keys: impl Iterator<Item = &'a Name>) -> Result<BTreeSet<&'a Name>, Misstep> {
    let mut seen = BTreeSet::new();
    for key in keys {
        require(seen.insert(key), || Misstep::Repeated(key.clone()))?;
    }
    Ok(seen)
}

fn questions_fit(tree: &Tree, questions: &Questions, by_person: bool) -> Result<(), Misstep> {
    let keys = distinct(questions.nodes.iter().map(|node| &node.key))?;
    let added = keys.iter().filter(|key| tree.get(key).is_none()).count();
    require(tree.questions().len() + added <= limits::QUESTIONS, || Misstep::TooManyQuestions)?;
    for node in &questions.nodes {
        let key = || node.key.clone();
        require((0.0..=1.0).contains(&node.chance), || Misstep::ChanceOutOfRange(key()))?;
        require((0.0..=1e9).contains(&node.stake), || Misstep::StakeOutOfRange(key()))?;
        for first in &node.after {
            let is_known = keys.contains(first) || tree.get(first).is_some();
            require(is_known, || Misstep::NoSuchQuestion(first.clone()))?;
        }
        if let Some(old) = tree.get(&node.key) {
            require(old.answer.is_none(), || Misstep::Settled(key()))?;
            // An agent must not take a value judgement from the person by restating it.
            let is_put_off =
                old.node.kind == QuestionKind::Value && !is_as_pressing(node, &old.node);
            require(by_person || !is_put_off, || Misstep::ForAPerson(key()))?;
        }
    }
    let mut grown = tree.clone();
    grown.pose(questions);
    grown.cycle().map_or(Ok(()), |key| Err(Misstep::Cycle(key.clone())))
}

/// Whether a question, as it is restated, would be put to a person at least as soon.
fn is_as_pressing(new: &Node, old: &Node) -> bool {
    new.kind == old.kind
        && new.chance * new.stake >= old.chance * old.stake
        && new.after.iter().all(|key| old.after.contains(key))
}

fn answers_fit(tree: &Tree, answered: &QuestionsAnswered, by_person: bool) -> Result<(), Misstep> {
    let keys = distinct(answered.answers.iter().map(|(key, _)| key))?;
    for &key in &keys {
        let question = tree.get(key).ok_or_else(|| Misstep::NoSuchQuestion(key.clone()))?;
        require(question.answer.is_none(), || Misstep::Settled(key.clone()))?;
        for first in &question.node.after {
            require(tree.is_settled(first) || keys.contains(first), || Misstep::Premature {
                key: key.clone(),
                first: first.clone(),
            })?;
        }
        let may_answer = by_person || question.node.kind != QuestionKind::Value;
        require(may_answer, || Misstep::ForAPerson(key.clone()))?;
    }
    Ok(())
}

fn attribution_fits(
    episode: &Episode,
    found: &CauseAttributed,
    by_person: bool,
) -> Result<(), Misstep> {
    let blamed: Vec<_> = found.blamed().collect();
    require(blamed.len() <= 1, || Misstep::SeveralBlamed)?;
    let keeps_to_contract = episode.contracts.is_empty()
        || found.skill == episode.skill
        || (by_person && episode.skill.is_none());
    require(keeps_to_contract, || Misstep::ContractForOtherSkill)?;
    if found.action == Intervention::Revise {
        require(blamed == [Cause::Skill], || Misstep::RevisionWithoutBlame)?;
    }
    if found.action == Intervention::Repair {
        require(blamed.iter().any(|cause| *cause != Cause::Skill), || Misstep::RepairWithoutBlame)?;
        let is_name =
            |owner: &String| (1..=limits::NAME_CHARS).contains(&owner.trim().chars().count());
        require(found.owner.as_ref().is_some_and(is_name), || Misstep::RepairWithoutOwner)?;
    } else {
        require(found.owner.is_none(), || Misstep::OwnerWithoutRepair)?;
    }
    let clarifies = found.action == Intervention::Clarify;
    require(clarifies == found.questions.is_some(), || Misstep::QuestionsWithoutClarify)
}
