//! Work requests: what an episode needs next, who can do it, and the command and template with
//! which to hand the work in. Nothing here writes to the ledger.

use evoledger_formats::document::yaml_scalar;
use evoledger_formats::episode::{Contract, Invariant, Question};
use evoledger_formats::message::quoted;
use evoledger_projections::{Episode, Phase};
use evoledger_schemas::episode::{Cause, QuestionKind};
use evoledger_schemas::{CandidateId, EpisodeId};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::learning::wiki::lessons::{Lessons, lessons_for};
use crate::project::{Project, Snapshot, WITHHELD};
use crate::views::withhold_answers;
use crate::views::{
    EpisodeDetail, QuestionState, Requirement, episode_detail, pool_scorecards, requirements_of,
};

/// Who can do a piece of work. A person may do an agent's too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Party {
    /// An agent.
    Agent,
    /// A reviewer or an admin.
    Person,
    /// The owner of a repair.
    Owner,
}

/// Selects the work that [`Project::next`] returns.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Wanted {
    /// The episode. By default, the oldest open one that has work for `party`.
    pub episode: Option<EpisodeId>,
    /// If set, only work that this party can do.
    pub party: Option<Party>,
    /// Whether to return only the most valuable question, instead of all that can be asked now.
    pub one: bool,
}

/// One piece of work, with all that is needed to do it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkRequest {
    /// The episode.
    pub episode: EpisodeId,
    /// The episode's phase: what it needs, or how it ended.
    pub step: Phase,
    /// Who can do the work. Empty if the episode has ended.
    pub from: Vec<Party>,
    /// What to do, in words.
    pub task: String,
    /// The command that hands the work in.
    pub command: Option<String>,
    /// The YAML to fill in as that command's FILE.
    pub template: Option<String>,
    /// The questions to settle, the one that is worth most first.
    pub questions: Vec<Question>,
    /// The expected value of asking all the questions that can be asked now.
    pub expected_value: f64,
    /// What policy says that asking costs.
    pub ask_cost: f64,
    /// The candidate to measure or to decide.
    pub candidate: Option<CandidateId>,
    /// The requirements that a candidate can say it addresses.
    pub requirements: Vec<Requirement>,
    /// The story so far.
    pub story: EpisodeDetail,
    /// What has been learned about the skill.
    #[serde(flatten)]
    pub lessons: Lessons,
}

/// The part of the attribution template that follows the causes.
const ATTRIBUTION_END: &str = "\
# clarify, revise, repair or retain. To change nothing is a success.
action:
reason:
# For revise: what is wrong with the skill.
defects:
  -
# For repair: who is to make it.
owner:
# For clarify: a list of {key, kind, question}, where kind is fact or value.
questions:
";

impl Project {
    /// Returns the next piece of work that `wanted` selects, if any. The answers of held-out and
    /// locked cases are withheld from it.
    pub fn next(&self, wanted: Wanted) -> Result<Option<WorkRequest>> {
        self.read(|snapshot| {
            let is_for_them = |episode: &&Episode| {
                wanted.party.is_none_or(|party| parties_due(snapshot, episode).contains(&party))
            };
            let named = wanted.episode.map(|id| snapshot.episode(id)).transpose()?;
            let episode = named.or_else(|| snapshot.state.open_episodes().find(is_for_them));
            episode.map(|episode| work_request(snapshot, episode, wanted)).transpose()
        })
    }
}

/// Returns who answers a kind of question: an agent finds out facts, and a person judges values.
fn party(kind: QuestionKind) -> Party {
    if kind == QuestionKind::Fact { Party::Agent } else { Party::Person }
}

