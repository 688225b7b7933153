//! An episode in a line, and in full.

use evoledger_projections::{Draft, Episode, PassageKind, Phase, StepKind};
use evoledger_schemas::episode::{Cause, Intervention};
use evoledger_schemas::{CandidateId, EpisodeId, Seq, Timestamp};
use serde::Serialize;

use super::contract::Contract;
use super::forms::{Attribution, CauseFinding, Intake, Question};

use crate::context::Context;
use crate::{CandidateSummary, EvidenceItem, Project, Result};

/// One line for an episode.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EpisodeSummary {
    /// Its id.
    pub id: EpisodeId,
    /// What it needs next, or how it ended.
    pub status: Phase,
    /// The action that its diagnosis came to, if one stands.
    pub action: Option<Intervention>,
    /// The skill that it is about.
    pub skill: Option<String>,
    /// What is wanted.
    pub objective: String,
    /// Who opened it.
    pub author: String,
    /// The record that did.
    pub opened_seq: Seq,
    /// When.
    pub opened_at: Timestamp,
    /// The arm of a study that it belongs to.
    pub condition: Option<String>,
}

/// An episode's whole story.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EpisodeDetail {
    /// The episode.
    #[serde(flatten)]
    pub summary: EpisodeSummary,
    /// The request.
    pub intake: Intake,
    /// Its tree.
    pub questions: Vec<QuestionEntry>,
    /// The attribution that stands.
    pub attribution: Option<Attribution>,
    /// Each confirmed contract, oldest first, and then any draft.
    pub contracts: Vec<ContractEntry>,
    /// Its candidates, oldest first.
    pub candidates: Vec<CandidateSummary>,
    /// Everything that happened, to its candidates too.
    pub timeline: Vec<StoryEntry>,
}

/// Where a question stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QuestionState {
    /// It has an answer.
    Settled,
    /// It is open, and its prerequisites are settled.
    Frontier,
    /// It waits for a prerequisite.
    Blocked,
}

/// One question of an episode.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QuestionEntry {
    /// The question.
    #[serde(flatten)]
    pub question: Question,
    /// Where it stands.
    pub state: QuestionState,
    /// Its answer.
    pub answer: Option<String>,
    /// Who gave that.
    pub answered_by: Option<String>,
}

/// A contract on record.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ContractEntry {
    /// The record that drafted it.
    pub draft: Seq,
    /// The record that confirmed it, unless it waits.
    pub confirmed: Option<Seq>,
    /// Who did.
    pub confirmed_by: Option<String>,
    /// Whether any of the episode's candidates had been scored by then.
    pub after_results: bool,
    /// What it says.
    pub contract: Contract,
}

/// What happened in an episode, or to one of its candidates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum EpisodeEvent {
    /// A step of its own.
    Own(PassageKind),
    /// A step of a candidate's.
    Candidate(StepKind),
}

/// One entry of an episode's timeline.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StoryEntry {
    /// Its record.
    pub seq: Seq,
    /// When.
    pub at: Timestamp,
    /// Who signed.
    pub actor: String,
    /// What.
    pub event: EpisodeEvent,
    /// The questions involved.
    pub questions: Vec<String>,
    /// For an attribution, its action.
    pub action: Option<Intervention>,
    /// The candidate involved.
    pub candidate: Option<CandidateId>,
    /// The answer, reason or link.
    pub text: Option<String>,
    /// What came with it.
    pub evidence: Vec<EvidenceItem>,
}

impl Project {
    /// The episodes that have not ended, or all, oldest first.
    pub fn episodes(&self, all: bool) -> Result<Vec<EpisodeSummary>> {
        self.read(|context| {
            let summary = |episode| context.episode_summary(episode);
            let state = context.state;
            if all {
                state.episodes_from(Seq::FIRST).map(summary).collect()
            } else {
                state.open_episodes().map(summary).collect()
            }
        })
    }

    /// One episode, from its request to where it stands.
    pub fn episode(&self, id: EpisodeId) -> Result<EpisodeDetail> {
        self.read(|context| context.story(context.episode(id)?))
    }

    /// The bytes of an episode's latest evidence file with this name, or with this hash.
    pub fn episode_file(&self, id: EpisodeId, name: &str) -> Result<Vec<u8>> {
        self.read(|context| {
            let items: Vec<_> = context
                .timeline(context.episode(id)?)?
                .into_iter()
                .flat_map(|entry| entry.evidence)
                .collect();
            context.file_among(&items, name, &format!("episode show {id}"))
        })
    }
}

