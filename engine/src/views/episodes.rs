//! Listing episodes, and showing one in full.
//!
//! An *episode* is the investigation of one problem. It starts with a request (the *intake*), asks
//! questions, and reaches a diagnosis (the *attribution*). If a skill should change, a *contract*
//! says what the change must achieve, and candidates are proposed under it.

use evoledger_formats::episode::{Attribution, CauseFinding, Contract, Findings, Intake, Question};
use evoledger_projections::{
    ContractDraft, Episode, EpisodeStepKind, ListedText, Phase, TimelineStepKind,
};
use evoledger_schemas::episode::{Cause, Intervention};
use evoledger_schemas::{CandidateId, EpisodeId, Seq, Timestamp};
use serde::Serialize;

use super::attachments::{EvidenceItem, evidence_items, file_among};
use super::inbox::{CandidateSummary, candidate_summary};
use super::withholding::withhold_from_agent;
use crate::error::{Error, Result};
use crate::project::{Project, Snapshot};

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
    /// The record that opened the episode.
    pub opened_seq: Seq,
    /// When the episode was opened.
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
    /// The episode's questions, each with its state and any answer.
    pub questions: Vec<QuestionEntry>,
    /// The current diagnosis, if there is one.
    pub attribution: Option<Attribution>,
    /// Each confirmed contract, oldest first, and then any draft.
    pub contracts: Vec<ContractEntry>,
    /// Its candidates, oldest first.
    pub candidates: Vec<CandidateSummary>,
    /// Everything that happened to the episode and to its candidates, oldest first.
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
    /// Who gave the answer.
    pub answered_by: Option<String>,
}

/// A contract on record.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ContractEntry {
    /// The record that drafted it.
    pub draft: Seq,
    /// The record that confirmed the contract; `None` while it is a draft.
    pub confirmed: Option<Seq>,
    /// Who confirmed the contract.
    pub confirmed_by: Option<String>,
    /// Whether any of the episode's candidates had been scored before the contract was confirmed.
    pub after_results: bool,
    /// What it says.
    pub contract: Contract,
}

/// What happened in an episode, or to one of its candidates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum EpisodeEvent {
    /// A step of the episode itself.
    Own(EpisodeStepKind),
    /// A step of one of the episode's candidates.
    Candidate(TimelineStepKind),
}

/// One entry of an episode's timeline.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StoryEntry {
    /// Its record.
    pub seq: Seq,
    /// When the record was written.
    pub at: Timestamp,
    /// Who signed.
    pub actor: String,
    /// What happened.
    pub event: EpisodeEvent,
    /// The questions involved.
    pub questions: Vec<String>,
    /// For an attribution, its action.
    pub action: Option<Intervention>,
    /// The candidate involved.
    pub candidate: Option<CandidateId>,
    /// The answer, reason or link.
    pub text: Option<String>,
    /// The files and notes that were attached to the step.
    pub evidence: Vec<EvidenceItem>,
}

impl Project {
    /// The episodes that have not ended, or all, oldest first.
    pub fn episodes(&self, all: bool) -> Result<Vec<EpisodeSummary>> {
        self.read(|snapshot| {
            withhold_from_agent(snapshot, None)?;
            let summary = |episode| episode_summary(snapshot, episode);
            let state = snapshot.state;
            if all {
                state.episodes_from(Seq::FIRST).map(summary).collect()
            } else {
                state.open_episodes().map(summary).collect()
            }
        })
    }

    /// One episode, from its request to where it stands.
    pub fn episode(&self, id: EpisodeId) -> Result<EpisodeDetail> {
        self.read(|snapshot| {
            let episode = snapshot.episode(id)?;
            withhold_from_agent(snapshot, episode.skill)?;
            episode_detail(snapshot, episode)
        })
    }

    /// The bytes of an episode's latest evidence file with this name, or with this hash.
    pub fn episode_file(&self, id: EpisodeId, name: &str) -> Result<Vec<u8>> {
        self.read(|snapshot| {
            let items: Vec<_> = episode_timeline(snapshot, snapshot.episode(id)?)?
                .into_iter()
                .flat_map(|entry| entry.evidence)
                .collect();
            file_among(snapshot, &items, name, &format!("episode show {id}"))
        })
    }
}

pub(crate) fn episode_summary(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
) -> Result<EpisodeSummary> {
    let (mark, author) = snapshot.record_info(episode.opened)?;
    Ok(EpisodeSummary {
        id: episode.id,
        status: snapshot.state.phase(episode),
        action: episode.action(),
        skill: snapshot.skill_name(episode.skill),
        objective: Some(snapshot.content.document::<Intake>(episode.request.intake)?.objective)
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| snapshot.content.placeholder_for(episode.request.intake)),
        author: author.name.to_string(),
        opened_seq: episode.opened,
        opened_at: mark.at,
        condition: episode.labels.condition.as_ref().map(ToString::to_string),
    })
}