/// Returns the parties that the episode is waiting for.
pub(crate) fn parties_due(snapshot: &Snapshot<'_>, episode: &Episode) -> Vec<Party> {
    match snapshot.state.phase(episode) {
        Phase::Clarify => {
            let is_asked = |who: &Party| {
                episode.tree.frontier().any(|question| party(question.node.kind) == *who)
            };
            [Party::Agent, Party::Person].into_iter().filter(is_asked).collect()
        }
        Phase::Confirm | Phase::Decide => vec![Party::Person],
        Phase::Repair => vec![Party::Owner],
        phase if phase.is_end() => Vec::new(),
        _ => vec![Party::Agent],
    }
}

fn work_request(snapshot: &Snapshot<'_>, episode: &Episode, wanted: Wanted) -> Result<WorkRequest> {
    withhold_answers(snapshot, episode.skill)?;
    let step = snapshot.state.phase(episode);
    let story = episode_detail(snapshot, episode)?;
    let frontier = story
        .questions
        .iter()
        .filter(|entry| step == Phase::Clarify && entry.state == QuestionState::Frontier);
    let mut questions: Vec<_> = frontier.map(|entry| entry.question.clone()).collect();
    questions.retain(|question| wanted.party.is_none_or(|who| who == party(question.kind)));
    questions.sort_by(|a, b| (b.chance * b.stake).total_cmp(&(a.chance * a.stake)));
    questions.truncate(if wanted.one { 1 } else { usize::MAX });
    let mut from = parties_due(snapshot, episode);
    from.retain(|who| {
        questions.is_empty() || questions.iter().any(|question| party(question.kind) == *who)
    });
    let mut request = WorkRequest {
        episode: episode.id,
        step,
        from,
        task: String::new(),
        command: None,
        template: None,
        questions,
        expected_value: episode.tree.value(),
        ask_cost: snapshot.state.episode_policy(episode).ask_cost,
        candidate: None,
        requirements: requirements_of(snapshot, episode)?,
        lessons: lessons_for(snapshot, episode.skill)?,
        story,
    };
    if matches!(step, Phase::Validate | Phase::Decide) {
        request.candidate =
            snapshot.state.leading_candidate(episode).map(|(_, candidate)| candidate.id);
    }
    (request.task, request.command) = describe_task(snapshot, episode, &request)?;
    request.command = request.command.map(|command| format!("evoledger {command}"));
    request.template = template(&request);
    Ok(request)
}

/// Returns the task in words, and the command that hands it in, without the leading `evoledger`.
fn describe_task(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
    request: &WorkRequest,
) -> Result<(String, Option<String>)> {
    let id = episode.id;
    let story = &request.story;
    let candidate = request.candidate.map_or(String::new(), |id| id.to_string());
    let (task, command) = match request.step {
        Phase::Clarify if request.questions.is_empty() => {
            return Ok(("Its open questions are for someone else.".into(), None));
        }
        Phase::Clarify => (
            "Settle these questions. Find the facts out from runs and traces; leave value \
                 judgements to a person."
                .into(),
            format!("episode answer {id} --file FILE"),
        ),
        Phase::Attribute => (
            "Compare the seven possible causes on the evidence, and choose the action.".into(),
            format!("episode attribute {id} FILE"),
        ),
        Phase::Repair => {
            let found = episode
                .attribution
                .as_ref()
                .and_then(|(_, found)| found.blamed().next().zip(found.owner.as_ref()));
            let task = found.map(|(cause, owner)| {
                format!("{owner} is to repair the {cause}. The skill stays as it is.")
            });
            (task.unwrap_or_default(), format!("episode repaired {id} --link URL"))
        }
        Phase::Contract => (
            "Write down what the change must achieve and what it may touch, before any draft."
                .into(),
            format!("episode contract {id} FILE"),
        ),
        Phase::Confirm => (
            "Read the contract, and confirm it if it says what you want. That freezes it.".into(),
            format!(
                "episode confirm {id} --draft {}",
                episode.draft.map_or(episode.opened, |draft| draft.seq)
            ),
        ),
        Phase::Propose => {
            let skill = story
                .summary
                .skill
                .as_ref()
                .map_or(String::new(), |skill| format!(" --skill {}", quoted(skill)));
            (
                "Draft the smallest edit that meets the contract, and say what each change is \
                     for."
                    .into(),
                format!("propose PATH{skill} --episode {id} --addresses defect-1"),
            )
        }
        Phase::Validate => describe_validation(snapshot, request.candidate)?,
        Phase::Decide => {
            (format!("Read {candidate}, and approve or reject it."), format!("approve {candidate}"))
        }
        _ => return Ok(("It has ended.".into(), None)),
    };
    Ok((task, Some(command)))
}

