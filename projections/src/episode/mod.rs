//! Episodes: how far each has come, and what that allows its candidates.

use crate::Rules;

mod tree;

use evoledger_schemas::episode::{CauseAttributed, EpisodeOpened, Intervention, Terms};
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::payload::Evidence;
use evoledger_schemas::{CandidateId, EpisodeId, Name, Policy, ProseHash, Seq, SkillId};
use serde::{Deserialize, Serialize};
pub use tree::{Question, Tree};

use crate::{Candidate, Labels, Outcome, State, Status};

/// One request, from intake to its outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The episode's id.
    pub id: EpisodeId,
    /// The record that opened the episode.
    pub opened: Seq,
    /// The event in that record.
    pub request: EpisodeOpened,
    /// The skill that the episode is about now.
    pub skill: Option<SkillId>,
    /// The episode's questions.
    pub tree: Tree,
    /// The attribution that stands, with its record.
    pub attribution: Option<(Seq, CauseAttributed)>,
    /// The contract that waits for a person.
    pub draft: Option<ContractDraft>,
    /// Every contract that has been confirmed. The last is in force.
    pub contracts: Vec<Contract>,
    /// The episode's candidates, oldest first.
    pub candidates: Vec<CandidateId>,
    /// Everything that has happened in the episode, except what happened to its candidates.
    pub history: Vec<EpisodeStep>,
    /// How many value judgements a person has been asked for.
    pub asked: u32,
    /// What a study says of the episode.
    pub labels: Labels,
    /// How the episode was ended, if a record ended it.
    pub(crate) ended: Option<Phase>,
    /// The value judgements that have been reopened. Each must be answered again, so that a
    /// person's answer is never simply dropped.
    pub(crate) reopened_judgements: Vec<Name>,
}

/// A contract that has not been confirmed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ContractDraft {
    /// The record that holds the draft.
    pub seq: Seq,
    /// The contract, as JSON.
    pub text: ProseHash,
    /// Whether the draft took the place of another, which a person may have read instead.
    pub replaces: bool,
}

/// A frozen contract.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    /// The record that confirmed the contract.
    pub seq: Seq,
    /// The draft that was confirmed.
    pub draft: ContractDraft,
    /// The part of the contract that the gate needs.
    pub terms: Terms,
    /// Whether any of the episode's candidates had been scored by then.
    pub after_results: bool,
}

/// One entry of an episode's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EpisodeStep {
    /// The record of the step.
    pub seq: Seq,
    /// What happened.
    pub kind: EpisodeStepKind,
    /// The questions involved.
    pub keys: Vec<Name>,
    /// The action that was chosen, if the step is an attribution.
    pub action: Option<Intervention>,
    /// The answer, reason or link.
    pub text: Option<ProseHash>,
    /// The evidence that came with the step.
    pub evidence: Vec<Evidence>,
}

/// What happened in an episode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EpisodeStepKind {
    /// The request came in.
    Opened,
    /// Questions were added.
    Posed,
    /// A question was settled.
    Answered,
    /// Questions were opened again.
    Reopened,
    /// An action was chosen.
    Attributed,
    /// A contract was drafted.
    Drafted,
    /// The draft was withdrawn.
    DraftWithdrawn,
    /// A person froze the first contract.
    Confirmed,
    /// A person froze a contract in place of an earlier one.
    Amended,
    /// The component that was blamed was repaired.
    Repaired,
    /// A person ended the episode.
    Closed,
}

/// What an episode needs next, or how it ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Phase {
    /// Answers to the questions on its frontier.
    Clarify,
    /// A comparison of the possible causes.
    Attribute,
    /// The repair of another component.
    Repair,
    /// A contract.
    Contract,
    /// A person's confirmation of the drafted contract.
    Confirm,
    /// A candidate.
    Propose,
    /// Evidence on a candidate.
    Validate,
    /// A person's decision on a candidate.
    Decide,
    /// The episode ended with a promotion.
    Promoted,
    /// The episode ended with a repair.
    Repaired,
    /// The episode ended, rightly, with no change.
    Retained,
    /// A person ended the episode.
    Closed,
}

impl Phase {
    /// Whether the episode has ended.
    pub fn is_end(self) -> bool {
        self >= Self::Promoted
    }
}

/// Why no evidence is enough for a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Premise {
    /// Policy requires a contract, and the candidate has no episode.
    NoContract,
    /// The candidate's episode no longer calls for a change to the skill.
    Withdrawn(EpisodeId),
}

impl Episode {
    pub(crate) fn new(seq: Seq, opened: &EpisodeOpened) -> Self {
        let mut tree = Tree::default();
        if let Some(questions) = &opened.questions {
            tree.pose(questions);
        }
        Self {
            id: opened.episode,
            opened: seq,
            request: opened.clone(),
            skill: opened.skill,
            tree,
            attribution: None,
            draft: None,
            contracts: Vec::new(),
            candidates: Vec::new(),
            history: Vec::new(),
            asked: 0,
            labels: Labels { condition: opened.condition.clone(), ..Labels::default() },
            ended: None,
            reopened_judgements: Vec::new(),
        }
    }

    /// The action of the attribution that stands.
    pub fn action(&self) -> Option<Intervention> {
        self.attribution.as_ref().map(|(_, found)| found.action)
    }

