//! Folding an episode's events into the state.

use evoledger_schemas::episode::{
    CauseAttributed, ContractConfirmed, ContractDrafted, EpisodeOpened, Intervention, QuestionKind,
    QuestionReopened, Questions, QuestionsAnswered, QuestionsPosed,
};
use evoledger_schemas::{EpisodeId, Event, Name};

use super::{Record, Remarks};
use crate::{
    Action, Contract, ContractDraft, Episode, EpisodeStep, EpisodeStepKind, Phase, State,
    TimelineStep, TimelineStepKind, Tree,
};

fn keys(questions: Option<&Questions>) -> Vec<Name> {
    questions.into_iter().flat_map(|all| &all.nodes).map(|node| node.key.clone()).collect()
}

fn is_value_judgement(tree: &Tree, key: &Name) -> bool {
    tree.get(key).is_some_and(|question| question.node.kind == QuestionKind::Value)
}

impl State {
    /// Keeps the set of open episodes true after anything that may end an episode, or undo its end.
    pub(super) fn refresh_episode(&mut self, id: EpisodeId) {
        if self.episode(id).is_some_and(|episode| self.phase(episode).is_end()) {
            self.open_episodes.remove(&id);
        } else {
            self.open_episodes.insert(id);
        }
    }

    fn add_episode_step(&mut self, id: EpisodeId, step: EpisodeStep) -> Option<()> {
        self.episodes.get_mut(id.index())?.history.push(step);
        self.refresh_episode(id);
        Some(())
    }
}