/// Returns the task and the command that would supply the evidence which a candidate still lacks.
fn describe_validation(
    snapshot: &Snapshot<'_>,
    id: Option<CandidateId>,
) -> Result<(String, String)> {
    let candidate = snapshot.candidate(id.ok_or_else(Error::inconsistent)?)?;
    let id = candidate.id;
    let cards = pool_scorecards(snapshot, candidate)?;
    let owed =
        cards.iter().flat_map(|card| &card.invariants).find(|invariant| invariant.holds.is_none());
    if cards.is_empty()
        && snapshot.state.policy_for(candidate).rule == evoledger_schemas::Rule::Review
    {
        let task =
            format!("Check the contract's invariants on {id}, and score any cases that it names.");
        return Ok((task, format!("attest {id} --holds invariant-1 --reason REASON")));
    }
    Ok(match (owed, cards.last().and_then(|card| card.advice.first())) {
        (Some(owed), _) => (
            format!("Check {} on {id}: {}", owed.id, owed.text),
            format!("attest {id} --holds {} --reason REASON", owed.id),
        ),
        (_, Some(advice)) => {
            (format!("The evidence on {id} is not enough: {advice}."), format!("score {id} FILE"))
        }
        _ => (
            format!("Run the incumbent and {id} on the same cases, or replay them."),
            format!("score {id} FILE"),
        ),
    })
}

/// Returns the YAML to fill in, for the phases whose work is handed in as a file.
fn template(request: &WorkRequest) -> Option<String> {
    let story = &request.story;
    match request.step {
        Phase::Clarify if !request.questions.is_empty() => {
            let line = |q: &Question| {
                let question = q
                    .question
                    .replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ");
                format!("# [{}] {question}\n{}:\n", q.kind, yaml_scalar(&q.key))
            };
            Some(request.questions.iter().map(line).collect())
        }
        Phase::Attribute => {
            let causes = Cause::ALL
                .map(|cause| format!("  {cause}:\n    finding:\n    evidence:\n"))
                .concat();
            Some(format!(
                "# Each finding is blamed, possible or ruled_out. Blame at most \
                 one.\ncauses:\n{causes}{ATTRIBUTION_END}"
            ))
        }
        Phase::Contract => {
            let invariants = story
                .intake
                .invariants
                .iter()
                .map(|text| Invariant { text: text.clone(), cases: Vec::new() });
            let contract = Contract {
                symptom: story.intake.problem.clone(),
                suspected_cause: story
                    .attribution
                    .as_ref()
                    .map(|found| found.defects.join("; "))
                    .unwrap_or_default(),
                target: story.intake.objective.clone(),
                invariants: invariants.collect(),
                ..Contract::default()
            };
            // What was withheld must not be frozen as if someone had said it.
            let yaml = contract.to_yaml();
            let blanked = |line: &str| match line
                .split_once(['-', ':'])
                .filter(|_| line.contains(WITHHELD))
            {
                Some((start, _)) if start.trim().is_empty() => "  # A person should add the \
                                                                request's invariant that quotes a \
                                                                held-out answer.\n"
                    .into(),
                Some((key, _)) => format!("{key}:\n"),
                None => format!("{line}\n"),
            };
            Some(yaml.lines().map(blanked).collect())
        }
        _ => None,
    }
}