impl Context<'_> {
    pub(crate) fn episode_summary(&self, episode: &Episode) -> Result<EpisodeSummary> {
        let (mark, author) = self.mark(episode.opened)?;
        Ok(EpisodeSummary {
            id: episode.id,
            status: self.state.phase(episode),
            action: episode.action(),
            skill: self.skill_name(episode.skill),
            objective: Some(self.content.document::<Intake>(episode.request.intake)?.objective)
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| self.content.stand_in(episode.request.intake)),
            author: author.name.to_string(),
            opened_seq: episode.opened,
            opened_at: mark.at,
            condition: episode.labels.condition.as_ref().map(ToString::to_string),
        })
    }

    pub(crate) fn story(&self, episode: &Episode) -> Result<EpisodeDetail> {
        let entry = |draft: Draft, confirmed: Option<Seq>, after_results| {
            let confirmed_by = confirmed.map(|seq| self.signer_of(seq)).transpose()?;
            Ok(ContractEntry {
                draft: draft.seq,
                confirmed,
                confirmed_by,
                after_results,
                contract: self.content.document(draft.text)?,
            })
        };
        let contracts =
            episode.contracts.iter().map(|c| entry(c.draft, Some(c.seq), c.after_results));
        let questions = self.questions(episode)?;
        Ok(EpisodeDetail {
            summary: self.episode_summary(episode)?,
            intake: self.content.document(episode.request.intake)?,
            attribution: self.attribution(episode, &questions)?,
            questions,
            contracts: contracts
                .chain(episode.draft.map(|draft| entry(draft, None, false)))
                .collect::<Result<_>>()?,
            candidates: self
                .state
                .candidates_of(episode)
                .map(|c| self.summary(c))
                .collect::<Result<_>>()?,
            timeline: self.timeline(episode)?,
        })
    }

    fn questions(&self, episode: &Episode) -> Result<Vec<QuestionEntry>> {
        let frontier: Vec<_> = episode.tree.frontier().collect();
        let entry = |asked: &evoledger_projections::Question| {
            let (node, (texts, position)) = (&asked.node, asked.text);
            let question = self
                .content
                .document::<Vec<String>>(texts)?
                .into_iter()
                .nth(position)
                .unwrap_or_else(|| self.content.stand_in(texts));
            let (key, after) =
                (node.key.to_string(), node.after.iter().map(ToString::to_string).collect());
            Ok(QuestionEntry {
                question: Question {
                    key,
                    kind: node.kind,
                    question,
                    after,
                    chance: node.chance,
                    stake: node.stake,
                },
                state: match asked.answer {
                    Some(_) => QuestionState::Settled,
                    None if frontier.contains(&asked) => QuestionState::Frontier,
                    None => QuestionState::Blocked,
                },
                answer: self.content.optional_prose(asked.answer.map(|(_, text)| text))?,
                answered_by: asked.answer.map(|(seq, _)| self.signer_of(seq)).transpose()?,
            })
        };
        episode.tree.questions().iter().map(entry).collect()
    }

    fn attribution(
        &self,
        episode: &Episode,
        questions: &[QuestionEntry],
    ) -> Result<Option<Attribution>> {
        let Some((_, found)) = &episode.attribution else { return Ok(None) };
        let findings = self.findings(episode)?;
        let evidence = findings.evidence.into_iter().chain(std::iter::repeat(String::new()));
        let causes = Cause::ALL.into_iter().zip(found.causes).zip(evidence);
        let is_its = |question: &&Question| {
            found
                .questions
                .iter()
                .flat_map(|all| &all.nodes)
                .any(|node| node.key.as_str() == question.key)
        };
        Ok(Some(Attribution {
            causes: causes
                .map(|((cause, finding), evidence)| CauseFinding { cause, finding, evidence })
                .collect(),
            action: found.action,
            reason: self.content.prose(found.reason)?,
            defects: findings.defects,
            owner: found.owner.clone(),
            questions: questions
                .iter()
                .map(|entry| &entry.question)
                .filter(is_its)
                .cloned()
                .collect(),
            skill: self.skill_name(found.skill),
        }))
    }

    fn timeline(&self, episode: &Episode) -> Result<Vec<StoryEntry>> {
        let entry = |seq, event, text| {
            let (at, actor, text) =
                (self.mark(seq)?.0.at, self.signer_of(seq)?, self.content.optional_prose(text)?);
            let (questions, action, candidate, evidence) = Default::default();
            Ok::<_, crate::Error>(StoryEntry {
                seq,
                at,
                actor,
                event,
                questions,
                action,
                candidate,
                text,
                evidence,
            })
        };
        let mut entries = Vec::new();
        for passage in &episode.history {
            entries.push(StoryEntry {
                questions: passage.keys.iter().map(ToString::to_string).collect(),
                action: passage.action,
                evidence: self.evidence_items(&passage.evidence)?,
                ..entry(passage.seq, EpisodeEvent::Own(passage.kind), passage.text)?
            });
        }
        for candidate in self.state.candidates_of(episode) {
            for step in self
                .state
                .timeline(candidate)
                .iter()
                .filter(|step| step.kind != StepKind::ContractAmended)
            {
                let text =
                    if step.kind == StepKind::Proposed { candidate.rationale } else { step.reason };
                entries.push(StoryEntry {
                    candidate: Some(candidate.id),
                    ..entry(step.seq, EpisodeEvent::Candidate(step.kind), text)?
                });
            }
        }
        entries.sort_by_key(|entry| entry.seq);
        Ok(entries)
    }
}