impl Record<'_> {
    /// An entry for an episode's history, with the reason and the evidence that `event` gives.
    fn step(&self, event: &Event, kind: EpisodeStepKind) -> EpisodeStep {
        EpisodeStep {
            seq: self.seq,
            kind,
            keys: Vec::new(),
            action: None,
            text: event.reason(),
            evidence: event.evidence().to_vec(),
        }
    }

    pub(super) fn open_episode(
        &self,
        state: &mut State,
        event: &Event,
        opened: &EpisodeOpened,
    ) -> Option<()> {
        state.episodes.push(Episode::new(self.seq, opened));
        state.add_episode_step(opened.episode, self.step(event, EpisodeStepKind::Opened))
    }

    pub(super) fn pose_questions(
        &self,
        state: &mut State,
        event: &Event,
        posed: &QuestionsPosed,
    ) -> Option<()> {
        state.episodes.get_mut(posed.episode.index())?.tree.pose(&posed.questions);
        let keys = keys(Some(&posed.questions));
        let step = EpisodeStep { keys, ..self.step(event, EpisodeStepKind::Posed) };
        state.add_episode_step(posed.episode, step)
    }

    /// Each answer has a step of its own, and the last of them has the record's evidence.
    pub(super) fn answer_questions(
        &self,
        state: &mut State,
        event: &Event,
        answered: &QuestionsAnswered,
    ) -> Option<()> {
        let episode = state.episodes.get_mut(answered.episode.index())?;
        for (count, (key, answer)) in (1..).zip(&answered.answers) {
            episode.tree.settle(key, (self.seq, *answer));
            episode.asked += u32::from(is_value_judgement(&episode.tree, key));
            let mut step = self.step(event, EpisodeStepKind::Answered);
            step.keys = vec![key.clone()];
            step.text = Some(*answer);
            if count < answered.answers.len() {
                step.evidence.clear();
            }
            episode.history.push(step);
        }
        state.refresh_episode(answered.episode);
        Some(())
    }

    pub(super) fn reopen_question(
        &self,
        state: &mut State,
        event: &Event,
        reopened: &QuestionReopened,
    ) -> Option<()> {
        let episode = state.episodes.get_mut(reopened.episode.index())?;
        episode.attribution = None;
        episode.draft = None;
        episode.ended = None;
        let keys = reopened.key.as_ref().map(|key| episode.tree.reopen(key)).unwrap_or_default();
        let judgements = keys.iter().filter(|key| is_value_judgement(&episode.tree, key));
        episode.reopened_judgements.extend(judgements.cloned());
        let step = EpisodeStep { keys, ..self.step(event, EpisodeStepKind::Reopened) };
        state.add_episode_step(reopened.episode, step)
    }

    pub(super) fn attribute_cause(
        &self,
        state: &mut State,
        event: &Event,
        found: &CauseAttributed,
    ) -> Option<Remarks> {
        if matches!(found.action, Intervention::Repair | Intervention::Retain)
            && let Some(skill) = found.skill
        {
            state.files.get_mut(skill.index())?.upheld.push(self.seq);
        }
        let episode = state.episodes.get_mut(found.episode.index())?;
        if let Some(questions) = &found.questions {
            episode.tree.pose(questions);
        }
        episode.skill = found.skill;
        episode.attribution = Some((self.seq, found.clone()));
        let step = EpisodeStep {
            keys: keys(found.questions.as_ref()),
            action: Some(found.action),
            ..self.step(event, EpisodeStepKind::Attributed)
        };
        state.add_episode_step(found.episode, step)?;

        let cause = found.blamed().next()?;
        let owner =
            found.owner.as_ref().map_or(String::new(), |owner| format!(", owned by {owner}"));
        Some(Remarks::detail(format!("blames the {cause}{owner}")))
    }

    pub(super) fn draft_contract(
        &self,
        state: &mut State,
        event: &Event,
        drafted: &ContractDrafted,
    ) -> Option<()> {
        use EpisodeStepKind::{Amended, Confirmed, DraftWithdrawn, Drafted};
        let episode = state.episodes.get_mut(drafted.episode.index())?;
        let mut kinds = episode.history.iter().map(|step| step.kind);
        let replaces =
            kinds.rfind(|kind| matches!(kind, Drafted | Confirmed | Amended)) == Some(Drafted);
        episode.draft =
            drafted.contract.map(|text| ContractDraft { seq: self.seq, text, replaces });
        let kind = if drafted.contract.is_some() { Drafted } else { DraftWithdrawn };
        state.add_episode_step(drafted.episode, self.step(event, kind))
    }

    /// Freezes the draft, and brings the episode's undecided candidates under the new contract.
    pub(super) fn confirm(
        &self,
        state: &mut State,
        event: &Event,
        confirmed: &ContractConfirmed,
    ) -> Option<Remarks> {
        let seq = self.seq;
        let episode = state.episode(confirmed.episode)?;
        let is_scored = |step: &TimelineStep| step.kind == TimelineStepKind::Scored;
        let after_results = state.candidates_of(episode).any(|it| it.steps.iter().any(is_scored));
        let undecided =
            state.candidates_of(episode).filter(|candidate| candidate.outcome.is_none());
        let undecided: Vec<_> = undecided.map(|candidate| candidate.id).collect();
        let replaced = episode.contracts.last().map(|contract| contract.seq);

        let episode = state.episodes.get_mut(confirmed.episode.index())?;
        let draft = episode.draft.take()?;
        let terms = (*confirmed.terms).clone();
        episode.contracts.push(Contract { seq, draft, terms, after_results });
        if let Some(skill) = episode.skill {
            state.add_cases(skill, confirmed.new_cases.as_ref());
        }
        for id in undecided {
            let candidate = state.candidate(id)?;
            let change = candidate.change.clone();
            let authorship = state.comparison(candidate)?.authorship();
            let comparison = state.join_comparison(&change, Some(seq), authorship)?;
            let candidate = state.candidates.get_mut(id.index())?;
            candidate.comparison = comparison;
            candidate.remit.as_mut()?.in_scope = !confirmed.out_of_scope.contains(&id);
            self.add_to_timeline(state, id, TimelineStepKind::ContractAmended, confirmed.reason);
        }

        let kind =
            if replaced.is_some() { EpisodeStepKind::Amended } else { EpisodeStepKind::Confirmed };
        state.add_episode_step(confirmed.episode, self.step(event, kind))?;
        let when = if after_results { "after results were seen" } else { "before any results" };
        replaced.map(|replaced| Remarks {
            action: Some(Action::Amend),
            ..Remarks::detail(format!("replaces seq {replaced}, {when}"))
        })
    }

    /// Ends an episode as [`Phase::Repaired`] or [`Phase::Closed`].
    pub(super) fn end_episode(&self, state: &mut State, event: &Event, end: Phase) -> Option<()> {
        let id = event.episode()?;
        state.episodes.get_mut(id.index())?.ended = Some(end);
        let kind = if end == Phase::Repaired {
            EpisodeStepKind::Repaired
        } else {
            EpisodeStepKind::Closed
        };
        state.add_episode_step(id, self.step(event, kind))
    }
}