pub(crate) fn episode_detail(snapshot: &Snapshot<'_>, episode: &Episode) -> Result<EpisodeDetail> {
    let entry = |draft: ContractDraft, confirmed: Option<Seq>, after_results| {
        let confirmed_by = confirmed.map(|seq| snapshot.signer_of(seq)).transpose()?;
        Ok(ContractEntry {
            draft: draft.seq,
            confirmed,
            confirmed_by,
            after_results,
            contract: snapshot.content.document(draft.text)?,
        })
    };
    let contracts = episode.contracts.iter().map(|c| entry(c.draft, Some(c.seq), c.after_results));
    let questions = question_entries(snapshot, episode)?;
    Ok(EpisodeDetail {
        summary: episode_summary(snapshot, episode)?,
        intake: snapshot.content.document(episode.request.intake)?,
        attribution: attribution_of(snapshot, episode, &questions)?,
        questions,
        contracts: contracts
            .chain(episode.draft.map(|draft| entry(draft, None, false)))
            .collect::<Result<_>>()?,
        candidates: snapshot
            .state
            .candidates_of(episode)
            .map(|c| candidate_summary(snapshot, c))
            .collect::<Result<_>>()?,
        timeline: episode_timeline(snapshot, episode)?,
    })
}

/// Returns the evidence and defects of an episode's diagnosis; both are empty if it has none.
pub(super) fn attribution_findings(snapshot: &Snapshot<'_>, episode: &Episode) -> Result<Findings> {
    episode
        .attribution
        .as_ref()
        .map_or(Ok(Findings::default()), |(_, found)| snapshot.content.document(found.findings))
}

fn question_entries(snapshot: &Snapshot<'_>, episode: &Episode) -> Result<Vec<QuestionEntry>> {
    let frontier: Vec<_> = episode.tree.frontier().collect();
    let entry = |asked: &evoledger_projections::Question| {
        let node = &asked.node;
        let ListedText { list: texts, position } = asked.text;
        let question = snapshot
            .content
            .document::<Vec<String>>(texts)?
            .into_iter()
            .nth(position)
            .unwrap_or_else(|| snapshot.content.placeholder_for(texts));
        let key = node.key.to_string();
        let after = node.after.iter().map(ToString::to_string).collect();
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
            answer: snapshot.content.optional_prose(asked.answer.map(|(_, text)| text))?,
            answered_by: asked.answer.map(|(seq, _)| snapshot.signer_of(seq)).transpose()?,
        })
    };
    episode.tree.questions().iter().map(entry).collect()
}

/// Rebuilds an episode's current diagnosis with its texts, or returns `None` if it has none.
fn attribution_of(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
    questions: &[QuestionEntry],
) -> Result<Option<Attribution>> {
    let Some((_, found)) = &episode.attribution else { return Ok(None) };
    let findings = attribution_findings(snapshot, episode)?;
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
        reason: snapshot.content.prose(found.reason)?,
        defects: findings.defects,
        owner: found.owner.clone(),
        questions: questions.iter().map(|entry| &entry.question).filter(is_its).cloned().collect(),
        skill: snapshot.skill_name(found.skill),
    }))
}

/// Returns the steps of an episode and of its candidates, in the order of their records.
fn episode_timeline(snapshot: &Snapshot<'_>, episode: &Episode) -> Result<Vec<StoryEntry>> {
    let entry = |seq, event, text| {
        let at = snapshot.record_info(seq)?.0.at;
        let actor = snapshot.signer_of(seq)?;
        let text = snapshot.content.optional_prose(text)?;
        let (questions, action, candidate, evidence) = Default::default();
        Ok::<_, Error>(StoryEntry {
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
            evidence: evidence_items(snapshot, &passage.evidence)?,
            ..entry(passage.seq, EpisodeEvent::Own(passage.kind), passage.text)?
        });
    }
    for candidate in snapshot.state.candidates_of(episode) {
        for step in snapshot
            .state
            .timeline(candidate)
            .iter()
            .filter(|step| step.kind != TimelineStepKind::ContractAmended)
        {
            let text = if step.kind == TimelineStepKind::Proposed {
                candidate.rationale
            } else {
                step.reason
            };
            entries.push(StoryEntry {
                candidate: Some(candidate.id),
                ..entry(step.seq, EpisodeEvent::Candidate(step.kind), text)?
            });
        }
    }
    entries.sort_by_key(|entry| entry.seq);
    Ok(entries)
}