    /// The action of the episode's first attribution.
    pub fn first_action(&self) -> Option<Intervention> {
        self.history.iter().find_map(|step| step.action)
    }

    /// Whether an answer is due, whatever asking costs.
    fn owes_an_answer(&self) -> bool {
        let asked = self.attribution.iter().flat_map(|(_, found)| &found.questions);
        asked
            .flat_map(|all| &all.nodes)
            .map(|node| &node.key)
            .chain(&self.reopened_judgements)
            .any(|key| !self.tree.is_settled(key))
    }
}

impl State {
    /// The episode with this id.
    pub fn episode(&self, id: EpisodeId) -> Option<&Episode> {
        self.episodes.get(id.index())
    }

    /// The id that the next episode will have.
    pub fn next_episode(&self) -> EpisodeId {
        EpisodeId::from_index(self.episodes.len())
    }

    /// The episodes opened at or after a record, oldest first.
    pub fn episodes_from(&self, seq: Seq) -> impl Iterator<Item = &Episode> {
        self.episodes.iter_from(self.episodes.partition_point(|episode| episode.opened < seq))
    }

    /// The episodes that have not ended, oldest first.
    pub fn open_episodes(&self) -> impl Iterator<Item = &Episode> {
        self.open_episodes.iter().filter_map(|id| self.episode(*id))
    }

    /// The records whose diagnosis left a skill as it was.
    pub fn upheld(&self, skill: SkillId) -> impl Iterator<Item = Seq> {
        self.files.get(skill.index()).into_iter().flat_map(|file| file.upheld.iter_from(0)).copied()
    }

    /// An episode's candidates, oldest first.
    pub fn candidates_of<'a>(
        &'a self,
        episode: &'a Episode,
    ) -> impl DoubleEndedIterator<Item = &'a Candidate> {
        episode.candidates.iter().filter_map(|id| self.candidate(*id))
    }

    /// The policy for an episode's skill. With no skill, it is that of the pattern `*`.
    pub fn episode_policy(&self, episode: &Episode) -> Policy {
        match episode.skill.and_then(|id| self.skill(id)) {
            Some(skill) => self.policy(&skill.place),
            None => self.general_policy(),
        }
    }

    /// What an episode needs next.
    pub fn phase(&self, episode: &Episode) -> Phase {
        let is_live = |c: &Candidate| matches!(c.outcome, Some((Outcome::Promoted, _)));
        match (episode.ended, episode.action()) {
            (Some(end), _) => end,
            _ if self.candidates_of(episode).any(is_live) => Phase::Promoted,
            (_, None | Some(Intervention::Clarify)) => {
                let cost = self.episode_policy(episode).ask_cost;
                let asks = episode.owes_an_answer() || episode.tree.is_worth_asking(cost);
                if asks { Phase::Clarify } else { Phase::Attribute }
            }
            (_, Some(Intervention::Retain)) => Phase::Retained,
            (_, Some(Intervention::Repair)) => Phase::Repair,
            _ if episode.draft.is_some() => Phase::Confirm,
            _ if episode.contracts.is_empty() => Phase::Contract,
            _ => self.leading_candidate(episode).map_or(Phase::Propose, |(phase, _)| phase),
        }
    }

    /// The pending candidate that has come furthest, and what it needs.
    pub fn leading_candidate<'a>(&'a self, episode: &'a Episode) -> Option<(Phase, &'a Candidate)> {
        let need = |candidate: &'a Candidate| {
            let verdict = self.verdict_of(candidate).map(|verdict| verdict.reason.verdict());
            match (self.status(candidate), verdict) {
                (status, _) if !status.is_pending() => None,
                (_, Some(Verdict::Reject)) => None,
                (Status::PendingReview, Some(Verdict::Accept)) => Some((Phase::Decide, candidate)),
                _ if self.is_reviewable(Rules::CURRENT, candidate) => {
                    Some((Phase::Decide, candidate))
                }
                _ => Some((Phase::Validate, candidate)),
            }
        };
        self.candidates_of(episode).filter_map(need).max_by_key(|(phase, _)| *phase)
    }

    /// The contract that a candidate is under.
    pub fn contract_of(&self, candidate: &Candidate) -> Option<&Contract> {
        let confirmed = self.comparison(candidate)?.contract?;
        self.contract(candidate.remit.as_ref()?.episode, confirmed)
    }

    pub(crate) fn contract(&self, episode: EpisodeId, confirmed: Seq) -> Option<&Contract> {
        self.episode(episode)?.contracts.iter().find(|contract| contract.seq == confirmed)
    }

    /// Whether an episode calls for a change to its skill, under a contract.
    pub fn takes_candidates(&self, episode: &Episode) -> bool {
        episode.action() == Some(Intervention::Revise)
            && !episode.contracts.is_empty()
            && self.open_episodes.contains(&episode.id)
    }

    /// What a candidate lacks that evidence cannot make up for.
    pub fn missing_premise(&self, candidate: &Candidate) -> Option<Premise> {
        match &candidate.remit {
            None => self.policy_for(candidate).require_contract.then_some(Premise::NoContract),
            Some(remit) => {
                let stands = self.episode(remit.episode).is_some_and(|e| self.takes_candidates(e));
                (!stands).then_some(Premise::Withdrawn(remit.episode))
            }
        }
    }
}
